"""TIFF files, read by tifffile. Pillow converts those in CMYK, YCbCr or Lab to RGB."""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

import numpy as np
import tifffile

from augpipe.codecs import pillow
from augpipe.codecs.jpeg import open_jpeg
from augpipe.codecs.stored import (
    DAMAGED,
    ORIENTATION_TAG,
    Stored,
    Unreadable,
    as_stored,
    check_size,
    damage_reported,
    valid_orientation,
)
from augpipe.core.buffers import Array, with_channels

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

_PHOTOMETRIC_TAG = 262
_MIN_IS_WHITE, _RGB, _PALETTE, _CMYK, _YCBCR, _LAB = 0, 2, 3, 5, 6, 8
_PREMULTIPLIED, _STRAIGHT = 1, 2
_OLD_JPEG, _JPEG = 6, 7
_PLANAR = 2
_OVERVIEW_OR_MASK = 0b101
_USUAL_TILE = 2**24
"""A tile may be larger than its image, and is accepted without a check up to this many samples."""
_PILLOWS_LIMIT = "MAX_IMAGE_PIXELS"

Page = Any


def read(data: bytes, channels: int, colors: bool) -> Stored:
    """The only page, or all pages if together they have `channels` bands.

    With `colors` it is read as an image: palettes, min-is-white and premultiplied alpha are
    resolved.
    """
    with damage_reported(), tifffile.TiffFile(io.BytesIO(data)) as file:
        first, *_ = pages = main_pages(file)
        if first.dtype is None or first.dtype.kind == "c":
            raise Unreadable(
                f"this TIFF's samples (format {first.sampleformat}, {first.bitspersample} bits) "
                "are no real numbers of one type. Save them as float32."
            )
        stored = _all_pages(data, pages, channels, file.is_shaped)
        if stored is None:
            if (count := sum(page.imagedepth for page in pages)) > 1:
                raise _several_pages(count, first.samplesperpixel, channels)
            if not _in_other_colors(first):
                check_size(first.imagelength, first.imagewidth, first.samplesperpixel)
                return interpreted(np.ascontiguousarray(_samples(data, first)[0]), first, colors)
            stored = _converted(data, first)
        return _finished(stored, first, colors)


def _finished(stored: Stored, page: Page, colors: bool) -> Stored:
    if colors and page.tags.valueof(_PHOTOMETRIC_TAG) == _MIN_IS_WHITE and stored.white:
        gray = stored.bands[..., : stored.alpha]
        np.subtract(stored.white, gray, out=gray)
    stored.orientation = orientation(page)
    stored.lossy = "JPEG" if page.compression in (_OLD_JPEG, _JPEG) else ""
    return stored


def orientation(page: Page) -> int:
    return valid_orientation(page.tags.valueof(ORIENTATION_TAG))


def has_pages(path: str) -> bool:
    with suppress(Unreadable), damage_reported(), tifffile.TiffFile(path) as file:
        return sum(page.imagedepth for page in main_pages(file)) > 1
    return False


def can_be_windowed(page: Page) -> bool:
    """Whether a window can be read alone. It also loads the tags that `interpreted` needs later."""
    if page.dtype is None or page.dtype.kind == "c" or page.imagedepth > 1:
        return False
    _ = page.colormap, page.decode, orientation(page), page.tags.valueof(_PHOTOMETRIC_TAG)
    return not _in_other_colors(page)


def decode_segment(data: bytes, page: Page, index: int) -> Array:
    """One tile or strip, as `[H,W,C]`."""
    _check_jpeg(data, page)
    with _codec_named(page):
        segment: Array = page.decode(data, index, jpegtables=page.jpegtables)[0]
    return segment[0]


def header(file: IO[bytes]) -> tuple[int, int, int]:
    with tifffile.TiffFile(file) as tiff:
        page = tiff.pages[0]
        return page.imagelength, page.imagewidth, orientation(page)


