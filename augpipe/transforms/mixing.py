"""Transforms that combine the samples of a batch.

The label is a tuple's second field or the key `label` or `labels`. It comes in as classes `[B]` or
weights `[B, num_classes]`, and leaves as float32 weights. One-hot labels need no `num_classes`, and
with `num_classes=1` a float label `[B]` is blended as it is, and stays `[B]`.

`p` is for each sample, and a sample that is not mixed may still be another's partner.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple, cast

import numpy as np

from augpipe.core import params
from augpipe.core.buffers import Array
from augpipe.core.matrix import scaling
from augpipe.core.params import Interpolation, Rng, Size, Span
from augpipe.core.spec import Spec, lacking
from augpipe.core.steps import Warp
from augpipe.core.target import Effect, Event, MaskKind
from augpipe.engine import mixing
from augpipe.engine.batch import Batch
from augpipe.engine.dispatch import Selection
from augpipe.engine.transform import Mixing
from augpipe.targets.objects.object_track import ShapeTrack
from augpipe.transforms.geometry.crop import offset, window


class MixUp(Mixing):
    """Blend each sample of a batch with a random other one, by a random weight.

    Labels become float32 vectors, blended by the same weight. The bounding boxes of both are kept.

    Args:
        num_classes: Number of classes. One-hot labels need none. With 1, a float label `[B]` is
            blended as it is.
        alpha: The weight is drawn from Beta(`alpha`, `alpha`). Larger gives weights nearer 0.5.
        p: Probability of mixing each sample. An unmixed sample may still be another's partner.

    Example: `MixUp(10, alpha=4)`
    """

    num_classes: int | None = params.number(default=None, low=1, high=10**7, whole=True)
    alpha: float = params.number(default=0.2, low=1e-6)

    geometry_events = (Event.BLEND,)

    def mix_batch(self, rng: Rng, batch: Batch, rows: Array, pool: Batch) -> Batch:
        others = mixing.partners(batch, rows, pool, rng)
        mixing.blend(batch, rows, others, 1 - rng.beta(self.alpha, self.alpha, len(rows)))
        return batch

    def output_spec(self, spec: Spec) -> Spec:
        return mixing.mixed_spec(spec, 2)


class CutMix(Mixing):
    """Paste a random rectangle of a random other sample into each sample of a batch.

    Labels become float32 vectors, weighted by the true fractions of pixels. Masks and bounding
    boxes are cut with the image.

    Args:
        num_classes: Number of classes. One-hot labels need none. With 1, a float label `[B]` is
            blended as it is.
        alpha: The rectangle's fraction of the area is drawn from Beta(`alpha`, `alpha`), before it
            is clipped at the image's edges.
        p: Probability of mixing each sample. An unmixed sample may still be another's partner.

    Example: `CutMix(10, alpha=4)`
    """

    num_classes: int | None = params.number(default=None, low=1, high=10**7, whole=True)
    alpha: float = params.number(default=1.0, low=1e-6)

    def mix_batch(self, rng: Rng, batch: Batch, rows: Array, pool: Batch) -> Batch:
        others, windows, corners, fractions = mixing.partners(batch, rows, pool, rng), [], [], []
        for row in rows.tolist():
            size, fraction = (
                batch.extent_of(row)[-2:],
                math.sqrt(1 - rng.beta(self.alpha, self.alpha)),
            )
            (top, height), (left, width) = (_interval(rng, side, fraction) for side in size)
            windows.append(window(top, left, (height, width)))
            corners.append((top, left))
            fractions.append(height * width / math.prod(size))
        mixing.warp_each(others, windows, "CutMix")
        # A lone sample is its own partner, and its image stays as it is.
        mixing.paste(batch, rows, others, corners, np.array(fractions), covers=batch.count > 1)
        return batch

    def output_spec(self, spec: Spec) -> Spec:
        return mixing.mixed_spec(spec, 2)


def _interval(rng: Rng, side: int, fraction: float) -> tuple[int, int]:
    """The start and length of the fraction `share` of `side`, centered anywhere and clipped."""
    length = max(1, round(side * fraction))
    start = params.between(rng, 0, side - 1) - length // 2
    return max(start, 0), min(start + length, side) - max(start, 0)


class Mosaic(Mixing):
    """Tile each sample of a batch with three random others, around a random point.

    Labels become float32 vectors, weighted by area.

    Args:
        size: Output (height, width) in pixels, or one int for a square. None is the input's size,
            or twice that for "yolo".
        center: Position of the point along each axis, as a fraction of the side. A range to draw
            from, or a fixed number.
        num_classes: Number of classes. One-hot labels need none. With 1, a float label `[B]` is
            blended as it is.
        style: "cover" scales each image to cover its tile, keeping its aspect ratio, and crops it
            at random. "yolo" scales nothing: each image touches the point with a corner, and the
            rest is padding. Warps that follow without rotating, such as
            `Affine(scale=(0.5, 1.5), size=640)`, then resample each image only once.
        interpolation: "nearest", "linear", "cubic", "lanczos" or "area". Masks use "nearest".
        p: Probability of mixing each sample. An unmixed sample may still be another's partner.

    Example: `Mosaic(num_classes=10)`
    """

    size: Size = params.size(default=None, low=2)
    center: Span = params.span(default=(0.25, 0.75), low=0, high=1, kw_only=True)
    num_classes: int | None = params.number(
        default=None, low=1, high=10**7, whole=True, kw_only=True
    )
    interpolation: Interpolation = params.choice(default="linear", kw_only=True)
    style: Literal["cover", "yolo"] = params.choice(default="cover", kw_only=True)

    def side_effects(self, spec: Spec) -> Iterator[Effect]:
        if self.style == "yolo":
            yield Effect.PAD

    def mix_batch(self, rng: Rng, batch: Batch, rows: Array, pool: Batch) -> Batch:
        return (self._around if self.style == "yolo" else self._covering)(rng, batch, rows, pool)

    def _around(self, rng: Rng, batch: Batch, rows: Array, pool: Batch) -> Batch:
        for each in {batch, pool}:
            mixing.defer(each)
        own = mixing.selection(batch, rows)
        canvas = np.broadcast_to(self.size or 2 * np.transpose(own.size), (len(rows), 2))
        centers = (rng.uniform(*self.center, canvas.shape) * canvas).astype(int).clip(1, canvas - 1)
        sources = np.transpose([_with_three_others(rng, row, pool.count) for row in rows.tolist()])
        others = [pool.take(each.tolist()) for each in sources[1:]]
        corners, area = _crop_to_canvas(own, (1, 1), centers, canvas)
        own.push(window(*_pair(-corners), self.size or _pair(canvas)), "Mosaic")
        for pieces, before in zip(others, ((1, 0), (0, 1), (0, 0)), strict=True):
            corners, new = _crop_to_canvas(Selection(pieces, pieces.rows), before, centers, canvas)
            area = area + new
            mixing.paste(batch, rows, pieces, corners.tolist(), new / area, covers=False)
        return batch

    def _covering(self, rng: Rng, batch: Batch, rows: Array, pool: Batch) -> Batch:
        sizes = [self.size or batch.extent_of(row)[-2:] for row in rows.tolist()]
        in_place = len(rows) < batch.count or pool is not batch
        layouts = [
            self._layout(rng, batch, pool, row, size, in_place)
            for row, size in zip(rows.tolist(), sizes, strict=True)
        ]
        first, *rest = zip(*layouts, strict=True)
        pool = batch.copy() if in_place and pool is batch else pool
        mosaics = batch if in_place else batch.take([tile.source for tile in first])
        self._cut(mosaics, first, rows)
        mixing.warp_each(mosaics, [window(0, 0, size) for size in sizes], "Mosaic", rows)
        area = _areas(first)
        for tiles in rest:
            self._cut(pieces := pool.take([tile.source for tile in tiles]), tiles)
            corners, area = [tile.corner for tile in tiles], area + _areas(tiles)
            mixing.paste(mosaics, rows, pieces, corners, _areas(tiles) / area, covers=False)
        return mosaics

    def _layout(
        self, rng: Rng, batch: Batch, pool: Batch, row: int, size: Sequence[int], in_place: bool
    ) -> list["_Tile"]:
        sources, (height, width) = _with_three_others(rng, row, pool.count), size
        sources = sources if in_place else rng.permutation(sources).tolist()
        y, x = (min(max(round(params.uniform(rng, self.center) * s), 1), s - 1) for s in size)
        places = itertools.product(((0, y), (y, height - y)), ((0, x), (x, width - x)))
        tiles: list[_Tile] = []
        for source, ((top, rows), (left, across)) in zip(sources, places, strict=True):
            full_height, full_width = (pool if tiles else batch).extent_of(source)[-2:]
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

    def _cut(self, batch: Batch, tiles: Sequence["_Tile"], rows: Array | None = None) -> None:
        mixing.warp_each(batch, [tile.crop for tile in tiles], "Mosaic", rows)
        mixing.warp_each(batch, [tile.stretch for tile in tiles], "Mosaic", rows)

    def output_spec(self, spec: Spec) -> Spec:
        height, width = (side and side * (2 if self.style == "yolo" else 1) for side in spec.size)
        return replace(mixing.mixed_spec(spec, 4), size=self.size or (height, width))


def _crop_to_canvas(
    tiles: Selection, before: tuple[int, int], centers: Array, canvas: Array
) -> tuple[Array, Array]:
    """Cut off what would lie outside the canvas. Gives the corners and the areas of the rest.

    `before` is two flags: whether the tiles lie above `centers`, and whether to the left of them.
    """
    sizes = np.transpose(tiles.size)
    starts = centers - sizes * before
    corners = starts.clip(min=0)
    shown = np.minimum(starts + sizes, canvas) - corners
    tiles.push(window(*_pair(corners - starts), _pair(shown)), "Mosaic")
    return corners, shown.prod(axis=1)


def _pair(table: Array) -> tuple[int, int]:
    """The two columns of `table`, which for one row are numbers."""
    down, across = table.T if len(table) > 1 else table[0].tolist()
    return down, across


def _with_three_others(rng: Rng, row: int, count: int) -> list[int]:
    others = [other for other in rng.permutation(count)[:4].tolist() if other != row] or [row]
    return [row, *(others * 3)[:3]]


class _Tile(NamedTuple):
    source: int
    crop: Warp
    stretch: Warp
    corner: tuple[int, int]


def _areas(tiles: Sequence[_Tile]) -> Array:
    return np.array([math.prod(tile.stretch.size) for tile in tiles])


class CopyPaste(Mixing):
    """Paste random objects of another sample into each sample of a batch, by their instance masks.

    Objects that get covered lose those pixels, and their bounding boxes shrink to what is left.

    Args:
        share: Probability of pasting each object.
        p: Probability of mixing each sample. An unmixed sample may still be another's partner.

    Example: `CopyPaste(share=1)`
    """

    share: float = params.probability(default=0.5, kw_only=False)

    def mix_batch(self, rng: Rng, batch: Batch, rows: Array, pool: Batch) -> Batch:
        others, masks = mixing.partners(batch, rows, pool, rng), _instance_masks(batch.spec)
        present = cast(ShapeTrack, others.tracks[masks]).owner.present(final=True)
        mixing.paste_objects(
            batch, rows, others, masks, present & (rng.random(len(present)) < self.share)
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
