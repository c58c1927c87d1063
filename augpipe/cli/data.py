"""The DATA arguments: bare pictures, or a data set in one of the formats of `ap.datasets`."""

import argparse
import os
import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import augpipe as ap
from augpipe.cli import pipelines
from augpipe.core.target import ClipKind, ImageKind
from augpipe.datasets import Samples, finding
from augpipe.datasets.formats import foreign, yolo_layout
from augpipe.targets.target import Target
from augpipe.viz.report import counted
from augpipe.viz.sources import Feeder, Unread, unread

_POINTS = ("keypoints", "flip_pairs")
_FORMATS = {
    "images": ("pictures, or folders of them", ()),
    "folders": ("a folder with a folder for each class", ()),
    "pairs": ("a folder of pictures and one of masks", ("split", "suffix", "fill")),
    "coco": ("a JSON file and the folder of its pictures", ("masks", "polygons", *_POINTS)),
    "voc": ("a folder of XML files and one of pictures", ("split",)),
    "yolo": ("a dataset's YAML file or folder", ("split", "polygons", "oriented", *_POINTS)),
}
"""What each takes as DATA, and its options."""
_LAYOUTS = (("data.yaml",), ("annotations", "jpegimages"), ("images", "masks"))
_OPTIONS = sorted({option for _, options in _FORMATS.values() for option in options})


class Inputs(NamedTuple):
    aug: ap.Transform
    samples: list[Any]
    """What `show` and `check` take. No picture has been read yet."""
    paths: list[str]
    data: Samples | None
    """None for bare pictures."""


def configure(parser: argparse.ArgumentParser) -> None:
    pipelines.configure(parser)
    kinds = "; ".join(what for what, _ in _FORMATS.values())
    parser.add_argument("data", metavar="DATA", nargs="+", type=Path, help=f"one of: {kinds}")
    add = parser.add_argument_group("data sets").add_argument
    add("--format", choices=_FORMATS, help="how to read DATA (default: by what it holds)")
    add("--split", help="YOLO: train, val or test. VOC and pairs: a text file of names")
    add("--suffix", help="pairs: how the masks' names end")
    add("--masks", action="store_true", help="COCO: read the instance masks")
    add("--keypoints", action="store_true", help="COCO and YOLO: read the keypoints")
    add("--polygons", action="store_true", help="COCO and YOLO: read the polygons")
    add("--oriented", action="store_true", help="YOLO: read rows of four corners as rotated boxes")
    add("--fill", type=int, metavar="ID", help="pairs: the id that a mask's padding gets")
    add(
        "--flip-pairs",
        type=_pairs,
        metavar="PAIRS",
        help="COCO and YOLO: the keypoints that change places in a mirror, as 1-2,3-4, or none",
    )
    add("--classes", type=_names, metavar="NAMES", help="the classes by label, as cat,dog")


def _pairs(text: str) -> list[list[int]]:
    if not re.fullmatch(r"none|\d+-\d+(, ?\d+-\d+)*", text):
        raise argparse.ArgumentTypeError(f"expected rows such as 1-2,3-4, or none. Got {text!r}.")
    return [[int(first), int(second)] for first, second in re.findall(r"(\d+)-(\d+)", text)]


def _names(text: str) -> list[str]:
    return text.split(",")


def load(args: argparse.Namespace) -> Inputs:
    aug = pipelines.load(args)
    for path in args.data:
        finding.refuse_address(path)
        if not path.exists():
            raise ValueError(f"there is no file or folder {path}.")
    paths = args.data if args.format in ("images", "folders") else _arranged(args.data)
    format = args.format or _guessed(paths, aug)
    given = {name: getattr(args, name) for name in _OPTIONS}
    options = {name: each for name, each in given.items() if each is not None and each is not False}
    for name in options.keys() - _FORMATS[format][1]:
        takers = " and ".join(each for each, (_, known) in _FORMATS.items() if name in known)
        flag = name.replace("_", "-")
        raise ValueError(f"--{flag} is for {takers}, and DATA is read as --format {format}.")
    if format == "images":
        if args.classes:
            raise ValueError("--classes is for labelled datasets, and DATA is read as bare images.")
        for path in paths:
            if not (path.is_dir() and finding.images(os.fspath(path))):
                foreign.refuse(os.fspath(path))
        if not args.format:
            _mention_labels(paths[0])
        return _bare(aug, paths)
    if format in ("coco", "voc"):
        options["orient"] = _decoder(aug).orient
    data = getattr(ap.datasets, format)(*_places(format, paths), classes=args.classes, **options)
    classes = f" in {len(data.classes):,} classes" * (len(data.classes) > 1)
    print(f"Read {counted(len(data), 'picture')}{classes}, as --format {format}.")
    aug = pipelines.fitted(aug, data.targets, is_recipe=not os.path.isfile(args.pipeline))
    return Inputs(aug, unread(data), data.paths, data)


