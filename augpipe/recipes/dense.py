"""Recipes for dense prediction: segmentation, optical flow and super-resolution."""

import math

from augpipe.targets.pixels.flow import Flow
from augpipe.targets.pixels.image import Image
from augpipe.targets.pixels.mask import Mask
from augpipe.transforms.color.jitter import ColorJitter
from augpipe.transforms.containers import Compose, OneOf
from augpipe.transforms.effects.dropout import CoarseDropout
from augpipe.transforms.geometry.crop import PadTo, RandomCrop
from augpipe.transforms.geometry.resize import ResizeShortSide, Stretch
from augpipe.transforms.geometry.warps import HorizontalFlip, Transpose, VerticalFlip
from augpipe.transforms.input import Decode
from augpipe.transforms.output import Normalize, ToFloat
from augpipe.transforms.selective import Each, Only

_IMAGE_AND_MASK = (Image(), Mask(fill=255))
_FRAMES_AND_FLOW = (Image(), Image(), Flow())


def segmentation(size: int = 480, *, targets: object = _IMAGE_AND_MASK) -> Compose:
    """Build torchvision's training pipeline for semantic segmentation.

    It scales by a random factor of 0.5 to 2, flips and crops at random, and normalizes. An image
    that is smaller than the crop is padded.

    Args:
        size: Side of the crop in pixels. A scale of 1 is a shorter side of `size * 520 / 480`.
        targets: What each field holds, as in `Compose`. The default is (image, mask), with padding
            labeled 255 for the loss to ignore.
    """
    crop = RandomCrop(size)
    base = round(max(crop.size) * 520 / 480)
    return Compose(
        [
            Decode(),
            ResizeShortSide((max(base // 2, 1), base * 2), rounding="down"),
            HorizontalFlip(),
            PadTo(size, position="top_left"),
            crop,
            Normalize(),
        ],
        targets,
    )


def optical_flow(
    size: int | tuple[int, int] = (368, 496),
    *,
    second: int | str = 1,
    targets: object = _FRAMES_AND_FLOW,
) -> Compose:
    """Build RAFT's training pipeline for FlyingChairs (Teed and Deng 2020, arXiv:2003.12039).

    It recolors, erases, stretches, flips and crops at random, and returns images in -1..1.

    Args:
        size: The crop's (height, width) in pixels, or one int for a square.
        second: The index or the key of the second frame, in which rectangles are erased so that
            some pixels have no match.
        targets: What each field holds, as in `Compose`. The default is (first frame, second frame,
            flow).
    """
    crop = RandomCrop(size)
    jitter = ColorJitter(0.4, 0.4, 0.4, 0.5 / math.pi, style="torchvision")
    cover = CoarseDropout(
        (1, 2), (50, 99), (50, 99), pixels=True, fill="mean", occlude=False, overhang=True
    )
    scale, room = (2**-0.1, 2), [side + 8 for side in crop.size]
    resizes = [
        Stretch(scale, (2**-0.2, 2**0.2), min_size=room, antialias=False),
        Stretch(scale, min_size=room, antialias=False),
        Stretch(min_size=size),
    ]
    return Compose(
        [
            Decode(),
            OneOf([jitter, Each([jitter])], [0.8, 0.2]),
            Only(second, [cover], p=0.5),
            OneOf(resizes, [0.64, 0.16, 0.2]),
            HorizontalFlip(),
            VerticalFlip(p=0.1),
            crop,
            Normalize(0.5, 0.5),
        ],
        targets,
    )


def super_resolution(size: int = 48, *, scale: int = 4, targets: object = None) -> Compose:
    """Build EDSR's training pipeline (Lim et al. 2017, arXiv:1707.02921).

    It crops a random patch in a random one of eight orientations, and returns floats in 0..1.

    Args:
        size: Side of the low-resolution patch in pixels.
        scale: How many times as large the high-resolution image is, in the default `targets`.
        targets: What each field holds, as in `Compose`. None is (low resolution, high resolution).
    """
    return Compose(
        [
            Decode(),
            RandomCrop(size),
            HorizontalFlip(),
            VerticalFlip(),
            Transpose(p=0.5),
            ToFloat(),
        ],
        (Image(), Image(scale=scale)) if targets is None else targets,
    )
