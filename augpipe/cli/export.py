"""Write augmented copies of a dataset, or convert it to another format.

With "none" as PIPELINE the images are copied untouched. All splits of an export are written, and
only the training split is augmented.
"""

import argparse
import os
import re
from pathlib import Path

import augpipe as ap
from augpipe.cli import data, pipelines
from augpipe.datasets import Samples, loading, output_folder, splits
from augpipe.datasets.augmenting import flat
from augpipe.datasets.samples import write_splits
from augpipe.datasets.table import Table
from augpipe.datasets.writing import WRITERS
from augpipe.viz.report import counted

_HELD_OUT = re.compile("minival|val|test|eval|evaluation|dev")


def configure(parser: argparse.ArgumentParser) -> None:
    data.configure(parser, format_flag="--from")
    add = parser.add_argument
    add("out", metavar="OUT", type=Path, help="a new or empty folder")
    add("--format", dest="to", choices=WRITERS, help="the format to write (default: that of DATA)")
    add("--copies", type=int, default=1, metavar="N", help="copies of each image (default: 1)")
    add("--seed", type=int, default=0, help="seed for the random values (default: 0)")
    add("--augment-val", action="store_true", help="augment validation and test images too")
    add("--no-orient", action="store_true", help="with none: ignore the EXIF orientation")
    add(
        "--without",
        action="append",
        default=[],
        metavar="FIELD",
        help="a field to leave out, such as difficult; may be given several times",
    )


def run(args: argparse.Namespace) -> None:
    output_folder.check_empty(args.out)
    converts = args.pipeline == "none"
    given = ap.Decode(orient=not args.no_orient) if converts else pipelines.load(args)
    names = [args.split]
    if args.split is None and len(args.data) == 1 and args.data[0].exists():
        names = loading.split_names(args.data[0], args.format) or names
    orders: dict[str, tuple[Samples, ap.Transform | None, int]] = {}
    for split in names:
        own = argparse.Namespace(**vars(args) | {"split": split})
        if len(args.data) == 1 and (split or args.to == "folders") and args.data[0].is_dir():
            own.format = loading.recognize(args.data[0], split, args.format, None).format
        inputs = data.load(own, given)
        samples = inputs.data or Samples(
            Table({"image": list(map(os.path.abspath, inputs.paths))}), {"image": ap.Image()}, []
        )
        _leave_out(samples, args.without)
        if (name := _name_of(split)) in orders:
            raise ValueError(f"two splits would be named {name!r}. Choose one with --split.")
        if converts:
            orders[name] = samples, None, args.copies
        elif _is_held_out(name, args.data[0]) and not args.augment_val:
            print(f"{name or args.data[0]} is copied as it is. To augment it, pass --augment-val.")
            orders[name] = samples, None, 1
        else:
            is_recipe = not os.path.isfile(args.pipeline)
            orders[name] = samples, pipelines.fitted(given, samples.targets, is_recipe), args.copies
    if (format := args.to or inputs.format.replace("images", "folders")) not in WRITERS:
        raise ValueError(
            f"{format} cannot be written. Pass --format with one of {', '.join(WRITERS)}."
        )
    for name, written in write_splits(orders, args.out, format, args.seed).items():
        fields = [each.rpartition("/")[2] for each in flat(orders[name][0].targets)]
        where = f"{args.out}" + f", split {name}" * bool(name)
        print(f"Wrote {counted(len(written), 'image')} to {where}: {', '.join(fields)}.")


def _is_held_out(split: str, place: Path) -> bool:
    """True for the folder "val" or the file "instances_val2017.json", but not for "test_run"."""
    own = place.name if place.is_file() or splits.is_split(place.name) else ""
    return bool(_HELD_OUT.fullmatch(splits.named(split or own) or ""))


def _name_of(split: str | None) -> str:
    """Gives "val" for "Validation", and for a file of names such as "lists/val.txt" too."""
    if split is None:
        return ""
    name = Path(split).stem if os.path.isfile(split) else split
    usual = (each for each in ("train", "val", "test") if splits.are_same(each, name))
    return next(usual, None) or output_folder.safe(name)


def _leave_out(samples: Samples, names: list[str]) -> None:
    targets, objects = samples.targets, samples.targets.get("objects", {})
    for name in names:
        if name == "image" or (name not in targets and name not in objects):
            raise ValueError(
                f"--without: DATA has no labels {name!r}. It has {[*targets, *objects]}."
            )
        del (targets if name in targets else objects)[name]
    boxes = objects.get("bbox")
    if getattr(boxes, "rule", None) == "mask" and not objects.keys() & {"masks", "polygons"}:
        objects["bbox"] = boxes.with_arguments(rule="corners")
