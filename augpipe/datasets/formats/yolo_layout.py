"""Where a YOLO dataset keeps the images of a split, and their label files."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from augpipe.datasets import finding, splits
from augpipe.datasets.finding import Finder, some
from augpipe.datasets.formats import foreign

NOTHING: tuple[object, ...] = (None, "", "null", "~", [])
"""How YAML, kept as text, says that a key has no value."""
_NO_SPLITS = (
    *("path", "names", "nc", "channels", "kpt_shape", "kpt_names", "flip_idx"),
    *("download", "roboflow"),
)
_VALIDATION = ("val", "valid", "validation")
_USUAL_PLACES = ("{}.txt", "images/{}", "{}/images", "obj_{}_data", "{}")
_NAME_FILES = ("classes.txt", "classes.names", "obj.names", "_darknet.labels")
_BACKGROUNDS = re.compile(r"(backgrounds?|bg|negatives?)([-_ ]?images)?", re.IGNORECASE)
_ROW = re.compile(rb"\W*\d+(\.0*)?(\s+-?\d*\.?\d+(e-?\d+)?){4}", re.IGNORECASE)


def names_file(home: str) -> str | None:
    """The list of classes that Darknet, CVAT, labelImg or Label Studio saves in place of a YAML."""
    finder = Finder()
    for inner in ("", "labels/", "images/", "train/", "labels/train/", "train/labels/"):
        if found := next(filter(None, (finder.find(home, inner + n) for n in _NAME_FILES)), None):
            return found
    lists = [each.path for each in finding.visible(home) if each.name.lower().endswith(".names")]
    return lists[0] if len(lists) == 1 else None


def usual_splits(home: str, finder: Finder) -> dict[str, str]:
    """The splits of an export without a YAML. If it has no splits, everything is "train"."""
    found = {}
    for split in ("train", *_VALIDATION, "test"):
        places = (finder.find(home, each.format(split)) for each in _USUAL_PLACES)
        if place := next(filter(None, places), None):
            found[split] = place
    for each in finding.visible(home):
        # Darknet's obj.data has lines such as "valid = data/test.txt".
        for _, line in finding.lines(each.path) if each.name.endswith(".data") else ():
            if match := re.fullmatch(r"(train|valid)\s*=\s*(.*?([^/\\]+))", line):
                found[match[1]] = finder.find(home, match[3]) or match[2]
    return found or {"train": finder.find(home, "images") or home}


def splits_in(settings: Mapping[str, object]) -> dict[str, object]:
    return {str(k): v for k, v in settings.items() if k not in _NO_SPLITS and v not in NOTHING}


def split_images(
    settings: Mapping[str, object], split: str, home: str, finder: Finder
) -> tuple[list[str], list[str]]:
    """The images of a split, and those of its entries that are folders."""
    known = splits_in(settings)
    # CVAT names the splits after its subsets: "Train", "Validation".
    wanted = _VALIDATION if split.lower() in _VALIDATION else (split.lower(),)
    alike = (each for key, each in known.items() if key.lower() in wanted)
    if (entries := known.get(split) or next(alike, None)) is None:
        raise ValueError(f"it has no split {split!r}. It has {list(known)}.")
    bases = [home]
    if (root := settings.get("path")) not in NOTHING:
        if not isinstance(root, str):
            raise ValueError("path must be the dataset's folder.")
        # `path` is often where the dataset was on its author's machine, with this file inside.
        roots = (finder.find(start, os.path.expanduser(root)) for start in (home, os.getcwd()))
        bases = [next(filter(None, roots), home), home]
    named: list[str] = []
    entry_of: dict[str, str] = {}
    for entry in entries if isinstance(entries, list) else [entries]:
        if not isinstance(entry, str) or not entry:
            raise ValueError(f"{split} must be a folder or a text file, or a list of them.")
        if not (place := _place(entry, bases, "roboflow" in settings, finder)):
            finding.refuse_address(entry)
            finding.refuse_address(str(root))
            raise ValueError(f"{split} is {entry!r}, which is not in {some(sorted(set(bases)))}.")
        if (other := entry_of.setdefault(place, entry)) != entry:
            raise ValueError(f"{other!r} and {entry!r} both lead to {place}. Correct the paths.")
        named.append(place)
    if not (paths := [path for place in named for path in _images(place, bases, finder)]):
        raise ValueError(f"there are no images in {some(named)}.")
    return paths, [place for place in named if os.path.isdir(place)]


def _place(entry: str, bases: list[str], by_roboflow: bool, finder: Finder) -> str | None:
    name = os.path.expanduser(entry).replace("\\", "/")
    place = next(filter(None, (finder.find(base, name) for base in bases)), None)
    # Roboflow writes "../train/images" for the folder "train/images" beside this file.
    if name.startswith("../") and (beside := finder.find(bases[0], name[3:])):
        if place and not by_roboflow and not os.path.samefile(place, beside):
            raise ValueError(
                f"{entry!r} may be {os.path.normpath(place)} or, as Roboflow writes it, {beside}. "
                "Give the whole path."
            )
        return beside
    return place or _moved(name, bases[-1], finder)


def _moved(name: str, home: str, finder: Finder) -> str | None:
    """Find `name` if it starts with the dataset's former location or folder name."""
    parts = name.rstrip("/").split("/")
    own, is_elsewhere = finding.spelling(os.path.basename(home)), finding.ELSEWHERE.match(name)
    for start in range(1, len(parts)):
        last, rest = parts[start - 1], parts[start:]
        has_split = any(splits.is_split(part.removesuffix(".txt")) for part in rest)
        # A missing "valid/images" or "extra/images" must not resolve to "images", another folder.
        fits = has_split or (not splits.is_split(last) and (is_elsewhere or len(rest) > 1))
        if (fits or finding.spelling(last) == own) and (found := finder.find(home, "/".join(rest))):
            return found
    return None


