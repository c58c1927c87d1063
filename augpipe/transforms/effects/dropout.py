"""Erasing many regions: rectangles, grids, stripes, objects and single pixels."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from augpipe.core import params
from augpipe.core.base_transform import Drawn
from augpipe.core.buffers import Array
from augpipe.core.params import Numbers, Param, Rng, Size, Span, WholeSpan
from augpipe.core.spec import Spec
from augpipe.core.steps import Kernel
from augpipe.core.view import View
from augpipe.transforms.effects.erasing import Occluding
from augpipe.transforms.effects.kernels.grain import drop_values, scattered
from augpipe.transforms.effects.kernels.regions import regions


class _Rectangles(Occluding, init=False):
    """Rectangles whose sides are fractions of the region they lie in, or `pixels`."""

    pixels: bool = params.flag(default=False, kw_only=True)

    def _check_unit(self, **sides: Sequence[float]) -> None:
        for name, ends in sides.items():
            if self.pixels and any(end % 1 for end in ends):
                raise ValueError(f"with pixels=True, give {name} in whole pixels. Got {ends}.")
            if not self.pixels and ends[1] > 1:
                raise ValueError(f"{name} is a fraction (0..1), got {ends}. Or use pixels=True.")

    def _place(
        self, rng: Rng, ends: Sequence[float], start: int, room: int, overhang: bool = False
    ) -> tuple[int, int]:
        if self.pixels:
            length = params.between(rng, int(min(ends[0], room)), int(min(ends[1], room)))
        else:
            length = int(params.uniform(rng, ends) * room + 1e-9)
        first = start + params.between(rng, 0, max(room - 1, 0) if overhang else room - length)
        return first, min(first + length, start + room)


class CoarseDropout(_Rectangles):
    """Erase several rectangles of random size at random positions.

    Args:
        count: Number of rectangles in each region of `within`. A range to draw from, or a fixed
            number.
        height: Height of a rectangle, as a fraction of the region's. A range to draw from, or a
            fixed number.
        width: Width of a rectangle, as a fraction of the region's. A range to draw from, or a fixed
            number.
        fill: A number or a color in 0..1, "mean", "noise", or None for the image's own `fill`.
        pixels: Whether `height` and `width` are in pixels instead.
        within: The regions: "image", "boxes" for each bounding box, or "mask" for the bounding box
            of each connected area of one mask value.
        ignore: Mask values that `within="mask"` treats as background. The mask's `fill` always is.
        overhang: Whether a rectangle may start anywhere, and be cut off at the bottom and right.
        occlude: Whether erased regions lower the visibility of boxes and hide keypoints.
        erase_masks: Whether masks get their own `fill` in the erased regions.
        p: Probability of applying the transform.

    Example: `CoarseDropout((2, 5))`
    """

    count: WholeSpan = params.span(default=(1, 2), low=0, high=10_000, whole=True)
    height: Span = params.span(default=(0.1, 0.2), low=0)
    width: Span = params.span(default=(0.1, 0.2), low=0)
    within: Literal["image", "boxes", "mask"] = params.choice(default="image", kw_only=True)
    ignore: Numbers = params.per_channel(default=(0,), kw_only=True)
    overhang: bool = params.flag(default=False, kw_only=True)

    def _validate(self) -> None:
        self._check_unit(height=self.height, width=self.width)
        if self.ignore != (0,) and self.within != "mask":
            raise ValueError('ignore lists mask values. Pass within="mask", or leave it out.')

    def draw(self, rng: Rng, view: View) -> Drawn:
        erased = []
        for y, x, height, width in self._rooms(view):
            for _ in range(params.between(rng, *self.count)):
                top, bottom = self._place(rng, self.height, y, height, self.overhang)
                left, right = self._place(rng, self.width, x, width, self.overhang)
                erased.append((top, left, bottom, right))
        return self._erase(rng, erased)

    def _rooms(self, view: View) -> list[tuple[int, ...]]:
        if self.within == "image":
            return [(0, 0, *view.size)]
        if self.within == "boxes":
            boxes = np.rint(view.boxes).astype(int).tolist()
            return [(top, left, bottom - top, right - left) for left, top, right, bottom in boxes]
        mask, ignore = view.mask, view.background_values(self.ignore)
        assert mask is not None
        return [(top, left, *inside.shape) for top, left, inside in regions(mask, ignore)]

    def output_spec(self, spec: Spec) -> Spec:
        if self.within == "boxes":
            spec.require_boxes()
        elif self.within == "mask":
            spec.require_mask()
        return super().output_spec(spec)


class StripeDropout(_Rectangles):
    """Erase random horizontal and vertical stripes: frequency and time masking on a spectrogram.

    Args:
        rows: Number of horizontal stripes. A range to draw from, or a fixed number.
        columns: Number of vertical stripes. A range to draw from, or a fixed number.
        fill: A number or a color in 0..1, "mean", "noise", or None for the image's own `fill`.
        pixels: Whether `height` and `width` are in pixels instead.
        height: Height of a horizontal stripe, as a fraction of the image's. A range to draw from,
            or a fixed number.
        width: Width of a vertical stripe, as a fraction of the image's. A range to draw from, or a
            fixed number.
        occlude: Whether erased regions lower the visibility of boxes and hide keypoints.
        erase_masks: Whether masks get their own `fill` in the erased regions.
        p: Probability of applying the transform.

    Example: `StripeDropout(rows=1, columns=(1, 3))`
    """

    rows: WholeSpan = params.span(default=1, low=0, high=10_000, whole=True)
    columns: WholeSpan = params.span(default=1, low=0, high=10_000, whole=True)
    height: Span = params.span(default=(0.02, 0.1), low=0, kw_only=True)
    width: Span = params.span(default=(0.02, 0.1), low=0, kw_only=True)

    def _validate(self) -> None:
        if self.rows[1]:
            self._check_unit(height=self.height)
        if self.columns[1]:
            self._check_unit(width=self.width)

    def draw(self, rng: Rng, view: View) -> Drawn:
        erased = []
        for _ in range(params.between(rng, *self.rows)):
            top, bottom = self._place(rng, self.height, 0, view.height)
            erased.append((top, 0, bottom, view.width))
        for _ in range(params.between(rng, *self.columns)):
            left, right = self._place(rng, self.width, 0, view.width)
            erased.append((0, left, view.height, right))
        return self._erase(rng, erased)


class GridDropout(Occluding):
    """Erase one rectangle in each cell of a grid, at a random position in the cell.

    Args:
        ratio: Sides of a rectangle, as a fraction of the cell's. A range to draw from, or a fixed
            number.
        fill: A number or a color in 0..1, "mean", "noise", or None for the image's own `fill`.
        cells: Number of cells, as (rows, columns) or one int. Without `period`, None is 10 by 10.
        period: In place of `cells`: the smallest side of a cell in pixels. As many cells as fit are
            made. A range to draw from, or a fixed number.
        offset: Fixed position (down, right) in every cell, in pixels. None is random.
        occlude: Whether erased regions lower the visibility of boxes and hide keypoints.
        erase_masks: Whether masks get their own `fill` in the erased regions.
        p: Probability of applying the transform.

    Example: `GridDropout(0.5, cells=4)`
    """

    ratio: Span = params.span(default=0.5, low=0, high=1)
    cells: Size = params.size(default=None, kw_only=True)
    period: Param[int | Sequence[int] | None, tuple[int, int] | None] = params.span(
        default=None, low=2, whole=True, kw_only=True
    )
    offset: Param[int | Sequence[int] | None, tuple[int, int] | None] = params.size(
        default=None, low=0, kw_only=True
    )

    def _validate(self) -> None:
        if self.cells and self.period:
            raise ValueError("cells and period both set the grid. Give one of them.")

    def draw(self, rng: Rng, view: View) -> Drawn:
        ratio, cells = params.uniform(rng, self.ratio), self.cells or (10, 10)
        if self.period:
            period = params.between(rng, *self.period)
            cells = max(1, view.height // period), max(1, view.width // period)
        rows, columns = min(cells[0], view.height), min(cells[1], view.width)
        top, bottom = self._along(rng, 0, view.height, (rows, columns), ratio)
        left, right = self._along(rng, 1, view.width, (columns, rows), ratio)
        erased = np.stack([top.T, left, bottom.T, right], axis=2).reshape(-1, 4)
        return self._erase(rng, erased.tolist())

    def _along(
        self, rng: Rng, axis: int, side: int, cells: tuple[int, int], ratio: float
    ) -> tuple[Array, Array]:
        """The rectangles' starts and ends on one axis, as `[cells across it, cells along it]`."""
        edges = np.arange(cells[0] + 1) * side // cells[0]
        rooms = edges[1:] - edges[:-1]
        lengths = np.maximum((rooms * ratio + 1e-9).astype(int), math.ceil(ratio))
        if self.offset:
            offsets = np.full(cells[::-1], min(self.offset[axis], side))
        else:
            offsets = (rng.random(cells[::-1]) * (rooms - lengths + 1)).astype(int)
        starts = np.minimum(edges[:-1] + offsets, side - lengths)
        return starts, starts + lengths


