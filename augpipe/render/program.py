"""Encoding steps as a program for the fused kernel, and running it."""

import math
import struct
from collections.abc import Callable
from functools import cache, lru_cache
from importlib import import_module

import numpy as np

from augpipe.core import columns
from augpipe.core.buffers import Array, aligned
from augpipe.core.columns import Rows
from augpipe.core.dtypes import quantize
from augpipe.core.jit import loading
from augpipe.core.levels import Levels
from augpipe.core.matrix import keeps_axes
from augpipe.core.steps import ColorMatrix, Convert, Curve, Erase, Gain, Measured, Step, Warp
from augpipe.render import measures, records
from augpipe.render.opencv import recoloring
from augpipe.render.opencv.erasing import erase_fill
from augpipe.render.opencv.resample import LONGEST_SIDE
from augpipe.render.row_sources import RowSources
from augpipe.render.style import Style

_BYTES, _FLOAT32 = np.dtype(np.uint8), np.dtype(np.float32)
_WIDE = (_FLOAT32, np.dtype(np.uint16))
_NO_ENDS = ((-math.inf, math.inf),) * 2
_UNIT_RAMP = np.arange(256, dtype=np.float32).reshape(1, 256, 1) / 255
_NO_TABLES = np.frombuffer(b"", np.uint8)
_NO_BATCH, _NO_ROWS = _NO_TABLES.reshape(0, 0, 0, 0), RowSources(0, 0).table
_PACKERS = [struct.Struct(f"{count}d{8 * (records.LENGTH - count)}x").pack for count in range(17)]
_LARGEST = 2**29 - 1
_MAX_ERASED_REGIONS = 64


@cache
def _kernel(floats: bool = False) -> Callable[..., None]:
    with loading:
        run = import_module("augpipe.render.compiled.fused" + "_floats" * floats).run

    # Numba's dispatcher would work out the type of each argument, in every call.
    return next(iter(run.overloads.values())).entry_point


def within_reach(height: int | Array, width: int | Array) -> bool | Array:
    """Whether a size fits the kernel's 16.16 fixed-point coordinates and 32-bit offsets."""
    return (height <= LONGEST_SIDE) & (width <= LONGEST_SIDE) & (height * width <= _LARGEST)


def suits(style: Style, dtype: np.dtype, channels: int) -> bool:
    """Whether the fused kernel can read such pixels: bytes, or ids of up to four bytes."""
    if not style.fused:
        return False
    return (
        dtype == _BYTES and channels in (1, 3, 4)
        if style.smooth
        else dtype.itemsize * channels <= 4
    )


def suits_floats(style: Style, dtype: np.dtype, channels: int) -> bool:
    """Whether the second fused kernel can read them, which is for float32 and uint16."""
    return style.fused and style.smooth and dtype in _WIDE and channels <= 4


