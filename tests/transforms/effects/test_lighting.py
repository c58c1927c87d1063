import numpy as np
import pytest
from scipy import ndimage

import augpipe as ap
from tests.images import as_dtype, difference

GRAY = np.full((90, 120, 3), 100, np.uint8)
Y, X = np.mgrid[:90, :120] + 0.5


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize("factor", [0.2, 1.8])
@pytest.mark.parametrize(
    ("options", "weights"),
    [
        ({"angle": (0, 0)}, X / 120),
        ({"angle": (90, 90)}, 1 - Y / 90),
        ({"pattern": "vignette"}, ((X - 60) ** 2 + (Y - 45) ** 2) / 75**2),
        (
            {"pattern": "spot", "region": (0.25, 0.5, 0.25, 0.5), "sigma": 0.2},
            np.exp(-((X - 30) ** 2 + (Y - 45) ** 2) / 2 / 24**2),
        ),
    ],
)
def test_illumination_patterns(photo, dtype, factor, options, weights):
    photo = photo[:90, :120]
    result = ap.Illumination((factor, factor), **options)(as_dtype(photo, dtype), seed=0)
    expected = (photo * (1 + (factor - 1) * weights[..., None])).clip(0, 255)
    assert difference(result * (1 if dtype == "uint8" else 255), expected).max() < 2.5


def test_corner_light_comes_from_every_corner():
    corners = [1 - np.hypot(X - x, Y - y) / 150 for x in (0, 120) for y in (0, 90)]
    seen = set()
    for seed in range(20):
        weights = ap.Illumination((2, 2), "corner")(GRAY, seed=seed)[..., 0] / 100 - 1
        (index,) = (i for i, each in enumerate(corners) if difference(weights, each).max() < 0.02)
        seen.add(index)
    assert len(seen) == 4


def test_uneven_contrast_is_about_the_mean(photo):
    photo = photo[:90, :120]
    result = ap.Illumination(0, contrast=(0.3, 0.3), angle=(0, 0))(photo, seed=0)
    expected = photo - 0.7 * (X / 120)[..., None] * (photo - photo.mean())
    assert difference(result, expected).max() < 2.5


def test_plasma_spans_the_range_and_roughness_adds_detail():
    def detail(roughness):
        result = ap.Illumination((2, 2), "plasma", roughness=roughness)(GRAY, seed=0)
        assert 100 <= result.min() < 115 < 185 < result.max() <= 200
        return np.abs(ndimage.laplace(result[..., 0].astype(float))).mean()

    assert detail(0.9) > 2 * detail(0.3)


def test_a_shadow_darkens_by_its_fraction_within_its_region():
    result = ap.Shadow(0.4, count=3, region=(0.5, 0, 1, 0.5), softness=0)(GRAY, seed=0)
    assert set(result[:46, 59:].ravel()) == {60, 100}
    assert (result[46:] == 100).all()
    assert (result[:, :59] == 100).all()
    assert len(np.unique(ap.Shadow(0.4, softness=0.1)(GRAY, seed=0))) > 20


def test_a_flare_is_brightest_at_the_sun_and_never_darkens():
    options = {"region": (0.25, 0.5, 0.25, 0.5), "color": (1, 0.5, 0)}
    result = ap.SunFlare(0.3, ghosts=0, **options)(GRAY, seed=0)
    assert ndimage.center_of_mass(result[..., 0] > 200) == pytest.approx((44.5, 29.5), abs=0.5)
    assert result[45, 30, 0] == 255
    assert (result[..., 2] == 100).all()
    ghosts = ap.SunFlare(0.3, ghosts=5, **options)(GRAY, seed=0).astype(int) - result
    assert ghosts.min() == 0
    assert ndimage.center_of_mass(ghosts)[0] == pytest.approx(44.5, abs=1)


def test_regions_and_colors_are_checked():
    with pytest.raises(ValueError, match="Shadow: region must be"):
        ap.Shadow(region=(0.8, 0, 0.2, 1))
    with pytest.raises(ValueError, match="SunFlare: color must be within 0..1"):
        ap.SunFlare(color=(255, 255, 255))
