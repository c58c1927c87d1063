"""Declared parameters: how each is checked and stored, and how ranges are drawn from.

A field such as `degrees: Span = params.span(around=0)` accepts what users write (`30`, `[0, 30]`)
and holds one canonical form (`(-30.0, 30.0)`), so `==`, `repr` and JSON need no cases.
"""

import dataclasses
import difflib
import math
import numbers
from collections.abc import Callable, Sequence
from dataclasses import MISSING
from types import NoneType
from typing import (
    TYPE_CHECKING,
    Any,
    Generic,
    Literal,
    Protocol,
    TypeAlias,
    TypeGuard,
    TypeVar,
    cast,
    get_args,
    get_origin,
)

import numpy as np

from augpipe.core import columns

Given = TypeVar("Given")
Held = TypeVar("Held")
LONGEST = 10**12
"""The largest side or scale. It keeps a batch's sizes, which are int64, from overflowing."""
_STRINGS = (str, bytes, bytearray, memoryview)


class Param(Generic[Given, Held]):
    """Tells type checkers that a field accepts `Given` and reads back as `Held`."""

    if TYPE_CHECKING:

        def __get__(self, instance: object, owner: object) -> Held: ...
        def __set__(self, instance: object, value: Given) -> None: ...


class _Named(Protocol):
    """NumPy's and TensorFlow's dtypes."""

    @property
    def name(self) -> str: ...


Interpolation: TypeAlias = Literal["nearest", "linear", "cubic", "lanczos", "area"]
Border: TypeAlias = Literal["constant", "reflect", "mirror", "replicate", "wrap"]
Rng: TypeAlias = np.random.Generator
Span: TypeAlias = Param[float | Sequence[float], tuple[float, float]]
WholeSpan: TypeAlias = Param[int | Sequence[int], tuple[int, int]]
Size: TypeAlias = Param[int | Sequence[int], tuple[int, int]]
Numbers: TypeAlias = Param[float | Sequence[float], tuple[float, ...]]
Dtype: TypeAlias = Param[Held | _Named | type, Held]
"""`Dtype[Literal["uint8", ...]]` also accepts the dtypes of those names."""


Read: TypeAlias = Callable[[Any], object]
"""Converts what a user wrote to the stored form, or raises TypeError or ValueError."""


@dataclasses.dataclass(frozen=True)
class Rule:
    """How one parameter is read. `kind`, the bounds and the options also drive sliders."""

    kind: str
    read: Read
    low: float = -math.inf
    high: float = math.inf
    options: tuple[object, ...] = ()


def declare(rule: Rule, default: object = MISSING, *, kw_only: bool = False) -> Any:
    return dataclasses.field(default=default, kw_only=kw_only, metadata={"rule": rule})


def custom(read: Read, default: object = MISSING, *, kw_only: bool = False) -> Any:
    """A parameter with its own reader, whose errors continue the sentence "<name> ..."."""
    return declare(Rule("custom", read), default, kw_only=kw_only)


def number(
    default: object = MISSING,
    *,
    low: float = -math.inf,
    high: float = math.inf,
    whole: bool = False,
    kw_only: bool = False,
) -> Any:
    """One number within `low..high`. With a default of None, None is allowed."""

    def read(value: object) -> float | None:
        return None if value is default is None else read_number(value, low, high, whole)

    return declare(Rule("whole" if whole else "number", read, low, high), default, kw_only=kw_only)


def span(
    default: object = MISSING,
    *,
    around: float | None = None,
    low: float = -math.inf,
    high: float = math.inf,
    whole: bool = False,
    pair_only: bool = False,
    kw_only: bool = False,
) -> Any:
    """A uniform range. A bare `x` is `around ± x`, or a fixed value when there is no `around`."""

    def read(value: object) -> tuple[float, float] | None:
        if value is default is None:
            return None
        if not is_sequence(value):
            if pair_only:
                raise TypeError(f"must be a pair (low, high), got {value!r}. (v, v) fixes it.")
            if around is None:
                value = (value, value)
            else:
                reach = read_number(value, 0, math.inf, whole)
                value = (max(low, round(around - reach, 12)), round(around + reach, 12))
        if len(value) != 2:
            raise ValueError(f"must be a number or a pair (low, high), got {value!r}.")
        first, last = (read_number(end, low, high, whole) for end in value)
        if first > last:
            raise ValueError(f"is reversed: got {value!r}. Write ({last}, {first}).")
        return first, last

    rule = Rule("whole span" if whole else "span", read, low, high)
    return declare(rule, default, kw_only=kw_only)


