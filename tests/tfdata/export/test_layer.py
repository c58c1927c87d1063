"""A validation pipeline goes into a model as it is."""

import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf

import augpipe as ap
from tests.images import noise

IMAGE = noise(30, 44, 3)
FILE = tf.io.encode_png(IMAGE)
STEPS = [ap.Decode(), ap.LetterBox(32), ap.Normalize()]
TARGETS = {
    "image": ap.Image(fill=114),
    "label": ap.Label(),
    "depth": ap.Heatmap(missing=0),
    "mask": ap.Mask(255, palette=[(0, 0, 0), (9, 9, 9)]),
    "objects": {"bbox": ap.Boxes("xyxy"), "outline": ap.Polygons(), "label": ap.PerBox()},
}
VAL = ap.Compose(
    [*STEPS, ap.Rasterize(), ap.ConvertBoxes("yxyx"), ap.PadBoxes(9), ap.OneHot(3)], TARGETS
)
EXPECTED = ap.Compose(STEPS, TARGETS["image"])(IMAGE)


def test_the_image_is_served_without_its_labels():
    native = VAL.to_tf()
    for served in native(IMAGE), native(FILE[None])[0], native({"image": FILE})["image"]:
        np.testing.assert_allclose(served, EXPECTED, atol=0.02)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"objects": {"bbox": np.float32([[1, 2, 9, 9]])}}, "Boxes.*Leave the field out"),
        ({"depth": np.ones((30, 44), "f")}, "Heatmap.*Leave the field out"),
        ({"label": 1}, "encode the label"),
        ({"mask": IMAGE[..., 0]}, "palette has no"),
    ],
)
def test_a_label_that_would_stay_behind_is_refused(fields, message):
    with pytest.raises(ValueError, match=message):
        VAL.to_tf()({"image": IMAGE, **fields})


@pytest.mark.parametrize("given", [FILE[None], tf.constant(IMAGE)[None], tf.constant(IMAGE)])
def test_the_valid_pixels_are_added(given):
    steps = [ap.Decode(), ap.Pad(3, border="replicate"), ap.PadBatch(32)]
    native = ap.Compose(steps, TARGETS | {"valid": ap.Valid()}).to_tf()
    served = tf.function(native)({"image": given})
    expected = np.pad(np.ones((30, 44), bool), [(3, 31), (3, 17)])
    assert served["valid"].shape == served["image"].shape[:-1]
    np.testing.assert_array_equal(np.squeeze(served["valid"]), expected)


LOAD = """
import sys
import augpipe
assert "tensorflow" not in sys.modules and "keras" not in sys.modules
import keras, numpy as np, tensorflow as tf
files = tf.io.read_file(sys.argv[1] + "/a.png")[None]
np.save(sys.argv[1] + "/out.npy", keras.saving.load_model(sys.argv[1] + "/a.keras")(files))
"""


def test_the_layer_survives_a_file_and_a_new_process(tmp_path):
    model = keras.Sequential([keras.Input((), dtype="string"), VAL.to_keras()])
    assert model.output_shape == (None, 32, 32, 3)
    model.save(tmp_path / "a.keras")
    (tmp_path / "a.png").write_bytes(FILE.numpy())
    subprocess.run([sys.executable, "-c", LOAD, tmp_path], check=True, timeout=300)
    np.testing.assert_allclose(np.load(tmp_path / "out.npy")[0], EXPECTED, atol=0.02)


@pytest.mark.parametrize("sides", [(30, 44), (None, None)])
def test_a_model_with_the_layer_trains_and_is_loaded_again(tmp_path, sides):
    inputs = keras.Input((*sides, 3), dtype="uint8")
    prepared = VAL.to_keras()(inputs)
    model = keras.Model(inputs, keras.layers.Conv2D(1, 1)(prepared))
    model.compile("sgd", "mse")
    model.fit(IMAGE[None], np.zeros((1, 32, 32, 1)), verbose=0)
    model.save(tmp_path / "a.keras")
    loaded = keras.saving.load_model(tmp_path / "a.keras")
    expected = model.layers[-1](EXPECTED[None])
    np.testing.assert_allclose(loaded.predict(IMAGE[None], verbose=0), expected, atol=0.05)
