"""Imports point one way, and nothing but a target's own package asks what kind it is."""

import ast
import functools
import graphlib
import re
from collections import Counter
from pathlib import Path

import pytest

import augpipe as ap
from augpipe.targets.target import KINDS

SOURCE = Path(ap.__file__).parent
LAYERS = [
    ["core"],
    ["codecs", "geometry"],
    ["render"],
    ["targets"],
    ["saving"],
    ["engine"],
    ["transforms"],
    ["datasets", "inference", "recipes", "migrate"],
    ["tfdata"],
    ["viz"],
    ["cli", "__main__"],
]
HEIGHT = {package: height for height, layer in enumerate(LAYERS) for package in layer}
TREES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_text("utf-8")
    )
    for path in sorted(SOURCE.rglob("*.py"))
    if path != SOURCE / "__init__.py"
}
TEXTS = {path: path.read_text("utf-8") for path in SOURCE.rglob("*.py")}
ONESELF = ("self", "cls", "super()")
OF_LIBRARIES = {
    *("_asdict", "_fields", "_make", "_replace"),
    *("_exit", "_getframe", "_getvalue", "_funcs", "_py_funcs"),
}


@functools.cache
def imports(tree):
    return list(_imports(tree))


def _imports(tree):
    """Each imported module, with whether a function imports it only when it runs."""
    lazy = {
        inner
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef)
        or getattr(getattr(node, "test", 0), "id", 0) == "TYPE_CHECKING"
        for inner in ast.walk(node)
    }
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((alias.name, node in lazy) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                whole = f"{node.module}.{alias.name}"
                yield (
                    whole if whole.removeprefix("augpipe.") in TREES else node.module,
                    node in lazy,
                )


def own_imports(module):
    """Ours, less the one exception: a call on tensors reaches `tfdata` when it is made."""
    for name, lazy in imports(TREES[module]):
        name = name.removeprefix("augpipe.") if name.startswith("augpipe.") else None
        if name in TREES and not (lazy and name.startswith("tfdata")):
            yield name


def for_typing(module):
    blocks = (node for node in TREES[module].body if isinstance(node, ast.If))
    names = (name for node in blocks for name, lazy in imports(node) if lazy)
    return {name.removeprefix("augpipe.") for name in names}


def test_imports_point_up_the_list():
    edges = [(module, name) for module in TREES for name in own_imports(module)]
    assert len(edges) > 500
    height = {module: HEIGHT[module.partition(".")[0]] for module in TREES}
    assert [(module, name) for module, name in edges if height[name] > height[module]] == []


def test_there_is_no_cycle():
    """Two modules of one package may name each other's types, under `TYPE_CHECKING`."""
    edges = {module: set(own_imports(module)) - for_typing(module) for module in TREES}
    order = graphlib.TopologicalSorter(edges)
    assert len(list(order.static_order())) == len(TREES)


@pytest.mark.parametrize(
    ("library", "allowed"),
    [
        ("tensorflow", ("tfdata", "cli")),
        ("numba", ("core.jit", "core.linking", "render.compiled")),
    ],
)
def test_a_heavy_library_is_imported_in_one_place(library, allowed):
    users = [
        module
        for module, tree in TREES.items()
        if any(name.partition(".")[0] == library for name, _ in imports(tree))
    ]
    assert users
    assert [module for module in users if not module.startswith(allowed)] == []


def foreign_private_names(tree):
    """Underscore names that a module imports, or reads from an object, without defining them."""
    nodes = list(ast.walk(tree))
    own = {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    stored = (node for node in nodes if isinstance(getattr(node, "ctx", None), ast.Store))
    own |= {getattr(node, "id", getattr(node, "attr", "")) for node in stored}
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and node.module.startswith("augpipe"):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.Attribute) and ast.unparse(node.value) not in ONESELF:
            names = [node.attr]
        else:
            continue
        yield from (name for name in names if re.match("_[^_]", name) and name not in own)


def test_an_underscore_name_is_private_to_its_module_or_class():
    code = "from augpipe.a import _b\nx._c, self._d, x._e\ndef _e(): ..."
    assert list(foreign_private_names(ast.parse(code))) == ["_b", "_c"]
    used = [(module, name) for module in TREES for name in foreign_private_names(TREES[module])]
    assert [(module, name) for module, name in used if name not in OF_LIBRARIES] == []


def test_there_is_no_star_import():
    assert [name for name, text in TEXTS.items() if re.search(r"import \*", text)] == []


def test_no_two_classes_share_a_name():
    nodes = (node for tree in TREES.values() for node in tree.body)
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1 and name[0] != "_"] == []


def test_any_stays_at_the_edges():
    assert sum(len(re.findall(r"\bAny\b", text)) for text in TEXTS.values()) < 500


def kind_tests(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") in (
            "isinstance",
            "issubclass",
        ):
            asked = node.args[1:]
        elif isinstance(node, ast.Compare) and "type(" in ast.unparse(node.left):
            asked = node.comparators
        elif isinstance(node, ast.MatchClass):
            asked = [node.cls]
        else:
            continue
        for name in (inner for each in asked for inner in ast.walk(each)):
            text = ast.unparse(name)
            if text.rpartition(".")[2] in KINDS and "PIL" not in text:
                yield node.lineno


def test_nothing_outside_targets_asks_for_a_kind():
    assert list(kind_tests(ast.parse("isinstance(x, tg.Boxes | Mask)\ntype(x) is Video"))) == [
        1,
        1,
        2,
    ]
    outside = (module for module in TREES if not module.startswith("targets"))
    assert [(module, line) for module in outside for line in kind_tests(TREES[module])] == []
