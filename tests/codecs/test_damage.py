"""Files that were damaged on their way are refused. Flaws that touch no pixel are not."""

import io

import numpy as np
import PIL.Image
import PIL.ImageFile
import pytest
import tensorflow as tf
import tifffile

import augpipe as ap
from tests.images import encode, read_photo

PHOTO = PIL.Image.fromarray(read_photo(size=(200, 300)))
JPEGS = {
    "JPEG": encode(PHOTO, "JPEG"),
    "progressive JPEG": encode(PHOTO, "JPEG", progressive=True),
    "JPEG with restarts": encode(PHOTO, "JPEG", restart_marker_rows=1),
    "CMYK JPEG": encode(PHOTO.convert("CMYK"), "JPEG"),
}
FILES = {**JPEGS, "PNG": encode(PHOTO), "palette PNG": encode(PHOTO.quantize())}
DAMAGE = {
    "cut, with its end kept": lambda data, at: data[:at] + data[-2:],
    "restarted and appended": lambda data, at: data[:at] + data,
    "1 kB lost": lambda data, at: data[:at] + data[at + 1024 :],
    "zeros to the end": lambda data, at: data[:at].ljust(len(data), b"\0"),
    "zeros up to the end": lambda data, at: data[:at].ljust(len(data) - 2, b"\0") + data[-2:],
    "1 kB twice": lambda data, at: data[: at + 1024] + data[at:],
}
FLAWS = {
    "zeros before the end": lambda data: data[:-2] + bytes(300) + data[-2:],
    "spaces before the end": lambda data: data[:-2] + b" " * 20 + b"\xff" * 3 + data[-2:],
    "bytes after the end": lambda data: data + b"trailer" + data,
    "both": lambda data: data[:-2] + bytes(30) + data[-2:] + data,
    "bytes between segments": lambda data: data.replace(b"\xff\xdb", b"\0ab\xff\xdb", 1),
    "an unknown version": lambda data: data.replace(b"JFIF\0\1", b"JFIF\0\2"),
    "a bad profile": lambda data: data[:2] + b"\xff\xe2\0\x12ICC_PROFILE\0\3\1ab" + data[2:],
    "a scan header of zeros": lambda data: data.replace(b"\x11\0\x3f\0", b"\x11\0\0\0", 1),
}
READERS = [
    ap.Decode(),
    ap.Decode(4, dtype="float32"),
    ap.Compose([ap.Decode(), ap.Crop(0, 0, 8, 8)]),
    ap.Compose([ap.Decode(), ap.Resize(20)]),
]


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_refused_however_little_of_the_image_is_read(name, damage):
    data = FILES[name]
    for at in np.random.default_rng(0).integers(len(data) // 4, len(data) * 3 // 4, 3):
        for read in READERS:
            with pytest.raises(ValueError, match="truncated or damaged"):
                read(DAMAGE[damage](data, at))


def jpeg_in_tiff():
    file = io.BytesIO()
    tifffile.imwrite(file, np.array(PHOTO), compression="jpeg")
    return file.getvalue()


@pytest.mark.parametrize(
    ("data", "damage"),
    [(encode(PHOTO, name), "restarted and appended") for name in ("WEBP", "BMP", "PPM", "GIF")]
    + [(encode(PHOTO, name), "zeros up to the end") for name in ("JPEG2000", "GIF")]
    + [(jpeg_in_tiff(), "zeros to the end")],
    ids=lambda each: str(each[:12]),
)
def test_a_broken_download_of_another_format_is_refused(data, damage):
    with pytest.raises(ValueError, match="truncated or damaged"):
        ap.Decode()(DAMAGE[damage](data, len(data) // 2))
    assert ap.Decode()(data).shape == (200, 300, 3)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "GIF", "BMP", "PPM", "WEBP"])
def test_pillows_switch_for_truncated_files_has_no_say(format, monkeypatch):
    data = encode(PHOTO, format)
    expected = ap.Decode()(data)
    monkeypatch.setattr(PIL.ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    np.testing.assert_array_equal(ap.Decode()(data), expected)
    with pytest.raises(ValueError, match="truncated"):
        ap.Decode()(data[: len(data) // 2])


@pytest.mark.parametrize("name", JPEGS)
@pytest.mark.parametrize("flaw", FLAWS)
def test_a_harmless_flaw_changes_nothing(name, flaw, capfd):
    for read in READERS:
        np.testing.assert_array_equal(read(FLAWS[flaw](JPEGS[name])), read(JPEGS[name]))
    assert not capfd.readouterr().err


@pytest.mark.parametrize(("name", "end"), [("JPEG", 2), ("PNG", 12)])
def test_a_file_that_lacks_only_its_end_marker_is_whole(name, end):
    np.testing.assert_array_equal(ap.Decode()(FILES[name][:-end]), ap.Decode()(FILES[name]))


@pytest.mark.parametrize("name", ["JPEG", "JPEG with restarts"])
def test_an_unusual_ratio_of_chroma_is_read_unless_the_file_is_damaged(name):
    data = bytearray(JPEGS[name])
    frame = data.index(b"\xff\xc0")
    data[frame + 11] = 0x14  # Four blocks of luma in a column, and as many units as before.
    data[frame + 5 : frame + 9] = (13 * 32).to_bytes(2) + (19 * 8).to_bytes(2)
    unusual = bytes(data)
    for fine in (unusual, FLAWS["both"](unusual)):
        np.testing.assert_array_equal(ap.Decode()(fine), PIL.Image.open(io.BytesIO(unusual)))
    for damage in DAMAGE.values():
        for at in (len(unusual) // 3, len(unusual) // 2):
            with pytest.raises(ValueError, match="truncated or damaged"):
                ap.Decode()(damage(unusual, at))


def test_a_damaged_jpeg_is_skipped_in_a_dataset():
    data = JPEGS["JPEG"]
    files = [data, data[: len(data) // 3] + data[-2:], FLAWS["zeros before the end"](data)]
    aug = ap.Compose([ap.Decode(errors="skip"), ap.Crop(0, 0, 8, 8)])
    dataset = tf.data.Dataset.from_tensor_slices((files, [0, 1, 2])).batch(3).map(aug)
    with pytest.warns(ap.AugpipeWarning, match="damaged"):
        assert next(iter(dataset))[1].numpy().tolist() == [0, 2]
