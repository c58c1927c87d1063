"""DOTA: a text file for each image, with the four corners and the class of each object."""

import math
import os
from array import array
from collections.abc import Iterable, Iterator

import numpy as np

from augpipe.datasets import finding
from augpipe.datasets.class_names import Names
from augpipe.datasets.finding import Location, some
from augpipe.datasets.formats import foreign
from augpipe.datasets.samples import Samples
from augpipe.datasets.table import Table, grouped
from augpipe.targets.objects.oriented_boxes import OrientedBoxes
from augpipe.targets.objects.per_box import PerBox
from augpipe.targets.pixels.image import Image

_HEADERS = ("imagesource:", "gsd:", "acquisition dates:")
ROW = rb"(?m)^\W*(imagesource:|(-?[\d.]+[ \t]+){8}[A-Za-z])"
"""Matches a DOTA label file, and not a YOLO one."""


def dota(
    labels: Location,
    images: Location,
    *,
    split: Location | Iterable[str] | None = None,
    classes: Iterable[str] | None = None,
    difficult: bool = True,
) -> Samples:
    """Read a DOTA dataset, with `"objects"` that have `"bbox"`, `"label"` and `"difficult"`.

    The bounding boxes are rotated ones (OBB), as `corners` in pixels.

    Args:
        labels: The `labelTxt` folder.
        images: The folder of images.
        split: The images to read: a list of names, or a text file with one on each line. None reads
            all.
        classes: Class names, in the order of their labels. None sorts the names in all the export's
            splits.
        difficult: Whether to keep the objects marked as difficult.
    """
    labels, images = finding.folder(labels), finding.folder(images)
    files, image_files = _files(labels), finding.by_stem(images)
    if not files:
        foreign.refuse(labels)
        raise ValueError(f"{labels} holds no .txt files.")
    chosen = finding.chosen(split, files, labels)
    names, owners, corners, flags, paths = Names(), array("q"), array("f"), array("b"), []
    for sample, name in enumerate(chosen):
        if len(found := image_files.get(name, [])) != 1:
            problem = f"it could be for any of {some(found)}" if found else "its image is missing"
            raise ValueError(f"{files[name]}: {problem} in {images}.")
        paths += found
        for place, box, kind, is_hard in _objects(files[name]):
            names.add(kind, place)
            owners.append(sample)
            corners.extend(box)
            flags.append(is_hard)
    if split is None:
        finding.refuse_unlabeled(image_files, paths, labels)
    elif classes is None:
        names.places = dict.fromkeys(_classes_in(labels), labels) | names.places
    known = names.classes(classes, labels, _classes_in)
    columns = {
        "bbox": np.asarray(corners).reshape(-1, 4, 2),
        "label": names.labels(known),
        "difficult": np.asarray(flags, bool),
    }
    kept = ~columns["difficult"] | difficult
    objects = grouped(
        len(paths), np.asarray(owners)[kept], {k: v[kept] for k, v in columns.items()}
    )
    fields = {"bbox": OrientedBoxes("corners"), "label": PerBox(), "difficult": PerBox()}
    table = Table({"image": paths}, objects=objects)
    return Samples(table, {"image": Image(), "objects": fields}, known)


def _files(labels: str) -> dict[str, str]:
    names = (name for name in finding.listed(labels, (".txt",)) if name != "classes.txt")
    return {finding.stem(name[:-4]): os.path.join(labels, name) for name in names}


def _classes_in(labels: str) -> set[str]:
    rows = (row for path in _files(labels).values() for row in _objects(path))
    return {finding.class_name(name) for _, _, name, _ in rows}


def _objects(path: str) -> Iterator[tuple[str, list[float], str, bool]]:
    for number, line in finding.lines(path):
        if line.lower().startswith(_HEADERS):
            continue
        words, place = line.split(), f"{path}, line {number}"
        flag = words.pop() if len(words) > 9 and words[-1] in ("0", "1", "2") else "0"
        try:
            box = list(map(float, words[:8]))
        except ValueError:
            box = [math.nan]
        has_score = len(words) > 9 and words[-1].replace(".", "").isdecimal()
        if len(words) < 9 or has_score or not sum(map(abs, box)) < 1e30:
            raise ValueError(
                f"{place}: a row is 'x1 y1 x2 y2 x3 y3 x4 y4 class difficult'. Got {line[:80]!r}."
            )
        if max(box) < 1.1 and any(value % 1 for value in box):
            raise ValueError(f"{place}: the corners look relative, but DOTA's are in pixels.")
        if _crosses_itself(box):
            raise ValueError(f"{place}: two sides cross. List the corners in order around the box.")
        yield place, box, " ".join(words[8:]), flag != "0"


def _crosses_itself(box: list[float]) -> bool:
    """Such a quadrilateral turns twice to the left and twice to the right."""
    corners = list(map(complex, box[::2], box[1::2]))
    sides = [corners[at] - corners[at - 1] for at in range(4)]
    crosses = sorted((sides[at - 1].conjugate() * sides[at]).imag for at in range(4))
    return crosses[1] < -1e-3 and crosses[2] > 1e-3
