"""TFRecord files with the keys of the Object Detection API, of ImageNet's scripts, or of TFDS."""

import glob
import os
import re
import warnings
from array import array
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from augpipe.codecs.jpeg import open_jpeg
from augpipe.core.errors import AugpipeWarning
from augpipe.datasets import derived, finding, splits
from augpipe.datasets.class_names import Names, in_order
from augpipe.datasets.finding import Location, some
from augpipe.datasets.formats import foreign, label_maps
from augpipe.datasets.formats.label_maps import LabelMap, Named
from augpipe.datasets.formats.tfrecord_files import Example, Span, records
from augpipe.datasets.samples import Samples
from augpipe.datasets.table import Table, grouped
from augpipe.targets.objects.boxes import Boxes
from augpipe.targets.objects.per_box import PerBox
from augpipe.targets.objects.units import LARGEST_RELATIVE
from augpipe.targets.pixels.image import Image
from augpipe.targets.scalars.label import Label

_IMAGE = ("image/encoded", "image", "image_raw")
_LABEL, _TEXT = ("image/class/label", "label"), ("image/class/text", "image/class/synset")
_OBJECT_LABEL, _OBJECT_TEXT = (
    ("image/object/class/label", "objects/label"),
    "image/object/class/text",
)
_CORNERS = [f"image/object/bbox/{side}" for side in ("xmin", "ymin", "xmax", "ymax")]
_FLAGS = {
    "iscrowd": ("image/object/is_crowd", "objects/is_crowd"),
    "difficult": ("image/object/difficult", "objects/is_difficult"),
}
_UNREAD = re.compile(r"mask|segment|panoptic|keypoint|landmark|^(?!objects/|image/object/).*bbox")
"""Keys of labels that samples will lack. ImageNet's boxes, which have no classes, do not count."""
_HEADER = 2**17
"""Enough bytes of a JPEG for the largest EXIF block, and its size after that."""
_SHARD = re.compile(r"[-_.]?\d+-of-\d+|[-_]\d+(?=\.\w+$)")


def tfrecords(
    files: Location | Iterable[Location],
    label_map: LabelMap | None = None,
    *,
    classes: Iterable[str] | None = None,
    verify: bool = True,
) -> Samples:
    """Read TFRecord files, with a `"label"` or with `"objects"` that have `"bbox"` (`rel_xyxy`).

    Args:
        files: A file, a pattern such as `"train-*"`, a folder, or a list of these.
        label_map: The names of the ids: a .pbtxt file, a text file with a name on each line, a list
            or a dict. None looks for a label map beside the files, and then in the records.
        classes: Class names, in the order of their labels. None numbers the ids from 0.
        verify: Whether to check the checksums. With False, opening does not read the images.
    """
    paths, read = _files(files), _Records()
    for path in paths:
        read.add_file(path, verify)
    if not read.paths:
        raise ValueError(f"{some(paths)} hold no records.")
    if unread := sorted(filter(_UNREAD.search, read.keys)):
        message = f"{paths[0]}: {some(unread)} is not read, and the samples lack it."
        warnings.warn(message, AugpipeWarning, stacklevel=2)
    first = 0 if read.counts_from_zero else 1
    if (label_map := _beside(paths[0]) if label_map is None else label_map) is None:
        named = _of_all_splits(read, paths)
    else:
        named = label_maps.read(label_map, first)
    names, known = Names(), _told_apart({key: named[key][0] for key in sorted(named)})
    every = {name: each[0] for each in named.values() for name in each}
    resolved = {}
    for (key, text), place in read.places.items():
        if (key not in named) if key is not None else (text not in every):
            raise ValueError(
                f"{place}: the label map has no class {text if key is None else key!r}."
            )
        if (
            key is not None
            and text
            and text not in named[key]
            and (text in every or label_map is None)
        ):
            raise ValueError(f"{place}: the id {key} is {text!r} here, and else {known[key]!r}.")
        resolved[key, text] = every[text] if key is None else known[key]
    for each in read.classes:
        names.add(resolved[each], read.places[each])
    listed = list(known.values()) if classes is None else finding.class_names(classes)
    return _samples(read, names, listed)


