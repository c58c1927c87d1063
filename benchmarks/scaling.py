"""Threads against worker processes: `python -m benchmarks.scaling [RECIPE ...]`."""

import argparse
import os
import statistics
import time

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")

import tensorflow as tf

import augpipe as ap
from benchmarks import photos
from benchmarks.pipelines import source
from benchmarks.with_augpipe import RECIPES

BATCH, ROUNDS, SECONDS = 64, 3, 1.0


def rate(batches: tf.data.Dataset) -> float:
    """Images a second, as the median of a few rounds after one to warm up."""
    iterator, rates = iter(batches), []
    next(iterator)
    for _ in range(1 + ROUNDS):
        start, count = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - start) < SECONDS:
            next(iterator)
            count += BATCH
        rates.append(count / elapsed)
    return statistics.median(rates[1:])


def main() -> None:
    cores = os.cpu_count() or 1
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipes", nargs="*", default=["jpeg", "randaugment", "small"])
    parser.add_argument("--counts", type=int, nargs="+", default=sorted({1, 2, cores}))
    args = parser.parse_args()
    if unknown := set(args.recipes) - RECIPES.keys():
        parser.error(f"{', '.join(unknown)}: choose from {', '.join(RECIPES)}")
    files = photos.jpegs()

    def pipelines(threads: int) -> list[tf.data.Dataset]:
        return [
            source(name, files).map(RECIPES[name], num_parallel_calls=threads).batch(BATCH)
            for name in args.recipes
        ]

    def row(name: str, rates: list[float]) -> None:
        print(f"| {name} | {' | '.join(f'{each:,.0f}' for each in rates)} |", flush=True)

    print(f"| Images a second, {cores} cores | {' | '.join(args.recipes)} |")
    print("|---" * (1 + len(args.recipes)) + "|")
    for count in args.counts:
        row(f"threads: {count}", [rate(data.prefetch(1)) for data in pipelines(count)])
    for count in args.counts:
        with ap.local_service(count) as service:
            # Every worker repeats the whole source, as it would its share of the files.
            distribute = service.distribute(processing_mode="parallel_epochs")
            row(f"processes: {count}", [rate(data.apply(distribute)) for data in pipelines(1)])


if __name__ == "__main__":
    main()
