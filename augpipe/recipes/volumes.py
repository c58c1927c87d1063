"""Recipes for scans."""

import math
from collections.abc import Sequence

from augpipe.targets.pixels.mask import Mask
from augpipe.targets.pixels.volume import Volume
from augpipe.transforms.clips.affine import Affine3D
from augpipe.transforms.clips.artifacts import Anisotropy
from augpipe.transforms.clips.intensity import Window
from augpipe.transforms.clips.patches import MaskCrop3D
from augpipe.transforms.clips.volume import CenterCrop3D, Flip3D
from augpipe.transforms.color.tone import Brightness, Contrast, Gamma, Invert
from augpipe.transforms.containers import Compose, OneOf
from augpipe.transforms.effects.gaussian import GaussianBlur, GaussianNoise
from augpipe.transforms.geometry.warps import Affine, Rotate
from augpipe.transforms.output import ToFloat


def nnunet(
    size: int | Sequence[int] = 128,
    *,
    window: tuple[float, float] | None = None,
    targets: object = None,
) -> Compose:
    """Build nnU-Net's random patches and default 3D augmentation (Isensee et al. 2021).

    It takes (scan, mask) as arrays, and returns floats in 0..1. The probabilities are those of
    nnU-Net v2 for one channel, and its noise is rescaled for a range of five standard deviations.

    Args:
        size: The patch's (depth, height, width) in voxels, or one int for all three. A patch over
            three times as wide as deep is rotated and scaled within its slices only.
        window: The raw values (low, high) that become 0 and 1. None uses the scan's value range,
            which for int16 must be declared.
        targets: What each field holds, as in `Compose`. None is a `Volume` and a `Mask`.
    """
    crop, zoom = CenterCrop3D(size), (1 / 1.4, 1 / 0.7)
    gamma = OneOf([Gamma(factor, keep_stats=True) for factor in ((0.7, 1), (1, 1.5))])
    flat = max(crop.size) > 3 * crop.size[0]
    axes = (1, 2) if flat else (0, 1, 2)
    # How far from the center a corner of the patch reaches, once it is rotated and zoomed out.
    reach = math.hypot(*(crop.size[axis] for axis in axes)) / 2 / zoom[0]
    margin = [math.ceil(reach - n / 2) * (axis in axes) for axis, n in enumerate(crop.size)]
    return Compose(
        [
            MaskCrop3D(size, foreground=0.33, margin=margin, pad_if_needed=True, per_class=True),
            Rotate(180, p=0.2) if flat else Affine3D(rotate=30, p=0.2),
            Affine(scale=zoom, p=0.2) if flat else Affine3D(scale=zoom, p=0.2),
            crop,
            Flip3D(),
            Window(*window) if window else ToFloat(),
            GaussianNoise((0, 0.02), p=0.1),
            GaussianBlur(sigma=(0.5, 1), depth=True, per_axis=True, p=0.1),
            Brightness(0.25, p=0.15),
            Contrast(0.25, keep_range=True, p=0.15),
            Anisotropy((1, 2), axes, average=False, all_axes=True, p=0.125),
            Compose([Invert(), gamma, Invert()], p=0.1),
            Compose([gamma], p=0.3),
        ],
        targets or (Volume(fill=math.floor(window[0]) if window else 0), Mask(fill=0)),
    )
