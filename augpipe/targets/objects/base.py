"""The base targets of the fields that have a row for each object."""

from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from augpipe.core.buffers import Array
from augpipe.core.spec import Field, Shape, Spec
from augpipe.core.target import Effect, Event
from augpipe.targets.target import Place, Target

if TYPE_CHECKING:
    from augpipe.targets.objects.object_track import ObjectTrack

UNLABELED_REPEATS = {
    Effect.REPEAT: 'and the repeated objects would have no labels. Use border="constant", which is '
    'the default, or border="replicate".'
}


class RowTarget(Target):
    """A target whose values are rows. With `per_frame`, each frame of a clip has its own."""

    if TYPE_CHECKING:

        @property
        def per_frame(self) -> bool | None: ...

    plain_track: ClassVar["type[ObjectTrack]"]
    """With `per_frame=True`, the class of the track that holds the rows of all frames."""

    @property
    def has_frame_axis(self) -> bool:
        return bool(self.per_frame)


class Coordinates(RowTarget):
    """Positions in the image's plane, which apply to every frame of a clip."""

    _list_dtype = np.float32

    def check_dtype(self, format: str, dtype: np.dtype) -> None:
        if dtype.kind not in ("f" if format.startswith("rel_") else "fi"):
            raise ValueError(f"{format!r} coordinates cannot be {dtype}. Cast them to float32.")

    def check_event(self, event: Event, field: Field, spec: Spec) -> None:
        if event is Event.ROTATE_DEPTH:
            raise ValueError(
                "it mixes the depth with the image's plane, and boxes and keypoints have no "
                "depth. Declare (x, y, z) points as ap.Keypoints(format='xyz'), give objects as an "
                "ap.Mask(), or stay within the slices, as Rotate and QuarterTurn3D((1, 2)) do."
            )
        if event in (Event.BLEND, Event.PASTE) and field.owner is None:
            raise ValueError(
                "a mixed image holds the objects of several samples, but this field can hold "
                "only one object. Use [N,4] boxes, with [N,K,3] keypoints."
            )
        super().check_event(event, field, spec)

    def objections(self, field: Field) -> dict[Effect, str]:
        return UNLABELED_REPEATS


def points_on_ellipse(count: int, format: str, size: tuple[int, int]) -> Array:
    """`[1, count, 2]` points around the center of the image, as a made-up label."""
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    points = 0.5 + np.stack([np.sin(angles), -np.cos(angles)], axis=1) / 4
    points *= 1 if format.startswith("rel_") else size[::-1]
    return (points[:, ::-1] if format.endswith("yx") else points)[None].astype(np.float32)


def following(field: Field, shape: Shape, place: Place) -> Field:
    """`field` with a row for each object of the nearest owner."""
    if not shape:
        raise ValueError(
            "it is a scalar, so it cannot have a row for each box. Declare it ap.Keep()."
        )
    return replace(field, owner=place.owner(), rows=shape[0], tail=shape[1:])
