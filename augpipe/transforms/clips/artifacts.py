"""MRI artifacts. They change only images, and treat black as no signal."""

import math

import numpy as np

from augpipe.core import params
from augpipe.core.base_transform import Drawn
from augpipe.core.buffers import Array
from augpipe.core.params import Rng, Span, WholeSpan
from augpipe.core.spec import Spec
from augpipe.core.steps import OWN_RANGE, Kernel
from augpipe.core.view import View
from augpipe.core.volume_steps import (
    Spacing,
    VolumeKernel,
    about_center,
    read_spacing,
    require_depth,
    rotation,
)
from augpipe.engine.transform import Photometric, Transform
from augpipe.transforms.clips.kernels import scanner
from augpipe.transforms.clips.volumetric import Axes, extent_of, read_axes


def _one_of(rng: Rng, axes: tuple[int, ...]) -> int:
    return axes[params.between(rng, 0, len(axes) - 1)]


class _OfVolume(Photometric):
    def output_spec(self, spec: Spec) -> Spec:
        require_depth(spec)
        return spec


class BiasField(_OfVolume):
    """Multiply a scan by a smooth random field, as an uneven MRI coil does.

    The field is the exponential of a polynomial in coordinates from -1 to 1 (Van Leemput et al.
    1999).

    Args:
        coefficients: Each coefficient of the polynomial. A range to draw from; a number x means
            (-x, x).
        order: Degree of the polynomial.
        per_channel: Whether each channel draws its own field.
        p: Probability of applying the transform.

    Example: `BiasField(0.5)`
    """

    coefficients: Span = params.span(default=0.5, around=0, low=-100, high=100)
    order: int = params.number(default=3, low=0, high=8, whole=True)
    per_channel: bool = params.flag(default=False, kw_only=True)

    def draw(self, rng: Rng, view: View) -> Drawn:
        return VolumeKernel(
            scanner.bias_field,
            seed=params.new_seed(rng),
            ends=self.coefficients,
            order=self.order,
            per_channel=self.per_channel,
        )


class RicianNoise(Photometric):
    """Add the random noise of an MRI magnitude image, which brightens dark areas.

    Gaussian noise is added to the real and the imaginary part of the signal (Gudbjartsson and Patz
    1995). It takes an image or a volume.

    Args:
        std: Standard deviation, as a fraction of the value range. A range to draw from, or a fixed
            number.
        p: Probability of applying the transform.

    Example: `RicianNoise(0.1)`
    """

    std: Span = params.span(default=(0, 0.05), low=0, high=10)

    def draw(self, rng: Rng, view: View) -> Drawn:
        return Kernel(scanner.rician, seed=params.new_seed(rng), std=params.uniform(rng, self.std))


class GibbsRinging(_OfVolume):
    """Add ringing at the edges in a scan, by cutting off a random outer part of k-space.

    Args:
        truncate: Fraction of k-space to cut off along each axis. A range to draw from, or a fixed
            number.
        axes: Axes to cut along: 0 is the depth, 1 the height and 2 the width.
        p: Probability of applying the transform.

    Example: `GibbsRinging((0.6, 0.8))`
    """

    truncate: Span = params.span(default=(0.2, 0.7), low=0, high=1)
    axes: Axes = params.custom(read_axes, default=(0, 1, 2))

    uses_rng = False

    def draw(self, rng: Rng, view: View) -> Drawn:
        share = params.uniform(rng, self.truncate)
        return VolumeKernel(scanner.truncate, share=share, axes=self.axes)


class Ghosting(_OfVolume):
    """Add faint copies of the anatomy along a random axis, as breathing and the pulse do in MRI.

    Args:
        count: Every `count`-th plane of k-space is weakened, which puts the copies `1 / count` of
            the side apart. A range to draw from, or a fixed number.
        intensity: Fraction of the signal that those planes lose. A range to draw from, or a fixed
            number.
        axes: Axes to choose from: 0 is the depth, 1 the height and 2 the width.
        keep: Central fraction of k-space that is left unchanged, which keeps the contrast.
        p: Probability of applying the transform.

    Example: `Ghosting(count=(2, 4))`
    """

    count: WholeSpan = params.span(default=(4, 10), low=2, whole=True)
    intensity: Span = params.span(default=(0.5, 1), low=0, high=1)
    axes: Axes = params.custom(read_axes, default=(0, 1, 2))
    keep: float = params.number(default=0.02, low=0, high=1, kw_only=True)

    def draw(self, rng: Rng, view: View) -> Drawn:
        return VolumeKernel(
            scanner.ghost,
            axis=_one_of(rng, self.axes),
            count=params.between(rng, *self.count),
            intensity=params.uniform(rng, self.intensity),
            keep=self.keep,
        )


