"""Pascal VOC: an XML file for each image."""

import contextlib
import math
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple
from xml.etree import ElementTree

import numpy as np

from augpipe.datasets import finding, notes, splits
from augpipe.datasets.finding import Location, some
from augpipe.datasets.formats import foreign
from augpipe.datasets.samples import Samples
from augpipe.datasets.sizes import Size, around_rotated, check_sizes
from augpipe.datasets.table import Table, grouped
from augpipe.targets.objects.boxes import Boxes
from augpipe.targets.objects.per_box import PerBox
from augpipe.targets.pixels.image import Image

_ROTATION = "attributes/attribute[name='rotation']/value"
_BOXES = ("bndbox", "robndbox")
_FLAGS = {"": False, "0": False, "false": False, "unspecified": False, "1": True, "true": True}


class _Object(NamedTuple):
    name: str
    box: list[float]
    difficult: bool


def voc(
    annotations: Location,
    images: Location,
    *,
    split: Location | Iterable[str] | None = None,
    classes: Iterable[str] | None = None,
    difficult: bool = True,
    origin: Literal[0, 1] = 1,
    orient: bool = True,
) -> Samples:
    """Read a Pascal VOC dataset, with `"objects"` that have `"bbox"`, `"label"` and `"difficult"`.

    Bounding boxes are `xyxy` in pixels.

    Args:
        annotations: The folder of XML files.
        images: The folder of images.
        split: The files to read: a list of names, or a text file with one on each line. None reads
            all.
        classes: Class names, in the order of their labels. None sorts the names in all the export's
            splits.
        difficult: Whether to keep the objects marked as difficult.
        origin: With 1, corners name the first and the last pixel counted from 1, so (1, 1, 4, 4)
            becomes the `xyxy` box (0, 0, 4, 4). With 0 they are taken as they are.
        orient: Whether the labels refer to the image after EXIF orientation. `Decode` must get the
            same value.
    """
    if origin not in (0, 1):
        raise ValueError(f"origin is the number of the first pixel, 0 or 1. Got {origin!r}.")
    annotations, images = finding.folder(annotations), finding.folder(images)
    files = {name: each[0] for name, each in finding.by_stem(annotations, (".xml",)).items()}
    if not files:
        foreign.refuse(annotations)
        raise ValueError(f"{annotations} holds no .xml files.")
    chosen = list(files) if split is None else list(_chosen(split, files, annotations))
    # Every split of one folder must number the classes alike, even if it lacks some.
    parsed = {name: _parsed(files[name], origin) for name in (files if classes is None else chosen)}
    seen = {each.name for _, _, objects in parsed.values() for each in objects}
    if classes is None and (known := notes.read(os.path.dirname(annotations)).get("classes", [])):
        known += sorted(seen.difference(known))
    elif classes is None:
        known = splits.all_classes(seen, {p: _classes_in(p) for p in splits.others(annotations)})
    else:
        known = finding.class_names(classes)

    numbers = {name: label for label, name in enumerate(known)}
    image_files, finder = finding.by_stem(images), finding.Finder()
    paths, sizes, owners, kept = [], [], [], []
    for sample, name in enumerate(chosen):
        filename, size, objects = parsed[name]
        named = finder.image(images, filename) if filename else None
        with finding.reading(files[name]):
            paths.append(_image(image_files.get(name, []), named, filename, images))
            for number, each in enumerate(objects, 1):
                if each.name not in numbers:
                    raise ValueError(
                        f"object {number}: the class {each.name!r} is not in classes, "
                        f"{some(known)}."
                    )
                if difficult or not each.difficult:
                    owners.append(sample)
                    kept.append(each)
        sizes.append(size)
    needed = check_sizes(annotations, paths, sizes, orient)
    used = {finding.spelling(os.path.normpath(path)) for path in paths}
    everything = (path for each in image_files.values() for path in each) if split is None else ()
    if bare := [p for p in everything if finding.spelling(os.path.normpath(p)) not in used]:
        raise ValueError(
            f"{annotations} has no file for {len(bare):,} image(s): {some(bare)}. To leave them "
            "out, pass the names to read as split=, such as split=[path.stem for path in "
            f"pathlib.Path({annotations!r}).glob('*.xml')]."
        )

    columns = {
        "bbox": np.array([each.box for each in kept], np.float32).reshape(-1, 4),
        "label": np.array([numbers[each.name] for each in kept], np.int32),
        "difficult": np.array([each.difficult for each in kept], bool),
    }
    table = Table({"image": paths}, objects=grouped(len(paths), owners, columns))
    fields = {"bbox": Boxes("xyxy"), "label": PerBox(), "difficult": PerBox()}
    return Samples(table, {"image": Image(orient=needed), "objects": fields}, known)


def _classes_in(folder: str) -> set[str]:
    """The classes of another split. Its errors wait until that split is opened."""
    found = set()
    for name in finding.listed(folder, (".xml",)):
        with contextlib.suppress(ValueError, OSError):
            found |= {each.name for each in _parsed(os.path.join(folder, name), 0)[2]}
    return found