def _arranged(paths: list[Path]) -> list[Path]:
    """As a reader takes them, if they are the root of an export or stand in the other order."""
    if len(paths) == 1 and paths[0].is_dir():
        inside = {entry.name.lower(): Path(entry) for entry in finding.visible(os.fspath(paths[0]))}
        layout = next((each for each in _LAYOUTS if inside.keys() >= set(each)), None)
        return [inside[name] for name in layout] if layout else paths
    labels_last = paths[-1].suffix.lower() == ".json" or paths[-1].name == "Annotations"
    return paths[::-1] if len(paths) == 2 and labels_last else paths


def _guessed(paths: list[Path], aug: ap.Transform) -> str:
    first = paths[0]
    if not first.is_dir():
        by_ending = {".json": "coco"} | dict.fromkeys((".yaml", ".yml", ".names", ".data"), "yolo")
        is_list = first.name.lower() == "classes.txt"
        return "yolo" if is_list else by_ending.get(first.suffix.lower(), "images")
    if len(paths) == 1 and _is_yolo(os.fspath(first)):
        return "yolo"
    entries = finding.visible(os.fspath(first))
    if any(entry.name.lower().endswith(".xml") for entry in entries) and len(paths) == 2:
        return "voc"
    if len(paths) == 2 and any(word in paths[1].name.lower() for word in ("mask", "segmentation")):
        return "pairs"
    loose = any(entry.name.lower().endswith(finding.PICTURES) for entry in entries)
    # A pipeline that needs boxes or masks gets stand-ins, which only bare pictures have.
    fits = not any(
        each.has_place and not isinstance(each, ImageKind) for each in pipelines.targets_of(aug)
    )
    sorted_in = len(paths) == 1 and not loose and sum(entry.is_dir() for entry in entries) > 1
    return "folders" if sorted_in and fits else "images"


def _is_yolo(root: str) -> bool:
    """Class folders may have a classes.txt too, but not a text file named like an image."""
    if not yolo_layout.names_file(root):
        return False
    texts = {Path(name).stem for name in finding.listed(root, (".txt",))}
    return any(texts & {Path(name).stem, Path(name).name} for name in finding.listed(root))


def _mention_labels(place: Path) -> None:
    """Such files may also be a camera's or a scanner's, so they decide nothing."""
    entries = finding.visible(os.fspath(place)) if place.is_dir() else []
    endings = {Path(entry.name).suffix.lower() for entry in entries}
    if ".xml" in endings:
        print("The folder has .xml files. If they are VOC labels, add --format voc to read them.")
    elif ".json" in endings:
        print("The folder has a .json file. If it holds COCO labels, give it as DATA to read them.")


def _places(format: str, paths: list[Path]) -> list[Path]:
    """The paths for a reader. Given one of two, the pictures lie beside their labels."""
    count = 1 if format in ("folders", "yolo") else 2
    if len(paths) > count:
        raise ValueError(f"for --format {format}, DATA is {_FORMATS[format][0]}.")
    return [*paths, paths[0].parent if format == "coco" else paths[0]][:count]


def _decoder(aug: ap.Transform) -> ap.Decode:
    return next((each for each in aug.walk_tree() if isinstance(each, ap.Decode)), ap.Decode())


def _bare(aug: ap.Transform, places: list[Path]) -> Inputs:
    paths = [item.name for item in Feeder(ap.Decode()).items(places)]
    if all(_takes_file(each) for each in pipelines.targets_of(aug)):
        targets = aug.bound_pipeline.targets or ap.Image()
        return Inputs(aug, [_alone(targets, Path(path)) for path in paths], paths, None)
    print("The pictures have no labels, so the pipeline's other fields are stand-ins.")
    samples = [Unread(path, partial(_with_stand_ins, aug, Path(path))) for path in paths]
    return Inputs(aug, samples, paths, None)


def _takes_file(target: Target) -> bool:
    return (
        isinstance(target, ImageKind)
        and not isinstance(target, ClipKind)
        and target.size_ratio == 1
    )


def _alone(targets: Any, file: Path) -> Any:
    return _filled(targets, lambda target: file)


def _with_stand_ins(aug: ap.Transform, file: Path) -> Any:
    """Where fields differ in scale, the finest gets about the file's size."""
    picture = ap.read_image(file, orient=_decoder(aug).orient)
    scales = {1, *(each.size_ratio for each in pipelines.targets_of(aug))}
    unit = round(1 / min(scales))
    size = [max(int(side / max(scales) / unit), 1) * unit for side in picture.shape[:2]]

    def field(target: Target) -> Any:
        height, width = (round(side * target.size_ratio) for side in size)
        if isinstance(target, ClipKind) or not isinstance(target, ImageKind):
            return target.stand_in((height, width))
        return file if len(scales) == 1 else ap.Resize((height, width))(picture)

    return _filled(aug.bound_pipeline.targets, field)


def _filled(node: Any, field: Callable[[Target], Any]) -> Any:
    """A sample that mirrors the targets."""
    if isinstance(node, Mapping):
        return {key: _filled(each, field) for key, each in node.items()}
    if isinstance(node, tuple):
        return tuple(_filled(each, field) for each in node)
    return 0 if node is None else field(node)
