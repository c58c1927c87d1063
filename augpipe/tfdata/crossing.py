"""The one op by which a TensorFlow graph calls Python.

`tf.numpy_function` finds its callable by a per-process counter, so in another process the same
graph fails or runs some other function. Here every op uses one fixed token and carries a job: a
text that says what to run.
"""

import atexit
import gc
import sys
import threading
import time
import traceback
from collections.abc import Sequence
from types import TracebackType

import tensorflow as tf

from augpipe.core.errors import Refusal
from augpipe.tfdata import jobs

_TOKEN = "augpipe (to run its pipelines in another process, use local_service or `augpipe worker`)"
"""A process without the op only reports that this key is missing, so the key holds the advice."""
_QUIET_SECONDS = 0.05
_LONGEST_WAIT = 3.0
_LIBRARIES = {"augpipe", "cv2", "imagecodecs", "numba", "numpy", "PIL", "tifffile"}


class _Gate:
    """Keeps TensorFlow's threads out of Python while it shuts down, which would abort."""

    def __init__(self) -> None:
        self.inside: set[int] = set()
        self.closed = False
        self.last_knock = 0.0

    def __call__(self, job: bytes, *inputs: object) -> object:
        thread = threading.get_ident()
        self.inside.add(thread)
        try:
            if self.closed:
                self.last_knock = time.monotonic()
                raise RuntimeError("augpipe: Python is exiting.")
            return jobs.find(job)(*inputs)
        except Refusal as error:
            if _involves_users_code(error):
                raise
            # TensorFlow would print the traceback of every cause, which adds nothing here.
            raise ValueError(*error.args) from None
        finally:
            self.inside.discard(thread)

    def close(self) -> None:
        if not jobs.were_made():
            return
        _drop_iterators()
        # An iterator that cannot be dropped, such as a session's, runs until its buffers are full.
        self._wait_for_quiet()
        self.closed = True
        self._wait_for_quiet()

    def _wait_for_quiet(self) -> None:
        self.last_knock = start = time.monotonic()
        while (now := time.monotonic()) < start + _LONGEST_WAIT:
            if self.inside:
                self.last_knock = now
            elif now > self.last_knock + _QUIET_SECONDS:
                return
            time.sleep(0.005)


def _involves_users_code(error: BaseException) -> bool:
    """Whether the error or a cause of it passed through a user's frame, which is worth showing."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package not in _LIBRARIES and package not in sys.stdlib_module_names:
            return True
    return error.__cause__ is not None and _involves_users_code(error.__cause__)


def _for_main_thread(iterator: object, name: str) -> object:
    """Silently ends a daemon thread that uses an iterator while Python exits."""
    if threading.current_thread() is not threading.main_thread():
        raise SystemExit
    return object.__getattribute__(iterator, name)


def _drop_iterators() -> None:
    """Cancel live iterators and join their threads, as Python would do a moment too late.

    Refusing their calls is not enough: `ignore_errors` would skip forever under `repeat`,
    or skip to the end and let `cache` finish a file that lacks the rest.
    """
    tf.data.Iterator.__getattribute__ = _for_main_thread
    kinds = {*tf.data.Iterator.__subclasses__(), TracebackType}
    for each in [each for each in gc.get_objects() if type(each) in kinds]:
        if isinstance(each, TracebackType):
            # After Ctrl-C, the frames inside `next` still hold the iterator's resource.
            traceback.clear_frames(each)
        else:
            vars(each).clear()


def _register(entry: _Gate) -> bool:
    """The only use of TensorFlow's private API. False if this version lacks it."""
    try:
        from tensorflow.python.ops import script_ops

        script_ops._py_funcs._funcs[_TOKEN] = entry
    except (ImportError, AttributeError):
        return False
    return True


_gate = _Gate()
atexit.register(_gate.close)
PORTABLE = _register(_gate)
"""Whether ops made here also run in other processes that have imported this module."""


def jobs_in(dataset: tf.data.Dataset) -> set[bytes]:
    """The jobs of all our ops in a dataset."""
    variant = tf.data.experimental.to_variant(dataset)
    ignore_state = 1
    text = tf.raw_ops.DatasetToGraphV2(input_dataset=variant, external_state_policy=ignore_state)
    found = set()
    for function in tf.compat.v1.GraphDef.FromString(text.numpy()).library.function:
        nodes = {node.name: node for node in function.node_def}
        for node in function.node_def:
            if node.op.startswith("PyFunc") and node.attr["token"].s == _TOKEN.encode():
                job = nodes[node.input[0].partition(":")[0]]
                found.update(job.attr["value"].tensor.string_val)
    return found


def cross(
    job: bytes, inputs: Sequence[tf.Tensor], dtypes: Sequence[tf.DType], stateful: bool
) -> list[tf.Tensor]:
    inputs = [tf.constant(job), *inputs]
    if not PORTABLE:
        return list(tf.numpy_function(_gate, inputs, list(dtypes), stateful=stateful))
    op = tf.raw_ops.PyFunc if stateful else tf.raw_ops.PyFuncStateless
    return list(op(input=inputs, token=_TOKEN, Tout=dtypes, name="augpipe"))
