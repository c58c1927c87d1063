"""A class has one label in all splits of an export."""

import json

import pytest

import augpipe as ap
from tests.datasets.disk import voc_file, voc_object, write

ABC = {1: "ant", 2: "bee", 3: "cat"}


def coco_split(root, name, categories, used=None, encoding="utf-8"):
    """A function that opens it. It has an object of each category, or of each id in `used`."""
    write(root / "1.jpg")
    entries = [
        {"id": key, **(each if isinstance(each, dict) else {"name": each})}
        for key, each in categories.items()
    ]
    objects = [{"image_id": 1, "category_id": k, "bbox": [1, 1, 5, 5]} for k in used or categories]
    images = [{"id": 1, "file_name": "1.jpg"}]
    document = {"images": images, "annotations": objects, "categories": entries}
    file = write(root / name, json.dumps(document).encode(encoding))
    return lambda **options: ap.datasets.coco(file, root, **options)


def named(data):
    return [data.classes[label] for label in data[0]["objects"]["label"]]


@pytest.mark.parametrize(
    "names",
    [
        ("train.json", "val.json"),
        ("annotations/instances_train2017.json", "annotations/instances_val2017.json"),
        ("train/_annotations.coco.json", "valid/_annotations.coco.json"),
        ("Train/labels/cupsTrain.json", "Test/labels/cupsTest.json"),
    ],
)
@pytest.mark.parametrize("own", [{1: "ant", 3: "cat"}, {1: "ant", 2: "cat"}, {7: "ant", 9: "cat"}])
def test_coco_splits_agree(tmp_path, names, own):
    train, val = coco_split(tmp_path, names[0], ABC), coco_split(tmp_path, names[1], own)
    assert train().classes == val().classes == ["ant", "bee", "cat"]
    assert val()[0]["objects"]["label"].tolist() == [0, 2]
    assert val().category_ids[::2] == list(own)


def test_other_files_add_no_class(tmp_path):
    val = coco_split(tmp_path, "val.json", {1: "ant", 3: "cat"})
    coco_split(tmp_path, "test.json", {1: "object"})
    coco_split(tmp_path, "other.json", ABC)
    write(tmp_path / "dev.json", "")
    assert val().classes == ["ant", "cat"]
    coco_split(tmp_path, "train.json", ABC, encoding="utf-16")
    assert val().classes == ["ant", "bee", "cat"]


def test_classes_order_coco_by_name(tmp_path):
    train = coco_split(tmp_path, "train.json", ABC, used=[1, 3])
    data = train(classes=["cat", "dog", "ant"])
    assert data[0]["objects"]["label"].tolist() == [2, 0] and data.category_ids == [3, None, 1]
    with pytest.raises(ValueError, match="the class 'ant' is not in classes"):
        train(classes=["cat"])


def test_roboflows_root_is_no_class_unless_a_split_uses_it(tmp_path):
    categories = {0: {"name": "cat", "supercategory": "none"}}
    categories |= {key: {"name": name, "supercategory": "cat"} for key, name in ABC.items()}
    val = coco_split(tmp_path, "valid/_annotations.coco.json", categories, used=[3])
    assert val().classes == ["ant", "bee", "cat"] and val().category_ids == [1, 2, 3]
    assert val()[0]["objects"]["label"].tolist() == [2]
    train = coco_split(tmp_path, "train/_annotations.coco.json", categories)
    assert train().category_ids == val().category_ids == [0, 1, 2, 3]


def test_class_folders_agree(tmp_path):
    for name in ("train/ant", "train/cat", "val/bee", "val/cat", "test/images"):
        write(tmp_path / name / "1.jpg")
    train, val = (ap.datasets.folders(tmp_path / name) for name in ("train", "val"))
    assert train.classes == val.classes == ["ant", "bee", "cat"]
    assert [[each["label"] for each in data] for data in (train, val)] == [[0, 2], [1, 2]]
    (tmp_path / "val/cat").rename(tmp_path / "val/Cat")
    with pytest.raises(ValueError, match="the class 'Cat', and another has 'cat'"):
        ap.datasets.folders(tmp_path / "train")


@pytest.mark.parametrize("place", ["{}", "{}/Annotations", "Annotations/{}"])
def test_voc_splits_in_separate_folders_agree(tmp_path, place):
    for split, names in (("train", ABC.values()), ("val", ["cat"])):
        objects = (voc_object(name, (1, 1, 4, 4)) for name in names)
        folder = write(tmp_path / place.format(split) / "1.xml", voc_file(*objects)).parent
        write(folder / "1.jpg")
    val = ap.datasets.voc(folder, folder)
    assert val.classes == ["ant", "bee", "cat"] and named(val) == ["cat"]
