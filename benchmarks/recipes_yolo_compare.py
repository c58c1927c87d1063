"""Runs `recipes.yolo` beside Ultralytics, and stores the figures that the tests hold it to.

Run `python -m benchmarks.recipes_yolo_compare`, with the extra `bench-recipes`.
"""

import json
import random
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np

import augpipe as ap
from benchmarks import with_ultralytics
from tests.recipes import scenes

EPOCHS = 125


def sample(data, index: int) -> tuple[np.ndarray, np.ndarray]:
    out = data[index]
    return np.ascontiguousarray(out["img"].numpy().transpose(1, 2, 0)), out["bboxes"].numpy()


def at_70_percent(low: float, high: float, size: int | None = None) -> float | np.ndarray:
    value = low + 0.7 * (high - low)
    return value if size is None else np.full(size, value)


def main() -> None:
    random.seed(0)
    np.random.seed(0)  # noqa: NPY002  Ultralytics draws from it.
    (images, boxes), found = scenes.scenes(), {}
    with tempfile.TemporaryDirectory() as name:
        whole, one = Path(name, "whole"), Path(name, "one")
        with_ultralytics.write(whole, images, boxes, ".png")
        with_ultralytics.write(one, images[:1], boxes[8:9], ".png")
        for label, settings in scenes.SETTINGS.items():
            data = with_ultralytics.dataset(whole, scenes.SIZE, **settings)
            theirs = [sample(data, index) for index in list(range(scenes.COUNT)) * EPOCHS]
            found[label] = scenes.figures(*zip(*theirs, strict=True))
            aug = ap.recipes.yolo(scenes.SIZE, **settings)[:-1]
            for key, ours in scenes.figures(*scenes.run(aug, EPOCHS)).items():
                print(f"{label}, {key}: Ultralytics {found[label][key]}, augpipe {ours}")
        for label, settings in scenes.FIXED.items():
            data = with_ultralytics.dataset(one, scenes.SIZE, fliplr=0.0, **settings)
            with (
                mock.patch("random.uniform", at_70_percent),
                mock.patch("numpy.random.uniform", at_70_percent),
            ):
                image, own = sample(data, 0)
            found[label] = {
                "thumbnail": scenes.thumbnail(image).tolist(),
                "boxes": own.astype(float).round(5).tolist(),
            }
    Path(scenes.__file__).with_name("ultralytics.json").write_text(json.dumps(found) + "\n")


if __name__ == "__main__":
    main()
