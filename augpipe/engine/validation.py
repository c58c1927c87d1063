"""Checking that steps are valid, and that a transform does what it declares."""

import copy
import math
from collections.abc import Callable

import numpy as np

from augpipe.core import columns
from augpipe.core import matrix as mx
from augpipe.core.base_transform import BaseTransform
from augpipe.core.buffers import Array
from augpipe.core.limits import check_growth, limits
from augpipe.core.steps import ColorMatrix, Displace, Step, Warp
from augpipe.render.opencv.resample import BORDERS, INTERPOLATIONS
from augpipe.targets.track import Extent


def checked_warp(step: Warp, size: Extent) -> Warp:
    """Check a warp of an image of `size`, and return it with its output size as whole numbers.

    The limit on pixels is checked for one frame only. A whole clip is checked when it is rendered.
    """
    if step.size is None:
        # A transform may return the same step for images of many sizes.
        step = copy.copy(step)
        step.size = size
    elif step.size is not size:
        height, width = step.size
        if type(height) is not int or type(width) is not int or type(step.size) is not tuple:
            height, width = step.size = columns.whole(height), columns.whole(width)
        # As floats, the products of columns cannot overflow.
        fine = (height > 0) & (width > 0) & (1.0 * height * width <= limits.output_pixels)
        if fine is not True and not columns.every(fine):
            for row in np.flatnonzero(np.logical_not(fine)).tolist():
                after, before = columns.at((height, width), row), columns.at(size, row)
                if min(after) < 1:
                    raise ValueError(f"the output would be empty ({after[0]}x{after[1]}).")
                check_growth((*after, 1), (*before, 1))
    area = abs(mx.determinant(step.matrix))
    fine = (area > 1e-18) & (area < math.inf)
    if fine is not True and not columns.every(fine):
        flat = (
            step.split_rows(len(fine))[int(np.argmin(fine))]
            if isinstance(fine, np.ndarray)
            else step
        )
        raise ValueError(f"{flat} flattens the image. Keep scales away from zero.")
    check_sampling(step)
    return step


def on_grid(step: Warp, grid: int) -> Warp:
    """Round a shift by whole pixels towards zero, to a multiple of `grid`, so that a crop fits."""
    a, b, x, d, e, y, g, h, i = step.matrix
    shifts = (a == 1) & (b == 0) & (d == 0) & (e == 1) & (g == 0) & (h == 0) & (i == 1)
    shifts = shifts & (x % 1 == 0) & (y % 1 == 0)
    x, y = (columns.where(shifts, 1.0 * columns.whole(v / grid) * grid, v) for v in (x, y))
    step = copy.copy(step)
    step.matrix = (a, b, x, d, e, y, g, h, i)
    return step


def check_sampling(step: Warp | Displace) -> None:
    if step.interpolation not in INTERPOLATIONS or step.border not in BORDERS:
        raise ValueError(
            f"interpolation is one of {list(INTERPOLATIONS)} and border one of {list(BORDERS)}, "
            f"got {step.interpolation!r} and {step.border!r}."
        )


def check_size(transform: BaseTransform, before: tuple[int, int], after: tuple[int, int]) -> None:
    promised = transform.output_size(*before)
    if any(side not in (None, real) for side, real in zip(promised, after, strict=True)):
        raise ValueError(
            f"it made an image of {after}, but its output_size says {tuple(promised)}. "
            "Define output_size(self, height, width) to match."
        )


def check_drawn(drawn: BaseTransform, may_move: bool) -> None:
    """Check a transform that a user's draw returned, and that therefore was not planned."""
    for each in drawn.walk_tree():
        # A user's transform counts as geometric unless it says otherwise, so its steps decide.
        if each.geometric and each.acts_as and not may_move:
            raise unpromised_move(drawn)
        if each.needs_plan():
            raise ValueError(
                f"its draw gave {each!r}, which must be known before any sample is seen. "
                "Put that in the Compose itself."
            )


def unpromised_move(drawn: Step | BaseTransform) -> ValueError:
    return ValueError(
        f"it says geometric = False, but it drew a {type(drawn).__name__}, which moves pixels. "
        "Remove that line, so that no label is left behind."
    )


def unmoved(fn: Callable[[Array], Array], field: str, image: Array) -> Array:
    """`fn(image)` for a user's function. Raises if that is a flipped or rotated copy of `image`."""
    result = fn(image)
    if _is_reoriented(result, image):
        # Inverting a gradient also gives its mirror image, so confirm the flip on noise.
        noise = np.random.default_rng(0).permutation(image.ravel()).reshape(image.shape)
        if _is_reoriented(fn(noise), noise):
            raise ValueError(
                f"the function flips or rotates the image, and {field} cannot follow. Use "
                "ap.HorizontalFlip or ap.RandomRotate90, or subclass ap.Transform and return an "
                "ap.Warp."
            )
    return result


def _is_reoriented(result: Array, image: Array) -> bool:
    if result.ndim < 2:
        return False
    views = (
        plane[::down, ::across]
        for plane in (image, image.swapaxes(0, 1))
        for down in (1, -1)
        for across in (1, -1)
    )
    middle = len(result) // 2
    same = [
        np.array_equal(view[middle : middle + 1], result[middle : middle + 1], equal_nan=True)
        and np.array_equal(view, result, equal_nan=True)
        for view in views
    ]
    return any(same) and not same[0]


def check_channels(step: ColorMatrix, transform: BaseTransform, channels: int) -> None:
    # A subclass of a built-in transform may inherit a rule that declares the new channels.
    declares = type(transform).output_spec is not BaseTransform.output_spec
    if step.matrix.ndim != 2 or (
        len(step.matrix) not in (channels, len(step.matrix.T)) and not declares
    ):
        raise ValueError(
            f"its ColorMatrix has the shape {step.matrix.shape}, which would change the number of "
            "channels. Make it square, or use ap.Lambda(fn, shape=...)."
        )
