"""The base tracks of the fields that have a row for each object."""

import copy
import itertools
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from augpipe.core import columns
from augpipe.core.buffers import Array
from augpipe.core.columns import Rows
from augpipe.core.errors import Refusal, located
from augpipe.core.matrix import Rect
from augpipe.core.spec import Field
from augpipe.core.target import Output
from augpipe.targets.objects.base import RowTarget
from augpipe.targets.objects.padding import Padding, concatenated, padded
from augpipe.targets.pixels.base import check_equal
from augpipe.targets.track import Extent, Inlet, Kept, Mix, Outlet, Track, Values, starts_of

Index: TypeAlias = slice | Array
"""Some of the objects of a batch."""
ALL = slice(None)


class ObjectTrack(Track):
    """The objects of all samples in one array, so that NumPy moves those of a batch at once.

    A field without an owner, such as one box `[4]`, is a single object for each sample. No row is
    removed before the end, so the fields that follow one owner always line up.
    """

    _arrays: tuple[str, ...] = ("given",)
    """The attributes that have a row for each object."""
    padding: Padding = None
    """What a row of padding holds, if not the usual for its dtype."""

    def __init__(self, inlet: Inlet, values: Values, extent: Extent) -> None:
        self.field = inlet.field
        lone = self.field.owner is None
        self.tails: Array | None = None
        """Each sample's own inner shape, if they differ and `given` is padded to the largest."""
        if type(values) is np.ndarray:
            counts = [1 if lone else values.shape[1]] * len(values)
            self.given: Array = values if lone else values.reshape(sum(counts), *values.shape[2:])
        else:
            parts = [value[None] for value in values] if lone else values
            counts, self.given = list(map(len, parts)), self._joined(parts)
        self.starts = [0, *itertools.accumulate(counts)]
        self.samples = np.arange(len(counts)).repeat(counts)
        """The sample of each object."""

    def _joined(self, parts: Values) -> Array:
        filled = list(filter(len, parts)) or parts[:1]
        if len(filled) == 1:
            return filled[0]
        with suppress(ValueError):  # Their inner shapes differ.
            return np.concatenate(filled)
        self.tails = np.array([(part if len(part) else filled[0]).shape[1:] for part in parts])
        return concatenated(filled)

    def as_given(self) -> Field:
        return replace(self.field, tail=self.given.shape[1:])

    def span(self, row: int) -> slice:
        """The objects of one sample."""
        return slice(self.starts[row], self.starts[row + 1])

    def objects(self, rows: Rows) -> tuple[Index, Callable[[Sequence[object]], Extent]]:
        """The objects of `rows`, and a function that repeats columns for each object."""
        if isinstance(rows, int):
            return self.span(rows), tuple
        chosen: Index = ALL
        places = self.samples
        if len(rows) < len(self.starts) - 1:
            lookup = np.full(len(self.starts) - 1, -1)
            lookup[rows] = np.arange(len(rows))
            chosen = np.flatnonzero(lookup[self.samples] >= 0)
            places = lookup[self.samples[chosen]]
        return chosen, lambda values: tuple(
            v[places] if isinstance(v, np.ndarray) else v for v in values
        )

    def sizes(self, extent: Extent) -> tuple[int | Array, int | Array]:
        """The height and the width of each object's image."""
        height, width = (s[self.samples] if columns.is_column(s) else s for s in extent[-2:])
        return height, width

    def refuse(self, bad: ArrayLike, problem: str) -> None:
        """Raise for the first of the objects, or of their points, that `bad` marks."""
        if np.count_nonzero(bad):
            first, *inner = np.argwhere(bad)[0].tolist()
            sample = int(self.samples[first])
            place = (
                inner
                if inner and self.field.owner is None
                else [first - self.starts[sample], *inner]
            )
            shown = place[0] if len(place) == 1 else tuple(place)
            error = ValueError(f"row {shown}, {self.given[(first, *inner)].tolist()}, {problem}")
            raise located(error, self.field.name, row=sample)

    def refuse_frames(self, counts: int | Array, extent: Extent, shape: str = "") -> None:
        """Raise if there are as many rows as frames, and `per_frame` does not say which is meant.

        `shape` is what this kind of target takes with `per_frame=True`, if it supports that.
        """
        if self.field.target_as(RowTarget).per_frame is None and np.any(
            (counts == extent[0]) & (counts > 1)
        ):
            cure = (
                f"give it as {shape} with per_frame=True"
                if shape
                else "give its corners as ap.Keypoints(per_frame=True), [T,V,2]"
            )
            raise Refusal(
                f"{self.field.name}: it has as many rows as the clip has frames. If it is one for "
                f"each frame, {cure}. If each row holds for every frame, say per_frame=False."
            )

    def finished(self, field: Field, extent: Extent) -> Array:
        """A row for every object, in the format and the dtype of the output `field`."""
        return self.given

    def close(self, outlet: Outlet, extent: Extent, kept: Kept | None) -> Output:
        return self.written(self.finished(outlet.field, extent), outlet, kept, self.padding)

    def take(self, rows: Sequence[int], extent: Extent) -> Self:
        spans = [np.arange(self.starts[row], self.starts[row + 1]) for row in rows]
        samples = np.arange(len(rows)).repeat(list(map(len, spans)))
        twin = copy.copy(self)
        twin.tails = None if self.tails is None else self.tails[list(rows)]
        twin._arrange(np.concatenate(spans), samples, len(rows))
        return twin

    def merge(self, other: Self, mix: Mix, extent: Extent) -> None:
        if self.tails is not None and other.tails is not None:
            self.tails[mix.rows] = np.maximum(self.tails[mix.rows], other.tails)
        for name in self._arrays:
            setattr(self, name, concatenated([getattr(self, name), getattr(other, name)]))
        samples = np.concatenate([self.samples, mix.rows[other.samples]])
        order = samples.argsort(kind="stable")
        self._arrange(order, samples[order], len(self.starts) - 1)

    def _arrange(self, objects: Array, samples: Array, count: int) -> None:
        for name in self._arrays:
            setattr(self, name, getattr(self, name)[objects])
        self.samples, self.starts = samples, starts_of(samples, count)

    def survivors(self, stays: ArrayLike, outlet: Outlet) -> Kept:
        """The objects that `stays` marks, up to the number of rows that `PadBoxes` allows."""
        field, objects = outlet.field, np.flatnonzero(stays)
        samples = self.samples[objects]
        if not field.padded:
            dense = outlet.batched and not outlet.ragged
            return Kept(objects, samples, int(np.diff(self.starts).max()) if dense else None)
        assert field.rows is not None
        if len(objects) > field.rows and (extra := _places(samples) >= field.rows).any():
            if not field.truncates:
                count = np.count_nonzero(samples == samples[extra][0])
                raise Refusal(
                    f"PadBoxes on {field.name}: {count} boxes do not fit max_boxes={field.rows}. "
                    "Raise it, or pass truncate=True to drop the last ones."
                )
            objects, samples = objects[~extra], samples[~extra]
        return Kept(objects, samples, field.rows)

    def written(
        self, values: Array, outlet: Outlet, kept: Kept | None, padding: Padding = None
    ) -> Output:
        """Split `values` into samples, without the objects that are gone, and pad them."""
        count = len(self.starts) - 1
        values = values.copy() if kept is None else values[kept.objects]
        if outlet.ragged:
            starts = range(count + 1) if kept is None else starts_of(kept.samples, count)
            rows = [values[start:end] for start, end in itertools.pairwise(starts)]
            if self.tails is not None:
                rows = [r[:, *map(slice, tail)] for r, tail in zip(rows, self.tails, strict=True)]
            return [row[0] for row in rows] if kept is None else rows
        if self.tails is not None:
            check_equal(self.field, list(map(tuple, self.tails.tolist())))
        if kept is not None:
            if kept.length is None:
                return values
            result = padded(
                (count, kept.length, *values.shape[1:]), values.dtype, self.field, padding
            )
            result[kept.samples, _places(kept.samples)] = values
            values = result
        return values if outlet.batched else values[0]


