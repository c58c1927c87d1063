"""What `voxels.resample` does, in one compiled call that has released the GIL."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import as_strided

from augpipe.core.buffers import Array
from augpipe.core.jit import compiled, loading
from augpipe.render.opencv.resample import BORDERS
from augpipe.render.volume import voxels
from augpipe.render.volume.voxels import TILE, Column, Stage

# Sums of multiples of this are exact, so the order of the axes does not change a position.
_GRAIN = 2.0**-36


def resample(
    pixels: Array, stages: Sequence[Stage], fill: Array, nearest: bool, out: Array
) -> None:
    """Fill `out`, which is in C order. `pixels` may have any strides, and is not copied."""
    sign = 1 << 8 * pixels.itemsize - 1 if pixels.dtype.kind == "i" and not nearest else 0
    dtype = pixels.dtype if pixels.dtype.kind == "f" and not nearest else f"u{pixels.itemsize}"
    pixels, fill, out = (each.view(dtype) for each in (pixels, fill, out))
    source, start, strides = _flat(pixels)
    table, shifts = _tabulated(stages)
    order, ahead = _order(stages, strides)
    table[0, :12] = table[0, :12].reshape(3, 4)[:, [*order, 3]].ravel()
    steps = np.cumprod([out.itemsize, *out.shape[:0:-1]])[:0:-1]
    output = *(out.shape[axis] for axis in order), *steps[order]
    layout = np.array([*pixels.shape, *strides, *output, start, len(stages), sign, ahead], np.int64)
    tile = np.empty(len(fill) * TILE * TILE, dtype)
    _kernel(out.dtype.name, nearest)(source, layout, table, shifts, fill, tile, out.reshape(-1))


def _flat(pixels: Array) -> tuple[Array, int, list[int]]:
    """All the memory that `pixels` spans, where in it the first voxel is, and the strides."""
    size = pixels.itemsize
    if not pixels.flags.aligned or any(stride % size for stride in pixels.strides):
        pixels = pixels.copy()
    strides = [stride * (n > 1) for stride, n in zip(pixels.strides, pixels.shape, strict=True)]
    spans = [stride * (side - 1) for stride, side in zip(strides, pixels.shape, strict=True)]
    lowest = pixels[tuple(slice(None, None, -1 if stride < 0 else 1) for stride in strides)]
    memory = as_strided(lowest, (sum(map(abs, spans)) // size + 1,), (size,), writeable=False)
    return memory, -sum(span for span in spans if span < 0), strides


def _tabulated(stages: Sequence[Stage]) -> tuple[Array, Array]:
    """A row for each stage, and the samples of all their lattices."""
    table, parts = np.zeros((len(stages), Column.END)), [np.empty((0, 4), np.float32)]
    for row, (matrix, sides, border, soft, lattice) in zip(table, stages, strict=True):
        row[: Column.SIDES] = np.rint(matrix.ravel() / _GRAIN) * _GRAIN
        row[Column.SIDES : Column.LATTICE] = *sides, *soft, list(BORDERS).index(border)
        if lattice is not None:
            shifts, rate, first = lattice
            row[Column.LATTICE :] = sum(map(len, parts)), *shifts.shape[:3], *rate, *first
            parts.append(np.pad(shifts.reshape(-1, 3), ((0, 0), (0, 1))))
    return table, np.concatenate(parts)


def _order(stages: Sequence[Stage], strides: Sequence[int]) -> tuple[list[int], int]:
    """The output's axes from the outermost loop in, and the bytes from one tile to the next.

    The innermost axis is the one that best follows the source's memory.
    """
    total = stages[0].matrix[:, :3]
    for stage in stages[1:]:
        total = stage.matrix[:, :3] @ total
    inner = 2 - int(np.argmin((np.abs(strides[:3]) @ np.abs(total))[::-1]))
    ahead = np.rint(np.nan_to_num(total[:, inner] * TILE).clip(-256, 256)) @ strides[:3]
    return [axis for axis in range(3) if axis != inner] + [inner], int(ahead)


@cache
def _kernel(dtype: str, nearest: bool) -> Callable[..., None]:
    with loading:
        from augpipe.render.compiled import kernels, simd
        from augpipe.render.compiled import voxels as code

    inputs = f"frozen({dtype}[::1]), int64[::1], float64[:, ::1], float32[:, ::1]"
    signature = f"void({inputs}, frozen({dtype}[::1]), {dtype}[::1], {dtype}[::1])"
    return compiled(code.nearest if nearest else code.linear, signature, (kernels, simd, voxels))
