"""Finding the targets in a nested sample, and putting the results back in their place."""

import copy
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import PIL.Image

from augpipe.core import targets as tg
from augpipe.core.errors import Refusal
from augpipe.core.intake import Path, Slot, field_name
from augpipe.core.plan import Plan
from augpipe.core.spec import Shape

_IMAGE, _MASK, _PER_BOX, _LABEL = tg.Image(), tg.Mask(), tg.PerBox(), tg.Label()
_IMAGE_KEYS = ("image", "images")
_MASK_KEYS = ("mask", "masks", "segmentation_mask", "segmentation_masks")
_SPATIAL_NAMES = {
    "ap.Boxes(<format>)": re.compile(r"b?box(es)?|[xy](min|max)"),
    "ap.Keypoints()": re.compile(r"(key)?points?|kpts?|landmarks?|joints?|polygons?"),
    "ap.Mask()": re.compile(r"masks?|segmentations?"),
}


class Leaf(NamedTuple):
    path: Path
    value: Any
    target: tg.Target | None
    """None for a field that the targets leave out."""


def bind(sample: Any, targets: Any, with_label: bool) -> list[Leaf]:
    """Every field of `sample` with its target. `with_label` also finds the class label."""
    if isinstance(sample, list) and not isinstance(targets, tuple):
        raise TypeError(
            "a list could be a batch or a sample's fields. Pass fields as a tuple or a dict, "
            "and a batch as one array or as aug(images=[...])."
        )
    if not isinstance(sample, tuple | list | Mapping):
        if isinstance(targets, tuple | Mapping):
            raise ValueError(f"the targets are {targets}, but the sample is a single field.")
        return [Leaf((), sample, targets or _IMAGE)]
    leaves: list[Leaf] = []
    if targets is None or isinstance(targets, tg.Target):
        _walk(sample, ..., (), leaves)
        leaves = _by_convention(leaves, targets)
    else:
        _walk(sample, targets, (), leaves)
        leaves = _with_per_box(leaves)
    if with_label and not any(isinstance(leaf.target, tg.Label) for leaf in leaves):
        for index, (path, value, target) in enumerate(leaves):
            if target is None and (path == (1,) or path[-1] in ("label", "labels")):
                leaves[index] = Leaf(path, value, _LABEL)
    return leaves


def _walk(node: Any, guide: Any, path: Path, leaves: list[Leaf]) -> None:
    """`guide` is this node's part of the targets, or `...` where they have nothing."""
    if guide is None or isinstance(guide, tg.Target):
        leaves.append(Leaf(path, node, guide or tg.Keep()))
    elif isinstance(node, Mapping) or (isinstance(guide, Mapping) and hasattr(node, "_fields")):
        items = node if isinstance(node, Mapping) else node._asdict()
        if guide is not ... and not isinstance(guide, Mapping):
            raise ValueError(f"{field_name(path)} is a dict, but its targets are {guide}.")
        for key in () if guide is ... else guide:
            if key not in items:
                raise ValueError(
                    f"the targets name {field_name((*path, key))}, which the sample lacks. "
                    f"It has {list(items)}. Correct the key, or remove it from targets."
                )
        for key, child in items.items():
            _walk(child, ... if guide is ... else guide.get(key, ...), (*path, key), leaves)
    elif isinstance(node, tuple) or (isinstance(node, list) and isinstance(guide, tuple)):
        guides = () if guide is ... else guide
        if not isinstance(guides, tuple) or len(guides) > len(node):
            raise ValueError(
                f"{field_name(path)} is a tuple of {len(node)}, but its targets are {guide}. "
                "Make the targets mirror the sample."
            )
        for index, child in enumerate(node):
            _walk(child, guides[index] if index < len(guides) else ..., (*path, index), leaves)
    elif guide is ...:
        leaves.append(Leaf(path, node, None))
    else:
        raise ValueError(f"{field_name(path)} is a single field, but its targets are {guide}.")


def _by_convention(leaves: list[Leaf], given: tg.Target | None) -> list[Leaf]:
    def guess(path: Path) -> tg.Target | None:
        if path[-1] in _IMAGE_KEYS or all(key == 0 for key in path):
            return given or _IMAGE
        return _MASK if path[-1] in _MASK_KEYS else None

    found = [Leaf(path, value, guess(path)) for path, value, _ in leaves]
    if not any(leaf.target is (given or _IMAGE) for leaf in found):
        raise ValueError(
            f"no image among {[field_name(leaf.path) for leaf in leaves]}. Name it 'image', or say "
            "where it is: ap.Compose([...], targets={'its key': ap.Image()})."
        )
    return found


def _with_per_box(leaves: list[Leaf]) -> list[Leaf]:
    """In a nested dict with rows of boxes and no image, what is left out follows the boxes."""
    for path, value, target in list(leaves):
        if not isinstance(target, tg.Boxes) or len(path) < 2 or isinstance(path[-1], int):
            continue
        inside = [i for i, leaf in enumerate(leaves) if leaf.path[: len(path) - 1] == path[:-1]]
        if any(isinstance(leaves[i].target, tg.Image) for i in inside):
            continue
        if _is_one_box(value, leaves):
            continue
        for i in inside:
            if leaves[i].target is None and not _named_spatial(leaves[i], 0):
                leaves[i] = leaves[i]._replace(target=_PER_BOX)
    return leaves


def _is_one_box(boxes: Any, leaves: Sequence[Leaf]) -> bool:
    shape = shape_of(boxes)
    if shape is None or shape[-1:] != (4,):
        return False
    for _, value, target in leaves:
        if isinstance(target, tg.Image):
            single = 0 if _is_text(value) else 3 + isinstance(target, tg.Video | tg.Volume)
            return len(shape) == 1 + (len(shape_of(value) or ()) > single)
    return len(shape) == 1


