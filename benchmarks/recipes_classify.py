"""`recipes.deit` against timm and `recipes.dino` against torchvision, from the same JPEG files.

Run `python -m benchmarks.recipes_classify`, with the extra `bench-recipes`. It takes a minute.

The peers run in PyTorch's `DataLoader` with a worker for each core, and decode in every epoch.
augpipe is timed from `Samples.cached`, and from the files too. A round is one whole pass of each in
turn, so nothing is fetched ahead while another is timed. The figures are medians over the rounds.
"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import psutil
import torch
import torchvision

import augpipe as ap
from benchmarks import photos, with_torch

SETTINGS = {"deit": ("timm", 64, 768), "dino": ("torchvision", 32, 128)}
"""Each recipe's peer, batch size, and images in an epoch."""
CACHED_EPOCHS = 6
"""So that a pass from the cache lasts about as long as the peer's."""

Pass = Callable[[], int]
"""Runs a loader to its end, and gives the number of images."""


def mixed(mixing: Callable[..., object], samples: list[object]) -> object:
    """Mixes in the workers, so that the main process does not hold them up."""
    return mixing(*torch.utils.data.default_collate(samples))


def peer_pass(recipe: str, folder: Path, batch_size: int) -> Pass:
    is_deit = recipe == "deit"
    loader = torch.utils.data.DataLoader(
        torchvision.datasets.ImageFolder(
            folder, with_torch.deit() if is_deit else with_torch.Dino()
        ),
        batch_size,
        shuffle=True,
        num_workers=len(os.sched_getaffinity(0)),
        persistent_workers=True,
        collate_fn=partial(mixed, with_torch.deit_mixing()) if is_deit else None,
    )
    run = partial(run_through, loader, len(loader.dataset))
    run()  # The workers are forked now, before TensorFlow starts its threads.
    return run


def own_pass(recipe: str, data: ap.datasets.Samples, batch_size: int, epochs: int) -> Pass:
    aug = getattr(ap.recipes, recipe)(targets=data.targets)
    batches = data.batches(aug, batch_size, epochs=epochs, seed=0, select=("image", "label"))
    run_through(batches.take(4), 0)
    return partial(run_through, batches, epochs * len(data))


def run_through(batches: Iterable[object], count: int) -> int:
    for _ in batches:
        pass
    return count


def cpu_seconds() -> float:
    workers = psutil.Process().children(recursive=True)
    return time.process_time() + sum(sum(worker.cpu_times()[:2]) for worker in workers)


def timed(run: Pass) -> tuple[float, float]:
    """The seconds for one image, by the clock and of CPU time."""
    cpu, start = cpu_seconds(), time.perf_counter()
    count = run()
    return (time.perf_counter() - start) / count, (cpu_seconds() - cpu) / count


def report(recipe: str, passes: dict[str, Pass], rounds: int) -> None:
    """The first of `passes` is the peer."""
    results = [[timed(run) for run in passes.values()] for _ in range(rounds)]
    for index, name in enumerate(passes):
        rows = [
            (*each[index], each[0][0] / each[index][0], each[0][1] / each[index][1])
            for each in results
        ]
        clock, cpu, by_clock, by_cpu = map(statistics.median, zip(*rows, strict=True))
        figures = f"{1 / clock:,.0f} | {by_clock:.1f}x | {cpu * 1e6:,.0f} | {by_cpu:.1f}x"
        print(f"| `{recipe}` | {name} | {figures} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        root, peers = Path(name), {}
        for recipe, (_, batch_size, count) in SETTINGS.items():
            photos.write_classify(root / recipe, count)
            peers[recipe] = peer_pass(recipe, root / recipe, batch_size)
        print("| Recipe | Loader | Images/s | Ratio | CPU us an image | Ratio |")
        print("|---|---|--:|--:|--:|--:|")
        for recipe, (peer, batch_size, _) in SETTINGS.items():
            data = ap.datasets.folders(root / recipe)
            cached = data.cached(root / f"{recipe}-cache")
            passes = {
                peer: peers[recipe],
                "augpipe, files": own_pass(recipe, data, batch_size, 1),
                "augpipe, cached": own_pass(recipe, cached, batch_size, CACHED_EPOCHS),
            }
            report(recipe, passes, options.rounds)


if __name__ == "__main__":
    main()
