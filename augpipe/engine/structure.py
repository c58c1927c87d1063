"""Finding the targets in a nested sample, and putting the results back in their place."""

import copy
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import PIL.Image

from augpipe.codecs.references import Reference
from augpipe.core.spec import Shape
from augpipe.core.target import ImageKind, LabelKind, ObjectKind, sample_rank
from augpipe.engine.describe import Path, Slot, field_name
from augpipe.targets.objects.per_box import PerBox
from augpipe.targets.pixels.image import Image
from augpipe.targets.pixels.mask import Mask
from augpipe.targets.scalars.keep import Keep
from augpipe.targets.scalars.label import ASSUMED_LABEL
from augpipe.targets.target import Target

Targets: TypeAlias = Target | tuple["Targets", ...] | Mapping[Hashable, "Targets"] | None
"""A tree of targets that mirrors a sample."""

_IMAGE, _MASK = Image(), Mask()
_IMAGE_KEYS = ("image", "images")
_MASK_KEYS = ("mask", "masks", "segmentation_mask", "segmentation_masks")
_ABSENT = object()
IMPLIED = PerBox()
"""The target of an undeclared field that follows the rows of the boxes beside it."""


class Leaf(NamedTuple):
    path: Path
    value: Any
    target: Target | None
    """None for a field that the targets leave out."""


class Referred(Leaf):
    """A field that came as a `Reference`. Its value is the text."""


def _leaf(path: Path, node: object, target: Target | None) -> Leaf:
    if type(node) is Reference:
        return Referred(path, node.text, target)
    if type(node) is list and node and type(node[0]) is Reference:
        if any(type(each) is not Reference for each in node):
            raise TypeError(
                f"{field_name(path)}: some of its samples are references to files and some are "
                "not. Take them all from one cached dataset, or call the pipeline on each."
            )
        return Referred(path, np.array([each.text for each in node], object), target)
    return Leaf(path, node, target)


def as_given(leaf: Leaf, value: object) -> object:
    """`value`, as a `Reference` if `leaf` came as one."""
    return Reference(value) if isinstance(leaf, Referred) else value


def bind(sample: object, targets: Targets, with_label: bool) -> list[Leaf]:
    """Every field of `sample` with its target. `with_label` also finds the class label."""
    if isinstance(sample, list) and not isinstance(targets, tuple):
        raise TypeError(
            "a list could be a batch or a sample's fields. Pass fields as a tuple or a dict, "
            "and a batch as one array or as aug(images=[...])."
        )
    if not isinstance(sample, tuple | list | Mapping) or type(sample) is Reference:
        if isinstance(targets, tuple | Mapping):
            raise ValueError(f"the targets are {targets}, but the sample is a single field.")
        return [_leaf((), sample, targets or _IMAGE)]
    leaves: list[Leaf] = []
    if targets is None or isinstance(targets, Target):
        _walk(sample, ..., (), leaves)
        leaves = _by_convention(leaves, targets)
    else:
        _walk(sample, targets, (), leaves)
        leaves = _with_per_box(_with_added(leaves))
    if with_label and not any(isinstance(leaf.target, LabelKind) for leaf in leaves):
        for index, (path, value, target) in enumerate(leaves):
            if target is None and (path == (1,) or path[-1] in ("label", "labels")):
                leaves[index] = Leaf(path, value, ASSUMED_LABEL)
    return leaves


def _walk(node: Any, guide: object, path: Path, leaves: list[Leaf]) -> None:
    """Add the fields under `node` to `leaves`. `guide` is its targets, or `...` for none."""
    if guide is None or isinstance(guide, Target):
        leaves.append(_leaf(path, node, guide or Keep()))
    elif type(node) is Reference and guide is ...:
        leaves.append(_leaf(path, node, None))
    elif isinstance(node, Mapping) or (isinstance(guide, Mapping) and hasattr(node, "_fields")):
        items = node if isinstance(node, Mapping) else node._asdict()
        if guide is not ... and not isinstance(guide, Mapping):
            raise ValueError(f"{field_name(path)} is a dict, but its targets are {guide}.")
        for key, target in () if guide is ... else guide.items():
            if key not in items and _is_added(target):
                leaves.append(Leaf((*path, key), _ABSENT, target))
            elif key not in items:
                raise ValueError(
                    f"the targets name {field_name((*path, key))}, which the sample lacks. "
                    f"It has {list(items)}. Correct the key, or remove it from targets."
                )
        for key, child in items.items():
            _walk(child, ... if guide is ... else guide.get(key, ...), (*path, key), leaves)
    elif isinstance(node, tuple) or (isinstance(node, list) and isinstance(guide, tuple)):
        guides = () if guide is ... else guide
        if isinstance(guides, tuple) and len(guides) == len(node) + 1 and _is_added(guides[-1]):
            node = (*node, _ABSENT)
        if not isinstance(guides, tuple) or len(guides) > len(node):
            raise ValueError(
                f"{field_name(path)} is a tuple of {len(node)}, but its targets are {guide}. "
                "Make the targets mirror the sample."
            )
        for index, child in enumerate(node):
            _walk(child, guides[index] if index < len(guides) else ..., (*path, index), leaves)
    elif guide is ...:
        leaves.append(_leaf(path, node, None))
    else:
        raise ValueError(f"{field_name(path)} is a single field, but its targets are {guide}.")


