"""CSV: a row for each image with its class or its 0/1 columns, or a row for each object."""

import itertools
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np

from augpipe.core.buffers import Array
from augpipe.datasets import finding, splits
from augpipe.datasets.class_names import Names, of_other_splits
from augpipe.datasets.finding import Location, some
from augpipe.datasets.formats import foreign
from augpipe.datasets.samples import Samples
from augpipe.datasets.sizes import Size, check_sizes
from augpipe.datasets.spreadsheet import Row, Sheet
from augpipe.datasets.table import Table, grouped
from augpipe.targets.objects.boxes import Boxes
from augpipe.targets.objects.per_box import PerBox
from augpipe.targets.pixels.image import Image
from augpipe.targets.scalars.label import Label

Columns = Mapping[str, str | Sequence[str]]

_ROLES = {
    "image": "(image|img)?(file)?(name|path)(?<!^name)|file|(image|img)(file|id|index)?|idcode|id",
    "label": "(class|label|category)(name|text)|label|class|category|labels|target"
    "|(class|label|category)id",
    "xmin": "(bbox|box)?(xmin|minx|x1|xtl|left|x)",
    "ymin": "(bbox|box)?(ymin|miny|y1|ytl|top|y)",
    "xmax": "(bbox|box)?(xmax|maxx|x2|xbr|right)",
    "ymax": "(bbox|box)?(ymax|maxy|y2|ybr|bottom)",
    "xcenter": "xcent(er|re)|cent(er|re)x|cx|xc",
    "ycenter": "ycent(er|re)|cent(er|re)y|cy|yc",
    "width": "(bbox|box)(w|width)|w|width",
    "height": "(bbox|box)(h|height)|h|height",
    "split": "split|subset|set",
}
"""The names of columns, in lower case and without punctuation. The first that fits is taken."""
_BOXES = (
    ("xmin", "ymin", "xmax", "ymax"),
    ("xcenter", "ycenter", "width", "height"),
    ("xmin", "ymin", "width", "height"),
)
_FLAGS = dict.fromkeys(("1", "true", "yes", "wahr", "vrai", "verdadero", "vero"), 1)
_FLAGS |= dict.fromkeys(("0", "false", "no", "falsch", "faux", "falso"), 0)
_REMARKS = re.compile("remarks?|comments?|notes|description", re.IGNORECASE)
_WORDS = ("left", "right", "top", "bottom", "x", "y", "w", "h")
_HEADER_WITHIN = 50


def csv(
    file: Location,
    images: Location,
    *,
    columns: Columns | None = None,
    split: str | None = None,
    classes: Iterable[str] | None = None,
    orient: bool = True,
) -> Samples:
    """Read a CSV file of class labels, of multi-label 0/1 columns, or of bounding boxes.

    A row with an image and a class gives an int32 `"label"`. A 0/1 column for each class gives a
    float32 multi-hot `"label"`. A row for each box gives `"objects"` with `"label"` and `"bbox"`,
    which is `xyxy`, or `rel_xyxy` if the file has fractions.

    Args:
        file: The CSV file, with a header row.
        images: The folder of images.
        columns: The names of columns that are not recognized automatically, as in
            `{"image": "photo", "label": "breed"}`. For 0/1 columns, `"label"` takes a list.
        split: Keep only the rows with this value in the column "split".
        classes: Class names, in the order of their labels. None takes them from the file.
        orient: Whether the labels refer to the image after EXIF orientation. `Decode` must get the
            same value.
    """
    source, folder = finding.absolute(file), finding.folder(images)
    if os.path.isdir(source):
        raise ValueError(f"{source} is a folder. Give the CSV file first, and then the images.")
    foreign.refuse(source)
    layout, names, finder = _Layout(source, columns or {}), Names(), _Images(folder)
    rows, every = [], Names()
    for line, cells in layout.rows():
        if name := layout.name(cells):
            every.add(name, f"{source}, line {line}")
        if split is None or splits.are_same(split, layout.split_of(cells)):
            rows.append((line, cells))
    if not rows:
        raise ValueError(f"{source} has no rows" + (f" of the split {split!r}." if split else "."))
    if layout.header_line and finder.find(layout.header[layout.at["image"]]):
        raise ValueError(f"{source} has no header. Add a first row such as 'filename,class'.")
    paths = [finder.path(cells[layout.at["image"]], source, line) for line, cells in rows]
    if layout.flags:
        known, labels = _multi_hot(layout, rows, classes, columns or {})
    else:
        known = every.classes(classes, source, lambda other: _Layout(other, columns or {}).names())
        for line, cells in rows:
            if name := layout.name(cells):
                names.add(name, f"{source}, line {line}")
            elif not layout.box or any(cells[at] for at in layout.box):
                raise ValueError(f"{source}, line {line}: the row has no class.")
        labels = names.labels(known)
    if layout.box:
        return _detection(layout, rows, paths, labels, known, orient)
    first: dict[str, int] = {}
    for row, path in enumerate(paths):
        if (other := first.setdefault(path, row)) != row and (labels[other] != labels[row]).any():
            raise ValueError(
                f"{source}, line {rows[row][0]}: line {rows[other][0]} gives {path} another class. "
                "Several classes take a 0/1 column each, and boxes take xmin, ymin, xmax and ymax."
            )
    table = Table({"image": paths}, {"label": labels})
    return Samples(table, {"image": Image(), "label": Label()}, known)


