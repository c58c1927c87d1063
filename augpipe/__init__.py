"""Fast, exact and reproducible image augmentation for tf.data."""

from augpipe import datasets, recipes
from augpipe.core.errors import AugpipeWarning
from augpipe.core.limits import limits
from augpipe.core.steps import ColorMatrix, Curve, Displace, Erase, Kernel, Warp
from augpipe.core.version import VERSION
from augpipe.core.view import View
from augpipe.engine.trace import Trace
from augpipe.engine.transform import Transform, from_json
from augpipe.inference.sliding import sliding_window
from augpipe.inference.tta import tta
from augpipe.migrate import from_albumentations
from augpipe.saving.config import from_config
from augpipe.saving.public_names import publish
from augpipe.targets.objects.boxes import Boxes
from augpipe.targets.objects.instance_masks import InstanceMasks
from augpipe.targets.objects.keypoints import COCO_FLIP_PAIRS, Keypoints
from augpipe.targets.objects.oriented_boxes import OrientedBoxes
from augpipe.targets.objects.per_box import PerBox
from augpipe.targets.objects.point_target import PointTarget
from augpipe.targets.objects.polygons import Polygons
from augpipe.targets.pixels.disparity import Disparity
from augpipe.targets.pixels.flow import Flow
from augpipe.targets.pixels.heatmap import Heatmap
from augpipe.targets.pixels.image import Image
from augpipe.targets.pixels.mask import Mask
from augpipe.targets.pixels.valid import Valid
from augpipe.targets.pixels.video import Video
from augpipe.targets.pixels.volume import Volume
from augpipe.targets.scalars.intrinsics import Intrinsics
from augpipe.targets.scalars.keep import Keep
from augpipe.targets.scalars.label import Label
from augpipe.targets.scalars.weight import Weight
from augpipe.tfdata import local_service, py_func
from augpipe.tfdata.export.registration import register_layer
from augpipe.transforms.batch import PadBatch, PerBatch
from augpipe.transforms.clips.affine import Affine3D, Elastic3D
from augpipe.transforms.clips.artifacts import (
    Anisotropy,
    BiasField,
    Ghosting,
    GibbsRinging,
    KSpaceSpike,
    MotionArtifact,
    RicianNoise,
)
from augpipe.transforms.clips.intensity import Window
from augpipe.transforms.clips.patches import MaskCrop3D, RandomResizedCrop3D
from augpipe.transforms.clips.temporal import TemporalCrop, TemporalReverse, TemporalSubsample
from augpipe.transforms.clips.volume import (
    CenterCrop3D,
    CoarseDropout3D,
    CubeSymmetry,
    Flip3D,
    Pad3D,
    PadTo3D,
    QuarterTurn3D,
    RandomCrop3D,
    Resize3D,
)
from augpipe.transforms.color.adaptation import ColorMatching, FourierMatching, HistogramMatching
from augpipe.transforms.color.casts import ChannelShift, ColorTemperature, Sepia, ToneCurve
from augpipe.transforms.color.channels import ChannelDropout, ChannelShuffle, OnChannels, ToRGB
from augpipe.transforms.color.histogram import CLAHE, FancyPCA, Standardize
from augpipe.transforms.color.jitter import (
    ColorJitter,
    Grayscale,
    Hue,
    HueSaturationValue,
    Saturation,
)
from augpipe.transforms.color.stain import StainJitter
from augpipe.transforms.color.tone import (
    AutoContrast,
    Brightness,
    Contrast,
    Equalize,
    Gamma,
    Invert,
    Posterize,
    Solarize,
)
from augpipe.transforms.containers import Branches, Compose, OneOf, RandomOrder, SomeOf, Views
from augpipe.transforms.effects.blur import (
    AnisotropicBlur,
    BoxBlur,
    Defocus,
    GlassBlur,
    MedianBlur,
    MotionBlur,
    ZoomBlur,
)
from augpipe.transforms.effects.camera import ChromaticAberration, Compression, Downscale
from augpipe.transforms.effects.dropout import (
    CoarseDropout,
    GridDropout,
    ObjectDropout,
    PixelDropout,
    StripeDropout,
)
from augpipe.transforms.effects.edges import (
    Emboss,
    Morphology,
    Ringing,
    Sharpen,
    Superpixels,
    UnsharpMask,
)
from augpipe.transforms.effects.erasing import Cutout, Erasing
from augpipe.transforms.effects.gaussian import GaussianBlur, GaussianNoise
from augpipe.transforms.effects.lighting import Illumination, Shadow, SunFlare
from augpipe.transforms.effects.noise import (
    AdditiveNoise,
    ISONoise,
    MultiplicativeNoise,
    SaltAndPepper,
    ShotNoise,
)
from augpipe.transforms.effects.overlay import Overlay, Text
from augpipe.transforms.effects.weather import Fog, Gravel, Rain, Snow, Spatter
from augpipe.transforms.geometry.annotated import BoxCrop, IoUCrop, MaskCrop
from augpipe.transforms.geometry.crop import (
    CenterCrop,
    Crop,
    CropBorders,
    Pad,
    PadTo,
    RandomCrop,
    RandomSizeCrop,
    ZoomOut,
)
from augpipe.transforms.geometry.distortion import (
    GridDistortion,
    GridShuffle,
    MeshDistortion,
    OpticalDistortion,
)
from augpipe.transforms.geometry.objects import CropToBox, Rasterize
from augpipe.transforms.geometry.resize import (
    LetterBox,
    RandomResizedCrop,
    Rescale,
    Resize,
    ResizeLongSide,
    ResizeShortSide,
    ScaleJitter,
    Stretch,
)
from augpipe.transforms.geometry.warps import (
    Affine,
    Elastic,
    HorizontalFlip,
    Perspective,
    RandomRotate90,
    Rotate,
    Transpose,
    VerticalFlip,
)
from augpipe.transforms.input import Decode, read_image
from augpipe.transforms.labels import OneHot
from augpipe.transforms.mixing import CopyPaste, CutMix, MixUp, Mosaic
from augpipe.transforms.output import (
    IMAGENET_MEAN,
    IMAGENET_STD,
    ChannelsFirst,
    ConvertBoxes,
    Normalize,
    PadBoxes,
    ToDtype,
    ToFloat,
)
from augpipe.transforms.policies.policies import (
    AugMix,
    AutoAugment,
    RandAugment,
    Sharpness,
    TrivialAugment,
)
from augpipe.transforms.selective import Each, Only, Switch
from augpipe.transforms.user import Lambda
from augpipe.viz.checking import check
from augpipe.viz.explorer import explore
from augpipe.viz.previews import show, show_steps

