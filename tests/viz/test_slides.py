"""Previews and reports of slides that are past the limit on pixels."""

import numpy as np
import pytest
import tifffile

import augpipe as ap


@pytest.fixture
def data(tmp_path, monkeypatch):
    """A slide that is red on the left and gray on the right, with class 1 at the bottom right."""
    image, mask = np.full((1200, 1600, 3), 100, np.uint8), np.zeros((1200, 1600), np.uint8)
    image[:, :800], mask[600:, 800:] = (200, 30, 30), 1
    for folder, pixels in ("images", image), ("masks", mask):
        (tmp_path / folder).mkdir()
        tifffile.imwrite(tmp_path / folder / "a.tif", pixels, tile=(64, 64), compression="zlib")
    monkeypatch.setattr(ap.limits, "decoded_pixels", 400_000)
    return ap.datasets.pairs(tmp_path / "images", tmp_path / "masks", fill=255)


@pytest.mark.parametrize("show", [ap.show, ap.show_steps])
def test_the_original_is_an_overview(data, show):
    aug = ap.Compose([ap.Decode(), ap.HorizontalFlip(p=1), ap.RandomCrop(8)], data.targets)
    sheet = np.asarray(show(aug, data, size=128))[:128, :140, :3]
    red, gray = ((sheet == color).all(axis=-1).sum() for color in [(200, 30, 30), (100,) * 3])
    assert red == pytest.approx(64 * 96, rel=0.15) and gray == pytest.approx(64 * 48, rel=0.15)


def test_check_measures_the_patches(data):
    steps = [ap.Decode(), ap.Pad(40), ap.Crop(0, 0, 80, 80), ap.Normalize()]
    report = ap.check(ap.Compose(steps, data.targets), data, progress=False)
    assert not report.failures and report.output == ("float32[80, 80, 3]",)
    assert report.fill == {"Pad": 0.75} and report.saturated_before == 0
