"""The class of a whole image."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from augpipe.core import columns
from augpipe.core.buffers import Array
from augpipe.core.errors import located
from augpipe.core.limits import limits
from augpipe.core.spec import Field, Shape, Spec
from augpipe.core.steps import Step
from augpipe.core.target import Event, LabelKind, Output, ScalarKind
from augpipe.targets.pixels.base import check_equal
from augpipe.targets.target import Place, Target
from augpipe.targets.track import Extent, Inlet, Kept, Mix, Outlet, Placeless, Sketch, Values


class SampleTrack(Placeless):
    """Numbers that describe a whole sample, which mixing blends."""

    def __init__(self, inlet: Inlet, values: Values, extent: Extent) -> None:
        self.field = inlet.field
        self.values: Values = values
        self.frames = columns.at(extent, 0)[:-2] if self.field.tail else ()
        self.first = values[0]

    def reslice(self, step: Step, row: int) -> None:
        if not self.frames or self.field.dtype.kind not in "biuf":
            return
        # The weights of classes add up to 1.
        if len(self.first) == self.frames[0] > 1 and abs(np.sum(self.first) - 1.0) > 1e-3:
            problem = ValueError(
                "it has a row for each frame, but describes a whole sample. Choose the frames "
                "before the pipeline, or declare it ap.Keep() to leave it as it is."
            )
            raise located(problem, self.field.name, row=row)

    def take(self, rows: Sequence[int], extent: Extent) -> Self:
        twin = copy.copy(self)
        twin.values = [self.values[row] for row in rows]
        return twin

    def merge(self, other: Self, mix: Mix, extent: Extent) -> None:
        if mix.fractions is not None:
            check_equal(self.field, list(map(np.shape, self.values)))
            mine, theirs = np.asarray(self.values), np.asarray(other.values)
            if mine.dtype.kind != "f":
                mine, theirs = mine.astype(np.float32), theirs.astype(np.float32)
            fractions = mix.fractions.astype(np.float32).reshape(-1, *[1] * (mine.ndim - 1))
            self.values = mixed = mine.astype(np.result_type(mine, fractions))
            mixed[mix.rows] += (theirs - mine[mix.rows]) * fractions

    def close(self, outlet: Outlet, extent: Extent, kept: Kept | None) -> Output:
        if not outlet.batched:
            return np.array(self.values[0])
        if outlet.ragged:
            return [np.array(value, outlet.field.dtype) for value in self.values]
        if type(self.values) is not np.ndarray:
            check_equal(self.field, list(map(np.shape, self.values)))
        return np.array(self.values, outlet.field.dtype)


class LabelTrack(SampleTrack):
    def __init__(self, inlet: Inlet, values: Values, extent: Extent) -> None:
        super().__init__(inlet, values, extent)
        if isinstance(final := inlet.final.target, _Mixed):
            self.values = self._as_weights(np.asarray(values), final.classes)

    def _as_weights(self, labels: Array, classes: int | None) -> Array:
        if classes is None:
            flat = labels.reshape(len(labels), -1)
            known = ((flat >= 0) & (flat <= 1)).all(axis=1) & (flat.shape[1] > 1)
            self._require(known, labels, "without num_classes, a label is a vector of 0..1 weights")
            return labels.astype(np.float32)
        if _is_number(self.field, classes) or labels.shape[1:] == (classes,):
            return labels.astype(np.float32)
        first = labels.reshape(len(labels), -1)[:, 0].astype(np.float64)
        self._require(
            (first >= 0) & (first < classes) & (first == np.rint(first)) & (labels[0].size == 1),
            labels,
            f"a label is a class within 0..{classes - 1} or "
            + ("a number cast to float32" if classes == 1 else f"a vector of {classes} weights"),
        )
        limits.check("output_pixels", len(labels) * classes, f"a batch of {classes} classes")
        weights = np.zeros((len(labels), classes), np.float32)
        weights[np.arange(len(labels)), first.astype(np.intp)] = 1
        return weights

    def _require(self, known: Array | np.bool_, labels: Array, rule: str) -> None:
        if not known.all():
            row = int(known.argmin())
            problem = ValueError(f"{rule}, got {labels[row].tolist()}. Check num_classes.")
            raise located(problem, self.field.name, row=row)

    def close(self, outlet: Outlet, extent: Extent, kept: Kept | None) -> Output:
        # Smoothing and mixing are both linear, so their order makes no difference.
        if fraction := outlet.field.target.label_smoothing:
            weights = np.asarray(self.values)
            self.values = weights * (1 - fraction) + fraction / weights.shape[1]
        return super().close(outlet, extent, kept)

    def sketch(self, row: int, size: tuple[int, int]) -> Sketch:
        value = np.asarray(self.values[row])
        return Sketch(weights=value if value.ndim == 1 and value.dtype.kind == "f" else None)


class SampleTarget(Target, ScalarKind):
    """Describes a whole sample, so geometry leaves it as it is."""

    is_exportable = True
    has_place = False

    def check_event(self, event: Event, field: Field, spec: Spec) -> None:
        if len(field.tail) > 1 and event not in (Event.BLEND, Event.PASTE):
            raise ValueError(
                f"it has {len(field.tail)} axes per sample, but a {type(self).__name__} describes "
                "a whole sample and never moves. Declare a value for each pixel as ap.Mask() or "
                "ap.Heatmap(), coordinates as such, and anything else as ap.Keep()."
            )


class Label(SampleTarget, LabelKind, builtin=True):
    """The class of a whole image, as an integer or one-hot. Mixing and `OneHot` change it."""

    track_class = LabelTrack

    def describe_field(
        self, field: Field, shape: Shape, spec: Spec, place: Place
    ) -> tuple[Field, Spec]:
        doubtful = self is ASSUMED_LABEL and place.has_owners
        return replace(field, tail=shape, target=_BesideBoxes() if doubtful else self), spec

    def after_mixing(self, field: Field, counts: set[int | None]) -> Field:
        """Labels become weights for the whole pipeline, whether or not a batch gets mixed."""
        (classes, *others), tail = counts, field.tail
        if others or (classes is None and (len(tail) != 1 or tail == (1,))):
            raise ValueError(
                "mixing changes the label, so every mixing transform needs the same num_classes, "
                "as does OneHot, unless the labels are one-hot. With 1, a float label is blended "
                "as it is. If it is no class label, declare it ap.Keep()."
            )
        wanted = tail if classes is None or _is_number(field, classes) else (classes,)
        if field.dtype.kind not in "biuf" or tail not in ((), (1,), (None,), wanted):
            raise ValueError(
                f"labels are [B] classes or [B, {classes or 'classes'}] weights, got {field.dtype} "
                f"with {tail} per sample. Check num_classes."
            )
        return replace(field, target=_Mixed(classes), dtype=np.dtype(np.float32), tail=wanted)


ASSUMED_LABEL = Label()
"""The target of a field that mixing assumes to be the class, from its name or its position."""


class _BesideBoxes(Label, builtin=True, hidden=True):
    def after_mixing(self, field: Field, counts: set[int | None]) -> Field:
        if None in counts:
            raise ValueError(
                "it could be the boxes' classes, which are declared ap.PerBox(). For a label of "
                "the whole image give num_classes, or declare it ap.Label(), or ap.Keep() if it "
                "is not to be mixed."
            )
        return super().after_mixing(field, counts)


class _Mixed(Label, builtin=True, hidden=True):
    """A label as output by a pipeline that mixes, or that has a `OneHot`."""

    classes: int | None = None
    smoothing: float = 0

    @property
    def label_smoothing(self) -> float:
        return self.smoothing


def smoothed(field: Field, fraction: float) -> Field:
    """`field` with `fraction` of its weight spread over all classes, if it is the label."""
    if not isinstance(label := field.target, _Mixed):
        return field
    total = label.smoothing + (1 - label.smoothing) * fraction
    return replace(field, target=_Mixed(label.classes, total))


def _is_number(field: Field, classes: int | None) -> bool:
    """Whether a label is one float for regression, and not a class."""
    return classes == 1 and field.dtype.kind == "f" and not field.tail
