"""Random chains of transforms for property tests."""

import augpipe as ap


def lossless(rng):
    """A transform that only copies pixels, on an image of any size."""
    side = int(rng.integers(24, 70))
    options = [
        ap.HorizontalFlip(p=0.8),
        ap.VerticalFlip(p=0.8),
        ap.Transpose(),
        ap.RandomRotate90(),
        ap.Pad(rng.integers(0, 9, 4).tolist()),
        ap.PadTo((side, side + 9), position="random"),
        ap.RandomCrop((side, side + 7), padding=3, pad_if_needed=True),
        ap.CropBorders((0, 0.2), (0, 0.2), (0, 0.2), (0, 0.2)),
        ap.ZoomOut((1, 1.4)),
    ]
    return options[rng.integers(len(options))]


def resampling(rng, border="constant"):
    side = int(rng.integers(50, 90))
    options = [
        ap.Resize((side, side + 11)),
        ap.ResizeShortSide(side),
        ap.ResizeLongSide(side + 20),
        ap.Rescale((0.7, 1.5)),
        ap.LetterBox((side + 5, side), border=border),
        ap.ScaleJitter((side, side + 6), scale=(0.7, 1.5), border=border),
        ap.RandomResizedCrop((side, side - 5), scale=(0.5, 1)),
        ap.Rotate(180, border=border),
        ap.Rotate(40, expand=True, border=border),
        ap.Affine(rotate=25, scale=(0.8, 1.25), translate=0.1, shear=10, border=border),
        ap.Affine(translate=0.2, scale=(0.8, 1.2), scale_y=(0.8, 1.2), border=border),
        ap.Perspective(0.3, border=border),
        ap.Perspective(0.3, zoom=True),
        ap.RandAugment(operations=["shear_x", "shear_y", "rotate", "translate_x"], border=border),
    ]
    return options[rng.integers(len(options))]


def tone(rng):
    options = [
        ap.Brightness(0.8),
        ap.Brightness(shift=0.3),
        ap.Contrast(0.8),
        ap.Gamma(0.6),
        ap.Invert(),
        ap.Solarize((0.2, 0.9)),
        ap.Posterize((2, 7)),
        ap.Equalize(),
        ap.AutoContrast(),
    ]
    return options[rng.integers(len(options))]


def chain(rng, *makers, most=5):
    return [makers[rng.integers(len(makers))](rng) for _ in range(rng.integers(2, most + 1))]


def distorting(rng):
    options = [
        ap.Elastic(4, 12),
        ap.Elastic(2, 7),
        ap.GridDistortion(distortion=0.2),
        ap.MeshDistortion(0.02, smooth=True),
        ap.OpticalDistortion(0.3),
    ]
    return options[rng.integers(len(options))]


def annotated(rng):
    """A crop that looks at the boxes."""
    options = [ap.IoUCrop((0.6, 1)), ap.BoxCrop(), ap.BoxCrop(50, keep="one")]
    return options[rng.integers(len(options))]
