"""Mask files, transparency and orientation, in every format."""

import json
import struct
import warnings
import zlib

import cv2
import imagecodecs
import numpy as np
import PIL.Image
import PIL.ImageFile
import PIL.PngImagePlugin
import pytest

import augpipe as ap
from augpipe.codecs.decode import read_header
from tests.images import difference, encode, noise

BLACK, RED, GREEN, WHITE = (0, 0, 0), (255, 0, 0), (0, 128, 0), (255, 255, 255)
IDS = np.zeros((32, 48), np.int32)
IDS[5:20, 7:30], IDS[22:, 33:] = 1, 2
REGION = np.uint8(IDS == 1) * 255


def ids(data, **options):
    return ap.Compose([ap.Decode()], ap.Mask(**options))(data)


def stroke(color=BLACK, ground=BLACK):
    return np.dstack([np.where(REGION[..., None], color, ground), REGION]).astype(np.uint8)


STORED = {
    "PGM": (b"P5 3 1 255 \0\1\3", [0, 1, 3]),
    "PGM of 10 bits": (b"P5 3 1 1000 \0\0\0\7\3\xe7", [0, 7, 999]),
    "PGM as text": (b"P2 3 1 999 0 7 19 ", [0, 7, 19]),
    "PPM of 16 bits": (b"P6 2 1 65535 " + b"\0\7" * 3 + b"\1\1" * 3, [7, 257]),
    "PNG of 1 bit": (encode(np.array([[False, True]])), [0, 1]),
    "PNG with opaque alpha": (encode(np.uint8([[[3, 255], [4, 255]]])), [3, 4]),
    "PNG with a clear class": (encode(np.uint8([[0, 4]]), transparency=0), [0, 4]),
    "16-bit gray and alpha": (imagecodecs.png_encode(np.uint16([[[7, 9], [300, 9]]])), [7, 300]),
    "BMP": (encode(np.uint8([[0, 3]]), "BMP"), [0, 3]),
    "lossless WebP": (encode(np.uint8([[0, 3]]), "WEBP", lossless=True), [0, 3]),
    "JPEG 2000 of 12 bits": (
        imagecodecs.jpeg2k_encode(np.uint16([[0, 7, 4095]]), bitspersample=12),
        [0, 7, 4095],
    ),
}


@pytest.mark.parametrize("name", STORED)
def test_a_masks_ids_are_the_stored_numbers(name):
    data, expected = STORED[name]
    assert ids(bytes(data)).tolist() == [expected]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"P5 3 1 3 \0\1\3", "Netpbm file's numbers run to 3"),
        (b"P1 3 1 0 1 0 ", "Netpbm file's numbers run to 1"),
        (imagecodecs.jpeg2k_encode(np.int16([[-1, 7]])), "JPEG 2000 .* without a sign"),
    ],
)
def test_a_mask_whose_numbers_the_decoder_would_change_is_refused(data, message):
    with pytest.raises(ValueError, match=message):
        ids(bytes(data))


def test_netpbm_of_few_levels_is_read_as_gray():
    assert ap.Decode(1)(b"P5 3 1 3 \0\1\3").ravel().tolist() == [0, 85, 255]
    assert ids(b"P1 3 1 0 1 0 ", palette=[WHITE, BLACK]).tolist() == [[0, 1, 0]]


@pytest.mark.parametrize("channels", [1, 3])
def test_12_bits_scale_alike_in_every_format(channels):
    values = np.uint16([[[0, 1, 2], [4095, 2000, 17]]])[..., :channels]
    header = b"P%d 2 1 4095 " % (5 if channels == 1 else 6)
    netpbm = header + values.astype(">u2").tobytes()
    for data in (netpbm, imagecodecs.jpeg2k_encode(values, bitspersample=12, reversible=True)):
        result = ap.Decode(channels, dtype="float32")(bytes(data))
        np.testing.assert_allclose(result, values / 4095, 1e-6)


