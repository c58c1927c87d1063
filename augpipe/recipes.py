"""Well-known pipelines, ready to map. Those for pictures take encoded files or pixels.

Print one to see its transforms, and copy that as the start of your own.
"""

import math
from collections.abc import Sequence
from typing import Any

from augpipe import transforms as tr
from augpipe.targets import Boxes, Flow, Image, Keypoints, Mask, OrientedBoxes, Volume

__all__ = [
    "aerial_detection",
    "cifar",
    "imagenet_eval",
    "imagenet_train",
    "large_scale_jitter",
    "nnunet",
    "optical_flow",
    "segmentation",
    "simclr",
    "ssd",
    "super_resolution",
    "top_down_pose",
]

_CIFAR10_MEAN = (0.4914, 0.4822, 0.4465)
_CIFAR10_STD = (0.2470, 0.2435, 0.2616)

_TFDS_DETECTION = {"image": Image(fill=(123, 117, 104)), "objects": {"bbox": Boxes("rel_yxyx")}}
_IMAGE_AND_MASK = (Image(), Mask(fill=255))
_ROTATED_BOXES = {
    "image": Image(),
    "objects": {"bbox": OrientedBoxes("rel_corners", min_visibility=0.5)},
}
_FRAMES_AND_FLOW = (Image(), Image(), Flow())
# After the nose, COCO's joints come as left and right in turn.
_COCO_JOINTS = Keypoints([(left, left + 1) for left in range(1, 17, 2)])
_COCO_PEOPLE = {"image": Image(), "objects": {"bbox": Boxes("xyxy"), "keypoints": _COCO_JOINTS}}


def imagenet_train(size: int = 224, *, targets: Any = None) -> tr.Compose:
    """The Inception crop and a flip (Szegedy et al. 2015, arXiv:1409.4842)."""
    return tr.Compose(
        [tr.Decode(), tr.RandomResizedCrop(size), tr.HorizontalFlip(), tr.Normalize()], targets
    )


def imagenet_eval(size: int = 224, *, targets: Any = None) -> tr.Compose:
    """The central 224 of a short side of 256, as torchvision evaluates, scaled to `size`."""
    crop = tr.CenterCrop(size, rounding="even")
    resize = tr.ResizeShortSide(round(max(crop.size) * 256 / 224), rounding="down")
    return tr.Compose([tr.Decode(), resize, crop, tr.Normalize()], targets)


def cifar(size: int = 32, *, targets: Any = None) -> tr.Compose:
    """A shift by up to 4 pixels and a flip (He et al. 2016, arXiv:1512.03385).

    It normalizes by CIFAR-10's mean and deviation, and does not resize.
    """
    return tr.Compose(
        [
            tr.Decode(),
            tr.RandomCrop(size, padding=4),
            tr.HorizontalFlip(),
            tr.Normalize(_CIFAR10_MEAN, _CIFAR10_STD),
        ],
        targets,
    )


def simclr(size: int = 224, *, strength: float = 1.0, targets: Any = None) -> tr.Compose:
    """SimCLR's two views, as 0..1 floats (Chen et al. 2020, arXiv:2002.05709).

    `strength` scales the colour jitter.
    """
    jitter = 0.8 * strength
    view = [
        tr.RandomResizedCrop(size),
        tr.HorizontalFlip(),
        tr.ColorJitter(jitter, jitter, jitter, 0.2 * strength, p=0.8),
        tr.Grayscale(p=0.2),
        tr.GaussianBlur(sigma=(0.1, 2), p=0.5),
    ]
    return tr.Compose([tr.Decode(), tr.Views(view, n=2), tr.ToFloat()], targets)


