"""Fast, exact and reproducible image augmentation for tf.data."""

from augpipe import recipes
from augpipe.core.serial import from_json
from augpipe.core.steps import ColorMatrix, Curve, Displace, Kernel, Warp
from augpipe.core.targets import (
    COCO_FLIP_PAIRS,
    Boxes,
    Heatmap,
    Image,
    InstanceMasks,
    Keep,
    Keypoints,
    Label,
    Mask,
    PerBox,
    Video,
    Volume,
)
from augpipe.core.trace import Trace
from augpipe.core.transform import Transform
from augpipe.core.tta import tta
from augpipe.core.version import VERSION as __version__
from augpipe.core.view import View
from augpipe.kernels.limits import limits
from augpipe.migrate import from_albumentations
from augpipe.tfdata import local_service, py_func
from augpipe.transforms import *
from augpipe.viz.checking import check
from augpipe.viz.explorer import explore
from augpipe.viz.previews import show, show_steps

__all__ = [
    "CLAHE", "COCO_FLIP_PAIRS", "IMAGENET_MEAN", "IMAGENET_STD", "AdditiveNoise", "Affine",
    "AnisotropicBlur", "AugMix", "AutoAugment", "AutoContrast", "BoxBlur", "BoxCrop", "Boxes",
    "Branches", "Brightness", "CenterCrop", "CenterCrop3D", "ChannelDropout", "ChannelShift",
    "ChannelShuffle", "ChromaticAberration", "CoarseDropout", "CoarseDropout3D", "ColorJitter",
    "ColorMatching", "ColorMatrix", "ColorTemperature", "Compose", "Compression", "Contrast",
    "ConvertBoxes", "CopyPaste", "Crop", "CropBorders", "CubeSymmetry", "Curve", "CutMix", "Cutout",
    "Decode", "Defocus", "Displace", "Downscale", "Elastic", "Emboss", "Equalize", "Erasing",
    "FancyPCA", "Flip3D", "Fog", "FourierMatching", "Gamma", "GaussianBlur", "GaussianNoise",
    "GlassBlur", "Gravel", "Grayscale", "GridDistortion", "GridDropout", "GridShuffle", "Heatmap",
    "HistogramMatching", "HorizontalFlip", "Hue", "HueSaturationValue", "ISONoise", "Illumination",
    "Image", "InstanceMasks", "Invert", "IoUCrop", "Keep", "Kernel", "Keypoints", "Label", "Lambda",
    "LetterBox", "Mask", "MaskCrop", "MedianBlur", "MeshDistortion", "MixUp", "Morphology",
    "Mosaic", "MotionBlur", "MultiplicativeNoise", "Normalize", "ObjectDropout", "OnChannels",
    "OneOf", "OpticalDistortion", "Overlay", "Pad", "Pad3D", "PadBoxes", "PadTo", "PadTo3D",
    "PerBox", "Perspective", "PixelDropout", "Posterize", "QuarterTurn3D", "Rain", "RandAugment",
    "RandomCrop", "RandomCrop3D", "RandomOrder", "RandomResizedCrop", "RandomRotate90", "Rescale",
    "Resize", "Resize3D", "ResizeLongSide", "ResizeShortSide", "Ringing", "Rotate", "SaltAndPepper",
    "Saturation", "ScaleJitter", "Sepia", "Shadow", "Sharpen", "Sharpness", "ShotNoise", "Snow",
    "Solarize", "SomeOf", "Spatter", "StainJitter", "Standardize", "StripeDropout", "SunFlare",
    "Superpixels", "TemporalCrop", "TemporalReverse", "TemporalSubsample", "Text", "ToDtype",
    "ToFloat", "ToRGB", "ToneCurve", "Trace", "Transform", "Transpose", "TrivialAugment",
    "UnsharpMask", "VerticalFlip", "Video", "View", "Views", "Volume", "Warp", "ZoomBlur",
    "ZoomOut", "check", "explore", "from_albumentations", "from_json", "limits", "local_service",
    "py_func", "read_image", "recipes", "show", "show_steps", "tta",
]  # fmt: skip
