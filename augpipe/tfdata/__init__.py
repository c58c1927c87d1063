"""The only importer of TensorFlow. Importing this package itself does not import it yet."""

from collections.abc import Callable
from typing import Any


def py_func(
    out: Any, *, stateful: bool = True
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make a NumPy function a TensorFlow op, with its outputs cast and their shapes set.

    `out` is a `tf.TensorSpec`, a `tf.DType`, or a nested structure of them that mirrors the result.
    Pass `stateful=False` only for a pure function: TensorFlow may then cache, merge or skip calls.

    ```python
    @ap.py_func(out=tf.TensorSpec([None, 2], tf.float32))
    def tile(a, b):
        return np.tile(a, (len(b), 1))
    ```
    """
    from augpipe.tfdata.functions import decorator

    return decorator(out, stateful)
