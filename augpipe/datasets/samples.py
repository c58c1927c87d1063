"""What the readers of datasets return."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, SupportsIndex, overload

import numpy as np

from augpipe.core import params
from augpipe.core.buffers import Array
from augpipe.datasets import cache, finding, joining, order, preparing, writing
from augpipe.datasets.table import Table
from augpipe.datasets.written import Original
from augpipe.engine.transform import Transform
from augpipe.targets.pixels.mask import Mask

READERS: dict[str, Callable[..., "Samples"]] = {}
"""The readers by name. They import this module, so `loading` fills this in."""


class Samples:
    """A dataset on disk, as the readers return it. Labels are in memory, and files are read on use.

    `data[3]` is one sample, as NumPy arrays and bytes. A slice or a list of positions, as in
    `data[:800]`, gives a dataset of those samples. `a + b` joins two, matching classes by name.

    Attributes:
        targets: What each field holds, for `ap.Compose`.
        classes: The names of the classes, by label.
        category_ids: COCO's id of each class, by label. None for a class that this file lacks.
        keypoint_names: The name of each keypoint, if the dataset has them.
    """

    targets: dict[str, Any]
    classes: list[str]
    category_ids: list[Any] | None
    keypoint_names: list[str] | None

    def __init__(
        self,
        table: Table,
        targets: dict[str, Any],
        classes: Sequence[str],
        *,
        image_ids: list[Any] | None = None,
        category_ids: list[Any] | None = None,
        keypoint_names: list[str] | None = None,
    ) -> None:
        self._table, self._image_ids = table, image_ids
        self._rows: Array = np.arange(len(table.files["image"]))
        self.targets, self.classes = targets, list(classes)
        self.category_ids, self.keypoint_names = category_ids, keypoint_names

    @property
    def dataset(self) -> Any:
        """The samples in order, as a `tf.data.Dataset` of dicts."""
        from augpipe.tfdata.datasets import as_dataset

        return as_dataset(self._table, self._rows)

    def shuffled(self, seed: int | None = None, *, epoch: int | None = None) -> Any:
        """Return the samples as a `tf.data.Dataset` with a new random order in each pass.

        All positions are shuffled before any file is read, so no buffer holds images.

        Args:
            seed: An int that makes the orders repeat from run to run.
            epoch: The epoch's number, if you build a new dataset for each epoch. Every pass then
                has that epoch's order. It needs a `seed`.
        """
        from augpipe.tfdata.datasets import as_dataset

        if epoch is not None:
            if seed is None:
                raise ValueError("shuffled: epoch needs a seed, as in shuffled(42, epoch=epoch).")
            try:
                epoch = params.read_number(epoch, 0, whole=True)
            except (TypeError, ValueError) as error:
                raise type(error)(f"shuffled: epoch {error}") from None
        return as_dataset(self._table, self._rows, shuffle=True, seed=seed, epoch=epoch)

    def counts(self) -> dict[str | int, int]:
        """Count the samples or objects of each class, by name and in the order of the labels.

        Masks are read to count the samples that hold each id. An id without a name is its own key.
        """
        return preparing.counts(self._table.taken(self._rows), self.classes, self._mask)

    def split(
        self, fraction: float, *, seed: int = 0, groups: preparing.Groups | None = None
    ) -> tuple[Self, Self]:
        """Split the dataset at random into `(rest, part)`, stratified by class.

        Both have every class where that is possible. A class with only one sample goes to `rest`.

        Args:
            fraction: Fraction of the samples, and of each class, that goes to `part`.
            seed: An int. The same seed gives the same split.
            groups: Samples of one group, such as a patient, stay together. A list with a value for
                each sample, or a function of the image's path.
        """
        chosen = preparing.split(self._table.taken(self._rows), self._mask, fraction, seed, groups)
        return self[np.flatnonzero(~chosen)], self[np.flatnonzero(chosen)]

    def remap(self, mapping: preparing.Remapping) -> Self:
        """Return the dataset with classes renamed, merged or dropped.

        A dropped class loses its samples or its objects, and its pixels get the mask's `fill`.

        Args:
            mapping: New names by old name, with None to drop, as in `{"van": "car", "sign": None}`.
                For masks it may map ids, as in `{0: 255, 1: 0}`, before any augmentation.
        """
        table, mask, new = self._table.taken(self._rows), self._mask, self[:]
        rows, new._image_ids = np.arange(len(self)), self.image_ids
        if mask and table.objects is None and not any(isinstance(key, str) for key in mapping):
            new.classes, ids = preparing.by_id(self.classes, mapping, mask)
        else:
            new.classes, labels = preparing.renamed(self.classes, mapping)
            table, rows = preparing.relabeled(table, labels, len(new.classes))
            ids = preparing.as_ids(labels)
            new.category_ids = preparing.category_ids(self.category_ids, labels)
        if mask:
            table, new.targets["mask"] = preparing.with_ids(table, mask, ids)
        new._table, new._rows = table, rows
        return new

    def __add__(self, other: "Samples") -> Self:
        """The samples of both. Classes are matched by name, and new ones come after these."""
        if not isinstance(other, Samples):
            return NotImplemented
        if self.keypoint_names and other.keypoint_names not in (None, self.keypoint_names):
            raise ValueError("the two datasets have different keypoint_names.")
        parts = (
            joining.Part(e._table.taken(e._rows), e[:0].targets, e.classes) for e in (self, other)
        )
        new = copy.copy(self)
        new._table, targets, new.classes = joining.joined(*parts)
        new._rows, new.targets = np.arange(len(new._table)), dict(targets)
        # Ids mean something only within one file.
        ids = (self.image_ids or []) + (other.image_ids or [])
        agree = (self.classes, self.category_ids) == (other.classes, other.category_ids)
        new._image_ids = ids if ids and len(set(ids)) == len(new) else None
        new.category_ids = self.category_ids if agree else None
        return new

    @property
    def _mask(self) -> Mask | None:
        return preparing.mask_of(self.targets.get("mask"))

    def cached(
        self, folder: finding.Location, *, max_side: int | None = None, quality: int | None = None
    ) -> Self:
        """Return the same samples, decoded once into a folder and then memory-mapped.

        Only files that are new or have changed are decoded. Samples keep their size and their
        labels, and masks and scans are always stored exactly. The pipeline needs no change,
        `Decode` included.

        Args:
            folder: Where the cache is kept.
            max_side: In pixels. Larger images are stored shrunk, so that their longer side is this.
            quality: Store images as JPEG of this quality, from 1 to 100. None stores the pixels.
        """
        if max_side is not None:
            max_side = order.whole_number("cached: max_side", max_side, 1)
        if quality is not None:
            quality = order.whole_number("cached: quality", quality, 1, 100)
        place, twin = Path(finding.absolute(folder)), self[:]
        twin._table = cache.cached(self._table, self._rows, self.targets, place, max_side, quality)
        return twin

    def write(
        self,
        folder: finding.Location,
        format: str,
        *,
        aug: Transform | None = None,
        copies: int = 1,
        seed: int = 0,
    ) -> "Samples":
        """Write the dataset to disk, augmented or not, and return the result as a dataset.

        A label that the format cannot hold raises an error before anything is written.

        Args:
            folder: A new or empty folder.
            format: "folders", "pairs", "coco", "voc" or "yolo".
            aug: The pipeline. With None, the image files are copied.
            copies: With `aug`, the number of randomly augmented samples that each sample gives.
            seed: An int. The same seed gives the same augmented samples.
        """
        return write_splits({"": (self, aug, copies)}, folder, format, seed)[""]

    def _source(self) -> Original:
        ids = self.image_ids, self.category_ids, self.keypoint_names
        return Original(self._table.taken(self._rows), self.targets, self.classes, *ids)

    def batches(
        self,
        aug: Transform,
        batch_size: int,
        *,
        epochs: int | None = None,
        seed: int | None = None,
        start: int = 0,
        shard: tuple[int, int] | None = None,
        select: object = None,
        balance: bool = False,
        repeats: int = 1,
        drop_remainder: bool = False,
    ) -> Any:
        """Return all the augmented batches of a run, as a `tf.data.Dataset`.

        Each sample also gets its epoch's number, from 0, as the field `"epoch"`.

        Args:
            aug: The pipeline.
            batch_size: Number of samples in a batch.
            epochs: Number of epochs, each in a new random order. None is one pass in order, for a
                pipeline that is not random.
            seed: An int. Batch `k` depends only on `seed` and `k`. None uses the pipeline's seed,
                or else a new one. `start` and `shard` need a seed.
            start: Number of the first batch, to resume a run.
            shard: `(index, count)` gives worker `index` of `count` its part of each epoch.
            select: Fields to return as tuples, such as `("image", "label")`. It may be nested, and
                may name `"objects/bbox"`. None returns dicts.
            balance: Whether to sample all classes equally often, by repeating the rare ones.
            repeats: Number of times that each sample is augmented from one decoding.
            drop_remainder: Whether to drop an epoch's last batch if it is not full.
        """
        from augpipe.tfdata.batches import as_batches

        plan = order.Order(len(self), batch_size, shard, repeats, drop_remainder)
        numbers = plan.begin(aug, epochs, seed, start, balance)
        classes = order.by_class(self._table, self._rows) if balance else order.UNBALANCED
        return as_batches(self._table, self._rows, plan, classes, numbers, aug, select)

    def steps(
        self,
        batch_size: int,
        *,
        shard: tuple[int, int] | None = None,
        repeats: int = 1,
        drop_remainder: bool = False,
    ) -> int:
        """Return the number of batches in one epoch of `batches`.

        Args:
            batch_size: As in `batches`.
            shard: As in `batches`.
            repeats: As in `batches`.
            drop_remainder: As in `batches`.
        """
        return order.Order(len(self), batch_size, shard, repeats, drop_remainder).steps

    @property
    def spacings(self) -> Array | None:
        """Each scan's voxel size on axes 0, 1 and 2, `[N,3]`, in its file's units; 1 for `.npy`."""
        return None if self._table.spacings is None else self._table.spacings[self._rows]

    @property
    def paths(self) -> list[str]:
        """The path of each sample's image."""
        return self._chosen(self._table.files["image"])

    @property
    def mask_paths(self) -> list[str] | None:
        """The mask file of each sample, if it has one."""
        masks = self._table.files.get("mask")
        return None if masks is None else self._chosen(masks)

    @property
    def image_ids(self) -> list[Any] | None:
        """COCO's id of each sample."""
        return None if self._image_ids is None else self._chosen(self._image_ids)

    def _chosen(self, values: Sequence[Any]) -> list[Any]:
        return [values[row] for row in self._rows.tolist()]

    def __len__(self) -> int:
        return len(self._rows)

    @overload
    def __getitem__(self, which: slice | Sequence[int] | Array) -> Self: ...  # type: ignore[overload-overlap]
    @overload
    def __getitem__(self, which: SupportsIndex) -> dict[str, Any]: ...
    def __getitem__(self, which: Any) -> Any:
        rows = self._rows[which]
        if not rows.ndim:
            return self._table.sample(int(rows))
        part = copy.copy(self)
        part._rows, part.targets = rows.ravel(), copy.deepcopy(self.targets)
        return part

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return map(self._table.sample, self._rows.tolist())

    def __repr__(self) -> str:
        return f"<Samples: {len(self)} images, {len(self.classes)} classes, {self.targets}>"


def write_splits(
    splits: Mapping[str, tuple[Samples, Transform | None, int]],
    folder: finding.Location,
    format: str,
    seed: int,
) -> dict[str, Samples]:
    """Write an export's splits, each with its pipeline and its copies, and open them."""
    orders = {
        name: writing.SplitToWrite(data._source(), aug, n)
        for name, (data, aug, n) in splits.items()
    }
    opened = {}
    for name, ((reader, places, options), paths) in writing.write(
        orders, folder, format, seed
    ).items():
        data = READERS[reader](*places, **options)
        rows = {path: row for row, path in enumerate(data.paths)}
        opened[name] = data[[rows[path] for path in paths]]
    return opened
