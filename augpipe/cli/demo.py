"""Augment the sample photos through tf.data, time it, and write a sheet of draws."""

import argparse
import io
import os
import time
from pathlib import Path

import PIL.Image

import augpipe as ap
from augpipe.data_samples import FOLDER, NAMES
from augpipe.viz.code import source_code

_BATCH, _BATCHES = 32, 32


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, default="preview.png", help="the sheet's file")


def run(args: argparse.Namespace) -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    import tensorflow as tf

    aug = ap.Compose(
        [
            ap.Decode(),
            ap.RandomResizedCrop(224, scale=(0.3, 1)),
            ap.HorizontalFlip(),
            ap.Rotate(15, border="reflect"),
            ap.ColorJitter(0.4, 0.4, 0.4, 0.05, p=0.8),
            ap.Normalize(),
        ]
    )
    print(source_code(aug), end="\n\n")
    files = [_as_jpeg(name) for name in NAMES]
    photos = tf.data.Dataset.from_tensor_slices((files, tf.range(len(files))))
    batches = photos.repeat().apply(aug.seeded(42)).batch(_BATCH, drop_remainder=True)
    print("Element spec:", *batches.element_spec, sep="\n  ")

    # The first batch pays for starting the pipeline.
    arrivals = [time.perf_counter() for _ in batches.take(1 + _BATCHES)]
    rate = _BATCH * _BATCHES / (arrivals[-1] - arrivals[0])
    print(f"Throughput: {rate:,.0f} images a second, JPEG decoding included")

    ap.show(aug, photos, 2).save(args.output)
    print(f"Wrote {args.output}")


def _as_jpeg(name: str) -> bytes:
    """Most training sets are JPEG, and most of the sample photos are PNG."""
    encoded = io.BytesIO()
    with PIL.Image.open(FOLDER / name) as photo:
        photo.convert("RGB").save(encoded, "JPEG", quality=90)
    return encoded.getvalue()
