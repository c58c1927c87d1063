"""YOLO: a YAML file that names classes and splits, and a text file of objects for each image."""

import os
from collections.abc import Iterable
from typing import Any, ClassVar

import yaml

from augpipe.datasets import finding, splits
from augpipe.datasets.finding import Finder, Location, some
from augpipe.datasets.flip_pairs import Pairs, checked_pairs, pairs_by_name
from augpipe.datasets.formats import foreign, yolo_layout
from augpipe.datasets.formats.yolo_layout import NOTHING
from augpipe.datasets.formats.yolo_rows import Rows
from augpipe.datasets.samples import Samples
from augpipe.datasets.table import Table, grouped
from augpipe.targets.objects.boxes import Boxes
from augpipe.targets.objects.keypoints import Keypoints
from augpipe.targets.objects.oriented_boxes import OrientedBoxes
from augpipe.targets.objects.per_box import PerBox
from augpipe.targets.objects.polygons import Polygons
from augpipe.targets.pixels.image import Image

_LEAST = "The least that a data.yaml holds is two lines: 'train: images' and 'names: [cat, dog]'."
_MOST_KEYPOINTS = 100_000
_Settings = dict[str, Any]


class _AsWritten(yaml.SafeLoader):
    """Keeps every value as text. YAML would read the classes `no` and `010` as False and 8."""

    yaml_implicit_resolvers: ClassVar[_Settings] = {}  # type: ignore[misc]


def yolo(
    data_yaml: Location,
    split: str = "train",
    *,
    polygons: bool = False,
    oriented: bool = False,
    keypoints: bool = False,
    classes: Iterable[str] | None = None,
    flip_pairs: Pairs | None = None,
) -> Samples:
    """Read one split of a YOLO dataset, with `"objects"` that have `"bbox"` and `"label"`.

    Bounding boxes are `rel_center_xywh`, and a polygon's row gives the box around it. An image
    without a label file has no objects.

    Args:
        data_yaml: The YAML file, or the dataset's folder, where a `classes.txt` or `obj.names` will
            do.
        split: A name such as "train" or "val".
        polygons: Whether to add `"polygons"`.
        oriented: Whether rows of four corners are rotated boxes (OBB), which `"bbox"` then holds as
            `rel_corners`.
        keypoints: Whether to add `"keypoints"`.
        classes: Class names, in the order of their labels. None takes the dataset's own.
        flip_pairs: Pairs of keypoint indices that swap in a flip, if the YAML has no `flip_idx`.
    """
    if polygons + oriented + keypoints > 1:
        raise ValueError("a row holds a polygon, a rotated box or keypoints. Ask for one of them.")
    finder, classes = Finder(), None if classes is None else finding.class_names(classes)
    source, home, settings = _settings(finding.absolute(data_yaml), finder, classes is not None)
    with finding.reading(source):
        is_named = settings.get("names") not in NOTHING
        names = _names(settings if is_named or classes is None else settings | {"names": classes})
        pose = _pose_shape(settings, keypoints)
        pairs = checked_pairs(flip_pairs, pose[0] if keypoints else None)
        if keypoints and pairs is None:
            pairs = _flip_pairs(settings, pose[0])
        paths, folders = yolo_layout.split_images(settings, split, home, finder)
        files = yolo_layout.label_files(paths, folders, finder)

    rows = Rows(names, classes, pose, polygons=polygons, oriented=oriented, keypoints=keypoints)
    for sample, file in enumerate(files):
        for number, line in finding.lines(file) if file else ():
            rows.add(sample, line, f"{file}, line {number}")
    objects = grouped(len(paths), rows.owners, rows.columns(), rows.outlines)

    boxes = Boxes("rel_center_xywh", rule="mask" if polygons else "corners")
    fields: dict[str, object] = {"bbox": boxes, "label": PerBox()}
    if oriented:
        fields["bbox"] = OrientedBoxes("rel_corners")
    if polygons:
        fields["polygons"] = Polygons("rel_xy")
    if keypoints:
        fields["keypoints"] = Keypoints(pairs, format="rel_xy")
    table = Table({"image": paths}, objects=objects)
    points = _point_names(settings, pose[0]) if keypoints else None
    targets = {"image": Image(), "objects": fields}
    return Samples(table, targets, classes or names, keypoint_names=points)


def splits_of(data_yaml: str) -> list[str]:
    """The splits that have images. Roboflow's YAML names all three, even if some do not exist."""
    _, home, settings = _settings(data_yaml, Finder(), True)
    found = yolo_layout.splits_in(settings)
    names = [name for name in found if splits.named(name) and name != "minival"]
    if "roboflow" in settings:
        places = {name: str(found[name]).removeprefix("../") for name in names}
        return [name for name in names if Finder().find(home, places[name])] or names
    return names