class KSpaceSpike(_OfVolume):
    """Add stripes to a scan, as spikes at random points of k-space do (herringbone artifact).

    Args:
        count: Number of spikes. A range to draw from, or a fixed number.
        intensity: Height of a spike relative to the center of k-space. The amplitude of its stripes
            is this times the scan's mean. A range to draw from, or a fixed number.
        p: Probability of applying the transform.

    Example: `KSpaceSpike(intensity=(0.3, 0.6))`
    """

    count: WholeSpan = params.span(default=1, low=0, high=100, whole=True)
    intensity: Span = params.span(default=(0.1, 1), low=0, high=100)

    def draw(self, rng: Rng, view: View) -> Drawn:
        count, extent = params.between(rng, *self.count), extent_of(view)
        # A spike at the center of k-space would make no stripes.
        places = 1 + (rng.random(count) * (math.prod(extent) - 1)).astype(np.intp)
        return VolumeKernel(
            scanner.spike,
            waves=np.transpose(np.unravel_index(places % math.prod(extent), extent)),
            phases=rng.uniform(0, 2 * np.pi, count),
            intensity=params.uniform(rng, self.intensity),
        )


class MotionArtifact(_OfVolume):
    """Simulate random movements of the patient while k-space is filled (Shaw et al. 2019).

    The center of k-space gets the pose of the input, so the anatomy stays aligned with its mask.

    Args:
        rotate: Angle about each axis, in degrees. A range to draw from; a number x means (-x, x).
        translate: Shift along each axis, in voxels or the units of `spacing`. A range to draw from;
            a number x means (-x, x).
        count: Number of movements. A range to draw from, or a fixed number.
        axes: K-space is filled along a random one of these: 0 is the depth, 1 the height and 2 the
            width.
        spacing: Voxel size along (depth, height, width), for example in millimeters.
        p: Probability of applying the transform.

    Example: `MotionArtifact(rotate=10, translate=4)`
    """

    rotate: Span = params.span(default=10, around=0)
    translate: Span = params.span(default=10, around=0)
    count: WholeSpan = params.span(default=2, low=0, high=100, whole=True)
    axes: Axes = params.custom(read_axes, default=(0, 1, 2), kw_only=True)
    spacing: Spacing = params.custom(read_spacing, default=(1, 1, 1), kw_only=True)

    def draw(self, rng: Rng, view: View) -> Drawn:
        count = params.between(rng, *self.count)
        times = (np.arange(count) + 1 + rng.uniform(-0.3, 0.3, count)) / (count + 1)
        poses = [self._pose(rng, extent_of(view)) for _ in range(count)]
        axis = _one_of(rng, self.axes)
        return VolumeKernel(scanner.move_during_scan, axis=axis, times=times, poses=poses)

    def _pose(self, rng: Rng, extent: tuple[int, ...]) -> Array:
        rotation_matrix, shift = (
            rotation(rng.uniform(*self.rotate, 3)),
            rng.uniform(*self.translate, 3),
        )
        last = [side - 1 for side in extent]
        return np.linalg.inv(
            about_center(rotation_matrix, shift / self.spacing, last, last, self.spacing)
        )[:3]


class Anisotropy(Transform):
    """Simulate thick slices along a random axis, and interpolate back to the original size.

    Clinical scans often have such slices (Billot et al. 2020).

    Args:
        factor: How many times as thick the slices become. A range to draw from, or a fixed number.
        axes: Axes to choose from: 0 is the depth, 1 the height and 2 the width.
        average: Whether a thick slice is the mean of its voxels. False takes the center voxel.
        all_axes: Whether all of `axes` lose detail. False chooses one at random.
        p: Probability of applying the transform.

    Example: `Anisotropy((3, 5))`
    """

    factor: Span = params.span(default=(1.5, 5), low=1)
    axes: Axes = params.custom(read_axes, default=(0, 1, 2))
    average: bool = params.flag(default=True, kw_only=True)
    all_axes: bool = params.flag(default=False, kw_only=True)

    geometric = False

    def output_spec(self, spec: Spec) -> Spec:
        require_depth(spec)
        return spec

    def draw(self, rng: Rng, view: View) -> Drawn:
        factor = params.uniform(rng, self.factor)
        axes = self.axes if self.all_axes else (_one_of(rng, self.axes),)
        return VolumeKernel(
            scanner.thicken, OWN_RANGE, axes=axes, factor=factor, average=self.average
        )
