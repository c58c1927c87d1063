"""Counting, splitting and remapping the classes of a dataset."""

import functools
import numbers
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias, cast

import numpy as np

from augpipe.core import params
from augpipe.core.buffers import Array
from augpipe.core.target import MaskKind, ShapeKind
from augpipe.datasets import derived, finding
from augpipe.datasets.finding import some
from augpipe.datasets.stratifying import stratified
from augpipe.datasets.table import Table
from augpipe.targets.pixels.mask import Mask

Groups: TypeAlias = Iterable[Hashable] | Callable[[str], Hashable]
Remapping: TypeAlias = Mapping[str, str | None] | Mapping[int, int | None]


def occurrences(table: Table, mask: Mask | None) -> tuple[Array, Array]:
    """The sample and the label of each object, each class of a sample, and each id of a mask."""
    owners = labels = np.zeros(0, np.int64)
    if table.objects is not None:
        owners = np.arange(len(table)).repeat(np.diff(table.objects.starts))
        labels = table.objects.columns["label"].astype(np.int64)
    elif (given := table.values.get("label")) is not None:
        owners, labels = given.nonzero() if given.ndim > 1 else (np.arange(len(given)), given)
    if mask is not None and len(table):
        paths, derivations = table.files["mask"], table.derivations_of("mask")
        found = [
            derived.ids_in(p, d, mask.palette) for p, d in zip(paths, derivations, strict=True)
        ]
        holders, ids = np.arange(len(table)).repeat(list(map(len, found))), np.concatenate(found)
        # A panoptic mask repeats the classes of its objects.
        new = ~np.isin(ids, labels)
        owners, labels = np.append(owners, holders[new]), np.append(labels, ids[new])
    return owners, labels.astype(np.int64)


def counts(table: Table, classes: list[str], mask: Mask | None) -> dict[str | int, int]:
    found: dict[str | int, int] = dict.fromkeys(classes, 0)
    for label, count in sorted(Counter(occurrences(table, mask)[1].tolist()).items()):
        if 0 <= label < len(classes):
            found[classes[label]] += count
        elif mask is None or label != fill_of(mask):
            found[label] = count
    return found


def split(
    table: Table, mask: Mask | None, fraction: float, seed: int, groups: Groups | None
) -> Array:
    """Whether each sample goes into the part."""
    if not (isinstance(fraction, numbers.Real) and 0 < fraction < 1):
        raise ValueError(f"split: fraction lies between 0 and 1, such as 0.2. Got {fraction!r}.")
    try:
        seed = params.read_number(seed, 0, whole=True)
    except (TypeError, ValueError) as error:
        raise type(error)(f"split: seed {error}") from None
    paths = table.files["image"]
    if isinstance(groups, str | Mapping | set):
        raise TypeError("split: groups is a list with a value for each sample, or a function.")
    # An image that is listed twice must not end up in both parts.
    keys = paths if groups is None else list(map(groups, paths) if callable(groups) else groups)
    if len(keys) != len(paths):
        raise ValueError(f"split: groups has {len(keys):,} values for {len(paths):,} samples.")
    if missing := [
        path for path, key in zip(paths, keys, strict=True) if key is None or key != key
    ]:
        raise ValueError(f"split: groups gives no group for {some(missing)}.")
    known: dict[Hashable, int] = {}
    members = np.array([known.setdefault(key, len(known)) for key in keys], np.int64)
    if len(known) < 2:
        raise ValueError(f"split: it takes two samples or groups, and there are {len(known)}.")
    owners, labels = occurrences(table, mask)
    chosen = stratified(owners, labels, members, float(fraction), seed)
    if not chosen.any():  # Each group is the only one of some class, so `rest` cannot keep all.
        chosen = stratified(owners[:0], labels[:0], members, float(fraction), seed)
    if chosen.all() or not chosen.any():  # The groups are too large for the fraction.
        chosen = (members == np.bincount(members).argmin()) == (fraction < 0.5)
    return chosen


def renamed(classes: list[str], mapping: Remapping) -> tuple[list[str], Array]:
    """The new classes, and the new label of each old one, or -1."""
    names: dict[str, str | None] = {}
    for old, new in mapping.items():
        if not (isinstance(old, str) and isinstance(new, str | None)):
            raise TypeError(
                f"remap maps names to names or None, or a mask's ids to ids. Got {old!r}: {new!r}."
            )
        if (name := finding.class_name(old)) not in classes:
            raise ValueError(
                f"remap: {old!r} is none of the classes, {some(classes) or 'unnamed'}."
            )
        names[name] = None if new is None else finding.class_name(new)
    after = [names.get(name, name) for name in classes]
    labels = {name: at for at, name in enumerate(dict.fromkeys(n for n in after if n is not None))}
    if classes and not labels:
        raise ValueError("remap: it drops every class.")
    return list(labels), np.array([-1 if n is None else labels[n] for n in after], np.int32)


