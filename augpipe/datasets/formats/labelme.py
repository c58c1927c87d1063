"""LabelMe: a JSON file of shapes for each image."""

import base64
import cmath
import json
import math
import os
from array import array
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

import numpy as np

from augpipe.codecs.decode import read_stored
from augpipe.datasets import finding
from augpipe.datasets.class_names import Names
from augpipe.datasets.finding import Location, some
from augpipe.datasets.formats import coco_segmentation, foreign
from augpipe.datasets.formats.coco_categories import Entry, as_id, each_entry
from augpipe.datasets.samples import Samples
from augpipe.datasets.sizes import Size, check_sizes, decoded_size
from augpipe.datasets.table import Table, grouped
from augpipe.geometry import rasterizing
from augpipe.targets.objects.boxes import Boxes
from augpipe.targets.objects.instance_masks import InstanceMasks
from augpipe.targets.objects.per_box import PerBox
from augpipe.targets.objects.polygons import Polygons
from augpipe.targets.pixels.image import Image

_AREAS = ("polygon", "rectangle", "circle", "mask", "oriented_rectangle", "rotation")
_CIRCLE = [cmath.rect(1, math.tau * step / 64) for step in range(64)]


def labelme(
    folder: Location,
    images: Location | None = None,
    *,
    masks: bool = False,
    polygons: bool = False,
    shapes: Collection[str] | None = None,
    split: Location | Iterable[str] | None = None,
    classes: Iterable[str] | None = None,
    orient: bool = True,
) -> Samples:
    """Read LabelMe's JSON files, with `"objects"` that have `"bbox"` (`xyxy`) and `"label"`.

    Shapes with the same label and `group_id` are one object.

    Args:
        folder: The folder of JSON files.
        images: The folder of images, if they have moved.
        masks: Whether to add instance masks, as `"masks"`.
        polygons: Whether to add `"polygons"`.
        shapes: The types of shape to read, such as `["polygon"]`.
        split: The files to read: a list of names, or a text file with one on each line. None reads
            all.
        classes: Class names, in the order of their labels. None sorts the names in all the export's
            splits.
        orient: Whether the labels refer to the image after EXIF orientation. `Decode` must get the
            same value.
    """
    folder = finding.folder(folder)
    home = folder if images is None else finding.folder(images)
    if masks:
        coco_segmentation.mask_codec()
    files = {name[:-5]: os.path.join(folder, name) for name in finding.listed(folder, (".json",))}
    files = {finding.stem(name): path for name, path in files.items()}
    image_files, finder, names = finding.by_stem(home), finding.Finder(), Names()
    owners, boxes, paths, sizes = array("q"), array("f"), list[str](), list[Size | None]()
    packed, outlines = list[bytes](), list[bytes]()
    for name in finding.chosen(split, files, folder):
        if (document := _document(file := files[name])) is None:
            continue
        with finding.reading(file, TypeError, OverflowError):
            named = str(document.get("imagePath") or "")
            paths.append(_image(image_files.get(name, []), named, file, home, finder))
            height, width = (int(document.get(key) or 0) for key in ("imageHeight", "imageWidth"))
            size = (height, width) if height > 0 < width else decoded_size(paths[-1], orient)
            if size is None:
                raise ValueError(f"it gives no imageHeight, and {paths[-1]} is damaged.")
            sizes.append(size)
            for label, parts in _objects(document, shapes):
                names.add(label, file)
                owners.append(len(paths) - 1)
                xs, ys = ([v for part in parts for v in part[axis::2]] for axis in (0, 1))
                boxes.extend((min(xs), min(ys), max(xs), max(ys)))
                if masks:
                    packed.append(coco_segmentation.packed(parts, size))
                if polygons:
                    outlines.append(coco_segmentation.outline(parts, size))
    if not paths:
        foreign.refuse(folder)
        raise ValueError(f'{folder} holds no JSON file of LabelMe\'s, with "shapes".')
    needed = check_sizes(folder, paths, sizes, orient)
    if split is None:
        finding.refuse_unlabeled(image_files, paths, folder)
    elif classes is None:
        names.places = dict.fromkeys(_classes_in(folder, shapes), folder) | names.places
    known = names.classes(classes, folder, lambda other: _classes_in(other, shapes))

    columns = {"bbox": np.asarray(boxes).reshape(-1, 4), "label": names.labels(known)}
    rule = Boxes("xyxy", rule="mask" if masks or polygons else "corners")
    fields: dict[str, object] = {"bbox": rule, "label": PerBox()}
    if masks:
        columns["masks"], fields["masks"] = np.array(packed, object), InstanceMasks()
    if polygons:
        fields["polygons"] = Polygons()
    measured = np.array(sizes, np.int64) if masks else None
    objects = grouped(len(paths), owners, columns, outlines if polygons else None, measured)
    table = Table({"image": paths}, objects=objects)
    return Samples(table, {"image": Image(orient=needed), "objects": fields}, known)


