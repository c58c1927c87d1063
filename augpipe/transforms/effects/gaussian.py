"""Gaussian blur and noise."""

import numpy as np

from augpipe.core import columns, params
from augpipe.core.base_transform import Drawn
from augpipe.core.params import Rng, Span
from augpipe.core.spec import Spec
from augpipe.core.steps import OWN_RANGE, Kernel
from augpipe.core.view import View
from augpipe.core.volume_steps import Spacing, VolumeKernel, read_spacing, require_depth
from augpipe.engine.transform import Photometric, Transform
from augpipe.render.opencv.filters import gaussian_blur
from augpipe.render.opencv.noise import add_gaussian
from augpipe.transforms.clips.kernels.scanner import blur


class GaussianBlur(Transform):
    """Blur with a Gaussian kernel of random width.

    Args:
        sigma: Standard deviation in pixels, or in the units of `spacing`. A range to draw from, or
            a fixed number.
        size: Side of the kernel in pixels, odd. None reaches out to 3 sigma.
        depth: Whether to blur a volume across its slices too.
        spacing: With `depth`, the voxel size along (depth, height, width).
        per_axis: With `depth`, whether each axis draws its own `sigma`.
        p: Probability of applying the transform.

    Example: `GaussianBlur(sigma=(1, 3))`
    """

    sigma: Span = params.span(default=(0.1, 2), low=0, high=1000, kw_only=True)
    size: int | None = params.number(default=None, low=1, high=9999, whole=True, kw_only=True)
    depth: bool = params.flag(default=False, kw_only=True)
    spacing: Spacing = params.custom(read_spacing, default=(1, 1, 1), kw_only=True)
    per_axis: bool = params.flag(default=False, kw_only=True)

    geometric = False
    uses_rng = False
    draws_columns = True

    def _validate(self) -> None:
        if self.size and not self.size % 2:
            raise ValueError(f"size must be odd, or the image would shift. Got {self.size}.")
        if self.spacing != (1, 1, 1) and not self.depth:
            raise ValueError("spacing is for a blur in three dimensions. Pass depth=True as well.")
        if self.per_axis and not self.depth:
            raise ValueError("per_axis is for a blur in three dimensions. Pass depth=True as well.")
        if self.sigma[1] > 1000 * min(self.spacing):
            raise ValueError(f"sigma is more than 1000 voxels of the spacing {self.spacing}.")

    def output_spec(self, spec: Spec) -> Spec:
        if self.depth:
            require_depth(spec)
        return spec

    def draw(self, rng: Rng, view: View) -> Drawn:
        sigma = params.uniform(rng, self.sigma)
        if self.depth:
            spacing: tuple[float, ...] = self.spacing
            if self.per_axis:
                # A sigma of 1 on voxels that are smaller by each axis's own sigma.
                sigmas = sigma, params.uniform(rng, self.sigma), params.uniform(rng, self.sigma)
                pairs = zip(spacing, sigmas, strict=True)
                sigma, spacing = 1, tuple(side / columns.most(own, 1e-6) for side, own in pairs)
            return VolumeKernel(blur, OWN_RANGE, sigma=sigma, size=self.size, spacing=spacing)
        return Kernel(gaussian_blur, takes=OWN_RANGE, sigma=sigma, size=self.size)


class GaussianNoise(Photometric):
    """Add random Gaussian noise to every pixel.

    Args:
        std: Standard deviation, as a fraction of the value range: 0.1 is 25.5 levels of uint8. A
            range to draw from, or a fixed number.
        mean: Mean, as a fraction of the value range. A range to draw from, or a fixed number.
        per_channel: Whether each channel of a pixel gets its own noise.
        p: Probability of applying the transform.

    Example: `GaussianNoise(0.1)`
    """

    std: Span = params.span(low=0, high=10)
    mean: Span = params.span(default=0, low=-1, high=1, kw_only=True)
    per_channel: bool = params.flag(default=True, kw_only=True)

    def draw(self, rng: Rng, view: View) -> Drawn:
        return Kernel(
            add_gaussian,
            takes=(np.uint8, np.float32),
            seed=params.new_seed(rng),
            std=params.uniform(rng, self.std),
            mean=params.uniform(rng, self.mean),
            per_channel=self.per_channel,
        )
