"""Superpixels in the manner of SLIC: k-means on color and position, started from a grid.

The image is cut into blocks whose corners are the starting centers. A pixel can join only the
four centers of its block, so every comparison in a block is one small matrix product.
"""

import math

import numpy as np

from augpipe.core.buffers import Array
from augpipe.core.dtypes import quantize

_ROUNDS = 5
# A distance of one cell counts as much as this fraction of the value range in every channel.
_COMPACTNESS = 0.12
# The centers are found on about this many pixels along each side of a block.
_SAMPLES = 8


def superpixels(pixels: Array, seed: int, count: int, share: float) -> Array:
    """Divide the image into about `count` superpixels, and fill random ones with their mean."""
    height, width, channels = pixels.shape
    white = 255 if pixels.dtype == np.uint8 else 1
    # The image is padded to whole cells, so a cell must not be far larger than a thin image.
    cell = max(2, min(round(math.sqrt(height * width / count)), 4 * min(height, width)))
    rows, columns = (math.ceil(side / cell) for side in (height, width))
    top, left = (((n + 1) * cell - side) // 2 for n, side in ((rows, height), (columns, width)))
    margins = (top, (rows + 1) * cell - height - top), (left, (columns + 1) * cell - width - left)
    padded = np.pad(pixels, (*margins, (0, 0)), "symmetric")
    # [block row, block column, feature, y, x]: the color, the position, and a constant 1.
    blocks = np.ones((rows + 1, columns + 1, channels + 3, cell, cell), np.float32)
    colors = padded.reshape(rows + 1, cell, columns + 1, cell, channels).transpose(0, 2, 4, 1, 3)
    scale = 1 / (white * _COMPACTNESS * math.sqrt(channels))
    np.multiply(colors, np.float32(scale), out=blocks[:, :, :channels])
    within = (np.arange(cell) + 0.5) / cell
    blocks[:, :, -3] = (np.arange(rows + 1)[:, None] + within)[:, None, :, None]
    blocks[:, :, -2] = (np.arange(columns + 1)[:, None] + within)[:, None, :]

    corners = _corners(rows, columns)
    stride = max(1, cell // _SAMPLES)
    sparse = blocks[..., stride // 2 :: stride, stride // 2 :: stride]
    sparse = sparse.reshape(len(corners), channels + 3, -1)
    centers = blocks[1:, 1:, :, 0, 0].reshape(rows * columns, -1)
    for _ in range(_ROUNDS):
        members = _nearest(sparse, centers[corners])[:, None] == np.arange(4)[:, None]
        sums = np.zeros_like(centers)
        np.add.at(sums, corners, members.astype(np.float32) @ sparse.transpose(0, 2, 1))
        centers = np.where(sums[:, -1:] > 0, sums / np.maximum(sums[:, -1:], 1), centers)

    nearest = _nearest(blocks.reshape(len(corners), channels + 3, -1), centers[corners])
    labels = corners.take(nearest + np.arange(0, corners.size, 4)[:, None])
    labels = labels.reshape(rows + 1, columns + 1, cell, cell).swapaxes(1, 2)
    labels = labels.reshape(padded.shape[:2])[top : top + height, left : left + width]
    painted = np.random.default_rng(seed).random(len(centers)) < share
    where = np.flatnonzero(painted.take(labels))
    result = pixels.copy()
    palette = quantize(centers[:, :channels] / scale, pixels.dtype)
    result.reshape(-1, channels)[where] = palette.take(labels.ravel()[where], axis=0)
    return result


def _corners(rows: int, columns: int) -> Array:
    """For each block, the numbers of the four centers on its corners."""
    grid = np.pad(np.arange(rows * columns).reshape(rows, columns), 1, "edge")
    return np.stack([grid[:-1, :-1], grid[:-1, 1:], grid[1:, :-1], grid[1:, 1:]], -1).reshape(-1, 4)


def _nearest(features: Array, centers: Array) -> Array:
    """For each pixel of `features` `[B, F, P]`, the nearest of its `centers` `[B, 4, F]`."""
    # Measuring from one corner keeps the numbers small enough for float32.
    weights = centers - centers[:, :1]
    weights[..., -1] = -(weights * (centers + centers[:, :1])).sum(axis=2) / 2
    a, b, c, d = (weights @ features).swapaxes(0, 1)
    lower = np.maximum(c, d) > np.maximum(a, b)
    return lower.view(np.uint8) * 2 + ((lower & (d > c)) | (~lower & (b > a)))
