"""Refusing a field that `targets` does not name, where leaving it unchanged could be wrong.

If a pipeline moves pixels, a field must be declared if it has two or more axes per sample, is named
like coordinates, is a vector that could be coordinates, or is an encoded image. So must a field
with a row for each box or each changed frame, and a label or a weight in a pipeline that mixes.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from augpipe.core.buffers import Array
from augpipe.core.errors import Refusal
from augpipe.core.spec import Path, Shape, agree
from augpipe.core.target import ClipKind, ObjectKind
from augpipe.engine.describe import field_name
from augpipe.engine.field_names import names_a_label, names_coordinates, names_identifiers
from augpipe.engine.plan import Plan
from augpipe.engine.structure import IMPLIED, Leaf, dtype_kind, shape_of
from augpipe.engine.values import is_tensor

_COORDINATE_LENGTHS = range(2, 9)
_LANDMARK_LENGTHS = range(10, 301, 2)
"""The lengths of a vector that could be the x and y of each landmark, as a regression label."""
_MOST_VERDICTS = 1024
_IMAGE_FILE = re.compile(
    rb"\xff\xd8\xff|\x89PNG|II[*+]\0|MM\0[*+]|RIFF....WEBP|GIF8[79]a|BM....\0{4}|P[1-6fF]\n"
    rb"|\0\0..(ftyp(avif|hei|mif1)|jP  )|\x93NUMPY|PIEH.[\0-\x1f]\0\0"
    rb"|\0\x01(file|held)",
    re.DOTALL,
)
_FOR_PIXELS = (
    "ap.Mask() for ids, ap.InstanceMasks() for a mask of each box, ap.Heatmap(missing=0) for "
    "depth, ap.Heatmap(fill=0) for scores, ap.Flow(), ap.Disparity() or a second ap.Image(), with "
    "scale= if its size differs"
)
_FOR_COORDINATES = (
    "ap.Boxes(format), ap.OrientedBoxes(format), ap.Keypoints(), ap.Polygons() or ap.Intrinsics()"
)
_FOR_ROWS = f"ap.PerBox() for values that no flip or crop changes, {_FOR_COORDINATES}"
_FOR_FRAMES = "ap.Boxes, ap.Keypoints or ap.PerBox with per_frame=True"
_FOR_MIXING = "ap.Label() for the class, or ap.Weight() for numbers that are mixed as it is"


class ValueCheck(NamedTuple):
    """An undeclared field whose values must be checked: text, or a vector of a few numbers."""

    leaf: int
    message: str


class _Suspect(NamedTuple):
    leaf: int
    reason: str
    choices: str
    """The targets that the error suggests for it."""
    by_values: bool = False


_verdicts: WeakKeyDictionary[Plan, dict[Any, list[ValueCheck]]] = WeakKeyDictionary()


def check_undeclared(leaves: Sequence[Leaf], plan: Plan) -> list[ValueCheck]:
    """Raise for a field that must be declared. Returns the checks that need a graph's values."""
    key = [
        (place, path, shape_of(value), getattr(value, "dtype", None), dtype_kind(value))
        for place, (path, value, target) in enumerate(leaves)
        if target is None or target is IMPLIED
    ]
    if not key:
        return []
    lead = len(plan.before.batch)
    if any(each[2] is None or len(each[2]) > lead for each in key):
        key += [shape_of(leaf.value) for leaf in leaves if leaf.target is not None]  # type: ignore[misc]
    known = _verdicts.get(plan) or _verdicts.setdefault(plan, {})
    if (checks := known.get(index := (len(leaves), *key))) is None:
        if len(known) > _MOST_VERDICTS:
            known.clear()
        checks = known[index] = _judge(leaves, plan)
    pending = []
    for check in checks:
        value = leaves[check.leaf].value
        if is_tensor(value) and not hasattr(value := flat_values(value), "numpy"):
            pending.append(check)
        else:
            check_values(value.numpy() if is_tensor(value) else value, check.message)
    return pending


def flat_values(tensor: Any) -> Any:
    """The dense tensor of values inside a ragged or a sparse one."""
    while hasattr(tensor, "values"):
        tensor = tensor.values
    return tensor


def check_values(value: Any, message: str) -> None:
    """Raise `message` for an encoded image, or for short vectors that are not class labels."""
    if isinstance(value, list) and value and not np.isscalar(value[0]):
        for each in value:
            check_values(each, message)
    elif dtype_kind(value) == "O":
        while isinstance(value, list | np.ndarray) and np.size(value):
            value = value[0] if isinstance(value, list) else value.flat[0]
        if isinstance(value, bytes | bytearray) and _IMAGE_FILE.match(value):
            raise Refusal(message)
    elif np.ndim(value):
        rows = np.asarray(value, np.float32)
        if rows.shape[-1] not in _COORDINATE_LENGTHS and _are_scores(rows):
            return
        # Rows of -1 are padding. Smoothed and mixed labels add up to 1.
        multi_hot = ((rows == 0) | (np.abs(rows) == 1)).all(-1)
        soft = (np.abs(rows.sum(-1) - 1) < 0.01) & (rows >= 0).all(-1)
        if not (multi_hot | soft).all():
            raise Refusal(message)


def _are_scores(rows: Array) -> bool:
    """Whether long vectors add up to 1, or are often negative as logits and embeddings are."""
    if (np.abs(rows.sum(-1) - 1) < 0.01).all():
        return True
    return 5 * int(np.count_nonzero((rows < 0) & (rows != -1))) > rows.size


