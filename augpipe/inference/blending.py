"""Merging dense predictions one at a time: a mean of values, or a vote among ids."""

import bisect
import itertools
import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from augpipe.codecs.source import Box, Sides
from augpipe.core.buffers import Array
from augpipe.core.spec import Field
from augpipe.core.target import Effect, MaskKind
from augpipe.engine.trace import Trace
from augpipe.inference.preparing import shown_extent
from augpipe.inference.windows import Grid, Index, within
from augpipe.targets.pixels.heatmap import Heatmap
from augpipe.targets.pixels.quantity import Quantity, Shifts
from augpipe.targets.pixels.scaled import scaled_extent
from augpipe.targets.target import Target

_SEEN = 1e-3


class Prediction(NamedTuple):
    """A model's output, mapped back onto its input."""

    values: Array
    seen: Array
    """How much of each pixel the model saw, 0..1. It has no axis of channels."""

    def part(self, box: Box) -> "Prediction":
        return Prediction(self.values[box], self.seen[box])


def mapped_back(output: Array, trace: Trace, target: Target, planar: bool) -> Prediction:
    """One sample's `output`, at the scale of `target`. With `planar`, its channels may be first."""
    shown = scaled_extent(shown_extent(trace), target.size_ratio)
    if planar and output.ndim > len(shown) and output.shape[:-1] != shown:
        output = np.moveaxis(output, 0, -1)
    kind = target.for_tta()
    plain = Heatmap(0, scale=float(target.size_ratio), flip_pairs=())
    if not isinstance(kind, MaskKind):
        output = output.astype(np.float32, copy=False)
    elif _holds_scores(output, len(shown)):
        output, kind = output.astype(np.float32, copy=False), plain
    elif output.dtype.kind not in "biu":
        if (ids := output.astype(np.int32)).size and (ids != output).any():
            raise ValueError(
                "the model gives one fraction for each pixel, which is not a class id. Return "
                "scores > 0.5 or a score for each class, or leave out target to merge the scores."
            )
        output = ids
    output, seen = _enlarged(output, shown, kind), np.ones(shown, np.float32)
    return Prediction(trace.invert(output, kind), trace.invert(seen, plain))


def _holds_scores(output: Array, axes: int) -> bool:
    return output.dtype.kind not in "biu" and math.prod(output.shape[axes:]) > 1


def _enlarged(output: Array, shown: Sides, kind: Target) -> Array:
    """The output of a model with a stride, at the size of its input."""
    own = output.shape[: len(shown)]
    if own == shown and output.ndim <= len(shown) + 1:
        return output
    strides = [_strides(*sides) for sides in zip(shown, own, strict=False)]
    fits = 0 <= output.ndim - len(shown) <= 1 and all(strides) and strides[-2] & strides[-1]
    if not fits or isinstance(kind, Shifts):
        raise ValueError(
            f"the model gives shape {output.shape} for an input of {'x'.join(map(str, shown))} "
            "pixels. It must give that size, or for masks and heatmaps a half, a quarter and so "
            "on, with any channels last. For a detector, give target=ap.Boxes(...)."
        )
    exact = isinstance(kind, MaskKind) or getattr(kind, "missing", None) is not None
    for axis, (side, count) in enumerate(zip(shown, own, strict=True)):
        if side == count:
            continue
        places = (np.arange(side) + 0.5) * count / side
        if exact:
            output = output.take(places.astype(int), axis)
            continue
        low, fraction = np.divmod((places - 0.5).clip(0, count - 1), 1)
        near, far = (output.take(low.astype(int) + more, axis, mode="clip") for more in (0, 1))
        near += (far - near) * _spread(fraction.astype(np.float32), output.ndim - axis)
        output = near
    return output


