"""Opening the files of pixel fields. Each reader also returns the EXIF orientation."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from augpipe.codecs import bands, decode, palettes
from augpipe.codecs.source import Converted, Mapped, Shrunk, Source, StoredSource, whole
from augpipe.codecs.stored import Stored
from augpipe.core.buffers import Array
from augpipe.core.levels import Levels, full_range
from augpipe.core.reader import Reader

_BYTE = np.dtype(np.uint8)


File: TypeAlias = bytes | StoredSource
Opened: TypeAlias = tuple[Array | Source, int]

_CONVERTED_WHOLE = 2**20
"""Up to this many pixels, converting all of a cache entry is faster than finding a window."""


def read_image(data: File, reader: Reader, levels: Levels) -> Opened:
    channels = reader.channels
    if isinstance(data, bytes):
        if reader.dtype == _BYTE and (jpeg := decode.lazy_jpeg(data, channels)):
            return jpeg, jpeg.orientation
    elif isinstance(data, Mapped):
        own = data.numbers
        plain = own.alpha is None and own.white is None and data.shape[2:] == (channels,)
        if plain and own.bands.dtype == reader.dtype == _BYTE and channels != 4:
            shrunk = data.shape != own.bands.shape
            return Shrunk(own.bands, data.shape) if shrunk else own.bands, data.orientation
    return _opened(data, channels, True, lambda stored: _image(stored, reader, levels), channels)


def read_numbers(data: File, reader: Reader) -> Opened:
    """The one number that a file stores for each pixel: an id, a palette index, a depth."""
    return _opened(data, 0, False, lambda stored: _numbers(stored, reader))


def read_color_codes(data: File, palette: palettes.Palette) -> Opened:
    """Each pixel's position in `palette`, whose colors are RGB or RGBA."""
    return _opened(data, 0, True, lambda stored: _color_codes(stored, palette))


def read_scan(data: File, dtype: np.dtype, channels: int) -> Opened:
    """A scan's numbers, unchanged."""
    if isinstance(data, bytes) or len(data.shape) != 4:
        raise ValueError("the field has slices, but its file is no .npy or NIfTI scan.")
    if data.shape[3] != channels:
        raise ValueError(
            f"the scan has {data.shape[3]} channels, not {channels}. Use the dataset's targets, or "
            f"declare ap.Volume(channels={data.shape[3]})."
        )
    return Converted(data, lambda stored: _cast(stored.bands, dtype), data.shape), 1


def _opened(
    data: File, wanted: int, colors: bool, convert: Callable[[Stored], Array], channels: int = 1
) -> Opened:
    if isinstance(data, bytes):
        stored = decode.read_stored(data, wanted, colors)
        return convert(stored), stored.orientation
    sides = data.shape[:-1]
    if len(sides) != 2:
        raise ValueError("the file is a scan. Use the dataset's targets, or declare ap.Volume().")
    source = Converted(data, convert, (*sides, channels))
    small = isinstance(data, Mapped) and math.prod(sides) <= _CONVERTED_WHOLE
    if small and data.sides_for(1) == sides:
        return source.read(whole(sides), sides), data.orientation
    return source, data.orientation


def _image(stored: Stored, reader: Reader, levels: Levels) -> Array:
    channels, dtype = reader.channels, reader.dtype
    kept = _keeps_numbers(stored.bands.dtype, levels)
    if reader.background == "auto":
        declared = kept and not levels.is_full
        bands.show_on_white(stored, channels, levels.black + levels.span if declared else None)
    elif reader.background:
        bands.flatten(stored, reader.background, channels)
    bands.arrange(stored, channels)
    if reader.recolored and channels == 4 and stored.alpha is None:
        raise ValueError(
            "the fourth band of the file is not alpha, but this pipeline or batch has alpha there. "
            "Declare the field ap.Image(alpha=False)."
        )
    return bands.levels_kept(stored.bands, dtype) if kept else _scaled(stored, levels)


