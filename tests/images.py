"""Images and files for tests, made without augpipe."""

import io
from pathlib import Path

import cv2
import numpy as np
import PIL.Image

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "data_samples"
COARSE_WARPS = cv2.__version__.startswith("4.")
"""OpenCV 4 rounds the places that it reads to 1/32 of a pixel."""


def read_photo(name="coffee.png", size=None):
    image = PIL.Image.open(SAMPLES / name).convert("RGB")
    return np.array(image.resize(size[::-1]) if size else image)


def encode(pixels, format="PNG", **options):
    file = io.BytesIO()
    image = pixels if isinstance(pixels, PIL.Image.Image) else PIL.Image.fromarray(pixels)
    image.save(file, format, **options)
    return file.getvalue()


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, dtype=np.uint8)


def as_dtype(pixels, dtype):
    """uint8 pixels on the full range of another dtype."""
    white = {"uint8": 255, "uint16": 65535, "float32": 1}[dtype]
    return (pixels.astype(np.float64) * white / 255).astype(dtype)


def difference(first, second):
    assert first.shape == second.shape
    return np.abs(first.astype(np.float64) - second)
