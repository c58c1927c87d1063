"""The part of a validation pipeline that prepares a model's input when there are no labels."""

import copy
from collections.abc import Iterator, Mapping

from augpipe.core.base_transform import flattened
from augpipe.core.target import ImageKind
from augpipe.engine.structure import Targets
from augpipe.engine.trace import Trace
from augpipe.engine.transform import Transform
from augpipe.targets.target import Target
from augpipe.transforms.containers import Compose
from augpipe.transforms.geometry.objects import Rasterize
from augpipe.transforms.labels import OneHot
from augpipe.transforms.output import ChannelsFirst, ConvertBoxes, PadBoxes

_FOR_LABELS = (ConvertBoxes, OneHot, PadBoxes, Rasterize)


def image_steps(aug: Transform) -> list[Transform]:
    """The transforms of `aug`, without those that only change how labels are written."""
    return [step for step in flattened(aug) if not isinstance(step, _FOR_LABELS)]


def image_target(targets: Targets) -> Target | None:
    """The first image among `targets`."""
    return next((each for each in _leaves(targets) if isinstance(each, ImageKind)), None)


def _leaves(targets: Targets) -> Iterator[Target]:
    if isinstance(targets, Target):
        yield targets
    elif targets is not None:
        for each in targets.values() if isinstance(targets, Mapping) else targets:
            yield from _leaves(each)


def for_image(aug: Transform, target: Target | None = None) -> Transform:
    """`aug` for a bare image, which is a `target` or else as `aug` declares it."""
    declared = aug.bound_pipeline.targets
    if target is None and not isinstance(declared, tuple | Mapping):
        return aug
    return Compose(image_steps(aug), target or image_target(declared), fuse=aug.may_fuse())


def puts_channels_first(aug: Transform) -> bool:
    return any(isinstance(step, ChannelsFirst) for step in aug.walk_tree())


def one_by_one(trace: Trace, view: int = 0) -> Iterator[Trace]:
    """A trace of one view for each sample that `trace` describes."""
    whole = trace.recording
    for logs, extent in zip(whole.logs, whole.extents, strict=True):
        part = copy.copy(whole)
        part.batched, part.logs, part.extents = False, [[logs[view]]], [extent]
        yield Trace(trace.bound_pipeline, part)


def shown_extent(trace: Trace) -> tuple[int, ...]:
    """The size of what the model saw, for a trace of one sample and one view."""
    log = trace.recording.logs[0][0]
    return tuple(map(int, log[-1].after if log else trace.recording.extents[0]))