def _numbers(stored: Stored, reader: Reader) -> Array:
    numbers, ids = stored.bands, reader.dtype.kind != "f"
    if ids and stored.lossy:
        raise ValueError(
            f"the mask was saved as {stored.lossy}, which changes its ids near every edge. Save it "
            "as PNG, or list its true colors, as in Mask(palette=[(0, 0, 0), (255, 255, 255)]), "
            "to take the nearest."
        )
    if numbers.shape[2] > 1:
        count = 3 if stored.colors == 3 else numbers.shape[2]
        others = [numbers[..., band] for band in range(1, count) if band != stored.alpha]
        if not all(np.array_equal(other, numbers[..., 0], equal_nan=True) for other in others):
            raise ValueError(_not_one_number(stored, len(others) + 1, ids))
        _check_alpha(stored, numbers[..., 0])
    return _cast(numbers[..., :1], reader.dtype)


def _color_codes(stored: Stored, palette: palettes.Palette) -> Array:
    count = stored.bands.shape[2] - (stored.alpha is not None)
    if count not in (1, 3) or stored.bands.dtype.kind == "f":
        raise ValueError(
            f"the file holds {count} bands of {stored.bands.dtype}, which are no colors. "
            "Leave out palette= if they are ids."
        )
    has_alpha, listed = stored.alpha is not None, len(palette[0])
    bands.unsigned(stored)
    bands.arrange(stored, 4 if has_alpha else listed)
    colors = bands.scaled(stored, _BYTE, 255)
    if listed == 4:
        # Editors may leave any color under fully transparent pixels.
        colors = colors * (colors[..., 3:] > 0)
        palette = tuple(each if each[3] else (0, 0, 0, 0) for each in palette)
    find = palettes.nearest if stored.lossy else palettes.positions
    ids = find(colors[..., :listed], palette)
    if listed == 3:
        _check_alpha(stored, ids)
    return ids[..., None]


def _keeps_numbers(stored: np.dtype, levels: Levels) -> bool:
    """Whether a file's numbers stay unscaled. Only unsigned ones have a bit depth to scale by."""
    wanted = levels.dtype
    # A declared range, such as 0..4095, describes the numbers in the file.
    declared = not levels.is_full and wanted.kind != "f" and stored.itemsize == wanted.itemsize
    return stored.kind != "u" or declared


def _scaled(stored: Stored, levels: Levels) -> Array:
    dtype = levels.dtype
    if dtype.kind == "f":
        unit = bands.scaled(stored, dtype, 1)
        return unit if levels.is_full else levels.from_unit(unit)
    black, white = full_range(dtype)
    pixels = bands.scaled(stored, np.dtype(f"u{dtype.itemsize}"), white - black)
    return (pixels.astype(np.int32) + black).astype(dtype) if black else pixels


def _cast(values: Array, dtype: np.dtype) -> Array:
    """Cast `values`, and refuse whole numbers that the cast would change."""
    if dtype.kind == "f" or values.dtype <= dtype:
        return values.astype(dtype, copy=False)
    with np.errstate(invalid="ignore"):
        result = values.astype(dtype)
    if (changed := result != values).any():
        value = values[changed][0]
        if values.dtype.kind == "f" and not float(value).is_integer():
            raise ValueError(
                f"the file holds fractions such as {value:g}, not ids. Declare the field a Heatmap."
            )
        raise ValueError(
            f"the file holds the number {value}, which does not fit {dtype}. Read it yourself, as "
            "with tifffile.imread, and pass the array."
        )
    return result


def _not_one_number(stored: Stored, count: int, ids: bool) -> str:
    if stored.colors == 3:
        advice = "List them with Mask(palette=[(r, g, b), ...]), or save" if ids else "Save"
        return f"the file holds colors, not one number per pixel. {advice} it as a gray PNG."
    return (
        f"the file holds {count} bands that differ, not one number per pixel. Read it with "
        "tifffile.imread and pass the array, which may be [H,W,C]."
    )


def _check_alpha(stored: Stored, values: Array) -> None:
    """Refuse a mask whose regions differ only in alpha, because alpha is dropped."""
    if stored.alpha is None:
        return
    alpha = stored.bands[..., stored.alpha]
    clear, solid = alpha == alpha.min(), alpha == alpha.max()
    if clear.all():
        return
    advice = "List colors with their alpha, as in Mask(palette=[(0, 0, 0, 0), (0, 0, 0, 255)])."
    if values.min() == values.max():
        raise ValueError(f"the file marks its region by alpha alone. {advice}")
    if np.isin(values[solid], np.unique(values[clear])).any():
        raise ValueError(f"only alpha tells some of the file's regions apart. {advice}")
