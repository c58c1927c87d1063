"""Each transform beside its counterpart in albumentations 2.0.8, with equal parameters.

A window size or a count that sets the cost is fixed, so that both sides do the same work in every
call. Left out are Mosaic, which takes a batch here and one sample there, and Text, for which
albumentations needs a font file.
"""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"

import albumentations as A
import cv2
import numpy as np

import augpipe as ap
from benchmarks import photos

PHOTOS = photos.decoded(photos.jpegs()[:8])
_BOXES = np.array([[100, 80, 220, 200], [260, 150, 400, 300]], np.float32)
_LABELS = np.array([1, 2])
_MASK = np.zeros(PHOTOS.shape[1:3], np.uint8)
_MASK[80:200, 100:220], _MASK[150:300, 260:400] = 1, 2
_REFERENCES = [PHOTOS[-2]]


class Feed(NamedTuple):
    """How a photo becomes each library's arguments, and what each `Compose` must be told."""

    ours: Callable[[np.ndarray], Any] = lambda photo: photo
    theirs: Callable[[np.ndarray], dict[str, Any]] = lambda photo: {"image": photo}
    targets: Any = None
    options: dict[str, Any] | None = None


class Pair(NamedTuple):
    ours: ap.Transform
    theirs: Any
    feed: Feed = Feed()


def _beside(**fields: Any) -> Callable[[np.ndarray], dict[str, Any]]:
    return lambda photo: {"image": photo, **fields}


def _gray(photo: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY)


def _unit(photo: np.ndarray) -> np.ndarray:
    return photo / np.float32(255)


def _slices(photo: np.ndarray) -> np.ndarray:
    return np.stack([photo[top : top + 128, 100:228] for top in range(0, 128, 4)])


def _referring(key: str) -> Feed:
    return Feed(theirs=_beside(**{key: _REFERENCES}))


GRAY = Feed(_gray, lambda photo: {"image": _gray(photo)})
FLOATS = Feed(_unit, lambda photo: {"image": _unit(photo)})
MASKED = Feed(
    _beside(mask=_MASK), _beside(mask=_MASK), {"image": ap.Image(), "mask": ap.Mask(fill=0)}
)
BOXED = Feed(
    _beside(boxes=_BOXES, labels=_LABELS),
    _beside(bboxes=_BOXES, labels=_LABELS),
    {"image": ap.Image(), "boxes": ap.Boxes("xyxy"), "labels": ap.PerBox()},
    {"bbox_params": A.BboxParams("pascal_voc", ["labels"])},
)
VOLUME = Feed(_slices, lambda photo: {"volume": _slices(photo)}, ap.Volume())

