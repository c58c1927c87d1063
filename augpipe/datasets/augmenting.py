"""Running a pipeline on a dataset's samples, for writing them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from augpipe.codecs.decode import lazy_jpeg
from augpipe.codecs.references import Reference
from augpipe.core.buffers import Array
from augpipe.core.spec import Field, Spec
from augpipe.core.target import ClipKind, Declaration, ImageKind, LabelKind, Output
from augpipe.datasets.finding import reading
from augpipe.datasets.written import Original
from augpipe.engine import structure
from augpipe.engine.plan import PLAIN_RUN
from augpipe.engine.switching import switch_value
from augpipe.engine.transform import Transform
from augpipe.transforms.containers import Compose
from augpipe.transforms.input import Decode

_Values = dict[str, Array]
_LARGEST_SHARED = 2**22
"""A JPEG of up to this many pixels is decoded once for all copies. A larger one, in parts."""


def flat(tree: Mapping[str, object]) -> dict[str, Declaration]:
    """The targets by names such as "objects/bbox"."""
    found: dict[str, Declaration] = {}
    for name, each in tree.items():
        if isinstance(each, Mapping):
            found |= {f"{name}/{key}": inner for key, inner in flat(each).items()}
        elif isinstance(each, Declaration):
            found[name] = each
    return found


class Augmenter:
    """Its constructor runs the pipeline on one sample, and raises if that cannot be written."""

    def __init__(self, source: Original, aug: Transform) -> None:
        self._source, self._given = source, flat(source.targets)
        if isinstance(self._given["image"], ClipKind):
            raise ValueError(
                "augmented scans cannot be written. Leave out the pipeline to copy them."
            )
        decoders = [each for each in aug.walk_tree() if isinstance(each, Decode)]
        if any(each.errors == "skip" for each in decoders):
            raise ValueError('every sample is written, so leave errors="skip" out of Decode.')
        if any(each.is_fork for each in aug.walk_tree()):
            raise ValueError("the pipeline gives several views. Write one, with copies= for more.")
        if not decoders:
            decode = Decode(orient=getattr(self._given["image"], "orient", None) is not False)
            is_plain = type(aug) is Compose and aug.p == 1
            aug = (
                replace(aug, transforms=(decode, *aug.transforms))
                if is_plain and isinstance(aug, Compose)
                else Compose([decode, aug])
            )
        self._aug, self.mixes = aug, aug.has_mixer
        self._is_rgb = all(e.channels == 3 and np.dtype(e.dtype) == np.uint8 for e in decoders)
        sample = self._sample(0) | {"epoch": np.int32(0)}
        spec, _ = self._run(_batched([sample]) if self.mixes else sample, (0,))
        self.fields = {_name(f): f.target for f in spec.fields if _name(f) in self._given}
        """The targets of the pipeline's output."""
        if lost := [name for name in self._given if name not in self.fields]:
            raise ValueError(f"the pipeline's targets lack {lost[0]}. Give it data.targets.")
        for field in spec.fields:
            _check(field)

    def copies(self, row: int, count: int, seed: Sequence[int]) -> Iterator[_Values]:
        """For a pipeline that does not mix. A copy's number is the sample's "epoch"."""
        sample = self._sample(row)
        if count > 1 and self._is_rgb and isinstance(data := sample["image"], bytes):
            jpeg = lazy_jpeg(data, 3)
            if jpeg and jpeg.orientation == 1 and jpeg.shape[0] * jpeg.shape[1] <= _LARGEST_SHARED:
                with reading(self._source.table.files["image"][row]):
                    sample["image"] = jpeg.decode()
        for copy in range(count):
            spec, outputs = self._run(sample | {"epoch": np.int32(copy)}, (*seed, copy, row))
            yield {_name(f): np.asarray(each) for f, each in zip(spec.fields, outputs, strict=True)}

    def mixed(self, rows: Sequence[int], copy: int, seed: Sequence[int]) -> Iterator[_Values]:
        """One copy of each of `rows`, which are a batch."""
        batch = _batched([self._sample(row) | {"epoch": np.int32(copy)} for row in rows])
        spec, outputs = self._run(batch, (*seed, copy, rows[0]))
        for at in range(len(rows)):
            yield {_name(f): each[at] for f, each in zip(spec.fields, outputs, strict=True)}

    def _run(self, sample: object, seed: Sequence[int]) -> tuple[Spec, Sequence[Output]]:
        pipeline = self._aug.bound_pipeline
        targets = pipeline.targets or self._source.targets
        leaves = structure.bind(sample, targets, False)  # type: ignore[arg-type]
        slots, values = structure.slots_of(leaves)
        for slot in slots:
            own = self._given.get(name := "/".join(map(str, slot.path)), slot.target)
            if own.coordinate_format != slot.target.coordinate_format:
                raise ValueError(f"the pipeline declares {slot.target}, but {name} is {own}.")
        planner = pipeline.planner_for(slots)
        switches = {key: switch_value(leaves, key) for key in planner.reads}
        plan, views, _ = pipeline.run(planner, leaves, values, switches, seed, PLAIN_RUN)
        return plan.after[0], views[0]

    def _sample(self, row: int) -> dict[str, object]:
        """The sample at `row`, with only its path and the fields in the dataset's targets."""
        found = self._source.table.sample(row)
        sample = {k: v for k, v in found.items() if k == "path" or k in self._source.targets}
        if "objects" in sample:
            own = sample["objects"].items()
            sample["objects"] = {k: v for k, v in own if f"objects/{k}" in self._given}
        return sample


def _name(field: Field) -> str:
    return "/".join(map(str, field.path))


def _batched(values: Sequence[object]) -> object:
    if isinstance(first := values[0], Mapping):
        maps = [each for each in values if isinstance(each, Mapping)]
        return {key: _batched([each[key] for each in maps]) for key in first}
    if isinstance(first, Reference):
        return Reference(_batched([each.text for each in values if isinstance(each, Reference)]))
    if isinstance(first, bytes):
        return np.array(values, object)
    return list(values) if isinstance(first, np.ndarray) else np.array(values)


def _check(field: Field) -> None:
    if isinstance(field.target, LabelKind) and (field.tail or field.dtype.kind == "f"):
        raise ValueError(
            "the labels would be weights, as MixUp, CutMix, Mosaic and OneHot make them, and a "
            "folder holds one class. Leave that transform to the training pipeline."
        )
    if isinstance(field.target, ImageKind):
        if field.dtype.kind == "f" or (field.levels and field.levels.normalized):
            raise ValueError(
                f"the pipeline gives {field.written_dtype} images, which the formats cannot hold. "
                "Leave Normalize, or whatever makes floats, to the training pipeline."
            )
        if field.planar:
            raise ValueError("the pipeline puts the channels first. Leave that to training.")
