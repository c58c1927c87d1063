"""A dataset in YOLO's layout, and Ultralytics' own loader of it. Nothing is fetched or sent."""

import os
import tempfile
from pathlib import Path

import numpy as np
import PIL.Image

os.environ |= {
    "YOLO_OFFLINE": "1",
    "YOLO_AUTOINSTALL": "false",
    "YOLO_VERBOSE": "false",
    "YOLO_CONFIG_DIR": tempfile.gettempdir(),
    "NO_ALBUMENTATIONS_UPDATE": "1",
}

from ultralytics.cfg import get_cfg
from ultralytics.data import YOLODataset, augment


def write(folder: Path, images: list[np.ndarray], boxes: list[np.ndarray], suffix: str) -> None:
    """`boxes` are `rel_center_xywh`."""
    for part in ("images", "labels"):
        (folder / part).mkdir(parents=True)
    (folder / "data.yaml").write_text("train: images\nnames: [thing]\n")
    for number, (image, own) in enumerate(zip(images, boxes, strict=True)):
        PIL.Image.fromarray(image).save(folder / "images" / f"{number:05}{suffix}", quality=95)
        rows = np.hstack([np.zeros((len(own), 1)), own])
        np.savetxt(folder / "labels" / f"{number:05}.txt", rows, ["%d", *["%.6f"] * 4])


def dataset(folder: Path, size: int, **settings: float) -> YOLODataset:
    """Its training set, cached in memory."""
    data = YOLODataset(
        img_path=str(folder / "images"),
        imgsz=size,
        cache="ram",
        hyp=get_cfg(overrides=settings),
        data={"names": {0: "thing"}, "nc": 1, "channels": 3},
    )
    # Where albumentations is installed, it adds rare blurs that are no part of the recipe.
    steps = data.transforms.transforms
    steps[:] = [step for step in steps if not isinstance(step, augment.Albumentations)]
    return data
