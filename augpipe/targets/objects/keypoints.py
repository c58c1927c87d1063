"""Points, such as joints and landmarks."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from augpipe.core import params
from augpipe.core.buffers import Array
from augpipe.core.effects import effects_of_all
from augpipe.core.params import Param
from augpipe.core.spec import Dim, Field, Shape, Spec
from augpipe.core.steps import Step
from augpipe.core.target import Effect, Event, KeypointKind
from augpipe.targets.objects import keypoints_3d, per_frame
from augpipe.targets.objects.base import Coordinates, following, points_on_ellipse
from augpipe.targets.objects.keypoint_track import KeypointTrack
from augpipe.targets.objects.predictions import as_prediction, followed
from augpipe.targets.pixels.volume import Volume
from augpipe.targets.target import Place
from augpipe.targets.track import Track

COCO_FLIP_PAIRS = ((1, 2), (3, 4), (5, 6), (7, 8), (9, 10), (11, 12), (13, 14), (15, 16))
"""COCO's `flip_pairs`: the eyes, ears, shoulders, elbows, wrists, hips, knees and ankles."""

Pairs: TypeAlias = Param[Sequence[Sequence[int]] | None, tuple[tuple[int, int], ...] | None]


def read_pairs(value: object) -> tuple[tuple[int, ...], ...] | None:
    if value is None:
        return None
    if not params.is_sequence(value) or not all(
        params.is_sequence(pair) and len(pair) == 2 for pair in value
    ):
        raise ValueError(f"must be pairs of row numbers, such as [(1, 2), (3, 4)], got {value!r}.")
    pairs = tuple(tuple(params.read_number(row, 0, whole=True) for row in pair) for pair in value)
    for row, count in Counter(row for pair in pairs for row in pair).items():
        if count > 1:
            raise ValueError(f"names row {row} twice. A row has one mirror image.")
    return pairs


