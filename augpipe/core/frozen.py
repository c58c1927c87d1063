"""The base of transforms and targets: immutable, comparable, printable and picklable."""

import dataclasses
import inspect
import math
from collections.abc import Hashable, Mapping
from functools import cached_property
from types import MappingProxyType
from typing import (
    TYPE_CHECKING,
    Any,
    ClassVar,
    NoReturn,
    Self,
    dataclass_transform,
    get_args,
    get_origin,
)

import numpy as np

from augpipe.core import params


class FrozenDict(dict[Hashable, object]):
    """A dict that can be hashed, for `targets`."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def __reduce__(self) -> tuple[type, tuple[object]]:
        """Pickle as a plain dict, so that a pickle does not depend on this module's name."""
        return dict, (dict(self),)

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError("pipelines are immutable. Build a new one.")

    __setitem__ = __delitem__ = __ior__ = _refuse
    update = pop = popitem = clear = setdefault = _refuse


def freeze(value: object) -> Any:
    """Sequences and arrays as tuples, dicts as frozen ones, NumPy scalars as Python's.

    Every NaN becomes the same object, which makes tuples that hold one equal.
    """
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if params.is_sequence(value):
        return tuple(freeze(each) for each in value)
    if isinstance(value, Mapping):
        return FrozenDict({key: freeze(each) for key, each in value.items()})
    return math.nan if isinstance(value, float) and math.isnan(value) else value


@dataclass_transform(
    frozen_default=True,
    field_specifiers=(
        dataclasses.field,
        params.choice,
        params.custom,
        params.dtype,
        params.flag,
        params.number,
        params.per_channel,
        params.probability,
        params.size,
        params.span,
    ),
)
class Frozen:
    """Makes every subclass a frozen dataclass whose declared parameters are checked."""

    _has_own_init: ClassVar[bool] = False
    if TYPE_CHECKING:
        __dataclass_fields__: ClassVar[dict[str, dataclasses.Field[Any]]]
    __match_args__: ClassVar[tuple[str, ...]] = ()

    once_implied: ClassVar[tuple[tuple[str, object], ...]] = ()
    """The value of a parameter that older saved data lacks, if that is not its default."""

    def __init_subclass__(cls, init: bool = True) -> None:
        """Make the subclass a frozen dataclass.

        A base whose fields are all keyword-only says `init=False`, which only editors read. Jedi
        ignores `kw_only`, and would show those fields as each subclass's first arguments.
        """
        cls._has_own_init = "__init__" in vars(cls)
        _inherit_rules(cls)
        dataclasses.dataclass(frozen=True, repr=False, eq=False)(cls)
        if not cls._has_own_init:
            vars(cls)["__init__"].__signature__ = _readable_signature(cls)
        for field in dataclasses.fields(cls):
            rule = field.metadata.get("rule")
            if rule and rule.kind == "choice" and not rule.options:
                if not (options := params.options_of(field.type)):
                    raise TypeError(f"{cls.__name__}.{field.name} needs a Literal annotation.")
                field.metadata = MappingProxyType({"rule": params.one_of(rule, options)})
        # Inheriting these lets a subclass carry a @dataclass(frozen=True) of its own as well.
        del cls.__setattr__, cls.__delattr__

    def __new__(cls, *args: object, **kwargs: object) -> Self:
        if len(args) > len(cls.__match_args__) and not cls._has_own_init:
            raise TypeError(_too_many_arguments(cls, args))
        return super().__new__(cls)

    def __post_init__(self) -> None:
        name = type(self).__name__
        for field in dataclasses.fields(self):
            try:
                self.__dict__[field.name] = reader_of(field)(getattr(self, field.name))
            except (TypeError, ValueError) as error:
                kind = TypeError if isinstance(error, TypeError) else ValueError
                raise kind(f"{name}: {field.name} {error}") from None
        try:
            self._validate()
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None

    def _validate(self) -> None:
        """Raise ValueError for parameters that are valid alone, but not together."""

    def __setattr__(self, name: str, value: object) -> None:
        raise dataclasses.FrozenInstanceError(
            f"{type(self).__name__} is immutable. Use dataclasses.replace(it, {name}=...)."
        )

    def __delattr__(self, name: str) -> None:
        self.__setattr__(name, None)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._compared == other._compared

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash(self._compared)

    @cached_property
    def _compared(self) -> Hashable:
        fields = dataclasses.fields(self)
        return freeze([getattr(self, field.name) for field in fields if field.compare])

    def __getstate__(self) -> dict[str, object]:
        return arguments(self)

    def __setstate__(self, state: dict[str, object]) -> None:
        """Restore a pickle. Parameters that were added after its release get their defaults."""
        for field in dataclasses.fields(self):
            if field.name not in state and field.default is not dataclasses.MISSING:
                self.__dict__[field.name] = reader_of(field)(field.default)
        self.__dict__.update(self.once_implied)
        self.__dict__.update({name: _with_frozen_dicts(each) for name, each in state.items()})

    def __repr__(self) -> str:
        bare = {
            field.name
            for field in dataclasses.fields(self)
            if field.default is dataclasses.MISSING and not field.kw_only
        }
        shown = (
            _show(value) if name in bare else f"{name}={_show(value)}"
            for name, value in changed_arguments(self).items()
        )
        return f"{type(self).__name__}({', '.join(shown)})"


