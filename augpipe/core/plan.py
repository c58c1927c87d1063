"""A pipeline worked out for one kind of sample: its specs, its stages, and how to run them."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, cast

import numpy as np

from augpipe.core import stack
from augpipe.core.collecting import UNEQUAL_SIZES, Batch, collect_one
from augpipe.core.errors import Refusal, located
from augpipe.core.loading import Loader
from augpipe.core.params import Rng
from augpipe.core.sample import Entry, Sample
from augpipe.core.spec import RASTERS, Field, Spec
from augpipe.core.targets import Image, Label
from augpipe.core.transform import Chained, Forking, Mixing, Transform

Views = list[Sample]
"""One sample's views: a single one, unless the pipeline has forked."""


class Record:
    """What a run drew."""

    def __init__(self) -> None:
        self.batched = False
        self.logs: list[list[list[Entry]]] = []
        """The steps of each view of each sample."""
        self.extents: list[tuple[int, ...]] = []
        """The extent of each input."""


def flattened(transform: Transform) -> Iterator[Transform]:
    """The transforms that run in order, with plain nested `Compose`s opened."""
    if isinstance(transform, Chained) and transform.p == 1:
        for child in transform._children():
            yield from flattened(child)
    elif transform.p:
        yield transform


class Plan:
    def __init__(self, transform: Transform, before: Spec, fused: bool) -> None:
        self.before = before
        self.transforms = list(flattened(transform))
        self.forks = any(isinstance(each, Forking) for each in self.transforms)
        self.after = self._infer(_with_soft_labels(before, transform))
        """The spec of each view."""
        self.moved_by = next((spec.moved_by for spec in self.after if spec.moved_by), None)
        self.resliced_by = next((s.resliced_by for s in self.after if s.resliced_by), None)
        ranged_by = next((spec.ranged_by for spec in self.after if spec.ranged_by), None)
        self._loader = Loader(before, replace(self.after[0], ranged_by=ranged_by), fused)
        self._stacks = stack.suits(before, self.transforms)
        self._stages = [
            (alone, list(run))
            for alone, run in groupby(self.transforms, lambda t: isinstance(t, Forking) or t._mixes)
        ]

    def _infer(self, before: Spec) -> list[Spec]:
        specs, forked = [before], False
        for transform in self.transforms:
            if isinstance(transform, Forking) and transform.p == 1 and not forked:
                specs, forked = [view._infer(specs[0]) for view in transform._children()], True
            else:
                specs = [transform._infer(spec) for spec in specs]
        known = None not in (*before.frames, *before.size)
        for spec in specs:
            for field in spec.fields:
                if field.encoded:
                    raise Refusal(f"{field.name}: it is encoded. Put ap.Decode() first.")
            if spec.batch and known and None in (*spec.frames, *spec.size):
                name = spec.of(*RASTERS)[0].name
                raise Refusal(f"{name}: its size depends on the draw, but {UNEQUAL_SIZES}")
        return specs

    def run(
        self,
        values: Sequence[Any],
        rng: Rng,
        *,
        for_tensorflow: bool = False,
        record: Record | None = None,
        script: Record | None = None,
    ) -> list[list[Any]]:
        """For each view, the output of each field.

        `record` receives the steps that are drawn. `script` gives them, instead of a draw.
        """
        batched, plain = bool(self.before.batch), record is None and script is None
        if plain and not batched and not self.forks:
            sample = self._loader.load(values)
            for transform in self.transforms:
                sample.run(transform, rng)
            return [collect_one(sample, self.after[0], for_tensorflow)]

        count = self._count(values) if batched else 1
        drawn = None
        if self._stacks and script is None and 0 < math.prod(values[0].shape[1:3]) <= stack.LARGEST:
            drawn = stack.draw(self.transforms, rng, self.before, values[0].shape)
        if drawn and plain and self._loader.fused:
            return [self._run_stacked(values, *drawn)]

        rows = zip(*values, strict=True) if batched else [values]
        stream: Iterable[Views] = ([self._load(row, record)] for row in rows)
        if script is not None:
            stream = _replayed(stream, script.logs, count)
        elif drawn:
            stream = _pushed(stream, drawn[0])
        else:
            for alone, transforms in self._stages:
                stream = (_across if alone else _each)(stream, transforms, rng)
        batches = [Batch(spec, count, for_tensorflow) for spec in self.after] if batched else []
        for views in stream:
            if record is not None:
                record.batched = batched
                record.logs.append([view.log or [] for view in views])
            if not batched:
                pairs = zip(views, self.after, strict=True)
                return [collect_one(view, spec, for_tensorflow) for view, spec in pairs]
            for batch, view in zip(batches, views, strict=True):
                batch.add(view)
        return [batch.outputs() for batch in batches]

    def _load(self, row: Sequence[Any], record: Record | None) -> Sample:
        sample = self._loader.load(row)
        if record is not None:
            sample.log = []
            record.extents.append(sample.extent)
        return sample

    def _count(self, values: Sequence[Any]) -> int:
        count = len(values[0])
        for field, value in zip(self.before.fields, values, strict=True):
            if not len(value):
                raise Refusal(f"{field.name}: the batch is empty. Filter such batches out.")
            if len(value) != count:
                raise Refusal(
                    f"{field.name}: it has {len(value)} samples, and {self.before.fields[0].name} "
                    f"has {count}. A batch needs the same number in every field."
                )
        return count

    def _run_stacked(
        self, values: Sequence[Any], drawn: list[stack.Chosen], size: tuple[int, int]
    ) -> list[Any]:
        if len(values) > 1:
            self._loader.load([value[0] for value in values])  # Refuses fields of unequal size.
        fields = zip(values, self.before.fields, self.after[0].fields, strict=True)
        return [stack.apply(drawn, size, value, field, final) for value, field, final in fields]


