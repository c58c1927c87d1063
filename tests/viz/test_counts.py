"""Each figure of `check` against a count of what real calls return."""

import numpy as np
import pytest
import tensorflow as tf

import augpipe as ap
from augpipe.viz import checking
from tests.images import noise

IMAGE = noise(20, 40, 3)
BOXES = np.float32([[1, 1, 5, 5], [12, 1, 19, 9], [25, 2, 38, 18], [30, 12, 39, 19]])


@pytest.fixture(autouse=True)
def few_draws(monkeypatch):
    monkeypatch.setattr(checking, "_LEAST_DRAWS", 6)


def random_sample(rng, dtype):
    count = rng.integers(1, 6)
    starts = rng.uniform(3, (44, 22), (count, 2))
    boxes = np.hstack([starts, starts + rng.uniform(1, 12, (count, 2))]).astype(dtype)
    points = np.dstack([rng.uniform(3, (42, 21), (count, 3, 2)), rng.integers(0, 3, (count, 3))])
    padding = [(0, rng.integers(2)), (0, 0), (0, 0)]
    boxes = np.pad(boxes, padding[:2], constant_values=-1)
    return IMAGE, boxes, np.pad(points, padding).astype(np.float32)


@pytest.mark.parametrize("seed", range(24))
def test_the_figures_of_a_random_pipeline_are_those_of_its_outputs(seed):
    rng = np.random.default_rng(seed)
    pool = [
        ap.Rotate(40),
        ap.RandomResizedCrop(18),
        ap.HorizontalFlip(),
        ap.Resize((9, 11)),
        ap.Cutout(8),
        ap.OneOf([ap.Affine(translate=0.4), ap.Perspective()]),
        ap.ColorJitter(0.5, 0.5),
    ]
    steps = [pool[i] for i in rng.permutation(len(pool))[:3]]
    steps += [ap.Normalize()] * (seed % 2) + [ap.PadBoxes(2, truncate=True)] * (seed % 3 == 0)
    boxes = ap.Boxes("xyxy", rng.choice([0, 0.5]), rng.choice([0, 3]))
    aug = ap.Compose(steps, (ap.Image(), boxes, ap.Keypoints([(0, 1)])))
    samples = [random_sample(rng, rng.choice(["f4", "i4"])) for _ in range(6)]
    samples = [(image, each.astype(samples[0][1].dtype), points) for image, each, points in samples]
    outputs = [aug(sample, seed=seed + i) for i, sample in enumerate(samples)]
    report = ap.check(aug, samples, seed=seed)

    def counts(samples):
        return np.sum([((b[:, 0] >= 0).sum(), (p[..., 2] > 0).sum()) for _, b, p in samples], 0)

    lost = [sum(each.values()) for each in (report.boxes_lost, report.keypoints_lost)]
    assert lost == pytest.approx(1 - counts(outputs) / counts(samples))
    given = np.concatenate([each for _, each, _ in samples])
    outside = (given[:, 2:] > (42, 22)).any(axis=1).sum()
    assert report.boxes_outside == pytest.approx(outside / counts(samples)[0])
    values = np.concatenate([image.ravel() for image, _, _ in outputs]).astype(float)
    found = (report.low, report.high, report.mean, report.std)
    assert found == pytest.approx((values.min(), values.max(), values.mean(), values.std()))
    uneven = len({len(each) for _, each, _ in outputs}) > 1
    assert any("ap.PadBoxes" in each for each in report.warnings) == uneven


@pytest.mark.parametrize("seed", range(12))
def test_the_padding_of_a_random_pipeline_is_that_of_its_outputs(seed):
    pool = [ap.Rotate(40), ap.Cutout(16), ap.GridDropout(), ap.LetterBox(64), ap.Elastic(10, 5)]
    pool += [ap.RandomResizedCrop(48), ap.Perspective(), ap.Affine(translate=0.3)]
    aug = ap.Compose([pool[i] for i in np.random.default_rng(seed).permutation(len(pool))[:3]])
    white = np.full((48, 80, 1), 255, np.uint8)
    # A pixel on an edge is a blend, and counts as the part of it that is black.
    black = 1 - np.mean([aug(white, seed=seed + i).mean() for i in range(6)]) / 255
    assert sum(ap.check(aug, white, seed=seed).fill.values()) == pytest.approx(black, abs=0.02)


@pytest.mark.parametrize("steps", [[ap.Resize(5), ap.Resize(40)], [ap.Rotate(40), ap.Resize(12)]])
def test_boxes_that_go_with_their_masks_are_counted_as_the_fused_pipeline_drops_them(steps):
    boxes = np.float32([[x, y, x + 2, y + 2] for x in range(1, 38, 5) for y in (3, 9, 14)])
    masks = np.zeros((len(boxes), 20, 40), np.uint8)
    for mask, (left, top, right, bottom) in zip(masks, boxes.astype(int), strict=True):
        mask[top:bottom, left:right] = 1
    aug = ap.Compose(steps, (ap.Image(), ap.Boxes("xyxy"), ap.InstanceMasks()))
    kept = np.mean([len(aug(IMAGE, boxes, masks, seed=seed)[1]) for seed in range(6)])
    report = ap.check(aug, (IMAGE, boxes, masks))
    assert sum(report.boxes_lost.values()) == pytest.approx(1 - kept / len(boxes))


def test_a_wrong_format_is_pointed_out():
    report = ap.check(ap.Compose([ap.Invert()], (ap.Image(), ap.Boxes("yxyx"))), (IMAGE, BOXES))
    assert (report.boxes_lost, report.boxes_outside) == ({"input": 0.5}, 0.5)
    assert "Check the box format" in report.warnings[0]
    assert report.warnings[1].startswith("50% of boxes are lost before any transform")


@pytest.mark.parametrize("target", [ap.Polygons(), ap.OrientedBoxes("corners")])
def test_outlines_outside_their_image_are_lost(target):
    square = np.float32([[3, 3], [9, 3], [9, 9], [3, 9]])
    sample = (IMAGE, np.stack([square, square + 50, -np.ones_like(square)]))
    report = ap.check(ap.Compose([ap.Invert()], (ap.Image(), target)), sample)
    assert (report.boxes_lost, report.boxes_outside) == ({"input": 0.5}, 0.5)


def test_an_object_of_a_clip_counts_once():
    boxes = np.stack([BOXES[:3], BOXES[:3]])
    boxes[:, 2] += 50
    boxes[0, 0] = -1
    aug = ap.Compose([ap.Invert()], (ap.Video(), ap.Boxes("xyxy", per_frame=True)))
    assert ap.check(aug, (np.stack([IMAGE] * 2), boxes)).boxes_lost == {"input": 1 / 3}


@pytest.mark.parametrize("ending", [[], [ap.PadBoxes(4)]])
def test_it_warns_exactly_when_batch_fails(ending):
    aug = ap.Compose([ap.RandomCrop(16), *ending], (ap.Image(), ap.Boxes("xyxy")))
    data = tf.data.Dataset.from_tensors((IMAGE, BOXES)).repeat(12)
    warned = any("dataset.batch will fail" in each for each in ap.check(aug, data).warnings)
    batches = list(data.apply(aug.seeded(0)).batch(12).ignore_errors())
    assert warned == (not batches) == (not ending)


def test_views_of_two_sizes_can_be_batched():
    aug = ap.Branches([ap.Resize(8), ap.Resize(4)])
    assert ap.check(aug, IMAGE).warnings == ()
