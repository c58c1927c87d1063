import numpy as np
import pytest
from scipy.interpolate import BPoly

import augpipe as ap
from tests.images import difference, noise

RAMP = np.linspace(0, 1, 256, dtype=np.float32)[None, :, None].repeat(3, axis=2)
GRAY = np.full((2, 2, 3), 0.4, np.float32)


def test_the_mean_tone_curve_is_the_bezier_curve():
    expected = BPoly([[0], [0.25], [0.75], [1]], [0, 1])(RAMP)
    assert difference(ap.ToneCurve(0)(RAMP), expected).max() < 1e-6


def test_tone_curves_keep_black_and_white_and_differ_by_channel_only_if_asked():
    shared, own = (ap.ToneCurve(0.2, per_channel=each)(RAMP, seed=1) for each in (False, True))
    assert np.ptp(shared, axis=2).max() == 0
    assert np.ptp(own, axis=2).max() > 0.02
    assert own[0, [0, -1]].tolist() == [[0] * 3, [1] * 3]


def test_channel_shift_adds_and_clips():
    image = noise(9, 9, 3)
    shifts = [(level / 255, level / 255) for level in (20, -30, 0)]
    expected = (image + np.array([20, -30, 0])).clip(0, 255)
    np.testing.assert_array_equal(ap.ChannelShift(shifts)(image), expected)


def test_one_range_is_drawn_for_each_channel():
    shifts = np.array([ap.ChannelShift(0.1)(GRAY, seed=seed)[0, 0] - 0.4 for seed in range(200)])
    np.testing.assert_allclose(np.abs(shifts).max(axis=0), 0.1, atol=0.005)
    assert abs(np.corrcoef(shifts.T)[0, 1]) < 0.2


def test_channel_shift_refuses_the_wrong_number_of_ranges():
    with pytest.raises(ValueError, match="a pair for each channel"):
        ap.ChannelShift((0.1, 0.2, 0.3))
    with pytest.raises(ValueError, match="shift is for 3 channels, but the image has 1"):
        ap.ChannelShift([(0, 0.1)] * 3)(noise(4, 4))


def test_2856_kelvin_is_the_color_of_illuminant_a():
    # In linear sRGB, from the CIE's chromaticities: A (0.4476, 0.4074), 6500 K (0.3135, 0.3237).
    gains = np.array([1.845, 0.826, 0.233]) / [1.043, 0.983, 1.035]
    expected = 0.4 * (gains / gains[1]) ** (1 / 2.2)
    np.testing.assert_allclose(ap.ColorTemperature(2856)(GRAY)[0, 0], expected, atol=0.003)
    np.testing.assert_allclose(ap.ColorTemperature(6500)(GRAY), GRAY, atol=1e-6)


def test_sepia_on_paper():
    pixel = np.uint8([[[100, 50, 200]]])
    assert ap.Sepia()(pixel).ravel().tolist() == [116, 103, 80]
    assert ap.Sepia(0.5)(pixel).ravel().tolist() == [108, 76, 140]
