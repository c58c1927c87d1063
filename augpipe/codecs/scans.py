"""Scans in `.npy` and NIfTI files. All but `.nii.gz` are memory-mapped."""

import json
import math
from functools import cached_property

import numpy as np

from augpipe.codecs.source import Box, Sides, StoredSource
from augpipe.codecs.stored import Stored, Unreadable, damage_reported
from augpipe.core.buffers import Array
from augpipe.core.limits import limits

ENDINGS = (".npy", ".nii", ".nii.gz")


class Scan(StoredSource):
    """`[D,H,W]` or `[D,H,W,C]`, with its axes in the order that NumPy or nibabel gives."""

    def __init__(self, path: str, derivation: bytes = b"") -> None:
        """Open a scan. A `derivation` remaps a mask's ids."""
        self._ids = json.loads(derivation)["ids"] if derivation else []
        self._compressed = path.lower().endswith(".gz")
        self.spacing: tuple[float, ...] = (1.0, 1.0, 1.0)
        self._slope, self._intercept = 1.0, 0.0
        if path.lower().endswith(".npy"):
            with damage_reported():
                data = np.load(path, mmap_mode="r")
            self._load = lambda: data
        else:
            try:
                import nibabel
            except ImportError:
                raise ImportError(
                    'NIfTI files are read by nibabel. Install it: pip install "augpipe[nifti]".'
                ) from None
            with damage_reported():
                image = nibabel.load(path, mmap="r")
                self.spacing = tuple(map(float, image.header.get_zooms()[:3]))
            data = image.dataobj
            self._load, self._slope, self._intercept = data.get_unscaled, data.slope, data.inter
        channels = [side for side in data.shape[3:] if side != 1]
        if data.ndim < 3 or len(channels) > 1 or 0 in data.shape or data.dtype.kind not in "biuf":
            raise Unreadable(
                f"a scan holds real numbers [D,H,W] or [D,H,W,C], and this file has {data.dtype} "
                f"{data.shape}."
            )
        self.shape = (*data.shape[:3], *(channels or [1]))
        self.dtype: np.dtype = data.dtype.newbyteorder("=")

    @cached_property
    def _numbers(self) -> Array:
        if self._compressed:
            limits.check("decoded_pixels", math.prod(self.shape), f"a .nii.gz of {self.shape}")
        with damage_reported():
            return np.asarray(self._load()).reshape(self.shape)

    def stored(self, box: Box, sides: Sides) -> Stored:
        numbers = self._numbers[box].astype(self.dtype, copy=False)
        if (self._slope, self._intercept) != (1, 0):
            numbers = (numbers * np.float64(self._slope) + self._intercept).astype(np.float32)
        if self._ids:
            old, new = np.array(sorted(self._ids), np.int32).T
            places = np.searchsorted(old[:-1], numbers)
            numbers = np.where(old[places] == numbers, new[places], numbers)
        return Stored(numbers, self.shape[-1])
