"""Well-known pipelines, ready to map. Those for pictures take encoded files or pixels.

Print one to see its transforms, and copy that as the start of your own.
"""

import math
from collections.abc import Sequence

from augpipe.targets.objects.boxes import Boxes
from augpipe.targets.objects.keypoints import Keypoints
from augpipe.targets.objects.oriented_boxes import OrientedBoxes
from augpipe.targets.pixels.flow import Flow
from augpipe.targets.pixels.image import Image
from augpipe.targets.pixels.mask import Mask
from augpipe.targets.pixels.volume import Volume
from augpipe.transforms.clips.affine import Affine3D
from augpipe.transforms.clips.artefacts import Anisotropy
from augpipe.transforms.clips.intensity import Window
from augpipe.transforms.clips.patches import MaskCrop3D
from augpipe.transforms.clips.volume import CenterCrop3D, Flip3D
from augpipe.transforms.colour.channels import ChannelShuffle
from augpipe.transforms.colour.jitter import ColorJitter, Grayscale, Hue, Saturation
from augpipe.transforms.colour.tone import Brightness, Contrast, Gamma, Invert
from augpipe.transforms.containers import Compose, OneOf, Views
from augpipe.transforms.effects.dropout import CoarseDropout
from augpipe.transforms.effects.gaussian import GaussianBlur, GaussianNoise
from augpipe.transforms.geometry.annotated import IoUCrop
from augpipe.transforms.geometry.crop import CenterCrop, PadTo, RandomCrop, ZoomOut
from augpipe.transforms.geometry.objects import CropToBox
from augpipe.transforms.geometry.resize import (
    LetterBox,
    RandomResizedCrop,
    Resize,
    ResizeShortSide,
    ScaleJitter,
    Stretch,
)
from augpipe.transforms.geometry.warps import (
    Affine,
    HorizontalFlip,
    Rotate,
    Transpose,
    VerticalFlip,
)
from augpipe.transforms.input import Decode
from augpipe.transforms.output import Normalize, ToFloat
from augpipe.transforms.selective import Each, Only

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


def __dir__() -> list[str]:
    return __all__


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


def imagenet_train(size: int = 224, *, targets: object = None) -> Compose:
    """The Inception crop and a flip (Szegedy et al. 2015, arXiv:1409.4842)."""
    return Compose([Decode(), RandomResizedCrop(size), HorizontalFlip(), Normalize()], targets)


def imagenet_eval(size: int = 224, *, targets: object = None) -> Compose:
    """The central 224 of a short side of 256, as torchvision evaluates, scaled to `size`."""
    crop = CenterCrop(size, rounding="even")
    resize = ResizeShortSide(round(max(crop.size) * 256 / 224), rounding="down")
    return Compose([Decode(), resize, crop, Normalize()], targets)


def cifar(size: int = 32, *, targets: object = None) -> Compose:
    """A shift by up to 4 pixels and a flip (He et al. 2016, arXiv:1512.03385).

    It normalizes by CIFAR-10's mean and deviation, and does not resize.
    """
    return Compose(
        [
            Decode(),
            RandomCrop(size, padding=4),
            HorizontalFlip(),
            Normalize(_CIFAR10_MEAN, _CIFAR10_STD),
        ],
        targets,
    )


def simclr(size: int = 224, *, strength: float = 1.0, targets: object = None) -> Compose:
    """SimCLR's two views, as 0..1 floats (Chen et al. 2020, arXiv:2002.05709).

    `strength` scales the colour jitter.
    """
    jitter = 0.8 * strength
    view = [
        RandomResizedCrop(size),
        HorizontalFlip(),
        ColorJitter(jitter, jitter, jitter, 0.2 * strength, p=0.8),
        Grayscale(p=0.2),
        GaussianBlur(sigma=(0.1, 2), p=0.5),
    ]
    return Compose([Decode(), Views(view, n=2), ToFloat()], targets)


