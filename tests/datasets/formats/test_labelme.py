import base64
import json

import numpy as np
import pytest

import augpipe as ap
from tests.datasets.disk import SIZE, rectangle, write
from tests.images import encode


def shape(label, kind, points, **more):
    return {"label": label, "shape_type": kind, "points": points, "group_id": None, **more}


def write_labelme(folder, *shapes):
    write(folder / "a.jpg")
    document = {"shapes": shapes, "imagePath": "..\\old\\a.jpg"}
    write(folder / "a.json", json.dumps(document | {"imageHeight": SIZE[0], "imageWidth": SIZE[1]}))
    return folder


def test_shapes_of_one_group_are_one_object(tmp_path):
    stamp = base64.b64encode(encode(np.array([[1, 1], [0, 1]], np.uint8))).decode()
    write_labelme(
        tmp_path,
        shape("dog", "rectangle", [[8, 6], [2, 1]], group_id=0),
        shape("cat", "circle", [[20, 10], [23, 14]], group_id=0),
        shape("dog", "polygon", [[10, 10], [14, 10], [14, 15], [10, 15]], group_id=0),
        shape("dog", "mask", [[3, 16], [4, 17]], mask=stamp),
    )
    data = ap.datasets.labelme(tmp_path, masks=True, polygons=True)
    found = next(data.dataset.as_numpy_iterator())["objects"]
    assert (data.classes, found["label"].tolist()) == (["cat", "dog"], [1, 0, 1])
    assert found["bbox"].tolist() == [[2, 1, 14, 15], [15, 5, 25, 15], [3, 16, 5, 18]]
    assert np.array_equal(found["masks"][0], rectangle(2, 1, 8, 6) | rectangle(10, 10, 14, 15))
    assert found["masks"][1].sum() == pytest.approx(25 * np.pi, abs=4)
    assert np.argwhere(found["masks"][2]).tolist() == [[16, 3], [16, 4], [17, 4]]


def test_mistakes_are_named(tmp_path):
    write_labelme(
        tmp_path, shape("a", "rectangle", [[1, 1], [5, 5]]), shape("b", "point", [[1, 1]])
    )
    with pytest.raises(ValueError, match="a.json: the shape at position 1: a 'point' has no area"):
        ap.datasets.labelme(tmp_path)
    assert ap.datasets.labelme(tmp_path, shapes=["rectangle"]).counts() == {"a": 1}
    write(tmp_path / "b.jpg")
    with pytest.raises(ValueError, match="no file for 1 image.*b.jpg"):
        ap.datasets.labelme(tmp_path, shapes=["rectangle"])
    write(tmp_path / "b.json", '{"shapes":\n[')
    with pytest.raises(ValueError, match="b.json: .*line 2"):
        ap.datasets.labelme(tmp_path, shapes=["rectangle"])
