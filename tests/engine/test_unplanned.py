"""Transforms and steps that a user's draw gives, which no plan has seen."""

import numpy as np
import pytest

import augpipe as ap
from tests.images import noise

IMAGE = noise(8, 8, 3)


def drawing(drawn, moves=True):
    class Mine(ap.Transform):
        geometric = moves

        def draw(self, rng, view):
            return drawn

    return Mine()


@pytest.mark.parametrize(
    "drawn",
    [
        ap.ConvertBoxes("xywh"),
        ap.Compose([ap.PadBoxes(3)]),
        ap.ChannelsFirst(),
        ap.Normalize(dtype="float16"),
        ap.Switch("label", {0: ap.Invert()}),
        ap.MixUp(),
        ap.Views([ap.Invert()], 2),
    ],
    ids=repr,
)
def test_what_only_a_plan_can_do_is_refused_and_not_ignored(drawn):
    with pytest.raises(ValueError, match=r"Mine on .*Put that in the Compose itself"):
        drawing(drawn)(IMAGE)


@pytest.mark.parametrize("drawn", [ap.ToFloat(), ap.Grayscale(keep_channels=False)], ids=repr)
def test_a_new_dtype_or_channel_count_serves_one_array_and_is_explained_in_a_batch(drawn):
    np.testing.assert_array_equal(drawing(drawn)(IMAGE), drawn(IMAGE))
    with pytest.raises(ValueError, match="belongs in the Compose itself"):
        drawing(drawn)(np.stack([IMAGE] * 2))


def test_the_steps_decide_whether_a_nested_transform_moves_pixels():
    np.testing.assert_array_equal(drawing(drawing(ap.Invert()), False)(IMAGE), 255 - IMAGE)
    with pytest.raises(ValueError, match="geometric = False, but it drew a Rotate"):
        drawing(drawing(ap.Rotate(9)), False)(IMAGE)
    ap.Compose([drawing(ap.Invert(), False), ap.Rotate(9)])(IMAGE)


@pytest.mark.parametrize("options", [{"fill": np.nan}, {"depths": [(0, 1)]}])
def test_an_erase_that_cannot_be_meant_is_refused(options):
    with pytest.raises(ValueError, match="of an Erase"):
        drawing(ap.Erase([(0, 0, 4, 4)], **options))(IMAGE)


def test_an_erase_in_a_volume_is_cut_to_its_slices():
    aug = ap.Compose([drawing(ap.Erase([(0, 0, 2, 2)], depths=[(-1, 2.0)]))], ap.Volume())
    assert (aug(np.ones((4, 2, 2), np.uint8))[:, 0, 0] == [0, 0, 1, 1]).all()
