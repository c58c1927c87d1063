"""Reading image files with TensorFlow's own ops, as `Decode` reads them."""

from collections.abc import Callable
from functools import partial

import numpy as np
import tensorflow as tf

from augpipe.codecs.stored import ORIENTATION_TAG
from augpipe.core.dtypes import LUMA
from augpipe.core.levels import full_white
from augpipe.core.limits import limits
from augpipe.core.reader import Reader
from augpipe.tfdata.export.amounts import require, where

_JPEG, _PNG, _BMP, _GIF, _EXIF = b"\xff\xd8", b"\x89PNG", b"BM", b"GIF8", b"Exif\0\0"
_SCAN, _APP1 = 0xDA, 0xE1
_JPEG_END, _JUNK, _MISSING = b"\xff\xd9", bytes(range(101, 165)), 128
_PNG_HEIGHT, _PNG_WIDTH, _PNG_BITS, _BMP_BITS = 20, 16, 24, 28
_GIF_FLAGS, _GIF_PALETTE, _GIF_EXTENSION, _GIF_CONTROL = 10, 13, b"!", b"!\xf9"


def quantize(values: tf.Tensor, dtype: tf.DType | np.dtype) -> tf.Tensor:
    dtype = tf.as_dtype(dtype)
    if dtype.is_floating:
        return tf.cast(values, dtype)
    # TFLite has no op for what `tf.saturate_cast` clips with.
    return tf.cast(tf.minimum(tf.maximum(tf.round(values), dtype.min), dtype.max), dtype)


def within_limit(data: tf.Tensor, name: str) -> tf.Tensor:
    """`data`, once its header has shown that it is not too large."""
    pixels = tf.cond(
        _has(data, 0, _JPEG), lambda: tf.reduce_prod(jpeg_shape(data)[:2]), lambda: _pixels(data)
    )
    message = (
        f"Decode on {name}: the file is past the limit of {limits.decoded_pixels:,} pixels. "
        "If that is intended, raise augpipe.limits.decoded_pixels and export again."
    )
    with require(pixels <= limits.decoded_pixels, message, pixels):
        return tf.identity(data)