def slots_of(leaves: Sequence[Leaf]) -> tuple[tuple[Slot, ...], list[Any]]:
    """The fields that enter the pipeline, and their values."""
    slots, values = [], []
    for path, value, target in leaves:
        if target is not None and type(target) is not tg.Keep:
            slots.append(Slot(path, target))
            values.append(value)
    return tuple(slots), values


def replaced(node: Any, path: Path, value: Any) -> Any:
    """A copy of `node` with `value` at `path`. What is off that path is shared."""
    if not path:
        return value
    key: Any = path[0]
    if isinstance(node, Mapping):
        result = copy.copy(node) if isinstance(node, dict) else dict(node)
        result[key] = replaced(node[key], path[1:], value)
        return result
    index = key if isinstance(key, int) else node._fields.index(key)
    items = [*node[:index], replaced(node[index], path[1:], value), *node[index + 1 :]]
    return node._make(items) if hasattr(node, "_make") else type(node)(items)


def check_left_out(leaves: Sequence[Leaf], plan: Plan) -> None:
    """Refuse to leave behind a field that looks as if it belonged to the picture or the boxes."""
    spec, moved_by, lead = plan.before, plan.moved_by, len(plan.before.batch)
    size: Shape = (None, None)
    frames = None
    rows: dict[Path, Any] = {}
    for path, value, target in leaves:
        shape = shape_of(value) if isinstance(target, tg.Image | tg.Boxes) else None
        if shape and isinstance(target, tg.Boxes) and (len(shape) == lead + 2 or shape == (0,)):
            rows[path[:-1]] = shape[lead]
        elif shape and isinstance(target, tg.Image) and not _is_text(value):
            size, frames = shape[lead + len(spec.frames) :][:2], shape[lead]
    for leaf in leaves:
        if leaf.target is not None:
            continue
        shape = shape_of(leaf.value)
        own = None if shape is None else shape[lead:]
        if moved_by and (guess := _named_spatial(leaf, lead)):
            reason = f"{moved_by} moves the picture, and by its name this field belongs to it"
        elif moved_by and _could_hold(own, size):
            reason = f"{moved_by} moves the picture, and its shape {shape} could match it"
            guess = "ap.Mask()"
        elif own and leaf.path[:-1] in rows and _may_equal(own[0], rows[leaf.path[:-1]]):
            reason = f"boxes may be dropped, and its shape {shape} could have a row for each"
            guess = "ap.PerBox()"
        elif own and plan.resliced_by and _may_equal(own[0], frames):
            raise Refusal(
                f"{field_name(leaf.path)} has shape {shape}, so it could have a row for each "
                f"frame, and {plan.resliced_by} changes the frames. Choose the frames before the "
                "pipeline, or declare it ap.Keep() to leave it alone."
            )
        else:
            continue
        raise Refusal(
            f"{field_name(leaf.path)} is not declared, but {reason}. Write "
            f"targets={_suggestion(leaves, leaf.path, guess)}, or ap.Keep() to leave it alone."
        )


def shape_of(value: Any) -> Shape | None:
    """The shape of anything that a sample may hold; None if its rank is unknown."""
    if isinstance(value, PIL.Image.Image):
        return (value.height, value.width)
    if isinstance(value, list | tuple):
        inner = [shape_of(each) or () for each in value]
        longest = max(inner, key=len, default=())
        return (len(value), *(longest if len(set(inner)) == 1 else (None,) * len(longest)))
    shape: Any = getattr(value, "shape", ())
    if type(shape) is tuple:
        return shape
    return None if getattr(shape, "rank", 0) is None else tuple(shape)


def _is_text(value: Any) -> bool:
    if isinstance(value, list) and value:
        return _is_text(value[0])
    dtype = getattr(value, "dtype", None)
    if isinstance(dtype, np.dtype):
        return dtype.kind in "OSU"
    return isinstance(value, str | bytes) or getattr(dtype, "name", None) == "string"


def _named_spatial(leaf: Leaf, lead: int) -> str | None:
    """The target that a field's name suggests. `num_boxes` and `mask_path` suggest none."""
    if not isinstance(name := leaf.path[-1], str):
        return None
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())
    shape = shape_of(leaf.value)
    if _is_text(leaf.value) or (shape is not None and len(shape) == lead + 1):
        words = words[-1:]
    elif shape is not None and len(shape) <= lead:
        return None
    if name.lower().startswith("num"):
        return None
    for target, pattern in _SPATIAL_NAMES.items():
        if any(map(pattern.fullmatch, words)):
            return target
    return None


def _could_hold(shape: Shape | None, size: Shape) -> bool:
    if shape is None:
        return True
    starts = range(min(len(shape) - 1, 2))
    return any(all(map(_may_equal, shape[start : start + 2], size)) for start in starts)


def _may_equal(first: int | None, second: int | None) -> bool:
    return first is None or second is None or first == second


def _suggestion(leaves: Sequence[Leaf], path: Path, guess: str) -> str:
    entries = {leaf.path: f"ap.{leaf.target!r}" for leaf in leaves if leaf.target is not None}
    entries[path] = guess

    def written(prefix: Path) -> str:
        if prefix in entries:
            return entries[prefix]
        depth = len(prefix)
        keys: Any = dict.fromkeys(p[depth] for p in entries if p[:depth] == prefix)
        if not keys:
            return "None"
        if all(isinstance(key, int) for key in keys):
            parts = [written((*prefix, index)) for index in range(max(keys) + 1)]
            return f"({', '.join(parts)}{',' * (len(parts) == 1)})"
        return f"{{{', '.join(f'{key!r}: {written((*prefix, key))}' for key in keys)}}}"

    return written(())
