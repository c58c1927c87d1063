"""Job texts: equal for equal pipelines, and changed by whatever changes the result."""

import gc
import sys
import types

import pytest
import tensorflow as tf

import augpipe as ap
from augpipe.core.base_transform import REGISTRY
from augpipe.tfdata import jobs
from tests.tfdata.draws import BLANK

SOURCE = """
import functools
import numpy as np
import augpipe as ap

LEVEL, TABLE, NAMES = 1, np.array([2]), {"a", "b"}

@functools.cache
def helper(extra=3):
    return 4 + extra

class Base(ap.Transform):
    geometric = False
    offset = 5

    @staticmethod
    def more():
        return 6

    @property
    def most(self):
        return 7

class Fill(Base):
    def draw(self, rng, view):
        value = LEVEL + TABLE[0] + len(NAMES) + helper() + self.offset + self.more() + self.most
        return ap.Kernel(lambda pixels: np.full_like(pixels, value + 8), takes=None)
"""
HELPERS = """
class Settings:
    def __init__(self, gain):
        self.gain = gain

    def bias(self):
        return 1

def adder(amount):
    return lambda value: value + amount + 2

SETTINGS, STEPS = Settings(3), [adder(4)]

def level():
    return STEPS[0](SETTINGS.gain + SETTINGS.bias()) + 5
"""


@pytest.fixture
def define(monkeypatch):
    """Runs a module's source as a fresh process would."""

    def define(source):
        module = types.ModuleType("a_users_module")
        monkeypatch.setitem(sys.modules, module.__name__, module)
        exec(source, vars(module))
        jobs._parse.cache_clear()
        return module.Fill()

    yield define
    for name in ("Base", "Fill"):
        del REGISTRY[f"a_users_module.{name}"]


def job_of(aug):
    traced = tf.function(lambda image: aug(image), autograph=False).get_concrete_function(BLANK)
    (op,) = (op for op in traced.graph.get_operations() if "PyFunc" in op.type)
    text = tf.get_static_value(op.inputs[0]).item()
    jobs._local.pop(text, None)  # A fresh process would not have it.
    return text


def test_the_same_source_makes_the_same_job(define):
    assert job_of(define(SOURCE)) == job_of(define(f"# Moved down a line.\n{SOURCE}"))


@pytest.mark.parametrize("old", [*"12345678", '"b"'])
def test_any_edit_makes_another_job(old, define):
    before, after = job_of(define(SOURCE)), job_of(define(SOURCE.replace(old, "9")))
    assert b"a_users_module.Fill" in after
    assert before != after


def test_a_dataset_keeps_its_class_when_that_is_defined_again(define):
    old = tf.data.Dataset.from_tensors(BLANK).map(define(SOURCE))
    new = tf.data.Dataset.from_tensors(BLANK).map(define(SOURCE.replace("8", "9")))
    assert [data.get_single_element()[0, 0, 0] for data in (old, new)] == [38, 39]


def test_a_class_that_is_defined_again_is_the_one_that_runs_however_many_came_between(define):
    """The edit is one that no fingerprint sees. `define` empties the cache of parsed jobs."""
    source = SOURCE.replace("value + 8", "OTHER[0]")
    for level in (1, 2):
        data = tf.data.Dataset.from_tensors(BLANK).map(
            define(f"{source}OTHER = np.array([{level}]).flat")
        )
        assert data.get_single_element()[0, 0, 0] == level


@pytest.mark.parametrize("old", "12345")
def test_an_edit_in_another_module_makes_another_job(old, define, monkeypatch):
    def job(text):
        module = types.ModuleType("a_users_helpers")
        monkeypatch.setitem(sys.modules, module.__name__, module)
        exec(text, vars(module))
        source = SOURCE.replace("LEVEL +", "helpers.level() +")
        return job_of(define(f"import a_users_helpers as helpers\n{source}"))

    assert job(HELPERS) == job(HELPERS) != job(HELPERS.replace(old, "9"))


def test_built_in_pipelines_are_not_kept_and_a_lambda_is_kept_once():
    data, count = tf.data.Dataset.from_tensors(BLANK), len(jobs._local)
    aug = ap.Lambda(lambda image, _: image)
    for size in (1, 2, 3):
        data.map(ap.Resize(size)).map(ap.HorizontalFlip())
        data.map(aug)
    assert len(jobs._local) == count + 1


def test_a_lambda_outlives_the_dataset_that_it_was_mapped_in():
    inner = tf.data.Dataset.from_tensors(BLANK).map(ap.Lambda(lambda image, _: image + 1))
    outer = tf.data.Dataset.from_tensors(inner).flat_map(lambda each: each)
    del inner
    gc.collect()
    assert outer.get_single_element().numpy().min() == 1
