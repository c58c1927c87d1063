"""Bad input gets an error that names the cause and the fix."""

import dataclasses

import numpy as np
import pytest
import tensorflow as tf

import augpipe as ap
from tests.images import encode, noise

IMAGE = noise(20, 30, 3)
BOX = [[2, 2, 9, 9]]
JPEG = encode(noise(64, 64, 3), "JPEG")
FLIP = ap.HorizontalFlip()

WHEN_BUILT = [
    (lambda: ap.Rotate((30, 10)), r"Rotate: degrees is reversed.*\(10.0, 30.0\)"),
    (lambda: ap.Rotate((0, np.inf)), "Rotate: degrees must be finite"),
    (lambda: ap.Brightness(np.nan), "Brightness: factor must be finite"),
    (lambda: ap.Rotate(-5), "at least 0"),
    (lambda: ap.Rotate("30"), "must be a number"),
    (lambda: ap.Invert(p=1.5), "Invert: p must be within 0..1, got 1.5"),
    (lambda: ap.Affine(scale=0.2), "scale must be a pair"),
    (lambda: ap.Resize(0), "Resize: size must be at least 1"),
    (lambda: ap.Resize(22.5), "whole number"),
    (lambda: ap.Resize((2, 2, 3)), r"\(height, width\)"),
    (lambda: ap.Resize(8, interpolation="bilinear"), "one of 'nearest', 'linear'"),
    (lambda: ap.Normalize((123, 116, 103), (58, 57, 57)), "Divide both by 255"),
    (lambda: ap.Normalize(0.5, 0), "std must be at least"),
    (lambda: ap.Cutout(8, fill=128), r"fractions of the value range"),
    (lambda: ap.Compose([ap.Invert]), r"Write Invert\(...\)"),
    (lambda: ap.Compose([np.flip]), "ap.Lambda"),
    (lambda: ap.Compose([], {"image": ap.Image}), r"such as ap.Image\(\)"),
    (lambda: ap.Compose([ap.Compose([], ap.Mask())], ap.Image()), "one targets"),
    (lambda: ap.OneOf([]), "at least one"),
    (lambda: ap.OneOf([FLIP], [1, 2]), "weights must be 1 numbers"),
    (lambda: ap.SomeOf([FLIP], 2), "n is 2"),
    (lambda: ap.Boxes("pascal_voc"), "format must be one of 'xyxy'"),
    (lambda: ap.Keypoints([(0, 1), (1, 2)]), "row 1 twice"),
]

