"""Whole tf.data pipelines, beside their peers: `python -m benchmarks.pipelines [RECIPE ...]`."""

import argparse
import json
import math
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import tensorflow as tf

from augpipe import from_json
from augpipe.core.buffers import aligned
from benchmarks import photos, with_albumentations, with_augpipe, with_tensorflow
from benchmarks.forms import (
    AUTOTUNE,
    BATCH,
    ENCODED,
    SMALL,
    Form,
    as_op,
    batched,
    looped,
    mapped,
    source,
)

_DEFAULT_THREADS = cv2.getNumThreads()


@dataclass
class Contender:
    name: str
    kind: str
    """One of "augpipe", "peer", "floor", or "aside" for what is shown but not compared."""
    form: Form
    threads: int = _DEFAULT_THREADS
    rates: list[float] = field(default_factory=list)

    @property
    def rate(self) -> float:
        return statistics.median(self.rates)


def contenders(recipe: str, samples: tf.data.Dataset) -> list[Contender]:
    aug = with_augpipe.RECIPES[recipe]
    specs = tf.nest.flatten(samples.map(aug).element_spec)
    ours = {"augpipe, per element": mapped(aug), "augpipe, by batch": mapped(None, aug)}
    found = [Contender(name, "augpipe", form) for name, form in ours.items()]
    found += [
        Contender(f"{name}, 1 OpenCV thread", "aside", form, 1) for name, form in ours.items()
    ]

    if (plain := aug.to_json().replace('"antialias": true', '"antialias": false')) != aug.to_json():
        form = mapped(None, from_json(plain))
        found.append(Contender("augpipe, by batch, antialias=False", "aside", form))

    on_decoded = with_albumentations.ON_DECODED[recipe]
    theirs = _both_ways("albumentations", on_decoded, specs)
    if recipe in ENCODED:
        op, decode = as_op(on_decoded, specs), with_albumentations.decode
        theirs = _both_ways("albumentations", lambda data: on_decoded(decode(data)), specs)
        theirs["albumentations, decoded by TensorFlow"] = mapped(
            lambda x: op(tf.io.decode_jpeg(x, 3))
        )
    for name, form in theirs.items():
        found += [
            Contender(name, "peer", form),
            Contender(f"{name}, 1 OpenCV thread", "peer", form, 1),
        ]
    found += [Contender(name, "peer", form) for name, form in with_tensorflow.forms(recipe).items()]
    if recipe in SMALL:
        found.append(
            Contender(
                "augpipe, by batch, sequential map", "aside", lambda d: d.batch(BATCH).map(aug)
            )
        )
    if recipe == "large":
        tuned = mapped(with_tensorflow.central_at_an_eighth)
        found.append(Contender("tf.image, ratio=8 written in", "aside", tuned))

    def fill(first: Any, *_: Any, lead: tuple[int, ...] = ()) -> list[np.ndarray]:
        for data in (first if lead else [first]) if recipe in ENCODED else ():
            with_albumentations.decode(data)
        outputs = [aligned((*lead, *spec.shape), spec.dtype.as_numpy_dtype) for spec in specs]
        for output in outputs:
            output.fill(0)
        return outputs

    whole = as_op(lambda first, *_: fill(first, lead=(len(first),)), batched(specs))
    floors = {
        "floor, per element": mapped(as_op(fill, specs)),
        "floor, by batch": mapped(None, whole),
    }
    return found + [Contender(name, "floor", form) for name, form in floors.items()]


def _both_ways(name: str, function: Any, specs: Sequence[tf.TensorSpec]) -> dict[str, Form]:
    return {
        f"{name}, per element": mapped(as_op(function, specs)),
        f"{name}, by batch": mapped(None, as_op(looped(function), batched(specs))),
    }


def timer(samples: tf.data.Dataset, contender: Contender, batches: int) -> Callable[[], float]:
    """Gives the samples a second of one whole pass, so that no work is done ahead of the clock."""
    dataset = contender.form(samples.take(batches * BATCH)).prefetch(AUTOTUNE).skip(batches - 1)

    def rate() -> float:
        cv2.setNumThreads(contender.threads)
        iterator = iter(dataset)
        start = time.perf_counter()
        next(iterator)
        return batches * BATCH / (time.perf_counter() - start)

    return rate


def measure(samples: tf.data.Dataset, found: list[Contender], rounds: int, seconds: float) -> None:
    timers = []
    for contender in found:
        batches = 2
        while (rate := timer(samples, contender, batches)()) * seconds > 8 * batches * BATCH:
            batches *= 4
        timers.append(timer(samples, contender, 2 * math.ceil(rate * seconds / BATCH / 2)))
    for round_index in range(rounds):
        best = {
            kind: max((c.rate for c in found if c.rates and c.kind == kind), default=0)
            for kind in ("peer", "floor")
        }
        for contender, timed in zip(found, timers, strict=True):
            # A form far behind the best of its kind cannot decide a ratio, so it stops early.
            margin = 0.3 if round_index < 3 else 0.75
            if not round_index or contender.rate >= margin * best.get(contender.kind, 0):
                contender.rates.append(timed())


def report(recipe: str, found: list[Contender]) -> str:
    ours, peer, floor = (
        max((c for c in found if c.kind == kind), key=lambda c: c.rate)
        for kind in ("augpipe", "peer", "floor")
    )
    each = next(c for c in found if c.name == "augpipe, per element")
    lines = [
        f"\n### {recipe}: {ours.rate / peer.rate:.2f}x {peer.name} "
        f"({each.rate / peer.rate:.2f}x per element), {ours.rate / floor.rate:.0%} of the floor\n",
        "| Pipeline | Samples a second | Lowest to highest |\n|---|---:|---:|",
    ]
    lines += [
        f"| {c.name} | {c.rate:,.0f} | {min(c.rates):,.0f} to {max(c.rates):,.0f} |" for c in found
    ]
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipes", nargs="*", help=", ".join(with_augpipe.RECIPES))
    parser.add_argument("--photos", type=Path, metavar="DIR", help="a folder of your own JPEGs")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--seconds", type=float, default=0.4, help="the length of one pass")
    parser.add_argument("--json", type=Path, help="also write the rates to this file")
    args = parser.parse_args()
    if unknown := set(args.recipes) - set(with_augpipe.RECIPES):
        parser.error(f"unknown recipes: {sorted(unknown)}")
    files, results = photos.jpegs(args.photos), {}
    for recipe in args.recipes or with_augpipe.RECIPES:
        samples = source(recipe, files)
        found = contenders(recipe, samples)
        measure(samples, found, args.rounds, args.seconds)
        print(report(recipe, found), flush=True)
        results[recipe] = [{"name": c.name, "kind": c.kind, "rate": c.rate} for c in found]
    if args.json:
        args.json.write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
