import subprocess
import sys

import cv2
import numpy as np
import PIL.Image
import pytest
import tensorflow as tf

import augpipe as ap
from tests.catalogue import EXAMPLES
from tests.images import SAMPLES, difference, encode, noise, read_photo
from tests.tfdata.graphs import unoptimised as unoptimised

FILL = ap.Image(fill=(9, 114, 200))
FILE = tf.TensorSpec([], tf.string)
RGB = tf.TensorSpec([None, None, 3], tf.uint8)
# OpenCV 4 rounds every sampling point of a warp to 1/32 of a pixel.
MOST, MEAN = (8, 1.5) if cv2.__version__.startswith("4.") else (3, 0.6)


def traced(aug, *signature):
    return tf.function(aug.to_tf(), input_signature=signature)


def rotated(pixels, orientation):
    exif = PIL.Image.Exif()
    exif[0x0112] = orientation
    return encode(pixels, "JPEG", exif=exif)


def assert_close(got, wanted, level=1):
    assert got.dtype == wanted.dtype
    errors = difference(np.asarray(got), wanted) / level
    assert errors.max() <= MOST
    assert errors.mean() <= MEAN


@pytest.mark.parametrize(
    "step",
    [
        ap.Crop(2, 4, 5, 3),
        ap.CenterCrop((4, 7)),
        ap.CenterCrop((2, 3), rounding="even"),
        ap.CenterCrop(5, position="bottom_left"),
        *(ap.Pad((1, 25, 3, 30), border=b) for b in ("constant", "reflect", "mirror", "wrap")),
        ap.PadTo(12, multiple=(5, 8), border="replicate"),
        ap.PadTo(21, position="top_right"),
        ap.HorizontalFlip(p=1),
        ap.VerticalFlip(p=1),
        ap.Transpose(),
        *(ap.RandomRotate90(turns=turns) for turns in (-1, 0, 1, 2)),
    ],
    ids=repr,
)
def test_steps_that_copy_pixels_give_the_same_bits(step):
    aug, image = ap.Compose([step], targets=FILL), noise(9, 14, 3)
    np.testing.assert_array_equal(aug.to_tf()(image), aug(image), strict=True)


@pytest.mark.parametrize(
    "steps",
    [
        [ap.ResizeShortSide(40), ap.CenterCrop(32)],
        [ap.ResizeShortSide(40, max_length=50, antialias=False)],
        [ap.CenterCrop(33), ap.Rescale(1.7, interpolation="cubic")],
        [ap.LetterBox(48, border="reflect"), ap.Compose([ap.Resize((31, 45))])],
        [ap.PadTo(300), ap.LetterBox((41, 48))],
    ],
    ids=repr,
)
@pytest.mark.usefixtures("unoptimised")
def test_one_graph_matches_at_every_size_and_orientation(steps):
    # The orientation is most of a graph, so only two of the chains have it.
    decode = ap.Decode(orient=isinstance(steps[0], ap.CenterCrop | ap.LetterBox))
    aug = ap.Compose([decode, *steps], targets=FILL)
    serve = traced(aug, FILE)
    for orientation, size in enumerate([(35, 51), (75, 70), (131, 201), (399, 595)] * 2, 1):
        photo = read_photo(size=size)
        # Noise shows any difference in antialiasing.
        for file in (rotated(photo, orientation), encode(noise(*size, 3))):
            assert_close(serve(file).numpy(), aug(file))


@pytest.mark.parametrize(
    ("target", "image"),
    [
        (ap.Image(fill=114), noise(2, 6, 8, 3)),
        (ap.Image(fill=7), noise(6, 8)),
        (ap.Image(fill=(1, 2, 3, 255)), noise(6, 8, 4)),
        (ap.Image(value_range=(0, 4095)), noise(6, 8, 5).astype(np.uint16) * 16),
        (ap.Image(fill=-1, value_range=(-1, 1)), noise(6, 8, 3).astype(np.float32) / 128 - 1),
        (ap.Image(-9, (-32768, 32767)), (noise(6, 8, 4) * np.int32(257) - 32768).astype(np.int16)),
        (ap.Image(value_range=(-100, 155)), noise(6, 8, 3).astype(np.int16) - 100),
        (ap.Image(fill=0.5), (noise(6, 8, 3) / 255).astype(np.float16)),
        (ap.Image(fill=0.1), noise(6, 8, 3) / 255),
    ],
)
@pytest.mark.parametrize(
    "step", [ap.Normalize(0.4, 0.2), ap.ToFloat(), *map(ap.ToDtype, ("uint16", "int16", "float64"))]
)
def test_conversions_honour_the_range_and_carry_the_fill(target, image, step):
    aug = ap.Compose([ap.Pad(1), step, ap.Pad(2)], targets=target)
    got, wanted = aug.to_tf()(image).numpy(), aug(image)
    np.testing.assert_allclose(got, wanted, atol=wanted.dtype.kind in "iu" or 1e-5, strict=True)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("last", [[], [ap.ChannelsFirst()]])