ON_A_SAMPLE = [
    (
        ap.Compose([ap.TemporalCrop(2)], ap.Video()),
        (noise(6, 8, 8, 3), np.arange(6)),
        r"sample\[1\].*TemporalCrop changes the frames.*a row for each.*per_frame=True",
    ),
    (FLIP, (IMAGE, IMAGE[..., 0]), r"sample\[1\].*targets=\(ap.Image\(\), <target>\).*ap.Mask\(\)"),
    (FLIP, {"image": IMAGE, "depth": noise(20, 30, 1)}, r"sample\['depth'\].*HorizontalFlip"),
    (
        FLIP,
        {"image": IMAGE, "objects": {"bbox": np.float32(BOX)}},
        r"'objects': \{'bbox': <target>.*ap.Boxes",
    ),
    (FLIP, {"image": IMAGE, "landmarks": np.zeros(10)}, "ap.Keypoints"),
    (FLIP, {"image": IMAGE, "table": noise(5, 7)}, r"sample\['table'\].*ap.Keep\(\)"),
    (FLIP, {"photo": IMAGE}, r"no image among.*photo"),
    (FLIP, noise(3, 20, 30), "30 channels.*channels-first.*channels=30"),
    (FLIP, noise(7), r"Image must be \[H,W\] or \[H,W,C\]"),
    (FLIP, noise(0, 5, 3), "empty"),
    (FLIP, IMAGE.astype(np.int64), "one of uint8, .*float64, got int64"),
    (FLIP, {"image": IMAGE, "mask": noise(30, 20)}, r"\['mask'\]: its size is 30x20.*20x30"),
    (FLIP, {"image": IMAGE[None], "mask": noise(2, 20, 30)}, "batch"),
    (FLIP, JPEG, r"HorizontalFlip on sample: it is encoded. Put ap.Decode\(\) first"),
    (ap.CenterCrop(25), IMAGE, "CenterCrop on sample: .*25x25.*20x30"),
    (ap.Crop(10, 0, 15, 5), IMAGE, "Crop on sample: .*25x5.*20x30"),
    (ap.Compose([ap.Normalize(), ap.Gamma(0.1)]), IMAGE, "Gamma on sample.*before Normalize"),
    (ap.Normalize(p=0.5), IMAGE, "dtype would depend on the draw"),
    (ap.Normalize(), IMAGE[..., 0], "for 3 channels, but the image has 1"),
    (ap.Hue(0.1), noise(9, 9, 5), "Hue on sample: it needs RGB"),
    (ap.RandomCrop(8, p=0.5), IMAGE[None], "must end at one size"),
    (ap.OneOf([ap.Views([FLIP])]), IMAGE, "structure cannot depend on the draw"),
    (ap.MixUp(3), (IMAGE, 1), "MixUp on sample.*Batch first"),
    (ap.IoUCrop(), IMAGE, "IoUCrop on sample: it looks at Boxes"),
    (
        ap.Compose([], {"img": ap.Image()}),
        {"image": IMAGE},
        r"sample\['img'\], which the sample lacks",
    ),
    (ap.Compose([], (ap.Image(), ap.Mask(), ap.Mask())), (IMAGE, IMAGE), "tuple of 2"),
    (ap.Compose([], (ap.Image(), ap.Mask(-1))), (IMAGE, IMAGE), "fill -1 does not fit uint8"),
    (ap.Compose([], ap.Image(channels=1)), IMAGE, "channels=1 was declared"),
    (
        ap.Compose([], {"image": ap.Image(), "boxes": ap.Boxes("xyxy")}),
        {"image": IMAGE, "boxes": np.float32(BOX), "labels": np.array([1])},
        r"sample\['labels'\].*'labels': <target>.*ap.PerBox\(\)",
    ),
]


def with_boxes(format="xyxy", *more):
    return ap.Compose([FLIP], (ap.Image(), ap.Boxes(format), *more))


ON_VALUES = [
    (ap.Cutout(3, fill=1), IMAGE.astype(np.float32), "Cutout on sample.*value_range"),
    (ap.Cutout(3, fill=1), IMAGE[None].astype(np.float32), "Cutout on sample.*value_range"),
    (ap.Resize(8), IMAGE[None][:0], "the batch is empty"),
    (ap.Gamma(0.1, p=0.01), IMAGE.astype(np.float32), r"Gamma on sample.*value_range=\(0, 255\)"),
    (ap.ToFloat(), np.float32([[0, np.inf]]), "infinite"),
    (ap.ToDtype("uint8"), np.float32([[0, np.nan]]), "ToDtype on sample.*NaN, which uint8"),
    (ap.Decode(), b"", "Decode on sample: the file is empty"),
    (ap.Decode(), JPEG[:900], "Decode on sample: .*truncated"),
    (ap.Compose([ap.Decode(), ap.Crop(0, 0, 4, 4)]), JPEG[:-300], "Decode on sample: .*truncated"),
    (ap.Decode(), JPEG[:100], "truncated"),
    (ap.Decode(), encode(IMAGE)[:900], "Decode on sample: .*truncated"),
    (ap.Decode(), b"photos/cat.jpg", "photos/cat.jpg.*tf.io.read_file"),
    (ap.Decode(), {"image": JPEG, "mask": encode(noise(9, 9))}, r"\['mask'\]: its size is 9x9"),
    (ap.Decode(), {"image": JPEG, "mask": encode(noise(64, 64, 3))}, "holds colors"),
    (with_boxes(), (IMAGE, np.float32([*BOX, [1, np.nan, 3, 4]])), r"sample\[1\]: row 1.*NaN"),
    (with_boxes(), (IMAGE, np.float32([*BOX, [9, 2, 3, 4]])), r"sample\[1\]: row 1.*ends before"),
    (with_boxes("rel_yxyx"), (IMAGE, np.float32(BOX)), r"row 0.*pixels.*Boxes\('yxyx'\)"),
    (with_boxes(), (IMAGE, np.float32([[0.1, 0.1, 0.5, 0.9]])), r"row 0.*Boxes\('rel_xyxy'\)"),
    (with_boxes(), (IMAGE, np.zeros((2, 5))), r"\[N,4\].*ap.PerBox"),
    (
        with_boxes("xyxy", ap.PerBox()),
        (IMAGE, np.float32(BOX), np.array([1, 2])),
        r"sample\[2\]: it has 2 rows, but sample\[1\] has 1, so row 1",
    ),
    (
        with_boxes("xyxy", ap.Keypoints([(0, 5)])),
        (IMAGE, np.float32(BOX), np.ones((3, 2))),
        r"sample\[2\]: flip_pairs \(0, 5\) names row 5",
    ),
    (
        with_boxes("xyxy", ap.Keypoints(())),
        (IMAGE, np.float32(BOX), np.float32([[1, 1], [np.inf, 1]])),
        r"sample\[2\]: row 1.*infinite",
    ),
    (
        ap.Compose([ap.PadBoxes(1)], (ap.Image(), ap.Boxes("xyxy"))),
        (IMAGE, np.float32(BOX * 2)),
        "2 boxes do not fit max_boxes=1",
    ),
    (ap.MixUp(3), (IMAGE[None], np.array([3])), r"within 0..2"),
    (ap.Lambda(lambda image, rng: image[1:]), IMAGE, r"Lambda\(fn, shape=...\)"),
    (ap.Lambda(lambda image, rng: image / 2), IMAGE, r"float64, not uint8.*dtype="),
]