# fmt: off
SAME = [
    Pair(ap.Crop(40, 60, 224, 224), A.Crop(60, 40, 284, 264)),
    Pair(ap.CenterCrop(224), A.CenterCrop(224, 224)),
    Pair(ap.RandomCrop(224), A.RandomCrop(224, 224)),
    Pair(ap.CropBorders(*[(0, 0.1)] * 4), A.RandomCropFromBorders(0.1, 0.1, 0.1, 0.1)),
    Pair(ap.Pad(16), A.Pad(16)),
    Pair(ap.PadTo(512), A.PadIfNeeded(512, 512)),
    Pair(ap.BoxCrop(), A.BBoxSafeRandomCrop(), BOXED),
    Pair(ap.MaskCrop(224), A.CropNonEmptyMaskIfExists(224, 224), MASKED),
    Pair(ap.Resize(224, antialias=False), A.Resize(224, 224)),
    Pair(ap.ResizeShortSide(256), A.SmallestMaxSize(256)),
    Pair(ap.ResizeLongSide(320), A.LongestMaxSize(320)),
    Pair(ap.Rescale((0.9, 1.1)), A.RandomScale(0.1)),
    Pair(ap.LetterBox(320), [A.LongestMaxSize(320), A.PadIfNeeded(320, 320)]),
    Pair(ap.RandomResizedCrop(224, antialias=False), A.RandomResizedCrop((224, 224))),
    Pair(ap.HorizontalFlip(p=1), A.HorizontalFlip()),
    Pair(ap.VerticalFlip(p=1), A.VerticalFlip()),
    Pair(ap.Transpose(), A.Transpose()),
    Pair(ap.RandomRotate90(), A.RandomRotate90()),
    Pair(ap.Rotate(30), A.Rotate(30)),
    Pair(ap.Affine(rotate=15, scale=(0.8, 1.2), translate=0.1, shear=10, shear_y=10),
         A.Affine((0.8, 1.2), (-0.1, 0.1), rotate=(-15, 15), shear=(-10, 10), keep_ratio=True)),
    Pair(ap.Perspective(0.2, zoom=True), A.Perspective((0.05, 0.1))),
    Pair(ap.GridDistortion(distortion=0.3, grid=5), A.GridDistortion(5, 0.3)),
    Pair(ap.OpticalDistortion(0.05), A.OpticalDistortion(0.05)),
    Pair(ap.GridShuffle(3), A.RandomGridShuffle((3, 3))),
    Pair(ap.Brightness(shift=0.2), A.RandomBrightnessContrast(0.2, 0)),
    Pair(ap.Contrast(0.2), A.ColorJitter(0, 0.2, 0, 0)),
    Pair(ap.Gamma(0.2), A.RandomGamma((80, 120))),
    Pair(ap.Invert(), A.InvertImg()),
    Pair(ap.Solarize(0.5), A.Solarize((0.5, 0.5))),
    Pair(ap.Posterize(4), A.Posterize(4)),
    Pair(ap.Equalize(), A.Equalize()),
    Pair(ap.AutoContrast(), A.AutoContrast(method="pil")),
    Pair(ap.ToneCurve(0.1), A.RandomToneCurve(0.1)),
    Pair(ap.CLAHE((1, 4)), A.CLAHE((1, 4))),
    Pair(ap.Saturation(0.2), A.ColorJitter(0, 0, 0.2, 0)),
    Pair(ap.Grayscale(), A.ToGray()),
    Pair(ap.ChannelShift(20 / 255), A.RGBShift(20, 20, 20)),
    Pair(ap.Sepia(), A.ToSepia()),
    Pair(ap.ToRGB(), A.ToRGB(), GRAY),
    Pair(ap.ChannelShuffle(), A.ChannelShuffle()),
    Pair(ap.ChannelDropout(), A.ChannelDropout()),
    Pair(ap.OnChannels([ap.BoxBlur(5)], [0, 2]),
         A.SelectiveChannelTransform([A.Blur((5, 5), p=1)], [0, 2])),
    Pair(ap.GaussianBlur(sigma=1, size=7), A.GaussianBlur((7, 7), (1, 1))),
    Pair(ap.BoxBlur(5), A.Blur((5, 5))),
    Pair(ap.MedianBlur(5), A.MedianBlur((5, 5))),
    Pair(ap.MotionBlur(7), A.MotionBlur((7, 7), False, direction_range=(0, 0))),
    Pair(ap.Defocus(5, softness=(0.1, 0.5)), A.Defocus((5, 5), (0.1, 0.5))),
    Pair(ap.AnisotropicBlur((0.2, 1), (0.2, 1), beta=(0.5, 8), size=5), A.AdvancedBlur((5, 5))),
    Pair(ap.Sharpen((0.2, 0.5), lightness=(0.5, 1)), A.Sharpen((0.2, 0.5), (0.5, 1))),
    Pair(ap.UnsharpMask(amount=(0.2, 0.5), sigma=1.1, threshold=10 / 255, size=5),
         A.UnsharpMask((5, 5), 1.1)),
    Pair(ap.Emboss((0.2, 0.5), (0.2, 0.7)), A.Emboss((0.2, 0.5), (0.2, 0.7))),
    Pair(ap.Ringing((0.25, 0.5), 11), A.RingingOvershoot((11, 11))),
    Pair(ap.Morphology("dilate", 3), A.Morphological((3, 3), "dilation")),
    Pair(ap.GaussianNoise((0.2, 0.44)), A.GaussNoise((0.2, 0.44))),
    Pair(ap.AdditiveNoise(0.2 / 12**0.5),
         A.AdditiveNoise("uniform", "per_pixel", {"ranges": [(-0.1, 0.1)]})),
    Pair(ap.MultiplicativeNoise(0.1), A.MultiplicativeNoise((0.9, 1.1), True, True)),
    Pair(ap.ISONoise(intensity=(0.1, 0.5), hue=(0.01 * 0.1 / 360, 0.05 * 0.5 / 360)), A.ISONoise()),
    Pair(ap.ShotNoise((0.1, 0.3)), A.ShotNoise((0.1, 0.3))),
    Pair(ap.SaltAndPepper((0.01, 0.06), (0.4, 0.6)), A.SaltAndPepper((0.01, 0.06), (0.4, 0.6))),
    Pair(ap.Compression((50, 95)), A.ImageCompression("jpeg", (50, 95))),
    Pair(ap.Downscale(0.25), A.Downscale((0.25, 0.25))),
    Pair(ap.Erasing(), A.Erasing()),
    Pair(ap.Cutout(64), A.CoarseDropout((1, 1), (64, 64), (64, 64))),
    Pair(ap.CoarseDropout((1, 2)), A.CoarseDropout((1, 2))),
    Pair(ap.StripeDropout(2, 2, height=(10, 20), width=(10, 20), pixels=True),
         A.XYMasking((2, 2), (2, 2), (10, 20), (10, 20))),
    Pair(ap.GridDropout(0.5, cells=10), A.GridDropout(0.5, holes_number_xy=(10, 10))),
    Pair(ap.ObjectDropout(1), A.MaskDropout((1, 1)), MASKED),
    Pair(ap.PixelDropout(0.01), A.PixelDropout(0.01)),
    Pair(ap.HistogramMatching(_REFERENCES), A.HistogramMatching(), _referring("hm_metadata")),
    Pair(ap.FourierMatching(_REFERENCES, (0, 0.1)), A.FDA(), _referring("fda_metadata")),
    Pair(ap.Normalize(), A.Normalize()),
    Pair(ap.Standardize(), A.Normalize(normalization="image")),
    Pair(ap.ToFloat(), A.ToFloat()),
    Pair(ap.ToDtype("uint8"), A.FromFloat("uint8"), FLOATS),
    Pair(ap.CenterCrop3D((16, 96, 96)), A.CenterCrop3D((16, 96, 96)), VOLUME),
    Pair(ap.RandomCrop3D((16, 96, 96)), A.RandomCrop3D((16, 96, 96)), VOLUME),
    Pair(ap.Pad3D(4), A.Pad3D(4), VOLUME),
    Pair(ap.PadTo3D((40, 144, 144)), A.PadIfNeeded3D((40, 144, 144)), VOLUME),
    Pair(ap.CubeSymmetry(), A.CubicSymmetry(), VOLUME),
    Pair(ap.CoarseDropout3D((1, 2)), A.CoarseDropout3D((1, 2)), VOLUME),
]
"""Pairs that do the same operation."""

