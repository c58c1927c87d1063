"""What the rest of augpipe may know about a target. The kinds themselves are in `targets`."""

import enum
from fractions import Fraction
from typing import Any, ClassVar

from augpipe.core.frozen import Frozen


class Event(enum.Enum):
    """What a transform may do to a sample. Each field is asked, while planning, to follow."""

    REFRAME = "a crop, padding or a resize"
    KEEP_ROWS = "a warp that keeps each row level, and left on the left"
    MOVE = "a warp"
    BEND = "a displacement"
    RESLICE = "a change of frames"
    SHIFT_DEPTH = "a move along the depth"
    TURN_DEPTH = "a turn of the depth into the picture's plane"
    BLEND = "a blend of samples"
    PASTE = "pasting from other samples"


class Effect(enum.Enum):
    """A side effect that gives a wrong label unless the field's declaration says enough."""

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
    """The traits of a kind of target, which other packages go by instead of its class."""

    is_image: ClassVar[bool] = False
    """Whether colour steps apply to it."""
    has_pixels: ClassVar[bool] = False
    """Whether it has the picture's height and width."""
    has_frames: ClassVar[bool] = False
    """Whether it gives the sample a leading axis of frames or slices."""
    has_place: ClassVar[bool] = True
    """Whether it lies somewhere in the picture, so that geometry concerns it."""
    gives_boxes: ClassVar[bool] = False
    """Whether its rows are objects, which `view.boxes` shows and other fields can follow."""
    gives_mask: ClassVar[bool] = False
    """Whether `view.mask` can show it."""

    @property
    def size_ratio(self) -> Fraction | int:
        """Its height and width, as a multiple of the picture's."""
        return 1

    @property
    def has_alpha(self) -> bool:
        """Whether the fourth of four channels is alpha."""
        return False

    def check_event(self, event: Event, field: Any, spec: Any) -> None:
        """Raise ValueError, with the reason, if `field` could not follow `event`."""
        raise NotImplementedError

    def objections(self, field: Any) -> dict[Effect, str]:
        """The effects that `field` refuses, each with the reason and what to write."""
        return {}

    def after_decoding(self, field: Any, reader: Any) -> Any:
        """The field after `Decode` has opened it."""
        raise NotImplementedError

    def with_format(self, field: Any, format: str) -> Any:
        """The field after `ConvertBoxes`."""
        raise ValueError("it holds no coordinates any more.")

    def after_padding(self, field: Any, vertices: int | None) -> Any:
        """The field after `PadBoxes` has fixed its rows."""
        return field

    def after_rasterizing(self, field: Any) -> Any:
        """The field after `Rasterize`."""
        return field
