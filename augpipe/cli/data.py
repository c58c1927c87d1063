"""The DATA arguments: bare images, or a dataset in one of the formats of `ap.datasets`."""

import argparse
import inspect
import os
import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import augpipe as ap
from augpipe.cli import pipelines
from augpipe.core.target import ClipKind, ImageKind
from augpipe.datasets import Samples, finding, layouts
from augpipe.datasets.formats import foreign
from augpipe.datasets.loading import READERS, Export, recognize
from augpipe.targets.target import Target
from augpipe.viz.report import counted
from augpipe.viz.sources import Feeder, Unread, unread

_OPTIONS = ("suffix", "fill", "masks", "keypoints", "polygons", "oriented", "flip_pairs", "classes")


class Inputs(NamedTuple):
    aug: ap.Transform
    samples: list[Any]
    """What `show` and `check` take. No image has been read yet."""
    paths: list[str]
    data: Samples | None
    """None for bare images."""
    format: str = "images"


def configure(parser: argparse.ArgumentParser, format_flag: str = "--format") -> None:
    pipelines.configure(parser)
    what = "images, a dataset's folder, its file of labels, or its labels and its images"
    parser.add_argument("data", metavar="DATA", nargs="+", type=Path, help=what)
    add = parser.add_argument_group("datasets").add_argument
    parser.set_defaults(format_flag=format_flag)
    add(
        format_flag,
        dest="format",
        choices=READERS,
        help="the format of DATA (default: detected from its files)",
    )
    add("--split", help="train, val or test, or a text file of names")
    add("--suffix", help="pairs: how the masks' names end")
    add("--masks", action="store_true", help="COCO and LabelMe: read the instance masks")
    add("--keypoints", action="store_true", help="COCO and YOLO: read the keypoints")
    add("--polygons", action="store_true", help="COCO, YOLO, LabelMe: read the polygons")
    add("--oriented", action="store_true", help="COCO and YOLO: read rotated boxes")
    add("--no-crowds", action="store_true", help="COCO: leave out the crowds")
    add("--no-difficult", action="store_true", help="VOC and DOTA: leave out difficult objects")
    add("--fill", type=int, metavar="ID", help="pairs: the id that a mask's padding gets")
    add(
        "--flip-pairs",
        type=_pairs,
        metavar="PAIRS",
        help="COCO and YOLO: the keypoints that swap in a flip, as 1-2,3-4, or none",
    )
    add("--classes", type=_names, metavar="NAMES", help="class names in label order, as cat,dog")


def _pairs(text: str) -> list[list[int]]:
    if not re.fullmatch(r"none|\d+-\d+(, ?\d+-\d+)*", text):
        raise argparse.ArgumentTypeError(f"expected pairs such as 1-2,3-4, or none. Got {text!r}.")
    return [[int(first), int(second)] for first, second in re.findall(r"(\d+)-(\d+)", text)]


def _names(text: str) -> list[str]:
    return text.split(",")


def load(args: argparse.Namespace, aug: ap.Transform | None = None) -> Inputs:
    aug = pipelines.load(args) if aug is None else aug
    for path in args.data:
        finding.refuse_address(path)
        if not path.exists():
            raise ValueError(f"there is no file or folder {path}.")
    export = _recognized(args, aug)
    format = export.format if export else "images"
    given = {name: getattr(args, name) for name in _OPTIONS}
    options = {name: each for name, each in given.items() if each is not None and each is not False}
    options |= {name: False for name in ("crowds", "difficult") if getattr(args, f"no_{name}")}
    read_as = f"{args.format_flag} {format}"
    for name in options:
        if not _takes(format, name):
            takers = ", ".join(each for each in READERS if _takes(each, name))
            flag = "no-" * (options[name] is False) + name.replace("_", "-")
            raise ValueError(f"--{flag} is for {takers}, and DATA is read as {read_as}.")
    if export is None or format == "images":
        places = [Path(str(each)) for each in export.places] if export else args.data
        for path in places:
            if not (path.is_dir() and finding.images(os.fspath(path))):
                foreign.refuse(os.fspath(path))
        return _bare(aug, places)
    if _takes(format, "orient"):
        options["orient"] = _decoder(aug).orient
    data = export.open(**options)
    classes = f" in {len(data.classes):,} classes" * (len(data.classes) > 1)
    print(f"Read {counted(len(data), 'image')}{classes}, as {read_as}.")
    aug = pipelines.fitted(aug, data.targets, is_recipe=not os.path.isfile(args.pipeline))
    return Inputs(aug, unread(data), data.paths, data, format)


