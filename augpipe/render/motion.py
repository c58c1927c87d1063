"""How one resample changes directions, for fields such as optical flow and surface normals."""

from collections.abc import Sequence
from functools import cached_property
from itertools import takewhile

import numpy as np

from augpipe.core import matrix as mx
from augpipe.core.buffers import Array
from augpipe.core.steps import Displace, Step, Warp
from augpipe.geometry import flow_ends
from augpipe.render.fusion import NONE, WarpChain, chains
from augpipe.render.opencv.resample import BORDERS, MIRROR, REFLECT, REPLICATE
from augpipe.render.records import LENGTH

_BORDERS = list(BORDERS)


class Motion:
    """Steps that run as one: a chain of warps, a displacement, or a move across frames."""

    def __init__(
        self, steps: Sequence[Step], size: tuple[int, int], chain: WarpChain | None
    ) -> None:
        step = steps[0]
        self.steps, self.matrix, self.size = steps, mx.IDENTITY, size
        self.window, self.border = mx.frame(size), NONE
        self.offsets: Array | None = None
        self.copies = False
        """Whether each pixel is known to be a copy of one other."""
        if chain is not None:
            self.matrix, self.size, self.window = chain.matrix, chain.size, chain.window
            self.border, self.copies = chain.border, chain.interpolation == NONE
        elif isinstance(step, Displace):
            self.offsets, self.border = step.offsets, _BORDERS.index(step.border)
            self.copies = step.shortcut is not None

    def mirrored(self) -> bool | Array:
        """Whether the output is a mirror image: a bool, or `[H,W]` if the border reflects."""
        whole = (mx.determinant(self.matrix) < 0) ^ self.steps[0].mirrors
        if self.border not in (REFLECT, MIRROR):
            return whole
        return self.reflected(0) ^ self.reflected(1) ^ whole

    def reflected(self, axis: int) -> bool | Array:
        """Where the border shows the source backwards along x (0) or y (1)."""
        if self.border not in (REFLECT, MIRROR):
            return False
        inset = 0.5 * (self.border == MIRROR)
        low, high = self.window[axis] + inset, self.window[axis + 2] - inset
        return np.floor((self._sources[axis] - low) / max(high - low, 1)) % 2 == 1

    def smeared(self, axis: int) -> int | Array:
        """Where the border replicates the edge: the distance to that edge along x (0) or y (1)."""
        if self.border != REPLICATE:
            return 0
        low, high, places = self.window[axis], self.window[axis + 2], self._sources[axis]
        outside = (places < low) | (places > high)
        return (places.clip(low + 0.5, high - 0.5) - places) * outside

    def vectors(self, vectors: Array) -> Array:
        """Convert resampled `[..., H, W, 2]` vectors from the source's coordinates to the output's.

        Each vector still points at the same content, or is NaN if that has no place in the output.
        """
        x, y = np.moveaxis(vectors, -1, 0).copy()
        if self.border in (REFLECT, MIRROR):
            x, y = np.where(self.reflected(0), -x, x), np.where(self.reflected(1), -y, y)
        elif self.border == REPLICATE:
            x, y = x + self.smeared(0), y + self.smeared(1)
        if self.offsets is not None:
            planes = np.stack([x, y], axis=-1, dtype=np.float32).reshape(-1, *self.size, 2)
            moved = [flow_ends.follow_vectors(self.offsets, plane, self.copies) for plane in planes]
            return np.reshape(moved, vectors.shape)
        a, b, _, d, e, _, g, h, i = map(float, self.matrix)
        across, down = a * x + b * y, d * x + e * y
        if g == h == 0 and i == 1:
            return np.stack([across, down], axis=-1)
        (column, row), (left, top) = self._centers, self._sources
        tilt = g * x + h * y
        depth = g * left + h * top + i + tilt
        depth[depth <= 0] = np.nan  # The end lies beyond the horizon.
        return np.stack([(across - column * tilt) / depth, (down - row * tilt) / depth], axis=-1)

    @cached_property
    def _centers(self) -> tuple[Array, Array]:
        down, across = (np.arange(side, dtype=np.float32) + 0.5 for side in self.size)
        return across, down[:, None]

    @cached_property
    def _sources(self) -> tuple[Array, Array]:
        """The x and y that each output pixel reads, before a border folds them into the source."""
        x, y = self._centers
        if self.offsets is not None:
            return x + self.offsets[..., 0], y + self.offsets[..., 1]
        a, b, c, d, e, f, g, h, i = map(float, mx.inverse(self.matrix))
        depth = g * x + h * y + i if g or h else i
        return (a * x + c + b * y) / depth, (d * x + f + e * y) / depth


def first_motion(steps: Sequence[Step], size: tuple[int, int], fused: bool) -> Motion:
    """The first resample of `steps` on an image of `size`, merged as an image's would be."""
    warps = list(takewhile(lambda step: isinstance(step, Warp), steps if fused else steps[:1]))
    if not warps:
        return Motion(steps[:1], size, None)
    chain = chains(size, warps)[0]  # type: ignore[arg-type]
    return Motion(warps[: chain.stop // LENGTH], size, chain)
