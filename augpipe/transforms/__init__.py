"""One file a family. A transform is its parameters and a draw."""

from augpipe.transforms.adaptation import *
from augpipe.transforms.annotated import *
from augpipe.transforms.blur import *
from augpipe.transforms.camera import *
from augpipe.transforms.casts import *
from augpipe.transforms.channels import *
from augpipe.transforms.colour import *
from augpipe.transforms.containers import *
from augpipe.transforms.crop import *
from augpipe.transforms.distortion import *
from augpipe.transforms.dropout import *
from augpipe.transforms.edges import *
from augpipe.transforms.erasing import *
from augpipe.transforms.gaussian import *
from augpipe.transforms.histogram import *
from augpipe.transforms.input import *
from augpipe.transforms.lighting import *
from augpipe.transforms.mixing import *
from augpipe.transforms.noise import *
from augpipe.transforms.output import *
from augpipe.transforms.overlay import *
from augpipe.transforms.policies import *
from augpipe.transforms.resize import *
from augpipe.transforms.stain import *
from augpipe.transforms.temporal import *
from augpipe.transforms.tone import *
from augpipe.transforms.user import *
from augpipe.transforms.volume import *
from augpipe.transforms.warps import *
from augpipe.transforms.weather import *

__all__ = [
    "CLAHE", "IMAGENET_MEAN", "IMAGENET_STD", "AdditiveNoise", "Affine", "AnisotropicBlur",
    "AugMix", "AutoAugment", "AutoContrast", "BoxBlur", "BoxCrop", "Branches", "Brightness",
    "CenterCrop", "CenterCrop3D", "ChannelDropout", "ChannelShift", "ChannelShuffle",
    "ChromaticAberration", "CoarseDropout", "CoarseDropout3D", "ColorJitter", "ColorMatching",
    "ColorTemperature", "Compose", "Compression", "Contrast", "ConvertBoxes", "CopyPaste", "Crop",
    "CropBorders", "CubeSymmetry", "CutMix", "Cutout", "Decode", "Defocus", "Downscale", "Elastic",
    "Emboss", "Equalize", "Erasing", "FancyPCA", "Flip3D", "Fog", "FourierMatching", "Gamma",
    "GaussianBlur", "GaussianNoise", "GlassBlur", "Gravel", "Grayscale", "GridDistortion",
    "GridDropout", "GridShuffle", "HistogramMatching", "HorizontalFlip", "Hue",
    "HueSaturationValue", "ISONoise", "Illumination", "Invert", "IoUCrop", "Lambda", "LetterBox",
    "MaskCrop", "MedianBlur", "MeshDistortion", "MixUp", "Morphology", "Mosaic", "MotionBlur",
    "MultiplicativeNoise", "Normalize", "ObjectDropout", "OnChannels", "OneOf", "OpticalDistortion",
    "Overlay", "Pad", "Pad3D", "PadBoxes", "PadTo", "PadTo3D", "Perspective", "PixelDropout",
    "Posterize", "QuarterTurn3D", "Rain", "RandAugment", "RandomCrop", "RandomCrop3D",
    "RandomOrder", "RandomResizedCrop", "RandomRotate90", "Rescale", "Resize", "Resize3D",
    "ResizeLongSide", "ResizeShortSide", "Ringing", "Rotate", "SaltAndPepper", "Saturation",
    "ScaleJitter", "Sepia", "Shadow", "Sharpen", "Sharpness", "ShotNoise", "Snow", "Solarize",
    "SomeOf", "Spatter", "StainJitter", "Standardize", "StripeDropout", "SunFlare", "Superpixels",
    "TemporalCrop", "TemporalReverse", "TemporalSubsample", "Text", "ToDtype", "ToFloat", "ToRGB",
    "ToneCurve", "Transpose", "TrivialAugment", "UnsharpMask", "VerticalFlip", "Views", "ZoomBlur",
    "ZoomOut", "read_image",
]  # fmt: skip
