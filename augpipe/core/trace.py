"""What a pipeline drew for a sample: to read, to repeat and to undo."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from augpipe.core import matrix as mx
from augpipe.core import targets as tg
from augpipe.core.boxes import PADDING, Outlines, from_corners
from augpipe.core.intake import fill_of
from augpipe.core.levels import Levels
from augpipe.core.plan import Record
from augpipe.core.points import Points
from augpipe.core.raster import Raster
from augpipe.core.sample import Entry
from augpipe.core.spec import Field
from augpipe.core.steps import Displace, Frames, Step, SwapDepth, Warp
from augpipe.kernels.buffers import Array, read_only

if TYPE_CHECKING:
    from augpipe.core.pipeline import Pipeline


class Trace:
    """The steps drawn by `aug.record`. Print it to see them."""

    def __init__(self, pipeline: "Pipeline", record: Record) -> None:
        self._pipeline = pipeline
        self._record = record

    def __repr__(self) -> str:
        lines = []
        for row, views in enumerate(self._record.logs):
            for view, log in enumerate(views):
                place = [f"sample {row}"] * self._record.batched + [f"view {view}"] * (
                    len(views) > 1
                )
                extent = "x".join(map(str, self._record.extents[row]))
                lines.append(f"Trace of {', '.join(place) or 'a sample'} ({extent}):")
                lines += [f"  {entry.step.origin}: {entry.step!r}" for entry in log] or [
                    "  nothing"
                ]
        return "\n".join(lines)

    def replay(self, *sample: Any, targets: Any = None, **fields: Any) -> Any:
        """Repeat the draw on another sample of the same size.

        `targets` describes that sample, if its structure is not the recorded one's.
        """
        targets = tuple(targets) if isinstance(targets, list) else targets
        return self._pipeline.call(sample, fields, 0, targets, script=self._record)

    def invert(self, prediction: Any, target: tg.Target) -> Any:
        """Map a mask, heatmap, boxes or keypoints from the output back onto the input.

        Colour is not undone. Pixels that the output did not show get the target's fill. Boxes are
        clipped but never dropped, so they stay in step with their scores. For a batch give one
        prediction a sample, and for `Views` one a view.
        """
        logs, extents = self._record.logs, self._record.extents

        def of_view(prediction: Any, view: int) -> Any:
            if not self._record.batched:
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


def _check_count(prediction: Any, count: int, what: str) -> None:
    given = prediction.shape[0] if hasattr(prediction, "shape") else len(prediction)
    if given != count:
        raise ValueError(f"invert: give one prediction a {what}: {count}, not {given}.")


def _inverted(
    prediction: Any, target: tg.Target, log: Sequence[Entry], source: tuple[int, ...]
) -> Array:
    steps = list(_undoing(log))
    extent = log[-1].after if log else source
    coordinates = isinstance(target, tg.Boxes | tg.Keypoints)
    value = np.asarray(
        prediction, np.float32 if coordinates and isinstance(prediction, list) else None
    )
    try:
        if isinstance(target, tg.Boxes | tg.Keypoints):
            return _marks(value, target, steps, (extent[-2], extent[-1]))
        if isinstance(target, tg.Image | tg.Mask | tg.Heatmap | tg.InstanceMasks):
            return _pixels(value, target, steps, extent)
    except ValueError as error:
        raise ValueError(f"invert: {error}") from None
    raise TypeError(
        "invert: the target must be a Mask, Heatmap, InstanceMasks, Image, Boxes or Keypoints, "
        f"got {target!r}."
    )


def _undoing(log: Sequence[Entry]) -> Iterator[Step]:
    for step, before, after in reversed(log):
        if isinstance(step, Warp):
            back = mx.inverse(step.matrix)
            size = (before[-2], before[-1])
            yield Warp(back, size, interpolation=step.interpolation, antialias=step.antialias)
        elif isinstance(step, SwapDepth):
            yield step
        elif isinstance(step, Frames) and sorted(step.indices) == list(range(before[0])):
            yield Frames(np.argsort(step.indices))
        elif isinstance(step, Displace | Frames) or before != after:
            raise ValueError(
                f"invert: the {type(step).__name__} step that {step.origin} drew cannot be undone. "
                f"Leave {step.origin} out of a pipeline whose predictions must be mapped back."
            )


def _marks(
    value: Array, target: tg.Boxes | tg.Keypoints, steps: Sequence[Step], size: tuple[int, int]
) -> Array:
    widths = (4,) if isinstance(target, tg.Boxes) else (2, 3)
    if not value.size:
        return value.reshape(0, widths[0]) if value.ndim == 1 else value.copy()
    if value.ndim == 0 or value.shape[-1] not in widths:
        raise ValueError(f"{type(target).__name__} cannot have shape {value.shape}.")
    mark: Outlines | Points = (
        Outlines(value.reshape(-1, 4), target, size)
        if isinstance(target, tg.Boxes)
        else Points(np.atleast_2d(value), target, size)
    )
    for step in steps:
        if isinstance(step, SwapDepth):
            raise ValueError(f"{step.origin} moves the depth axis, which points do not have.")
        if isinstance(step, Warp):
            mark.move(step.matrix, step.size)
    if isinstance(mark, Points):
        return mark.result().reshape(value.shape)
    boxes = from_corners(mark.corners(), mark.target.format, mark.size, value.dtype)
    boxes[(value.reshape(-1, 4) == PADDING).all(axis=1)] = PADDING
    return boxes.reshape(value.shape)


def _pixels(value: Array, target: tg.Target, steps: list[Step], extent: tuple[int, ...]) -> Array:
    lead = isinstance(target, tg.InstanceMasks)
    if value.shape[lead : lead + len(extent)] != extent or value.ndim > len(extent) + 1:
        raise ValueError(
            f"the prediction has shape {value.shape}, but the pipeline's output is {extent}. "
            "Resize it to that first, and drop a batch axis that the input did not have."
        )
    if isinstance(target, tg.Image | tg.Heatmap) and value.dtype.char not in "BHhefd":
        raise ValueError(f"{value.dtype} cannot be interpolated. Use a Mask, or cast to float32.")
    flat = value.ndim == lead + len(extent)
    field = Field(
        "the prediction", tg.Heatmap() if isinstance(target, tg.Image) else target, value.dtype, ()
    )
    pixels = read_only(value[..., None] if flat else value)
    raster = Raster(field, pixels, Levels(value.dtype, fill_of(target)), True)
    raster.pending = steps
    result = np.array(raster.render())
    return result[..., 0] if flat else result
