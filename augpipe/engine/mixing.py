"""Mixing samples. A mixing transform only chooses, and each field's track does the merging."""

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
from augpipe.render.collage import as_collage
from augpipe.targets.objects.object_track import OwnerTrack, ShapeTrack
from augpipe.targets.track import Mix


def mixed_spec(spec: Spec, sources: int) -> Spec:
    """The spec when each output is made of `sources` samples."""

    def grown(field: Field) -> Field:
        if field.padded or not isinstance(field.target, ObjectKind):
            return field
        return replace(field, rows=field.rows and field.rows * sources)

    return spec.changed(grown)


def selection(batch: Batch, rows: Array) -> Selection:
    return Selection(batch, rows if len(rows) > 1 else rows.item())


def partners(batch: Batch, rows: Array, pool: Batch, rng: Rng) -> Batch:
    """For each of `rows`, another sample of `pool`. A pool of one gives itself, without objects."""
    order, followers = rng.permutation(pool.count), np.empty(pool.count, int)
    followers[order] = np.roll(order, 1)
    others = pool.take(followers[rows].tolist())
    if pool.count == 1:
        for track in _owners(others):
            track.keep_only(False)
    for index, row in enumerate(rows.tolist()):
        if (mine := batch.extent_of(row)) != (theirs := others.extent_of(index)):
            raise ValueError(f"got {mine} and {theirs}, but {UNEQUAL_SIZES}")
    return others


def warp_each(batch: Batch, steps: Sequence[Warp], origin: str, rows: Array | None = None) -> None:
    """Apply one of `steps` to each sample, or to each of `rows`."""
    for row, step in zip(range(batch.count) if rows is None else rows.tolist(), steps, strict=True):
        Selection(batch, row).push(step, origin)


def defer(batch: Batch) -> None:
    """Make the images collages, so that copying, cropping and tiling them resamples nothing yet."""
    for track in () if batch.spec.frames else batch.images:
        for raster in map(track.rasters.raster, range(batch.count)):
            if raster.style.fused:
                as_collage(raster)


def blend(batch: Batch, rows: Array, others: Batch, fractions: Array) -> None:
    """Blend `fractions` of `others` into `rows`, and keep the objects of both."""
    _merge(batch, others, Mix(rows, fractions))


def paste(
    batch: Batch,
    rows: Array,
    pieces: Batch,
    corners: Sequence[tuple[int, int]],
    fractions: Array,
    covers: bool,
) -> None:
    """Paste each piece, which must fit, over its row. `covers` is False if that hides nothing."""
    if covers and any(track.hides for track in batch.tracks):
        for index, (row, (top, left)) in enumerate(zip(rows.tolist(), corners, strict=True)):
            height, width = pieces.extent_of(index)[-2:]
            region = np.zeros(batch.extent_of(row)[-2:], bool)
            region[top : top + height, left : left + width] = True
            _cover(batch, row, region)
    top, left = np.transpose(corners) if len(rows) > 1 else corners[0]
    step = Warp(mx.translation(left, top), selection(batch, rows).size)
    for track in pieces.tracks:
        if track.field.target.has_place and not isinstance(track.field.target, PixelKind):
            track.move(step, pieces.rows)
    _merge(batch, pieces, Mix(rows, fractions, corners=corners, covers=covers))


def paste_objects(batch: Batch, rows: Array, others: Batch, masks: int, chosen: Array) -> None:
    """Copy the objects that `chosen` marks from `others`, by the instance masks at `masks`."""
    shapes, regions = cast(ShapeTrack, others.tracks[masks]), []
    owner = shapes.owner
    for index, row in enumerate(rows.tolist()):
        own = chosen[owner.objects(index)[0]]
        # An object without a pixel to paste must not add a label.
        own &= shapes.filled(index)
        regions.append(shapes.union(index, own))
        _cover(batch, row, regions[-1])
    for track in _owners(others):
        track.keep_only(chosen if track is owner else False)
    _merge(batch, others, Mix(rows, None, regions=regions))


def _owners(batch: Batch) -> list[OwnerTrack]:
    owners = [track for index, track in enumerate(batch.tracks) if track.field.owner == index]
    return cast(list[OwnerTrack], owners)


def _cover(batch: Batch, row: int, region: Array) -> None:
    for track in batch.tracks:
        track.cover(region, row, True)


def _merge(batch: Batch, others: Batch, mix: Mix) -> None:
    for mine, theirs in zip(batch.tracks, others.tracks, strict=True):
        mine.merge(theirs, mix, batch.extent)
