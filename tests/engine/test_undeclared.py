"""Fields that `targets` leaves out, on arrays and in a `map`, one at a time and in batches."""

import re

import numpy as np
import PIL.Image
import pytest
import tensorflow as tf

import augpipe as ap
from tests.images import encode, noise

IMAGE = noise(64, 48, 3)
PNG, JPEG = encode(noise(64, 48)), encode(IMAGE, "JPEG")
BOXES = np.float32([[1, 1, 9, 9]] * 3)


def floats(*shape):
    return np.random.default_rng(0).uniform(5, 40, shape).astype(np.float32)


def flip(targets=None):
    return ap.Compose([ap.HorizontalFlip(p=1)], targets)


def refusal_of(aug, *sample, **fields):
    with pytest.raises(ValueError, match="is not declared") as caught:
        aug(*sample, **fields)
    return str(caught.value)


def line_of(message):
    return re.search(r"Write targets=(.*?)\. Its <target>", message).group(1)


def datasets(sample):
    single = tf.data.Dataset.from_tensors(sample)
    return single, single.repeat(2).batch(2)


BY_SHAPE_OR_NAME = {
    "obb": floats(3, 8),
    "gt": floats(3, 4).astype(np.int64),
    "K": floats(3, 3),
    "depth": floats(32, 24),
    "label": noise(64, 48),
    "pose": floats(2, 17, 3),
    "second": IMAGE,
    "flow_valid": noise(64, 48) > 9,
    "bbox": np.float32([0, 0, 1, 1]),
    "keypoints": floats(30),
    "lefteye_x": np.int64(9),
    "noseY": np.int64(9),
    "xmin": np.float32(0.5),
    "focal_length": np.float32(500),
}
BY_VALUES = {
    "box": floats(4),
    "relative box": np.float32([0.1, 0.2, 0.7, 0.9]),
    "integer box": np.int32([3, 4, 20, 30]),
    "point": floats(2),
    "rotated box": floats(5),
    "landmarks": floats(30),
    "relative landmarks": floats(136) / 40,
    "encoded mask": PNG,
    "encoded masks": np.array([PNG, PNG], object),
}
PLAIN = {
    "label": np.int64(3),
    "one_hot": np.eye(4, dtype=np.float32)[3],
    "binary": np.float32([0, 1]),
    "smoothed": np.float32([0.025, 0.925, 0.025, 0.025]),
    "multi_hot": np.int32([1, 0, 1, 1, 0]),
    "many_classes": np.eye(1000, dtype=np.float32)[3],
    "labels_no_difficult": np.int64([3, 7, 11, 14]),
    "image/id": np.int64(7),
    "image/filename": b"GIFT.jpg",
    "mask_file": b"BMW.png",
    "captions": np.array([b"a cat", b"a pet"], object),
    "weight": np.float32(0.5),
    "y": np.int64(1),
    "num_boxes": np.int64(2),
    "has_keypoints": True,
    "box_labels": np.int64([1, 2]),
    "image_size": np.int32([64, 48]),
    "embedding": floats(128),
    "attention_mask": np.ones(77, np.int32),
}


@pytest.mark.parametrize("name", BY_SHAPE_OR_NAME)
def test_a_shape_or_a_name_like_a_labels_is_refused_while_planning(name):
    sample = {"image": IMAGE, name: BY_SHAPE_OR_NAME[name]}
    assert line_of(refusal_of(flip(), sample)) == f"{{'image': ap.Image(), {name!r}: <target>}}"
    for dataset in datasets(sample):
        with pytest.raises(ValueError, match="is not declared"):
            dataset.map(flip())
    assert flip({"image": ap.Image(), name: ap.Keep()})(sample)[name] is sample[name]
    assert ap.Compose([ap.Invert()])(sample)[name] is sample[name]


@pytest.mark.parametrize("name", BY_VALUES)
def test_short_vectors_and_text_are_told_by_their_values(name):
    sample = (IMAGE, BY_VALUES[name])
    assert line_of(refusal_of(flip(), sample)) == "(ap.Image(), <target>)"
    for dataset in datasets(sample):
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"sample\[1\] is not declared"):
            next(iter(dataset.map(flip())))