def has_four_bands(data: bytes | str) -> bool | None:
    """Whether it is a TIFF with four bands that are not alpha. None if it cannot be read."""
    if isinstance(data, bytes) and not data.startswith(SIGNATURES):
        return False
    source = data if isinstance(data, str) else io.BytesIO(data)
    with suppress(Unreadable), damage_reported(), tifffile.TiffFile(source) as file:
        first, *_ = pages = main_pages(file)
        alphas = sum(kind in (_PREMULTIPLIED, _STRAIGHT) for kind in first.extrasamples)
        bands = (first.samplesperpixel - alphas) * sum(page.imagedepth for page in pages)
        return bands == 4 and not _in_other_colors(first)
    return None


def main_pages(file: Any) -> list[Page]:
    """All pages but overviews and masks. In a damaged file, the chain of pages may be a loop."""
    found: dict[int, Page] = {}
    for page in file.pages:
        if page.offset in found:
            break
        found[page.offset] = page
    first, *others = found.values()
    return [first, *(page for page in others if not page.subfiletype & _OVERVIEW_OR_MASK)]


def _all_pages(data: bytes, pages: list[Page], channels: int, shaped: bool) -> Stored | None:
    first = pages[0]
    pages = [page for page in pages if page.shaped == first.shaped]
    count, samples = len(pages) * first.imagedepth, first.samplesperpixel
    as_bands = count * samples == channels
    # Given only an array [H,W,7], tifffile writes a page for each row.
    as_rows = shaped and samples == 1 and first.imagewidth == channels > 1
    if count == 1 or not (as_bands or as_rows) or _in_other_colors(first):
        return None
    if len({(page.dtype, page.bitspersample) for page in pages}) > 1:
        raise Unreadable("this TIFF's pages differ in type, so they are not one image's bands.")
    check_size(first.imagelength, first.imagewidth, samples, count)
    stack = np.concatenate([_samples(data, page) for page in pages])
    bands = np.moveaxis(stack, 0, 2).reshape(*stack.shape[1:3], -1) if as_bands else stack[..., 0]
    return Stored(np.ascontiguousarray(bands), 1, white=_white(first))


def _several_pages(count: int, samples: int, channels: int) -> Unreadable:
    bands = f" If they are bands, read them all with Decode(channels={count * samples})."
    return Unreadable(
        f"this TIFF has {count} pages.{bands * (channels > 0)} To choose a page, pass the array "
        "tifffile.imread(path, key=0). Without key= that gives the stack, for an ap.Volume."
    )


def interpreted(bands: Array, page: Page, colors: bool) -> Stored:
    """What the numbers of `page`, or of a window of it, mean. It may change `bands`."""
    count = 3 if page.photometric in (_RGB, _YCBCR) and bands.shape[2] >= 3 else 1
    stored = Stored(bands, count, white=_white(page))
    extras = dict(enumerate(page.extrasamples, page.samplesperpixel - len(page.extrasamples)))
    alphas = [at for at, kind in extras.items() if kind in (_PREMULTIPLIED, _STRAIGHT)]
    if alphas and count <= alphas[0] < bands.shape[2]:
        stored.alpha = alphas[0]
        if colors and extras[alphas[0]] == _PREMULTIPLIED:
            _straighten(stored)
    stored = _looked_up(stored, page) if colors and page.photometric == _PALETTE else stored
    return _finished(stored, page, colors)


def _white(page: Page) -> int | None:
    if isinstance(page.bitspersample, tuple):  # RGB565, which tifffile stretches to whole bytes.
        return None
    return 2**page.bitspersample - 1 if page.dtype.kind in "bu" else None


def _straighten(stored: Stored) -> None:
    color, alpha = stored.bands[..., : stored.colors], stored.bands[..., stored.alpha, None]
    plain = np.divide(
        color * np.float64(stored.white or 1), alpha, np.zeros(color.shape), where=alpha > 0
    )
    color[...] = plain.clip(0, stored.white) if stored.white else plain