@pytest.mark.parametrize("format", ["PNG", "BMP", "TIFF", "GIF"])
@pytest.mark.parametrize("indexed", [False, True])
def test_a_palette_gives_each_colors_position(format, indexed):
    image = PIL.Image.fromarray(np.uint8([GREEN, BLACK, RED])[IDS])
    data = encode(image.quantize(3) if indexed else image, format)
    np.testing.assert_array_equal(ids(data, palette=[GREEN, BLACK, RED]), IDS, strict=True)
    with pytest.raises(
        ValueError, match=r"color \(255, 0, 0\) at x=33, y=22 is not in the palette"
    ):
        ids(data, palette=[GREEN, BLACK])


def test_a_palette_serves_gray_and_16_bit_files():
    deep = cv2.imencode(".png", np.dstack([REGION] * 3).astype(np.uint16) * 257)[1].tobytes()
    for data in (encode(REGION), encode(REGION > 0), deep):
        np.testing.assert_array_equal(ids(data, palette=[BLACK, WHITE]), IDS == 1)


def test_colors_without_a_palette_and_a_palette_without_a_file_are_refused():
    colors = np.uint8([BLACK, RED, GREEN])[IDS]
    with pytest.raises(ValueError, match=r"holds colors.*Mask\(palette="):
        ids(encode(colors))
    with pytest.raises(ValueError, match="palette= is applied by Decode"):
        ids(colors, palette=[BLACK, RED, GREEN])
    np.testing.assert_array_equal(ids(IDS, palette=[BLACK, RED, GREEN]), IDS)


@pytest.mark.parametrize(
    "palette", [[], [0, 255], [RED, RED], [(256, 0, 0)], [RED, (*RED, 9)], "red"]
)
def test_a_bad_palette_is_refused(palette):
    with pytest.raises(ValueError, match="Mask: palette"):
        ap.Mask(palette=palette)


@pytest.mark.parametrize(
    ("format", "options", "name"),
    [
        ("JPEG", {}, "JPEG"),
        ("TIFF", {"compression": "jpeg"}, "JPEG"),
        ("WEBP", {}, "lossy WebP"),
        ("JPEG2000", {"irreversible": True}, "lossy JPEG 2000"),
    ],
)
def test_a_lossy_mask_is_named_and_a_palette_takes_the_nearest_color(format, options, name):
    data = encode(REGION, format, **options)
    with pytest.raises(ValueError, match=f"{name}.*palette="):
        ids(data)
    np.testing.assert_array_equal(ids(data, palette=[BLACK, WHITE]), IDS == 1)


def test_the_nearest_color_is_taken_only_if_it_is_beyond_doubt():
    data = encode(np.uint8([BLACK, RED, GREEN])[IDS], "JPEG")
    assert (ids(data, palette=[BLACK, RED, GREEN]) == IDS).mean() > 0.98
    with pytest.raises(ValueError, match="not in the palette, nor near"):
        ids(data, palette=[BLACK, GREEN])
    with pytest.raises(ValueError, match=r"as close as \(0, 0, 0\) and \(1, 1, 1\)"):
        ids(encode(np.uint8(IDS), "JPEG"), palette=[(n, n, n) for n in range(3)])


def test_a_heatmap_may_be_a_jpeg():
    heatmap = ap.Compose([ap.Decode()], ap.Heatmap())(encode(REGION, "JPEG"))
    assert np.abs(heatmap - REGION).mean() < 2


@pytest.mark.parametrize(("format", "mode"), [("PNG", "RGBA"), ("PNG", "LA"), ("TIFF", "RGBA")])
def test_a_region_that_only_alpha_marks(format, mode):
    data = encode(PIL.Image.fromarray(stroke()).convert(mode), format)
    for options in ({}, {"palette": [BLACK, WHITE]}):
        with pytest.raises(ValueError, match="by alpha alone"):
            ids(data, **options)
    np.testing.assert_array_equal(ids(data, palette=[(*WHITE, 0), (*BLACK, 255)]), IDS == 1)


