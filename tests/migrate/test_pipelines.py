"""Containers, sample settings, files and refusals of `from_albumentations`."""

import collections
import json
import subprocess
import sys

import albumentations as A
import numpy as np
import pytest

import augpipe as ap
from tests.images import ROOT, noise

IMAGE = noise(60, 80, 3)
MASK = np.ones((60, 80), np.uint8)


def moved(transforms, settings=None, **options):
    return ap.from_albumentations(A.to_dict(A.Compose(transforms, **settings or {})), **options)


def add(levels, p):
    return A.RandomBrightnessContrast((levels / 255,) * 2, (0, 0), p=p)


def double(p):
    return A.RandomBrightnessContrast((0, 0), (1, 1), p=p)


CONTAINERS = {
    "OneOf": lambda: A.OneOf([add(2, 0.1), add(4, 0.3)], p=0.7),
    "SomeOf": lambda: A.SomeOf([add(2, 0.5), double(1), add(8, 0.8)], 2, p=0.8),
    "SomeOf with repeats": lambda: A.SomeOf([add(2, 1), double(1)], 3, replace=True),
    "RandomOrder": lambda: A.RandomOrder([add(2, 1), double(1), add(8, 0.5)], 2),
    "OneOrOther": lambda: A.OneOrOther(add(2, 0.1), add(4, 0.1), p=0.8),
    "Sequential": lambda: A.Sequential([add(2, 0.5), double(1)], p=0.3),
    "nested": lambda: A.OneOf(
        [
            A.Compose([add(2, 0.5)], p=0.2),
            A.SomeOf([add(4, 1)], p=0.3),
            A.OneOf([add(8, 0.1)], p=0.2),
            A.OneOrOther(add(16, 1), add(32, 1), p=0.2),
        ],
        p=1,
    ),
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_containers_keep_their_probabilities(name):
    theirs = A.Compose([CONTAINERS[name]()], p=0.9, seed=0)
    for index, transform in enumerate(descendants(theirs)):
        # A seeded Compose gives all its children one stream, whose copies must not move in step.
        transform.set_random_seed(index)
    ours = ap.from_albumentations(A.to_dict(theirs), seed=0)
    dot = np.ones((1, 1, 3), np.uint8)
    first, second = (
        collections.Counter(int(aug(image=dot)["image"][0, 0, 0]) for _ in range(1500))
        for aug in (theirs, ours)
    )
    assert first.keys() == second.keys()
    for level, count in first.items():
        assert abs(count - second[level]) < 3.5 * (count + second[level]) ** 0.5


def descendants(transform):
    yield transform
    for child in getattr(transform, "transforms", ()):
        yield from descendants(child)


CORNERS = np.array([[10, 10, 40, 30], [44, 5, 76, 25], [5, 40, 9, 58], [60, 45, 78, 58]])


@pytest.mark.parametrize("format", ["pascal_voc", "coco", "yolo", "albumentations"])
@pytest.mark.parametrize(
    ("limits", "kept"),
    [
        ({}, "abc"),
        ({"min_visibility": 0.3}, "ac"),
        ({"min_area": 100}, "ab"),
        ({"min_width": 7, "min_height": 7}, "a"),
    ],
)
def test_box_settings(format, limits, kept):
    sides = CORNERS[:, 2:] - CORNERS[:, :2]
    boxes = {
        "pascal_voc": CORNERS,
        "coco": np.hstack([CORNERS[:, :2], sides]),
        "yolo": np.hstack([CORNERS[:, :2] + sides / 2, sides]) / (80, 60, 80, 60),
        "albumentations": CORNERS / (80, 60, 80, 60),
    }[format].astype(np.float32)
    params = A.BboxParams(format, ["names"], **limits)
    theirs = A.Compose([A.Crop(0, 0, 50, 60), A.HorizontalFlip(p=1)], bbox_params=params)
    sample = {"image": IMAGE, "bboxes": boxes.tolist(), "names": list("abcd")}
    expected, got = theirs(**sample), ap.from_albumentations(A.to_dict(theirs))(**sample)
    assert list(got["names"]) == list(expected["names"]) == list(kept)
    np.testing.assert_allclose(got["bboxes"], expected["bboxes"], atol=1e-4)


def test_a_plain_config_takes_samples_with_and_without_a_mask():
    aug = moved([A.Pad(1, fill=7)])
    assert aug(image=IMAGE)["image"][0, 0, 0] == 7
    assert moved([A.CenterCrop(8, 8)])(image=IMAGE, mask=MASK)["mask"].shape == (8, 8)
    with pytest.raises(ValueError, match=r"Mask\(fill="):
        aug(image=IMAGE, mask=MASK)


def test_an_undeclared_mask_is_never_left_behind():
    settings = {"bbox_params": A.BboxParams("coco")}
    sample = {"image": IMAGE, "bboxes": np.empty((0, 4)), "mask": MASK}
    with pytest.raises(ValueError, match="mask.* is not declared"):
        moved([A.Pad(1)], settings)(**sample)
    assert moved([A.Pad(1)], settings, mask=True)(**sample)["mask"].shape == (62, 82)


def test_a_mask_fill_declares_the_mask():
    transforms = [A.Pad(1, fill_mask=255)]
    assert moved(transforms)(image=IMAGE, mask=MASK)["mask"][0, 0] == 255
    assert moved(transforms, mask=False)(image=IMAGE)["image"].shape == (62, 82, 3)


def test_conflicting_fills_raise_until_one_is_chosen():
    transforms = [A.Rotate(), A.Pad(1, fill=114), A.Pad(1, fill=9, border_mode=1)]
    with pytest.raises(ValueError, match=r"Rotate\(fill=0.*\) and Pad\(fill=114.*\) disagree"):
        moved(transforms)
    aug = moved(transforms, targets={"image": ap.Image(fill=114)})
    assert aug(image=IMAGE)["image"][0, 0, 0] == 114


def test_additional_targets_share_the_draw():
    settings = {"additional_targets": {"right": "image", "road": "mask"}}
    out = moved([A.Rotate(p=1, fill_mask=5), A.RGBShift(p=1)], settings)(
        image=IMAGE, right=IMAGE, mask=MASK, road=MASK, seed=1
    )
    np.testing.assert_array_equal(out["image"], out["right"])
    np.testing.assert_array_equal(out["mask"], out["road"])
    assert set(np.unique(out["road"])) == {1, 5}


@pytest.mark.parametrize("transform", [A.HorizontalFlip(), A.OneOf([A.Rotate(), A.Blur()])])
def test_pixel_indices_are_not_flipped_or_rotated_as_places(transform):
    settings = {"keypoint_params": A.KeypointParams("xy", remove_invisible=False)}
    with pytest.raises(ValueError, match=r"a pixel off.*add 0\.5.*targets="):
        moved([transform], settings)
    crop = moved([A.Crop(10, 0, 80, 60)], settings)
    assert crop(image=IMAGE, keypoints=[(15, 4)])["keypoints"].tolist() == [[5, 4]]


def test_keypoints_keep_their_rows_only_by_consent():
    settings = {"keypoint_params": A.KeypointParams("yx", ["joints"])}
    with pytest.raises(ValueError, match=r"KeypointParams\(remove_invisible=True\).*format='yx'"):
        moved([A.Crop(10, 0, 80, 60)], settings)
    aug = moved([A.Crop(10, 0, 80, 60)], settings, targets={"keypoints": ap.Keypoints(format="yx")})
    out = aug(image=IMAGE, keypoints=[(5, 4, 2), (5, 30, 2)], joints=["nose", "ear"])
    assert out["keypoints"].tolist() == [[5, -6, 0], [5, 20, 2]]
    assert out["joints"] == ["nose", "ear"]


@pytest.mark.parametrize(
    ("dtype", "transform"),
    [
        ("uint8", A.Normalize((120, 110, 100), (60, 55, 50), max_pixel_value=1)),
        ("float32", A.Normalize(max_pixel_value=1)),
        ("uint16", A.Normalize(0, 1, max_pixel_value=65535)),
        ("float32", A.CoarseDropout((1, 1), (60, 60), (80, 80), fill=0.5, p=1)),
    ],
)
def test_numbers_that_depend_on_the_dtype_ask_for_it(dtype, transform):
    with pytest.raises(ValueError, match="dtype="):
        moved([transform])
    image = (IMAGE / 255 if dtype == "float32" else IMAGE).astype(dtype)
    got = moved([transform], dtype=dtype)(image)
    np.testing.assert_allclose(got, transform(image=image)["image"], atol=1e-5)


@pytest.mark.parametrize(
    ("transforms", "message"),
    [
        ([A.RandomFog()], "RandomFog has no exact equivalent.*substitutes="),
        ([A.Rotate(crop_border=True)], r"Rotate\(crop_border=True\)"),
        ([A.Affine(fit_output=True)], r"Affine\(fit_output=True\)"),
        ([A.Resize(9, 9, mask_interpolation=1)], r"Resize\(mask_interpolation=1\)"),
        ([A.CoarseDropout(fill="inpaint_ns")], r"CoarseDropout\(fill='inpaint_ns'\)"),
        ([A.Equalize("pil")], r"Equalize\(mode='pil'\).*substitutes="),
        ([A.BBoxSafeRandomCrop(0.2)], r"BBoxSafeRandomCrop\(erosion_rate=0.2\).*substitutes="),
        ([A.Resize(9, 9, area_for_downscale="image")], r"Resize\(area_for_downscale='image'\)"),
        ([A.ToGray(method="max")], r"ToGray\(method='max'\)"),
        ([A.OneOf([A.Equalize(by_channels=False)])], r"Equalize\(by_channels=False\)"),
        ([A.Normalize(), A.Pad(1, fill=2)], r"Pad\(fill=2.*after Normalize"),
        ([A.Pad(1, fill_mask=1), A.Erasing(fill_mask=2)], "one mask fill"),
        ([A.SelectiveChannelTransform([A.Blur()])], "SelectiveChannelTransform lacks channels"),
        ([A.RandomScale((-1, 0))], r"RandomScale\(.*scale_limit=.*cannot be mapped"),
    ],
)
def test_refusals_name_the_transform_and_the_argument(transforms, message):
    with pytest.raises(ValueError, match=message):
        moved(transforms)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"bbox_params": A.BboxParams("coco", min_width=3)}, r"BboxParams\(min_width=3"),
        ({"bbox_params": A.BboxParams("coco", max_accept_ratio=3)}, "max_accept_ratio=3"),
        ({"keypoint_params": A.KeypointParams("xya")}, r"KeypointParams\(format='xya'\)"),
        ({"additional_targets": {"more": "volume"}}, "say what 'more' holds"),
    ],
)
def test_refused_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        moved([A.HorizontalFlip()], settings)


