"""DeiT's and DINO's augmentation in timm and torchvision, with the settings of their papers."""

import random

import PIL.Image
import PIL.ImageFilter
import timm.data
from torchvision import transforms

_MEAN, _STD = timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD


def deit(size: int = 224) -> transforms.Compose:
    return timm.data.create_transform(
        size,
        is_training=True,
        auto_augment="rand-m9-mstd0.5-inc1",
        interpolation="bicubic",
        re_prob=0.25,
        re_mode="pixel",
    )


def deit_mixing(num_classes: int = 1000) -> timm.data.Mixup:
    return timm.data.Mixup(0.8, 1.0, label_smoothing=0.1, num_classes=num_classes)


def _blur(image: PIL.Image.Image) -> PIL.Image.Image:
    return image.filter(PIL.ImageFilter.GaussianBlur(random.uniform(0.1, 2)))


class Dino:
    def __init__(self, size: int = 224, local_size: int = 96) -> None:
        self.views = [self._view(size, (0.4, 1), 1, 0), self._view(size, (0.4, 1), 0.1, 0.2)]
        self.views += [self._view(local_size, (0.05, 0.4), 0.5, 0)] * 8

    def __call__(self, image: PIL.Image.Image) -> list[object]:
        return [view(image) for view in self.views]

    @staticmethod
    def _view(side: int, scale: tuple[float, float], blur: float, solarize: float) -> object:
        cubic = transforms.InterpolationMode.BICUBIC
        return transforms.Compose(
            [
                transforms.RandomResizedCrop(side, scale, interpolation=cubic),
                transforms.RandomHorizontalFlip(),
                transforms.RandomApply([transforms.ColorJitter(0.4, 0.4, 0.2, 0.1)], 0.8),
                transforms.RandomGrayscale(0.2),
                transforms.RandomApply([_blur], blur),
                transforms.RandomSolarize(128, solarize),
                transforms.ToTensor(),
                transforms.Normalize(_MEAN, _STD),
            ]
        )
