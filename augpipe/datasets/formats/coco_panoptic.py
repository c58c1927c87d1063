"""COCO's panoptic format: a JSON file of segments, and a PNG of their ids for each image."""

import os
from array import array
from collections.abc import Iterable

import numpy as np

from augpipe.datasets import derived, finding
from augpipe.datasets.finding import Location
from augpipe.datasets.formats import coco_segmentation
from augpipe.datasets.formats.coco import Images, box_of, read_document
from augpipe.datasets.formats.coco_categories import Categories, Entry, as_id, each_entry
from augpipe.datasets.samples import Samples
from augpipe.datasets.sizes import check_sizes
from augpipe.datasets.table import Table, grouped
from augpipe.targets.objects.boxes import Boxes
from augpipe.targets.objects.instance_masks import InstanceMasks
from augpipe.targets.objects.per_box import PerBox
from augpipe.targets.pixels.image import Image
from augpipe.targets.pixels.mask import Mask


def coco_panoptic(
    annotations: Location,
    images: Location,
    masks: Location | None = None,
    *,
    stuff: bool = False,
    fill: int = 255,
    classes: Iterable[str] | None = None,
    orient: bool = True,
) -> Samples:
    """Read a COCO panoptic dataset, with a `"mask"` of classes and the things as `"objects"`.

    Objects have `"bbox"` (`xyxy`), `"label"`, `"iscrowd"` and `"masks"`.

    Args:
        annotations: The JSON file.
        images: The folder of images.
        masks: The folder of PNG files. None is the one named like `annotations`.
        stuff: Whether every segment is an object, and not only the things.
        fill: The id of unlabeled pixels and of padding.
        classes: Class names, in the order of their labels. None numbers the categories as `coco`
            does.
        orient: Whether the labels refer to the image after EXIF orientation. `Decode` must get the
            same value.
    """
    source, folder = finding.absolute(annotations), finding.folder(images)
    pngs = finding.folder(os.path.splitext(source)[0] if masks is None else masks)
    document = read_document(source)
    with finding.reading(source):
        listed = document.get("categories") or []
        background = {
            as_id(each.get("id", ""))
            for each in listed
            if isinstance(each, dict) and not stuff and not as_id(each.get("isthing", 1))
        }
        categories = Categories(source, listed, [], classes)
        if 0 <= fill < len(categories.names):
            raise ValueError(
                f"{fill} is the label of a class. Pass another id as fill=, such as -1."
            )
        image_files = Images(document["images"], folder)
    needed = check_sizes(source, image_files.paths, image_files.sizes, orient)
    count, finder = len(image_files.paths), finding.Finder()
    files, derivations, packed = [""] * count, [b""] * count, list[bytes]()
    owners, labels, crowds, boxes = array("q"), array("i"), array("b"), array("f")

    def add(entry: Entry) -> None:
        if (row := image_files.rows.get(as_id(entry["image_id"]))) is None or files[row]:
            raise ValueError(f"its image_id, {entry['image_id']!r}, is unknown or was used before.")
        segments, ids = entry["segments_info"], {0: fill}
        if not (path := finder.image(pngs, entry["file_name"])):
            raise ValueError(f"{pngs} lacks its file {entry['file_name']!r}.")

        def add_segment(segment: Entry) -> None:
            if (key := int(segment["id"])) in ids or not 0 < key < 2**24:
                raise ValueError("its id must be a color, and none that another segment has.")
            ids[key] = categories.label(segment["category_id"])
            if as_id(segment["category_id"]) not in background:
                boxes.extend(box_of(segment))
                owners.append(row)
                labels.append(ids[key])
                crowds.append(bool(as_id(segment.get("iscrowd") or 0)))
                packed.append(coco_segmentation.packed_segment(key, path))

        each_entry(segments, "segment", add_segment)
        files[row], derivations[row] = path, derived.segments(ids)

    with finding.reading(source):
        image_files.measure(orient)
        each_entry(document.get("annotations"), "annotation", add)
        if bare := [path for path, file in zip(image_files.paths, files, strict=True) if not file]:
            raise ValueError(f"it has no annotation for {finding.some(bare)}.")
    check_sizes(source, files, image_files.sizes, True)
    columns = {
        "bbox": np.asarray(boxes).reshape(-1, 4),
        "label": np.asarray(labels, np.int32),
        "iscrowd": np.asarray(crowds, bool),
        "masks": np.array(packed, object),
    }
    objects = grouped(count, owners, columns, None, np.array(image_files.sizes, np.int64))
    fields = {"bbox": Boxes("xyxy", rule="mask"), "label": PerBox(), "iscrowd": PerBox()}
    return Samples(
        Table(
            {"image": image_files.paths, "mask": files},
            objects=objects,
            derivations={"mask": derivations},
        ),
        {
            "image": Image(orient=needed),
            "mask": Mask(fill),
            "objects": fields | {"masks": InstanceMasks()},
        },
        categories.names,
        image_ids=image_files.ids,
        category_ids=categories.ids,
    )
