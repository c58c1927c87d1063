"""The labels of a whole dataset in a few flat arrays, of which a sample is a slice."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from augpipe.codecs import references, scans, tiff_windows
from augpipe.codecs.references import Reference
from augpipe.core import mask_files
from augpipe.core.buffers import Array
from augpipe.datasets import derived
from augpipe.datasets.formats.coco_segmentation import decode_masks
from augpipe.targets.objects.padding import PADDING


@dataclass(frozen=True, eq=False)
class Objects:
    starts: Array
    """Sample `i` has the rows from `starts[i]` to `starts[i + 1]`."""
    columns: dict[str, Array]
    """A row for each object. Those of "masks" are packed, for `decode_masks`."""
    outlines: tuple[Array, Array] | None
    """The corners of all polygons, and the index of each object's first corner."""
    sizes: Array | None
    """The height and width of each sample's masks."""

    def of(self, sample: int, path: bytes) -> dict[str, Array]:
        start, end = self.starts[sample : sample + 2]
        found = {name: column[start:end].copy() for name, column in self.columns.items()}
        if self.sizes is not None:
            (found["masks"],) = decode_masks(found["masks"], self.sizes[sample], path)
        if self.outlines is not None:
            corners, starts = self.outlines
            lengths = np.diff(starts[start : end + 1])
            real = np.arange(lengths.max(initial=0)) < lengths[:, None]
            found["polygons"] = np.full((*real.shape, 2), PADDING, np.float32)
            found["polygons"][real] = corners[starts[start] : starts[end]]
        return found

    def only(self, rows: Array, starts: Array) -> "Objects":
        """The objects at `rows`. Sample `i` gets those from `starts[i]` to `starts[i + 1]`."""
        outlines = None
        if self.outlines is not None:
            corners, new_starts = _runs(self.outlines[1], rows)
            outlines = self.outlines[0][corners], new_starts
        columns = {name: column[rows] for name, column in self.columns.items()}
        return replace(self, starts=starts, columns=columns, outlines=outlines)

    def taken(self, samples: Array) -> "Objects":
        sizes = None if self.sizes is None else self.sizes[samples]
        return replace(self.only(*_runs(self.starts, samples)), sizes=sizes)


def _runs(starts: Array, chosen: Array) -> tuple[Array, Array]:
    """The positions within the `chosen` runs, and where each run starts among them."""
    lengths = np.diff(starts)[chosen]
    new = np.append(0, lengths.cumsum())
    return np.arange(new[-1]) + (starts[chosen] - new[:-1]).repeat(lengths), new


def grouped(
    count: int,
    owners: Sequence[int],
    columns: Mapping[str, Array],
    outlines: Sequence[bytes] | None = None,
    sizes: Array | None = None,
) -> Objects:
    """Objects, given in any order, by their `owners` among `count` samples.

    Each of `outlines` holds one polygon's float32 x and y.
    """
    samples = np.asarray(owners, np.int64)
    order, polygons = samples.argsort(kind="stable"), None
    if outlines is not None:
        ordered = [outlines[row] for row in order.tolist()]
        corners = np.frombuffer(b"".join(ordered), np.float32).reshape(-1, 2)
        polygons = corners, np.cumsum([0, *map(len, ordered)]) // corners.strides[0]
    starts = np.searchsorted(samples[order], np.arange(count + 1)).astype(np.int64)
    return Objects(starts, {name: each[order] for name, each in columns.items()}, polygons, sizes)


@dataclass(frozen=True, eq=False)
class Table:
    files: dict[str, list[str]]
    """The absolute paths of each sample's "image", and perhaps of its "mask"."""
    values: dict[str, Array] = field(default_factory=dict)
    objects: Objects | None = None
    cached: dict[str, dict[bytes, bytes]] = field(default_factory=dict)
    """For each cached field, a map from a file's reference to its cache entry's."""
    spacings: Array | None = None
    derivations: dict[str, list[bytes]] = field(default_factory=dict)
    """How a field is made from each of its files, if it is not the file as it is."""

    def __post_init__(self) -> None:
        if "mask" in self.files:
            mask_files.remember(self.files["image"], self.files["mask"])

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Unpickling builds the table anew, so fields that a pickle lacks get their defaults."""
        given = {each.name: state[each.name] for each in fields(self) if each.name in state}
        vars(self).update(state | vars(Table(**given)))

    def __len__(self) -> int:
        return len(self.files["image"])

    def taken(self, rows: Array) -> "Table":
        """A table of those samples."""
        if np.array_equal(rows, np.arange(len(self))):
            return self
        listed = rows.tolist()
        return replace(
            self,
            files={k: [each[row] for row in listed] for k, each in self.files.items()},
            values={name: column[rows] for name, column in self.values.items()},
            objects=self.objects and self.objects.taken(rows),
            spacings=None if self.spacings is None else self.spacings[rows],
            derivations={k: [each[row] for row in listed] for k, each in self.derivations.items()},
        )

    def derivations_of(self, name: str) -> list[bytes]:
        return self.derivations.get(name) or [b""] * len(self)

    def read(self, name: str, row: int) -> bytes:
        how = self.derivations[name][row] if name in self.derivations else b""
        return derived.read(self.files[name][row], how)

    def located(self, name: str) -> list[bytes]:
        """The text of each sample's `Reference` for the field `name`."""
        texts = map(references.to_file, self.files[name], self.derivations_of(name))
        held = self.cached.get(name, {})
        return [held.get(text, text) for text in texts]

    @cached_property
    def referred(self) -> set[str]:
        """The fields that samples give as references: cached ones, scans and large TIFFs."""
        return {k for k, paths in self.files.items() if k in self.cached or _are_large(paths)}

    def _given(self, name: str, row: int) -> bytes | Reference:
        if name not in self.referred:
            return self.read(name, row)
        how = self.derivations[name][row] if name in self.derivations else b""
        text = references.to_file(self.files[name][row], how)
        return Reference(self.cached.get(name, {}).get(text, text))

    def sample(self, row: int) -> dict[str, Any]:
        found: dict[str, Any] = {name: self._given(name, row) for name in self.files}
        found["path"] = os.fsencode(self.files["image"][row])
        found |= {name: column[row] for name, column in self.values.items()}
        if self.objects is not None:
            found["objects"] = self.objects.of(row, found["path"])
        return found


def _are_large(paths: Sequence[str]) -> bool:
    """Whether the files are scans or large TIFFs. Only the first and largest TIFF are checked."""
    tiffs = [path for path in paths if path.lower().endswith(tiff_windows.ENDINGS)]
    with suppress(OSError):
        if tiffs:
            some = tiffs[0], max(tiffs, key=os.path.getsize)
            return any(tiff_windows.open_large(path, True) for path in some)
    return any(path.lower().endswith(scans.ENDINGS) for path in paths[:1])
