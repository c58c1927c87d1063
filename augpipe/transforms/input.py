"""Reading files."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np

from augpipe.codecs.foreign import why_remote
from augpipe.core import params
from augpipe.core.base_transform import Drawn
from augpipe.core.buffers import Array
from augpipe.core.errors import Refusal
from augpipe.core.params import Dtype, Param, Rng
from augpipe.core.reader import Background, Reader
from augpipe.core.spec import Field, Spec
from augpipe.core.view import View
from augpipe.engine.transform import Transform

FileDtype: TypeAlias = Literal["uint8", "uint16", "int16", "float32"]
GivenBackground: TypeAlias = int | Sequence[int] | Literal["auto"] | None


def _read_background(value: object) -> Background:
    if value is None:
        return None
    if isinstance(value, str) and value == "auto":
        return "auto"
    values = list(value) if params.is_sequence(value) and len(value) else [value]
    if all(isinstance(each, float) and each <= 1 for each in values) and any(values):
        raise ValueError(f"is in 0..255 whatever the dtype, so white is 255. Got {value!r}.")
    return tuple(params.read_number(each, 0, 255, whole=True) for each in values)


class Decode(Transform):
    """Decode the bytes of a JPEG, PNG, TIFF, WebP, GIF, BMP or other image file.

    An encoded `Mask` becomes int32 ids `[H,W]`, and a `Heatmap` its stored numbers as float32. A
    dataset's `Volume` keeps its numbers, as float32 unless `dtype` has 16 bits. Fields that are
    already pixels are unchanged.

    Args:
        channels: 1 (gray), 3 (RGB), 4 (RGBA), or the number of bands or pages in a TIFF.
        dtype: "uint8", "uint16", "int16" or "float32". Unsigned values are scaled to it from the
            file's bit depth. Signed and float values are not scaled.
        orient: Whether to apply the EXIF orientation.
        background: What shows through transparent pixels: a number or a color in 0..255, or None to
            drop alpha. "auto" is white, unless alpha is one of the channels.
        errors: "raise", or "skip" to drop unreadable samples from a batch, with a warning for each.
        p: Probability of applying the transform.

    Example: `Decode()`
    """

    channels: int = params.number(default=3, low=1, high=65535, whole=True)
    dtype: Dtype[FileDtype] = params.dtype(default="uint8", kw_only=True)
    orient: bool = params.flag(default=True, kw_only=True)
    background: Param[GivenBackground, Background] = params.custom(
        _read_background, default="auto", kw_only=True
    )
    errors: Literal["raise", "skip"] = params.choice(default="raise", kw_only=True)

    geometric = False
    uses_rng = False
    draws_columns = True
    once_implied = (("background", None),)

    def draw(self, rng: Rng, view: View) -> Drawn:
        """Files are opened when a sample is loaded, by the readers from `output_spec`."""

    def check_input(self, spec: Spec) -> Spec:
        return spec

    def output_spec(self, spec: Spec) -> Spec:
        return spec.changed(lambda field: self._opened(field) if field.encoded else field)

    def _opened(self, field: Field) -> Field:
        dtype = np.dtype(self.dtype)
        reader = Reader(self.channels, dtype, self.orient, self.errors, self.background)
        try:
            return field.target.after_decoding(field, reader)
        except ValueError as error:
            raise Refusal(f"Decode on {field.name}: {error}") from None


def read_image(
    path: str | os.PathLike[str],
    channels: int = 3,
    *,
    dtype: FileDtype | np.dtype | type = "uint8",
    orient: bool = True,
    background: GivenBackground = "auto",
) -> Array:
    """Read an image file into an array `[H,W,C]`, as `Decode` reads it.

    Args:
        path: Path of a local file.
        channels: 1 (gray), 3 (RGB), 4 (RGBA), or the number of bands or pages in a TIFF.
        dtype: "uint8", "uint16", "int16" or "float32".
        orient: Whether to apply the EXIF orientation.
        background: What shows through transparent pixels, as in `Decode`.
    """
    decode = Decode(channels, dtype=dtype, orient=orient, background=background)
    if remote := why_remote(os.fspath(path)):
        raise ValueError(f"read_image: {remote}")
    try:
        return decode(Path(path).read_bytes())
    except ValueError as error:
        raise ValueError(f"{path}: {error.__cause__ or error}") from None
