"""Stores recipes and a checkpoint: `python -m tests.releases.record_runs FOLDER`, on 0.3.0."""

import json
import pickle
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import tensorflow as tf

import augpipe as ap
from tests.releases.stored import write_classes

START = 4
"""The batch at which the checkpoint is written, in the second epoch."""


def run(root, start=0):
    write_classes(root / "classes")
    data = ap.datasets.folders(root / "classes").cached(root / "cache")
    aug = ap.Compose([ap.Decode(), ap.RandomCrop(6), ap.HorizontalFlip()], data.targets)
    return data.batches(aug, 2, epochs=5, seed=42, start=start, select="image")


def images(batches):
    return np.concatenate(list(batches))


def main(folder):
    recipes = {name: getattr(ap.recipes, name)() for name in ap.recipes.__all__}
    texts = {name: json.loads(each.to_json()) for name, each in recipes.items()}
    (folder / "recipes.json").write_text(json.dumps(texts) + "\n")
    (folder / "recipes.pickle").write_bytes(pickle.dumps(recipes))

    with TemporaryDirectory() as root:
        iterator = iter(run(Path(root)))
        for _ in range(START):
            next(iterator)
        tf.train.Checkpoint(iterator=iterator).write(str(folder / "batches"))
        np.save(folder / "batches_resumed.npy", images(iterator))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
