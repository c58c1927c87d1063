"""What `benchmarks.files` measures in fresh processes: the GIL, starting, and large datasets."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

import augpipe as ap
from benchmarks import photos
from benchmarks.gil import fraction_with_gil
from benchmarks.with_augpipe import RECIPES

MILLION = 10**6
_FIRST_BATCH = """
import sys, time
start = time.perf_counter()
import tensorflow
print(time.perf_counter() - start)
import augpipe as ap
from benchmarks.with_augpipe import RECIPES
data = ap.datasets.folders(sys.argv[1])
aug = ap.Compose([ap.Decode(), *RECIPES["classify"].transforms], data.targets)
next(iter(data.batches(aug, 64, epochs=1)))
print(time.perf_counter() - start)
"""


def _child(*arguments: object) -> "subprocess.Popen[str]":
    command = [sys.executable, "-m", "benchmarks.files_costs", *map(str, arguments)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def _say(*values: object) -> None:
    print(json.dumps(values), flush=True)


def _batches(data: ap.datasets.Samples, recipe: str, size: int = 64, **options: int) -> Iterator:
    aug = ap.Compose([ap.Decode(), *RECIPES[recipe].transforms], data.targets)
    return iter(data.batches(aug, size, seed=0, **options))


def first_batch(folder: Path, compiled: Path) -> tuple[float, float]:
    """The seconds until a new process has its first batch, and those of TensorFlow's import."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(compiled)}
    said = subprocess.check_output([sys.executable, "-c", _FIRST_BATCH, folder], env=environment)
    tensorflow, whole = map(float, said.split())
    return whole, tensorflow


def gil(root: Path, batch: int) -> Iterator[tuple[str, float]]:
    """The seconds a sample for which some thread holds the GIL, the loop over batches included."""
    with _child("_run_for_gil", root, batch) as child:
        for line in child.stdout:
            held = fraction_with_gil(child.pid)
            (root / "stop").touch()
            yield json.loads(line)[0], held * json.loads(next(child.stdout))[0]


def _run_for_gil(root: Path, batch: str) -> None:
    datasets = {
        "classify": ap.datasets.folders(photos.write_classify(root / "classify", 256)),
        "detect": ap.datasets.coco(*photos.write_detect(root / "detect", 256)),
    }
    for recipe, data in datasets.items():
        batches = _batches(data.cached(root / "cache"), recipe, int(batch), epochs=MILLION)
        for _ in range(8):
            next(batches)
        _say(recipe)
        start, count = time.perf_counter(), 0
        while count % 16 or not (root / "stop").exists():
            next(batches)
            count += 1
        (root / "stop").unlink()
        _say((time.perf_counter() - start) / count / int(batch))


def growth(root: Path, count: int) -> Iterator[list[float]]:
    """For `count` samples and for ten times as many: the count, seconds, and private bytes."""
    with _child("_run_for_growth", root, count) as child:
        yield from map(json.loads, child.stdout)


def _run_for_growth(root: Path, count: str) -> None:
    for index, size in enumerate((int(count), int(count), 10 * int(count))):
        folder, most = photos.write_classify(root / f"photos{index}", size), 0
        start = time.perf_counter()
        data = ap.datasets.folders(folder).cached(root / f"cache{index}")
        for _ in _batches(data, "classify", epochs=1):
            memory = psutil.Process().memory_info()
            most = max(most, memory.rss - memory.shared)
        if index:  # The first turn pays for the imports.
            _say(size, time.perf_counter() - start, most)


def million(folder: Path, root: Path) -> Iterator[list]:
    """The seconds of each step, for a million links to the photos in `folder`."""
    files = list(map(str, folder.rglob("*.jpg")))
    for label in range(1000):
        (own := root / f"class{label}").mkdir()
        for index in range(MILLION // 1000):
            os.link(files[(label + index) % len(files)], f"{own}/{index}.jpg")
    with _child("_run_for_million", root, folder) as child:
        yield from map(json.loads, child.stdout)


def _run_for_million(root: Path, few: str) -> None:
    next(_batches(ap.datasets.folders(few), "classify", epochs=1))
    start = time.perf_counter()
    data = ap.datasets.folders(root)
    _say("opening", time.perf_counter() - start)
    for title, step in (("the first batch", 0), ("resuming in epoch 45", 45 * data.steps(64) + 99)):
        start = time.perf_counter()
        next(batches := _batches(data, "classify", epochs=90, start=step))
        _say(title, time.perf_counter() - start)
        del batches


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])
