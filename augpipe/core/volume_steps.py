"""The steps that work on a volume as a whole. Points are (z, y, x); voxel `i` covers `[i, i+1)`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from augpipe.core import matrix as mx
from augpipe.core import params
from augpipe.core.buffers import Array
from augpipe.core.spec import Spec
from augpipe.core.splines import Spline
from augpipe.core.steps import Frames, Kernel, Step, SwapDepth, Warp

Spacing: TypeAlias = params.Param[Sequence[float], tuple[float, float, float]]


@dataclass(repr=False, eq=False)
class Warp3D(Step):
    """Move a volume by an affine 4x4 `matrix`, which sends a point to its place in the output."""

    matrix: Array
    extent: tuple[int, ...]
    interpolation: str = "linear"
    border: str = "constant"
    antialias: bool = True

    @property
    def mirrors(self) -> bool:
        return bool(np.linalg.det(self.matrix) < 0)

    @property
    def is_lossless(self) -> bool:
        """Whether every voxel lands on a voxel."""
        return all(
            sorted(map(abs, row[:3])) == [0, 0, 1] and row[3] % 1 == 0
            for row in self.matrix[:3].tolist()
        )

    def extent_after(self, extent: tuple[int, ...]) -> tuple[int, ...]:
        return self.extent


@dataclass(repr=False, eq=False)
class Displace3D(Step):
    """Distort a volume: the output at `p` shows the input at `p + spline.at(p)`."""

    spline: Spline
    interpolation: str = "linear"
    border: str = "constant"

    def extent_after(self, extent: tuple[int, ...]) -> tuple[int, ...]:
        return extent

    def __repr__(self) -> str:
        return f"Displace3D(<{'x'.join(map(str, self.spline.knots.shape[:3]))} knots>)"


class VolumeKernel(Kernel):
    """A `Kernel` whose function gets all the slices at once, as `[D,H,W,C]`."""


class Windowing(Kernel):
    """Map each image's raw values from `low`..`high` to 0..1, with a pair for each channel."""

    def __init__(self, low: tuple[float, ...], high: tuple[float, ...]) -> None:
        self.low, self.high = low, high


def as_warp3d(step: Step, extent: Sequence[int]) -> Warp3D | None:
    """`step` on a volume of `extent`, if it is an affine map."""
    if isinstance(step, Warp3D):
        return step
    matrix = np.eye(4)
    if isinstance(step, Warp):
        a, b, c, d, e, f, g, h, i = step.matrix
        if g or h or i != 1:
            return None
        matrix[1:3, 1:] = (e, d, f), (b, a, c)
        interpolation = "linear" if mx.is_lossless(step.matrix) else step.interpolation
        return Warp3D(matrix, (extent[0], *step.size), interpolation, step.border, step.antialias)
    if isinstance(step, SwapDepth):
        matrix[[0, step.axis]] = matrix[[step.axis, 0]]
        return Warp3D(matrix, step.extent_after(tuple(extent)))
    if isinstance(step, Frames) and (place := step.placement):
        matrix[0, 0], matrix[0, 3] = place.scale, place.shift
        after = step.extent_after(tuple(extent))
        return Warp3D(matrix, after, place.interpolation, place.border, place.antialias)
    return None


def read_spacing(value: object) -> tuple[float, ...]:
    if not params.is_sequence(value) or len(value) != 3:
        raise ValueError(f"must be a voxel's sides along axes 0, 1 and 2, got {value!r}.")
    return tuple(params.read_number(side, 1e-6, 1e6) for side in value)


def require_depth(spec: Spec) -> None:
    if not spec.frames:
        raise ValueError(
            "it needs frames or slices, but got a still image or a batch of them. Declare the "
            "leading axis: ap.Compose([...], targets=ap.Video()), or ap.Volume()."
        )


def rotation(degrees: Iterable[float]) -> Array:
    """The 3x3 matrix of rotations about axes 0, 1 and 2, in that order. Right angles are exact."""
    total = np.eye(3)
    for axis, angle in enumerate(degrees):
        cos, sin, *_ = mx.rotation(angle)
        rotation, b, c = np.eye(3), (axis + 1) % 3, (axis + 2) % 3
        rotation[b, b], rotation[b, c], rotation[c, b], rotation[c, c] = cos, -sin, sin, cos
        total = rotation @ total
    return total


def about_center(
    linear: Array, shift: Array, extent: Sequence[int], out: Sequence[int], spacing: Sequence[float]
) -> Array:
    """The 4x4 matrix of `linear` about the center, for voxels of `spacing`, and then of `shift`."""
    matrix, sides = np.eye(4), np.array(spacing)
    matrix[:3, :3] = linear * (sides / sides[:, None])
    matrix[:3, 3] = np.divide(out, 2) + shift - matrix[:3, :3] @ np.divide(extent, 2)
    return matrix
