"""What the writers of all formats share: a sample's labels in one form, and their base."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Generic, NamedTuple, TypeVar, cast

import numpy as np

from augpipe.core.buffers import Array
from augpipe.core.target import Declaration, PixelKind, PointKind
from augpipe.datasets.finding import some
from augpipe.datasets.sizes import Size, rotated_corners
from augpipe.datasets.table import Table
from augpipe.geometry import outlines
from augpipe.targets.objects import box_formats
from augpipe.targets.objects.oriented_boxes import OrientedBoxes
from augpipe.targets.objects.padding import PADDING

Fields = Mapping[str, Declaration]
"""The target of each field, by names such as "mask" and "objects/bbox"."""
_Entry = TypeVar("_Entry")
_FLAGS = {"objects/iscrowd": "crowds", "objects/difficult": "difficult"}
"""The readers' option that leaves out the objects with each flag."""


class Original(NamedTuple):
    """A dataset that is to be written."""

    table: Table
    targets: Mapping[str, object]
    classes: list[str]
    image_ids: Sequence[object] | None
    category_ids: Sequence[object] | None
    keypoint_names: list[str] | None


@dataclass
class Things:
    """The objects of one image, in float64 pixels."""

    labels: Array
    boxes: Array
    """`xyxy`. For rotated boxes, these are the axis-aligned boxes around them."""
    flags: dict[str, Array]
    corners: Array | None = None
    masks: Array | None = None
    polygons: list[Array] | None = None
    keypoints: Array | None = None
    """`[N,K,3]`, with a visibility of 0 for a point that is missing."""


class Item(NamedTuple):
    """An image that has been written."""

    path: Path
    number: int
    """Its position in the split."""
    shape: tuple[int, int, int]
    things: Things


class Opening(NamedTuple):
    """How to open what was written."""

    reader: str
    places: tuple[Path, ...]
    options: dict[str, object]


class Writer(Generic[_Entry]):
    """Writes one split. The constructor writes nothing, and raises if the format cannot hold it."""

    format: ClassVar[str]
    needs: ClassVar[tuple[str, ...]] = ("objects/bbox", "objects/label")
    holds: ClassVar[tuple[str, ...]] = ()
    """The other fields that it has a place for."""
    prefers_jpeg: ClassVar[bool] = False

    def __init__(self, source: Original, fields: Fields, split: str) -> None:
        """`split` is empty for a dataset that is written on its own."""
        self.source, self.fields, self.split = source, fields, split
        if lacking := [name for name in self.needs if name not in fields]:
            raise ValueError(
                f"the format {self.format!r} needs {some(lacking)}, and the dataset has "
                f"{some(list(fields))}. Class labels go in 'folders', masks in 'pairs', and "
                "objects in 'coco', 'voc' or 'yolo'."
            )
        for name in fields:
            if name not in ("image", *self.needs, *self.holds):
                self._refuse(name)
        self.prepare()

    def _refuse(self, name: str) -> None:
        objects, key, advice = self.source.table.objects, name.rpartition("/")[2], ""
        if name in _FLAGS and objects:
            if not objects.columns[key].any():
                return
            option = _FLAGS[name]
            advice = f" To leave those objects out, open it with {option}=False (--no-{option})."
        elif name == "objects/masks" and "objects/polygons" in self.holds:
            advice = " Open the dataset with polygons=True (--polygons) in the place of masks."
        keys = "".join(f"[{each!r}]" for each in name.split("/"))
        raise ValueError(
            f"the format {self.format!r} cannot hold {name}.{advice} To write the dataset without "
            f"that field, del data.targets{keys} (--without {key})."
        )

    @property
    def is_rotated(self) -> bool:
        return self.fields["objects/bbox"].coordinate_format not in box_formats.BOX_FORMATS

    @property
    def point_shape(self) -> tuple[int, ...]:
        """The number of keypoints, and 3 if they have a visibility or else 2. Empty for none."""
        objects, has_points = self.source.table.objects, "objects/keypoints" in self.fields
        return objects.columns["keypoints"].shape[1:] if objects and has_points else ()

    @property
    def flip_pairs(self) -> list[list[int]] | None:
        target = self.fields.get("objects/keypoints")
        if not isinstance(target, PointKind) or getattr(target, "flip_pairs", None) is None:
            return None
        return list(map(list, target.mirror_pairs))

    def prepare(self) -> None:
        """Make the format's own checks."""

    def folders(self) -> list[str]:
        """The folders that it writes to."""
        return [self.image_folder(0)]

    def image_folder(self, row: int) -> str:
        return f"{self.split}/images".lstrip("/")

    def add(self, root: Path, item: Item) -> _Entry | None:
        """Write an image's objects, or give what `finish` needs. It runs in several threads."""
        return None

    def finish(self, root: Path, entries: list[_Entry]) -> Opening:
        """Write what describes the whole split. The paths that it returns start at `root`."""
        raise NotImplementedError


