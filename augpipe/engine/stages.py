"""Drawing for one stage of a pipeline: sample by sample, across a batch, or from a trace."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple, cast

import numpy as np

from augpipe.core.base_transform import BaseTransform
from augpipe.core.buffers import Array
from augpipe.core.errors import located
from augpipe.core.params import Rng
from augpipe.core.spec import Spec
from augpipe.core.steps import Kernel, Step
from augpipe.engine import mixing
from augpipe.engine.batch import Batch, Entry
from augpipe.engine.dispatch import Selection


def run_each(views: list[Batch], transforms: Sequence[BaseTransform], rng: Rng) -> list[Batch]:
    for view in views if len(views) == 1 else _sharing_a_draw(views, rng):
        samples = Selection(view, view.rows)
        for transform in transforms:
            samples.run(transform, rng)
    return views


def run_across(views: list[Batch], transforms: Sequence[BaseTransform], rng: Rng) -> list[Batch]:
    """Run transforms that make views or mix samples."""
    mixer, rows = _Mixer(rng), np.arange(views[0].count)
    for transform in transforms:
        if transform.is_fork:
            views = [mixer.run(views[0].copy(), each, rows) for each in transform.sub_transforms()]
        else:
            views = [mixer.run(view, transform, rows) for view in _sharing_a_draw(views, rng)]
    return views


class _Mixer(NamedTuple):
    """Runs transforms that may contain mixing, on some rows of a batch.

    A row's partners come from a *pool*: the whole batch as it would be if every row had drawn the
    same transforms as this one. So the partners have its size, and no other random choice has mixed
    them already.
    """

    rng: Rng
    chooses_once: bool = False
    """Whether probabilities and choices around mixing are drawn once for all the rows."""
    draws_once: bool = False
    """Whether the transforms that do not mix are drawn once too."""

    def run(
        self, batch: Batch, transform: BaseTransform, rows: Array, pool: Batch | None = None
    ) -> Batch:
        """Run on `rows`. Without a `pool`, partners come from `batch` itself."""
        rng = self.rng
        if not transform.has_mixer:
            samples = mixing.selection(batch, rows)
            (samples.run_alike if self.draws_once else samples.run)(transform, rng)
            return batch
        if transform.is_per_batch:
            self = _Mixer(rng, True, self.draws_once or not vars(transform)["only_mixing"])
        if transform.p < 1:
            hits = rng.random(1 if self.chooses_once else len(rows)) < transform.p
            if not len(rows := rows[np.broadcast_to(hits, len(rows))]):
                return batch
        if transform.is_mixer:
            try:
                return transform.mix_batch(rng, batch, rows, pool or batch)
            except ValueError as error:
                refusal = located(error, batch.spec.subject, type(transform).__name__)
                refusal.row = None  # The row may be a partner's, and those are in another order.
                raise refusal from error
        groups = self._choices(batch, transform, rows)
        if pool is None and any(len(own) < batch.count for own in groups.values()):
            pool = batch.copy()
        for children, own in groups.items():
            batch = self._run_in_order(batch, children, np.array(own), pool)
        return batch

    def _choices(
        self, batch: Batch, container: BaseTransform, rows: Array
    ) -> dict[tuple[BaseTransform, ...], list[int]]:
        """Each sequence of children that `container` draws, with the rows that draw it."""

        def drawn(row: int) -> tuple[BaseTransform, ...]:
            children = container.draw(self.rng, Selection(batch, row))
            return tuple(cast(Iterable[BaseTransform], children))

        # The rows of one batch have the same case of every `Switch` that mixes.
        if self.chooses_once or (container.acts_as and not container.is_choice):
            return {drawn(rows.item(0)): rows.tolist()}
        groups = defaultdict(list)
        for row in rows.tolist():
            groups[drawn(row)].append(row)
        return groups

    def _run_in_order(
        self, batch: Batch, children: Sequence[BaseTransform], rows: Array, pool: Batch | None
    ) -> Batch:
        for done, child in enumerate(children, 1):
            state = self.rng.bit_generator.state
            batch = self.run(batch, child, rows, pool)
            if pool and any(later.has_mixer for later in children[done:]):
                if self.chooses_once or any(each.is_per_batch for each in child.walk_tree()):
                    self.rng.bit_generator.state = state
                pool = self.run(pool.copy(), child, np.arange(pool.count))
        return batch


def _sharing_a_draw(views: list[Batch], rng: Rng) -> Iterable[Batch]:
    state = rng.bit_generator.state
    for view in views:
        rng.bit_generator.state = state
        yield view


def replayed(batch: Batch, script: Sequence[Sequence[Sequence[Entry]]]) -> list[Batch]:
    if len(script) not in (1, batch.count):
        raise ValueError(f"replay: the trace is of {len(script)} samples, got {batch.count}.")
    views = [batch.copy() for _ in script[0]] if len(script[0]) > 1 else [batch]
    for row in range(batch.count):
        for view, log in zip(views, script[row % len(script)], strict=True):
            sample = Selection(view, row)
            for step, before, _ in log:
                if before[-2:] != sample.size or before[:-2] not in ((), sample.extent[:-2]):
                    raise ValueError(
                        f"replay: {step.origin} was drawn for an image of {before}, got "
                        f"{sample.extent}. Replay on a sample of the recorded size."
                    )
                _check_fields(step, view.spec)
                extent = sample.extent
                sample.push(step, step.origin)
                sample.allow(step, extent)
    return views


def _check_fields(step: Step, spec: Spec) -> None:
    """Refuse a recorded step that does not suit the fields of the sample it is replayed on."""
    if isinstance(step, Kernel) and step.misplaces and spec.aligned:
        raise ValueError(
            f"replay: {step.origin} drew a blend of moved images, which {spec.aligned[0].name} "
            "cannot follow. Record on a sample that has this field."
        )
    if step.only is not None and not set(step.only) <= {field.path for field in spec.images}:
        raise ValueError(
            f"replay: {step.origin} was drawn for one of several images, which this sample lacks. "
            "Replay on a sample with the recorded keys."
        )
