"""CPU time and peak memory of each reader, and of preparing a dataset, at two sizes.

Each image has three objects among 80 classes. The files are hard links to a few tiny ones. Each
measurement has a process of its own, and needs Linux.
"""

import json
import multiprocessing
import os
import re
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import augpipe as ap

_SIZES, _CLASSES, _LINKS = (10_000, 100_000), 80, 10_000


def _link(folder: Path, ending: str, count: int, contents: list[bytes]) -> None:
    folder.mkdir(parents=True)
    for number in range(count):
        first = number - number % _LINKS + number % _LINKS % len(contents)
        if first == number:
            (folder / f"{number}{ending}").write_bytes(contents[number % _LINKS])
        else:
            os.link(folder / f"{first}{ending}", folder / f"{number}{ending}")


def write(root: Path, count: int) -> None:
    import tensorflow as tf

    image = cv2.imencode(".jpg", np.zeros((16, 16, 3), np.uint8))[1].tobytes()
    mask = cv2.imencode(".png", np.eye(16, dtype=np.uint8))[1].tobytes()
    kinds = np.random.default_rng(0).integers(1, _CLASSES + 1, (500, 3)).tolist()
    _link(root / "images", ".jpg", count, [image])
    _link(root / "panoptic", ".png", count, [mask])
    rows = ["".join(f"1 1 9 1 9 9 1 9 c{k} 0\n" for k in each).encode() for each in kinds]
    _link(root / "dota", ".txt", count, rows)
    box = {"shape_type": "rectangle", "points": [[1, 1], [9, 9]]}
    documents = [{"shapes": [box | {"label": f"c{k}"} for k in each]} for each in kinds]
    _link(root / "labelme", ".json", count, [json.dumps(each).encode() for each in documents])
    labels = [kinds[number % len(kinds)] for number in range(count)]
    lines = (f"{n}.jpg,c{k},1,1,9.5,9\n" for n, each in enumerate(labels) for k in each)
    (root / "boxes.csv").write_text("filename,class,xmin,ymin,xmax,ymax\n" + "".join(lines))

    def segments(each: list[int]) -> list[dict[str, object]]:
        return [{"id": at, "category_id": k, "bbox": [1, 1, 8, 8]} for at, k in enumerate(each, 1)]

    document = {
        "images": [{"id": n, "file_name": f"{n}.jpg"} for n in range(count)],
        "categories": [{"id": k, "name": f"c{k}"} for k in range(1, _CLASSES + 1)],
        "annotations": [
            {"image_id": n, "file_name": f"{n}.png", "segments_info": segments(each)}
            for n, each in enumerate(labels)
        ],
    }
    (root / "panoptic.json").write_text(json.dumps(document))
    features = {"image/encoded": {"bytes_list": {"value": [image]}}}
    for side, value in zip(("xmin", "ymin", "xmax", "ymax"), (0.1, 0.1, 0.5, 0.5), strict=True):
        features[f"image/object/bbox/{side}"] = {"float_list": {"value": [value] * 3}}
    with tf.io.TFRecordWriter(str(root / "all.tfrecord")) as writer:
        for each in labels:
            features["image/object/class/label"] = {"int64_list": {"value": each}}
            writer.write(tf.train.Example(features={"feature": features}).SerializeToString())
    with tf.io.TFRecordWriter(str(root / "warm.tfrecord")) as writer:
        writer.write(tf.train.Example(features={"feature": features}).SerializeToString())


def _csv(root: Path) -> ap.datasets.Samples:
    return ap.datasets.csv(root / "boxes.csv", root / "images")


def _records(root: Path) -> Callable[[], object]:
    ap.datasets.tfrecords(root / "warm.tfrecord")  # Loads the compiled checksum.
    return partial(ap.datasets.tfrecords, root / "all.tfrecord")


def _sum(root: Path) -> Callable[[], object]:
    data = _csv(root)
    return lambda: data + data


WAYS: dict[str, Callable[[Path], Callable[[], object]]] = {
    "`csv`": lambda root: partial(_csv, root),
    "`load` of the CSV file": lambda root: partial(ap.datasets.load, root / "boxes.csv"),
    "`tfrecords`": _records,
    "`labelme`": lambda root: partial(ap.datasets.labelme, root / "labelme", root / "images"),
    "`dota`": lambda root: partial(ap.datasets.dota, root / "dota", root / "images"),
    "`coco_panoptic`": lambda root: partial(
        ap.datasets.coco_panoptic, root / "panoptic.json", root / "images"
    ),
    "`counts`": lambda root: _csv(root).counts,
    "`split`": lambda root: partial(_csv(root).split, 0.2),
    "`remap`": lambda root: partial(_csv(root).remap, {"c1": None, "c2": "c3"}),
    "`+`": _sum,
    "`split` of masks": lambda root: partial(
        ap.datasets.pairs(root / "images", root / "panoptic").split, 0.2
    ),
}
"""Each gives the call that is measured."""


def _memory(name: str) -> float:
    """In MB."""
    return int(re.findall(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def measure(title: str, root: Path) -> tuple[float, float]:
    call = WAYS[title](root)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before, start = _memory("VmRSS"), time.process_time()
    kept = call()  # noqa: F841  Freeing the result is no part of it.
    return time.process_time() - start, _memory("VmHWM") - before


def main() -> None:
    context = multiprocessing.get_context("spawn")
    print("| |", " | ".join(f"CPU seconds, {n:,} | Peak MB, {n:,}" for n in _SIZES), "|")
    print("|---|" + "--:|--:|" * len(_SIZES))
    with (
        tempfile.TemporaryDirectory() as name,
        ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool,
    ):
        roots = [Path(name, str(count)) for count in _SIZES]
        list(pool.map(write, roots, _SIZES))
        for title in WAYS:
            found = pool.map(partial(measure, title), roots)
            print(
                f"| {title} |",
                " | ".join(f"{s:.2f} | {mb:.0f}" for s, mb in found),
                "|",
                flush=True,
            )
