"""Fields whose size is a multiple or a fraction of the image's."""

import copy
import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from augpipe.core import columns, params
from augpipe.core import matrix as mx
from augpipe.core.buffers import Array
from augpipe.core.columns import Rows
from augpipe.core.errors import MIRROR_AT_SCALE, Refusal, located
from augpipe.core.limits import check_growth
from augpipe.core.spec import Field, Shape, Spec
from augpipe.core.steps import Displace, Erase, Frames, Step, Warp
from augpipe.core.target import Event, Output, PlaneKind
from augpipe.geometry.tiles import Tiles
from augpipe.render.image_batch import ImageBatch
from augpipe.render.opencv import resample
from augpipe.targets.pixels.base import Pixels
from augpipe.targets.target import Place
from augpipe.targets.track import (
    Extent,
    Inlet,
    Kept,
    Mix,
    Outlet,
    RasterTrack,
    Sketch,
    Track,
    Values,
)

_FINEST = 1024


def read_scale(value: object) -> float:
    scale = params.read_number(value, 1 / _FINEST, _FINEST)
    exact = Fraction(scale).limit_denominator(_FINEST)
    if abs(exact - scale) > 1e-6 * scale:
        raise ValueError(f"must be a simple ratio such as 4, 1.5 or 1 / 3, got {value!r}.")
    return int(exact) if exact.denominator == 1 else float(exact)


def ratio(scale: float) -> Fraction | int:
    return 1 if scale == 1 else Fraction(scale).limit_denominator(_FINEST)


class ScaledTrack(RasterTrack):
    """Wraps a track, and converts each step to its scale. The engine sees the image's size."""

    def __init__(self, inlet: Inlet, values: Values, extent: Extent) -> None:
        self.field, self.scale = inlet.field, inlet.field.target.size_ratio
        self.inner = inlet.field.target_as(Pixels).track_class(inlet, values, extent)
        own, self.rotated = self.inner.extents, self.inner.rotated
        self.extents = (
            [_unscaled(each, self.scale) for each in own]
            if isinstance(own, list)
            else _unscaled(own, self.scale)
        )
        self.uneven: dict[int, Extent] = {}
        """The image's size, for rows where that is not a whole number of this field's pixels."""

    @property
    def rasters(self) -> ImageBatch:  # type: ignore[override]
        return self.inner.rasters

    def move(self, step: Warp, rows: Rows) -> None:
        whole = columns.every(_is_whole(step.size, self.scale))
        if isinstance(rows, int):
            if size := self.uneven.pop(rows, None):
                if not mx.fits(mx.bounds(mx.inverse(step.matrix), mx.frame(step.size)), size):
                    self._check_border(step, size)
                self._trim(step, size, rows)
            if not whole:
                self.uneven[rows] = step.size
        elif self.uneven or not whole:
            for row, own in zip(rows.tolist(), step.split_rows(len(rows)), strict=True):
                self.move(own, row)
            return
        step = _at_scale(step, self.scale)
        if self.scale > 1:
            self._check_limit(step)
        self.inner.move(step, rows)

    def _check_limit(self, step: Warp) -> None:
        came = self.inner.extents
        source = max(came, key=math.prod) if type(came) is list else came
        height, width = columns.at(step.size, int(np.argmax(step.size[0] * step.size[1])))
        try:
            check_growth((height, width, 1), (*source[-2:], 1))
        except ValueError as error:
            raise located(error, self.field.name, step.origin) from None

    def _check_border(self, step: Warp | Displace, size: Extent) -> None:
        """Refuse a repeating border, where `size` is not a whole number of this field's pixels."""
        if step.border in ("reflect", "mirror", "wrap"):
            raise Refusal(
                f"{step.origin} on {self.field.name}: the image is {size[0]}x{size[1]} by then, "
                f"which at scale={float(self.scale):g} is no whole number of pixels, so the "
                f"repeats of border={step.border!r} would not line up. Use border='constant' or "
                f"'replicate', or keep the sides multiples of {self.scale.denominator}."
            )

    def _trim(self, step: Warp, size: Extent, row: int) -> None:
        """Before padding, drop a last row or column whose center is outside the image of `size`."""
        a, b, x, d, e, y, g, h, _ = step.matrix
        if (a, b, d, e, g, h) == (1, 0, 0, 1, 0, 0):
            height, width = (
                max(math.ceil(side * self.scale - Fraction(end > side + shift, 2)), 1)
                for side, shift, end in zip(size, (y, x), step.size, strict=True)
            )
            self.inner.move(Warp(mx.translation(0, 0), (height, width)), row)

    def distort(self, step: Displace, row: int) -> None:
        if size := self.uneven.get(row):
            self._check_border(step, size)
        self.inner.distort(_at_scale(step, self.scale), row)

    def reslice(self, step: Step, row: int) -> None:
        self.inner.reslice(_at_scale(step, self.scale), row)

    def erase(self, step: Erase, rows: Rows) -> None:
        self.inner.erase(_at_scale(step, self.scale), rows)

    def take(self, rows: Sequence[int], extent: Extent) -> Self:
        twin = copy.copy(self)
        twin.uneven = {new: self.uneven[old] for new, old in enumerate(rows) if old in self.uneven}
        twin.inner = self.inner.take(rows, scaled_extent(extent, self.scale))
        return twin

    def merge(self, other: Self, mix: Mix, extent: Extent) -> None:
        if mix.corners is not None:
            mix = mix._replace(corners=[scaled_extent(each, self.scale) for each in mix.corners])
        if mix.regions is not None:
            mix = mix._replace(regions=[_stretched(each, self.scale) for each in mix.regions])
        self.inner.merge(other.inner, mix, scaled_extent(extent, self.scale))

    def close(self, outlet: Outlet, extent: Extent, kept: Kept | None) -> Output:
        if not columns.every(whole := _is_whole(extent, self.scale)):
            self.field.target.check_output_size(
                self.field, columns.at(extent[-2:], int(np.argmin(whole)))
            )
        return self.inner.close(outlet, scaled_extent(extent, self.scale), kept)

    def at_image_size(self, pixels: Array, size: tuple[int, int]) -> Array:
        return _stretched(pixels, 1 / Fraction(self.scale), size, axis=pixels.ndim - 3)

    def mask(self, row: int) -> Array | None:
        return self.inner.mask(row)

    def sketch(self, row: int, size: tuple[int, int]) -> Sketch:
        """The inner track's sketch, whose rasters have the field's own size."""
        height, width = scaled_extent(size, self.scale)
        return self.inner.sketch(row, (height, width))