class ObjectDropout(Occluding):
    """Erase randomly chosen objects, which are the connected areas of one mask value.

    An erased object loses its bounding box if it has an instance mask, and otherwise only if the
    `min_visibility` of `Boxes` drops it.

    Args:
        count: Number of objects. A range to draw from, or a fixed number.
        fill: A number or a color in 0..1, "mean", "noise", or None for the image's own `fill`.
        ignore: Mask values that are not objects. The mask's `fill` is never one.
        occlude: Whether erased regions lower the visibility of boxes and hide keypoints.
        erase_masks: Whether masks get their own `fill` in the erased regions.
        p: Probability of applying the transform.

    Example: `ObjectDropout(1, ignore=(0, 255))`
    """

    count: WholeSpan = params.span(default=1, low=0, whole=True)
    ignore: Numbers = params.per_channel(default=(0,), kw_only=True)
    erase_masks: bool = params.flag(default=True, kw_only=True)

    def draw(self, rng: Rng, view: View) -> Drawn:
        mask = view.mask
        assert mask is not None
        objects, erased = (
            regions(mask, view.background_values(self.ignore)),
            np.zeros(view.size, bool),
        )
        for index in rng.permutation(len(objects))[: params.between(rng, *self.count)]:
            top, left, inside = objects[index]
            erased[top : top + inside.shape[0], left : left + inside.shape[1]] |= inside
        return self._erase(rng, erased)

    def output_spec(self, spec: Spec) -> Spec:
        spec.require_mask()
        return super().output_spec(spec)