def _samples(read: "_Records", names: Names, classes: list[str]) -> Samples:
    files, parts, labels = {"image": read.paths}, {"image": read.parts}, names.labels(classes)
    if read.has_objects:
        columns = {"bbox": np.asarray(read.boxes).reshape(-1, 4), "label": labels}
        columns |= {name: np.asarray(read.flags[name], bool) for name in sorted(read.has_flags)}
        objects = grouped(len(read.paths), read.owners, columns)
        fields = {name: Boxes("rel_xyxy") if name == "bbox" else PerBox() for name in columns}
        table = Table(files, objects=objects, derivations=parts)
        if len(read.orients) > 1:
            raise ValueError(
                f"the boxes of {read.orients[True]} are for the photo as EXIF shows it, and those "
                f"of {read.orients[False]} for its stored pixels. Write both alike."
            )
        image = Image(orient=next(iter(read.orients), None))
        return Samples(table, {"image": image, "objects": fields}, classes)
    if not len(labels):
        return Samples(Table(files, derivations=parts), {"image": Image()}, classes)
    if read.unlabeled:
        raise ValueError(f"{read.unlabeled}: it has no label, but other records have.")
    table = Table(files, {"label": labels}, derivations=parts)
    return Samples(table, {"image": Image(), "label": Label()}, classes)


class _Records:
    def __init__(self) -> None:
        self.paths: list[str] = []
        self.parts: list[bytes] = []
        self.classes: list[tuple[int | None, str]] = []
        """The id and the text of each object or sample."""
        self.places: dict[tuple[int | None, str], str] = {}
        self.owners, self.boxes = array("q"), array("f")
        self.flags, self.has_flags = {name: array("b") for name in _FLAGS}, set[str]()
        self.keys: set[str] = set()
        self.orients: dict[bool, str] = {}
        """For each value of `Decode`'s `orient`, the first record that needs it."""
        self.has_objects = self.counts_from_zero = False
        self.unlabeled = self._classified = ""

    def add_file(self, path: str, verify: bool) -> None:
        for number, (data, span) in enumerate(records(path, verify)):
            place = f"{path}, record {number}"
            with finding.reading(place, LookupError):
                self._add(Example(data, span), place)
            self.paths.append(f"{path}#{number}")
        if self.has_objects and self._classified:
            raise ValueError(
                f"{self._classified}: it has one class, but other records have objects."
            )

    def _add(self, example: Example, place: str) -> None:
        if len(images := example.spans(example.first_of(_IMAGE))) != 1:
            keys = some(sorted(example.features))
            raise ValueError(f"it needs one image in 'image/encoded' or 'image'. It has {keys}.")
        self.parts.append(derived.part(images[0][0], images[0][1] - images[0][0]))
        self.keys.update(example.features)
        self.counts_from_zero |= bool(example.first_of(("label", "objects/label")))
        # ImageNet's records have boxes too, but no classes for them.
        if example.first_of((*_OBJECT_LABEL, _OBJECT_TEXT)):
            ids = example.integers(example.first_of(_OBJECT_LABEL))
            texts = example.texts(_OBJECT_TEXT)
            self._add_objects(example, max(len(ids), len(texts)))
            if (ids or texts) and (orient := _needed_orient(example, images[0])) is not None:
                self.orients.setdefault(orient, place)
        else:
            ids = example.integers(example.first_of(_LABEL))
            texts = example.texts(example.first_of(_TEXT))
            if max(len(ids), len(texts)) > 1:
                raise ValueError("it has several labels, and no boxes with classes.")
            if ids == [-1] or not (ids or texts):  # TFDS gives -1 in a test split.
                if not ids and example.first_of(_CORNERS) and len(example.floats(_CORNERS[0])):
                    raise ValueError(f"its boxes have no {_OBJECT_LABEL[0]!r}.")
                if not ids and (
                    odd := [k for k in example.features if re.search("label|class|mask", k)]
                ):
                    raise ValueError(f"{some(odd)} is not read. A class belongs in 'label'.")
                self.unlabeled = self.unlabeled or place
                return
            self._classified = self._classified or place
        if ids and texts and len(ids) != len(texts):
            raise ValueError(f"it has {len(ids)} class ids, but {len(texts)} texts.")
        for at in range(max(len(ids), len(texts))):
            key = ids[at] if ids else None, finding.class_name(texts[at]) if texts else ""
            self.places.setdefault(key, place)
            self.classes.append(key)

    def _add_objects(self, example: Example, count: int) -> None:
        if "objects/bbox" in example.features:
            flat = example.floats("objects/bbox")
            sides = [flat[start::4] for start in (1, 0, 3, 2)]
        else:
            sides = list(map(example.floats, _CORNERS))
        if any(len(side) != count for side in sides):
            lengths = [len(side) for side in sides]
            raise ValueError(f"it has {count} classes, but {lengths} of xmin, ymin, xmax and ymax.")
        for box in zip(*(side.tolist() for side in sides), strict=True):
            if not all(abs(value) <= LARGEST_RELATIVE for value in box):
                raise ValueError(f"its box {box} must be in fractions of the image, 0 to 1.")
            if box[2] < box[0] or box[3] < box[1]:
                raise ValueError(f"its box {box} ends before it starts.")
            self.boxes.extend(box)
        for name, keys in _FLAGS.items():
            flags = example.integers(key := example.first_of(keys))
            if flags and len(flags) != count:
                raise ValueError(f"it has {count} objects, but {len(flags)} of {key!r}.")
            self.flags[name].extend(map(bool, flags or [0] * count))
            self.has_flags |= {name} if key else set()
        self.owners.extend([len(self.paths)] * count)
        self.has_objects = True