@pytest.mark.parametrize("mode", [2, 3, 4])
def test_a_repeating_border_with_boxes_is_refused(mode):
    with pytest.raises(ValueError, match=rf"RandomCrop\(border_mode={mode}\).*border_mode=0"):
        moved([A.RandomCrop(9, 9, True, border_mode=mode)], {"bbox_params": A.BboxParams("coco")})


def test_a_substitute_does_not_pad_a_mask_with_a_class_that_nobody_gave():
    aug = moved([A.RandomFog()], mask=True, substitutes={"RandomFog": ap.Pad(1)})
    with pytest.raises(ValueError, match=r"Mask\(fill="):
        aug(image=IMAGE, mask=MASK)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_substitute_for_what_was_saved_without_p_needs_one():
    saved = A.to_dict(A.Compose([A.Lambda(name="mine", p=0.3)]))
    with pytest.raises(ValueError, match="Lambda was saved without its p"):
        ap.from_albumentations(saved, substitutes={"Lambda": ap.Invert()})
    saved["transform"]["transforms"][0]["p"] = 0.3
    assert "p=0.3" in repr(ap.from_albumentations(saved, substitutes={"Lambda": ap.Invert()}))


def test_whole_numbers_may_have_a_point_but_flags_cannot_be_text():
    saved = A.to_dict(A.Compose([A.Blur(), A.Posterize(), A.RandomCrop(4, 5)]))
    floats = json.loads(json.dumps(saved), parse_int=float)
    assert ap.from_albumentations(floats) == ap.from_albumentations(saved)
    floats["transform"]["transforms"][2]["pad_if_needed"] = "false"
    with pytest.raises(ValueError, match=r"RandomCrop\(pad_if_needed='false'\)"):
        ap.from_albumentations(floats)


