"""Crops, padding, resizing and dropout in three dimensions.

Sizes are (depth, height, width), and the axes are numbered in that order.
"""

import itertools
import operator
from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np

from augpipe.core import params
from augpipe.core.base_transform import Drawn
from augpipe.core.params import Border, Rng, Span, WholeSpan
from augpipe.core.spec import Shape, Spec
from augpipe.core.steps import Erase, Frames, Placement, Step, SwapDepth, Warp
from augpipe.core.target import Event
from augpipe.core.view import View
from augpipe.core.volume_steps import require_depth
from augpipe.engine.transform import Transform
from augpipe.transforms.clips.volumetric import (
    Axes,
    Interpolation3D,
    Size3D,
    Volumetric,
    block,
    check_fits,
    extent_of,
    read_axes,
    stretched,
)
from augpipe.transforms.effects.erasing import Fill, read_fill
from augpipe.transforms.geometry.crop import may_grow, may_lack


class CenterCrop3D(Volumetric):
    """Crop the center of a volume.

    Args:
        size: (depth, height, width) in voxels, or one int for all three.
        p: Probability of applying the transform.

    Example: `CenterCrop3D((4, 24, 24))`
    """

    size: Size3D = params.size(axes=3)

    def _output_extent(self, extent: Shape) -> tuple[int, int, int]:
        check_fits(self.size, extent, "Put PadTo3D or Resize3D before it.")
        return self.size

    def draw(self, rng: Rng, view: View) -> Drawn:
        depth, height, width = extent = extent_of(view)
        d, h, w = size = self._output_extent(extent)
        return block(extent, ((depth - d) // 2, (height - h) // 2, (width - w) // 2), size)


class RandomCrop3D(Volumetric):
    """Crop a volume at a random position.

    Args:
        size: (depth, height, width) in voxels, or one int for all three.
        pad_if_needed: Whether a volume that is too small is placed at random in a padded output.
        border: Padding mode: "constant", "reflect", "mirror", "replicate" or "wrap".
        p: Probability of applying the transform.

    Example: `RandomCrop3D((4, 24, 24))`
    """

    size: Size3D = params.size(axes=3)
    pad_if_needed: bool = params.flag(default=False, kw_only=True)
    border: Border = params.choice(default="constant", kw_only=True)

    uses_rng = True

    def _output_extent(self, extent: Shape) -> Shape:
        if not self.pad_if_needed:
            check_fits(self.size, extent, "Pass pad_if_needed=True, or resize first.")
        return self.size

    def may_overhang(self, spec: Spec) -> bool:
        return self.pad_if_needed and may_lack(self.size, spec.extent)

    def draw(self, rng: Rng, view: View) -> Drawn:
        extent, size = extent_of(view), self.extent_after(view)
        spares = map(operator.sub, extent, self.size)
        starts = [params.between(rng, min(spare, 0), max(spare, 0)) for spare in spares]
        return block(extent, starts, size, self.border)


def _read_padding(value: object) -> tuple[int, ...]:
    sides = list(value) if params.is_sequence(value) else [value] * 3
    if len(sides) == 3:
        sides = [side for side in sides for _ in range(2)]
    if len(sides) != 6:
        raise ValueError(
            "must be an int, (depth, height, width) or (front, back, top, bottom, left, right), "
            f"got {value!r}."
        )
    return tuple(params.read_number(side, 0, whole=True) for side in sides)


class Pad3D(Volumetric):
    """Pad a volume on all sides.

    Args:
        padding: Voxels to add: an int, one for each axis, or (front, back, top, bottom, left,
            right).
        border: Padding mode: "constant", "reflect", "mirror", "replicate" or "wrap".
        p: Probability of applying the transform.

    Example: `Pad3D((1, 4, 4))`
    """

    padding: Axes = params.custom(_read_padding)
    border: Border = params.choice(default="constant", kw_only=True)

    def _output_extent(self, extent: Shape) -> Shape:
        sides = zip(extent, self.padding[::2], self.padding[1::2], strict=True)
        return tuple(side and side + before + after for side, before, after in sides)

    def may_overhang(self, spec: Spec) -> bool:
        return any(self.padding)

    def draw(self, rng: Rng, view: View) -> Drawn:
        starts = [-before for before in self.padding[::2]]
        return block(extent_of(view), starts, self.extent_after(view), self.border)


class PadTo3D(Volumetric):
    """Pad a volume to a minimum size, and then up to a multiple. Nothing is cropped.

    Args:
        size: Minimum (depth, height, width) in voxels, or one int for all three.
        multiple: Each side becomes a multiple of this: one int, or one for each axis.
        position: Where the volume lies: "center", "start" (of each axis) or "random".
        border: Padding mode: "constant", "reflect", "mirror", "replicate" or "wrap".
        p: Probability of applying the transform.

    Example: `PadTo3D((12, 64, 64))`
    """

    size: Size3D = params.size(default=1, axes=3)
    multiple: Size3D = params.size(default=1, axes=3, kw_only=True)
    position: Literal["center", "start", "random"] = params.choice(default="center", kw_only=True)
    border: Border = params.choice(default="constant", kw_only=True)

    def _output_extent(self, extent: Shape) -> Shape:
        sides = zip(extent, self.size, self.multiple, strict=True)
        return tuple(side and -(-max(side, least) // step) * step for side, least, step in sides)

    def may_overhang(self, spec: Spec) -> bool:
        return may_grow(self.size, self.multiple, spec.extent)

    def draw(self, rng: Rng, view: View) -> Drawn:
        size = self.extent_after(view)
        spares = map(operator.sub, size, extent_of(view))
        if self.position == "random":
            starts = [-params.between(rng, 0, spare) for spare in spares]
        else:
            starts = [-(spare // 2) if self.position == "center" else 0 for spare in spares]
        return block(extent_of(view), starts, size, self.border)

    def is_stochastic(self) -> bool:
        return self.position == "random" or super().is_stochastic()


class Resize3D(Volumetric):
    """Resize a volume to a fixed size.

    Args:
        size: (depth, height, width) in voxels, or one int for all three.
        interpolation: "linear" or "nearest". Masks use "nearest".
        antialias: Whether "linear" averages the voxels when shrinking. It always does along an axis
            that shrinks by a factor of 2 or more. A milder shrink may only be interpolated.
        p: Probability of applying the transform.

    Example: `Resize3D((6, 24, 36))`
    """

    size: Size3D = params.size(axes=3)
    interpolation: Interpolation3D = params.choice(default="linear", kw_only=True)
    antialias: bool = params.flag(default=True, kw_only=True)

    def _output_extent(self, extent: Shape) -> Shape:
        return self.size

    def draw(self, rng: Rng, view: View) -> Drawn:
        return stretched(extent_of(view), self.size, self.interpolation, self.antialias)


class _Reorienting(Volumetric):
    def _orders(self) -> Sequence[Sequence[int]]:
        """The orders that the axes can end up in."""
        return [(0, 1, 2)]

    def _output_extent(self, extent: Shape) -> Shape:
        sides = [{extent[order[axis]] for order in self._orders()} for axis in range(3)]
        return tuple(side.pop() if len(side) == 1 else None for side in sides)

    def output_spec(self, spec: Spec) -> Spec:
        after = super().output_spec(spec)
        if any(order[0] for order in self._orders()):
            spec.admit(Event.ROTATE_DEPTH, type(self).__name__)
        return after

    def _reorient(self, view: View, order: Sequence[int], flips: Sequence[bool]) -> Iterator[Step]:
        """Put the axes in `order`, as `np.transpose` does, and then reverse some."""
        depth, height, width = (extent_of(view)[axis] for axis in order)
        if order[0]:
            yield SwapDepth(order[0])
        if order[1] != (0 if order[0] == 1 else 1):
            yield Warp((0, 1, 0, 1, 0, 0, 0, 0, 1), (height, width))
        if flips[1]:
            yield Warp((1, 0, 0, 0, -1, height, 0, 0, 1))
        if flips[2]:
            yield Warp((-1, 0, width, 0, 1, 0, 0, 0, 1))
        if flips[0]:
            yield Frames(np.arange(depth)[::-1], Placement(-1, depth))


class Flip3D(_Reorienting):
    """Flip a volume at random along each of some axes.

    Args:
        axes: Axes that may be flipped: 0 is the depth, 1 the height and 2 the width.
        p_axis: Probability of flipping each of them, independently.
        p: Probability of applying the transform.

    Example: `Flip3D(axes=(0, 2))`
    """

    axes: Axes = params.custom(read_axes, default=(0, 1, 2))
    p_axis: float = params.probability(default=0.5, kw_only=True)

    @property
    def may_mirror(self) -> bool:  # type: ignore[override]
        return len(self.axes) % 2 == 1 if self.p_axis == 1 else self.p_axis > 0

    def draw(self, rng: Rng, view: View) -> Drawn:
        flips = [axis in self.axes and rng.random() < self.p_axis for axis in range(3)]
        return self._reorient(view, (0, 1, 2), flips)

    def is_stochastic(self) -> bool:
        return 0 < self.p_axis < 1 or super().is_stochastic()


class QuarterTurn3D(_Reorienting):
    """Rotate a volume by a random multiple of 90 degrees, as `np.rot90` does.

    Args:
        axes: The two axes of the plane: 0 is the depth, 1 the height and 2 the width.
        turns: Number of 90-degree rotations. A range to draw from, or a fixed number.
        p: Probability of applying the transform.

    Example: `QuarterTurn3D(axes=(0, 2))`
    """

    axes: Axes = params.custom(read_axes)
    turns: WholeSpan = params.span(default=(0, 3), whole=True)

    def _validate(self) -> None:
        if len(self.axes) != 2:
            raise ValueError(f"axes must be the two of a plane, such as (0, 2). Got {self.axes}.")

    def _order(self, turns: int) -> Sequence[int]:
        return [sum(self.axes) - a if turns % 2 and a in self.axes else a for a in range(3)]

    def _orders(self) -> Sequence[Sequence[int]]:
        return [self._order(turns) for turns in range(self.turns[0], self.turns[1] + 1)[:2]]

    def draw(self, rng: Rng, view: View) -> Drawn:
        turns = params.between(rng, *self.turns)
        flipped = ((), self.axes[:1], self.axes, self.axes[1:])[turns % 4]
        return self._reorient(view, self._order(turns), [axis in flipped for axis in range(3)])


class CubeSymmetry(_Reorienting):
    """Rotate and flip a volume by a random one of the cube's 48 symmetries.

    Args:
        mirror: Whether mirror images are allowed. False leaves the 24 rotations.
        p: Probability of applying the transform.

    Example: `CubeSymmetry()`
    """

    mirror: bool = params.flag(default=True, kw_only=True)

    uses_rng = True

    @property
    def may_mirror(self) -> bool:  # type: ignore[override]
        return self.mirror

    def _orders(self) -> Sequence[Sequence[int]]:
        return list(itertools.permutations(range(3)))

    def draw(self, rng: Rng, view: View) -> Drawn:
        order = self._orders()[params.between(rng, 0, 5)]
        flips = [rng.random() < 0.5 for _ in range(3)]
        if not self.mirror:
            swaps = sum(a > b for a, b in itertools.combinations(order, 2))
            flips[2] = (swaps + flips[0] + flips[1]) % 2 == 1
        return self._reorient(view, order, flips)


class CoarseDropout3D(Transform):
    """Erase blocks of random size and position in a volume. Boxes and keypoints are unchanged.

    Args:
        count: Number of blocks. A range to draw from, or a fixed number.
        depth: Fraction of the volume's depth. A range to draw from, or a fixed number.
        height: Fraction of the volume's height. A range to draw from, or a fixed number.
        width: Fraction of the volume's width. A range to draw from, or a fixed number.
        fill: A number or a color in 0..1, "mean", "noise", or None for the image's own `fill`.
        erase_masks: Whether masks get their own `fill` in the erased regions.
        p: Probability of applying the transform.

    Example: `CoarseDropout3D(count=(2, 5), depth=(0.2, 0.5))`
    """

    count: WholeSpan = params.span(default=(1, 2), low=0, high=10_000, whole=True)
    depth: Span = params.span(default=(0.1, 0.2), low=0, high=1)
    height: Span = params.span(default=(0.1, 0.2), low=0, high=1)
    width: Span = params.span(default=(0.1, 0.2), low=0, high=1)
    fill: Fill = params.custom(read_fill, default=None, kw_only=True)
    erase_masks: bool = params.flag(default=False, kw_only=True)

    geometric = False

    @property
    def needs_white(self) -> bool:
        return self.fill not in (None, "mean")

    def draw(self, rng: Rng, view: View) -> Drawn:
        def stretch(fraction: Sequence[float], side: int) -> tuple[int, int]:
            length = max(1, round(params.uniform(rng, fraction) * side))
            start = params.between(rng, 0, side - length)
            return start, start + length

        regions, depths = [], []
        for _ in range(params.between(rng, *self.count)):
            fractions = self.depth, self.height, self.width
            slices, (top, bottom), (left, right) = map(stretch, fractions, extent_of(view))
            regions.append((top, left, bottom, right))
            depths.append(slices)
        seed = params.new_seed(rng) if self.fill == "noise" else None
        return Erase(regions, self.fill, False, self.erase_masks, seed, depths)

    def output_spec(self, spec: Spec) -> Spec:
        require_depth(spec)
        return spec
