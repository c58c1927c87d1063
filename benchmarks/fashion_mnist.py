"""Does augmentation help? `python -m benchmarks.fashion_mnist`

One small CNN is trained on 1,000 Fashion-MNIST images in three ways, and scored on the test images
as they are and after a small shift and rotation.
"""

import argparse
import gzip
import os
import statistics
import time
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
os.environ.setdefault("NO_ALBUMENTATIONS_UPDATE", "1")

import albumentations as A
import keras
import numpy as np
import tensorflow as tf
from scipy import ndimage

import augpipe as ap

TRAIN_IMAGES, BATCH, STEPS, LEARNING_RATE = 1000, 64, 1500, 0.003
SHIFT, DEGREES = 2, 10


def unchanged(batches, seed):
    return batches


def with_augpipe(batches, seed):
    aug = ap.Compose([ap.RandomCrop(28, padding=SHIFT), ap.HorizontalFlip(), ap.Rotate(DEGREES)])
    return batches.apply(aug.seeded(seed))


def with_albumentations(batches, seed):
    steps = [A.Pad(SHIFT), A.RandomCrop(28, 28), A.HorizontalFlip(), A.Rotate(DEGREES, p=1)]
    aug = A.Compose(steps, seed=seed)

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


def displaced(images):
    """Each image shifted by up to 3 pixels and turned by up to 15 degrees, by neither library."""
    rng = np.random.default_rng(0)
    rotated = (ndimage.rotate(x, rng.uniform(-15, 15), reshape=False, order=1) for x in images)
    return np.stack([ndimage.shift(x, (*rng.integers(-3, 4, 2), 0), order=0) for x in rotated])


def small_cnn(steps):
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
        keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(LEARNING_RATE, steps)),
        keras.losses.SparseCategoricalCrossentropy(from_logits=True),
    )
    return model


def run(train, tests, labels, augment, seed, steps):
    """The accuracy on each of `tests` in percent, and the seconds that training took."""
    keras.utils.set_random_seed(seed)
    model = small_cnn(steps)
    examples = tf.data.Dataset.from_tensor_slices(train).shuffle(TRAIN_IMAGES, seed=seed)
    batches = examples.repeat().batch(BATCH, drop_remainder=True).take(steps)
    start = time.perf_counter()
    model.fit(augment(batches, seed).prefetch(2), shuffle=False, verbose=0)
    seconds = time.perf_counter() - start
    guesses = [model.predict(images, batch_size=500, verbose=0).argmax(axis=1) for images in tests]
    return *(100 * float(np.mean(each == labels)) for each in guesses), seconds


def spread(values, digits):
    return f"{statistics.mean(values):.{digits}f} ± {statistics.stdev(values):.{digits}f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, help="a folder of the four idx .gz files")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--steps", type=int, default=STEPS)
    args = parser.parse_args()

    train = tuple(each[:TRAIN_IMAGES] for each in read_split(args.data, "train"))
    images, labels = read_split(args.data, "t10k")
    tests = images, displaced(images)
    ways = {"none": unchanged, "augpipe": with_augpipe, "albumentations": with_albumentations}
    for augment in ways.values():
        run(train, (), labels, augment, 0, 2)  # What is paid once in a process is left out.
    # The ways take turns, so that a machine whose speed drifts treats them alike.
    runs = [
        [run(train, tests, labels, augment, seed, args.steps) for augment in ways.values()]
        for seed in range(1, args.seeds + 1)
    ]
    print(
        "| Augmentation | Test images | Shifted and rotated | Wall time a run |\n|---|--:|--:|--:|"
    )
    for name, *own in zip(ways, *runs, strict=True):
        plain, moved, seconds = zip(*own, strict=True)
        print(f"| {name} | {spread(plain, 1)}% | {spread(moved, 1)}% | {spread(seconds, 1)} s |")


if __name__ == "__main__":
    main()
