"""Crops and padding. All of these copy pixels exactly."""

from collections.abc import Sequence
from typing import Literal, TypeAlias, TypeVar

import numpy as np

from augpipe.core import columns, params
from augpipe.core.base_transform import Drawn
from augpipe.core.matrix import translation
from augpipe.core.params import Border, Param, Rng, Size, Span, WholeSpan
from augpipe.core.spec import Dim, Shape, Spec
from augpipe.core.steps import Warp
from augpipe.core.view import View
from augpipe.engine.transform import Reframing
from augpipe.geometry import sizes
from augpipe.transforms.kernels.labeled import largest_class_fraction, require_class_mask

_REDRAWS = 10

_Side = TypeVar("_Side", int, Dim)
Padding: TypeAlias = Param[int | Sequence[int | Sequence[int]], tuple[int, int, int, int]]
Anchor: TypeAlias = Literal["center", "top_left", "top_right", "bottom_left", "bottom_right"]
Position: TypeAlias = Literal[Anchor, "random"]


def window(top: int, left: int, size: tuple[int, int], border: Border = "constant") -> Warp:
    """The step that crops the window of `size` at `top`, `left`. It may extend past the image."""
    return Warp(translation(-left, -top), size, border=border)


def offset(position: str, spare_height: int, spare_width: int, rng: Rng) -> tuple[int, int]:
    if position == "random":
        return params.between(rng, 0, spare_height), params.between(rng, 0, spare_width)
    return sizes.anchored(position, (spare_height, spare_width))


def check_fits(crop: Sequence[int], height: Dim, width: Dim, remedy: str = "") -> None:
    fits = (height is None or height >= crop[0]) & (width is None or width >= crop[1])
    if not columns.every(fits):
        height, width = columns.at((height, width), int(np.argmin(fits)))
        raise ValueError(
            f"the crop needs {crop[0]}x{crop[1]} pixels, but the image is {height}x{width}. "
            f"{remedy or 'Put PadTo or a resize before it.'}"
        )


def may_lack(size: Sequence[int], extent: Shape) -> bool:
    """Whether some side of `extent`, which is None if it is not known, may be below `size`."""
    return any((side or 1) < wanted for side, wanted in zip(extent, size, strict=True))


def may_grow(size: Sequence[int], multiple: Sequence[int], extent: Shape) -> bool:
    """Whether padding to `size`, and then to a `multiple`, may add to `extent`."""
    uneven = ((side or 1) % step for side, step in zip(extent, multiple, strict=True))
    return may_lack(size, extent) or any(uneven)


def _read_padding(value: object) -> tuple[int, ...]:
    sides = list(value) if params.is_sequence(value) else [value, value]
    if len(sides) == 2:
        sides = [
            end for side in sides for end in (side if params.is_sequence(side) else [side] * 2)
        ]
    if len(sides) != 4:
        raise ValueError(
            f"must be an int, (vertical, horizontal) or (top, bottom, left, right), got {value!r}."
        )
    return tuple(params.read_number(side, 0, whole=True) for side in sides)


def _grown(padding: Sequence[int], height: _Side, width: _Side) -> tuple[_Side, _Side]:
    top, bottom, left, right = padding
    return (
        None if height is None else height + top + bottom,
        None if width is None else width + left + right,
    )


class Crop(Reframing):
    """Crop a fixed window.

    Args:
        top: First row, in pixels.
        left: First column, in pixels.
        height: Height in pixels.
        width: Width in pixels.
        p: Probability of applying the transform.

    Example: `Crop(2, 4, 24, 20)`
    """

    top: int = params.number(low=0, whole=True)
    left: int = params.number(low=0, whole=True)
    height: int = params.number(low=1, whole=True)
    width: int = params.number(low=1, whole=True)

    uses_rng = False
    draws_columns = True

    def output_size(self, height: Dim, width: Dim) -> tuple[int, int]:
        check_fits((self.top + self.height, self.left + self.width), height, width)
        return self.height, self.width

    def draw(self, rng: Rng, view: View) -> Drawn:
        return window(self.top, self.left, self.output_size(*view.size))


class CenterCrop(Reframing):
    """Crop the center of the image, or one of its corners.

    Args:
        size: (height, width) in pixels, or one int for a square.
        position: "center", "top_left", "top_right", "bottom_left" or "bottom_right".
        rounding: If an odd number of pixels is cut off, the start is rounded "down", or to an
            "even" pixel as in torchvision.
        p: Probability of applying the transform.

    Example: `CenterCrop(24)`
    """

    size: Size = params.size()
    position: Anchor = params.choice(default="center", kw_only=True)
    rounding: Literal["down", "even"] = params.choice(default="down", kw_only=True)

    uses_rng = False
    draws_columns = True

    def output_size(self, height: Dim, width: Dim) -> tuple[int, int]:
        check_fits(self.size, height, width)
        return self.size

    def draw(self, rng: Rng, view: View) -> Drawn:
        height, width = self.output_size(*view.size)
        spare = view.height - height, view.width - width
        return window(*sizes.anchored(self.position, spare, self.rounding), self.size)


