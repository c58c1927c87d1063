import albumentations as A
import numpy as np
import pytest
from scipy import stats

import augpipe as ap
from tests.images import as_dtype

both_kernels = pytest.mark.parametrize("dtype", ["uint8", "float32"])


def on_flat(transform, dtype, level=128):
    """The result for a flat image, on 0..1."""
    result = transform(as_dtype(np.full((150, 150, 3), level, np.uint8), dtype), seed=0)
    return result / (255 if dtype == "uint8" else 1)


@both_kernels
@pytest.mark.parametrize(
    ("distribution", "law"),
    [
        ("uniform", stats.uniform()),
        ("laplace", stats.laplace()),
        ("normal", stats.norm()),
        ((0.5, 3), stats.beta(0.5, 3)),
    ],
)
def test_additive_noise_follows_its_distribution(dtype, distribution, law):
    noise = on_flat(ap.AdditiveNoise(0.08, distribution, mean=0.02), dtype) - 128 / 255
    fractions = [0.05, 0.25, 0.5, 0.75, 0.95]
    expected = (law.ppf(fractions) - law.mean()) / law.std() * 0.08 + 0.02
    np.testing.assert_allclose(np.quantile(noise, fractions), expected, atol=0.006)


@both_kernels
def test_grain_makes_neighbors_alike(dtype):
    for grain, likeness in ((1, 0), (6, 0.95)):
        noise = on_flat(ap.AdditiveNoise(0.1, grain=grain), dtype)
        found = np.corrcoef(noise[1:].ravel(), noise[:-1].ravel())[0, 1]
        assert found == pytest.approx(likeness, abs=0.04)


@both_kernels
@pytest.mark.parametrize("kind", [ap.AdditiveNoise, ap.MultiplicativeNoise])
def test_channels_can_share_their_noise(dtype, kind):
    shared = on_flat(kind(0.1, per_channel=False), dtype)
    assert shared.std() > 0.02
    assert not np.ptp(shared, axis=2).any()
    assert np.ptp(on_flat(kind(0.1), dtype), axis=2).mean() > 0.02


@both_kernels
def test_multiplicative_noise_is_uniform_in_its_range(dtype):
    factors = on_flat(ap.MultiplicativeNoise((0.5, 1.3)), dtype) * 255 / 128
    assert stats.kstest(factors.ravel(), stats.uniform(0.5, 0.8).cdf).statistic < 0.02


def test_multiplicative_noise_on_bytes_is_unbiased():
    result = ap.MultiplicativeNoise((0.7, 1.1))(np.full((512, 512, 3), 128, np.uint8), seed=0)
    assert result.mean() == pytest.approx(128 * 0.9, abs=0.1)


def test_one_factor_for_all_pixels():
    result = on_flat(ap.MultiplicativeNoise(0.5, per_pixel=False), "uint8")
    assert (result == result[0, 0]).all()
    assert len(set(result[0, 0])) == 3
    fixed = ap.MultiplicativeNoise((1.5, 1.5), per_pixel=False, per_channel=False)
    assert (on_flat(fixed, "uint8") == 192 / 255).all()


@both_kernels
def test_iso_noise_is_as_strong_as_that_of_albumentations(photo, dtype):
    photo = as_dtype(np.tile(photo, (2, 2, 1)), dtype)
    ours = ap.ISONoise(intensity=0.5, hue=0)(photo, seed=0) - photo.astype(float)
    peer = A.Compose([A.ISONoise((0, 0), (0.5, 0.5), p=1)], seed=0)
    theirs = peer(image=photo)["image"] - photo.astype(float)
    assert ours.mean() == pytest.approx(theirs.mean(), rel=0.06)
    assert ours.std() == pytest.approx(theirs.std(), rel=0.06)


def test_iso_noise_rotates_hues():
    red = np.tile(np.float32([1, 0, 0]), (100, 100, 1))
    result = ap.ISONoise(intensity=0, hue=0.02)(red, seed=0)
    assert ((result[..., 1] - result[..., 2]) / 6).std() == pytest.approx(0.02, rel=0.05)


@both_kernels
@pytest.mark.parametrize("scale", [0.0005, 0.01, 0.05])
def test_shot_noise_counts_photons(dtype, scale):
    photons = on_flat(ap.ShotNoise(scale), dtype) ** 2.2 / scale
    rate = (128 / 255) ** 2.2 / scale
    assert photons.mean() == pytest.approx(rate, rel=0.02)
    assert photons.var() == pytest.approx(rate, rel=0.05)


@both_kernels
def test_salt_and_pepper_fractions(dtype):
    result = on_flat(ap.SaltAndPepper(0.2, salt=0.25), dtype)
    assert (result == 1).all(axis=2).mean() == pytest.approx(0.05, abs=0.006)
    assert (result == 0).all(axis=2).mean() == pytest.approx(0.15, abs=0.008)
    assert len(np.unique(result)) == 3
    assert (on_flat(ap.SaltAndPepper(1, salt=1), dtype) == 1).all()


@pytest.mark.parametrize("fuse", [True, False])
@pytest.mark.parametrize("gray", [np.uint8(102), np.float32(0.4)], ids=["uint8", "float32"])
def test_the_mean_of_gaussian_noise_is_added(gray, fuse):
    aug = ap.Compose([ap.GaussianNoise((0.02, 0.02), mean=(0.1, 0.1))], fuse=fuse)
    assert aug(np.full((32, 32, 3), gray), seed=0).mean() / gray == pytest.approx(1.25, abs=0.01)
