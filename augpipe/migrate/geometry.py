"""albumentations' flips, crops, resizes and warps."""

from collections.abc import Sequence

from augpipe.engine.transform import Transform
from augpipe.migrate.saved import MAPPERS, Saved, any_of, maps
from augpipe.transforms.containers import Compose
from augpipe.transforms.geometry.annotated import BoxCrop, MaskCrop
from augpipe.transforms.geometry.crop import CenterCrop, Crop, CropBorders, Pad, PadTo, RandomCrop
from augpipe.transforms.geometry.distortion import GridDistortion, GridShuffle, OpticalDistortion
from augpipe.transforms.geometry.resize import (
    RandomResizedCrop,
    Rescale,
    Resize,
    ResizeLongSide,
    ResizeShortSide,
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

_MOST_CROP_HEIGHTS = 4096

MAPPERS.update(
    HorizontalFlip=lambda saved: HorizontalFlip(),
    TimeReverse=lambda saved: HorizontalFlip(),
    VerticalFlip=lambda saved: VerticalFlip(),
    Transpose=lambda saved: Transpose(),
    RandomRotate90=lambda saved: RandomRotate90(),
    Resize=lambda saved: Resize(_size(saved), **saved.resizing()),
    RandomScale=lambda saved: Rescale(saved.scaled("scale_limit", offset=1), **saved.resizing()),
    RandomResizedCrop=lambda saved: RandomResizedCrop(
        saved["size"], saved["scale"], saved["ratio"], **saved.resizing()
    ),
    RandomCropFromBorders=lambda saved: CropBorders(
        *((0, saved[f"crop_{side}"]) for side in ("top", "bottom", "left", "right"))
    ),
    RandomGridShuffle=lambda saved: GridShuffle(saved["grid"]),
)


def _size(saved: Saved) -> tuple[int, int]:
    return saved["height"], saved["width"]


@maps("D4", "SquareSymmetry")
def _square_symmetry(saved: Saved) -> Transform:
    return Compose([RandomRotate90(), HorizontalFlip()])


@maps("Crop")
def _crop(saved: Saved) -> Transform:
    saved.only("pad_if_needed", False)
    saved.idle("pad_position", "border_mode", "fill", "fill_mask")
    top, left = saved["y_min"], saved["x_min"]
    return Crop(top, left, saved["y_max"] - top, saved["x_max"] - left)


@maps("RandomCrop", "CenterCrop")
def _sized_crop(saved: Saved) -> Transform:
    size = _size(saved)
    crop = RandomCrop(size) if saved.name == "RandomCrop" else CenterCrop(size)
    if not saved.flag("pad_if_needed"):
        saved.idle("pad_position", "border_mode", "fill", "fill_mask")
        return crop
    return Compose([PadTo(size, position=saved["pad_position"], border=saved.border()), crop])


@maps("RandomSizedCrop")
def _random_sized_crop(saved: Saved) -> Transform:
    low, high = saved["min_max_height"]
    if high - low >= _MOST_CROP_HEIGHTS:
        saved.refuse("min_max_height", f"it spans more than {_MOST_CROP_HEIGHTS} heights")
    ratio = saved["w2h_ratio"]
    crops = [RandomCrop((height, int(height * ratio))) for height in range(low, high + 1)]
    return Compose([any_of(crops), Resize(saved["size"], **saved.resizing())])


@maps("BBoxSafeRandomCrop", "RandomSizedBBoxSafeCrop")
def _box_safe_crop(saved: Saved) -> Transform:
    saved.only("erosion_rate", 0)
    crop = BoxCrop()
    if saved.name == "BBoxSafeRandomCrop":
        return crop
    return Compose([crop, Resize(_size(saved), **saved.resizing())])


@maps("CropNonEmptyMaskIfExists")
def _mask_crop(saved: Saved) -> Transform:
    if saved.get("ignore_channels"):
        saved.refuse("ignore_channels")
    return MaskCrop(_size(saved), ignore=sorted({0, *(saved.get("ignore_values") or ())}))


@maps("Pad")
def _pad(saved: Saved) -> Transform:
    sides = saved["padding"] if isinstance(saved["padding"], tuple) else (saved["padding"],)
    if len(sides) not in (1, 2, 4):
        saved.refuse("padding", "it must be one, two or four numbers")
    left, top, right, bottom = (sides * 4)[:4]
    return Pad((top, bottom, left, right), border=saved.border())


@maps("PadIfNeeded")
def _pad_if_needed(saved: Saved) -> Transform:
    saved.idle("padding")
    sides = ("height", "width")
    return PadTo(
        [saved[f"min_{side}"] or 1 for side in sides],
        multiple=[saved[f"pad_{side}_divisor"] or 1 for side in sides],
        position=saved["position"],
        border=saved.border(),
    )


@maps("LongestMaxSize", "SmallestMaxSize")
def _max_size(saved: Saved) -> Transform:
    kind = ResizeLongSide if saved.name == "LongestMaxSize" else ResizeShortSide
    lengths = saved["max_size"]
    if sides := saved["max_size_hw"]:
        if sides[0] != sides[1]:
            saved.refuse("max_size_hw", "only a square can be mapped")
        lengths = sides[0]
    lengths = lengths if isinstance(lengths, tuple) else (lengths,)
    options = saved.resizing()
    return any_of([kind(length, **options) for length in lengths])


def _note_box_rule(saved: Saved, rotates: bool) -> None:
    rule = saved.choose("rotate_method", {"largest_box": "corners", "ellipse": "ellipse"})
    if rotates:
        saved.wish("box rule", rule, "rotate_method")


@maps("Rotate")
def _rotate(saved: Saved) -> Transform:
    saved.only("crop_border", False)
    _note_box_rule(saved, any(saved["limit"]))
    return Rotate(saved.scaled("limit"), **saved.warping())


@maps("ShiftScaleRotate")
def _shift_scale_rotate(saved: Saved) -> Transform:
    _note_box_rule(saved, any(saved["rotate_limit"]))
    scale = saved.scaled("scale_limit", offset=1)
    saved.idle("shift_limit", "shift_limit_x", "shift_limit_y")
    across, down = (
        saved.scaled(name if saved[name] else "shift_limit")
        for name in ("shift_limit_x", "shift_limit_y")
    )
    return Affine(
        rotate=saved.scaled("rotate_limit"),
        scale=scale,
        translate=across,
        scale_y=scale,
        translate_y=down,
        antialias=False,
        **saved.warping(),
    )


@maps("Affine")
def _affine(saved: Saved) -> Transform:
    saved.only("fit_output", False)
    scale, shear = saved["scale"], saved["shear"]
    sheared = any(shear["x"] + shear["y"])
    _note_box_rule(saved, sheared or any(saved["rotate"]))
    in_pixels, in_fractions = saved["translate_px"], saved["translate_percent"]
    if in_pixels and in_fractions:
        saved.refuse("translate_px", "translate_percent is given as well")
    shift = in_pixels or in_fractions or {"x": (0, 0), "y": (0, 0)}
    options = saved.warping()

    def halves(ends: Sequence[float]) -> list[Sequence[float]]:
        """A balanced range shrinks as often as it enlarges, and always reaches to 1."""
        if not saved.flag("balanced_scale"):
            return [sorted(ends)]
        sides: list[Sequence[float]] = [(min(ends[0], 1), 1), (1, max(ends[1], 1))]
        return [side for side in sides if side != (1, 1)] or sides[:1]

    downs = [None] if saved.flag("keep_ratio") else halves(scale["y"])
    return any_of(
        [
            Affine(
                rotate=saved.scaled("rotate"),
                scale=across,
                translate=sorted(shift["x"]),
                shear=sorted(shear["x"]),
                scale_y=down,
                translate_y=sorted(shift["y"]),
                shear_y=sorted(shear["y"]),
                pixels=bool(in_pixels) and any(shift["x"] + shift["y"]),
                shear_last=sheared,
                antialias=False,
                **options,
            )
            for across in halves(scale["x"])
            for down in downs
        ]
    )


@maps("Perspective")
def _perspective(saved: Saved) -> Transform:
    saved.only("keep_size", True)
    saved.only("fit_output", False)
    return Perspective(
        saved.scaled("scale", 2), zoom=True, distribution="normal", overscan=True, **saved.warping()
    )


@maps("ElasticTransform")
def _elastic(saved: Saved) -> Transform:
    saved.only("approximate", False)
    saved.only("same_dxdy", False)
    saved.idle("keypoint_remapping_method")
    noise = saved.choose("noise_distribution", {"gaussian": "normal", "uniform": "uniform"})
    return Elastic(saved["alpha"], saved["sigma"], noise=noise, **saved.warping())


@maps("GridDistortion")
def _grid_distortion(saved: Saved) -> Transform:
    saved.idle("keypoint_remapping_method")
    return GridDistortion(
        distortion=saved["distort_limit"],
        grid=saved["num_steps"],
        keep_frame=saved["normalized"],
        **saved.warping(),
    )


@maps("OpticalDistortion")
def _optical_distortion(saved: Saved) -> Transform:
    saved.idle("keypoint_remapping_method")
    return OpticalDistortion(saved["distort_limit"], model=saved["mode"], **saved.warping())
