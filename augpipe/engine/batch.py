"""The samples of one call: a track for each field, and the size that each sample has reached."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from augpipe.core import columns
from augpipe.core.base_transform import Switches
from augpipe.core.buffers import Array
from augpipe.core.columns import Rows
from augpipe.core.errors import Refusal, located
from augpipe.core.limits import check_growth
from augpipe.core.spec import Dim, Field, Spec
from augpipe.core.steps import Step
from augpipe.core.target import Output, PixelKind
from augpipe.targets.pixels.base import check_equal, different_size
from augpipe.targets.pixels.scaled import scaled_extent
from augpipe.targets.track import Extent, Inlet, Kept, Outlet, RasterTrack, Track

Outputs: TypeAlias = list[list[Any]]
"""For each view, the output of each field."""


class Entry(NamedTuple):
    """A step of a trace, with the image's extent before and after it."""

    step: Step
    before: tuple[int, ...]
    after: tuple[int, ...]


class Batch:
    """The tracks of one call, with the size of each sample. One sample is a batch of one."""

    __slots__ = ("count", "extent", "images", "logs", "spec", "switches", "table", "tracks")

    def __init__(self, spec: Spec, tracks: list[Track], count: int, extents: Any) -> None:
        """`extents` is one tuple for all samples, or a list with one for each."""
        self.spec, self.tracks, self.count = spec, tracks, count
        places = spec.image_places
        images = tracks if len(places) == len(tracks) else [tracks[at] for at in places]
        self.images: list[RasterTrack] = images  # type: ignore[assignment]
        self.extent: Extent = extents
        self.table: Any = None
        """The extent of each sample, once they differ. `extent` is then its columns."""
        if type(extents) is list:
            self._tabulate(extents)
        self.logs: list[list[Entry]] | None = None
        """The steps of each sample, if they are being recorded."""
        self.switches: Switches | None = None
        if len(tracks) > 1:
            for track in tracks:
                track.link(tracks)

    @property
    def rows(self) -> Rows:
        return np.arange(self.count) if self.count > 1 else 0

    def extent_of(self, rows: Rows) -> Extent:
        if self.table is None:
            return self.extent
        return tuple(self.table[rows].tolist() if type(rows) is int else self.table[rows].T)

    def resize(self, rows: Rows, extent: Extent) -> None:
        same = type(rows) is int or not any(map(columns.is_column, extent))
        if self.count == 1 or (same and not isinstance(rows, int) and len(rows) == self.count):
            self.extent, self.table = extent, None
        elif not (same and self.table is None and extent == self.extent):
            if self.table is None:
                self._tabulate([self.extent] * self.count)
            for axis, side in enumerate(extent):
                self.table[rows, axis] = side

    def take(self, rows: Sequence[int]) -> "Batch":
        """An independent batch of the samples `rows`, which may repeat."""
        tracks = [track.take(rows, self.extent) for track in self.tracks]
        extents = self.extent if self.table is None else self.table[list(rows)].tolist()
        twin = Batch(self.spec, tracks, len(rows), extents)
        twin.logs = self.logs and [list(self.logs[row]) for row in rows]
        twin.switches = self.switches and {k: v[list(rows)] for k, v in self.switches.items()}
        return twin

    def copy(self) -> "Batch":
        return self.take(range(self.count))

    def close(
        self, outlets: Sequence[Outlet], kept: dict[int | None, Kept] | None = None
    ) -> list[Output]:
        """The output of each field."""
        tracks, extent = self.tracks, self.extent
        for place in self.spec.bulky_places:
            self._check_limit(tracks[place], outlets[place].field)
        if len(tracks) == 1:
            return [tracks[0].close(outlets[0], extent, None)]
        kept = self.kept(outlets) if kept is None else kept
        return [
            track.close(outlet, extent, kept.get(outlet.field.owner))
            for track, outlet in zip(tracks, outlets, strict=True)
        ]

    def kept(self, outlets: Sequence[Outlet]) -> dict[int | None, Kept]:
        """The objects that are left, by the position of each field that owns rows."""
        for track in self.tracks:
            track.settle()
        return {
            index: self.tracks[index].kept(outlet, self.extent)
            for index, outlet in enumerate(outlets)
            if outlet.field.owner == index
        }

    def _check_limit(self, track: Track, field: Field) -> None:
        """Refuse an output that is past the limits, before its memory is allocated."""
        assert isinstance(track, RasterTrack)
        scale, came = field.target.size_ratio, track.extents
        largest = max(came, key=math.prod) if isinstance(came, list) else came
        source = (*scaled_extent(largest, scale), 1)
        for row in range(1 if self.table is None else self.count):
            try:
                made = scaled_extent(self.extent_of(row), scale)
                check_growth((*made, field.channels or 1), source)
            except ValueError as error:
                raise located(error, field.name) from None

    def _tabulate(self, extents: list[Extent]) -> None:
        self.table = np.array(extents, np.int64)
        self.extent = tuple(self.table.T)


