"""The rows of the migration tables, and what their augpipe column builds."""

import re
from typing import NamedTuple

import cv2
import numpy as np

import augpipe as ap
from tests.images import ROOT, read_photo

PHOTO = read_photo(size=(260, 300))


class Row(NamedTuple):
    page: str
    theirs: str
    ours: str


def _rows():
    for page in sorted((ROOT / "docs" / "migration").glob("*.md")):
        answers = False
        for line in page.read_text(encoding="utf-8").splitlines():
            cells = [cell.strip() for cell in line.split("|")[1:-1]]
            if not cells or cells[1] == "augpipe":
                answers = bool(cells)
            elif answers and cells[1] != "---":
                yield Row(page.stem, *cells[:2])


ROWS = list(_rows())


def code_in(cell):
    return re.findall("`(.+?)`", cell)


def built(text):
    return eval(text, {**vars(ap), "np": np, "cv2": cv2, "photo": PHOTO})
