"""Shuffling the tiles of an image: its pixels, and where points and polygons end up."""

import numpy as np

from augpipe.core.buffers import Array
from augpipe.geometry import clipping, convex

# A coordinate that is meant to lie on a seam may miss it by a float32's rounding.
_SEAM = 1e-4


class Tiles:
    """Tile `i` of the output, counted row by row, shows tile `order[i]`. The remainder stays."""

    def __init__(
        self, size: tuple[int, int], grid: tuple[int, int], tile: tuple[int, int], order: Array
    ) -> None:
        """`size` is the image's height and width, and `tile` is each tile's."""
        self.size, self.grid, self.tile, self.order = size, grid, tile, order

    def copy(self, pixels: Array) -> Array:
        """The output for `pixels` `[..., H, W, C]`."""
        height, width = self.tile
        bottom, right = height * self.grid[0], width * self.grid[1]
        tiles = [
            (..., slice(top, top + height), slice(left, left + width), slice(None))
            for top in range(0, bottom, height)
            for left in range(0, right, width)
        ]
        result = np.empty(pixels.shape, pixels.dtype)
        for tile, source in zip(tiles, self.order.tolist(), strict=True):
            result[tile] = pixels[tiles[source]]
        for rest in (np.s_[..., bottom:, :, :], np.s_[..., right:, :]):
            result[rest] = pixels[rest]
        return result

    def offsets(self) -> Array:
        """The same as a displacement field."""
        field = self._moves(self.order).astype(np.float32)
        for axis in (1, 0):
            side, rest = self.tile[axis], self.size[axis] - self.tile[axis] * self.grid[axis]
            field = field.repeat([side] * self.grid[axis] + [rest], axis=axis)
        return field

    def follow(self, points: Array) -> Array:
        """Each of `[..., 2]` points goes with the tile that holds it, if one does."""
        inside = (points > -_SEAM) & (points < np.add(self.size[::-1], _SEAM))
        return points + self._shifts(self._cells(points + _SEAM)) * inside.all(-1, keepdims=True)

    def follow_polygons(self, shapes: Array, compile: bool) -> tuple[Array, Array]:
        """The hull of the pieces of each of `[N,P,2]` convex polygons, and which were split."""
        first = self._cells(shapes.min(axis=1) + _SEAM)
        spans = np.maximum(self._cells(shapes.max(axis=1) - _SEAM) - first, 0) + 1
        moved = shapes + self._shifts(first)[:, None]
        parted = np.flatnonzero(spans.prod(axis=1) > 1)
        if not len(parted):
            return moved, parted
        counts = spans[parted].prod(axis=1)
        owners, starts = parted.repeat(counts), counts.cumsum() - counts
        down, across = np.divmod(np.arange(len(owners)) - starts.repeat(counts), spans[owners, 0])
        cells = first[owners] + np.stack([across, down], axis=1)
        corners = (cells * self._sides())[:, None]
        # The remaining strip at the edge can be wider than a tile.
        sides = np.where(cells < self.grid[::-1], self._sides(), max(self.size))
        pieces, fractions = clipping.clip(shapes[owners] - corners, tuple(sides.T[::-1]), compile)
        pieces = pieces + corners + self._shifts(cells)[:, None]
        hulls: list[Array] = list(moved)
        for row, start, end in zip(parted, starts, starts + counts, strict=True):
            hulls[row] = convex.hull(pieces[start:end][fractions[start:end] > 1e-9].reshape(-1, 2))
        return convex.stacked(hulls), parted

    def _sides(self) -> Array:
        return np.array(self.tile[::-1])

    def _cells(self, points: Array) -> Array:
        """The column and the row of each point's tile. The remaining strip is one past the last."""
        pixels = np.clip(points, 0, np.subtract(self.size[::-1], 1)).astype(np.intp)
        return np.minimum(pixels // self._sides(), self.grid[::-1])

    def _shifts(self, cells: Array) -> Array:
        return self._moves(self.order.argsort())[cells[..., 1], cells[..., 0]]

    def _moves(self, targets: Array) -> Array:
        """The (x, y) from each tile to tile `targets[i]`, and zeros for the remaining strip."""
        rows, columns = self.grid
        steps = np.subtract(
            np.divmod(targets, columns), np.divmod(np.arange(len(targets)), columns)
        )
        table = np.zeros((rows + 1, columns + 1, 2))
        table[:-1, :-1] = steps[::-1].T.reshape(rows, columns, 2) * self._sides()
        return table
