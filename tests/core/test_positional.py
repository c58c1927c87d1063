import inspect
import re

import pytest

import augpipe as ap

# Calls in the order of albumentations, torchvision or Keras, which would mean something else here.
MISTAKEN = {
    "RandomCrop(224, 224)": "RandomCrop((224, 224))",
    "RandomCrop(32, 4)": "padding=",
    "RandomCrop(24, 24, True)": "RandomCrop((24, 24))",
    "ScaleJitter(640, 480)": "ScaleJitter((640, 480))",
    "MaskCrop(64, 48)": "MaskCrop((64, 48))",
    "CropToBox(256, 192)": "CropToBox((256, 192))",
    "Resize(224, 320)": "Resize((224, 320))",
    "Resize3D(8, 16, 32)": "Resize3D((8, 16, 32))",
    "Rotate(30, 1)": "interpolation=",
    "Affine((0.8, 1.2))": "scale=",
    "RandomRotate90(1.0)": "p=",
    "HorizontalFlip(0.5)": "p=",
    "GridDistortion(5)": "grid=",
    "HueSaturationValue(0, 30, 20)": "saturation_shift=",
    "UnsharpMask((3, 7))": "size=",
    "GaussianBlur(23)": "sigma=",
    "ISONoise((0.01, 0.05), (0.1, 0.5))": "intensity=",
}


@pytest.mark.parametrize(("call", "advice"), MISTAKEN.items())
def test_another_librarys_order_is_refused_with_what_to_write(call, advice):
    with pytest.raises(TypeError, match=re.escape(advice)):
        eval(call, dict(vars(ap)))


def test_a_width_is_not_taken_for_the_scale_of_a_resized_crop():
    with pytest.raises((TypeError, ValueError), match="scale"):
        ap.RandomResizedCrop(224, 224)


def test_help_shows_the_real_signature():
    assert {"size", "padding"} <= inspect.signature(ap.RandomCrop).parameters.keys()
