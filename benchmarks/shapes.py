"""How the time grows with rotated boxes and polygons: `python -m benchmarks.shapes`."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

import augpipe as ap
from benchmarks import photos

COUNTS = (0, 5, 50, 125, 250, 500)
_SIDE, _VERTICES, _REPEATS = 640, 24, 60
_STEPS = [
    ap.Affine(rotate=180, scale=(0.8, 1.2), translate=0.1),
    ap.HorizontalFlip(),
    ap.RandomCrop(512),
    ap.Normalize(),
]


def rectangles(rng: np.random.Generator, count: int) -> np.ndarray:
    low, high = (30, 30, 15, 8, -90), (_SIDE - 30, _SIDE - 30, 50, 25, 90)
    return rng.uniform(low, high, (count, 5)).astype(np.float32)


def corners(rng: np.random.Generator, count: int) -> np.ndarray:
    rows = rectangles(rng, count).tolist()
    points = [cv2.boxPoints(((x, y), (w, h), angle)) for x, y, w, h, angle in rows]
    return np.array(points, np.float32).reshape(count, 4, 2)


def polygons(rng: np.random.Generator, count: int) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, _VERTICES, endpoint=False)
    rays = rng.uniform(10, 28, (count, _VERTICES, 1)) * np.stack(
        [np.cos(angles), np.sin(angles)], 1
    )
    return (rng.uniform(30, _SIDE - 30, (count, 1, 2)) + rays).astype(np.float32)


CASES: dict[str, tuple[Any, Callable[..., np.ndarray], list[ap.Transform]]] = {
    "rotated boxes, five numbers": (ap.OrientedBoxes("center_xywha", "cw_degrees"), rectangles, []),
    "rotated boxes, corners": (ap.OrientedBoxes("corners"), corners, []),
    f"polygons of {_VERTICES} vertices": (ap.Polygons(), polygons, []),
    "polygons, with `Elastic`": (ap.Polygons(), polygons, [ap.Elastic(8, 30)]),
    "polygons, with `Rasterize`": (ap.Polygons(), polygons, [ap.Rasterize()]),
}


def milliseconds(aug: ap.Transform, image: np.ndarray, objects: np.ndarray) -> float:
    """The median for one whole sample: its image, its objects and their labels."""
    labels, times = np.arange(len(objects)), []
    for seed in range(_REPEATS):
        start = time.perf_counter()
        aug(image, objects, labels, seed=seed)
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e3


def main() -> None:
    cv2.setNumThreads(1)
    image = photos.decoded(photos.jpegs()[1:2], (_SIDE, _SIDE))[0]
    print(f"Milliseconds for a {_SIDE}x{_SIDE} sample, and microseconds for each further object.\n")
    print(f"| Objects | {' | '.join(map(str, COUNTS))} | each, 50 to 250 | each, 250 to 500 |")
    print("|---|" + "---:|" * (len(COUNTS) + 2))
    for name, (target, make, more) in CASES.items():
        aug = ap.Compose([*_STEPS, *more], (ap.Image(), target, ap.PerBox()))
        took = {n: milliseconds(aug, image, make(np.random.default_rng(0), n)) for n in COUNTS}
        slopes = [(took[b] - took[a]) / (b - a) * 1e3 for a, b in ((50, 250), (250, 500))]
        print(f"| {name} | {' | '.join(f'{each:.2f}' for each in (*took.values(), *slopes))} |")


if __name__ == "__main__":
    main()
