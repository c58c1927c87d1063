"""What is known about a sample without looking at its values: shapes, dtypes and ranges."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from augpipe.core.errors import Refusal
from augpipe.core.levels import Levels
from augpipe.core.targets import Boxes, Heatmap, Image, InstanceMasks, Mask, Target

Dim: TypeAlias = int | None
Shape: TypeAlias = tuple[Dim, ...]

RASTERS = (Image, Mask, Heatmap, InstanceMasks)


class Reader(NamedTuple):
    """How `Decode` opens an encoded field."""

    channels: int
    dtype: np.dtype
    orient: bool


@dataclass(frozen=True)
class Field:
    name: str
    target: Target
    dtype: np.dtype
    tail: Shape
    """The axes after the batch, the rows, the frames, the height and the width."""
    levels: Levels | None = None
    owner: int | None = None
    """The position of the `Boxes` field whose rows this one has. `[N,4]` boxes own themselves."""
    rows: Dim = None
    padded: bool = False
    """Whether `PadBoxes` has fixed the rows."""
    truncates: bool = False
    ragged: bool = False
    encoded: bool = False
    reader: Reader | None = None

    @property
    def channels(self) -> Dim:
        return self.tail[0] if self.tail else 1

    @property
    def colours(self) -> Dim:
        """The channels that colour transforms see."""
        alpha = isinstance(self.target, Image) and self.target.alpha
        return 3 if alpha and self.channels == 4 else self.channels


@dataclass(frozen=True)
class Spec:
    fields: tuple[Field, ...]
    size: tuple[Dim, Dim]
    frames: Shape = ()
    """The leading axis of a video or a volume, if there is one."""
    batch: Shape = ()
    moved_by: str | None = None
    """The first transform that may move pixels."""
    ranged_by: str | None = None
    """The first transform that needs the input to lie in its value range."""
    rewritten: bool = False
    """Whether user code may have replaced the values, so that the input's range says nothing."""
    resliced_by: str | None = None
    """A transform that may choose or reorder frames."""

    @property
    def subject(self) -> str:
        """The field that errors about the whole sample are reported on."""
        return (self.of(Image) or self.fields)[0].name

    def of(self, *kinds: type[Target]) -> list[Field]:
        return [field for field in self.fields if isinstance(field.target, kinds)]

    def changed(self, kind: type[Target], change: Callable[[Field], Field]) -> "Spec":
        fields = (change(f) if isinstance(f.target, kind) else f for f in self.fields)
        return replace(self, fields=tuple(fields))

    def shape(self, field: Field) -> Shape:
        rows = () if field.owner is None else (self.fields[field.owner].rows,)
        plane = (*self.frames, *self.size) if isinstance(field.target, RASTERS) else ()
        return (*self.batch, *rows, *plane, *field.tail)

    def is_ragged(self, field: Field) -> bool:
        """Whether a field that came as a ragged batch also leaves as one."""
        if not field.ragged:
            return False
        if field.owner is not None and not self.fields[field.owner].padded:
            return True
        if isinstance(field.target, RASTERS):
            return None in (*self.frames, *self.size)
        return field.owner is None

    def join(self, other: "Spec", name: str) -> "Spec":
        """What holds whichever of the two comes about."""
        fields = tuple(_join(a, b, name) for a, b in zip(self.fields, other.fields, strict=True))
        height, width = _common(self.size, other.size)
        return Spec(
            fields,
            (height, width),
            _common(self.frames, other.frames),
            self.batch,
            self.moved_by or other.moved_by,
            self.ranged_by or other.ranged_by,
            self.rewritten or other.rewritten,
            self.resliced_by or other.resliced_by,
        )


def _common(first: Shape, second: Shape) -> Shape:
    return tuple(a if a == b else None for a, b in zip(first, second, strict=True))


def _join(first: Field, second: Field, name: str) -> Field:
    if first == second:
        return first
    aspects: dict[str, Callable[[Field], object]] = {
        "decoding": lambda field: field.reader,
        "dtype": lambda field: field.dtype,
        "rank": lambda field: len(field.tail),
        "value range": lambda field: field.levels and field.levels._replace(fill=()),
        "box format": lambda field: isinstance(field.target, Boxes) and field.target.format,
        "padding": lambda field: field.padded and field.rows,
    }
    for aspect, of in aspects.items():
        if of(first) != of(second):
            raise Refusal(
                f"{name} on {first.name}: the output's {aspect} would depend on the draw. "
                "Give the transform that changes it p=1, outside any random choice."
            )
    (rows,) = _common((first.rows,), (second.rows,))
    return replace(first, tail=_common(first.tail, second.tail), rows=rows)
