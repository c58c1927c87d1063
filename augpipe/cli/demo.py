"""Augment the sample photos through tf.data, from files and from a cache, and write a preview."""

import argparse
import os
import shutil
import tempfile
import time
from collections.abc import Iterable, Sized
from pathlib import Path

import PIL.Image

import augpipe as ap
from augpipe.data_samples import FOLDER, NAMES
from augpipe.viz.code import source_code

_BATCH, _COPIES, _EPOCHS = 32, 32, 6


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, default="preview.png", help="image to write")


def run(args: argparse.Namespace) -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    steps = [
        ap.Decode(),
        ap.RandomResizedCrop(224, scale=(0.3, 1)),
        ap.HorizontalFlip(),
        ap.ColorJitter(0.4, 0.4, 0.4, 0.05, p=0.8),
        ap.Normalize(),
    ]
    print(source_code(aug := ap.Compose(steps)), end="\n\n")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        files = ap.datasets.folders(_write_photos(Path(folder, "photos")))
        start = time.perf_counter()
        cached = files.cached(cache := Path(folder, "cache"))
        seconds = time.perf_counter() - start
        size = sum(file.stat().st_size for file in cache.iterdir()) / 1e6
        print(f"Cached {len(files)} photos in {seconds:.1f} s, as {size:.0f} MB")

        runs = [
            data.batches(aug, _BATCH, epochs=1 + epochs, seed=42, select=("image", "label"))
            for data, epochs in ((files, _EPOCHS), (cached, 4 * _EPOCHS))
        ]
        print("Element spec:", *runs[0].element_spec, sep="\n  ")
        slow, fast = map(_rate, runs)
        print(f"From the JPEG files: {slow:7,.0f} images a second")
        print(f"From the cache:      {fast:7,.0f} images a second, {fast / slow:.1f} times as many")

        ap.show(aug, files[::_COPIES].dataset, 2).save(args.output)
    print(f"Wrote {args.output}")


def _rate(batches: Iterable[tuple[Sized, Sized]]) -> float:
    """The first epoch pays for starting the pipeline, so it is not counted."""
    count, first, start = 0, _COPIES * len(NAMES), 0.0
    for _, labels in batches:
        count, now = count + len(labels), time.perf_counter()
        start = now if count <= first else start
    return (count - first) / (now - start)


def _write_photos(folder: Path) -> Path:
    """A class for each sample photo. Most datasets are JPEG, and most of these photos are PNG."""
    for name in NAMES:
        (own := folder / Path(name).stem).mkdir(parents=True)
        with PIL.Image.open(FOLDER / name) as photo:
            photo.convert("RGB").save(own / "0.jpg", quality=90)
        for copy in range(1, _COPIES):
            shutil.copy(own / "0.jpg", own / f"{copy}.jpg")
    return folder
