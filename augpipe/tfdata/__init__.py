"""The only importer of TensorFlow. Importing this package itself does not import it yet."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from augpipe.tfdata.service import Service


def py_func(
    out: object, *, stateful: bool = True
) -> Callable[[Callable[..., object]], Callable[..., Any]]:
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


def local_service(
    processes: int, *, imports: Sequence[str] = (), trusted_network: bool = False
) -> AbstractContextManager["Service"]:
    """A tf.data service on this machine, with `processes` workers that each have their own GIL.

    `imports` names the modules that define your own transforms. The service has no
    authentication, so only this machine can reach it, which takes Linux. `trusted_network=True`
    opens it on every interface: whoever reaches it can then read your data and run code as you.

    ```python
    with ap.local_service(8) as service:
        model.fit(dataset.map(aug).batch(64).apply(service.distribute()))
    ```
    """
    from augpipe.tfdata import service

    return service.local_service(processes, imports, trusted_network)
