"""Writing an image or a mask: as a copy of its file, or from pixels."""

import io
import re
import shutil
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import simplejpeg
import tifffile

from augpipe.codecs import decode, scans
from augpipe.codecs.stored import damage_reported
from augpipe.core.buffers import Array, with_channels
from augpipe.datasets import finding
from augpipe.datasets.table import Table

_QUALITY = 95
_JPEG_START = b"\xff\xd8\xff"
_ORIENTATION = re.compile(rb"(\x01\x12\0\x03\0\0\0\x01\0|\x12\x01\x03\0\x01\0\0\0)[\x02-\x08]")
"""EXIF's entry in either byte order, up to the byte that holds its value."""


def is_jpeg(table: Table, row: int) -> bool:
    path = table.files["image"][row].lower()
    if path.endswith(finding.IMAGES):
        return path.endswith((".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"))
    return table.read("image", row).startswith(_JPEG_START)


def encode(pixels: Array, stem: Path, as_jpeg: bool = False) -> Path:
    """Write a JPEG if that is wanted and can hold `pixels`, and else a PNG or a TIFF."""
    pixels = np.ascontiguousarray(with_channels(pixels))
    channels = pixels.shape[2]
    if as_jpeg and pixels.dtype == np.uint8 and channels in (1, 3):
        space, chroma = ("RGB", "420") if channels == 3 else ("GRAY", "Gray")
        return _saved(simplejpeg.encode_jpeg(pixels, _QUALITY, space, chroma), stem, ".jpg")
    if pixels.dtype.char in "BH" and channels in (1, 3, 4):
        if channels > 1:
            pixels = cv2.cvtColor(
                pixels, cv2.COLOR_RGB2BGR if channels == 3 else cv2.COLOR_RGBA2BGRA
            )
        return _saved(cv2.imencode(".png", pixels)[1].tobytes(), stem, ".png")
    bands, layout = (pixels, "contig") if channels > 1 else (pixels[..., 0], None)
    file = io.BytesIO()
    tifffile.imwrite(file, bands, photometric="minisblack", planarconfig=layout, metadata=None)
    return _saved(file.getvalue(), stem, ".tif")


def encode_ids(ids: Array, stem: Path) -> Path:
    fits = (np.min_scalar_type(each) for each in (ids.min(), ids.max()))
    narrow = np.result_type(*fits)
    return encode(ids.astype(narrow if narrow.char in "BH" else np.int32), stem)


def copy(table: Table, name: str, row: int, stem: Path) -> Path:
    """Write the field `name` as the dataset has it, without decoding."""
    source = table.files[name][row]
    ending = source[-7:] if source.lower().endswith(".nii.gz") else Path(source).suffix
    is_derived = name in table.derivations and table.derivations[name][row]
    if not is_derived and ending.lower() in (*finding.IMAGES, *scans.ENDINGS):
        return Path(shutil.copyfile(source, f"{stem}{ending.lower()}"))
    if (data := table.read(name, row)).startswith(_JPEG_START):
        return _saved(data, stem, ".jpg")
    with damage_reported(), PIL.Image.open(io.BytesIO(data)) as image:
        return _saved(data, stem, f".{image.format}".lower())


def without_orientation(path: Path) -> Path:
    """Remove the EXIF orientation, for labels that refer to the pixels as they are stored."""
    if _header(path)[2] == 1:
        return path
    if (data := path.read_bytes()).startswith(_JPEG_START):
        path.write_bytes(_ORIENTATION.sub(lambda entry: entry[1] + b"\x01", data, count=1))
        if _header(path)[2] == 1:
            return path
    path.unlink()
    return encode(decode.read_stored(data, 0, True).bands, path.with_suffix(""))


def upright_size(path: Path) -> tuple[int, int]:
    height, width, orientation = _header(path)
    return (width, height) if orientation > 4 else (height, width)


def _header(path: Path) -> tuple[int, int, int]:
    if (header := decode.read_header(path)) is None:
        raise ValueError("the file is damaged, so its size is unknown. Replace or remove it.")
    return header


def _saved(data: bytes, stem: Path, ending: str) -> Path:
    (path := Path(f"{stem}{ending}")).write_bytes(data)
    return path
