"""Steps: what a transform's draw asks the engine to do. A step holds no randomness."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from augpipe.core import columns
from augpipe.core.buffers import Array
from augpipe.core.matrix import Matrix, Rect, as_matrix
from augpipe.core.params import Border, Interpolation
from augpipe.core.spec import Path


class Step:
    origin: str = "a step"
    """The name of the transform that drew it."""
    only: tuple[Path, ...] | None = None
    """The paths of the images that it is for, if it is not for the whole sample."""

    @property
    def mirrors(self) -> bool:
        """For a step that reslices: whether it mirrors the volume."""
        return False

    def extent_after(self, extent: tuple[int, ...]) -> tuple[int, ...]:
        """For a step that reslices: the depth, height and width of its output."""
        raise TypeError(f"{type(self).__name__} is no step that augpipe knows.")

    def split_rows(self, count: int) -> list[Self]:
        """Split a step that was drawn for `count` samples into one step for each."""
        states = columns.split(vars(self), count)
        if states is None:
            return [self] * count
        steps = [object.__new__(type(self)) for _ in states]
        for step, state in zip(steps, states, strict=True):
            step.__dict__ = state
        return steps

    def __repr__(self) -> str:
        shown = {**vars(self), **vars(self).get("params", {})}
        hidden = ("origin", "params", "takes", "misplaces", "needs_white", "shortcut", "tiles")
        parts = (
            f"{name}={_brief(value)}"
            for name, value in shown.items()
            if name not in hidden and value is not None
        )
        return f"{type(self).__name__}({', '.join(parts)})"


class Warp(Step):
    """A step that moves the image and all its labels by an affine or perspective matrix.

    Args:
        matrix: 2x3 or 3x3. It maps an input point (x, y) to the output, in pixels. Pixel `i` covers
            `[i, i+1)`.
        size: Output (height, width) in pixels. None keeps the size.
        interpolation: "nearest", "linear", "cubic", "lanczos" or "area". Masks use "nearest".
        border: Padding mode: "constant", "reflect", "mirror", "replicate" or "wrap".
        antialias: Whether to average the pixels when shrinking, as Pillow does.
    """

    def __init__(
        self,
        matrix: ArrayLike | Matrix,
        size: tuple[int, int] | None = None,
        *,
        interpolation: Interpolation = "linear",
        border: Border = "constant",
        antialias: bool = True,
    ) -> None:
        self.matrix = matrix if type(matrix) is tuple and len(matrix) == 9 else as_matrix(matrix)
        self.size: Any = size
        self.interpolation = interpolation
        self.border = border
        self.antialias = antialias


class Tiling(Protocol):
    """A rearrangement of an image's tiles. `geometry/tiles.py` implements it."""

    def copy(self, pixels: Array) -> Array: ...
    def offsets(self) -> Array: ...
    def follow(self, points: Array) -> Array: ...
    def follow_polygons(self, shapes: Array, compile: bool) -> tuple[Array, Array]: ...


class Displace(Step):
    """A step that distorts the image and all its labels by a displacement field.

    Args:
        offsets: `[H,W,2]` of (x, y) in pixels. The output at `p` shows the input at
            `p + offsets[p]`.
        interpolation: "nearest", "linear", "cubic", "lanczos" or "area". Masks use "nearest".
        border: Padding mode: "constant", "reflect", "mirror", "replicate" or "wrap".
    """

    shortcut: Callable[[Array], Array] | None = None
    """A faster way to the same pixels `[..., H, W, C]`, for a field that only copies them."""
    tiles: Tiling | None = None
    """Set if the field only rearranges tiles, which points can follow exactly."""

    def __init__(
        self,
        offsets: ArrayLike,
        *,
        interpolation: Interpolation = "linear",
        border: Border = "constant",
    ) -> None:
        self.offsets = np.ascontiguousarray(offsets, np.float32)
        self.interpolation = interpolation
        self.border = border

    @classmethod
    def of_tiles(cls, tiles: Tiling) -> "Displace":
        step = cls.__new__(cls)
        step.interpolation, step.border = "nearest", "constant"
        step.tiles, step.shortcut = tiles, tiles.copy
        return step

    @cached_property
    def offsets(self) -> Array:
        """For tiles, they are computed only if some field cannot simply be copied."""
        assert self.tiles is not None
        return self.tiles.offsets()