def _judge(leaves: Sequence[Leaf], plan: Plan) -> list[ValueCheck]:
    found = (
        _suspect(index, leaves, plan)
        for index, leaf in enumerate(leaves)
        if leaf.target is None or leaf.target is IMPLIED
    )
    suspects = list(filter(None, found))
    if certain := [each for each in suspects if not each.by_values]:
        raise Refusal(_message(leaves, certain))
    return [ValueCheck(each.leaf, _message(leaves, [each])) for each in suspects]


def _suspect(index: int, leaves: Sequence[Leaf], plan: Plan) -> _Suspect | None:
    path, value, target = leaves[index]
    full, kind, key = shape_of(value), dtype_kind(value), path[-1]
    # A field that follows the boxes is judged by one of its rows.
    shape = None if full is None else full[len(plan.before.batch) + (target is IMPLIED) :]
    moves = f"{plan.moved_by} moves the image, and"
    for_rows = _FOR_ROWS if target is IMPLIED else _FOR_COORDINATES
    if plan.moved_by and kind != "O":
        if shape is None or len(shape) > 1:
            is_rows = shape and len(shape) == 2 and shape[-1] in _COORDINATE_LENGTHS
            both = (for_rows, _FOR_PIXELS) if is_rows else (_FOR_PIXELS, for_rows)
            has = "an unknown rank" if full is None else f"the shape {full}"
            return _Suspect(index, f"{moves} it has {has}", "; or ".join(both))
        dicts = [each for each in value if isinstance(each, Mapping)] if type(value) is list else []
        if any(names_coordinates(inner) for each in dicts for inner in each):
            choices = "a dict of targets, once the list is one dict of arrays"
            return _Suspect(index, f"{moves} its dicts hold coordinates", choices)
        if names_coordinates(key) and kind in "iuf":
            return _Suspect(index, f"{moves} it is named like coordinates", for_rows)
    if target is None:
        if shape and any(agree(shape[:1], (rows,)) for rows in _box_rows(leaves, path, plan)):
            reason = f"boxes may be dropped, and its shape {full} could have a row for each"
            return _Suspect(index, reason, _FOR_ROWS)
        if shape and plan.resliced_by and agree(shape[:1], _frames(leaves, plan)):
            reason = f"{plan.resliced_by} changes the frames, and it could have a row for each"
            return _Suspect(index, reason, _FOR_FRAMES)
        mixed = kind == "f" or (kind in "biu" and names_a_label(key))
        if mixed and (mixer := _label_mixer(plan)):
            return _Suspect(index, f"{mixer} mixes the images, and not this field", _FOR_MIXING)
    if not plan.moved_by:
        return None
    if kind == "O":
        return _Suspect(index, f"{moves} it is an encoded image too", _FOR_PIXELS, True)
    if shape and (kind == "f" or (kind in "iu" and not names_identifiers(key))):
        landmarks = kind == "f" and shape[0] in _LANDMARK_LENGTHS and names_a_label(key)
        if landmarks or shape[0] is None or shape[0] in _COORDINATE_LENGTHS:
            reason = f"{moves} its numbers could be coordinates"
            return _Suspect(index, reason, for_rows, by_values=shape[0] is not None)
    return None


def _box_rows(leaves: Sequence[Leaf], path: Path, plan: Plan) -> list[int | None]:
    """The lengths of the leading axes of the boxes in the same dict or tuple as `path`."""
    for other, value, target in leaves:
        if isinstance(target, ObjectKind) and other[:-1] == path[:-1]:
            shape, axes = (
                (shape_of(value) or ())[len(plan.before.batch) :],
                1 + target.has_frame_axis,
            )
            if shape == (0,) or (len(shape) > axes and not target.is_single_object(shape)):
                return list(shape[:axes])
    return []


def _frames(leaves: Sequence[Leaf], plan: Plan) -> Shape:
    clips = (shape_of(value) for _, value, target in leaves if isinstance(target, ClipKind))
    return (next(clips, None) or ())[len(plan.before.batch) :][:1] or (None,)


def _label_mixer(plan: Plan) -> str | None:
    """The first transform that mixes labels. `CopyPaste` leaves them as they are."""
    walk = (each for transform in plan.transforms for each in transform.walk_tree())
    mixers = (each for each in walk if each.is_mixer and hasattr(each, "num_classes"))
    return next((type(each).__name__ for each in mixers), None)


def _message(leaves: Sequence[Leaf], suspects: Sequence[_Suspect]) -> str:
    """The error for the first of `suspects`, with a `targets=` to fill in for all of them."""
    entries = {
        leaf.path: re.sub(r"(?<=[=( ])-?(nan|inf)\b", r"float('\g<0>')", f"ap.{leaf.target!r}")
        for leaf in leaves
        if leaf.target is not None
    }
    entries |= {leaves[each.leaf].path: "<target>" for each in suspects}
    first = suspects[0]
    return (
        f"{field_name(leaves[first.leaf].path)} is not declared, but {first.reason}. Write "
        f"targets={_nested(entries, ())}. Its <target> is ap.Keep() to leave it as it is; or "
        f"{first.choices}."
    )


def _nested(entries: Mapping[Path, str], prefix: Path) -> str:
    """The code of the dicts and tuples that hold `entries`."""
    if prefix in entries:
        return entries[prefix]
    depth = len(prefix)
    keys = list(dict.fromkeys(path[depth] for path in entries if path[:depth] == prefix))
    if not keys:
        return "None"
    if len(positions := [key for key in keys if isinstance(key, int)]) == len(keys):
        parts = [_nested(entries, (*prefix, index)) for index in range(max(positions) + 1)]
        return f"({', '.join(parts)}{',' * (len(parts) == 1)})"
    return f"{{{', '.join(f'{key!r}: {_nested(entries, (*prefix, key))}' for key in keys)}}}"