def ssd(size: int = 300, *, targets: Any = _TFDS_DETECTION) -> tr.Compose:
    """SSD's recolouring, zoom-out, IoU crop and flip (Liu et al. 2016, arXiv:1512.02325).

    The numbers are those of torchvision's "ssd" preset. The default `targets` fit the detection
    sets of TensorFlow Datasets, and pad with ImageNet's mean colour in uint8.
    """
    return tr.Compose(
        [
            tr.Decode(),
            tr.Brightness(0.125, p=0.5),
            tr.Contrast(0.5, p=0.5),
            tr.Saturation(0.5, p=0.5),
            tr.Hue(0.05, p=0.5),
            tr.ChannelShuffle(p=0.5),
            tr.ZoomOut((1, 4), p=0.5),
            tr.IoUCrop(),
            tr.Resize(size),
            tr.HorizontalFlip(),
            tr.Normalize(),
        ],
        targets,
    )


def large_scale_jitter(size: int = 1024, *, targets: Any = _TFDS_DETECTION) -> tr.Compose:
    """A scale of 0.1 to 2, a crop or padding, and a flip (Ghiasi et al. 2021, arXiv:2012.07177).

    The default `targets` are those of `ssd`.
    """
    return tr.Compose(
        [tr.Decode(), tr.HorizontalFlip(), tr.ScaleJitter(size, scale=(0.1, 2)), tr.Normalize()],
        targets,
    )