def test_alpha_that_parts_one_id_is_refused_and_alpha_that_repeats_the_ids_is_not():
    np.testing.assert_array_equal(ids(encode(stroke(WHITE))), REGION)
    pixels = stroke()
    pixels[-1] = 255
    with pytest.raises(ValueError, match="only alpha tells.*palette="):
        ids(encode(pixels))


@pytest.mark.parametrize("background", [0, 255, (10, 200, 90)])
@pytest.mark.parametrize("mode", ["RGBA", "LA"])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_background_blends_as_pillow_does(background, mode, channels):
    image = PIL.Image.fromarray(noise(9, 7, 4)).convert(mode)
    ground = PIL.Image.new("RGBA", image.size, (*np.broadcast_to(background, 3).tolist(), 255))
    expected = PIL.Image.alpha_composite(ground, image.convert("RGBA"))
    expected = np.atleast_3d(expected.convert({1: "L", 3: "RGB", 4: "RGBA"}[channels]))
    for dtype, white in (("uint8", 255), ("uint16", 65535), ("float32", 1)):
        result = ap.Decode(channels, dtype=dtype, background=background)(encode(image))
        assert difference(result * (255 / white), expected).max() <= 1.01


def test_background_is_in_0_to_255():
    for value in (1.0, (1.0, 0.5, 0.0), 256, -1):
        with pytest.raises(ValueError, match=r"Decode: background .*0\.\.255"):
            ap.Decode(background=value)


@pytest.mark.parametrize("format", ["PNG", "TIFF", "GIF", "WEBP"])
def test_a_drawing_on_a_transparent_background_is_shown_on_white(format, tmp_path):
    (tmp_path / "stroke").write_bytes(encode(stroke(ground=RED), format, lossless=True))
    np.testing.assert_array_equal(ap.read_image(tmp_path / "stroke"), np.dstack([~REGION] * 3))
    gray = ap.read_image(tmp_path / "stroke", 1, dtype="float32")
    np.testing.assert_allclose(gray[..., 0], REGION == 0, atol=1e-6)
    np.testing.assert_array_equal(ap.read_image(tmp_path / "stroke", 4)[..., 3], REGION)


def test_stored_pipelines_still_drop_alpha():
    pixels, document = noise(6, 7, 4), json.loads(ap.Decode().to_json())
    assert ap.from_json(json.dumps(document)) == ap.Decode()
    document["pipeline"]["args"]["background"] = None
    with_null = json.dumps(document)
    del document["pipeline"]["args"]["background"]
    for text in (with_null, json.dumps(document)):
        np.testing.assert_array_equal(ap.from_json(text)(encode(pixels)), pixels[..., :3])


def test_gray_and_alpha_are_two_channels():
    np.testing.assert_array_equal(ap.Decode(2)(encode(noise(4, 5, 2))), noise(4, 5, 2))


XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:Description tiff:Orientation="6"/></x:xmpmeta>'


@pytest.mark.parametrize(
    ("format", "mode"),
    [(name, "RGB") for name in ("JPEG", "PNG", "WEBP", "TIFF")]
    + [("AVIF", "RGB")] * (".avif" in PIL.Image.registered_extensions())
    + [("JPEG", "CMYK"), ("TIFF", "CMYK")],
)
def test_only_exif_rotates_an_image(format, mode, tmp_path):
    image, exif = PIL.Image.fromarray(noise(8, 12, 3)).convert(mode), PIL.Image.Exif()
    exif[0x0112] = 6
    text = PIL.PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", XMP.decode())
    xmp = encode(image, format, xmp=XMP, pnginfo=text, tiffinfo={700: XMP})
    rotated = encode(image, format, exif=exif)
    assert b"tiff:Orientation" in xmp
    stored = ap.Decode()(encode(image, format))
    np.testing.assert_array_equal(ap.Decode()(xmp), stored)
    np.testing.assert_array_equal(ap.Decode(orient=False)(rotated), stored)
    np.testing.assert_array_equal(ap.Decode()(rotated), np.rot90(stored, -1))
    for data, header in ((xmp, (8, 12, 1)), (rotated, (8, 12, 6)), (rotated[:7], None)):
        (tmp_path / "file").write_bytes(data)
        assert read_header(tmp_path / "file") == header