class RandomCrop(Reframing):
    """Crop a window of a fixed size at a random position.

    Args:
        size: (height, width) in pixels, or one int for a square.
        padding: Pixels to add first: an int, (vertical, horizontal) or (top, bottom, left, right).
        pad_if_needed: Whether an image that is still too small is placed at random in a padded
            output.
        max_class_fraction: The position is drawn again, up to ten times, while one class fills more
            than this fraction of the cropped mask (MMSegmentation's `cat_max_ratio`). Padding and
            the mask's `fill` are not counted, but 0 is always a class.
        border: Padding mode: "constant", "reflect", "mirror", "replicate" or "wrap".
        p: Probability of applying the transform.

    Example: `RandomCrop(24, padding=4)`
    """

    size: Size = params.size()
    padding: Padding = params.custom(_read_padding, default=0, kw_only=True)
    pad_if_needed: bool = params.flag(default=False)
    border: Border = params.choice(default="constant", kw_only=True)
    max_class_fraction: float | None = params.number(default=None, low=0, high=1, kw_only=True)

    @property
    def draws_columns(self) -> bool:  # type: ignore[override]
        return self.max_class_fraction is None

    def output_spec(self, spec: Spec) -> Spec:
        if self.max_class_fraction is not None:
            require_class_mask(spec)
        return super().output_spec(spec)

    def output_size(self, height: Dim, width: Dim) -> tuple[int, int]:
        if not self.pad_if_needed:
            remedy = "Pass pad_if_needed=True, or resize first."
            check_fits(self.size, *_grown(self.padding, height, width), remedy)
        return self.size

    def may_overhang(self, spec: Spec) -> bool:
        return any(self.padding) or (self.pad_if_needed and may_lack(self.size, spec.size))

    def draw(self, rng: Rng, view: View) -> Drawn:
        top, left = self._corner(rng, view)
        if self.max_class_fraction is not None:
            for _ in range(_REDRAWS):
                if self._class_fraction(view, top, left) <= self.max_class_fraction:
                    break
                top, left = self._corner(rng, view)
        return window(top, left, self.size, self.border)

    def _class_fraction(self, view: View, top: int, left: int) -> float:
        mask, (height, width) = view.mask, self.size
        assert mask is not None
        top, left = top - top % view.grid, left - left % view.grid
        shown = mask[
            ..., max(top, 0) : max(top + height, 0), max(left, 0) : max(left + width, 0), :
        ]
        ignore = [value for value in view.background_values(()) if np.any(value)]
        return largest_class_fraction(shown, ignore) if shown.size else 1

    def _corner(self, rng: Rng, view: View) -> tuple[int, int]:
        height, width = self.output_size(*view.size)
        padded_height, padded_width = _grown(self.padding, *view.size)
        down, across = padded_height - height, padded_width - width
        top = params.between(rng, columns.least(down, 0), columns.most(down, 0)) - self.padding[0]
        left = (
            params.between(rng, columns.least(across, 0), columns.most(across, 0)) - self.padding[2]
        )
        return top, left


class RandomSizeCrop(Reframing):
    """Crop a window of random size at a random position, as DETR does.

    Args:
        sides: The height, and independently the width, in pixels. Neither exceeds the image's. A
            range to draw from, or a fixed number.
        p: Probability of applying the transform.

    Example: `RandomSizeCrop((16, 32))`
    """

    sides: WholeSpan = params.span(low=1, high=params.LONGEST, whole=True)

    draws_columns = True

    def output_size(self, height: Dim, width: Dim) -> tuple[Dim, Dim]:
        return None, None

    def draw(self, rng: Rng, view: View) -> Drawn:
        height, width = (
            params.between(rng, *(columns.least(end, side) for end in self.sides))
            for side in view.size
        )
        top, left = offset("random", view.height - height, view.width - width, rng)
        return window(top, left, (height, width))