def arguments(value: Frozen) -> dict[str, Any]:
    """The keyword arguments that rebuild `value`."""
    fields = dataclasses.fields(value)
    return {field.name: getattr(value, field.name) for field in fields if field.init}


def changed_arguments(value: Frozen) -> dict[str, object]:
    """The arguments that differ from their defaults, in the order in which people write them."""
    given = arguments(value)
    fields = sorted(dataclasses.fields(value), key=lambda field: (field.kw_only, field.name == "p"))
    return {
        field.name: given[field.name]
        for field in fields
        if field.init
        if field.default is dataclasses.MISSING
        or given[field.name] != reader_of(field)(field.default)
    }


def _inherit_rules(kind: type[Frozen]) -> None:
    """Keep the checks of an inherited parameter for which `kind` only changes the default."""
    inherited: dict[str, dataclasses.Field[object]] = {}
    for base in reversed(kind.__mro__[1:]):
        inherited |= vars(base).get("__dataclass_fields__", {})
    annotations = inspect.get_annotations(kind)
    for name, default in list(vars(kind).items()):
        field = inherited.get(name)
        if not field or "rule" not in field.metadata or "ClassVar" in str(annotations.get(name)):
            continue
        if not isinstance(default, dataclasses.Field | property):
            rule, by_name = field.metadata["rule"], field.kw_only is True
            setattr(kind, name, params.declare(rule, freeze(default), kw_only=by_name))
            # Without an annotation, a dataclass would keep the old default.
            kind.__annotations__ = annotations = {**annotations, name: field.type}


def _readable_signature(kind: type[Frozen]) -> inspect.Signature:
    """What `help` and Jupyter show: `p` last, and the type that each parameter accepts.

    A dataclass lists inherited fields first, which would make `p` the first keyword.
    """
    own = inspect.get_annotations(kind)
    shown = [
        each.replace(annotation=get_args(each.annotation)[0])
        if get_origin(each.annotation) is params.Param
        else each
        for each in inspect.signature(vars(kind)["__init__"]).parameters.values()
    ]
    positional = [each for each in shown if each.kind is not each.KEYWORD_ONLY]
    keywords = sorted(shown[len(positional) :], key=lambda e: (e.name == "p", e.name not in own))
    return inspect.Signature([*positional, *keywords])


def _with_frozen_dicts(value: object) -> object:
    if type(value) is dict:
        return FrozenDict({key: _with_frozen_dicts(each) for key, each in value.items()})
    return tuple(map(_with_frozen_dicts, value)) if type(value) is tuple else value


def _too_many_arguments(kind: type[Frozen], args: tuple[object, ...]) -> str:
    name, allowed = kind.__name__, kind.__match_args__
    problem = f"{name} takes {', '.join(allowed) or 'nothing'} by position, but got {len(args)}."
    if allowed == ("size",) and all(type(each) is int for each in args[:2]):
        problem += f" The size is one argument: {name}({args[: 3 if name.endswith('3D') else 2]})."
    fields = dataclasses.fields(kind)
    named = sorted((f.name for f in fields if f.kw_only and f.init), key=lambda each: each == "p")
    return f"{problem} Give by name: {', '.join(f'{each}=' for each in named) or 'nothing'}"


def reader_of(field: dataclasses.Field[object]) -> params.Read:
    return field.metadata["rule"].read if "rule" in field.metadata else freeze


def _show(value: object) -> str:
    if isinstance(value, tuple) and value and all(hasattr(each, "draw") for each in value):
        return repr(list(value))
    if callable(value) and not isinstance(value, Frozen):
        return getattr(value, "__name__", repr(value))
    return repr(value)
