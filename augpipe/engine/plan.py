"""The plan of a pipeline for one kind of sample: its specs, its stages, and how to run them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from augpipe.core.base_transform import BaseTransform, Switches, flattened
from augpipe.core.buffers import Array
from augpipe.core.errors import UNEQUAL_SIZES, Refusal, located
from augpipe.core.limits import limits
from augpipe.core.params import Rng
from augpipe.core.spec import Field, Spec
from augpipe.core.target import ImageKind, LabelKind, Output, PixelKind
from augpipe.engine.batch import Batch, Entry, Outputs, close_together, open_batch, rows_of
from augpipe.engine.seeds import FIXED
from augpipe.engine.stages import replayed, run_across, run_each
from augpipe.render.program import Ready
from augpipe.targets.track import Inlet, Outlet

_MOST_SIZES = 64


class Recording:
    """The steps that a run drew."""

    def __init__(self) -> None:
        self.batched = False
        self.logs: list[list[list[Entry]]] = []
        """The steps of each view of each sample."""
        self.extents: list[tuple[int, ...]] = []
        """The extent of each input."""


class RunOptions(NamedTuple):
    """The options of one run."""

    for_tensorflow: bool = False
    """Whether TensorFlow takes over the output's memory."""
    record: Recording | None = None
    """Receives the steps that are drawn."""
    script: Recording | None = None
    """Gives the steps, in place of a draw."""


PLAIN_RUN = RunOptions()


