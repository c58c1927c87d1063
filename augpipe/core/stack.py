"""Batches of small pictures, drawn and transformed without a Python loop over the samples.

The transforms' ordinary `draw` methods run once, with a generator that gives a value for each
sample, so their steps hold arrays where they would hold numbers.
"""

import copy
from collections.abc import Iterator, Sequence
from typing import Any, cast

import numpy as np

from augpipe.core.errors import located
from augpipe.core.levels import Levels, fill_values
from augpipe.core.painting import erase_fill
from augpipe.core.params import Rng
from augpipe.core.raster import Raster
from augpipe.core.spec import Field, Spec
from augpipe.core.steps import Erase, Step, Warp
from augpipe.core.targets import Heatmap, Image, Mask
from augpipe.core.transform import Transform
from augpipe.core.view import View
from augpipe.kernels import stacks
from augpipe.kernels.buffers import Array, aligned, read_only
from augpipe.kernels.limits import limits

# Above this many pixels a picture, the loop costs little and keeps each picture in the cache.
LARGEST = 96 * 96

Chosen = tuple[Step, Array | None]
"""A step for the whole batch, and the samples that it applies to (None for all)."""


def suits(spec: Spec, transforms: Sequence[Transform]) -> bool:
    return (
        bool(spec.batch and transforms)
        and not spec.frames
        and all(transform._vectorized for transform in transforms)
        and all(
            isinstance(field.target, Image | Mask | Heatmap)
            and field.channels
            and not (field.ragged or field.encoded)
            for field in spec.fields
        )
    )


class _Columns:
    """Stands in for a generator."""

    def __init__(self, rng: Rng, count: int) -> None:
        self._rng, self._count = rng, count

    def random(self) -> Array:
        return self._rng.random(self._count)


def draw(
    transforms: Sequence[Transform], rng: Rng, spec: Spec, shape: tuple[int, ...]
) -> tuple[list[Chosen], tuple[int, int]] | None:
    """The steps and the output's size, or None if the samples would differ in size."""
    count, view = shape[0], View()
    view.size = (shape[1], shape[2])
    columns, drawn = cast(Rng, _Columns(rng, count)), []
    for transform in transforms:
        if not transform.p:
            continue
        chosen = rng.random(count) < transform.p if transform.p < 1 else None
        try:
            result: Any = transform.draw(columns, view)
            for step in (result,) if isinstance(result, Step) else result or ():
                step.origin = type(transform).__name__
                if isinstance(step, Warp):
                    step.size = step.size or view.size
                    if chosen is not None and step.size != view.size:
                        return None
                    view.size = step.size
                    limits.check("output_pixels", view.height * view.width, "the output's size")
                drawn.append((step, chosen))
        except ValueError as error:
            raise located(error, spec.subject, type(transform).__name__) from None
    return drawn, view.size


def steps_of(drawn: Sequence[Chosen], row: int) -> Iterator[Step]:
    """The ordinary steps of one sample."""

    def pick(values: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(v[row].item() if isinstance(v, np.ndarray) else v for v in values)

    for step, chosen in drawn:
        if chosen is None or chosen[row]:
            step = copy.copy(step)
            if isinstance(step, Warp):
                step.matrix = pick(step.matrix)
            elif isinstance(step, Erase):
                step.holes = [pick(hole) for hole in step.holes]
            yield step


def apply(
    drawn: Sequence[Chosen], size: tuple[int, int], value: Array, field: Field, final: Field
) -> Array:
    """Run the steps on one field of the batch."""
    assert field.levels is not None
    raster = Raster(field, read_only(value if field.tail else value[..., None]), field.levels, True)
    for step, chosen in drawn:
        if isinstance(step, Warp):
            pixels = raster.render()
            moved = _warp(pixels, step, raster.fill(pixels.shape[-1]))
        elif isinstance(step, Erase) and (raster.is_image or step.masks):
            pixels = raster.render()
            try:
                raster.check_fill(step)
            except ValueError as error:
                raise located(error, field.name, step.origin) from None
            raster.pixels = _erase(pixels, step, chosen, field, raster.levels)
            continue
        else:
            raster.pending += [step] * raster.is_image
            continue
        raster.pixels = moved if chosen is None else stacks.choose(chosen, moved, pixels)
    result = raster.render(aligned((len(value), *size, final.channels or 1), final.dtype))
    return result if final.tail else result[..., 0]


def _warp(pixels: Array, step: Warp, fill: Array) -> Array:
    """A flip of the whole picture, or a shift by whole pixels."""
    a, _, x, _, e, y, *_ = step.matrix
    if a < 0 or e < 0:
        return stacks.flip(pixels, a < 0, e < 0)
    return stacks.windows(pixels, -y, -x, step.size, step.border, fill)


def _erase(pixels: Array, step: Erase, chosen: Array | None, field: Field, levels: Levels) -> Array:
    pixels = pixels if pixels.flags.writeable and pixels.flags.c_contiguous else pixels.copy()
    if step.fill is None or not isinstance(field.target, Image):
        target, fill = pixels, fill_values(levels.fill, levels.dtype, pixels.shape[-1])
    else:
        target = pixels[..., : field.colours]
        fill = cast(Array, erase_fill(target, step.fill, levels))
    for hole in step.holes:
        stacks.paint_boxes(target, hole, chosen, fill)
    return pixels
