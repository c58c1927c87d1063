"""What is known about a sample without looking at its values: shapes, dtypes and ranges."""

import math
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias, TypeVar

import numpy as np

from augpipe.core.errors import Refusal, located
from augpipe.core.levels import Levels
from augpipe.core.reader import Reader
from augpipe.core.target import (
    Declaration,
    Effect,
    Event,
    ImageKind,
    MaskKind,
    ObjectKind,
    PixelKind,
)

Dim: TypeAlias = int | None
Shape: TypeAlias = tuple[Dim, ...]
Path: TypeAlias = tuple[Hashable, ...]
"""The keys and indices that lead to a field of a sample."""
_Kind = TypeVar("_Kind", bound=Declaration)


@dataclass(frozen=True)
class Field:
    name: str
    target: Declaration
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
    referred: bool = False
    """Whether a dataset gave it as a `Reference`, so that the file it names may be opened."""
    sliced: bool = False
    """Whether its files are scans."""
    reader: Reader | None = None
    path: Path = ()
    narrowed: np.dtype | None = None
    """A 16-bit float type that it is rounded to as it is written out. Until then it is float32."""
    planar: bool = False
    """Whether it is written out with its channels first."""

    def target_as(self, kind: type[_Kind]) -> _Kind:
        """The target, which the caller knows to be of `kind`."""
        assert isinstance(self.target, kind)
        return self.target

    @cached_property
    def reformed(self) -> bool:
        return self.planar or self.narrowed is not None

    @property
    def written_dtype(self) -> np.dtype:
        return self.dtype if self.narrowed is None else self.narrowed

    @cached_property
    def channels(self) -> Dim:
        return self.tail[0] if self.tail else 1

    @property
    def colors(self) -> Dim:
        """The channels that color transforms see."""
        return 3 if self.target.has_alpha and self.channels == 4 else self.channels

    @cached_property
    def objections(self) -> dict[Effect, str]:
        return self.target.objections(self)

    def allow(self, effects: Iterable[Effect]) -> None:
        """Raise ValueError for the first of `effects` that this field does not allow."""
        for effect in effects if self.objections else ():
            if effect in self.objections:
                raise ValueError(f"{effect.value}, {self.objections[effect]}")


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
    """Whether user code may have replaced the values, so that the input's range is irrelevant."""
    resliced_by: str | None = None
    """A transform that may choose or reorder frames."""
    ranged: frozenset[str] = frozenset()
    """The names of the images that `ranged_by`, or a later transform, needs in their range."""
    only: tuple[Path, ...] | None = None
    """Inside `Only`, the images that transforms see."""
    even: bool = False
    """Whether all samples of a batch have one size by now, even if that size is not known."""

    @property
    def subject(self) -> str:
        """The field that errors about the whole sample are reported on."""
        return (self.images or self.fields)[0].name

    @property
    def images(self) -> list[Field]:
        return list(filter(self._shows, self.fields))

    @property
    def extent(self) -> Shape:
        return (*self.frames, *self.size)

    @property
    def hides_images(self) -> bool:
        """Whether transforms see only some of the images."""
        return len(self.images) < len(self.image_places)

    def _shows(self, field: Field) -> bool:
        return isinstance(field.target, ImageKind) and (
            self.only is None or field.path in self.only
        )

    @cached_property
    def grid(self) -> int:
        """The step by which crops move, in pixels, so that they fit the pixels of every field."""
        return math.lcm(*(field.target.size_ratio.denominator for field in self.fields))

    @cached_property
    def image_places(self) -> list[int]:
        return [
            index for index, field in enumerate(self.fields) if isinstance(field.target, ImageKind)
        ]

    @cached_property
    def bulky_places(self) -> list[int]:
        """The positions of the fields that may need far more memory than height times width."""
        return [
            index
            for index, field in enumerate(self.fields)
            if isinstance(field.target, PixelKind)
            and field.owner is None
            and (self.frames or field.target.size_ratio > 1 or (field.channels or 1) > 4)
        ]

    @property
    def aligned(self) -> list[Field]:
        """The fields that would no longer line up after a `Kernel` that `misplaces` pixels."""
        return self.annotations or [field for field in self.fields if field.target.size_ratio != 1]

    @property
    def annotations(self) -> list[Field]:
        """The fields that have a position in the image, and are not images themselves."""
        return [
            f for f in self.fields if f.target.has_place and not isinstance(f.target, ImageKind)
        ]

    def changed(self, change: Callable[[Field], Field]) -> "Spec":
        return replace(self, fields=tuple(map(change, self.fields)))

    def with_images(self, change: Callable[[Field], Field]) -> "Spec":
        return self.changed(lambda field: change(field) if self._shows(field) else field)

    def admit(self, event: Event, transform: str) -> None:
        """Refuse `event` if some field could not follow it."""
        for field in self.fields:
            try:
                field.target.check_event(event, field, self)
            except ValueError as error:
                raise located(error, field.name, transform) from None

    def allow(self, effects: Iterable[Effect], transform: str) -> None:
        """Refuse `effects` if some field does not allow one of them."""
        for effect in effects:
            for field in self.fields:
                try:
                    field.allow([effect])
                except ValueError as error:
                    raise located(error, field.name, transform) from None

    def require_boxes(self) -> None:
        if not any(isinstance(field.target, ObjectKind) for field in self.fields):
            raise lacking("Boxes")

    def require_mask(self) -> None:
        if not any(isinstance(field.target, MaskKind) for field in self.fields):
            raise lacking("Mask", "InstanceMasks")

    def size_of(self, field: Field) -> Shape:
        return tuple(side and math.ceil(side * field.target.size_ratio) for side in self.size)

    def shape(self, field: Field) -> Shape:
        rows = () if field.owner is None else (self.fields[field.owner].rows,)
        plane = (*self.frames, *self.size_of(field)) if isinstance(field.target, PixelKind) else ()
        if field.planar:
            return (*self.batch, field.channels, *plane)
        frames = self.frames if field.target.has_frame_axis else ()
        return (*self.batch, *frames, *rows, *plane, *field.tail)

    def is_ragged(self, field: Field) -> bool:
        """Whether a field that came as a ragged batch also leaves as one."""
        if not field.ragged:
            return False
        if field.owner is not None and not self.fields[field.owner].padded:
            return True
        if isinstance(field.target, PixelKind):
            return None in (self.frames if self.even else self.extent)
        if field.target.has_frame_axis:
            return None in (*self.frames, *(field.tail if field.owner is None else ()))
        return field.owner is None

    def join(self, other: "Spec", name: str) -> "Spec":
        """The spec that is true for either outcome of a random choice, this one or `other`."""
        fields = tuple(_join(a, b, name) for a, b in zip(self.fields, other.fields, strict=True))
        height, width = _common(self.size, other.size)
        return replace(
            self,
            fields=fields,
            size=(height, width),
            frames=_common(self.frames, other.frames),
            moved_by=self.moved_by or other.moved_by,
            ranged_by=self.ranged_by or other.ranged_by,
            rewritten=self.rewritten or other.rewritten,
            resliced_by=self.resliced_by or other.resliced_by,
            ranged=self.ranged | other.ranged,
            even=self.even and other.even and self.size == other.size,
        )


def lacking(*kinds: str) -> ValueError:
    return ValueError(
        f"it looks at {' or '.join(kinds)}, and the targets hold none. "
        f"Declare them: targets={{..., 'key': ap.{kinds[0]}(...)}}."
    )


def agree(first: Shape, second: Shape) -> bool:
    return all(a is None or b is None or a == b for a, b in zip(first, second, strict=True))


def merged(first: Shape, second: Shape) -> Shape:
    """Each side from whichever of the two shapes knows it."""
    return tuple(b if a is None else a for a, b in zip(first, second, strict=True))


def _common(first: Shape, second: Shape) -> Shape:
    return tuple(a if a == b else None for a, b in zip(first, second, strict=True))


def _join(first: Field, second: Field, name: str) -> Field:
    if first == second:
        return first
    aspects: dict[str, Callable[[Field], object]] = {
        "decoding": lambda field: field.reader,
        "dtype": lambda field: (field.dtype, field.written_dtype),
        "order of axes": lambda field: field.planar,
        "rank": lambda field: len(field.tail),
        "value range": lambda field: field.levels and field.levels._replace(fill=()),
        "box format": lambda field: field.target.coordinate_format,
        "label smoothing": lambda field: field.target.label_smoothing,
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
