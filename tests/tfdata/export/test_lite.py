"""With a fixed input size, the graph has only ops that TFLite has built in."""

import numpy as np
import pytest
import tensorflow as tf

import augpipe as ap
from tests.pictures import noise

pytestmark = pytest.mark.filterwarnings("ignore:(?s).*tf.lite.Interpreter is deprecated")


def through_lite(converter, batch):
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
    interpreter = tf.lite.Interpreter(model_content=converter.convert())
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], batch)
    interpreter.invoke()
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize("count", [1, None])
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
