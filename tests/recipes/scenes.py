"""The samples on which `recipes.yolo` is compared with Ultralytics, and what is measured."""

import cv2
import numpy as np

from tests.images import read_photo

SIZE, COUNT = 128, 32
SETTINGS = {
    "default": {},
    "no mosaic": {"mosaic": 0.0},
    "strong": {
        "mosaic": 0.7,
        "mixup": 0.3,
        "scale": 0.9,
        "degrees": 10.0,
        "shear": 2.0,
        "perspective": 0.0005,
    },
}
FIXED = {"upright": {}, "rotated": {"degrees": 20.0, "shear": 10.0, "perspective": 0.001}}
"""Settings that are run with every number at 70% of its range."""


def scenes():
    """Images, and their `rel_center_xywh` boxes."""
    rng, shapes = np.random.default_rng(0), [(96, 128), (128, 96), (120, 160), (50, 100)]
    photos = [read_photo(name, s) for name in ("coffee.png", "chelsea.png") for s in shapes]
    sides = [np.exp(rng.uniform(-3.5, -0.3, (3 + number % 9, 2))) for number in range(COUNT)]
    boxes = [np.hstack([each / 2 + rng.random(each.shape) * (1 - each), each]) for each in sides]
    return photos * (COUNT // len(photos)), [each.round(6).astype(np.float32) for each in boxes]


def figures(images, boxes):
    """The quartiles of what a model sees, and the mean count of objects."""
    sides = np.concatenate(boxes)[:, 2:] * SIZE
    hsv = np.array([cv2.cvtColor(each, cv2.COLOR_RGB2HSV).mean((0, 1)) for each in images])
    means = np.mean(images, axis=(1, 2))
    values = {
        "size": np.sqrt(sides.prod(axis=1)),
        "aspect": sides[:, 0] / sides[:, 1],
        "saturation": hsv[:, 1],
        "value": hsv[:, 2],
        "green over red": means[:, 1] / means[:, 0],
    }
    found = {name: np.quantile(each, (0.25, 0.5, 0.75)) for name, each in values.items()}
    found["count"] = np.array([len(sides) / len(images)])
    return {name: each.round(3).tolist() for name, each in found.items()}


def thumbnail(image):
    return cv2.resize(image, (8, 8), interpolation=cv2.INTER_AREA)


def run(aug, batches):
    images, boxes = scenes()
    outs = [aug(image=images, objects={"bbox": boxes}, seed=seed) for seed in range(batches)]
    return [x for out in outs for x in out["image"]], [
        x for out in outs for x in out["objects"]["bbox"]
    ]
