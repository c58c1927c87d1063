import numpy as np
import pytest

from augpipe import data_samples
from tests.images import read_photo


@pytest.mark.parametrize("name", data_samples.NAMES)
def test_each_box_encloses_its_part_of_the_mask(name):
    sample = data_samples.load(name)
    assert sample["image"].shape == read_photo(name).shape
    assert len(sample["labels"]) == len(sample["boxes"]) == sample["mask"].max()
    for number, box in enumerate(sample["boxes"], 1):
        ys, xs = np.nonzero(sample["mask"] == number)
        assert np.abs(box - (xs.min(), ys.min(), xs.max() + 1, ys.max() + 1)).max() <= 3


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(ValueError, match="chelsea.png"):
        data_samples.load("cat")
