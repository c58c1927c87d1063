"""Cutting training patches out of a scan."""

import math

from augpipe.core import params
from augpipe.core.base_transform import Drawn
from augpipe.core.params import Border, Numbers, Rng, Span
from augpipe.core.spec import Shape, Spec
from augpipe.core.view import View
from augpipe.transforms.clips.volumetric import (
    Interpolation3D,
    Size3D,
    Volumetric,
    block,
    check_fits,
    extent_of,
    stretched,
)
from augpipe.transforms.geometry.crop import may_lack
from augpipe.transforms.kernels.labeled import random_voxel, require_class_mask


class MaskCrop3D(Volumetric):
    """Crop a patch from a volume, centered on a random foreground voxel of the mask.

    Near an edge, the patch moves inward until it fits. Without foreground, its position is random.

    Args:
        size: (depth, height, width) in voxels, or one int for all three.
        foreground: Probability of centering on the foreground. Otherwise the position is random.
        ignore: Mask values that are background. The mask's `fill` always is.
        margin: Extra voxels on every side, padded where the scan ends. They let
            `Affine3D(size=size)` rotate the patch without showing its corners.
        pad_if_needed: Whether to center and pad a volume that is too small. False raises an error.
        per_class: Whether to draw a class first and then one of its voxels, as in nnU-Net. A small
            lesion is then at the center as often as a large organ.
        border: Padding mode: "constant", "reflect", "mirror", "replicate" or "wrap".
        p: Probability of applying the transform.

    Example: `MaskCrop3D((4, 24, 24))`
    """

    size: Size3D = params.size(axes=3)
    foreground: float = params.probability(default=1.0)
    ignore: Numbers = params.per_channel(default=(0,), kw_only=True)
    margin: Size3D = params.size(default=0, axes=3, low=0, kw_only=True)
    pad_if_needed: bool = params.flag(default=False, kw_only=True)
    border: Border = params.choice(default="constant", kw_only=True)
    per_class: bool = params.flag(default=False, kw_only=True)

    uses_rng = True

    def _output_extent(self, extent: Shape) -> Shape:
        if not self.pad_if_needed:
            check_fits(self.size, extent, "Pass pad_if_needed=True, or resize first.")
        return tuple(side + 2 * more for side, more in zip(self.size, self.margin, strict=True))

    def output_spec(self, spec: Spec) -> Spec:
        after = super().output_spec(spec)
        spec.require_mask()
        if self.per_class:
            require_class_mask(spec)
        return after

    def may_overhang(self, spec: Spec) -> bool:
        short = self.pad_if_needed and may_lack(self.size, spec.extent)
        return short or any(self.margin)

    def draw(self, rng: Rng, view: View) -> Drawn:
        extent, size = extent_of(view), self.extent_after(view)
        centered, seed = rng.random() < self.foreground, params.new_seed(rng)
        center = None
        if centered and (mask := view.mask) is not None:
            center = random_voxel(mask, view.background_values(self.ignore), seed, self.per_class)
        starts = []
        for axis, side in enumerate(self.size):
            spare = extent[axis] - side
            start = params.between(rng, 0, max(spare, 0))
            start = start if center is None else min(max(center[axis] - side // 2, 0), spare)
            starts.append((start if spare >= 0 else -(-spare // 2)) - self.margin[axis])
        return block(extent, starts, size, self.border)


class RandomResizedCrop3D(Volumetric):
    """Crop a block of random size, shape and position from a volume, and resize it.

    A side that does not fit is cut to the volume's, and the others grow to make up for it.

    Args:
        size: Output size: (depth, height, width) in voxels, or one int for all three.
        scale: Fraction of the voxels that the block holds. A range to draw from, or a fixed number.
        ratio: The block has the proportions of `size`, with each side multiplied by its own
            log-uniform ratio. A range to draw from, or a fixed number.
        interpolation: "linear" or "nearest". Masks use "nearest".
        antialias: Whether to average the voxels when shrinking, as in `Resize3D`.
        p: Probability of applying the transform.

    Example: `RandomResizedCrop3D((6, 24, 24), scale=(0.2, 1))`
    """

    size: Size3D = params.size(axes=3)
    scale: Span = params.span(default=(0.08, 1), low=0, high=1)
    ratio: Span = params.span(default=(3 / 4, 4 / 3), low=1e-6, high=1e6)
    interpolation: Interpolation3D = params.choice(default="linear", kw_only=True)
    antialias: bool = params.flag(default=True, kw_only=True)

    uses_rng = True

    def _output_extent(self, extent: Shape) -> Shape:
        return self.size

    def draw(self, rng: Rng, view: View) -> Drawn:
        extent = extent_of(view)
        voxels = params.uniform(rng, self.scale) * math.prod(extent)
        shape = [side * params.log_uniform(rng, self.ratio) for side in self.size]
        sides = [0, 0, 0]
        # The tightest axis comes first, so that the others make up for what it cannot hold.
        axes = sorted(range(3), key=lambda axis: extent[axis] / shape[axis])
        for done, axis in enumerate(axes):
            factor = (voxels / math.prod(shape[each] for each in axes[done:])) ** (1 / (3 - done))
            sides[axis] = min(max(round(shape[axis] * factor), 1), extent[axis])
            voxels /= sides[axis]
        starts = [params.between(rng, 0, a - b) for a, b in zip(extent, sides, strict=True)]
        resize = stretched(sides, self.size, self.interpolation, self.antialias)
        return [*block(extent, starts, sides), *resize]
