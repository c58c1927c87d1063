"""`check`: statistics of a pipeline's output on a dataset, and warnings about likely mistakes."""

import dataclasses
import itertools
import math
import statistics
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from augpipe.core.params import Rng
from augpipe.core.progress import Progress
from augpipe.core.spec import Path
from augpipe.datasets import Samples
from augpipe.engine.describe import field_name
from augpipe.engine.transform import Transform
from augpipe.viz.meter import INPUT, TOO_SMALL, Meter, Tally
from augpipe.viz.previews import first_seed, whole
from augpipe.viz.probe import Sample, look_at
from augpipe.viz.report import Report, counted
from augpipe.viz.sources import Feeder, NamedSample

_LEAST_DRAWS = 100
_BATCH = 8
_MUCH_LOST, _MUCH_FILL, _MUCH_SATURATED = 0.1, 0.25, 0.1


def check(
    aug: Transform,
    samples: object,
    *,
    limit: int | None = 1000,
    seed: int | Rng = 0,
    progress: bool = True,
) -> Report:
    """Run a pipeline on samples, and return a `Report` of lost labels, padding and timings.

    Samples that raise an error are listed too. Fewer than 100 samples are repeated to make at least
    100 runs.

    Args:
        aug: The pipeline.
        samples: Anything that `show` takes, such as a dataset, a folder or a list.
        limit: Largest number of samples to read. None reads all.
        seed: Seed for the pipeline's random values.
        progress: Whether a long run shows a progress bar, in a terminal or a notebook.
    """
    feeder, seed = Feeder(aug), first_seed(seed)
    limit = None if limit is None else whole("limit", limit, 1)
    stream = feeder.items(samples)
    items = itertools.islice(stream, limit)
    head = list(itertools.islice(items, _LEAST_DRAWS))
    if not head:
        raise ValueError("there are no samples to check.")
    rounds = math.ceil(_LEAST_DRAWS / len(head))
    queue: Iterable[tuple[int, NamedSample]] = itertools.chain(
        list(enumerate(head)) * rounds, enumerate(items, len(head))
    )
    total = len(head) * rounds if rounds > 1 else _length(samples, limit)
    run = _Run(feeder, seed)
    with Progress("Checking", total) as bar:
        for index, item in queue:
            run.take(index, item)
            if progress:
                bar.advance()
    run.flush()
    return _report(run, stopped=next(stream, None) is not None)


class _Run:
    def __init__(self, feeder: Feeder, seed: int) -> None:
        self.feeder, self.meter, self.tally = feeder, Meter(feeder.aug), Tally()
        self.seeds = itertools.count(seed)
        self.samples = 0
        self.seconds: list[float] = []
        self.forms: dict[Path, set[str]] = defaultdict(set)
        """The dtypes and shapes that each array of the output has had."""
        self.failures: dict[int, tuple[str, str]] = {}
        self.waiting: list[tuple[int, NamedSample, object]] = []

    def take(self, index: int, item: NamedSample) -> None:
        self.samples = max(self.samples, index + 1)
        try:
            sample = self.feeder.opened(item)
            if self.feeder.mixes:
                # Decode it first, so that a broken file does not fail its whole batch.
                look_at(self.feeder.reader, sample, Sample.render)
        except (OSError, TypeError, ValueError) as error:
            self.failures.setdefault(index, (item.name, str(error)))
            return
        self.waiting.append((index, item, sample))
        if len(self.waiting) == _BATCH or not self.feeder.mixes:
            self.flush()

    def flush(self) -> None:
        waiting, self.waiting = self.waiting, []
        if not waiting:
            return
        samples, seed = [sample for _, _, sample in waiting], next(self.seeds)
        given = self.feeder.batch(samples) if self.feeder.mixes else samples[0]
        try:
            start = time.perf_counter()
            output = self.feeder.aug(given, seed=seed)
            seconds = time.perf_counter() - start
            self.tally.add(self.meter.run(given, seed))
            self.seconds.append(seconds / len(samples))
            for path, form in _forms(output, ()):
                self.forms[path].add(form)
        except Exception as error:  # A user's own transform may raise anything.
            kind = "" if isinstance(error, ValueError) else f"{type(error).__name__}: "
            for index, item, _ in waiting:
                self.failures.setdefault(index, (item.name, f"{kind}{error}"))


