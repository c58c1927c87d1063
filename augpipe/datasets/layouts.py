"""Recognizing the labels in an export's folder, and the images that they are for."""

import mmap
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from augpipe.datasets import finding, splits
from augpipe.datasets.finding import some
from augpipe.datasets.formats import csv, dota, foreign, yolo_layout

_DEPTH, _PEEKED, _START = 3, 5, 65536
_MASKS = re.compile(r"(.*[-_ ])?masks?([-_ ].*)?|segmentation(class|s)?|gtfine", re.IGNORECASE)
_LABELS = re.compile(r"annotations?|labels?|labelstr|gt|ann_dir", re.IGNORECASE)
_IMAGES = re.compile(
    r"(.*[-_ ])?(images?|imgs?)([-_ ].*)?|imagestr|jpegimages|leftimg8bit", re.IGNORECASE
)
_YOLO_FILES = (".yaml", ".yml", ".names", ".data", "classes.txt")


class Labels(NamedTuple):
    format: str
    path: str
    """A file, a folder, or a pattern of shards."""
    example: str = ""
    """The name or the stem of one of its images."""


def in_file(path: str, is_given: bool = False) -> Labels | None:
    """If the user named the file, its extension decides, so that its reader reports any error."""
    name = path.lower()
    if name.endswith(".json"):
        is_coco = _search(path, rb'"(categories|annotations)"\s*:') and _search(
            path, rb'"images"\s*:'
        )
        if is_coco or is_given:
            format = "coco_panoptic" if _search(path, rb'"segments_info"') else "coco"
            example = _search(path, rb'(?s)"images"\s*:.*?"(?:file_name|coco_url)"\s*:\s*"(.*?)"')
            return Labels(format, path, example.encode().decode("raw_unicode_escape", "ignore"))
    elif name.endswith((".csv", ".tsv")):
        if (example := csv.first_image(path)) or is_given:
            return Labels("csv", path, example)
    elif re.search(foreign.RECORDS, name):
        return Labels("tfrecords", path)
    elif is_given and name.endswith(_YOLO_FILES):
        return Labels("yolo", path)
    return None


def in_folder(root: str) -> list[Labels]:
    """All labels in `root`, or up to three folders below it."""
    found: list[Labels] = []
    has_rows = False
    for folder, names in folders(root):
        files = [os.path.join(folder, name) for name in names]
        kinds = list(_of_each_image(folder, names))
        found += kinds
        has_rows = has_rows or _has_yolo_rows(files)
        if _has_yaml(files) or (folder == root and _has_names(root)):
            found.append(Labels("yolo", folder))
        if not any(each.format == "labelme" for each in kinds):
            found += filter(None, map(in_file, files))
        parts = Path(folder).parts[len(Path(root).parts) :]
        if _masks_start(parts) is not None and (_has_images(names) or splits.named(parts[-1])):
            found.append(Labels("pairs", folder))
    panoptic = tuple(each.path[:-5] for each in found if each.format == "coco_panoptic")
    found = [each for each in found if each.format != "pairs" or _are_masks(each.path, panoptic)]
    if has_rows and not found:
        return [Labels("yolo", root)]
    # The subfolders of a folder of labels are read with it.
    tops = {(each.format, each.path) for each in found if not _holds_splits(each.path)}
    return [
        each
        for each in found
        if not any((each.format, str(above)) in tops for above in Path(each.path).parents)
    ]


def folders(root: str, depth: int = _DEPTH) -> Iterator[tuple[str, list[str]]]:
    """Each folder with the names of its files."""
    entries = finding.visible(root) if os.access(root, os.R_OK) else []
    yield root, [entry.name for entry in entries if not entry.is_dir()]
    for entry in entries if depth else ():
        if entry.is_dir():
            yield from folders(entry.path, depth - 1)


def _of_each_image(folder: str, names: list[str]) -> Iterator[Labels]:
    marks = {
        ("voc", ".xml"): rb"(?i)<(\w+:)?annotation[\s/>]",
        ("labelme", ".json"): rb'"shapes"\s*:\s*\[',
        ("dota", ".txt"): dota.ROW,
    }
    for (format, ending), mark in marks.items():
        files = [name for name in names if name.lower().endswith(ending)]
        if format == "dota" and os.path.basename(folder).lower().startswith("labeltxt") and files:
            yield Labels(format, folder, files[0][: -len(ending)])
            continue
        for name in files[:_PEEKED]:
            if _search(os.path.join(folder, name), mark, _START):
                yield Labels(format, folder, name[: -len(ending)])
                break


