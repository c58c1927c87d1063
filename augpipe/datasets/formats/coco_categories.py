"""COCO's categories as labels, which are the same in all splits of an export."""

import contextlib
import json
import mmap
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from augpipe.datasets import finding, splits

Id: TypeAlias = int | float | str
Entry: TypeAlias = dict[str, Any]

_LIST = re.compile(rb'"categories"\s*:\s*(?=\[)')
_LONGEST_LIST = 2**24


def as_id(value: Id) -> Id:
    """One id for 7, 7.0 and "7"."""
    is_number = type(value) is str and re.fullmatch(r"0|-?[1-9][0-9]{0,30}", value)
    return int(value) if is_number else value


def each_entry(entries: object, what: str, take: Callable[[Entry], None]) -> None:
    """Call `take` on each entry and then free it. An error names the entry that caused it."""
    if not isinstance(entries, list):
        raise ValueError(f"each {what} must be an object in a list, got {type(entries).__name__}.")
    for position, entry in enumerate(entries):
        try:
            take(entry)
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
            if not isinstance(entry, dict):
                raise ValueError(f"the {what} at position {position} is not an object.") from None
            name = f"with id {entry['id']!r}" if "id" in entry else f"at position {position}"
            problem = f"it has no {error}." if isinstance(error, KeyError) else error
            raise ValueError(f"the {what} {name}: {problem}") from None
        entries[position] = None


class _Category(NamedTuple):
    id: Id
    """As the file writes it."""
    name: str
    parent: object
    points: list[str]


_Listed: TypeAlias = dict[Id, _Category]


class Categories:
    """The classes of the file `source`, given its categories and annotations."""

    def __init__(
        self, source: str, entries: object, objects: Sequence[Entry], classes: Iterable[str] | None
    ) -> None:
        self.own = _listed(entries)
        if classes is None:
            chosen, by_id = _of_all_splits(source, self.own, objects)
            self.names = [each.name for each in chosen]
        else:
            self.names, by_id = finding.class_names(classes), False
        self.ids: list[Id | None]
        """The id of each label."""
        if by_id:
            self.ids = [self.own.get(as_id(each.id), each).id for each in chosen]
            self.labels = {as_id(each.id): label for label, each in enumerate(chosen)}
        else:
            ids = {each.name: each.id for each in self.own.values()}
            self.ids = [ids.get(name) for name in self.names]
            labels = {name: label for label, name in enumerate(self.names)}
            self.labels = {k: labels[e.name] for k, e in self.own.items() if e.name in labels}

    def label(self, key: Id) -> int:
        if (found := as_id(key)) not in self.own:
            raise ValueError(f"no category has its category_id, {key!r}.")
        if found not in self.labels:
            name = self.own[found].name
            raise ValueError(f"the class {name!r} is not in classes, {finding.some(self.names)}.")
        return self.labels[found]

    def point_names(self) -> dict[Id, list[str]]:
        """The keypoints that each category names, in the order of the labels."""
        keys = sorted(self.own.keys() & self.labels.keys(), key=self.labels.__getitem__)
        for each in map(self.own.__getitem__, keys):
            if len(set(each.points)) < len(each.points):
                raise ValueError(f"two keypoints of the category {each.name!r} have the same name.")
        return {key: self.own[key].points for key in keys}


def _listed(entries: object) -> _Listed:
    found: _Listed = {}

    def add(entry: Entry) -> None:
        if (key := as_id(entry["id"])) in found:
            raise ValueError("another category has the same id.")
        if entry["name"] is None:
            raise ValueError("it has no name.")
        name, points = finding.class_name(entry["name"]), entry.get("keypoints") or ()
        found[key] = _Category(entry["id"], name, entry.get("supercategory"), [*map(str, points)])

    each_entry(entries, "category", add)
    return _by_id(found)


def _by_id(found: _Listed) -> _Listed:
    with contextlib.suppress(TypeError, ValueError):  # Ids that are words keep their order.
        return {key: found[key] for key in sorted(found, key=float)}
    return found


def _of_all_splits(
    source: str, own: _Listed, objects: Sequence[Entry]
) -> tuple[list[_Category], bool]:
    """The category of each label, and whether the splits agree on their ids."""
    others = {path: _peeked(path) for path in splits.others(source)}
    names = {path: [each.name for each in found.values()] for path, (found, _) in others.items()}
    root = _root(own)
    is_used = root is not None and any(as_id(e.get("category_id", "")) == root for e in objects)
    files = {source: (own, is_used)}
    files |= {path: others[path] for path in splits.related((e.name for e in own.values()), names)}

    keeps_root = any(used for _, used in files.values())
    lists = []
    # Where the ids disagree, those of the longest list give the order.
    for _, (found, _) in sorted(files.items(), key=lambda item: (-len(item[1][0]), item[0])):
        unused = None if keeps_root else _root(found)
        lists.append({key: each for key, each in found.items() if key != unused})
    merged = _by_id({key: each for found in lists for key, each in found.items()})
    agree = all(merged[key].name == each.name for found in lists for key, each in found.items())
    if agree and _repeats(merged) == max(map(_repeats, lists)):
        return list(merged.values()), True
    return list({each.name: each for found in lists for each in found.values()}.values()), False


def _repeats(found: _Listed) -> int:
    return len(found) - len({each.name for each in found.values()})


def _root(found: Mapping[Id, _Category]) -> Id | None:
    """The id of the category that Roboflow adds as the parent of all the real ones."""
    tops = [key for key, each in found.items() if each.parent == "none"]
    parents = {finding.class_name(each.parent) for key, each in found.items() if key not in tops}
    return tops[0] if len(tops) == 1 and parents == {found[tops[0]].name} else None


def _peeked(path: str) -> tuple[_Listed, bool]:
    """Another split's categories, and whether it uses their root. Empty if it is not COCO.

    The text is searched and not parsed, as a training split may take gigabytes to parse.
    """
    with contextlib.suppress(ValueError, OSError, RecursionError), open(path, "rb") as file:
        text: bytes | mmap.mmap = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        if not _LIST.search(text):
            text = json.dumps(json.load(file)).encode()
        for match in _LIST.finditer(text):
            with contextlib.suppress(ValueError):
                # The slice may end within a character, long after the list.
                rest = text[match.end() : match.end() + _LONGEST_LIST].decode(errors="ignore")
                if found := _listed(json.JSONDecoder().raw_decode(rest)[0]):
                    root = _root(found)
                    use = rf'"category_id"\s*:\s*"?{re.escape(str(root))}(\.0)?"?\s*[,}}]'
                    return found, root is not None and bool(re.search(use.encode(), text))
    return {}, False
