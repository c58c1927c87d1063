"""The targets that a saved `Compose` and its transforms ask for."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

from augpipe.core.target import ImageKind
from augpipe.migrate.saved import Findings, Saved, Unmappable
from augpipe.targets.objects.boxes import Boxes
from augpipe.targets.objects.keypoints import Keypoints
from augpipe.targets.objects.per_box import PerBox
from augpipe.targets.pixels.image import Image
from augpipe.targets.pixels.mask import Mask
from augpipe.targets.scalars.keep import Keep
from augpipe.targets.target import Target

_BOX_FORMATS = {
    "pascal_voc": "xyxy",
    "albumentations": "rel_xyxy",
    "coco": "xywh",
    "yolo": "rel_center_xywh",
}


def targets_of(compose: Saved, mask: bool | None, given: Mapping[str, object]) -> object:
    """What `given` names is taken as it is, so nothing in the config can conflict with it."""
    findings = compose.findings
    boxes, points = compose.get("bbox_params"), compose.get("keypoint_params")
    more = compose.get("additional_targets") or {}
    if mask is None:
        filled = findings.wishes.get("mask fill", {}).keys() - {0}
        if not (filled or boxes or points or more or given):
            # Without keys, masks are found by their names and may be left out.
            image = _image(findings)
            return None if image == Image() else image
        mask = bool(filled) or findings.erases_masks
    kinds = {"image": "image"}
    kinds |= {"mask": "mask"} if mask else {}
    kinds |= {"bboxes": "bboxes"} if boxes else {}
    kinds |= {"keypoints": "keypoints"} if points else {}
    targets: dict[str, object] = {}
    for key, kind in (kinds | more).items():
        if key in given or (kind in given and kind != "bboxes"):
            target = given.get(key, given.get(kind))
            targets[key] = _with_white(target, findings) if kind == "image" else target
        elif kind == "image":
            targets[key] = _image(findings)
        elif kind == "mask":
            targets[key] = Mask(_agreed(findings, "mask fill", None, "'mask': ap.Mask(fill=...)"))
        elif kind == "keypoints" and points:
            targets[key] = _keypoints(Saved("KeypointParams", points, findings))
        elif key == "bboxes" and boxes:
            targets[key] = _boxes(Saved("BboxParams", boxes, findings))
        else:
            compose.refuse("additional_targets", f"say what {key!r} holds in targets=")
    for settings, target in ((points, Keep()), (boxes, PerBox())):
        targets |= dict.fromkeys((settings or {}).get("label_fields") or (), target)
    return {**targets, **{key: given[key] for key in given if (kinds | more).get(key) != "image"}}


def _with_white(image: object, findings: Findings) -> object:
    """`ToFloat` divides by the image's white, so a given image without one gets the config's."""
    if findings.declared_white is None or not isinstance(image, ImageKind):
        return image
    given = cast(Image, image)
    return replace(given, value_range=given.value_range or (0, findings.declared_white))


def _agreed(findings: Findings, setting: str, default: object, remedy: str) -> Any:
    wishes = findings.wishes.get(setting, {})
    if len(wishes) > 1:
        raise Unmappable(
            f"{' and '.join(wishes.values())} disagree, and a pipeline has one {setting}. "
            f"Make them equal, or choose one with targets={{{remedy}}}."
        )
    return next(iter(wishes), default)


def _image(findings: Findings) -> Target:
    fill = _agreed(findings, "image fill", 0, "'image': ap.Image(fill=...)")
    white = _agreed(findings, "white", None, "'image': ap.Image(value_range=...)")
    return Image(fill, white and (0, white))


def _boxes(saved: Saved) -> Target:
    remedy = "'bboxes': ap.Boxes(...)"
    saved.idle("label_fields", "check_each_transform", "clip", "filter_invalid_bboxes")
    saved.only("max_accept_ratio", None)
    if saved["min_width"] != saved["min_height"]:
        saved.refuse("min_width", f"it must equal min_height. Or pass targets={{{remedy}}}")
    boxes = Boxes(
        saved.choose("format", _BOX_FORMATS),
        saved["min_visibility"],
        saved["min_width"],
        min_area=saved["min_area"],
        rule=_agreed(saved.findings, "box rule", "corners", remedy),
        extra_columns=True,
    )
    saved.finish()
    return boxes


def _keypoints(saved: Saved) -> Target:
    saved.idle("label_fields", "check_each_transform", "angle_in_degrees")
    keypoints = Keypoints(format=saved.only("format", "xy", "yx"))
    places = (
        "albumentations treats keypoints as pixel indices, and here the center of pixel i is "
        "i + 0.5, so add 0.5 to yours"
    )
    remedy = f"pass targets={{'keypoints': ap.{keypoints!r}}}, with flip_pairs if it flips"
    if saved.flag("remove_invisible"):
        saved.refuse(
            "remove_invisible",
            "a point that leaves the image keeps its row, and its visibility becomes 0. Also, "
            f"{places}. Then {remedy}",
        )
    if rotated_by := saved.findings.rotated_by:
        raise Unmappable(
            f"{rotated_by} would put keypoints up to a pixel off: {places}. Then {remedy}."
        )
    saved.finish()
    return keypoints
