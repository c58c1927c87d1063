"""Against what torchvision and timm gave. benchmarks/recipes_classify_compare.py writes that."""

import json
import re
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import tensorflow as tf

import augpipe as ap
from augpipe.transforms.policies.operations import MOVING, TONAL
from tests.images import encode, noise
from tests.recipes import figures

THEIRS = json.loads(Path(__file__).with_name("torchvision.json").read_text())


def test_colors_crops_and_mixing_weights_have_their_distributions():
    distances = {
        f"{name}: {figure}": figures.distance(values, THEIRS[f"{name}: {figure}"])
        for name, found in figures.own_figures(600).items()
        for figure, values in found.items()
    }
    assert len(distances) == len(THEIRS) - 1
    assert {name: gap for name, gap in distances.items() if gap > 0.07} == {}


def test_the_papers_augmix_is_stronger_and_is_what_a_stored_one_means():
    stored = ap.AugMix(operations=MOVING + TONAL).to_json()
    older = re.sub(r',\s*"style": ?"torchvision"', "", stored)
    assert older != stored
    batch = np.stack([figures.PHOTO] * 200)
    result = ap.from_json(older)(batch, seed=0)
    np.testing.assert_array_equal(result, ap.AugMix(style="paper")(batch, seed=0))
    assert figures.distance(figures.of_changes(result)["change"], THEIRS["AugMix: change"]) > 0.1


@pytest.mark.parametrize(("white", "tolerance"), [(255, 2.5), (1, 0.1)])
def test_color_jitter_gives_torchvisions_result_for_some_order(white, tolerance):
    # torchvision ran on floats, and bytes are rounded after each of the four steps.
    fixed = {name: (factor, factor) for name, factor in figures.FACTORS.items()}
    batch = np.stack([figures.COLORS] * 300)
    batch = batch if white == 255 else np.float32(batch / 255)
    mine = ap.ColorJitter(**fixed, style="torchvision")(batch, seed=0) * (255 / white)
    gaps = abs(mine[:, None] - np.array(THEIRS["jitter in each order"])).max(axis=(2, 3, 4))
    assert gaps.min(axis=1).max() < tolerance, "a result that no order gives"
    assert gaps.min(axis=0).max() < tolerance, "an order that is never drawn"


def test_deit_and_dino_run_from_a_folder(tmp_path):
    for number in range(4):
        (tmp_path / str(number)).mkdir()
        PIL.Image.fromarray(noise(40 + number, 50, 3)).save(tmp_path / str(number) / "a.png")
    data = ap.datasets.folders(tmp_path)
    deit = ap.recipes.deit(16, num_classes=4, targets=data.targets)
    assert deit.targets["image"].fill == (124, 116, 104)
    batches = data.batches(deit, 4, epochs=3, seed=0, select=("image", "label"))
    assert [spec.shape[1:] for spec in batches.element_spec] == [(16, 16, 3), (4,)]
    for _, labels in batches.as_numpy_iterator():
        np.testing.assert_allclose(labels.sum(axis=1), 1, rtol=1e-6)
        np.testing.assert_allclose(labels.min(axis=1), 0.025, rtol=1e-6)
    files = tf.data.Dataset.from_tensors(encode(figures.PHOTO))
    views = files.map(ap.recipes.dino(16, local_size=8)).get_single_element()
    assert [view.shape[0] for view in views] == [16] * 2 + [8] * 8


def test_deit_keeps_a_declared_fill():
    assert ap.recipes.deit(targets=(ap.Image(fill=7), ap.Label())).targets[0].fill == 7


def test_nnunets_gamma_and_contrast_look_at_the_patch():
    patch = np.float32(noise(20, 20, 2)) / 255 * np.float32([0.2, 0.3]) + np.float32([0.2, 0.4])
    low, high, mean = (each(patch, axis=(0, 1)) for each in (np.min, np.max, np.mean))
    curved = ((patch - low) / (high - low)) ** 1.5
    expected = (curved - curved.mean((0, 1))) / curved.std((0, 1)) * patch.std((0, 1)) + mean
    np.testing.assert_allclose(ap.Gamma((1.5, 1.5), keep_stats=True)(patch), expected, atol=1e-5)
    expected = ((patch - mean) * 1.25 + mean).clip(low, high)
    result = ap.Contrast((1.25, 1.25), keep_range=True)(patch)
    np.testing.assert_allclose(result, expected, atol=1e-5)


def test_nnunets_blur_has_a_sigma_for_each_axis():
    dots = np.zeros((20, 9, 9, 9, 1), np.float32)
    dots[:, 4, 4, 4] = 1
    blur = ap.GaussianBlur(sigma=(0.5, 1), depth=True, per_axis=True)
    result = ap.Compose([blur], ap.Volume())(dots, seed=0)[..., 0]
    beside = np.array([result[:, 3, 4, 4], result[:, 4, 3, 4], result[:, 4, 4, 3]])
    sigmas = np.sqrt(-0.5 / np.log(beside / result[:, 4, 4, 4]))
    assert 0.499 < sigmas.min() < 0.55 and 0.95 < sigmas.max() < 1.001
    assert abs(np.corrcoef(sigmas) - np.eye(3)).max() < 0.6


def test_rafts_rectangles_start_anywhere():
    cover = ap.CoarseDropout(1, (4, 4), (4, 4), pixels=True, overhang=True)
    erased = cover(np.ones((300, 6, 6, 1), np.uint8), seed=0) == 0
    assert set(erased.sum(axis=(1, 2, 3))) == {a * b for a in range(1, 5) for b in range(1, 5)}
