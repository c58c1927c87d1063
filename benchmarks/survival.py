"""Clean exits, Ctrl-C and memory over a long run: `python -m benchmarks.survival`. Linux only."""

import argparse
import gc
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path

import numpy as np

import augpipe as ap

EXITS, INTERRUPTS, ELEMENTS, REBUILDS = 20, 40, 200_000, 200
PATIENCE = 20

SHAPES = {
    "parallel map": lambda data, aug: data.map(aug, num_parallel_calls=4),
    "seeded": lambda data, aug: data.apply(aug.seeded(1)),
    "ignore_errors": lambda data, aug: data.map(aug, num_parallel_calls=4).ignore_errors(),
    "sequential map": lambda data, aug: data.map(aug).ignore_errors(),
}


def recipe(*more, size=24, seed=None):
    steps = [ap.RandomResizedCrop(size), ap.HorizontalFlip(), ap.Brightness(0.2), *more]
    return ap.Compose(steps, seed=seed)


def images(side):
    import tensorflow as tf

    pixels = np.random.default_rng(0).integers(0, 256, (64, side, side, 3), np.uint8)
    return tf.data.Dataset.from_tensor_slices(pixels).repeat()


def leave(shape):
    """Exit while the iterator's threads are far from having filled its buffer."""
    global iterator
    iterator = iter(SHAPES[shape](images(128), recipe(size=96)).batch(8).prefetch(10_000))
    next(iterator)
    print("running", flush=True)


def consume(shape):
    read_on(SHAPES[shape](images(128), recipe(size=96)))


def consume_without_augpipe(_):
    read_on(images(128).map(lambda image: image[:96, :96], num_parallel_calls=4))


def read_on(data):
    batches = iter(data.batch(8).prefetch(100))
    next(batches)
    print("running", flush=True)
    for _ in batches:
        pass


def resident():
    """MiB, without the pages of shared libraries, which the system drops as it pleases."""
    gc.collect()
    _, everything, shared, *_ = map(int, Path("/proc/self/statm").read_text().split())
    return (everything - shared) * os.sysconf("SC_PAGE_SIZE") / 2**20


def stream(_):
    batches = iter(images(32).apply(recipe().seeded(1)).batch(1000).prefetch(1))

    def advance(count):
        for _ in range(count // 1000):
            next(batches)

    measure(f"{ELEMENTS:,} elements", advance, ELEMENTS)


def rebuild(_):
    builds = {
        "TensorFlow ops alone": lambda data, n: data.map(lambda image: image[: 8 + n]),
        "`Compose(seed=)`": lambda data, n: data.map(recipe(size=8 + n % 16, seed=n)),
        "`seeded`": lambda data, n: data.apply(recipe(ap.Rotate(1 + n / 9)).seeded(n)),
        "a new `Lambda` each": lambda data, n: data.map(recipe(ap.Lambda(lambda x, _: x))),
    }
    data, numbers = images(32).take(4), iter(range(10**6))
    for name, build in builds.items():

        def advance(count, build=build):
            for number in islice(numbers, count):
                list(build(data, number))

        measure(f"{REBUILDS} rebuilt pipelines, {name}", advance, REBUILDS, warm_up=70)


def measure(name, advance, count, warm_up=10_000):
    advance(warm_up)
    sizes = [resident()]
    for _ in range(2):
        advance(count // 2)
        sizes.append(resident())
    print(f"| {name} | {' | '.join(f'{size:.1f}' for size in sizes)} |", flush=True)


def child(role, shape=""):
    command = [sys.executable, "-m", "benchmarks.survival", "--child", role.__name__, shape]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)


def ending(role, shape):
    """The exit status, and the seconds from the last statement or from Ctrl-C to the exit."""
    with child(role, shape) as process:
        process.stdout.readline()
        if role is not leave:
            time.sleep(0.5)
            process.send_signal(signal.SIGINT)
        start = time.perf_counter()
        try:
            process.wait(PATIENCE)
        except subprocess.TimeoutExpired:
            process.kill()
        return process.wait(), time.perf_counter() - start


def endings():
    print("| Ending | Clean | Median, s | Slowest, s |\n|---|---|---|---|")
    for name, role, count, clean in (
        ("Exit with a live prefetching iterator", leave, EXITS, 0),
        ("Ctrl-C", consume, INTERRUPTS, -signal.SIGINT),
        ("Ctrl-C, TensorFlow ops alone", consume_without_augpipe, INTERRUPTS, -signal.SIGINT),
    ):
        with ThreadPoolExecutor(2) as pool:
            statuses, seconds = zip(*pool.map(ending, [role] * count, cycle(SHAPES)), strict=True)
        times = f"{np.median(seconds):.1f} | {max(seconds):.1f}"
        print(f"| {name} | {statuses.count(clean)} of {count} | {times} |", flush=True)


def memory():
    print("| Resident memory, MiB | After warm-up | Halfway | At the end |\n|---|---|---|---|")
    with child(stream) as first, child(rebuild) as second:
        for process in (first, second):
            print(process.stdout.read(), end="", flush=True)
            if process.wait():
                sys.exit(f"{' '.join(process.args)} failed.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["endings", "memory"])
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child:
        # A job that a shell started in the background would ignore Ctrl-C.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        globals()[args.child[0]](args.child[1])
        return
    for part in (endings, memory):
        if args.only in (None, part.__name__):
            part()
            print()


if __name__ == "__main__":
    main()
