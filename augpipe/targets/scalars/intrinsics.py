"""A pinhole camera's matrix, which takes a point in space to its place in the image."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from augpipe.core.buffers import Array
from augpipe.core.columns import Rows
from augpipe.core.errors import located
from augpipe.core.spec import Field, Shape, Spec
from augpipe.core.steps import Frames, Step, Warp
from augpipe.core.target import Event, Output, ScalarKind
from augpipe.targets.objects.predictions import as_prediction
from augpipe.targets.target import Place, Target
from augpipe.targets.track import Extent, Inlet, Kept, Outlet, Sketch, Track, Values

_REFUSALS = {
    Event.DISTORT: "no pinhole camera takes a distorted image. Leave this transform out.",
    Event.ROTATE_DEPTH: "video frames cannot be rotated like a volume's depth. Leave this out.",
    Event.BLEND: "a blend of samples has several cameras. Leave the mixing out.",
    Event.PASTE: "an image pasted from several samples has several cameras. Leave the mixing out.",
}
_CROSS = np.array([(-1, 0), (1, 0), (0, 0), (0, -1), (0, 1), (0, 0)])


class IntrinsicsTrack(Track):
    def __init__(self, inlet: Inlet, values: Values, extent: Extent) -> None:
        self.field = inlet.field
        self.given = list(values)
        for row, value in enumerate(self.given):
            try:
                _check(value)
            except ValueError as error:
                raise located(error, self.field.name, row=row) from None
        self.moves = np.tile(np.eye(3), (len(values), 1, 1))
        """The matrix of each sample's image so far."""

    def move(self, step: Warp, rows: Rows) -> None:
        self.moves[rows] = _as_arrays(step) @ self.moves[rows]

    def reslice(self, step: Step, row: int) -> None:
        """Do nothing: one camera applies to every frame."""
        if not isinstance(step, Frames) or self.given[row].ndim > 2:
            raise self._refusal(step)

    def take(self, rows: Sequence[int], extent: Extent) -> Self:
        twin = copy.copy(self)
        twin.given, twin.moves = [self.given[row] for row in rows], self.moves[list(rows)]
        return twin

    def close(self, outlet: Outlet, extent: Extent, kept: Kept | None) -> Output:
        results = [self._result(row).astype(self.field.dtype) for row in range(len(self.given))]
        if not outlet.batched:
            return results[0]
        return results if outlet.ragged else np.stack(results)

    def sketch(self, row: int, size: tuple[int, int]) -> Sketch:
        """A cross where the optical axis meets the image."""
        x, y, depth = self._result(row)[..., 2].reshape(-1, 3).T
        centers = np.stack([x, y], axis=-1)[depth > 0] / depth[depth > 0, None]
        return Sketch(outlines=centers[:, None] + _CROSS * max(size) / 30)

    def _result(self, row: int) -> Array:
        return self.moves[row] @ self.given[row]


class Intrinsics(Target, ScalarKind, builtin=True):
    """A camera matrix `[3,3]` in pixels, which is multiplied from the left by the image's warp.

    So it still projects each point in space onto the pixel that shows it. A flip makes a focal
    length negative, and a rotation fills the matrix. It may also be a projection `[3,4]`, or one
    for each of several images, `[N,3,3]`. Elastic and other distortions, and mixing, raise an
    error.
    """

    track_class = IntrinsicsTrack
    _list_dtype = np.float32

    def describe_field(
        self, field: Field, shape: Shape, spec: Spec, place: Place
    ) -> tuple[Field, Spec]:
        _check_layout(shape, field.dtype)
        return replace(field, tail=shape), spec

    def check_event(self, event: Event, field: Field, spec: Spec) -> None:
        if event in _REFUSALS:
            raise ValueError(f"Intrinsics cannot follow, since {_REFUSALS[event]}")
        if event is Event.RESLICE and len(field.tail) > 2:
            raise ValueError(
                "a camera for each frame cannot follow a change of frames. Give one [3,3] matrix "
                "for the clip, or choose the frames before the pipeline."
            )

    def invert_value(
        self, value: ArrayLike, steps: Sequence[Step], extent: tuple[int, ...]
    ) -> Array:
        result = value = as_prediction(value)
        _check(value)
        for step in steps:
            if isinstance(step, Warp):
                result = _as_arrays(step) @ result
            elif not isinstance(step, Frames) or value.ndim > 2:
                raise ValueError(f"Intrinsics cannot follow a {type(step).__name__}.")
        return result.astype(value.dtype)

    def stand_in(self, size: tuple[int, int]) -> Array | int:
        focal = max(size)
        return np.array([[focal, 0, size[1] / 2], [0, focal, size[0] / 2], [0, 0, 1]], np.float32)


def _as_arrays(step: Warp) -> Array:
    """`[3,3]`, or `[rows,3,3]` for a step that holds columns."""
    entries = np.stack(np.broadcast_arrays(*step.matrix), axis=-1)
    return entries.reshape(*entries.shape[:-1], 3, 3)


def _check_layout(shape: Shape, dtype: np.dtype) -> None:
    if len(shape) not in (2, 3) or shape[-2] not in (3, None) or shape[-1] not in (3, 4, None):
        raise ValueError(
            f"Intrinsics must be [3,3], got shape {shape}. "
            "Write it as [[fx, 0, cx], [0, fy, cy], [0, 0, 1]]."
        )
    if dtype.kind != "f":
        raise ValueError(
            f"Intrinsics cannot be {dtype}, since a resize makes fractions. Cast it to float32."
        )


def _check(cameras: Array) -> None:
    _check_layout(cameras.shape, cameras.dtype)
    for (_, _, cx, *_), (_, _, cy, *_), (x, y, *_) in cameras.reshape(
        -1, *cameras.shape[-2:]
    ).tolist():
        if cx == cy == 0 and min(x, y) > 1:
            raise ValueError(
                "the principal point is in the last row, as MATLAB writes it. Transpose the matrix."
            )
