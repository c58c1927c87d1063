"""Stores pipelines that mix by chance: `python -m tests.releases.record_mixing FILE`, on 0.2.0."""

import pickle
import sys
from pathlib import Path

import numpy as np

import augpipe as ap

CODES = [
    "MixUp(5, 4, p=0.5)",
    "Mosaic(num_classes=5, p=0.5)",
    "OneOf([MixUp(5, 4), CutMix(5, p=0.7)])",
    "Compose([Brightness(0.5), OneOf([CutMix(5), Brightness(0.5)]), HorizontalFlip()], seed=3)",
    "Compose([HorizontalFlip(), MixUp(5, 4)], p=0.5, seed=3)",
    "RandomOrder([SomeOf([MixUp(5, 4), Brightness(0.5)], 1), CutMix(5, p=0.5)])",
]


def results(aug):
    images = np.arange(5 * 6 * 4, dtype=np.uint8).reshape(5, 6, 4, 1)
    pairs = (aug(images, np.arange(5), seed=seed) for seed in range(6))
    return [(mixed.tobytes(), weights.tolist()) for mixed, weights in pairs]


if __name__ == "__main__":
    built = {code: eval(code, vars(ap)) for code in CODES}
    stored = {code: (aug, aug.to_json(), results(aug)) for code, aug in built.items()}
    Path(sys.argv[1]).write_bytes(pickle.dumps(stored))
