"""Window, noise and blur on scans, and the artifacts of MRI."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, special, stats

import augpipe as ap
from tests.scans import distances, on_scan, tissue

SCAN = tissue((16, 20, 24)) * 0.3 + 0.3
BALL = (distances((32, 32, 32), (16, 14, 18)) < 7).astype(np.float32) / 2


@pytest.mark.parametrize("dtype", ["int16", "float32", "float64"])
def test_a_window_maps_raw_values_and_the_fill(dtype):
    units = np.array([-1000, -100, 0, 50, 300, 3000], dtype).reshape(1, 2, 3)
    expected = np.float32([0, 0, 0.25, 0.375, 1, 1]).reshape(1, 2, 3)
    aug = ap.Compose([ap.Window(-100, 300), ap.Invert(), ap.Invert()], ap.Volume())
    assert_array_equal(aug(units), expected, strict=True)
    assert_array_equal(next(iter(tf.data.Dataset.from_tensors(units).map(aug))), expected)
    assert_array_equal(ap.Window(-100, 300)(units[0]), expected[0], strict=True)
    for transforms in ([ap.Window(-100, 300), ap.Pad3D(1)], [ap.Pad3D(1), ap.Window(-100, 300)]):
        assert_array_equal(
            on_scan(transforms, units, fill=100), np.pad(expected, 1, constant_values=0.5)
        )


def test_each_modality_can_have_its_window():
    scan = np.full((2, 2, 2, 4), 100, np.int16)
    result = on_scan(ap.Window(0, (100, 200, 400, 800)), scan)
    assert_array_equal(result[0, 0, 0], [1, 0.5, 0.25, 0.125])
    with pytest.raises(ValueError, match="for 2 channels, but the image has 4"):
        on_scan(ap.Window(0, (100, 200)), scan)
    with pytest.raises(ValueError, match="level and a width"):
        ap.Window(400, 40)


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize(
    "noise",
    [
        ap.GaussianNoise(0.1),
        ap.AdditiveNoise(0.1),
        ap.MultiplicativeNoise(0.3),
        ap.ShotNoise(0.02),
        ap.SaltAndPepper(0.2),
        ap.RicianNoise(0.1),
        ap.PixelDropout(0.3, per_channel=True, fill=0),
        ap.PixelDropout(0.5, fill="noise"),
        ap.CoarseDropout3D(1, 1, 1, 1, fill="noise"),
    ],
    ids=repr,
)
def test_every_voxel_of_every_modality_has_noise_of_its_own(noise, dtype):
    scan = np.full((3, 40, 40, 4), 128 if dtype == "uint8" else 0.5, dtype)
    result = on_scan(noise, scan)
    assert np.abs(np.corrcoef(result.reshape(3, -1)) - np.eye(3)).max() < 0.1
    assert result[..., 3].std() == pytest.approx(result[..., 0].std(), rel=0.1)
    assert_array_equal(on_scan(noise, scan, alpha=True)[..., 3], scan[..., 3])
    clip = ap.Compose([noise], ap.Video())(scan, seed=0)
    assert_array_equal(clip[0], clip[1])


@pytest.mark.parametrize("spacing", [(1, 1, 1), (3, 1, 0.75)])
def test_a_blur_along_the_depth_matches_scipy(spacing):
    scan = np.random.default_rng(0).integers(-1000, 1000, (12, 14, 16, 2), np.int16)
    sigmas = (*np.divide(1.5, spacing), 0)
    expected = ndimage.gaussian_filter(scan.astype(float), sigmas, mode="mirror", truncate=3)
    result = on_scan(ap.GaussianBlur(sigma=1.5, depth=True, spacing=spacing), scan)
    assert result.dtype == np.int16
    assert_allclose(result, expected, atol=0.501)
    flat = ndimage.gaussian_filter(scan.astype(float), (0, 1.5, 1.5, 0), mode="mirror", truncate=3)
    assert_allclose(on_scan(ap.GaussianBlur(sigma=1.5), scan), flat, atol=0.501)


def test_a_bias_field_is_the_exponential_of_a_polynomial():
    field = np.log(on_scan(ap.BiasField(0.1, order=2), SCAN) / SCAN).ravel()
    z, y, x = (((np.indices(SCAN.shape).T + 0.5) / SCAN.shape).T * 2 - 1).reshape(3, -1)
    terms = np.transpose([x**0, x, y, z, x * x, y * y, z * z, x * y, x * z, y * z])
    coefficients = np.linalg.lstsq(terms, field)[0]
    assert_allclose(terms @ coefficients, field, atol=1e-5)
    assert 0.05 < np.abs(coefficients).max() <= 0.1 and np.abs(coefficients).min() > 1e-4
    pair = np.stack([SCAN, SCAN], axis=-1)
    for own in (False, True):
        assert np.ptp(on_scan(ap.BiasField(per_channel=own), pair), axis=-1).any() == own


@pytest.mark.parametrize("signal", [0, 0.1, 0.5])
def test_rician_noise_has_rices_distribution(signal):
    result = on_scan(ap.RicianNoise(0.05), np.full((20, 30, 30), signal, np.float32))
    assert stats.kstest(result.ravel(), stats.rice(signal / 0.05, scale=0.05).cdf).statistic < 0.015


def test_gibbs_ringing_overshoots_an_edge_by_nine_per_cent():
    step = np.full((400, 2, 2), 0.25, np.float32)
    step[100:300] = 0.75
    result = on_scan(ap.GibbsRinging(0.85), step)
    assert (result.max() - 0.75) / 0.5 == pytest.approx(special.sici(np.pi)[0] / np.pi - 0.5, 0.06)
    assert_allclose(on_scan(ap.GibbsRinging(0), SCAN), SCAN, atol=1e-6)
    spectrum = np.abs(np.fft.fftn(on_scan(ap.GibbsRinging(0.5), SCAN)))
    assert spectrum[4, 5, 6] > 1e-3 > max(spectrum[5, 0, 0], spectrum[0, 6, 0], spectrum[0, 0, 7])


@pytest.mark.parametrize("axis", range(3))
def test_ghosts_are_copies_a_counted_fraction_of_the_side_apart(axis):
    copies = np.mean([np.roll(BALL, 8 * n, axis) for n in range(4)], axis=0)
    expected = np.abs(BALL - 0.6 * (copies - BALL.mean(axis, keepdims=True)))
    assert_allclose(on_scan(ap.Ghosting(4, 0.6, axis), BALL), expected, atol=1e-6)
    assert_allclose(on_scan(ap.Ghosting(4, 0.6, axis, keep=1), BALL), BALL, atol=1e-6)


def test_a_spike_is_a_point_in_k_space():
    result, trace = ap.Compose([ap.KSpaceSpike(2, 0.2)], ap.Volume()).record(SCAN, seed=0)
    drawn = trace.recording.logs[0][0][0].step.params
    spectrum = np.fft.fftn(SCAN.astype(float))
    spectrum[tuple(drawn["waves"].T)] += 0.2 * spectrum[0, 0, 0] * np.exp(1j * drawn["phases"])
    assert_allclose(result, np.abs(np.fft.ifftn(spectrum)), atol=1e-5)
    assert np.abs(result - SCAN).max() > 0.1


def test_motion_takes_the_outer_k_space_from_the_moved_subject():
    motion = ap.MotionArtifact(0, (4, 4), axes=1, spacing=(2, 1, 4))
    result, trace = ap.Compose([motion], ap.Volume()).record(BALL, seed=0)
    first, last = trace.recording.logs[0][0][0].step.params["times"]
    times = np.fft.fftfreq(32)[:, None] + 0.5
    spectra = np.fft.fftn(BALL), np.fft.fftn(np.roll(BALL, (2, 4, 1), (0, 1, 2)))
    spectrum = np.where((times > first) & (times <= last), *spectra)
    assert_allclose(result, np.abs(np.fft.ifftn(spectrum)), atol=1e-5)
    for seed in range(6):
        moved = on_scan(ap.MotionArtifact(10, 5, (1, 4)), BALL, seed) > 0.25
        assert_allclose(ndimage.center_of_mass(moved), ndimage.center_of_mass(BALL), atol=0.7)


@pytest.mark.parametrize("axis", range(3))
def test_anisotropy_averages_thick_slices_and_interpolates_them(axis):
    slabs = np.stack(np.split(SCAN, SCAN.shape[axis] // 4, axis), axis).mean(axis=axis + 1)
    zoom = np.where(np.arange(3) == axis, 4, 1)
    expected = ndimage.zoom(slabs, zoom, order=1, mode="nearest", grid_mode=True)
    assert_allclose(on_scan(ap.Anisotropy(4, axis), SCAN), expected, atol=1e-6)


def test_a_lower_resolution_on_all_axes():
    expected = ndimage.zoom(SCAN[1::2, 1::2, 1::2], 2, order=1, mode="nearest", grid_mode=True)
    result = on_scan(ap.Anisotropy(2, average=False, all_axes=True), SCAN)
    assert_allclose(result, expected, atol=1e-6)


def test_int16_needs_its_black_declared():
    scan = (BALL * 2000).astype(np.int16)
    with pytest.raises(ValueError, match="needs to know black and white"):
        on_scan(ap.BiasField(), scan)
    assert_array_equal(on_scan(ap.BiasField(), scan, value_range=(0, 4095)) > 0, BALL > 0)
