"""Painted objects are each found once, whole, wherever the windows cut them."""

import numpy as np
import pytest
from scipy import ndimage

import augpipe as ap

XYXY = ap.Boxes("xyxy")


def painted(seed, largest, kind):
    """Objects that do not touch, of two classes, and their boxes."""
    rng, image = np.random.default_rng(seed), np.zeros((300, 410), np.uint8)
    taken = np.zeros(image.shape, bool)
    for _ in range(120):
        height, width = rng.integers(6, largest, 2)
        top, left = rng.integers(0, 301 - height), rng.integers(0, 411 - width)
        if not taken[max(top - 6, 0) : top + height + 6, max(left - 6, 0) : left + width + 6].any():
            y, x = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
            shape = np.hypot(x, y) <= (1.05 if kind == "ellipse" else 2)
            image[top : top + height, left : left + width] = shape * rng.choice([128, 255])
            taken[top : top + height, left : left + width] = True
    return image


def detect(image):
    ids, _ = ndimage.label(image > 64)
    found = ndimage.find_objects(ids)
    boxes = np.float32([(x.start, y.start, x.stop, y.stop) for y, x in found]).reshape(-1, 4)
    labels = np.array([image[box][ids[box] == at + 1].max() > 128 for at, box in enumerate(found)])
    # Pieces get the highest scores, so that the score alone cannot pick the right box.
    return boxes, 1 / (boxes[:, 2:] - boxes[:, :2]).prod(axis=1), labels.astype(int)


def detector(batch):
    return [detect(image) for image in batch]


def rows(found):
    return sorted(map(tuple, np.column_stack([found[0].round(), found[2]]).tolist()))


@pytest.mark.parametrize("kind", ["rectangle", "ellipse"])
@pytest.mark.parametrize(("largest", "overlap"), [(24, 0.25), (60, 0.25), (160, 0.25), (60, 0.6)])
def test_each_object_is_found_once(kind, largest, overlap):
    for seed in range(4):
        image = painted(seed, largest, kind)
        found = ap.sliding_window(detector, image, 96, overlap=overlap, target=XYXY)
        assert rows(found) == rows(detect(image))
        assert (np.diff(found.scores) <= 0).all()


def test_windows_that_only_touch():
    image = painted(0, 120, "rectangle")
    found = ap.sliding_window(detector, image, (100, 82), overlap=0, target=XYXY)
    assert rows(found) == rows(detect(image))


def padded(batch):
    """Three padded batches, with relative boxes, as detectors in TensorFlow give them."""
    boxes, scores = np.full((len(batch), 60, 4), -1.0), np.zeros((len(batch), 60))
    labels = np.full(scores.shape, -1)
    for row, (own, score, label) in enumerate(detector(batch)):
        boxes[row, : len(own)] = own[:, [1, 0, 3, 2]] / (batch.shape[1:] * 2)
        scores[row, : len(own)], labels[row, : len(own)] = score, label
    return boxes, scores, labels


@pytest.mark.parametrize("size", [(96, 128), 512])
def test_padded_relative_boxes_through_a_resize(size):
    image, aug = painted(1, 60, "rectangle"), ap.Rescale(2, interpolation="nearest")
    boxes, scores, labels = ap.sliding_window(
        padded, image, size, target=ap.Boxes("rel_yxyx"), aug=aug, batch_size=3
    )
    corners = (boxes * (image.shape * 2))[:, [1, 0, 3, 2]]
    assert rows((corners, scores, labels)) == rows(detect(image))


def test_objects_that_overlap_each_other_stay_apart():
    truth = np.float32([[70, 10, 110, 50], [74, 14, 114, 54], [85, 20, 99, 30]])
    columns = np.tile(np.arange(168), (64, 1))

    def model(batch):
        seen = [(truth - (x, 0, x, 0)).clip(0, 96) for x in batch[:, 0, 0]]
        return [{"boxes": boxes, "scores": [0.9, 0.8, 0.7], "labels": [1] * 3} for boxes in seen]

    found = ap.sliding_window(model, columns.astype(np.uint8), (64, 96), target=XYXY)
    np.testing.assert_allclose(found.boxes, truth)


def test_an_image_without_objects():
    found = ap.sliding_window(lambda b: [([], [], [])] * len(b), np.zeros((9, 30)), 9, target=XYXY)
    assert [each.shape for each in found] == [(0, 4), (0,), (0,)]


def test_tta_merges_the_boxes_of_views():
    images = np.stack([painted(seed, 60, "ellipse") for seed in (0, 1)])

    def model(batch):
        return detector(batch.reshape(batch.shape[:3]))

    views = [ap.HorizontalFlip(p=1), ap.Rescale(2, interpolation="nearest"), ap.CenterCrop(150)]
    assert rows(ap.tta(model, images[0], views, XYXY)) == rows(detect(images[0]))
    found = ap.tta(model, images[..., None], views, XYXY)
    assert list(map(rows, found)) == list(map(rows, detector(images)))
