"""Converting a user's value to the array, bytes or list of arrays that a plan runs on."""

from typing import Any, TypeAlias

import numpy as np
import PIL.Image

from augpipe.codecs.decode import from_pillow
from augpipe.core.buffers import Array
from augpipe.core.target import ImageKind, PlaneKind, ScalarKind, sample_rank
from augpipe.engine.describe import Slot, field_name
from augpipe.targets.target import Target

Value: TypeAlias = Array | bytes | list[Array]
"""A field as a plan takes it: an array, an encoded file, or the rows of a ragged batch."""


def is_tensor(value: object) -> bool:
    """Whether it is a TensorFlow tensor, found out without importing TensorFlow."""
    return type(value).__module__.startswith("tensorflow.") and hasattr(value, "dtype")


def as_value(value: object, slot: Slot, batched: bool) -> Any:
    """Convert one field. In a batch, a list with an entry for each sample stays a ragged list."""
    target = slot.target
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    if isinstance(value, PIL.Image.Image):
        value = from_pillow(value, colors=isinstance(target, ImageKind))
    elif isinstance(value, list | tuple) and value and isinstance(target, PlaneKind):
        if isinstance(value[0], bytes):
            return np.array(value, object)
        if isinstance(value[0], np.ndarray | PIL.Image.Image):
            return [as_value(each, slot, False) for each in value]
    elif isinstance(value, list) and batched and not isinstance(target, ScalarKind):
        return _alike([as_value(each, slot, False) for each in value])
    array = _as_array(value, slot)
    if isinstance(target, PlaneKind) and array.dtype.kind in "SO":
        return array.astype(object) if array.ndim else array.item()
    if array.shape == (0,):
        return array.reshape(0, *target.empty_tail)
    return array


def holds_a_batch(value: Value, target: Target) -> bool:
    """Whether a converted image field holds several samples."""
    if isinstance(value, bytes | list):
        return isinstance(value, list)
    return value.ndim > sample_rank(target, value.dtype.kind == "O")


def _as_array(value: Any, slot: Slot) -> np.ndarray:
    name, kind = field_name(slot.path), type(slot.target).__name__
    try:
        array = np.asarray(value) if hasattr(value, "dtype") else slot.target.from_list(value)
    except (TypeError, ValueError, NotImplementedError) as error:
        raise ValueError(f"{name}: {kind} must be a rectangular array ({error}).") from None
    if not slot.target.accepts(array):
        raise TypeError(
            f"{name}: {kind} must be an array, a tensor, a Pillow image or encoded bytes, got "
            f"{type(value).__name__}. Read a path with ap.read_image; give a dataset to "
            "dataset.map(aug)."
        )
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def _alike(rows: list[np.ndarray]) -> list[np.ndarray]:
    """Give the empty rows the dtype and the inner shape of the others."""
    full = next((row for row in rows if row.size), None)
    if full is None or not full.ndim:
        return rows
    return [row if row.size else np.empty((0, *full.shape[1:]), full.dtype) for row in rows]
