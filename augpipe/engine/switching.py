"""The fields that a `Switch` reads, and finding a field by its key."""

from collections.abc import Mapping, Sequence

import numpy as np

from augpipe.core.base_transform import Switches
from augpipe.core.spec import Path, Shape, Spec, agree
from augpipe.engine.describe import field_name
from augpipe.engine.structure import Leaf


def find_key(key: str | int, paths: Sequence[Path]) -> list[Path]:
    """The paths under the sample's `key`, or else the nested ones that end with it."""
    if list(paths) == [()]:
        return [()] * (key in ("image", 0))
    top = [path for path in paths if path[0] == key]
    return top or [path for path in paths if path[-1] == key and isinstance(key, str)]


def switch_value(leaves: Sequence[Leaf], key: str | int) -> object:
    paths = [leaf.path for leaf in leaves if leaf.path]
    if len(found := find_key(key, paths)) != 1:
        raise ValueError(
            f"Switch: {key!r} must name one field of the sample, which has "
            f"{[field_name(leaf.path) for leaf in leaves]}. Add the field, or correct the key."
        )
    return leaves[paths.index(found[0])].value


def check_switch(key: str | int, shape: Shape | None, spec: Spec) -> None:
    """Refuse a field that has neither one value for each sample nor one for the whole batch."""
    if shape and (len(shape) > len(spec.batch) or not agree(shape, spec.batch)):
        raise ValueError(
            f"Switch on {key!r}: it must be one number or text for each sample, got shape {shape}. "
            "For one-hot labels, add a field with their argmax."
        )


def switch_columns(values: Mapping[str | int, object], spec: Spec, count: int) -> Switches:
    """Each field that a `Switch` reads, with a value for each of `count` samples."""
    columns = {}
    for key, value in values.items():
        column = np.asarray(value)
        check_switch(key, column.shape, spec)
        if column.shape not in ((), (count,)):
            raise ValueError(f"Switch on {key!r}: it has {len(column)} values for {count} samples.")
        columns[key] = np.broadcast_to(column, (count,))
    return columns
