"""Color-coded masks: converting each color to its index in a palette."""

import cv2
import numpy as np

from augpipe.core.buffers import Array

Palette = tuple[tuple[int, ...], ...]
_APART = 32
"""Lossy compression changes a flat color by less than this. Closer colors may get mixed up."""
_WIDER_THAN_RINGING = np.ones((9, 9), np.uint8)


def positions(colors: Array, palette: Palette) -> Array:
    """int32 `[H,W]` for uint8 `colors` `[H,W,C]`, all of which must be listed."""
    listed, keys = _keys(np.array(palette, np.uint8)), _keys(colors).ravel()
    # A mask is mostly runs of one color, and only the first of each needs looking up.
    starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
    order = np.argsort(listed).astype(np.int32)
    found = order[np.searchsorted(listed[order], keys[starts]).clip(max=len(listed) - 1)]
    if (unlisted := listed[found] != keys[starts]).any():
        y, x = divmod(int(starts[unlisted.argmax()]), colors.shape[1])
        more = len(np.unique(keys[starts[unlisted]])) - 1
        raise ValueError(
            f"the color {tuple(colors[y, x].tolist())} at x={x}, y={y} is not in the palette"
            f"{f', nor are {more} more' * (more > 0)}. List it, or if it is a blend of two "
            "classes, save the mask without smoothing."
        )
    return found.repeat(np.diff(starts, append=len(keys))).reshape(colors.shape[:2])


def nearest(colors: Array, palette: Palette) -> Array:
    """Like `positions`, for colors that compression has changed."""
    listed = np.array(palette)
    gaps = np.abs(listed[:, None] - listed).max(axis=2) + _APART * np.eye(len(listed))
    if gaps.min() < _APART:
        one, other = divmod(int(gaps.argmin()), len(listed))
        raise ValueError(
            f"the file's lossy compression mixes up colors as close as {palette[one]} and "
            f"{palette[other]}. Save the mask as PNG."
        )
    _, first, inverse = np.unique(_keys(colors).ravel(), return_index=True, return_inverse=True)
    distinct = colors.reshape(-1, colors.shape[2])[first].astype(np.int32)
    found, least = np.zeros(len(distinct), np.int32), np.full(len(distinct), np.inf)
    for position, color in enumerate(palette):
        distance = np.square(distinct - color).sum(axis=1)
        found[distance < least] = position
        least = np.minimum(least, distance)
    far = np.abs(distinct - listed[found]).max(axis=1) >= _APART
    far_pixels = far[inverse].reshape(colors.shape[:2]).view(np.uint8)
    if (unlisted := cv2.erode(far_pixels, _WIDER_THAN_RINGING)).any():
        y, x = divmod(int(unlisted.argmax()), colors.shape[1])
        raise ValueError(
            f"the color {tuple(colors[y, x].tolist())} around x={x}, y={y} is not in the "
            "palette, nor near a color in it. List it."
        )
    return found[inverse].reshape(colors.shape[:2])


def _keys(colors: Array) -> Array:
    """One number for each color."""
    padded = np.zeros((*colors.shape[:-1], 4), np.uint8)
    padded[..., : colors.shape[-1]] = colors
    return padded.view(np.uint32)[..., 0]
