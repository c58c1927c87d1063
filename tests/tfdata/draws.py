"""A user's transforms, whose output tells which draw was made and by which process."""

import os

import numpy as np
import tensorflow as tf

import augpipe as ap

BLANK = np.zeros((2, 8, 1), np.uint8)


class Stamp(ap.Transform):
    """Writes 64 random bits and the process id over a `BLANK`."""

    geometric = False

    def draw(self, rng, view):
        words = np.array([rng.integers(2**63), os.getpid()], np.int64)
        return ap.Kernel(lambda image: words.view(np.uint8).reshape(image.shape), takes=None)


SEEDINGS = {
    "map": lambda data: data.map(Stamp()),
    "compose": lambda data: data.map(ap.Compose([Stamp()], seed=5)),
    "global": lambda data: with_global_seed(lambda: data.map(Stamp())),
    "seeded": lambda data: data.apply(Stamp().seeded(5)),
}
"""The ways to seed a dataset that promise new draws in each epoch."""


def with_global_seed(build):
    tf.random.set_seed(5)
    try:
        return build()
    finally:
        tf.random.set_seed(None)


def blanks(count):
    """Elements (blank, index)."""
    return tf.data.Dataset.range(count).map(lambda index: (tf.constant(BLANK), index))


def draw_of(image):
    return int(np.asarray(image).reshape(-1).view(np.int64)[0])


def pid_of(image):
    return int(np.asarray(image).reshape(-1).view(np.int64)[1])


def draws_of(dataset):
    """The draws of one pass over elements (image, index)."""
    return [draw_of(image) for image, _ in dataset.as_numpy_iterator()]