def _search(path: str, pattern: bytes, within: int = 2**62) -> str:
    """The match or its last group, without reading a large file into memory."""
    with suppress(ValueError, OSError), open(path, "rb") as file:
        text = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        if match := re.compile(pattern).search(text, 0, within):
            return match[match.lastindex or 0].decode(errors="replace")
    return ""


def _has_yolo_rows(files: list[str]) -> bool:
    texts = [path for path in files if path.lower().endswith(".txt")]
    return any(_search(path, rb"\A\W*\d+( +[01]\.\d+){4}", _START) for path in texts[:_PEEKED])


def is_class_folder(path: str) -> bool:
    """Whether it holds images, and has a name unlike "images" or "train"."""
    name = os.path.basename(path)
    return _has_images(os.listdir(path)) and not (splits.named(name) or _IMAGES.fullmatch(name))


def are_class_folders(root: str) -> bool:
    inner = [entry for entry in finding.visible(root) if entry.is_dir()]
    return len(inner) > 1 and all(is_class_folder(entry.path) for entry in inner)


def _has_yaml(files: list[str]) -> bool:
    settings = (path for path in files if path.lower().endswith((".yaml", ".yml")))
    return any(_search(path, rb"(?m)^\W*(names|nc)\W*:") for path in settings)


def _has_names(root: str) -> bool:
    """Class folders may have a classes.txt too, but not a text file named like an image."""
    if not yolo_layout.names_file(root):
        return False
    texts = {Path(name).stem for name in finding.listed(root, (".txt",))}
    return any(texts & {Path(name).stem, Path(name).name} for name in finding.listed(root))


def _has_images(names: Iterable[str]) -> bool:
    return any(name.lower().endswith((*finding.IMAGES, *foreign.IMAGES, ".npy")) for name in names)


def _holds_splits(path: str) -> bool:
    inner = finding.visible(path) if os.path.isdir(path) else []
    return any(splits.is_split(entry.name) and entry.is_dir() for entry in inner)


def _masks_start(parts: tuple[str, ...]) -> int | None:
    fits = (
        at for at, part in enumerate(parts) if _MASKS.fullmatch(part) or _LABELS.fullmatch(part)
    )
    return max(fits, default=None)


def _are_masks(folder: str, panoptic: tuple[str, ...]) -> bool:
    """The classes "with_mask" and "without_mask" have no folder of images beside them."""
    inside = (name for _, names in folders(folder) for name in names)
    return folder not in panoptic and _has_images(inside) and bool(images_of_masks(folder))


def images_of_masks(folder: str) -> str | None:
    """The path that has "images" where this has "masks"."""
    parts = Path(folder).parts
    if (at := _masks_start(parts)) is None:
        return None
    for entry in finding.visible(os.path.join(*parts[:at])):
        is_partner = _IMAGES.fullmatch(entry.name) and not _MASKS.fullmatch(entry.name)
        path = os.path.join(entry.path, *parts[at + 1 :])
        if (
            is_partner
            and splits.named(entry.name) == splits.named(parts[at])
            and os.path.isdir(path)
        ):
            return path
    return None


def images_of(labels: Labels, root: str) -> str:
    """The folder under `root` that holds the example: of the same split, and else the nearest."""
    own = labels.path if os.path.isdir(labels.path) else os.path.dirname(labels.path)
    split, finder = splits.named(os.path.relpath(labels.path, root)), finding.Finder()
    name, ranked = labels.example.replace("\\/", "/"), dict[tuple[bool, bool, int], list[str]]()
    has_ending = name.lower().endswith(finding.IMAGES)
    for folder, names in folders(root) if name else ():
        parts = Path(folder).parts[len(Path(root).parts) :]
        if has_ending:
            holds: str | bool | None = finder.image(folder, name)
        else:
            holds = any(finding.stem(n) == name and _has_images([n]) for n in names)
        are_masks = (labels.format, labels.path) == ("coco_panoptic", f"{folder}.json") or any(
            _MASKS.fullmatch(part) or part == "SegmentationObject" for part in parts
        )
        if holds and not are_masks:
            theirs = splits.named("/".join(parts))
            distance = os.path.relpath(folder, own).split(os.sep).count("..")
            rank = (bool(theirs and split and theirs != split), theirs != split, distance)
            same = ranked.setdefault(rank, [])
            # A path with folders in it is found from each of them.
            if not (has_ending and any(finder.image(each, name) == holds for each in same)):
                same.append(folder)
    if not ranked:
        return own
    if len(best := ranked[min(ranked)]) > 1:
        raise ValueError(f"{labels.path} may be for {some(best)}. Pass the folder as images=.")
    return best[0]
