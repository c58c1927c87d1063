"""A pipeline bound to a sample's targets. It plans once for each kind of sample that it meets."""

from collections.abc import Hashable, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Any

import numpy as np

from augpipe.core.base_transform import BaseTransform
from augpipe.core.params import Rng
from augpipe.core.spec import Shape
from augpipe.core.target import ImageKind, LabelKind
from augpipe.engine.describe import Layout, Slot, describe, field_name
from augpipe.engine.plan import Plan
from augpipe.engine.seeds import FIXED, generator
from augpipe.engine.values import Value
from augpipe.targets.pixels.image import MOST_CHANNELS

_STRING = np.dtype(object)
_MOST_RECENT = 256
_LAYOUT = attrgetter("shape", "dtype")


class Planner:
    def __init__(self, transform: BaseTransform, slots: Sequence[Slot]) -> None:
        self.transform = transform
        self.slots = tuple(slots)
        self.random = transform.is_stochastic()
        self.reads = transform.all_switch_keys
        fused = transform.may_fuse()
        self.plan = lru_cache(64)(lambda layouts: Plan(transform, describe(slots, layouts), fused))
        """The plan for a tuple of layouts."""
        self._recent: dict[Hashable, Plan] = {}
        self._exact = [isinstance(slot.target, (ImageKind, LabelKind)) for slot in slots]

    def generator(self, words: Sequence[int] | np.ndarray | None) -> Rng:
        return generator(words) if self.random else FIXED

    def plan_for(self, values: Sequence[Any]) -> Plan:
        """The plan for real values. Images of all sizes use the same one."""
        try:
            key = tuple([(value.shape, value.dtype) for value in values])
        except AttributeError:
            return self._plan_for(values)
        if (plan := self._recent.get(key)) is None:
            if len(self._recent) > _MOST_RECENT:
                self._recent.clear()
            plan = self._recent[key] = self._plan_for(values)
        return plan

    def _plan_for(self, values: Sequence[Value]) -> Plan:
        try:
            return self.plan(tuple(map(_outline, values, self._exact)))
        except ValueError:
            pass
        # Plan again with the real shapes. They may be valid, as for a `PadTo` that adds nothing. If
        # they are not, the error shows them.
        return self.plan(tuple(map(layout_of, values, self.slots)))


def layout_of(value: Value, slot: Slot | None = None) -> Layout:
    """The layout of an array, of bytes, or of a ragged batch given as a list of arrays."""
    if isinstance(value, bytes):
        return Layout((), _STRING)
    if not isinstance(value, list):
        return Layout(value.shape, value.dtype)
    every = dict.fromkeys(map(_LAYOUT, value))
    kinds = [kind for kind in every if 0 not in kind[0]] or list(every)
    if len({(len(shape), dtype) for shape, dtype in kinds if dtype.kind not in "SU"}) > 1:
        name = field_name(slot.path) if slot else "a ragged batch"
        raise ValueError(f"{name}: its samples differ in rank or dtype. Make them alike.")
    sides = zip(*(shape for shape, _ in kinds), strict=True)
    shape = [side[0] if len(set(side)) == 1 and side[0] else None for side in sides]
    return Layout((len(value), None, *shape[1:]), kinds[0][1], True)


def _outline(value: Value, exact: bool) -> Layout:
    """The layout without the sides that differ from sample to sample."""
    shape: Shape | None
    if type(value) is np.ndarray:
        shape, dtype, ragged = value.shape, value.dtype, False
    else:
        shape, dtype, ragged = layout_of(value)
    if not shape or (exact and len(shape) > 3 and not ragged):
        return Layout(shape and (None, *shape[1:]), dtype, ragged)
    last = shape[-1]
    if last is not None and (len(shape) < 3 if exact else not 0 < last <= MOST_CHANNELS):
        last = None
    return Layout((*(None,) * (len(shape) - 1), last), dtype, ragged)
