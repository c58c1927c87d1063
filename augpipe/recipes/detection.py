"""Recipes for detecting objects."""

from collections.abc import Iterable, Mapping

from augpipe.recipes.defaults import each_target, with_defaults
from augpipe.targets.objects.boxes import Boxes
from augpipe.targets.objects.oriented_boxes import OrientedBoxes
from augpipe.targets.pixels.image import Image
from augpipe.targets.pixels.valid import Valid
from augpipe.transforms.batch import PadBatch
from augpipe.transforms.color.channels import ChannelShuffle
from augpipe.transforms.color.jitter import ColorJitter, Saturation
from augpipe.transforms.color.tone import Brightness, Contrast
from augpipe.transforms.containers import Compose, OneOf
from augpipe.transforms.geometry.annotated import IoUCrop
from augpipe.transforms.geometry.crop import RandomSizeCrop, ZoomOut
from augpipe.transforms.geometry.resize import (
    LetterBox,
    Resize,
    ResizeShortSide,
    ScaleJitter,
)
from augpipe.transforms.geometry.warps import (
    HorizontalFlip,
    Rotate,
    VerticalFlip,
)
from augpipe.transforms.input import Decode
from augpipe.transforms.output import Normalize

_TFDS_DETECTION = {"image": Image(fill=(123, 117, 104)), "objects": {"bbox": Boxes("rel_yxyx")}}
_ROTATED_BOXES = {
    "image": Image(),
    "objects": {"bbox": OrientedBoxes("rel_corners", min_visibility=0.5)},
}
_COCO_BOXES = {"image": Image(), "objects": {"bbox": Boxes("xyxy")}}


def ssd(size: int = 300, *, targets: object = _TFDS_DETECTION) -> Compose:
    """Build SSD's training pipeline for detection (Liu et al. 2016, arXiv:1512.02325).

    It recolors, zooms out, crops by IoU and flips at random, with the numbers of torchvision's
    "ssd" preset, and normalizes.

    Args:
        size: Side of the output in pixels.
        targets: What each field holds, as in `Compose`. The default fits the detection datasets of
            TensorFlow Datasets, and pads with ImageNet's mean color in uint8.
    """
    contrast = Contrast(0.5, p=0.5)
    colors = [Saturation(0.5, p=0.5), ColorJitter(hue=0.05, style="torchvision", p=0.5)]
    return Compose(
        [
            Decode(),
            Brightness(0.125, p=0.5),
            OneOf([Compose([contrast, *colors]), Compose([*colors, contrast])]),
            ChannelShuffle(p=0.5),
            ZoomOut((1, 4), p=0.5),
            IoUCrop(),
            Resize(size, antialias=False),
            HorizontalFlip(),
            Normalize(),
        ],
        targets,
    )


def large_scale_jitter(size: int = 1024, *, targets: object = _TFDS_DETECTION) -> Compose:
    """Build the large-scale jitter pipeline for detection (Ghiasi et al. 2021, arXiv:2012.07177).

    It flips at random, scales by a random factor of 0.1 to 2, crops or pads, and normalizes.

    Args:
        size: Side of the output in pixels.
        targets: What each field holds, as in `Compose`. The default is that of `ssd`.
    """
    return Compose(
        [Decode(), HorizontalFlip(), ScaleJitter(size, scale=(0.1, 2)), Normalize()],
        targets,
    )


def aerial_detection(size: int = 1024, *, targets: object = _ROTATED_BOXES) -> Compose:
    """Build MMRotate's training pipeline for rotated boxes on DOTA (arXiv:2204.13317).

    It flips both ways at random, resizes and pads to a square, rotates by a random angle half of
    the time, and normalizes.

    Args:
        size: Side of the output in pixels.
        targets: What each field holds, as in `Compose`. The default fits `datasets.yolo` with
            rotated boxes, and drops a box that is more than half outside.
    """
    return Compose(
        [
            Decode(),
            HorizontalFlip(),
            VerticalFlip(),
            LetterBox(size, position="top_left", antialias=False),
            Rotate(180, p=0.5),
            Normalize(),
        ],
        targets,
    )


def detr(size: int = 800, *, multiple: int = 1, targets: object = _COCO_BOXES) -> Compose:
    """Build DETR's training pipeline, for batches (Carion et al. 2020, arXiv:2005.12872).

    It flips, crops and resizes at random, normalizes, and pads the batch to its largest image.

    Args:
        size: The shorter side becomes 480 to 800 pixels and the longer one at most 1333, all
            multiplied by `size / 800`.
        multiple: The sides of the batch are padded up to a multiple of this.
        targets: What each field holds, as in `Compose`. The sample gains the bool mask `"valid"` of
            real pixels, unless `targets` already has an `ap.Valid()`.
    """

    def at_size(length: int) -> int:
        return max(round(length * size / 800), 1)

    def resize(lengths: Iterable[int], longest: int | None = None) -> OneOf:
        shorts = map(at_size, lengths)
        return OneOf([ResizeShortSide(n, max_length=longest, rounding="down") for n in shorts])

    if not any(each.is_added for each in each_target(targets)):
        if isinstance(targets, Mapping):
            targets = {"valid": Valid(), **targets}
        elif isinstance(targets, tuple):
            targets = (*targets, Valid())
    crop = Compose([resize((400, 500, 600)), RandomSizeCrop((at_size(384), at_size(600)))], p=0.5)
    return Compose(
        [
            Decode(),
            HorizontalFlip(),
            crop,
            resize(range(480, 801, 32), at_size(1333)),
            PadBatch(multiple),
            Normalize(),
        ],
        with_defaults(targets, {Image: {"fill": (124, 116, 104)}}),
    )
