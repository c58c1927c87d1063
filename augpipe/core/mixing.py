"""Combining samples. Mixing transforms only choose; what follows for each target is here."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from augpipe.core import matrix as mx
from augpipe.core import targets as tg
from augpipe.core.boxes import Outlines
from augpipe.core.collecting import UNEQUAL_SIZES
from augpipe.core.errors import Refusal
from augpipe.core.occlusion import cut_objects
from augpipe.core.params import Rng
from augpipe.core.raster import Raster
from augpipe.core.sample import Sample
from augpipe.core.spec import Field, Spec
from augpipe.kernels import pointwise, resample
from augpipe.kernels.buffers import Array


def mixed_spec(spec: Spec, name: str, sources: int) -> Spec:
    """The spec when each output is made of `sources` samples."""
    for field in spec.of(tg.Boxes, tg.Keypoints):
        if field.owner is None:
            raise Refusal(
                f"{name} on {field.name}: a mixed picture holds the objects of several samples, "
                "and this field has room for one's. Use [N,4] boxes, with [N,K,3] keypoints."
            )

    def grown(field: Field) -> Field:
        return field if field.padded else replace(field, rows=field.rows and field.rows * sources)

    return spec.changed(tg.Boxes, grown)


def partners(batch: Sequence[Sample], rng: Rng) -> list[Sample]:
    """For each sample a copy of another one. A lone sample gets itself, without its objects."""
    order = rng.permutation(len(batch))
    follower = dict(zip(order.tolist(), np.roll(order, 1).tolist(), strict=True))
    others = [batch[follower[row]].copy() for row in range(len(batch))]
    if len(batch) == 1:
        for mark in others[0].marks:
            if isinstance(mark, Outlines):
                mark.visible = np.zeros_like(mark.visible)
    return others


def blend(sample: Sample, other: Sample, weight: float) -> None:
    """Make `sample` show `weight` of itself and the rest of `other`, with the objects of both."""
    check_same_extent(sample, other)
    for mine, theirs in zip(sample.rasters, other.rasters, strict=True):
        if mine.field.owner is None:
            pixels, others = mine.render(), theirs.render()
            wide = np.float32 if pixels.dtype == np.float16 else pixels.dtype
            mixed = pointwise.blend(np.asarray(pixels, wide), np.asarray(others, wide), weight)
            mine.pixels = mixed.astype(pixels.dtype, copy=False)
    _add_objects(sample, other, 0, 0)
    weigh_labels(sample, other, 1 - weight)


def paste(sample: Sample, piece: Sample, top: int, left: int, covers: bool = True) -> None:
    """Lay `piece`, which must fit, over `sample`. `covers` is False if nothing is under it."""
    window = np.s_[..., top : top + piece.height, left : left + piece.width, :]
    if covers and sample.marks:
        covered = np.zeros(sample.size, bool)
        covered[window[1:3]] = True
        cut_objects(sample.parts, covered)
    for mine, theirs in zip(sample.rasters, piece.rasters, strict=True):
        if mine.field.owner is None:
            mine.writable()[window] = theirs.render()
    _add_objects(sample, piece, top, left)


def paste_objects(sample: Sample, other: Sample, owner: int, rows: Array) -> None:
    """Copy the objects in `rows` of the boxes at `owner` from `other`, by their instance masks."""
    check_same_extent(sample, other)
    masks = next(r for r in other.rasters if r.field.owner == owner)
    region = np.logical_or.reduce(masks.render()[rows, ..., 0], axis=0)
    cut_objects(sample.parts, region)
    for mine, theirs in zip(sample.rasters, other.rasters, strict=True):
        if mine.field.owner is None:
            resample.copy_where(mine.writable(), theirs.render(), region)
    for index, part in enumerate(other.parts):
        if isinstance(part, Outlines):
            chosen = np.isin(np.arange(len(part.visible)), rows) & (index == owner)
            part.visible = part.visible * chosen
    _add_objects(sample, other, 0, 0)


def weigh_labels(sample: Sample, other: Sample, share: float) -> None:
    """Give `other`'s label `share` of the weight."""
    for index, field in enumerate(sample.spec.fields):
        if isinstance(field.target, tg.Label):
            mine, theirs = sample.parts[index], other.parts[index]
            sample.parts[index] = mine + (theirs - mine) * np.float32(share)


def check_same_extent(sample: Sample, other: Sample) -> None:
    if sample.extent != other.extent:
        raise ValueError(f"got {sample.extent} and {other.extent}, but {UNEQUAL_SIZES}")


def _add_objects(sample: Sample, other: Sample, top: int, left: int) -> None:
    """Append the rows of `other`, which is used up, shifted to `top`, `left`."""
    for mark in other.marks:
        mark.move(mx.translation(left, top), sample.size)
    for index, field in enumerate(sample.spec.fields):
        if field.owner is None:
            continue
        mine: Any = sample.parts[index]
        theirs = other.parts[index]
        if isinstance(mine, Raster):
            own, new = mine.render(), theirs.render()
            mine.pixels = np.zeros((len(own) + len(new), *own.shape[1:]), own.dtype)
            mine.pixels[: len(own)] = own
            mine.pixels[len(own) :, top : top + other.height, left : left + other.width] = new
        elif not isinstance(mine, np.ndarray):
            mine.extend(theirs)
        elif len(theirs):
            sample.parts[index] = np.concatenate([mine, theirs]) if len(mine) else theirs
