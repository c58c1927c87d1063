"""Drawing for a stretch of a pipeline: sample by sample, across a batch, or from a trace."""

from collections.abc import Iterable, Sequence
from typing import cast

from augpipe.core.base_transform import BaseTransform
from augpipe.core.errors import located
from augpipe.core.params import Rng
from augpipe.core.spec import Spec
from augpipe.core.steps import Kernel, Step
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
    for transform in transforms:
        if transform.is_fork:
            views = [_mix(views[0].copy(), child, rng) for child in transform.sub_transforms()]
        else:
            views = [_mix(view, transform, rng) for view in _sharing_a_draw(views, rng)]
    return views


def _mix(batch: Batch, transform: BaseTransform, rng: Rng) -> Batch:
    """Run `transform`. If it contains mixing, it draws once for the whole batch."""
    if not transform.has_mixer:
        return run_each([batch], [transform], rng)[0]
    if transform.p < 1 and rng.random() >= transform.p:
        return batch
    if transform.is_mixer:
        try:
            return transform.mix_batch(rng, batch)
        except ValueError as error:
            refusal = located(error, batch.spec.subject, type(transform).__name__)
            refusal.row = None  # It may be a row among the partners, which are in another order.
            raise refusal from error
    children = cast(Iterable[BaseTransform], transform.draw(rng, Selection(batch, 0)))
    for child in children:
        batch = _mix(batch, child, rng)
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
                        f"replay: {step.origin} was drawn for a picture of {before}, got "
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