def splits_in(path: str) -> list[str]:
    """The values in the column "split", if there is one."""
    layout = _Layout(path, {})
    found: list[str] = []
    for _, cells in layout.rows() if "split" in layout.at else ():
        if not any(splits.are_same(layout.split_of(cells), name) for name in found):
            found.append(layout.split_of(cells))
    return found


def first_image(path: str) -> str:
    """The image that the first row names. Empty if the file does not list images."""
    with suppress(ValueError, OSError):
        rows = [cells for _, cells in itertools.islice(Sheet(path).rows(), _HEADER_WITHIN)]
        if name := next((cell for cells in rows for cell in cells if _is_image(cell)), ""):
            return name
        if any("image" in _roles(cells) for cells in rows):
            layout = _Layout(path, {})
            return next((cells[layout.at["image"]] for _, cells in layout.rows()), "")
    return ""


class _Layout:
    """Which column holds what."""

    def __init__(self, source: str, columns: Columns) -> None:
        self.sheet = Sheet(source)
        start = itertools.islice(self.sheet.rows(), _HEADER_WITHIN)
        wide = [(line, cells) for line, cells in start if sum(map(bool, cells)) > 1]
        with finding.reading(source):
            if not wide:
                raise ValueError("no row has both an image and a label. Save it as CSV.")
            first = next((row for row in wide if any(map(_is_image, row[1]))), None)
            above = wide[: wide.index(first)] if first else wide
            named = [row for row in above if "image" in _roles(row[1])]
            # The header is the last row above the images, or the first if no name has an extension.
            candidates = (named or above)[:: -1 if first else 1]
            self.header_line, self.header = candidates[0] if candidates else (0, [])
            if not self.header:
                if sum(map(bool, wide[0][1])) > 2:
                    raise ValueError("it has no header, such as 'filename,class,xmin,ymin,...'.")
                self.header = [f"column {at}" * bool(c) for at, c in enumerate(wide[0][1], 1)]
            self._assign(columns, first[1] if first else [])

    def _assign(self, columns: Columns, first: list[str]) -> None:
        self.at, self.flags = _roles(self.header), list[int]()
        filled = [at for at, name in enumerate(self.header) if name and name != "Unnamed: 0"]
        files = [at for at, cell in enumerate(first) if _is_image(cell)]
        if self.at.get("image") not in (files or filled):
            self.at["image"] = (files or filled)[0]
        for role, given in columns.items():
            if role not in _ROLES:
                raise ValueError(f"columns has the key {role!r}. Its keys are {list(_ROLES)}.")
            if isinstance(given, str):
                self.at = {k: at for k, at in self.at.items() if at != self._column(given)}
                self.at[role] = self._column(given)
            else:
                self.flags = list(map(self._column, given))
        self.box_roles = next((each for each in _BOXES if self.at.keys() >= set(each)), ())
        self.box = [self.at[role] for role in self.box_roles]
        stray = [n for n in self.header if re.match("b?box|[xy](min|max|1|2)$", _plain(n))]
        if stray and not self.box:
            raise ValueError(f"{some(stray)} make no box. It takes xmin, ymin, xmax and ymax.")
        if "label" not in self.at and not self.flags:
            rest = [at for at in filled if at not in self.at.values() and at not in files]
            rest = [at for at in rest if "image" not in _roles([self.header[at]])]
            rest = [at for at in rest if not _REMARKS.fullmatch(self.header[at])] or rest
            if len(rest) == 1:
                self.at["label"] = rest[0]
            elif not rest or self.box:
                raise ValueError(self.no_class())
            else:
                # Beside 0/1 columns, "top" and "left" are classes too.
                taken = {self.at["image"], self.at.get("split"), *files}
                self.flags = [
                    at
                    for at in filled
                    if at in rest or (at not in taken and _plain(self.header[at]) in _WORDS)
                ]
        for at in (*self.at.values(), *self.flags):
            if self.header[at] and self.header.count(self.header[at]) > 1:
                raise ValueError(f"two columns are named {self.header[at]!r}.")

    def _column(self, name: str) -> int:
        if name not in self.header:
            raise ValueError(f"it has no column {name!r}. It has {some(self.header)}.")
        return self.header.index(name)

    def no_class(self) -> str:
        return (
            f"which of the columns {some(self.header)} holds the class? Pass its name as "
            "columns={'label': 'name'}, or those of the 0/1 columns as a list."
        )

    def rows(self) -> Iterator[Row]:
        width = len(self.header)
        for line, cells in self.sheet.rows():
            is_title = not self.header_line and sum(map(bool, cells)) < 2
            if line <= self.header_line or (is_title and not any(map(_is_image, cells))):
                continue
            if any(cells[width:]) or any("\n" in cells[at] for at in self._used(len(cells))):
                raise ValueError(
                    f"{self.sheet.path}, line {line}: the row does not fit the {width} columns of "
                    f"the header. A cell that holds {self.sheet.separator!r} needs a quote on both "
                    "sides."
                )
            yield line, cells + [""] * (width - len(cells))

    def _used(self, count: int) -> Iterator[int]:
        return (at for at in self.at.values() if at < count)

    def name(self, cells: list[str]) -> str:
        return "" if self.flags else _whole(cells[self.at["label"]])

    def names(self) -> list[str]:
        found = [self.header[at] for at in self.flags] or {self.name(c) for _, c in self.rows()}
        return [finding.class_name(name) for name in found if name]

    def split_of(self, cells: list[str]) -> str:
        if "split" not in self.at:
            raise ValueError(f"{self.sheet.path} has no column 'split'. Leave out split=.")
        return cells[self.at["split"]]