class OwnerTrack(ObjectTrack):
    """A track that decides which objects stay. The fields that follow its rows report to it."""

    visible: Array
    """The visible fraction of each object. A dropped object has 0."""
    measured_by: str | None = None
    """The name of the field that has the objects' shapes, and so measures what is covered."""

    def present(self, chosen: Index = ALL, *, final: bool = False) -> Array:
        """Which objects are still there. The limits on size apply to the `final` image only."""
        raise NotImplementedError

    def keep_only(self, stays: Array | bool) -> None:
        """Drop the objects that `stays` does not mark."""
        self.visible *= stays

    def corners(self, chosen: Index = ALL) -> Array:
        """The axis-aligned bounding box of each object, as `[N,4]` `xyxy` pixels."""
        raise NotImplementedError

    def keep_centers(self, rect: Rect, row: int) -> None:
        corners = self.corners(chosen := self.span(row))
        centers = (corners[:, :2] + corners[:, 2:]) / 2
        self.visible[chosen] *= ((centers > rect[:2]) & (centers < rect[2:])).all(axis=1)

    def fits_to(self, name: str) -> bool:
        """Whether the field `name` should set the boxes, by calling `fit`."""
        return False

    def fit(self, chosen: Array, corners: Array) -> None:
        """Give some objects new axis-aligned boxes."""

    def shrink(self, row: int, which: Array, corners: Array, fractions: Array) -> None:
        """Shrink some objects of a sample to `corners`, and to `fractions` of their area."""

    def obscure(self, region: Array, row: int, which: Index) -> None:
        """Lower the visible fraction of some objects of a sample by their part under `region`."""

    def note_cover(self, region: Array, row: int, which: Array) -> None:
        """Note that some objects of a sample have lost `region`, which `shrink` has counted."""


class ShapeTrack(Track):
    """A track that has the shape of each object: instance masks or polygons."""

    owner: OwnerTrack

    def filled(self, row: int) -> Array:
        """Which objects of a sample have a pixel."""
        raise NotImplementedError

    def union(self, row: int, which: Index) -> Array:
        """A bool mask of some objects of a sample."""
        raise NotImplementedError

    def _meet_owner(self, tracks: Sequence[Track]) -> bool:
        """Find the owner of the rows. Returns whether this is the first call."""
        assert self.field.owner is not None
        first, owner = "owner" not in vars(self), tracks[self.field.owner]
        assert isinstance(owner, OwnerTrack)
        self.owner, owner.measured_by = owner, owner.measured_by or self.field.name
        return first


def _places(samples: Array) -> Array:
    """Each object's row within its own sample."""
    return np.arange(len(samples)) - np.searchsorted(samples, samples)
