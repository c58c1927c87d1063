"""albumentations' color changes, filters, noise and dropout."""

import math
from typing import Any

from augpipe.core.params import Interpolation
from augpipe.engine.transform import Transform
from augpipe.migrate.defaults import DEFAULTS
from augpipe.migrate.saved import MAPPERS, WHITES, Saved, any_of, maps
from augpipe.transforms.color.casts import ChannelShift, Sepia, ToneCurve
from augpipe.transforms.color.channels import ChannelDropout, ChannelShuffle, OnChannels, ToRGB
from augpipe.transforms.color.histogram import CLAHE, Standardize
from augpipe.transforms.color.jitter import Grayscale, HueSaturationValue, Saturation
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
from augpipe.transforms.containers import Compose, RandomOrder
from augpipe.transforms.effects.blur import BoxBlur, Defocus, MedianBlur, MotionBlur
from augpipe.transforms.effects.camera import Compression, Downscale
from augpipe.transforms.effects.dropout import (
    CoarseDropout,
    GridDropout,
    PixelDropout,
    StripeDropout,
)
from augpipe.transforms.effects.edges import Emboss, Ringing, Sharpen, UnsharpMask
from augpipe.transforms.effects.erasing import Erasing
from augpipe.transforms.effects.gaussian import GaussianBlur, GaussianNoise
from augpipe.transforms.effects.noise import (
    AdditiveNoise,
    ISONoise,
    MultiplicativeNoise,
    SaltAndPepper,
    ShotNoise,
)
from augpipe.transforms.output import ChannelsFirst, Normalize, ToDtype, ToFloat

_LARGEST_WINDOW = 255
# Without a sigma, OpenCV blurs these sizes by fixed tables.
_TABLE_SIGMAS = {3: 0.85, 5: 1.1, 7: 1.4}

MAPPERS.update(
    NoOp=lambda saved: Compose([]),
    InvertImg=lambda saved: Invert(),
    ToSepia=lambda saved: Sepia(),
    ChannelShuffle=lambda saved: ChannelShuffle(),
    RandomGamma=lambda saved: Gamma(saved.scaled("gamma_limit", 1 / 100)),
    Solarize=lambda saved: Solarize(saved["threshold_range"]),
    RandomToneCurve=lambda saved: ToneCurve(saved["scale"], per_channel=saved["per_channel"]),
    CLAHE=lambda saved: CLAHE(saved["clip_limit"], saved["tile_grid_size"][::-1]),
    ChannelDropout=lambda saved: ChannelDropout(
        saved["channel_drop_range"], fill=saved.fractions("fill")[0]
    ),
    HueSaturationValue=lambda saved: HueSaturationValue(
        hue=saved.scaled("hue_shift_limit", 1 / 180),
        saturation_shift=saved.scaled("sat_shift_limit", 1 / 255),
        value_shift=saved.scaled("val_shift_limit", 1 / 255),
    ),
    Blur=lambda saved: BoxBlur(_odd_sizes(saved)),
    MedianBlur=lambda saved: MedianBlur(_odd_sizes(saved)),
    MotionBlur=lambda saved: MotionBlur(
        _odd_sizes(saved),
        saved.scaled("angle_range", -1),
        lean=saved["direction_range"],
        off_center=saved["allow_shifted"],
    ),
    Defocus=lambda saved: Defocus(saved["radius"], softness=saved["alias_blur"]),
    RingingOvershoot=lambda saved: Ringing(saved.scaled("cutoff", 1 / math.pi), _odd_sizes(saved)),
    Emboss=lambda saved: Emboss(saved["alpha"], saved["strength"]),
    MultiplicativeNoise=lambda saved: MultiplicativeNoise(
        saved["multiplier"], per_channel=saved["per_channel"], per_pixel=saved["elementwise"]
    ),
    ShotNoise=lambda saved: ShotNoise(saved["scale_range"]),
    SaltAndPepper=lambda saved: SaltAndPepper(saved["amount"], saved["salt_vs_pepper"]),
    ImageCompression=lambda saved: Compression(saved["quality_range"], saved["compression_type"]),
)


@maps("RandomBrightnessContrast")
def _brightness_contrast(saved: Saved) -> Transform:
    saved.only("ensure_safe_range", False)
    if any(saved["brightness_limit"]):
        saved.only("brightness_by_max", True)
    saved.idle("brightness_by_max")
    factor = saved.scaled("contrast_limit", offset=1)
    return Brightness(factor, shift=saved.scaled("brightness_limit"))


@maps("ColorJitter")
def _color_jitter(saved: Saved) -> Transform:
    kinds = {"brightness": Brightness, "contrast": Contrast, "saturation": Saturation}
    parts = [kind(saved[name]) for name, kind in kinds.items() if saved[name] != (1, 1)]
    if any(saved["hue"]):
        parts.append(HueSaturationValue(hue=saved["hue"]))
    return RandomOrder(parts) if parts else Compose([])


