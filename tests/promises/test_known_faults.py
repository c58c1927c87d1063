"""Faults that users report in other libraries, each with a small case worked out on paper.

Those about randomness across epochs and workers are in tfdata/test_seeding.py.
"""

import numpy as np
import PIL.Image
import pytest
import tensorflow as tf

import augpipe as ap
from tests.cases import case, needs_a_clip
from tests.catalogue import EXAMPLES
from tests.images import encode, noise

BLANK = np.zeros((10, 10, 3), np.uint8)


def moved(transform, target, value, image=BLANK):
    return ap.Compose([transform], (ap.Image(), target))(image, value, seed=0)[1].tolist()


def test_a_point_in_the_last_pixel_survives_a_flip():
    assert moved(ap.HorizontalFlip(p=1), ap.Keypoints(), [[9.5, 3, 1]]) == [[0.5, 3, 1]]


def test_a_point_and_its_pixel_rotate_together():
    image = np.zeros((6, 6), np.uint8)
    image[2, 1] = 255
    out, points = ap.Compose([ap.Rotate((180, 180))], (ap.Image(), ap.Keypoints()))(
        image, [[1.5, 2.5]]
    )
    assert points.tolist() == [[4.5, 3.5]]
    assert np.argwhere(out).tolist() == [[3, 4]]


def test_a_quarter_turn_leaves_no_blank_row():
    image = np.arange(1, 17, dtype=np.uint8).reshape(4, 4)
    np.testing.assert_array_equal(ap.Rotate((90, 90))(image), np.rot90(image))


def test_nearest_resizing_is_centered():
    row = np.arange(6, dtype=np.uint8)[None]
    assert moved(ap.Resize((1, 2)), ap.Mask(), row, row) == [[1, 4]]


def test_a_crop_takes_rows_from_top_and_columns_from_left():
    assert moved(ap.Crop(1, 3, 6, 6), ap.Boxes("xyxy"), [[4, 2, 6, 5]]) == [[1, 1, 3, 4]]


def test_a_flipped_box_stays_in_the_image():
    assert moved(ap.VerticalFlip(p=1), ap.Boxes("xyxy"), [[1, 1, 4, 3]]) == [[1, 7, 4, 9]]


def test_points_go_through_the_true_inverse_of_a_displacement():
    class ReadDouble(ap.Transform):
        def draw(self, rng, view):
            x = np.broadcast_to(np.arange(view.width) + 0.5, view.size)
            return ap.Displace(np.dstack([x, 0 * x]))

    np.testing.assert_allclose(moved(ReadDouble(), ap.Keypoints(), [[4, 5]]), [[2, 5]], atol=1e-3)


def test_a_mirror_swaps_left_and_right():
    points = moved(ap.HorizontalFlip(p=1), ap.Keypoints([(0, 1)]), [[2, 0], [7, 0]])
    assert points == [[3, 0], [8, 0]]


@pytest.mark.parametrize("batch", [False, True])
def test_image_and_mask_share_one_draw_in_a_parallel_map(batch):
    images = noise(64, 8, 8, 3)
    dataset = tf.data.Dataset.from_tensor_slices({"image": images, "mask": images})
    dataset = dataset.batch(8) if batch else dataset
    outs = list(dataset.map(ap.HorizontalFlip(), num_parallel_calls=4).as_numpy_iterator())
    assert all(np.array_equal(out["image"], out["mask"]) for out in outs)
    changed = (np.reshape([out["image"] for out in outs], images.shape) != images).any(
        axis=(1, 2, 3)
    )
    assert 0 < changed.sum() < 64


def test_labels_are_dropped_with_their_boxes():
    aug = ap.Compose([ap.Crop(5, 5, 5, 5)], (ap.Image(), ap.Boxes("xyxy"), ap.PerBox()))
    _, boxes, labels = aug(BLANK, [[0, 0, 2, 2], [6, 6, 9, 9]], [7, 8])
    assert (boxes.tolist(), labels.tolist()) == ([[1, 1, 4, 4]], [8])


def test_masks_get_no_new_values():
    two = np.uint8([[0, 200], [200, 0]])
    assert set(np.ravel(moved(ap.Resize(5), ap.Mask(), two, two))) == {0, 200}
    mask = (noise(10, 10) > 128) * np.uint8(9)
    assert set(np.ravel(moved(ap.Rotate((30, 30)), ap.Mask(fill=255), mask))) == {0, 9, 255}


def test_saturation_does_not_wrap():
    assert ap.Saturation((2, 2))(np.uint8([[[250, 10, 10]]])).tolist() == [[[255, 0, 0]]]


def test_signed_images_keep_their_negative_values_or_are_refused_by_dtype():
    aug = ap.Compose([ap.GaussianNoise(0)], ap.Image(value_range=(-1000, 3000)))
    assert aug(np.int16([[-500, 3000]])).tolist() == [[-500, 3000]]
    with pytest.raises(ValueError, match="got int32"):
        ap.Resize(2)(np.int32([[-500, 3000]]))


def test_16_bit_images():
    assert ap.Brightness((2, 2))(np.uint16([[1000, 40000]])).tolist() == [[2000, 65535]]


