"""Choosing the frames of a clip. Masks, heatmaps and `per_frame` fields follow."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, cast

import numpy as np

from augpipe.core import params
from augpipe.core.base_transform import Drawn
from augpipe.core.params import Border, Rng, WholeSpan
from augpipe.core.spec import Dim, Spec
from augpipe.core.steps import Frames
from augpipe.core.target import Effect, Event
from augpipe.core.view import View
from augpipe.core.volume_steps import require_depth
from augpipe.engine.transform import Transform
from augpipe.render.opencv.stacks import folded


class _Temporal(Transform):
    uses_rng = False
    geometry_events = (Event.RESLICE,)

    def _length(self, depth: Dim) -> Dim:
        return depth

    def output_spec(self, spec: Spec) -> Spec:
        require_depth(spec)
        return replace(
            spec, frames=(self._length(spec.frames[0]),), resliced_by=type(self).__name__
        )


class TemporalCrop(_Temporal):
    """Take a fixed number of frames from a clip, by default at a random position.

    Args:
        length: Number of frames.
        stride: Step between them, in frames. A range to draw from, or a fixed number.
        position: "random", "center" or "start".
        pad_if_needed: Whether to extend a clip that is too short. False raises an error.
        border: How to extend it: "replicate" holds the last frame, "wrap" loops, "reflect" and
            "mirror" play backward, and "constant" adds frames of `fill`.
        p: Probability of applying the transform.

    Example: `TemporalCrop(3, stride=2)`
    """

    length: int = params.number(low=1, high=10**6, whole=True)
    stride: WholeSpan = params.span(default=1, low=1, high=1000, whole=True)
    position: Literal["random", "center", "start"] = params.choice(default="random", kw_only=True)
    pad_if_needed: bool = params.flag(default=False, kw_only=True)
    border: Border = params.choice(default="replicate", kw_only=True)

    def _length(self, depth: Dim) -> int:
        needed = (self.length - 1) * self.stride[1] + 1
        if depth and depth < needed and not self.pad_if_needed:
            raise ValueError(
                f"{self.length} frames at a stride of {self.stride[1]} span {needed}, but the clip "
                f"has {depth}. Pass pad_if_needed=True, or use TemporalSubsample."
            )
        return self.length

    def side_effects(self, spec: Spec) -> Iterator[Effect]:
        """Only "constant" pads. The other borders repeat frames with their labels."""
        short = (spec.frames[0] or 1) <= (self.length - 1) * self.stride[1]
        if self.pad_if_needed and short and self.border == "constant":
            yield Effect.PAD

    def draw(self, rng: Rng, view: View) -> Drawn:
        depth, stride = cast(int, view.depth), params.between(rng, *self.stride)
        span = (self._length(depth) - 1) * stride + 1
        spare = max(depth - span, 0)
        if self.position == "random":
            start = params.between(rng, 0, spare)
        else:
            start = spare // 2 if self.position == "center" else 0
        return Frames(folded(start, start + span, depth, self.border)[::stride])

    def is_stochastic(self) -> bool:
        return self.position == "random" or super().is_stochastic()


class TemporalSubsample(_Temporal):
    """Take evenly spaced frames from a clip.

    Args:
        length: Number of frames, from the first to the last. A shorter clip has frames repeated.
        stride: In place of `length`: take every `stride`-th frame.
        p: Probability of applying the transform.

    Example: `TemporalSubsample(4)`
    """

    length: int | None = params.number(default=None, low=1, high=10**6, whole=True)
    stride: int | None = params.number(default=None, low=1, whole=True, kw_only=True)

    def _validate(self) -> None:
        if (self.length is None) == (self.stride is None):
            raise ValueError("give either length or stride. TemporalCrop takes both.")

    def _length(self, depth: Dim) -> Dim:
        return self.length or (depth and len(range(0, depth, self.stride or 1)))

    def draw(self, rng: Rng, view: View) -> Drawn:
        depth = cast(int, view.depth)
        if self.length is None:
            return Frames(np.arange(depth)[:: self.stride])
        return Frames(np.arange(self.length) * (depth - 1) // max(self.length - 1, 1))


class TemporalReverse(_Temporal):
    """Reverse the order of a clip's frames.

    Args:
        p: Probability of applying the transform.

    Example: `TemporalReverse()`
    """

    def draw(self, rng: Rng, view: View) -> Drawn:
        return Frames(np.arange(cast(int, view.depth))[::-1])
