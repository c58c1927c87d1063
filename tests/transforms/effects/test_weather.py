import numpy as np
import pytest
from scipy import ndimage

import augpipe as ap
from tests.images import difference

BLACK = np.zeros((200, 300, 3), np.uint8)
any_size = pytest.mark.parametrize("size", [(200, 300), (900, 600)])


@any_size
def test_rain_falls_at_its_slant(size):
    rain = ap.Rain(0.05, slant=(45, 45), length=0.2)(np.zeros(size, np.uint8), seed=0).astype(float)
    along, across = (
        difference(rain[4:, 4:], rain[:-4, :-4]),
        difference(rain[4:, :-4], rain[:-4, 4:]),
    )
    assert across.mean() > 3 * along.mean()
    assert 0.015 < rain.mean() / 255 < 0.06


def test_rain_dims_the_image(photo):
    assert difference(ap.Rain(0, brightness=0.6)(photo, seed=0), photo * 0.6).max() <= 0.5


def test_snow_settles_on_the_brightest_fraction():
    ramp = np.tile(np.arange(200, dtype=np.uint8), (10, 1))
    result = ap.Snow(0.25, flakes=0)(ramp, seed=0)
    np.testing.assert_array_equal(result[:, :130], ramp[:, :130])
    assert (result[:, 170:] == 255).all()


@any_size
def test_flakes_cover_their_fraction(size):
    result = ap.Snow(0, flakes=0.05)(np.zeros(size, np.uint8), seed=0)
    assert result.mean() / 255 == pytest.approx(0.05, rel=0.15)


def test_even_fog_is_a_blend_with_gray(photo):
    result = ap.Fog(0.4, patchiness=0)(photo, seed=0)
    assert difference(result, 0.6 * photo + 0.4 * 0.88 * 255).max() <= 1
    assert np.ptp(ap.Fog(0.4, patchiness=1)(BLACK, seed=0)) > 100


def test_spatter_covers_its_fraction_in_its_color():
    def splashes(size):
        result = ap.Spatter(0.2, size=size, color=(1, 0.4, 0), opacity=0.5)(BLACK, seed=0)
        assert result.max(axis=(0, 1)) == pytest.approx((127.5, 51, 0), abs=1)
        assert (result[..., 0] > 64).mean() == pytest.approx(0.2, abs=0.03)
        return ndimage.label(result[..., 0] > 64)[1]

    assert splashes(0.03) > 5 * splashes(0.1)


def test_a_color_on_a_gray_image_is_refused():
    with pytest.raises(ValueError, match="Spatter.*3 values for 1 channel"):
        ap.Spatter()(BLACK[..., 0])


def test_gravel_is_so_many_stones_in_its_region():
    result = ap.Gravel(4, size=0.03, region=(0.5, 0.5, 1, 1))(BLACK, seed=1)
    assert ndimage.label(result[..., 0], np.ones((3, 3)))[1] == 4
    assert not result[:95].any()
    assert not result[:, :145].any()
