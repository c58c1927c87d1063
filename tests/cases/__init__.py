"""A sample for each transform, which the contract tests run it on.

A transform that needs other fields gets them from a module of this package, whose `ADJUST` maps
the transform's name to a function that changes `{key: (value, target)}` in place.
"""

import importlib
import pkgutil

import numpy as np

import augpipe as ap
from augpipe.engine.transform import Mixing
from augpipe.saving.public_names import DEFINED_IN
from tests.images import noise, read_photo

HEIGHT, WIDTH, DEPTH, BATCH = 40, 52, 8, 3
PHOTO = read_photo("coffee.png", (HEIGHT, WIDTH))
BOXES = np.array([[4, 6, 30, 28], [22, 12, 48, 38]], np.float32)

ADJUSTMENTS = {
    name: adjust
    for module in pkgutil.iter_modules(__path__)
    for name, adjust in importlib.import_module(f"{__name__}.{module.name}").ADJUST.items()
}


def needs_a_clip(transform):
    return ".clips." in DEFINED_IN.get(type(transform), "")


def repeats(transform):
    """Whether its border repeats the image, which is refused beside objects."""
    return getattr(transform, "border", None) in ("reflect", "mirror", "wrap")


def case(transform, image=PHOTO, batch=False):
    """A pipeline of `transform`, and a sample with every kind of target that it can take."""
    instances = np.zeros((2, *image.shape[:2]), bool)
    for mask, (left, top, right, bottom) in zip(instances, BOXES.astype(int), strict=True):
        mask[top:bottom, left:right] = True
    fields = {
        "image": (image, ap.Image()),
        "mask": (instances[0] + 2 * instances[1].astype(np.int32), ap.Mask(fill=255)),
        "depth": (noise(*image.shape[:2]).astype(np.float32), ap.Heatmap(flip_pairs=())),
    }
    if needs_a_clip(transform):
        fields["image"] = (image, ap.Volume(alpha=True))
        for key, (value, target) in fields.items():
            fields[key] = (np.stack([np.roll(value, i, axis=1) for i in range(DEPTH)]), target)
    elif not repeats(transform):
        fields |= {
            "boxes": (BOXES, ap.Boxes("xyxy")),
            "ids": (np.array([900100000001, 900100000002]), ap.PerBox()),
            "instances": (instances, ap.InstanceMasks()),
            "joints": (np.float32([[[9, 9, 2], [20, 20, 1]]] * 2), ap.Keypoints([(0, 1)])),
        }
    if isinstance(transform, ap.MixUp):
        del fields["mask"]
    if hasattr(transform, "num_classes"):
        fields["label"] = (np.array(3), ap.Label())
    ADJUSTMENTS.get(type(transform).__name__, dict)(fields)
    sample = {key: value for key, (value, _) in fields.items()}
    pipeline = [transform]
    if batch or isinstance(transform, Mixing):
        sample = {key: np.stack([value] * BATCH) for key, value in sample.items()}
        sample["image"] = np.stack([np.roll(x, 5 * i, 1) for i, x in enumerate(sample["image"])])
    if batch:
        resize = ap.Resize3D(16) if needs_a_clip(transform) else ap.Resize(32)
        pipeline.insert(0 if isinstance(transform, ap.ChannelsFirst) else 1, resize)
    sample = {key: np.array(value) for key, value in sample.items()}
    for value in sample.values():
        value.flags.writeable = False
    return ap.Compose(pipeline, {key: target for key, (_, target) in fields.items()}), sample


def assert_same(first, second):
    import tensorflow as tf  # The sweep under a memory cap uses this module without it.

    tf.nest.assert_same_structure(first, second)
    for a, b in zip(tf.nest.flatten(first), tf.nest.flatten(second), strict=True):
        np.testing.assert_array_equal(np.asarray(a), np.asarray(b), strict=True)
