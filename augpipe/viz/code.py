"""A pipeline as the code that a user would write for it."""

import ast
import inspect
import re
import textwrap
from collections.abc import Mapping
from types import FunctionType
from typing import NamedTuple

from augpipe.core.frozen import arguments
from augpipe.engine.transform import Transform
from augpipe.targets.target import KINDS

_STRING = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_STRING_OR_CALL = re.compile(rf"{_STRING}|(?<![\w.])(\w+)\(")
_STRING_OR_NOT_FINITE = re.compile(rf"{_STRING}|(?<![\w.])(nan|inf)(?![\w=(])")
_LONGEST = 600
"""A parameter that takes more characters, such as a reference image, is not written out."""


class VariableNames(NamedTuple):
    """The names of the user's variables that hold the pipeline and its functions."""

    pipeline: str | None = None
    functions: Mapping[int, str] = {}
    """The name of each function, by its `id`."""


def names_in(variables: Mapping[str, object], aug: Transform) -> VariableNames:
    # Jupyter keeps results in variables such as `_` and `_3`.
    own = {name: value for name, value in variables.items() if not name.startswith("_")}
    return VariableNames(
        next((name for name, value in own.items() if value is aug), None),
        {id(value): name for name, value in own.items() if callable(value)},
    )


def source_code(aug: Transform, names: VariableNames | None = None) -> str:
    """The `repr`, one transform a line, with `ap.` before the names that are augpipe's.

    A value that has no source code refers to the user's pipeline, as in `aug.transforms[0].fn`.
    """
    names = names or VariableNames()
    root = names.pipeline or "pipeline"
    writer = _Writer(names.functions)
    code = writer.transform(aug, root)
    if writer.borrows and not names.pipeline:
        code += f"  # `{root}` is the pipeline that you gave to explore."
    code = _STRING_OR_NOT_FINITE.sub(lambda m: f"float({m[1]!r})" if m[1] else m[0], code)
    ours = {type(each).__name__ for each in aug.walk_tree() if each.acts_as is type(each)}
    ours |= KINDS.keys()
    return _STRING_OR_CALL.sub(lambda found: "ap." * (found[1] in ours) + found[0], code)


class _Writer:
    def __init__(self, functions: Mapping[int, str]) -> None:
        self.functions, self.borrows = functions, False

    def transform(self, transform: Transform, place: str) -> str:
        """`place` is the expression that gives `transform` from the user's pipeline."""
        name, _, rest = repr(transform).partition("(")
        for key, value in arguments(transform).items():
            if key != "targets":
                old, new = self._parameter(value, f"{place}.{key}")
                rest = rest.replace(old, new, 1)
        return f"{name}({rest}"

    def _parameter(self, value: object, place: str) -> tuple[str, str]:
        """The value as `repr` shows it, and as code."""
        if isinstance(value, Transform):
            return repr(value), self.transform(value, place)
        if isinstance(value, tuple) and value and all(isinstance(v, Transform) for v in value):
            lines = (f"{self.transform(each, f'{place}[{i}]')},\n" for i, each in enumerate(value))
            return repr(list(value)), f"[\n{textwrap.indent(''.join(lines), '    ')}]"
        if isinstance(value, Mapping):
            cases = (f"{k!r}: {self._parameter(v, f'{place}[{k!r}]')[1]}" for k, v in value.items())
            return repr(value), f"{{{', '.join(cases)}}}"
        if callable(value):
            shown = getattr(value, "__name__", repr(value))
            code = self.functions.get(id(value)) or _lambda_source(value)
        else:
            shown = repr(value)
            code = shown if len(shown) <= _LONGEST else None
        self.borrows |= code is None
        return shown, code or place


def _lambda_source(function: object) -> str | None:
    """The text of a lambda, if it is the only one on its line and needs no local variables."""
    if not isinstance(function, FunctionType) or function.__name__ != "<lambda>":
        return None
    if function.__closure__ or function.__defaults__ or function.__kwdefaults__:
        return None
    try:
        tree = ast.parse("".join(inspect.findsource(function)[0]))
    except (OSError, SyntaxError):
        return None
    line = function.__code__.co_firstlineno
    found = [n for n in ast.walk(tree) if isinstance(n, ast.Lambda) and n.lineno == line]
    return ast.unparse(found[0]) if len(found) == 1 else None
