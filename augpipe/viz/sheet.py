"""Laying captioned images out on one image."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import PIL.Image
import PIL.ImageDraw

from augpipe.viz.panels import font, lettered

_GAP, _SEAM, _LINE = 8, 2, 15
_MOST_LINES = 12
PAGE = 850
"""The width of a notebook's output on a laptop. Jupyter would shrink a wider sheet."""


class Tile(NamedTuple):
    """Panels side by side, over a title and notes in a lighter color."""

    panels: Sequence[PIL.Image.Image]
    title: str
    notes: Sequence[str] = ()

    @property
    def width(self) -> int:
        return sum(panel.width + _SEAM for panel in self.panels) - _SEAM


def sheet(groups: Sequence[Sequence[Tile]], least: int, room: int = PAGE) -> PIL.Image.Image:
    """Each group starts a row, and wraps at `room` pixels. Cells are at least `least` wide."""
    groups = [[part for tile in group for part in _split(tile)] for group in groups]
    cell = max(least, *(tile.width for group in groups for tile in group))
    longest = max(map(len, groups))
    fitting = max(1, (room - _GAP) // (cell + _GAP))
    columns = math.ceil(longest / math.ceil(longest / fitting))
    width, rows = columns * (cell + _GAP), []
    for number, group in enumerate(groups):
        if number and longest > columns:
            rows.append(PIL.Image.new("RGB", (width - _GAP, _SEAM), "#606060"))
        rows += [_row(group[at : at + columns], cell) for at in range(0, len(group), columns)]
    size = (width + _GAP, sum(row.height + _GAP for row in rows) + _GAP)
    image, top = PIL.Image.new("RGB", size, "white"), _GAP
    for row in rows:
        image.paste(row, (_GAP, top))
        top += row.height + _GAP
    return image


def _split(tile: Tile) -> list[Tile]:
    """A tile with more panels than fit the page becomes several."""
    most = max(1, (PAGE - 2 * _GAP) // (max(panel.width for panel in tile.panels) + _SEAM))
    first, *rest = (tile.panels[at : at + most] for at in range(0, len(tile.panels), most))
    return [tile._replace(panels=first), *(Tile(part, f"{tile.title}, continued") for part in rest)]


def _row(tiles: Sequence[Tile], cell: int) -> PIL.Image.Image:
    captions = [_caption(tile, cell) for tile in tiles]
    base = max(panel.height for tile in tiles for panel in tile.panels)
    size = (len(tiles) * (cell + _GAP), base + _SEAM + _LINE * max(map(len, captions)))
    row = PIL.Image.new("RGB", size, "white")
    pen = PIL.ImageDraw.Draw(row)
    for column, (tile, caption) in enumerate(zip(tiles, captions, strict=True)):
        left = column * (cell + _GAP)
        for number, (line, color) in enumerate(caption):
            pen.text((left, base + _SEAM + number * _LINE), line, color, font())
        for panel in tile.panels:
            row.paste(panel, (left, base - panel.height))
            left += panel.width + _SEAM
    return row


def _caption(tile: Tile, width: int) -> list[tuple[str, str]]:
    lines = [(line, "black") for line in _wrapped(tile.title, width)]
    lines += [(line, "#606060") for note in tile.notes for line in _wrapped(note, width)]
    return lines if len(lines) <= _MOST_LINES else [*lines[: _MOST_LINES - 1], ("...", "#606060")]


def _wrapped(text: str, width: int) -> Iterator[str]:
    rest = " ".join(lettered(text).split())
    while rest:
        end = min(len(rest), width // 3 + 1)
        while end > 1 and font().getlength(rest[:end]) > width:
            end -= 1
        if end < len(rest) and " " in rest[1 : end + 1]:
            end = rest.rindex(" ", 1, end + 1)
        yield rest[:end]
        rest = rest[end:].lstrip()
