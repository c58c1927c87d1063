"""Adding and blanking channels, and checking how many there are."""

from collections.abc import Callable, Sequence
from functools import wraps

import cv2
import numpy as np

from augpipe.core.buffers import Array, with_channels


def gray_to_rgb(pixels: Array) -> Array:
    """Repeat a single channel three times. Other images stay as they are."""
    if with_channels(pixels).shape[2] != 1:
        return pixels
    if pixels.dtype.char not in "BHf":
        return with_channels(pixels).repeat(3, axis=2)
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)


def on_rgb(kernel: Callable[..., Array]) -> Callable[..., Array]:
    """Let an RGB kernel take gray too, since an earlier transform may return gray at random."""

    @wraps(kernel)
    def run(pixels: Array, *args: object, **params: object) -> Array:
        if pixels.shape[2] == 1:
            result = kernel(gray_to_rgb(pixels), *args, **params)
            return with_channels(cv2.cvtColor(result, cv2.COLOR_RGB2GRAY))
        if pixels.shape[2] != 3:
            raise ValueError(f"it needs RGB or RGBA, got {pixels.shape[2]} channels.")
        return kernel(pixels, *args, **params)

    return run


def check_drawn_for(drawn: int, pixels: Array) -> None:
    """Raise if random values for `drawn` channels meet an image with another number of them."""
    if drawn != pixels.shape[-1]:
        raise ValueError(
            f"it was drawn for the first image's {drawn} channel(s), but this one has "
            f"{pixels.shape[-1]}. Give it to one image with ap.Only, or use ap.Each."
        )


def blank(pixels: Array, dropped: Sequence[bool], fill: float) -> Array:
    """Set the `dropped` channels to `fill`, a fraction of white."""
    check_drawn_for(len(dropped), pixels)
    white = 1 if pixels.dtype.kind == "f" else 256**pixels.itemsize - 1
    level = fill if white == 1 else round(fill * white)

    def row(kept: float) -> Array:
        pixel = np.array([[level if each else kept for each in dropped]], pixels.dtype)
        return pixel.repeat(pixels.shape[1], axis=0)

    # Clamping against a whole row is several times faster than writing every third value.
    result = np.minimum(pixels, row(white))
    return np.maximum(result, row(0), out=result) if level else result
