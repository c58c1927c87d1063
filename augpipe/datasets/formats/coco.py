"""COCO: one JSON file for all images."""

import json
import os
from array import array
from collections.abc import Iterable, Sequence
from typing import Any

import cv2
import numpy as np

from augpipe.core.buffers import Array
from augpipe.datasets import finding, notes
from augpipe.datasets.finding import Location, some
from augpipe.datasets.flip_pairs import Pairs, checked_pairs, pairs_by_name
from augpipe.datasets.formats import coco_segmentation, foreign
from augpipe.datasets.formats.coco_categories import Categories, Entry, Id, as_id, each_entry
from augpipe.datasets.samples import Samples
from augpipe.datasets.sizes import Size, around_rotated, check_sizes, decoded_size, rotated_corners
from augpipe.datasets.table import Table, grouped
from augpipe.targets.objects.boxes import Boxes
from augpipe.targets.objects.instance_masks import InstanceMasks
from augpipe.targets.objects.keypoints import Keypoints
from augpipe.targets.objects.oriented_boxes import OrientedBoxes
from augpipe.targets.objects.per_box import PerBox
from augpipe.targets.objects.polygons import Polygons
from augpipe.targets.pixels.image import Image

_WITHOUT_OBJECTS = {"info", "licenses", "type", "images", "categories"}
"""The keys of a file that lists the images of a test split."""


def coco(
    annotations: Location,
    images: Location,
    *,
    masks: bool = False,
    keypoints: bool = False,
    polygons: bool = False,
    oriented: bool = False,
    crowds: bool = True,
    classes: Iterable[str] | None = None,
    flip_pairs: Pairs | None = None,
    orient: bool = True,
) -> Samples:
    """Read a COCO dataset, with `"objects"` that have `"bbox"` (`xyxy`), `"label"` and `"iscrowd"`.

    Args:
        annotations: The JSON file.
        images: The folder of images.
        masks: Whether to add instance masks, as `"masks"`.
        keypoints: Whether to add `"keypoints"`.
        polygons: Whether to add `"polygons"`.
        oriented: Whether `"bbox"` holds rotated boxes as `corners`: CVAT's rectangles with their
            `rotation`, or the smallest rectangle around a segmentation.
        crowds: Whether to keep the objects marked `iscrowd`.
        classes: Class names, in the order of their labels. None numbers the categories of all the
            export's splits from 0, in the order of their ids.
        flip_pairs: Pairs of keypoint indices that swap in a flip, if their names do not tell.
        orient: Whether the labels refer to the image after EXIF orientation. `Decode` must get the
            same value.
    """
    if oriented and (masks or polygons):
        raise ValueError("oriented=True gives rotated boxes in place of masks and polygons.")
    source, folder = finding.absolute(annotations), finding.folder(images)
    if masks:
        coco_segmentation.mask_codec()
    document, noted = read_document(source), notes.read(os.path.dirname(source))
    classes = noted.get("classes") if classes is None else classes
    flip_pairs = noted.get("flip_pairs") if keypoints and flip_pairs is None else flip_pairs
    with finding.reading(source):
        entries = _annotations(document)
        readable = [each for each in entries if isinstance(each, dict)]
        categories = Categories(source, document.get("categories") or [], readable, classes)
        points = _Points(categories, readable) if keypoints else None
        if (masks or polygons) and entries and not any(e.get("segmentation") for e in readable):
            raise ValueError("no object has a segmentation. Read it without masks and polygons.")
        del readable
        image_files = Images(document["images"], folder)
    pairs = checked_pairs(flip_pairs, len(points.names) if points else None)
    needed = check_sizes(source, image_files.paths, image_files.sizes, orient)
    with finding.reading(source):
        if masks or polygons:
            image_files.measure(orient)
        objects = _Objects(image_files, categories, points, masks, polygons, crowds, oriented)
        # Each annotation is freed once it is read, which makes room for its packed form.
        each_entry(entries, "annotation", objects.add)
        columns = objects.columns()

    boxes = Boxes("xyxy", rule="mask" if masks or polygons else "corners")
    fields: dict[str, object] = {"bbox": boxes, "label": PerBox(), "iscrowd": PerBox()}
    if oriented:
        fields["bbox"] = OrientedBoxes("corners")
    if masks:
        fields["masks"] = InstanceMasks()
    if points:
        fields["keypoints"] = Keypoints(points.pairs if pairs is None else pairs)
    if polygons:
        fields["polygons"] = Polygons()
    sizes = np.array(image_files.sizes, np.int64) if masks else None
    rows = grouped(len(image_files.paths), objects.owners, columns, objects.outlines, sizes)
    return Samples(
        Table({"image": image_files.paths}, objects=rows),
        {"image": Image(orient=needed), "objects": fields},
        categories.names,
        image_ids=image_files.ids,
        category_ids=categories.ids,
        keypoint_names=points.names if points else None,
    )