def ssd(size: int = 300, *, targets: object = _TFDS_DETECTION) -> Compose:
    """SSD's recolouring, zoom-out, IoU crop and flip (Liu et al. 2016, arXiv:1512.02325).

    The numbers are those of torchvision's "ssd" preset. The default `targets` fit the detection
    sets of TensorFlow Datasets, and pad with ImageNet's mean colour in uint8.
    """
    return Compose(
        [
            Decode(),
            Brightness(0.125, p=0.5),
            Contrast(0.5, p=0.5),
            Saturation(0.5, p=0.5),
            Hue(0.05, p=0.5),
            ChannelShuffle(p=0.5),
            ZoomOut((1, 4), p=0.5),
            IoUCrop(),
            Resize(size),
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


def segmentation(size: int = 480, *, targets: object = _IMAGE_AND_MASK) -> Compose:
    """A scale of 0.5 to 2, a flip and a crop, as in torchvision's segmentation reference.

    A scale of 1 is a short side of 520 for a crop of 480. The default `targets` are
    (image, mask), with padding labelled 255 for the loss to ignore.
    """
    crop = RandomCrop(size)
    base = round(max(crop.size) * 520 / 480)
    return Compose(
        [
            Decode(),
            ResizeShortSide((max(base // 2, 1), base * 2)),
            HorizontalFlip(),
            PadTo(size, position="top_left"),
            crop,
            Normalize(),
        ],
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


def optical_flow(
    size: int | tuple[int, int] = (368, 496),
    *,
    second: int | str = 1,
    targets: object = _FRAMES_AND_FLOW,
) -> Compose:
    """RAFT's training on FlyingChairs, giving -1..1 (Teed and Deng 2020, arXiv:2003.12039).

    The default `targets` are (first frame, second frame, flow). `second` is the index or the key of
    the second frame, in which rectangles are covered so that some pixels have no match.
    """
    crop = RandomCrop(size)
    jitter = ColorJitter(0.4, 0.4, 0.4, 0.5 / math.pi)
    cover = CoarseDropout((1, 2), (50, 99), (50, 99), pixels=True, fill="mean", occlude=False)
    scale, room = (2**-0.1, 2), [side + 8 for side in crop.size]
    resizes = [
        Stretch(scale, (2**-0.2, 2**0.2), min_size=room),
        Stretch(scale, min_size=room),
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
    """EDSR's patches in eight orientations, as 0..1 floats (Lim et al. 2017, arXiv:1707.02921).

    `size` is the low-resolution patch's. The default `targets` are (low, high), where the second is
    `scale` times as large.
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


def nnunet(
    size: int | Sequence[int] = 128,
    *,
    window: tuple[float, float] | None = None,
    targets: object = None,
) -> Compose:
    """nnU-Net's patches and default 3D augmentation (Isensee et al. 2021), as 0..1 floats.

    It takes (scan, mask) as arrays. `window` is the (low, high) of the raw values that become 0 and
    1; without it the scan's value range does, which for int16 must be declared. A patch over three
    times as wide as deep is turned and scaled within its slices only. The chances are those of
    nnU-Net v2 for one channel, and its noise is rescaled for a range of five standard deviations.
    """
    crop, zoom, gamma = CenterCrop3D(size), (1 / 1.4, 1 / 0.7), Gamma((0.7, 1.5))
    flat = max(crop.size) > 3 * crop.size[0]
    axes = (1, 2) if flat else (0, 1, 2)
    # So far from the centre can a corner of the patch look, once it is turned and zoomed out.
    reach = math.hypot(*(crop.size[axis] for axis in axes)) / 2 / zoom[0]
    margin = [math.ceil(reach - n / 2) * (axis in axes) for axis, n in enumerate(crop.size)]
    return Compose(
        [
            MaskCrop3D(size, foreground=0.33, margin=margin, pad_if_needed=True),
            Rotate(180, p=0.2) if flat else Affine3D(rotate=30, p=0.2),
            Affine(scale=zoom, p=0.2) if flat else Affine3D(scale=zoom, p=0.2),
            crop,
            Flip3D(),
            Window(*window) if window else ToFloat(),
            GaussianNoise((0, 0.02), p=0.1),
            GaussianBlur(sigma=(0.5, 1), depth=True, p=0.1),
            Brightness(0.25, p=0.15),
            Contrast(0.25, p=0.15),
            Anisotropy((1, 2), axes, average=False, all_axes=True, p=0.125),
            Compose([Invert(), gamma, Invert()], p=0.1),
            Compose([gamma], p=0.3),
        ],
        targets or (Volume(fill=math.floor(window[0]) if window else 0), Mask(fill=0)),
    )