class Scalable(Pixels, PlaneKind, init=False):
    """A kind of pixels that need not have the image's resolution."""

    scale: float = params.custom(read_scale, default=1, kw_only=True)

    takes_scale = True

    @cached_property
    def size_ratio(self) -> Fraction | int:
        return ratio(self.scale)

    def track_opener(self) -> type[Track]:
        return self.track_class if self.scale == 1 else ScaledTrack

    def describe_field(
        self, field: Field, shape: Shape, spec: Spec, place: Place
    ) -> tuple[Field, Spec]:
        lead = len(spec.frames) + 2
        if self.scale != 1 and len(shape) >= lead:
            shape = (*_unscaled(shape[:lead], self.size_ratio), *shape[lead:])
        return super().describe_field(field, shape, spec, place)

    def check_event(self, event: Event, field: Field, spec: Spec) -> None:
        if self.scale != 1 and event in (Event.SHIFT_DEPTH, Event.ROTATE_DEPTH):
            raise ValueError(
                f"scale={self.scale} is for the height and the width, so it cannot follow "
                f"{event.value}. Resize the field to the volume first."
            )
        if self.size_ratio.denominator > 1 and event is Event.PASTE:
            raise ValueError(
                f"at scale={self.scale} the pasted edges would cut through its pixels. Give it "
                "scale 1, and the other fields a whole scale."
            )
        super().check_event(event, field, spec)

    def check_output_size(self, field: Field, size: Shape) -> None:
        grid = self.size_ratio.denominator
        if any(side and side % grid for side in size):
            raise Refusal(
                f"{field.name}: the image ends at {size[0]}x{size[1]}, which at "
                f"scale={self.scale} is no whole number of pixels. End at a multiple of {grid}, "
                f"as with PadTo(multiple={grid})."
            )

    def invert_value(
        self, value: ArrayLike, steps: Sequence[Step], extent: tuple[int, ...]
    ) -> Array:
        if self.scale != 1:
            steps = [_at_scale(step, self.size_ratio) for step in steps]
        return super().invert_value(value, steps, scaled_extent(extent, self.size_ratio))


