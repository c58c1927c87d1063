import functools
import io
import struct
import zlib

import cv2
import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
import tensorflow as tf

import augpipe as ap
from tests.images import difference, encode, noise, read_photo
from tests.tfdata.graphs import unoptimised as unoptimised

pytestmark = pytest.mark.usefixtures("unoptimised")

PHOTO = PIL.Image.fromarray(read_photo(size=(45, 67)))
CLEAR = PIL.Image.merge("RGBA", (*PHOTO.split(), PHOTO.convert("L")))
DEEP = noise(9, 7, 6).view(np.uint16)
FILES = {
    **{f"{mode} JPEG": encode(PHOTO.convert(mode), "JPEG") for mode in ("L", "RGB", "CMYK")},
    **{f"{mode} PNG": encode(CLEAR.convert(mode)) for mode in ("1", "L", "LA", "RGB", "RGBA")},
    "progressive JPEG": encode(PHOTO, "JPEG", progressive=True),
    "4-bit palette PNG": encode(PHOTO.quantize(16)),
    "4-bit transparent PNG": encode(PHOTO.quantize(16), transparency=3),
    "16-bit PNG": cv2.imencode(".png", DEEP)[1].tobytes(),
    "16-bit gray PNG": encode(DEEP[..., 0]),
    "animated GIF": encode(PHOTO, "GIF", save_all=True, append_images=[PHOTO.rotate(40)]),
    "transparent GIF": encode(PHOTO.quantize(8), "GIF", transparency=2, comment="a" * 300, loop=0),
    "GIF with its own palette": encode(
        PHOTO.quantize(8), "GIF", transparency=0, include_color_table=True
    ),
    "BMP": encode(PHOTO, "BMP"),
}
# Most of a graph is for the orientation, so only the default one has it.
AS_STORED = ap.Decode(dtype="float32", orient=False)
READS_WEBP = hasattr(tf.io, "decode_webp")
if READS_WEBP:
    FILES["WebP"] = encode(CLEAR, "WEBP")


@functools.cache
def served(decode):
    serve = tf.function(decode.to_tf(), input_signature=[tf.TensorSpec([], tf.string)])
    return lambda file: serve(file).numpy()


def exif(orientation, endian="<"):
    tags = PIL.Image.Exif()
    tags.endian = endian
    tags.update({0x010F: "A camera", 0x0112: orientation, 0x0131: "Its software"})
    return tags.tobytes()


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(
    "decode", [ap.Decode(), ap.Decode(4, dtype="uint16", orient=False), AS_STORED], ids=repr
)
def test_files_are_read_as_decode_reads_them(name, decode):
    np.testing.assert_array_equal(served(decode)(FILES[name]), decode(FILES[name]), strict=True)


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(
    "decode",
    [ap.Decode(background=(255, 128, 0), orient=False), ap.Decode(4, background=255, orient=False)],
    ids=repr,
)
def test_transparency_is_blended_onto_the_background(name, decode):
    np.testing.assert_array_equal(served(decode)(FILES[name]), decode(FILES[name]), strict=True)


@pytest.mark.parametrize("name", FILES)
def test_gray_is_within_one_level(name):
    gray = ap.Decode(1, orient=False)
    assert difference(served(gray)(FILES[name]), gray(FILES[name])).max() <= 1


@pytest.mark.parametrize("format", ["JPEG", "PNG", *["WEBP"] * READS_WEBP])
@pytest.mark.parametrize("endian", "<>")
def test_orientation_is_applied_as_pillow_applies_it(format, endian):
    for orientation in range(10):
        file = encode(PHOTO, format, exif=exif(orientation, endian))
        upright = PIL.ImageOps.exif_transpose(PIL.Image.open(io.BytesIO(file)))
        np.testing.assert_array_equal(served(ap.Decode())(file), upright)


def test_orientation_can_be_ignored():
    assert served(AS_STORED)(encode(PHOTO, "JPEG", exif=exif(6))).shape == (45, 67, 3)