def test_the_output_has_the_dtype_and_the_order_of_axes(dtype, last):
    steps = [ap.Decode(), ap.Normalize(0.4, 0.3, dtype=dtype), ap.Pad(1), *last]
    aug = ap.Compose(steps, {"image": ap.Image(), "mask": ap.Mask(fill=0)})
    files = np.array([encode(noise(5, 7, 3))] * 2, object)
    for image, mask in (
        (noise(5, 7), noise(5, 7)),
        (noise(2, 5, 7, 3), noise(2, 5, 7, 1)),
        (files, noise(2, 5, 7)),
    ):
        got, wanted = aug.to_tf()(image=image, mask=mask), aug(image=image, mask=mask)
        assert got["image"].dtype == dtype and got["image"].shape == wanted["image"].shape
        np.testing.assert_allclose(
            np.float32(got["image"]), np.float32(wanted["image"]), 2**-7, 1e-6
        )
        np.testing.assert_array_equal(got["mask"], wanted["mask"], strict=True)


def test_nan_is_no_data():
    image = np.float32(noise(6, 8, 3) / 255)
    image[2, 3] = np.nan
    aug = ap.Compose([ap.LetterBox(8), ap.Normalize()])
    np.testing.assert_allclose(
        traced(aug, tf.TensorSpec([None, None, 3]))(image), aug(image), atol=1e-5
    )
    with pytest.raises(tf.errors.InvalidArgumentError, match="holds NaN"):
        ap.ToDtype("uint8").to_tf()(image)


def test_an_overshoot_is_held_only_in_an_image_that_lies_in_its_range():
    board = np.float32(np.indices((4, 4)).sum(0) % 2).repeat(2, 0).repeat(2, 1)[..., None]
    aug, batch = ap.Resize(29, interpolation="lanczos"), np.stack([board, board * 3])
    got = aug.to_tf()(batch).numpy()
    assert got[0].max() == pytest.approx(1.29) and got[1].max() > 4
    np.testing.assert_allclose(got, aug(batch), atol=1e-4)


@pytest.mark.parametrize("dtype", ["uint8", "int64", "bool"])
def test_masks_move_with_the_image_and_other_fields_pass(dtype):
    aug = ap.Compose(
        [ap.LetterBox(15), ap.HorizontalFlip(p=1), ap.Normalize()],
        targets={"image": ap.Image(), "mask": ap.Mask(fill=1), "class": ap.Label()},
    )
    mask = (noise(2, 27, 45) % 3 * np.int64(2**40 + 1 if dtype == "int64" else 1)).astype(dtype)
    sample = {"image": noise(2, 27, 45, 3), "mask": mask, "class": np.arange(2), "id": object()}
    got = aug.to_tf()(**sample)
    np.testing.assert_array_equal(got["mask"], aug(sample)["mask"], strict=True)
    assert got["id"] is sample["id"]
    assert got["class"] is sample["class"]


def test_nearest_takes_a_pixel_that_touches_the_sampling_point():
    columns = np.arange(200, dtype=np.uint8)[None]
    for width in (7, 50, 64, 333):
        got = ap.Resize((1, width), interpolation="nearest").to_tf()(columns).numpy()[0]
        assert np.abs(got + 0.5 - (np.arange(width) + 0.5) * 200 / width).max() < 0.502


def test_static_shapes_are_set_in_a_dataset(photo):
    serve = ap.Compose([ap.Decode(orient=False), ap.LetterBox((20, 24)), ap.Normalize()]).to_tf()
    files = tf.data.Dataset.from_tensor_slices(([encode(photo)] * 2, [0, 1]))
    assert files.map(serve).element_spec[0] == tf.TensorSpec([20, 24, 3], tf.float32)
    assert files.batch(2).map(serve).element_spec[0].shape.as_list() == [None, 20, 24, 3]


LOADER = """
import sys
sys.modules.update(augpipe=None, cv2=None)
import numpy as np, tensorflow as tf
folder, *paths = sys.argv[1:]
serve = tf.saved_model.load(folder).signatures["serving_default"]
files = tf.stack([tf.io.read_file(path) for path in paths])
np.save(folder + "/served.npy", serve(image=files)["image"])
"""


