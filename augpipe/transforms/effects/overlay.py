"""Pasting images and text."""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np
import PIL.Image

from augpipe.codecs.decode import from_pillow
from augpipe.core import params
from augpipe.core.base_transform import Drawn
from augpipe.core.buffers import Array, with_channels
from augpipe.core.levels import IMAGE_DTYPES, Levels
from augpipe.core.params import Numbers, Param, Rng, Span
from augpipe.core.steps import Erase, Kernel, Step
from augpipe.core.view import View
from augpipe.engine.transform import Photometric
from augpipe.transforms.effects.lighting import TAKES, Region, read_color, read_region
from augpipe.transforms.kernels import assets
from augpipe.transforms.kernels.layers import paste, stamp

Image: TypeAlias = Array | PIL.Image.Image | bytes
Images: TypeAlias = Param[Image | Sequence[Image], tuple[bytes, ...]]


def listed(value: object) -> Sequence[object]:
    """One image or text, or a list of them, as a list."""
    if isinstance(value, np.ndarray) or not params.is_sequence(value):
        return [value]
    if not len(value):
        raise ValueError("must hold at least one.")
    return value


def as_image(value: object) -> Array:
    """An array, a Pillow image or an encoded file, as `[H, W, C]` uint8."""
    if isinstance(value, bytes):
        try:
            return assets.unpack(value)
        except ValueError as error:
            raise ValueError(f"must be images, but {error}") from None
    if isinstance(value, PIL.Image.Image):
        value = from_pillow(value, colors=True)
    if not isinstance(value, np.ndarray):
        raise TypeError(
            f"must be arrays, Pillow images or encoded bytes, got {type(value).__name__}. "
            "Read a file with ap.read_image(path)."
        )
    pixels = with_channels(value)
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3, 4) or not pixels.size:
        raise ValueError(
            f"must be gray, RGB or RGBA images (several in a list), got {value.shape}."
        )
    is_float = pixels.dtype.kind == "f"
    if not (0 <= pixels.min() <= pixels.max() <= 1 if is_float else pixels.dtype in IMAGE_DTYPES):
        raise ValueError(
            f"must be uint8, uint16, int16 or floats within 0..1, got {pixels.dtype} from "
            f"{pixels.min():g} to {pixels.max():g}."
        )
    return Levels.full(np.dtype(np.uint8)).from_unit(Levels.full(pixels.dtype).to_unit(pixels))


def read_images(value: object) -> tuple[bytes, ...]:
    """The images as encoded files, which JSON can hold. Encoded input is checked, and kept."""
    pairs = ((each, as_image(each)) for each in listed(value))
    return tuple(
        each if isinstance(each, bytes) else assets.to_png(pixels) for each, pixels in pairs
    )


def _corner(rng: Rng, view: View, region: Sequence[float], size: Sequence[int]) -> list[int]:
    """A (top, left) that puts `size` in the region, or else as near as the image allows."""
    corner = []
    for (low, high), side, length in zip((region[1::2], region[::2]), view.size, size, strict=True):
        first = round(low * side)
        start = params.between(rng, first, max(first, round(high * side) - length))
        corner.append(max(0, min(start, side - length)))
    return corner


