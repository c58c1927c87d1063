"""From a file's bands to the channels and the range that were asked for."""

import cv2
import numpy as np

from augpipe.codecs.stored import Stored
from augpipe.core.buffers import Array, with_channels
from augpipe.core.dtypes import LUMA

_GRAY_RGB_RGBA = (1, 3, 4)
_CONVERSIONS = {
    (1, 3): cv2.COLOR_GRAY2RGB,
    (3, 1): cv2.COLOR_RGB2GRAY,
    (4, 1): cv2.COLOR_RGBA2GRAY,
    (4, 3): cv2.COLOR_RGBA2RGB,
}


def unsigned(stored: Stored) -> None:
    """Make the bands unsigned, so that they have a range. Other numbers must lie in 0..255."""
    if stored.bands.dtype.kind != "u":
        stored.bands = levels_kept(stored.bands, np.dtype(np.uint8))


def levels_kept(bands: Array, dtype: np.dtype) -> Array:
    """An image's numbers as `dtype`, unchanged."""
    if dtype.kind == "f" or bands.dtype <= dtype:
        return bands.astype(dtype, copy=False)
    if bands.dtype.kind == "f" or ((result := bands.astype(dtype)) != bands).any():
        raise ValueError(
            f"the file holds {bands.dtype} values, which have no fixed range and do not fit "
            f'{dtype}. Read them as they are with Decode(dtype="float32"), or declare the field a '
            "Heatmap."
        )
    return result


def _white(stored: Stored) -> float:
    dtype = stored.bands.dtype
    return stored.white or (1 if dtype.kind == "f" else np.iinfo(dtype).max)


def scaled(stored: Stored, dtype: np.dtype, white: float) -> Array:
    """Unsigned numbers as `dtype`, scaled so that their bit depth's maximum becomes `white`."""
    bands, own = stored.bands, _white(stored)
    if own == white:
        return bands.astype(dtype, copy=False)
    wide = np.dtype(np.float32 if own in (255, 65535) else np.float64)
    values = bands * wide.type(white / own)
    return (values if dtype.kind == "f" else np.rint(values, out=values)).astype(dtype, copy=False)


def flatten(stored: Stored, background: tuple[float, ...], channels: int) -> None:
    """Blend the image onto a background whose color is given in 0..255."""
    if stored.alpha is None:
        return
    bands, white = stored.bands, _white(stored)
    colors = np.delete(bands, stored.alpha, 2)
    if len(background) not in (1, 3 if colors.shape[2] == 1 else colors.shape[2]):
        raise ValueError(
            f"background has {len(background)} values, and the file {colors.shape[2]} bands. "
            "Give one value, or one for each band."
        )
    wide = np.promote_types(bands.dtype, np.float32)
    cover = bands[..., stored.alpha, None].astype(wide) / wide.type(white)
    mixed = colors * cover + np.array(background, wide) * wide.type(white / 255) * (1 - cover)
    mixed = (mixed if bands.dtype.kind == "f" else np.rint(mixed)).astype(bands.dtype)
    stored.bands, stored.alpha = mixed, None
    if channels == mixed.shape[2] + 1 != 3:
        stored.bands, stored.alpha = _with_opaque(mixed, white), channels - 1


def show_on_white(stored: Stored, channels: int, white: float | None = None) -> None:
    """Blend onto `white`, by default the file's maximum, unless `channels` has room for alpha."""
    bands, alpha, opaque = stored.bands, stored.alpha, _white(stored)
    if alpha is None or _fits(stored, channels) or channels == 4 != bands.shape[2] - 1:
        return
    if bands[..., alpha].min() < opaque:
        flatten(stored, (255 if white is None else 255 * white / opaque,), 0)


def _fits(stored: Stored, channels: int) -> bool:
    """Whether the bands need no change. With three or four channels, alpha must be the fourth."""
    misplaced = channels in (3, 4) and stored.alpha not in (None, 3)
    return stored.bands.shape[2] == channels and not misplaced


def arrange(stored: Stored, channels: int) -> None:
    """Convert the bands to `channels` channels: drop or add alpha, and convert gray and RGB."""
    if _fits(stored, channels):
        return
    bands, alpha, white = stored.bands, stored.alpha, _white(stored)
    count = bands.shape[2] - (alpha is not None)
    if count != channels and (channels not in _GRAY_RGB_RGBA or count not in (1, 3)):
        raise ValueError(
            f"the file has {count} band{'s' * (count > 1)}{' and alpha' * (alpha is not None)}, "
            f"not {channels}. Read it with Decode(channels={count})."
            + " To choose bands, pass an array, such as tifffile.imread(path)[..., :3]."
            * (count > channels)
        )
    keeps_alpha = channels == 4 != count
    if count == channels:
        plain = count == alpha == 3
        bands = _converted(bands, 3) if plain else np.delete(bands, alpha or 0, 2)
    elif keeps_alpha:
        rgb = _converted(bands[..., :count], 3)
        bands = _with_opaque(rgb, white) if alpha is None else np.dstack([rgb, bands[..., alpha]])
    elif (count, alpha) == (1, 1) and bands.dtype.char in "BH":
        bands = _converted(with_channels(cv2.extractChannel(bands, 0)), channels)
    else:
        bands = _converted(bands if (count, alpha) == (3, 3) else bands[..., :count], channels)
    stored.bands, stored.alpha = bands, 3 if keeps_alpha else None


def _converted(bands: Array, channels: int) -> Array:
    """Gray, RGB or RGBA as gray or RGB."""
    if bands.shape[2] == channels:
        return np.ascontiguousarray(bands)
    if bands.dtype.char in "BHf":
        return with_channels(cv2.cvtColor(bands, _CONVERSIONS[bands.shape[2], channels]))
    if channels == 3:
        return np.ascontiguousarray(np.broadcast_to(bands[..., :3], (*bands.shape[:2], 3)))
    gray = bands[..., :3] @ np.array(LUMA)[:, None]
    return (gray if bands.dtype.kind == "f" else np.rint(gray)).astype(bands.dtype)


def _with_opaque(bands: Array, white: float) -> Array:
    if bands.shape[2] == 3 and bands.dtype == np.uint8 and white == 255:
        return cv2.cvtColor(bands, cv2.COLOR_RGB2RGBA)
    return np.dstack([bands, np.full(bands.shape[:2], white, bands.dtype)])
