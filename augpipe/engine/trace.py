"""What a pipeline drew for a sample, to print, replay or invert."""

from collections.abc import Iterator, Sequence, Sized
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from augpipe.core import matrix as mx
from augpipe.core.buffers import Array
from augpipe.core.spec import Field, Spec
from augpipe.core.steps import Displace, Frames, Kernel, Placement, Step, SwapDepth, Warp
from augpipe.core.target import Event
from augpipe.core.volume_steps import Displace3D, Warp3D
from augpipe.engine.batch import Entry
from augpipe.engine.call import Pipeline
from augpipe.engine.plan import Recording, RunOptions
from augpipe.targets.target import Target


class Trace:
    """The steps and random values that `aug.record` drew. Print it to see them.

    It has no public attributes. `replay` and `invert` use the recorded values, and draw nothing.

    ```python
    output, trace = ap.Rotate(30).record(image)
    other_output = trace.replay(other_image)
    boxes = trace.invert(predicted_boxes, ap.Boxes("xyxy"))
    ```
    """

    def __init__(self, pipeline: Pipeline, record: Recording) -> None:
        self.bound_pipeline = pipeline
        self.recording = record

    def __repr__(self) -> str:
        lines = []
        for row, views in enumerate(self.recording.logs):
            for view, log in enumerate(views):
                place = [f"sample {row}"] * self.recording.batched
                place += [f"view {view}"] * (len(views) > 1)
                extent = "x".join(map(str, self.recording.extents[row]))
                lines.append(f"Trace of {', '.join(place) or 'a sample'} ({extent}):")
                steps = [f"  {entry.step.origin}: {entry.step!r}" for entry in log]
                lines += steps or ["  nothing"]
        return "\n".join(lines)

    def replay(self, *sample: object, targets: Any = None, **fields: object) -> Any:
        """Apply the same steps to another sample of the same size, and return the result.

        Args:
            *sample: The sample, as in a call.
            targets: What its fields hold, if its structure differs from the recorded sample's.
            **fields: The fields of a dict sample, by name.
        """
        targets = tuple(targets) if isinstance(targets, list) else targets
        return self.bound_pipeline.call(
            sample, fields, 0, targets, RunOptions(script=self.recording)
        )

    def invert(self, prediction: Any, target: Target) -> Any:
        """Map a predicted mask, heatmap, boxes or keypoints from the output back onto the input.

        Color changes are not undone. Pixels that the output did not show get the target's `fill`.
        Bounding boxes are clipped but never dropped, so they stay aligned with their scores. A step
        that cannot be undone, such as an elastic distortion, raises an error.

        Args:
            prediction: In the output's size and coordinates. Give one for each sample of a batch,
                and one for each view of `Views`.
            target: What the prediction is, such as `ap.Boxes("xyxy")`.
        """
        logs, extents = self.recording.logs, self.recording.extents

        def of_view(prediction: Any, view: int) -> Array | list[Array]:
            if not self.recording.batched:
                return _inverted(prediction, target, logs[0][view], extents[0])
            _check_count(prediction, len(logs), "sample")
            rows = zip(prediction, logs, extents, strict=True)
            results = [_inverted(row, target, log[view], extent) for row, log, extent in rows]
            alike = len({result.shape for result in results}) == 1
            return np.stack(results) if alike and not isinstance(prediction, list) else results

        if len(logs[0]) == 1:
            return of_view(prediction, 0)
        _check_count(prediction, len(logs[0]), "view")
        return tuple(of_view(each, view) for view, each in enumerate(prediction))


def recorded(
    pipeline: Pipeline, args: tuple[object, ...], fields: dict[str, object], seed: object
) -> tuple[object, Trace]:
    if pipeline.transform.has_mixer:
        raise ValueError(
            "record: a trace describes one sample at a time, and this pipeline mixes samples. "
            "Record the part of it that comes before the mixing."
        )
    record = Recording()
    output = pipeline.call(args, fields, seed, None, RunOptions(record=record))
    return output, Trace(pipeline, record)


def _check_count(prediction: Sized, count: int, what: str) -> None:
    given = prediction.shape[0] if hasattr(prediction, "shape") else len(prediction)
    if given != count:
        raise ValueError(f"invert: give one prediction per {what}: {count}, not {given}.")


def _inverted(
    prediction: ArrayLike, target: Target, log: Sequence[Entry], source: tuple[int, ...]
) -> Array:
    steps = list(_undoing(log))
    try:
        if isinstance(target, Target) and any(isinstance(step, Warp3D) for step in steps):
            field = Field("the prediction", target, np.dtype(np.float32), ())
            target.check_event(Event.ROTATE_DEPTH, field, Spec((field,), (None, None), (None,)))
        undo = type(target).invert_value if isinstance(target, Target) else Target.invert_value
        return undo(target, prediction, steps, log[-1].after if log else source)
    except ValueError as error:
        raise ValueError(f"invert: {error}") from None


def _undoing(log: Sequence[Entry]) -> Iterator[Step]:
    for step, before, after in reversed(log):
        if isinstance(step, Warp):
            back = mx.inverse(step.matrix)
            size = (before[-2], before[-1])
            yield Warp(back, size, interpolation=step.interpolation, antialias=step.antialias)
        elif isinstance(step, SwapDepth):
            yield step
        elif isinstance(step, Warp3D):
            yield Warp3D(np.linalg.inv(step.matrix), before, step.interpolation)
        elif isinstance(step, Frames) and step.placement:
            yield _put_back(step.placement, before[0], after[0])
        elif isinstance(step, Frames) and sorted(step.indices) == list(range(before[0])):
            yield Frames(np.argsort(step.indices))
        elif (
            isinstance(step, Displace | Displace3D | Frames)
            or (isinstance(step, Kernel) and step.misplaces)
            or before != after
        ):
            raise ValueError(
                f"invert: the {type(step).__name__} step that {step.origin} drew cannot be undone. "
                f"Leave {step.origin} out of a pipeline whose predictions must be mapped back."
            )


def _put_back(place: Placement, before: int, after: int) -> Frames:
    """For each slice of the input, where in the output it went."""
    centers = (np.arange(before) + 0.5) * place.scale + place.shift
    nearest = place.interpolation == "nearest"
    indices = np.floor(centers + mx.EPSILON) if nearest else centers - 0.5
    back = place._replace(
        scale=1 / place.scale, shift=-place.shift / place.scale, border="constant"
    )
    return Frames(np.where((centers > 0) & (centers < after), indices.clip(0, after - 1), -1), back)
