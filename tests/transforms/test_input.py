"""`Decode`, on files made with Pillow and OpenCV."""

import gzip
import io

import cv2
import imagecodecs
import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
import tensorflow as tf
import tifffile

import augpipe as ap
from tests.images import difference, encode, noise

FILES = [
    ("JPEG", "RGB", {}),
    ("JPEG", "RGB", {"progressive": True}),
    ("JPEG", "RGB", {"subsampling": 0, "restart_marker_blocks": 3}),
    ("JPEG", "L", {}),
    ("JPEG", "CMYK", {}),
    ("PNG", "RGB", {}),
    ("PNG", "RGBA", {}),
    ("PNG", "LA", {}),
    ("PNG", "1", {}),
    ("PNG", "P", {"transparency": 3}),
    ("PNG", "L", {"transparency": 90}),
    ("GIF", "P", {}),
    ("WEBP", "RGB", {}),
    ("WEBP", "RGBA", {"lossless": True}),
    ("TIFF", "RGB", {"compression": "tiff_lzw"}),
    ("TIFF", "CMYK", {}),
    ("TIFF", "1", {"compression": "group4"}),
    ("BMP", "P", {}),
    ("PPM", "RGB", {}),
]


def with_mask(data, **options):
    return ap.Compose([ap.Decode(**options)], ap.Mask())(data)


@pytest.mark.parametrize(("format", "mode", "options"), FILES)
@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.slow
def test_files_are_read_as_pillow_shows_them(photo, format, mode, options, channels):
    image = PIL.Image.fromarray(np.dstack([photo, noise(96, 128)]))
    image = image.convert(mode) if "A" in mode else image.convert("RGB").convert(mode)
    data = encode(image, format, **options)
    file = PIL.Image.open(io.BytesIO(data))
    if channels == 1:
        file.draft("L", None)  # A JPEG stores its luma.
    expected = file.convert("RGBA")
    if channels < 4:
        expected = PIL.Image.alpha_composite(PIL.Image.new("RGBA", file.size, "white"), expected)
    expected = np.atleast_3d(expected.convert({1: "L", 3: "RGB", 4: "RGBA"}[channels]))
    result = next(iter(tf.data.Dataset.from_tensors(data).map(ap.Decode(channels)))).numpy()
    assert difference(result, expected).max() <= 1
    assert difference(result, expected).mean() < 0.1


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_exif_orientation(photo, format, orientation):
    exif = PIL.Image.Exif()
    exif[0x0112] = orientation
    data = encode(photo, format, exif=exif)
    upright = np.array(PIL.ImageOps.exif_transpose(PIL.Image.open(io.BytesIO(data))))
    assert upright.shape[:2] == ((96, 128) if orientation < 5 else (128, 96))
    assert difference(ap.Decode()(data), upright).max() <= 1
    assert (
        difference(
            ap.Compose([ap.Decode(), ap.Crop(3, 5, 20, 30)])(data), upright[3:23, 5:35]
        ).max()
        <= 1
    )


@pytest.mark.parametrize("suffix", [".png", ".tiff"])
@pytest.mark.parametrize("channels", [1, 3])
def test_16_bits_are_kept_or_scaled(suffix, channels):
    deep = np.random.default_rng(0).integers(0, 65536, (9, 7, channels), dtype=np.uint16)
    data = cv2.imencode(suffix, deep[..., ::-1])[1].tobytes()
    np.testing.assert_array_equal(ap.Decode(channels, dtype="uint16")(data), deep, strict=True)
    np.testing.assert_array_equal(ap.Decode(channels)(data), np.rint(deep / 257))
    np.testing.assert_allclose(ap.Decode(channels, dtype=tf.float32)(data), deep / 65535, atol=1e-6)


def test_8_bits_are_scaled_up():
    data = encode(np.uint8([[0, 1, 255]]))
    assert ap.Decode(1, dtype="uint16")(data).ravel().tolist() == [0, 257, 65535]
    declared = ap.Compose([ap.Decode(1, dtype="float32")], ap.Image(value_range=(0, 255)))
    np.testing.assert_allclose(declared(data).ravel(), [0, 1, 255], atol=1e-4)


def test_the_first_frame_of_an_animation():
    first, second = (PIL.Image.new("RGB", (4, 3), color) for color in ("red", "blue"))
    data = encode(first, "GIF", save_all=True, append_images=[second])
    assert ap.Decode()(data).tolist() == [[[255, 0, 0]] * 4] * 3


def test_files_as_users_save_them(photo, capfd):
    clean, aug = encode(photo, "JPEG"), ap.Compose([ap.Decode(), ap.Crop(0, 0, 20, 20)])
    broken_exif = b"\xff\xe1\x00\x10Exif\0\0nonsense"
    for data in (clean + b"\0trailer", clean + clean, clean[:2] + broken_exif + clean[2:]):
        np.testing.assert_array_equal(aug(data), aug(clean))
    np.testing.assert_array_equal(aug(clean[:2] + b"\xff" + clean[2:]), aug(clean))


