"""Where the rows of a batch lie in memory, when they are images of different sizes."""

import numpy as np

from augpipe.core.buffers import Array

ADDRESS, STRIDE, HEIGHT, WIDTH, DEPTH = range(5)
"""The columns of a table, which are the fields of the fused kernel's `ImageBuffer`."""


class RowSources:
    """A table for the fused kernel, and the memory that it points into.

    The kernel trusts the table, so a row is only ever filled in from an array that holds it.
    """

    __slots__ = ("depth", "frames", "memory", "table")

    def __init__(self, count: int, depth: int) -> None:
        self.depth = depth
        """The bytes of a pixel."""
        self.table = np.zeros((count, 5), np.int64)
        self.memory: list[Array] = []
        self.frames: dict[int, tuple[int, ...]] = {}
        """The full size of each row that is stored shrunk."""

    def __len__(self) -> int:
        return len(self.table)

    def put(self, row: int, pixels: Array) -> None:
        """Have `row` read the image `pixels`."""
        height, width, channels = pixels.shape
        if channels * pixels.itemsize != self.depth or not pixels.size:
            raise ValueError(f"an image of shape {pixels.shape} does not fit its batch.")
        self.memory.append(pixels := np.ascontiguousarray(pixels))
        self.table[row] = pixels.ctypes.data, width * self.depth, height, width, self.depth

    def put_packed(self, rows: Array, pack: Array, offsets: Array, sides: Array) -> None:
        """Have `rows` read the images at `offsets` in the bytes `pack`. `sides` is `[N,2]`."""
        strides = sides[:, 1] * self.depth
        ends = offsets + sides[:, 0] * strides
        if offsets.min() < 0 or sides.min() < 1 or max(offsets.max(), ends.max()) > len(pack):
            raise ValueError("an image lies outside its cache file. Call cached() again.")
        self.memory.append(pack)
        self.table[rows, ADDRESS], self.table[rows, STRIDE] = offsets + pack.ctypes.data, strides
        self.table[rows, HEIGHT:DEPTH], self.table[rows, DEPTH] = sides, self.depth

    def sides(self, row: int) -> tuple[int, ...]:
        return tuple(self.table[row, HEIGHT:DEPTH].tolist())

    def only(self, row: int) -> "RowSources":
        """The sources of a single row, as a batch of one."""
        part = RowSources(0, self.depth)
        part.table, part.memory = self.table[row : row + 1], self.memory
        return part
