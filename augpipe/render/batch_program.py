"""The program of a whole batch, in which some rows stop for a filter that the kernel lacks."""

from collections import defaultdict

import numpy as np

from augpipe.core.buffers import Array
from augpipe.core.columns import Rows
from augpipe.core.errors import located
from augpipe.core.levels import Levels
from augpipe.core.steps import Kernel, Step
from augpipe.render import records
from augpipe.render.opencv.filtering import run_kernel
from augpipe.render.program import Program
from augpipe.render.reading import enlarge_records
from augpipe.render.row_sources import RowSources
from augpipe.render.style import Style

_SIZE = [records.WARP_HEIGHT, records.WARP_WIDTH]


class BatchProgram(Program):
    """A row's records are split at each filter, and the next part reads the filter's result."""

    __slots__ = ("filters",)

    def __init__(self, style: Style, levels: Levels, channels: int) -> None:
        super().__init__(style, levels, channels)
        self.filters: dict[int, list[Kernel]] = defaultdict(list)

    def add(self, step: Step, rows: Rows = 0) -> bool:
        if type(step) is not Kernel or not self.levels.is_bytes:
            return Program.add(self, step, rows)
        if isinstance(rows, int):
            self.filters[rows].append(step)
        else:
            for row, own in zip(rows.tolist(), step.split_rows(len(rows)), strict=True):
                self.filters[row].append(own)
        self.write(records.END, rows)
        return True

    def run_rows(self, source: Array | RowSources, out: Array, rows: Array) -> None:
        """Render `rows` of the batch `source` into those of `out`."""
        self.finish(out, rows)
        table = np.frombuffer(b"".join(self.parts)).reshape(-1, records.LENGTH)
        owners = table[:, records.ROW].astype(np.intp)
        order = owners.argsort(kind="stable")
        table, owners = table.take(order, axis=0), owners[order]
        if isinstance(source, RowSources) and source.frames:
            table = enlarge_records(table, source, rows)
            owners = table[:, records.ROW].astype(np.intp)
        if len(rows) == len(source) and not self.filters:
            self.call(source, out, table.ravel())
            return
        straight = np.zeros(len(source), bool)
        straight[rows] = True
        stopping = [row for row in self.filters if straight[row]]
        straight[stopping] = False
        self.call(source, out, table[straight[owners]].ravel())
        table[:, records.ROW] = 0
        starts = owners.searchsorted(np.arange(len(source) + 1)).tolist()
        for row in stopping:
            own = table[starts[row] : starts[row + 1]]
            one = source.only(row) if isinstance(source, RowSources) else source[row : row + 1]
            self._run_with_filters(one, out[row : row + 1], own, self.filters[row])

    def _run_with_filters(
        self, source: Array | RowSources, out: Array, table: Array, steps: list
    ) -> None:
        operations, start = table[:, records.OPERATION].tolist(), 0
        alpha = self.colors < self.channels
        for step in steps:
            end = operations.index(records.END, start)
            if end > start or isinstance(source, RowSources):
                size = source.sides(0) if isinstance(source, RowSources) else source.shape[1:3]
                if warps := [at for at in range(start, end) if operations[at] == records.WARP]:
                    size = tuple(map(int, table[warps[-1], _SIZE].tolist()))
                result = np.empty((1, *size, self.channels), np.uint8)
                self.call(source, result, table[start : end + 1].ravel())
                source = result
            try:
                source, start = run_kernel(source[0], step, self.given, alpha, True)[None], end + 1
            except ValueError as error:
                raise located(error, self.style.name, step.origin) from error
        self.call(source, out, table[start:].ravel())
