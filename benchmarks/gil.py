"""The share of a pipeline's time that holds the GIL: `python -m benchmarks.gil [RECIPE ...]`.

py-spy samples a child that maps batches on one thread. It may need root to attach.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from multiprocessing.connection import Connection
from pathlib import Path

from benchmarks.with_augpipe import RECIPES

RATE, SECONDS = 400, 5


def work(recipes: list[str], parent: Connection) -> None:
    """Run each recipe until told to stop, and report its share of a core and a sample's time."""
    import cv2

    from benchmarks import forms, photos, pipelines

    cv2.setNumThreads(1)
    files = photos.jpegs()
    for recipe in recipes:
        # Batching ahead keeps TensorFlow's copies, which other cores would do, out of the share.
        batches = pipelines.source(recipe, files).batch(forms.BATCH).take(2).cache().repeat()
        length = 1 if recipe == "large" else 200 if recipe in pipelines.SMALL else 8
        iterator = iter(batches.map(RECIPES[recipe]).shard(length, 0))
        next(iterator)
        parent.send(os.getpid())
        wall, cpu = time.perf_counter(), time.process_time()
        count = 0
        while not parent.poll():
            next(iterator)
            count += length * forms.BATCH
        parent.recv()
        wall = time.perf_counter() - wall
        parent.send(((time.process_time() - cpu) / wall, wall / count))


def fraction_with_gil(pid: int) -> float:
    spy = Path(sys.executable).with_name("py-spy")
    with tempfile.TemporaryDirectory() as folder:
        stacks = Path(folder, "stacks")
        options = f"--gil --nonblocking --format raw --rate {RATE} --duration {SECONDS} --pid {pid}"
        subprocess.run(
            [spy, "record", *options.split(), "-o", stacks], check=True, capture_output=True
        )
        samples = sum(int(line.rpartition(" ")[2]) for line in stacks.read_text().splitlines())
    return samples / (RATE * SECONDS)


def main() -> None:
    recipes = sys.argv[1:] or list(RECIPES)
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    child = context.Process(target=work, args=(recipes, theirs), daemon=True)
    child.start()
    print("| Recipe | With the GIL, us a sample | Share of the time |\n|---|---:|---:|")
    for recipe in recipes:
        held = fraction_with_gil(ours.recv())
        ours.send("stop")
        busy, seconds = ours.recv()
        print(f"| {recipe} | {held * seconds * 1e6:.1f} | {held / busy:.1%} |", flush=True)
    child.join()


if __name__ == "__main__":
    main()
