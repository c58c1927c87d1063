"""Recipes for classifying images."""

from augpipe.recipes.padding import with_fill
from augpipe.transforms.batch import PerBatch
from augpipe.transforms.containers import Compose, OneOf
from augpipe.transforms.effects.erasing import Erasing
from augpipe.transforms.geometry.crop import CenterCrop, RandomCrop
from augpipe.transforms.geometry.resize import RandomResizedCrop, ResizeShortSide
from augpipe.transforms.geometry.warps import HorizontalFlip
from augpipe.transforms.input import Decode
from augpipe.transforms.labels import OneHot
from augpipe.transforms.mixing import CutMix, MixUp
from augpipe.transforms.output import IMAGENET_MEAN, Normalize
from augpipe.transforms.policies.policies import RandAugment

_CIFAR10_MEAN = (0.4914, 0.4822, 0.4465)
_CIFAR10_STD = (0.2470, 0.2435, 0.2616)


def imagenet_train(size: int = 224, *, targets: object = None) -> Compose:
    """Build torchvision's training pipeline for ResNets on ImageNet.

    It applies a random resized crop (Szegedy et al. 2015) and a random flip, and normalizes.

    Args:
        size: Side of the output in pixels.
        targets: What each field holds, as in `Compose`.
    """
    return Compose([Decode(), RandomResizedCrop(size), HorizontalFlip(), Normalize()], targets)


def imagenet_eval(size: int = 224, *, targets: object = None) -> Compose:
    """Build torchvision's ImageNet evaluation pipeline: resize, center crop and normalize.

    Args:
        size: Side of the crop in pixels. The shorter side is first resized to `size * 256 / 224`.
        targets: What each field holds, as in `Compose`.
    """
    crop = CenterCrop(size, rounding="even")
    resize = ResizeShortSide(round(max(crop.size) * 256 / 224), rounding="down")
    return Compose([Decode(), resize, crop, Normalize()], targets)


def deit(size: int = 224, *, num_classes: int = 1000, targets: object = None) -> Compose:
    """Build DeiT's training pipeline, with timm's operations (Touvron et al., arXiv:2012.12877).

    It takes batches of uint8 images or files with their labels. It applies a random crop, a flip,
    RandAugment, normalization, random erasing, and MixUp or CutMix.

    Args:
        size: Side of the output in pixels.
        num_classes: Length of the smoothed label vectors that it returns.
        targets: What each field holds, as in `Compose`. An image without a `fill` is padded with
            ImageNet's mean color.
    """
    return Compose(
        [
            Decode(),
            RandomResizedCrop(size, interpolation="cubic"),
            HorizontalFlip(),
            RandAugment(2, 9, style="timm_increasing", magnitude_std=0.5, interpolation="cubic"),
            Normalize(),
            Erasing(ratio=(0.3, 1 / 0.3), fill="noise", p=0.25),
            PerBatch(OneOf([MixUp(num_classes, alpha=0.8), CutMix(num_classes, alpha=1)])),
            OneHot(num_classes, smoothing=0.1),
        ],
        with_fill(targets, tuple(round(255 * mean) for mean in IMAGENET_MEAN)),
    )


def cifar(size: int = 32, *, targets: object = None) -> Compose:
    """Build the usual CIFAR training pipeline (He et al. 2016, arXiv:1512.03385).

    It shifts by up to 4 pixels and flips at random, and normalizes by CIFAR-10's mean and standard
    deviation. It does not resize.

    Args:
        size: Side of the crop in pixels.
        targets: What each field holds, as in `Compose`.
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
