"""Rules for where to split a raster's list of steps."""

from typing import cast

from augpipe.core.levels import Levels
from augpipe.core.matrix import keeps_axes
from augpipe.core.steps import Convert, Erase, Step, Warp
from augpipe.render.overlay import Superimpose


def conversion_start(steps: list[Step], levels: Levels) -> int:
    """The start of the final steps that only convert uint8 and then erase, or the list's end."""
    kinds = [type(step) for step in steps]
    start = kinds.index(Convert) if Convert in kinds and levels.is_bytes else len(kinds)
    return start if set(kinds[start + 1 :]) <= {Erase} else len(kinds)


def in_place(steps: list[Step]) -> bool:
    """Whether the step before `steps` can already write to the output."""
    return all(type(step) in (Erase, Superimpose) for step in steps)


def shrinks_first(warps: list[Step]) -> bool:
    """Whether the last of `warps` slants an image that the others shrink with antialiasing.

    That is two resamples even when merged, and the fused kernel is far quicker at the first.
    """
    *before, last = cast(list[Warp], warps)
    return not keeps_axes(last.matrix) and any(
        step.antialias
        and step.interpolation == last.interpolation
        and 0 < min(abs(step.matrix[0]), abs(step.matrix[4])) < 1
        for step in before
    )