def _images(place: str, bases: list[str], finder: Finder) -> Iterator[str]:
    if os.path.isdir(place):
        yield from (os.path.join(place, name) for name in finding.images(place))
    elif place.lower().endswith(finding.IMAGES):
        yield place
    else:
        foreign.refuse(place)
        starts = [os.path.dirname(place), *bases]
        for number, name in finding.lines(place):
            # Lists made for Darknet, as CVAT's are, start in a folder "data" that is not exported.
            tries = (
                (finder.find, name),
                (finder.image, name),
                (finder.find, name.removeprefix("data/")),
            )
            found = (look(start, each) for look, each in tries for start in starts)
            path = next(filter(None, found), None)
            if not (path := path or _moved(name.replace("\\", "/"), bases[-1], finder)):
                raise ValueError(f"{place}, line {number}: there is no image {name!r}.")
            foreign.refuse_image(path)
            yield path


def label_files(paths: Sequence[str], folders: Sequence[str], finder: Finder) -> list[str | None]:
    """The label file of each image, if it has one. All the images in `folders` are in `paths`."""
    parents = dict.fromkeys(map(os.path.dirname, paths))
    homes = {each: _label_folders(each, finder) for each in parents}
    found = []
    for path in paths:
        folder, name = os.path.split(path)
        names = (os.path.splitext(name)[0] + ".txt", name + ".txt")
        files = (finder.find(home, each) for home in homes[folder] for each in names)
        found.append(next(filter(None, files), None))

    labeled = {os.path.dirname(path) for path, file in zip(paths, found, strict=True) if file}
    for folder in folders:
        _refuse_strays(folder, paths, found, finder)
    for folder in homes:
        if folder not in labeled and not (labeled and _may_be_bare(folder, homes[folder])):
            foreign.refuse(os.path.dirname(folder) if _label_place(folder) else folder)
            raise ValueError(
                f"no image in {folder} has a label file. The labels of images/x.jpg belong in "
                "labels/x.txt, or beside the image. If these images show no objects, give one of "
                "them an empty label file."
            )
    return found


def _label_place(folder: str) -> tuple[str, str] | None:
    """The path up to its last folder named "images", and the rest with "labels" in its place."""
    parts = Path(os.path.abspath(folder)).parts
    for at in reversed(range(len(parts))):
        if parts[at].lower() in ("images", "jpegimages"):
            return os.path.join(*parts[:at]), "/".join(("labels", *parts[at + 1 :]))
    return None


def _label_folders(folder: str, finder: Finder) -> list[str]:
    """`labels` for a folder in `images`, or for where that links to, and then the folder itself."""
    places = filter(None, map(_label_place, (folder, os.path.realpath(folder))))
    found = filter(None, (finder.find(*place) for place in places))
    return [*[each for each in found if _has_text(each)][:1], folder]


def _has_text(folder: str) -> bool:
    return os.path.isdir(folder) and any(finding.listed(folder, (".txt",)))


def _may_be_bare(folder: str, homes: list[str]) -> bool:
    """A folder may lack label files if it is named for backgrounds, or has a labels folder."""
    is_background = any(map(_BACKGROUNDS.fullmatch, Path(folder).parts[-2:]))
    return is_background or len(homes) > 1


def _refuse_strays(
    folder: str, paths: Sequence[str], labels: Sequence[str | None], finder: Finder
) -> None:
    """Raise for a label file without an image. That is the only sign of a misspelled name."""
    used = {finding.spelling(os.path.abspath(each)) for each in labels if each}
    # A copy beside an image whose labels are in `labels` is not a mistake.
    used |= {finding.spelling(os.path.splitext(os.path.abspath(p))[0] + ".txt") for p in paths}
    homes = _label_folders(folder, finder)
    files = (os.path.join(each, name) for each in homes for name in finding.listed(each, (".txt",)))
    unused = (each for each in files if finding.spelling(os.path.abspath(each)) not in used)
    if alone := [each for each in unused if _holds_objects(each)]:
        raise ValueError(f"{folder} has no image for the label file(s) {some(alone)}.")


def _holds_objects(path: str) -> bool:
    """Tells labels from the `classes.txt` and the notes that lie among them."""
    with open(path, "rb") as file:
        row = _ROW.match(file.read(200))
    return bool(row and b"." in row[0])
