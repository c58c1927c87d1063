"""The benchmark recipes in augpipe."""

import augpipe as ap

_JITTER = ap.ColorJitter(0.4, 0.4, 0.4, 0.1)
_CLASSIFY = [ap.RandomResizedCrop(224), ap.HorizontalFlip(), _JITTER, ap.Normalize()]

RECIPES = {
    "jpeg": ap.Compose([ap.Decode(), *_CLASSIFY]),
    "classify": ap.Compose(_CLASSIFY),
    "geometric": ap.Compose(
        [
            ap.Affine(rotate=20, scale=(0.8, 1.2)),
            ap.Perspective(),
            ap.RandomResizedCrop(224),
            ap.HorizontalFlip(),
            ap.Brightness(0.2),
            ap.Contrast(0.2),
            ap.Gamma(0.2),
            ap.Normalize(),
        ]
    ),
    "small": ap.Compose(
        [ap.RandomCrop(32, padding=4), ap.HorizontalFlip(), ap.Cutout(8), ap.Normalize()]
    ),
    "tiny": ap.Compose(
        [ap.RandomCrop(32, padding=4), ap.HorizontalFlip(), ap.Rotate(15), _JITTER, ap.Normalize()]
    ),
    "segment": ap.Compose(
        [
            ap.Rescale((0.5, 2)),
            ap.Rotate(10),
            ap.RandomCrop(384, pad_if_needed=True),
            ap.HorizontalFlip(),
            _JITTER,
            ap.Normalize(),
        ],
        targets=(ap.Image(), ap.Mask(fill=255)),
    ),
    "detect": ap.Compose(
        [
            ap.Affine(rotate=10, scale=(0.8, 1.2), translate=0.1),
            ap.HorizontalFlip(),
            ap.LetterBox(512),
            ap.Brightness(0.2),
            ap.Contrast(0.2),
            ap.PadBoxes(100),
        ],
        targets=(ap.Image(), ap.Boxes("xyxy"), ap.PerBox()),
    ),
    "randaugment": ap.Compose(
        [
            ap.RandomResizedCrop(224),
            ap.HorizontalFlip(),
            ap.RandAugment(),
            ap.Normalize(),
            ap.Erasing(p=0.25),
        ]
    ),
    "simclr": ap.Views(
        [
            ap.RandomResizedCrop(224),
            ap.HorizontalFlip(),
            ap.ColorJitter(0.8, 0.8, 0.8, 0.2, p=0.8),
            ap.Grayscale(p=0.2),
            ap.GaussianBlur(sigma=(0.1, 2), p=0.5),
            ap.Normalize(),
        ]
    ),
    "large": ap.Compose([ap.Decode(), ap.ResizeShortSide(256), ap.CenterCrop(224), ap.Normalize()]),
}
