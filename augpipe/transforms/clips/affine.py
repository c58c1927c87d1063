"""Rotation, scaling and elastic distortion of a volume."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from augpipe.core import params
from augpipe.core.base_transform import Drawn
from augpipe.core.params import Border, Param, Rng, Span
from augpipe.core.spec import Shape, Spec
from augpipe.core.splines import random_spline
from augpipe.core.target import Event
from augpipe.core.view import View
from augpipe.core.volume_steps import (
    Displace3D,
    Spacing,
    Warp3D,
    about_center,
    read_spacing,
    rotation,
)
from augpipe.render.opencv.noise import normal
from augpipe.transforms.clips.volumetric import Interpolation3D, Volumetric, extent_of

_Ranges: TypeAlias = tuple[float, float] | tuple[tuple[float, float], ...]
Spans: TypeAlias = Param[float | Sequence[float | Sequence[float]], _Ranges]
"""One range, held as a pair, or three of them."""


def _one_or_three(span: Any) -> Callable[[object], _Ranges]:
    """A parser for one range of the kind that `span` declares, or for one range per axis."""
    read_one = span.metadata["rule"].read

    def read(value: object) -> _Ranges:
        if not params.is_sequence(value) or len(value) == 2:
            return read_one(value)
        if len(value) != 3:
            raise ValueError(f"must be one range, or one for each of three axes, got {value!r}.")
        return tuple(map(read_one, value))

    return read


def _three(spans: tuple[Any, ...]) -> tuple[tuple[float, float], ...]:
    return spans if len(spans) == 3 else (spans,) * 3


class _Resampling(Volumetric, init=False):
    interpolation: Interpolation3D = params.choice(default="linear", kw_only=True)
    border: Border = params.choice(default="constant", kw_only=True)

    geometry_events = (Event.ROTATE_DEPTH, *Volumetric.geometry_events)


class Affine3D(_Resampling):
    """Randomly scale and rotate a volume about its center, and then translate it.

    `rotate` and `translate` take one range, which each axis draws from independently, or three
    ranges for (depth, height, width). A number x means (-x, x).

    Args:
        rotate: Angle about each axis in degrees. The rotation about axis 0 is that of `Rotate`.
        scale: Zoom factor: one range (low, high) for a factor common to all axes, or three ranges.
        translate: Shift along each axis, as a fraction of the size.
        size: Size of the output, cut around the center: (depth, height, width) in voxels, or one
            int for all three. None keeps the size.
        spacing: Voxel size along (depth, height, width), so that a rotated sphere stays a sphere.
        interpolation: "linear" or "nearest". Masks use "nearest".
        border: Padding mode: "constant", "reflect", "mirror", "replicate" or "wrap".
        p: Probability of applying the transform.

    Example: `Affine3D(rotate=30, scale=(0.8, 1.2))`
    """

    rotate: Spans = params.custom(_one_or_three(params.span(around=0)), default=0)
    scale: Spans = params.custom(
        _one_or_three(params.span(low=1e-6, high=1e6, pair_only=True)), default=(1, 1)
    )
    translate: Spans = params.custom(_one_or_three(params.span(around=0)), default=0)
    size: Param[int | Sequence[int] | None, tuple[int, int, int] | None] = params.size(
        default=None, axes=3
    )
    spacing: Spacing = params.custom(read_spacing, default=(1, 1, 1))

    def _output_extent(self, extent: Shape) -> Shape:
        return self.size or extent

    def may_overhang(self, spec: Spec) -> bool:
        """No padding shows if the zoom, or a smaller `size`, covers the rotation and the shift."""
        extent = spec.extent
        angles, shifts = (
            np.abs(_three(each)).max(axis=1) for each in (self.rotate, self.translate)
        )
        if None in extent and (self.size or angles.any()):
            return True
        sides = np.array([side or 1 for side in extent], float)
        reach = (np.array(self.size or sides) + 2 * shifts * sides) * self.spacing
        if angles.any():
            rotated = [np.delete(angles, axis).any() for axis in range(3)]
            reach[rotated] = np.linalg.norm(reach[rotated])
        least = np.array(_three(self.scale))[:, 0]
        return bool((reach > least * sides * self.spacing + 1e-9).any())

    def draw(self, rng: Rng, view: View) -> Drawn:
        extent, size = extent_of(view), self.extent_after(view)
        zooms = _three(self.scale)[: 3 if len(self.scale) == 3 else 1]
        scales, degrees, fractions = (
            [params.uniform(rng, span) for span in spans]
            for spans in (zooms, _three(self.rotate), _three(self.translate))
        )
        shift = np.multiply(fractions, extent)
        matrix = about_center(rotation(degrees) * scales, shift, extent, size, self.spacing)
        return Warp3D(matrix, size, self.interpolation, self.border)

    def is_stochastic(self) -> bool:
        spans = (*_three(self.rotate), *_three(self.scale), *_three(self.translate))
        return (self.p > 0 and any(low != high for low, high in spans)) or super().is_stochastic()


class Elastic3D(_Resampling):
    """Apply a random elastic distortion to a volume.

    Tissue does not fold over while `alpha` stays below `sigma`.

    Args:
        alpha: Largest displacement, in voxels or the units of `spacing`. A range to draw from, or a
            fixed number.
        sigma: Smoothness of the displacement, in the same units: larger is smoother. A range to
            draw from, or a fixed number.
        interpolation: "linear" or "nearest". Masks use "nearest".
        border: Padding mode: "constant", "reflect", "mirror", "replicate" or "wrap".
        spacing: Voxel size along (depth, height, width), for example in millimeters.
        p: Probability of applying the transform.

    Example: `Elastic3D(alpha=4, sigma=6)`
    """

    alpha: Span = params.span(low=0, high=1e6)
    sigma: Span = params.span(low=0.1)
    spacing: Spacing = params.custom(read_spacing, default=(1, 1, 1), kw_only=True)

    uses_rng = True

    def may_overhang(self, spec: Spec) -> bool:
        return self.alpha[1] > 0

    def draw(self, rng: Rng, view: View) -> Drawn:
        alpha, sigma = params.uniform(rng, self.alpha), params.uniform(rng, self.sigma)
        spline = random_spline(
            partial(normal, params.new_seed(rng)), extent_of(view), sigma, alpha, self.spacing
        )
        return Displace3D(spline, self.interpolation, self.border)
