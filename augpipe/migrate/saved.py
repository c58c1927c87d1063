"""One transform as albumentations saved it. An argument that no mapping reads is an error."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn, TypeAlias, TypeVar

from augpipe.core.frozen import freeze
from augpipe.core.params import Border
from augpipe.engine.transform import Transform
from augpipe.migrate.defaults import completed
from augpipe.transforms.containers import OneOf

WHITES = {"uint8": 255, "uint16": 65535, "float32": 1}

_AREA = 3
_INTERPOLATIONS = {0: "nearest", 1: "linear", 2: "cubic", 4: "lanczos", 5: "linear", 6: "nearest"}
_BORDERS = {0: "constant", 1: "replicate", 2: "reflect", 3: "wrap", 4: "mirror"}
_REQUIRED = object()


class Unmappable(ValueError):
    """Its message already names the transform."""


_Key = TypeVar("_Key")


@dataclass
class Findings:
    """What the transforms read so far say about the pipeline as a whole."""

    dtype: str | None
    """The images' dtype, if the caller gave it."""
    masks: bool
    """Whether samples may hold masks."""
    annotated: bool
    """Whether they hold boxes or keypoints."""
    white: float | None
    """White at this point of the pipeline, or None once it is normalized."""
    wishes: dict[str, dict[Hashable, str]] = field(default_factory=dict)
    """For each setting that belongs to a target: the values asked for, and who asked first."""
    erases_masks: bool = False
    declared_white: float | None = None
    """White in the input, if `ToFloat` says what it is."""
    converted: bool = False
    """Whether the image has lost the dtype that it came with."""
    recolored_by: str | None = None
    """The first transform that took the input's white to be its dtype's."""
    rotated_by: str | None = None
    """The first transform that does more to the geometry than to crop, pad or resize."""

    @property
    def input_white(self) -> float:
        return self.declared_white or WHITES[self.dtype or "uint8"]


