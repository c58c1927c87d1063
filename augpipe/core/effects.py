"""The side effects of steps that were not planned: those of a user's transform, or of a trace."""

import itertools
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from augpipe.core import matrix as mx
from augpipe.core.steps import Displace, Erase, Frames, Step, SwapDepth, Warp
from augpipe.core.target import BORDER_EFFECTS, Effect
from augpipe.core.volume_steps import Displace3D, Warp3D


def effects_of(step: Step, extent: Sequence[int], among: Collection[Effect]) -> Iterator[Effect]:
    """The effects that `step` has on one sample of `extent`, of those listed in `among`."""
    if isinstance(step, Warp | Displace | Warp3D | Displace3D):
        beyond = [effect for effect in BORDER_EFFECTS[step.border] if effect in among]
        if beyond and _reaches_outside(step, extent):
            yield from beyond
    elif isinstance(step, Frames):
        if Effect.PAD in among and (step.indices < 0).any():
            yield Effect.PAD
    elif isinstance(step, Erase) and Effect.ERASE in among and step.masks and step.only is None:
        yield Effect.ERASE
    if Effect.MIRROR in among and (
        mx.determinant(step.matrix) < 0 if isinstance(step, Warp) else step.mirrors
    ):
        yield Effect.MIRROR


def effects_of_all(steps: Sequence[Step], extent: tuple[int, ...]) -> Iterator[Effect]:
    """The effects of `steps`, which run in order on one sample of `extent`."""
    for step in steps:
        yield from effects_of(step, extent, tuple(Effect))
        if isinstance(step, Warp):
            extent = (*extent[:-2], *step.size)
        elif isinstance(step, Frames | SwapDepth | Warp3D):
            extent = step.extent_after(extent)


def _reaches_outside(step: Warp | Displace | Warp3D | Displace3D, extent: Sequence[int]) -> bool:
    """Whether the center of some output pixel lies outside the input."""
    size = extent[-2:]
    if isinstance(step, Warp):
        height, width = step.size or size
        centers = (0.5, 0.5, width - 0.5, height - 0.5)
        return not mx.fits(mx.bounds(mx.inverse(step.matrix), centers), size)
    if isinstance(step, Displace):
        if step.tiles is not None:
            return False
        places = np.moveaxis(np.indices(size), 0, -1) + 0.5 + step.offsets[..., ::-1]
        return not ((places >= 0) & (places < size)).all()
    if isinstance(step, Warp3D):
        corners = list(itertools.product(*((0.5, side - 0.5) for side in step.extent), [1]))
        places = (corners @ np.linalg.inv(step.matrix).T)[:, :3]
        return not ((places >= 0) & (places < extent)).all()
    return True
