"""Pickles and `dir` show public names only."""

import inspect
import pickle
import pickletools

import pytest

import augpipe as ap
from tests.catalogue import EXAMPLES

TARGETS = {
    "image": ap.Image(),
    "mask": ap.Mask(fill=255),
    "objects": {"boxes": ap.Boxes("xyxy"), "label": ap.PerBox(), "points": ap.Keypoints()},
    "others": (ap.Flow(), ap.Disparity(), ap.Heatmap(), ap.InstanceMasks(), ap.Polygons()),
    "scalars": (ap.Label(), ap.Weight(), ap.Keep(), ap.Intrinsics()),
    "rarer": (ap.Video(), ap.Volume(), ap.OrientedBoxes("corners")),
}


def recipe(name):
    function = getattr(ap.recipes, name)
    needed = [p for p in inspect.signature(function).parameters.values() if p.default is p.empty]
    return function(*[32] * len(needed))


STORED = {
    **{name: each for name, each in EXAMPLES.items() if name != "Lambda"},
    **{name: recipe(name) for name in ap.recipes.__all__},
    "targets": ap.Compose([], TARGETS, seed=1),
}


@pytest.mark.parametrize("name", STORED)
def test_a_pickle_names_only_public_classes(name):
    data = pickle.dumps(STORED[name], 3)
    named = {arg for code, arg, _ in pickletools.genops(data) if code.name == "GLOBAL"}
    assert named
    assert named <= {"builtins dict", *(f"augpipe {each}" for each in ap.__all__)}
    assert {pickle.loads(data)} == {STORED[name]}


def test_targets_are_immutable_after_pickling():
    with pytest.raises(TypeError, match="immutable"):
        pickle.loads(pickle.dumps(STORED["targets"])).targets["objects"]["more"] = ap.Keep()


@pytest.mark.parametrize("module", [ap, ap.datasets, ap.recipes])
def test_dir_shows_only_public_names(module):
    assert set(dir(module)) - {"__version__"} == set(module.__all__)
