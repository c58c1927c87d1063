"""A file beside a written dataset for what its format cannot hold, such as the class order."""

import json
from pathlib import Path
from typing import TypedDict

from augpipe.datasets.finding import Location, reading

NAME = "augpipe.json"


class Notes(TypedDict, total=False):
    classes: list[str]
    folders: list[str]
    """The folder of each class."""
    fill: int | None
    flip_pairs: list[list[int]]


def read(folder: Location) -> Notes:
    if not (path := Path(folder, NAME)).is_file():
        return {}
    with reading(path):
        found: Notes = json.loads(path.read_bytes())
    return found if isinstance(found, dict) else {}


def write(folder: Path, notes: Notes) -> None:
    (folder / NAME).write_text(json.dumps(notes, indent=1) + "\n")