def relabeled(table: Table, labels: Array, count: int) -> tuple[Table, Array]:
    """The table with each label replaced by `labels[old]`, and the rows that are left.

    `count` is the new number of classes. Masks are not changed.
    """
    rows = np.arange(len(table))
    if (objects := table.objects) is not None:
        new = labels[objects.columns["label"]]
        objects = replace(objects, columns=objects.columns | {"label": new})
        kept = np.flatnonzero(new >= 0)
        return replace(table, objects=objects.only(kept, kept.searchsorted(objects.starts))), rows
    if (old := table.values.get("label")) is None:
        return table, rows
    if old.ndim == 1:
        rows = np.flatnonzero((new := labels[old]) >= 0)
    else:
        new = np.zeros((len(old), count), old.dtype)
        for label in np.flatnonzero(labels >= 0):
            np.maximum(new[:, labels[label]], old[:, label], out=new[:, labels[label]])
    return replace(table, values=table.values | {"label": new}), rows


def by_id(
    classes: list[str], mapping: Remapping, mask: Mask
) -> tuple[list[str], dict[int, int | None]]:
    """The class names after remapping a mask's ids, and the checked mapping.

    A new id keeps its own name if it is unchanged, or else gets that of the first id mapped to it.
    """
    ids: dict[int, int | None] = {}
    for old, new in mapping.items():
        numbered = [each for each in (old, new) if isinstance(each, int | np.integer)]
        if len(numbered) < 1 + (new is not None) or max(map(abs, numbered)) >= 2**31:
            raise TypeError(f"remap maps a mask's ids to ids or None. Got {old!r}: {new!r}.")
        ids[int(old)] = None if new is None else int(new)
    fill = fill_of(mask)
    ignored = ids.get(fill, fill) if fill is not None else None
    named = {ids.get(old, old): name for old, name in reversed(list(enumerate(classes)))}
    named |= {old: name for old, name in enumerate(classes) if ids.get(old, old) == old}
    # An id far beyond the classes, or the one that is ignored, is not a class.
    real = [new for new in named if new is not None and 0 <= new < max(len(classes), 255)]
    last = max((new for new in real if new != ignored or new < len(real)), default=-1)
    return [named.get(new, str(new)) for new in range(last + 1)], ids


def with_ids(table: Table, mask: Mask, mapping: Mapping[int, int | None]) -> tuple[Table, Mask]:
    """Remap the masks' ids. None maps to the fill, which is remapped like any other id."""
    old = fill_of(mask)
    fill = None if old is None else mapping.get(old, old)
    if fill is None and None in mapping.values():
        raise ValueError(
            "remap: the pixels of a dropped class get the mask's fill, so that must be an id that "
            "stays. Open the dataset with fill=255, or with the id that your loss ignores."
        )
    ids = {key: int(fill or 0) if new is None else new for key, new in mapping.items()}
    change = functools.cache(lambda each: derived.remapped(each, ids, mask.palette))
    derivations = table.derivations | {"mask": list(map(change, table.derivations_of("mask")))}
    return replace(table, derivations=derivations), Mask(fill, scale=mask.scale)


def category_ids(ids: Sequence[object] | None, labels: Array) -> list[object] | None:
    """The category id of each new class. A class that was merged from several has None."""
    if ids is None:
        return None
    sources, own = Counter(labels.tolist()), dict(zip(labels.tolist(), ids, strict=True))
    return [own[new] if sources[new] == 1 else None for new in range(labels.max(initial=-1) + 1)]


def as_ids(labels: Array) -> dict[int, int | None]:
    return {old: None if new < 0 else new for old, new in enumerate(labels.tolist())}


def mask_of(target: object) -> Mask | None:
    """`target` if it holds ids. A "mask" may also have been declared a heatmap."""
    is_ids = isinstance(target, MaskKind) and not isinstance(target, ShapeKind)
    return cast(Mask, target) if is_ids else None


def fill_of(mask: Mask) -> int | None:
    return None if mask.fill is None else int(np.ravel(mask.fill)[0])