def _plain(name: str) -> str:
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", name.lower())


def _roles(header: list[str]) -> dict[str, int]:
    found: dict[str, int] = {}
    for role, pattern in _ROLES.items():
        for choice, (at, name) in itertools.product(
            re.split(r"\|(?![^(]*\))", pattern), enumerate(header)
        ):
            if re.fullmatch(choice, _plain(name)):
                found.setdefault(role, at)
    return found


def _is_image(cell: str) -> bool:
    return cell.lower().endswith(finding.IMAGES + foreign.IMAGES)


def _whole(cell: str) -> str:
    """A column of whole numbers may have been saved with decimals."""
    return (
        match[1] if (match := re.fullmatch(r"(\d+)(?![.,]0{3}$)[.,]0+([eE]\+0+)?", cell)) else cell
    )


class _Images:
    """Finds an image by its path, which may lack the extension."""

    def __init__(self, folder: str) -> None:
        self._folder, self._finder = folder, finding.Finder()
        self._found: dict[str, list[str]] = {}
        self._stems: dict[str, list[str]] | None = None

    def find(self, name: str) -> list[str]:
        if name not in self._found:
            if _is_image(name):
                path = self._finder.image(self._folder, name)
                self._found[name] = [os.path.normpath(path)] if path else []
            else:
                if self._stems is None:
                    self._stems = finding.by_stem(self._folder)
                self._found[name] = self._stems.get(finding.stem(name), [])
        return self._found[name]

    def path(self, name: str, source: str, line: int) -> str:
        if len(found := self.find(name)) != 1:
            problem = f"could be any of {some(found)}" if found else f"is not in {self._folder}"
            raise ValueError(f"{source}, line {line}: the image {name!r} {problem}.")
        foreign.refuse_image(found[0])
        return found[0]


