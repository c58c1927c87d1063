"""Looking inside a running pipeline without changing what it draws."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from augpipe.core.params import Rng
from augpipe.core.raster import Raster
from augpipe.core.sample import Sample
from augpipe.core.steps import Convert
from augpipe.core.transform import Container, Drawn, Transform
from augpipe.core.view import View
from augpipe.kernels.buffers import Array, read_only


class _Probe(Container):
    look: Callable[[Sample], Any]

    _random = False

    def draw(self, rng: Rng, view: View) -> Drawn:
        sample = cast(Sample, view)
        if sample.log is None:
            sample.log = []
        self.look(sample)
        return None


def probe(look: Callable[[Sample], Any]) -> Transform:
    """A transform that passes each sample to `look`, and keeps a log of its steps from then on."""
    return _Probe(look=look)


def members(transform: Transform) -> tuple[Transform, ...]:
    """The transforms that a user listed in a container. A policy has none."""
    return getattr(transform, "transforms", ()) if isinstance(transform, Container) else ()


def peek(raster: Raster) -> Raster:
    """A rendered copy. The original's steps stay pending, so they still merge with later ones."""
    pixels = read_only(raster.pixels) if isinstance(raster.pixels, np.ndarray) else raster.pixels
    twin = Raster(raster.field, pixels, raster.levels, raster.fused)
    twin.pending = list(raster.pending)
    twin.render()
    return twin


def unit_colours(image: Raster, sample: Sample) -> Array:
    """The image as floats with black at 0 and white at 1, and with `Normalize` undone."""
    values = image.levels.to_unit(image.render())
    if not image.levels.normalized:
        return values
    alpha = values.shape[-1] == 4 and getattr(image.field.target, "alpha", False)
    for step, _, _ in sample.log or ():
        if isinstance(step, Convert) and step.mean and step.std:
            colours = values[..., :3] if alpha and len(step.mean) < 4 else values
            colours[...] = colours * step.std + step.mean
            return values
    # The picture was normalized by its own statistics, which are gone.
    return stretched(values)


def stretched(values: Array) -> Array:
    """With the lowest value at 0 and the highest at 1."""
    finite = values[np.isfinite(values)]
    return (values - finite.min()) / (np.ptp(finite) or 1) if finite.size else values