def test_every_sample_is_checked_and_not_only_the_first():
    aug = flip()
    aug(IMAGE, b"cat.png"), aug(IMAGE, np.float32([0, 0, 1, 1]))
    refusal_of(aug, IMAGE, PNG), refusal_of(aug, IMAGE, floats(4))


def test_labels_ids_and_names_need_no_declaration():
    sample = {"image": IMAGE, **PLAIN}
    others = {"meta": {"author": None, "notes": [{"a": 1}], "source": object()}, "empty": []}
    assert flip()(sample | others)["one_hot"] is PLAIN["one_hot"]
    for dataset in datasets(sample):
        assert next(iter(dataset.map(flip()))).keys() == sample.keys()
    for name in ("label", "one_hot", "binary", "smoothed", "multi_hot", "image/filename"):
        assert flip()(IMAGE, PLAIN[name])[1] is PLAIN[name]


def test_long_labels_and_logits_are_no_landmarks():
    one_hot = np.eye(10, dtype=np.float32)[3]
    for label in (one_hot, one_hot * 0.9 + 0.01, np.float32([1, 0] * 7), floats(100) - 22):
        assert flip()(IMAGE, label)[1] is label


def test_integers_of_unknown_length_are_declared_unless_their_name_tells():
    def mapped(key):
        shapes = {"image": IMAGE.shape, key: [None]}
        sample = {"image": IMAGE, key: np.int32([3, 4, 20, 30])}
        return tf.data.Dataset.from_tensors(sample).padded_batch(1, shapes).map(flip())

    with pytest.raises(ValueError, match="is not declared"):
        mapped("face")
    assert next(iter(mapped("labels")))["labels"].shape == (1, 4)


def test_ragged_fields_are_checked_too():
    def mapped(rows):
        batch = (np.stack([IMAGE] * 2), tf.ragged.constant(rows))
        return next(iter(tf.data.Dataset.from_tensors(batch).map(flip())))

    assert mapped([["a cat"], ["a", "dog"]])[1].to_list() == [[b"a cat"], [b"a", b"dog"]]
    with pytest.raises(tf.errors.InvalidArgumentError, match="encoded image"):
        mapped([[PNG], [PNG, PNG]])


@pytest.mark.parametrize("format", ["BMP", "PPM", "TIFF", "WEBP", "GIF", "JPEG2000", "JPEG"])
def test_an_encoded_image_is_known_in_any_format(format):
    aug = ap.Compose([ap.Decode(), ap.HorizontalFlip()])
    assert "encoded" in refusal_of(aug, image=JPEG, mask_file=encode(noise(64, 48), format))


def test_lists_and_pillow_images_are_fields_like_any_other():
    for value in [floats(68, 2).tolist(), [3, 4, 20, 30], PIL.Image.fromarray(noise(128, 96))]:
        refusal_of(flip(), image=IMAGE, other=value)
    objects = [{"category_id": 1, "bbox": [1, 2, 9, 9]}]
    assert "one dict of arrays" in refusal_of(flip(), image=IMAGE, anns=objects)


def test_one_line_has_a_blank_for_all_that_was_left_out_and_can_be_pasted():
    sample = (IMAGE, floats(64, 48), 3, floats(17, 2), floats(3, 3))
    line = line_of(refusal_of(flip((ap.Image(), ap.Heatmap(missing=np.nan))), sample))
    line = line.replace("<target>", "ap.Keypoints(())", 1).replace("<target>", "ap.Keep()")
    out = flip(eval(line))(sample)
    assert out[2] == 3 and out[3][1, 0] == 48 - sample[3][1, 0] and out[4] is sample[4]


def test_a_field_with_a_row_for_each_box_is_declared():
    targets = {"image": ap.Image(), "bbox": ap.Boxes("xyxy")}
    assert "ap.PerBox()" in refusal_of(flip(targets), image=IMAGE, bbox=BOXES, ids=np.arange(3))


