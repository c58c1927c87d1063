"""int16 says nothing about black and white, so what needs them is refused until they are given."""

import numpy as np
import pytest
import tensorflow as tf

import augpipe as ap
from tests.catalogue import EXAMPLES

SCAN = np.random.default_rng(0).integers(-200, 300, (12, 72, 96, 3), np.int16)
REMEDY = r"ap\.Window\(low, high\).*value_range"


def outcome(transform, kind, image, **declared):
    try:
        return ap.Compose([transform], kind(**declared))(image, seed=0)
    except ValueError as error:
        return error


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_transform_is_refused_or_does_not_depend_on_the_range(name):
    for kind, image in ((ap.Image, SCAN[0]), (ap.Volume, SCAN)):
        declared = outcome(EXAMPLES[name], kind, image, value_range=(-1000, 3000))
        if not isinstance(declared, ValueError):
            bare = outcome(EXAMPLES[name], kind, image)
            if isinstance(bare, ValueError):
                assert "value_range" in str(bare)
            else:
                for mine, theirs in zip(*map(tf.nest.flatten, (bare, declared)), strict=True):
                    np.testing.assert_allclose(mine, theirs, atol=1e-3)
            break


@pytest.mark.parametrize(
    "transform",
    [
        ap.Brightness((1.1, 1.1), p=0.001),
        ap.ToFloat(),
        ap.RicianNoise(),
        ap.Standardize("mean"),
        ap.Erasing(fill=0, p=0.001),
        ap.Cutout(4, fill="noise"),
        ap.CoarseDropout3D(fill=0.5),
        ap.Compose([ap.Lambda(lambda scan, rng: scan), ap.Invert()]),
    ],
    ids=lambda each: type(each).__name__,
)
def test_it_is_refused_before_any_data_flows(transform):
    with pytest.raises(ValueError, match=REMEDY):
        tf.data.Dataset.from_tensors(SCAN).map(ap.Compose([transform], ap.Volume()))


def test_the_export_refuses_it_too():
    with pytest.raises(ValueError, match=REMEDY):
        ap.Compose([ap.Resize(8), ap.ToFloat()]).to_tf()(tf.constant(SCAN[0]))


@pytest.mark.parametrize(
    "drawn",
    [ap.Curve(np.sqrt), ap.Kernel(np.sqrt), ap.Erase([(0, 0, 4, 4)], 0.5), ap.Contrast(0.2)],
)
def test_a_users_transform_is_refused_as_well(drawn):
    class Own(ap.Transform):
        geometric = False

        def draw(self, rng, view):
            return drawn

    with pytest.raises(ValueError, match=REMEDY):
        Own()(SCAN[0])


def test_a_range_or_a_window_gives_the_right_numbers():
    tissue, brighter = np.full((4, 4), 40, np.int16), ap.Brightness((1.1, 1.1))
    assert ap.Compose([brighter], ap.Image(value_range=(0, 4095)))(tissue)[0, 0] == 44
    assert ap.Compose([ap.Window(0, 100), brighter])(tissue)[0, 0] == pytest.approx(0.44)
    gray = np.full((4, 4), 128, np.uint8)
    there_and_back = [ap.ToDtype("int16"), ap.Invert(), ap.ToDtype("uint8")]
    assert ap.Compose(there_and_back)(gray)[0, 0] == 127


def test_geometry_blurs_and_z_scores_need_no_range():
    steps = [ap.Flip3D(), ap.Rotate(20), ap.GaussianBlur(), ap.Cutout(4), ap.Erasing(fill="mean")]
    assert ap.Compose(steps, ap.Volume())(SCAN).dtype == np.int16
    shuffled = ap.ChannelShuffle()(SCAN[0], seed=1)
    np.testing.assert_array_equal(np.sort(shuffled), np.sort(SCAN[0]))
    scores = ap.Compose([ap.Standardize()], ap.Volume())(SCAN)
    np.testing.assert_allclose(scores, (SCAN - SCAN.mean()) / SCAN.std(), atol=1e-3)


def test_nnunet_asks_for_a_window():
    sample = SCAN[..., 0], np.ones(SCAN.shape[:3], np.uint8)
    with pytest.raises(ValueError, match=r"window=\(low, high\)"):
        ap.recipes.nnunet(8)(*sample)
    assert ap.recipes.nnunet(8, window=(-200, 300))(*sample)[0].shape == (8, 8, 8)
