"""`to_keras`: the function of `to_tf` as a layer that a `.keras` file can hold."""

import keras
import tensorflow as tf

from augpipe.engine.transform import from_json
from augpipe.tfdata.export.function import to_tf


@keras.saving.register_keras_serializable("augpipe")
class Preprocessing(keras.layers.Layer):
    """Runs a deterministic `pipeline`, which is given as the text of `to_json`."""

    def __init__(self, pipeline: str, **options: object) -> None:
        if keras.backend.backend() != "tensorflow":
            raise RuntimeError(
                f"to_keras: the layer is made of TensorFlow ops, but Keras runs on "
                f"{keras.backend.backend()}. Set KERAS_BACKEND=tensorflow, or call the pipeline "
                "before the model."
            )
        # Under mixed precision, Keras would round a float image before it is resized.
        super().__init__(**options | {"autocast": False})
        self._pipeline, self._function = pipeline, to_tf(from_json(pipeline))
        self.supports_jit = False

    def build(self, input_shape: object) -> None:
        """It has no weights."""

    def call(self, inputs: object) -> object:
        tensors = tf.nest.flatten(inputs)
        self.supports_jit = all(
            each.dtype != tf.string and each.shape[1:].is_fully_defined() for each in tensors
        )
        return self._function(inputs)

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "pipeline": self._pipeline}
