"""Listing a user's files, and finding those that an annotation names."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

from augpipe.codecs import scans
from augpipe.datasets.formats import foreign

Location: TypeAlias = str | os.PathLike[str]

# It includes formats that need a plugin, so that such a file raises an error and is not skipped.
IMAGES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff"),
    *(".avif", ".heic", ".heif", ".jp2", ".pbm", ".pgm", ".pnm", ".ppm", ".j2k", ".mpo", ".dib"),
    *(".svs", ".btf"),
)
HIDDEN = re.compile(
    r"\..*|__MACOSX|__pycache__|@eaDir|\$RECYCLE\.BIN|RECYCLER|System Volume Information"
    r"|lost\+found|FOUND\.\d{3}|[#@](recycle|snapshot|Recently-Snapshot)",
    re.IGNORECASE | re.DOTALL,
)
"""Hidden files, and the folders that systems and file servers make for themselves."""
ELSEWHERE = re.compile(r"/|[A-Za-z]:/|\.\./|\w+://")
"""Matches the start of a path that is not relative to the dataset's own folder."""
MOVING = ".unfinished-move"
"""A folder that contains this name is still being written."""
_OF_CACHE = re.compile(r"augpipe\.lock|augpipe-[0-9a-f]{32}\.\w+")
_MOST_NAMED = 10


def refuse_address(path: Location) -> None:
    # `Path` makes one slash of the two in "gs://".
    if re.match(r"[a-z][a-z0-9]+:/", name := os.fspath(path)) and not os.path.exists(name):
        raise ValueError(
            f"{re.sub(':/+', '://', name, count=1)} is a remote address, and datasets are read "
            "from a local or mounted disk. Copy the files here, or mount them, as gcsfuse does."
        )


def absolute(path: Location) -> str:
    """Absolute, so that it means the same after `chdir` and in a worker process."""
    refuse_address(path)
    return os.fspath(Path(path).expanduser().absolute())


def folder(path: Location) -> str:
    if not os.path.isdir(found := absolute(path)):
        foreign.refuse(found)
        raise ValueError(f"{os.fspath(path)} is not a folder.")
    return found


def spelling(name: str) -> str:
    """A key that is equal for two names that Windows or macOS treats as the same."""
    return unicodedata.normalize("NFC", name).casefold()


def stem(name: str) -> str:
    """An image's name, normalized and without its extension."""
    name = unicodedata.normalize("NFC", name.replace("\\", "/")).removeprefix("./")
    name = name[:-3] if name.lower().endswith(".nii.gz") else name
    known = name.lower().endswith((*IMAGES, *scans.ENDINGS, ".xml"))
    return name.rpartition(".")[0] if known else name


def visible(path: str) -> list[os.DirEntry[str]]:
    """A folder's entries, in an order that is the same on every system."""
    with os.scandir(path) as entries:
        found = {entry.name: entry for entry in entries}
    if MOVING in found:
        raise ValueError(f"the writing of {path} was interrupted. Empty it, and write it again.")
    shown = (each for name, each in found.items() if not HIDDEN.fullmatch(name))
    shown = (each for each in shown if not (each.is_dir() and _is_cache(each.path)))
    return sorted(shown, key=lambda entry: unicodedata.normalize("NFC", entry.name))


def _is_cache(path: str) -> bool:
    """Whether a folder holds caches and nothing else. Inside a dataset, it is not a class."""
    holds_one = False
    with suppress(OSError), os.scandir(path) as entries:
        for entry in entries:
            if not HIDDEN.fullmatch(entry.name):
                holds_one = bool(_OF_CACHE.fullmatch(entry.name)) or _is_cache(entry.path)
                if not holds_one:
                    break
    return holds_one


def listed(
    root: str, suffixes: tuple[str, ...] = IMAGES, above: tuple[str, ...] = ()
) -> Iterator[str]:
    """The paths from `root` to its files, and those of its subfolders, that end in `suffixes`."""
    if (real := os.path.realpath(root)) in above:
        return  # A link back to a folder that is being listed.
    for entry in visible(root):
        if entry.is_dir():
            yield from (f"{entry.name}/{n}" for n in listed(entry.path, suffixes, (*above, real)))
        elif entry.name.lower().endswith(suffixes):
            yield entry.name


def images(root: str) -> list[str]:
    """The images under `root`. One in a format that is not read must have a converted copy."""
    found = list(listed(root, IMAGES + foreign.IMAGES))
    readable = [name for name in found if name.lower().endswith(IMAGES)]
    if len(readable) < len(found):
        copies = set(map(stem, readable))
        for name in found:
            if not copies & {name, os.path.splitext(name.removesuffix(".gz"))[0]}:
                foreign.refuse_image(os.path.join(root, name))
    return readable


