"""Train a classifier on a labeled dataset. Run it again to resume where it stopped.

python examples/classify.py --data photos/ --out runs/photos
"""

import argparse
import json
import math
from pathlib import Path

import keras
import numpy as np
import shapes
import tensorflow as tf

import augpipe as ap

HELD_OUT = 0.2
FIELDS = ("image", "label")


def augmentation(size):
    return ap.Compose(
        [
            ap.Decode(),
            ap.RandomResizedCrop(size, scale=(0.5, 1)),
            ap.HorizontalFlip(),
            ap.ColorJitter(0.3, 0.3, 0.3, 0.05, p=0.8),
            ap.Normalize(),
        ]
    )


def preparation(size):
    """What validation and the served model do to a file."""
    return ap.Compose([ap.Decode(), ap.ResizeShortSide(size), ap.CenterCrop(size), ap.Normalize()])


def opened(args):
    """The training and the validation part."""
    data = ap.datasets.load(args.data, args.split)
    if len(data.classes) < 2 or "label" not in data[0] or np.ndim(data[0]["label"]):
        raise ValueError(f"{args.data} needs two or more classes, and one class for each image.")
    return data.cached(args.out / "cache").split(HELD_OUT, seed=args.seed)


def small_cnn(size, class_count):
    model = keras.Sequential([keras.Input((size, size, 3))])
    for filters in (16, 32, 64, 64):
        model.add(keras.layers.Conv2D(filters, 3, strides=2, padding="same", activation="relu"))
    model.add(keras.layers.GlobalMaxPooling2D())
    model.add(keras.layers.Dense(class_count, activation="softmax"))
    model.compile(keras.optimizers.Adam(2e-3), "sparse_categorical_crossentropy", metrics=["acc"])
    model.optimizer.build(model.trainable_variables)
    return model


def fit(model, train, args):
    step = tf.Variable(0)
    checkpoint = tf.train.Checkpoint(model=model, step=step)
    manager = tf.train.CheckpointManager(checkpoint, args.out / "checkpoints", max_to_keep=2)
    if manager.restore_or_initialize():
        print(f"resumed after step {int(step)}")
    if (start := int(step)) >= args.steps:
        return
    # A batch depends only on the seed and its number, so the step is all that the input needs.
    batches = train.batches(
        augmentation(args.size),
        args.batch,
        epochs=math.ceil(args.steps / train.steps(args.batch)),
        seed=args.seed,
        start=start,
        select=FIELDS,
    )
    for number, batch in enumerate(batches.take(args.steps - start), start + 1):
        loss, _ = model.train_on_batch(*batch)
        if number % args.save_every == 0 or number == args.steps:
            step.assign(number)
            manager.save()
            print(f"step {number}: loss {loss:.6f}", flush=True)
            model.reset_metrics()


def export(model, args):
    """A SavedModel from encoded files to class probabilities, which runs without augpipe."""
    prepare = preparation(args.size).to_tf()
    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint(
        "serve", lambda files: model(prepare(files)), [tf.TensorSpec([None], tf.string)]
    )
    archive.write_out(str(args.out / "saved_model"), verbose=False)


def write_shapes(folder):
    rng = np.random.default_rng(0)
    for kind, name in enumerate(shapes.NAMES):
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number in range(100):
            shapes.scene(rng, [kind])[0].save(folder / name / f"{number}.jpg")
    return folder


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, help="class folders or an export (default: shapes)")
    parser.add_argument("--split", help="such as train, if the export has several")
    parser.add_argument("--out", type=Path, default=Path("runs/classify"))
    parser.add_argument("--export", action="store_true", help="also write a SavedModel")
    parser.add_argument("--size", type=int, default=64)
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--steps", type=int, default=300, help="in all, over every resumed run")
    parser.add_argument("--save-every", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    args.data = args.data or write_shapes(args.out / "shapes")

    keras.utils.set_random_seed(args.seed)
    try:
        train, validation = opened(args)
    except (OSError, ValueError) as error:
        raise SystemExit(error) from None
    classes = train.classes
    # A checkpoint holds the old run's step and weights, so it must not meet other settings.
    names = ("split", "size", "batch", "seed")
    settings = {"data": str(args.data.resolve()), "classes": classes, "images": len(train)}
    settings |= {name: getattr(args, name) for name in names}
    record = args.out / "settings.json"
    if record.exists() and json.loads(record.read_text()) != settings:
        raise SystemExit(f"{record} is of a run with other settings. Give another --out.")
    record.write_text(json.dumps(settings, indent=1))

    model = small_cnn(args.size, len(classes))
    fit(model, train, args)
    batches = validation.batches(preparation(args.size), args.batch, select=FIELDS)
    _, accuracy = model.evaluate(batches, verbose=0)
    print(f"validation accuracy {accuracy:.3f} on {', '.join(classes)}")
    model.save(args.out / "model.keras")
    if args.export:
        export(model, args)


if __name__ == "__main__":
    main()
