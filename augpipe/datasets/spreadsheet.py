"""CSV files as spreadsheets save them: with any separator and decimal mark, and under a title."""

import csv
import itertools
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from augpipe.core.buffers import Array
from augpipe.datasets import finding

Row = tuple[int, list[str]]
"""The number of its line, and its cells."""

_SEPARATORS = "\t;|,"
"""The comma is last, since it also appears in numbers and in text."""
_SURVEYED = 200
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*")
"""1,234 is a little over one in some countries, and over a thousand in others."""
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(\d*|[1-9]\d{{0,2}}([{other}\s'\u2019]\d{{3}})+)([{mark}]\d*)?([eE][-+]?\d+)?"
    )
    for mark, other in (".,", ",.")
}


class Sheet:
    def __init__(self, path: str) -> None:
        self.path = path
        self._mark: str | None = None
        with finding.reading(path), open(path, encoding="utf-8-sig", newline="") as file:
            start = list(itertools.islice(file, _SURVEYED))
            if any("\0" in line for line in start):
                raise UnicodeError("it holds zero bytes")
        with finding.reading(path, csv.Error):
            self.separator = max(_SEPARATORS, key=lambda each: _regular_rows(start, each))

    def rows(self) -> Iterator[Row]:
        """The rows that are not blank."""
        with open(self.path, encoding="utf-8-sig", newline="") as file:
            reader = csv.reader(file, delimiter=self.separator, skipinitialspace=True)
            line = 1
            with finding.reading(self.path, csv.Error):
                for row in reader:
                    if any(cells := [cell.strip() for cell in row]):
                        yield line, cells
                    line = reader.line_num + 1

    def numbers(self, rows: Sequence[Row]) -> Array:
        """The cells of `rows`, which all have one decimal mark, as float64."""
        cells = (cell for _, row in rows for cell in row if not _GROUPED.fullmatch(cell))
        marks = (found[-1] for cell in cells if (found := re.findall("[.,]", cell)))
        mark = self._mark = self._mark or next(marks, None)
        values = (self._number(cell, mark, line) for line, row in rows for cell in row)
        return np.fromiter(values, float)

    def _number(self, cell: str, mark: str | None, line: int) -> float:
        if cell.isdecimal() and len(cell) < 20:
            return float(cell)
        if not mark and _GROUPED.fullmatch(cell) and (self.separator != "," or "," in cell):
            raise ValueError(
                f"{self.path}, line {line}: {cell!r} may have decimals or a separator of "
                "thousands. Save the numbers without that separator, or with four decimals."
            )
        mark, text = mark or ".", cell.replace("\u2212", "-")
        if _NUMBER[mark].fullmatch(text) and re.match(r"\D*\d", text.lower().partition("e")[0]):
            value = float(re.sub(rf"[^-+\deE{mark}]", "", text).replace(",", "."))
            if math.fabs(value) < 1e30:
                return value
        raise ValueError(
            f"{self.path}, line {line}: expected a number such as 12 or 12{mark}5, got {cell!r}."
        )


def _regular_rows(lines: Iterable[str], separator: str) -> int:
    """How many rows have the most usual number of cells."""
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)
