"""Ragged batches: lists of arrays in Python, flat values and row splits in TensorFlow."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from augpipe.core.buffers import Array


def unpack(inputs: Sequence[Array], ranks: Sequence[int]) -> list[Array | list[Array]]:
    """One value for each field, from its flat values followed by `rank` arrays of splits."""
    values: list[Array | list[Array]] = []
    at = 0
    for rank in ranks:
        flat, *splits = inputs[at : at + rank + 1]
        values.append(_samples(flat, splits) if rank else flat)
        at += rank + 1
    return values


def _samples(flat: Array, splits: Sequence[Array]) -> list[Array]:
    if len(splits) == 1:
        return [flat[start:end] for start, end in pairwise(splits[0].tolist())]
    samples = []
    for row, (start, end) in enumerate(zip(splits[0][:-1], splits[0][1:], strict=True)):
        shape = [end - start]
        for inner in splits[1:]:
            lengths = np.diff(inner[start : end + 1])
            if (lengths != lengths[:1]).any():
                raise ValueError(
                    f"sample {row} of a ragged batch has rows of lengths {lengths.tolist()}. "
                    "Only the samples may differ in shape; each must be rectangular."
                )
            shape.append(lengths[0] if len(lengths) else 0)
            start, end = inner[start], inner[end]
        samples.append(flat[start:end].reshape(*shape, *flat.shape[1:]))
    full = next((sample for sample in samples if sample.size), None)
    if full is None:
        return samples
    return [each if len(each) else each.reshape(0, *full.shape[1:]) for each in samples]


def _inner(sample: Array) -> tuple[int, ...]:
    return sample.shape[1:]


def pack(value: Array | list[Array], rank: int) -> list[Array]:
    if not rank:
        return [np.stack(value) if isinstance(value, list) else value]
    if not isinstance(value, list) and not len(value):
        return [value.reshape(0, *value.shape[rank + 1 :]), *[np.zeros(1, np.int64)] * rank]
    if rank == 1 and len(set(map(_inner, value))) == 1:
        return [np.concatenate(value), np.array([0, *accumulate(map(len, value))], np.int64)]
    tail = next((each for each in value if each.size), value[0]).shape[rank:]
    flat = np.concatenate([each.reshape(math.prod(each.shape[:rank]), *tail) for each in value])
    splits = []
    for axis in range(rank):
        repeats = [math.prod(each.shape[:axis]) for each in value]
        lengths = np.repeat([each.shape[axis] for each in value], repeats)
        splits.append(np.concatenate([[0], lengths.cumsum()]).astype(np.int64))
    return [flat, *splits]
