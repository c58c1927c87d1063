import json

import numpy as np
import pytest

import augpipe as ap
from tests.datasets.disk import rectangle, write

DOG, SKY = rectangle(2, 10, 12, 18), rectangle(0, 0, 30, 5)


def write_panoptic(root, sky=0x010203):
    write(root / "val2017/1.jpg")
    colors = DOG[..., None] * [44, 1, 0] + SKY[..., None] * [3, 2, 1]
    write(root / "annotations/panoptic_val2017/1.png", colors.astype(np.uint8))
    segments = [
        {"id": sky, "category_id": 187, "bbox": [0, 0, 30, 5]},
        {"id": 300, "category_id": 18, "bbox": [2, 10, 10, 8], "iscrowd": 0},
    ]
    document = {
        "images": [{"id": 1, "file_name": "1.jpg", "height": 20, "width": 30}],
        "annotations": [{"image_id": 1, "file_name": "1.png", "segments_info": segments}],
        "categories": [
            {"id": 18, "name": "dog", "isthing": 1},
            {"id": 187, "name": "sky", "isthing": 0},
        ],
    }
    return write(root / "annotations/panoptic_val2017.json", json.dumps(document)), root / "val2017"


def decoded(data):
    return next(data.dataset.map(ap.Compose([ap.Decode()], data.targets)).as_numpy_iterator())


def test_a_class_mask_and_the_things(tmp_path):
    places = write_panoptic(tmp_path)
    data = ap.datasets.load(tmp_path, "val")
    sample = decoded(data)
    assert np.array_equal(sample["mask"], np.select([DOG > 0, SKY > 0], [0, 1], 255))
    assert np.array_equal(sample["objects"]["masks"], [DOG])
    assert sample["objects"]["bbox"].tolist() == [[2, 10, 12, 18]]
    for each in (data, data.cached(tmp_path / "cache")):
        (batch,) = each.batches(ap.Compose([ap.Decode()], data.targets), 1)
        assert np.array_equal(batch["mask"][0], sample["mask"])
        assert np.array_equal(batch["objects"]["masks"][0].numpy(), [DOG])
    assert data.counts() == {"dog": 1, "sky": 1}
    assert np.array_equal(
        ap.datasets.coco_panoptic(*places, stuff=True)[0]["objects"]["masks"], [SKY, DOG]
    )
    sample = decoded(data.remap({"dog": None}))
    assert np.array_equal(sample["mask"], np.where(SKY, 0, 255))
    assert not len(sample["objects"]["masks"])


def test_a_segment_that_is_not_listed_is_named(tmp_path):
    with pytest.raises(ValueError, match="1.png: its segment 66051 is not in segments_info"):
        ap.datasets.coco_panoptic(*write_panoptic(tmp_path, sky=9))[0]
