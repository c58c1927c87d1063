"""Writing Pascal VOC."""

import re
from collections import Counter
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import numpy as np

from augpipe.core.buffers import Array
from augpipe.datasets import notes
from augpipe.datasets.written import Item, Opening, Writer, listed, shortest

_NO_XML = re.compile(r"^$|[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


class VocWriter(Writer[str]):
    """The splits share their folders, and each has a list of its names."""

    format, holds, prefers_jpeg = "voc", ("objects/difficult",), True

    def prepare(self) -> None:
        if self.is_rotated:
            raise ValueError("the format 'voc' cannot hold rotated boxes. Write 'coco' or 'yolo'.")
        for name, count in Counter(self.source.classes).items():
            if count > 1 or _NO_XML.search(name):
                cause = "two classes named" if count > 1 else "in XML the class"
                raise ValueError(f"the format 'voc' cannot hold {cause} {name!r}. Use remap.")

    def folders(self) -> list[str]:
        return ["JPEGImages", "Annotations", "ImageSets/Main"]

    def image_folder(self, row: int) -> str:
        return "JPEGImages"

    def add(self, root: Path, item: Item) -> str:
        things, (height, width, depth) = item.things, item.shape
        top = _filled(Element("annotation"), folder="JPEGImages", filename=item.path.name)
        _filled(SubElement(top, "size"), width=width, height=height, depth=depth)
        _filled(top, segmented=0)
        boxes = _numbered(things.boxes, (width, height))
        difficult = things.flags.get("difficult", np.zeros(len(boxes), bool))
        for label, box, is_hard in zip(things.labels, boxes, difficult, strict=True):
            name, corners = self.source.classes[label], listed(box)
            own = SubElement(top, "object")
            _filled(own, name=name, pose="Unspecified", truncated=0, difficult=int(is_hard))
            sides = zip(("xmin", "ymin", "xmax", "ymax"), corners, strict=True)
            _filled(SubElement(own, "bndbox"), **dict(sides))
        indent(top)
        ElementTree(top).write(root / "Annotations" / f"{item.path.stem}.xml", "utf-8")
        return item.path.stem

    def finish(self, root: Path, entries: list[str]) -> Opening:
        names = root / "ImageSets" / "Main" / f"{self.split or 'train'}.txt"
        names.write_bytes("".join(f"{name}\n" for name in entries).encode())
        # VOC names each object's class, so the splits need not have the same ones.
        known = notes.read(root).get("classes", [])
        notes.write(root, {"classes": list(dict.fromkeys(known + self.source.classes))})
        options: dict[str, object] = {"split": entries, "classes": self.source.classes}
        return Opening("voc", (root / "Annotations", root / "JPEGImages"), options)


def _numbered(boxes: Array, sides: tuple[int, int]) -> Array:
    """Corners name the first and the last pixel, counted from 1, so a box has at least one."""
    # Whole numbers that were stored as fractions of the image come back a little off.
    boxes = np.where(np.abs(boxes - boxes.round()) < 1e-3, boxes.round(), shortest(boxes))
    firsts = boxes[:, :2] + (boxes[:, :2] >= 0)
    lasts = np.maximum(boxes[:, 2:], np.minimum(firsts, sides))
    return np.hstack([np.minimum(firsts, lasts), lasts])


def _filled(element: Element, /, **children: object) -> Element:
    for tag, value in children.items():
        SubElement(element, tag).text = str(value)
    return element
