"""Writing YOLO, as Ultralytics reads it."""

from pathlib import Path

import numpy as np
import yaml

from augpipe.core.buffers import Array
from augpipe.datasets.sizes import Size, rotated_corners
from augpipe.datasets.written import Item, Opening, Things, Writer, area_of, is_inside
from augpipe.geometry import clipping, outlines

_MISSING = -0.001
"""Ultralytics reads a negative point as missing, and a file with a value under -0.01 as corrupt."""


class YoloWriter(Writer[None]):
    """Objects are cut at the edge, since Ultralytics drops an image with one far outside."""

    format, holds = "yolo", ("objects/polygons", "objects/keypoints")

    def prepare(self) -> None:
        polygons = self.fields.get("objects/polygons")
        if polygons and not polygons.coordinate_format:
            raise ValueError("the format 'yolo' cannot hold masks. Leave out Rasterize.")
        self._options: dict[str, object] = {
            "polygons": bool(polygons),
            "oriented": self.is_rotated,
            "keypoints": bool(self.point_shape),
        }
        if sum(map(bool, self._options.values())) > 1:
            raise ValueError(
                "the format 'yolo' cannot hold more than one of polygons, rotated boxes and "
                "keypoints. Open the dataset with one of them, or write 'coco'."
            )
        self._name = self.split or "train"

    def folders(self) -> list[str]:
        return [f"images/{self._name}", f"labels/{self._name}"]

    def image_folder(self, row: int) -> str:
        return f"images/{self._name}"

    def add(self, root: Path, item: Item) -> None:
        things, size, lines = item.things, item.shape[:2], []
        sides = np.array(size[::-1])
        starts, ends = things.boxes.reshape(-1, 2, 2).clip(0, sides).swapaxes(0, 1)
        boxes = np.concatenate([(starts + ends) / 2 / sides, (ends - starts) / sides], axis=1)
        for at in np.flatnonzero(~(ends <= starts).any(axis=1)).tolist():
            if (row := self._row(things, at, size, boxes[at])) is not None:
                numbers = [f"{value:.8f}".rstrip("0").rstrip(".") for value in row.ravel().tolist()]
                lines.append(f"{things.labels[at]} {' '.join(numbers)}\n")
        path = root.joinpath("labels", self._name, f"{item.path.stem}.txt")
        path.write_bytes("".join(lines).encode())

    def _row(self, things: Things, at: int, size: Size, box: Array) -> Array | None:
        """An object's row, or None if it is outside the image. `box` is its bounding box's row."""
        sides = size[::-1]
        if things.corners is not None:
            corners = _within_reach(things.corners[at], size)
            return None if corners is None else corners / sides
        if things.polygons is not None:
            if len(ring := things.polygons[at]) < 3:
                shown = things.boxes[at].clip(0, sides * 2).tolist()
                ring = np.reshape(rotated_corners(shown, 0), (4, 2))
            if not is_inside(ring, size).all():
                ring = _cut(ring, size)
            return ring / sides if ring.any() else None
        if things.keypoints is None:
            return box
        points, width = things.keypoints[at].copy(), self.point_shape[1]
        missing = (points[:, 2] == 0) | ~is_inside(points[:, :2], size)
        points[:, :2] /= sides
        points[missing] = 0 if width == 3 else _MISSING
        return np.concatenate([box, points[:, :width].ravel()])

    def finish(self, root: Path, entries: list[None]) -> Opening:
        path = root / "data.yaml"
        # Ultralytics needs both keys. An empty one keeps it from validating on the training images.
        splits = (
            yaml.safe_load(path.read_bytes()) if path.exists() else {"train": None, "val": None}
        )
        settings: dict[str, object] = {"names": dict(enumerate(self.source.classes))}
        if splits.get("names", settings["names"]) != settings["names"]:
            raise ValueError("the splits have different classes. Pass the same classes= to all.")
        if shape := self.point_shape:
            settings["kpt_shape"] = list(shape)
            if (pairs := self.flip_pairs) is not None:
                others = {a: b for pair in pairs for a, b in (pair, pair[::-1])}
                settings["flip_idx"] = [others.get(row, row) for row in range(shape[0])]
            if names := self.source.keypoint_names:
                settings["kpt_names"] = {at: list(names) for at in range(len(self.source.classes))}
        settings = splits | {self._name: f"images/{self._name}"} | settings
        path.write_bytes(yaml.safe_dump(settings, sort_keys=False, allow_unicode=True).encode())
        return Opening("yolo", (path,), self._options | {"split": self._name})


def _cut(ring: Array, size: Size) -> Array:
    cut = clipping.clip(np.ascontiguousarray(ring[None]), size, compile=False, tidy=True)[0]
    return cut[0, : max(outlines.corner_counts(cut)[0], 3)]


def _within_reach(corners: Array, size: Size) -> Array | None:
    """A rotated box stays whole if its center is in the image and it is no larger than the image.

    Otherwise it shrinks along its own axes to the visible part.
    """

    def fits(quad: Array) -> bool:
        low, high = quad.min(axis=0), quad.max(axis=0)
        return bool(is_inside(np.stack([(low + high) / 2, high - low]), size).all())

    if fits(corners):
        return corners
    if not area_of(shown := _cut(corners, size)):
        return None
    ways = outlines.smallest_rectangles(corners[None])[2]
    corners = outlines.rectangle_corners(*outlines.rectangles_along(shown[None], ways))[0]
    return corners if fits(corners) else corners.clip(0, size[::-1])
