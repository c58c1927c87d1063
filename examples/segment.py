"""Train a segmenter whose loss skips an ignore label, which also marks what augmentation pads.

python examples/segment.py --images JPEGImages/ --masks SegmentationClass/ --classes 21
"""

import argparse
import random
from pathlib import Path

import keras
import numpy as np
import shapes
import tensorflow as tf

import augpipe as ap

SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff")
HELD_OUT = 0.2


def pairs_in(images, masks):
    """Each mask with the picture of the same name. Pictures may lack a mask, as in VOC."""
    pictures = {path.stem: path for path in images.glob("*") if path.suffix.lower() in SUFFIXES}
    found = sorted(masks.glob("[!.]*.png"))
    if len(found) < 2:
        raise SystemExit(f"{masks} needs two or more PNG masks.")
    if alone := [mask.name for mask in found if mask.stem not in pictures]:
        raise SystemExit(f"{images} has no picture for {len(alone)} mask(s), such as {alone[0]}.")
    return [(str(pictures[mask.stem]), str(mask)) for mask in found]


def datasets(args):
    # With this fill, pixels that a rotation or a pad makes up teach the model nothing.
    targets = (ap.Image(), ap.Mask(fill=args.ignore))
    aug = ap.Compose(
        [
            ap.Decode(),
            ap.ScaleJitter(args.size, scale=(0.7, 1.5)),
            ap.HorizontalFlip(),
            ap.Rotate(10, p=0.5),
            ap.ColorJitter(0.3, 0.3, 0.3, 0.05),
            ap.Normalize(),
        ],
        targets,
    )
    prepare = ap.Compose([ap.Decode(), ap.LetterBox(args.size), ap.Normalize()], targets)

    def read(paths):
        return tf.io.read_file(paths[0]), tf.io.read_file(paths[1])

    pairs = pairs_in(args.images, args.masks)
    random.Random(args.seed).shuffle(pairs)
    cut = max(1, int(len(pairs) * HELD_OUT))
    train = tf.data.Dataset.from_tensor_slices(pairs[cut:]).shuffle(len(pairs), seed=args.seed)
    train = train.repeat().map(read).apply(aug.seeded(args.seed))
    validation = tf.data.Dataset.from_tensor_slices(pairs[:cut]).map(read).map(prepare)
    return train.batch(args.batch).prefetch(2), validation.batch(args.batch)


def small_segmenter(args):
    model = keras.Sequential([keras.Input((args.size, args.size, 3))])
    for filters in (16, 32):
        model.add(keras.layers.Conv2D(filters, 3, strides=2, padding="same", activation="relu"))
    for rate in (1, 2, 4):
        model.add(keras.layers.Conv2D(32, 3, dilation_rate=rate, padding="same", activation="relu"))
    model.add(keras.layers.Conv2D(args.classes, 1))
    model.add(keras.layers.Resizing(args.size, args.size))
    model.compile(
        keras.optimizers.Adam(3e-3),
        keras.losses.SparseCategoricalCrossentropy(from_logits=True, ignore_class=args.ignore),
        metrics=[
            keras.metrics.MeanIoU(args.classes, ignore_class=args.ignore, sparse_y_pred=False)
        ],
    )
    return model


def write_shapes(folder):
    rng, images, masks = np.random.default_rng(0), folder / "images", folder / "masks"
    for each in (images, masks):
        each.mkdir(parents=True, exist_ok=True)
    for number in range(200):
        picture, mask, _ = shapes.scene(rng, rng.integers(len(shapes.NAMES), size=3))
        picture.save(images / f"{number}.jpg")
        mask.save(masks / f"{number}.png")
    return images, masks, 1 + len(shapes.NAMES)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--images", type=Path, help="a folder of pictures (default: shapes)")
    parser.add_argument("--masks", type=Path, help="gray or palette PNGs with the pictures' names")
    parser.add_argument("--classes", type=int, help="how many, the background included")
    parser.add_argument("--ignore", type=int, default=shapes.OUTLINE, help="the id to skip")
    parser.add_argument("--out", type=Path, default=Path("runs/segment"))
    parser.add_argument("--size", type=int, default=64)
    parser.add_argument("--batch", type=int, default=16)
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    own = (args.images, args.masks, args.classes)
    if any(own) and not all(own):
        parser.error("give --images, --masks and --classes together")
    args.images, args.masks, args.classes = own if all(own) else write_shapes(args.out / "shapes")

    keras.utils.set_random_seed(args.seed)
    train, validation = datasets(args)
    model = small_segmenter(args)
    model.fit(train, steps_per_epoch=args.steps, shuffle=False, verbose=2)
    loss, overlap = model.evaluate(validation, verbose=0)
    print(f"validation loss {loss:.3f}, mean IoU {overlap:.3f}")
    args.out.mkdir(parents=True, exist_ok=True)
    model.save(args.out / "model.keras")


if __name__ == "__main__":
    main()
