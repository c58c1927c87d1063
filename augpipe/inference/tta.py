"""Test-time augmentation."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from augpipe.codecs.references import Reference
from augpipe.core.buffers import Array
from augpipe.core.params import Rng
from augpipe.core.target import LabelKind, MaskKind
from augpipe.engine.seeds import seed_words
from augpipe.engine.trace import Trace
from augpipe.engine.transform import Transform
from augpipe.inference import detections, preparing
from augpipe.inference.blending import Blend, mapped_back
from augpipe.inference.sliding import rows_of
from augpipe.targets.objects.boxes import Boxes
from augpipe.targets.pixels.disparity import Disparity
from augpipe.targets.pixels.flow import Flow
from augpipe.targets.pixels.heatmap import Heatmap
from augpipe.targets.pixels.mask import Mask
from augpipe.targets.scalars.label import Label
from augpipe.targets.target import Target

_HEATMAP = Heatmap(flip_pairs=())


def tta(
    model: Callable[[Any], object],
    image: object,
    views: Sequence[Transform],
    target: Mask | Heatmap | Flow | Disparity | Label | Boxes = _HEATMAP,
    *,
    seed: int | Sequence[int] | Rng = 0,
) -> Any:
    """Run a model on augmented views of an image and merge the results (test-time augmentation).

    Each prediction is mapped back onto the image and added to a running total, so more views take
    no more memory. A pixel is averaged over the views that showed it. If none did, it gets the
    target's `fill`.

    Args:
        model: Takes and returns a batch, as a Keras model does.
        image: One image or a batch. It may also be a tuple or dict of them, such as two frames, as
            declared in the views' `targets`.
        views: The pipelines that prepare the model's input. `ap.Compose([])` changes nothing.
        target: What the model predicts. By default it is scores, for the whole image or for each
            pixel. Scores, flow and disparity are averaged. Heatmaps of keypoints need their
            `flip_pairs`. A `scale` sets the size of the result, as a multiple of the image's.
            `Mask()` gives class ids, from a score for each class or by a vote, in which a tie goes
            to the earliest view. With `Boxes(format)` the model gives `(boxes, scores, labels)` for
            each image. The result is such a triple with one box for each object, or for a batch, a
            list of them.
        seed: Seed for views that are random.

    ```python
    scores = ap.tta(model, image, [ap.Compose([]), ap.HorizontalFlip(p=1)])
    ```
    """
    format = detections.box_format(target)
    if not (format or isinstance(target, LabelKind)):
        kind: type[Target] = type(target) if isinstance(target, Target) else Target
        kind.for_tta(target)
    if not views:
        raise ValueError("tta: give at least one view. ap.Compose([]) is the image as it is.")
    merger = _Boxes(format) if format else _Values(target)
    for shown, traces, batched, planar in _shown(image, views, seed_words(seed)):
        output = model(_as_batch(shown, batched))
        try:
            merger.add(output, traces, planar)
        except ValueError as error:
            raise ValueError(f"tta: {error}") from None
    try:
        results = merger.results()
    except ValueError as error:
        raise ValueError(f"tta: {error}") from None
    if not batched:
        return results[0]
    alike = not format and len({np.shape(result) for result in results}) == 1
    return np.stack(results) if alike else results


def _shown(
    image: object, views: Sequence[Transform], words: Sequence[int]
) -> Iterator[tuple[object, list[Trace], bool, bool]]:
    """Each view's input, a trace per row, and whether it is a batch and has channels first."""
    bare = isinstance(image, Reference) or not isinstance(image, tuple | list | Mapping)
    for number, view in enumerate(views):
        view = preparing.for_image(view) if bare else view
        shown, trace = view.record(image, seed=(*words, number))
        forks = len(trace.recording.logs[0]) > 1
        if forks and not bare:
            raise ValueError("tta: for a tuple or dict of images, list each view on its own.")
        for at, each in enumerate(shown if forks else [shown]):
            traces = list(preparing.one_by_one(trace, at))
            yield each, traces, trace.recording.batched, preparing.puts_channels_first(view)


class _Values:
    """Adds up scores for whole images, or dense predictions."""

    def __init__(self, target: Target) -> None:
        self._target, self._count = target, 0
        self._total: Array | None = None
        self._blends: dict[int, Blend] = {}

    def add(self, output: object, traces: list[Trace], planar: bool) -> None:
        rows, target = rows_of(output, len(traces)), self._target
        if isinstance(target, LabelKind) or (rows.ndim <= 2 and not isinstance(target, MaskKind)):
            if rows.ndim == 1 and rows.dtype.kind in "iu":
                raise ValueError("class numbers cannot be averaged. Return each class's score.")
            self._total = rows.astype(np.float32) + (0 if self._total is None else self._total)
            self._count += 1
            return
        for row, trace in enumerate(traces):
            blend = self._blends.setdefault(row, Blend(target))
            blend.add(mapped_back(rows[row], trace, target, planar))

    def results(self) -> Sequence[Any]:
        if self._total is not None:
            return list(self._total / np.float32(self._count))
        return [blend.result() for blend in self._blends.values()]


class _Boxes:
    """Collects what a detector finds in each view."""

    def __init__(self, format: str) -> None:
        self._format = format
        self._found: dict[tuple[int, tuple[int, ...]], list[detections.Found]] = {}
        """By an image's row and its size."""

    def add(self, output: object, traces: list[Trace], planar: bool) -> None:
        for row, given in enumerate(detections.for_each_image(output, len(traces))):
            if len(extent := traces[row].recording.extents[0]) != 2:
                raise ValueError("Boxes have no depth. In a scan, predict objects as an ap.Mask().")
            found = detections.placed(given, self._format, traces[row], (0, 0), extent)
            self._found.setdefault((row, extent), []).append(found)

    def results(self) -> Sequence[Any]:
        return [
            detections.merged(own, itertools.combinations(range(len(own)), 2), self._format, extent)
            for (_, extent), own in self._found.items()
        ]


def _as_batch(shown: object, batched: bool) -> object:
    if isinstance(shown, Mapping):
        return {key: _as_batch(each, batched) for key, each in shown.items()}
    if isinstance(shown, tuple):
        return tuple(_as_batch(each, batched) for each in shown)
    return np.asarray(shown) if batched else np.asarray(shown)[None]
