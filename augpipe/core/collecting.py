"""From finished samples to output arrays. Every output is a new array."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from augpipe.core.boxes import PADDING, Outlines, from_corners
from augpipe.core.errors import Refusal
from augpipe.core.points import Points
from augpipe.core.raster import Raster
from augpipe.core.sample import Sample
from augpipe.core.spec import Field, Spec
from augpipe.core.targets import Boxes, InstanceMasks, Keypoints
from augpipe.kernels.buffers import Array, aligned, recycled
from augpipe.kernels.limits import limits

UNEQUAL_SIZES = (
    "the samples of a batch must end at one size. End with a transform that fixes it, such as "
    "Resize or RandomCrop with p=1, or map before batching."
)


def collect_one(sample: Sample, spec: Spec, for_tensorflow: bool) -> list[Any]:
    outputs = _annotations(sample, spec) if len(sample.rasters) < len(spec.fields) else sample.parts
    outputs = list(outputs)
    for index, field in enumerate(spec.fields):
        part = outputs[index]
        if type(part) is Raster:
            if for_tensorflow and field.channels and field.owner is None:
                pixels = part.render(aligned((*sample.extent, field.channels), field.dtype))
            else:
                pixels = _owned(part.render())
            part = pixels if field.tail else pixels[..., 0]
        if field.owner is not None and spec.fields[field.owner].padded:
            part = _padded([part], spec.fields[field.owner].rows or 0, field)[0]
        outputs[index] = part
    return outputs


class Batch:
    """Takes samples one at a time, and renders their pixels straight into the batch."""

    def __init__(self, spec: Spec, count: int, for_tensorflow: bool) -> None:
        self.allocate = recycled if for_tensorflow else aligned
        self.spec = spec
        self.count = count
        self.buffers: list[Array | None] = [None] * len(spec.fields)
        self.rows: list[list[Array]] = [[] for _ in spec.fields]
        self.capacity = [0] * len(spec.fields)
        self.filled = 0
        self.direct = [
            field.owner is None and field.channels is not None and not spec.is_ragged(field)
            for field in spec.fields
        ]

    def add(self, sample: Sample) -> None:
        parts = sample.parts
        if len(sample.rasters) < len(parts):
            for index, part in enumerate(parts):
                if type(part) is Outlines:
                    self.capacity[index] = max(self.capacity[index], len(part.visible))
            parts = _annotations(sample, self.spec)
        for index, field in enumerate(self.spec.fields):
            part = parts[index]
            if type(part) is Raster:
                if self.direct[index]:
                    part.render(self._place(index, field, sample.extent))
                    continue
                pixels = _owned(part.render())
                part = pixels if field.tail else pixels[..., 0]
            self.rows[index].append(part)
        self.filled += 1

    def outputs(self) -> list[Any]:
        outputs: list[Any] = []
        for field, buffer, rows in zip(self.spec.fields, self.buffers, self.rows, strict=True):
            if buffer is not None:
                outputs.append(buffer if field.tail else buffer[..., 0])
            elif self.spec.is_ragged(field):
                outputs.append(rows)
            elif field.owner is not None:
                boxes = self.spec.fields[field.owner]
                length = boxes.rows if boxes.padded else self.capacity[field.owner]
                outputs.append(_padded(rows, length or 0, field))
            else:
                _check_equal(field, [row.shape for row in rows])
                outputs.append(np.stack(rows))
        return outputs

    def _place(self, index: int, field: Field, extent: tuple[int, ...]) -> Array:
        buffer = self.buffers[index]
        if buffer is None:
            shape = (self.count, *extent, field.channels or 0)
            buffer = self.buffers[index] = self.allocate(shape, field.dtype)
        if buffer.shape[1:-1] != extent:
            _check_equal(field, [buffer.shape[1:-1], extent])
        return buffer[self.filled]


def _annotations(sample: Sample, spec: Spec) -> list[Any]:
    """The sample's parts without the rows that are gone, and with all but rasters as arrays."""
    parts, kept = list(sample.parts), {}
    for index, field in enumerate(spec.fields):
        if type(part := parts[index]) is Outlines:
            assert isinstance(field.target, Boxes)
            corners = part.corners()
            stays = part.kept(corners)
            kept[index] = _limited(np.flatnonzero(stays), field)
            corners = corners[kept[index]] if field.owner is not None else corners * stays[0]
            boxes = from_corners(corners, field.target.format, sample.size, field.dtype)
            parts[index] = boxes if field.owner is not None else boxes[0]
    for index, field in enumerate(spec.fields):
        part = parts[index]
        if field.owner is not None and field.owner != index:
            part = _select_rows(part, kept[field.owner])
        parts[index] = part.result() if type(part) is Points else part
    return parts


def _select_rows(part: Any, rows: Array) -> Any:
    if type(part) is Raster:
        assert isinstance(part.pixels, np.ndarray)
        if not np.array_equal(rows, np.arange(len(part.pixels))):
            part.pixels = part.pixels[rows]
        return part
    if isinstance(part, np.ndarray):
        return part[rows]
    part.select(rows)
    return part


def _limited(rows: Array, field: Field) -> Array:
    if not field.padded or len(rows) <= (field.rows or 0):
        return rows
    if field.truncates:
        return rows[: field.rows]
    raise Refusal(
        f"PadBoxes on {field.name}: {len(rows)} boxes do not fit max_boxes={field.rows}. "
        "Raise it, or pass truncate=True to drop the last ones."
    )


def _owned(pixels: Array) -> Array:
    return pixels if pixels.flags.writeable and pixels.flags.c_contiguous else pixels.copy()


def _padded(samples: Sequence[Array], length: int, field: Field) -> Array:
    tails = [rows.shape[1:] for rows in samples if len(rows)] or [samples[0].shape[1:]]
    _check_equal(field, tails)
    limits.check("output_pixels", length, f"{field.name}: {length} rows")
    shape, dtype = (len(samples), length, *tails[0]), samples[0].dtype
    if dtype.kind in "if" and not isinstance(field.target, InstanceMasks):
        result = np.full(shape, PADDING, dtype)
    elif dtype.kind == "O":
        result = np.full(shape, b"", dtype)
    else:
        result = np.zeros(shape, np.result_type(*samples))
    if isinstance(field.target, Keypoints):
        result[..., 2:] = 0
    for into, rows in zip(result, samples, strict=True):
        if len(rows):
            into[: len(rows)] = rows
    return result


def _check_equal(field: Field, shapes: Sequence[tuple[int, ...]]) -> None:
    for shape in shapes:
        if shape != shapes[0]:
            raise Refusal(f"{field.name}: got {shapes[0]} and {shape}, but {UNEQUAL_SIZES}")
