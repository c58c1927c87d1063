"""How albumentations 2.0.8 completes a config entry that a user typed.

A saved entry has every argument, and every range as a pair. A typed one leaves out the defaults,
and may give one number for a range.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeGuard

from augpipe.core.frozen import freeze


class _Range(NamedTuple):
    default: object
    widen: Callable[[object], object]
    """Gives the saved form of a typed value."""


def _is_number(value: object) -> TypeGuard[float]:
    return type(value) in (int, float)


def _pairing(default: object, pair_of: Callable[[float], tuple[float, float]]) -> _Range:
    return _Range(default, lambda value: pair_of(value) if _is_number(value) else value)


def _around(center: float, default: object, least: float = -math.inf) -> _Range:
    return _pairing(default, lambda v: (max(center - abs(v), least), center + abs(v)))


def _from(low: float, default: object) -> _Range:
    return _pairing(default, lambda value: (min(low, value), max(low, value)))


def _fixed(default: object) -> _Range:
    return _pairing(default, lambda value: (value, value))


def _odd_sizes(default: tuple[int, int]) -> _Range:
    def widen(value: Any) -> tuple[int, int]:
        ends = (min(3, value), max(3, value)) if _is_number(value) else value
        low, high = (max(int(end), 3) | 1 for end in ends)
        return min(low, high), high

    return _Range(default, widen)


def _axes(default: object, lacking: float) -> _Range:
    """`Affine`'s ranges, which may be given for "x" and "y" apart."""

    def widen(value: object) -> object:
        if value is None:
            return None
        given = value if isinstance(value, Mapping) else {"x": value, "y": value}
        if not given or given.keys() - {"x", "y"}:
            raise ValueError('a range for each axis has the keys "x" and "y"')
        return {axis: _fixed(None).widen(given.get(axis, lacking)) for axis in "xy"}

    return _Range(default, widen)


_BORDER = {"border_mode": 0, "fill": 0, "fill_mask": 0}
_SAMPLING = {"interpolation": 1, "mask_interpolation": 0}
_RESIZE = {**_SAMPLING, "area_for_downscale": None}
_WARP = {**_SAMPLING, **_BORDER}
_ROTATION = {**_WARP, "rotate_method": "largest_box"}
_CROP = {"pad_if_needed": False, "pad_position": "center", **_BORDER}
_MAX_SIZE = {"max_size": None, "max_size_hw": None, **_RESIZE}
_FILLS = {"fill": 0, "fill_mask": None}
_BLUR = {"blur_limit": _odd_sizes((3, 7))}
_SOME = {"n": 1, "replace": False}

