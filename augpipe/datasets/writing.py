"""Writing a dataset, as it is or as augmented copies.

Names and seeds follow from a sample's position, so the output does not depend on the threads.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from augpipe.core.buffers import Array, with_channels
from augpipe.core.progress import Progress
from augpipe.core.target import ClipKind
from augpipe.datasets import finding, image_files, output_folder, parallel, preparing
from augpipe.datasets.augmenting import Augmenter, flat
from augpipe.datasets.formats.coco_writer import CocoWriter
from augpipe.datasets.formats.folders_writer import FoldersWriter, PairsWriter
from augpipe.datasets.formats.voc_writer import VocWriter
from augpipe.datasets.formats.yolo_writer import YoloWriter
from augpipe.datasets.order import whole_number
from augpipe.datasets.written import Item, Opening, Original, Writer, check_size, things_of
from augpipe.engine.seeds import generator, seed_words
from augpipe.engine.transform import Transform

WRITERS: dict[str, type[Writer[Any]]] = {
    each.format: each for each in (FoldersWriter, PairsWriter, CocoWriter, VocWriter, YoloWriter)
}
_PER_JOB = 8
_BATCH = 16
"""A mixing transform finds its partners among at most this many samples."""
_Job = tuple[Iterable[int], Iterable[Mapping[str, Array] | None]]
"""The positions of some images in a split, and an iterable that computes their fields lazily."""


class SplitToWrite(NamedTuple):
    """What to write of one split."""

    source: Original
    aug: Transform | None
    copies: int


class Result(NamedTuple):
    opening: Opening
    paths: list[str]
    """The images, with the copies of each sample side by side."""


def write(
    orders: Mapping[str, SplitToWrite], place: finding.Location, format: str, seed: int
) -> dict[str, Result]:
    """Write all splits or none. A dataset on its own has the name ""."""
    if format not in WRITERS:
        raise ValueError(f"format must be one of {', '.join(WRITERS)}. Got {format!r}.")
    output_folder.check_empty(folder := Path(os.path.realpath(finding.absolute(place))))
    names, words = output_folder.UniqueNames(), seed_words(seed)
    splits = {
        name: _Split(order, WRITERS[format], name, names, (*words, number))
        for number, (name, order) in enumerate(orders.items())
    }
    total = sum(len(each.stems) for each in splits.values())
    with output_folder.staged(folder) as draft, Progress("Writing", total) as bar:
        return {name: each.write(draft, folder, bar) for name, each in splits.items()}


class _Split:
    def __init__(
        self,
        order: SplitToWrite,
        kind: type[Writer[Any]],
        name: str,
        names: output_folder.UniqueNames,
        seed: tuple[int, ...],
    ) -> None:
        source, aug, self._copies = order.source, order.aug, whole_number("copies", order.copies, 1)
        if aug is not None and not isinstance(aug, Transform):
            raise TypeError(f"aug must be a pipeline, such as ap.Compose([...]). Got {aug!r}.")
        if self._copies > 1 and not (aug and (aug.is_stochastic() or aug.all_switch_keys)):
            raise ValueError(
                "without a random pipeline all copies would be identical. Leave out copies."
            )
        if not len(source.table):
            raise ValueError("the dataset has no samples to write.")
        if self._copies > 1:
            source = source._replace(image_ids=None)
        self._table, self._seed, self._fields = source.table, seed, flat(source.targets)
        # Errors in the dataset are reported before those in the pipeline.
        self._writer = kind(source, self._fields, name)
        self._augment = None if aug is None else Augmenter(source, aug)
        if self._augment:
            self._fields = self._augment.fields
            self._writer = kind(source, self._fields, name)
        elif (mask := preparing.mask_of(self._fields.get("mask"))) and mask.palette:
            self._table = preparing.with_ids(self._table, mask, {})[0]
        if isinstance(self._fields["image"], ClipKind) and self._table.derivations:
            raise ValueError("scans whose ids were remapped cannot be written. Remap them after.")
        self.stems: list[str] = []
        for row, path in enumerate(self._table.files["image"]):
            folder, stem = self._writer.image_folder(row), _stem(path)
            for copy in range(self._copies):
                self.stems.append(
                    names.take(folder, f"{stem}_{copy}" if self._copies > 1 else stem)
                )

    def write(self, draft: Path, folder: Path, bar: Progress) -> Result:
        for inner in self._writer.folders():
            (draft / inner).mkdir(parents=True, exist_ok=True)
        paths, entries = [""] * len(self.stems), [None] * len(self.stems)
        done = parallel.in_order(lambda job: self._job(draft, job), self._jobs())
        with closing(done):
            for job in done:
                for number, name, entry in job:
                    inner = self._writer.image_folder(number // self._copies)
                    paths[number], entries[number] = os.path.join(folder, inner, name), entry
                bar.advance(len(job))
        opening = self._writer.finish(draft, entries)
        places = tuple(folder / each.relative_to(draft) for each in opening.places)
        return Result(opening._replace(places=places), paths)

    def _jobs(self) -> Iterator[_Job]:
        count, copies, augment = len(self._table), self._copies, self._augment
        if augment and augment.mixes:
            for copy in range(copies):
                order = generator((*self._seed, copy)).permutation(count)
                for rows in np.array_split(order, -(-count // _BATCH)):
                    numbers = (rows * copies + copy).tolist()
                    yield numbers, augment.mixed(rows.tolist(), copy, self._seed)
            return
        step = max(_PER_JOB // copies, 1)
        for start in range(0, count, step):
            own = range(start, min(start + step, count))
            made = (augment.copies(row, copies, self._seed) if augment else [None] for row in own)
            yield range(own.start * copies, own.stop * copies), chain.from_iterable(made)

    def _job(self, draft: Path, job: _Job) -> list[tuple[int, str, Any]]:
        results = []
        for number, values in zip(*job, strict=True):
            with finding.reading(self._table.files["image"][row := number // self._copies]):
                results.append((number, *self._sample(draft, row, number, values)))
        return results

    def _sample(
        self, draft: Path, row: int, number: int, values: Mapping[str, Array] | None
    ) -> tuple[str, object]:
        table, fields = self._table, self._fields
        stem = draft / self._writer.image_folder(row) / self.stems[number]
        mask_stem = stem.parent.with_name("masks") / stem.name if "mask" in fields else None
        if values is None:
            path = image_files.copy(table, "image", row, stem)
            if getattr(fields["image"], "orient", None) is False:
                path = image_files.without_orientation(path)
            if mask_stem:
                image_files.copy(table, "mask", row, mask_stem)
            if not table.objects or "objects/bbox" not in fields:
                return path.name, None
            shape = (*image_files.upright_size(path), 3)
            objects = table.objects.of(row, os.fsencode(table.files["image"][row]))
            values = {f"objects/{name}": each for name, each in objects.items()}
        else:
            as_jpeg = self._writer.prefers_jpeg or image_files.is_jpeg(table, row)
            path = image_files.encode(values["image"], stem, as_jpeg)
            height, width, channels = with_channels(values["image"]).shape
            shape = height, width, channels
            if mask_stem:
                check_size("a mask", values["mask"].shape[:2], shape[:2])
                image_files.encode_ids(values["mask"], mask_stem)
            if "objects/bbox" not in fields:
                return path.name, None
        things = things_of(values, fields, shape[:2])
        return path.name, self._writer.add(draft, Item(path, number, shape, things))


def _stem(path: str) -> str:
    """The stem of "a.jpg.png" is "a_jpg", since "a.jpg" in a list of names would be read as "a"."""
    stem = output_folder.safe(finding.stem(os.path.basename(path)).replace("#", "_"))
    return stem if finding.stem(stem) == stem else stem.replace(".", "_")
