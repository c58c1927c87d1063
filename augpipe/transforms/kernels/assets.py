"""Images and fonts that a transform carries as bytes."""

import io
from functools import lru_cache

import cv2
import numpy as np
import PIL.Image
import PIL.ImageDraw
import PIL.ImageFont

from augpipe.codecs.decode import read_rgba
from augpipe.codecs.stored import upright
from augpipe.core.buffers import Array, read_only
from augpipe.core.limits import limits


def to_png(pixels: Array) -> bytes:
    file = io.BytesIO()
    PIL.Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).save(file, "PNG")
    return file.getvalue()


def unpack(data: bytes) -> Array:
    """An encoded image as upright uint8 RGB, or as RGBA if some of it is transparent."""
    pixels, orientation = read_rgba(data)
    channels = 3 if pixels[..., 3].min() == 255 else 4
    return read_only(np.ascontiguousarray(upright(pixels, orientation)[..., :channels]))


unpacked = lru_cache(64)(unpack)


def fitted(image: Array, size: tuple[int, int]) -> Array:
    """Resize without aliasing, and without the color under transparent pixels bleeding in."""
    if image.shape[:2] == size:
        return image
    if image.shape[2] == 4:
        resized = PIL.Image.fromarray(image).resize(size[::-1], PIL.Image.Resampling.BILINEAR)
        return np.asarray(resized)
    while image.shape[0] >= 2 * size[0] and image.shape[1] >= 2 * size[1]:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
    return cv2.resize(image, size[::-1])


@lru_cache(64)
def open_font(font: bytes | None, size: int) -> PIL.ImageFont.FreeTypeFont:
    if font is None:
        return PIL.ImageFont.load_default(size)  # type: ignore[return-value]
    return PIL.ImageFont.truetype(io.BytesIO(font), size)


@lru_cache(256)
def lettering(text: str, font: bytes | None, size: int) -> Array:
    """A uint8 alpha mask that just holds `text` at a font size of `size` pixels."""
    face = open_font(font, size)
    ruler = PIL.ImageDraw.Draw(PIL.Image.new("L", (1, 1)))
    left, top, right, bottom = map(round, ruler.textbbox((0, 0), text, face))
    width, height = max(1, right - left), max(1, bottom - top)
    limits.check("output_pixels", height * width, f"a text of {height}x{width} pixels")
    sheet = PIL.Image.new("L", (width, height))
    PIL.ImageDraw.Draw(sheet).text((-left, -top), text, 255, face)
    return read_only(np.asarray(sheet))
