"""Merging a volume's moves into one resample, which computes only the voxels of its output.

The rules are those of `render/fusion.py`: what was cropped stays cropped, detail that a shrink has
lost stays lost, different interpolations do not merge, and a strong shrink halves the source first.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from augpipe.core.buffers import Array
from augpipe.core.matrix import EPSILON
from augpipe.core.steps import Frames, Step
from augpipe.core.volume_steps import Displace3D, Warp3D, as_warp3d
from augpipe.render.volume import resampler, voxels
from augpipe.render.volume.voxels import Stage

_INCIDENTAL_SHRINK = 1.5
_CORNERS = np.array(list(itertools.product((False, True), repeat=3)))
_TO_POINT = np.eye(4)
_TO_POINT[:3, 3] = 0.5
_TO_INDEX = np.linalg.inv(_TO_POINT)


class VolumeChain(NamedTuple):
    """Moves that one resample can do together."""

    moves: list[Warp3D | Displace3D]
    extents: list[tuple[int, ...]]
    """Before each move, and after the last."""
    lossless: list[bool]
    interpolation: str
    shrink: Array
    """Source voxels for each output voxel along the source's axes, or 1 without antialiasing."""


def merge(steps: Sequence[Step], extent: tuple[int, ...]) -> VolumeChain:
    """As many of `steps`, from the first on, as can be one resample of a volume of `extent`."""
    chain = VolumeChain([], [extent], [], "nearest", np.ones(3))
    total, least, resized = np.eye(3), np.ones(3), False
    manner: tuple[str, bool] | None = None
    for step in steps:
        move = step if isinstance(step, Displace3D) else as_warp3d(step, extent)
        if move is None or move.interpolation not in ("linear", "nearest"):
            break
        if averaged_width(step):
            break
        if chain.moves and move.border == "wrap":
            break  # Only the source itself can be blended across its seam.
        warp, after = move if isinstance(move, Warp3D) else None, move.extent_after(extent)
        linear = np.eye(3) if warp is None else warp.matrix[:3, :3]
        lossless, total = warp is not None and warp.is_lossless, linear @ total
        if not lossless:
            scales = np.sqrt((total * total).sum(axis=0))
            resizes = after != extent and np.count_nonzero(linear) == 3
            own = move.interpolation, warp is None or warp.antialias
            allowed = 1 + EPSILON if resizes and resized else _INCIDENTAL_SHRINK
            if manner not in (None, own) or (np.minimum(scales, 1) / least).max() > allowed:
                break
            resized |= resizes and bool((scales < least).any())
            manner, least = own, np.minimum(least, scales)
            shrink = 1 / scales if own == ("linear", True) else np.ones(3)
            chain = chain._replace(interpolation=move.interpolation, shrink=shrink)
        chain.moves.append(move)
        chain.lossless.append(lossless)
        chain.extents.append(extent := after)
    return chain


def averaged_width(step: Step) -> float:
    """How many source slices each new slice averages, where the depth shrinks strongly."""
    place = step.placement if isinstance(step, Frames) else None
    if place is None or not place.antialias or place.interpolation != "linear":
        return 0
    return 1 / abs(place.scale) if abs(place.scale) <= 0.5 else 0


def render(
    pixels: Array, chain: VolumeChain, fill: Array, smooth: bool, fused: bool, out: Array
) -> None:
    """Fill `out`, which is in C order, with `pixels` after `chain`."""
    resample: Callable[..., None] = resampler.resample if fused else voxels.resample
    stages, low, high = _stages(chain)
    nearest = not smooth or chain.interpolation == "nearest"
    if stages[-1].border == "wrap":
        pixels, high = np.pad(pixels, [(0, 1)] * 3 + [(0, 0)], "wrap"), high + 1
    if nearest or (chain.shrink.max() < 2 - EPSILON and pixels.dtype != np.float16):
        return resample(pixels, stages, fill, nearest, out)

    # Only the part that is read is halved. It starts at a whole number of halved voxels.
    cells = 2 ** np.log2((chain.shrink + EPSILON).clip(1, pixels.shape[:3])).astype(int)
    starts = (low // cells - 1).clip(0).astype(int) * cells
    pixels = pixels[tuple(map(slice, starts, (high // cells + 2).astype(int) * cells))]
    if pixels.dtype == np.float16:
        pixels, fill = pixels.astype(np.float32), fill.astype(np.float32)
    for cell in 2 ** np.arange(int(np.log2(cells.max()))):
        factors = 1 + (cells > cell)
        halved = np.empty((*(-(pixels.shape[:3] // -factors)), len(fill)), pixels.dtype)
        pairs = Stage(np.column_stack([np.diag(factors), (factors - 1) / 2]), pixels.shape[:3])
        resample(pixels, [pairs], fill, False, pixels := halved)
    matrix = np.column_stack([np.diag(1 / cells), (0.5 - starts) / cells - 0.5])
    result = out if out.dtype == pixels.dtype else np.empty(out.shape, pixels.dtype)
    resample(pixels, [*stages, Stage(matrix, pixels.shape[:3])], fill, False, result)
    if result is not out:
        out[...] = result


def reach(chain: VolumeChain) -> tuple[Array, Array]:
    """The first and the last voxel of the source that `chain` samples at, along each axis."""
    return _stages(chain)[1:]


def _stages(chain: VolumeChain) -> tuple[list[Stage], Array, Array]:
    """The mapping back from the output, and the box in the source that it ends in.

    A frame that no voxel of the output reaches out of is left out.
    """
    stages: list[Stage] = []
    corners = _CORNERS * np.subtract(chain.extents[-1], 1.0)
    matrix, rotated = np.eye(4), np.eye(3, dtype=bool)
    for number in reversed(range(len(chain.moves))):
        move, last = chain.moves[number], np.subtract(chain.extents[number], 1.0)
        lattice = None
        if isinstance(move, Displace3D):
            low, high = corners.min(axis=0), corners.max(axis=0)
            lattice, own = move.spline.lattice(low, high), np.ones((3, 3), bool)
            corners = np.where(_CORNERS, high + move.spline.reach, low - move.spline.reach)
        else:
            back = _TO_INDEX @ np.linalg.inv(move.matrix) @ _TO_POINT
            matrix, own = back @ matrix, np.abs(back[:3, :3]) > EPSILON**2
            corners = corners @ back[:3, :3].T + back[:3, 3]
        rotated, low, high = own @ rotated, corners.min(axis=0), corners.max(axis=0)
        outside = (low < -EPSILON) | (high > last + EPSILON)
        crosses = bool(outside.any())
        if number and lattice is None and not crosses:
            continue
        soft = (rotated if chain.lossless[number] else own).sum(axis=1) > 1
        border = move.border if crosses else "replicate"
        stages.append(Stage(matrix[:3], chain.extents[number], border, soft.tolist(), lattice))
        low, high = low.clip(0, last), high.clip(0, last)
        if border not in ("constant", "replicate"):
            low, high = np.where(outside, 0, low), np.where(outside, last, high)
        matrix, corners = np.eye(4), np.where(_CORNERS, high, low) if crosses else corners
    return stages, low, high
