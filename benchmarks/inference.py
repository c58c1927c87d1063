"""Time and peak memory of stitching predictions: `python -m benchmarks.inference`."""

import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tifffile

import augpipe as ap

_MIX = np.random.default_rng(0).normal(size=(3, 8)).astype(np.float32)


def _scores(batch: np.ndarray) -> np.ndarray:
    """A model that gives 8 classes a score at each pixel."""
    return batch.astype(np.float32) @ _MIX[: batch.shape[-1]]


def _detector(batch: np.ndarray) -> list[tuple[np.ndarray, ...]]:
    """A model that finds 49 objects in each window."""
    starts = np.indices((7, 7)).reshape(2, -1).T * 64 + 20
    return [(np.hstack([starts, starts + 30]), np.ones(49), np.zeros(49, int))] * len(batch)


def _measure(name: str, run: Callable[[], object]) -> None:
    tracemalloc.start()
    start, result = time.perf_counter(), run()
    seconds, peak = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    size = sum(
        np.asarray(each).nbytes for each in (result if isinstance(result, tuple) else [result])
    )
    print(f"| {name} | {size / 2**20:,.0f} | {peak / 2**20:,.0f} | {seconds:.1f} |", flush=True)


def main() -> None:
    rng = np.random.default_rng(0)
    image = rng.integers(0, 256, (2048, 2048, 3), np.uint8)
    scan = rng.random((256, 256, 256, 1), np.float32)
    crops = [ap.Crop(y, x, 512, 512) for y in range(0, 1537, 384) for x in range(0, 1537, 384)]
    mask, boxes = ap.Mask(), ap.Boxes("xyxy")
    ap.tta(_scores, image[:512, :512], crops[:1])
    print("| Call | Result, MiB | Peak, MiB | Seconds |\n|---|--:|--:|--:|")
    _measure("`tta`, 25 crops of 2048x2048", lambda: ap.tta(_scores, image, crops))
    _measure("Scores of 2048x2048", lambda: ap.sliding_window(_scores, image, 512))
    _measure(
        "Mask of 256x256x256", lambda: ap.sliding_window(_scores, scan, (64,) * 3, target=mask)
    )
    with tempfile.TemporaryDirectory() as folder:
        slide = Path(folder, "slide.tif")
        tifffile.imwrite(slide, np.tile(image, (6, 6, 1)), tile=(256, 256))
        _measure("Mask of a TIFF", lambda: ap.sliding_window(_scores, slide, 512, target=mask))
        _measure("Boxes of a TIFF", lambda: ap.sliding_window(_detector, slide, 512, target=boxes))


if __name__ == "__main__":
    main()
