"""Record, replay, invert, and test-time augmentation."""

import numpy as np
import pytest
import tensorflow as tf
from scipy import ndimage

import augpipe as ap
from tests import chains
from tests.images import difference, noise

IMAGE = noise(40, 60, 3)
AUG = ap.Compose(
    [ap.Rotate(30), ap.RandomCrop(30), ap.HorizontalFlip(), ap.GaussianNoise(0.1), ap.Contrast(0.5)]
)


@pytest.mark.parametrize(
    "aug", [AUG, ap.Views([AUG]), ap.Compose([ap.RandomCrop(30, padding=2), ap.Cutout(5)])]
)
@pytest.mark.parametrize("lead", [(), (3,)])
def test_replay_is_the_same_draw_on_another_sample(aug, lead):
    first, second = noise(*lead, 40, 60, 3), noise(*lead, 40, 60, 3, seed=1) // 2
    out, trace = aug.record(first, seed=5)
    np.testing.assert_array_equal(out, aug(first, seed=5))
    np.testing.assert_array_equal(trace.replay(second), aug(second, seed=5))
    np.testing.assert_array_equal(trace.replay(tf.constant(second)), aug(second, seed=5))


def test_replay_refuses_another_size():
    with pytest.raises(ValueError, match=r"Rotate was drawn for an image of \(40, 60\)"):
        AUG.record(IMAGE)[1].replay(IMAGE[1:])


def test_a_trace_shows_what_was_drawn():
    aug = ap.Compose([ap.Crop(1, 2, 9, 9), ap.Invert(p=0), ap.Gamma((1.25, 1.25))])
    text = str(aug.record(IMAGE)[1])
    assert "Crop: Warp(matrix=(1, 0, -2, 0, 1, -1, 0, 0, 1), size=(9, 9)" in text
    assert "Gamma: Curve(fn=power, factor=1.25)" in text
    assert "Invert" not in text


def test_predictions_on_a_letterboxed_mirrored_image_map_back():
    _, trace = ap.Compose([ap.LetterBox(120), ap.HorizontalFlip(p=1), ap.Normalize()]).record(IMAGE)
    boxes = np.float32([[20, 30, 60, 50], [0, 0, 10, 10], [-1, -1, -1, -1]])
    assert trace.invert(boxes, ap.Boxes("xyxy")).tolist() == [
        [30, 5, 50, 15],
        [55, 0, 60, 0],
        [-1] * 4,
    ]
    points = trace.invert([[20, 30, 1], [60, 5, 2]], ap.Keypoints([(0, 1)]))
    assert points.tolist() == [[30, -7.5, 0], [50, 5, 1]]
    mask = np.zeros((120, 120), np.int64)
    mask[30:50, 20:60] = 3
    expected = np.zeros((40, 60), np.int64)
    expected[5:15, 30:50] = 3
    np.testing.assert_array_equal(trace.invert(mask, ap.Mask()), expected, strict=True)
    np.testing.assert_array_equal(trace.invert(mask[None], ap.InstanceMasks())[0], expected)


@pytest.mark.parametrize("seed", range(40))
def test_invert_undoes_any_chain_of_warps(seed):
    rng = np.random.default_rng(seed)
    ramp = np.dstack(np.indices((67, 90), np.float32))
    points = np.hstack([rng.uniform(0, 60, (9, 2)), np.ones((9, 1))])
    ramps = ap.Heatmap(np.nan, flip_pairs=())
    aug = ap.Compose(
        chains.chain(rng, chains.lossless, chains.resampling), (ramps, ap.Keypoints(()))
    )
    (moved, marks), trace = aug.record(ramp, points, seed=seed)
    seen = marks[:, 2] > 0
    np.testing.assert_allclose(trace.invert(marks, ap.Keypoints(()))[seen], points[seen], atol=1e-6)
    back = trace.invert(moved, ramps)
    inner = ndimage.binary_erosion(np.isfinite(back[..., 0]), iterations=3)
    # The center of Pillow's few weights wobbles by up to 0.09 pixels each way, but never drifts.
    assert difference(back, ramp)[inner].max(initial=0) < 0.18
    assert (np.abs((back - ramp)[inner].sum(axis=0)) <= 0.01 * inner.sum()).all()


def test_a_batch_is_inverted_sample_by_sample():
    batch = noise(8, 9, 9, 3)
    out, trace = ap.Compose([ap.RandomRotate90(), ap.HorizontalFlip()]).record(batch, seed=0)
    np.testing.assert_array_equal(trace.invert(out, ap.Mask()), batch)


def test_what_cannot_be_inverted_names_the_step():
    out, trace = ap.Compose([ap.HorizontalFlip(), ap.Elastic(2, 4)]).record(IMAGE)
    with pytest.raises(ValueError, match="Displace step that Elastic drew"):
        trace.invert(out, ap.Mask())
    with pytest.raises(ValueError, match=r"shape \(10, 15\).*output is \(40, 60\)"):
        ap.Invert().record(IMAGE)[1].invert(noise(10, 15), ap.Mask())


VIEWS = [
    ap.Compose([]),
    ap.HorizontalFlip(p=1),
    ap.Compose([ap.Crop(0, 0, 20, 60), ap.Transpose()]),
]


@pytest.mark.parametrize("image", [IMAGE, np.stack([IMAGE, IMAGE[::-1]])], ids=["single", "batch"])
def test_tta_averages_the_views_that_saw_each_pixel(image):
    offsets = iter([0, 3, 9])
    merged = ap.tta(lambda batch: batch[..., :2] + np.float32(next(offsets)), image, VIEWS)
    added = np.where(np.arange(40) < 20, 4, 1.5)[:, None, None]
    np.testing.assert_allclose(merged, image[..., :2] + added, atol=1e-4)


def test_tta_votes_on_masks_and_fills_what_no_view_saw():
    answers = iter([1, 2, 2, 5])

    def model(batch):
        return np.full(batch.shape[:3], next(answers), np.int32)

    assert ap.tta(model, IMAGE, VIEWS, ap.Mask())[:, 0].tolist() == [2] * 20 + [1] * 20
    assert ap.tta(model, IMAGE, VIEWS[2:], ap.Mask(-1))[:, 0].tolist() == [5] * 20 + [-1] * 20


def test_slices_that_a_crop_left_out_come_back_as_fill():
    aug = ap.Compose([ap.CenterCrop3D((2, 4, 4))], ap.Volume())
    _, trace = aug.record(noise(6, 4, 4, 1))
    back = trace.invert(np.ones((2, 4, 4), np.uint8), ap.Mask(9))
    assert back[:, 0, 0].tolist() == [9, 9, 1, 1, 9, 9]
    boxes = trace.invert(np.float32([[[0, 0, 2, 2]]] * 2), ap.Boxes("xyxy", per_frame=True))
    assert boxes[:, 0, 2].tolist() == [-1, -1, 2, 2, -1, -1]


def test_a_view_has_no_vote_where_it_saw_nothing():
    answers = iter([1, 0, 3])
    views = [ap.Compose([]), ap.HorizontalFlip(p=1), ap.Crop(0, 0, 4, 8)]
    merged = ap.tta(
        lambda batch: np.full(batch.shape[:3], next(answers)), noise(8, 8, 3), views, ap.Mask()
    )
    assert (merged == 1).all()
