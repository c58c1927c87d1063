"""What the transforms of volumes share. Sizes are (depth, height, width), axes 0, 1 and 2."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar, Literal, TypeAlias, cast

import numpy as np

from augpipe.core import matrix as mx
from augpipe.core import params
from augpipe.core.limits import check_growth
from augpipe.core.params import Border, Param
from augpipe.core.spec import Shape, Spec
from augpipe.core.steps import Frames, Placement, Step, Warp
from augpipe.core.target import Event
from augpipe.core.view import View
from augpipe.core.volume_steps import require_depth
from augpipe.engine.transform import Transform
from augpipe.render.opencv.stacks import folded

Size3D: TypeAlias = Param[int | Sequence[int], tuple[int, int, int]]
Axes: TypeAlias = Param[int | Sequence[int], tuple[int, ...]]
Interpolation3D: TypeAlias = Literal["linear", "nearest"]


class Volumetric(Transform):
    uses_rng = False
    geometry_events: ClassVar[Sequence[Event]] = (Event.MOVE, Event.RESLICE, Event.SHIFT_DEPTH)

    def _output_extent(self, extent: Shape) -> Shape:
        return extent

    def extent_after(self, view: View) -> tuple[int, ...]:
        """The output's size. In `draw`, every side is known."""
        return cast(tuple[int, ...], self._output_extent(extent_of(view)))

    def output_spec(self, spec: Spec) -> Spec:
        require_depth(spec)
        depth, height, width = self._output_extent((*spec.frames, *spec.size))
        return replace(spec, frames=(depth,), size=(height, width), resliced_by=type(self).__name__)


def extent_of(view: View) -> tuple[int, int, int]:
    return (view.depth, *view.size)  # type: ignore[return-value]


def block(
    extent: Sequence[int], starts: Sequence[int], size: Sequence[int], border: Border = "constant"
) -> list[Step]:
    """The steps that crop the block of `size` at `starts`. It may extend past the volume."""
    (z, y, x), (depth, height, width) = starts, size
    check_growth((*size, 1), (*extent, 1))
    within = Warp(mx.translation(-x, -y), (height, width), border=border)
    if not z and depth == extent[0]:
        return [within]
    across = Frames(folded(z, z + depth, extent[0], border), Placement(1, -z, border))
    return [within, across]


def stretched(
    extent: Sequence[int], size: Sequence[int], interpolation: Interpolation3D, antialias: bool
) -> list[Step]:
    """The steps that resize a volume of `extent`. The step that shrinks it comes first."""
    check_growth((*size, 1), (*extent, 1))
    (before, rows, columns), (after, height, width) = extent, size
    matrix = mx.scaling(width / columns, height / rows)
    within = Warp(matrix, (height, width), interpolation=interpolation, antialias=antialias)
    if before == after:
        return [within]
    centers = (2 * np.arange(after) + 1) * before / (2 * after) - 0.5
    indices = np.floor(centers + 0.5) if interpolation == "nearest" else centers.clip(0, before - 1)
    across = Frames(indices, Placement(after / before, 0, "constant", interpolation, antialias))
    return [within, across] if height * width < rows * columns else [across, within]


def check_fits(size: Sequence[int], extent: Shape, remedy: str) -> None:
    for side, wanted in zip(extent, size, strict=True):
        if side and side < wanted:
            needs, given = ("x".join(map(str, sides)) for sides in (size, extent))
            raise ValueError(f"the crop needs {needs} voxels, but the volume is {given}. {remedy}")


def read_axes(value: object) -> tuple[int, ...]:
    given = value if params.is_sequence(value) else (value,)
    axes = tuple(params.read_number(axis, 0, 2, whole=True) for axis in given)
    if not axes or len(set(axes)) < len(axes):
        raise ValueError(f"must be different ones of 0 (depth), 1 and 2, got {value!r}.")
    return axes
