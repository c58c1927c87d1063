"""Converting files, arrays, batches and datasets to single samples."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeGuard

import numpy as np
import PIL.Image

from augpipe.core.target import LabelKind, PlaneKind, sample_rank
from augpipe.datasets import Samples, finding
from augpipe.engine import structure
from augpipe.engine.structure import Leaf
from augpipe.engine.transform import Mixing, Transform
from augpipe.engine.values import is_tensor
from augpipe.transforms.containers import Compose
from augpipe.transforms.input import Decode

_MOST_TRIED = 4


@dataclass(frozen=True)
class Unread:
    """A sample that is read only when it is opened, so that an error affects no other sample."""

    name: str
    read: Callable[[], object]


class NamedSample(NamedTuple):
    name: str
    """The image's path, or the sample's position."""
    sample: object
    """Without tensors. Its images may still be paths, or it may be `Unread`."""


class Feeder:
    """Prepares samples for a pipeline, and adds `Decode` to a pipeline that lacks it."""

    def __init__(self, aug: Transform) -> None:
        if not isinstance(aug, Transform):
            raise TypeError(
                f"the first argument is a transform, such as ap.Compose([...]), and the data "
                f"comes second. Got {type(aug).__name__}."
            )
        self.targets, self.mixes = aug.bound_pipeline.targets, aug.has_mixer
        decode = next((each for each in aug.walk_tree() if isinstance(each, Decode)), None)
        self.aug = aug if decode else Compose([Decode(), aug])
        self.reader = Compose([decode or Decode()], self.targets)
        """The pipeline that only opens a sample."""
        self.was_batched = False
        """Whether the samples so far came in batches."""
        mixers = (each for each in aug.walk_tree() if isinstance(each, Mixing))
        self._classes = max((getattr(m, "num_classes", None) or 0 for m in mixers), default=0)

    def items(self, source: object) -> Iterator[NamedSample]:
        samples = (one for element in _elements(source) for one in self._singles(element))
        for index, sample in enumerate(samples):
            if not isinstance(self.targets, tuple | Mapping):
                self._refuse_undeclared(sample, index)
            if isinstance(sample, Unread):
                yield NamedSample(sample.name, sample)
                continue
            image = _image(self._leaves(sample)).value
            path = sample.get("path") if isinstance(sample, Mapping) else None
            path = image if _is_path(image) else path
            name = os.fsdecode(path) if _is_path(path) or isinstance(path, bytes) else None
            if self._classes and image is sample:
                # MixUp and CutMix need a class label, so make one up.
                sample = (sample, index % self._classes)
            yield NamedSample(name or f"sample {index}", sample)

    def opened(self, item: NamedSample) -> object:
        """The sample with the bytes of its files in place of their paths."""
        sample = item.sample.read() if isinstance(item.sample, Unread) else item.sample
        if "epoch" in self.aug.all_switch_keys and isinstance(sample, Mapping) and "path" in sample:
            sample = {"epoch": np.int32(0), **sample}  # A dataset's `batches` would add it.
        for path, value, target in self._leaves(sample):
            if isinstance(target, PlaneKind) and _is_path(value):
                sample = structure.replaced(sample, path, Path(value).read_bytes())
        return sample

    def label(self, sample: object) -> object:
        """The sample's class, if it has one that is a single value."""
        for _, value, target in structure.bind(sample, self.targets, True):
            if isinstance(target, LabelKind) and isinstance(value, int | str | bytes | np.integer):
                return value
        return None

    def batch(self, samples: Sequence[object]) -> object:
        """Opened samples as one batch, which is ragged so that their sizes may differ."""
        batch = samples[0]
        for column in zip(*map(self._leaves, samples), strict=True):
            rows = structure.as_given(column[0], list(map(_with_channels, column)))
            batch = structure.replaced(batch, column[0].path, rows)
        return (batch,) if isinstance(batch, list) else batch

    def _refuse_undeclared(self, sample: object, index: int) -> None:
        """Raise if a sample of `ap.datasets` fails only because its labels have no targets."""
        if index >= _MOST_TRIED:
            return
        try:
            sample = self.opened(NamedSample("", sample))
        except (OSError, TypeError, ValueError):
            return
        if not isinstance(sample, Mapping) or "path" not in sample:
            return
        labels = [key for key in sample if key not in ("image", "path", "label")]
        if not labels or not (error := self._error(sample)):
            return
        # A mask is recognized by its key, so it needs targets only for its `fill`.
        lacks_targets = "mask" not in labels or "fill" in str(error)
        if lacks_targets and not self._error({k: sample[k] for k in sample if k not in labels}):
            raise ValueError(
                f"the pipeline has no targets, so it does not know what {labels} hold. For a "
                "dataset `data` from ap.datasets, write ap.Compose([...], targets=data.targets)."
            )

    def _error(self, sample: object) -> Exception | None:
        try:
            self.aug(self.batch([sample] * 2) if self.mixes else sample, seed=0)
        except Exception as error:  # A user's own transform may raise anything.
            return error
        return None

    def _leaves(self, sample: object) -> list[Leaf]:
        return structure.bind(sample, self.targets, self.mixes)

    def _singles(self, element: object) -> Iterator[object]:
        if isinstance(element, Unread):
            yield element
            return
        leaves = [leaf._replace(value=_from_tensor(leaf.value)) for leaf in self._leaves(element)]
        count = _batch_size(_image(leaves))
        self.was_batched |= count is not None
        for row in [None] if count is None else range(count):
            sample = element
            for leaf in leaves:
                path, value, _ = leaf
                splits = count is not None and (structure.shape_of(value) or ())[:1] == (count,)
                own = structure.as_given(leaf, value[row] if splits else value)
                sample = structure.replaced(sample, path, own)
            yield sample


