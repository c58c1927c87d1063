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
from augpipe.transforms.kernels.labelled import random_voxel, require_class_mask


class MaskCrop3D(Volumetric):
    """Cut out `size` voxels. A `foreground` share of the draws is centred on a labelled voxel.

    That is a voxel of the mask whose value is neither in `ignore` nor the mask's `fill`. Near an
    edge the patch moves inwards until it fits. The other draws, and all if nothing is labelled, are
    anywhere. With `pad_if_needed`, a volume that is too small is centred in the output.

    With `per_class`, one of the mask's classes is drawn first and then one of its voxels, as in
    nnU-Net. A small lesion is then at the centre as often as a large organ.

    `margin` adds that many voxels on every side, which are padding where the scan ends. It leaves
    room for `Affine3D(size=size)` to turn the patch without showing its corners.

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
        centred, seed = rng.random() < self.foreground, params.new_seed(rng)
        centre = None
        if centred and (mask := view.mask) is not None:
            centre = random_voxel(mask, view.background_values(self.ignore), seed, self.per_class)
        starts = []
        for axis, side in enumerate(self.size):
            spare = extent[axis] - side
            start = params.between(rng, 0, max(spare, 0))
            start = start if centre is None else min(max(centre[axis] - side // 2, 0), spare)
            starts.append((start if spare >= 0 else -(-spare // 2)) - self.margin[axis])
        return block(extent, starts, size, self.border)


class RandomResizedCrop3D(Volumetric):
    """Cut out a `scale` share of the voxels at a random place, and stretch it to `size`.

    The block has the proportions of `size`, with each side multiplied by a `ratio` of its own. A
    side that does not fit is cut to the volume's, and the others grow to make up for it.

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
