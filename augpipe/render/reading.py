"""Reading only the region of a source that its first steps need, at the resolution they need."""

import math
import mmap
import sys
from itertools import takewhile

import numpy as np

from augpipe.codecs.source import Box, Shrunk, Sides, Source, whole
from augpipe.core import matrix as mx
from augpipe.core.buffers import Array, read_only
from augpipe.core.limits import limits
from augpipe.core.steps import Step, Warp
from augpipe.render import records, sampling
from augpipe.render.fusion import NONE, WarpChain, chains, read_warp
from augpipe.render.row_sources import RowSources
from augpipe.render.style import Style
from augpipe.render.volume import fusion

_NO_RESERVE = 0x4000 if sys.platform == "linux" else 0
_VOXELS_AROUND = 6


def read_for(source: Source, steps: list[Step], style: Style) -> tuple[Array, list[Step]]:
    """Pixels and steps that together give the same result as `steps` on the whole of `source`.

    The pixels keep the whole frame, so every rule of fusion holds as for an array. What the steps
    do not read is left blank, and takes no memory.
    """
    source, steps = source.absorb(steps)
    sides = full = source.shape[:-1]
    if isinstance(source, Shrunk):
        return read_only(source.pixels), _enlarging(steps, source.pixels.shape[:2], full)
    if len(source.shape) == 4:
        box = _block(steps, full)
    else:
        sides = source.sides_for(1)
        if style.smooth and sides != source.sides_for(math.inf):
            chain = _first_chain(steps, full, style)
            sides = source.sides_for(sampling.allowed_reduction(chain) if chain else 1)
        if sides != full:
            steps = _enlarging(steps, sides, full)
        box = _window(_first_chain(steps, sides, style), sides)
    read = [each.stop - each.start for each in box]
    what = f"reading {'x'.join(map(str, read))} pixels (crop first, to read less)"
    limits.check("decoded_pixels", math.prod(read), what)
    pixels = source.read(box, sides)
    return read_only(pixels if pixels.shape[:-1] == sides else _framed(pixels, box, sides)), steps


def jpeg_reduction(warps: list[Warp], sides: tuple[int, int]) -> int:
    """By how much the decoder may reduce a JPEG. A slight shrink is recognized without merging."""
    area = 1.0
    for step in warps:
        a, b, _, d, e, _, _, _, w = step.matrix
        area *= min(abs(a * e - b * d), 1) if w == 1 and mx.keeps_axes(step.matrix) else 0
    if area * (2 * sampling.LEFT_TO_FILTER) ** 2 > 1.01:
        return 1
    return sampling.jpeg_reduction(chains(sides, warps)[0])


def _first_chain(steps: list[Step], sides: Sides, style: Style) -> WarpChain | None:
    first = takewhile(lambda step: isinstance(step, Warp), steps if style.fused else steps[:1])
    warps = [step for step in first if isinstance(step, Warp)]
    return chains((sides[0], sides[1]), warps)[0] if warps else None


def _shrinkage(chain: WarpChain | None) -> tuple[float, float]:
    return sampling.shrinkage(chain, mx.inverse(chain.matrix), chain.size) if chain else (1, 1)


def _enlarging(steps: list[Step], sides: Sides, full: Sides) -> list[Step]:
    """`steps` after a resize from `sides` to `full`, which merges with the first resample."""
    matrix, size = mx.scaling(full[1] / sides[1], full[0] / sides[0]), (full[0], full[1])
    like, origin = Warp(matrix), "Decode"
    for number, step in enumerate(steps):
        if not isinstance(step, Warp):
            break
        if not mx.is_lossless(step.matrix):
            like = step
            if not number:
                matrix, size, origin = mx.product(step.matrix, matrix), step.size, step.origin
                steps = steps[1:]
            break
    first = Warp(
        matrix, size, interpolation=like.interpolation, border=like.border, antialias=like.antialias
    )
    first.origin = origin
    return [first, *steps]


def enlarge_records(table: Array, sources: RowSources, rows: Array) -> Array:
    """What `_enlarging` does to steps, for the records of the `rows` that are stored shrunk."""
    starts = table[:, records.ROW].searchsorted(np.arange(len(sources))).tolist()
    places, added = [], []
    for row in sources.frames.keys() & rows.tolist():
        full, sides, at = sources.frames[row], sources.sides(row), starts[row]
        matrix, size = mx.scaling(full[1] / sides[1], full[0] / sides[0]), (full[0], full[1])
        while (record := table[at].tolist())[records.OPERATION] == records.WARP:
            if not mx.is_lossless(own := read_warp(record, 0)[0]):
                break
            at += 1
        else:
            record, at = [records.WARP, row, *records.of_warp(Warp(matrix, size))], -1
        if at == starts[row]:
            table[at, records.WARP_MATRIX : records.WARP_HEIGHT] = mx.product(own, matrix)
        else:
            record[records.WARP_MATRIX : records.WARP_INTERPOLATION] = *matrix, *size
            places.append(starts[row])
            added.append(record)
    return np.insert(table, places, added, axis=0) if added else table


def _window(chain: WarpChain | None, sides: Sides) -> Box:
    if chain is None:
        return whole(sides)
    window, back = sampling.pixels_of(chain.window), mx.inverse(chain.matrix)
    if window[0] == window[2] or window[1] == window[3]:
        return whole((1, 1))
    shrink = max(_shrinkage(chain))
    near = sampling.needed(window, back, chain.size, 2 * shrink)
    inside = all(mine != edge for mine, edge in zip(near, window, strict=True))
    # A border that repeats the image may show any part of it, and is filtered whole.
    if (
        chain.border == NONE
        or not sampling.repeats(chain.border)
        or (inside and shrink <= sampling.FILTER_ABOVE)
    ):
        window = near
    return slice(window[1], window[3]), slice(window[0], window[2])


def _block(steps: list[Step], sides: Sides) -> Box:
    chain = fusion.merge(steps, sides)
    if not chain.moves:
        return whole(sides)
    low, high = fusion.reach(chain)
    margin = 0 if all(chain.lossless) else _VOXELS_AROUND * max(chain.shrink.max(), 1)
    starts = np.floor(low - margin).clip(0, np.subtract(sides, 1)).astype(int)
    stops = np.ceil(high + margin + 1).clip(starts + 1, sides).astype(int)
    return tuple(map(slice, starts.tolist(), stops.tolist()))


def _framed(pixels: Array, box: Box, sides: Sides) -> Array:
    """`pixels` at `box` in an array of zeros, whose untouched pages take no memory."""
    shape = (*sides, pixels.shape[-1])
    size = math.prod(shape) * pixels.itemsize
    if sys.platform == "win32":
        memory = mmap.mmap(-1, size)
    else:
        memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE | _NO_RESERVE)
    if hasattr(mmap, "MADV_NOHUGEPAGE"):
        memory.madvise(mmap.MADV_NOHUGEPAGE)
    by_columns = len(sides) == 3 and pixels.strides[0] < pixels.strides[2]
    frame: Array = np.ndarray(shape, pixels.dtype, memory, order="F" if by_columns else "C")
    frame[box] = pixels
    return frame