def test_substitutes_run_with_the_saved_probability():
    substitutes = {"RandomFog": ap.Fog(), "RandomRain": None}
    aug = moved([A.RandomFog(p=0.2), A.RandomRain(p=1)], substitutes=substitutes)
    assert aug == ap.Compose([ap.Compose([ap.Fog()], p=0.2), ap.Compose([])])


def test_selected_channels_once_they_are_written_in():
    theirs = A.Compose([A.SelectiveChannelTransform([A.InvertImg(p=1)], [0, 2])])
    saved = A.to_dict(theirs)
    saved["transform"]["transforms"][0]["channels"] = [0, 2]
    got = ap.from_albumentations(saved)(IMAGE)
    np.testing.assert_array_equal(got, theirs(image=IMAGE)["image"])


def test_a_bare_transform_and_a_seed():
    saved = A.to_dict(A.HorizontalFlip(p=0.3))
    assert ap.from_albumentations(saved, seed=4) == ap.Compose([ap.HorizontalFlip(p=0.3)], seed=4)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_saved_file(tmp_path, encoding):
    theirs, path = A.Compose([A.RandomCrop(8, 9), A.Affine(rotate=9)]), tmp_path / "aug.json"
    A.save(theirs, path)
    path.write_text(path.read_text(), encoding)
    expected = ap.from_albumentations(A.to_dict(theirs))
    assert ap.from_albumentations(path) == ap.from_albumentations(str(path)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("transform:\n  p: 1", "is not JSON"),
        ("[]", 'lacks "transform"'),
        ('{"__version__": "1.3.1", "transform": {}}', "version '1.3.1'"),
        ('{"__version__": "2.0.8", "transform": 3}', "expected a transform"),
        ('{"transform": 1, "transform": 2}', "given twice"),
    ],
)
def test_bad_files(tmp_path, text, message):
    (tmp_path / "aug.json").write_text(text)
    with pytest.raises(ValueError, match=message):
        ap.from_albumentations(tmp_path / "aug.json")


