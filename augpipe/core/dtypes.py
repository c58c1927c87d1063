"""The ranges of dtypes, rounding to them, and the weights for converting to grayscale."""

import numpy as np

from augpipe.core.buffers import Array

LUMA = (0.299, 0.587, 0.114)


def quantize(values: Array, dtype: np.dtype) -> Array:
    """Floats as `dtype`: rounded and held inside its range when it is an integer type."""
    if dtype.kind == "f":
        return values.astype(dtype, copy=False)
    rounded, (low, high) = np.rint(values), integer_range(dtype)
    np.maximum(rounded, low, out=rounded)
    return np.minimum(rounded, high, out=rounded).astype(dtype)


def integer_range(dtype: np.dtype) -> tuple[int, int]:
    count = 1 << 8 * dtype.itemsize
    return (-count // 2, count // 2 - 1) if dtype.kind == "i" else (0, count - 1)
