"""Arithmetic that works on one sample and on a whole batch.

When a transform draws for a batch, each number that it draws is a column: an array with one value
for each sample. Python's operators already take both, and these functions do the rest. For one
sample they use plain numbers, which are many times faster than arrays of one value.
"""

import math
from types import ModuleType
from typing import Any, TypeAlias, TypeVar, overload

import numpy as np

from augpipe.core.buffers import Array

Rows: TypeAlias = int | Array
"""One sample of a batch, or several as an ascending array."""

Number: TypeAlias = float | Array
"""A number of one sample, or a column."""
Alike = TypeVar("Alike", int, float, Array)
"""The type of a function that returns a number for numbers, and a column for columns."""

_Column = np.ndarray


def is_column(value: object) -> bool:
    return type(value) is _Column


def maths(value: Number) -> ModuleType:
    """`math` for a number, and `numpy` for a column."""
    return np if type(value) is _Column else math


def least(first: Alike, second: Alike) -> Alike:
    if type(first) is _Column or type(second) is _Column:
        return np.minimum(first, second)
    return first if first <= second else second


def most(first: Alike, second: Alike) -> Alike:
    if type(first) is _Column or type(second) is _Column:
        return np.maximum(first, second)
    return first if first >= second else second


@overload
def whole(value: float) -> int: ...
@overload
def whole(value: Array) -> Array: ...
def whole(value: Number) -> int | Array:
    """Round towards zero."""
    return value.astype(np.int64) if type(value) is _Column else int(value)


@overload
def rounded(value: float) -> int: ...
@overload
def rounded(value: Array) -> Array: ...
def rounded(value: Any) -> int | Array:
    return np.rint(value).astype(np.int64) if type(value) is _Column else round(value)


def where(condition: bool | Array, first: Alike, second: Alike) -> Alike:
    if type(condition) is _Column:
        return np.where(condition, first, second)  # type: ignore[return-value]
    return first if condition else second


def every(condition: bool | Array) -> bool:
    if type(condition) is _Column:
        return np.count_nonzero(condition) == len(condition)
    return bool(condition)


def at(values: object, index: int) -> Any:
    """One sample's numbers, out of tuples that may hold columns."""
    if isinstance(values, tuple):
        return tuple(at(each, index) for each in values)
    return values.item(index) if type(values) is _Column else values


def split(value: Any, count: int) -> list[Any] | None:
    """Each sample's own `value`, or None if there is no column in its tuples, lists and dicts."""
    kind = type(value)
    if kind is _Column:
        return value.tolist() if value.ndim == 1 else None
    if kind not in (tuple, list, dict):
        return None
    items = list(value.values()) if kind is dict else value
    parts = [split(item, count) for item in items]
    if not any(parts):
        return None
    rows = zip(
        *(part or [item] * count for part, item in zip(parts, items, strict=True)), strict=True
    )
    if kind is dict:
        return [dict(zip(value, row, strict=True)) for row in rows]
    return list(rows if kind is tuple else map(list, rows))


class Columns:
    """Replaces a random generator, and returns a column wherever that would return a number."""

    __slots__ = ("_count", "_rng")

    def __init__(self, rng: np.random.Generator, count: int) -> None:
        self._rng, self._count = rng, count

    def random(self, size: int | None = None) -> Array:
        return self._rng.random(self._count if size is None else (size, self._count))

    def normal(self, mean: Number, std: Number, size: int) -> Array:
        return self._rng.normal(mean, std, (size, self._count))