def test_in_a_dict_of_objects_each_row_is_judged_as_a_sample_is():
    aug = flip({"image": ap.Image(), "objects": {"bbox": ap.Boxes("xyxy")}})
    objects = {"bbox": BOXES, "pose": np.arange(3), "area": floats(3), "label": np.eye(4)[:3]}
    aug(image=IMAGE, objects=objects)
    places = {"polys": floats(3, 6, 2), "other": floats(3, 5), "center_x": floats(3)}
    for name, value in (places | {"masks": noise(3, 64, 48)}).items():
        message = refusal_of(aug, image=IMAGE, objects={**objects, name: value})
        assert f"{name!r}: <target>" in message


def test_a_field_with_a_row_for_each_changed_frame_is_declared():
    reverse = ap.Compose([ap.TemporalReverse()], {"video": ap.Video()})
    assert "per_frame=True" in refusal_of(reverse, video=noise(12, 8, 8, 3), times=floats(12))
    reverse(video=noise(12, 8, 8, 3), label=np.eye(20)[3])


@pytest.mark.parametrize("mixer", [ap.MixUp(3), ap.CutMix(3), ap.Mosaic(num_classes=3)], ids=repr)
def test_a_weight_or_a_second_label_beside_mixing_is_declared(mixer):
    images, labels = np.stack([IMAGE] * 2), np.array([0, 2])
    for value in [floats(2), floats(2, 1), np.eye(3)[labels], labels]:
        line = line_of(refusal_of(ap.Compose([ap.OneOf([mixer])]), images, labels, value))
        assert line == "(ap.Image(), ap.Label(), <target>)"
        declared = ap.Compose([mixer], eval(line.replace("<target>", "ap.Weight()")))
        assert not np.array_equal(declared(images, labels, value, seed=0)[2], value)
    for name in ("weight", "coarse_label"):
        refusal_of(ap.Compose([mixer]), {"image": images, "label": labels, name: labels})
    ap.Compose([mixer])(image=images, label=labels, id=labels, name=["a", "b"])


@pytest.mark.parametrize("target", [ap.Label(), ap.Weight()], ids=repr)
@pytest.mark.parametrize("shape", [(64, 48), (32, 24, 1), (3, 4)], ids=str)
def test_what_describes_a_whole_sample_cannot_lie_in_the_image(target, shape):
    with pytest.raises(ValueError, match="describes a whole sample"):
        tf.data.Dataset.from_tensors((IMAGE, floats(*shape))).map(flip((ap.Image(), target)))


def test_a_generator_is_not_taken_for_a_field():
    for rng in (np.random.default_rng(0), np.random.RandomState(0)):
        with pytest.raises(TypeError, match="seed="):
            flip()(IMAGE, 3, rng)


def test_any_field_passes_or_is_refused_in_our_words():
    rng = np.random.default_rng(0)
    names = [1, "x", "label", "flow", "K", "kps", "points", "boxes", "polys", "normals", "hr"]
    outcomes = set()
    for _ in range(600):
        shape = rng.choice([0, 1, 2, 3, 4, 5, 8, 17, 24, 32], rng.integers(4)).tolist()
        value = np.full(shape, 7, rng.choice(["f4", "u1", "i8", "?", "S3"]))
        image, target = [(IMAGE, ap.Image()), (noise(4, 32, 24, 1), ap.Video())][rng.integers(2)]
        try:
            flip({"image": target})({"image": image, names[rng.integers(len(names))]: value})
            outcomes.add("passed")
        except ValueError as error:
            assert "is not declared" in str(error)
            outcomes.add("refused")
    assert outcomes == {"passed", "refused"}


def test_coordinates_that_happen_to_add_up_to_one_are_no_soft_label():
    aug, image = ap.HorizontalFlip(p=1), noise(64, 48, 3)
    aug(image=image, gt=np.float32([0.1, 0.2, 0.3, 0.4]))
    with pytest.raises(ValueError, match="is not declared"):
        aug(image=image, gt=np.float32([-9, -8, 8, 10]))


def test_a_list_of_uneven_rows_has_no_known_width():
    with pytest.raises(ValueError, match=r"has the shape \(2, None\)"):
        ap.HorizontalFlip(p=1)(image=noise(64, 48, 3), rings=[[3, 14, 15, 9], [26, 5]])