ALIKE = [
    Pair(ap.Elastic(10, 20), A.ElasticTransform(10, 20, approximate=True)),
    Pair(ap.MeshDistortion(0.02, 5, keep_frame=True), A.GridElasticDeform((4, 4), 10)),
    Pair(ap.HueSaturationValue(hue=0.1, saturation=0.12, value=0.08),
         A.HueSaturationValue(18, 30, 20)),
    Pair(ap.Hue(0.1), A.ColorJitter(0, 0, 0, 0.1)),
    Pair(ap.ColorJitter(0.4, 0.4, 0.4, 0.1), A.ColorJitter(0.4, 0.4, 0.4, 0.1)),
    Pair(ap.ColorTemperature((3000, 15000)), A.PlanckianJitter("blackbody", (3000, 15000))),
    Pair(ap.FancyPCA(0.1), A.FancyPCA(0.1)),
    Pair(ap.ZoomBlur((1, 1.31)), A.ZoomBlur((1, 1.31))),
    Pair(ap.GlassBlur(0.7, 4, rounds=2), A.GlassBlur(0.7, 4, 2)),
    Pair(ap.Superpixels(100, (0, 0.1)), A.Superpixels((0, 0.1), (100, 100))),
    Pair(ap.ChromaticAberration(0.02, 0.05), A.ChromaticAberration(0.02, 0.05, "random")),
    Pair(ap.Illumination(0.2, "linear"), A.Illumination("linear", (0.01, 0.2))),
    Pair(ap.Shadow(0.5, region=(0, 0.5, 1, 1), softness=0), A.RandomShadow()),
    Pair(ap.SunFlare(400 / 375, ghosts=(6, 10)), A.RandomSunFlare(src_radius=400)),
    Pair(ap.Rain(), A.RandomRain()),
    Pair(ap.Snow(flakes=0), A.RandomSnow()),
    Pair(ap.Fog(), A.RandomFog()),
    Pair(ap.Spatter(), A.Spatter(mode="mud")),
    Pair(ap.Gravel(), A.RandomGravel()),
    Pair(ap.Overlay([PHOTOS[0, :100, :100]], 100 / 375), A.OverlayElements(),
         Feed(theirs=_beside(overlay_metadata=[{"image": PHOTOS[0, :100, :100].copy()}]))),
    Pair(ap.ColorMatching(_REFERENCES, (0.25, 1)), A.PixelDistributionAdaptation(),
         _referring("pda_metadata")),
    Pair(ap.StainJitter(0.3, 0.2), A.HEStain("preset", "standard")),
]
"""Pairs with the same kind of effect by different methods, so their pixels differ."""
# fmt: on