def _each(stream: Iterable[Views], transforms: Sequence[Transform], rng: Rng) -> Iterator[Views]:
    """Lazily, so that a sample is finished while its pixels are still in the cache."""
    for views in stream:
        for view in _sharing_a_draw(views, rng):
            for transform in transforms:
                view.run(transform, rng)
        yield views


def _across(stream: Iterable[Views], transforms: Sequence[Transform], rng: Rng) -> Iterable[Views]:
    """Transforms that fork or mix."""
    for transform in transforms:
        if isinstance(transform, Forking) and not transform._mixes:
            stream = _forked(stream, transform, rng)
            continue
        batches = [list(batch) for batch in zip(*stream, strict=True)]
        if isinstance(transform, Forking):
            children = transform._children()
            batches = [_mix([s.copy() for s in batches[0]], child, rng) for child in children]
        else:
            batches = [_mix(batch, transform, rng) for batch in _sharing_a_draw(batches, rng)]
        stream = map(list, zip(*batches, strict=True))
    return stream


def _forked(stream: Iterable[Views], fork: Transform, rng: Rng) -> Iterator[Views]:
    for (sample,) in stream:
        views = [sample.copy() for _ in fork._children()]
        for view, child in zip(views, fork._children(), strict=True):
            view.run(child, rng)
        yield views


def _mix(batch: list[Sample], transform: Transform, rng: Rng) -> list[Sample]:
    """Whatever holds a mixing transform decides once for the whole batch."""
    if not transform._mixes:
        for sample in batch:
            sample.run(transform, rng)
        return batch
    if transform.p < 1 and rng.random() >= transform.p:
        return batch
    if isinstance(transform, Mixing):
        try:
            return transform._mix(rng, batch)
        except ValueError as error:
            raise located(error, batch[0].spec.subject, type(transform).__name__) from error
    for child in cast(Iterable[Transform], transform.draw(rng, batch[0])):
        batch = _mix(batch, child, rng)
    return batch


def _sharing_a_draw(items: list[Any], rng: Rng) -> Iterable[Any]:
    def rewound() -> Iterator[Any]:
        state = rng.bit_generator.state
        for item in items:
            rng.bit_generator.state = state
            yield item

    return items if len(items) == 1 else rewound()


def _pushed(stream: Iterable[Views], drawn: Sequence[stack.Chosen]) -> Iterator[Views]:
    for row, views in enumerate(stream):
        for step in stack.steps_of(drawn, row):
            views[0].push(step, step.origin)
        yield views


def _replayed(
    stream: Iterable[Views], script: Sequence[Sequence[Sequence[Entry]]], count: int
) -> Iterator[Views]:
    if len(script) not in (1, count):
        raise ValueError(f"replay: the trace is of {len(script)} samples, got {count}.")
    for row, (sample,) in enumerate(stream):
        logs = script[row % len(script)]
        views = [sample.copy() for _ in logs] if len(logs) > 1 else [sample]
        for view, log in zip(views, logs, strict=True):
            for step, before, _ in log:
                if before[-2:] != view.size or before[:-2] not in ((), view.extent[:-2]):
                    raise ValueError(
                        f"replay: {step.origin} was drawn for a picture of {before}, got "
                        f"{view.extent}. Replay on a sample of the recorded size."
                    )
                view.push(step, step.origin)
        yield views


def _with_soft_labels(spec: Spec, transform: Transform) -> Spec:
    """Labels become weights for the whole pipeline, whether or not a batch gets mixed."""
    mixers = [each for each in transform._walk() if isinstance(each, Mixing)]
    if not mixers or not spec.batch or not spec.of(Image):
        return spec
    name = type(mixers[0]).__name__
    counts = {getattr(mixer, "num_classes", None) for mixer in mixers}

    def soft(field: Field) -> Field:
        if len(counts) > 1 or None in counts:
            raise Refusal(
                f"{name} on {field.name}: mixing changes the label, so every mixing transform "
                "needs the same num_classes. If it is no class label, declare it ap.Keep()."
            )
        (classes,) = counts
        if field.dtype.kind not in "biuf" or field.tail not in ((), (1,), (None,), (classes,)):
            raise Refusal(
                f"{name} on {field.name}: labels are [B] classes or [B, {classes}] weights, got "
                f"{field.dtype} with {field.tail} a sample. Check num_classes."
            )
        return replace(field, dtype=np.dtype(np.float32), tail=(classes,))

    if counts != {None} and len(spec.of(Image)) == len(spec.fields):
        raise Refusal(
            f"{name} on {spec.subject}: num_classes is given, but the sample has no label. It is a "
            "tuple's second field, the key 'label' or 'labels', or what targets declare ap.Label()."
        )
    return spec.changed(Label, soft)
