"""Concatenating two datasets."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from augpipe.core.buffers import Array
from augpipe.core.target import ImageKind, ObjectKind
from augpipe.datasets import preparing
from augpipe.datasets.finding import some
from augpipe.datasets.sizes import Size, decoded_size
from augpipe.datasets.table import Objects, Table
from augpipe.targets.objects import box_formats
from augpipe.targets.pixels.mask import Mask
from augpipe.transforms.input import Decode

_FLAGS = {"objects/iscrowd", "objects/difficult"}
"""A dataset without such a field has no such objects."""


class Part(NamedTuple):
    table: Table
    targets: Mapping[str, object]
    classes: list[str]


def joined(first: Part, second: Part) -> Part:
    """The labels and the targets' options are those of `first`, with new classes after its own."""
    ours, theirs = _flat(first.targets), _flat(second.targets)
    if odd := sorted((ours.keys() ^ theirs.keys()) - _FLAGS):
        raise ValueError(f"only one of the two datasets has {some(odd)}. Open both the same way.")
    if bool(first.classes) != bool(second.classes):
        raise ValueError("only one of the two datasets names its classes. Pass classes= to both.")
    classes = first.classes + [n for n in dict.fromkeys(second.classes) if n not in first.classes]
    numbers = {name: label for label, name in reversed(list(enumerate(classes)))}
    labels = np.array([numbers[name] for name in second.classes], np.int32)
    if second.classes == first.classes:
        labels = np.arange(len(classes), dtype=np.int32)
    left = preparing.relabeled(
        first.table, np.arange(len(first.classes), dtype=np.int32), len(classes)
    )[0]
    right = preparing.relabeled(second.table, labels, len(classes))[0]

    targets = theirs | ours
    for name in ours.keys() & theirs.keys():
        own, other = ours[name], theirs[name]
        formats = [_format(each) for each in (other, own)]
        if (mask := preparing.mask_of(own)) and (their_mask := preparing.mask_of(other)):
            left, right, targets[name] = _masks(
                left, right, mask, their_mask, labels, len(first.classes)
            )
        elif name == "objects/bbox" and set(formats) <= set(box_formats.BOX_FORMATS):
            right = right if formats[0] == formats[1] else _converted(right, *formats)
        elif name == "image" and isinstance(own, ImageKind) and type(other) is type(own):
            orients = own.orient, other.orient
            if set(orients) == {True, False}:
                raise ValueError("one of the two datasets needs orient=False, and one does not.")
            targets[name] = other if orients[0] is None and orients[1] is not None else own
        elif own != other:
            raise ValueError(f"one dataset's {name!r} is {own}, and the other's is {other}.")
    nested: dict[str, object] = {k: v for k, v in targets.items() if not k.startswith("objects/")}
    if inner := {k.partition("/")[2]: v for k, v in targets.items() if k not in nested}:
        nested["objects"] = inner
    return Part(_stacked(left, right), nested, classes)


def _format(target: object) -> str:
    return (target.coordinate_format or "") if isinstance(target, ObjectKind) else ""


def _flat(targets: Mapping[str, object]) -> dict[str, object]:
    found = dict(targets)
    if isinstance(inner := found.pop("objects", {}), Mapping):
        found |= {f"objects/{name}": each for name, each in inner.items()}
    return found


def _masks(
    left: Table, right: Table, own: Mask, other: Mask, labels: Array, count: int
) -> tuple[Table, Table, Mask]:
    """`count` is the number of `left`'s classes."""
    ids = {old: new for old, new in preparing.as_ids(labels).items() if old != new}
    fill, their_fill = preparing.fill_of(own), preparing.fill_of(other)
    if their_fill is not None and fill not in (None, ids.get(their_fill, their_fill)):
        raise ValueError(
            f"the masks of one dataset have fill={fill}, and the other's fill={their_fill}. Give "
            "both the same, with remap if their files ignore different ids."
        )
    if fill is not None and fill >= count and fill in labels:
        raise ValueError(f"the joined classes would reach the id {fill}, which is the masks' fill.")
    if not ids and own.palette == other.palette:
        return left, right, other if fill is None else own
    if own.palette:
        left, own = preparing.with_ids(left, own, {})
    right, other = preparing.with_ids(right, other, ids)
    return left, right, other if fill is None else own


def _converted(table: Table, old: str, new: str) -> Table:
    objects = table.objects
    assert objects is not None
    sizes = np.ones((len(table), 2))
    if old.startswith("rel_") != new.startswith("rel_"):
        for row in np.flatnonzero(np.diff(objects.starts)).tolist():
            path = table.files["image"][row]
            if (size := _size(table, row)) is None:
                raise ValueError(f"the boxes of {path} cannot be converted, as it is damaged.")
            sizes[row] = size
    each = tuple(sizes.repeat(np.diff(objects.starts), axis=0).T)
    corners = box_formats.to_corners(objects.columns["bbox"], old, each)
    boxes = box_formats.from_corners(corners, new, each, np.dtype(np.float32))
    columns = objects.columns | {"bbox": boxes.astype(np.float32)}
    return replace(table, objects=replace(objects, columns=columns))


def _stacked(left: Table, right: Table) -> Table:
    for name, column in left.values.items():
        if column.shape[1:] != right.values[name].shape[1:]:
            raise ValueError(
                f"the two datasets' {name!r} differ in shape, as a class and 0/1 columns do."
            )
    return replace(
        left,
        files={name: each + right.files[name] for name, each in left.files.items()},
        values={k: np.concatenate([each, right.values[k]]) for k, each in left.values.items()},
        objects=left.objects and right.objects and _objects(left.objects, right.objects),
        cached={
            k: left.cached.get(k, {}) | right.cached.get(k, {}) for k in left.cached | right.cached
        },
        spacings=None
        if left.spacings is None or right.spacings is None
        else np.concatenate([left.spacings, right.spacings]),
        derivations={
            name: left.derivations_of(name) + right.derivations_of(name)
            for name in left.derivations | right.derivations
        },
    )


def _objects(left: Objects, right: Objects) -> Objects:
    columns = {}
    for name in left.columns | right.columns:
        parts = [e.columns.get(name, np.zeros(e.starts[-1], bool)) for e in (left, right)]
        if parts[0].shape[1:] != parts[1].shape[1:]:
            shapes = " and ".join(str(part.shape[1:]) for part in parts)
            raise ValueError(f"the two datasets' {name!r} have the shapes {shapes}.")
        columns[name] = np.concatenate(parts)
    outlines = sizes = None
    if left.outlines and right.outlines:
        corners, starts = zip(left.outlines, right.outlines, strict=True)
        outlines = np.concatenate(corners), _continued(*starts)
    if left.sizes is not None and right.sizes is not None:
        sizes = np.concatenate([left.sizes, right.sizes])
    return Objects(_continued(left.starts, right.starts), columns, outlines, sizes)


def _continued(first: Array, second: Array) -> Array:
    return np.concatenate([first, second[1:] + first[-1]])


def _size(table: Table, row: int) -> Size | None:
    if "image" in table.derivations and table.derivations["image"][row]:
        return Decode()(table.read("image", row)).shape[:2]
    return decoded_size(table.files["image"][row], True)