class CropBorders(Reframing):
    """Crop a random fraction off each side of the image.

    Each argument is a range to draw from independently, or a fixed number.

    Args:
        top: Fraction of the height.
        bottom: Fraction of the height.
        left: Fraction of the width.
        right: Fraction of the width.
        p: Probability of applying the transform.

    Example: `CropBorders(top=(0, 0.2), bottom=(0, 0.2), left=(0, 0.2), right=(0, 0.2))`
    """

    top: Span = params.span(default=0, low=0, high=1)
    bottom: Span = params.span(default=0, low=0, high=1)
    left: Span = params.span(default=0, low=0, high=1)
    right: Span = params.span(default=0, low=0, high=1)

    uses_rng = False
    draws_columns = True

    def _validate(self) -> None:
        if max(self.top[1] + self.bottom[1], self.left[1] + self.right[1]) >= 1:
            raise ValueError("opposite sides must add up to less than 1, or nothing is left.")

    def output_size(self, height: Dim, width: Dim) -> tuple[Dim, Dim]:
        return _trimmed(height, self.top, self.bottom), _trimmed(width, self.left, self.right)

    def draw(self, rng: Rng, view: View) -> Drawn:
        top, bottom = (
            columns.whole(params.uniform(rng, s) * view.height) for s in (self.top, self.bottom)
        )
        left, right = (
            columns.whole(params.uniform(rng, s) * view.width) for s in (self.left, self.right)
        )
        return window(top, left, (view.height - top - bottom, view.width - left - right))


def _trimmed(side: Dim, first: Sequence[float], second: Sequence[float]) -> Dim:
    least, most = (side and side - int(first[i] * side) - int(second[i] * side) for i in (0, 1))
    return least if least == most else None


class Pad(Reframing):
    """Pad the image on all sides.

    Args:
        padding: Pixels to add: an int, (vertical, horizontal) or (top, bottom, left, right).
        border: Padding mode: "constant", "reflect", "mirror", "replicate" or "wrap".
        p: Probability of applying the transform.

    Example: `Pad(4)`
    """

    padding: Padding = params.custom(_read_padding)
    border: Border = params.choice(default="constant", kw_only=True)

    uses_rng = False
    draws_columns = True

    def output_size(self, height: Dim, width: Dim) -> tuple[Dim, Dim]:
        return _grown(self.padding, height, width)

    def may_overhang(self, spec: Spec) -> bool:
        return any(self.padding)

    def draw(self, rng: Rng, view: View) -> Drawn:
        top, _, left, _ = self.padding
        return window(-top, -left, _grown(self.padding, *view.size), self.border)


class PadTo(Reframing):
    """Pad the image to a minimum size, and then up to a multiple. Nothing is cropped.

    Args:
        size: Minimum (height, width) in pixels, or one int for a square.
        multiple: Each side becomes a multiple of this: one int, or (height, width).
        position: Where the image lies: "center", a corner such as "top_left", or "random".
        border: Padding mode: "constant", "reflect", "mirror", "replicate" or "wrap".
        p: Probability of applying the transform.

    Example: `PadTo(64)`
    """

    size: Size = params.size(default=1)
    multiple: Size = params.size(default=1, kw_only=True)
    position: Position = params.choice(default="center", kw_only=True)
    border: Border = params.choice(default="constant", kw_only=True)

    uses_rng = False
    draws_columns = True

    def output_size(self, height: _Side, width: _Side) -> tuple[_Side, _Side]:
        sides = zip((height, width), self.size, self.multiple, strict=True)
        height, width = (
            None if side is None else sizes.padded_side(side, least, step)
            for side, least, step in sides
        )
        return height, width

    def may_overhang(self, spec: Spec) -> bool:
        return may_grow(self.size, self.multiple, spec.size)

    def draw(self, rng: Rng, view: View) -> Drawn:
        height, width = self.output_size(*view.size)
        top, left = offset(self.position, height - view.height, width - view.width, rng)
        return window(-top, -left, (height, width), self.border)

    def is_stochastic(self) -> bool:
        return self.position == "random" or super().is_stochastic()


class ZoomOut(Reframing):
    """Place the image at a random position on a larger canvas of random size, as SSD does.

    Args:
        scale: Sides of the canvas, as a multiple of the image's. A range to draw from, or a fixed
            number.
        border: Padding mode: "constant", "reflect", "mirror", "replicate" or "wrap".
        p: Probability of applying the transform.

    Example: `ZoomOut((1.5, 2))`
    """

    scale: Span = params.span(default=(1, 4), low=1, high=params.LONGEST)
    border: Border = params.choice(default="constant", kw_only=True)

    draws_columns = True

    def output_size(self, height: Dim, width: Dim) -> tuple[Dim, Dim]:
        low, high = self.scale
        if low != high:
            return None, None
        return height and round(height * low), width and round(width * low)

    def may_overhang(self, spec: Spec) -> bool:
        return self.scale[1] > 1

    def draw(self, rng: Rng, view: View) -> Drawn:
        scale = params.uniform(rng, self.scale)
        height, width = (columns.rounded(side * scale) for side in view.size)
        top, left = offset("random", height - view.height, width - view.width, rng)
        return window(-top, -left, (height, width), self.border)