def _forms(value: object, path: Path) -> Iterator[tuple[Path, str]]:
    if isinstance(value, np.ndarray):
        yield path, f"{'text' if value.dtype.kind in 'SU' else value.dtype}{list(value.shape)}"
    elif isinstance(value, Mapping | tuple | list):
        for key, each in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _forms(each, (*path, key))


def _report(run: _Run, stopped: bool) -> Report:
    tally = run.tally
    draws, outputs, values = (tally.total(each) or 1 for each in ("inputs", "outputs", "values"))
    mean = tally.total("sum") / values
    alone = {name: each / draws for name, each in tally.by_transform("seconds").items()}
    if not tally.total("encoded"):
        alone.pop("Decode", None)
    boxes = tally.total("boxes given")
    report = Report(
        warnings=(),
        boxes_outside=float(tally.total("boxes outside") / boxes) if boxes else None,
        samples=run.samples,
        draws=int(tally.total("inputs")),
        failures=tuple(run.failures[index] for index in sorted(run.failures)),
        boxes_lost=_lost(tally, "boxes", run.meter.legs),
        keypoints_lost=_lost(tally, "keypoints", run.meter.legs),
        uncounted=tuple(sorted(run.meter.mixers)),
        fill=_fractions(tally.by_transform("fill"), outputs),
        saturated=float(tally.total("saturated") / outputs),
        saturated_before=float(tally.total("saturated before") / draws),
        output=tuple(tally.shapes),
        low=float(tally.low),
        high=float(tally.high),
        mean=float(mean),
        std=math.sqrt(max(tally.total("squares") / values - mean**2, 0)),
        # A mean would count the calls that load or compile a kernel.
        seconds=statistics.median(run.seconds or [0.0]),
        seconds_alone=alone,
    )
    warnings = [*_warnings(report, tally, run.feeder.aug), *_batching(report, run)]
    if stopped:
        warnings.append(f"Only the first {run.samples:,} were read. limit=None reads them all.")
    return dataclasses.replace(report, warnings=tuple(warnings))


def _lost(tally: Tally, objects: str, legs: int) -> dict[str, float] | None:
    """The fraction lost, by cause. Of two stages that each lose 50%, the second counts as 25%."""
    fractions: dict[str, float] = {}
    for leg in range(legs):
        lost, left = tally.by_transform(f"{objects} {leg}"), 1 - sum(fractions.values())
        had = sum(lost.values()) + tally.total(f"{objects} {leg}")
        if not had and not leg:
            return None
        # Dropping frames can raise the mean number of keypoints. Such a gain offsets the losses.
        gross = sum(amount for amount in lost.values() if amount > 0)
        lost = {name: each * sum(lost.values()) / gross for name, each in lost.items() if each > 0}
        for name, fraction in _fractions(lost, had).items():
            fractions[name] = fractions.get(name, 0) + fraction * left
    return _fractions(fractions, 1)


def _fractions(amounts: dict[str, float], total: float) -> dict[str, float]:
    ranked = sorted(amounts.items(), key=lambda entry: -entry[1])
    return {name: float(amount / total) for name, amount in ranked if amount > 0}


