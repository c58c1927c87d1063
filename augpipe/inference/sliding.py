"""Sliding-window inference."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from augpipe.codecs.source import Sides
from augpipe.core import params
from augpipe.core.buffers import Array
from augpipe.core.levels import fill_values
from augpipe.core.limits import check_growth
from augpipe.core.progress import Progress
from augpipe.core.target import PixelKind
from augpipe.engine.trace import Trace
from augpipe.engine.transform import Transform
from augpipe.inference import detections, preparing
from augpipe.inference.blending import Stitcher, mapped_back
from augpipe.inference.windows import Grid, Index, WindowReader
from augpipe.targets.objects.boxes import Boxes
from augpipe.targets.pixels.heatmap import Heatmap
from augpipe.targets.pixels.mask import Mask
from augpipe.targets.target import Target
from augpipe.transforms.containers import Compose
from augpipe.transforms.input import Decode


def sliding_window(
    model: Callable[[Array], object],
    image: object,
    size: int | Sequence[int],
    *,
    overlap: float | Sequence[float] = 0.25,
    batch_size: int = 8,
    target: Mask | Heatmap | Boxes | None = None,
    aug: Transform | None = None,
) -> Any:
    """Run `model` on overlapping windows of an image or a scan, and stitch its predictions.

    Dense predictions are blended with weights that fall towards a window's edge. They may have a
    half, a quarter and so on of the window's resolution. Of a large TIFF or a scan, only the
    current windows are in memory.

    ```python
    mask = ap.sliding_window(model, image, 512, target=ap.Mask(), aug=ap.Normalize())
    ```

    Args:
        model: Takes a batch of windows, and gives a batch of predictions, as a Keras model does.
        image: An array, an encoded file, a path, or the image of a dataset's sample.
        size: A window's side in pixels, (height, width), or for a scan (depth, height, width).
            A smaller image is padded at the end of each axis.
        overlap: The fraction of a window's side that the next window shares, or one for each axis.
        batch_size: Largest number of windows in one call of `model`.
        target: What the model predicts. By default the result is float32 scores. `Mask()` gives
            class ids, from a score for each class or by a vote among ids. With `Boxes(format)` the
            model gives `(boxes, scores, labels)` for each window, and the result is such a triple
            for the image, with one box for each object. A dense target's `scale` sets the size of
            the result, as a multiple of the image's.
        aug: Prepares each window. It may be a validation pipeline with label targets. Predictions
            are mapped back through its geometry.
    """
    if not (aug is None or isinstance(aug, Transform)):
        raise TypeError(f"sliding_window: aug must be a transform or a Compose, got {aug!r}.")
    kind: Target = Heatmap(flip_pairs=()) if target is None else target
    format = detections.box_format(kind)
    if not (format or (isinstance(kind, Target) and isinstance(kind, PixelKind) and _merges(kind))):
        raise TypeError(
            "sliding_window: target must be ap.Mask(), ap.Heatmap() or ap.Boxes(format), got "
            f"{target!r}."
        )
    aug = aug or Compose([])
    with _named("batch_size "):
        batch_size = int(params.read_number(batch_size, 1, whole=True))
    with _named():
        decode = next((step for step in aug.walk_tree() if isinstance(step, Decode)), Decode())
        declared = preparing.image_target(aug.bound_pipeline.targets)
        axes = len(size) if params.is_sequence(size) else None
        if axes not in (None, 2, 3):
            raise ValueError(f"size must be an int, or have two or three sides. Got {size!r}.")
        reader = WindowReader(image, axes, declared, decode)
        if format and len(reader.extent) == 3:
            raise ValueError("Boxes have no depth. In a scan, predict the objects as an ap.Mask().")
    grid = _grid(reader.extent, size, overlap, kind)
    batches = _outputs(model, reader, grid, preparing.for_image(aug, reader.target), batch_size)
    if format:
        return _detect(batches, grid, format)
    stitcher, planar = Stitcher(grid, kind), preparing.puts_channels_first(aug)
    for indices, traces, output in batches:
        with _named():
            for index, trace, row in zip(
                indices, traces, rows_of(output, len(traces)), strict=True
            ):
                stitcher.add(index, mapped_back(row, trace, kind, planar))
    return stitcher.result


def rows_of(output: object, count: int) -> Array:
    """A model's dense output for a batch of `count`."""
    several = isinstance(output, dict | tuple)
    if several or (rows := np.asarray(output)).shape[:1] != (count,):
        given = f"a {type(output).__name__}" if several else f"shape {rows.shape}"
        raise ValueError(
            f"the model must give one array with a row for each of the {count} images in its "
            f"batch, got {given}. For a detector, give target=ap.Boxes(...)."
        )
    return rows