def _document(path: str) -> Entry | None:
    """None for another kind of JSON file."""
    with finding.reading(path):
        document = json.loads(Path(path).read_bytes())
    return document if isinstance(document, dict) and "shapes" in document else None


def _classes_in(folder: str, shapes: Collection[str] | None) -> set[str]:
    found = set()
    for name in finding.listed(folder, (".json",)):
        if document := _document(path := os.path.join(folder, name)):
            with finding.reading(path):
                found |= {label for label, _ in _objects(document, shapes)}
    return found


def _image(namesakes: list[str], named: str, file: str, home: str, finder: finding.Finder) -> str:
    """Files get renamed together with their images, which leaves `imagePath` out of date."""
    if len(namesakes) == 1:
        return namesakes[0]
    for start in (os.path.dirname(file), home):
        if (path := finder.image(start, named)) and os.path.isfile(path):
            foreign.refuse_image(path)
            return os.path.normpath(path)
    if namesakes:
        raise ValueError(f"it could be for any of {some(namesakes)}. Name one in imagePath.")
    raise ValueError(
        f"its image {named!r} is missing, and imageData is not read. Put the image beside this "
        "file, or pass images=."
    )


def _objects(
    document: Entry, shapes: Collection[str] | None
) -> Iterator[tuple[str, list["array[float]"]]]:
    """The class of each object, and the x and y of each of its parts."""
    found: dict[tuple[str, object], list[array[float]]] = {}

    def add(shape: Entry) -> None:
        kind, group = shape.get("shape_type") or "polygon", shape.get("group_id")
        if shapes is None or kind in shapes:
            if not (label := finding.class_name(shape["label"])) or shape["label"] is None:
                raise ValueError("it has no label.")
            key = object() if group in (None, "") else as_id(group)
            found.setdefault((label, key), []).append(array("d", _outline(shape, kind)))

    each_entry(document["shapes"], "shape", add)
    return ((label, parts) for (label, _), parts in found.items())


def _outline(shape: Entry, kind: str) -> list[float]:
    if kind not in _AREAS:
        raise ValueError(
            f"a {kind!r} has no area, so it is not an object. To leave out such shapes, pass "
            "shapes=['polygon', 'rectangle']."
        )
    points = [complex(float(x), float(y)) for x, y in shape["points"]]
    if not sum(map(abs, points)) < 1e30:
        raise ValueError("its points must be finite numbers.")
    if len(points) == 2 and kind == "rectangle":
        xs, ys = sorted(p.real for p in points), sorted(p.imag for p in points)
        return [xs[0], ys[0], xs[1], ys[0], xs[1], ys[1], xs[0], ys[1]]
    if len(points) == 2 and kind == "mask":
        pixels = read_stored(base64.b64decode(shape["mask"]), 0, False).bands
        if not (mask := pixels[..., 0] > 0).any():
            raise ValueError("its mask is empty.")
        corner = np.trunc([points[0].real, points[0].imag])
        return (rasterizing.traced(mask) + corner).ravel().tolist()
    if len(points) == 2 and kind == "circle":
        points = [points[0] + abs(points[1] - points[0]) * step for step in _CIRCLE]
    elif len(points) < 3 or kind in ("circle", "mask"):
        raise ValueError(f"a {kind} cannot have {len(points)} point(s).")
    return [value for point in points for value in (point.real, point.imag)]