def _looked_up(stored: Stored, page: Page) -> Stored:
    table = page.colormap.T
    # The standard asks for 16 bits, and some writers put in 8.
    table = (table >> 8 if table.max() > 255 else table).astype(np.uint8)
    rgb = table[stored.bands[..., 0]]
    if stored.alpha is None:
        return Stored(rgb, 3)
    alpha = stored.bands[..., stored.alpha] * (255 / (stored.white or 1))
    return Stored(np.dstack([rgb, np.rint(alpha).astype(np.uint8)]), 3, alpha=3)


def _in_other_colors(page: Page) -> bool:
    """Whether the samples need a conversion to RGB that tifffile does not make."""
    converted = page.compression == _JPEG and page.planarconfig != _PLANAR
    if page.photometric == _YCBCR and page.samplesperpixel >= 3 and not converted:
        return True
    return page.photometric in (_CMYK, _LAB) or page.compression == _OLD_JPEG


def _converted(data: bytes, page: Page) -> Stored:
    check_size(page.imagelength, page.imagewidth, page.samplesperpixel)
    _check_jpegs(data, page)
    try:
        with damage_reported(), pillow.opened(data, ["TIFF"]) as file:
            orientation = valid_orientation(file.getexif().get(ORIENTATION_TAG))
            bands = as_stored(with_channels(pillow.from_pillow(file, True)), orientation)
    except Unreadable as error:
        if str(error) == DAMAGED or _PILLOWS_LIMIT in str(error):
            raise
        raise Unreadable(
            f"this {page.photometric.name} TIFF cannot be converted to RGB. Save it as RGB."
        ) from None
    return Stored(np.ascontiguousarray(bands), min(bands.shape[2], 3))


def _samples(data: bytes, page: Page) -> Array:
    """The stored numbers of one page, as `[depth,H,W,C]`."""
    if page.is_tiled and math.prod(page.chunks) > _USUAL_TILE:
        check_size(page.tilelength, page.tilewidth, page.samplesperpixel, page.tiledepth)
    # tifffile would put zeros in the place of missing strips.
    ends = [at + count for at, count in zip(page.dataoffsets, page.databytecounts, strict=True)]
    whole = len(ends) >= math.prod(page.chunked) and max(ends) <= len(data)
    if not (whole or page.is_contiguous):
        raise Unreadable(DAMAGED)
    _check_jpegs(data, page)
    with _codec_named(page):
        planes = page.asarray(squeeze=False, maxworkers=1)
    samples = np.moveaxis(planes, 0, 3).reshape(*planes.shape[1:4], -1)
    native = np.uint8 if samples.dtype == bool else samples.dtype.newbyteorder("=")
    return np.require(samples, native, "W")


def _check_jpegs(data: bytes, page: Page) -> None:
    if page.compression == _JPEG:
        for at, count in zip(page.dataoffsets, page.databytecounts, strict=True):
            _check_jpeg(data[at : at + count], page)


def _check_jpeg(part: bytes, page: Page) -> None:
    """Check JPEG strips and tiles. They have no checksum, and TIFF libraries overlook damage."""
    if page.compression != _JPEG or page.bitspersample != 8:
        return
    if jpeg := open_jpeg(page.jpegtables[:-2] + part[2:] if page.jpegtables else part, 1):
        jpeg.decode(reduction=8)


@contextmanager
def _codec_named(page: Page) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        known = page.compression in tifffile.TIFF.DECOMPRESSORS
        if isinstance(error, ImportError) or "imagecodecs" in str(error) or not known:
            raise _lacking_codec(page) from None
        raise


def _lacking_codec(page: Page) -> Unreadable:
    compression = getattr(page.compression, "name", page.compression)
    return Unreadable(
        f"this TIFF ({page.samplesperpixel} bands of {page.bitspersample} bits, compression "
        f"{compression}) needs a codec that is not installed. Install imagecodecs, as with "
        "pip install 'augpipe[tiff]'. If it is installed, the file is damaged or of a rare kind."
    )
