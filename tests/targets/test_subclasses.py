"""A subclass of a built-in target does what its parent does."""

import pickle

import numpy as np
import pytest

import augpipe as ap


class Photo(ap.Image):
    pass


class Classes(ap.Mask):
    __module__ = "augpipe.lookalike"


class Faces(ap.Boxes):
    pass


class Scores(ap.Heatmap):
    pass


class Joints(ap.Keypoints):
    pass


class Shapes(ap.Polygons):
    pass


class Names(ap.PerBox):
    pass


RNG = np.random.default_rng(0)
IMAGE = RNG.integers(0, 256, (40, 48, 3), np.uint8)
MASK = RNG.integers(0, 3, (40, 48), np.int32)
FIELDS = [
    (Photo, (), IMAGE),
    (Classes, (255,), MASK),
    (Faces, ("xyxy",), np.float32([[8, 8, 30, 30]])),
    (Scores, (0,), MASK.astype(np.float32)),
    (Joints, ((),), np.float32([[20, 20, 2]])),
    (Shapes, (), np.float32([[[8, 8], [30, 9], [20, 30]]])),
    (Names, (), np.int32([7])),
]
MOVES = [ap.Rotate(20), ap.HorizontalFlip(), ap.RandomCrop(32)]
OWN = ap.Compose(MOVES, tuple(kind(*args) for kind, args, _ in FIELDS))
PARENTS = ap.Compose(MOVES, tuple(kind.__base__(*args) for kind, args, _ in FIELDS))
SAMPLE = tuple(value for _, _, value in FIELDS)


def test_outputs_inverses_and_previews_are_the_parents():
    (own, trace), expected = OWN.record(SAMPLE, seed=1), PARENTS(SAMPLE, seed=1)
    assert all(map(np.array_equal, own, expected))
    for value, mine, theirs in list(zip(own, OWN.targets, PARENTS.targets, strict=True))[:-1]:
        assert np.array_equal(trace.invert(value, mine), trace.invert(value, theirs))
    assert np.array_equal(*(np.asarray(ap.show(aug, SAMPLE, seed=0)) for aug in (OWN, PARENTS)))


@pytest.mark.parametrize("kind", [Classes, Scores])
def test_tta_takes_it(kind):
    views = [ap.Compose([]), ap.HorizontalFlip(p=1)]
    assert np.array_equal(ap.tta(lambda batch: batch[..., 0], IMAGE, views, kind()), IMAGE[..., 0])


def test_to_tf_takes_it():
    aug = ap.Compose([ap.CenterCrop(32)], (Photo(), Classes()))
    assert all(map(np.array_equal, aug.to_tf()((IMAGE, MASK)), aug(IMAGE, MASK)))


def test_it_saves_and_loads_whatever_its_module_is_called():
    assert "augpipe.lookalike.Classes" in OWN.to_json()
    assert ap.from_json(OWN.to_json()) == ap.from_config(OWN.to_config()) == OWN != PARENTS
    assert pickle.loads(pickle.dumps(Faces("xywh"))) == Faces("xywh")


class Widths(ap.Boxes):
    format: str = "xywh"
    min_size = 4


class Quarter(ap.Heatmap):
    scale: float = 0.25


def test_another_default_is_used_and_checked_as_the_parents_parameter_is():
    aug = ap.Compose([ap.ConvertBoxes("xyxy")], (ap.Image(), Widths()))
    boxes = ap.from_json(aug.to_json())(IMAGE, [[8, 8, 10, 20], [8, 8, 3, 20]])[1]
    assert boxes.tolist() == [[8, 8, 18, 28]]
    with pytest.raises(ValueError, match="Widths: format must be one of"):
        Widths("corners")
    assert (Quarter(0).fill, Quarter(0).scale) == (0, 0.25)
