"""Opening a dataset by what its path holds."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from augpipe.datasets import finding, layouts, notes, splits
from augpipe.datasets.finding import Location, some
from augpipe.datasets.formats import foreign
from augpipe.datasets.formats.coco import coco
from augpipe.datasets.formats.coco_panoptic import coco_panoptic
from augpipe.datasets.formats.csv import csv, splits_in
from augpipe.datasets.formats.dota import dota
from augpipe.datasets.formats.folders import folders, images, pairs
from augpipe.datasets.formats.labelme import labelme
from augpipe.datasets.formats.tfrecords import tfrecords
from augpipe.datasets.formats.voc import voc
from augpipe.datasets.formats.yolo import splits_of, yolo
from augpipe.datasets.layouts import Labels
from augpipe.datasets.samples import READERS as READERS
from augpipe.datasets.samples import Samples

READERS |= {
    reader.__name__: reader
    for reader in (
        images,
        folders,
        pairs,
        coco,
        coco_panoptic,
        voc,
        yolo,
        csv,
        labelme,
        dota,
        tfrecords,
    )
}


class Export(NamedTuple):
    """How to call a reader."""

    format: str
    places: tuple[str | list[str], ...]
    options: dict[str, object]

    def open(self, **options: object) -> Samples:
        return READERS[self.format](*self.places, **self.options | options)


def load(
    path: Location,
    split: str | None = None,
    *,
    format: str | None = None,
    images: Location | None = None,
    **options: object,
) -> Samples:
    """Read a dataset in any supported format, which is recognized from its files.

    Args:
        path: An export's folder, or its file of labels.
        split: A name such as "train" or "val".
        format: The name of a reader, such as "coco", for when two formats fit.
        images: The folder of images, for when it is not found.
        **options: Passed to the reader, as in `load("export/", "val", masks=True)`.
    """
    return recognize(path, split, format, images).open(**options)


def recognize(
    path: Location, split: str | None, format: str | None, images: Location | None
) -> Export:
    if format not in (None, *READERS):
        raise ValueError(f"format must be one of {', '.join(READERS)}. Got {format!r}.")
    if not os.path.exists(root := os.path.normpath(finding.absolute(path))):
        raise FileNotFoundError(f"there is no file or folder {os.fspath(path)}.")
    format = format or (
        "folders" if os.path.isdir(root) and notes.read(root).get("folders") else None
    )
    if os.path.isfile(root):
        labels = layouts.in_file(root, is_given=True)
        if not (labels or format):
            foreign.refuse(root)
            raise ValueError(f"{root} is in no format that is read. Give the dataset's folder.")
        found = [
            labels if labels and format in (None, labels.format) else Labels(str(format), root)
        ]
    elif format in ("folders", "images"):
        found = []
    else:
        found = [each for each in layouts.in_folder(root) if format in (None, each.format)]
    if not (found := _of_split(_preferred(found), root, split)):
        return _unlabeled(root, split, format, images)
    if all(each.format == "tfrecords" for each in found) and split in (
        None,
        _split(found[0], root, split),
    ):
        return Export("tfrecords", ([each.path for each in found],), {})
    if (
        not format
        and found[0].format == "csv"
        and os.path.isdir(root)
        and layouts.are_class_folders(root)
    ):
        found.append(Labels("folders", root))
    if len(found) > 1:
        both = some([f"{each.format} ({each.path})" for each in found])
        raise ValueError(f"{root} can be read as {both}. Give one of these paths, or format=.")
    return _export(found[0], root, split, images)


def split_names(path: Location, format: str | None) -> list[str]:
    """The splits of the export at `path`. It is empty if there are none to choose from."""
    root = os.path.normpath(finding.absolute(path))
    if os.path.isfile(root):
        found = list(filter(None, [layouts.in_file(root, is_given=True)]))
    else:
        found = [] if format in ("folders", "images") else layouts.in_folder(root)
    if not (found := _preferred([each for each in found if format in (None, each.format)])):
        inner = [e for e in finding.visible(root) if e.is_dir()] if os.path.isdir(root) else []
        if len(inner) == 1 and not splits.named(inner[0].name):
            return split_names(inner[0].path, format)
        names = [each.name for each in inner]
        return names if splits.are_splits(names) else []
    if yamls := [each.path for each in found if each.format == "yolo"]:
        return splits_of(yamls[0])
    if names := sorted({name for each in found if (name := _split(each, root, None))}):
        return names
    if found[0].format == "csv":
        return splits_in(found[0].path)
    names = [name for name in ("train", "val", "test") if _listing(name, root, found[0])]
    if "train" in names or not _listing("trainval", root, found[0]):
        return names
    return ["trainval", *(name for name in names if name != "val")]


def _preferred(found: list[Labels]) -> list[Labels]:
    """VOC and COCO ship labels for other tasks beside those for detection."""
    paths = {each.path for each in found}
    has_voc = any(each.format == "voc" for each in found)
    return [
        each
        for each in found
        if not (has_voc and each.path.endswith("SegmentationClass"))
        and (other := each.path.replace("person_keypoints_", "instances_"))
        and (other == each.path or other not in paths)
    ]


def _split(labels: Labels, root: str, wanted: str | None) -> str | None:
    """The split that their path names, spelled as `wanted` if it is that."""
    name = os.path.relpath(labels.path, os.path.dirname(root) if labels.path == root else root)
    own = splits.named(name)
    is_wanted = wanted and (
        (own and splits.are_same(own, wanted))
        or re.search(rf"(?<![^\W_]){re.escape(wanted)}(?![^\W_])", name)
    )
    return wanted if is_wanted else own


def _of_split(found: list[Labels], root: str, split: str | None) -> list[Labels]:
    """Labels whose path names no split may hold all of them."""
    named = {each: None if each.format == "yolo" else _split(each, root, split) for each in found}
    names = sorted(set(filter(None, named.values())))
    if split is None and len(names) > 1:
        raise ValueError(f"{root} has the splits {some(names)}. Pass one as split=.")
    if split is None:
        return found
    if split in names:
        return [each for each in found if named[each] == split or each.format == "yolo"]
    if names and None not in named.values():
        raise ValueError(f"{root} has labels for no split {split!r}. It has {some(names)}.")
    return [each for each in found if named[each] is None]


def _export(labels: Labels, root: str, split: str | None, images: Location | None) -> Export:
    format, path = labels.format, labels.path
    options: dict[str, object] = {}
    if (
        split is not None
        and format in ("yolo", "csv")
        and (format == "yolo" or _split(labels, root, split) != split)
    ):
        options["split"] = split
    elif split is not None and _split(labels, root, split) != split:
        options["split"] = _list_of(split, root, labels)
    if format == "yolo":
        return Export(format, (path,), options)
    if images is not None:
        folder = finding.folder(images)
    elif format == "pairs":
        folder = layouts.images_of_masks(path) or path
    else:
        home = os.path.dirname(root) if os.path.isfile(root) else root
        # The images often lie beside the folder of the labels.
        if re.match("annotation|label", os.path.basename(home), re.IGNORECASE):
            home = os.path.dirname(home)
        folder = layouts.images_of(labels, home)
    return Export(format, (folder, path) if format == "pairs" else (path, folder), options)


def _list_of(split: str, root: str, labels: Labels) -> str:
    if path := _listing(split, root, labels):
        return path
    raise ValueError(f"{root} has no split {split!r}. Leave it out, and use data.split(0.2).")


def _listing(split: str, root: str, labels: Labels) -> str | None:
    """The text file that names the images of `split`."""
    if labels.format in ("voc", "pairs", "labelme", "dota"):
        task = "Segmentation" if labels.format == "pairs" else "Main"
        homes, places = (Path(labels.path).parent, root), (f"ImageSets/{task}", "ImageSets", "")
        lists = (Path(home, place, f"{split}.txt") for home in homes for place in places)
        for path in filter(Path.is_file, (*lists, Path(split))):
            return os.fspath(path)
    return None


def _unlabeled(root: str, split: str | None, format: str | None, images: Location | None) -> Export:
    """Class folders or plain images, for when no label file was recognized."""
    if format not in (None, "folders", "images"):
        return _export(Labels(str(format), root), root, split, images)
    if images is not None:
        foreign.refuse(root)
        raise ValueError(f"{root} holds no labels that are recognized. Name a reader as format=.")
    inner = [entry for entry in finding.visible(root) if entry.is_dir()]
    names = [entry.name for entry in inner]
    if split is not None and len(inner) == 1 and not splits.named(names[0]) and names != [split]:
        return _unlabeled(inner[0].path, split, format, None)
    if split is not None:
        fits = [e for e in inner if e.name == split]
        fits = fits or [e for e in inner if splits.are_same(splits.named(e.name) or "", split)]
        if len(fits) != 1:
            raise ValueError(f"{root} has no split {split!r}. Its folders are: {some(names)}.")
        return recognize(fits[0].path, None, format, None)
    files = [entry.path for entry in finding.visible(root) if entry.is_file()]
    is_loose = any(path.lower().endswith(finding.IMAGES) for path in files)
    if format is None:
        # Labels in an unsupported format must raise an error, and not be silently ignored.
        for path in [path for path in files if path.lower().endswith((".json", ".xml"))][:10]:
            foreign.refuse(path)
        # An archive unpacks to one folder, which is not a class.
        if len(inner) == 1 and not is_loose and not layouts.is_class_folder(inner[0].path):
            return _unlabeled(inner[0].path, None, None, None)
    return Export(format or ("folders" if names and not is_loose else "images"), (root,), {})