@pytest.mark.parametrize(("build", "message"), WHEN_BUILT)
def test_when_built(build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build()


@pytest.mark.parametrize(("aug", "sample", "message"), ON_A_SAMPLE + ON_VALUES)
def test_on_arrays(aug, sample, message):
    with pytest.raises(ValueError, match=message):
        aug(sample, seed=0)


@pytest.mark.parametrize(("aug", "sample", "message"), ON_A_SAMPLE)
def test_when_traced(aug, sample, message):
    with pytest.raises(ValueError, match=message):
        tf.data.Dataset.from_tensors(sample).map(aug)


@pytest.mark.parametrize(("aug", "sample", "message"), ON_VALUES)
def test_in_a_dataset(aug, sample, message):
    with pytest.raises((ValueError, tf.errors.InvalidArgumentError), match=message):
        list(tf.data.Dataset.from_tensors(sample).map(aug))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: FLIP("cat.jpg"), "ap.read_image"),
        (lambda: FLIP(tf.data.Dataset.range(1)), r"dataset.map\(aug\)"),
        (lambda: FLIP([IMAGE, IMAGE]), "a list could be"),
        (lambda: FLIP(IMAGE, mask=IMAGE), "not both"),
        (lambda: FLIP(IMAGE, seed=0.5), "seed must be"),
        (lambda: FLIP(IMAGE, seed=tf.constant(0.5)), "integer tensor"),
    ],
)
def test_wrong_calls(call, message):
    with pytest.raises(TypeError, match=message):
        call()


def test_pipelines_are_immutable():
    aug = ap.Compose([FLIP], {"image": ap.Image()})
    with pytest.raises(dataclasses.FrozenInstanceError):
        aug.fuse = False
    with pytest.raises(TypeError, match="immutable"):
        aug.targets["mask"] = ap.Mask()


def test_what_does_not_look_spatial_passes_through():
    extras = {"num_boxes": 3, "mask_path": "a.png", "one_hot": np.zeros(30)}
    out = FLIP({"image": IMAGE, **extras})
    assert all(out[key] is value for key, value in extras.items())
    kept = ap.Compose([ap.HorizontalFlip(p=1)], (ap.Image(), ap.Keep(), None))(IMAGE, IMAGE, IMAGE)
    assert kept[1] is kept[2] is IMAGE
    assert ap.Invert()(IMAGE, IMAGE)[1] is IMAGE


@pytest.mark.parametrize("parallel", [None, 4])
def test_ignore_errors_skips_a_bad_element_and_loses_no_other(parallel):
    files = [JPEG, b"", JPEG, JPEG[:700], JPEG, encode(noise(4, 4, 3)), JPEG] * 5
    aug = ap.Compose([ap.Decode(), ap.RandomCrop(8)])
    dataset = tf.data.Dataset.from_tensor_slices((files, range(35)))
    kept = [int(row) for _, row in dataset.map(aug, num_parallel_calls=parallel).ignore_errors()]
    assert kept == [row for row, file in enumerate(files) if file is JPEG]