class Program:
    """The steps of one image or of a batch, for pixels that a fused kernel can read."""

    __slots__ = (
        "channels",
        "checked",
        "colors",
        "fill",
        "floats",
        "given",
        "levels",
        "parts",
        "style",
        "tables",
    )

    def __init__(self, style: Style, levels: Levels, channels: int) -> None:
        self.style, self.channels = style, channels
        self.given = self.levels = levels
        """The levels of the source, and of the result."""
        self.floats = style.smooth and levels.dtype != _BYTES
        """Whether it is for the kernel of float32 and uint16."""
        self.checked = False
        """Whether the source is known to lie in its value range."""
        self.colors = 3 if style.alpha and channels == 4 else channels
        self.fill = _fill_words(levels, channels, None)
        self.parts: list[bytes] = []
        self.tables = b""

    def add(self, step: Step, rows: Rows = 0) -> bool:
        """Append `step` for `rows`, or return False if the kernel cannot run it."""
        kind = type(step)
        if kind is Erase:
            return self._erase(step, rows)  # type: ignore[arg-type]
        if self.style.smooth and self.levels is not self.given:
            return False
        if isinstance(step, Warp):
            if self.style.smooth and not self._interpolates(step):
                return False
            if (near := within_reach(*step.size)) is not True and not columns.every(near):
                return False
            self.write(records.WARP, rows, *records.of_warp(step))
            return True
        writer = _WRITERS.get(kind)
        if self.floats:
            usable = self._in_range() and not self.levels.normalized and not _needs_table(step)
        else:
            usable = self.levels.span == 255
        return writer is not None and usable and writer(self, step, rows)

    def _in_range(self) -> bool:
        return self.levels.known and (self.checked or self.levels.saturates)

    def _interpolates(self, step: Warp) -> bool:
        """Whether the kernel has this interpolation. It has wider filters only for resizes."""
        if step.interpolation in ("linear", "nearest"):
            return True
        filtered = step.antialias and step.interpolation != "area" and step.border == "constant"
        return (
            filtered
            and (self.floats or self.levels.saturates)
            and columns.every(keeps_axes(step.matrix))
        )

    def write(self, operation: int, rows: Rows, *numbers: float | Array) -> None:
        if type(rows) is int:
            self.parts.append(_PACKERS[len(numbers) + 2](operation, rows, *numbers))
            return
        block = np.zeros((records.LENGTH, len(rows)))  # type: ignore[arg-type]
        for place, number in enumerate((operation, rows, *numbers)):
            if type(number) is np.ndarray or number:
                block[place] = number
        self.parts.append(block.T.tobytes())

    def finish(self, out: Array, rows: Rows = 0) -> None:
        if self.style.reformed and out.dtype == _BYTES and _gap(out):
            self.write(records.CONVERT, rows, 1, 1, 1, 1)
        self.write(records.END, rows)

    def run(self, source: Array, out: Array) -> None:
        """Render each image of `source`, such as the frames of a clip, by the same steps."""
        self.finish(out)
        program = np.frombuffer(b"".join(self.parts))
        if len(source) > 1:
            table = np.tile(program, (len(source), 1))
            table[:, records.ROW :: records.LENGTH] = np.arange(len(source))[:, None]
            program = table.ravel()
        self.call(source, out, program)

    def call(self, source: Array | RowSources, out: Array, program: Array) -> None:
        if self.floats:
            assert isinstance(source, np.ndarray)
            self._call_for_floats(source, out, program)
            return
        size, bfloat, planes, gap = out.itemsize, False, 1, 0
        if self.style.reformed:
            gap, bfloat = _gap(out), out.dtype.kind == "V"
            program = _with_narrow_fills(program, out.dtype, gap > 0) if size == 2 else program
            if gap:
                planes, out = out.shape[-1], out[..., :1]
        rows = _NO_ROWS
        if isinstance(source, RowSources):
            rows, source = source.table, _NO_BATCH
        elif not source.flags.c_contiguous and not _has_plain_rows(source):
            source = np.ascontiguousarray(source)
        _kernel()(
            source if source.dtype is _BYTES else source.view(_BYTES),
            rows,
            out if out.dtype is _BYTES else out.view(_BYTES),
            program,
            np.frombuffer(self.tables, _BYTES) if self.tables else _NO_TABLES,
            # The fields of a `records.PixelFormat`. A plain tuple is quicker to make.
            (self.colors if self.style.smooth else 0, self.fill[0], size, bfloat, planes, gap),
        )

    def _call_for_floats(self, source: Array, out: Array, program: Array) -> None:
        levels, reforms = self.given, out.dtype != self.levels.dtype or _gap(out)
        free = levels.saturates or levels.normalized or not self.style.colors
        ends = _NO_ENDS if free else levels.overshoots
        form = self.colors, source.itemsize, self.fill, levels.black, levels.span, *ends
        source = source if _has_plain_rows(source) else np.ascontiguousarray(source)
        plain = np.empty(out.shape, self.levels.dtype) if reforms else out
        _kernel(True)(source.view(_BYTES), plain.view(_BYTES), program, form)
        if reforms:
            rows = np.unique(program[records.ROW :: records.LENGTH]).astype(np.intp)
            out[rows] = plain[rows]

    def _gain(self, step: Gain, rows: Rows) -> bool:
        self.write(records.GAIN, rows, step.factor, step.bias)
        return True

    def _curve(self, step: Curve, rows: Rows) -> bool:
        if step.shortcut is not None:
            tables = step.shortcut(recoloring.ramp_of(_BYTES))
        else:
            params = step.params
            if type(rows) is not int:
                params = {
                    name: each.astype(np.float32)[:, None, None]
                    if columns.is_column(each)
                    else each
                    for name, each in params.items()
                }
            values = np.asarray(step.fn(_UNIT_RAMP.copy(), **params), np.float32)
            if values.shape[1:-1] != (256,) or (type(rows) is int and len(values) > 1):
                return False
            tables = quantize(values * 255, _BYTES)
        count, _, channels = tables.shape
        if channels not in (1, self.colors):
            return False
        starts = len(self.tables) + (np.arange(count) * 256 * channels if count > 1 else 0)
        self.tables += tables.swapaxes(1, 2).tobytes()
        self.write(records.TABLE, rows, starts, 256 * (channels > 1))
        return True

    def _matrix(self, step: ColorMatrix, rows: Rows) -> bool:
        if step.matrix.shape != (3, 3) or self.colors != 3:
            return False
        matrix = recoloring.with_offsets(step, 3)
        matrix[:, 3] *= 255
        self.write(records.MATRIX, rows, *matrix.ravel().tolist())
        return True

    def _measured(self, step: Measured, rows: Rows) -> bool:
        given = step.params
        if step.fn is measures.jitter and self.colors in (1, 3):
            numbers = given["brightness"], given["contrast"], given["saturation"], given["hue"]
            self.write(records.JITTER, rows, *numbers)
        elif step.fn is measures.contrast:
            self.write(records.CONTRAST, rows, given["factor"])
        elif step.fn is measures.auto_contrast and not given["cutoff"]:
            self.write(records.STRETCH, rows)
        elif step.fn is measures.equalize:
            self.write(records.EQUALIZE, rows)
        else:
            return False
        return True

    def _convert(self, step: Convert, rows: Rows) -> bool:
        if step.dtype != _FLOAT32:
            return False
        scales, offsets, _, after = recoloring.conversion(
            self.levels, step.dtype, step.mean, step.std, self.channels, self.style.alpha
        )
        self.levels = after._replace()  # It must not be `given`, even if it equals that.
        unused = (0,) * (4 - self.channels)
        self.write(records.CONVERT, rows, *scales, *unused, *offsets)
        return True

    def _erase(self, step: Erase, rows: Rows) -> bool:
        choice = step.fill if self.style.colors else None
        plain = (
            type(step.holes) is list
            and len(step.holes) <= _MAX_ERASED_REGIONS
            and step.depths is None
        )
        # A color leaves alpha alone, and needs pixels that are known to lie in their range.
        ranged = self._in_range() if self.floats else self.levels.is_full
        paintable = self.colors == self.channels and (ranged or self.levels.normalized)
        if not plain or not (choice is None or (type(choice) is tuple and paintable)):
            return False
        words = _fill_words(self.levels, self.channels, choice)
        for region in step.holes:
            self.write(records.ERASE, rows, *region, *words, self.levels.dtype != _BYTES)
        return True


