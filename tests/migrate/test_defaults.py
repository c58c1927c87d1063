"""Entries as people type them, against what albumentations itself makes of them."""

import inspect
import json
import warnings

import albumentations as A
import numpy as np
import pytest

import augpipe as ap
from augpipe.migrate.defaults import ALWAYS_RUN, DEFAULTS, TWO_DEFAULTS
from augpipe.migrate.saved import MAPPERS
from tests.images import noise

NAME = "__class_fullname__"
REQUIRED = {"height": 8, "width": 9, "size": [8, 9], "min_max_height": [4, 5], "max_size": 8}
NAMES = sorted(set(MAPPERS) - {"ToTensorV2"})
CONTAINERS = ["OneOf", "OneOrOther", "SomeOf", "RandomOrder", "Sequential", "Compose"]


def parameters(name):
    return inspect.signature(getattr(A, name).__init__).parameters


def entry(name, **arguments):
    needed = {key: value for key, value in REQUIRED.items() if key in parameters(name)}
    return {NAME: name, **needed, **arguments}


def config(*entries, **settings):
    return {"transform": {NAME: "Compose", "transforms": list(entries), **settings}}


def resaved(typed):
    with warnings.catch_warnings(action="ignore"):
        return json.loads(json.dumps(A.to_dict(A.from_dict(typed))))


def assert_loads_as_if_saved(typed):
    assert ap.from_albumentations(typed) == ap.from_albumentations(resaved(typed)), typed


@pytest.mark.parametrize("name", NAMES)
def test_arguments_that_are_left_out_get_the_defaults(name):
    assert_loads_as_if_saved(config(entry(name, p=0.7)))


@pytest.mark.parametrize("name", sorted(set(NAMES) & set(DEFAULTS)))
def test_one_number_stands_for_the_range_that_albumentations_makes_of_it(name):
    for argument in parameters(name).keys() - {"self", "p", *REQUIRED}:
        for number in (0.25, 4, 7, 110):
            typed = config(entry(name, p=1, **{argument: number}))
            try:
                expected = ap.from_albumentations(resaved(typed))
            except (TypeError, ValueError):
                continue
            assert ap.from_albumentations(typed) == expected, typed


@pytest.mark.parametrize(
    "typed",
    [
        entry("Affine", scale=[0.8, 1.1], translate_percent=[-0.1, 0.2], shear=[-4, 4]),
        entry("Affine", scale={"x": 0.9}, translate_px={"y": [0, 5]}, shear={"x": [-4, 4]}),
        entry("ShiftScaleRotate", shift_limit=0.2, shift_limit_y=0),
        entry("RGBShift", r_shift_limit=[-0.1, 0.3], b_shift_limit=[0, 30]),
        entry("Posterize", num_bits=[3, 5]),
        entry("UnsharpMask", blur_limit=[4, 8]),
        entry("GaussianBlur", blur_limit=[4, 8]),
        entry("Blur", blur_limit=[9, 5]),
        entry("Rotate", limit=[20, -10], always_apply=False),
        {NAME: "albumentations.augmentations.geometric.transforms.HorizontalFlip"},
    ],
    ids=str,
)
def test_other_short_forms(typed):
    assert_loads_as_if_saved(config(typed))


@pytest.mark.parametrize("name", NAMES + CONTAINERS)
def test_an_entry_without_p(name):
    children = [entry("Blur"), entry("InvertImg", p=0.1)]
    typed = entry(name, **({"transforms": children} if name in CONTAINERS else {}))
    of_class = parameters(name)["p"].default
    assert (of_class == 1) == (name in ALWAYS_RUN + TWO_DEFAULTS)
    if name in ALWAYS_RUN:
        assert ap.from_albumentations(config(typed)).transforms[0].p == 1
    elif name in TWO_DEFAULTS:
        with pytest.raises(ValueError, match=f"{name} has no p.*Add p"):
            ap.from_albumentations(config(typed))
    else:
        assert_loads_as_if_saved(config(typed))


def test_settings_of_the_sample_get_the_defaults():
    assert_loads_as_if_saved(
        config(
            entry("Blur"),
            bbox_params={"format": "yolo", "label_fields": ["names"]},
            keypoint_params={"format": "xy", "remove_invisible": False},
            strict=True,
        )
    )


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        (config({NAME: "Resize", "height": 8}), "Resize lacks width"),
        (config(entry("GaussNoise", var_limit=[10, 50])), r"var_limit=.*no such argument"),
        (config(entry("Blur", always_apply=True)), "always_apply=True.*Write p=1"),
        (config(entry("Affine", scale={"z": 2})), 'Affine.*keys "x" and "y"'),
        (config(entry("Blur", blur_limit="wide")), r"Blur\(blur_limit='wide'"),
        (config(mask_interpolation=1), r"Compose\(mask_interpolation=1\)"),
    ],
)
def test_mistakes_are_named(typed, message):
    with pytest.raises(ValueError, match=message):
        ap.from_albumentations(typed)


@pytest.mark.parametrize("options", [{}, {"dtype": "uint16"}, {"targets": {"image": ap.Image()}}])
@pytest.mark.parametrize("most", [100, 255, 4000])
def test_to_float_divides_by_its_max_value(most, options):
    theirs = A.Compose(
        [
            A.ToFloat(most),
            A.RandomBrightnessContrast((0.1, 0.1), (0, 0), p=1),
            A.Normalize(0.4, 0.2, max_pixel_value=1),
        ]
    )
    image = (noise(6, 8, 3) * (most / 255)).astype(np.uint16)
    got = ap.from_albumentations(A.to_dict(theirs), **options)(image=image)["image"]
    np.testing.assert_allclose(got, theirs(image=image)["image"], atol=1e-5)


def test_a_fill_after_to_float_is_a_fraction_of_its_max_value():
    theirs = A.Compose([A.ToFloat(4000), A.Pad(1, fill=0.5)])
    image = noise(6, 8, 3).astype(np.uint16)
    got = ap.from_albumentations(A.to_dict(theirs))(image)
    np.testing.assert_allclose(got, theirs(image=image)["image"], atol=1e-6)


def test_to_float_leaves_floats_as_they_are():
    theirs, image = A.Compose([A.ToFloat(255)]), np.float32(noise(6, 8, 3) / 255)
    got = ap.from_albumentations(A.to_dict(theirs), dtype="float32")(image)
    np.testing.assert_array_equal(got, theirs(image=image)["image"])


def test_recoloring_cannot_come_before_another_white():
    saved = A.to_dict(A.Compose([A.RandomGamma(), A.ToFloat(4000)]))
    with pytest.raises(ValueError, match=r"ToFloat\(max_value=4000.0\): RandomGamma before it"):
        ap.from_albumentations(saved, dtype="uint16")
