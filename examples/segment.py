"""Train a segmenter whose loss skips an ignore label, which also marks what augmentation pads.

python examples/segment.py --images JPEGImages/ --masks SegmentationClass/ --classes 21
python examples/segment.py --coco train.json train/
python examples/segment.py --yolo data.yaml
"""

import argparse
import math
from pathlib import Path

import keras
import numpy as np
import shapes
import tensorflow as tf

import augpipe as ap

MASK_TYPES = (".png", ".tif", ".tiff", ".gif", ".bmp")
HELD_OUT = 0.2


def opened(args):
    """The dataset, how many classes it has, and which field of its objects has their shapes."""
    if args.coco:
        data = ap.datasets.coco(*args.coco, masks=True)
        return data, 1 + len(data.classes), "masks"
    if args.yolo:
        data = ap.datasets.yolo(args.yolo, args.split or "train", polygons=True)
        return data, 1 + len(data.classes), "polygons"
    # Images may lack a mask, as in VOC, so the masks say which to read.
    masks = args.masks.glob("[!.]*") if args.masks != args.images else ()
    names = args.split or sorted(each.name for each in masks if each.suffix.lower() in MASK_TYPES)
    # With this fill, the pixels that a rotation or padding adds teach the model nothing.
    data = ap.datasets.pairs(args.images, args.masks, split=names or None, fill=args.ignore)
    return data, args.classes, None


def painted(batch, key, ignore):
    """Each image's objects as one mask: 0 is the background, and `ignore` a crowd or padding."""
    objects = batch["objects"]
    labels, masks = objects["label"].to_tensor(), objects[key].to_tensor()
    crowds = objects["iscrowd"].to_tensor() if "iscrowd" in objects else False
    ids = tf.pad(tf.where(crowds, ignore, labels + 1), [[0, 0], [1, 0]])
    masks = tf.reshape(masks, tf.concat([tf.shape(labels), tf.shape(batch["valid"])[1:3]], 0))
    # Where objects overlap the last one shows. Number 0 is the background.
    numbers = tf.range(1, tf.shape(ids)[1])[:, None, None] * tf.cast(masks, tf.int32)
    on_top = tf.maximum(tf.reduce_max(numbers, axis=1), 0)
    return batch["image"], tf.where(batch["valid"], tf.gather(ids, on_top, batch_dims=1), ignore)


def datasets(data, key, args):
    """The training and the validation batches."""
    augment = [
        ap.ScaleJitter(args.size, scale=(0.7, 1.5)),
        ap.HorizontalFlip(),
        ap.Rotate(10, p=0.5),
        ap.ColorJitter(0.3, 0.3, 0.3, 0.05),
    ]
    finish = [ap.Normalize(), ap.Rasterize()] if key == "polygons" else [ap.Normalize()]
    targets = data.targets | ({"valid": ap.Valid()} if key else {})

    def batches(part, steps, **options):
        pipeline = ap.Compose([ap.Decode(), *steps, *finish], targets)
        if not key:
            return part.batches(pipeline, args.batch, select=("image", "mask"), **options)
        objects = part.batches(pipeline, args.batch, **options)
        return objects.map(lambda batch: painted(batch, key, args.ignore))

    train, validation = data.cached(args.out / "cache").split(HELD_OUT, seed=args.seed)
    epochs = math.ceil(args.steps / train.steps(args.batch))
    return (
        batches(train, augment, epochs=epochs, seed=args.seed),
        batches(validation, [ap.LetterBox(args.size)]),
    )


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
        image, mask, _ = shapes.scene(rng, rng.integers(len(shapes.NAMES), size=3))
        image.save(images / f"{number}.jpg")
        mask.save(masks / f"{number}.png")
    return images, masks, 1 + len(shapes.NAMES)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--coco", nargs=2, metavar=("JSON", "IMAGES"))
    source.add_argument("--yolo", metavar="YAML", help="a dataset whose rows are polygons")
    source.add_argument("--images", type=Path, help="a folder of images (default: shapes)")
    parser.add_argument("--split", help="YOLO's split, or a text file of the images' names")
    parser.add_argument("--masks", type=Path, help="gray or palette PNGs with the images' names")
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
    if args.split and args.coco:
        parser.error("--split goes with --images or --yolo")
    if not (args.coco or args.yolo or args.images):
        args.images, args.masks, args.classes = write_shapes(args.out / "shapes")
    try:
        data, args.classes, key = opened(args)
    except (ImportError, OSError, ValueError) as error:
        raise SystemExit(error) from None
    if len(data) < 2:
        raise SystemExit("Training and validation need two or more images.")
    if not args.images and 0 <= args.ignore < args.classes:
        raise SystemExit(f"{args.ignore} is one of the classes. Give --ignore {args.classes}.")

    keras.utils.set_random_seed(args.seed)
    train, validation = datasets(data, key, args)
    model = small_segmenter(args)
    model.fit(train, steps_per_epoch=args.steps, shuffle=False, verbose=2)
    loss, overlap = model.evaluate(validation, verbose=0)
    print(f"validation loss {loss:.3f}, mean IoU {overlap:.3f}")
    args.out.mkdir(parents=True, exist_ok=True)
    model.save(args.out / "model.keras")


if __name__ == "__main__":
    main()
