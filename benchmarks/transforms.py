"""Each transform beside albumentations: `python -m benchmarks.transforms [NAME ...]`."""

import argparse
import itertools
import os
import statistics
import time
from collections.abc import Callable
from typing import Any

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import cv2
import numpy as np

import augpipe as ap
from benchmarks.counterparts import ALIKE, PHOTOS, SAME, A, Pair

FLOOR = 0.9
_ROUND = 0.02
"""The seconds that one side runs before the other takes its turn."""
_FEWEST_ROUNDS = 5

METHOD = """\
Microseconds of CPU a call on one thread, with p=1, on 500x375 uint8 photos (gray for ToRGB, float32
for ToDtype, 32x128x128x3 for the 3D transforms). The two libraries take turns, and each figure is
the median of its turns. Every output goes through `np.ascontiguousarray`, as a consumer needs:
albumentations returns views for some crops, flips and turns, so its figures for those include
NumPy's copy. "alike" marks a pair with the same kind of effect by different methods."""


def _consumed(output: Any) -> list[np.ndarray]:
    if not isinstance(output, dict):
        return [np.ascontiguousarray(output)]
    return [np.ascontiguousarray(output[k]) for k in ("image", "mask", "volume") if k in output]


def _their_transforms(pair: Pair) -> list[Any]:
    return pair.theirs if isinstance(pair.theirs, list) else [pair.theirs]


def calls(pair: Pair) -> tuple[Callable[[], Any], Callable[[], Any]]:
    """augpipe's call and albumentations', each taking the next photo."""
    feed = pair.feed
    for transform in _their_transforms(pair):
        transform.p = 1
    ours = pair.ours if feed.targets is None else ap.Compose([pair.ours], feed.targets)
    theirs = A.Compose(_their_transforms(pair), **(feed.options or {}))
    our_inputs = itertools.cycle([feed.ours(photo) for photo in PHOTOS])
    their_inputs = itertools.cycle([feed.theirs(photo) for photo in PHOTOS])
    return (
        lambda: _consumed(ours(next(our_inputs))),
        lambda: _consumed(theirs(**next(their_inputs))),
    )


def _time_round(call: Callable[[], Any]) -> float:
    """The mean CPU seconds of a call, so that a transform's cheap and costly draws all count."""
    count, start, end = 0, time.process_time(), time.perf_counter() + _ROUND
    while not count or time.perf_counter() < end:
        call()
        count += 1
    return (time.process_time() - start) / count


def measure(pair: Pair, seconds: float) -> tuple[float, float]:
    ours, theirs = calls(pair)
    ours(), theirs()
    rounds, end = [], time.perf_counter() + seconds
    while len(rounds) < _FEWEST_ROUNDS or time.perf_counter() < end:
        rounds.append((_time_round(ours), _time_round(theirs)))
    our_times, their_times = zip(*rounds, strict=True)
    return statistics.median(our_times), statistics.median(their_times)


def main() -> None:
    pairs = {type(pair.ours).__name__: pair for pair in SAME + ALIKE}
    alike = {type(pair.ours).__name__ for pair in ALIKE}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="augpipe's names; default: all")
    parser.add_argument("--seconds", type=float, default=0.7, help="for each pair")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in pairs]:
        parser.error(f"there is no pair for {unknown[0]}. Choose from {', '.join(pairs)}.")

    cv2.setNumThreads(1)
    print(f"augpipe {ap.__version__}, albumentations {A.__version__}, OpenCV {cv2.__version__}.")
    print(f"{METHOD}\n\n| augpipe | albumentations | augpipe, us | albumentations, us | Ratio |")
    print("|---|---|--:|--:|--:|")
    ratios = {}
    for name in options.names or pairs:
        ours, theirs = measure(pairs[name], options.seconds)
        ratios[name] = theirs / ours
        peer = " + ".join(type(each).__name__ for each in _their_transforms(pairs[name]))
        cells = [name, peer + " (alike)" * (name in alike), f"{ours * 1e6:.0f}"]
        print(f"| {' | '.join(cells)} | {theirs * 1e6:.0f} | {ratios[name]:.2f}x |", flush=True)

    median = statistics.median(ratios.values())
    print(f"\nMedian of {len(ratios)}: {median:.2f}x.")
    if same := [ratio for name, ratio in ratios.items() if name not in alike]:
        print(f'Median of the {len(same)} that are not "alike": {statistics.median(same):.2f}x.')
    slow = [f"{name} {ratio:.2f}x" for name, ratio in ratios.items() if ratio < FLOOR]
    print(f"Below {FLOOR}x: {', '.join(slow) or 'none'}.")


if __name__ == "__main__":
    main()