def unread(data: Samples) -> list[Unread]:
    return [Unread(path, partial(data.__getitem__, row)) for row, path in enumerate(data.paths)]


def _elements(source: object) -> Iterator[object]:
    if isinstance(source, Samples):
        yield from unread(source)
    elif _is_path(source) and Path(source).is_dir():
        if not (files := [Path(source, name) for name in finding.listed(os.fspath(source))]):
            raise ValueError(f"{source} holds no file that ends in {', '.join(finding.IMAGES)}.")
        yield from files
    elif (
        isinstance(source, str | bytes | bytearray | memoryview | tuple | Mapping)
        or hasattr(source, "shape")
        or not isinstance(source, Iterable)
    ):
        yield source
    else:
        for element in source:
            yield from _elements(element) if _is_path(element) else [element]


def _is_path(value: object) -> TypeGuard[str | os.PathLike[str]]:
    return isinstance(value, str | os.PathLike)


def _image(leaves: Sequence[Leaf]) -> Leaf:
    images = [leaf for leaf in leaves if isinstance(leaf.target, PlaneKind)]
    if images:
        return next(filter(structure.is_image, images), images[0])
    raise ValueError("the targets hold no Image, Mask or Heatmap, so there is nothing to look at.")


def _batch_size(image: Leaf) -> int | None:
    value = image.value
    if isinstance(value, list):
        return len(value)
    if not isinstance(value, np.ndarray):
        return None
    return len(value) if value.ndim > sample_rank(image.target, value.dtype.kind in "OS") else None


def _from_tensor(value: Any) -> object:
    if not is_tensor(value) or not hasattr(value, "numpy"):
        return value
    if hasattr(value, "ragged_rank"):
        return [(row.to_tensor() if hasattr(row, "ragged_rank") else row).numpy() for row in value]
    return value.numpy()


def _with_channels(leaf: Leaf) -> object:
    """A batch of `[H,W]` images would be read as one `[H,W,C]` image."""
    if not structure.is_image(leaf) or isinstance(leaf.value, PIL.Image.Image):
        return leaf.value
    flat = getattr(leaf.value, "ndim", 0) == sample_rank(leaf.target, encoded=False) - 1
    return leaf.value[..., None] if flat else leaf.value