def test_floats_in_0_to_255_are_never_clipped_to_1():
    image = np.float32([[200, 0.5]])
    with pytest.raises(ValueError, match=r"value_range=\(0, 255\)"):
        ap.Brightness((1, 1))(image)
    declared = ap.Compose([ap.Brightness((1, 1))], ap.Image(value_range=(0, 255)))
    assert declared(image).tolist() == [[200, 0.5]]


@pytest.mark.parametrize("white", [1, 255])
def test_the_value_range_reaches_nested_transforms(white):
    nested = ap.OneOf([ap.Compose([ap.Brightness(shift=(0.1, 0.1))])])
    aug = ap.Compose([nested], ap.Image(value_range=(0, white)))
    np.testing.assert_allclose(aug(np.float32([[0.5 * white]])), [[0.6 * white]], rtol=1e-6)


@pytest.mark.parametrize("transform", [ap.Hue((0.2, 0.2)), ap.HueSaturationValue(hue=(0.2, 0.2))])
def test_a_hue_change_keeps_alpha(transform):
    *color, alpha = transform(np.uint8([[[200, 50, 50, 77]]]))[0, 0]
    assert alpha == 77
    assert color[1] > 150


def test_a_cubic_warp_takes_six_channels():
    image, rotation = noise(4, 4, 6), ap.Rotate((20, 20), interpolation="cubic")
    alone = np.dstack([rotation(image[..., channel]) for channel in range(6)])
    np.testing.assert_array_equal(rotation(image), alone)


def test_a_box_slightly_past_the_edge_is_clipped():
    box = [[0.5, 0.5, 1.0000001, 1.003]]
    assert moved(ap.Compose([]), ap.Boxes("rel_xyxy"), box) == [[0.5, 0.5, 1, 1]]


@pytest.mark.parametrize(
    "transform",
    [t for t in EXAMPLES.values() if t.geometric and not needs_a_clip(t)],
    ids=lambda t: type(t).__name__,
)
def test_no_boxes_and_no_keypoints(transform):
    aug, sample = case(transform)
    lead = sample["boxes"].ndim - 2
    rows = [key for key, value in sample.items() if value.shape[lead : lead + 1] == (2,)]
    empty = {key: sample[key].take([], axis=lead) for key in rows}
    for nothing in [empty] if lead else [empty, dict.fromkeys(rows, ())]:
        out = aug(sample | nothing, seed=0)
        assert [out[key].shape[lead] for key in rows] == [0] * len(rows)
        assert out["boxes"].shape[lead:] == (0, 4)
        assert out["instances"].shape[lead:] == (0, *out["image"].shape[lead:-1])


def test_static_shapes_survive_the_crossing():
    signature = tf.TensorSpec([None, None, 3], tf.uint8), tf.TensorSpec([], tf.int32)
    dataset = tf.data.Dataset.from_generator(lambda: [(BLANK, 1)], output_signature=signature)
    image, label = dataset.map(ap.Resize((8, 6))).element_spec
    assert (image.shape, label.shape) == ((8, 6, 3), ())


def test_gray_weights_are_for_rgb():
    assert ap.Grayscale()(np.uint8([[[255, 0, 0]]])).tolist() == [[[76, 76, 76]]]


def test_files_are_read_as_rgb(tmp_path):
    (tmp_path / "red.png").write_bytes(encode(np.uint8([[[255, 0, 0]]])))
    assert ap.Hue((1 / 3, 1 / 3))(ap.read_image(tmp_path / "red.png")).tolist() == [[[0, 255, 0]]]


def test_exif_orientation_is_applied():
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    data = encode(noise(2, 4, 3), "JPEG", exif=exif)
    assert ap.Decode()(data).shape == (4, 2, 3)
    assert ap.Decode(orient=False)(data).shape == (2, 4, 3)


def test_a_crop_larger_than_the_image():
    image = noise(4, 4, 3)
    np.testing.assert_array_equal(ap.RandomCrop(4)(image), image)
    for size, text in [(6, "6x6"), ((5, 4), "5x4")]:
        with pytest.raises(ValueError, match=f"RandomCrop on sample: .*{text}.*4x4.*pad_if_needed"):
            ap.RandomCrop(size)(image)
    assert ap.RandomCrop(6, pad_if_needed=True)(image).sum() == image.sum()


def test_box_ids_stay_exact():
    ids = np.int64([900100000001, 900100000002])
    aug = ap.Compose([ap.Rotate(10)], (ap.Image(), ap.Boxes("xyxy"), ap.PerBox()))
    sample = BLANK, np.float32([[2, 2, 8, 8], [3, 3, 7, 7]]), ids
    np.testing.assert_array_equal(next(iter(tf.data.Dataset.from_tensors(sample).map(aug)))[2], ids)


@pytest.mark.parametrize("border", ["constant", "replicate"])
def test_a_border_does_not_multiply_keypoints(border):
    points = moved(ap.Pad(30, border=border), ap.Keypoints(), [[1, 1], [2, 2], [3, 3]])
    assert points == [[31, 31], [32, 32], [33, 33]]


@pytest.mark.parametrize("side", [32, 120])
def test_each_sample_of_a_batch_gets_its_own_crop(side):
    batch = np.stack([noise(side, side, 3)] * 8)
    assert len({crop.tobytes() for crop in ap.RandomCrop(8)(batch, seed=0)}) == 8
