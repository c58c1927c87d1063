"""The fields that a call looks at, or drops rows from, though they are no targets."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from augpipe.core.spec import Path, Spec, agree
from augpipe.engine.describe import field_name
from augpipe.engine.structure import Leaf, is_text, shape_of
from augpipe.engine.values import is_tensor

_FILE_KEYS = ("path", "file_name", "filename", "file_path", "image_path", "image/filename")


def find_key(key: str | int, paths: Sequence[Path]) -> list[Path]:
    """The paths under the sample's `key`, or else the nested ones that end with it."""
    if list(paths) == [()]:
        return [()] * (key in ("image", 0))
    top = [path for path in paths if path[0] == key]
    return top or [path for path in paths if path[-1] == key and isinstance(key, str)]


def switch_value(leaves: Sequence[Leaf], key: str | int) -> Any:
    paths = [leaf.path for leaf in leaves if leaf.path]
    if len(found := find_key(key, paths)) != 1:
        raise ValueError(
            f"Switch: {key!r} must name one field of the sample, which has "
            f"{[field_name(leaf.path) for leaf in leaves]}. Add the field, or correct the key."
        )
    return leaves[paths.index(found[0])].value


def check_switch(key: str | int, shape: Any, spec: Spec) -> None:
    """One value serves a whole batch too."""
    if shape and (len(shape) > len(spec.batch) or not agree(shape, spec.batch)):
        raise ValueError(
            f"Switch on {key!r}: it must be one number or text for each sample, got shape {shape}. "
            "For one-hot labels, add a field with their argmax."
        )


def switch_columns(values: Mapping[Any, Any], spec: Spec, count: int) -> dict[Any, np.ndarray]:
    """Each field that a `Switch` reads, with a value for each of `count` samples."""
    columns = {}
    for key, value in values.items():
        column = np.asarray(value)
        check_switch(key, column.shape, spec)
        if column.shape not in ((), (count,)):
            raise ValueError(f"Switch on {key!r}: it has {len(column)} values for {count} samples.")
        columns[key] = np.broadcast_to(column, (count,))
    return columns


def file_names(leaves: Sequence[Leaf], spec: Spec) -> list[Any]:
    """What names each sample's file, if anything does.

    If some field has a name of its own, as "mask" has in "mask_path", one for each field follows.
    """
    texts = {
        path: value
        for path, value, _ in leaves
        if path and (is_text(value) or not hasattr(value, "dtype"))
        if len(shape_of(value) or ()) == len(spec.batch)
    }
    names = [value for key in _FILE_KEYS for path, value in texts.items() if path[-1] == key][:1]
    paths = [(*f.path[:-1], f"{f.path[-1]}_path") if f.path else () for f in spec.fields]
    if not any(path in texts for path in paths):
        return names
    names = names or [next(texts[path] for path in paths if path in texts)]
    return names + [texts.get(path, names[0]) for path in paths]


def with_rows(value: Any, rows: Any, batch: Any) -> Any:
    """The `rows` of a field that passed by `batch`. One without a row for each sample is whole."""
    if isinstance(value, Mapping):
        return {key: with_rows(each, rows, batch) for key, each in value.items()}
    if isinstance(value, tuple):
        items = [with_rows(each, rows, batch) for each in value]
        return value._make(items) if hasattr(value, "_make") else tuple(items)
    shape = shape_of(value)
    if shape is not None and not (shape and agree(shape[:1], (shape_of(batch) or (None,))[:1])):
        return value
    if is_tensor(value) or is_tensor(rows):
        from augpipe.tfdata.bridge import gather

        return gather(value, rows, batch)
    return [value[row] for row in rows] if isinstance(value, list) else value[rows]
