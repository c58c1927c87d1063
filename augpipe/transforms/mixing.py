"""Transforms that combine the samples of a batch.

The label is a tuple's second field or the key `label` or `labels`. It comes in as classes `[B]` or
weights `[B, num_classes]`, and leaves as float32 weights. One-hot labels need no `num_classes`, and
with `num_classes=1` a float label `[B]` is blended as it is, and stays `[B]`.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from augpipe.core import params
from augpipe.core.buffers import Array
from augpipe.core.matrix import scaling
from augpipe.core.params import Interpolation, Rng, Size, Span
from augpipe.core.spec import Spec, lacking
from augpipe.core.steps import Warp
from augpipe.core.target import Event, MaskKind
from augpipe.engine import mixing
from augpipe.engine.batch import Batch
from augpipe.engine.transform import Mixing
from augpipe.targets.objects.base import ShapeTrack
from augpipe.transforms.geometry.crop import offset, window


class MixUp(Mixing):
    """Blend each sample with another, by a weight drawn from Beta(`alpha`, `alpha`).

    Labels are blended alike, and the boxes of both samples are kept.

    Example: `MixUp(10, alpha=4)`
    """

    num_classes: int | None = params.number(default=None, low=1, high=10**7, whole=True)
    alpha: float = params.number(default=0.2, low=1e-6)

    geometry_events = (Event.BLEND,)

    def mix_batch(self, rng: Rng, batch: Batch) -> Batch:
        others = mixing.partners(batch, rng)
        mixing.blend(batch, others, 1 - rng.beta(self.alpha, self.alpha, batch.count))
        return batch

    def output_spec(self, spec: Spec) -> Spec:
        return mixing.mixed_spec(spec, 2)


class CutMix(Mixing):
    """Paste a rectangle of another sample in. Its area is drawn from Beta(`alpha`, `alpha`).

    Labels are weighted by the true shares of pixels. Masks and boxes are cut with the picture.

    Example: `CutMix(10, alpha=4)`
    """

    num_classes: int | None = params.number(default=None, low=1, high=10**7, whole=True)
    alpha: float = params.number(default=1.0, low=1e-6)

    def mix_batch(self, rng: Rng, batch: Batch) -> Batch:
        others, windows, corners, shares = mixing.partners(batch, rng), [], [], []
        for row in range(batch.count):
            size, share = batch.extent_of(row)[-2:], math.sqrt(1 - rng.beta(self.alpha, self.alpha))
            (top, height), (left, width) = (_interval(rng, side, share) for side in size)
            windows.append(window(top, left, (height, width)))
            corners.append((top, left))
            shares.append(height * width / math.prod(size))
        mixing.warp_each(others, windows, "CutMix")
        # A lone sample is its own partner, and its picture stays as it is.
        mixing.paste(batch, others, corners, np.array(shares), covers=batch.count > 1)
        return batch

    def output_spec(self, spec: Spec) -> Spec:
        return mixing.mixed_spec(spec, 2)


def _interval(rng: Rng, side: int, share: float) -> tuple[int, int]:
    """The start and length of `share` of `side`, centred anywhere and clipped."""
    length = max(1, round(side * share))
    start = params.between(rng, 0, side - 1) - length // 2
    return max(start, 0), min(start + length, side) - max(start, 0)


class Mosaic(Mixing):
    """Tile each sample with three others, around a point at `center` shares of the sides.

    Each is scaled to cover its tile, keeping its aspect ratio, and cropped at random. `size` is the
    output's, by default the input's. Labels are weighted by area.

    Example: `Mosaic(num_classes=10)`
    """

    size: Size = params.size(default=None, low=2)
    center: Span = params.span(default=(0.25, 0.75), low=0, high=1, kw_only=True)
    num_classes: int | None = params.number(
        default=None, low=1, high=10**7, whole=True, kw_only=True
    )
    interpolation: Interpolation = params.choice(default="linear", kw_only=True)

    def mix_batch(self, rng: Rng, batch: Batch) -> Batch:
        sizes = [self.size or batch.extent_of(row)[-2:] for row in range(batch.count)]
        layouts = [self._layout(rng, batch, row, size) for row, size in enumerate(sizes)]
        first, *rest = zip(*layouts, strict=True)
        mosaics, area = self._cut(batch, first), _areas(first)
        mixing.warp_each(mosaics, [window(0, 0, size) for size in sizes], "Mosaic")
        for tiles in rest:
            corners, area = [tile.corner for tile in tiles], area + _areas(tiles)
            mixing.paste(
                mosaics, self._cut(batch, tiles), corners, _areas(tiles) / area, covers=False
            )
        return mosaics

    def _layout(self, rng: Rng, batch: Batch, row: int, size: Sequence[int]) -> list["_Tile"]:
        others = [other for other in rng.permutation(batch.count)[:4] if other != row] or [row]
        sources, (height, width) = rng.permutation([row, *(others * 3)[:3]]).tolist(), size
        y, x = (min(max(round(params.uniform(rng, self.center) * s), 1), s - 1) for s in size)
        places = itertools.product(((0, y), (y, height - y)), ((0, x), (x, width - x)))
        tiles = []
        for source, ((top, rows), (left, across)) in zip(sources, places, strict=True):
            full_height, full_width = batch.extent_of(source)[-2:]
            scale = max(rows / full_height, across / full_width)
            tall, wide = (max(1, round(side / scale)) if scale else 1 for side in (rows, across))
            crop = window(
                *offset("random", full_height - tall, full_width - wide, rng), (tall, wide)
            )
            stretch = Warp(
                scaling(across / wide, rows / tall),
                (rows, across),
                interpolation=self.interpolation,
            )
            tiles.append(_Tile(source, crop, stretch, (top, left)))
        return tiles

    def _cut(self, batch: Batch, tiles: Sequence["_Tile"]) -> Batch:
        pieces = batch.take([tile.source for tile in tiles])
        mixing.warp_each(pieces, [tile.crop for tile in tiles], "Mosaic")
        mixing.warp_each(pieces, [tile.stretch for tile in tiles], "Mosaic")
        return pieces

    def output_spec(self, spec: Spec) -> Spec:
        return replace(mixing.mixed_spec(spec, 4), size=self.size or spec.size)


class _Tile(NamedTuple):
    source: int
    crop: Warp
    stretch: Warp
    corner: tuple[int, int]


def _areas(tiles: Sequence[_Tile]) -> Array:
    return np.array([math.prod(tile.stretch.size) for tile in tiles])


class CopyPaste(Mixing):
    """Paste each object of another sample in, by its instance mask, with probability `share`.

    Objects that get covered lose those pixels, and their boxes shrink to what is left.

    Example: `CopyPaste(share=1)`
    """

    share: float = params.probability(default=0.5, kw_only=False)

    def mix_batch(self, rng: Rng, batch: Batch) -> Batch:
        others, masks = mixing.partners(batch, rng), _instance_masks(batch.spec)
        present = cast(ShapeTrack, others.tracks[masks]).owner.present(final=True)
        mixing.paste_objects(
            batch, others, masks, present & (rng.random(len(present)) < self.share)
        )
        return batch

    def output_spec(self, spec: Spec) -> Spec:
        _instance_masks(spec)
        return mixing.mixed_spec(spec, 2)


def _instance_masks(spec: Spec) -> int:
    """The position of the first field with a mask for each object."""
    for index, field in enumerate(spec.fields):
        if isinstance(field.target, MaskKind) and field.owner is not None:
            return index
    raise lacking("InstanceMasks")
