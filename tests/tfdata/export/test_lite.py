"""With a fixed input size, the graph has only ops that TFLite has built in."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import augpipe as ap
from tests.images import noise

pytestmark = pytest.mark.filterwarnings("ignore:(?s).*tf.lite.Interpreter is deprecated")


def through_lite(converter, batch):
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
    interpreter = tf.lite.Interpreter(model_content=converter.convert())
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], batch)
    interpreter.invoke()
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])


@pytest.mark.parametrize(("count", "dtype"), [(None, "uint8"), (1, "float32")])
@pytest.mark.parametrize(
    "steps",
    [
        [ap.Resize(24)],
        [ap.LetterBox(32), ap.Normalize(), ap.ChannelsFirst()],
        [ap.ResizeShortSide(80, interpolation="cubic"), ap.CenterCrop(64), ap.ToFloat()],
        [ap.LetterBox(32, antialias=False)],
        [ap.LetterBox(32, interpolation="nearest"), ap.ToDtype("uint8")],
    ],
    ids=str,
)
def test_the_interpreter_gives_what_the_pipeline_gives(steps, count, dtype):
    aug, batch = ap.Compose(steps), noise(1, 60, 90, 3)
    batch = batch if dtype == "uint8" else batch / np.float32(255)
    traced = tf.function(aug.to_tf()).get_concrete_function(
        tf.TensorSpec((count, 60, 90, 3), dtype)
    )
    served = through_lite(tf.lite.TFLiteConverter.from_concrete_functions([traced], traced), batch)
    expected = aug(batch)
    assert served.dtype == expected.dtype
    assert np.abs(served - expected.astype(float)).max() <= np.ptp(expected) / 100


def test_a_keras_model_with_the_layer():
    targets = {"image": ap.Image(fill=114), "boxes": ap.Boxes("xyxy")}
    val = ap.Compose([ap.Decode(), ap.LetterBox(32), ap.Normalize(), ap.PadBoxes(9)], targets)
    model = keras.Sequential([keras.Input((60, 90, 3), dtype="uint8"), val.to_keras()])
    batch = noise(1, 60, 90, 3)
    served = through_lite(tf.lite.TFLiteConverter.from_keras_model(model), batch)
    expected = val({"image": batch, "boxes": np.zeros((1, 0, 4), "f")})["image"]
    np.testing.assert_allclose(served, expected, atol=0.02)
