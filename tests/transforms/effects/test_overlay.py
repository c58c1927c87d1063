import io

import numpy as np
import PIL.Image
import PIL.ImageDraw
import PIL.ImageFont
import PIL.ImageOps
import pytest

import augpipe as ap
from tests.images import as_dtype, difference, encode, noise

REGION = (0.25, 0.5, 0.5, 0.75)
"""24x32 pixels of the photo, from row 48 and column 32."""


@pytest.mark.parametrize("channels", [3, 4])
@pytest.mark.parametrize("opacity", [1, 0.5])
def test_an_overlay_is_pasted_as_pillow_does(photo, channels, opacity):
    logo = noise(24, 32, channels)
    alpha = logo[..., 3] if channels == 4 else np.full((24, 32), 255)
    expected = PIL.Image.fromarray(photo)
    mask = PIL.Image.fromarray(np.rint(alpha * opacity).astype(np.uint8))
    expected.paste(PIL.Image.fromarray(logo[..., :3]), (32, 48), mask)
    result = ap.Overlay(logo, 1, region=REGION, opacity=opacity)(photo, seed=0)
    assert difference(result, np.array(expected)).max() <= 1


def test_opaque_parts_hide_keypoints_and_masks(photo):
    logo = np.full((24, 32, 4), 255, np.uint8)
    logo[:, 16:, 3] = 0
    targets = (ap.Image(), ap.Mask(fill=7), ap.Keypoints())
    aug = ap.Compose([ap.Overlay(logo, 1, region=REGION, erase_masks=True)], targets)
    points = np.float32([[40, 60, 2], [56, 60, 2]])
    _, mask, points = aug(photo, np.zeros((96, 128), np.uint8), points, seed=0)
    assert mask.sum() == mask[48:72, 32:48].sum() == 7 * 24 * 16
    assert points[:, 2].tolist() == [0, 2]


def test_every_form_of_an_image_is_the_same_image(photo):
    logo = noise(12, 16, 3)
    forms = encode(logo), PIL.Image.fromarray(logo), as_dtype(logo, "uint16"), logo / 255
    for form in forms:
        result = ap.Overlay([form])(photo, seed=0)
        np.testing.assert_array_equal(result, ap.Overlay(logo)(photo, seed=0))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_an_encoded_overlay_is_upright(orientation):
    image = PIL.Image.fromarray(noise(6, 6, 3))
    image.getexif()[0x0112] = orientation
    data = encode(image, exif=image.getexif())
    result = ap.Overlay(data, 1)(noise(6, 6, 3, seed=1), seed=0)
    np.testing.assert_array_equal(result, PIL.ImageOps.exif_transpose(image))


@pytest.mark.parametrize("built_in", [True, False])
def test_text_is_what_pillow_writes(photo, built_in):
    font, data = PIL.ImageFont.load_default(24), None
    if not built_in:
        data = font.font_bytes
        font = PIL.ImageFont.truetype(io.BytesIO(data), 24)
    left, top, _, _ = font.getbbox("Hug")
    expected = PIL.Image.fromarray(photo)
    PIL.ImageDraw.Draw(expected).text((32 - left, 48 - top), "Hug", (0, 255, 51), font)
    text = ap.Text("Hug", 0.25, color=(0, 1, 0.2), region=(0.25, 0.5, 0.25, 0.5), font=data)
    assert difference(text(photo, seed=0), np.array(expected)).max() <= 1


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: ap.Overlay("logo.png"), "read_image"),
        (lambda: ap.Overlay(b"no image"), "not an image"),
        (lambda: ap.Overlay([]), "at least one"),
        (lambda: ap.Overlay(noise(4, 4, 3) * 1.0), "within 0..1"),
        (lambda: ap.Overlay(noise(2, 4, 4, 3)), "in a list"),
        (lambda: ap.Text("漢字"), "font="),
        (lambda: ap.Text("a", font="a.ttf"), "read_bytes"),
        (lambda: ap.Text("a", font=b"no font"), "TrueType"),
    ],
)
def test_mistakes_are_named(build, message):
    with pytest.raises((TypeError, ValueError), match=message):
        build()
