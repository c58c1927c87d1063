import numpy as np
import pytest

import augpipe as ap
from tests.images import noise


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("mixer", [ap.MixUp(6, 2), ap.CutMix(6), ap.MixUp(6, 2, p=0.5)])
def test_mixing_in_the_output_is_mixing_after_the_conversion(mixer, dtype):
    sample, erasing = (noise(6, 12, 10, 3), np.arange(6)), ap.Erasing(fill="noise", p=0.5)
    steps = [ap.HorizontalFlip(), ap.Normalize(dtype=dtype), erasing, mixer, mixer]
    for count in 4, 5:
        images, labels = ap.Compose(steps[:count])(*sample, seed=0)
        floats = ap.Compose(steps[:count])(np.float32(sample[0] / 255), sample[1], seed=0)
        np.testing.assert_allclose(images, floats[0], atol=1e-5 if dtype == "float32" else 4e-3)
        np.testing.assert_array_equal(labels, floats[1])