def _chosen(split: Location | Iterable[str], files: dict[str, str], folder: str) -> Iterator[str]:
    for place, name in finding.split_names(split):
        if name not in files:
            raise ValueError(f"{place}: {folder} has no file {name + '.xml'!r}.")
        yield name


def _image(namesakes: list[str], named: str | None, filename: str, images: str) -> str:
    """Files get renamed together with their images, which leaves `<filename>` out of date."""
    if named and os.path.isfile(named):
        if namesakes and not any(os.path.samefile(named, each) for each in namesakes):
            # Subfolders may each have a "1.jpg", and <filename> seldom says which is meant.
            if os.path.basename(named) == os.path.basename(namesakes[0]):
                return namesakes[0]
            raise ValueError(
                f"it is named after {namesakes[0]}, but its <filename> is {named}. Correct "
                "whichever is wrong."
            )
        foreign.refuse_image(named)
        return named
    if len(namesakes) > 1:
        raise ValueError(f"it could be for any of {some(namesakes)}. Name one in <filename>.")
    if not namesakes:
        raise ValueError(f"{images} has no image of the same name, nor one named {filename!r}.")
    return namesakes[0]


def _parsed(path: str, origin: int) -> tuple[str, Size | None, list[_Object]]:
    with finding.reading(path, ElementTree.ParseError, LookupError):
        root = ElementTree.fromstring(Path(path).read_bytes().lstrip())
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag != "annotation":
        foreign.refuse(path)
    with finding.reading(path):
        if root.tag != "annotation":
            raise ValueError(f"a VOC file holds an <annotation>, and this holds <{root.tag}>.")
        direct = root.findall("object")
        if len(direct) < sum(1 for _ in root.iter("object")):
            raise ValueError("each <object> must be directly in <annotation>.")
        for other in root:
            if other.tag != "object" and any(each.tag in _BOXES for each in other.iter()):
                raise ValueError(f"its <{other.tag}> holds a box, which belongs in an <object>.")
        objects: list[_Object] = []
        for number, element in enumerate(direct, 1):
            with finding.reading(f"object {number}"):
                objects += _objects(element, origin)
        # Some tools write a size of 0 when they cannot tell.
        height, width = (
            int(_number(root, side)) if _text(root, side) else 0
            for side in ("size/height", "size/width")
        )
        return _text(root, "filename"), (height, width) if height and width else None, objects


def _objects(element: ElementTree.Element, origin: int) -> list[_Object]:
    """One object for each box. The name and box of a `<part>`, such as a hand, are ignored."""
    if not (name := _text(element, "name")):
        raise ValueError("it has no <name>.")
    if len({(each.text or "").strip() for each in element.findall("name")}) > 1:
        raise ValueError("it has more than one <name>. Give each its own <object>.")
    if (flag := _text(element, "difficult").lower()) not in _FLAGS:
        raise ValueError(f"<difficult> must be 0 or 1, got {flag!r}.")
    degrees = _number(element, _ROTATION) if _text(element, _ROTATION) else 0
    boxes = [_box(each, origin, degrees) for each in element.findall("bndbox")]
    if not (boxes := boxes or list(map(_around_rotated, element.findall("robndbox")))):
        raise ValueError("it has no <bndbox>.")
    return [_Object(finding.class_name(name), box, _FLAGS[flag]) for box in boxes]


def _box(element: ElementTree.Element, origin: int, degrees: float) -> list[float]:
    corners = [_number(element, side) for side in ("xmin", "ymin", "xmax", "ymax")]
    left, top, right, bottom = corners
    if len(element.findall("xmin")) > 1:
        raise ValueError("its <bndbox> has more than one <xmin>. Give each box its own <bndbox>.")
    if right < left or bottom < top:
        raise ValueError(f"its box {corners} ends before it starts.")
    if min(corners) < 1 and 0 < max(corners) < 1.1:
        raise ValueError(
            f"its box {corners} looks relative, but VOC's corners are in pixels. Multiply them by "
            "the image's width and height."
        )
    # Tools that count from 0 write a 0 for the image's edge.
    box = [*(max(side - origin, min(side, 0)) for side in (left, top)), right, bottom]
    return around_rotated(box, degrees) if degrees else box


def _around_rotated(element: ElementTree.Element) -> list[float]:
    """The axis-aligned box around roLabelImg's `<robndbox>`, whose angle is in radians."""
    x, y, width, height, angle = (_number(element, n) for n in ("cx", "cy", "w", "h", "angle"))
    box = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
    return around_rotated(box, math.degrees(angle))


def _text(element: ElementTree.Element, path: str) -> str:
    return element.findtext(path, "").strip()


def _number(element: ElementTree.Element, path: str) -> float:
    text = _text(element, path)
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise ValueError(f"<{path}> must be a number such as 12 or 12.5, got {text!r}.")
