import json

import numpy as np
import pytest

import augpipe as ap
from tests.datasets.disk import (
    SIZE,
    coco_document,
    labels_of,
    write,
    write_coco,
    write_voc,
    write_yolo,
)
from tests.datasets.formats.test_dota import write_dota
from tests.datasets.formats.test_labelme import shape, write_labelme


def class_folders(root):
    for name in ("with_mask/1.jpg", "without_mask/1.jpg"):
        write(root / name)
    return [root]


def mask_pairs(root):
    write(root / "images/1.jpg")
    write(root / "masks/1.png", np.zeros(SIZE, np.uint8))
    return root / "images", root / "masks"


def table(root):
    write(root / "photos/1.jpg")
    return write(root / "labels.csv", "id,breed\n1,pug\n"), root / "photos"


WRITERS = {
    "coco": write_coco,
    "voc": write_voc,
    "yolo": lambda root: [write_yolo(root)],
    "folders": class_folders,
    "pairs": mask_pairs,
    "csv": table,
    "labelme": lambda root: [write_labelme(root, shape("a", "rectangle", [[1, 1], [5, 5]]))],
    "dota": lambda root: write_dota(root, "1 2 9 2 9 8 1 8 ship 0"),
    "images": lambda root: [write(root / "1.jpg").parent],
}


@pytest.mark.parametrize("format", WRITERS)
def test_a_format_is_recognized_alone_and_as_a_split(tmp_path, format):
    def same(data, places):
        wanted = getattr(ap.datasets, format)(*places)
        return (data.paths, labels_of(data)) == (wanted.paths, labels_of(wanted))

    places = WRITERS[format](tmp_path / "one")
    assert same(ap.datasets.load(tmp_path / "one"), places)
    if format != "pairs":
        assert same(ap.datasets.load(places[0]), places)
    if format not in ("yolo", "coco"):
        WRITERS[format](tmp_path / "two/train")
        places = WRITERS[format](tmp_path / "two/valid")
        assert same(ap.datasets.load(tmp_path / "two", "val"), places)
        with pytest.raises(ValueError, match="splits"):
            ap.datasets.load(tmp_path / "two")
        with pytest.raises(ValueError, match="no split 'test'.*train"):
            ap.datasets.load(tmp_path / "two", "test")


@pytest.mark.parametrize(
    ("labels", "images"),
    [
        ("annotations/instances_{}2017.json", "{}2017"),
        ("annotations/instances_{}.json", "images/{}"),
        ("{}/_annotations.coco.json", "{}"),
        ("{}.json", "{}"),
        ("{}/labels.json", "{}/data"),
    ],
)
def test_a_coco_split_gets_its_own_images(tmp_path, labels, images):
    for split in ("train", "val"):
        write(tmp_path / labels.format(split), json.dumps(coco_document()))
        for each in coco_document()["images"]:
            write(tmp_path / images.format(split) / each["file_name"])
    for arguments in [(tmp_path, "val"), (tmp_path / labels.format("val"),)]:
        data = ap.datasets.load(*arguments, masks=True)
        assert data.paths[0] == str(tmp_path / images.format("val") / "a.jpg")
        assert "masks" in data.targets["objects"]


def test_voc_has_lists_of_its_splits(tmp_path):
    write_voc(tmp_path / "VOC2012")
    write(tmp_path / "VOC2012/SegmentationClass/a.png")
    write(tmp_path / "VOC2012/ImageSets/Main/val.txt", "b")
    assert ap.datasets.load(tmp_path, "val").paths == [str(tmp_path / "VOC2012/JPEGImages/b.PNG")]


def test_the_decathlons_labels_are_masks(tmp_path):
    for name in ("imagesTr/1.png", "imagesTs/2.png", "labelsTr/1.png"):
        write(tmp_path / name)
    assert ap.datasets.load(tmp_path).mask_paths == [str(tmp_path / "labelsTr/1.png")]


def test_two_formats_are_both_named(tmp_path):
    write_voc(tmp_path)
    write_coco(tmp_path)
    with pytest.raises(ValueError, match=r"coco \(.*train.json\), voc \(.*Annotations\)"):
        ap.datasets.load(tmp_path)
    assert len(ap.datasets.load(tmp_path, format="coco", images=tmp_path / "images")) == 3
    with pytest.raises(ValueError, match="JPEGImages, .*images. Pass the folder as images="):
        ap.datasets.load(tmp_path / "train.json")


def test_the_folder_that_an_archive_unpacks_to_is_no_class(tmp_path):
    class_folders(tmp_path / "a/faces")
    assert ap.datasets.load(tmp_path / "a").classes == ["with_mask", "without_mask"]
    write_yolo(tmp_path / "b/pets-1")
    assert ap.datasets.load(tmp_path / "b").classes == ["cat", "dog"]


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("1.txt", "0 0.5 0.5 0.2 0.2", "Pass the names as classes="),
        ("labels/1.txt", "0 0.5 0.5 0.2 0.2", "Pass the names as classes="),
        ("cut.json", '{"images": [], "annotations": [{"id', "cut.json: .*line 1"),
        ("all.json", '[{"annotations": [{"coordinates": {"x": 1}}]}]', "CreateML"),
    ],
)
def test_labels_that_cannot_be_read_do_not_pass_for_none(tmp_path, name, text, words):
    write(tmp_path / "1.jpg")
    write(tmp_path / name, text)
    with pytest.raises((ValueError, FileNotFoundError), match=words):
        ap.datasets.load(tmp_path)