def _warnings(report: Report, tally: Tally, aug: Transform) -> Iterator[str]:
    if report.failures:
        name, message = report.failures[0]
        some = f"{len(report.failures):,} of {counted(report.samples, 'sample')}"
        yield f"{some} failed. The first is {name}: {message}"
    if report.boxes_outside:
        yield (
            f"{_percent(report.boxes_outside)} of boxes lie partly or wholly outside their image "
            "before any transform. Check the box format in targets, and look with ap.show."
        )
    for noun, lost in (("boxes", report.boxes_lost), ("keypoints", report.keypoints_lost)):
        much = lost and sum(lost.values()) >= _MUCH_LOST
        causes = dict(_main_causes(lost)) if lost and much else {}
        for name, fraction in (lost or {}).items():
            if name in causes or name == INPUT:
                yield f"{_percent(fraction)} of {noun} are {_fate(name, aug, noun, tally)}."
    if sum(report.fill.values()) >= _MUCH_FILL:
        for name, fraction in _main_causes(report.fill):
            yield f"{fraction:.0%} of the output's pixels are padded or erased by {name}."
    if report.saturated - report.saturated_before >= _MUCH_SATURATED:
        clipping = list(_fractions(tally.by_transform("saturated"), 1))
        yield (
            f"{report.saturated:.0%} of the output's values are at black or white, against "
            f"{report.saturated_before:.0%} of the input's."
            + (f" {clipping[0]} clips the most." if clipping else "")
        )
    if count := int(tally.total("not finite")):
        yield f"NaN or infinite values are in {counted(count, 'output')}."


def _batching(report: Report, run: _Run) -> Iterator[str]:
    """Warnings about outputs that would make `dataset.map(aug).batch(n)` fail."""
    uneven = {path: forms for path, forms in run.forms.items() if len(forms) > 1}
    images = any(forms <= {*report.output} for forms in uneven.values())
    if images := images or (run.feeder.mixes and len(report.output) > 1):
        yield (
            f"The images come out in {len(report.output)} shapes, so they cannot be batched. End "
            "with a transform that fixes the size, such as Resize or RandomCrop."
        )
    if run.feeder.mixes or run.feeder.was_batched or not uneven:
        return
    rows = run.tally.rows
    if len(rows) > len(dict(rows)):
        counts = [count for _, count in rows]
        yield (
            f"Samples come out with {min(counts)} to {max(counts)} objects, so dataset.batch will "
            "fail. End the pipeline with ap.PadBoxes(max_boxes), or use dataset.ragged_batch."
        )
    elif not images:
        yield (
            f"{', '.join(map(field_name, uneven))} can differ in shape between samples, so "
            "dataset.batch will fail. Use dataset.padded_batch or dataset.ragged_batch."
        )


def _percent(fraction: float) -> str:
    return f"{fraction:.0%}" if fraction >= 0.01 else "Under 1%"


def _main_causes(fractions: dict[str, float]) -> list[tuple[str, float]]:
    least = max(fractions.values()) / 4
    return [(name, fraction) for name, fraction in fractions.items() if fraction >= least]


def _fate(name: str, aug: Transform, noun: str, tally: Tally) -> str:
    dropped = "dropped" if noun == "boxes" else "dropped with their boxes"
    if name == INPUT:
        why = "are empty" if noun == "boxes" else "their box does"
        return f"lost before any transform, because they lie outside their image or {why}"
    if name == TOO_SMALL:
        return f"{dropped} for being too small or too narrow: see min_size, min_area and max_aspect"
    if name == "PadBoxes":
        return f"{dropped} by PadBoxes, because max_boxes is too small"
    transform = next(each for each in aug.walk_tree() if type(each).__name__ == name)
    if not transform.geometric:
        return f"covered by {name}"
    fates = ["cropped away" if "Crop" in name else "moved out of the image"]
    if tally.by_transform("shrinks masks").get(name):
        shrunk = (
            "shrunk to empty masks" if noun == "boxes" else "dropped with masks shrunk to nothing"
        )
        fates = [*fates, shrunk] if tally.by_transform("cuts")[name] else [shrunk]
    return f"{' or '.join(fates)} by {name}"


def _length(samples: object, limit: int | None) -> int | None:
    """The number of samples to expect, if it is known."""
    if isinstance(samples, list | Samples):
        return min(len(samples), limit or len(samples))
    return None
