"""Running a pipeline on a dataset's samples, for writing them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from augpipe.codecs.references import Reference
from augpipe.core.buffers import Array
from augpipe.core.spec import Field, Spec
from augpipe.core.target import ClipKind, Declaration, ImageKind, LabelKind
from augpipe.datasets.written import Original
from augpipe.engine import structure
from augpipe.engine.plan import PLAIN_RUN
from augpipe.engine.switching import switch_value
from augpipe.engine.transform import Transform
from augpipe.transforms.containers import Compose
from augpipe.transforms.input import Decode

_Values = dict[str, Array]


def flat(tree: Mapping[str, object]) -> dict[str, Declaration]:
    """The targets by names such as "objects/bbox"."""
    found = {}
    for name, each in tree.items():
        if isinstance(each, Mapping):
            found |= {f"{name}/{key}": inner for key, inner in flat(each).items()}
        elif isinstance(each, Declaration):
            found[name] = each
    return found


class Augmenter:
    """Making one tries the pipeline on the first sample, and raises if no file could hold that."""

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
        spec, _ = self._run([0], 0, (0,))
        self.fields = {_name(f): f.target for f in spec.fields if _name(f) in self._given}
        """The targets of what it gives."""
        if lost := [name for name in self._given if name not in self.fields]:
            raise ValueError(f"the pipeline's targets lack {lost[0]}. Give it data.targets.")
        for field in spec.fields:
            _check(field)

    def __call__(self, rows: Sequence[int], copy: int, seed: Sequence[int]) -> list[_Values]:
        """Several rows are one batch, which only a pipeline that mixes is given."""
        spec, outputs = self._run(rows, copy, seed)
        values = dict(zip(map(_name, spec.fields), outputs, strict=True))
        if not self.mixes:
            return [{name: np.asarray(each) for name, each in values.items()}]
        return [{name: each[at] for name, each in values.items()} for at in range(len(rows))]

    def _run(
        self, rows: Sequence[int], copy: int, seed: Sequence[int]
    ) -> tuple[Spec, Sequence[Array | list[Array]]]:
        samples = [self._sample(row, copy) for row in rows]
        sample, pipeline = _batched(samples) if self.mixes else samples[0], self._aug.bound_pipeline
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

    def _sample(self, row: int, copy: int) -> dict[str, object]:
        """It has only the fields that the dataset's targets name."""
        found = self._source.table.sample(row)
        sample = {k: v for k, v in found.items() if k == "path" or k in self._source.targets}
        if "objects" in sample:
            own = sample["objects"].items()
            sample["objects"] = {k: v for k, v in own if f"objects/{k}" in self._given}
        return sample | {"epoch": np.int32(copy)}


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