def test_albumentations_is_not_imported(tmp_path):
    (tmp_path / "aug.json").write_text(json.dumps(A.to_dict(A.Compose([A.Blur()]))))
    code = (
        "import sys, augpipe; augpipe.from_albumentations(sys.argv[1]);"
        "assert 'albumentations' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "aug.json"], check=True, cwd=ROOT)


@pytest.mark.parametrize("label_fields", [None, ["names"]])
def test_boxes_may_carry_their_labels_in_further_columns(label_fields):
    params = A.BboxParams("pascal_voc", label_fields, min_visibility=0.3)
    theirs = A.Compose([A.Crop(0, 0, 50, 60), A.HorizontalFlip(p=1)], bbox_params=params)
    boxes = np.c_[CORNERS, [7, 0, 3, 1], [0.5, 0.25, 1, 0]].astype(np.float32)
    sample = {"image": IMAGE, "bboxes": boxes} | {key: list("abcd") for key in label_fields or ()}
    got = ap.from_albumentations(A.to_dict(theirs))(**sample)["bboxes"]
    assert got[:, 4].tolist() == [7, 3]
    np.testing.assert_allclose(got, theirs(**sample)["bboxes"], atol=1e-4)


def test_a_yaml_file_as_people_type_it(tmp_path):
    (tmp_path / "aug.yml").write_text(
        """
        transform:
          __class_fullname__: Compose
          transforms:
            - {__class_fullname__: Resize, height: 8, width: 9}
            - {__class_fullname__: Rotate, limit: 1e1}
            - __class_fullname__: Normalize
        """
    )
    expected = moved([A.Resize(8, 9), A.Rotate(10), A.Normalize()])
    assert ap.from_albumentations(tmp_path / "aug.yml") == expected


def test_to_tensor_puts_the_channels_first():
    entry = {"__class_fullname__": "albumentations.pytorch.transforms.ToTensorV2"}
    out = ap.from_albumentations({"transform": entry})(image=IMAGE, mask=MASK)
    np.testing.assert_array_equal(out["image"], IMAGE.transpose(2, 0, 1))
    assert out["mask"].shape == MASK.shape
    with pytest.raises(ValueError, match=r"ToTensorV2\(transpose_mask=True\)"):
        ap.from_albumentations({"transform": {**entry, "transpose_mask": True}})
