"""The images that the benchmarks run on, in memory and as datasets on disk."""

import io
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageDraw
from augpipe.data_samples import FOLDER, NAMES

HEIGHT, WIDTH = 375, 500
COUNT = 64
CLASSES = 10
_SHAPES = [(375, 500)] * 4 + [(333, 500), (333, 500), (500, 375), (500, 333), (480, 640)]
"""The commonest sizes of ImageNet and COCO. Every other photo differs from them a little."""
_DISTINCT = 128
_GRAIN = 4.5
"""Noise, in levels, that gives a 500x375 photo the 130 kB of ImageNet's average."""


def _samples() -> list[PIL.Image.Image]:
    return [PIL.Image.open(FOLDER / name).convert("RGB") for name in NAMES]


def _jpeg(image: PIL.Image.Image) -> bytes:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=95)
    return file.getvalue()


def jpegs(folder: Path | None = None) -> list[bytes]:
    """The JPEG files in `folder`, or 500x375 views of the sample photos at quality 95."""
    if folder:
        paths = sorted(p for p in folder.rglob("*") if p.suffix.lower() in (".jpg", ".jpeg"))
        if not paths:
            raise SystemExit(f"There are no JPEG files in {folder}.")
        return [paths[index % len(paths)].read_bytes() for index in range(4 * COUNT)]
    rng, samples, files = np.random.default_rng(0), _samples(), []
    for index in range(COUNT):
        photo = samples[index % len(samples)]
        left, top, right, bottom = rng.uniform(0, 0.05, 4) * (photo.size * 2)
        box = (left, top, photo.width - right, photo.height - bottom)
        files.append(_jpeg(photo.resize((WIDTH, HEIGHT), PIL.Image.Resampling.LANCZOS, box)))
    return files


def decoded(files: list[bytes], size: tuple[int, int] = (HEIGHT, WIDTH)) -> np.ndarray:
    images = (PIL.Image.open(io.BytesIO(file)).convert("RGB") for file in files)
    return np.stack([np.asarray(image.resize(size[::-1])) for image in images])


def large_jpeg() -> bytes:
    """4000x3000 pixels, tiled from the samples. Enlarging one would leave far too little detail."""
    canvas, samples = PIL.Image.new("RGB", (4000, 3000)), _samples()
    for index, (left, top) in enumerate(np.ndindex(9, 10)):
        canvas.paste(samples[index % len(samples)], (left * 450, top * 300))
    return _jpeg(canvas)


def _varied(count: int) -> Iterator[tuple[bytes, int, int]]:
    """JPEGs of many sizes, each with its height and width. They repeat after `_DISTINCT`."""
    rng, samples, made = np.random.default_rng(0), _samples(), []
    for index in range(min(count, _DISTINCT)):
        photo, shape = samples[index % len(samples)], _SHAPES[index % len(_SHAPES)]
        height, width = (shape * rng.uniform(0.8, 1.2, 2) ** (index % 2)).astype(int).tolist()
        left, top, right, bottom = rng.uniform(0, 0.05, 4) * (photo.size * 2)
        box = (left, top, photo.width - right, photo.height - bottom)
        pixels = np.asarray(photo.resize((width, height), PIL.Image.Resampling.LANCZOS, box))
        pixels = (pixels + rng.normal(0.5, _GRAIN, (height, width, 1))).clip(0, 255)
        file = io.BytesIO()
        PIL.Image.fromarray(pixels.astype(np.uint8)).save(file, "JPEG", quality=96, subsampling=0)
        made.append((file.getvalue(), height, width))
    return (made[index % _DISTINCT] for index in range(count))


def _write(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


def _outlines(index: int, height: int, width: int) -> list[tuple[int, np.ndarray]]:
    """The class and the polygon of each object in a photo: seven on average, as in COCO."""
    rng, found = np.random.default_rng(index), []
    for _ in range(rng.integers(1, 14)):
        radii = rng.uniform(0.04, 0.25, 2) * (width, height)
        center = rng.uniform(radii, (width, height) - radii)
        angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
        ring = np.stack([np.cos(angles), np.sin(angles)], 1) * rng.uniform(0.7, 1, (16, 1))
        found.append((int(rng.integers(CLASSES)), (center + ring * radii).round(1)))
    return found


def write_classify(folder: Path, count: int) -> Path:
    """A folder for each class, for `ap.datasets.folders(folder)` and `ImageFolder(folder)`."""
    for index, (data, _, _) in enumerate(_varied(count)):
        _write(folder / f"class{index % CLASSES}" / f"{index:06}.jpg", data)
    return folder


def write_detect(folder: Path, count: int) -> tuple[Path, Path]:
    """The arguments of `ap.datasets.coco`: a file of boxes and polygons, and the images' folder."""
    images, objects = [], []
    for index, (data, height, width) in enumerate(_varied(count)):
        _write(folder / "images" / (name := f"{index:06}.jpg"), data)
        images.append({"id": index, "file_name": name, "height": height, "width": width})
        for label, ring in _outlines(index, height, width):
            box = [*ring.min(0).tolist(), *np.ptp(ring, axis=0).round(1).tolist()]
            ids = {"id": len(objects), "image_id": index, "category_id": label + 1}
            shape = {"bbox": box, "area": box[2] * box[3], "segmentation": [ring.ravel().tolist()]}
            objects.append(ids | shape | {"iscrowd": 0})
    classes = [{"id": label + 1, "name": f"class{label}"} for label in range(CLASSES)]
    whole = {"images": images, "annotations": objects, "categories": classes}
    _write(folder / "objects.json", json.dumps(whole).encode())
    return folder / "objects.json", folder / "images"


def write_segment(folder: Path, count: int) -> tuple[Path, Path]:
    """The arguments of `ap.datasets.pairs`: folders of JPEGs and of PNG masks of class ids."""
    for index, (data, height, width) in enumerate(_varied(count)):
        mask, file = PIL.Image.new("L", (width, height)), io.BytesIO()
        for label, ring in _outlines(index, height, width):
            PIL.ImageDraw.Draw(mask).polygon(ring.ravel().tolist(), label + 1)
        mask.save(file, "PNG")
        _write(folder / "images" / f"{index:06}.jpg", data)
        _write(folder / "masks" / f"{index:06}.png", file.getvalue())
    return folder / "images", folder / "masks"


def write_large(folder: Path, count: int) -> Path:
    """Like `write_classify`, with 12-megapixel photos."""
    data = large_jpeg()
    for index in range(count):
        _write(folder / f"class{index % CLASSES}" / f"{index:06}.jpg", data)
    return folder
