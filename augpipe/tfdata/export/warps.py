"""One resample as TensorFlow ops, which read the same positions as `render/opencv/warping.py`."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from augpipe.core.matrix import EPSILON
from augpipe.render.fusion import filters
from augpipe.render.opencv.resample import INTERPOLATIONS, MIRROR, REFLECT, TIE_NUDGE, WRAP
from augpipe.render.sampling import LEFT_TO_FILTER, REACH, TIE, starts_down
from augpipe.tfdata.export import files
from augpipe.tfdata.export.amounts import (
    Amount,
    amount,
    branch,
    ceil,
    clipped,
    count_to,
    every,
    floor,
    greater,
    is_in,
    known,
    lesser,
    log,
    rounded,
    sin,
    size_of,
    switch,
    where,
    whole,
)
from augpipe.tfdata.export.chain import ExportedChain, ends

_REDUCTIONS = (1, 2, 4, 8)


class ExportedSource(NamedTuple):
    pixels: tf.Tensor
    """`[B,H,W,C]`."""
    jpeg: tf.Tensor | None = None
    """If not empty, a JPEG that replaces `pixels`. It is decoded once the scale is known."""


def is_filtered(interpolation: str, antialias: bool) -> bool:
    return filters(list(INTERPOLATIONS).index(interpolation), antialias)


def render(
    source: ExportedSource,
    chain: ExportedChain,
    interpolation: str,
    antialias: bool,
    fill: np.ndarray,
) -> tf.Tensor:
    """The pixels after `chain`."""
    transposed, chain = chain.transposed, chain.transpose(chain.transposed)
    antialias = is_filtered(interpolation, antialias)
    first, last = (floor(end + TIE) for end in (chain.first, chain.last))
    pixels = source.pixels
    if source.jpeg is not None:
        pixels, chain = branch(
            source.jpeg == b"",
            lambda: (source.pixels, chain),
            lambda: _decode(source.jpeg, len(fill), chain, antialias),
        )
    origin, step = chain.origin + chain.step * first, chain.step
    low, high = _needed(chain, origin, last - first, antialias)
    # A window that holds only fill still reads a pixel, which is then painted over.
    low = clipped(low, 0, size_of(pixels) - 1)
    start, stop = whole(low), whole(greater(high, low + 1))
    pixels, origin = pixels[:, start[0] : stop[0], start[1] : stop[1]], origin - low

    dtype = pixels.dtype
    near, far = ends(origin, step, last - first)
    only_stretches = every(abs(near) + abs(far - size_of(pixels)) < EPSILON)
    inside, centers = [], []
    for axis in (0, 1):
        counts = count_to(chain.size[axis]) - first[axis]
        inside.append((counts >= 0) & (counts < (last - first)[axis]))
        places = origin[axis] + step[axis] * (counts + 0.5)
        if interpolation == "lanczos" and not antialias:
            way = where(transposed ^ bool(axis), counts * step[axis], 0)
            places = where(only_stretches, places, _snapped(places, way))
        centers.append(places)
    if antialias:
        pixels = _antialiased(pixels, centers, chain, interpolation)
    else:
        for axis, places in enumerate(centers, 1):
            pixels = _sample(pixels, axis, places, interpolation, chain.border)
    if pixels.dtype != dtype:
        pixels = files.quantize(pixels, dtype)
    if not (known(*inside) and all(map(np.all, inside))):
        rows, columns = map(tf.convert_to_tensor, inside)
        # TFLite cannot select among narrow integers.
        wide = tf.int32 if dtype.is_integer and dtype.size < 4 else dtype
        shown = (rows[:, None] & columns)[..., None]
        pixels = tf.cast(tf.where(shown, tf.cast(pixels, wide), tf.cast(fill, wide)), dtype)
    pixels = branch(transposed, lambda: tf.transpose(pixels, (0, 2, 1, 3)), lambda: pixels)
    return tf.ensure_shape(pixels, (None, None, None, len(fill)))


def _snapped(places: Amount, way: Amount) -> Amount:
    """Where OpenCV's Lanczos warp samples: it adds 1024ths of a pixel, and rounds to 32nds.

    `way` is the distance along a row of the output, which OpenCV rounds separately.
    """
    fixed = rounded((places - way) * 1024) + rounded(way * 1024)
    return floor(fixed / 32 + 0.5) / 32


def _halvings(shrink: Amount) -> Amount:
    return greater(floor(log(shrink) / math.log(2) + EPSILON), 0)


def _decode(
    jpeg: tf.Tensor, channels: int, chain: ExportedChain, antialias: bool
) -> tuple[tf.Tensor, ExportedChain]:
    """Decode no finer than the output needs; also gives the chain on the decoded pixels."""
    if not antialias:
        return files.if_whole(jpeg, files.read_jpeg(jpeg, channels))[None], chain
    shrink = clipped(
        lesser(abs(chain.step) / LEFT_TO_FILTER, (chain.high - chain.low) / 2), 1, _REDUCTIONS[-1]
    )
    choice = where(chain.repeats, amount(0), _halvings(lesser(shrink[0], shrink[1])))
    readers = [partial(files.read_jpeg, jpeg, channels, ratio) for ratio in _REDUCTIONS]
    pixels, ratio = files.if_whole(jpeg, switch(choice, readers))[None], 2**choice
    # Rounding inwards keeps out the blocks that mix in what a crop has cut away.
    uncut = chain.high == amount(files.jpeg_shape(jpeg)[:2])
    return pixels, chain._replace(
        origin=chain.origin / ratio,
        step=chain.step / ratio,
        low=ceil(chain.low / ratio),
        high=where(uncut, size_of(pixels), floor(chain.high / ratio)),
    )


def _needed(
    chain: ExportedChain, origin: Amount, size: Amount, antialias: bool
) -> tuple[Amount, Amount]:
    """The part of the source that is read."""
    margin = REACH * greater(abs(chain.step), 1) if antialias else REACH
    low, high = ends(origin, chain.step, size)
    low = clipped(floor(low - margin), chain.low, chain.high - 1)
    high = greater(lesser(floor(high + margin), chain.high), low + 1)
    return where(chain.repeats, chain.low, low), where(chain.repeats, chain.high, high)


def _antialiased(
    pixels: tf.Tensor, centers: list[Amount], chain: ExportedChain, interpolation: str
) -> tf.Tensor:
    """The two passes of a `Filter`, in the order that `plan_resample` gives them."""
    shrink = abs(chain.step)

    def passes(*axes: int) -> tf.Tensor:
        result = pixels
        for axis in axes:
            result = _filtered(result, axis + 1, centers[axis], shrink[axis], interpolation)
        return result

    if pixels.dtype != tf.uint8:
        return passes(0, 1)
    lost = (chain.high - chain.low) * (1 - 1 / shrink)
    down = where(
        chain.transposed_first, ~starts_down(lost[0], lost[1]), starts_down(lost[1], lost[0])
    )
    down = shrink[0] > 1 if interpolation == "linear" else down
    return branch(down, lambda: passes(0, 1), lambda: passes(1, 0))


def _filtered(
    pixels: tf.Tensor, axis: int, centers: Amount, shrink: Amount, interpolation: str
) -> tf.Tensor:
    (radius, curve), side = _FILTERS[interpolation], size_of(pixels)[axis - 1]
    scale, centers = greater(shrink, 1), clipped(centers, 0, side)[:, None]
    taps = lesser(ceil(2 * radius * scale - EPSILON), side)
    places = clipped(floor(centers - radius * scale + 0.5), 0, side - taps) + count_to(taps)
    distances = abs(places + 0.5 - centers) / scale
    within = distances < radius - 1e-6
    # A pixel without weight must not pass on its NaN.
    places = where(within, places, clipped(floor(centers), 0, side - 1))
    parts = _as_floats(tf.gather(pixels, whole(places), axis=axis))
    weights = curve(distances) * amount(within)
    weights = tf.cast(weights / tf.reduce_sum(weights, 1, keepdims=True), parts.dtype)
    sums = tf.reduce_sum(parts * weights[(..., *(None,) * (3 - axis))], axis + 1)
    return files.quantize(sums, tf.uint8) if pixels.dtype == tf.uint8 else sums


def _as_floats(pixels: tf.Tensor) -> tf.Tensor:
    return pixels if pixels.dtype == tf.float64 else tf.cast(pixels, tf.float32)


def _cubic(distance: Amount, a: float = -0.75) -> Amount:
    """Keys' kernel, by default OpenCV's."""
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    return where(distance < 1, near, a * (distance - 1) * (distance - 2) ** 2)


def _lanczos(distance: Amount, radius: int = 4) -> Amount:
    angle = math.pi * greater(distance, EPSILON)
    return sin(angle) * sin(angle / radius) / angle**2


# How far each kernel reads, and its weight (up to a factor) at a distance.
_KERNELS: dict[str, tuple[int, Callable[[Amount], Amount]]] = {
    "linear": (1, lambda distance: 1 - distance),
    "cubic": (2, _cubic),
    "lanczos": (4, _lanczos),
}
# With antialiasing, they are Pillow's.
_FILTERS = _KERNELS | {
    "cubic": (2, partial(_cubic, a=-0.5)),
    "lanczos": (3, partial(_lanczos, radius=3)),
}


def _folded(indices: Amount, side: Amount, border: Amount) -> Amount:
    """The pixels that `border` shows at `indices`. Where there is fill, it is the edge."""
    doubles_edge = amount(border == REFLECT)
    period = greater(2 * (side - 1 + doubles_edge), 1)
    bounced = lesser(indices % period, period - doubles_edge - indices % period)
    indices = where(is_in(border, REFLECT, MIRROR), bounced, indices)
    return where(border == WRAP, indices % side, clipped(indices, 0, side - 1))


def _sample(
    pixels: tf.Tensor, axis: int, places: Amount, interpolation: str, border: Amount
) -> tf.Tensor:
    """Read along `axis` at `places`. All but "nearest" give floats."""
    side = size_of(pixels)[axis - 1]
    if interpolation == "nearest":
        return tf.gather(pixels, whole(_folded(floor(places + TIE_NUDGE), side, border)), axis=axis)
    reach, kernel = _KERNELS[interpolation]
    taps = floor(places - 0.5) + amount(range(1 - reach, 1 + reach))[:, None]
    indices = tf.unstack(whole(_folded(taps, side, border)), 2 * reach)
    parts = [_as_floats(tf.gather(pixels, each, axis=axis)) for each in indices]
    weights = kernel(abs(taps + 0.5 - places))
    weights = tf.cast(weights / tf.reduce_sum(weights, 0), parts[0].dtype)
    fractions = tf.unstack(weights[(..., *(None,) * (3 - axis))], len(parts))
    return tf.add_n([part * fraction for part, fraction in zip(parts, fractions, strict=True)])