DEFAULTS: dict[str, Mapping[str, object]] = {
    "Affine": {
        "scale": _axes(1, 1),
        "translate_percent": _axes(None, 0),
        "translate_px": _axes(None, 0),
        "rotate": _fixed(0),
        "shear": _axes(0, 1),  # An axis that is left out is sheared by a degree.
        "fit_output": False,
        "keep_ratio": False,
        "balanced_scale": False,
        **_ROTATION,
    },
    "AutoContrast": {"cutoff": 0, "ignore": None, "method": "cdf"},
    "BBoxSafeRandomCrop": {"erosion_rate": 0},
    "BboxParams": {
        **dict.fromkeys(("min_area", "min_visibility", "min_width", "min_height"), 0),
        "max_accept_ratio": None,
    },
    "Blur": _BLUR,
    "CLAHE": {"clip_limit": _from(1, 4), "tile_grid_size": (8, 8)},
    "CenterCrop": _CROP,
    "ChannelDropout": {"channel_drop_range": (1, 1), "fill": 0},
    "CoarseDropout": {
        "num_holes_range": (1, 2),
        "hole_height_range": (0.1, 0.2),
        "hole_width_range": (0.1, 0.2),
        **_FILLS,
    },
    "ColorJitter": {
        **dict.fromkeys(("brightness", "contrast", "saturation"), _around(1, (0.8, 1.2), 0)),
        "hue": _around(0, 0.5),
    },
    "Crop": {"x_min": 0, "y_min": 0, "x_max": 1024, "y_max": 1024, **_CROP},
    "Defocus": {"radius": _from(1, (3, 10)), "alias_blur": _from(0, (0.1, 0.5))},
    "Downscale": {
        "scale_range": (0.25, 0.25),
        "interpolation_pair": {"upscale": 0, "downscale": 0},
    },
    "ElasticTransform": {
        "alpha": 1,
        "sigma": 50,
        "approximate": False,
        "same_dxdy": False,
        "noise_distribution": "gaussian",
        **_WARP,
    },
    "Emboss": {"alpha": (0.2, 0.5), "strength": (0.2, 0.7)},
    "Equalize": {"mode": "cv", "by_channels": True, "mask": None},
    "Erasing": {"scale": (0.02, 0.33), "ratio": (0.3, 3.3), **_FILLS},
    "FrequencyMasking": {"freq_mask_param": 30},
    "FromFloat": {"dtype": "uint8", "max_value": None},
    "GaussNoise": {
        "std_range": (0.2, 0.44),
        "mean_range": (0, 0),
        "per_channel": True,
        "noise_scale_factor": 1,
    },
    "GaussianBlur": {"blur_limit": _from(0, 0), "sigma_limit": _from(0, (0.5, 3))},
    "GridDistortion": {
        "num_steps": 5,
        "distort_limit": _around(0, 0.3),
        "normalized": True,
        **_WARP,
    },
    "GridDropout": {
        "ratio": 0.5,
        "random_offset": True,
        "unit_size_range": None,
        "holes_number_xy": None,
        "shift_xy": (0, 0),
        **_FILLS,
    },
    "HueSaturationValue": {
        "hue_shift_limit": _around(0, 20),
        "sat_shift_limit": _around(0, 30),
        "val_shift_limit": _around(0, 20),
    },
    "ISONoise": {"color_shift": (0.01, 0.05), "intensity": (0.1, 0.5)},
    "ImageCompression": {"compression_type": "jpeg", "quality_range": (99, 100)},
    "KeypointParams": {"remove_invisible": True},
    "LongestMaxSize": _MAX_SIZE,
    "MedianBlur": _BLUR,
    "MotionBlur": {
        "allow_shifted": True,
        "angle_range": (0, 360),
        "direction_range": (-1, 1),
        **_BLUR,
    },
    "MultiplicativeNoise": {"multiplier": (0.9, 1.1), "per_channel": False, "elementwise": False},
    "Normalize": {
        "mean": (0.485, 0.456, 0.406),
        "std": (0.229, 0.224, 0.225),
        "max_pixel_value": 255,
        "normalization": "standard",
    },
    "OpticalDistortion": {"distort_limit": _around(0, 0.05), "mode": "camera", **_WARP},
    "Pad": {"padding": 0, **_BORDER},
    "PadIfNeeded": {
        "min_height": 1024,
        "min_width": 1024,
        "pad_height_divisor": None,
        "pad_width_divisor": None,
        "position": "center",
        **_BORDER,
    },
    "Perspective": {
        "scale": _from(0, (0.05, 0.1)),
        "keep_size": True,
        "fit_output": False,
        **_WARP,
    },
    "PixelDropout": {
        "dropout_prob": 0.01,
        "per_channel": False,
        "drop_value": 0,
        "mask_drop_value": None,
    },
    "Posterize": {"num_bits": _fixed(4)},
    "RGBShift": {f"{color}_shift_limit": _around(0, 20) for color in "rgb"},
    "RandomBrightnessContrast": {
        "brightness_limit": _around(0, 0.2),
        "contrast_limit": _around(0, 0.2),
        "brightness_by_max": True,
        "ensure_safe_range": False,
    },
    "RandomCrop": _CROP,
    "RandomCropFromBorders": {f"crop_{side}": 0.1 for side in ("left", "right", "top", "bottom")},
    "RandomGamma": {"gamma_limit": _from(1, (80, 120))},
    "RandomGridShuffle": {"grid": (3, 3)},
    "RandomOrder": _SOME,
    "RandomResizedCrop": {"scale": (0.08, 1), "ratio": (3 / 4, 4 / 3), **_RESIZE},
    "RandomScale": {"scale_limit": _around(0, 0.1), **_RESIZE},
    "RandomSizedBBoxSafeCrop": {"erosion_rate": 0, **_SAMPLING},
    "RandomSizedCrop": {"w2h_ratio": 1, **_RESIZE},
    "RandomToneCurve": {"scale": 0.1, "per_channel": False},
    "Resize": _RESIZE,
    "RingingOvershoot": {"blur_limit": _odd_sizes((7, 15)), "cutoff": (math.pi / 4, math.pi / 2)},
    "Rotate": {"limit": _around(0, 90), "crop_border": False, **_ROTATION},
    "SaltAndPepper": {"amount": (0.01, 0.06), "salt_vs_pepper": (0.4, 0.6)},
    "Sharpen": {
        "alpha": (0.2, 0.5),
        "lightness": (0.5, 1),
        "method": "kernel",
        "kernel_size": 5,
        "sigma": 1,
    },
    "ShiftScaleRotate": {
        "shift_limit": _around(0, 0.0625),
        "shift_limit_x": _around(0, None),
        "shift_limit_y": _around(0, None),
        "scale_limit": _around(0, 0.1),
        "rotate_limit": _around(0, 45),
        **_ROTATION,
    },
    "ShotNoise": {"scale_range": (0.1, 0.3)},
    "SmallestMaxSize": _MAX_SIZE,
    "Solarize": {"threshold_range": (0.5, 0.5)},
    "SomeOf": _SOME,
    "TimeMasking": {"time_mask_param": 40},
    "ToFloat": {"max_value": None},
    "ToGray": {"num_output_channels": 3, "method": "weighted_average"},
    "ToRGB": {"num_output_channels": 3},
    "ToTensorV2": {"transpose_mask": False},
    "UnsharpMask": {
        "sigma_limit": _from(0, 0),
        "alpha": _from(0, (0.2, 0.5)),
        "threshold": 10,
        **_BLUR,
    },
    "XYMasking": {
        **dict.fromkeys(("num_masks_x", "num_masks_y"), _from(0, 0)),
        **dict.fromkeys(("mask_x_length", "mask_y_length"), _from(0, 0)),
        **_FILLS,
    },
}

