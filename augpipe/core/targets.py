"""What each field of a sample holds, and so how transforms treat it."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, TypeAlias

from augpipe.core import params
from augpipe.core.frozen import Frozen
from augpipe.core.params import Param

_LAYOUTS = ("xyxy", "yxyx", "xywh", "center_xywh")
BOX_FORMATS = (*_LAYOUTS, *(f"rel_{layout}" for layout in _LAYOUTS))

COCO_FLIP_PAIRS = ((1, 2), (3, 4), (5, 6), (7, 8), (9, 10), (11, 12), (13, 14), (15, 16))
"""Left and right eyes, ears, shoulders, elbows, wrists, hips, knees and ankles."""

Fill: TypeAlias = Param[float | Sequence[float], Any]


def _read_fill(value: Any) -> Any:
    """Whole numbers stay exact, as ids must; NaN is allowed, for missing depth."""
    if params.is_sequence(value):
        if not len(value) or any(map(params.is_sequence, value)):
            raise ValueError(f"must be a number, or one number a channel, got {value!r}.")
        return tuple(map(_read_fill, value))
    value = value.item() if hasattr(value, "item") else value
    if isinstance(value, float) and math.isnan(value):
        return math.nan
    if isinstance(value, int):
        return int(value)
    return params.read_number(value)


def _read_pairs(value: Any) -> tuple[tuple[int, ...], ...]:
    if not params.is_sequence(value) or not all(
        params.is_sequence(pair) and len(pair) == 2 for pair in value
    ):
        raise ValueError(f"must be pairs of row numbers, such as [(1, 2), (3, 4)], got {value!r}.")
    pairs = tuple(tuple(params.read_number(row, 0, whole=True) for row in pair) for pair in value)
    for row, count in Counter(row for pair in pairs for row in pair).items():
        if count > 1:
            raise ValueError(f"names row {row} twice. A row has one mirror image.")
    return pairs


class Target(Frozen):
    """The base of everything that `targets=` can hold."""


class Keep(Target):
    """A field that passes through untouched."""


class Image(Target):
    """A picture: `[H,W]`, `[H,W,C]`, a batch `[B,H,W,C]`, or encoded bytes before `Decode`.

    `fill` is the colour of padding, in the picture's own units. `value_range` is black and white:
    by default the whole range of an integer type, and 0..1 for floats. `channels` confirms a count
    above 16. With `alpha=False` the fourth of four channels is a colour like the others.
    """

    fill: Fill = params.custom(_read_fill, default=0)
    value_range: Param[Sequence[float] | None, tuple[float, float] | None] = params.span(
        default=None, pair_only=True
    )
    channels: int | None = params.number(default=None, low=1, whole=True)
    alpha: bool = params.flag(default=True, kw_only=True)

    def _validate(self) -> None:
        if self.value_range and self.value_range[0] == self.value_range[1]:
            raise ValueError(f"value_range {self.value_range} is empty. Give (black, white).")


class Video(Image):
    """Frames `[T,H,W,C]` that share one draw. Masks and heatmaps carry the same leading axis."""


class Volume(Image):
    """Slices `[D,H,W,C]` that share one draw. Masks and heatmaps carry the same leading axis."""


class Mask(Target):
    """Class or instance ids, `[H,W]` or `[H,W,C]`: never interpolated, and padded with `fill`."""

    fill: Fill = params.custom(_read_fill, default=0)


class Heatmap(Target):
    """Depth, density or soft labels: moved like the picture, but never recoloured."""

    fill: Fill = params.custom(_read_fill, default=0)


class Boxes(Target):
    """Boxes `[N,4]`, or one box `[4]`: moved, clipped, and dropped when gone.

    A box is gone when less than `min_visibility` of its area is left, or a side is shorter than
    `min_size` output pixels, or it covers fewer than `min_area`. With `rule="ellipse"` a box that
    is turned or bent encloses the ellipse inside it instead of its corners, which is tighter for
    rounded objects.
    """

    format: str = params.choice(BOX_FORMATS)
    min_visibility: float = params.number(default=0, low=0, high=1)
    min_size: float = params.number(default=0, low=0)
    min_area: float = params.number(default=0, low=0, kw_only=True)
    rule: str = params.choice(("corners", "ellipse"), default="corners", kw_only=True)


class PerBox(Target):
    """One row for each box, of any dtype. Rows follow their boxes and values stay exact."""


class InstanceMasks(Target):
    """One mask for each box, `[N,H,W]`."""


class Keypoints(Target):
    """Points `[K,2]`, `[K,3]` with a visibility last, or `[N,K,...]` with one set for each box.

    Rows stay; the visibility of a point that leaves the picture becomes 0. The rows of each of
    `flip_pairs` change places when the picture ends up mirrored.
    """

    flip_pairs: Param[Sequence[Sequence[int]], tuple[tuple[int, int], ...]] = params.custom(
        _read_pairs, default=()
    )
    format: str = params.choice(("xy", "yx", "rel_xy", "rel_yx"), default="xy", kw_only=True)


class Label(Target):
    """The class of a whole picture, as an integer or one-hot. Only mixing changes it."""


TARGETS = (
    Keep, Image, Video, Volume, Mask, Heatmap, Boxes, PerBox, InstanceMasks, Keypoints, Label,
)  # fmt: skip
