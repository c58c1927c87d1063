"""Where the windows of an image or a scan are, and reading them without reading the rest."""

import dataclasses
import itertools
import math
import os
from collections.abc import Iterator, Sequence

import numpy as np
import PIL.Image

from augpipe.codecs import references
from augpipe.codecs.references import Reference
from augpipe.codecs.source import Box, Sides, StoredSource
from augpipe.codecs.stored import ORIENTATIONS
from augpipe.codecs.tiff import has_four_bands
from augpipe.core.buffers import Array
from augpipe.core.limits import limits
from augpipe.core.target import ClipKind
from augpipe.engine.values import is_tensor
from augpipe.targets.pixels import derived_files, files
from augpipe.targets.pixels.image import Image
from augpipe.targets.pixels.volume import Volume
from augpipe.targets.target import Target
from augpipe.transforms.containers import Compose
from augpipe.transforms.geometry.crop import Crop
from augpipe.transforms.input import Decode

Index = tuple[int, ...]
"""The position of a window or a cell in the grid."""

_READ_AT_ONCE = 2**22
_MOST_CHANNELS = 32


class Grid:
    """Windows of `size` that cover `extent`. On each axis the last one ends with the image.

    A window starts at a multiple of `multiples`, and so the last may reach a little outside.
    """

    def __init__(self, extent: Sides, size: Sides, overlap: Sequence[float], multiples: Sides):
        self.extent, self.size = extent, size
        self.starts: list[list[int]] = []
        for side, length, fraction, unit in zip(extent, size, overlap, multiples, strict=True):
            stride = max(round(length * (1 - fraction) / unit), 1) * unit
            last = max(-((length - side) // unit), 0) * unit
            self.starts.append([*range(0, last, stride), last])

    def __len__(self) -> int:
        return math.prod(map(len, self.starts))

    def __iter__(self) -> Iterator[Index]:
        return itertools.product(*(range(len(starts)) for starts in self.starts))

    def corner(self, index: Index) -> Sides:
        return tuple(starts[at] for starts, at in zip(self.starts, index, strict=True))

    def box(self, index: Index) -> Box:
        """The part of a window that is inside the image."""
        sides = zip(self.corner(index), self.size, self.extent, strict=True)
        return tuple(slice(start, min(start + length, side)) for start, length, side in sides)

    def later_neighbors(self, index: Index) -> Iterator[Index]:
        """The windows after this one that overlap or touch it."""
        axes = zip(self.starts, self.corner(index), self.size, strict=True)
        near = (
            range(*np.searchsorted(starts, (start - length, start + length + 1)))
            for starts, start, length in axes
        )
        return (other for other in itertools.product(*near) if other > index)


class WindowReader:
    """Gives windows of an array, or of a file. `axes` is 2, 3, or None to infer it."""

    def __init__(self, image: object, axes: int | None, target: Target | None, decode: Decode):
        self._decode, self._held = decode, tuple[slice, ...]()
        self.extent: Sides
        if target and not axes:
            axes = 2 + isinstance(target, ClipKind)
        if isinstance(image, str | os.PathLike):
            image = Reference(references.to_file(os.fspath(image)))
        file: object = image
        if isinstance(image, Reference):
            self._reference = image = Reference(_value(image.text))
            if not isinstance(image.text, bytes):
                raise ValueError("give one image at a time, not a batch of them.")
            file = references.opened(image.text, decode.channels, True, derived_files.read)
        self._source = file if isinstance(file, StoredSource) else None
        self.target = target or Image()
        if self._source and len(self._source.shape) == 4:
            self.extent, self.target = self._source.shape[:3], _for_volume(self.target)
        elif self._source:
            transposes = decode.orient and ORIENTATIONS[self._source.orientation][0]
            self.extent = self._source.shape[1::-1] if transposes else self._source.shape[:2]
            self._heed_fourth_band(references.file_of(self._reference.text)[0])
        else:
            self._hold(_value(file), axes)
        if axes and axes != len(self.extent):
            raise ValueError(
                f"the windows have {axes} axes, but the image is {'x'.join(map(str, self.extent))}."
                " Give size as (height, width), or for a scan as (depth, height, width)."
            )

    def _hold(self, image: object, axes: int | None) -> None:
        if isinstance(image, bytes | PIL.Image.Image):
            if isinstance(image, bytes):
                self._heed_fourth_band(image)
            image = Compose([self._decode], self.target)(image)
        self._pixels = pixels = np.asarray(image)
        if not 2 <= pixels.ndim <= 4 or not pixels.size or pixels.dtype.kind not in "biuf":
            raise ValueError(
                "the image must be one image [H,W] or [H,W,C], one scan [D,H,W] or [D,H,W,C], or "
                f"a file. Got {pixels.dtype} of shape {pixels.shape}."
            )
        if not axes and (pixels.ndim == 4 or math.prod(pixels.shape[2:]) > _MOST_CHANNELS):
            raise ValueError(
                f"an array of shape {pixels.shape} may be a scan. If it is, give size as (depth, "
                "height, width). Otherwise give one image [H,W,C], and size as (height, width)."
            )
        self.extent = pixels.shape[: max(axes or 2, pixels.ndim - 1)]
        self._held = tuple(slice(0, side) for side in self.extent)
        if len(self.extent) == 3:
            self.target = _for_volume(self.target)

    def _heed_fourth_band(self, file: str | bytes) -> None:
        """Note in the target if the fourth band is not alpha, since only the file says so."""
        if self._decode.channels == 4 and file and has_four_bands(file):
            self.target = self.target.with_arguments(alpha=False)

    def window(self, box: Box) -> Array:
        """The pixels in `box`. Those of a file are read with the next ones of their row."""
        held = list(zip(box, self._held, strict=False))
        if not held or any(own.start < has.start or own.stop > has.stop for own, has in held):
            *lead, last = box
            across = math.prod(each.stop - each.start for each in lead)
            reach = last.start + int(min(_READ_AT_ONCE, limits.decoded_pixels / 4)) // across
            self._held = (*lead, slice(last.start, min(max(last.stop, reach), self.extent[-1])))
            self._pixels = self._read(self._held)
        return self._pixels[within(box, self._held)]

    def _read(self, box: Box) -> Array:
        assert self._source is not None
        if len(box) == 2:
            crop = Crop(*(each.start for each in box), *(each.stop - each.start for each in box))
            return np.asarray(Compose([self._decode, crop], self.target)(self._reference))
        # One source serves all windows, so that a compressed scan is unpacked once.
        dtype = np.dtype(np.float32 if self._decode.dtype == "uint8" else self._decode.dtype)
        scan, _ = files.read_scan(self._source, dtype, self._source.shape[3])
        assert not isinstance(scan, np.ndarray)
        return scan.read(box, self.extent)


def within(box: Box, outer: Box) -> Box:
    """`box`, counted from the start of `outer`."""
    sides = zip(box, outer, strict=True)
    return tuple(slice(own.start - other.start, own.stop - other.start) for own, other in sides)


def _value(value: object) -> object:
    return value.numpy() if is_tensor(value) else value  # type: ignore[attr-defined]


def _for_volume(target: Target) -> Target:
    if isinstance(target, ClipKind):
        return target
    given = {each.name: getattr(target, each.name) for each in dataclasses.fields(Image)}
    return Volume().with_arguments(**given | {"alpha": False})
