"""The artefacts of MRI. They change images alone, and take black for no signal."""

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
    about_centre,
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
    """Shade a scan slowly from side to side, as an uneven coil does (Van Leemput et al. 1999).

    The values are multiplied by the exponential of a polynomial of `order`, in coordinates that run
    from -1 to 1. Each of its `coefficients` is drawn by itself, and with `per_channel` for each
    channel.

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
    """Add the noise of an MRI magnitude image (Gudbjartsson and Patz 1995), which lifts the dark.

    Normal noise is added to the real and to the imaginary part of the signal. Its `std` is a share
    of the value range. It takes a picture as well as a volume.

    Example: `RicianNoise(0.1)`
    """

    std: Span = params.span(default=(0, 0.05), low=0, high=10)

    def draw(self, rng: Rng, view: View) -> Drawn:
        return Kernel(scanner.rician, seed=params.new_seed(rng), std=params.uniform(rng, self.std))


class GibbsRinging(_OfVolume):
    """Make edges ring: cut off the outer `truncate` share of k-space along each of `axes`.

    Example: `GibbsRinging((0.6, 0.8))`
    """

    truncate: Span = params.span(default=(0.2, 0.7), low=0, high=1)
    axes: Axes = params.custom(read_axes, default=(0, 1, 2))

    uses_rng = False

    def draw(self, rng: Rng, view: View) -> Drawn:
        share = params.uniform(rng, self.truncate)
        return VolumeKernel(scanner.truncate, share=share, axes=self.axes)


class Ghosting(_OfVolume):
    """Repeat the anatomy faintly along one of `axes`, as breathing and the pulse do.

    Every `count`-th plane of k-space loses an `intensity` share, which puts the ghosts a `count`-th
    of the side apart. The central `keep` share of k-space is spared, and with it the contrast.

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
    """Lay stripes over a scan, as `count` stray points in k-space do: the herringbone artefact.

    Each is `intensity` times as high as the centre of k-space, so its stripes swing by that many
    times the scan's mean.

    Example: `KSpaceSpike(intensity=(0.3, 0.6))`
    """

    count: WholeSpan = params.span(default=1, low=0, high=100, whole=True)
    intensity: Span = params.span(default=(0.1, 1), low=0, high=100)

    def draw(self, rng: Rng, view: View) -> Drawn:
        count, extent = params.between(rng, *self.count), extent_of(view)
        # The centre itself is no stripe.
        places = 1 + (rng.random(count) * (math.prod(extent) - 1)).astype(np.intp)
        return VolumeKernel(
            scanner.spike,
            waves=np.transpose(np.unravel_index(places % math.prod(extent), extent)),
            phases=rng.uniform(0, 2 * np.pi, count),
            intensity=params.uniform(rng, self.intensity),
        )


class MotionArtifact(_OfVolume):
    """Let the patient move `count` times while k-space is being filled (Shaw et al. 2019).

    Each pose is turned by `rotate` degrees about each axis, and shifted along each by `translate`
    voxels, or units of `spacing`. K-space is filled along one of `axes`. Its centre sees the pose
    of the input, so the anatomy stays on its mask.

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
        turn, shift = rotation(rng.uniform(*self.rotate, 3)), rng.uniform(*self.translate, 3)
        last = [side - 1 for side in extent]
        return np.linalg.inv(about_centre(turn, shift / self.spacing, last, last, self.spacing))[:3]


class Anisotropy(Transform):
    """Make the slices along one of `axes` `factor` times as thick, and interpolate them back.

    Clinical scans are often so (Billot et al. 2020). A thick slice is the mean of what it covers,
    or with `average=False` the voxel at its centre. With `all_axes`, all of `axes` lose detail.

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
