"""Stores what a release draws and saves: `python -m tests.releases.record FOLDER`.

Run it once, on the release's own commit. The files that it writes never change afterwards.
"""

import json
import pickle
import sys
from functools import partial
from pathlib import Path

import numpy as np
import tensorflow as tf

import augpipe as ap
from augpipe.transforms.policies.operations import MOVING, TONAL
from tests.cases import PHOTO, case
from tests.catalogue import EXAMPLES

SEEDS = (0, 1, 2)
LAST = ("ChannelsFirst()",)
"""No transform may follow these, so `Next` cannot."""

# The options and branches that the docstrings' examples do not reach.
VARIANTS = """
RandomCrop((48, 30), padding=(1, 2, 3, 4), pad_if_needed=True, border="mirror")
CenterCrop(20, position="bottom_right")
PadTo(60, multiple=7, position="random", border="wrap")
LetterBox((30, 64), position="random")
ResizeShortSide((20, 60), max_length=70)
ResizeLongSide((20, 60))
Resize(11)
RandomResizedCrop(24, scale=(0.9, 1), ratio=(3, 4))
Rotate(40, expand=True, border="reflect")
Rotate((90, 90))
Affine(10, (0.7, 1.3), 5, 8, scale_y=(0.9, 1.1), translate_y=2, shear_y=5, pixels=True)
Affine(10, shear=8, shear_y=5, shear_last=True, interpolation="nearest")
Perspective((0.9, 1))
Perspective(0.2, zoom=True, distribution="normal", overscan=True)
Erasing(fit="cap", fill=0.5)
Erasing(scale=(0.5, 0.9), fill="mean", erase_masks=True)
Cutout((5, 9), count=3, p=0.6)
Brightness(0.3, shift=0.2)
Solarize((0.2, 0.8))
Posterize((1, 6))
Equalize(method="opencv")
AutoContrast()
Grayscale(keep_channels=False)
RandAugment(6, (0, 30))
SomeOf([Rotate(20), Gamma(0.5), Cutout(9)], (1, 4), shuffle=True, replace=True)
OneOf([Compose([Rotate(20), Hue(0.2, p=0.5)]), Affine(translate=0.2, p=0.7)], p=0.8)
Compose([Views([Rotate(20), RandomCrop(24)], n=3), HorizontalFlip(), Brightness(0.3)])
Compose([RandomResizedCrop(32), HorizontalFlip(), ColorJitter(0.4, 0.4, 0.4, 0.1), Normalize()])
Compose([Affine(20, (0.8, 1.2)), Perspective(), RandomResizedCrop(32), Contrast(0.2), Gamma(0.2)])
Compose([RandomCrop(36, padding=4), HorizontalFlip(), Rotate(15), Cutout(8), ToFloat()])
Compose([Rescale((0.5, 2)), Rotate(10), RandomCrop(40, pad_if_needed=True), Erasing(p=0.5)])
""".strip().splitlines()


def built(code):
    """The transform of `code`, which may give by position what is now given by name.

    `AugMix` has the defaults that it had in those releases.
    """

    def affine(*args, **named):
        positions = ("rotate", "scale", "translate", "shear")
        return ap.Affine(**dict(zip(positions, args, strict=False)), **named)

    papers = partial(ap.AugMix, operations=MOVING + TONAL, style="paper")
    return eval(code, {**vars(ap), "Affine": affine, "AugMix": papers})


def transforms():
    """Each by the code that builds it."""
    found = {repr(each): each for each in EXAMPLES.values() if not isinstance(each, ap.Lambda)}
    return found | {code: built(code) for code in VARIANTS}


def numbers(value):
    """All the numbers in a step, however they are nested. A large array gives a few sums."""
    if isinstance(value, np.ndarray) and value.size > 16:
        flat = value.ravel().astype(np.float64)
        return [flat.size, flat.sum(), flat @ np.cos(np.arange(flat.size))]
    if isinstance(value, np.ndarray):
        return value.astype(np.float64).ravel().tolist()
    if isinstance(value, tuple | list):
        found = [number for each in value for number in numbers(each)]
        return numbers(np.array(found, np.float64))
    if isinstance(value, dict):
        return [number for key in sorted(value) for number in numbers(value[key])]
    if hasattr(value, "origin"):
        names = ("matrix", "size", "offsets", "indices", "axis", "rect", "params", "factor")
        names += ("bias", "offset", "mean", "std", "holes", "fill", "seed", "depths")
        return numbers({name: getattr(value, name, None) for name in names})
    return [float(value)] if isinstance(value, int | float | np.number) else []


def drawn(transform, seed):
    """The steps of one sample, and then a draw that shows how far the generator has come."""
    aug, sample = case(transform)
    logs = ap.Compose([aug, Next()]).record(sample, seed=seed)
    return [
        [[entry.step.origin, type(entry.step).__name__, *numbers(entry.step)] for entry in log]
        for log in logs[1].recording.logs[0]
    ]


class Next(ap.Transform):
    geometric = False

    def draw(self, rng, view):
        return ap.Kernel(lambda pixels, next: pixels, takes=None, next=rng.random())


def results(transform, seed):
    """The image, its mask and its objects, of the first view."""
    aug, sample = case(transform)
    output = aug(sample, seed=seed)
    kept = {key: output[key] for key in ("image", "mask", "boxes", "joints") if key in output}
    return {key: value[0] if isinstance(value, tuple) else value for key, value in kept.items()}


def resumable():
    aug = ap.Compose([ap.RandomCrop(6), ap.HorizontalFlip()])
    images = tf.data.Dataset.from_tensor_slices(np.stack(np.split(PHOTO[:, :8], 5)))
    return images.shuffle(5, seed=1).repeat().apply(aug.seeded(42)).batch(2).prefetch(2)


def main(folder):
    every = transforms()
    single = {code: each for code, each in every.items() if not (each.has_mixer or code in LAST)}
    draws = {code: [drawn(each, seed) for seed in SEEDS] for code, each in single.items()}
    lines = (f"{json.dumps(code)}: {json.dumps(steps)}" for code, steps in draws.items())
    (folder / "draws.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    outputs = {
        f"{code} {key}": value
        for code, each in every.items()
        for key, value in results(each, SEEDS[-1]).items()
    }
    np.savez_compressed(folder / "outputs.npz", **outputs)

    pipelines = {code: case(each)[0] for code, each in every.items()}
    pipelines["seeded"] = ap.Compose([ap.Rotate(30)], (ap.Video(), ap.Keep()), seed=7)
    (folder / "pipelines.pickle").write_bytes(pickle.dumps(pipelines))

    iterator = iter(resumable())
    for _ in range(3):
        next(iterator)
    tf.train.Checkpoint(iterator=iterator).write(str(folder / "iterator"))
    np.save(folder / "resumed.npy", [next(iterator) for _ in range(40)])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
