"""Shrinking the augmented large image gives the augmented small one, with no shift."""

import numpy as np
import pytest
from scipy.ndimage import minimum_filter

import augpipe as ap
from tests import chains
from tests.images import COARSE_WARPS, noise


def shrunk(pixels, factor):
    height, _, channels = pixels.shape
    return pixels.reshape(height // factor, factor, -1, factor, channels).mean(axis=(1, 3))


def ramps(size, factor):
    """Pixels that hold their own place, counted in the small image's pixels, and a 1."""
    y, x = (np.indices(np.multiply(size, factor)) + 0.5) / factor
    high = np.dstack([x, y, x > 0]).astype(np.float32)
    return shrunk(high, factor), high


def targets(factor, sized_by, **options):
    scales = (1, factor) if sized_by == "low" else (1 / factor, 1)
    return tuple(ap.Image(scale=scale, **options) for scale in scales)


@pytest.mark.parametrize("sized_by", ["low", "high"])
@pytest.mark.parametrize("factor", [2, 3, 4])
def test_copying_transforms_keep_the_pair_exactly(factor, sized_by):
    rng, low = np.random.default_rng(factor), noise(30, 36, 3)
    high = low.repeat(factor, axis=0).repeat(factor, axis=1)
    whole_pixels = [ap.RandomCrop(48, padding=5), ap.HorizontalFlip(), ap.RandomRotate90()]
    for seed in range(25):
        # Sizes that count in the large image's pixels must not end within a small one's.
        chain = chains.chain(rng, chains.lossless) if sized_by == "low" else whole_pixels
        chain = [*chain, ap.RandomCrop(24, pad_if_needed=True)]
        aug = ap.Compose(chain, targets(factor, sized_by))
        batch = aug(np.stack([low] * 2), np.stack([high] * 2), seed=seed)
        for small, large in [aug(low, high, seed=seed), *zip(*batch, strict=True)]:
            assert np.array_equal(shrunk(large, factor), small), chain


@pytest.mark.parametrize("sized_by", ["low", "high"])
@pytest.mark.parametrize("factor", [2, 3, 4])
def test_resampling_shifts_neither_image(factor, sized_by):
    rng, pair, compared = np.random.default_rng(factor), ramps((40, 48), factor), 0
    for seed in range(25):
        chain = chains.chain(rng, chains.lossless, chains.resampling, chains.distorting, most=3)
        chain.append(ap.RandomCrop(60, pad_if_needed=True))
        small, large = ap.Compose(chain, targets(factor, sized_by, value_range=(0, 48)))(
            pair, seed=seed
        )
        large = shrunk(large, factor)
        inside = minimum_filter(np.minimum(small, large)[..., 2], 3, mode="constant") > 0.999
        if inside.sum() > 20:
            compared += 1
            # OpenCV 4 rounds each place to a 32nd of a pixel.
            limit = 0.03 + COARSE_WARPS / 64
            assert np.abs(np.median((small - large)[inside], axis=0)).max() < limit, chain
    assert compared > 20


def test_only_the_input_is_worn():
    low, high = noise(16, 16, 3), noise(64, 64, 3)
    chain = [ap.HorizontalFlip(p=1), ap.Only(0, [ap.GaussianBlur(sigma=2), ap.Compression(30)])]
    small, large = ap.Compose(chain, targets(4, "low"))(low, high)
    assert np.array_equal(large, high[:, ::-1]) and small.std() < low.std() / 3
