import numpy as np
import pytest

import augpipe as ap
from tests.datasets.disk import labels_of, write_coco, write_voc, write_yolo
from tests.datasets.test_preparing import masks_of, write_masks


def test_classes_are_matched_by_name_and_boxes_are_converted(tmp_path):
    coco = ap.datasets.coco(*write_coco(tmp_path / "a"))
    voc = ap.datasets.voc(*write_voc(tmp_path / "b"))
    yolo = ap.datasets.yolo(write_yolo(tmp_path / "c"))
    data = coco[:1] + voc + yolo
    assert data.counts() == {"person": 2, "dog": 2, "bête": 1, "cat": 1}
    assert data.paths == coco.paths[:1] + voc.paths + yolo.paths and data.image_ids is None
    found = [each["objects"] for each in data.dataset.as_numpy_iterator()]
    assert found[1]["label"].tolist() == [0, 2] and found[1]["difficult"].tolist() == [False, True]
    assert np.allclose(found[3]["bbox"][0], [11.25, 0, 18.75, 10]) and found[3]["label"][0] == 1


def test_the_parts_of_a_dataset_join_to_it(tmp_path):
    data = ap.datasets.coco(*write_coco(tmp_path), masks=True, polygons=True, keypoints=True)
    whole = data[:2] + data[2:]
    assert labels_of(whole) == labels_of(data) and whole.targets == data.targets
    assert (whole.image_ids, whole.category_ids) == (data.image_ids, data.category_ids)
    with pytest.raises(ValueError, match="only one of the two datasets has objects/keypoints"):
        data + ap.datasets.coco(*write_coco(tmp_path))


def test_masks_get_the_ids_of_the_first(tmp_path):
    first = write_masks(tmp_path / "a", [[0, 1, 255]], classes=["road", "car"], fill=255)
    second = write_masks(tmp_path / "b", [[0, 1, 255]], classes=["sky", "road"], fill=255)
    assert (first + second).classes == ["road", "car", "sky"]
    assert masks_of(first + second) == [[[0, 1, 255]], [[2, 0, 255]]]
    with pytest.raises(ValueError, match="only one of the two datasets names its classes"):
        first + write_masks(tmp_path / "b")
