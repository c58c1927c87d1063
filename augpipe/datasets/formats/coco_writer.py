"""Writing COCO."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np

from augpipe.core.buffers import Array
from augpipe.datasets import notes
from augpipe.datasets.flip_pairs import pairs_by_name
from augpipe.datasets.formats import coco_segmentation
from augpipe.datasets.formats.coco_categories import as_id
from augpipe.datasets.sizes import Size
from augpipe.datasets.written import Item, Opening, Things, Writer, area_of, listed, shortest

_Json = dict[str, object]


class _Entry(NamedTuple):
    """One image and its objects as JSON text, which takes far less memory than dicts."""

    image: str
    objects: list[str]
    keypoints: Array | None


class CocoWriter(Writer[_Entry]):
    format = "coco"
    holds = ("objects/iscrowd", "objects/masks", "objects/polygons", "objects/keypoints")

    def prepare(self) -> None:
        polygons = self.fields.get("objects/polygons")
        painted = bool(polygons and not polygons.coordinate_format)
        self._options: dict[str, object] = {
            "masks": painted or "objects/masks" in self.fields,
            "polygons": bool(polygons) and not painted,
            "keypoints": bool(self.point_shape),
            "oriented": self.is_rotated,
        }
        if self._options["masks"]:
            coco_segmentation.mask_codec()
        self._image_ids = self.source.image_ids
        if self._image_ids and len(set(self._image_ids)) < len(self._image_ids):
            self._image_ids = None
        self._ids = _category_ids(self.source.category_ids, self.source.classes)

    def add(self, root: Path, item: Item) -> _Entry:
        things, size = item.things, item.shape[:2]
        key = self._image_ids[item.number] if self._image_ids else item.number + 1
        crowds = things.flags.get("iscrowd", np.zeros(len(things.labels), bool)).tolist()
        boxes = things.boxes if things.corners is None else things.boxes.clip(0, size[::-1] * 2)
        boxes, objects = shortest(boxes), []
        boxes[:, 2:] -= boxes[:, :2]
        for at, label in enumerate(things.labels.tolist()):
            box, (shape, area) = listed(boxes[at]), _segmentation(things, at, size)
            own: _Json = {"image_id": key, "category_id": self._ids[label], "bbox": box}
            own["area"] = round(box[2] * box[3] if area is None else area, 4)
            objects.append(_members(own | {"iscrowd": int(crowds[at]), "segmentation": shape}))
        image = {"id": key, "file_name": item.path.name, "height": size[0], "width": size[1]}
        return _Entry(_members(image), objects, things.keypoints)

    def finish(self, root: Path, entries: list[_Entry]) -> Opening:
        home, classes, noted = root / self.split, self.source.classes, notes.Notes()
        objects: Iterable[str] = (text for entry in entries for text in entry.objects)
        about: _Json = {}
        if self.point_shape:
            names = self.source.keypoint_names or list(map(str, range(self.point_shape[0])))
            about = {"keypoints": names, "skeleton": []}
            points = np.concatenate([e.keypoints for e in entries if e.keypoints is not None])
            objects = map("{}, {}".format, objects, map(_point_members, _as_stored(points)))
            implied = pairs_by_name(names)
            if (pairs := self.flip_pairs) is not None and (
                implied is None or pairs != list(map(list, implied))
            ):
                noted["flip_pairs"] = pairs
        if not _are_rising(self._ids):
            noted["classes"] = classes
        if noted:
            notes.write(home, noted)
        named = zip(self._ids, classes, strict=True)
        with open(home / "annotations.json", "w", encoding="ascii", newline="\n") as file:
            file.write('{"info": {}, "licenses": []')
            _list(file, "categories", (_members({"id": k, "name": n} | about) for k, n in named))
            _list(file, "images", (entry.image for entry in entries))
            # COCOeval reads an id of 0 as no match.
            _list(file, "annotations", (f'"id": {n}, {text}' for n, text in enumerate(objects, 1)))
            file.write("}\n")
        return Opening("coco", (home / "annotations.json", home / "images"), self._options)


def _category_ids(given: Sequence[object] | None, classes: list[str]) -> list[object]:
    """The dataset's own category ids, and new ones for classes that have none."""
    ids = list(given or [None] * len(classes))
    last = max((key for key in map(as_id, ids) if isinstance(key, int)), default=0)  # type: ignore[arg-type]
    ids = [(last := last + 1) if key is None else key for key in ids]
    # Only the order of the ids can tell two classes of one name apart.
    is_clear = _are_rising(ids) or len(set(classes)) == len(classes)
    return ids if is_clear and len(set(ids)) == len(ids) else list(range(1, len(ids) + 1))


def _are_rising(ids: Sequence[object]) -> bool:
    numbers = [key for key in ids if isinstance(key, int)]
    return list(ids) == sorted(numbers)


def _segmentation(things: Things, at: int, size: Size) -> tuple[object, float | None]:
    """An object's shape and its area. A mask is RLE, unless its polygon gives the same pixels."""
    rings = things.polygons if things.corners is None else things.corners
    ring = np.empty((0, 2)) if rings is None else rings[at]
    shape = [listed(shortest(ring))] if len(ring) > 2 else []
    if things.masks is None:
        return shape, area_of(ring) if shape else None
    codec = coco_segmentation.mask_codec()
    mask = things.masks[at] != 0
    counts = codec.encode(np.asfortranarray(mask, np.uint8))["counts"]
    if not shape or codec.frPyObjects(shape, *size)[0]["counts"] != counts:
        return {"size": size, "counts": counts.decode()}, int(np.count_nonzero(mask))
    return shape, int(np.count_nonzero(mask))


def _as_stored(points: Array) -> Array:
    """Keypoints that read back unchanged: if all are whole numbers, the reader adds 0.5."""
    points, labeled = shortest(points), points[..., 2] > 0
    fractions = points[labeled, :2].astype(np.float32) % 1
    if (fractions == 0.5).all():
        points[labeled, :2] -= 0.5
    elif not fractions.any():
        first = (*np.argwhere(labeled)[0], 0)
        points[first] += max(float(np.spacing(np.float32(abs(points[first])))), 1e-4)
    return points


def _point_members(points: Array) -> str:
    count = int(np.count_nonzero(points[:, 2]))
    return _members({"keypoints": listed(points), "num_keypoints": count})


def _members(entry: _Json) -> str:
    """A JSON object without its braces, so that more can be added."""
    return json.dumps(entry)[1:-1]


def _list(file: TextIO, name: str, members: Iterable[str]) -> None:
    file.write(f',\n"{name}": [')
    file.writelines(f"{',' * bool(at)}\n{{{each}}}" for at, each in enumerate(members))
    file.write("\n]")