class Keypoints(Coordinates, KeypointKind, builtin=True):
    """Keypoints `[K,2]`, `[K,3]` with a visibility last, or `[N,K,...]` with a set for each box.

    Points keep their rows, and the visibility of one that leaves the image becomes 0. Without a
    visibility, a point becomes (-1, -1) if it would otherwise lie on padding, or under an erased or
    pasted region. A point that is NaN or (-1, -1) is missing, and stays as it is.

    Args:
        flip_pairs: Pairs of indices, such as the left and the right eye, that swap when the image
            is mirrored. `()` says that there are none. With None, a pipeline that may mirror two or
            more points raises an error.
        format: "xy" or "yx" in pixels, or "rel_xy" or "rel_yx" in fractions of the image's sides.
            In a volume, "xyz" takes `[K,3]`, or `[K,4]` with a visibility, and z runs along axis 0.
        per_frame: In a clip, points hold for every frame. With True they are `[T,K,...]` or
            `[T,N,K,...]`. False confirms that the first axis is not the frames.
    """

    flip_pairs: Pairs = params.custom(read_pairs, default=None)
    format: Literal["xy", "yx", "rel_xy", "rel_yx", "xyz"] = params.choice(
        default="xy", kw_only=True
    )
    per_frame: Literal[False, True] | None = params.choice(default=None, kw_only=True)

    plain_track = KeypointTrack

    @property
    def empty_tail(self) -> tuple[int, ...]:
        return (2,)

    @property
    def coordinate_format(self) -> str:
        return self.format

    @property
    def mirror_pairs(self) -> tuple[tuple[int, int], ...]:
        return self.flip_pairs or ()

    def _validate(self) -> None:
        if self.format == "xyz" and self.per_frame:
            raise ValueError("an 'xyz' point has its slice in z. Leave out per_frame.")

    @property
    def track_class(self) -> type[Track]:
        if self.format == "xyz":
            return keypoints_3d.Keypoint3DTrack
        return per_frame.FrameTrack if self.per_frame else KeypointTrack

    def describe_field(
        self, field: Field, shape: Shape, spec: Spec, place: Place
    ) -> tuple[Field, Spec]:
        if self.format == "xyz":
            return keypoints_3d.described(self, field, shape, spec), spec
        given, lead = shape, "T," if self.per_frame else ""
        shape = per_frame.of_one_frame(shape, spec) if self.per_frame else shape
        if len(shape) not in (2, 3) or shape[-1] not in (2, 3, None):
            framed = spec.frames and len(shape) == 4 and not lead
            raise ValueError(
                f"Keypoints must be [{lead}K,2], [{lead}K,3] or [{lead}N,K,2 or 3] "
                f"{'per clip' if lead else 'per image'}, got {given}."
                + (" If the first axis is the frames, pass per_frame=True." if framed else "")
            )
        self.check_dtype(self.format, field.dtype)
        self.check_pairs(shape[-2])
        if len(shape) == 2 or not place.has_owners:
            return replace(field, tail=shape), spec
        return following(field, shape, place), spec

    def check_pairs(self, count: Dim) -> None:
        for pair in self.flip_pairs or ():
            if count and max(pair) >= count:
                raise ValueError(
                    f"flip_pairs {pair} names row {max(pair)}, but there are {count} keypoints "
                    f"(rows 0 to {count - 1})."
                )

    def check_event(self, event: Event, field: Field, spec: Spec) -> None:
        if self.format == "xyz" and event not in (Event.BLEND, Event.PASTE):
            return
        sets = field.owner is None and len(field.tail) == 3
        if event is Event.RESLICE and sets and self.per_frame is None:
            raise ValueError(
                "keypoints with a set for each frame cannot follow a change of frames unless they "
                "are declared per_frame=True. If they hold for all frames, say per_frame=False."
            )
        in_volume = any(isinstance(other.target, Volume) for other in spec.fields)
        if event is Event.SHIFT_DEPTH and field.tail[-1] != 2 and in_volume and not self.per_frame:
            raise ValueError(
                "a keypoint's third column is its visibility, so a depth there would not follow. "
                "For (x, y, z) points declare ap.Keypoints(format='xyz'). Otherwise give (x, y) "
                "points that hold for every slice."
            )
        super().check_event(event, field, spec)

    def objections(self, field: Field) -> dict[Effect, str]:
        if self.flip_pairs is not None or field.tail[-2:-1] in ((), (0,), (1,)):
            return super().objections(field)
        return super().objections(field) | {
            Effect.MIRROR: "where left and right keypoints must be swapped. Give their rows, as "
            "in ap.Keypoints(flip_pairs=[(1, 2), (3, 4)]) or flip_pairs=ap.COCO_FLIP_PAIRS. If no "
            "keypoint has a side, write flip_pairs=()."
        }

    def invert_value(
        self, value: ArrayLike, steps: Sequence[Step], extent: tuple[int, ...]
    ) -> Array:
        field = Field("the prediction", self, np.dtype(np.float32), np.shape(value))
        field.allow(effects_of_all(steps, extent))
        if self.format == "xyz":
            return keypoints_3d.undone(self, value, steps, extent)
        if self.per_frame:
            return per_frame.undone(self, value, steps, extent)
        value = as_prediction(value)
        if not value.size:
            return value.reshape(0, 2) if value.ndim == 1 else value.copy()
        if value.shape[-1:] not in ((2,), (3,)):
            raise ValueError(f"Keypoints cannot have shape {value.shape}.")
        sets = value.reshape(-1, *np.atleast_2d(value).shape[-2:])
        track, extent = followed(KeypointTrack, self, sets, steps, extent)
        return track.result(extent).reshape(value.shape)

    def stand_in(self, size: tuple[int, int]) -> Array | int:
        count = max((row + 1 for pair in self.flip_pairs or () for row in pair), default=4)
        return points_on_ellipse(count, self.format, size)
