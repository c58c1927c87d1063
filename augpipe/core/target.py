"""The protocol between the engine and the targets, and the kinds that a target can be of.

There are four families: pixels, objects, points and scalars. Code outside `augpipe.targets` tests
for a kind with `isinstance`, and never for a class such as `Boxes`.
"""

from __future__ import annotations

import enum
from fractions import Fraction
from typing import TYPE_CHECKING, ClassVar, TypeAlias

import numpy as np

from augpipe.core.buffers import Array
from augpipe.core.frozen import Frozen
from augpipe.core.levels import Levels
from augpipe.core.reader import Reader

if TYPE_CHECKING:
    from augpipe.core.spec import Field, Shape, Spec


Output: TypeAlias = Array | list[Array]
"""A field as it leaves a pipeline. A ragged batch is a list."""


class Event(enum.Enum):
    """What a transform may do to a sample. Planning checks that each field can follow it."""

    REFRAME = "a crop, padding or a resize"
    KEEP_ROWS = "a warp that keeps rows horizontal and does not mirror them"
    MOVE = "a warp"
    DISTORT = "a displacement"
    RESLICE = "a change of frames"
    SHIFT_DEPTH = "a move along the depth"
    ROTATE_DEPTH = "a rotation of the depth into the image's plane"
    BLEND = "a blend of samples"
    PASTE = "pasting from other samples"


class Effect(enum.Enum):
    """A side effect that makes a label wrong, unless its target says how to handle it."""

    PAD = "it may pad the image"
    ERASE = "it erases masks"
    REPEAT = "its border may repeat the image"
    MIRROR = "it may mirror the image"


BORDER_EFFECTS = {
    "constant": (Effect.PAD,),
    "replicate": (),
    "wrap": (Effect.REPEAT,),
    "reflect": (Effect.REPEAT, Effect.MIRROR),
    "mirror": (Effect.REPEAT, Effect.MIRROR),
}
"""What happens where the output reaches outside the input."""


class Declaration(Frozen):
    """What planning may ask of any target. `targets.target.Target` adds what runs on values."""

    has_place: ClassVar[bool] = True
    """Whether geometric transforms change it."""
    yields_rows: ClassVar[bool] = False
    """Whether it follows the rows of the boxes beside it. Without boxes, it owns its rows."""
    vertex_padding: ClassVar[int | None] = None
    """The value that pads objects of different lengths, if they may differ."""
    opening_rank: ClassVar[int] = 2
    """Fields open in this order. The first decides whether this is a batch, and gives the size."""

    @property
    def size_ratio(self) -> Fraction | int:
        """Its height and width, as a multiple of the image's."""
        return 1

    @property
    def has_alpha(self) -> bool:
        """Whether the fourth of four channels is alpha."""
        return False

    @property
    def has_frame_axis(self) -> bool:
        """Whether it has an axis of frames before its rows, though it has no pixels."""
        return False

    @property
    def label_smoothing(self) -> float:
        """The fraction of a label's weight that is spread over all classes."""
        return 0

    @property
    def coordinate_format(self) -> str | None:
        """How its coordinates are written, such as "xyxy", if it has a choice."""
        return None

    @property
    def opening_order(self) -> tuple[int, bool]:
        """The sort key for opening. Scale 1 comes first, so that errors name the scaled fields."""
        return self.opening_rank, self.size_ratio != 1

    def check_event(self, event: Event, field: Field, spec: Spec) -> None:
        """Raise ValueError, with the reason, if `field` could not follow `event`."""

    def check_output_size(self, field: Field, size: Shape) -> None:
        """Raise if `field` could not be written out when the image ends at `size`."""

    def objections(self, field: Field) -> dict[Effect, str]:
        """The effects that `field` does not allow, each with the reason and the fix."""
        return {}

    def after_decoding(self, field: Field, reader: Reader) -> Field:
        """The field after `Decode` has opened it."""
        raise NotImplementedError

    def after_rasterizing(self, field: Field) -> Field:
        """The field after `Rasterize`."""
        return field

    def after_mixing(self, field: Field, counts: set[int | None]) -> Field:
        """The field in a pipeline whose mixing transforms have these `num_classes`."""
        return field

    def as_output(self, field: Field, spec: Spec) -> Field:
        """The field as it leaves a pipeline that ends at `spec`."""
        return field

    def padded_alike(self, batches: list[Output]) -> list[Output]:
        """The outputs of several batches, padded so that they can be joined into one."""
        return batches


class PixelKind(Declaration):
    """Has the image's height and width."""

    @property
    def padding_value(self) -> float | tuple[float, ...]:
        """The value of padding: a number, or one for each channel."""
        return 0

    def levels_for(self, dtype: np.dtype) -> Levels:
        """Its fill, and for an image its black and white, when it is held as `dtype`."""
        fill = self.padding_value
        return Levels(dtype, fill if isinstance(fill, tuple) else (fill,))


class PlaneKind(PixelKind):
    """Pixels with one plane for the whole sample. They give its size, and may come as a file."""

    opening_rank = 1


class ImageKind(PlaneKind):
    """Pixels that color transforms apply to."""

    opening_rank = 0

    if TYPE_CHECKING:

        @property
        def orient(self) -> bool | None: ...


class ClipKind(ImageKind):
    """An image that gives the sample a leading axis of frames or slices."""


class MaskKind(Declaration):
    """Marks regions, which `view.mask` shows."""

    @property
    def ignored_value(self) -> float | tuple[float, ...] | None:
        """The value that stands for padding and not for a class, if one was declared."""
        return None


class ShapeKind(MaskKind):
    """Has the shape of each object, as `Boxes(rule="mask")` and `CopyPaste` need."""


class ObjectKind(Declaration):
    """Has a row for each object. `view.boxes` shows them, and other fields can follow them."""

    def with_format(self, field: Field, format: str, angle: str | None = None) -> Field:
        """The field after `ConvertBoxes`."""
        raise ValueError("it holds no coordinates any more.")

    def after_padding(self, field: Field, vertices: int | None) -> Field:
        """The field after `PadBoxes` has fixed its rows."""
        return field


class PointKind(Declaration):
    """Holds points that move with the image and are never clipped."""

    @property
    def mirror_pairs(self) -> tuple[tuple[int, int], ...]:
        """The pairs of rows that swap when the image is mirrored."""
        return ()


class KeypointKind(PointKind):
    """Points that are given as coordinates, each perhaps with a visibility."""


class ScalarKind(Declaration):
    """Describes the whole sample, so a list of its values is a dense batch."""


class LabelKind(ScalarKind):
    """The class of the sample, which mixing turns into weights."""


def sample_rank(target: Declaration | None, encoded: bool) -> int:
    """The most axes that one sample of a field of pixels has. With more, the field is a batch."""
    return 0 if encoded else 3 + isinstance(target, ClipKind)