def segmentation(size: int = 480, *, targets: Any = _IMAGE_AND_MASK) -> tr.Compose:
    """A scale of 0.5 to 2, a flip and a crop, as in torchvision's segmentation reference.

    A scale of 1 is a short side of 520 for a crop of 480. The default `targets` are
    (image, mask), with padding labelled 255 for the loss to ignore.
    """
    crop = tr.RandomCrop(size)
    base = round(max(crop.size) * 520 / 480)
    return tr.Compose(
        [
            tr.Decode(),
            tr.ResizeShortSide((max(base // 2, 1), base * 2)),
            tr.HorizontalFlip(),
            tr.PadTo(size, position="top_left"),
            crop,
            tr.Normalize(),
        ],
        targets,
    )


def aerial_detection(size: int = 1024, *, targets: Any = _ROTATED_BOXES) -> tr.Compose:
    """Both flips, and half of the time any turn, as MMRotate trains on DOTA (arXiv:2204.13317).

    The default `targets` fit `datasets.yolo` with rotated boxes, and drop a box that is more than
    half outside.
    """
    return tr.Compose(
        [
            tr.Decode(),
            tr.HorizontalFlip(),
            tr.VerticalFlip(),
            tr.LetterBox(size),
            tr.Rotate(180, p=0.5),
            tr.Normalize(),
        ],
        targets,
    )


def optical_flow(
    size: int | tuple[int, int] = (368, 496),
    *,
    second: Any = 1,
    targets: Any = _FRAMES_AND_FLOW,
) -> tr.Compose:
    """RAFT's training on FlyingChairs, giving -1..1 (Teed and Deng 2020, arXiv:2003.12039).

    The default `targets` are (first frame, second frame, flow). `second` is the index or the key of
    the second frame, in which rectangles are covered so that some pixels have no match.
    """
    crop = tr.RandomCrop(size)
    jitter = tr.ColorJitter(0.4, 0.4, 0.4, 0.5 / math.pi)
    cover = tr.CoarseDropout((1, 2), (50, 99), (50, 99), pixels=True, fill="mean", occlude=False)
    scale, room = (2**-0.1, 2), [side + 8 for side in crop.size]
    resizes = [
        tr.Stretch(scale, (2**-0.2, 2**0.2), min_size=room),
        tr.Stretch(scale, min_size=room),
        tr.Stretch(min_size=size),
    ]
    return tr.Compose(
        [
            tr.Decode(),
            tr.OneOf([jitter, tr.Each([jitter])], [0.8, 0.2]),
            tr.Only(second, [cover], p=0.5),
            tr.OneOf(resizes, [0.64, 0.16, 0.2]),
            tr.HorizontalFlip(),
            tr.VerticalFlip(p=0.1),
            crop,
            tr.Normalize(0.5, 0.5),
        ],
        targets,
    )


def super_resolution(size: int = 48, *, scale: int = 4, targets: Any = None) -> tr.Compose:
    """EDSR's patches in eight orientations, as 0..1 floats (Lim et al. 2017, arXiv:1707.02921).

    `size` is the low-resolution patch's. The default `targets` are (low, high), where the second is
    `scale` times as large.
    """
    return tr.Compose(
        [
            tr.Decode(),
            tr.RandomCrop(size),
            tr.HorizontalFlip(),
            tr.VerticalFlip(),
            tr.Transpose(p=0.5),
            tr.ToFloat(),
        ],
        (Image(), Image(scale=scale)) if targets is None else targets,
    )


def top_down_pose(
    size: int | tuple[int, int] = (256, 192), *, targets: Any = _COCO_PEOPLE
) -> tr.Compose:
    """A flip, and a crop around the first box with MMPose's default ranges and chances.

    The box, with a margin of a quarter, is scaled by 0.5 to 1.5, in 60% of draws turned by up to 80
    degrees, and in 30% shifted by up to 16% of that size. The default `targets` have COCO's 17
    joints.
    """
    choices = [
        (
            tr.CropToBox(size, scale=(1.25 * 0.5, 1.25 * 1.5), rotate=degrees, shift=1.25 * shift),
            turned * shifted,
        )
        for degrees, turned in ((80, 0.6), (0, 0.4))
        for shift, shifted in ((0.16, 0.3), (0, 0.7))
    ]
    crops, weights = zip(*choices, strict=True)
    return tr.Compose(
        [tr.Decode(), tr.HorizontalFlip(), tr.OneOf(crops, weights), tr.Normalize()], targets
    )


def nnunet(
    size: int | Sequence[int] = 128,
    *,
    window: tuple[float, float] | None = None,
    targets: Any = None,
) -> tr.Compose:
    """nnU-Net's patches and default 3D augmentation (Isensee et al. 2021), as 0..1 floats.

    It takes (scan, mask) as arrays. `window` is the (low, high) of the raw values that become 0 and
    1; without it the scan's value range does, which for int16 must be declared. A patch over three
    times as wide as deep is turned and scaled within its slices only. The chances are those of
    nnU-Net v2 for one channel, and its noise is rescaled for a range of five standard deviations.
    """
    crop, zoom, gamma = tr.CenterCrop3D(size), (1 / 1.4, 1 / 0.7), tr.Gamma((0.7, 1.5))
    flat = max(crop.size) > 3 * crop.size[0]
    axes = (1, 2) if flat else (0, 1, 2)
    # So far from the centre can a corner of the patch look, once it is turned and zoomed out.
    reach = math.hypot(*(crop.size[axis] for axis in axes)) / 2 / zoom[0]
    margin = [math.ceil(reach - n / 2) * (axis in axes) for axis, n in enumerate(crop.size)]
    return tr.Compose(
        [
            tr.MaskCrop3D(size, foreground=0.33, margin=margin, pad_if_needed=True),
            tr.Rotate(180, p=0.2) if flat else tr.Affine3D(rotate=30, p=0.2),
            tr.Affine(scale=zoom, p=0.2) if flat else tr.Affine3D(scale=zoom, p=0.2),
            crop,
            tr.Flip3D(),
            tr.Window(*window) if window else tr.ToFloat(),
            tr.GaussianNoise((0, 0.02), p=0.1),
            tr.GaussianBlur(sigma=(0.5, 1), depth=True, p=0.1),
            tr.Brightness(0.25, p=0.15),
            tr.Contrast(0.25, p=0.15),
            tr.Anisotropy((1, 2), axes, average=False, all_axes=True, p=0.125),
            tr.Compose([tr.Invert(), gamma, tr.Invert()], p=0.1),
            tr.Compose([gamma], p=0.3),
        ],
        targets or (Volume(fill=math.floor(window[0]) if window else 0), Mask(fill=0)),
    )