def by_stem(root: str, suffixes: tuple[str, ...] = IMAGES) -> dict[str, list[str]]:
    """The files under `root`, by their paths from there without the extension."""
    found = defaultdict(list)
    for name in images(root) if suffixes == IMAGES else listed(root, suffixes):
        found[stem(name)].append(os.path.join(root, name))
    return dict(found)


class Finder:
    """Resolves paths that were written on another system, with its slashes, case and accents."""

    def __init__(self) -> None:
        self._folders: dict[str, dict[str, list[str]]] = {}

    def find(self, root: str, name: str) -> str | None:
        """The file or folder `name`, from `root`."""
        name = name.replace("\\", "/")
        if os.path.exists(path := os.path.join(root, name)):
            return path
        path = "/" if name.startswith("/") else root
        for part in name.split("/"):
            if not os.path.exists(os.path.join(path, part)):
                if len(alike := self._entries(path).get(spelling(part), [])) != 1:
                    return None
                part = alike[0]
            path = os.path.join(path, part)
        return path

    def image(self, root: str, name: str) -> str | None:
        """Like `find`, but `name` may start with `root`'s own name, or with its former location."""
        if found := self.find(root, name):
            return found
        name = name.replace("\\", "/")
        parts, own = name.split("/"), spelling(os.path.basename(root))
        for start in range(1, len(parts)):
            # In the folder "train", "val/1.jpg" must not resolve to "1.jpg", another image.
            fits = ELSEWHERE.match(name) or spelling(parts[start - 1]) == own
            if fits and (found := self.find(root, "/".join(parts[start:]))):
                return found
        return None

    def _entries(self, path: str) -> dict[str, list[str]]:
        if path not in self._folders:
            entries = self._folders[path] = {}
            for name in os.listdir(path) if os.path.isdir(path) else ():
                entries.setdefault(spelling(name), []).append(name)
        return self._folders[path]


@contextmanager
def reading(path: Location, *errors: type[Exception]) -> Iterator[None]:
    """Prefix the message of an error with the file's path."""
    ours: tuple[type[Exception], ...] = (ValueError, RecursionError, *errors)
    try:
        yield
    except UnicodeError as error:
        raise ValueError(f"{path}: it is not UTF-8 text ({error}). Save it as UTF-8.") from None
    except ours as error:
        raise ValueError(f"{path}: {error}") from None


def lines(path: Location) -> list[tuple[int, str]]:
    """The lines that are not blank, with their numbers."""
    with reading(path), open(path, encoding="utf-8-sig") as file:
        return [(number, text) for number, line in enumerate(file, 1) if (text := line.strip())]


def split_names(split: Location | Iterable[str]) -> list[tuple[str, str]]:
    """(location, stem) for each name in a text file or a list. The location is for messages."""
    if isinstance(split, str | os.PathLike):
        path = absolute(split)
        if not os.path.isfile(path):
            raise ValueError(
                f"split is a text file with a name on each line, such as ImageSets/Main/train.txt, "
                f"or a list of names. There is no file {os.fspath(split)}."
            )
        names = [(f"{path}, line {number}", stem(text)) for number, text in lines(path)]
    else:
        names = [(f"split[{index}]", stem(os.fspath(name))) for index, name in enumerate(split)]
    if not names:
        raise ValueError(f"the split {split} names no image.")
    return names


def chosen(
    split: Location | Iterable[str] | None, files: Collection[str], folder: str
) -> list[str]:
    """Those of the stems in `files` that `split` names, or all of them."""
    names = [("", name) for name in files] if split is None else split_names(split)
    for place, name in names:
        if name not in files:
            raise ValueError(f"{place}: {folder} has no label file for {name!r}.")
    return [name for _, name in names]


def refuse_unlabeled(images: dict[str, list[str]], paths: Iterable[str], folder: str) -> None:
    """An image without a label file may have no objects, or may not have been labeled yet."""
    used = {spelling(os.path.normpath(path)) for path in paths}
    everything = (path for each in images.values() for path in each)
    if bare := [path for path in everything if spelling(os.path.normpath(path)) not in used]:
        raise ValueError(
            f"{folder} has no file for {len(bare):,} image(s): {some(bare)}. To leave them out, "
            "pass the names of the label files, without their extensions, as split=[...]."
        )


def class_name(name: object) -> str:
    """The name with its Unicode and whitespace normalized, whichever system saved it."""
    return " ".join(unicodedata.normalize("NFC", str(name)).split())


def class_names(classes: Iterable[str]) -> list[str]:
    if isinstance(classes, str | os.PathLike | set | frozenset):
        raise TypeError(
            f"classes is a list of names, in the order of their labels. Got {classes!r}."
        )
    names = list(map(class_name, classes))
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"classes names {twice[0]!r} twice.")
    return names


def some(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + f" and {more:,} more" * (more > 0)
