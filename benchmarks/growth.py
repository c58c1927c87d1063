"""Time and peak memory at ten times the pixels, boxes and batch: `python -m benchmarks.growth`."""

import statistics
import time
import tracemalloc
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

import augpipe as ap
from benchmarks import photos

Call = Callable[[int], Any]
_PHOTO = photos.jpegs()[1:2]
_STEPS = [
    ap.Affine(rotate=20, scale=(0.8, 1.2)),
    ap.HorizontalFlip(),
    ap.ColorJitter(0.4, 0.4),
    ap.Normalize(),
]


def on_pixels(factor: int) -> Call:
    size = round(photos.HEIGHT * factor**0.5), round(photos.WIDTH * factor**0.5)
    aug, image = ap.Compose(_STEPS), photos.decoded(_PHOTO, size)[0]
    return lambda seed: aug(image, seed=seed)


def on_boxes(factor: int) -> Call:
    """Many boxes on a tiny image, so that the boxes are the work."""
    starts = np.random.default_rng(0).uniform(0, 24, (300 * factor, 2))
    boxes = np.hstack([starts, starts + 8]).astype(np.float32)
    aug = ap.Compose(_STEPS, (ap.Image(), ap.Boxes("xyxy"), ap.PerBox()))
    image, labels = photos.decoded(_PHOTO, (32, 32))[0], np.arange(len(boxes))
    return lambda seed: aug(image, boxes, labels, seed=seed)


def on_batch(factor: int) -> Call:
    aug = ap.Compose([ap.RandomResizedCrop(224), *_STEPS])
    images = photos.decoded(_PHOTO).repeat(16 * factor, axis=0)
    return lambda seed: aug(images, seed=seed)


def seconds(call: Call, seed: int) -> float:
    start = time.perf_counter()
    call(seed)
    return time.perf_counter() - start


def peak_bytes(call: Call) -> int:
    """NumPy's allocations, which include the arrays that OpenCV returns."""
    tracemalloc.start()
    call(0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main() -> None:
    cv2.setNumThreads(1)
    print("| Ten times the | Time | Peak memory |\n|---|---:|---:|")
    for name, make in {"pixels": on_pixels, "boxes": on_boxes, "batch size": on_batch}.items():
        small, large = make(1), make(10)
        slower = statistics.median(seconds(large, s) / seconds(small, s) for s in range(25))
        print(f"| {name} | {slower:.1f}x | {peak_bytes(large) / peak_bytes(small):.1f}x |")


if __name__ == "__main__":
    main()
