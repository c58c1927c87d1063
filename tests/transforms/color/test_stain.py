import numpy as np
import pytest

import augpipe as ap
from tests.images import as_dtype, difference

STANDARD = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11]])
OTHER = np.array([[0.55, 0.76, 0.35], [0.22, 0.80, 0.56]])


def slide(amounts, stains):
    """Beer and Lambert's law."""
    units = stains / np.linalg.norm(stains, axis=1, keepdims=True)
    return np.exp(-amounts @ units).astype(np.float32)


def amounts():
    """Tissue with both stains, and some with only one."""
    values = np.random.default_rng(0).uniform(0.5, 1.2, (30, 30, 2))
    values[:3, :, 0] = values[-3:, :, 1] = 0
    return values


@pytest.mark.parametrize(
    ("true", "options"),
    [(STANDARD, {}), (OTHER, {"stains": OTHER}), (OTHER, {"stains": "macenko"})],
)
def test_each_stain_gets_a_factor_of_its_own(true, options):
    result = ap.StainJitter((0.5, 1.5), 0, **options)(slide(amounts(), true), seed=0)
    units = true / np.linalg.norm(true, axis=1, keepdims=True)
    found = -np.log(result) @ np.linalg.pinv(units)
    factors = found[15, 15] / amounts()[15, 15]
    assert abs(factors[0] - factors[1]) > 0.05
    assert difference(result, slide(amounts() * factors, true)).max() < 1e-3


def test_factor_and_shift_in_8_bits():
    before = np.rint(slide(amounts(), STANDARD) * 255).astype(np.uint8)
    result = ap.StainJitter((1.3, 1.3), (0.1, 0.1))(before, seed=0)
    assert difference(result, slide(amounts() * 1.3 + 0.1, STANDARD) * 255).max() < 1.5


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize("stains", [STANDARD, "macenko"])
def test_glass_changes_only_on_request(dtype, stains):
    glass = as_dtype(np.full((4, 4, 3), 240, np.uint8), dtype)
    np.testing.assert_array_equal(ap.StainJitter(0, (0.2, 0.2), stains=stains)(glass), glass)
    assert (ap.StainJitter(0, (0.2, 0.2), stains=stains, background=True)(glass) < glass).all()


def test_twin_stains_are_refused():
    with pytest.raises(ValueError, match="two different stains"):
        ap.StainJitter(stains=((1, 1, 0), (2, 2, 0)))
