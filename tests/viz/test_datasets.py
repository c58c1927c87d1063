"""`show` and `check` on one of `ap.datasets`."""

import json

import numpy as np
import pytest

import augpipe as ap
from tests.images import encode, noise


@pytest.fixture
def data(tmp_path):
    (tmp_path / "a.png").write_bytes(encode(noise(60, 80, 3)))
    outline = [10, 20, 50, 20, 50, 50]
    box = {"bbox": [10, 20, 40, 30], "category_id": 1, "segmentation": [outline]}
    document = {
        "images": [{"id": i, "file_name": "a.png", "height": 60, "width": 80} for i in range(1)],
        "annotations": [{"id": 1, "image_id": 0, **box}],
        "categories": [{"id": 1, "name": "heron"}],
    }
    (tmp_path / "a.json").write_text(json.dumps(document))
    return ap.datasets.coco(tmp_path / "a.json", tmp_path, masks=True)


@pytest.mark.parametrize("look", [ap.show, ap.show_steps, ap.check])
def test_a_pipeline_without_targets_is_told_of_data_targets(data, look):
    for source in (data, data[0]):
        with pytest.raises(ValueError, match=r"targets=data\.targets"):
            look(ap.HorizontalFlip(), source)


def test_objects_are_tagged_with_the_datasets_classes(data):
    aug = ap.Compose([], data.targets)
    assert np.array_equal(ap.show(aug, data, 1), ap.show(aug, data[0], 1, class_names=["heron"]))
    assert not np.array_equal(ap.show(aug, data, 1), ap.show(aug, data[0], 1))


@pytest.mark.parametrize("options", [{}, {"size": 100}, {"size": 512}])
def test_the_sheet_fits_a_notebook_with_images_of_the_size_asked_for(options):
    size, black = options.get("size", 256), np.zeros((30, 30, 3), np.uint8)
    for aug in (ap.Compose([]), ap.Views([], n=5)):
        sheet = ap.show(aug, [black] * 2, 4, **options)
        assert sheet.width <= 850
        assert (np.array(sheet)[8, : size + 9, 0] == 0).sum() == size


def test_left_and_right_keypoints_look_different_after_a_flip_as_before():
    aug = ap.Compose([ap.HorizontalFlip(p=1)], (ap.Image(), ap.Keypoints([(0, 1)])))
    sample = np.zeros((48, 48, 3), np.uint8), [[10, 20], [38, 20]]
    row = np.array(ap.show(aug, sample, 1, size=48))[28, [18, 46, 74, 102]].tolist()
    assert row == [[0, 170, 255], [255, 120, 0]] * 2
