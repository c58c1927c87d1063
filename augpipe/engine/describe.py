"""Making a sample's spec from the shapes and dtypes of its fields, and refusing ambiguous ones."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from augpipe.core.errors import Refusal, located
from augpipe.core.spec import Field, Path, Shape, Spec, agree, merged
from augpipe.core.target import ClipKind, ObjectKind, PixelKind, PlaneKind, sample_rank
from augpipe.engine.batch import different_rows
from augpipe.targets.target import Place, Target


class Slot(NamedTuple):
    """A target and its place in the sample."""

    path: Path
    target: Target
    referred: bool = False
    """Whether the field came as a `Reference`."""


class Layout(NamedTuple):
    shape: Shape | None
    """None when even the rank is unknown."""
    dtype: np.dtype
    ragged: bool = False


def field_name(path: Path) -> str:
    return "sample" + "".join(f"[{key!r}]" for key in path)


def describe(slots: Sequence[Slot], layouts: Sequence[Layout]) -> Spec:
    first = _primary(slots)
    clip = isinstance(slots[first].target, ClipKind)
    batched = is_batch(slots, layouts)
    spec = Spec((), (None, None), (None,) * clip, (None,) * batched)
    fields = {}
    for index in sorted(range(len(slots)), key=lambda index: index != first):
        name = field_name(slots[index].path)
        try:
            fields[index], spec = _field(slots, index, layouts[index], spec)
        except ValueError as error:
            raise located(error, name) from None
    ordered = [fields[index] for index in range(len(slots))]
    for field in ordered:
        if field.owner is not None:
            _match_rows(field, ordered[field.owner])
    if any(field.ragged and isinstance(field.target, PixelKind) for field in ordered):
        spec = replace(spec, size=(None, None), frames=(None,) * clip)
    if not batched:
        ordered = [replace(field, rows=None) for field in ordered]
    return replace(spec, fields=tuple(ordered))


def is_batch(slots: Sequence[Slot], layouts: Sequence[Layout]) -> bool:
    first = _primary(slots)
    shape, dtype, _ = layouts[first]
    return shape is not None and len(shape) > sample_rank(slots[first].target, dtype.kind == "O")


def _primary(slots: Sequence[Slot]) -> int:
    """The field that decides whether this is a batch, and whether it has frames."""
    first = min(range(len(slots)), key=lambda index: slots[index].target.opening_rank, default=None)
    if first is not None and isinstance(slots[first].target, PlaneKind):
        return first
    raise ValueError(
        "the targets hold no Image, Mask or Heatmap, so the image's size is unknown. "
        "Add the image to targets."
    )


def _field(slots: Sequence[Slot], index: int, layout: Layout, spec: Spec) -> tuple[Field, Spec]:
    path, target, referred = slots[index]
    field = Field(
        field_name(path),
        target,
        layout.dtype,
        (),
        ragged=layout.ragged,
        path=path,
        referred=referred,
    )
    full = layout.shape if layout.shape is not None else target.assumed_shape(layout.dtype, spec)
    if spec.batch:
        if not full or not agree(full[:1], spec.batch):
            raise ValueError(
                f"the images are a batch of {spec.batch[0] or 'several'}, but this field has shape "
                f"{full}. Batch every field together. Frames of one clip need targets=ap.Video()."
            )
        spec = replace(spec, batch=merged(full[:1], spec.batch))
    elif layout.ragged:
        raise ValueError("it is ragged, but the image is not a batch. Give a dense array.")
    has_owners = any(isinstance(slot.target, ObjectKind) for slot in slots)
    place = Place(index, full, lambda: _owner(slots, path), has_owners)
    return target.describe_field(field, full[len(spec.batch) :], spec, place)


def _owner(slots: Sequence[Slot], path: Path) -> int:
    """The Boxes field nearest to `path` in the sample."""
    for depth in range(len(path) - 1, -1, -1):
        near = [
            index
            for index, slot in enumerate(slots)
            if isinstance(slot.target, ObjectKind) and slot.path[:depth] == path[:depth]
        ]
        firm = [index for index in near if not slots[index].target.yields_rows]
        near = firm or [index for index in near if slots[index].path == path] or near
        if len(near) > 1:
            names = " and ".join(field_name(slots[index].path) for index in near)
            raise ValueError(f"it could follow {names}. Nest it in a dict with only its own boxes.")
        if near:
            return near[0]
    raise ValueError("it has a row for each box, but the targets hold no Boxes. Declare them.")


def _match_rows(field: Field, boxes: Field) -> None:
    if boxes.owner is None:
        raise Refusal(
            f"{field.name}: {boxes.name} is one box, not rows. Give the box as [1,4], and one row "
            "of this field with it. A plain value, such as a class, can be declared ap.Keep()."
        )
    if not agree((field.rows,), (boxes.rows,)):
        raise Refusal(f"{field.name}: {different_rows(field.rows, boxes.rows, boxes.name)}")
    if field.ragged != boxes.ragged:
        raise Refusal(f"{field.name}: it and {boxes.name} must be both ragged or both dense.")