def test_orientation_is_found_after_other_segments_and_not_inside_them():
    file = encode(PHOTO, "JPEG", exif=exif(6))
    inner = encode(PHOTO, "JPEG", exif=exif(3))
    segment = b"\xff\xe1" + struct.pack(">H", len(inner) + 2) + inner
    got = served(ap.Decode())(file[:2] + segment + b"\xff" + file[2:])
    np.testing.assert_array_equal(got, ap.Decode()(file))


@pytest.mark.parametrize("damaged", [exif(6)[:length] for length in (6, 9, 15, 30)])
def test_damaged_exif_leaves_the_image_as_stored(damaged):
    got = served(ap.Decode())(encode(PHOTO, "JPEG", exif=damaged))
    np.testing.assert_array_equal(got, ap.Decode()(FILES["RGB JPEG"]))


@pytest.mark.parametrize(
    "file",
    [
        b"",
        b"photo.jpg",
        FILES["RGB JPEG"][:-300],
        FILES["RGB PNG"][:-300],
        encode(PHOTO, "TIFF"),
        encode(PHOTO.quantize(200), "BMP"),
    ],
    ids=["empty", "path", "cut JPEG", "cut PNG", "TIFF", "palette BMP"],
)
def test_what_cannot_be_read_rightly_is_refused(file):
    with pytest.raises(tf.errors.InvalidArgumentError):
        served(ap.Decode())(file)


@pytest.mark.parametrize("name", ["L JPEG", "RGB JPEG", "CMYK JPEG"])
def test_a_jpeg_that_is_cut_short_is_refused_in_spite_of_its_end_marker(name):
    file = FILES[name][:-200] + b"\xff\xd9"
    with pytest.raises(ValueError, match="damaged"):
        ap.Decode()(file)
    with pytest.raises(tf.errors.InvalidArgumentError, match="cut short"):
        served(ap.Decode())(file)


def test_a_jpeg_that_is_decoded_small_is_refused_too():
    serve = ap.Compose([ap.Decode(), ap.Resize(4)]).to_tf()
    with pytest.raises(tf.errors.InvalidArgumentError, match="cut short"):
        serve(FILES["RGB JPEG"][:-200] + b"\xff\xd9")


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_whole_jpeg_may_end_in_gray(options):
    padded = PIL.ImageOps.expand(PHOTO, 32, (128, 128, 128))
    file = encode(padded, "JPEG", exif=exif(1) + FILES["L JPEG"], **options) + FILES["L JPEG"]
    np.testing.assert_array_equal(served(ap.Decode())(file), ap.Decode()(file))


def test_every_format_is_held_to_the_limit(monkeypatch):
    files = [FILES["transparent GIF"], FILES["RGB PNG"]]
    if READS_WEBP:
        files += [FILES["WebP"], encode(PHOTO, "WEBP"), encode(PHOTO, "WEBP", lossless=True)]
    monkeypatch.setattr(ap.limits, "decoded_pixels", 45 * 67 - 1)
    serve = served.__wrapped__(AS_STORED)
    for file in files:
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"(?s)decoded_pixels.*\[3015\]"):
            serve(file)


def test_under_xla_floats_outside_their_range_become_nan():
    compiled = tf.function(ap.Normalize().to_tf(), jit_compile=True)
    result = compiled(tf.stack([tf.fill((4, 4, 3), 0.5), tf.fill((4, 4, 3), 200.0)])).numpy()
    assert np.isfinite(result[0]).all() and np.isnan(result[1]).all()


def test_a_huge_file_is_refused_from_its_header():
    jpeg, png = bytearray(FILES["RGB JPEG"]), bytearray(FILES["RGB PNG"])
    struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc0") + 5, 20000, 20000)
    struct.pack_into(">II", png, 16, 20000, 20000)
    struct.pack_into(">I", png, 29, zlib.crc32(png[12:29]))
    for file in (jpeg, png):
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"limits\.decoded_pixels"):
            served(ap.Decode())(bytes(file))
