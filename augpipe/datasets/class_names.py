"""Labels for the formats that name each object's class, and have no list of classes."""

from array import array
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress

import numpy as np

from augpipe.core.buffers import Array
from augpipe.datasets import finding, splits


class Names:
    """The class of each object, as it is read."""

    def __init__(self) -> None:
        self.places: dict[str, str] = {}
        """The file and line where each class first appears."""
        self._numbers: dict[str, int] = {}
        self._objects = array("i")

    def add(self, name: str, place: str) -> None:
        if name not in self._numbers:
            self._numbers[name] = len(self._numbers)
            self.places.setdefault(finding.class_name(name), place)
        self._objects.append(self._numbers[name])

    def classes(
        self, given: Iterable[str] | None, path: str, read: Callable[[str], Collection[str]]
    ) -> list[str]:
        """Those `given`, or else the sorted names here and in the other splits beside `path`."""
        if given is not None:
            return finding.class_names(given)
        spellings: dict[str, str] = {}
        for name, place in self.places.items():
            if len(name) > 1 and (other := spellings.setdefault(name.casefold(), name)) != name:
                raise ValueError(
                    f"{place}: the class {name!r} is spelled {other!r} in {self.places[other]}. "
                    "Spell it one way, or list both in classes=."
                )
        return in_order(splits.all_classes(self.places, of_other_splits(path, read)))

    def labels(self, classes: list[str]) -> Array:
        labels = {name: label for label, name in enumerate(classes)}
        for name, place in self.places.items():
            if name not in labels:
                raise ValueError(
                    f"{place}: the class {name!r} is not in classes, {finding.some(classes)}."
                )
        table = np.array([labels[finding.class_name(name)] for name in self._numbers], np.int32)
        return table[np.asarray(self._objects)]


def of_other_splits(
    path: str, read: Callable[[str], Collection[str]]
) -> dict[str, Collection[str]]:
    """The names that `read` finds in each other split. Errors wait until that split is opened."""
    found = {}
    for other in splits.others(path):
        with suppress(ValueError, OSError):
            found[other] = read(other)
    return found


def in_order(names: Collection[str]) -> list[str]:
    """Sorted, and by value if all are whole numbers, so that "10" follows "9"."""
    are_numbers = all(name.removeprefix("-").isdecimal() for name in names)
    return sorted(sorted(names), key=int) if are_numbers else sorted(names)