def _is_added(guide: object) -> bool:
    return isinstance(guide, Target) and guide.is_added


def _with_added(leaves: list[Leaf]) -> list[Leaf]:
    """Add the fields that the pipeline makes. They start as the image, which gives their size."""
    for index, (path, value, target) in enumerate(leaves):
        if value is _ABSENT:
            if (image := next(filter(is_image, leaves), None)) is None:
                raise ValueError(f"{field_name(path)} is made from the image. Declare ap.Image().")
            leaves[index] = image._replace(path=path, target=target)
        elif _is_added(target) and dtype_kind(value) != "b":
            raise ValueError(
                f"{field_name(path)}: the sample has this field already, and it is no bool mask. "
                f"Give ap.{target!r} another key, and the pipeline adds it."
            )
    return leaves


def _by_convention(leaves: list[Leaf], given: Target | None) -> list[Leaf]:
    def guess(path: Path) -> Target | None:
        if path[-1] in _IMAGE_KEYS or all(key == 0 for key in path):
            return given or _IMAGE
        return _MASK if path[-1] in _MASK_KEYS else None

    found = [leaf._replace(target=guess(leaf.path)) for leaf in leaves]
    if not any(leaf.target is (given or _IMAGE) for leaf in found):
        raise ValueError(
            f"no image among {[field_name(leaf.path) for leaf in leaves]}. Name it 'image', or say "
            "where it is: ap.Compose([...], targets={'its key': ap.Image()})."
        )
    return found


def _with_per_box(leaves: list[Leaf]) -> list[Leaf]:
    """Declare as `PerBox` the undeclared fields of a nested dict with boxes and no image."""
    for path, value, target in list(leaves):
        if not isinstance(target, ObjectKind) or len(path) < 2 or isinstance(path[-1], int):
            continue
        inside = [i for i, leaf in enumerate(leaves) if leaf.path[: len(path) - 1] == path[:-1]]
        if any(is_image(leaves[i]) for i in inside):
            continue
        if _is_one_box(value, target, leaves):
            continue
        for i in inside:
            if leaves[i].target is None:
                leaves[i] = leaves[i]._replace(target=IMPLIED)
    return leaves


def is_image(leaf: Leaf) -> bool:
    return isinstance(leaf.target, ImageKind)


def _is_one_box(boxes: object, target: Target, leaves: Sequence[Leaf]) -> bool:
    shape, lead = shape_of(boxes), 0
    if image := next(filter(is_image, leaves), None):
        lead = len(shape_of(image.value) or ()) > sample_rank(image.target, is_text(image.value))
    return shape is not None and target.is_single_object(shape[lead:])


def slots_of(leaves: Sequence[Leaf]) -> tuple[tuple[Slot, ...], list[Any]]:
    """The fields that enter the pipeline, and their values."""
    slots, values = [], []
    for leaf in leaves:
        path, value, target = leaf
        if target is not None and target.enters_python:
            slots.append(Slot(path, target, type(leaf) is Referred))
            values.append(value)
    return tuple(slots), values


def replaced(node: Any, path: Path, value: object) -> Any:
    """A copy of `node` with `value` at `path`. Everything off that path is shared, not copied."""
    if not path:
        return value
    key: Any = path[0]
    if isinstance(node, Mapping):
        result = copy.copy(node) if isinstance(node, dict) else dict(node)
        result[key] = replaced(node.get(key), path[1:], value)
        return result
    index = key if isinstance(key, int) else node._fields.index(key)
    child = node[index] if path[1:] else None
    items = [*node[:index], replaced(child, path[1:], value), *node[index + 1 :]]
    return node._make(items) if hasattr(node, "_make") else type(node)(items)


def shape_of(value: object) -> Shape | None:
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


def is_text(value: object) -> bool:
    if isinstance(value, list) and value:
        return is_text(value[0])
    dtype = getattr(value, "dtype", None)
    if isinstance(dtype, np.dtype):
        return dtype.kind in "OSU"
    return isinstance(value, str | bytes) or getattr(dtype, "name", None) == "string"


def dtype_kind(value: object) -> str:
    """NumPy's letter for the dtype of any field: "O" for text, and "V" for other objects."""
    if is_text(value):
        return "O"
    if isinstance(value, PIL.Image.Image):
        return "u"
    while isinstance(value, list | tuple) and value:
        value = value[0]
    dtype = getattr(value, "dtype", type(value))
    try:
        dtype = np.dtype(getattr(dtype, "as_numpy_dtype", dtype))
    except (TypeError, KeyError):  # A field that is passed through can be any object at all.
        return "V"
    return "f" if dtype.kind == "V" and dtype.name == "bfloat16" else dtype.kind.replace("O", "V")
