"""Write a grid of random augmentations of some images, with their labels drawn on.

If the pipeline needs masks, boxes or keypoints, an unlabeled image gets placeholders at its center.
"""

import argparse
from pathlib import Path

import augpipe as ap
from augpipe.cli import data
from augpipe.viz.previews import SIZE

_ROWS = 16


def configure(parser: argparse.ArgumentParser) -> None:
    data.configure(parser)
    add = parser.add_argument
    add("-o", "--output", type=Path, default="preview.png", help="the image file to write")
    add("-n", type=int, default=8, help="augmentations of each image (default: 8)")
    add("--seed", type=int, default=0, help="the first augmentation's seed (default: 0)")
    add("--size", type=int, default=SIZE, help=f"longer side in pixels (default: {SIZE})")
    add("--rows", type=int, default=_ROWS, help=f"the most images to show (default: {_ROWS})")
    add("--steps", action="store_true", help="show the first image after each transform")


def run(args: argparse.Namespace) -> None:
    aug, samples, paths, labeled, _ = data.load(args)
    files = [*paths, *((labeled and labeled.mask_paths) or ())]
    if args.output.exists() and any(Path(f).exists() and args.output.samefile(f) for f in files):
        raise ValueError(f"{args.output} is one of the images. Give another file with -o.")
    if len(samples) > args.rows > 0 and not args.steps:
        which = f"the first {args.rows}" if labeled is None else f"{args.rows}, evenly spaced,"
        print(f"Showing {which} of {len(samples):,} images. --rows shows more.")
        if labeled is not None:
            # The first samples of a dataset tend to be of one class or one scene.
            samples = [samples[row * len(samples) // args.rows] for row in range(args.rows)]
    names = (labeled and labeled.classes) or None
    options = {"seed": args.seed, "size": args.size, "class_names": names}
    if args.steps:
        sheet = ap.show_steps(aug, samples, **options)
    else:
        sheet = ap.show(aug, samples, args.n, rows=args.rows, **options)
    sheet.save(args.output)
    print(f"Wrote {args.output}")
