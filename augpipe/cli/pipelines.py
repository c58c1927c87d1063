"""The PIPELINE argument: a file or a recipe, and its targets fitted to a dataset."""

import argparse
import dataclasses
import importlib
import json
import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import augpipe as ap
from augpipe import recipes
from augpipe.core.frozen import arguments
from augpipe.core.limits import limits
from augpipe.datasets.finding import reading
from augpipe.saving import json_format
from augpipe.saving.yaml_format import read_yaml
from augpipe.targets.target import Target


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pipeline", metavar="PIPELINE", help="a YAML or JSON file, or a recipe")
    add_imports(parser)


def add_imports(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--import",
        dest="imports",
        action="append",
        default=[],
        metavar="MODULE",
        help="a module that defines transforms of your own; may be given several times",
    )


def load(args: argparse.Namespace) -> ap.Transform:
    if args.imports:
        sys.path.append(os.getcwd())
    for module in args.imports:
        importlib.import_module(module)
    if (file := Path(args.pipeline)).is_file():
        with reading(file):
            limits.check("json_bytes", file.stat().st_size, "the file's length")
            return _parsed(file.read_bytes(), file.suffix.lower())
    if args.pipeline not in recipes.__all__:
        raise ValueError(
            f"{args.pipeline} is neither a file nor a recipe. The recipes are "
            f"{', '.join(recipes.__all__)}.{json_format.suggestion(args.pipeline, recipes.__all__)}"
        )
    return getattr(recipes, args.pipeline)()


def _parsed(text: bytes, suffix: str) -> ap.Transform:
    if suffix in (".yaml", ".yml"):
        return ap.from_config(read_yaml(text))
    try:
        document = json.loads(text, object_pairs_hook=json_format.without_repeats)
    except ValueError:
        document = None  # from_json says what is wrong with it.
    typed = isinstance(document, list) or (isinstance(document, dict) and "transforms" in document)
    return ap.from_config(document) if typed else ap.from_json(text)


def fitted(aug: ap.Transform, targets: Mapping[str, object], is_recipe: bool) -> ap.Transform:
    """`aug` with a dataset's targets. Its own options for each kind, such as a fill, are kept."""
    own = targets_of(aug)

    def merged(node: Any) -> object:
        if isinstance(node, Mapping):
            return {key: merged(each) for key, each in node.items()}
        given = next((each for each in own if type(each) is type(node)), node)
        # The dataset decides the format of the coordinates.
        declared = arguments(node)
        layout = {name: value for name, value in declared.items() if name in ("format", "angle")}
        if not is_recipe and arguments(given).get("format") != layout.get("format"):
            raise ValueError(
                f"the pipeline declares {given}, but the dataset's format is {node.format!r}. "
                "Correct the pipeline's targets, or leave them out of its file."
            )
        # It also decides the options that default to None, if its reader has set them.
        for field in dataclasses.fields(node):
            if field.default is None and declared[field.name] is not None:
                layout[field.name] = declared[field.name]
        if is_recipe and declared.get("rule") == "mask":
            layout["rule"] = "mask"
        return dataclasses.replace(given, **layout)

    if isinstance(aug, ap.Compose):
        return dataclasses.replace(aug, targets=merged(targets))
    return ap.Compose([aug], merged(targets))


def targets_of(aug: ap.Transform) -> list[Target]:
    return list(_flat(aug.bound_pipeline.targets))


def _flat(targets: object) -> Iterator[Target]:
    if isinstance(targets, Target):
        yield targets
    elif isinstance(targets, Mapping | tuple):
        for each in targets.values() if isinstance(targets, Mapping) else targets:
            yield from _flat(each)