def things_of(values: Mapping[str, Array], fields: Fields, size: Size) -> Things:
    """The objects among a sample's `values`, without padding."""
    real = values["objects/label"] != PADDING
    own = {name[8:]: values[name][real] for name in fields if name.startswith("objects/")}
    flags: dict[str, Array] = {
        name: own[name].astype(bool) for name in ("iscrowd", "difficult") if name in own
    }
    target, corners = fields["objects/bbox"], None
    if (format := target.coordinate_format or "") in box_formats.BOX_FORMATS:
        boxes = box_formats.to_corners(own["bbox"], format, size)
    else:
        corners = _corners(own["bbox"], cast(OrientedBoxes, target), size)
        boxes = np.concatenate([corners.min(axis=1), corners.max(axis=1)], axis=1)
    things = Things(own["label"], boxes, flags, corners, own.get("masks"))
    if "polygons" in own:
        if isinstance(target := fields["objects/polygons"], PixelKind):
            things.masks = own["polygons"]
        else:
            rings = (ring[(ring != PADDING).any(axis=1)] for ring in own["polygons"])
            things.polygons = [_pixels(ring, target, size) for ring in rings]
    if things.masks is not None and len(things.masks):
        check_size("instance masks", things.masks.shape[1:], size)
    if (given := own.get("keypoints")) is not None:
        xy = _pixels(given[..., :2], fields["objects/keypoints"], size)
        known = (given[..., :2] != PADDING).any(axis=-1) & np.isfinite(xy).all(axis=-1)
        seen = given[..., 2] if given.shape[-1] == 3 else 2 * is_inside(xy, size)
        things.keypoints = np.dstack([xy, seen])
        things.keypoints[~known | (seen <= 0)] = 0
    return things


def check_size(what: str, shape: tuple[int, ...], size: Size) -> None:
    if shape != size:
        raise ValueError(
            f"the pipeline gives {what} of shape {shape} for an image of {size}, and the formats "
            "need them at the image's size. Leave out their scale."
        )


def is_inside(points: Array, size: Size) -> Array:
    return np.asarray(((points >= 0) & (points <= size[::-1])).all(axis=-1))


def area_of(ring: Array) -> float:
    return abs(float(outlines.fan(ring[None]).sum())) if len(ring) > 2 else 0.0


def shortest(values: Array) -> Array:
    """The numbers with the fewest decimals that are the same in float32."""
    return values.astype(np.float32).astype(str).astype(np.float64)


def listed(values: Array) -> list[float]:
    """The numbers in a flat list, without rounding noise. Whole ones are ints."""
    return [int(v) if v.is_integer() else v for v in values.round(10).ravel().tolist()]


def _pixels(points: Array, target: Declaration, size: Size) -> Array:
    format = target.coordinate_format or ""
    points = np.array(points[..., ::-1] if format.endswith("yx") else points, float, order="C")
    return points * size[::-1] if format.startswith("rel_") else points


def _corners(boxes: Array, target: OrientedBoxes, size: Size) -> Array:
    if target.angle is None:
        return _pixels(boxes.reshape(-1, 4, 2), target, size)
    upright = box_formats.to_corners(boxes[:, :4], target.format.removesuffix("a"), size)
    degrees = np.degrees(boxes[:, 4]) if target.angle.endswith("radians") else boxes[:, 4]
    clockwise = degrees if target.angle.startswith("cw") else -degrees
    return np.reshape(list(map(rotated_corners, upright.tolist(), clockwise)), (-1, 4, 2))
