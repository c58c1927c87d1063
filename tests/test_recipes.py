import cv2
import numpy as np
import PIL.Image
import pytest
import tensorflow as tf

import augpipe as ap
from tests.images import difference, encode, noise, read_photo


def draws(aug, sample, count):
    dataset = tf.data.Dataset.from_tensors(sample).repeat(count).apply(aug.seeded(0))
    return dataset.element_spec, list(dataset.as_numpy_iterator())


def levels(image, mean=ap.IMAGENET_MEAN, std=ap.IMAGENET_STD):
    return (image * std + mean) * 255


@pytest.mark.parametrize("name", ap.recipes.__all__)
def test_each_builds_without_arguments_and_survives_json(name):
    aug = getattr(ap.recipes, name)()
    assert name == "nnunet" or aug.transforms[0] == ap.Decode()
    assert ap.from_json(aug.to_json()) == aug


@pytest.mark.parametrize("name", ["imagenet_train", "imagenet_eval", "cifar"])
def test_classification_takes_files_or_pixels_and_gives_a_static_shape(name, photo):
    aug = getattr(ap.recipes, name)(28)
    spec, from_files = draws(aug, (encode(photo), 7), 2)
    assert spec[0] == tf.TensorSpec([28, 28, 3], tf.float32)
    for (image, label), (expected, _) in zip(from_files, draws(aug, (photo, 7), 2)[1], strict=True):
        np.testing.assert_array_equal(image, expected)
        assert label == 7


@pytest.mark.parametrize("size", [(128, 192), (166, 250), (167, 250), (250, 187), (201, 203)])
def test_imagenet_eval_gives_torchvisions_crop(size):
    photo, crop = read_photo("coffee.png", size), ap.recipes.imagenet_eval()
    # torchvision resizes with Pillow, truncates the long side, and rounds the corner to even.
    height, width = (int(256 * side / min(size)) for side in size)
    top, left = round((height - 224) / 2), round((width - 224) / 2)
    resized = PIL.Image.fromarray(photo).resize((width, height), PIL.Image.Resampling.BILINEAR)
    expected = np.array(resized)[top : top + 224, left : left + 224]
    for result in (crop(photo), crop(np.stack([photo] * 2))[1], crop.to_tf()(photo).numpy()):
        # Each of the two passes rounds, and may do so the other way than Pillow's.
        gap = difference(levels(result), expected)
        assert gap.max() < 2.5 and gap.mean() < 0.5


def test_cifar_gives_shifted_and_flipped_copies():
    image = noise(32, 32, 3)
    padded = np.pad(image, ((4, 4), (4, 4), (0, 0)))
    crops = [padded[y : y + 32, x : x + 32] for y in range(9) for x in range(9)]
    known = {crop[:, ::step].tobytes() for crop in crops for step in (1, -1)}
    _, (batch,) = draws(ap.recipes.cifar(), np.stack([image] * 64), 1)
    restored = levels(batch, (0.4914, 0.4822, 0.4465), (0.2470, 0.2435, 0.2616))
    drawn = {each.tobytes() for each in np.rint(restored).astype(np.uint8)}
    assert drawn <= known and len(drawn) > 40


def test_simclr_gives_two_independent_views_of_which_a_fifth_are_gray(photo):
    spec, results = draws(ap.recipes.simclr(16), (encode(photo), 7), 150)
    assert spec[0] == (tf.TensorSpec([16, 16, 3], tf.float32),) * 2
    views = np.array([pair for pair, _ in results])
    assert views.min() >= 0 and views.max() <= 1
    assert (views[:, 0] != views[:, 1]).any(axis=(1, 2, 3)).all()
    gray = (np.ptp(views, axis=-1) == 0).all(axis=(2, 3))
    assert gray.mean() == pytest.approx(0.2, abs=0.07)


@pytest.mark.parametrize("name", ["ssd", "large_scale_jitter"])
def test_detection_keeps_the_box_on_its_object(name):
    image = np.zeros((80, 100, 3), np.uint8)
    image[20:60, 30:80] = 255
    objects = {"bbox": np.float32([[0.25, 0.3, 0.75, 0.8]]), "label": np.int64([4])}
    sample = {"image": encode(image), "objects": objects}
    spec, results = draws(getattr(ap.recipes, name)(96), sample, 30)
    assert spec["image"].shape == (96, 96, 3)
    for result in results:
        ys, xs = np.nonzero(levels(result["image"])[..., 2] > 140)
        (box,) = result["objects"]["bbox"] * 96
        np.testing.assert_allclose(box, [ys.min(), xs.min(), ys.max() + 1, xs.max() + 1], atol=2)
        assert result["objects"]["label"] == [4]