def _merges(target: Target) -> bool:
    return type(target).for_tta is not Target.for_tta


@contextmanager
def _named(argument: str = "") -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"sliding_window: {argument}{error}") from None


def _grid(extent: Sides, size: object, overlap: object, target: Target) -> Grid:
    def each_axis(value: object) -> Sequence[object]:
        return value if params.is_sequence(value) else [value] * len(extent)

    unit = target.size_ratio.denominator
    with _named("size "):
        sides = tuple(int(params.read_number(side, 1, whole=True)) for side in each_axis(size))
        check_growth((*sides, 1), (*extent, 1))
        if any(side % unit for side in sides[-2:]):
            raise ValueError(f"must be a multiple of {unit} at the target's scale, got {size}.")
    with _named("overlap "):
        fractions = [params.read_number(each) for each in each_axis(overlap)]
        if len(fractions) != len(extent) or not all(0 <= each < 1 for each in fractions):
            raise ValueError(
                "must be a fraction of the window, from 0 to below 1, or one for each axis. Got "
                f"{overlap!r}."
            )
    return Grid(extent, sides, fractions, (1, unit, unit)[-len(extent) :])


_Outputs = Iterator[tuple[list[Index], list[Trace], object]]


def _outputs(
    model: Callable[[Array], object], reader: WindowReader, grid: Grid, aug: Transform, count: int
) -> _Outputs:
    """For each batch: its windows, what `aug` did to them, and the model's output."""
    windows = iter(grid)
    with Progress("Predicting", len(grid)) as progress:
        while indices := list(itertools.islice(windows, count)):
            with _named():
                batch = _stacked(reader, grid, indices)
                flat = batch.ndim == len(grid.size) + 1
                shown, trace = aug.record(batch[..., None] if flat else batch, seed=indices[0])
                if isinstance(shown, tuple):
                    raise ValueError("aug must give one view. For several, call ap.tta in model.")
            if flat and shown.shape[-1] == 1 and not preparing.puts_channels_first(aug):
                shown = shown[..., 0]
            yield indices, list(preparing.one_by_one(trace)), model(shown)
            progress.advance(len(indices))


def _stacked(reader: WindowReader, grid: Grid, indices: list[Index]) -> Array:
    windows = []
    for pixels in (reader.window(grid.box(index)) for index in indices):
        if (own := pixels.shape[: len(grid.size)]) != grid.size:
            assert isinstance(reader.target, PixelKind)
            tail, fill = pixels.shape[len(own) :], reader.target.levels_for(pixels.dtype).fill
            fills = fill_values(fill, pixels.dtype, max(tail, default=1))
            part, pixels = pixels, np.full((*grid.size, *tail), fills, pixels.dtype)
            pixels[*map(slice, own)] = part
        windows.append(pixels)
    return np.stack(windows)


def _detect(batches: _Outputs, grid: Grid, format: str) -> detections.Detections:
    found: dict[Index, detections.Found] = {}
    for indices, traces, output in batches:
        with _named():
            rows = detections.for_each_image(output, len(indices))
            for index, trace, row in zip(indices, traces, rows, strict=True):
                if len(row.scores):
                    corner = grid.corner(index)
                    found[index] = detections.placed(row, format, trace, corner, grid.extent)
    numbers = {index: number for number, index in enumerate(found)}
    pairs = (
        (number, numbers[other])
        for index, number in numbers.items()
        for other in grid.later_neighbors(index)
        if other in numbers
    )
    return detections.merged(list(found.values()), pairs, format, grid.extent)
