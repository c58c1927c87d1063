"""Test-time augmentation."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from augpipe.core.buffers import Array
from augpipe.core.params import Rng
from augpipe.core.spec import Field
from augpipe.core.target import Effect, MaskKind
from augpipe.engine.seeds import seed_words
from augpipe.engine.transform import Transform
from augpipe.targets.pixels.disparity import Disparity
from augpipe.targets.pixels.flow import Flow
from augpipe.targets.pixels.heatmap import Heatmap
from augpipe.targets.pixels.mask import Mask
from augpipe.targets.target import Target

_HEATMAP = Heatmap(flip_pairs=())


def tta(
    model: Callable[[Any], ArrayLike],
    image: object,
    views: Sequence[Transform],
    target: Mask | Heatmap | Flow | Disparity = _HEATMAP,
    *,
    seed: int | Sequence[int] | Rng = 0,
) -> Array:
    """Run `model` on several views of `image`, and merge its predictions in the image's frame.

    `model` takes and returns a batch, as a Keras model does. `image` is one picture or a batch, or
    a tuple or dict of them, such as two frames, which the views' `targets` describe. Heatmaps, flow
    and disparity are averaged, once each is mapped back as `target` says. Masks are put to a vote,
    which the earliest view wins in a tie. Only the views that showed a pixel count for it; where
    none did, it gets the target's fill. A target with a `scale` is predicted and merged at it.
    The default target is for class scores. The heatmaps of joints need one with their `flip_pairs`.

    ```python
    scores = ap.tta(model, image, [ap.Compose([]), ap.HorizontalFlip(p=1)])
    ```
    """
    kind = target.for_tta() if isinstance(target, Target) else Target.for_tta(target)
    if not views:
        raise ValueError("tta: give at least one view. ap.Compose([]) is the image as it is.")
    plain = kind if isinstance(kind, MaskKind) else Heatmap(0, scale=float(target.size_ratio))
    words, predictions, weights = seed_words(seed), [], []
    for number, view in enumerate(views):
        shown, trace = view.record(image, seed=(*words, number))
        batched = trace.recording.batched
        output = np.asarray(model(_as_batch(shown, batched)))
        output = output if batched else output[0]
        output = output if isinstance(kind, MaskKind) else output.astype(np.float32)
        axes = batched + len(trace.recording.extents[0])
        seen = trace.invert(np.ones(output.shape[:axes], np.float32), plain)
        predictions.append(trace.invert(output, kind))
        weights.append(seen.reshape(seen.shape + (1,) * (output.ndim - axes)))
    merged = kind.from_views(np.stack(predictions), np.stack(weights))
    if (covered := np.sum(weights, axis=0) > 1e-3).all():
        return merged
    if reason := Field("the prediction", target, merged.dtype, ()).objections.get(Effect.PAD):
        raise ValueError(f"tta: no view shows some pixels of the image, {reason}")
    return np.where(covered, merged, np.array(target.padding_value, merged.dtype))


def _as_batch(shown: object, batched: bool) -> object:
    if isinstance(shown, Mapping):
        return {key: _as_batch(each, batched) for key, each in shown.items()}
    if isinstance(shown, tuple):
        return tuple(_as_batch(each, batched) for each in shown)
    return np.asarray(shown) if batched else np.asarray(shown)[None]