def scaled_extent(extent: Extent, scale: Fraction | int) -> Extent:
    """`extent` at `scale`. Between two steps a side may be fractional, and is rounded up."""
    return (
        *extent[:-2],
        *(-(-side * scale.numerator // scale.denominator) for side in extent[-2:]),
    )


def _unscaled(extent: Extent, scale: Fraction | int) -> Extent:
    if any(side and side % scale.numerator for side in extent[-2:]):
        raise ValueError(
            f"its size is {extent[-2]}x{extent[-1]}, which is not scale={float(scale):g} times a "
            f"whole number of pixels. Crop it to a multiple of {scale.numerator}."
        )
    return (*extent[:-2], *(side and int(side / scale) for side in extent[-2:]))


def _is_whole(extent: Extent, scale: Fraction | int) -> bool | Array:
    return (extent[-2] % scale.denominator == 0) & (extent[-1] % scale.denominator == 0)


def _at_scale(step: Any, scale: Fraction | int) -> Any:
    """The same step in the pixels of a field at `scale`."""
    up, down, step = scale.numerator, scale.denominator, copy.copy(step)
    if getattr(step, "border", None) == "mirror":
        raise ValueError(MIRROR_AT_SCALE)
    if isinstance(step, Warp):
        a, b, c, d, e, f, g, h, i = step.matrix
        resizes = not columns.every(_is_whole(step.size, scale)) and not any((b, c, d, f, g, h))
        if resizes and (a, e) != (1, 1):
            step.border = "replicate"  # The last pixel reaches a little past the image.
        step.matrix = (a, b, c * up / down, d, e, f * up / down, g * down / up, h * down / up, i)
        step.size = scaled_extent(step.size, scale)
    elif isinstance(step, Displace) and isinstance(step.tiles, Tiles):
        origin, step = step.origin, Displace.of_tiles(_tiles_at(step.tiles, scale))
        step.origin = origin
    elif isinstance(step, Displace):
        step.offsets = _offsets(step, scale) * np.float32(up / down)
    elif isinstance(step, Erase) and isinstance(step.holes, np.ndarray):
        step.holes = _stretched(step.holes, scale)
    elif isinstance(step, Erase):
        step.holes = [
            tuple(columns.rounded(side * up / down) for side in region) for region in step.holes
        ]
    elif not isinstance(step, Frames):
        raise ValueError(f"a field with a scale cannot follow a {type(step).__name__} step.")
    return step


def _tiles_at(tiles: Tiles, scale: Fraction | int) -> Tiles:
    if not _is_whole(tiles.tile, scale):
        raise ValueError(
            f"tiles of {tiles.tile[0]}x{tiles.tile[1]} would cut through the pixels of a field at "
            f"scale={float(scale):g}. Record the trace on a sample that has this field."
        )
    (rows, across), (height, width) = (scaled_extent(s, scale) for s in (tiles.size, tiles.tile))
    return Tiles((rows, across), tiles.grid, (height, width), tiles.order)


def _offsets(step: Displace, scale: Fraction | int) -> Array:
    height, width = scaled_extent(step.offsets.shape[:2], scale)
    back = mx.scaling(float(1 / scale), float(1 / scale))
    fill = np.zeros(2, np.float32)
    return resample.warp(step.offsets, back, (height, width), "linear", "replicate", fill)


def _stretched(
    values: Array, scale: Fraction | int, size: Sequence[int] | None = None, axis: int = 0
) -> Array:
    """A nearest-neighbor resize by `scale`, along `axis` and the next."""
    sides = values.shape[axis : axis + 2]
    for at, length in enumerate(size or scaled_extent(sides, scale)):
        places = (2 * np.arange(length) + 1) * scale.denominator // (2 * scale.numerator)
        values = values.take(places, axis + at, mode="clip")
    return values
