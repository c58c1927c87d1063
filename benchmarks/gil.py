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
    """Run each recipe until told to stop, and report the share of the time that it had a core."""
    import cv2

    from benchmarks import forms, photos, pipelines

    cv2.setNumThreads(1)
    files = photos.jpegs()
    for recipe in recipes:
        # Batching ahead keeps TensorFlow's copies, which other cores would do, out of the share.
        batches = pipelines.source(recipe, files).batch(forms.BATCH).take(2).cache().repeat()
        length = 1 if recipe == "large" else 200 if recipe == "small" else 8
        iterator = iter(batches.map(RECIPES[recipe]).shard(length, 0))
        next(iterator)
        parent.send(os.getpid())
        wall, cpu = time.perf_counter(), time.process_time()
        while not parent.poll():
            next(iterator)
        parent.recv()
        parent.send((time.process_time() - cpu) / (time.perf_counter() - wall))


def share_with_gil(pid: int) -> float:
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
    print(
        "| Recipe | Time with the GIL | Cores that one process can use, at most |\n|---|---:|---:|"
    )
    for recipe in recipes:
        held = share_with_gil(ours.recv())
        ours.send("stop")
        share = held / ours.recv()
        print(f"| {recipe} | {share:.0%} | {1 / max(share, 0.01):.0f} |", flush=True)
    child.join()


if __name__ == "__main__":
    main()