def _settings(source: str, finder: Finder, has_names: bool) -> tuple[str, str, _Settings]:
    """The file that describes the dataset, the dataset's folder, and what a YAML would say."""
    if not os.path.exists(source):
        raise FileNotFoundError(
            f"there is no file {source}. If the export has no YAML file, give its folder."
        )
    if os.path.isfile(source):
        foreign.refuse(source)
    home = os.path.dirname(source)
    if os.path.isdir(source) or source.lower().endswith(".data"):
        home = source if os.path.isdir(source) else home
        source = _yaml_in(home) or yolo_layout.names_file(home) or home
    if source == home and not has_names:
        foreign.refuse(home)
        raise FileNotFoundError(
            f"{home} has no data.yaml, classes.txt or obj.names. Pass the names as classes=, or "
            f"add a data.yaml. {_LEAST}"
        )
    if source == home or source.lower().endswith((".txt", ".names", ".labels")):
        if source != home and os.path.basename(home).lower() == "labels":
            home = os.path.dirname(home)
        names = [] if source == home else [name for _, name in finding.lines(source)]
        return source, home, {"names": names, **yolo_layout.usual_splits(home, finder)}
    with finding.reading(source, yaml.YAMLError), open(source, "rb") as file:
        if not isinstance(settings := yaml.load(file, _AsWritten), dict):
            raise ValueError(f'expected a mapping with "names" and splits. {_LEAST}')
    return source, home, settings


def _yaml_in(home: str) -> str | None:
    found = [e.name for e in finding.visible(home) if e.name.lower().endswith((".yaml", ".yml"))]
    found = [name for name in found if name.lower() == "data.yaml"] or found
    if len(found) > 1:
        raise ValueError(f"{home} holds {some(found)}. Give the one that describes the dataset.")
    return os.path.join(home, found[0]) if found else None


def _names(settings: _Settings) -> list[str]:
    names, count = settings.get("names"), settings.get("nc", "")
    if not isinstance(count, str):
        raise ValueError("nc must be the number of classes.")
    if names in NOTHING and count.isdecimal() and len(count) < 7:
        return list(map(str, range(int(count))))
    if isinstance(names, dict):
        by_label = {str(label): name for label, name in names.items()}
        if gaps := [label for label in range(len(names)) if str(label) not in by_label]:
            raise ValueError(f"names must count from 0 without gaps, but lacks {gaps[0]}.")
        names = [by_label[str(label)] for label in range(len(names))]
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise ValueError("names must list the classes, or map 0, 1, 2... to them.")
    if count not in (*NOTHING, str(len(names))):
        raise ValueError(f"nc is {count}, but names holds {len(names)} classes.")
    return list(map(finding.class_name, names))


def _whole_numbers(settings: _Settings, key: str) -> list[int]:
    values = settings[key]
    if not isinstance(values, list) or not all(
        isinstance(v, str) and v.isdecimal() for v in values
    ):
        raise ValueError(f"{key} must be a list of whole numbers.")
    return list(map(int, values))


def _pose_shape(settings: _Settings, keypoints: bool) -> tuple[int, int]:
    if settings.get("kpt_shape") in NOTHING:
        if keypoints:
            raise ValueError("it has no kpt_shape, such as [17, 3], so its rows have no keypoints.")
        return 0, 0
    shape = _whole_numbers(settings, "kpt_shape")
    if shape[1:] not in ([2], [3]) or not shape[0]:
        raise ValueError(f"kpt_shape is the number of keypoints, then 2 or 3. Got {shape}.")
    if shape[0] > _MOST_KEYPOINTS:
        raise ValueError(
            f"kpt_shape gives {shape[0]:,} keypoints. The most is {_MOST_KEYPOINTS:,}."
        )
    return shape[0], shape[1]


def _point_names(settings: _Settings, count: int) -> list[str] | None:
    """The keypoints' names. None unless they are unique, and the same for all classes."""
    given = settings.get("kpt_names")
    names, *rest = given.values() if isinstance(given, dict) and given else [given]
    if not isinstance(names, list) or len(names) != count or any(n != names for n in rest):
        return None
    texts = [name if isinstance(name, str) else "" for name in names]
    return texts if len(set(texts)) == count else None


def _flip_pairs(settings: _Settings, count: int) -> Pairs | None:
    if settings.get("flip_idx") in NOTHING:
        if names := _point_names(settings, count):
            return pairs_by_name(names)
        return () if count == 1 else None
    order = _whole_numbers(settings, "flip_idx")
    if sorted(order) != list(range(count)) or any(order[b] != a for a, b in enumerate(order)):
        raise ValueError(f"flip_idx must give each of {count} keypoints its mirror image: {order}.")
    return [(row, other) for row, other in enumerate(order) if row < other]
