"""Making random generators from seeds. No global generator is read or changed."""

import hashlib
import itertools
import numbers
import os
import threading
from collections.abc import Sequence
from functools import lru_cache
from types import SimpleNamespace
from typing import NoReturn, cast

import numpy as np
from numpy.random.bit_generator import ISeedSequence
from numpy.typing import DTypeLike

from augpipe.core.params import Rng

_MASK = 2**64 - 1
_RANKS = ("HOROVOD_RANK", "RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID")


class _Digest(ISeedSequence):
    """Seeds a generator in a quarter of the time that NumPy's own seed sequence takes."""

    def __init__(self, state: bytes) -> None:
        self._state = state

    def generate_state(self, n_words: int, dtype: DTypeLike = np.uint32) -> np.ndarray:
        return np.frombuffer(self._state, dtype, n_words)


@lru_cache(256)
def _unseeded(thread: int) -> Rng:
    """One generator per thread. In TensorFlow's threads, `threading.local` lasts one call only."""
    return np.random.default_rng()


def seed_words(seed: object) -> tuple[int, ...]:
    """A seed as signed 64-bit words, so that an int, a tuple and a tensor of it agree.

    A generator gives new words each time.
    """
    if type(seed) is int and 0 <= seed < 2**63:
        return (seed,)
    if isinstance(seed, np.random.Generator):
        seed = seed.integers(2**63, size=2)
    if isinstance(seed, np.ndarray):
        seed = seed.ravel().tolist()
    words = seed if isinstance(seed, tuple | list) else (seed,)
    if not words or not all(
        isinstance(word, numbers.Integral) and -(2**63) <= int(word) <= _MASK for word in words
    ):
        raise TypeError(
            "seed must be a 64-bit int, a tuple of them, an integer tensor or a "
            f"numpy.random.Generator, got {seed!r}."
        )
    return tuple((int(word) + 2**63 & _MASK) - 2**63 for word in words)


def generator(words: Sequence[int] | np.ndarray | None) -> Rng:
    """The generator for a seed's words, or an unpredictable one for None."""
    if words is None:
        return _unseeded(threading.get_ident())
    state = hashlib.blake2b(np.asarray(words, "<i8").tobytes(), digest_size=32).digest()
    return np.random.Generator(np.random.PCG64(_Digest(state)))  # type: ignore[arg-type]


def launcher_rank() -> tuple[int, ...]:
    """The rank of this process, as Horovod, torchrun, MPI or Slurm number it.

    It is empty for rank 0, which therefore draws what a single process would.
    """
    for name in _RANKS:
        if (text := os.environ.get(name, "")).isdecimal():
            return (int(text),) if int(text) else ()
    return ()


class _Undrawn:
    """A placeholder for a random value. It can only be compared with a probability of 0 or 1."""

    def __lt__(self, limit: float) -> bool:
        return bool(limit) if limit in (0, 1) else self.refuse()

    def refuse(self, *others: object) -> NoReturn:
        raise RuntimeError("a transform that says uses_rng = False has drawn a random value.")

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __pow__ = __rpow__ = refuse
    __gt__ = __le__ = __ge__ = __float__ = __bool__ = refuse


class _Fixed:
    """The generator of a deterministic pipeline. It raises if a random value is really used.

    TensorFlow may fold such a pipeline into a constant, so a real draw would silently repeat.
    """

    bit_generator = SimpleNamespace(state=None)
    _value = _Undrawn()

    def random(self, size: object = None) -> _Undrawn:
        return self._value

    def __getattr__(self, name: str) -> object:
        if name.startswith("_"):
            raise AttributeError(name)
        return self._value.refuse


FIXED = cast(Rng, _Fixed())


class Stream:
    """The seeds for calls that give none, made from the pipeline's own seed and a counter.

    A copy made by pickling or forking gets other seeds, so that workers do not repeat each other.
    """

    def __init__(self, words: tuple[int, ...] | None) -> None:
        self._words = words and (*words, *launcher_rank())
        self._calls = itertools.count()
        self._copies = itertools.count(-1, -1)

    def next(self) -> tuple[int, ...] | None:
        return self._words and (*self._words, *_lineage, next(self._calls))

    def branch(self) -> tuple[int, ...] | None:
        """The seed words for a pickled copy's stream."""
        return self._words and (*self._words, *_lineage, next(self._copies))


_lineage: list[int] = []
"""Which fork of its parent this process is, and the same for each of its ancestors."""
_forks = [0]


def _before_fork() -> None:
    _forks[0] += 1


def _in_child() -> None:
    _lineage.append(_forks[0])
    _unseeded.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