def _needed_orient(example: Example, image: Span) -> bool | None:
    """TensorFlow ignores EXIF, so boxes are for the stored pixels unless the size is upright."""
    try:
        jpeg = open_jpeg(example.start_of(image, _HEADER), 3)
    except ValueError:
        return None  # It is left to `Decode`, which can skip it.
    if jpeg is None or jpeg.orientation == 1:
        return None
    size = (*example.integers("image/width"), *example.integers("image/height"))
    return jpeg.orientation > 4 and size == jpeg.shape[:2] != size[::-1]


def _files(given: Location | Iterable[Location]) -> list[str]:
    found = []
    for each in [given] if isinstance(given, str | os.PathLike) else given:
        if os.path.isdir(path := finding.absolute(each)):
            inside = _records_in(path)
            if len(names := {splits.named(os.path.basename(p)) for p in inside} - {None}) > 1:
                raise ValueError(
                    f"{path} has the splits {some(sorted(map(str, names)))}. Give a pattern such "
                    "as '*train*', or use load(folder, 'train')."
                )
        else:
            inside = [path] if os.path.exists(path) else sorted(glob.glob(path))
        if not inside:
            raise FileNotFoundError(f"there is no TFRecord file at {os.fspath(each)}.")
        found += inside
    if not found:
        raise ValueError("files lists no TFRecord file.")
    return found


def _records_in(folder: str) -> list[str]:
    entries = finding.visible(folder)
    return [e.path for e in entries if e.is_file() and re.search(foreign.RECORDS, e.name.lower())]


def _beside(path: str) -> str | None:
    """The label map that Roboflow or TFDS saves with the records."""
    entries = finding.visible(os.path.dirname(path))
    pattern = r".*label_?map.*\.pbtxt|(objects-)?label\.labels\.txt"
    found = [each.path for each in entries if re.fullmatch(pattern, each.name)]
    if len(found) > 1:
        raise ValueError(f"the label map may be any of {some(found)}. Pass one as label_map=.")
    return found[0] if found else None


def _of_all_splits(own: _Records, paths: Sequence[str]) -> Named:
    """The classes in these files, in their other shards, and in the export's other splits."""
    first = paths[0]
    stem = _shared_name(first)
    others = [p for p in _records_in(os.path.dirname(first)) if _shared_name(p) == stem]
    found = dict.fromkeys(own.places)
    for path in sorted({*others, *splits.others(first)} - set(paths)):
        with suppress(ValueError, OSError):
            (other := _Records()).add_file(path, verify=False)
            found |= dict.fromkeys(other.places)
    if all(key is None for key, _ in found):
        return dict(enumerate([name] for name in in_order({text for _, text in found})))
    named: Named = {}
    for key, text in sorted(found, key=lambda each: not each[1]):
        if key is not None:
            named.setdefault(key, [text or str(key)])
    # TFDS's ids are labels already, even if no record has some of them.
    if own.counts_from_zero and 0 <= min(named) <= max(named) < 2**20:
        return {key: named.get(key, [str(key)]) for key in range(max(named) + 1)}
    return named


def _shared_name(path: str) -> str:
    return splits.pattern(_SHARD.sub("", os.path.basename(path)))


def _told_apart(names: dict[int, str]) -> dict[int, str]:
    """ImageNet has two classes named "crane"."""
    first = {name: key for key, name in reversed(names.items())}
    return {key: name if first[name] == key else f"{name} ({key})" for key, name in names.items()}
