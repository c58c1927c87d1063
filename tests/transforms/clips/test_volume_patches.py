import collections

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import augpipe as ap
from tests.scans import distances, on_scan, tissue

SHAPE = (40, 50, 60)
PLACES = np.moveaxis(np.indices(SHAPE, np.int16), 0, -1)


def patches(transform, mask, count):
    aug = ap.Compose([transform], (ap.Volume(fill=-1), ap.Mask(fill=0)))
    return [aug(PLACES, mask, seed=seed) for seed in range(count)]


@pytest.mark.parametrize("order", "CF")
def test_each_labeled_voxel_is_the_center_equally_often(order):
    voxels = [(10, 10, 10), (10, 30, 40), (10, 30, 41), (25, 12, 33)]
    mask = np.zeros(SHAPE, np.uint8, order)
    mask[tuple(np.transpose(voxels))], mask[30:] = 2, 255
    crop = ap.MaskCrop3D((5, 6, 7), ignore=(0, 255))
    centers = [tuple(scan[2, 3, 3]) for scan, _ in patches(crop, mask, 200)]
    counts = collections.Counter(centers)
    assert counts.keys() == set(voxels) and min(counts.values()) > 32
    assert centers[:20] == [tuple(scan[2, 3, 3]) for scan, _ in patches(crop, mask.copy("C"), 20)]


def test_foreground_is_the_fraction_that_is_centered():
    mask = distances(SHAPE, (20, 20, 20)) < 4
    centered = [
        labels[4, 4, 4] for _, labels in patches(ap.MaskCrop3D(8, foreground=0.3), mask, 300)
    ]
    assert 0.23 < np.mean(centered) < 0.38


def test_a_patch_stays_inside_and_only_its_margin_is_padded():
    mask = np.zeros(SHAPE, bool)
    mask[0, 49, 30] = True
    ((scan, _),) = patches(ap.MaskCrop3D(8, margin=(2, 3, 0)), mask, 1)
    expected = np.pad(PLACES[:10, 39:, 26:34], ((2, 0), (0, 3), (0, 0), (0, 0)), constant_values=-1)
    assert_array_equal(scan, expected)


def test_without_labels_it_is_anywhere_and_a_small_scan_is_centered():
    empty = np.zeros(SHAPE, np.uint8)
    crop = ap.MaskCrop3D((44, 49, 60), pad_if_needed=True)
    assert {tuple(scan[2, 0, 0]) for scan, _ in patches(crop, empty, 20)} == {(0, 0, 0), (0, 1, 0)}
    with pytest.raises(ValueError, match="pad_if_needed"):
        patches(ap.MaskCrop3D(44), empty, 1)
    with pytest.raises(ValueError, match="targets hold none"):
        on_scan(ap.MaskCrop3D(4), PLACES)


def test_a_resized_crop_covers_its_fraction_in_the_proportions_of_the_output():
    def sides(transform, seed):
        aug = ap.Compose([transform], (ap.Volume(), ap.Mask()))
        _, shown = aug(PLACES, PLACES, seed=seed)
        return np.ptp(shown, axis=(0, 1, 2)) + 1

    for seed in range(5):
        small = sides(ap.RandomResizedCrop3D((24, 24, 48), 0.05, 1), seed)
        assert_allclose(small, np.array([1, 1, 2]) * 3000 ** (1 / 3), atol=1)
        large = sides(ap.RandomResizedCrop3D(60, 0.8), seed)
        assert large.prod() / PLACES[..., 0].size == pytest.approx(0.8, abs=0.02)


@pytest.mark.parametrize("size", [(16, 16, 16), (6, 24, 24)])
@pytest.mark.slow
def test_the_nnunet_recipe_shows_no_fill_inside_the_scan_and_runs_in_map(size):
    scan = (tissue((70, 70, 70)) * 200 + 100).astype(np.int16)
    mask = np.ones(scan.shape, np.uint8)
    recipe = ap.recipes.nnunet(size, window=(-200, 300))
    dataset = tf.data.Dataset.from_tensors((scan, mask)).repeat(8).apply(recipe.seeded(0))
    assert dataset.element_spec == (tf.TensorSpec(size, "float32"), tf.TensorSpec(size, "uint8"))
    for patch, _ in dataset.as_numpy_iterator():
        assert 0 <= patch.min() < patch.max() <= 1

    crop, *moves = recipe.transforms[:4]
    frame = np.ones([side + 2 * more for side, more in zip(size, crop.margin, strict=True)], "f")
    assert all(on_scan(moves, frame, seed).min() > 0.9 for seed in range(150))
