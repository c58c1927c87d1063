"""From one sample's arrays and files to the objects that steps act on."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from augpipe.core import targets as tg
from augpipe.core.boxes import Outlines
from augpipe.core.errors import located
from augpipe.core.intake import different_rows, different_size, fill_of, image_levels
from augpipe.core.levels import Levels
from augpipe.core.points import Points
from augpipe.core.raster import Raster
from augpipe.core.sample import Sample
from augpipe.core.spec import RASTERS, Field, Reader, Spec
from augpipe.core.steps import Warp
from augpipe.kernels.buffers import Array, read_only
from augpipe.kernels.decode import read_picture, read_values

# For each EXIF orientation, the upright x and y in terms of the stored ones.
_UPRIGHT = {
    2: (-1, 0, 0, 1),
    3: (-1, 0, 0, -1),
    4: (1, 0, 0, -1),
    5: (0, 1, 1, 0),
    6: (0, -1, 1, 0),
    7: (0, -1, -1, 0),
    8: (0, 1, -1, 0),
}


class Loader:
    """Opens samples that fit the spec `before`, for a pipeline that ends in the spec `after`."""

    def __init__(self, before: Spec, after: Spec, fused: bool) -> None:
        self.spec = before
        self.fused = fused
        self.ranged_by = after.ranged_by
        self.fields = list(zip(range(len(before.fields)), before.fields, after.fields, strict=True))
        # Images come first, since they give the size that all else is read against.
        self.fields.sort(key=lambda entry: _turn(entry[1]))

    def load(self, values: Sequence[Any]) -> Sample:
        parts: list[Any] = [None] * len(values)
        extent: tuple[int, ...] = ()
        for index, field, final in self.fields:
            value, target, step = values[index], field.target, None
            try:
                if field.owner is not None:
                    value = self._rows(field, value, values[field.owner], extent)
                if isinstance(target, RASTERS):
                    step = "Decode" if final.reader else None
                    parts[index], own = self._raster(field, final.reader, value)
                    step = None
                    extent = extent or own
                    if own != extent:
                        raise ValueError(different_size(own, extent))
                    if self.ranged_by and isinstance(target, tg.Image):
                        step = self.ranged_by
                        parts[index].check_range()
                elif isinstance(target, tg.Boxes):
                    parts[index] = Outlines(_boxes(value), target, (extent[-2], extent[-1]))
                elif isinstance(target, tg.Keypoints):
                    parts[index] = Points(_points(value), target, (extent[-2], extent[-1]))
                elif isinstance(target, tg.Label) and final.tail:
                    parts[index] = _one_hot(np.asarray(value), final.tail[0] or 0)
                else:
                    parts[index] = value
            except ValueError as error:
                raise located(error, field.name, step) from error
        return Sample(self.spec, parts, extent)

    def _rows(self, field: Field, value: Array, boxes: Array, extent: tuple[int, ...]) -> Array:
        assert field.owner is not None
        if len(value) != len(boxes):
            name = self.spec.fields[field.owner].name
            raise ValueError(different_rows(len(value), len(boxes), name))
        if not len(value) and isinstance(field.target, tg.InstanceMasks):
            return value.reshape(0, *extent)
        return value

    def _raster(
        self, field: Field, reader: Reader | None, value: Any
    ) -> tuple[Raster, tuple[int, ...]]:
        """The raster, and its frames (if any), height and width."""
        if reader is not None:
            return open_file(field, reader, value, self.fused)
        assert field.levels is not None
        pixels = read_only(value if field.tail else value[..., None])
        extent = pixels.shape[field.owner is not None : -1]
        if 0 in extent or not pixels.shape[-1]:
            raise ValueError(f"it is empty, with shape {value.shape}. Filter such samples out.")
        return Raster(field, pixels, field.levels, self.fused), extent


def open_file(
    field: Field, reader: Reader, data: bytes, fused: bool
) -> tuple[Raster, tuple[int, int]]:
    if not isinstance(data, bytes):
        raise ValueError(f"an encoded file is bytes, got {type(data).__name__}.")
    if isinstance(field.target, tg.Image):
        pixels, orientation = read_picture(data, reader.channels, reader.dtype)
        levels = image_levels(field.target, reader.dtype)
        if reader.dtype.kind == "f" and not levels.is_full and isinstance(pixels, np.ndarray):
            pixels = levels.from_unit(pixels)
    else:
        pixels, orientation = read_values(data, reader.dtype)
        levels = Levels(reader.dtype, fill_of(field.target))
    raster = Raster(field, pixels, levels, fused)
    height, width = pixels.shape[:2]
    if orientation == 1 or not reader.orient:
        return raster, (height, width)
    a, b, d, e = _UPRIGHT[orientation]
    height, width = (height, width) if a else (width, height)
    turn = Warp((a, b, width * (a + b < 0), d, e, height * (d + e < 0), 0, 0, 1), (height, width))
    turn.origin = "Decode"
    raster.pending.append(turn)
    return raster, (height, width)


def _turn(field: Field) -> int:
    if isinstance(field.target, tg.Image):
        return 0
    return 1 if isinstance(field.target, tg.Mask | tg.Heatmap) else 2


def _boxes(value: Array) -> Array:
    if value.size and value.shape[-1] != 4:
        raise ValueError(f"Boxes must be [N,4] or [4], got shape {value.shape}.")
    return value.reshape(-1, 4)


def _points(value: Array) -> Array:
    if value.shape[-1] in (2, 3):
        return value
    if value.size:
        raise ValueError(f"Keypoints must end in an axis of 2 or 3, got shape {value.shape}.")
    return value.reshape(*value.shape[:-1], 2)


def _one_hot(label: Array, classes: int) -> Array:
    if label.shape == (classes,):
        return label.astype(np.float32)
    if label.size != 1 or label.item() not in range(classes):
        raise ValueError(
            f"a label is a class within 0..{classes - 1} or a vector of {classes} weights, got "
            f"{label.tolist()}. Check num_classes."
        )
    weights = np.zeros(classes, np.float32)
    weights[int(label.item())] = 1
    return weights