class Overlay(Photometric):
    """Paste a randomly chosen image, such as a logo, at a random size and position.

    It keeps its aspect ratio. `occlude` and `erase_masks` apply only where it is fully opaque.

    Args:
        pictures: Images to choose from: arrays, Pillow images or encoded bytes, with or without
            alpha. They are saved with the pipeline, in 8 bits.
        scale: Size, as a fraction of the largest that fits in `region`. A range to draw from, or a
            fixed number.
        region: Where it may lie, as (left, top, right, bottom) in fractions of the image.
        opacity: From 0 (invisible) to 1. A range to draw from, or a fixed number.
        occlude: Whether it lowers the visibility of boxes and hides keypoints.
        erase_masks: Whether masks get their own `fill` under it.
        p: Probability of applying the transform.

    Example: `Overlay([read_image("data_samples/chelsea.png")[100:140, 150:210]], 0.4)`
    """

    pictures: Images = params.custom(read_images)
    scale: Span = params.span(default=(0.2, 0.4), low=0, high=1)
    region: Region = params.custom(read_region, default=(0, 0, 1, 1), kw_only=True)
    opacity: Span = params.span(default=1, low=0, high=1, kw_only=True)
    occlude: bool = params.flag(default=True, kw_only=True)
    erase_masks: bool = params.flag(default=False, kw_only=True)

    needs_rgb = True
    places_pixels = True

    def draw(self, rng: Rng, view: View) -> Iterator[Step]:
        patch = assets.unpacked(self.pictures[params.between(rng, 0, len(self.pictures) - 1)])
        (height, width, channels), (left, top, right, bottom) = patch.shape, self.region
        fit = min((bottom - top) * view.height / height, (right - left) * view.width / width)
        scale = params.uniform(rng, self.scale) * fit
        height, width = max(1, round(height * scale)), max(1, round(width * scale))
        patch = assets.fitted(patch, (height, width))
        top, left = _corner(rng, view, self.region, (height, width))
        opacity = params.uniform(rng, self.opacity)
        if opacity == 1 and (self.occlude or self.erase_masks):
            regions: Array | list[tuple[int, ...]] = [(top, left, top + height, left + width)]
            if channels == 4:
                regions = np.zeros(view.size, bool)
                regions[top : top + height, left : left + width] = patch[..., 3] == 255
            yield Erase(regions, (0,), self.occlude, self.erase_masks)
        yield Kernel(paste, takes=TAKES, patch=patch, top=top, left=left, opacity=opacity)


def _read_texts(value: object) -> tuple[str, ...]:
    texts = tuple(each for each in listed(value) if isinstance(each, str))
    if len(texts) < len(listed(value)):
        raise TypeError(f"must be a string or a list of strings, got {value!r}.")
    return texts


def _read_font(value: object) -> bytes | None:
    if not isinstance(value, bytes | None):
        raise TypeError(f"must be a font file's bytes, got {value!r}. Use Path(...).read_bytes().")
    try:
        assets.open_font(value, 10)
    except OSError:
        raise ValueError("must be the bytes of a TrueType or OpenType file.") from None
    return value


class Text(Photometric):
    """Write a randomly chosen text at a random size and position.

    Args:
        texts: A string, or a list of strings to choose from.
        size: Font size, as a fraction of the image's height. A range to draw from, or a fixed
            number.
        color: A gray or (red, green, blue), in 0..1.
        region: Where the text may lie, as (left, top, right, bottom) in fractions of the image.
        font: The bytes of a TrueType or OpenType file. None is a built-in font, for ASCII only.
        p: Probability of applying the transform.

    Example: `Text(["sample", "2024-05-01"], 0.3)`
    """

    texts: Param[str | Sequence[str], tuple[str, ...]] = params.custom(_read_texts)
    size: Span = params.span(default=(0.05, 0.15), low=0, high=1)
    color: Numbers = params.custom(read_color, default=1, kw_only=True)
    region: Region = params.custom(read_region, default=(0, 0, 1, 1), kw_only=True)
    font: bytes | None = params.custom(_read_font, default=None, kw_only=True)

    places_pixels = True

    def _validate(self) -> None:
        if self.font is None and not all(text.isascii() for text in self.texts):
            raise ValueError("the built-in font knows only ASCII. Pass font= for other letters.")

    def draw(self, rng: Rng, view: View) -> Drawn:
        text = self.texts[params.between(rng, 0, len(self.texts) - 1)]
        size = max(1, round(params.uniform(rng, self.size) * view.height))
        cover = assets.lettering(text, self.font, size)
        top, left = _corner(rng, view, self.region, cover.shape)
        return Kernel(stamp, takes=TAKES, cover=cover, top=top, left=left, color=self.color)
