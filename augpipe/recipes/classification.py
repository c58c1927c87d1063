"""Recipes for classifying images."""

from augpipe.transforms.containers import Compose
from augpipe.transforms.geometry.crop import CenterCrop, RandomCrop
from augpipe.transforms.geometry.resize import (
    RandomResizedCrop,
    ResizeShortSide,
)
from augpipe.transforms.geometry.warps import (
    HorizontalFlip,
)
from augpipe.transforms.input import Decode
from augpipe.transforms.output import Normalize

_CIFAR10_MEAN = (0.4914, 0.4822, 0.4465)
_CIFAR10_STD = (0.2470, 0.2435, 0.2616)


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
