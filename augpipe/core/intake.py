"""From the shapes and dtypes of a sample's targets to its spec, refusing what is unclear."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from augpipe.core import targets as tg
from augpipe.core.errors import Refusal, located
from augpipe.core.levels import IMAGE_DTYPES, Levels, fill_values, full_white
from augpipe.core.spec import RASTERS, Dim, Field, Shape, Spec

Path: TypeAlias = tuple[Hashable, ...]

MOST_CHANNELS = 16
_HEATMAP_DTYPES = (*IMAGE_DTYPES, "int16", "float16", "float64")


class Slot(NamedTuple):
    """A target and its place in the sample."""

    path: Path
    target: tg.Target


class Layout(NamedTuple):
    shape: Shape | None
    """None when even the rank is unknown."""
    dtype: np.dtype
    ragged: bool = False


def field_name(path: Path) -> str:
    return "sample" + "".join(f"[{key!r}]" for key in path)


def image_levels(target: tg.Image, dtype: np.dtype) -> Levels:
    black, white = target.value_range or (0, full_white(dtype))
    if dtype.kind == "u" and not (0 <= black < white <= full_white(dtype) and not white % 1):
        raise ValueError(
            f"value_range {target.value_range} does not fit {dtype}. Leave it out, or give whole "
            f"numbers within 0..{full_white(dtype)}."
        )
    return Levels(dtype, fill_of(target), black, white - black)


def fill_of(target: tg.Target) -> tuple[float, ...]:
    fill = getattr(target, "fill", 0)
    return fill if isinstance(fill, tuple) else (fill,)


def describe(slots: Sequence[Slot], layouts: Sequence[Layout]) -> Spec:
    first = _primary(slots)
    clip = isinstance(slots[first].target, tg.Video | tg.Volume)
    shape, dtype, _ = layouts[first]
    batched = shape is not None and len(shape) > (0 if dtype.kind == "O" else 3 + clip)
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
    if any(field.ragged and isinstance(field.target, RASTERS) for field in ordered):
        spec = replace(spec, size=(None, None), frames=(None,) * clip)
    if not batched:
        ordered = [replace(field, rows=None) for field in ordered]
    return replace(spec, fields=tuple(ordered))


def _primary(slots: Sequence[Slot]) -> int:
    """The field that says whether this is a batch, and whether it has frames."""
    for kind in (tg.Image, tg.Mask | tg.Heatmap):
        if found := [i for i, slot in enumerate(slots) if isinstance(slot.target, kind)]:
            return found[0]
    raise ValueError(
        "the targets hold no Image, Mask or Heatmap, so the picture's size is unknown. "
        "Add the image to targets."
    )


def _field(slots: Sequence[Slot], index: int, layout: Layout, spec: Spec) -> tuple[Field, Spec]:
    path, target = slots[index]
    field = Field(field_name(path), target, layout.dtype, (), ragged=layout.ragged)
    full = layout.shape if layout.shape is not None else _assumed(target, layout.dtype, spec)
    if spec.batch:
        if not full or not _agree(full[:1], spec.batch):
            raise ValueError(
                f"the images are a batch of {spec.batch[0] or 'several'}, but this field has shape "
                f"{full}. Batch every field together. Frames of one clip need targets=ap.Video()."
            )
        spec = replace(spec, batch=_merge(full[:1], spec.batch))
    elif layout.ragged:
        raise ValueError("it is ragged, but the image is not a batch. Give a dense array.")
    shape = full[len(spec.batch) :]
    if isinstance(target, tg.Boxes):
        return _boxes(field, shape, index), spec
    if isinstance(target, tg.Label):
        return replace(field, tail=shape), spec
    if isinstance(target, tg.Keypoints):
        _check_keypoints(target, shape, layout.dtype)
        if len(shape) == 2 or not any(isinstance(slot.target, tg.Boxes) for slot in slots):
            return replace(field, tail=shape), spec
    if isinstance(target, tg.PerBox | tg.InstanceMasks | tg.Keypoints):
        if not shape:
            raise ValueError(
                "it is a scalar, so it cannot have a row for each box. Declare it ap.Keep()."
            )
        field = replace(field, owner=_owner(slots, path), rows=shape[0], tail=shape[1:])
        if not isinstance(target, tg.InstanceMasks):
            return field, spec
        if spec.frames or len(shape) != 3 or layout.dtype.kind not in "biuf":
            raise ValueError(
                f"InstanceMasks are numeric [N,H,W] on a still image, got {layout.dtype} {full}."
            )
        shape = shape[1:]
    return _raster(field, shape, full, spec)


def _assumed(target: tg.Target, dtype: np.dtype, spec: Spec) -> Shape:
    """The shape taken for a tensor of unknown rank. The real one is checked when it runs."""
    if isinstance(target, tg.Image):
        return () if dtype.kind == "O" else (*spec.frames, None, None, target.channels)
    raise ValueError(
        "its rank is unknown. State it first, as in tf.ensure_shape(x, [None, None, 1]), "
        "or pass the encoded file and use ap.Decode()."
    )


def _raster(field: Field, shape: Shape, full: Shape, spec: Spec) -> tuple[Field, Spec]:
    target, dtype, lead = field.target, field.dtype, len(spec.frames)
    kind = type(target).__name__
    if isinstance(target, tg.Image) and isinstance(target, tg.Video | tg.Volume) != bool(lead):
        raise ValueError("still images and clips cannot share a draw. Use a pipeline for each.")
    if dtype.kind == "O":
        if shape or lead:
            raise ValueError(f"an encoded {kind} is one string for a still picture, got {full}.")
        return replace(field, encoded=True), spec
    if len(shape) - lead not in (2, 3) or 0 in shape:
        axes = "B," * len(spec.batch) + "T," * lead + "H,W"
        raise ValueError(f"{kind} must be [{axes}] or [{axes},C], and not empty. Got shape {full}.")
    field = replace(field, tail=shape[lead + 2 :])
    if isinstance(target, tg.Image):
        _check_image(field, target, full)
        levels = image_levels(target, dtype)
    elif dtype.kind not in "biuf" or (kind == "Heatmap" and dtype.name not in _HEATMAP_DTYPES):
        raise ValueError(f"{kind} cannot be {dtype}. Cast it to float32, or use a Mask for ids.")
    else:
        levels = Levels(dtype, fill_of(target))
    if field.channels:
        fill_values(levels.fill, dtype, field.channels)
    own, known = shape[: lead + 2], (*spec.frames, *spec.size)
    if not _agree(own, known):
        raise ValueError(different_size(own, known))
    *frames, height, width = _merge(own, known)
    return replace(field, levels=levels), replace(spec, size=(height, width), frames=tuple(frames))


def different_size(own: Sequence[Dim], image: Sequence[Dim]) -> str:
    return (
        f"its size is {'x'.join(map(str, own))}, but the image's is {'x'.join(map(str, image))}. "
        "Resize it to the image first. (A stack [N,H,W] is declared as ap.InstanceMasks().)"
    )


def _check_image(field: Field, target: tg.Image, full: Shape) -> None:
    if field.dtype.name not in IMAGE_DTYPES:
        raise ValueError(
            f"an image must be uint8, uint16 or float32, got {field.dtype}. Cast it to one of "
            "these, or declare it a Mask if it holds ids."
        )
    if field.channels is None or field.channels == target.channels:
        return
    if target.channels is not None:
        raise ValueError(f"channels={target.channels} was declared, but the shape is {full}.")
    if field.channels > MOST_CHANNELS:
        raise ValueError(
            f"shape {full} would mean {field.channels} channels. If it is channels-first, move the "
            "channels last; if it is a batch of gray images, add a last axis of 1. If the count "
            f"is right, say so: targets=ap.{type(target).__name__}(channels={field.channels})."
        )


def _boxes(field: Field, shape: Shape, index: int) -> Field:
    assert isinstance(field.target, tg.Boxes)
    if len(shape) not in (1, 2) or shape[-1] not in (4, None):
        raise ValueError(
            f"Boxes must be [N,4] or [4] for each image, got {shape}. "
            "Put labels in a field of their own, declared ap.PerBox()."
        )
    _check_coordinates(field.target.format, field.dtype)
    if len(shape) == 1:
        return replace(field, tail=(4,))
    return replace(field, tail=(4,), owner=index, rows=shape[0])


def _check_keypoints(target: tg.Keypoints, shape: Shape, dtype: np.dtype) -> None:
    if len(shape) not in (2, 3) or shape[-1] not in (2, 3, None):
        raise ValueError(f"Keypoints must be [K,2], [K,3] or [N,K,2 or 3] an image, got {shape}.")
    _check_coordinates(target.format, dtype)
    check_flip_pairs(target, shape[-2])


def check_flip_pairs(target: tg.Keypoints, count: Dim) -> None:
    for pair in target.flip_pairs:
        if count and max(pair) >= count:
            raise ValueError(
                f"flip_pairs {pair} names row {max(pair)}, but there are {count} keypoints "
                f"(rows 0 to {count - 1})."
            )


def _check_coordinates(format: str, dtype: np.dtype) -> None:
    if dtype.kind not in ("f" if format.startswith("rel_") else "fi"):
        raise ValueError(f"{format!r} coordinates cannot be {dtype}. Cast them to float32.")


def _owner(slots: Sequence[Slot], path: Path) -> int:
    """The Boxes field nearest to `path` in the sample."""
    for depth in range(len(path) - 1, -1, -1):
        near = [
            index
            for index, slot in enumerate(slots)
            if isinstance(slot.target, tg.Boxes) and slot.path[:depth] == path[:depth]
        ]
        if len(near) > 1:
            names = " and ".join(field_name(slots[index].path) for index in near)
            raise ValueError(f"it could follow {names}. Nest it in a dict with only its own boxes.")
        if near:
            return near[0]
    raise ValueError("it has a row for each box, but the targets hold no Boxes. Declare them.")


def _match_rows(field: Field, boxes: Field) -> None:
    if boxes.owner is None:
        raise Refusal(f"{field.name}: {boxes.name} is one box, not rows. Declare this ap.Keep().")
    if not _agree((field.rows,), (boxes.rows,)):
        raise Refusal(f"{field.name}: {different_rows(field.rows, boxes.rows, boxes.name)}")
    if field.ragged != boxes.ragged:
        raise Refusal(f"{field.name}: it and {boxes.name} must be both ragged or both dense.")


def different_rows(own: Dim, boxes: Dim, name: str) -> str:
    return (
        f"it has {own} rows, but {name} has {boxes}, so row {min(own or 0, boxes or 0)} has no "
        "partner. Give one row for each box, or declare the field ap.Keep()."
    )


def _agree(first: Shape, second: Shape) -> bool:
    return all(a is None or b is None or a == b for a, b in zip(first, second, strict=True))


def _merge(first: Shape, second: Shape) -> Shape:
    return tuple(b if a is None else a for a, b in zip(first, second, strict=True))
