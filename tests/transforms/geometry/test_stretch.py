import numpy as np
import pytest

import augpipe as ap


def test_the_scale_is_shared_and_each_axis_has_its_own_stretch():
    aug, image = ap.Stretch((0.5, 2), (0.8, 1.25)), np.zeros((100, 200), np.uint8)
    down, across = np.log2([np.divide(aug(image, seed=n).shape, (100, 200)) for n in range(300)]).T
    assert np.quantile((down + across) / 2, [0.25, 0.5, 0.75]) == pytest.approx(
        [-0.5, 0, 0.5], abs=0.12
    )
    assert 0.5 < abs(down - across).max() < 2 * np.log2(1.25) + 0.03


def test_no_side_ends_below_the_least():
    aug = ap.Stretch((0.1, 0.2), min_size=(30, 5))
    assert aug.output_size(100, 200) == (30, None)
    assert aug(np.zeros((100, 200), np.uint8)).shape[0] == 30