def _takes(format: str, option: str) -> bool:
    parameter = inspect.signature(READERS[format]).parameters.get(option)
    return parameter is not None and parameter.kind is parameter.KEYWORD_ONLY


def _recognized(args: argparse.Namespace, aug: ap.Transform) -> Export | None:
    """None for a list of images and folders."""
    paths, format = list(map(os.fspath, args.data)), args.format
    if len(paths) == 1 and not paths[0].lower().endswith(finding.IMAGES):
        export = recognize(paths[0], args.split, format, None)
        if export.format != "folders" or format:
            return export
        # A pipeline that needs boxes or masks gets placeholders, which only bare images have.
        fits = all(isinstance(e, ImageKind) or not e.has_place for e in pipelines.targets_of(aug))
        classes = sum(entry.is_dir() for entry in finding.visible(str(export.places[0])))
        return export if fits and classes > 1 else export._replace(format="images")
    if len(paths) == 2 and format not in ("images", "folders", "yolo", "tfrecords"):
        has_masks = re.search("mask|segmentation", args.data[1].name.lower())
        if format == "pairs" or (not format and has_masks and all(map(os.path.isdir, paths))):
            return Export("pairs", tuple(paths), {"split": args.split})
        for labels, images in (paths, paths[::-1]):
            if (
                layouts.in_folder(labels)
                if os.path.isdir(labels)
                else layouts.in_file(labels, True)
            ):
                return recognize(labels, args.split, format, images)
    if format not in (None, "images"):
        raise ValueError(f"for --format {format}, give the dataset's folder or its labels as DATA.")
    if args.split:
        raise ValueError("--split is for datasets, and DATA is read as --format images.")
    return None


def _decoder(aug: ap.Transform) -> ap.Decode:
    return next((each for each in aug.walk_tree() if isinstance(each, ap.Decode)), ap.Decode())


def _bare(aug: ap.Transform, places: list[Path]) -> Inputs:
    paths = [item.name for item in Feeder(ap.Decode()).items(places)]
    if all(_takes_file(each) for each in pipelines.targets_of(aug)):
        targets = aug.bound_pipeline.targets or ap.Image()
        return Inputs(aug, [_alone(targets, Path(path)) for path in paths], paths, None)
    print("The images have no labels, so the pipeline's other fields are placeholders.")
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
    image = ap.read_image(file, orient=_decoder(aug).orient)
    scales = {1, *(each.size_ratio for each in pipelines.targets_of(aug))}
    unit = round(1 / min(scales))
    size = [max(int(side / max(scales) / unit), 1) * unit for side in image.shape[:2]]

    def field(target: Target) -> Any:
        height, width = (round(side * target.size_ratio) for side in size)
        if isinstance(target, ClipKind) or not isinstance(target, ImageKind):
            return target.stand_in((height, width))
        return file if len(scales) == 1 else ap.Resize((height, width))(image)

    return _filled(aug.bound_pipeline.targets, field)


def _filled(node: Any, field: Callable[[Target], Any]) -> Any:
    """A sample that mirrors the targets."""
    if isinstance(node, Mapping):
        return {key: _filled(each, field) for key, each in node.items()}
    if isinstance(node, tuple):
        return tuple(_filled(each, field) for each in node)
    return 0 if node is None else field(node)