def _multi_hot(
    layout: _Layout, rows: list[Row], classes: Iterable[str] | None, columns: Columns
) -> tuple[list[str], Array]:
    source, own = layout.sheet.path, layout.names()
    if classes is None:
        others = of_other_splits(source, lambda other: _Layout(other, columns).names())
        agree = all(others[path] == own for path in splits.related(own, others))
        classes = own if agree else splits.all_classes(own, others)
    known, names = finding.class_names(classes), Names()
    for name in own:
        names.add(name, f"{source}, line {layout.header_line}")
    labels, places = np.zeros((len(rows), len(known)), np.float32), names.labels(known)
    for label, (line, cells) in zip(labels, rows, strict=True):
        flags = [_FLAGS.get(_whole(cells[at]).lower()) for at in layout.flags]
        if None in flags:
            at = layout.flags[flags.index(None)]
            raise ValueError(
                f"{source}, line {line}: {layout.header[at]!r} must be 0 or 1, got {cells[at]!r}. "
                f"If these are not 0/1 columns, {layout.no_class()}"
            )
        label[places] = flags
    return known, labels


def _detection(
    layout: _Layout,
    rows: list[Row],
    paths: list[str],
    labels: Array,
    known: list[str],
    orient: bool,
) -> Samples:
    sheet, samples = layout.sheet, {path: at for at, path in enumerate(dict.fromkeys(paths))}
    objects = [at for at, (_, cells) in enumerate(rows) if layout.name(cells)]
    texts = [(rows[at][0], [rows[at][1][column] for column in layout.box]) for at in objects]
    boxes = sheet.numbers(texts).reshape(-1, 4)
    is_relative = boxes.max(initial=0) < 1.1 and bool((boxes % 1).any())
    if "xcenter" in layout.box_roles:
        boxes[:, :2] -= boxes[:, 2:] / 2
    if "width" in layout.box_roles:
        boxes[:, 2:] += boxes[:, :2]
    for at in np.flatnonzero((boxes[:, 2:] < boxes[:, :2]).any(axis=1)):
        line, box = texts[at]
        raise ValueError(f"{sheet.path}, line {line}: the box {some(box)} ends before it starts.")
    needed = None
    if "width" not in layout.box_roles and layout.at.keys() >= {"height", "width"}:
        sides = [(n, [c[layout.at[side]] or "0" for side in ("height", "width")]) for n, c in rows]
        given = sheet.numbers(sides).reshape(-1, 2)
        # Beside four corners, these columns may also be the box's own size.
        if not np.allclose(given[objects, ::-1], boxes[:, 2:] - boxes[:, :2], atol=1.01):
            sizes: dict[str, Size | None] = {
                path: (round(height), round(width)) if height and width else None
                for path, (height, width) in zip(paths, given.tolist(), strict=True)
            }
            needed = check_sizes(sheet.path, list(sizes), list(sizes.values()), orient)
    owners = [samples[paths[at]] for at in objects]
    found = grouped(len(samples), owners, {"bbox": boxes.astype(np.float32), "label": labels})
    fields = {"bbox": Boxes("rel_xyxy" if is_relative else "xyxy"), "label": PerBox()}
    table = Table({"image": list(samples)}, objects=found)
    return Samples(table, {"image": Image(orient=needed), "objects": fields}, known)
