"""Recipes for detecting objects and their poses."""

from augpipe.targets.objects.boxes import Boxes
from augpipe.targets.objects.keypoints import Keypoints
from augpipe.targets.objects.oriented_boxes import OrientedBoxes
from augpipe.targets.pixels.image import Image
from augpipe.transforms.colour.channels import ChannelShuffle
from augpipe.transforms.colour.jitter import ColorJitter, Saturation
from augpipe.transforms.colour.tone import Brightness, Contrast
from augpipe.transforms.containers import Compose, OneOf
from augpipe.transforms.geometry.annotated import IoUCrop
from augpipe.transforms.geometry.crop import ZoomOut
from augpipe.transforms.geometry.objects import CropToBox
from augpipe.transforms.geometry.resize import (
    LetterBox,
    Resize,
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
# After the nose, COCO's joints come as left and right in turn.
_COCO_JOINTS = Keypoints([(left, left + 1) for left in range(1, 17, 2)])
_COCO_PEOPLE = {"image": Image(), "objects": {"bbox": Boxes("xyxy"), "keypoints": _COCO_JOINTS}}


def ssd(size: int = 300, *, targets: object = _TFDS_DETECTION) -> Compose:
    """SSD's recolouring, zoom-out, IoU crop and flip (Liu et al. 2016, arXiv:1512.02325).

    The numbers are those of torchvision's "ssd" preset. The default `targets` fit the detection
    sets of TensorFlow Datasets, and pad with ImageNet's mean colour in uint8.
    """
    contrast = Contrast(0.5, p=0.5)
    colours = [Saturation(0.5, p=0.5), ColorJitter(hue=0.05, style="torchvision", p=0.5)]
    return Compose(
        [
            Decode(),
            Brightness(0.125, p=0.5),
            OneOf([Compose([contrast, *colours]), Compose([*colours, contrast])]),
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
    """A scale of 0.1 to 2, a crop or padding, and a flip (Ghiasi et al. 2021, arXiv:2012.07177).

    The default `targets` are those of `ssd`.
    """
    return Compose(
        [Decode(), HorizontalFlip(), ScaleJitter(size, scale=(0.1, 2)), Normalize()],
        targets,
    )


def aerial_detection(size: int = 1024, *, targets: object = _ROTATED_BOXES) -> Compose:
    """Both flips, and half of the time any turn, as MMRotate trains on DOTA (arXiv:2204.13317).

    The default `targets` fit `datasets.yolo` with rotated boxes, and drop a box that is more than
    half outside.
    """
    return Compose(
        [
            Decode(),
            HorizontalFlip(),
            VerticalFlip(),
            LetterBox(size),
            Rotate(180, p=0.5),
            Normalize(),
        ],
        targets,
    )


def top_down_pose(
    size: int | tuple[int, int] = (256, 192), *, targets: object = _COCO_PEOPLE
) -> Compose:
    """A flip, and a crop around the first box with MMPose's default ranges and chances.

    The box, with a margin of a quarter, is scaled by 0.5 to 1.5, in 60% of draws turned by up to 80
    degrees, and in 30% shifted by up to 16% of that size. The default `targets` have COCO's 17
    joints.
    """
    choices = [
        (
            CropToBox(size, scale=(1.25 * 0.5, 1.25 * 1.5), rotate=degrees, shift=1.25 * shift),
            turned * shifted,
        )
        for degrees, turned in ((80, 0.6), (0, 0.4))
        for shift, shifted in ((0.16, 0.3), (0, 0.7))
    ]
    crops, weights = zip(*choices, strict=True)
    return Compose([Decode(), HorizontalFlip(), OneOf(crops, weights), Normalize()], targets)