__version__ = VERSION
__all__ = [
    "CLAHE",
    "COCO_FLIP_PAIRS",
    "IMAGENET_MEAN",
    "IMAGENET_STD",
    "AdditiveNoise",
    "Affine",
    "Affine3D",
    "AnisotropicBlur",
    "Anisotropy",
    "AugMix",
    "AugpipeWarning",
    "AutoAugment",
    "AutoContrast",
    "BiasField",
    "BoxBlur",
    "BoxCrop",
    "Boxes",
    "Branches",
    "Brightness",
    "CenterCrop",
    "CenterCrop3D",
    "ChannelDropout",
    "ChannelShift",
    "ChannelShuffle",
    "ChannelsFirst",
    "ChromaticAberration",
    "CoarseDropout",
    "CoarseDropout3D",
    "ColorJitter",
    "ColorMatching",
    "ColorMatrix",
    "ColorTemperature",
    "Compose",
    "Compression",
    "Contrast",
    "ConvertBoxes",
    "CopyPaste",
    "Crop",
    "CropBorders",
    "CropToBox",
    "CubeSymmetry",
    "Curve",
    "CutMix",
    "Cutout",
    "Decode",
    "Defocus",
    "Disparity",
    "Displace",
    "Downscale",
    "Each",
    "Elastic",
    "Elastic3D",
    "Emboss",
    "Equalize",
    "Erase",
    "Erasing",
    "FancyPCA",
    "Flip3D",
    "Flow",
    "Fog",
    "FourierMatching",
    "Gamma",
    "GaussianBlur",
    "GaussianNoise",
    "Ghosting",
    "GibbsRinging",
    "GlassBlur",
    "Gravel",
    "Grayscale",
    "GridDistortion",
    "GridDropout",
    "GridShuffle",
    "Heatmap",
    "HistogramMatching",
    "HorizontalFlip",
    "Hue",
    "HueSaturationValue",
    "ISONoise",
    "Illumination",
    "Image",
    "InstanceMasks",
    "Intrinsics",
    "Invert",
    "IoUCrop",
    "KSpaceSpike",
    "Keep",
    "Kernel",
    "Keypoints",
    "Label",
    "Lambda",
    "LetterBox",
    "Mask",
    "MaskCrop",
    "MaskCrop3D",
    "MedianBlur",
    "MeshDistortion",
    "MixUp",
    "Morphology",
    "Mosaic",
    "MotionArtifact",
    "MotionBlur",
    "MultiplicativeNoise",
    "Normalize",
    "ObjectDropout",
    "OnChannels",
    "OneHot",
    "OneOf",
    "Only",
    "OpticalDistortion",
    "OrientedBoxes",
    "Overlay",
    "Pad",
    "Pad3D",
    "PadBatch",
    "PadBoxes",
    "PadTo",
    "PadTo3D",
    "PerBatch",
    "PerBox",
    "Perspective",
    "PixelDropout",
    "PointTarget",
    "Polygons",
    "Posterize",
    "QuarterTurn3D",
    "Rain",
    "RandAugment",
    "RandomCrop",
    "RandomCrop3D",
    "RandomOrder",
    "RandomResizedCrop",
    "RandomResizedCrop3D",
    "RandomRotate90",
    "RandomSizeCrop",
    "Rasterize",
    "Rescale",
    "Resize",
    "Resize3D",
    "ResizeLongSide",
    "ResizeShortSide",
    "RicianNoise",
    "Ringing",
    "Rotate",
    "SaltAndPepper",
    "Saturation",
    "ScaleJitter",
    "Sepia",
    "Shadow",
    "Sharpen",
    "Sharpness",
    "ShotNoise",
    "Snow",
    "Solarize",
    "SomeOf",
    "Spatter",
    "StainJitter",
    "Standardize",
    "Stretch",
    "StripeDropout",
    "SunFlare",
    "Superpixels",
    "Switch",
    "TemporalCrop",
    "TemporalReverse",
    "TemporalSubsample",
    "Text",
    "ToDtype",
    "ToFloat",
    "ToRGB",
    "ToneCurve",
    "Trace",
    "Transform",
    "Transpose",
    "TrivialAugment",
    "UnsharpMask",
    "Valid",
    "VerticalFlip",
    "Video",
    "View",
    "Views",
    "Volume",
    "Warp",
    "Weight",
    "Window",
    "ZoomBlur",
    "ZoomOut",
    "check",
    "datasets",
    "explore",
    "from_albumentations",
    "from_config",
    "from_json",
    "limits",
    "local_service",
    "py_func",
    "read_image",
    "recipes",
    "show",
    "show_steps",
    "sliding_window",
    "tta",
]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


publish({name: globals()[name] for name in __all__})
register_layer()
