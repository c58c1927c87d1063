"""Editors and type checkers know every choice."""

import dataclasses
import inspect
import re
import subprocess
import sys
from typing import Literal, get_args, get_origin, get_type_hints

import pytest

import augpipe as ap
from augpipe.core.frozen import Frozen
from augpipe.core.params import Param
from tests.images import ROOT

PUBLIC = {
    name: value
    for module in (ap, ap.recipes, ap.datasets)
    for name, value in vars(module).items()
    if not name.startswith("_") and getattr(value, "__module__", "").startswith("augpipe")
}
DECLARED = [name for name, v in PUBLIC.items() if inspect.isclass(v) and issubclass(v, Frozen)]
OTHERS = [name for name, value in PUBLIC.items() if callable(value) and name not in DECLARED]
FREE_TEXT = ("texts", "field", "fields")


def literals(annotation):
    if get_origin(annotation) is Literal:
        return set(get_args(annotation))
    return {value for part in get_args(annotation) for value in literals(part)}


def accepts_any_text(annotation):
    """Of a `Param`, only what users give counts, and not what it holds."""
    parts = get_args(annotation)[: 1 if get_origin(annotation) is Param else None]
    return annotation is str or any(map(accepts_any_text, parts))


@pytest.mark.parametrize("name", DECLARED)
def test_a_choice_is_annotated_with_exactly_the_words_that_it_accepts(name):
    for field in dataclasses.fields(PUBLIC[name]):
        rule = field.metadata.get("rule")
        words = {option for option in rule.options if isinstance(option, str)} if rule else set()
        if words:
            assert literals(field.type) - {None} == words, field.name
            with pytest.raises(ValueError, match="must be one of"):
                rule.read("a typo")
        if isinstance(field.default, str):
            assert field.default in literals(field.type), field.name
        if field.name not in FREE_TEXT:
            assert not accepts_any_text(field.type), field.name
        for word in literals(field.type):
            given = (word,) if field.name == "operations" else word
            assert rule.read(given) == given


@pytest.mark.parametrize("name", OTHERS)
def test_a_function_with_a_word_for_a_default_names_the_other_words(name):
    value = PUBLIC[name]
    function = value.__init__ if inspect.isclass(value) else value
    words = {
        parameter.name: parameter.default
        for parameter in inspect.signature(function).parameters.values()
        if isinstance(parameter.default, str) and parameter.name not in ("split", "host")
    }
    hints = get_type_hints(function) if words else {}
    assert {key: word for key, word in words.items() if word not in literals(hints[key])} == {}


PROGRAM = """\
import numpy as np
import augpipe as ap

ap.Compose([ap.Rotate(10, border="reflect"), ap.ToDtype(np.uint8)], {"boxes": ap.Boxes("xyxy")})
ap.Compose([ap.RandomCrop([8, 8]), ap.Cutout(4, fill="mean"), ap.ToDtype(np.dtype("uint8"))])
ap.Rotate(10, border="reflekt")  # typo
ap.Resize(8, interpolation="bilinear")  # typo
ap.LetterBox(8, position="centre")  # typo
ap.Boxes("pascal_voc")  # typo
ap.Cutout(4, fill="average")  # typo
ap.ToDtype("unit8")  # typo
ap.Warp(np.eye(3), border="zeros")  # typo
"""


def test_mypy_finds_each_typo_in_a_users_program_and_nothing_else(tmp_path):
    pytest.importorskip("mypy")
    (program := tmp_path / "train.py").write_text(PROGRAM)
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", program]
    report = subprocess.run(command, capture_output=True, text=True, cwd=ROOT).stdout
    typos = [str(n) for n, line in enumerate(PROGRAM.splitlines(), 1) if line.endswith("typo")]
    assert re.findall(r"train\.py:(\d+): error", report) == typos, report
