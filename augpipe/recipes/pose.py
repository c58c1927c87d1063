"""Recipes for estimating poses."""

from augpipe.core.target import PointKind
from augpipe.recipes.defaults import each_target
from augpipe.targets.objects.boxes import Boxes
from augpipe.targets.objects.keypoints import Keypoints
from augpipe.targets.pixels.image import Image
from augpipe.transforms.containers import Compose, OneOf
from augpipe.transforms.geometry.objects import CropToBox
from augpipe.transforms.geometry.warps import HorizontalFlip
from augpipe.transforms.input import Decode
from augpipe.transforms.output import Normalize

# After the nose, COCO's keypoints alternate between left and right.
_COCO_JOINTS = Keypoints([(left, left + 1) for left in range(1, 17, 2)])
_COCO_PEOPLE = {"image": Image(), "objects": {"bbox": Boxes("xyxy"), "keypoints": _COCO_JOINTS}}


def top_down_pose(
    size: int | tuple[int, int] = (256, 192), *, targets: object = _COCO_PEOPLE
) -> Compose:
    """Build MMPose's training pipeline for top-down pose, with its default ranges.

    It flips at random, crops around the first bounding box, and normalizes. The box, with a margin
    of a quarter, is scaled by 0.5 to 1.5. It is rotated by up to 80 degrees with probability 0.6,
    and shifted by up to 16% of that size with probability 0.3.

    Args:
        size: Output (height, width) in pixels, or one int for a square.
        targets: What each field holds, as in `Compose`. The default has COCO's 17 keypoints, and
            with those 30% of the crops show half of the body.
    """
    is_coco = any(
        isinstance(each, PointKind) and each.mirror_pairs == _COCO_JOINTS.flip_pairs
        for each in each_target(targets)
    )
    crops = [
        CropToBox(
            size,
            scale=(1.25 * 0.5, 1.25 * 1.5),
            rotate=degrees,
            shift=1.25 * shift,
            antialias=False,
            distribution="normal",
            half_body=0.3 * is_coco,
            upper_body=tuple(range(11)) if is_coco else None,
        )
        for degrees in (80, 0)
        for shift in (0.16, 0)
    ]
    weights = [rotated * shifted for rotated in (0.6, 0.4) for shifted in (0.3, 0.7)]
    return Compose([Decode(), HorizontalFlip(), OneOf(crops, weights), Normalize()], targets)
