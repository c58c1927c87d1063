"""Finding the labelled pixels of a mask, and those of a volume `[D,H,W,C]` without copying it."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from augpipe.core.buffers import Array

_GUESSES = 4096

Ignored: TypeAlias = Sequence[float | tuple[float, ...]]
"""Values that are no label. A tuple has one for each channel."""


def foreground(values: Array, ignore: Ignored) -> Array:
    """Which of `[..., C]` values are neither NaN nor in `ignore`."""
    first, *others = (
        int(value) if isinstance(value, float) and value % 1 == 0 else value for value in ignore
    )
    wanted = values != first
    for value in others:
        wanted &= values != value
    return wanted & ~np.isnan(values) if values.dtype.kind == "f" else wanted


def random_voxel(mask: Array, ignore: Ignored, seed: int) -> tuple[int, ...] | None:
    """One of the voxels with a value that is not in `ignore`, all being equally likely."""
    rng = np.random.default_rng(seed)
    # An organ is hit by guessing, at a cost that does not grow with the scan. A lesion is not.
    guesses = np.unravel_index(rng.integers(mask[..., 0].size, size=_GUESSES), mask.shape[:3])
    if len(hits := np.flatnonzero(_labelled(mask[guesses], ignore))):
        return tuple(int(axis[hits[0]]) for axis in guesses)
    ends = _counts(mask, ignore).cumsum()
    if not ends[-1]:
        return None
    chosen = rng.integers(ends[-1])
    z = int(np.searchsorted(ends, chosen, "right"))
    return (z, *np.argwhere(_labelled(mask[z], ignore))[chosen - ends[z]].tolist())


def _counts(mask: Array, ignore: Ignored) -> Array:
    """How many each slice has. The mask is read in the order of its memory."""
    counts = np.zeros(len(mask), np.int64)
    outer = int(np.argmax(np.abs(mask.strides[:3])))
    for number, plane in enumerate(np.moveaxis(mask, outer, 0)):
        if total := np.count_nonzero(found := _labelled(plane, ignore)):
            if outer:
                counts += found.sum(axis=1)
            else:
                counts[number] = total
    return counts


def _labelled(values: Array, ignore: Ignored) -> Array:
    wanted = foreground(values, ignore)
    return np.asarray(wanted.any(axis=-1)) if wanted.shape[-1] > 1 else wanted[..., 0]