class Placement(NamedTuple):
    """A move along a volume's depth: `z` goes to `scale * z + shift`, as in a `Warp`."""

    scale: float
    shift: float
    border: str = "constant"
    interpolation: str = "linear"
    antialias: bool = True


@dataclass(repr=False, eq=False)
class Frames(Step):
    """Choose frames or slices. -1 is a frame of fill; a fraction lies between two frames."""

    indices: Array
    placement: Placement | None = None
    """The same choice as a move along the depth, if it is one. That can be merged and inverted."""

    @property
    def mirrors(self) -> bool:
        return self.placement is not None and self.placement.scale < 0

    def extent_after(self, extent: tuple[int, ...]) -> tuple[int, ...]:
        return (len(self.indices), *extent[1:])


@dataclass(repr=False, eq=False)
class SwapDepth(Step):
    """Exchange a volume's depth with its height (`axis=1`) or its width (`axis=2`)."""

    axis: int

    @property
    def mirrors(self) -> bool:
        return True

    def extent_after(self, extent: tuple[int, ...]) -> tuple[int, ...]:
        depth, height, width = extent
        return (height, depth, width) if self.axis == 1 else (width, height, depth)


@dataclass(repr=False, eq=False)
class KeepCenters(Step):
    """Drop the boxes whose center is outside `rect` (left, top, right, bottom)."""

    rect: Rect


class Pointwise(Step):
    """A step that recolors each pixel by itself. It applies to images only."""

    needs_white = True
    """Whether its result depends on the image's value range."""


class Curve(Pointwise):
    """A step that maps every value of the images through a function. The result is clipped.

    Args:
        fn: `fn(values, **params)` must treat each value independently. `values` are floats
            `[...,C]` with black at 0 and white at 1, or `[...,1]` standing for every channel.
        **params: Passed to `fn`.
    """

    shortcut: Callable[[Array], Array] | None = None
    """A function that gives the same result on uint8 pixels, faster than a lookup table."""

    def __init__(self, fn: Callable[..., Array], /, **params: object) -> None:
        self.fn = fn
        self.params: dict[str, Any] = params


@dataclass(repr=False, eq=False)
class Gain(Pointwise):
    """The curve `value * factor + bias`, which has a faster kernel than a table."""

    factor: float
    bias: float = 0.0


class ColorMatrix(Pointwise):
    """A step that mixes the channels: `matrix @ color + offset`, on values in 0..1, clipped.

    Args:
        matrix: `[C,C]`. A 3x3 matrix also applies to a grayscale image, which gets the gray of the
            result.
        offset: One number or one for each channel, as a fraction of the value range.
    """

    def __init__(self, matrix: ArrayLike, offset: ArrayLike = 0.0) -> None:
        self.matrix = np.asarray(matrix, np.float64)
        self.offset = offset

    @property
    def needs_white(self) -> bool:  # type: ignore[override]
        """False for a weighted average of the channels, which is the same in any value range."""
        averages = (self.matrix >= 0).all() and np.allclose(self.matrix.sum(axis=-1), 1)
        return not averages or bool(np.any(self.offset))


class Measured(Pointwise):
    """The step that `fn(pixels, white, **params)` returns for the image after the earlier steps.

    `pixels` is `[H, W, C]` without alpha, from 0 to `white`. A clip comes as one tall image.
    """

    def __init__(self, fn: Callable[..., Pointwise], /, **params: object) -> None:
        self.fn = fn
        self.params: dict[str, Any] = params


@dataclass(repr=False, eq=False)
class Convert(Pointwise):
    """Change to the full range of `dtype`, or with a `mean` to `(unit - mean) / std`."""

    dtype: np.dtype
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None


OWN_RANGE: tuple[DTypeLike, ...] = ()
"""As a `Kernel`'s `takes`: the image on its own range, in a dtype that OpenCV filters, without NaN.

The result is converted back, and gets the image's missing values again.
"""