def _strides(side: int, count: int) -> set[int]:
    """The strides that turn `side` pixels into `count`, rounding either way."""
    return {step for step in range(1, side + 1) if count in (side // step, -(-side // step))}


def _spread(weights: Array, axes: int) -> Array:
    return weights.reshape(weights.shape + (1,) * (axes - weights.ndim))


class Blend:
    """The predictions for one region. For a mask, the class with the highest mean score wins."""

    def __init__(self, target: Target) -> None:
        self._target, self._kind = target, target.for_tta()
        self._seen: Array
        self._slots: list[tuple[Array, Array]] = []
        """A sum and its weight. In a vote: each pixel's first id and its weight, its second, ..."""

    def add(self, prediction: Prediction, weights: Array | None = None) -> None:
        values, seen = prediction
        if self._slots and values.shape != self._slots[0][0].shape:
            raise ValueError("the model must give the same number of channels each time.")
        counted = seen if weights is None else seen * weights
        self._seen = self._seen + counted if self._slots else counted
        if values.dtype.kind != "f":
            return self._vote(values, _spread(counted, values.ndim))
        factor = None if weights is None else _spread(weights, values.ndim)
        if isinstance(self._kind, Quantity) and self._kind.missing is not None:
            known = ~self._kind.where_missing(values) & _spread(seen > 0.5, values.ndim)
            values, counted = np.where(known, values, 0), known * np.float32(1)
            counted = counted if factor is None else counted * factor
        if not self._slots:
            counted = _spread(counted, values.ndim)
            self._slots.append((np.zeros_like(values), np.zeros_like(counted)))
        total, weight = self._slots[0]
        # What was mapped back is already weighted by `seen`, since it was padded with 0.
        total += values if factor is None else values * factor
        weight += _spread(counted, values.ndim)

    def _vote(self, ids: Array, weights: Array) -> None:
        left = np.broadcast_to(weights, ids.shape).copy()
        for held, support in self._slots:
            np.copyto(held, ids, where=support == 0, casting="unsafe")
            given = left * (held == ids)
            support += given
            left -= given
        if left.any() or not self._slots:
            self._slots.append((ids.copy(), left))

    def result(self) -> Array:
        merged, weight = self._slots[0]
        if merged.dtype.kind != "f":
            for ids, support in self._slots[1:]:
                np.copyto(merged, ids, where=support > weight, casting="unsafe")
                np.maximum(weight, support, out=weight)
        elif isinstance(self._kind, MaskKind):
            fits = merged.shape[-1] <= 256 and self._fill() in range(256)
            merged = merged.argmax(axis=-1).astype(np.uint8 if fits else np.int32)
        else:
            np.divide(merged, weight, out=merged, where=weight > 0)
            if (missing := getattr(self._kind, "missing", None)) is not None:
                np.copyto(merged, missing, where=weight == 0)
        if (unseen := self._seen <= _SEEN).any():
            field = Field("the prediction", self._target, merged.dtype, ())
            if reason := field.objections.get(Effect.PAD):
                raise ValueError(f"no view shows some pixels of the image, {reason}")
            merged[unseen] = np.array(self._fill(), merged.dtype)
        return merged

    def _fill(self) -> float | tuple[float, ...]:
        return getattr(self._target, "padding_value", 0)


class Stitcher:
    """Blends the windows of a grid.

    The windows' edges cut the image into cells. A cell is written to the result when its last
    window has come, so only the cells that still wait for one hold scores.
    """

    def __init__(self, grid: Grid, target: Target) -> None:
        self._target, self._open = target, dict[Index, Blend]()
        self._extent = scaled_extent(grid.extent, target.size_ratio)
        size, ratios = scaled_extent(grid.size, target.size_ratio), [target.size_ratio] * 2
        sides = zip(grid.starts, [1, *ratios][-len(size) :], size, self._extent, strict=True)
        self._axes = [_Axis(*side) for side in sides]
        self.result = np.empty(0)

    def add(self, index: Index, prediction: Prediction) -> None:
        """Windows come in the order of the grid."""
        places = list(zip(self._axes, index, strict=True))
        window = tuple(axis.spans[at] for axis, at in places)
        weights = math.prod(np.ix_(*(axis.weights[at] for axis, at in places)), start=np.float32(1))
        for cell in itertools.product(*(axis.cells[at] for axis, at in places)):
            own = list(zip(self._axes, cell, strict=True))
            box = tuple(slice(*axis.edges[at : at + 2]) for axis, at in own)
            if cell not in self._open:
                self._open[cell] = Blend(self._target)
            part = within(box, window)
            self._open[cell].add(prediction.part(part), np.asarray(weights)[part])
            if index == tuple(axis.last_window[at] for axis, at in own):
                merged = self._open.pop(cell).result()
                if not self.result.size:
                    self.result = np.empty((*self._extent, *merged.shape[len(box) :]), merged.dtype)
                self.result[box] = merged


class _Axis:
    """The windows along one axis, their cells, and weights that add up to 1 at every pixel."""

    def __init__(self, starts: list[int], ratio: Fraction | int, length: int, side: int) -> None:
        starts = [int(start * ratio) for start in starts]
        self.spans = [slice(start, min(start + length, side)) for start in starts]
        self.edges = sorted({*starts, *(span.stop for span in self.spans)})
        self.cells = [
            range(*(bisect.bisect_left(self.edges, end) for end in (span.start, span.stop)))
            for span in self.spans
        ]
        self.last_window = {cell: at for at, cells in enumerate(self.cells) for cell in cells}
        bell, total = np.sin(np.pi * (np.arange(length) + 0.5) / length) ** 4, np.zeros(side)
        for span in self.spans:
            total[span] += bell[: span.stop - span.start]
        self.weights = [
            (bell[: span.stop - span.start] / total[span]).astype(np.float32) for span in self.spans
        ]