class Saved:
    def __init__(self, name: str, arguments: Mapping[str, object], findings: Findings) -> None:
        self.name = name
        self.findings = findings
        self.repeats = False
        """Whether its border shows the image again."""
        self._arguments = completed(name, arguments)
        self._unread = dict.fromkeys(arguments)

    def __getitem__(self, argument: str) -> Any:
        return self.get(argument, _REQUIRED)

    def get(self, argument: str, default: object = None) -> Any:
        if default is _REQUIRED and argument not in self._arguments:
            raise Unmappable(f"{self.name} lacks {argument}. Add it to its entry.")
        self._unread.pop(argument, None)
        return _whole(freeze(self._arguments.get(argument, default)))

    def idle(self, *arguments: str) -> None:
        """Mark `arguments` as read, since they have no effect given the others."""
        for argument in arguments:
            self._unread.pop(argument, None)

    def finish(self) -> None:
        for argument in self._unread:
            self.refuse(argument, "albumentations 2.0.8 has no such argument")

    def refuse(self, argument: str, reason: str = "augpipe has no equivalent") -> NoReturn:
        message = f"{self.name}({argument}={self._arguments.get(argument)!r}): {reason}."
        if self.name in MAPPERS and "substitutes=" not in reason:
            message += f" To choose what takes its place, pass substitutes={{{self.name!r}: ...}}."
        raise Unmappable(message)

    def only(self, argument: str, *allowed: object) -> Any:
        if self[argument] not in allowed:
            self.refuse(argument, f"only {' or '.join(map(repr, allowed))} can be mapped")
        return self[argument]

    def flag(self, argument: str) -> bool:
        return self.only(argument, False, True)

    def choose(self, argument: str, meanings: Mapping[_Key, object]) -> Any:
        return meanings[self.only(argument, *meanings)]

    def scaled(self, argument: str, factor: float = 1, offset: float = 0) -> tuple[float, float]:
        """A saved range in other units."""
        low, high = sorted(round(end * factor + offset, 12) for end in self[argument])
        return low, high

    def wish(self, setting: str, value: Hashable, argument: str) -> None:
        if isinstance(value, tuple) and len(set(value)) == 1:
            value = value[0]
        asker = f"{self.name}({argument}={self._arguments[argument]!r})"
        self.findings.wishes.setdefault(setting, {}).setdefault(value, asker)

    def wish_mask_fill(self, argument: str = "fill_mask") -> None:
        self.wish("mask fill", self[argument], argument)

    def warping(self) -> dict[str, Any]:
        """`interpolation` and `border`. OpenCV's warps read "area" as linear."""
        self._nearest_masks()
        interpolation = self.choose("interpolation", {**_INTERPOLATIONS, _AREA: "linear"})
        return {"interpolation": interpolation, "border": self.border()}

    def resizing(self) -> dict[str, Any]:
        """`interpolation` and `antialias`."""
        self._nearest_masks()
        interpolation = self.choose("interpolation", {**_INTERPOLATIONS, _AREA: "area"})
        area = self.get("area_for_downscale")
        if area and interpolation != "area":
            self.refuse(
                "area_for_downscale",
                "one interpolation serves both ways. If it always shrinks, save it with "
                "interpolation=cv2.INTER_AREA",
            )
        if area == "image_mask" and self.findings.masks:
            self.refuse("area_for_downscale", "masks are never averaged. Pass mask=False")
        return {"interpolation": interpolation, "antialias": False}

    def border(self) -> Border:
        border = self.choose("border_mode", _BORDERS)
        self.repeats = border in ("reflect", "mirror", "wrap")
        if border != "constant":
            self.idle("fill", "fill_mask")
            return border
        white = self.findings.input_white
        fill = _channels(self["fill"])
        if any(fill) and self.findings.white != white:
            if self.findings.white is None:
                self.refuse("fill", "after Normalize only 0 can be mapped")
            fill = tuple(each * white / self.findings.white for each in fill)
        self.wish("image fill", fill, "fill")
        self.wish_mask_fill()
        return border

    def fractions(self, argument: str) -> tuple[float, ...]:
        """A color in the image's units as fractions of white. Normalized ones stay as they are."""
        values, white = self[argument], self.findings.white
        if values is None or isinstance(values, str):
            self.refuse(argument)
        values = _channels(values)
        if self.findings.dtype is None and white == 255 and 0 < max(values) <= 1:
            self.refuse(argument, "it could be a level or a fraction. Pass the images' dtype=")
        if any(values):
            self.findings.recolored_by = self.findings.recolored_by or self.name
        return tuple(each / (white or 1) for each in values)

    def _nearest_masks(self) -> None:
        if self["mask_interpolation"] not in (0, 6) and self.findings.masks:
            self.refuse(
                "mask_interpolation",
                "masks always use nearest. Pass mask=False, and declare a soft mask in targets= "
                "as ap.Heatmap(fill=0)",
            )


Mapper: TypeAlias = Callable[[Saved], Transform]

MAPPERS: dict[str, Mapper] = {}


def maps(*names: str) -> Callable[[Mapper], Mapper]:
    def register(mapper: Mapper) -> Mapper:
        MAPPERS.update(dict.fromkeys(names, mapper))
        return mapper

    return register


def any_of(transforms: Sequence[Transform]) -> Transform:
    """Each is as likely as the next, so one that is listed twice counts twice."""
    distinct = list(dict.fromkeys(transforms))
    if len(distinct) == 1:
        return distinct[0]
    repeats = len(distinct) < len(transforms)
    return OneOf(distinct, [transforms.count(each) for each in distinct] if repeats else None)


def _whole(value: object) -> object:
    """3.0 as 3: albumentations saves ids as floats, and JSON tools may do so with sizes."""
    if isinstance(value, tuple):
        return tuple(map(_whole, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _channels(value: float | tuple[float, ...]) -> tuple[float, ...]:
    return value if isinstance(value, tuple) else (value,)
