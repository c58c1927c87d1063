"""What `help` and an editor show for each public name."""

import dataclasses
import inspect
import sys
from pathlib import Path

import pytest

import augpipe as ap
from augpipe import data_samples
from augpipe.core.frozen import Frozen

ROOT = Path(__file__).parent.parent
CLASSES = [v for v in map(vars(ap).get, ap.__all__) if inspect.isclass(v) and issubclass(v, Frozen)]


@pytest.fixture(scope="module")
def api():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "docs")
        import public_api
    return public_api


@pytest.fixture(scope="module")
def entries(api):
    return [entry for section in api.sections().values() for entry in section]


def test_every_public_name_has_a_docstring(entries):
    public = {name for name in ap.__all__ if not inspect.ismodule(getattr(ap, name))}
    for module in ap.datasets, ap.recipes, data_samples:
        public |= {f"{module.__name__.rpartition('.')[2]}.{name}" for name in module.__all__}
    public |= {"Transform.seeded", "Trace.invert", "Samples.batches", "View.size", "Report.fill"}
    assert public - {entry.name for entry in entries} == set()
    # A dataclass without a docstring is given its signature for one.
    assert [e.name for e in entries if not e.doc or e.doc.startswith(f"{e.name}(")] == []


def test_args_lists_every_parameter_and_no_other(api, entries):
    wrong = {
        entry.name: {each.name for each in entry.parameters or ()} ^ set(api.arguments(entry.doc))
        for entry in entries
    }
    assert {name: names for name, names in wrong.items() if names} == {}


def meanings(rule):
    """The phrases that can say what a range makes of one number. Only its reader knows."""
    x = min(max(rule.low, 0) + (1 if rule.kind == "whole span" else 0.125), rule.high)
    try:
        low, high = rule.read(x)
    except TypeError:
        return ("(low, high)", "(black, white)", "need pairs")
    if low == high:
        return ("a fixed number", "allowed")
    return ("x means (-x, x)",) if high == x else (f"x means ({high - x:g} - x, {high - x:g} + x)",)


def test_every_range_says_what_a_bare_number_means(api):
    for kind in CLASSES:
        doc = inspect.cleandoc(kind.__doc__)
        for field in dataclasses.fields(kind):
            if (rule := field.metadata.get("rule")) and rule.kind.endswith("span"):
                text = " ".join(doc.partition("Args:")[0].split()) + api.arguments(doc)[field.name]
                assert any(each in text for each in meanings(rule)), (kind, field.name)
    assert "`Rotate(30)` is a random angle between -30 and 30 degrees" in ap.Rotate.__doc__


def test_help_shows_a_transforms_own_arguments_first_and_p_last():
    shown = list(inspect.signature(ap.Rotate).parameters)
    assert shown == ["degrees", "expand", "interpolation", "border", "p"]
    assert next(iter(inspect.signature(ap.Affine).parameters)) == "rotate"
    for kind in CLASSES:
        signature = inspect.signature(kind)
        assert "p" not in list(signature.parameters)[:-1], kind
        assert "Param[" not in str(signature), kind


def test_help_lists_the_attributes_of_a_dataset(api):
    listed = api.arguments(inspect.getdoc(ap.datasets.Samples), "Attributes")
    assert list(listed) == list(inspect.get_annotations(ap.datasets.Samples))


def test_an_editor_shows_the_positional_arguments_first():
    jedi = pytest.importorskip("jedi")
    calls = [f"ap.{kind.__name__}(" for kind in CLASSES]
    script = jedi.Script(
        "import augpipe as ap\n" + "".join(f"{call})\n" for call in calls),
        project=jedi.Project(ROOT, sys_path=[str(ROOT), *sys.path]),
        environment=jedi.InterpreterEnvironment(),
    )
    for line, (kind, call) in enumerate(zip(CLASSES, calls, strict=True), 2):
        shown = [each.name for each in script.get_signatures(line, len(call))[0].params]
        real = inspect.signature(kind).parameters.values()
        positional = [each.name for each in real if each.kind is each.POSITIONAL_OR_KEYWORD]
        assert shown[: len(positional)] == positional, kind
