"""Mapping predicted coordinates back onto the input, for `Trace.invert`."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from augpipe.core.buffers import Array
from augpipe.core.spec import Field
from augpipe.core.steps import Step, SwapDepth, Warp
from augpipe.targets.target import Target
from augpipe.targets.track import Extent, Inlet, Track

_Track = TypeVar("_Track", bound=Track)


def as_prediction(value: ArrayLike) -> Array:
    """Coordinates that were given to `Trace.invert`. Lists become float32."""
    return np.asarray(value, np.float32 if isinstance(value, list) else None)


def followed(
    kind: type[_Track], target: Target, value: Array, steps: Sequence[Step], extent: Extent
) -> tuple[_Track, Extent]:
    """The track of one prediction after `steps`, and the image's extent after them."""
    field = Field("the prediction", target, value.dtype, value.shape[1:], owner=0)
    track = kind(Inlet(field, field), [value], extent)
    for step in steps:
        if isinstance(step, SwapDepth):
            raise ValueError(f"{step.origin} moves the depth axis, which points do not have.")
        if isinstance(step, Warp) and step.size:
            track.move(step, 0)
            extent = step.size
    return track, extent
