"""Compiling with Numba, which is imported only when something is first compiled."""

import gc
import hashlib
import inspect
import logging  # noqa: F401  Its own lock must be taken after ours at a fork, so it comes first.
import os
import sys
import threading
import types
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., object])

loading = threading.RLock()
"""A lock that is held while compiling, and while importing a module that needs Numba.

A fork waits for it. Otherwise the child would wait forever for a thread that it does not have.
"""
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=loading.acquire, after_in_parent=loading.release, after_in_child=loading.release
    )

_waiting: list[Callable[..., object]] = []


def compilable(function: Function) -> Function:
    """Lets compiled code call `function`. For Python it stays an ordinary function."""
    _waiting.append(function)
    return function


def compiled(
    function: Callable[..., object], signature: str, uses: Iterable[types.ModuleType] = ()
) -> Any:
    """`function` as machine code that runs without the GIL, kept on disk where that is possible.

    `signature` is Numba's, with `frozen(array)` for an array that may be read-only. `uses` are the
    modules whose code goes into it, besides its own.
    """
    with loading, _without_collecting():
        import numba
        from numba.extending import register_jitable

        from augpipe.core.linking import HelperCompiler

        options = {"error_model": "numpy", "_nrt": False}
        helper = register_jitable(no_cfunc_wrapper=True, pipeline_class=HelperCompiler, **options)
        while _waiting:
            helper(_waiting.pop())
        names = {**vars(numba.types), "frozen": lambda array: array.copy(readonly=True)}
        arguments = eval(signature, names)

        named = types.FunctionType(function.__code__, function.__globals__)
        named.__qualname__ = _name(function, signature, uses)
        options |= {"nogil": True, "no_cfunc_wrapper": True}
        try:
            return _through_cache(numba.njit(cache=True, **options)(named), arguments)
        except (RuntimeError, OSError):
            # There is no folder that can be written to, as in many containers, or it is full.
            return numba.njit(arguments, **options)(named)


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Pause garbage collection.

    Numba makes millions of objects, and each full collection would walk TensorFlow's too.
    """
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _name(function: Callable[..., object], signature: str, uses: Iterable[types.ModuleType]) -> str:
    """A name for the cache's files, which changes whenever the machine code would.

    Numba does not notice edits in other files, or whether bounds checking is on. It also numbers
    the files of one name without a lock, so a process could load what another wrote for another
    processor.
    """
    import numba
    from numba.core.registry import cpu_target

    processor = cpu_target.target_context.codegen().magic_tuple()
    settings = processor, signature, numba.config.BOUNDSCHECK, numba.__version__, sys.version
    digest = hashlib.blake2b(repr(settings).encode(), digest_size=8)
    for module in (inspect.getmodule(function), *uses):
        digest.update(Path(str(module and module.__file__)).read_bytes())
    return f"{function.__name__}_{digest.hexdigest()}"


def _through_cache(dispatcher: Any, arguments: object) -> Any:
    """Load or compile it. A checksum is kept too, because Numba would run a damaged cache file."""
    folder, name = Path(dispatcher.stats.cache_path), dispatcher.py_func.__qualname__
    pattern, record = f"*.{name}-*.nb[ic]", folder / f"{name}.checksum"

    def checksum() -> bytes:
        contents = b"".join(file.read_bytes() for file in sorted(folder.glob(pattern)))
        return hashlib.blake2b(contents).digest()

    if not record.exists() or record.read_bytes() != checksum():
        for file in folder.glob(pattern):
            file.unlink(missing_ok=True)
    dispatcher.compile(arguments)
    dispatcher.disable_compile()
    if dispatcher.stats.cache_misses:
        record.write_bytes(checksum())
    return dispatcher
