"""One pixel field of a whole batch, and the pending steps of its rows."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from augpipe.core.buffers import Array, read_only
from augpipe.core.columns import Rows
from augpipe.core.errors import located
from augpipe.core.levels import Levels
from augpipe.core.steps import Convert, Step
from augpipe.render.batch_program import BatchProgram
from augpipe.render.program import suits, suits_floats, within_reach
from augpipe.render.raster import Raster
from augpipe.render.style import Style


class ImageBatch:
    """Rows that have a `Raster` each, as files and single samples do."""

    __slots__ = ("count", "rasters")

    def __init__(self, rasters: list[Raster]) -> None:
        self.rasters: Any = rasters
        self.count = len(rasters)

    def push(self, step: Step, rows: Rows) -> None:
        if isinstance(rows, int):
            self.rasters[rows].pending.append(step)
        else:
            for row, own in _by_row(step, rows).items():
                self.rasters[row].pending.append(own)

    def raster(self, row: int) -> Raster:
        return self.rasters[row]

    def check_range(self, name: str, origin: str) -> None:
        """Refuse an image that is clearly outside its value range, which `origin` needs."""
        for row in range(self.count):
            try:
                self.raster(row).check_range()
            except ValueError as error:
                raise located(error, name, origin, row) from error

    def render(self, out: Array) -> None:
        """Finish every row, into its place in `out`."""
        for row in range(self.count):
            self.rasters[row].render(out[row])
            self.rasters[row] = None  # A decoded photo can be far larger than its output.

    def settled(self, extent: tuple[int, ...], rows: Sequence[int]) -> "ImageBatch":
        """The same images, all of `extent`, rendered before `take(rows)` if one call can do it."""
        return self

    def take(self, rows: Sequence[int]) -> "ImageBatch":
        """Independent copies of `rows`. Pending steps run first, so that they run only once."""
        return ImageBatch([self.raster(row).copy() for row in rows])


@dataclass
class _Shared:
    """A step that was drawn for several rows at once."""

    order: int
    step: Step
    rows: Array

    @cached_property
    def by_row(self) -> dict[int, Step]:
        return _by_row(self.step, self.rows)


class ProgramBatch(ImageBatch):
    """A batch whose rows share one program, and so one call of the fused kernel.

    A row gets its own `Raster` if it draws a step that the program cannot hold, or if its pixels
    are asked for. That runs the same records, so the result is identical either way.
    """

    __slots__ = ("levels", "own", "program", "pushed", "shared", "style")

    def __init__(self, style: Style, count: int, levels: Levels, channels: int) -> None:
        self.style, self.count, self.levels = style, count, levels
        self.rasters = {}
        self.program = BatchProgram(style, levels, channels)
        self.pushed = 0
        self.shared: list[_Shared] = []
        self.own: dict[int, list[tuple[int, Step]]] = defaultdict(list)
        """The steps that were drawn for one row, each with its position among all steps."""

    def push(self, step: Step, rows: Rows) -> None:
        self.pushed += 1
        if isinstance(rows, int):
            if rows not in self.rasters and self._written(step, rows):
                self.own[rows].append((self.pushed, step))
            else:
                self.raster(rows).pending.append(step)
            return
        if not self._written(step, rows):
            for row in rows.tolist():
                self.raster(row)
        self.shared.append(shared := _Shared(self.pushed, step, rows))
        if self.rasters:
            for row in shared.by_row.keys() & self.rasters.keys():
                self.rasters[row].pending.append(shared.by_row[row])

    def raster(self, row: int) -> Raster:
        if row not in self.rasters:
            steps = [(each.order, own) for each in self.shared if (own := each.by_row.get(row))]
            steps += self.own.pop(row, ())
            self.rasters[row] = self._unrendered(row)
            self.rasters[row].pending += [
                step for _, step in sorted(steps, key=lambda pair: pair[0])
            ]
        return self.rasters[row]

    def render(self, out: Array) -> None:
        rows = np.arange(self.count)
        if self.rasters:
            rows = np.delete(rows, list(self.rasters))
        if len(rows):
            self._render_together(out, rows)
        while self.rasters:
            row, raster = self.rasters.popitem()
            raster.render(out[row])

    def _unrendered(self, row: int) -> Raster:
        """A row before any step."""
        raise NotImplementedError

    def _render_together(self, out: Array, rows: Array) -> None:
        raise NotImplementedError

    def _written(self, step: Step, rows: Rows) -> bool:
        if len(self.rasters) == self.count:
            return False
        if type(step) is Convert and (isinstance(rows, int) or len(rows) < self.count):
            return False  # The rows of one program have one dtype.
        try:
            return self.program.add(step, rows)
        except ValueError as error:
            raise located(error, self.style.name, step.origin) from error


class DenseBatch(ProgramBatch):
    """The rows of one array."""

    __slots__ = ("pixels",)

    def __init__(self, style: Style, pixels: Array, levels: Levels) -> None:
        super().__init__(style, len(pixels), levels, pixels.shape[-1])
        self.pixels = pixels

    def _unrendered(self, row: int) -> Raster:
        raster = Raster(self.style, self.pixels[row], self.levels)
        raster.checked = self.program.checked
        return raster

    def check_range(self, name: str, origin: str) -> None:
        try:
            self.levels.check(self.pixels)
        except ValueError:
            super().check_range(name, origin)
        self.program.checked = True

    def _render_together(self, out: Array, rows: Array) -> None:
        if self.program.floats and not self.pushed:
            out[...] = self.pixels  # A copy is not worth compiling for.
        else:
            self.program.run_rows(self.pixels, out, rows)

    def settled(self, extent: tuple[int, ...], rows: Sequence[int]) -> ImageBatch:
        if self.rasters or not self.pushed:
            return self
        out = np.empty((self.count, *extent, self.pixels.shape[3]), self.program.levels.dtype)
        self.render(out)
        if self.program.levels.dtype != self.levels.dtype:
            return ImageBatch(
                [Raster(self.style, row, self.program.levels) for row in read_only(out)]
            )
        return self._like(read_only(out), self.program.levels)

    def take(self, rows: Sequence[int]) -> ImageBatch:
        if self.rasters or self.pushed or rows != range(self.count):
            return super().take(rows)
        return self._like(self.pixels, self.levels)

    def _like(self, pixels: Array, levels: Levels) -> "DenseBatch":
        twin = DenseBatch(self.style, pixels, levels)
        twin.program.checked = self.program.checked and not levels.normalized
        return twin


def of_batch(style: Style, pixels: Array, levels: Levels) -> ImageBatch:
    """The rows of the read-only array `pixels`."""
    if len(pixels) == 1:
        return ImageBatch([Raster(style, pixels[0], levels)])
    still = pixels.ndim == 4 and within_reach(*pixels.shape[1:3])
    given = style, pixels.dtype, pixels.shape[-1]
    if still and (suits(*given) or suits_floats(*given)):
        return DenseBatch(style, pixels, levels)
    return ImageBatch([Raster(style, row, levels) for row in pixels])


def _by_row(step: Step, rows: Array) -> dict[int, Step]:
    return dict(zip(rows.tolist(), step.split_rows(len(rows)), strict=True))
