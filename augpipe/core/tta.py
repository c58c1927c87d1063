"""Test-time augmentation."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from augpipe.core.targets import Heatmap, Mask
from augpipe.core.transform import Transform
from augpipe.kernels.buffers import Array

_HEATMAP = Heatmap()


def tta(
    model: Callable[[Array], Any],
    image: Any,
    views: Sequence[Transform],
    target: Mask | Heatmap = _HEATMAP,
    *,
    seed: int = 0,
) -> Array:
    """Run `model` on several views of `image`, and merge its predictions in the image's frame.

    `model` takes and returns a batch, as a Keras model does; `image` is one picture or a batch.
    Heatmaps are averaged and masks are put to a vote, which the earliest view wins in a tie. Only
    the views that showed a pixel count for it; where none did, it gets the target's fill.

    ```python
    scores = ap.tta(model, image, [ap.Compose([]), ap.HorizontalFlip(p=1)])
    ```
    """
    if not isinstance(target, Mask | Heatmap):
        raise TypeError(f"tta: the target must be a Mask or a Heatmap, got {target!r}.")
    if not views:
        raise ValueError("tta: give at least one view. ap.Compose([]) is the image as it is.")
    predictions, weights = [], []
    for number, view in enumerate(views):
        shown, trace = view.record(image, seed=(seed, number))
        batched = trace._record.batched
        output = np.asarray(model(np.asarray(shown) if batched else np.asarray(shown)[None]))
        output = output if batched else output[0]
        if isinstance(target, Heatmap):
            kind, output = Heatmap(), output.astype(np.float32)
        else:
            kind = Mask()  # type: ignore[assignment]
        axes = batched + len(trace._record.extents[0])
        seen = trace.invert(np.ones(output.shape[:axes], np.float32), kind)
        predictions.append(trace.invert(output, kind))
        weights.append(seen.reshape(seen.shape + (1,) * (output.ndim - axes)))
    total = np.sum(weights, axis=0)
    if isinstance(target, Heatmap):
        merged = np.sum(predictions, axis=0) / np.maximum(total, np.float32(1e-6))
    else:
        merged = _vote(np.stack(predictions), np.stack(weights))
    return np.where(total > 1e-3, merged, np.array(target.fill, merged.dtype))


def _vote(masks: Array, seen: Array) -> Array:
    support = np.stack([((masks == mask) * seen).sum(axis=0) for mask in masks]) * seen
    return np.take_along_axis(masks, support.argmax(axis=0)[None], axis=0)[0]
