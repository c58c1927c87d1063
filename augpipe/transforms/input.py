"""Reading files."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from augpipe.core import params
from augpipe.core.errors import Refusal
from augpipe.core.intake import fill_of, image_levels
from augpipe.core.levels import IMAGE_DTYPES, Levels, fill_values
from augpipe.core.params import Param, Rng
from augpipe.core.spec import Field, Reader, Spec
from augpipe.core.targets import Image, Mask, Target
from augpipe.core.transform import Drawn, Transform
from augpipe.core.view import View
from augpipe.kernels.buffers import Array

__all__ = ["Decode", "read_image"]


class Decode(Transform):
    """Decode JPEG, PNG, WebP, GIF, TIFF or BMP bytes to 1 (gray), 3 (RGB) or 4 (RGBA) channels.

    EXIF orientation is applied unless `orient=False`. Of an animation or a file with several pages
    the first picture is read. An encoded `Mask` becomes int32 ids `[H,W]`, and a `Heatmap` its
    stored numbers as float32. Fields that are already pixels are left as they are.

    Example: `Decode()`
    """

    channels: int = params.choice((1, 3, 4), default=3)
    dtype: Param[Any, str] = params.dtype(IMAGE_DTYPES, default="uint8", kw_only=True)
    orient: bool = params.flag(default=True, kw_only=True)

    geometric = False
    _random = False
    _vectorized = True

    def draw(self, rng: Rng, view: View) -> Drawn:
        """Files are opened when a sample is loaded, by the readers that `_spec` gives them."""

    def _admit(self, spec: Spec) -> Spec:
        return spec

    def _spec(self, spec: Spec) -> Spec:
        return spec.changed(Target, lambda field: self._opened(field) if field.encoded else field)

    def _opened(self, field: Field) -> Field:
        target = field.target
        try:
            if isinstance(target, Image):
                tail: tuple[int, ...] = (self.channels,)
                levels = image_levels(target, np.dtype(self.dtype))
            else:
                dtype = np.dtype(np.int32 if isinstance(target, Mask) else np.float32)
                tail, levels = (), Levels(dtype, fill_of(target))
            fill_values(levels.fill, levels.dtype, max(tail, default=1))
        except ValueError as error:
            raise Refusal(f"Decode on {field.name}: {error}") from None
        reader = Reader(self.channels, levels.dtype, self.orient)
        return replace(
            field, dtype=levels.dtype, tail=tail, levels=levels, encoded=False, reader=reader
        )


def read_image(
    path: str | os.PathLike[str], channels: int = 3, *, dtype: Any = "uint8", orient: bool = True
) -> Array:
    """The file at `path` as an array `[H,W,C]`, read as `Decode` reads it."""
    decode = Decode(channels, dtype=dtype, orient=orient)
    try:
        return decode(Path(path).read_bytes())
    except ValueError as error:
        raise ValueError(f"{path}: {error.__cause__ or error}") from None
