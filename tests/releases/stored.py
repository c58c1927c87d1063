"""Stores what a release saves beside `record.py`'s files: `python -m tests.releases.stored FOLDER`.

That is every kind of target with its defaults, as JSON and as a pickle, and an iterator checkpoint
of a dataset that is read from files. Run it once, on the release's own commit.
"""

import json
import pickle
import sys
from pathlib import Path

import numpy as np
import PIL.Image
import tensorflow as tf

import augpipe as ap
from tests.cases import PHOTO

TARGETS = [
    "Image()",
    "Video()",
    "Volume()",
    "Mask()",
    "Mask(palette=[(0,0,0),(9,9,9)])",
    "Heatmap()",
    "Heatmap(scale=0.5)",
    "Flow()",
    "Disparity()",
    "Intrinsics()",
    'Boxes("xyxy")',
    'OrientedBoxes("corners")',
    "Polygons()",
    "InstanceMasks()",
    "Keypoints()",
    'Keypoints(format="xyz")',
    "Keypoints(per_frame=True)",
    "PerBox()",
    "Label()",
    "Weight()",
    "Keep()",
]
RECIPES = ("imagenet_train", "imagenet_eval", "simclr", "nnunet")


def labeled():
    """A sample, and a pipeline that pads and mirrors it with the release's default targets."""
    flow = np.float32(np.indices(PHOTO.shape[:2]).transpose(1, 2, 0) // 8)
    sample = (PHOTO, PHOTO[..., 0] // 64, np.float32([[5, 6], [30, 20]]), flow)
    targets = (ap.Image(), ap.Mask(), ap.Keypoints(), ap.Flow())
    return sample, ap.Compose([ap.HorizontalFlip(p=1), ap.Pad(3)], targets)


def write_classes(root):
    for number, tile in enumerate(np.split(PHOTO[:, :8], 5)):
        folder = root / "ab"[number % 2]
        folder.mkdir(parents=True, exist_ok=True)
        PIL.Image.fromarray(tile).save(folder / f"{number}.png")


def from_files(root):
    data = ap.datasets.folders(root)
    aug = ap.Compose([ap.Decode(), ap.RandomCrop(6), ap.HorizontalFlip()], data.targets)
    return data.shuffled(3).repeat().batch(2).apply(aug.seeded(42))


def main(folder):
    sample, aug = labeled()
    pipelines = {code: ap.Compose([ap.Decode()], {"it": eval(code, vars(ap))}) for code in TARGETS}
    pipelines |= {name: getattr(ap.recipes, name)() for name in RECIPES} | {"labelled": aug}
    texts = {name: json.loads(each.to_json()) for name, each in pipelines.items()}
    (folder / "targets.json").write_text(json.dumps(texts) + "\n")
    (folder / "targets.pickle").write_bytes(pickle.dumps(pipelines))
    np.savez_compressed(folder / "labelled.npz", *aug(sample))

    root = Path("classes")  # The checkpoint holds the paths of the samples that were read ahead.
    write_classes(root)
    iterator = iter(from_files(root))
    for _ in range(3):
        next(iterator)
    tf.train.Checkpoint(iterator=iterator).write(str(folder / "files"))
    np.save(folder / "files_resumed.npy", [next(iterator)["image"] for _ in range(20)])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