def read_document(source: str) -> Entry:
    try:
        with finding.reading(source):
            if os.path.isdir(source):
                raise ValueError("it is a folder. Give the JSON file first, and then the images.")
            with open(source, "rb") as file:
                document = json.load(file)
            if not isinstance(document, dict) or not isinstance(document.get("images"), list):
                raise ValueError('a COCO file is a JSON object with "images" and "annotations".')
    except ValueError:
        foreign.refuse(source)
        raise
    return document


def _annotations(document: Entry) -> list[Entry]:
    if not (entries := document.pop("annotations", None)):
        # A file may have no objects, but objects under another key are a mistake.
        keys = document.keys() - _WITHOUT_OBJECTS
        places = [repr(k) for k in sorted(keys) if _holds_objects(document[k], entries is None)]
        for image in document["images"]:
            inner = image.items() if isinstance(image, dict) else ()
            places += [f"an image's {k!r}" for k, each in inner if _holds_objects(each, False)]
        if places:
            raise ValueError(
                f'it has no "annotations", but it has {places[0]}. The objects of all images '
                'belong in one list named "annotations".'
            )
        return []
    if not isinstance(entries, list):
        raise ValueError(f'"annotations" must be a list, got {type(entries).__name__}.')
    return entries


def _holds_objects(value: object, of_any_kind: bool) -> bool:
    first = value[0] if isinstance(value, list) and value else None
    return isinstance(first, dict) and (of_any_kind or "bbox" in first or "segmentation" in first)


class Images:
    def __init__(self, entries: object, folder: str) -> None:
        self.rows: dict[Id, int] = {}
        self.ids: list[Id] = []
        self.paths: list[str] = []
        self.sizes: list[Size | None] = []
        self._folder, self._finder = folder, finding.Finder()
        self._names: dict[str, str] = {}
        self._missing: list[str] = []
        each_entry(entries, "image", self._add)
        if self._missing:
            count = len(self._missing)
            raise ValueError(f"{folder} lacks {count:,} image(s): {some(self._missing)}.")
        if not self.paths:
            raise ValueError("it lists no images.")

    def _add(self, entry: Entry) -> None:
        if self.rows.setdefault(as_id(entry["id"]), len(self.paths)) != len(self.paths):
            raise ValueError("another image has the same id.")
        # LVIS gives only a URL, whose end is the file's name.
        name = entry.get("file_name") or entry.get("coco_url") or entry["file_name"]
        if not name or not (path := self._finder.image(self._folder, name)):
            self._missing.append(f"{name} (id {entry['id']!r})")
            path = ""
        elif os.path.dirname(other := self._names.setdefault(path, name)) != os.path.dirname(name):
            raise ValueError(f"its file {name} and another image's {other} both lead to {path}.")
        foreign.refuse_image(path)
        size = entry.get("height"), entry.get("width")
        try:
            height, width = (int(float(side or 0)) for side in size)
        except (TypeError, ValueError, OverflowError):
            raise ValueError(f"its height and width must be numbers, got {size}.") from None
        self.ids.append(entry["id"])
        self.paths.append(path)
        self.sizes.append((height, width) if height > 0 < width else None)

    def measure(self, orient: bool) -> None:
        for row, (key, path) in enumerate(zip(self.ids, self.paths, strict=True)):
            self.sizes[row] = self.sizes[row] or decoded_size(path, orient)
            if self.sizes[row] is None:
                raise ValueError(f"the image with id {key!r} has no size, and {path} is damaged.")


