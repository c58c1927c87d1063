"""Combining samples. Mixing transforms only choose; each field's track knows how to merge."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from augpipe.core import matrix as mx
from augpipe.core.buffers import Array
from augpipe.core.errors import UNEQUAL_SIZES
from augpipe.core.params import Rng
from augpipe.core.spec import Field, Spec
from augpipe.core.steps import Warp
from augpipe.core.target import ObjectKind, PixelKind
from augpipe.engine.batch import Batch
from augpipe.engine.dispatch import Selection
from augpipe.targets.objects.base import OwnerTrack, ShapeTrack
from augpipe.targets.track import Mix


def mixed_spec(spec: Spec, sources: int) -> Spec:
    """The spec when each output is made of `sources` samples."""

    def grown(field: Field) -> Field:
        if field.padded or not isinstance(field.target, ObjectKind):
            return field
        return replace(field, rows=field.rows and field.rows * sources)

    return spec.changed(grown)


def partners(batch: Batch, rng: Rng) -> Batch:
    """For each sample a copy of another one. A lone sample gets itself, without its objects."""
    order, followers = rng.permutation(batch.count), np.empty(batch.count, int)
    followers[order] = np.roll(order, 1)
    others = batch.take(followers.tolist())
    if batch.count == 1:
        for track in _owners(others):
            track.keep_only(False)
    for row in range(batch.count if batch.table is not None else 0):
        if (mine := batch.extent_of(row)) != (theirs := others.extent_of(row)):
            raise ValueError(f"got {mine} and {theirs}, but {UNEQUAL_SIZES}")
    return others


def warp_each(batch: Batch, steps: Sequence[Warp], origin: str) -> None:
    """Give each sample its own one of `steps`."""
    for row, step in enumerate(steps):
        Selection(batch, row).push(step, origin)


def blend(batch: Batch, others: Batch, shares: Array) -> None:
    """Make each sample show `shares` of its other, with the objects of both."""
    _merge(batch, others, Mix(shares))


def paste(
    batch: Batch, pieces: Batch, corners: Sequence[tuple[int, int]], shares: Array, covers: bool
) -> None:
    """Lay each piece, which must fit, over its sample. `covers` is False if that hides nothing."""
    placed = [
        t
        for t in pieces.tracks
        if t.field.target.has_place and not isinstance(t.field.target, PixelKind)
    ]
    for row, (top, left) in enumerate(corners):
        size, (height, width) = batch.extent_of(row)[-2:], pieces.extent_of(row)[-2:]
        if covers and any(track.hides for track in batch.tracks):
            region = np.zeros(size, bool)
            region[top : top + height, left : left + width] = True
            _cover(batch, row, region)
        for track in placed:
            track.move(Warp(mx.translation(left, top), size), row)
    _merge(batch, pieces, Mix(shares, corners=corners))


def paste_objects(batch: Batch, others: Batch, masks: int, chosen: Array) -> None:
    """Copy the objects that `chosen` marks from `others`, by the instance masks at `masks`."""
    shapes, regions = cast(ShapeTrack, others.tracks[masks]), []
    owner = shapes.owner
    for row in range(batch.count):
        own = chosen[owner.objects(row)[0]]
        # A row without a pixel to paste would be a label of nothing.
        own &= shapes.filled(row)
        regions.append(shapes.union(row, own))
        _cover(batch, row, regions[-1])
    for track in _owners(others):
        track.keep_only(chosen if track is owner else False)
    _merge(batch, others, Mix(None, regions=regions))


def _owners(batch: Batch) -> list[OwnerTrack]:
    owners = [track for index, track in enumerate(batch.tracks) if track.field.owner == index]
    return cast(list[OwnerTrack], owners)


def _cover(batch: Batch, row: int, region: Array) -> None:
    for track in batch.tracks:
        track.cover(region, row, True)


def _merge(batch: Batch, others: Batch, mix: Mix) -> None:
    for mine, theirs in zip(batch.tracks, others.tracks, strict=True):
        mine.merge(theirs, mix, batch.extent)
