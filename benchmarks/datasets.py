"""Time and peak memory to open a large COCO file: `python -m benchmarks.datasets`.

The file has 120,000 images and 900,000 objects with polygons of 6 to 48 corners, about as COCO's
training set has, and is also measured at a tenth of that. The images are hard links to a few
JPEG files, so their headers come from the page cache. Each measurement has a process of its own.

With `--scaling`, every format is opened and prepared at 10,000 and at 100,000 images instead.
"""

import argparse
import json
import multiprocessing
import os
import resource
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

import augpipe as ap
from benchmarks import dataset_scaling
from data_samples import FOLDER

_HEIGHT, _WIDTH, _CLASSES = 480, 640, 80
_LINKS = 10_000
"""To one file. File systems allow only so many."""


def write(folder: Path, image_files: int, objects: int) -> None:
    (images := folder / "images").mkdir(parents=True)
    names = [f"{number:012}.jpg" for number in range(image_files)]
    photo = PIL.Image.open(FOLDER / "rocket.jpg").resize((_WIDTH, _HEIGHT))
    for number, name in enumerate(names):
        if number % _LINKS:
            os.link(images / names[number - number % _LINKS], images / name)
        else:
            photo.save(images / name)
    rng = np.random.default_rng(0)
    document = {
        "images": [
            {"id": number, "file_name": name, "height": _HEIGHT, "width": _WIDTH}
            for number, name in enumerate(names)
        ],
        "categories": [{"id": 2 * label, "name": f"class {label}"} for label in range(_CLASSES)],
    }
    with open(folder / "train.json", "w") as file:
        file.write(json.dumps(document)[:-1] + ', "annotations": [')
        for number in range(objects):
            file.write(", " * bool(number) + json.dumps(_annotation(rng, number, image_files)))
        file.write("]}")


def _annotation(rng: np.random.Generator, number: int, images: int) -> dict[str, Any]:
    angles, radius = np.sort(rng.uniform(0, 2 * np.pi, rng.integers(6, 49))), rng.uniform(5, 100)
    corners = rng.uniform(100, 380, 2) + radius * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    return {
        "segmentation": [corners.round(2).ravel().tolist()],
        "area": np.pi * radius**2,
        "iscrowd": 0,
        "image_id": int(rng.integers(images)),
        "bbox": np.round([*corners.min(axis=0), *np.ptp(corners, axis=0)], 2).tolist(),
        "category_id": 2 * int(rng.integers(_CLASSES)),
        "id": number,
    }


def json_load(folder: Path) -> Any:
    with open(folder / "train.json", "rb") as file:
        return json.load(file)


def boxes(folder: Path) -> Any:
    return ap.datasets.coco(folder / "train.json", folder / "images")


def masks(folder: Path) -> Any:
    return ap.datasets.coco(folder / "train.json", folder / "images", masks=True)


def first_sample(folder: Path) -> Any:
    return next(iter(masks(folder).shuffled(0)))


WAYS = {
    "json.load": json_load,
    "coco(...)": boxes,
    "coco(..., masks=True)": masks,
    "the same, up to the first sample from tf.data": first_sample,
}


def _peak() -> int:
    """In MB, on Linux."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def measure(way: Callable[[Path], Any], folder: Path) -> tuple[float, int]:
    """Seconds, and by how many MB the process's peak memory rises."""
    if way is first_sample:
        import augpipe.tfdata.datasets  # noqa: F401
    before, start = _peak(), time.perf_counter()
    kept = way(folder)  # noqa: F841  Freeing the result is no part of opening.
    return time.perf_counter() - start, _peak() - before


def _apart(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--images", type=int, default=120_000)
    parser.add_argument("--objects", type=int, default=900_000)
    parser.add_argument("--repeats", type=int, default=3, help="of which the median is shown")
    parser.add_argument("--scaling", action="store_true", help="every format, at two sizes")
    args = parser.parse_args()
    if args.scaling:
        return dataset_scaling.main()

    results: dict[tuple[str, int], tuple[float, ...]] = {}
    for fraction in (10, 1):
        with tempfile.TemporaryDirectory() as name:
            # A child starts with its parent's peak, so the parent must stay small.
            _apart(write, folder := Path(name), args.images // fraction, args.objects // fraction)
            size = (folder / "train.json").stat().st_size
            for title, way in WAYS.items():
                runs = [_apart(measure, way, folder) for _ in range(args.repeats)]
                results[title, fraction] = tuple(map(statistics.median, zip(*runs, strict=True)))

    print(f"{args.images:,} images and {args.objects:,} objects in {size / 1e6:.0f} MB\n")
    print(
        "| | Seconds | Of json.load's | Peak memory, MB | Of json.load's | Time against a tenth |"
    )
    print("|---|--:|--:|--:|--:|--:|")
    base_seconds, base_memory = results["json.load", 1]
    for title in WAYS:
        seconds, memory = results[title, 1]
        print(
            f"| {title} | {seconds:.2f} | {seconds / base_seconds:.2f}x | {memory:,.0f} | "
            f"{memory / max(base_memory, 1):.2f}x | {seconds / results[title, 10][0]:.1f}x |"
        )


if __name__ == "__main__":
    main()
