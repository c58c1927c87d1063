"""Blurs. Each is centered, so the image stays aligned with its labels, and mirrors at edges."""

import math
from collections.abc import Callable, Sequence

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from augpipe.core.buffers import Array, in_fours, with_channels
from augpipe.render.opencv.filters import gaussian_blur
from augpipe.render.opencv.noise import random_bytes
from augpipe.render.opencv.pointwise import DEPTHS
from augpipe.render.opencv.resample import check_affine_sides, check_sides

# Weights that add up to less than this change no 8-bit value by more than a quarter of a level.
_NEGLIGIBLE = 1e-3
# OpenCV changes to a Fourier transform, whose cost is fixed, at about this many weights.
_MOST_DIRECT_WEIGHTS = 130
# Working on this many values at a time keeps temporary arrays in the cache, and avoids page faults.
_VALUES_PER_STRIP = 2**16


def in_strips(pixels: Array, reach: int, run: Callable[[Array], Array]) -> Array:
    """`run(pixels)` for a filter that looks `reach` rows up and down, a strip at a time."""
    step = max(_VALUES_PER_STRIP // pixels[0].size, 8 * reach, 1)

    def run_all(part: Array, channels: slice, out: Array | None) -> Array:
        result = np.empty(part.shape, part.dtype)
        for top in range(0, len(part), step):
            above = min(top, reach)
            strip = with_channels(run(part[top - above : top + step + reach]))
            result[top : top + step] = strip[above : above + step]
        return result

    return in_fours(pixels, run_all)


def box(pixels: Array, size: int) -> Array:
    return in_fours(pixels, lambda part, _, dst: cv2.blur(part, (size, size)))


def median(pixels: Array, size: int) -> Array:
    """A median blur. Unlike the other blurs it repeats the edge, as OpenCV's median does."""
    if size <= 5 or pixels.dtype == np.uint8:
        if pixels.shape[2] in (1, 3, 4):
            return with_channels(cv2.medianBlur(pixels, size))
        return np.dstack([cv2.medianBlur(plane, size) for plane in pixels.transpose(2, 0, 1)])
    # OpenCV has wider windows for uint8 only.
    padded = np.pad(pixels, [(size // 2,), (size // 2,), (0,)], "edge")
    result, middle = np.empty_like(pixels), size * size // 2
    step = max(1, 16 * _VALUES_PER_STRIP // (size * size * pixels.shape[2]))
    for row, windows in zip(result, sliding_window_view(padded, (size, size), (0, 1)), strict=True):
        for left in range(0, len(row), step):
            part = row[left : left + step]
            values = windows[left : left + step].reshape(*part.shape, -1)
            part[...] = np.partition(values, middle)[..., middle]
    return result


def motion(
    pixels: Array, size: int, degrees: float, lean: float = 0, shift: Sequence[float] = (0, 0)
) -> Array:
    """The mean over the pixels of a line that is `size` long, moved by `shift` (x, y) pixels."""
    reach, angle = size // 2, math.radians(degrees)
    across, down = math.cos(angle), -math.sin(angle)
    first, last = -reach * (1 - max(lean, 0)), reach * (1 + min(lean, 0))
    steps = [first + (last - first) * index / max(size - 1, 1) for index in range(size)]

    def held(offset: float) -> int:
        return min(max(reach + round(offset), 0), size - 1)

    line = sorted({(held(t * down + shift[1]), held(t * across + shift[0])) for t in steps})
    if size * size < _MOST_DIRECT_WEIGHTS:
        weights = np.zeros((size, size), np.float32)
        for place in line:
            weights[place] = 1 / len(line)
        return in_fours(pixels, lambda part, _, dst: cv2.filter2D(part, -1, weights))

    def run(strip: Array) -> Array:
        height, width = strip.shape[:2]
        padded = _widened(strip, reach, len(line))
        total = np.zeros_like(padded[:height, :width])
        for y, x in line:
            cv2.add(total, padded[y : y + height, x : x + width], total)
        return scaled(total, 1 / len(line), strip.dtype)

    return in_strips(pixels, reach, run)


def defocus(pixels: Array, radius: int, softness: float) -> Array:
    """The mean over a disc, built from ever wider runs: about `4 * radius` additions a pixel."""
    reaches = [math.isqrt(radius * radius - y * y) for y in range(-radius, radius + 1)]
    count = sum(2 * reach + 1 for reach in reaches)

    def run(strip: Array) -> Array:
        height, width = strip.shape[:2]
        padded = _widened(strip, radius, count)
        runs = padded[:, radius : radius + width].copy()
        total = np.zeros_like(runs[:height])
        for reach in range(radius + 1):
            for x in (radius - reach, radius + reach) if reach else ():
                cv2.add(runs, padded[:, x : x + width], runs)
            for y in (y for y, wanted in enumerate(reaches) if wanted == reach):
                total += runs[y : y + height]
        return scaled(total, 1 / count, strip.dtype)

    return gaussian_blur(in_strips(pixels, radius, run), softness)


def _widened(pixels: Array, margin: int, count: int) -> Array:
    """The image with a margin, in the narrowest dtype that holds a sum of `count` values."""
    padded = cv2.copyMakeBorder(pixels, margin, margin, margin, margin, cv2.BORDER_REFLECT_101)
    return padded.astype(np.uint16 if pixels.dtype == np.uint8 and count <= 257 else np.float32)


def scaled(values: Array, factor: float, dtype: np.dtype) -> Array:
    """`values * factor` as `dtype`, rounded and held inside an integer type's range."""
    return cv2.addWeighted(values, factor, values, 0, 0, dtype=DEPTHS[dtype.char])


def anisotropic(
    pixels: Array, sigmas: Sequence[float], degrees: float, beta: float, size: int
) -> Array:
    """Weights `exp(-d**(2 * beta) / 2)`, where `d` is the distance in sigmas."""
    y, x = np.ogrid[-(size // 2) : size // 2 + 1, -(size // 2) : size // 2 + 1]
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    squares = ((x * cos - y * sin) / sigmas[0]) ** 2 + ((x * sin + y * cos) / sigmas[1]) ** 2
    weights = np.exp(-0.5 * squares**beta)
    # OpenCV skips weights that are zero.
    weights[weights < _NEGLIGIBLE * weights.sum() / weights.size] = 0
    top, left = (int(used.min()) for used in weights.nonzero())
    return correlate(pixels, weights[top : size - top, left : size - left] / weights.sum())


def ringing(pixels: Array, cutoff: float, size: int) -> Array:
    """The ideal round low-pass filter, cut off at `size`. `cutoff` is 1 at Nyquist's frequency."""
    y, x = np.ogrid[-(size // 2) : size // 2 + 1, -(size // 2) : size // 2 + 1]
    # J1(r) / r is proportional to the integral of cos(r cos t) sin(t)**2 from 0 to pi.
    angle = (np.arange(2 * size + 8) + 0.5) * (math.pi / (2 * size + 8))
    weights = (
        np.cos(math.pi * cutoff * np.hypot(x, y)[..., None] * np.cos(angle)) @ np.sin(angle) ** 2
    )
    return correlate(pixels, weights / weights.sum())


def correlate(pixels: Array, weights: Array) -> Array:
    """Filter by `weights`, as a sum of a few separable filters where that is cheaper."""
    direct = min(int(np.count_nonzero(weights)), _MOST_DIRECT_WEIGHTS)
    # A separable pass costs about as much as its own weights.
    if affordable := direct // (sum(weights.shape) + 2):
        columns, sizes, rows = np.linalg.svd(weights, full_matrices=False)
        downs, acrosses = _symmetric((columns * sizes).T), _symmetric(rows)
        for rank in range(1, min(affordable, len(sizes)) + 1):
            near = downs[:rank].T @ acrosses[:rank]
            if np.abs(near - weights).sum() < 4 * _NEGLIGIBLE:
                gain = weights.sum() / near.sum()
                return _sum_of_separable(pixels, downs[:rank] * gain, acrosses[:rank])
    return in_fours(pixels, lambda part, _, dst: cv2.filter2D(part, -1, weights))


def _symmetric(filters: Array) -> Array:
    """Each row made exactly even or odd, which OpenCV runs in half the time."""
    mirrored = filters[:, ::-1]
    return (filters + mirrored * np.sign((filters * mirrored).sum(axis=1, keepdims=True))) / 2


def _sum_of_separable(pixels: Array, downs: Array, acrosses: Array) -> Array:
    def run(strip: Array) -> Array:
        total: Array = cv2.sepFilter2D(strip, cv2.CV_32F, acrosses[0], downs[0])
        for across, down in zip(acrosses[1:], downs[1:], strict=True):
            total += cv2.sepFilter2D(strip, cv2.CV_32F, across, down)
        return scaled(total, 1, strip.dtype)

    return in_strips(pixels, downs.shape[1] // 2, run)


def zoom(pixels: Array, factor: float) -> Array:
    """The mean over zooms from `factor**-0.5` to `factor**0.5`. Each pass doubles their number."""
    height, width = pixels.shape[:2]
    check_affine_sides(height, width)
    half = math.log(factor) / 2
    # Neighboring zooms end up no more than about two pixels apart, in the corners.
    passes = max(1, math.ceil(math.log2(half * math.hypot(height, width) / 4 + 1)))
    inwards = [half * 2**index / (2**passes - 1) for index in reversed(range(passes))]

    def run(part: Array, channels: slice, out: Array | None) -> Array:
        for scale in map(math.exp, (-half, *inwards)):
            x, y = (1 - scale) * (width - 1) / 2, (1 - scale) * (height - 1) / 2
            matrix = np.array([[scale, 0, x], [0, scale, y]])
            zoomed = cv2.warpAffine(part, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE)
            part = cv2.addWeighted(part, 0.5, zoomed, 0.5, 0)
        return part

    return in_fours(pixels, run)


def glass(pixels: Array, seed: int, sigma: float, reach: int, rounds: int) -> Array:
    """Blur, let each pixel take the place of one nearby `rounds` times, and blur again."""
    height, width = pixels.shape[:2]
    check_sides(height, width)
    image = gaussian_blur(pixels, sigma)
    for draws in random_bytes(seed, (rounds, 2, height, width), np.uint16):
        places = draws * np.float32((2 * reach + 1) / 2**16)
        places[0] += np.arange(width, dtype=np.float32) - (reach + 0.5)
        places[1] += np.arange(height, dtype=np.float32)[:, None] - (reach + 0.5)
        image = _gather(image, places)
    return gaussian_blur(image, sigma)


def _gather(pixels: Array, places: Array) -> Array:
    def run(part: Array, channels: slice, out: Array | None) -> Array:
        return cv2.remap(
            part, places[0], places[1], cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT_101
        )

    return in_fours(pixels, run)