@pytest.mark.parametrize("format", ["PNG", "GIF", "TIFF", "BMP"])
def test_a_palette_mask_gives_its_indices(format):
    ids = np.uint8([[0, 1, 15], [255, 2, 1]])
    mask = PIL.Image.fromarray(ids)
    mask.putpalette(noise(256, 3).tobytes())
    np.testing.assert_array_equal(
        with_mask(encode(mask, format, optimize=False)), ids.astype(np.int32), strict=True
    )


@pytest.mark.parametrize(
    "ids", [np.uint16([[0, 300, 65535]]), np.array([[True, False]]), np.uint8([[[7] * 3, [9] * 3]])]
)
def test_other_masks_give_their_numbers(ids):
    assert with_mask(encode(ids)).tolist() == np.atleast_3d(ids)[..., 0].tolist()


def test_an_encoded_image_mask_and_depth_map_move_together(photo):
    ids, depth = noise(96, 128) % 5, noise(96, 128).astype(np.uint16) * 200
    aug = ap.Compose(
        [ap.Decode(), ap.Rotate(20), ap.RandomCrop(50)], (ap.Image(), ap.Mask(-1), ap.Heatmap(0))
    )
    files = tf.data.Dataset.from_tensors((encode(photo), encode(ids), encode(depth))).batch(1)
    dataset = files.map(lambda *sample: aug(sample, seed=1))
    assert dataset.element_spec[1] == tf.TensorSpec((None, 50, 50), tf.int32)
    expected = aug(photo, ids.astype(np.int32), depth.astype(np.float32), seed=1)
    for result, value in zip(next(iter(dataset)), expected, strict=True):
        np.testing.assert_array_equal(result[0], value, strict=True)


def test_read_image_names_the_file(tmp_path):
    (tmp_path / "empty.jpg").touch()
    with pytest.raises(ValueError, match=r"empty.jpg: the file is empty"):
        ap.read_image(tmp_path / "empty.jpg")


def test_other_kinds_of_file_are_refused_by_name(tmp_path):
    image = tf.train.Feature(bytes_list=tf.train.BytesList(value=[encode(noise(16, 16))]))
    example = tf.train.Example(features={"feature": {"image": image}}).SerializeToString()
    with tf.io.TFRecordWriter(str(tmp_path / "records")) as writer:
        writer.write(example)
    nifti = (348).to_bytes(4, "little") + bytes(340) + b"n+1\0" + bytes(64)
    kinds = {
        "DICOM.*pydicom": bytes(128) + b"DICM" + bytes(64),
        "a NIfTI scan, .*nibabel": nifti,
        "gzip.*NIfTI.*nibabel": gzip.compress(nifti),
        "12-bit JPEG": bytes(imagecodecs.jpeg8_encode(np.zeros((8, 8), "u2"), bitspersample=12)),
        "a TFRecord file, not one image": (tmp_path / "records").read_bytes(),
        "tf.train.Example.*parse_single_example": example,
        "'gs://bucket/cat.jpg' is a gs:// address.*tf.io.read_file": b"gs://bucket/cat.jpg",
    }
    for message, data in kinds.items():
        for read in (ap.Decode(), with_mask):
            with pytest.raises(ValueError, match=message):
                read(data)
    with pytest.raises(ValueError, match="gs:// address.*tf.io.read_file"):
        ap.read_image("gs://bucket/cat.jpg")


@pytest.mark.parametrize("count", [7, 200])
def test_many_bands_and_a_color_mask_go_through_a_dataset(count):
    cube, ids = noise(24, 32, count).astype(np.uint16) * 40, noise(24, 32) % 2
    file = io.BytesIO()
    tifffile.imwrite(file, np.moveaxis(cube, 2, 0), planarconfig="separate", compression="lzw")
    palette = [(0, 0, 0), (255, 0, 0)]
    steps = [ap.Decode(count, dtype="uint16"), ap.Rotate(20), ap.Resize(16), ap.Brightness(0.2)]
    aug = ap.Compose(steps, (ap.Image(channels=count), ap.Mask(0, palette=palette)))
    files = tf.data.Dataset.from_tensors((file.getvalue(), encode(np.uint8(palette)[ids])))
    dataset = files.batch(1).map(lambda *sample: aug(sample, seed=1))
    assert dataset.element_spec[0] == tf.TensorSpec((None, 16, 16, count), tf.uint16)
    expected = aug(cube, ids.astype(np.int32), seed=1)
    for result, value in zip(next(iter(dataset)), expected, strict=True):
        np.testing.assert_array_equal(result[0], value, strict=True)