@maps("RGBShift")
def _rgb_shift(saved: Saved) -> Transform:
    # These are saved too, but `A.load` computes them again from the three limits.
    saved.idle("noise_params", "noise_type", "spatial_mode", "approximation")
    limits = (saved[f"{color}_shift_limit"] for color in "rgb")
    return ChannelShift(
        [sorted(end / (255 if max(map(abs, ends)) > 1 else 1) for end in ends) for ends in limits]
    )


@maps("Posterize")
def _posterize(saved: Saved) -> Transform:
    bits = saved["num_bits"]
    if isinstance(bits[0], int):
        return Posterize(bits)
    return Compose([OnChannels([Posterize(each)], [i]) for i, each in enumerate(bits)])


@maps("Equalize")
def _equalize(saved: Saved) -> Transform:
    saved.only("by_channels", True)
    saved.only("mask", None)
    saved.idle("mask_params")
    if saved.only("mode", "cv", "pil") == "pil":
        saved.refuse("mode", "ap.Equalize() has Pillow's own table, which is one bin darker")
    return Equalize(method="opencv")


@maps("AutoContrast")
def _auto_contrast(saved: Saved) -> Transform:
    saved.only("ignore", None)
    if saved.only("method", "pil", "cdf") == "pil":
        return AutoContrast(saved["cutoff"] / 100)
    saved.only("cutoff", 0)
    return Equalize(method="opencv")


@maps("ToGray")
def _to_gray(saved: Saved) -> Transform:
    saved.only("method", "weighted_average")
    return Grayscale(keep_channels=saved.only("num_output_channels", 1, 3) == 3)


@maps("ToRGB")
def _to_rgb(saved: Saved) -> Transform:
    saved.only("num_output_channels", 3)
    return ToRGB()


def _white(saved: Saved, argument: str) -> float:
    """White before a conversion. `argument` is evidence of the dtype, and may contradict uint8."""
    white = saved.findings.white
    if white is None:
        saved.refuse(argument, "the image is already normalized")
    known = saved.findings.dtype or saved.findings.converted
    if not known and saved[argument] != white:
        saved.refuse(argument, "its meaning depends on the images. Pass their dtype=")
    return white


@maps("Normalize")
def _normalize(saved: Saved) -> Transform:
    methods: dict[str, Transform | None] = {
        "standard": None,
        "image": Standardize(),
        "image_per_channel": Standardize(per_channel=True),
        "min_max": Standardize("min_max"),
        "min_max_per_channel": Standardize("min_max", per_channel=True),
    }
    if result := saved.choose("normalization", methods):
        saved.idle("mean", "std", "max_pixel_value")
    else:
        unit = saved["max_pixel_value"] / _white(saved, "max_pixel_value")
        mean, std = (
            [each * unit for each in values] if isinstance(values, tuple) else values * unit
            for values in (saved["mean"], saved["std"])
        )
        result = Normalize(mean, std)
    saved.findings.white = 1 if saved["normalization"].startswith("min_max") else None
    saved.findings.converted = True
    return result


@maps("ToFloat")
def _to_float(saved: Saved) -> Transform:
    findings, divisor = saved.findings, saved["max_value"]
    if findings.white is None:
        saved.refuse("max_value", "the image is already normalized")
    # albumentations leaves floats as they are.
    if divisor is not None and findings.white != 1:
        if findings.converted:
            saved.only("max_value", findings.white)
        elif divisor != findings.white and findings.recolored_by:
            saved.refuse(
                "max_value", f"{findings.recolored_by} before it has another white. Move it first"
            )
        elif divisor != findings.white or findings.dtype is None:
            findings.declared_white = divisor
            saved.wish("white", divisor, "max_value")
    findings.white, findings.converted = 1, True
    return ToFloat()


@maps("FromFloat")
def _from_float(saved: Saved) -> Transform:
    saved.findings.white = saved.choose("dtype", WHITES)
    saved.findings.converted = True
    saved.only("max_value", None, saved.findings.white)
    return ToDtype(saved["dtype"])


@maps("ToTensorV2")
def _to_tensor(saved: Saved) -> Transform:
    if saved.flag("transpose_mask") and saved.findings.masks:
        saved.refuse("transpose_mask", "masks keep their layout. Transpose them afterwards")
    return ChannelsFirst()


def _windows(saved: Saved) -> range:
    low, high = saved["blur_limit"]
    if not 0 <= low <= high <= _LARGEST_WINDOW:
        saved.refuse("blur_limit", f"it must be a range within 0..{_LARGEST_WINDOW}")
    return range(low, high + 1)


def _odd_sizes(saved: Saved) -> tuple[int, int]:
    sizes = _windows(saved)
    return max(3, sizes[0] | 1), max(3, sizes[-1] | 1)


