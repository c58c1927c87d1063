"""Whether a ResNet predicts the same after `imagenet_eval` as after torchvision's preprocessing.

Run `python -m benchmarks.predictions [FOLDER]`, with timm installed. Without a folder of photos it
uses random views, at many sizes, of the few that augpipe and Ultralytics ship.
"""

import importlib.util
import io
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import PIL.Image
import timm
import torch
from augpipe.data_samples import FOLDER, NAMES
from torchvision.transforms._presets import ImageClassification

import augpipe as ap

COUNT = 160


def views() -> Iterator[bytes]:
    paths = [FOLDER / name for name in NAMES]
    if (found := importlib.util.find_spec("ultralytics")) and found.origin:
        paths += sorted(Path(found.origin).parent.glob("assets/*.jpg"))
    rng = np.random.default_rng(0)
    for index in range(COUNT):
        photo = PIL.Image.open(paths[index % len(paths)]).convert("RGB")
        left, top, right, bottom = rng.uniform(0, 0.2, 4) * (photo.size * 2)
        view = photo.crop((left, top, photo.width - right, photo.height - bottom))
        # Every fourth is enlarged, so that some are decoded at a reduced size.
        scale = rng.uniform(1, 3) if index % 4 == 0 else 1
        view = view.resize((round(view.width * scale), round(view.height * scale)))
        view.save(file := io.BytesIO(), "JPEG", quality=92)
        yield file.getvalue()


def main(folder: str = "") -> None:
    files = [path.read_bytes() for path in Path(folder).rglob("*.jp*g")] if folder else views()
    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    theirs, ours = ImageClassification(crop_size=224), ap.recipes.imagenet_eval()
    results = []
    for file in files:
        expected = theirs(PIL.Image.open(io.BytesIO(file)).convert("RGB"))
        result = torch.from_numpy(ours(file)).permute(2, 0, 1)
        with torch.no_grad():
            first, second = model(torch.stack([expected, result])).softmax(1)
        levels = ((result - expected).abs() * torch.tensor(theirs.std)[:, None, None]).max() * 255
        results.append((first.argmax() == second.argmax(), (first - second).abs().max(), levels))
    same, gaps, levels = np.array(results, np.float64).T
    print(f"The same class for {same.sum():.0f} of {len(same)} images.")
    print(f"Largest differences: probability {gaps.max():.4f}, pixel {levels.max():.0f} levels.")


if __name__ == "__main__":
    main(*sys.argv[1:])
