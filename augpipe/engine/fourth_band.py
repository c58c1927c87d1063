"""Handling TIFF files whose fourth band is a color, where the plan has assumed alpha."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from augpipe.codecs import references
from augpipe.codecs.tiff import has_four_bands
from augpipe.core.buffers import Array
from augpipe.core.errors import Refusal
from augpipe.engine.plan import Plan
from augpipe.engine.planner import Planner


def as_the_files_say(
    planner: Planner, plan: Plan, values: Sequence[Array | bytes]
) -> tuple[Planner, Plan]:
    """The planner and plan with `alpha=False` for each image whose files all have no alpha.

    The plan is not changed if only some files of a batch lack alpha, or if the outputs would get
    other shapes than TensorFlow was told. Reading such a file then raises an error.
    """
    fields = tuple(
        index
        for index, inlet in plan.inlets
        if (reader := inlet.final.reader) and reader.channels == 4
        if inlet.field.target.has_alpha and _lack_alpha(values[index], inlet.field.referred)
    )
    if not fields:
        return planner, plan
    other = _without_alpha(planner, fields)
    try:
        other_plan = other.plan_for(values)
    except ValueError as error:
        raise Refusal(f"{error} The file's fourth band is a color, not alpha.") from None
    return (other, other_plan) if _tails(other_plan) == _tails(plan) else (planner, plan)


def _lack_alpha(files: Array | bytes, referred: bool) -> bool:
    found = False
    for data in [files] if isinstance(files, bytes) else np.ravel(files):
        file = (referred and references.file_of(data)[0]) or data
        answer = has_four_bands(file) if isinstance(data, bytes) and data else None
        if answer is False:
            return False
        found |= bool(answer)
    return found


@lru_cache(64)
def _without_alpha(planner: Planner, fields: tuple[int, ...]) -> Planner:
    slots = list(planner.slots)
    for index in fields:
        target = slots[index].target.with_arguments(alpha=False)
        slots[index] = slots[index]._replace(target=target)
    return Planner(planner.transform, slots)


def _tails(plan: Plan) -> list[tuple[int | None, ...]]:
    return [field.tail for spec in plan.after for field in spec.fields]
