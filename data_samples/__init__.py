"""The sample photos, installed as `augpipe.data_samples`. README.md has their credits."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import PIL.ImageDraw

from augpipe.transforms.input import Decode

__all__ = ["FOLDER", "NAMES", "load"]

FOLDER = Path(__file__).parent
"""The folder that holds the sample photos."""
NAMES = ("chelsea.png", "coffee.png", "rocket.jpg", "camera.png")
"""The file names of the sample photos."""


def load(name: str) -> dict[str, Any]:
    """Load a sample photo with annotations that a model made.

    The keypoints' `flip_pairs` are `[(0, 1)]` for the cat's eyes in "chelsea.png", `[(1, 2)]` for
    the masts in "rocket.jpg", and `()` for the other two.

    Args:
        name: "chelsea.png", "coffee.png", "rocket.jpg" or "camera.png".

    Returns:
        A dict. `image` is uint8 `[H,W,3]`, `boxes` are `xyxy` pixels `[N,4]`, `labels` are `[N]`
        strings, and `keypoints` are (x, y, visibility) `[3,3]`. `mask` is 0, or `i + 1` on the
        object of box `i`.
    """
    if name not in NAMES:
        raise ValueError(f"there is no sample photo {name!r}. Choose from {', '.join(NAMES)}.")
    image = Decode()((FOLDER / name).read_bytes())
    notes = json.loads((FOLDER / "annotations.json").read_bytes())[name]
    mask = PIL.Image.new("L", image.shape[1::-1])
    for number, found in enumerate(notes["objects"], 1):
        PIL.ImageDraw.Draw(mask).polygon([at - 0.5 for at in found["outline"]], fill=number)
    return {
        "image": image,
        "mask": np.array(mask),
        "boxes": np.array([found["box"] for found in notes["objects"]], np.float32),
        "labels": np.array([found["label"] for found in notes["objects"]]),
        "keypoints": np.array([(x, y, 1) for x, y in notes["keypoints"].values()], np.float32),
    }
