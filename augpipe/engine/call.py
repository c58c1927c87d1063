"""Calling a transform: from a user's sample to a plan's inputs, and back."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np

from augpipe.core.base_transform import BaseTransform
from augpipe.core.buffers import Array
from augpipe.core.errors import Refusal
from augpipe.core.params import Rng
from augpipe.core.target import ImageKind
from augpipe.engine import failures, structure
from augpipe.engine.batch import Outputs
from augpipe.engine.describe import Slot
from augpipe.engine.fourth_band import as_the_files_say
from augpipe.engine.plan import PLAIN_RUN, Plan, RunOptions
from augpipe.engine.planner import Planner
from augpipe.engine.seeds import Stream, seed_words
from augpipe.engine.structure import Leaf, Targets
from augpipe.engine.switching import switch_columns, switch_value
from augpipe.engine.undeclared import check_undeclared
from augpipe.engine.values import as_value, holds_a_batch, is_tensor

_PLAIN_DTYPES = frozenset(map(np.dtype, "?bBhHiIlLefd"))


def setting(transform: BaseTransform, name: str) -> Any:
    """The `targets` or the `seed` of a pipeline. Its `Compose`s must not give different ones."""
    chains = (each for each in transform.walk_tree() if each.is_chain)
    values = [value for chain in chains if (value := getattr(chain, name, None)) is not None]
    for value in values:
        if value != values[0]:
            raise ValueError(
                f"a pipeline has one {name}, but got {values[0]} and, nested in it, {value}. "
                "Give it on the outermost Compose only."
            )
    return values[0] if values else None


class Pipeline:
    """The mutable state behind an immutable transform."""

    def __init__(self, transform: BaseTransform) -> None:
        self.transform = transform
        self.targets = setting(transform, "targets")
        seed = setting(transform, "seed")
        words = None if seed is None else seed_words(seed)
        self.stream = Stream(vars(transform).get("_stream_words", words))
        self.planner_for = lru_cache(16)(lambda slots: Planner(transform, slots))
        self._bare: Planner | None = None
        """The planner for a sample that is one plain array, once there has been such a call."""

    def call(
        self,
        args: tuple[Any, ...],
        fields: dict[str, object],
        seed: object,
        targets: Targets = None,
        options: RunOptions = PLAIN_RUN,
    ) -> Any:
        """Transform the sample that was passed as `args` or as `fields`."""
        bare = len(args) == 1 and _is_plain(args[0]) and not (fields or targets)
        bare = bare and options is PLAIN_RUN
        if bare and self._bare and (seed is None or type(seed) is int):
            # A single array has no structure to flatten and rebuild.
            rng = self._bare.generator(self.stream.next() if seed is None else seed_words(seed))
            plan = self._bare.plan_for(args)
            try:
                views = plan.run(args, rng)
            except Refusal as error:
                raise failures.explained(error, plan, args, None) from error.__cause__
            return tuple(view[0] for view in views) if plan.forks else views[0][0]
        sample = one_sample(args, fields)
        if len(args) > 1 and isinstance(args[-1], np.random.Generator | np.random.RandomState):
            raise TypeError(
                "a random generator is no field of a sample. To draw from one, write "
                "aug(sample, seed=np.random.default_rng(...))."
            )
        leaves = structure.bind(sample, targets or self.targets, self.transform.changes_label)
        slots, values = structure.slots_of(leaves)
        planner = self.planner_for(slots)
        switches = {key: switch_value(leaves, key) for key in planner.reads}
        if bare and slots:
            self._bare = planner
        for value in (
            *values,
            *switches.values(),
            *(seed if isinstance(seed, tuple | list) else (seed,)),
        ):
            if type(value) is not np.ndarray and is_tensor(value):
                from augpipe.tfdata.bridge import call_on_tensors

                plan, views, rows = call_on_tensors(
                    self, planner, leaves, values, switches, seed, options
                )
                break
        else:
            words = self.stream.next() if seed is None else seed_words(seed)
            plan, views, rows = self.run(planner, leaves, values, switches, words, options)
        if rows is not None:
            for path, value, target in leaves:
                if target is None or not target.enters_python:
                    left = failures.with_rows(value, rows, values[0])
                    sample = structure.replaced(sample, path, left)
        for index, slot in enumerate(slots):
            output = tuple(view[index] for view in views) if plan.forks else views[0][index]
            sample = structure.replaced(sample, slot.path, output)
        return sample

    def run(
        self,
        planner: Planner,
        leaves: Sequence[Leaf],
        values: Sequence[object],
        switches: Mapping[str | int, object],
        words: Sequence[int] | None,
        options: RunOptions,
    ) -> tuple[Plan, Outputs, Array | None]:
        """Run on real values. Also returns the rows that are left, if the plan may skip some."""
        values = _converted(values, planner.slots)
        plan = planner.plan_for(values)
        if len(leaves) > 1:
            check_undeclared(leaves, plan)
        names = partial(failures.file_names, leaves, plan.before)
        return plan, *execute(
            planner, plan, values, switches, planner.generator(words), names, options
        )


def execute(
    planner: Planner,
    plan: Plan,
    values: Sequence[Any],
    switches: Mapping[str | int, object],
    rng: Rng,
    names: Callable[[], failures.FileNames],
    options: RunOptions,
) -> tuple[Outputs, Array | None]:
    """The output of each view, and the rows that are left. `names` gives the samples' files."""
    planner, plan = as_the_files_say(planner, plan, values)
    columns = None
    if switches:
        count = len(values[0]) if plan.before.batch else 1
        columns = switch_columns(switches, plan.before, count)
    try:
        if plan.skips and plan.before.batch:
            return failures.run_skipping(planner, values, rng, names(), options, columns)
        return plan.run(values, rng, options, columns), None
    except Refusal as error:
        raise failures.explained(error, plan, values, names()) from error.__cause__


def one_sample(args: tuple[object, ...], fields: dict[str, object]) -> object:
    if bool(args) == bool(fields):
        raise TypeError(
            "pass the sample by position, as in aug(image, label), or by keyword, as in "
            "aug(image=..., mask=...), but not both."
        )
    return fields or (args[0] if len(args) == 1 else args)


def _is_plain(value: object) -> bool:
    return type(value) is np.ndarray and value.size > 0 and value.dtype in _PLAIN_DTYPES


def _converted(values: Sequence[object], slots: Sequence[Slot]) -> Sequence[Any]:
    if all(map(_is_plain, values)):
        return values
    images = (
        pair for pair in zip(values, slots, strict=True) if isinstance(pair[1].target, ImageKind)
    )
    batched = any(holds_a_batch(as_value(v, slot, False), slot.target) for v, slot in images)
    return [as_value(value, slot, batched) for value, slot in zip(values, slots, strict=True)]