def test_segmentation_labels_exactly_the_padding_255():
    mask = np.kron(noise(3, 4) // 128, np.ones((20, 20), np.uint8))
    image = np.dstack([mask * 150 + 100] * 3)
    spec, results = draws(ap.recipes.segmentation(48), (encode(image), encode(mask)), 20)
    assert [each.shape for each in spec] == [(48, 48, 3), (48, 48)]
    images, masks = map(np.array, zip(*results, strict=True))
    gray = levels(images)[..., 0]
    assert set(np.unique(masks)) == {0, 1, 255}
    np.testing.assert_array_equal(gray < 50, masks == 255)
    assert ((gray > 175) != (masks == 1)).mean() < 0.01


def test_aerial_detection_keeps_the_rotated_box_on_its_object():
    corners = cv2.boxPoints(((60, 45), (40, 16), 25))
    image = cv2.fillPoly(
        np.zeros((100, 120, 3), np.uint8), [np.int32((corners - 0.5) * 16)], (255,) * 3, shift=4
    )
    objects = {"bbox": np.float32(corners / (120, 100)).reshape(1, 8), "label": np.int64([4])}
    sample = {"image": encode(image), "objects": objects}
    spec, results = draws(ap.recipes.aerial_detection(96), sample, 60)
    assert spec["image"].shape == (96, 96, 3)
    slopes = []
    for result in results:
        (box,) = result["objects"]["bbox"].reshape(-1, 4, 2) * 96
        ys, xs = np.nonzero(levels(result["image"])[..., 0] > 127)
        assert len(xs) == pytest.approx(cv2.contourArea(box), rel=0.15)
        assert (
            min(
                cv2.pointPolygonTest(box, (x + 0.5, y + 0.5), True)
                for x, y in zip(xs, ys, strict=True)
            )
            > -1
        )
        across, down = abs(box[2] - box[1])
        slopes.append(np.degrees(np.arctan2(down, across)))
    assert np.isclose(slopes, 25, atol=0.01).mean() == pytest.approx(0.5, abs=0.2)


def test_optical_flow_still_leads_from_the_first_frame_to_the_second():
    first, second = np.zeros((2, 400, 520, 3), np.uint8)
    first[190:210, 250:270] = second[184:204, 260:280] = 255
    flow = np.tile(np.float32([10, -6]), (400, 520, 1))
    spec, results = draws(ap.recipes.optical_flow(), (encode(first), encode(second), flow), 40)
    assert [each.shape for each in spec] == [(368, 496, 3), (368, 496, 3), (368, 496, 2)]
    checked = 0
    for *frames, vectors in results:
        spots = [np.argwhere(frame[..., 0] > frame.min() + 0.3)[:, ::-1] for frame in frames]
        whole = np.prod(abs(vectors[0, 0]) / (10, 6) * 20)
        # A cover or the crop may have taken part of the square.
        if all(len(spot) > 0.97 * whole for spot in spots):
            np.testing.assert_allclose(spots[1].mean(0) - spots[0].mean(0), vectors[0, 0], atol=1)
            checked += 1
    assert checked > 20
    scales = np.array([abs(vectors[0, 0]) / (10, 6) for *_, vectors in results])
    assert 0.9 < scales.min() <= 1 and 1.7 < scales.max() < 2.31
    assert np.isclose(*scales.T, rtol=0.005).mean() == pytest.approx(0.36, abs=0.2)


def test_optical_flow_covers_only_the_second_frame():
    frame = np.tile(noise(1, 160, 3) // 2 + 64, (160, 1, 1))
    sample = {"a": frame, "b": frame, "flow": np.ones((160, 160, 2), np.float32)}
    targets = {"a": ap.Image(), "b": ap.Image(), "flow": ap.Flow()}
    _, results = draws(ap.recipes.optical_flow(150, second="b", targets=targets), sample, 40)
    first, second = ([np.ptp(each[key], axis=0).max() > 0.05 for each in results] for key in "ab")
    assert not any(first) and np.mean(second) == pytest.approx(0.45, abs=0.2)
    assert all(each["flow"].all() for each in results)


def test_super_resolution_gives_matching_patches_in_eight_orientations():
    low = noise(12, 12, 3)
    sample = encode(low), encode(low.repeat(3, 0).repeat(3, 1))
    spec, results = draws(ap.recipes.super_resolution(8, scale=3), sample, 10)
    assert [each.shape for each in spec] == [(8, 8, 3), (24, 24, 3)]
    for small, large in results:
        np.testing.assert_array_equal(small.repeat(3, 0).repeat(3, 1), large)
    _, results = draws(ap.recipes.super_resolution(12, scale=3), sample, 60)
    assert len({small.tobytes() for small, _ in results}) == 8


def test_top_down_pose_keeps_each_joint_on_its_side():
    image = np.zeros((200, 200, 3), np.uint8)
    image[95:105, 85:95, 0] = image[95:105, 105:115, 1] = 255
    joints = np.zeros((1, 17, 3), np.float32)
    joints[0, 5], joints[0, 6] = (110, 100, 2), (90, 100, 2)
    objects = {"bbox": np.float32([[70, 60, 130, 140]]), "keypoints": joints}
    spec, results = draws(
        ap.recipes.top_down_pose((64, 48)), {"image": image, "objects": objects}, 100
    )
    assert spec["image"].shape == (64, 48, 3)
    shoulders = np.array([each["objects"]["keypoints"][0, 5:7, :2] for each in results])
    colors = [
        tuple(levels(each["image"])[int(y), int(x)].argmax() for x, y in points)
        for each, points in zip(results, shoulders, strict=True)
    ]
    assert set(colors) == {(0, 1), (1, 0)}
    across, down = (shoulders[:, 0] - shoulders[:, 1]).T
    assert (across > 0).all()
    assert (abs(down) > 1e-3).mean() == pytest.approx(0.6, abs=0.15)
    # The box is 60 wide and the crop 48, so 20 pixels become 12.8 at a scale of 1.
    scales = 12.8 / np.hypot(across, down)
    assert 0.5 <= scales.min() < 0.6 and 1.4 < scales.max() <= 1.5


def test_top_down_pose_crops_half_a_body_as_mmpose_does():
    joints = np.float32([[[95 + 10 * (i % 2), 20 + 10 * i, 2] for i in range(17)]])
    objects = {"bbox": np.float32([[90, 20, 110, 180]]), "keypoints": joints}
    sample = {"image": np.zeros((200, 200, 1), np.uint8), "objects": objects}
    crop = ap.CropToBox(60, half_body=0.3, upper_body=range(11))
    aug = ap.Compose([crop], ap.recipes.top_down_pose().targets)
    points = np.array([aug(sample, seed=s)["objects"]["keypoints"][0] for s in range(400)])
    # Half a body is 100 or 50 high and gets a margin of 1.5; a whole one is 160, with 1.25.
    heights = np.rint(600 / (points[:, 1, 1] - points[:, 0, 1]))
    fractions = [np.mean(heights == each) for each in (200, 150, 75)]
    assert fractions == pytest.approx([0.7, 0.21, 0.09], abs=0.05)
    assert all(each.half_body == 0.3 for each in ap.recipes.top_down_pose()[2].transforms)


def test_detr_draws_its_sizes_and_marks_the_padding():
    images = [np.zeros((60, 80, 3), np.uint8), np.zeros((90, 30, 3), np.uint8)]
    images[0][20:40, 30:50] = images[1][40:50, 10:20] = 255
    boxes = tf.ragged.constant([[[30.0, 20, 50, 40]], [[10, 40, 20, 50]]], ragged_rank=1)
    sample = {"image": [encode(each) for each in images], "objects": {"bbox": boxes}}
    shorts = set()
    for out in draws(ap.recipes.detr(100, multiple=4), sample, 80)[1]:
        sizes = np.stack([out["valid"][:, :, 0].sum(1), out["valid"][:, 0].sum(1)], axis=1)
        assert out["image"].shape[1:3] == tuple(-(-sizes.max(0) // 4) * 4) and sizes.max() <= 167
        assert np.abs(out["image"][~out["valid"]]).max() < 0.01
        shorts.add(sizes[0].min())
        ys, xs = np.nonzero(levels(out["image"][0])[..., 2] > 140)
        (box,) = out["objects"]["bbox"][0]
        np.testing.assert_allclose(box, [xs.min(), ys.min(), xs.max() + 1, ys.max() + 1], atol=1.5)
    assert shorts == set(range(60, 101, 4))