def test_heic_names_its_plugin_and_is_read_once_one_is_registered(monkeypatch):
    data = b"\0\0\0\x18ftypheic\0\0\0\0mif1heic" + bytes(RED)
    with pytest.raises(ValueError, match=r"HEIC.*pillow-heif"):
        ap.Decode()(data)

    class Plugin(PIL.ImageFile.ImageFile):
        format = "HEIF"

        def _open(self):
            self._size, self._mode, self.tile = (1, 1), "RGB", [("raw", (0, 0, 1, 1), 24, "RGB")]

    monkeypatch.setitem(PIL.Image.OPEN, "HEIF", (Plugin, lambda start: start[8:12] == b"heic"))
    assert ap.Decode()(data).tolist() == [[list(RED)]]


@pytest.mark.parametrize("format", ["JPEG", "PNG", "GIF", "WEBP", "TIFF", "BMP", "PPM", "JPEG2000"])
def test_a_damaged_file_gives_pixels_or_a_value_error(format, monkeypatch):
    monkeypatch.setattr(ap.limits, "decoded_pixels", 10**5)
    rng, clean = np.random.default_rng(0), encode(noise(8, 8, 3), format)
    augs, refused = (ap.Decode(), ap.Compose([ap.Decode()], ap.Heatmap())), 0
    for _ in range(60):
        data = np.frombuffer(clean, np.uint8).copy()
        data[rng.integers(0, min(len(data), 200), 3)] = rng.integers(0, 256, 3)
        for aug in augs:
            with warnings.catch_warnings(action="ignore"):
                try:
                    aug(data.tobytes())
                except ValueError as error:
                    assert str(error).startswith("Decode on sample: ")
                    refused += aug is augs[0]
    assert refused


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_exif_after_the_pixels_of_a_png_counts(dtype, tmp_path):
    pixels, exif = noise(8, 12, 3).astype(dtype), PIL.Image.Exif()
    exif[0x0112] = 6
    chunk = b"eXIf" + exif.tobytes()[6:]
    chunk = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    data = cv2.imencode(".png", pixels[..., ::-1])[1].tobytes()
    path = tmp_path / "late.png"
    path.write_bytes(data[:-12] + chunk + data[-12:])
    np.testing.assert_array_equal(ap.read_image(path, dtype=dtype), np.rot90(pixels, -1))
    assert read_header(path) == (8, 12, 6)


@pytest.mark.parametrize("encoded", [False, True])
def test_a_mask_of_the_stored_size_names_the_orientation(encoded):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    sample = (encode(noise(32, 48, 3), "JPEG", exif=exif), encode(REGION) if encoded else REGION)
    with pytest.raises(ValueError, match=r"orientation 6.*orient=False") as caught:
        ap.Compose([ap.Decode()], (ap.Image(), ap.Mask()))(sample)
    assert "Resize" not in str(caught.value)
    _, mask = ap.Compose([ap.Decode(orient=False)], (ap.Image(), ap.Mask()))(sample)
    np.testing.assert_array_equal(mask, REGION)


@pytest.mark.parametrize("bits", [1, 2, 4, 8])
@pytest.mark.parametrize("options", [{}, {"transparency": 1, "dpi": (72, 72)}])
def test_a_palette_png_gives_its_indices_at_every_depth(bits, options):
    indices = noise(5, 61) >> (8 - bits)
    image = PIL.Image.fromarray(indices)
    image.putpalette(noise(2**bits, 3).tobytes())
    np.testing.assert_array_equal(ids(encode(image, bits=bits, **options)), indices)
