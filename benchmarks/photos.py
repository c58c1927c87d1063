"""The pictures that the benchmarks run on."""

import io
from pathlib import Path

import numpy as np
import PIL.Image
from augpipe.data_samples import FOLDER, NAMES

HEIGHT, WIDTH = 375, 500
COUNT = 64


def _samples() -> list[PIL.Image.Image]:
    return [PIL.Image.open(FOLDER / name).convert("RGB") for name in NAMES]


def _jpeg(picture: PIL.Image.Image) -> bytes:
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=95)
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
    pictures = (PIL.Image.open(io.BytesIO(file)).convert("RGB") for file in files)
    return np.stack([np.asarray(picture.resize(size[::-1])) for picture in pictures])


def large_jpeg() -> bytes:
    """4000x3000 pixels, tiled from the samples. Enlarging one would leave far too little detail."""
    canvas, samples = PIL.Image.new("RGB", (4000, 3000)), _samples()
    for index, (left, top) in enumerate(np.ndindex(9, 10)):
        canvas.paste(samples[index % len(samples)], (left * 450, top * 300))
    return _jpeg(canvas)
