"""Arithmetic on each pixel by itself. Integer results are rounded and never wrap."""

from collections.abc import Sequence

import cv2
import numpy as np

from augpipe.kernels.buffers import Array, with_channels

LUMA = (0.299, 0.587, 0.114)


def lookup(pixels: Array, table: Array, out: Array | None = None) -> Array:
    """Send integer pixels through `table`, of shape `[levels, 1]` or `[levels, C]`."""
    if pixels.dtype == np.uint8 and pixels.shape[2] <= 4:
        return with_channels(cv2.LUT(pixels, table[:, None], out))
    if table.shape[1] == 1:
        return table[:, 0].take(pixels)
    return np.stack([table[:, c].take(pixels[..., c]) for c in range(table.shape[1])], axis=2)


def gain(pixels: Array, factor: float, bias: float, out: Array | None = None) -> Array:
    rows = pixels.reshape(len(pixels), -1) if pixels.shape[2] > 4 else pixels
    if rows is not pixels:
        out = None
    if pixels.dtype == np.uint8 and factor >= 0 and bias >= 0:
        return cv2.convertScaleAbs(rows, out, factor, bias).reshape(pixels.shape)
    return cv2.addWeighted(rows, factor, rows, 0, bias, out).reshape(pixels.shape)


def mix_channels(pixels: Array, matrix: Array, out: Array | None = None) -> Array:
    """Apply `matrix`, of shape `[C_out, C + 1]` with the offsets last."""
    if len(matrix) <= 4 and pixels.shape[2] <= 4:
        return with_channels(cv2.transform(pixels, matrix, out))
    return quantize(pixels @ matrix[:, :-1].T + matrix[:, -1], pixels.dtype)


def rescale(values: Array, scales: Sequence[float], offsets: Sequence[float]) -> None:
    """`values * scales + offsets` on float32 pixels, in place, with one pair a channel."""
    count = len(scales)
    if 1 < count <= 4 and (any(offsets) or len(set(scales)) > 1):
        matrix = np.zeros((count, count + 1), np.float32)
        matrix.flat[:: count + 2] = scales
        matrix[:, count] = offsets
        cv2.transform(values, matrix, values)
        return
    values *= np.array(scales[:1] if len(set(scales)) == 1 else scales, np.float32)
    if any(offsets):
        values += np.array(offsets, np.float32)


def quantize(values: Array, dtype: np.dtype) -> Array:
    """Floats as `dtype`: rounded and held inside its range when it is an integer type."""
    if dtype.kind == "f":
        return values.astype(dtype, copy=False)
    rounded = np.rint(values)
    np.maximum(rounded, 0, out=rounded)
    return np.minimum(rounded, 256**dtype.itemsize - 1, out=rounded).astype(dtype)


def channel_means(pixels: Array) -> Sequence[float]:
    if pixels.shape[2] <= 4:
        return cv2.mean(pixels)[: pixels.shape[2]]
    return list(pixels.mean(axis=(0, 1), dtype=np.float64))


def blend(first: Array, second: Array, weight: float) -> Array:
    """`first * weight + second * (1 - weight)`, for arrays of any rank."""
    rows = (-1, first.shape[-2] * first.shape[-1])
    mixed = cv2.addWeighted(first.reshape(rows), weight, second.reshape(rows), 1 - weight, 0)
    return mixed.reshape(first.shape)
