import numpy as np
import pytest
from scipy import stats

import augpipe as ap
from tests.images import as_dtype, difference, encode, read_photo

CAT = read_photo("chelsea.png", (96, 128))
every_kind = pytest.mark.parametrize(
    "kind", [ap.HistogramMatching, ap.ColorMatching, ap.FourierMatching]
)


def colors(pixels):
    return pixels.reshape(-1, 3).astype(float)


def test_histogram_matching_gives_each_pixel_the_value_of_its_rank(photo):
    ranks = stats.rankdata(colors(photo), "max", axis=0).astype(int) - 1
    expected = np.take_along_axis(np.sort(colors(CAT), axis=0), ranks, axis=0)
    for blend in (1, 0.5):
        result = colors(ap.HistogramMatching(CAT, blend)(photo, seed=0))
        assert difference(result, blend * expected + (1 - blend) * colors(photo)).mean() < 0.6


@pytest.mark.parametrize(
    ("match", "measure"),
    [
        ("covariance", lambda x: np.vstack([x.mean(axis=0), np.cov(x.T) / 30])),
        ("std", lambda x: np.array([x.mean(axis=0), x.std(axis=0)])),
        ("range", lambda x: np.array([x.min(axis=0), x.max(axis=0)])),
    ],
)
def test_color_matching_gives_the_statistics_of_the_reference(photo, match, measure):
    reference = CAT // 2 + 70
    result = ap.ColorMatching(reference, 1, match=match)(photo, seed=0)
    np.testing.assert_allclose(measure(colors(result)), measure(colors(reference)), atol=0.5)


def test_a_flat_image_takes_the_mean_color():
    result = ap.ColorMatching(CAT, 1)(np.full((8, 8, 3), 90, np.uint8), seed=0)
    assert np.abs(result - CAT.mean(axis=(0, 1))).max() <= 1


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize(("beta", "cycles"), [(0, 0), (0.05, 4), (0.5, 48)])
def test_fourier_matching_follows_the_papers_formula(photo, dtype, beta, cycles):
    own, other = (np.fft.fft2(each, axes=(0, 1)) for each in (photo, CAT))
    rows, columns = (np.abs(np.fft.fftfreq(n, 1 / n)).round() <= cycles for n in (96, 128))
    amplitudes = np.where(np.outer(rows, columns)[..., None], np.abs(other), np.abs(own))
    expected = np.fft.ifft2(amplitudes * np.exp(1j * np.angle(own)), axes=(0, 1)).real.clip(0, 255)
    result = ap.FourierMatching(CAT, beta)(as_dtype(photo, dtype), seed=0)
    assert difference(result * (1 if dtype == "uint8" else 255), expected).max() < 0.6


@every_kind
def test_each_reference_is_used_and_gray_ones_serve_all(photo, kind):
    transform = kind([np.full((4, 4), 30, np.uint8), encode(np.full((4, 4, 3), 220, np.uint8))])
    for image in (photo, photo[..., 1]):
        assert {transform(image, seed=s).mean() > image.mean() for s in range(8)} == {False, True}


@pytest.mark.parametrize("kind", [ap.HistogramMatching, ap.ColorMatching])
def test_only_a_summary_is_kept(kind):
    assert len(repr(kind(CAT))) < 5000
    with pytest.raises(ValueError, match="summaries"):
        kind((((1, 2), (3, 4)),))
    with pytest.raises(ValueError, match="Use a gray one"):
        kind(CAT)(CAT[..., 0])