def size(
    default: object = MISSING,
    *,
    axes: int = 2,
    low: int = 1,
    high: float = LONGEST,
    kw_only: bool = False,
) -> Any:
    """`(height, width)`, or `(depth, height, width)` with three axes; an int is all of them."""

    def read(value: object) -> tuple[float, ...] | None:
        if value is default is None:
            return None
        sides = value if is_sequence(value) else (value,) * axes
        if len(sides) != axes:
            names = ", ".join(("depth", "height", "width")[-axes:])
            raise ValueError(f"must be an int or ({names}), got {value!r}.")
        return tuple(read_number(side, low, high, True) for side in sides)

    return declare(Rule("size", read, low, high), default, kw_only=kw_only)


def per_channel(default: object = MISSING, *, low: float = -math.inf, kw_only: bool = False) -> Any:
    """One number, or one for each channel; held as a tuple."""

    def read(value: object) -> tuple[float, ...] | None:
        if value is default is None:
            return None
        values = value if is_sequence(value) else (value,)
        if not len(values):
            raise ValueError("must hold at least one number.")
        return tuple(read_number(each, low) for each in values)

    return custom(read, default, kw_only=kw_only)


def choice(default: object = MISSING, *, kw_only: bool = False) -> Any:
    """One of the values in the field's annotation, which is a `Literal` or holds some."""
    return declare(Rule("choice", _plain), default, kw_only=kw_only)


def flag(default: bool, *, kw_only: bool = True) -> Any:
    return declare(one_of(Rule("choice", _plain), (False, True)), default, kw_only=kw_only)


def probability(default: float = 1.0, *, kw_only: bool = True) -> Any:
    return number(default, low=0, high=1, kw_only=kw_only)


def dtype(default: object = MISSING, *, kw_only: bool = False) -> Any:
    """A choice that is given by name, as NumPy's dtype or as TensorFlow's; held as its name."""

    def name(value: object) -> object:
        return getattr(value, "name", None) or getattr(value, "__name__", value)

    return declare(Rule("choice", name), default, kw_only=kw_only)


def one_of(rule: Rule, options: tuple[object, ...]) -> Rule:
    """`rule`, restricted to `options`."""
    return Rule("choice", lambda value: read_choice(rule.read(value), options), options=options)


def options_of(annotation: object) -> tuple[object, ...]:
    """The values of every `Literal` in `annotation`, and None if it allows that."""
    if get_origin(annotation) is Literal:
        return get_args(annotation)
    if annotation is NoneType:
        return (None,)
    return tuple(dict.fromkeys(o for part in get_args(annotation) for o in options_of(part)))


def read_choice(value: object, options: Sequence[Held]) -> Held:
    for option in options:
        if isinstance(value, str | numbers.Number | np.bool_ | None) and value == option:
            return option
    words = [option for option in options if isinstance(option, str)]
    near = (
        difflib.get_close_matches(value[:100].lower(), words, 1) if isinstance(value, str) else []
    )
    advice = f" Did you mean {near[0]!r}?" if near else ""
    raise ValueError(f"must be one of {', '.join(map(repr, options))}, got {value!r}.{advice}")


def _plain(value: object) -> object:
    return value


def read_number(
    value: object, low: float = -math.inf, high: float = math.inf, whole: bool = False
) -> Any:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"must be a {'whole ' * whole}number, got {value!r}.")
    if not abs(cast(float, value)) < 2**63:
        raise ValueError(f"must be finite and below 2**63, got {value!r}.")
    if whole and value % 1:
        raise TypeError(f"must be a whole number, got {value!r}.")
    if not low <= float(value) <= high:
        allowed = f"within {low:g}..{high:g}"
        if high >= LONGEST:
            allowed = f"at least {low:g}" if float(value) < low else f"at most {high:g}"
        raise ValueError(f"must be {allowed}, got {value!r}.")
    return math.floor(value) if whole else float(value)


def is_sequence(value: object) -> TypeGuard[Sequence[Any]]:
    """Any `Sequence` but text and bytes, such as a list out of a Hydra config, or an array."""
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, Sequence) and not isinstance(value, _STRINGS)


def uniform(rng: Rng, ends: Sequence[float]) -> float:
    """Draw from a range. Equal ends use up a draw too, so that the later draws do not change."""
    fraction, width = rng.random(), ends[1] - ends[0]
    return ends[0] + (width * fraction if type(width) is np.ndarray or width else 0.0)


def log_uniform(rng: Rng, ends: Sequence[float]) -> float:
    return ends[0] * (ends[1] / ends[0]) ** rng.random()


def between(rng: Rng, low: int, high: int) -> int:
    """A whole number from `low` to `high`, both included."""
    fraction, width = rng.random(), high - low
    return low + (
        columns.whole(fraction * (width + 1)) if type(width) is np.ndarray or width else 0
    )


def new_seed(rng: Rng) -> int:
    """A seed for randomness that a step needs when it runs, such as noise."""
    return columns.whole(rng.random() * 2**53)
