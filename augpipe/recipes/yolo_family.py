"""The training recipe of YOLOv5 and its successors."""

from augpipe.core import params
from augpipe.core.target import ShapeKind
from augpipe.engine.transform import Transform
from augpipe.recipes.defaults import each_target, with_defaults
from augpipe.targets.objects.boxes import Boxes
from augpipe.targets.objects.oriented_boxes import OrientedBoxes
from augpipe.targets.objects.polygons import Polygons
from augpipe.targets.pixels.image import Image
from augpipe.transforms.color.jitter import HueSaturationValue
from augpipe.transforms.containers import Compose
from augpipe.transforms.geometry.resize import ResizeLongSide
from augpipe.transforms.geometry.warps import Affine, HorizontalFlip, VerticalFlip
from augpipe.transforms.input import Decode
from augpipe.transforms.mixing import MixUp, Mosaic
from augpipe.transforms.output import ToFloat
from augpipe.transforms.selective import Switch

_YOLO_BOXES = {"image": Image(), "objects": {"bbox": Boxes("rel_center_xywh")}}


def yolo(
    size: int = 640,
    *,
    mosaic: float = 1.0,
    mixup: float = 0.0,
    mosaic_epochs: int | None = None,
    degrees: float = 0.0,
    translate: float = 0.1,
    scale: float | tuple[float, float] = 0.5,
    shear: float = 0.0,
    perspective: float = 0.0,
    hsv_h: float = 0.015,
    hsv_s: float = 0.7,
    hsv_v: float = 0.4,
    flipud: float = 0.0,
    fliplr: float = 0.5,
    targets: object = _YOLO_BOXES,
) -> Compose:
    """Build YOLO's training pipeline for batches: mosaic, random affine, mixup, HSV and flips.

    It returns floats in 0..1. The arguments have Ultralytics' names and defaults.

    Args:
        size: Side of the output in pixels.
        mosaic: Probability of a mosaic.
        mixup: Probability of mixup.
        mosaic_epochs: Mosaic and mixup stop after this many epochs, by the `"epoch"` field that
            `Samples.batches` gives. With None they never stop.
        degrees: Largest rotation either way, in degrees.
        translate: Largest shift either way, as a fraction of `size`.
        scale: Range of the zoom factor. A number x means (1 - x, 1 + x).
        shear: Largest shear either way, in degrees.
        perspective: Largest tilt, as in `Affine`.
        hsv_h: Largest hue shift, as a fraction of the color circle.
        hsv_s: The saturation factor is drawn from `1 - hsv_s` to `1 + hsv_s`.
        hsv_v: The same for the value.
        flipud: Probability of a vertical flip.
        fliplr: Probability of a horizontal flip.
        targets: What each field holds, as in `Compose`: bounding boxes, polygons, instance masks,
            keypoints or rotated boxes. Unless they set other values, padding is 114, and a box is
            dropped if a side is under 2 pixels or 1% of the other, or if under 10% of its area is
            left (1% with polygons, instance masks or rotated boxes).
    """
    if mosaic_epochs is not None:
        try:
            mosaic_epochs = int(params.read_number(mosaic_epochs, 0, whole=True))
        except (TypeError, ValueError) as error:
            raise type(error)(f"yolo: mosaic_epochs {error}") from None
    if not params.is_sequence(scale) and not 0 <= params.read_number(scale) <= 1:
        raise ValueError(f"yolo: scale must be within 0..1, or a pair (low, high). Got {scale!r}.")

    def scheduled(mixer: Transform) -> list[Transform]:
        if not mixer.p or mosaic_epochs == 0:
            return []
        return [Switch("epoch", {range(mosaic_epochs): mixer}) if mosaic_epochs else mixer]

    affine = Affine(
        rotate=degrees,
        scale=(max(1 - scale, 1e-3), 1 + scale) if isinstance(scale, int | float) else scale,
        translate=translate,
        shear=shear,
        shear_y=shear,
        shear_last=True,
        perspective=perspective,
        size=size,
        antialias=False,
    )
    colors = HueSaturationValue(hue=hsv_h, saturation=hsv_s, value=hsv_v)
    outlined = any(isinstance(each, ShapeKind) for each in each_target(targets))
    defaults: dict[type, dict[str, object]] = {
        Image: {"fill": 114},
        Boxes: {"min_size": 2, "min_visibility": 0.01 if outlined else 0.1, "max_aspect": 100},
        OrientedBoxes: {"min_size": 2, "min_visibility": 0.01},
        Polygons: {"min_visibility": 0.01},
    }
    return Compose(
        [
            Decode(),
            ResizeLongSide(size, antialias=False),
            *scheduled(Mosaic(2 * size, style="yolo", p=mosaic)),
            affine,
            *scheduled(MixUp(alpha=32, p=mixup)),
            *(flip for flip in (VerticalFlip(p=flipud), HorizontalFlip(p=fliplr)) if flip.p),
            *([colors] if hsv_h or hsv_s or hsv_v else []),
            ToFloat(),
        ],
        with_defaults(targets, defaults),
    )
