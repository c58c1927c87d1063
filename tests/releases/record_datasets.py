"""Stores datasets and a report: `python -m tests.releases.record_datasets FILE`, on 0.2.0."""

import json
import os
import pickle
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import PIL.Image

import augpipe as ap


def write_files():
    """A dataset in three formats, in the working directory. BMP has the same bytes everywhere."""
    pixels = np.arange(8 * 12 * 3, dtype=np.uint8).reshape(8, 12, 3)
    for number in range(3):
        for folder in ("images", "masks", f"classes/{'ab'[number % 2]}"):
            Path(folder).mkdir(parents=True, exist_ok=True)
            array = pixels[..., 0] % (number + 2) if folder == "masks" else pixels + number
            PIL.Image.fromarray(array).save(f"{folder}/{number}.bmp")
    images = [{"id": n, "file_name": f"{n}.bmp", "height": 8, "width": 12} for n in range(3)]
    shape = {"bbox": [1, 2, 6, 4], "segmentation": [[1, 2, 7, 2, 7, 6]], "keypoints": [3, 4, 2]}
    objects = [{"id": n, "image_id": n // 2, "category_id": 5, **shape} for n in range(3)]
    categories = [{"id": 5, "name": "cup", "keypoints": ["handle"]}]
    document = {"images": images, "annotations": objects, "categories": categories}
    Path("coco.json").write_text(json.dumps(document))


def opened():
    everything = {"masks": True, "polygons": True, "keypoints": True}
    return {
        "folders": ap.datasets.folders("classes")[[2, 0]],
        "pairs": ap.datasets.pairs("images", "masks"),
        "coco": ap.datasets.coco("coco.json", "images", **everything),
    }


def results(data):
    aug = ap.Compose([ap.Decode(), ap.CenterCrop(6)], data.targets)
    return [aug(sample) for sample in data]


if __name__ == "__main__":
    with TemporaryDirectory() as root, chdir(root):
        write_files()
        datasets = opened()
        for data in datasets.values():
            for paths in data._table.files.values():
                paths[:] = map(os.path.relpath, paths)
        stored = {name: (data, results(data)) for name, data in datasets.items()}
        report = ap.check(ap.Compose([ap.Decode()], datasets["coco"].targets), datasets["coco"])
    Path(sys.argv[1]).write_bytes(pickle.dumps((stored, report, repr(report))))