class Ready:
    """A finished program for one image, which any number of threads may run repeatedly."""

    def __init__(self, program: Program, shape: tuple[int, ...]) -> None:
        program.write(records.END, 0)
        self.program, self.records = program, np.frombuffer(b"".join(program.parts))
        self.shape, self.dtype = (1, *shape), program.levels.dtype

    def run(self, pixels: Array, for_tensorflow: bool) -> Array:
        out = (aligned if for_tensorflow else np.empty)(self.shape, self.dtype)
        flat = pixels.ndim == 2
        self.program.call(pixels[None, ..., None] if flat else pixels[None], out, self.records)
        return out[0, ..., 0] if flat else out[0]


_WRITERS: dict[type, Callable[..., bool]] = {
    Gain: Program._gain,
    Curve: Program._curve,
    ColorMatrix: Program._matrix,
    Measured: Program._measured,
    Convert: Program._convert,
}


def _needs_table(step: Step) -> bool:
    if isinstance(step, Measured):
        return step.fn not in (measures.jitter, measures.contrast)
    return isinstance(step, Curve)


@lru_cache(256)
def _fill_words(levels: Levels, channels: int, choice: tuple[float, ...] | None) -> tuple[int, ...]:
    """The bytes of a pixel of fill, as four 32-bit words."""
    pixel = erase_fill(np.empty((0, channels)), choice, levels)
    assert pixel is not None
    return struct.unpack("4I", pixel.tobytes().ljust(16, b"\0"))


def _gap(out: Array) -> int:
    """The bytes from one plane to the next, or 0 if the channels lie side by side."""
    return 0 if out.shape[-1] == 1 or out.strides[-1] == out.itemsize else out.strides[-1]


def _with_narrow_fills(program: Array, dtype: np.dtype, planes: bool) -> Array:
    """`program`, with the float32 fills of its erased regions as the 16-bit `dtype`."""
    table = program.reshape(-1, records.LENGTH).copy()
    late = (table[:, records.OPERATION] == records.ERASE) & (table[:, records.ERASE_IS_FLOAT] != 0)
    words = slice(records.ERASE_WORDS, records.ERASE_IS_FLOAT)
    bits = table[late, words].astype(np.uint32).view(np.float32).astype(dtype).view(np.uint16)
    table[late, words] = bits if planes else np.tile(bits.view(np.uint32), 2)
    return table.ravel()


def _has_plain_rows(batch: Array) -> bool:
    """Whether each row is contiguous, as in a crop, and they follow each other within reach."""
    _, row, pixel, channel = batch.strides
    contiguous = channel == batch.itemsize and pixel == batch.shape[3] * channel
    return contiguous and batch.shape[2] * pixel <= row <= _LARGEST // batch.shape[1]
