"""Does augmentation help? One small CNN on 3,000 Fashion-MNIST images, three ways.

python -m benchmarks.fashion_mnist           # test accuracy, three seeds each
python -m benchmarks.fashion_mnist --tune    # the grid behind the settings, on validation images
"""

import argparse
import gzip
import itertools
import os
import statistics
import time
from pathlib import Path
from typing import NamedTuple

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
os.environ.setdefault("NO_ALBUMENTATIONS_UPDATE", "1")

import albumentations as A
import keras
import numpy as np
import tensorflow as tf

import augpipe as ap

TRAIN_IMAGES, VALIDATION_IMAGES, BATCH, STEPS = 3000, 10000, 64, 2000
SEEDS = (1, 2, 3)
ERASED_AREA, ERASED_RATIO = (0.02, 0.2), (0.3, 3.3)


class Recipe(NamedTuple):
    shift: int
    """Pixels of padding before the random crop."""
    flip: float
    erase: float


LEARNING_RATES = (0.003, 0.01)
RECIPES = (Recipe(1, 0.5, 0), Recipe(2, 0.5, 0), Recipe(1, 0.5, 0.5))

# The best rows of --tune.
PLAIN_RATE = 0.003
AUGMENTED_RATE, RECIPE = 0.01, Recipe(2, 0.5, 0)


def unchanged(batches, recipe, seed):
    return batches


def with_augpipe(batches, recipe, seed):
    aug = ap.Compose(
        [
            ap.RandomCrop(28, padding=recipe.shift),
            ap.HorizontalFlip(p=recipe.flip),
            ap.Erasing(ERASED_AREA, ERASED_RATIO, p=recipe.erase),
        ]
    )
    return batches.apply(aug.seeded(seed))


def with_albumentations(batches, recipe, seed):
    aug = A.Compose(
        [
            A.Pad(recipe.shift),
            A.RandomCrop(28, 28),
            A.HorizontalFlip(p=recipe.flip),
            A.Erasing(ERASED_AREA, ERASED_RATIO, p=recipe.erase),
        ],
        seed=seed,
    )

    def each(images):
        return np.stack([aug(image=image)["image"] for image in images])

    def augment(images, labels):
        augmented = tf.numpy_function(each, [images], tf.uint8)
        return tf.ensure_shape(augmented, images.shape), labels

    # One call a batch, and in order, since its transforms keep their draws on the instance.
    return batches.map(augment)


def read_split(folder, split):
    """Images [N,28,28,1] and labels of "train" or "t10k"."""
    if folder is None:
        images, labels = keras.datasets.fashion_mnist.load_data()[split == "t10k"]
    else:
        images, labels = (
            np.frombuffer(gzip.decompress((folder / name).read_bytes()), np.uint8, offset=header)
            for name, header in (
                (f"{split}-images-idx3-ubyte.gz", 16),
                (f"{split}-labels-idx1-ubyte.gz", 8),
            )
        )
    return images.reshape(-1, 28, 28, 1), labels


def small_cnn(rate, steps):
    model = keras.Sequential(
        [
            keras.Input((28, 28, 1)),
            keras.layers.Rescaling(1 / 255),
            keras.layers.Conv2D(16, 3, activation="relu"),
            keras.layers.MaxPooling2D(),
            keras.layers.Conv2D(32, 3, activation="relu"),
            keras.layers.MaxPooling2D(),
            keras.layers.Flatten(),
            keras.layers.Dense(128, activation="relu"),
            keras.layers.Dense(10),
        ]
    )
    model.compile(
        keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(rate, steps)),
        keras.losses.SparseCategoricalCrossentropy(from_logits=True),
    )
    return model


def run(train, held_out, augment, recipe, rate, seed, steps):
    """The accuracy on `held_out` in percent, and the seconds that training took."""
    keras.utils.set_random_seed(seed)
    model = small_cnn(rate, steps)
    examples = tf.data.Dataset.from_tensor_slices(train).shuffle(TRAIN_IMAGES, seed=seed)
    batches = examples.repeat().batch(BATCH, drop_remainder=True).take(steps)
    start = time.perf_counter()
    model.fit(augment(batches, recipe, seed).prefetch(2), shuffle=False, verbose=0)
    seconds = time.perf_counter() - start
    images, labels = held_out
    guesses = model.predict(images, batch_size=500, verbose=0).argmax(axis=1)
    return 100 * float(np.mean(guesses == labels)), seconds


def tune(train, validation, steps):
    print("| Shift | Flip | Erase | Learning rate | Validation accuracy |\n|---|---|---|---|---|")
    for recipe, rate in itertools.product((None, *RECIPES), LEARNING_RATES):
        augment = with_augpipe if recipe else unchanged
        accuracy, _ = run(train, validation, augment, recipe, rate, 0, steps)
        shift, flip, erase = recipe or (0, 0, 0)
        print(f"| {shift} | {flip} | {erase} | {rate} | {accuracy:.2f}% |", flush=True)


def compare(train, test, steps):
    print("| Augmentation | Test accuracy, mean ± sd | Each seed | Wall time a run, mean ± sd |")
    print("|---|---|---|---|")
    for name, augment, rate in (
        ("none", unchanged, PLAIN_RATE),
        ("augpipe", with_augpipe, AUGMENTED_RATE),
        ("albumentations", with_albumentations, AUGMENTED_RATE),
    ):
        runs = [run(train, test, augment, RECIPE, rate, seed, steps) for seed in SEEDS]
        accuracies, seconds = zip(*runs, strict=True)
        each = ", ".join(f"{accuracy:.2f}" for accuracy in accuracies)
        print(
            f"| {name} | {spread(accuracies, 2)}% | {each} | {spread(seconds, 1)} s |", flush=True
        )


def spread(values, digits):
    return f"{statistics.mean(values):.{digits}f} ± {statistics.stdev(values):.{digits}f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, help="a folder of the four idx .gz files")
    parser.add_argument("--tune", action="store_true", help="run the grid; reads no test image")
    parser.add_argument("--steps", type=int, default=STEPS)
    args = parser.parse_args()

    images, labels = read_split(args.data, "train")
    train = images[:TRAIN_IMAGES], labels[:TRAIN_IMAGES]
    if args.tune:
        tune(train, (images[-VALIDATION_IMAGES:], labels[-VALIDATION_IMAGES:]), args.steps)
    else:
        compare(train, read_split(args.data, "t10k"), args.steps)


if __name__ == "__main__":
    main()