def test_a_process_that_cannot_import_augpipe_serves_the_saved_model(tmp_path, photo):
    aug = ap.Compose([ap.Decode(), ap.ResizeShortSide(40), ap.CenterCrop(32), ap.Normalize()])
    module = tf.Module()
    module.serve = traced(aug, {"image": tf.TensorSpec([None], tf.string, "image")})
    tf.saved_model.save(module, str(tmp_path), signatures=module.serve)
    (tmp_path / "phone.jpg").write_bytes(rotated(photo, 6))
    paths = [SAMPLES / "rocket.jpg", SAMPLES / "camera.png", tmp_path / "phone.jpg"]
    done = subprocess.run([sys.executable, "-c", LOADER, tmp_path, *paths], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    wanted = np.stack([aug(path.read_bytes()) for path in paths])
    assert_close(np.load(tmp_path / "served.npy"), wanted, level=1 / 255 / min(ap.IMAGENET_STD))


@pytest.mark.parametrize("name", EXAMPLES)
def test_every_transform_is_exported_or_named(name, photo):
    try:
        serve = ap.Compose([EXAMPLES[name]]).to_tf()
    except ValueError as error:
        assert str(error).startswith("to_tf cannot export")
        assert any(type(each).__name__ in str(error) for each in EXAMPLES[name].walk_tree())
    else:
        for_labels = name in ("ConvertBoxes", "OneHot", "PadBoxes", "Rasterize")
        wanted = photo if for_labels else EXAMPLES[name](photo)
        assert_close(serve(photo).numpy(), wanted, level=1 if wanted.dtype == np.uint8 else 1e-5)


class Mirror(ap.HorizontalFlip):
    def draw(self, rng, view):
        return None


@pytest.mark.parametrize(
    ("aug", "message"),
    [
        (ap.HorizontalFlip(), r"HorizontalFlip\(\): it is random"),
        (ap.ResizeShortSide((20, 30)), "ResizeShortSide.*random"),
        (ap.LetterBox(8, position="random"), "LetterBox.*random"),
        (ap.Compose([ap.Transpose()], p=0.5), "Compose.*random"),
        (ap.Resize(8, interpolation="area"), "Resize.*area"),
        (Mirror(p=1), "Mirror: it has no native"),
        (ap.Compose([], targets=ap.Video()), "Video"),
        (ap.Decode(7), r"Decode\(channels=7\).*no TIFF"),
        (ap.Decode(dtype="int16"), "Decode.*int16"),
        (ap.Compose([], (ap.Image(scale=4), ap.Image())), "scale has no native"),
        (ap.Only(0, [ap.ToFloat()]), "Only: it has no native"),
        (ap.Each([ap.ToFloat()]), "Each: it has no native"),
        (ap.Switch("label", {0: ap.Transpose()}), "Switch: it has no native"),
    ],
)
def test_what_cannot_be_exported_is_named(aug, message):
    with pytest.raises(ValueError, match=message):
        aug.to_tf()


def test_a_pipeline_that_skips_bad_files_is_exported_and_refuses_them(photo):
    serve = ap.Decode(orient=False, errors="skip").to_tf()
    np.testing.assert_array_equal(serve(tf.constant([encode(photo)]))[0], photo)
    with pytest.raises(tf.errors.InvalidArgumentError):
        serve(tf.constant([encode(photo), b"no image"]))


def test_a_cached_sample_is_refused_by_name(tmp_path):
    data = ap.datasets.images(SAMPLES)[:1].cached(tmp_path)
    with pytest.raises(TypeError, match=r"Reference.*tf\.io\.read_file"):
        ap.Decode().to_tf()(data[0])


def test_a_step_that_is_switched_off_is_skipped(photo):
    np.testing.assert_array_equal(ap.Rotate(30, p=0).to_tf()(photo), photo)


def test_mistakes_in_the_signature_are_raised_when_traced():
    def trace(aug, *signature):
        traced(aug, *signature).get_concrete_function()

    with pytest.raises(ValueError, match="cannot decode a Mask"):
        trace(ap.Decode(), {"image": FILE, "mask": FILE})
    with pytest.raises(ValueError, match="number of channels is unknown"):
        trace(ap.Resize(8), tf.TensorSpec([None, None, None], tf.uint8))
    with pytest.raises(ValueError, match="not declared"):
        trace(ap.Resize(8), RGB, RGB)
    with pytest.raises(TypeError, match="dense tensors"):
        trace(ap.Resize(8), tf.RaggedTensorSpec([None, None, None, 3], tf.uint8, ragged_rank=2))


def test_bad_requests_are_refused_when_served(monkeypatch):
    def refused(message):
        return pytest.raises(tf.errors.InvalidArgumentError, match=message)

    with refused("CenterCrop.*does not fit"):
        traced(ap.CenterCrop(8), RGB)(noise(7, 20, 3))
    with refused("Normalize.*outside the value range"):
        traced(ap.Normalize(), tf.TensorSpec([4, 4, 3]))(noise(4, 4, 3).astype(np.float32))
    with refused("differ in size"):
        sample = {"image": noise(8, 8, 3), "mask": noise(8, 9, 3)}
        traced(ap.Resize(4), {"image": RGB, "mask": RGB})(sample)
    monkeypatch.setattr(ap.limits, "output_pixels", 100)
    with refused("limits.output_pixels"):
        traced(ap.Rescale(2), RGB)(noise(5, 6, 3))
