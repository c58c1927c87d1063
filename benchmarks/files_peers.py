"""The peers of `benchmarks.files`, each reading shuffled files in the forms that suit it."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import PIL.Image
import simplejpeg
import torch
import torchvision
from torchvision.transforms import v2

# isort: split
# Loading torch after TensorFlow can crash the process.
import tensorflow as tf

from augpipe import IMAGENET_MEAN, IMAGENET_STD
from augpipe.datasets import Samples
from benchmarks import with_albumentations, with_tensorflow
from benchmarks.forms import AUTOTUNE, as_op

CORES = len(os.sched_getaffinity(0))
Pass = Callable[[int], Callable[[], int]]
"""For a number of epochs, a function that goes through them and gives the count of samples."""


def through(dataset: tf.data.Dataset, count: int) -> Callable[[], int]:
    """The iterator lives until the next pass, because ending one can wait for the autotuner."""
    ended = []

    def run() -> int:
        ended.append(iterator := iter(dataset))
        for _ in iterator:
            pass
        return count

    return run


def _in_tf_data(count: int, each: Callable[..., Any], batch: int, whole: Any = None) -> Pass:
    def make(epochs: int) -> Callable[[], int]:
        dataset = tf.data.Dataset.range(count).shuffle(count).repeat(epochs)
        dataset = dataset.map(each, num_parallel_calls=AUTOTUNE).batch(batch)
        dataset = dataset.map(whole, num_parallel_calls=AUTOTUNE) if whole else dataset
        return through(dataset.prefetch(AUTOTUNE), count * epochs)

    return make


class _Items(torch.utils.data.Dataset):
    def __init__(self, count: int, item: Callable[[int], Any]) -> None:
        self.count, self.item = count, item

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> Any:
        return self.item(index)


def _in_loader(count: int, item: Callable[[int], Any], batch: int) -> Pass:
    """PyTorch's `DataLoader`, with a worker for each core that is started before the clock."""

    def make(epochs: int) -> Callable[[], int]:
        items = _Items(count, item)
        loader = torch.utils.data.DataLoader(
            items,
            batch,
            sampler=torch.utils.data.RandomSampler(items, num_samples=count * epochs),
            num_workers=CORES,
            persistent_workers=True,
            multiprocessing_context="fork",
        )
        run = lambda: sum(len(each[0]) for each in loader)  # noqa: E731
        if epochs > 1:
            run()
        return run

    return make


def _albumentations(count: int, item: Callable[[int], Any], batch: int) -> dict[str, Pass]:
    cv2.setNumThreads(0)  # As its manual advises where samples are worked on in parallel.
    specs = [tf.TensorSpec(each.shape, each.dtype) for each in item(0)]
    return {
        "albumentations in a DataLoader": _in_loader(count, item, batch),
        "albumentations in tf.data": _in_tf_data(count, as_op(item, specs), batch),
    }


def _read(path: str) -> np.ndarray:
    return cv2.imread(path, cv2.IMREAD_COLOR_RGB)


def _tf_image(paths: Sequence[str], batch: int, crop: Callable[[tf.Tensor], tf.Tensor]) -> Pass:
    files = tf.constant(paths)

    def each(index: tf.Tensor) -> tf.Tensor:
        image = tf.image.random_flip_left_right(crop(tf.io.read_file(files[index])))
        return with_tensorflow.normalize(with_tensorflow.jitter(image))

    return _in_tf_data(len(paths), each, batch)


def classify(paths: Sequence[str], batch: int) -> dict[str, Pass]:
    steps = v2.Compose(
        [
            v2.RandomResizedCrop(224),
            v2.RandomHorizontalFlip(),
            v2.ColorJitter(0.4, 0.4, 0.4, 0.1),
            v2.ToImage(),
            v2.ToDtype(torch.float32, scale=True),
            v2.Normalize(IMAGENET_MEAN, IMAGENET_STD, inplace=True),
        ]
    )
    readers = {
        "Pillow": lambda path: PIL.Image.open(path).convert("RGB"),
        "tensors": lambda path: torchvision.io.decode_image(path, "RGB"),
    }
    recipe = with_albumentations.ON_DECODED["classify"]
    found = _albumentations(len(paths), lambda index: recipe(_read(paths[index])), batch)
    for name, read in readers.items():
        found[f"torchvision, on {name}"] = _in_loader(
            len(paths), lambda index, read=read: [steps(read(paths[index]))], batch
        )
    return found | {"tf.image": _tf_image(paths, batch, with_tensorflow.decode_and_crop)}


def at_a_quarter(paths: Sequence[str], batch: int) -> Pass:
    """Right only for photos that are all this large, so not an ordinary form."""
    return _tf_image(paths, batch, lambda data: with_tensorflow.crop(tf.io.decode_jpeg(data, 3, 4)))


def detect(data: Samples, batch: int) -> dict[str, Pass]:
    paths, objects = data.paths, [sample["objects"] for sample in data]

    def item(index: int) -> list[np.ndarray]:
        own = objects[index]
        return with_albumentations.detect(_read(paths[index]), own["bbox"], own["label"])

    return _albumentations(len(data), item, batch)


def segment(data: Samples, batch: int) -> dict[str, Pass]:
    paths, masks = data.paths, data.mask_paths

    def item(index: int) -> list[np.ndarray]:
        mask = cv2.imread(masks[index], cv2.IMREAD_UNCHANGED)
        return with_albumentations.segment(_read(paths[index]), mask)

    return _albumentations(len(data), item, batch)


def ffcv(paths: Sequence[str], file: Path, batch: int) -> Pass:
    from ffcv import DatasetWriter, Loader, fields, transforms
    from ffcv.fields import decoders
    from ffcv.loader import OrderOption

    kinds = {"image": fields.RGBImageField(write_mode="raw"), "label": fields.IntField()}
    items = _Items(len(paths), lambda index: (_read(paths[index]), 0))
    DatasetWriter(str(file), kinds, num_workers=CORES).from_indexed_dataset(items)
    mean, std = np.array([IMAGENET_MEAN, IMAGENET_STD]) * 255
    image = [
        decoders.RandomResizedCropRGBImageDecoder((224, 224)),
        transforms.RandomHorizontalFlip(),
        transforms.NormalizeImage(mean, std, np.float32),
        transforms.ToTensor(),
    ]
    pipelines = {"image": image, "label": [decoders.IntDecoder(), transforms.ToTensor()]}
    loader = Loader(
        str(file), batch, CORES, order=OrderOption.RANDOM, drop_last=False, pipelines=pipelines
    )
    return lambda epochs: lambda: sum(len(each[0]) for _ in range(epochs) for each in loader)


def decoding(paths: Sequence[str]) -> Pass:
    """Reading and decoding each file, on every core, and keeping nothing."""

    def decode(own: Sequence[str]) -> int:
        for path in own:
            simplejpeg.decode_jpeg(Path(path).read_bytes())
        return len(own)

    def run(epochs: int) -> int:
        with ThreadPoolExecutor(CORES) as pool:
            return sum(pool.map(decode, [paths[at::16] for at in range(16)] * epochs))

    return lambda epochs: lambda: run(epochs)
