"""Padding rows of objects to one length."""

import itertools
import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from augpipe.core.buffers import Array
from augpipe.core.limits import limits
from augpipe.core.spec import Field
from augpipe.targets.track import Values

Padding: TypeAlias = float | bytes | tuple[int, ...] | None
PADDING = -1


def check_stack(shape: Sequence[int], what: str) -> None:
    """Check the pixel limit. Eight values count as a pixel, since hundreds of masks are usual."""
    limits.check("output_pixels", math.prod(shape) // 8, f"{what}, at eight values a pixel,")


def padded(shape: tuple[int, ...], dtype: np.dtype, field: Field, padding: Padding = None) -> Array:
    """Rows of padding: by default -1 if `dtype` is signed, and otherwise zero or empty."""
    check_stack(shape[1:], f"{field.name}: the shape {shape[1:]}")
    if padding is None:
        padding = PADDING if dtype.kind in "if" else b"" if dtype.kind == "O" else 0
    return (
        np.zeros(shape, dtype)
        if type(padding) is int and not padding
        else np.full(shape, padding, dtype)
    )


def concatenated(parts: Values) -> Array:
    """Concatenate `parts`, padding inner axes that are shorter than the longest."""
    parts = [part for part in parts if len(part)] or parts[:1]
    tail = tuple(map(max, zip(*(part.shape[1:] for part in parts), strict=True)))
    if all(part.shape[1:] == tail for part in parts):
        return np.concatenate(parts)
    dtype = np.result_type(*parts)
    joined = np.full((sum(map(len, parts)), *tail), PADDING if dtype.kind in "if" else 0, dtype)
    for part, end in zip(parts, itertools.accumulate(map(len, parts)), strict=True):
        joined[end - len(part) : end, *map(slice, part.shape[1:])] = part
    return joined