def open_batch(spec: Spec, inlets: Sequence[tuple[int, Inlet]], values: Sequence[Any]) -> Batch:
    """Make a batch. `values` has each field's value for each sample, opened in `inlets` order."""
    tracks: list[Any] = [None] * len(values)
    extents: Any = ()
    extent: Extent = ()
    for index, inlet in inlets:
        field = inlet.field
        try:
            if field.owner not in (None, index):
                _check_rows(field, values[index], spec.fields[field.owner], values[field.owner])
            tracks[index] = inlet.opener(inlet, values[index], extent)
        except ValueError as error:
            raise located(error, field.name) from error.__cause__ or error
        track = tracks[index]
        if not extents:
            extents = track.extents
            extent = tuple(np.array(extents).T) if type(extents) is list else extents
        elif isinstance(field.target, PixelKind) and track.extents != extents:
            raise _size_refusal(track, tracks[inlets[0][0]], len(values[0]))
    return Batch(spec, tracks, len(values[0]), extents)


def rows_of(value: Output, rows: Array) -> Output:
    """Some samples of one field of a batch."""
    return [value[row] for row in rows] if type(value) is list else value[rows]


def close_together(
    batches: Sequence[Batch], outlets: Sequence[Outlet], order: Array
) -> list[Output]:
    """The output of each field for several batches, joined and then put in `order`."""
    kept = [batch.kept(outlets) for batch in batches]
    for owner in kept[0]:
        if kept[0][owner].length is not None:
            length = max(each[owner].length or 0 for each in kept)
            for each in kept:
                each[owner] = each[owner]._replace(length=length)
    outputs = []
    closed = [batch.close(outlets, own) for batch, own in zip(batches, kept, strict=True)]
    for outlet, *parts in zip(outlets, *closed, strict=True):
        parts = outlet.field.target.padded_alike(parts)
        if type(parts[0]) is list:
            outputs.append(rows_of([row for part in parts for row in part], order))
        else:
            check_equal(outlet.field, [part.shape[1:] for part in parts])
            outputs.append(np.concatenate(parts)[order])
    return outputs


def different_rows(own: Dim, boxes: Dim, name: str) -> str:
    return (
        f"it has {own} rows, but {name} has {boxes}, so row {min(own or 0, boxes or 0)} has no "
        "partner. Give one row for each box. Only a field that neither belongs to these boxes nor "
        "lies in the image can be declared ap.Keep()."
    )


def _check_rows(field: Field, values: Output, owner: Field, owned: Output) -> None:
    dense = type(values) is type(owned) is np.ndarray
    framed = field.target.has_frame_axis or owner.target.has_frame_axis
    if not (dense or framed) and list(map(len, values)) == list(map(len, owned)):
        return
    for row in range(1 if dense else len(values)):
        counts = _count_rows(field, values[row]), _count_rows(owner, owned[row])
        if counts[0] != counts[1]:
            problem = ValueError(different_rows(*counts, owner.name))
            raise located(problem, field.name, row=None if dense else row)


def _count_rows(field: Field, value: Array) -> int:
    return len(value[0] if len(value) and field.target.has_frame_axis else value)


def _size_refusal(track: RasterTrack, first: RasterTrack, count: int) -> Refusal:
    own, known = (
        t.extents if isinstance(t.extents, list) else [t.extents] * count for t in (track, first)
    )
    row = next(row for row in range(count) if own[row] != known[row])
    problem = different_size(own[row], known[row], track.field)
    for each in (first, track):
        if row in each.rotated and own[row] == known[row][::-1]:
            problem = (
                f"{problem.partition('. ')[0]}. The file of {each.field.name} has EXIF orientation "
                f"{each.rotated[row]}, which Decode applies. If the labels were made for the "
                "pixels as they are stored, use Decode(orient=False)."
            )
    return located(ValueError(problem), track.field.name, row=row)
