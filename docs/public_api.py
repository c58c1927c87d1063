"""Every public name with its docstring, in the sections of the reference.

A new function, class or method joins by being exported. Nothing has to be added here for it.
"""

import ast
import inspect
import itertools
import re
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import NamedTuple

from families import exported, families, module_of

import augpipe as ap
from augpipe import data_samples
from augpipe.core.steps import Step
from augpipe.targets.target import Target
from augpipe.tfdata.service import Service
from augpipe.viz.explorer import Explorer
from augpipe.viz.report import Report

_RETURNED = (ap.Trace, ap.View, ap.datasets.Samples, Report, Explorer, Service)
"""The classes whose instances users are given, and never construct."""
_FOR_USERS = {
    ap.Transform: ("__call__", "draw", "output_size"),
    ap.PointTarget: ("to_points", "from_points"),
}
"""Members that are public, besides those of `_RETURNED` and those that `Transform` itself adds."""
_FOR_THE_ENGINE = {"sub_transforms", "bound_pipeline"}
_PACKAGES = {
    "viz": "Previews and checks",
    "inference": "Inference",
    "saving": "Saving and converting",
    "migrate": "Saving and converting",
    "engine": "Saving and converting",
    "transforms": "Datasets",
    "tfdata": "TensorFlow",
}
"""The section of a top-level function, by the package that defines it."""


class Entry(NamedTuple):
    name: str
    value: object
    doc: str

    @property
    def parameters(self) -> list[inspect.Parameter] | None:
        """What users pass to it, or None if they do not call it."""
        value = self.value
        if not callable(value) or value in (*_RETURNED, ap.AugpipeWarning):
            return None
        return [p for p in inspect.signature(value).parameters.values() if p.name != "self"]


def arguments(doc: str, heading: str = "Args") -> dict[str, str]:
    """The text for each name under "Args:", or under another `heading`."""
    found = re.search(rf"^{heading}:\n((?:    .*\n?)+)", doc, re.M)
    items = re.findall(r"^    \**(\w+): (.*(?:\n {8}.*)*)", found[1] if found else "", re.M)
    return {name: " ".join(text.split()) for name, text in items}


def attributes(kind: type) -> dict[str, str]:
    """The attributes of `kind` that have a docstring under their assignment."""
    tree = ast.parse(inspect.getsource(sys.modules[module_of(kind)]))
    (node,) = (n for n in tree.body if isinstance(n, ast.ClassDef) and n.name == kind.__name__)
    bodies = [node.body, *(n.body for n in node.body if getattr(n, "name", "") == "__init__")]
    return {name: doc for body in bodies for name, doc in _documented(body)}


def _documented(body: list[ast.stmt]) -> Iterator[tuple[str, str]]:
    for statement, following in itertools.pairwise(body):
        match statement, following:
            case (
                ast.AnnAssign(target=target) | ast.Assign(targets=[target]),
                ast.Expr(ast.Constant(str(doc))),
            ):
                yield ast.unparse(target).removeprefix("self."), inspect.cleandoc(doc)


def _constant_doc(name: str, value: object) -> str:
    """The docstring under the assignment, in whichever module of the package has it."""
    modules = (m for key, m in list(sys.modules.items()) if key.startswith("augpipe."))
    sources = (inspect.getsource(m) for m in modules if vars(m).get(name) is value)
    docs = (dict(_documented(ast.parse(source).body)).get(name) for source in sources)
    return next(filter(None, docs), "")


def _entries(name: str, value: object) -> Iterator[Entry]:
    """The entry for `value`, and those for its public members."""
    if not callable(value) and not isinstance(value, property):
        yield Entry(name, value, _constant_doc(name.rpartition(".")[2], value))
    else:
        yield Entry(name, value, inspect.cleandoc(value.__doc__ or ""))
    kind, members = value if inspect.isclass(value) else type(value), []
    if value in (*_RETURNED, ap.Transform):
        routines = (k for k, v in vars(kind).items() if callable(v) or isinstance(v, property))
        members = [k for k in routines if k[0] != "_" and k not in _FOR_THE_ENGINE]
    prefix = name.removeprefix("datasets.")
    if value in _RETURNED or value is ap.limits:
        listed = arguments(inspect.cleandoc(kind.__doc__), "Attributes")
        for key, doc in (listed | attributes(kind)).items():
            if key[0] != "_":
                yield Entry(f"{prefix}.{key}", getattr(kind, key, None), doc)
    for key in (*_FOR_USERS.get(kind, ()), *members):
        yield from _entries(f"{prefix}.{key}", getattr(kind, key))


def _named(module: ModuleType) -> dict[str, object]:
    prefix = module.__name__.rpartition(".")[2]
    return {f"{prefix}.{name}": getattr(module, name) for name in module.__all__}


def sections() -> dict[str, list[Entry]]:
    def by_name(kinds: list[type]) -> dict[str, object]:
        return {kind.__name__: kind for kind in kinds}

    groups = {
        "Calling a pipeline": by_name([ap.Transform, ap.Trace]),
        "Targets": by_name(exported(Target)),
        **{title: by_name(kinds) for title, kinds in families().items()},
        "Steps for your own transforms": by_name([ap.View, *exported(Step)]),
        "Datasets": _named(ap.datasets),
        "Recipes": _named(ap.recipes),
        **{title: {} for title in _PACKAGES.values() if title != "Datasets"},
        "Everything else": _named(data_samples),
    }
    placed = {name for group in groups.values() for name in group}
    for name in ap.__all__:
        if name not in placed and not inspect.ismodule(value := getattr(ap, name)):
            package = value.__module__.split(".")[1] if inspect.isfunction(value) else ""
            groups[_PACKAGES.get(package, "Everything else")][name] = value
    groups[_PACKAGES["viz"]] |= by_name([Report, Explorer])
    groups[_PACKAGES["tfdata"]] |= by_name([Service])
    return {
        title: [entry for name, value in group.items() for entry in _entries(name, value)]
        for title, group in groups.items()
    }
