"""Transforms that combine the samples of a batch.

The label is a tuple's second field or the key `label` or `labels`. It comes in as classes `[B]` or
weights `[B, num_classes]`, and leaves as float32 weights.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from augpipe.core import mixing, params
from augpipe.core.errors import Refusal
from augpipe.core.matrix import scaling
from augpipe.core.params import Rng, Size, Span
from augpipe.core.sample import Sample
from augpipe.core.spec import Spec
from augpipe.core.steps import Warp
from augpipe.core.targets import InstanceMasks, Mask
from augpipe.core.transform import Mixing
from augpipe.transforms.annotated import require
from augpipe.transforms.crop import offset, window

__all__ = ["CopyPaste", "CutMix", "MixUp", "Mosaic"]


class MixUp(Mixing):
    """Blend each sample with another, by a weight drawn from Beta(`alpha`, `alpha`).

    Labels are blended alike, and the boxes of both samples are kept.

    Example: `MixUp(10, alpha=4)`
    """

    num_classes: int | None = params.number(default=None, low=1, whole=True)
    alpha: float = params.number(default=0.2, low=1e-6)

    def _mix(self, rng: Rng, batch: Sequence[Sample]) -> list[Sample]:
        for sample, other in zip(batch, mixing.partners(batch, rng), strict=True):
            mixing.blend(sample, other, rng.beta(self.alpha, self.alpha))
        return list(batch)

    def _spec(self, spec: Spec) -> Spec:
        for field in spec.of(Mask):
            raise Refusal(
                f"MixUp on {field.name}: ids cannot be blended. Use CutMix, or give one-hot masks "
                "declared as ap.Heatmap()."
            )
        return mixing.mixed_spec(spec, "MixUp", 2)


class CutMix(Mixing):
    """Paste a rectangle of another sample in. Its area is drawn from Beta(`alpha`, `alpha`).

    Labels are weighted by the true shares of pixels. Masks and boxes are cut with the picture.

    Example: `CutMix(10, alpha=4)`
    """

    num_classes: int | None = params.number(default=None, low=1, whole=True)
    alpha: float = params.number(default=1.0, low=1e-6)

    def _mix(self, rng: Rng, batch: Sequence[Sample]) -> list[Sample]:
        for sample, other in zip(batch, mixing.partners(batch, rng), strict=True):
            mixing.check_same_extent(sample, other)
            share = math.sqrt(1 - rng.beta(self.alpha, self.alpha))
            top, height = _interval(rng, sample.height, share)
            left, width = _interval(rng, sample.width, share)
            other.push(window(top, left, (height, width)), "CutMix")
            mixing.paste(sample, other, top, left)
            mixing.weigh_labels(sample, other, height * width / (sample.height * sample.width))
        return list(batch)

    def _spec(self, spec: Spec) -> Spec:
        return mixing.mixed_spec(spec, "CutMix", 2)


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
    num_classes: int | None = params.number(default=None, low=1, whole=True, kw_only=True)
    interpolation: str = params.interpolation(default="linear", kw_only=True)

    def _mix(self, rng: Rng, batch: Sequence[Sample]) -> list[Sample]:
        mosaics = []
        for row, sample in enumerate(batch):
            others = [other for other in rng.permutation(len(batch))[:4] if other != row] or [row]
            sources = rng.permutation([row, *(others * 3)[:3]])
            mosaics.append(self._tiled(rng, [batch[i] for i in sources], self.size or sample.size))
        return mosaics

    def _tiled(self, rng: Rng, sources: Sequence[Sample], size: tuple[int, int]) -> Sample:
        height, width = size
        y, x = (min(max(round(params.uniform(rng, self.center) * s), 1), s - 1) for s in size)
        mosaic, area = self._tile(rng, sources[0], y, x), y * x
        mosaic.push(window(0, 0, size), "Mosaic")
        rest = ((0, x, y, width - x), (y, 0, height - y, x), (y, x, height - y, width - x))
        for source, (top, left, rows, columns) in zip(sources[1:], rest, strict=True):
            tile = self._tile(rng, source, rows, columns)
            mixing.paste(mosaic, tile, top, left, covers=False)
            area += rows * columns
            mixing.weigh_labels(mosaic, tile, rows * columns / area)
        return mosaic

    def _tile(self, rng: Rng, source: Sample, height: int, width: int) -> Sample:
        scale = max(height / source.height, width / source.width)
        rows, columns = (max(1, round(side / scale)) if scale else 1 for side in (height, width))
        top, left = offset("random", source.height - rows, source.width - columns, rng)
        tile = source.copy()
        tile.push(window(top, left, (rows, columns)), "Mosaic")
        stretch = scaling(width / columns, height / rows)
        tile.push(Warp(stretch, (height, width), interpolation=self.interpolation), "Mosaic")
        return tile

    def _spec(self, spec: Spec) -> Spec:
        return replace(mixing.mixed_spec(spec, "Mosaic", 4), size=self.size or spec.size)


class CopyPaste(Mixing):
    """Paste each object of another sample in, by its instance mask, with probability `share`.

    Objects that get covered lose those pixels, and their boxes shrink to what is left.

    Example: `CopyPaste(share=1)`
    """

    share: float = params.probability(default=0.5, kw_only=False)

    def _mix(self, rng: Rng, batch: Sequence[Sample]) -> list[Sample]:
        owner = batch[0].spec.of(InstanceMasks)[0].owner
        assert owner is not None
        for sample, other in zip(batch, mixing.partners(batch, rng), strict=True):
            present = other.parts[owner].kept()
            rows = np.flatnonzero(present & (rng.random(len(present)) < self.share))
            mixing.paste_objects(sample, other, owner, rows)
        return list(batch)

    def _spec(self, spec: Spec) -> Spec:
        require(spec, InstanceMasks)
        return mixing.mixed_spec(spec, "CopyPaste", 2)
