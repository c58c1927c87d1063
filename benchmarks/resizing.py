"""The antialiased resize beside Pillow and torchvision, and floats beside bytes.

Run `python -m benchmarks.resizing`. Times are the CPU's, in microseconds for each image on one
thread. The contestants take turns, and each one's best round counts.
"""

import importlib.util
import time
from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
import PIL.Image

import augpipe as ap
from benchmarks import photos

COUNT, ROUNDS, SIDE = 16, 9, 224
FILTERS = {"linear": PIL.Image.Resampling.BILINEAR, "cubic": PIL.Image.Resampling.BICUBIC}
CROP = [ap.RandomResizedCrop(SIDE), ap.HorizontalFlip()]
PIPELINES = {
    "crop and flip": CROP,
    "crop, flip and Normalize": [*CROP, ap.Normalize()],
    "the same with ColorJitter": [*CROP, ap.ColorJitter(0.4, 0.4, 0.4, 0.1), ap.Normalize()],
    "flip, rotate, zoom and contrast": [
        ap.HorizontalFlip(),
        ap.Affine(rotate=20, scale=(0.8, 1.2), border="reflect"),
        ap.Contrast(0.2),
    ],
}


def timed(runs: dict[str, Callable[[], object]]) -> dict[str, float]:
    best = dict.fromkeys(runs, np.inf)
    for _ in range(ROUNDS):
        for name, run in runs.items():
            start = time.thread_time()
            run()
            best[name] = min(best[name], (time.thread_time() - start) / COUNT * 1e6)
    return best


def each(function: Callable[..., object], images: list[object]) -> None:
    for image in images:
        function(image)


def resizes(images: np.ndarray, interpolation: str) -> dict[str, Callable[[], object]]:
    """Every library gets one image at a time, in the form that is fastest for it."""
    runs = {}
    for name, antialias in (("augpipe", True), ("antialias=False", False)):
        aug = ap.Compose([ap.Resize(SIDE, interpolation=interpolation, antialias=antialias)])
        runs[name] = partial(each, aug, list(images))
    by_pillow = partial(PIL.Image.Image.resize, size=(SIDE, SIDE), resample=FILTERS[interpolation])
    runs["Pillow"] = partial(each, by_pillow, list(map(PIL.Image.fromarray, images)))
    if importlib.util.find_spec("torchvision"):
        import torch
        from torchvision.transforms import v2

        torch.set_num_threads(1)
        tensors = list(torch.from_numpy(images).permute(0, 3, 1, 2))
        resize = v2.Resize((SIDE, SIDE), int(FILTERS[interpolation]))
        runs["torchvision"] = partial(each, resize, tensors)
    return runs


def report(title: str, times: dict[str, float]) -> None:
    first = next(iter(times.values()))
    cells = (f"{name} {took:.0f} ({took / first:.1f}x)" for name, took in times.items())
    print(f"{title:34}", ", ".join(cells))


def main() -> None:
    cv2.setNumThreads(1)
    files = photos.jpegs()[:COUNT]
    for size in ((150, 160), (300, 330), (375, 500), (900, 1200)):
        images = photos.decoded(files, size)
        for name in FILTERS:
            report(f"{size[0]}x{size[1]} to {SIDE}, {name}", timed(resizes(images, name)))
    images = photos.decoded(files, (256, 256))
    batches = {
        "uint8": (images, ap.Image()),
        "float32": (np.float32(images), ap.Image(value_range=(0, 255))),
        "uint16": (np.uint16(images) * 257, ap.Image()),
    }
    for title, transforms in PIPELINES.items():
        runs = {
            name: partial(ap.Compose(transforms, target), batch, seed=0)
            for name, (batch, target) in batches.items()
        }
        report(title, timed(runs))


if __name__ == "__main__":
    main()