# `A.load` gives p=0.5 to an entry without one, whatever its class would. These still get their
# class's default of 1, since at 0.5 the samples would differ in size, channels or dtype.
ALWAYS_RUN = (
    *("Compose", "ReplayCompose", "Normalize", "ToFloat", "FromFloat", "ToRGB", "ToTensorV2"),
    *("Resize", "LongestMaxSize", "SmallestMaxSize", "Pad", "PadIfNeeded"),
    *("Crop", "CenterCrop", "RandomCrop", "RandomResizedCrop", "RandomSizedCrop"),
    *("RandomSizedBBoxSafeCrop", "CropNonEmptyMaskIfExists"),
)
# These must have a p, since `A.load` gives them 0.5 and their class takes 1.
TWO_DEFAULTS = (
    *("D4", "SquareSymmetry", "RandomRotate90", "RandomCropFromBorders", "BBoxSafeRandomCrop"),
    *("SomeOf", "RandomOrder", "SelectiveChannelTransform"),
)


def completed(name: str, typed: Mapping[str, object]) -> dict[str, object]:
    """The arguments as `A.save` would have written them."""
    arguments = dict(typed)
    for argument, default in DEFAULTS.get(name, {}).items():
        if isinstance(default, _Range):
            arguments[argument] = default.widen(freeze(typed.get(argument, default.default)))
        else:
            arguments.setdefault(argument, default)
    return arguments
