"""Everything that takes a seed takes a NumPy generator."""

import numpy as np
import pytest

import augpipe as ap
from tests.images import noise

IMAGE, AUG = noise(12, 12, 3), ap.Compose([ap.Rotate(40), ap.Brightness(0.5)])


@pytest.mark.parametrize(
    "use",
    [
        lambda seed: ap.show(AUG, IMAGE, n=1, size=16, seed=seed),
        lambda seed: ap.show_steps(AUG, IMAGE, size=16, seed=seed),
        lambda seed: ap.tta(lambda batch: batch, IMAGE, [AUG], seed=seed),
    ],
    ids=["show", "show_steps", "tta"],
)
def test_equal_generators_give_equal_results_and_move_on(use):
    rng = np.random.default_rng(1)
    first = use(rng)
    np.testing.assert_array_equal(use(np.random.default_rng(1)), first)
    assert not np.array_equal(use(rng), first)


def test_a_negative_seed_is_its_64_bits():
    image, aug = noise(12, 12, 3), ap.Rotate(40)
    np.testing.assert_array_equal(aug(image, seed=-1), aug(image, seed=2**64 - 1))
    for seed in (-(2**63) - 1, 2**64):
        with pytest.raises(TypeError, match="64-bit"):
            aug(image, seed=seed)
