"""What each exportable transform does to an image in the graph."""

from collections.abc import Callable
from typing import Any, Literal

from augpipe.engine.transform import Transform
from augpipe.geometry import sizes
from augpipe.tfdata.export.amounts import AMOUNTS, Amount, amount, checked, every, pair
from augpipe.tfdata.export.image import ExportedImage
from augpipe.transforms.batch import PadBatch
from augpipe.transforms.geometry.crop import CenterCrop, Crop, Pad, PadTo
from augpipe.transforms.geometry.resize import (
    LetterBox,
    Rescale,
    Resize,
    ResizeLongSide,
    ResizeShortSide,
)
from augpipe.transforms.geometry.warps import (
    HorizontalFlip,
    RandomRotate90,
    Transpose,
    VerticalFlip,
)
from augpipe.transforms.input import Decode
from augpipe.transforms.output import ChannelsFirst, Normalize, ToDtype, ToFloat


def _sides(size: Amount) -> sizes.Pair:
    return size[0], size[1]


def _placed(position: str, spare: Amount, rounding: Literal["down", "even"] = "down") -> Amount:
    return pair(*sizes.anchored(position, _sides(spare), rounding, AMOUNTS))


def _cut(step: Transform, image: ExportedImage, corner: Amount, size: Amount) -> None:
    message = (
        f"{step!r} on {image.field.name}: the crop does not fit. Put PadTo or a resize before "
        "it. The image's height and width are:"
    )
    fits = every((corner >= 0) & (corner + size <= image.size))
    image.window(checked(corner, fits, message, image.size), size)


def _crop(step: Crop, image: ExportedImage) -> None:
    _cut(step, image, amount((step.top, step.left)), amount((step.height, step.width)))


def _center_crop(step: CenterCrop, image: ExportedImage) -> None:
    size = amount(step.size)
    _cut(step, image, _placed(step.position, image.size - size, step.rounding), size)


def _pad(step: Pad, image: ExportedImage) -> None:
    top, bottom, left, right = step.padding
    size = image.size + amount((top + bottom, left + right))
    image.window(-amount((top, left)), size, step.border)


def _pad_to(step: PadTo, image: ExportedImage) -> None:
    sides = zip(_sides(image.size), step.size, step.multiple, strict=True)
    _surround(step, image, pair(*(sizes.padded_side(*side, AMOUNTS) for side in sides)))


def _pad_batch(step: PadBatch, image: ExportedImage) -> None:
    """The images of a dense batch have one size already."""
    sides = zip(_sides(image.size), step.multiple, strict=True)
    size = pair(*(sizes.padded_side(side, 1, multiple, AMOUNTS) for side, multiple in sides))
    image.window(amount((0, 0)), size)


def _surround(step: PadTo | LetterBox, image: ExportedImage, size: Amount) -> None:
    image.window(-_placed(step.position, size - image.size), size, step.border)


def _scale(
    step: ResizeShortSide | ResizeLongSide | Rescale | LetterBox,
    image: ExportedImage,
    factor: float,
    rounding: Literal["nearest", "down"] = "nearest",
) -> None:
    size = pair(*sizes.scaled(_sides(image.size), factor, rounding, AMOUNTS))
    image.resize(size, step.interpolation, step.antialias)


def _short_side(step: ResizeShortSide, image: ExportedImage) -> None:
    factor = sizes.short_side_factor(_sides(image.size), step.length[0], step.max_length, AMOUNTS)
    _scale(step, image, factor, step.rounding)


def _long_side(step: ResizeLongSide, image: ExportedImage) -> None:
    _scale(step, image, sizes.long_side_factor(_sides(image.size), step.length[0], AMOUNTS))


def _letter_box(step: LetterBox, image: ExportedImage) -> None:
    _scale(step, image, sizes.fitting_factor(_sides(image.size), step.size, AMOUNTS))
    _surround(step, image, amount(step.size))


def _quarter_turns(step: RandomRotate90, image: ExportedImage) -> None:
    turns = step.turns[0] % 4
    if turns % 2:
        image.transpose()
    image.flip(turns in (1, 2), turns in (2, 3))


def _convert(step: Normalize | ToFloat | ToDtype, image: ExportedImage) -> None:
    image.convert(step.fixed_step)


EXPORTS: dict[type, Callable[[Any, ExportedImage], None]] = {
    Decode: lambda step, image: None,  # Files are opened when they are loaded.
    Resize: lambda s, image: image.resize(amount(s.size), s.interpolation, s.antialias),
    ResizeShortSide: _short_side,
    ResizeLongSide: _long_side,
    Rescale: lambda step, image: _scale(step, image, step.scale[0]),
    LetterBox: _letter_box,
    Crop: _crop,
    CenterCrop: _center_crop,
    Pad: _pad,
    PadTo: _pad_to,
    PadBatch: _pad_batch,
    HorizontalFlip: lambda step, image: image.flip(False, True),
    VerticalFlip: lambda step, image: image.flip(True, False),
    Transpose: lambda step, image: image.transpose(),
    RandomRotate90: _quarter_turns,
    Normalize: _convert,
    ToFloat: _convert,
    ToDtype: _convert,
    ChannelsFirst: lambda step, image: None,  # The plan says how fields are written.
}