class _Points:
    """The keypoints of all categories. Those of one name share a row."""

    def __init__(self, categories: Categories, objects: Sequence[Entry]) -> None:
        own = categories.point_names()
        named = any(own.values())
        self.pairs = pairs_by_name(list(dict.fromkeys(n for each in own.values() for n in each)))
        for entry in objects:
            key, points = as_id(entry.get("category_id", "")), entry.get("keypoints")
            if own.get(key) == [] and isinstance(points, list) and any(points):
                start = f"{categories.own[key].name} " if named else ""
                own[key] = [f"{start}{row}" for row in range(len(_flat(points)) // 3)]
                self.pairs = None
        self.names = list(dict.fromkeys(name for names in own.values() for name in names))
        if not self.names:
            raise ValueError('no category or object has "keypoints". Leave out keypoints=True.')
        rows = {name: row for row, name in enumerate(self.names)}
        self._places = {key: [rows[name] for name in names] for key, names in own.items()}
        self._in_order, self._values = list(rows.values()), array("f")

    def add(self, points: list[Any] | None, category: Id) -> None:
        places, given = self._places[as_id(category)], [*map(float, _flat(points or []))]
        if any(given) and len(given) != 3 * len(places):
            raise ValueError(
                f"its category has {len(places)} keypoints, which take {3 * len(places)} numbers, "
                f"but it has {len(given)}."
            )
        if not set(given[2::3]) <= {0, 1, 2} and max(given[2::3]) > 3:
            raise ValueError("its keypoints must be x, y and a visibility of 0, 1 or 2, repeated.")
        if not (any(given) and places == self._in_order):
            placed = [0.0] * (3 * len(self.names))
            for at, place in enumerate(places if any(given) else ()):
                placed[3 * place : 3 * place + 3] = given[3 * at : 3 * at + 3]
            given = placed
        self._values.extend(given)

    def column(self) -> Array:
        points = np.array(self._values).reshape(-1, len(self.names), 3)
        labeled = (points[..., 2] > 0) & (points[..., :2] != -1).any(axis=-1)
        # Whole numbers are pixel indices, and the center of pixel i is i + 0.5.
        if not (points[labeled, :2] % 1 > 0).any():
            points[labeled, :2] += 0.5
        return points


def _flat(values: list[Any]) -> list[Any]:
    return [v for row in values for v in row] if values and type(values[0]) is list else values


class _Objects:
    def __init__(
        self,
        images: Images,
        categories: Categories,
        points: _Points | None,
        masks: bool,
        polygons: bool,
        crowds: bool,
        oriented: bool,
    ) -> None:
        self._rows, self._categories, self._keeps_crowds = images.rows, categories, crowds
        self._sizes: Sequence[Any] = images.sizes
        self.owners, self._labels, self._crowds = array("q"), array("i"), array("b")
        self._boxes, self._points = array("f"), points
        self._corners = array("f") if oriented else None
        self._masks: list[bytes] | None = [] if masks else None
        self.outlines: list[bytes] | None = [] if polygons else None

    def add(self, entry: Entry) -> None:
        if (row := self._rows.get(as_id(entry["image_id"]))) is None:
            raise ValueError(f"no image has its image_id, {entry['image_id']!r}.")
        if "segments_info" in entry:
            raise ValueError("this is COCO's panoptic format. Open it with coco_panoptic.")
        label = self._categories.label(entry["category_id"])
        if (crowd := as_id(entry.get("iscrowd") or 0)) not in (0, 1):
            raise ValueError(f"iscrowd must be 0 or 1, got {crowd!r}.")
        if crowd and not self._keeps_crowds:
            return
        shape, box = entry.get("segmentation"), box_of(entry)
        attributes = entry.get("attributes")
        degrees = float(attributes.get("rotation") or 0) if isinstance(attributes, dict) else 0
        self._boxes.extend(around_rotated(box, degrees) if degrees and not shape else box)
        if self._corners is not None:
            parts = None if degrees else coco_segmentation.shape_of(shape)
            self._corners.extend(
                _rectangle_around(parts) if parts else rotated_corners(box, degrees)
            )
        self.owners.append(row)
        self._labels.append(label)
        self._crowds.append(crowd == 1)
        if self._masks is not None or self.outlines is not None:
            # Labeling tools save a rectangle among polygons without a segmentation.
            shape = coco_segmentation.shape_of(shape) or [array("d", rotated_corners(box, degrees))]
            if self._masks is not None:
                self._masks.append(coco_segmentation.packed(shape, self._sizes[row]))
            if self.outlines is not None:
                self.outlines.append(coco_segmentation.outline(shape, self._sizes[row]))
        if self._points:
            self._points.add(entry.get("keypoints"), entry["category_id"])

    def columns(self) -> dict[str, Array]:
        columns: dict[str, Array] = {
            "bbox": np.asarray(self._boxes).reshape(-1, 4),
            "label": np.asarray(self._labels, np.int32),
            "iscrowd": np.asarray(self._crowds, bool),
        }
        sides = np.array([(size or (np.inf, np.inf))[::-1] for size in self._sizes], float)
        _check_format(columns["bbox"], sides[np.asarray(self.owners, np.int64)])
        if self._corners is not None:
            columns["bbox"] = np.asarray(self._corners).reshape(-1, 4, 2)
        if self._masks is not None:
            columns["masks"] = np.array(self._masks, object)
        if self._points:
            columns["keypoints"] = self._points.column()
        return columns


def box_of(entry: Entry) -> tuple[float, float, float, float]:
    """An object's corners. If its bbox is missing or empty, they come from its segmentation."""
    given = entry.get("bbox") or [0, 0, 0, 0]
    try:
        left, top, width, height = map(float, given if type(given) is list else ())
        # The comparisons also fail for NaN.
        fits = 0 <= width < 1e30 > height >= 0 and -1e30 < left + top < 1e30
    except (TypeError, ValueError):
        fits = False
    if not fits:
        raise ValueError(f"its bbox must be four numbers, [x, y, width, height]. Got {given!r}.")
    if entry.get("bbox_mode") in (0, "XYXY_ABS"):  # detectron2's mark for corners.
        return left, top, width, height
    if not (width and height):
        if shape := coco_segmentation.shape_of(entry.get("segmentation")):
            left, top, width, height = coco_segmentation.box_around(shape)
        elif not (left or top or width or height):
            raise ValueError("its bbox is missing or all zeros, and it has no segmentation.")
    return left, top, left + width, top + height


def _rectangle_around(shape: coco_segmentation.Shape) -> list[float]:
    """Four corners stay as they are. Other shapes give the smallest rectangle around them."""
    if isinstance(shape, dict):
        points = np.frombuffer(coco_segmentation.outline(shape, tuple(shape["size"])), np.float32)
    else:
        points = np.concatenate(shape).astype(np.float32)
    if len(points) != 8:
        return cv2.boxPoints(cv2.minAreaRect(points.reshape(-1, 2))).ravel().tolist()
    return points.ravel().tolist()


def _check_format(boxes: Array, sides: Array) -> None:
    """Raise if all boxes look like another format. `sides` is the size of each box's image."""
    starts, extents = boxes[:, :2], boxes[:, 2:] - boxes[:, :2]
    rule = "A COCO bbox is [x, y, width, height] in pixels. Convert them."
    if len(boxes) and max(starts.max(), extents.max()) <= 1 and (boxes % 1).any():
        raise ValueError(f"every bbox lies within 0..1, so they look relative. {rule}")
    outside = np.count_nonzero((boxes[:, 2:] > sides * 1.05).any(axis=1))
    if outside > max(len(boxes) // 10, 1) and ((starts < extents) & (extents <= sides + 1)).all():
        raise ValueError(
            f"{outside:,} of {len(boxes):,} boxes reach out of their images, and all would fit as "
            f"corners, [x1, y1, x2, y2]. {rule}"
        )
