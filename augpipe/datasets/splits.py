"""The other splits of an export, with which a split must agree on the label of each class."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from augpipe.datasets import finding

_WORDS = "trainval|training|train|validation|valid|minival|val|testing|test|evaluation|eval|dev"
_WORD = re.compile(rf"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))(?i:{_WORDS})(?:set)?(?![a-z])")
_NAME = re.compile(rf"({_WORDS})[-_ ]?(set|data|images|imgs|\d*)", re.IGNORECASE)
_DEPTH = 3
"""How many of a path's last parts may name its split, as in `train/annotations/boxes.json`."""


def is_split(name: str) -> bool:
    """Whether a folder's whole name is that of a split, such as `val`, `train2017`, `test_set`."""
    return bool(_NAME.fullmatch(name))


def named(path: str) -> str | None:
    """The split that a path names, as "train", "val" or "test", however it is spelled."""
    found = _WORD.search(path)
    return _short(found[0].lower().removesuffix("set")) if found else None


def are_same(first: str, second: str) -> bool:
    """Whether two words name one split, as "val" and "Validation" do."""
    return _short(first) == _short(second)


def _short(word: str) -> str:
    return re.sub("(?<=^train)ing$|(?<=^test)ing$|(?<=^val)id(ation)?$", "", word.lower())


def are_splits(names: Collection[str]) -> bool:
    """A lone "train" among other names is a class. "seg_train" with "seg_test" are splits."""
    count = sum(map(is_split, names))
    patterns = [pattern(name) for name in names if _WORD.search(name)]
    return count > 1 or count == len(names) or len(set(patterns)) < len(patterns)


def others(path: str) -> list[str]:
    """The paths that differ from `path` only in the name of the split."""
    parts = Path(os.path.abspath(path)).parts
    start = max(len(parts) - _DEPTH, 1)
    found = [os.path.join(*parts[:start])]
    for part in parts[start:]:
        found = [each for folder in found for each in _alike(folder, part)]
    kind = os.path.isdir if os.path.isdir(path) else os.path.isfile
    return [each for each in found if kind(each) and not os.path.samefile(each, path)]


def _alike(folder: str, name: str) -> list[str]:
    if not _WORD.search(name) or not os.path.isdir(folder) or not os.access(folder, os.R_OK):
        return [os.path.join(folder, name)]
    return [each.path for each in finding.visible(folder) if pattern(each.name) == pattern(name)]


def pattern(name: str) -> str:
    """What is the same in the names of all splits."""
    return _WORD.sub("/", name).lower()


def related(own: Iterable[str], classes: Mapping[str, Collection[str]]) -> list[str]:
    """The other splits that share a class with `own`, directly or through another split.

    So a test split whose one folder is "unknown" or "images" adds no class.
    """
    known, found = set(own), list[str]()
    spellings = {name.casefold(): name for name in known}
    while joining := [
        path
        for path, names in classes.items()
        if path not in found and any(name.casefold() in spellings for name in names)
    ]:
        for path in joining:
            for name in sorted(set(classes[path]) - known):
                if (other := spellings.get(name.casefold(), name)) not in classes[path]:
                    raise ValueError(
                        f"the split {path} has the class {name!r}, and another has {other!r}. "
                        "Spell it one way, or list the classes as classes=."
                    )
            known.update(classes[path])
            spellings |= {name.casefold(): name for name in classes[path]}
        found += joining
    return found


def all_classes(own: Collection[str], classes: Mapping[str, Collection[str]]) -> list[str]:
    """The sorted names in `own` and in the related splits."""
    return sorted(set(own).union(*(classes[path] for path in related(own, classes))))