def _pixels(data: tf.Tensor) -> tf.Tensor:
    """How many pixels a PNG, a GIF or a WebP file has. A BMP file is as long as its pixels."""
    gif, lossy, lossless = (_number(data, at, 4, True) for at in (6, 26, 21))
    counts = {
        (0, _PNG): _number(data, _PNG_HEIGHT, 4) * _number(data, _PNG_WIDTH, 4),
        (0, _GIF): gif % 2**16 * (gif // 2**16),
        (8, b"WEBPVP8 "): lossy % 2**14 * (lossy // 2**16 % 2**14),
        (8, b"WEBPVP8L"): (lossless % 2**14 + 1) * (lossless // 2**14 % 2**14 + 1),
        (8, b"WEBPVP8X"): (_number(data, 24, 3, True) + 1) * (_number(data, 27, 3, True) + 1),
    }
    return tf.add_n([tf.where(_has(data, *start), n, 0) for start, n in counts.items()])


def jpeg_shape(data: tf.Tensor) -> tf.Tensor:
    return tf.io.extract_jpeg_shape(data, output_type=tf.int64)


def is_plain_jpeg(data: tf.Tensor) -> tf.Tensor:
    """Whether it is a gray or color JPEG, and not a CMYK one."""
    return tf.cond(
        _has(data, 0, _JPEG), lambda: jpeg_shape(data)[2] < 4, lambda: tf.constant(False)
    )


def read_jpeg(data: tf.Tensor, channels: int, ratio: int = 1) -> tf.Tensor:
    # The default method is a faster and coarser one than OpenCV's and Pillow's.
    return tf.io.decode_jpeg(data, channels, ratio, dct_method="INTEGER_ACCURATE")


def if_whole(data: tf.Tensor, pixels: tf.Tensor) -> tf.Tensor:
    """A JPEG's `pixels`, unless its coded data ends early, which TensorFlow would only log.

    It paints the rest gray. A whole image may end in gray too, but then junk after its data
    changes no pixel.
    """

    def ignores_junk() -> tf.Tensor:
        scan = _jpeg_segment(data, lambda at: _has(data, at, bytes([0xFF, _SCAN])))
        coded = tf.strings.split(_bytes(data, scan, _length(data)), _JPEG_END, maxsplit=1)[0]
        longer = _bytes(data, 0, scan) + coded + _JUNK + _JPEG_END
        return tf.reduce_all(read_jpeg(longer, 3, 8) == read_jpeg(data, 3, 8))

    last = pixels[-1, -1]
    # In a CMYK file, the gray of the colors is darkened by that of the black ink.
    gray = tf.reduce_all(last == _MISSING) | tf.reduce_all(last == _MISSING // 2)
    whole = tf.cond(gray, ignores_junk, lambda: tf.constant(True))
    with require(whole, "Decode: the JPEG file is cut short, or has lost some of its data."):
        return tf.identity(pixels)


def read_image(data: tf.Tensor, how: Reader) -> tf.Tensor:
    """`[H,W,C]` on the full range of the dtype, as it is stored."""
    background = how.background
    if background == "auto":
        background = None if how.channels == 4 else (255,)
    channels = 4 if background else how.channels

    def reader(read: Callable[[], tf.Tensor]) -> Callable[[], tf.Tensor]:
        return lambda: _converted(_flattened(read(), background), how.channels, how.dtype)

    def jpeg(channels: int) -> tf.Tensor:
        return if_whole(data, read_jpeg(data, channels))

    def other() -> tf.Tensor:
        # TensorFlow would read a BMP's palette indices as grays, and its padding as alpha.
        readable = ~_has(data, 0, _BMP) | (_number(data, _BMP_BITS, 2, True) == 24)
        with require(readable, "Decode: of BMP files, only 24-bit ones are read. Send a PNG."):
            pixels = tf.io.decode_image(data, expand_animations=False)
        color = tf.broadcast_to(pixels[..., :3], tf.concat([tf.shape(pixels)[:2], [3]], 0))
        if channels < 4:
            return tf.ensure_shape(color, [None, None, 3])
        alpha = tf.concat([pixels[..., 3:], tf.zeros_like(pixels[..., :1]) + 255], 2)[..., :1]
        return tf.ensure_shape(tf.concat([color, alpha], 2), [None, None, 4])

    png, wanted = partial(tf.io.decode_png, data), max(channels, 3)
    is_png, bits = _has(data, 0, _PNG), _number(data, _PNG_BITS, 1)
    readers = [
        (_has(data, 0, _JPEG), reader(partial(jpeg, 3))),
        (is_png & (bits == 16), reader(partial(png, wanted, tf.uint16))),
        (is_png, reader(partial(png, wanted))),
        (_has(data, 0, _GIF), reader(lambda: _read_gif(data)[..., :wanted])),
    ]
    if how.channels == 1:
        readers.insert(0, (is_plain_jpeg(data), reader(partial(jpeg, 1))))
    if channels == 4:
        # Below 8 bits, the alpha that TensorFlow adds to an opaque file is nearly transparent.
        opaque = tf.cond(
            is_png & (bits < 8),
            lambda: _png_chunk(data, b"tRNS") == b"",
            lambda: tf.constant(False),
        )
        readers.insert(0, (opaque, reader(partial(png, 3))))
    return tf.case(readers, default=reader(other))


def _read_gif(data: tf.Tensor) -> tf.Tensor:
    """The first frame as RGBA.

    TensorFlow makes transparent pixels black. So the file gets a gray palette that encodes each
    index, in which only the transparent index is black. The real colors are looked up afterwards.
    """

    def palette_bytes(flags_at: tf.Tensor | int) -> tf.Tensor:
        flags = _number(data, flags_at, 1)
        return flags // 128 * 6 * 2 ** (flags % 8)

    def after_extension(at: tf.Tensor) -> tf.Tensor:
        def is_last(part: tf.Tensor) -> tf.Tensor:
            return _has(data, part, b"\0")

        return _search(data, at + 2, is_last, lambda part: part + 1 + _number(data, part, 1)) + 1

    def is_frame(at: tf.Tensor) -> tf.Tensor:
        return ~_has(data, at, _GIF_EXTENSION)

    shared = palette_bytes(_GIF_FLAGS)
    control = _search(
        data,
        _GIF_PALETTE + shared,
        lambda at: _has(data, at, _GIF_CONTROL) | is_frame(at),
        after_extension,
    )
    frame = _search(data, control, is_frame, after_extension)
    own = palette_bytes(frame + 9)
    at, size = tf.where(own > 0, frame + 10, _GIF_PALETTE), tf.where(own > 0, own, shared)
    has_alpha = (control < frame) & (_number(data, control + 3, 1) % 2 == 1)
    clear = tf.where(has_alpha, _number(data, control + 6, 1), 0)

    indices = tf.bitwise.bitwise_xor(tf.range(256, dtype=tf.int64), clear)
    spelled = tf.strings.reduce_join(tf.gather([bytes([n] * 3) for n in range(256)], indices))
    file = _bytes(data, 0, at) + _bytes(spelled, 0, size) + _bytes(data, at + size, _length(data))
    codes = tf.cast(tf.io.decode_image(file, expand_animations=False)[..., 0], tf.int32)
    palette = tf.io.decode_raw(_bytes(data, at, size), tf.uint8, fixed_length=3 * 256)
    alpha = tf.cast(~has_alpha | (tf.range(256) > 0), tf.uint8) * 255
    colors = tf.concat([tf.gather(tf.reshape(palette, (256, 3)), indices), alpha[:, None]], 1)
    return tf.ensure_shape(tf.gather(colors, codes), [None, None, 4])


def _flattened(pixels: tf.Tensor, background: tuple[float, ...] | None) -> tf.Tensor:
    if background is None or pixels.shape[2] < 4:
        return pixels
    values, white = tf.cast(pixels, tf.float32), pixels.dtype.max
    cover, ground = values[..., 3:] / white, np.array(background, np.float32) * (white / 255)
    return quantize(values[..., :3] * cover + ground * (1 - cover), pixels.dtype)


def _converted(pixels: tf.Tensor, channels: int, dtype: np.dtype) -> tf.Tensor:
    stored = pixels.dtype
    if pixels.shape[2] > channels:
        gray = tf.reduce_sum(tf.cast(pixels, tf.float32) * LUMA, 2, keepdims=True)
        pixels = quantize(gray, stored)
    elif pixels.shape[2] < channels:
        pixels = tf.concat([pixels, tf.zeros_like(pixels[..., :1]) + stored.max], 2)
    if stored == dtype:
        return pixels
    return quantize(tf.cast(pixels, tf.float32) * (full_white(dtype) / stored.max), dtype)


def orientation(data: tf.Tensor) -> tf.Tensor:
    """The EXIF orientation of a JPEG, a PNG or a WebP file: 1 to 8, and 1 where there is none."""
    exif = tf.case(
        [
            (_has(data, 0, _JPEG), lambda: _jpeg_exif(data)),
            (_has(data, 0, _PNG), lambda: _png_chunk(data, b"eXIf")),
            (_has(data, 8, b"WEBP"), lambda: _webp_exif(data)),
        ],
        default=lambda: tf.constant(b""),
    )
    exif = tf.where(_has(exif, 0, _EXIF), _bytes(exif, len(_EXIF), _length(exif)), exif)
    little = _has(exif, 0, b"II")
    directory = _number(exif, 4, 4, little)
    entries = directory + 2 + 12 * tf.range(_number(exif, directory, 2, little))
    entries = entries[entries + 12 <= _length(exif)]
    entries = entries[_number(exif, entries, 2, little) == ORIENTATION_TAG]
    # The standard says SHORT, but some writers use LONG or SLONG.
    is_long = tf.reduce_any(_number(exif, entries + 2, 2, little)[:, None] == [4, 9], 1)
    values = tf.where(is_long, *(_number(exif, entries + 8, size, little) for size in (4, 2)))
    value = tf.concat([tf.ones(1, tf.int64), values], 0)[-1]
    return tf.where((little | _has(exif, 0, b"MM")) & (value >= 1) & (value <= 8), value, 1)


def _jpeg_exif(data: tf.Tensor) -> tf.Tensor:
    def is_exif(at: tf.Tensor) -> tf.Tensor:
        return (_number(data, at + 1, 1) == _APP1) & _has(data, at + 4, _EXIF)

    at = _jpeg_segment(data, is_exif)
    return _bytes(data, at + 4, _number(data, at + 2, 2) - 2)


def _jpeg_segment(data: tf.Tensor, wanted: Callable[[tf.Tensor], tf.Tensor]) -> tf.Tensor:
    """Where the first wanted segment starts, up to the first scan."""

    def following(at: tf.Tensor) -> tf.Tensor:
        marker = _number(data, at + 1, 1)
        padding = (_number(data, at, 1) != 0xFF) | (marker == 0xFF) | (marker == 0)
        end = tf.where(marker == _SCAN, _length(data), at + 2 + _number(data, at + 2, 2))
        return tf.where(padding, at + 1, end)

    return _search(data, 2, wanted, following)


def _png_chunk(data: tf.Tensor, kind: bytes) -> tf.Tensor:
    at = _search(
        data, 8, lambda at: _has(data, at + 4, kind), lambda at: at + 12 + _number(data, at, 4)
    )
    return _bytes(data, at + 8, _number(data, at, 4))


def _webp_exif(data: tf.Tensor) -> tf.Tensor:
    def size(at: tf.Tensor) -> tf.Tensor:
        return _number(data, at + 4, 4, True)

    at = _search(
        data, 12, lambda at: _has(data, at, b"EXIF"), lambda at: at + 8 + (size(at) + 1) // 2 * 2
    )
    return _bytes(data, at + 8, size(at))


def _search(
    data: tf.Tensor,
    start: tf.Tensor | int,
    wanted: Callable[[tf.Tensor], tf.Tensor],
    following: Callable[[tf.Tensor], tf.Tensor],
) -> tf.Tensor:
    """Where the first wanted chunk starts, or a position past the end."""
    return tf.while_loop(
        lambda at: (at < _length(data)) & ~wanted(at),
        lambda at: [following(at)],
        [tf.convert_to_tensor(start, tf.int64)],
    )[0]


def _length(data: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.strings.length(data), tf.int64)


def _bytes(data: tf.Tensor, at: tf.Tensor | int, count: tf.Tensor | int) -> tf.Tensor:
    """Up to `count` bytes at each position `at`; past the end there are none."""
    if tf.is_tensor(at) or at:
        at = tf.minimum(tf.convert_to_tensor(at, tf.int64), _length(data))
    else:
        at = tf.constant(0, tf.int64)
    count = tf.maximum(count, 0) if tf.is_tensor(count) else tf.constant(count, tf.int64)
    return tf.strings.substr(data, at, tf.fill(tf.shape(at), count) if at.shape.rank else count)


def _has(data: tf.Tensor, at: tf.Tensor | int, text: bytes) -> tf.Tensor:
    return _bytes(data, at, len(text)) == text


def _number(
    data: tf.Tensor, at: tf.Tensor | int, size: int, little_endian: tf.Tensor | bool = False
) -> tf.Tensor:
    digits = tf.io.decode_raw(_bytes(data, at, size), tf.uint8, fixed_length=size)
    weights = 256 ** np.arange(size, dtype=np.int64)
    return tf.reduce_sum(
        tf.cast(digits, tf.int64) * where(little_endian, weights, weights[::-1]), -1
    )