class Plan:
    def __init__(self, transform: BaseTransform, before: Spec, fused: bool) -> None:
        self.before = before
        self.transforms = list(flattened(transform))
        self.forks = any(each.is_fork for each in self.transforms)
        self.after = self._infer(_with_soft_labels(before, transform))
        """The spec of each view."""
        self.skips = any(f.reader and f.reader.errors == "skip" for f in self.after[0].fields)
        """Whether a batch loses the rows that cannot be read."""
        if self.skips and before.batch:
            self.after = [replace(spec, batch=(None,)) for spec in self.after]
        self.moved_by = next((spec.moved_by for spec in self.after if spec.moved_by), None)
        self.resliced_by = next((s.resliced_by for s in self.after if s.resliced_by), None)
        pairs = zip(before.fields, *(spec.fields for spec in self.after), strict=True)
        inlets = enumerate(
            Inlet(
                field,
                finals[0],
                fused,
                self._ranged_by(field),
                any(f.reformed for f in finals),
            )
            for field, *finals in pairs
        )
        self.inlets = sorted(inlets, key=lambda pair: pair[1].field.target.opening_order)
        self._outlets = [
            [
                [
                    Outlet(f, bool(spec.batch), spec.is_ragged(f), for_tensorflow)
                    for f in spec.fields
                ]
                for spec in self.after
            ]
            for for_tensorflow in (False, True)
        ]
        self._stages = [
            (run_across if across else run_each, list(run))
            for across, run in groupby(self.transforms, lambda t: t.is_fork or t.has_mixer)
        ]
        self._sorters = [
            each for each in transform.walk_tree() if each.switch_keys() and each.has_mixer
        ]
        self._keeps_programs = (
            self._is_one_image()
            and not transform.all_switch_keys
            and all(each.acts_as for each in transform.walk_tree())
        )
        self._ready = lru_cache(_MOST_SIZES)(self._prepare)

    def _is_one_image(self) -> bool:
        """Whether the sample is a single uint8 image, and the output one plain array."""
        spec, (_, inlet) = self.before, self.inlets[0]
        field, lone = inlet.field, len(spec.fields) == 1 and not (spec.batch or spec.frames)
        plain = (
            isinstance(field.target, ImageKind)
            and field.target.size_ratio == 1
            and not inlet.reformed
        )
        return lone and plain and not self.forks and bool(field.levels and field.levels.is_bytes)

    def _ranged_by(self, field: Field) -> str | None:
        return next((spec.ranged_by for spec in self.after if field.name in spec.ranged), None)

    def _infer(self, before: Spec) -> list[Spec]:
        specs, forked = [before], False
        for transform in self.transforms:
            if transform.is_fork and transform.p == 1 and not forked:
                specs, forked = (
                    [view.infer_spec(specs[0]) for view in transform.sub_transforms()],
                    True,
                )
            else:
                specs = [transform.infer_spec(spec) for spec in specs]
        known = None not in (*before.frames, *before.size)
        for spec in specs:
            for field in spec.fields:
                if field.encoded:
                    raise Refusal(f"{field.name}: it is encoded. Put ap.Decode() first.")
                field.target.check_output_size(field, spec.size)
            if spec.batch and known and None in (spec.frames if spec.even else spec.extent):
                name = next(
                    field.name for field in spec.fields if isinstance(field.target, PixelKind)
                )
                raise Refusal(f"{name}: its size depends on the draw, but {UNEQUAL_SIZES}")
        return [replace(s, fields=tuple(f.target.as_output(f, s) for f in s.fields)) for s in specs]

    def run(
        self,
        values: Sequence[Any],
        rng: Rng,
        options: RunOptions = PLAIN_RUN,
        switches: Switches | None = None,
    ) -> Outputs:
        """Draw and render. `values` has each field of one sample, or of a batch."""
        for_tensorflow, record, script = options
        if self.before.batch:
            self._check_counts(values)
            if switches and self._sorters and len(groups := self._groups(switches)) > 1:
                return self._run_groups(values, rng, for_tensorflow, switches, groups)
        else:
            if rng is FIXED and self._keeps_programs and record is script is None:
                ready = self._ready(values[0].shape, limits.output_pixels)
                if ready is not None:
                    return [[ready.run(values[0], for_tensorflow)]]
            values = [(value,) if type(value) is bytes else value[None] for value in values]
        views = [open_batch(self.before, self.inlets, values)]
        views[0].switches = switches
        if record is not None:
            rows = range(views[0].count)
            record.batched, record.extents = (
                bool(self.before.batch),
                list(map(views[0].extent_of, rows)),
            )
            views[0].logs = [[] for _ in rows]
        views = self._draw(views, rng) if script is None else replayed(views[0], script.logs)
        if record is not None:
            record.logs = list(map(list, zip(*(view.logs or () for view in views), strict=True)))
        return list(map(Batch.close, views, self._outlets[for_tensorflow]))

    def _draw(self, views: list[Batch], rng: Rng) -> list[Batch]:
        for stage, transforms in self._stages:
            views = stage(views, transforms, rng)
        return views

    def _prepare(self, shape: tuple[int, ...], limit: float) -> Ready | None:
        """The reusable program of a deterministic pipeline, for images of `shape`."""
        views = [open_batch(self.before, self.inlets, [np.broadcast_to(np.uint8(0), (1, *shape))])]
        source = views[0].images[0].rasters.raster(0).pixels
        raster = self._draw(views, FIXED)[0].images[0].rasters.raster(0)
        return raster.ready() if raster.pixels is source else None

    def _groups(self, switches: Switches) -> list[Array]:
        """The rows that get the same mixing."""
        rows = np.arange(len(next(iter(switches.values()))))
        choices = np.stack([each.choose_cases(switches, rows) for each in self._sorters], axis=1)
        return [rows[(choices == choice).all(axis=1)] for choice in np.unique(choices, axis=0)]

    def _run_groups(
        self,
        values: Sequence[Output],
        rng: Rng,
        for_tensorflow: bool,
        switches: Switches,
        groups: Sequence[Array],
    ) -> Outputs:
        """Run each group as a batch of its own, because a batch is mixed as a whole."""
        drawn = []
        for rows in groups:
            try:
                views = [open_batch(self.before, self.inlets, [rows_of(v, rows) for v in values])]
                views[0].switches = {key: column[rows] for key, column in switches.items()}
                drawn.append(self._draw(views, rng))
            except Refusal as error:
                error.row = None if error.row is None else int(rows[error.row])
                raise
        outlets, order = self._outlets[for_tensorflow], np.concatenate(groups).argsort()
        return [
            close_together(batches, own, order)
            for *batches, own in zip(*drawn, outlets, strict=True)
        ]

    def _check_counts(self, values: Sequence[Output]) -> None:
        count = len(values[0])
        for field, value in zip(self.before.fields, values, strict=True):
            if not len(value):
                raise Refusal(f"{field.name}: the batch is empty. Filter such batches out.")
            if len(value) != count:
                raise Refusal(
                    f"{field.name}: it has {len(value)} samples, and {self.before.fields[0].name} "
                    f"has {count}. A batch needs the same number in every field."
                )


def _with_soft_labels(spec: Spec, transform: BaseTransform) -> Spec:
    mixers = [each for each in transform.walk_tree() if each.is_mixer and spec.batch]
    encoders = [each for each in transform.walk_tree() if each.encodes_label and each.p]
    if not (mixers or encoders) or not spec.images:
        return spec
    name = type((encoders or mixers)[0]).__name__
    counts = {getattr(each, "num_classes", None) for each in mixers + encoders}
    labels = [field for field in spec.fields if isinstance(field.target, LabelKind)]
    if encoders:
        counts.discard(None)
    if not labels if encoders else counts != {None} and len(spec.images) == len(spec.fields):
        raise Refusal(
            f"{name} on {spec.subject}: num_classes is given, but the sample has no label. It is a "
            "tuple's second field, the key 'label' or 'labels', or what targets declare ap.Label()."
        )

    def soft(field: Field) -> Field:
        try:
            return field.target.after_mixing(field, counts) if mixers or field in labels else field
        except ValueError as error:
            raise located(error, field.name, name) from None

    return spec.changed(soft)
