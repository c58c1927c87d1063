"""The only package that imports TensorFlow. Its modules do so, and this file does not."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from augpipe.tfdata.service import Service


def py_func(
    out: object, *, stateful: bool = True
) -> Callable[[Callable[..., object]], Callable[..., Any]]:
    """Make a decorator that wraps a NumPy function as a TensorFlow op of known output shapes.

    Args:
        out: A `tf.TensorSpec`, a `tf.DType`, or a nested structure of them that mirrors the result.
            The outputs are cast to it.
        stateful: Pass False only for a pure function: TensorFlow may then cache, merge or skip
            calls.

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
    """Start a tf.data service on this machine, as a context manager that gives a `Service`.

    The service has no authentication, so by default only this machine can reach it, which needs
    Linux.

    Args:
        processes: Number of worker processes. Each has its own GIL.
        imports: Names of the modules that define your own transforms.
        trusted_network: Whether to listen on every interface. Whoever reaches the service can then
            read your data and run code as you.

    ```python
    with ap.local_service(8) as service:
        model.fit(dataset.map(aug).batch(64).apply(service.distribute()))
    ```
    """
    from augpipe.tfdata import service

    return service.local_service(processes, imports, trusted_network)
