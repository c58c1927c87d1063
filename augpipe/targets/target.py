"""The base of every kind of target."""

from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from augpipe.core.buffers import Array
from augpipe.core.frozen import arguments
from augpipe.core.spec import Field, Shape, Spec
from augpipe.core.steps import Step
from augpipe.core.target import Declaration, Event
from augpipe.render.style import Style
from augpipe.targets.track import Track

KINDS: dict[str, type["Target"]] = {}
"""Every class of target, by its `saved_name`."""

_ANSWERS = {
    Event.REFRAME: "move",
    Event.KEEP_ROWS: "move",
    Event.MOVE: "move",
    Event.DISTORT: "distort",
    Event.RESLICE: "reslice",
    Event.SHIFT_DEPTH: "reslice",
    Event.ROTATE_DEPTH: "reslice",
    Event.BLEND: "merge",
    Event.PASTE: "merge",
}


class Place(NamedTuple):
    """Where a field is in the sample, for `describe_field`."""

    position: int
    shape: Shape
    """Its shape, with the batch's axis."""
    owner: Callable[[], int]
    """Returns the position of the nearest field that owns rows, or raises."""
    has_owners: bool


class Target(Declaration):
    """The base of everything that `targets=` can hold."""

    saved_name: ClassVar[str] = ""
    """Its name in JSON. For a user's class it starts with the module. Private bases have none."""
    is_builtin: ClassVar[bool] = True
    enters_python: ClassVar[bool] = True
    """False if the field stays in TensorFlow's graph, and never enters Python."""
    is_added: ClassVar[bool] = False
    """Whether the pipeline makes the field if the sample lacks it."""
    is_exportable: ClassVar[bool] = False
    """Whether `to_tf` supports it."""
    _list_dtype: ClassVar[type[np.generic] | None] = None
    """The dtype that it gets if it comes as a Python list."""

    def __init_subclass__(
        cls, builtin: bool = False, hidden: bool = False, init: bool = True
    ) -> None:
        """Register the class: as a user's unless `builtin`, and for JSON unless `hidden`."""
        super().__init_subclass__(init)
        if builtin:
            cls.saved_name = cls.__name__
        elif cls.saved_name:
            cls.is_builtin, cls.saved_name = False, f"{cls.__module__}.{cls.__qualname__}"
        if cls.saved_name and not hidden:
            KINDS[cls.saved_name] = cls

    @property
    def track_class(self) -> type[Track]:
        return Track

    @property
    def empty_tail(self) -> tuple[int, ...]:
        """The inner axes that an empty list stands for."""
        return ()

    def describe_field(
        self, field: Field, shape: Shape, spec: Spec, place: Place
    ) -> tuple[Field, Spec]:
        """Check one sample's `shape`. Returns the field, and `spec` with what the field adds."""
        raise NotImplementedError

    def track_opener(self) -> type[Track]:
        """The class that opens its values, which may wrap `track_class`."""
        return self.track_class

    def render_style(self, field: Field, fused: bool) -> Style:
        """How its pixels are resampled."""
        return Style(field.name, fused, flat=not field.tail)

    def assumed_shape(self, dtype: np.dtype, spec: Spec) -> Shape:
        """The shape assumed for a tensor of unknown rank. The real one is checked when it runs."""
        raise ValueError(
            "its rank is unknown. State it first, as in tf.ensure_shape(x, [None, None, 1]), "
            "or pass the encoded file and use ap.Decode()."
        )

    def from_list(self, value: Sequence[ArrayLike]) -> Array:
        return np.asarray(value, self._list_dtype)

    def accepts(self, array: Array) -> bool:
        """Whether `array` holds what this target takes: numbers, or the bytes of files."""
        kind = array.dtype.kind
        return kind != "U" and (kind != "O" or isinstance(array.flat[0], bytes))

    def is_single_object(self, shape: Shape) -> bool:
        """Whether one sample of `shape` is a single object, and not rows of them."""
        return False

    def check_event(self, event: Event, field: Field, spec: Spec) -> None:
        answer = _ANSWERS[event]
        if getattr(self.track_class, answer) is getattr(Track, answer):
            raise ValueError(f"{type(self).__name__} cannot follow {event.value}.")

    def with_arguments(self, **changes: object) -> Self:
        """A copy with other parameters, which are checked as in the constructor."""
        return type(self)(**arguments(self) | changes)

    def invert_value(
        self, value: ArrayLike, steps: Sequence[Step], extent: tuple[int, ...]
    ) -> Array:
        """For `Trace.invert`: one prediction on an image of `extent`, after `steps`."""
        raise TypeError(
            "invert: the target must be a Mask, Heatmap, InstanceMasks, Image, Boxes or "
            f"Keypoints, got {self!r}."
        )

    def for_tta(self) -> "Target":
        """The target that each view's prediction is mapped back as."""
        raise TypeError(f"tta: the target must be a Mask, Heatmap, Label or Boxes, got {self!r}.")

    def stand_in(self, size: tuple[int, int]) -> ArrayLike:
        """A made-up label of an ellipse in the center, for previews of unlabeled images."""
        return 0


def central_ellipse(size: tuple[int, int]) -> Array:
    y, x = (np.indices(size) + 0.5) / np.reshape(size, (2, 1, 1)) - 0.5
    return np.hypot(x, y) < 0.25