@maps("GaussianBlur")
def _gaussian_blur(saved: Saved) -> Transform:
    sizes = [size | 1 if size else None for size in _windows(saved)]
    return any_of([GaussianBlur(sigma=saved["sigma_limit"], size=size) for size in sizes])


@maps("Sharpen")
def _sharpen(saved: Saved) -> Transform:
    if saved.only("method", "kernel", "gaussian") == "kernel":
        saved.idle("kernel_size", "sigma")
        return Sharpen(saved["alpha"], lightness=saved["lightness"])
    saved.idle("lightness")
    return UnsharpMask(amount=saved["alpha"], sigma=saved["sigma"], size=saved["kernel_size"])


@maps("UnsharpMask")
def _unsharp_mask(saved: Saved) -> Transform:
    def of_size(size: int) -> Transform:
        low, high = saved["sigma_limit"]
        sigma = (max(low, 0.01), high) if high else _TABLE_SIGMAS.get(size, 0.15 * size + 0.35)
        return UnsharpMask(
            amount=saved["alpha"], sigma=sigma, threshold=saved["threshold"] / 255, size=size
        )

    return any_of([of_size(size) for size in _windows(saved)[::2]])


@maps("Downscale")
def _downscale(saved: Saved) -> Transform:
    names: dict[int, Interpolation] = {
        0: "nearest",
        1: "linear",
        2: "cubic",
        3: "area",
        4: "lanczos",
    }
    down, up = (names.get(saved["interpolation_pair"][key]) for key in ("downscale", "upscale"))
    if down is None or up is None or up == "area":
        saved.refuse("interpolation_pair")
    return Downscale(saved["scale_range"], down=down, up=up)


@maps("GaussNoise")
def _gauss_noise(saved: Saved) -> Transform:
    options = {"mean": saved["mean_range"], "per_channel": saved["per_channel"]}
    if (scale := saved["noise_scale_factor"]) == 1:
        return GaussianNoise(saved["std_range"], **options)
    return AdditiveNoise(saved["std_range"], "normal", grain=1 / scale, **options)


@maps("ISONoise")
def _iso_noise(saved: Saved) -> Transform:
    # The hue's deviation is the product of the two draws, in degrees.
    intensity = saved["intensity"]
    return ISONoise(intensity=intensity, hue=saved.scaled("color_shift", sum(intensity) / 2 / 360))


def _erasing(saved: Saved) -> dict[str, Any]:
    erase_masks = saved["fill_mask"] is not None
    if erase_masks:
        saved.wish_mask_fill()
        saved.findings.erases_masks = True
    fill = "noise" if saved["fill"] == "random" else saved.fractions("fill")
    return {"fill": fill, "erase_masks": erase_masks}


@maps("CoarseDropout")
def _coarse_dropout(saved: Saved) -> Transform:
    sides = saved["hole_height_range"], saved["hole_width_range"]
    if pixels := sides[0][1] >= 1:
        sides = tuple(map(int, sides[0])), tuple(map(int, sides[1]))
    return CoarseDropout(saved["num_holes_range"], *sides, pixels=pixels, **_erasing(saved))


@maps("Erasing")
def _erase(saved: Saved) -> Transform:
    low, high = saved["ratio"]
    return Erasing(saved["scale"], (1 / high, 1 / low), fit="cap", **_erasing(saved))


@maps("TimeMasking", "FrequencyMasking")
def _stripe(saved: Saved) -> Transform:
    axis, argument = ("x", "time") if saved.name == "TimeMasking" else ("y", "freq")
    # These are saved too, but `A.load` computes them again.
    saved.idle(*DEFAULTS["XYMasking"])
    stripe = {f"num_masks_{axis}": 1, f"mask_{axis}_length": saved[f"{argument}_mask_param"]}
    return _stripes(Saved("XYMasking", {**stripe, "fill_mask": 0}, saved.findings))


@maps("XYMasking")
def _stripes(saved: Saved) -> Transform:
    return StripeDropout(
        saved["num_masks_y"],
        saved["num_masks_x"],
        height=saved["mask_y_length"],
        width=saved["mask_x_length"],
        pixels=True,
        **_erasing(saved),
    )


@maps("GridDropout")
def _grid_dropout(saved: Saved) -> Transform:
    cells, sizes, shift = saved["holes_number_xy"], saved["unit_size_range"], saved["shift_xy"]
    period = (sizes[0], sizes[1] - 1) if sizes and not cells else None
    offset = None if saved.flag("random_offset") else shift[::-1]
    return GridDropout(saved["ratio"], cells=cells, period=period, offset=offset, **_erasing(saved))


@maps("PixelDropout")
def _pixel_dropout(saved: Saved) -> Transform:
    if saved["mask_drop_value"] is not None and saved.findings.masks:
        saved.refuse("mask_drop_value", "a mask cannot lose other pixels than its image")
    return PixelDropout(
        saved["dropout_prob"], fill=saved.fractions("drop_value"), per_channel=saved["per_channel"]
    )
