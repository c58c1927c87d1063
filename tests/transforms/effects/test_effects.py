"""The options of noise, lighting and weather that the docstring examples leave out."""

import numpy as np
import pytest

import augpipe as ap
from tests.images import as_dtype, difference, noise

LOGO = noise(9, 5, 4)
STEADY = [
    ap.Compression(format="webp"),
    ap.Downscale((0, 1), down="area", up="linear"),
    ap.ChromaticAberration(0.5, 0.5),
    ap.SaltAndPepper((0, 1)),
    ap.PixelDropout(0.5, per_channel=True, fill=0.5),
    ap.GridDropout((0, 1), period=(2, 9), offset=(3, 50)),
    ap.StripeDropout(height=(0, 9), width=(0, 9), pixels=True),
    *(ap.Illumination(2, name) for name in ("linear", "corner", "vignette", "spot", "plasma")),
    ap.Illumination(pattern="plasma", contrast=1),
    ap.Shadow(region=(1, 1, 1, 1), softness=(0, 1)),
    ap.Shadow(),
    ap.SunFlare(ghosts=(0, 2), color=1),
    ap.Rain((0, 1), length=(0, 1), slant=90),
    ap.Snow(1, 1),
    ap.Fog(1, patchiness=1),
    ap.Spatter(1, size=(0, 1)),
    ap.Spatter(),
    ap.Gravel((0, 1), size=(0, 1)),
    ap.Overlay(LOGO, (0, 1)),
    ap.Overlay(LOGO[..., :3], (0, 1), opacity=0.5),
    ap.Text(["", " ", "two\nlines"], (0, 1), color=(1, 0, 0)),
    ap.HistogramMatching(LOGO),
    ap.ColorMatching(LOGO[..., 0]),
    ap.ColorMatching(LOGO, match="range"),
    ap.FourierMatching(LOGO, (0, 0.5)),
    ap.StainJitter(stains="macenko"),
]
GRAINY = [
    ap.AdditiveNoise(0.1, (2, 5), per_channel=False, grain=3),
    ap.MultiplicativeNoise(per_channel=False),
    ap.ISONoise(),
    ap.ShotNoise(),
]


@pytest.mark.parametrize("transform", STEADY + GRAINY, ids=lambda each: type(each).__name__)
def test_slivers_and_strided_views_in_each_kernel(transform):
    """OpenCV takes some tiny arrays for scalars, and cannot write to every view."""
    for seed, size in enumerate(
        [(1, 1), (4, 1), (1, 4), (3, 1), (2, 2), (1, 90), (70, 2), (9, 14)]
    ):
        results = []
        for dtype, white in (("uint8", 255), ("float32", 1)):
            view = as_dtype(noise(*size[::-1], 3), dtype).swapaxes(0, 1)[..., ::-1]
            result = transform(view, seed=seed)
            np.testing.assert_array_equal(result, transform(view.copy(), seed=seed))
            results.append(result / white)
        assert difference(*results).mean() < (0.01 if transform in STEADY else 0.2)
