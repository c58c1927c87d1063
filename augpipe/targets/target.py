"""The base of every kind of target."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from augpipe.core.buffers import Array
from augpipe.core.spec import Field, Shape, Spec
from augpipe.core.steps import Step
from augpipe.core.target import Declaration, Event
from augpipe.targets.track import Track

KINDS: dict[str, type["Target"]] = {}
"""Every kind, by the name that JSON gives it."""

_ANSWERS = {
    Event.REFRAME: "move",
    Event.KEEP_ROWS: "move",
    Event.MOVE: "move",
    Event.BEND: "bend",
    Event.RESLICE: "reslice",
    Event.SHIFT_DEPTH: "reslice",
    Event.TURN_DEPTH: "reslice",
    Event.BLEND: "merge",
    Event.PASTE: "merge",
}


class Place(NamedTuple):
    """What a field is told of its place in the sample, when its spec is worked out."""

    index: int  # type: ignore[assignment]
    shape: Shape
    """Its shape, with the batch's axis."""
    owner: Callable[[], int]
    """Gives the position of the nearest field that owns rows, or raises."""
    has_owners: bool


class Target(Declaration):
    """The base of everything that `targets=` can hold."""

    track_class: ClassVar[type[Track]] = Track
    enters_python: ClassVar[bool] = True
    """False if the field passes by without entering Python."""
    opening_rank: ClassVar[int] = 9
    """Fields open in this order. The first says whether this is a batch, and gives the size."""
    gives_size: ClassVar[bool] = False
    """Whether it is one plane of pixels, which may come as a file or a Pillow image."""
    is_class: ClassVar[bool] = False
    """Whether it is the sample's class, which mixing otherwise looks for by convention."""
    per_sample: ClassVar[bool] = False
    """Whether it describes the whole sample, so that a list of them is a dense batch."""
    gives_shape: ClassVar[bool] = False
    """Whether it knows the shapes of the objects that it follows, for `Boxes(rule="mask")`."""
    is_exportable: ClassVar[bool] = False
    """Whether `to_tf` takes it."""
    _list_dtype: ClassVar[Any] = None
    """The dtype that it gets if it comes as a Python list."""
    empty_tail: ClassVar[tuple[int, ...]] = ()
    """The inner axes that an empty list stands for."""
    takes_text: ClassVar[bool] = False
    yields_rows: ClassVar[bool] = False
    """Whether it owns its rows only where no boxes stand beside it."""
    is_uneven: ClassVar[bool] = False
    """Whether its objects may differ in length, in a ragged tensor or a list."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if cls.__module__.startswith("augpipe.") and "track_class" in vars(cls):
            KINDS[cls.__name__] = cls

    @property
    def has_frame_axis(self) -> bool:
        """Whether it has an axis of frames ahead of its rows, though it has no pixels."""
        return bool(getattr(self, "per_frame", False))

    @property
    def opening_order(self) -> tuple[int, bool]:
        """A field at scale 1 opens first, so that errors are about the scaled ones."""
        return self.opening_rank, self.size_ratio != 1

    def describe_field(
        self, field: Field, shape: Shape, spec: Spec, place: Place
    ) -> tuple[Field, Spec]:
        """Check one sample's `shape`. Gives the field, and `spec` with what this one adds to it."""
        raise NotImplementedError

    def track_opener(self) -> Any:
        """What makes its track."""
        return self.track_class

    def check_output_size(self, field: Field, size: Shape) -> None:
        """Refuse a size at which the pipeline ends, if `field` could not be written out at it."""

    def as_output(self, field: Field, spec: Spec) -> Field:
        """The field as it leaves a pipeline that ends at `spec`."""
        return field

    def assumed_shape(self, dtype: np.dtype, spec: Spec) -> Shape:
        """The shape taken for a tensor of unknown rank. The real one is checked when it runs."""
        raise ValueError(
            "its rank is unknown. State it first, as in tf.ensure_shape(x, [None, None, 1]), "
            "or pass the encoded file and use ap.Decode()."
        )

    def from_list(self, value: Any) -> Array:
        return np.asarray(value, self._list_dtype)

    def is_single_object(self, shape: Shape) -> bool:
        """Whether one sample of `shape` is a single object, and not rows of them."""
        return False

    def check_event(self, event: Event, field: Field, spec: Spec) -> None:
        answer = _ANSWERS[event]
        if getattr(self.track_class, answer) is getattr(Track, answer):
            raise ValueError(f"{type(self).__name__} cannot follow {event.value}.")

    def after_mixing(self, field: Field, counts: set[int | None]) -> Field:
        """The field in a pipeline whose mixing transforms have these `num_classes`."""
        return field

    def invert_value(self, value: Any, steps: Sequence[Step], extent: tuple[int, ...]) -> Array:
        """For `Trace.invert`: one prediction on a picture of `extent`, after `steps`."""
        raise TypeError(
            "invert: the target must be a Mask, Heatmap, InstanceMasks, Image, Boxes or "
            f"Keypoints, got {self!r}."
        )

    def for_tta(self) -> "Target":
        """The target that each view's prediction is mapped back as."""
        raise TypeError(f"tta: the target must be a Mask or a Heatmap, got {self!r}.")

    def from_views(self, predictions: Array, seen: Array) -> Array:
        """For `tta`: one prediction out of each view's, which counts as far as it has `seen`."""
        raise NotImplementedError

    def stand_in(self, size: tuple[int, int]) -> Any:
        """For previews of bare pictures: this kind's label of an ellipse in the middle."""
        return 0


def central_ellipse(size: tuple[int, int]) -> Array:
    y, x = (np.indices(size) + 0.5) / np.reshape(size, (2, 1, 1)) - 0.5
    return np.hypot(x, y) < 0.25
