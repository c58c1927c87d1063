"""The dtypes in which coordinates are written out."""

from dataclasses import replace

import numpy as np

from augpipe.core.buffers import Array
from augpipe.core.spec import Field


def with_fractions(field: Field, format: str) -> Field:
    """`field` as float32 if it holds integers and `format` needs fractions."""
    widens = field.dtype.kind != "f" and format.startswith(("rel_", "center_"))
    return replace(field, dtype=np.dtype(np.float32)) if widens else field


def as_dtype(values: Array, dtype: np.dtype) -> Array:
    """Coordinates as `dtype`: rounded if it is an integer type, and refused if they do not fit."""
    if dtype.char in "fd":
        return values.astype(dtype)
    values = values if dtype.kind == "f" else np.rint(values)
    largest = float((np.finfo if dtype.kind == "f" else np.iinfo)(dtype).max)
    if dtype.itemsize < 4 and (reach := np.abs(values).max(initial=0)) > largest:
        raise ValueError(f"a coordinate of {reach:g} does not fit {dtype}. Cast them to float32.")
    # Only a point beyond the horizon gets further than this.
    return values.clip(-(2**30), 2**30).astype(dtype)
