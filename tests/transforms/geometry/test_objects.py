import cv2
import numpy as np
import pytest

import augpipe as ap
from tests.images import difference, noise, read_photo
from tests.shapes import SIZE, disagreement, padded, painted, star

IMAGE = read_photo("coffee.png", SIZE)
POLYGONS = (ap.Image(), ap.Polygons(), ap.PerBox())
PERSON = (ap.Image(), ap.Boxes("xyxy"), ap.Keypoints(()))
BOX, JOINTS = np.float32([[40, 20, 56, 52]]), np.float32([[48, 36, 2], [40, 20, 2], [5, 5, 2]])


def scene(seed):
    rng = np.random.default_rng(seed)
    return padded([star(rng, count) for count in (4, 7, 12)])


def test_crop_to_box_widens_the_box_to_the_aspect_of_its_size():
    # 16x32 by 1.25 is 20x40, which 3:4 widens to 30x40.
    image, box, joints = ap.Compose([ap.CropToBox((40, 30))], PERSON)(IMAGE, BOX, JOINTS)
    np.testing.assert_array_equal(image, IMAGE[16:56, 33:63])
    np.testing.assert_allclose(box, [[7, 4, 23, 36]])
    np.testing.assert_allclose(joints, [[15, 20, 2], [7, 4, 2], [-28, -11, 0]])
    flat = ap.Compose([ap.CropToBox((16, 8), scale=1)], PERSON)(IMAGE, [[0, 30, 32, 34]], JOINTS)
    np.testing.assert_allclose(flat[1], [[0, 7.5, 8, 8.5]])


def test_crop_to_box_equals_one_warp_of_opencv():
    aug = ap.Compose([ap.CropToBox((120, 90), rotate=(30, 30), shift=(0.25, 0.25))], PERSON)
    center = np.array([52, 44]) - 0.5
    matrix = cv2.getRotationMatrix2D(center.tolist(), 30, 3)
    matrix[:, 2] += np.array([44.5, 59.5]) - center
    expected = cv2.warpAffine(IMAGE, matrix, (90, 120))
    assert difference(aug(IMAGE, BOX, JOINTS)[0], expected).max() <= 4


def test_crop_to_box_takes_the_first_box_of_each_sample_or_else_the_image():
    boxes = np.float32([[[0, 0, 32, 24], [50, 9, 90, 60]], [[-1] * 4] * 2])
    aug = ap.Compose([ap.CropToBox((24, 32), scale=1)], PERSON[:2])
    images, _ = aug(np.stack([IMAGE] * 2), boxes)
    np.testing.assert_array_equal(images[0], IMAGE[:24, :32])
    assert difference(images[1], ap.Resize((24, 32))(IMAGE)).max() <= 1
    np.testing.assert_array_equal(aug(IMAGE, boxes[0, 0])[0], images[0])
    with pytest.raises(ValueError, match="it looks at Boxes"):
        ap.CropToBox(8)(IMAGE)


def test_crop_to_box_is_invertible():
    aug = ap.Compose(
        [ap.HorizontalFlip(), ap.CropToBox((64, 48), scale=(1, 1.5), rotate=40, shift=0.1)], PERSON
    )
    for seed in range(4):
        (_, _, joints), trace = aug.record(IMAGE, BOX, JOINTS, seed=seed)
        np.testing.assert_allclose(trace.invert(joints, PERSON[2])[:, :2], JOINTS[:, :2], atol=1e-3)


def test_rasterize_paints_the_pixels_whose_centers_are_inside():
    polygons = np.concatenate([scene(0), scene(1) * np.where(scene(1) == -1, 1, 1.6)])
    _, masks, ids = ap.Compose([ap.Rasterize()], POLYGONS)(IMAGE, polygons, np.arange(6))
    assert (masks.shape, masks.dtype) == ((6, *SIZE), np.uint8)
    for mask, row in zip(masks, polygons[ids].astype(np.float32), strict=True):
        ring = row[row[:, 0] != -1]
        centers = [(x + 0.5, y + 0.5) for y, x in np.ndindex(SIZE)]
        inside = [cv2.pointPolygonTest(ring, center, False) > 0 for center in centers]
        np.testing.assert_array_equal(mask.ravel(), inside)


def test_later_transforms_move_the_masks():
    steps = [ap.Rotate(20), ap.Rasterize(), ap.MaskCrop(40), ap.Resize(56), ap.PadBoxes(5)]
    for seed in range(3):
        targets = (ap.Image(), ap.Polygons(), ap.InstanceMasks())
        planes = np.stack([painted(row) for row in scene(seed)])
        _, masks, moved = ap.Compose(steps, targets)(IMAGE, scene(seed), planes, seed=seed)
        assert masks.shape == (5, 56, 56)
        assert masks.any()
        assert all(disagreement(*pair, 2) <= 2 for pair in zip(masks, moved, strict=True))


@pytest.mark.parametrize("mixing", [ap.CopyPaste(1), ap.CutMix(alpha=9)], ids=repr)
def test_mixing_after_rasterize_equals_mixing_the_masks(mixing):
    images, polygons = noise(3, *SIZE, 3), np.stack([scene(seed) for seed in range(3)])
    boxes = np.float32([[[*r[r[:, 0] >= 0].min(0), *r.max(0)] for r in rows] for rows in polygons])
    targets = (ap.Image(), ap.Boxes("xyxy"), ap.Polygons())
    masks = ap.Compose([ap.Rasterize()], targets)(images, boxes, polygons)[2]
    ours = ap.Compose([ap.Rasterize(), mixing], targets)(images, boxes, polygons, seed=1)
    theirs = ap.Compose([mixing], (*targets[:2], ap.InstanceMasks()))(images, boxes, masks, seed=1)
    np.testing.assert_array_equal(ours[0], theirs[0])
    for mine, other in zip(ours[2], theirs[2], strict=True):
        np.testing.assert_array_equal(mine[mine.any(axis=(1, 2))], other[other.any(axis=(1, 2))])


def test_rasterize_keeps_a_ragged_batch_ragged():
    images, polygons = [IMAGE, IMAGE[:60]], [scene(0), scene(1)[:0]]
    _, masks = ap.Compose([ap.Rasterize()], POLYGONS[:2])(images, polygons)
    assert [each.shape for each in masks] == [(3, 72, 96), (0, 60, 96)]


def test_rasterize_refuses_what_it_cannot_do(monkeypatch):
    sample = IMAGE, scene(0), np.arange(3)
    with pytest.raises(ValueError, match="it looks at Polygons"):
        ap.Rasterize()(IMAGE)
    with pytest.raises(ValueError, match="would depend on the draw"):
        ap.Compose([ap.Rasterize(p=0.5)], POLYGONS)(sample)
    with pytest.raises(ValueError, match="belong to a still image"):
        ap.Compose([ap.Rasterize()], (ap.Video(), ap.Polygons()))(IMAGE[None], scene(0))
    monkeypatch.setattr(ap.limits, "output_pixels", 2 * 72 * 96)
    crowd = IMAGE, np.tile(scene(0), (6, 1, 1)), np.arange(18)
    with pytest.raises(ValueError, match="a stack of 18 masks of 72x96.* is past the limit"):
        ap.Compose([ap.Rasterize()], POLYGONS)(crowd)