class Kernel(Step):
    """A step that replaces each image by a function of it, with the same shape and dtype.

    Args:
        fn: `fn(pixels, **params)`. `pixels` is `[H,W,C]` without alpha, and must not be written to.
        takes: The dtypes that `fn` accepts, each on its usual range (0..255, 0..65535, 0..1). Other
            images are converted there and back, and the result is clipped. None passes the image as
            it is, on any range, which suits a filter that only averages.
        **params: Passed to `fn`.
    """

    misplaces = False
    """Whether it moves the image's content in a way that no other field can follow."""

    def __init__(
        self,
        fn: Callable[..., Array],
        /,
        takes: Sequence[DTypeLike] | None = (np.float32,),
        **params: object,
    ) -> None:
        self.fn = fn
        self.takes = takes
        self.params: dict[str, Any] = params


@dataclass(repr=False, eq=False)
class Function(Step):
    """Replace each image, including alpha, by `fn(pixels)`, which may change shape and dtype."""

    fn: Callable[[Array], Array]


@dataclass(repr=False, eq=False)
class Erase(Step):
    """A step that erases regions of the image, as in `Erase([(0, 0, 8, 8)], fill=0.5)`.

    Args:
        holes: The regions: rectangles (top, left, bottom, right) in pixels, or a bool mask `[H,W]`.
        fill: A number or a color in 0..1, "mean", "noise", or None for the image's own `fill`.
            After `Normalize`, numbers are written as they are.
        occlude: Whether erased regions lower the visibility of boxes and hide keypoints.
        masks: Whether masks and heatmaps get their own `fill` in the erased regions.
        seed: An int for `fill="noise"`.
        depths: In a volume, the (front, back) of each rectangle, in slices.
    """

    holes: Any
    fill: Any = None
    occlude: bool = True
    masks: bool = False
    seed: int | None = None
    depths: Sequence[tuple[int, int]] | None = None

    def checked(self, extent: tuple[int, ...]) -> "Erase":
        """Check the `holes` and `fill` that a user gave, and convert them to the engine's form."""
        holes, fill, size = np.asarray(self.holes), self.fill, extent[-2:]
        if holes.dtype == bool and holes.shape == size:
            given: Array | list[tuple[int, ...]] = holes
        elif not holes.size and holes.ndim == 1:
            given = []
        elif holes.shape[1:] == (4,) and holes.dtype.kind in "iuf" and (abs(holes) < 2**31).all():
            given = list(map(tuple, np.rint(holes).astype(int).tolist()))
        else:
            raise ValueError(
                "the holes of an Erase are a list of (top, left, bottom, right), or a bool mask "
                f"{size}. Got {holes.dtype} {holes.shape}."
            )
        if self.depths is not None and (
            len(extent) < 3 or given is holes or np.shape(self.depths) != (len(given), 2)
        ):
            raise ValueError(
                "the depths of an Erase are one (front, back) for each rectangle in a volume or a "
                f"clip. Got {self.depths!r} for an image of {extent}."
            )
        if isinstance(fill, str) and fill not in ("mean", "noise"):
            raise ValueError(f'the fill of an Erase is "mean", "noise" or numbers, got {fill!r}.')
        if isinstance(fill, str) and fill == "noise" and self.seed is None:
            raise ValueError('an Erase with fill="noise" needs seed=int(rng.integers(2**63)).')
        if not isinstance(fill, str | None):
            fill = tuple(np.ravel(fill).astype(float).tolist())
            if not fill or not all(abs(value) <= 10 for value in fill):
                raise ValueError(f"the fill of an Erase is on 0..1 values, got {self.fill!r}.")
        depths = self.depths
        if depths is not None:
            depths = list(map(tuple, np.rint(np.clip(depths, 0, extent[0])).astype(int).tolist()))
        return replace(self, holes=given, fill=fill, depths=depths)

    def covered(self, size: tuple[int, int]) -> Array:
        if isinstance(self.holes, np.ndarray):
            return self.holes
        mask = np.zeros(size, bool)
        for top, left, bottom, right in self.holes:
            mask[max(top, 0) : max(bottom, 0), max(left, 0) : max(right, 0)] = True
        return mask


def _brief(value: object) -> str:
    if isinstance(value, np.ndarray):
        return _brief(value.tolist()) if value.size <= 12 else f"<array {value.shape}>"
    if isinstance(value, tuple | list):
        return f"({', '.join(map(_brief, value[:12]))}{', ...' * (len(value) > 12)})"
    if isinstance(value, float | np.floating):
        return f"{value + 0.0:.4g}"
    return getattr(value, "__name__", str(value)).lstrip("_")
