import numpy as np
import pytest

import augpipe as ap
from tests.datasets.disk import coco_document, labels_of, write, write_coco


def write_dota(root, text):
    write(root / "images/P1.png")
    return write(root / "labelTxt/P1.txt", text).parent, root / "images"


def test_rotated_boxes_with_the_labels_of_all_splits(tmp_path):
    write_dota(tmp_path / "train", "1 2 9 2 9 8 1 8 bridge 0\n1 2 9 2 9 8 1 8 ship\n")
    text = "imagesource:GoogleEarth\r\ngsd:null\r\n5 1 9 5 5 9 1 5 ship 1\r\n"
    data = ap.datasets.dota(*(places := write_dota(tmp_path / "val", text)))
    ship = {"bbox": [[[5, 1], [9, 5], [5, 9], [1, 5]]], "label": [1], "difficult": [True]}
    assert labels_of(data) == (["bridge", "ship"], [{"objects": ship}])
    flip = ap.Compose([ap.Decode(), ap.HorizontalFlip(p=1)], data.targets)
    corners = next(data.dataset.map(flip).as_numpy_iterator())["objects"]["bbox"][0]
    assert sorted(corners.tolist()) == [[21, 5], [25, 1], [25, 9], [29, 5]]
    assert ap.datasets.dota(*places, difficult=False).counts() == {"bridge": 0, "ship": 0}


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("1 2 9 2 9 8 1 ship 0", "a row is"),
        ("1 2 9 2 9 8 1 8 ship 0.93", "a row is"),
        ("1 2 9 8 9 2 1 8 ship 0", "two sides cross"),
        (".1 .2 .9 .2 .9 .8 .1 .8 ship 0", "the corners look relative"),
    ],
)
def test_mistakes_are_named(tmp_path, row, words):
    with pytest.raises(ValueError, match=f"P1.txt, line 2: {words}"):
        ap.datasets.dota(*write_dota(tmp_path, f"gsd:1\n{row}"))


def test_cvat_rotates_a_rectangle_clockwise_about_its_center(tmp_path):
    document = coco_document()
    document["annotations"][1] |= {"segmentation": [], "attributes": {"rotation": 90}}
    data = ap.datasets.coco(*write_coco(tmp_path, document), oriented=True)
    assert data.targets["objects"]["bbox"] == ap.OrientedBoxes("corners")
    assert np.allclose(data[0]["objects"]["bbox"][0], [[10, 2], [10, 12], [4, 12], [4, 2]])
    traced = data[2]["objects"]["bbox"][0].round(3).tolist()
    assert sorted(traced) == [[10, 5], [10, 15], [18, 5], [18, 15]]
