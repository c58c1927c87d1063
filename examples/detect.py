"""Read images and bounding boxes, and make the batches that a detector trains on.

python examples/detect.py --data export/ --split train --size 640

The export may be COCO, Pascal VOC, YOLO, CSV, LabelMe or TFRecord files. Batches are
(images, {"boxes", "labels"}), with pixel yxyx boxes padded with -1, as KerasHub's RetinaNet takes.
"""

import argparse
import csv
import math
from pathlib import Path

import numpy as np
import shapes

import augpipe as ap

FIELDS = ("image", {"boxes": "objects/bbox", "labels": "objects/label"})


def opened(args):
    data = ap.datasets.load(args.data, args.split, images=args.images)
    if not isinstance(boxes := data.targets.get("objects", {}).get("bbox"), ap.Boxes):
        raise ValueError(f"{args.data} has no axis-aligned bounding boxes.")
    if "iscrowd" in data[0]["objects"]:
        data = ap.datasets.load(args.data, args.split, images=args.images, crowds=False)
    # A box that loses most of its area is dropped, and its label with it.
    data.targets["objects"]["bbox"] = ap.Boxes(boxes.format, min_visibility=0.25)
    return data.cached(args.out / "cache", max_side=2 * args.size)


def batches(data, args):
    aug = ap.Compose(
        [
            ap.Decode(),
            ap.HorizontalFlip(),
            ap.ScaleJitter(args.size, scale=(0.5, 2)),
            ap.ColorJitter(0.3, 0.3, 0.3, 0.05),
            ap.Normalize(),
            ap.ConvertBoxes("yxyx"),
            ap.PadBoxes(args.max_boxes),
        ],
        data.targets,
    )
    epochs = math.ceil(args.steps / data.steps(args.batch))
    return data.batches(aug, args.batch, epochs=epochs, seed=args.seed, select=FIELDS)


def write_shapes(folder):
    rng, rows = np.random.default_rng(0), [("filename", "class", "xmin", "ymin", "xmax", "ymax")]
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(100):
        kinds = rng.integers(len(shapes.NAMES), size=rng.integers(1, 5))
        image, _, boxes = shapes.scene(rng, kinds)
        image.save(folder / (name := f"{number}.jpg"))
        rows += [(name, shapes.NAMES[kind], *box) for kind, box in zip(kinds, boxes, strict=True)]
    with open(folder / "boxes.csv", "w", newline="") as file:
        csv.writer(file).writerows(rows)
    return folder


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", help="an export's folder or file of labels (default: shapes)")
    parser.add_argument("--split", help="such as train, if the export has several")
    parser.add_argument("--images", help="the folder of images, if it is not found")
    parser.add_argument("--out", type=Path, default=Path("runs/detect"), help="for the cache")
    parser.add_argument("--size", type=int, default=128)
    parser.add_argument("--max-boxes", type=int, default=100)
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    args.data = args.data or write_shapes(args.out / "shapes")
    try:
        data = opened(args)
    except (OSError, ValueError) as error:
        raise SystemExit(error) from None
    print(f"{len(data)} images of {', '.join(data.classes)}")

    dataset = batches(data, args)
    print(dataset.element_spec)
    # To train, call detector.fit(dataset, steps_per_epoch=data.steps(args.batch), epochs=...).
    for step, (images, objects) in enumerate(dataset.take(args.steps), 1):
        real = objects["labels"] >= 0
        boxes, labels = objects["boxes"][real].numpy(), objects["labels"][real].numpy()
        first = f", the first of class {labels[0]} at {boxes[0].round()}" if len(boxes) else ""
        print(f"step {step}: {len(images)} images, {len(boxes)} boxes{first}")


if __name__ == "__main__":
    main()
