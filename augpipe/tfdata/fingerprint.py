"""Hashes of users' transforms and targets, so that editing their code gives a different job."""

import contextlib
import functools
import hashlib
import inspect
import sys
import types
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

import numpy as np

from augpipe.core.base_transform import BaseTransform
from augpipe.core.frozen import Frozen, arguments
from augpipe.targets.target import Target


def users_parts(transform: BaseTransform, slots: object) -> list[BaseTransform | Target]:
    """The transforms and the targets of a job whose classes are not augpipe's."""
    transforms = [each for each in transform.walk_tree() if each.acts_as is not type(each)]
    return [*transforms, *(each for each in _targets((transform, slots)) if not each.is_builtin)]


def _targets(value: object) -> Iterator[Target]:
    if isinstance(value, Target):
        yield value
    value = arguments(value) if isinstance(value, Frozen) else value
    if isinstance(value, tuple | list | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _targets(each)


def fingerprint(parts: Iterable[BaseTransform | Target]) -> tuple[str, str]:
    """One digest of the code of users' classes, and one of all else that this code reads.

    The code is that of their methods, and of the functions of the same module that those name. The
    rest is data, and the functions, classes and objects of modules that are not installed.
    """
    code, rest = hashlib.blake2b(digest_size=8), hashlib.blake2b(digest_size=8)
    seen: dict[Hashable, object] = {}

    def add(value: object, home: str | None, names: tuple[str, ...] = ()) -> None:
        """`home` is the module whose functions count as code. `names` may be attributes."""
        value = _unwrapped(value)
        rest.update(_plain(value).encode())
        key = id(value), home, names if isinstance(value, types.ModuleType) else ()
        if key in seen or isinstance(value, BaseTransform):
            return
        seen[key] = value
        if not isinstance(value, types.FunctionType):
            for part in _parts(value, names):
                add(part, None, names)
        elif value.__module__ == home or _is_users(value.__module__):
            home = home if value.__module__ == home else None
            for block in _blocks(value.__code__):
                text = block.co_code + _plain((block.co_names, block.co_consts)).encode()
                (code if home else rest).update(text)
                for name in block.co_names:
                    if name in value.__globals__:
                        add(value.__globals__[name], home, block.co_names)
            add((value.__defaults__, value.__kwdefaults__, value.__closure__), None)

    for each in parts:
        for kind in type(each).__mro__:
            if kind is not object and kind.__module__.partition(".")[0] != "augpipe":
                for name, member in sorted(vars(kind).items()):
                    if not name.startswith("__") or name == "__post_init__":
                        add(member, kind.__module__)
    return code.hexdigest(), rest.hexdigest()


def _is_users(module: str | None) -> bool:
    package = str(module).partition(".")[0]
    if module not in sys.modules or package == "augpipe" or package in sys.stdlib_module_names:
        return False
    file = str(getattr(sys.modules[module], "__file__", ""))
    return "site-packages" not in file and "dist-packages" not in file


def _parts(value: object, names: tuple[str, ...]) -> list[object]:
    """What a user's code can reach through `value`, other than plain data."""
    if isinstance(value, types.ModuleType):
        members = vars(value) if _is_users(value.__name__) else {}
        return [members[name] for name in names if name in members]
    if isinstance(value, types.CellType):
        with contextlib.suppress(ValueError):  # It is empty.
            return [value.cell_contents]
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, tuple | list | dict):
        items = value.values() if isinstance(value, dict) else value
        return [item for item in items if not isinstance(item, int | float | str | np.ndarray)]
    if isinstance(value, type):
        kinds = [kind for kind in value.__mro__ if _is_users(kind.__module__)]
        return [] if issubclass(value, BaseTransform) else [dict(vars(kind)) for kind in kinds]
    return (
        [type(value), getattr(value, "__dict__", None)] if _is_users(type(value).__module__) else []
    )


def _unwrapped(value: Any) -> object:
    if isinstance(value, property):
        value = value.fget
    elif isinstance(value, functools.cached_property):
        value = value.func
    # This also opens static methods, class methods and cached functions.
    return inspect.unwrap(value) if callable(value) or isinstance(value, classmethod) else value


def _blocks(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _blocks(constant)


def _plain(value: object, depth: int = 8) -> str:
    """Plain data as a text that is the same in every process. Anything else is left out."""
    if value is None or isinstance(value, int | float | complex | str | bytes | np.generic):
        return repr(value)
    if type(value) is np.ndarray and not value.dtype.hasobject:
        return f"{value.dtype}{value.shape}{hashlib.blake2b(value.tobytes()).hexdigest()}"
    if depth and isinstance(value, tuple | list | dict | set | frozenset):
        items = list(value.items() if isinstance(value, dict) else value)
        texts = [_plain(item, depth - 1) for item in items]
        return f"({','.join(sorted(texts) if isinstance(value, set | frozenset) else texts)})"
    return "?"