class PixelDropout(Occluding):
    """Erase single pixels at random.

    Args:
        amount: Probability of erasing each pixel. A range to draw from, or a fixed number.
        fill: A number or a color in 0..1, "mean", "noise", or None for the image's own `fill`.
        per_channel: Whether to erase each channel's values independently. `fill` must then be a
            number or a color.
        occlude: Whether erased regions lower the visibility of boxes and hide keypoints.
        erase_masks: Whether masks get their own `fill` in the erased regions.
        p: Probability of applying the transform.

    Example: `PixelDropout(0.1)`
    """

    amount: Span = params.span(default=0.01, low=0, high=1)
    per_channel: bool = params.flag(default=False, kw_only=True)
    occlude: bool = params.flag(default=False, kw_only=True)

    @property
    def needs_range(self) -> bool:  # type: ignore[override]
        return self.per_channel

    def _validate(self) -> None:
        if self.per_channel and not isinstance(self.fill, tuple):
            raise ValueError("per_channel needs a fill in numbers, such as fill=0.")
        if self.per_channel and (self.occlude or self.erase_masks):
            raise ValueError("per_channel hides no whole pixel. Leave out occlude and erase_masks.")

    def draw(self, rng: Rng, view: View) -> Drawn:
        seed, amount = params.new_seed(rng), params.uniform(rng, self.amount)
        if self.per_channel:
            takes = (np.uint8, np.float32)
            return Kernel(drop_values, takes=takes, seed=seed, amount=amount, fill=self.fill)
        return self._erase(rng, scattered(seed, view.size, amount))
