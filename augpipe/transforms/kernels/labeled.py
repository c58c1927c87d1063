"""Finding the labeled pixels of a mask, and those of a volume `[D,H,W,C]` without copying it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np

from augpipe.core.buffers import Array
from augpipe.core.spec import Spec, lacking
from augpipe.core.target import MaskKind

_GUESSES = 4096
_AT_A_TIME = 2**20

Ignored: TypeAlias = Sequence[float | tuple[float, ...]]
"""Mask values that are background. A tuple has one for each channel."""
_Test: TypeAlias = Callable[[Array], Array]
"""Says which of the pixels `[..., C]` are wanted."""


def require_class_mask(spec: Spec) -> None:
    """Instance masks and polygons do not say which class a pixel has."""
    if not any(isinstance(f.target, MaskKind) and f.owner is None for f in spec.fields):
        raise lacking("Mask")


def foreground(values: Array, ignore: Ignored) -> Array:
    """Which of `[..., C]` values are neither NaN nor in `ignore`."""
    first, *others = (
        int(value) if isinstance(value, float) and value % 1 == 0 else value for value in ignore
    )
    wanted = values != first
    for value in others:
        wanted &= values != value
    return wanted & ~np.isnan(values) if values.dtype.kind == "f" else wanted


def largest_class_fraction(mask: Array, ignore: Ignored) -> float:
    """The fraction of the pixels not in `ignore` that the commonest class has, or 1 for none."""
    values, lengths = _runs(mask)
    if ignore:
        counted = _labeled(values, ignore)
        values, lengths = values[counted], lengths[counted]
    if not len(values):
        return 1
    return float(np.bincount(_distinct(values)[1], lengths).max() / lengths.sum())


def _runs(mask: Array) -> tuple[Array, Array]:
    """The values `[N,C]` and the lengths of the runs of equal pixels, which are few in a mask."""
    by_stride = np.argsort(np.abs(mask.strides[:-1]))[::-1]
    pixels = mask.transpose(*by_stride, -1).reshape(-1, mask.shape[-1])
    starts = np.append(0, np.flatnonzero(_in_any_channel(pixels[1:] != pixels[:-1])) + 1)
    return pixels[starts], np.diff(starts, append=len(pixels))


def _distinct(values: Array) -> tuple[Array, Array]:
    """The different pixels among `[N,C]`, in order, and which of them each is."""
    found, places = np.unique(values, return_inverse=True, axis=0 if values.shape[1] > 1 else None)
    return found.reshape(-1, values.shape[1]), places.ravel()


def _classes(mask: Array, ignore: Ignored) -> Array:
    planes = np.moveaxis(mask, int(np.argmax(np.abs(mask.strides[:3]))), 0)
    count = max(1, _AT_A_TIME // planes[0].size)
    parts = (_runs(planes[at : at + count])[0] for at in range(0, len(planes), count))
    found = _distinct(np.concatenate([_distinct(part)[0] for part in parts]))[0]
    return found[_labeled(found, ignore)]


def random_voxel(
    mask: Array, ignore: Ignored, seed: int, per_class: bool = False
) -> tuple[int, ...] | None:
    """One of the voxels with a value that is not in `ignore`.

    All are equally likely, or with `per_class` all classes are.
    """
    rng = np.random.default_rng(seed)
    if not per_class:
        return _random_place(mask, partial(_labeled, ignore=ignore), rng)
    if not len(classes := _classes(mask, ignore)):
        return None
    chosen = classes[rng.integers(len(classes))]
    return _random_place(mask, lambda values: ~_in_any_channel(values != chosen), rng)


def _random_place(mask: Array, wanted: _Test, rng: np.random.Generator) -> tuple[int, ...] | None:
    # Random guesses find a large organ at a fixed cost. Only a small lesion needs a full search.
    guesses = np.unravel_index(rng.integers(mask[..., 0].size, size=_GUESSES), mask.shape[:3])
    if len(hits := np.flatnonzero(wanted(mask[guesses]))):
        return tuple(int(axis[hits[0]]) for axis in guesses)
    ends = _counts(mask, wanted).cumsum()
    if not ends[-1]:
        return None
    chosen = rng.integers(ends[-1])
    z = int(np.searchsorted(ends, chosen, "right"))
    return (z, *np.argwhere(wanted(mask[z]))[chosen - ends[z]].tolist())


def _counts(mask: Array, wanted: _Test) -> Array:
    """The number of wanted voxels in each slice. The mask is read in memory order."""
    counts = np.zeros(len(mask), np.int64)
    outer = int(np.argmax(np.abs(mask.strides[:3])))
    for number, plane in enumerate(np.moveaxis(mask, outer, 0)):
        if total := np.count_nonzero(found := wanted(plane)):
            if outer:
                counts += found.sum(axis=1)
            else:
                counts[number] = total
    return counts


def _labeled(values: Array, ignore: Ignored) -> Array:
    return _in_any_channel(foreground(values, ignore))


def _in_any_channel(flags: Array) -> Array:
    return np.asarray(flags.any(axis=-1)) if flags.shape[-1] > 1 else flags[..., 0]
