"""`recipes.yolo` from `Samples.cached` against Ultralytics' loader with its cache in memory.

Run `python -m benchmarks.recipes_yolo`, with the extra `bench-recipes`. It takes a minute.

Ultralytics' dataset runs in PyTorch's `DataLoader` with a worker for each core, and gives uint8.
So the like-for-like row leaves out the recipe's last step, `ToFloat`, and another row has it. A
round is one whole pass of each in turn, so nothing is fetched ahead while another is timed. The
figures are medians over the rounds. CPU time counts all threads and workers.
"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import psutil
import torch

import augpipe as ap
from benchmarks import photos, with_ultralytics

SIZE, BATCH, IMAGES, BOXES = 640, 16, 256, 7
SHAPES = ((480, 640), (427, 640), (640, 480), (375, 500))
"""The commonest sizes in COCO, whose images have 7 boxes on average."""
OWN_EPOCHS = 4
"""So that a pass lasts about as long as the peer's."""


def write_dataset(folder: Path, files: list[bytes], keep_sizes: bool) -> None:
    rng, images = np.random.default_rng(0), []
    for number in range(IMAGES):
        file, shape = files[number % len(files)], SHAPES[number % len(SHAPES)]
        images.append(ap.Decode()(file) if keep_sizes else photos.decoded([file], shape)[0])
    sides = np.exp(rng.uniform(np.log(0.02), np.log(0.8), (IMAGES, BOXES, 2)))
    centers = sides / 2 + rng.random(sides.shape) * (1 - sides)
    with_ultralytics.write(folder, images, list(np.concatenate([centers, sides], axis=2)), ".jpg")


def cpu_seconds() -> float:
    workers = psutil.Process().children(recursive=True)
    return time.process_time() + sum(sum(each.cpu_times()[:2]) for each in workers)


def timed(batches: Iterable[dict], key: str) -> tuple[float, float]:
    """Images a second, and milliseconds of CPU an image."""
    start, cpu = time.perf_counter(), cpu_seconds()
    count = sum(len(batch[key]) for batch in batches)
    return count / (time.perf_counter() - start), (cpu_seconds() - cpu) / count * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=Path, help="a folder of JPEG files")
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name) / "data"
        write_dataset(folder, photos.jpegs(args.photos), keep_sizes=bool(args.photos))
        theirs = with_ultralytics.dataset(folder, SIZE)
        loader = torch.utils.data.DataLoader(
            theirs,
            BATCH,
            shuffle=True,
            num_workers=len(os.sched_getaffinity(0)),
            persistent_workers=True,
            collate_fn=theirs.collate_fn,
        )
        timed(loader, "img")  # The workers are forked now, before TensorFlow starts its threads.
        data = ap.datasets.load(folder, "train").cached(Path(name) / "cache", max_side=SIZE)
        aug = ap.recipes.yolo(SIZE, targets=data.targets)
        loaders = {"Ultralytics, uint8": (loader, "img")}
        for label, own in (("augpipe, uint8", aug[:-1]), ("augpipe, float32", aug)):
            loaders[label] = data.batches(own, BATCH, epochs=OWN_EPOCHS, seed=0), "image"
            timed(loaders[label][0].take(8), "image")
        rounds = [[timed(*each) for each in loaders.values()] for _ in range(args.rounds)]
    print(f"{'':20}{'images/s':>10}{'ratio':>8}{'CPU ms':>10}{'ratio':>8}")
    for place, label in enumerate(loaders):
        speed, cpu = np.median([each[place] for each in rounds], axis=0)
        faster = statistics.median(each[place][0] / each[0][0] for each in rounds)
        cheaper = statistics.median(each[0][1] / each[place][1] for each in rounds)
        print(f"{label:20}{speed:10.0f}{faster:8.2f}{cpu:10.2f}{cheaper:8.2f}")


if __name__ == "__main__":
    main()
