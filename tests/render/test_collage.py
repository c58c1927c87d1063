import numpy as np
import pytest

import augpipe as ap
from augpipe.render.raster import Raster
from tests.images import difference, encode, read_photo

PHOTOS = [read_photo("coffee.png", size) for size in ((48, 64), (64, 40), (30, 64), (64, 64))]
MOSAIC = ap.Mosaic(128, style="yolo")


@pytest.mark.parametrize(
    "after",
    [
        [],
        [ap.RandomCrop(50), ap.HorizontalFlip(), ap.Pad(3)],
        [ap.Pad(4, border="reflect"), ap.RandomRotate90()],
        [ap.CutMix()],
        [ap.Invert(), MOSAIC],
    ],
    ids=repr,
)
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_copies_are_exact(after, dtype):
    images = [(each if dtype is np.uint8 else each / 255).astype(dtype) for each in PHOTOS]
    fast, plain = (ap.Compose([MOSAIC, *after], fuse=fuse) for fuse in (True, False))
    for seed in range(4):
        np.testing.assert_array_equal(
            fast(images=images, seed=seed)["images"], plain(images=images, seed=seed)["images"]
        )


@pytest.mark.parametrize("rotate", [0, 20])
def test_a_warp_gives_the_warp_of_the_painted_canvas(rotate):
    affine = ap.Affine(rotate=rotate, scale=(0.6, 1.5), translate=0.1, size=64, antialias=False)
    files = [encode(each) for each in PHOTOS]
    for seed in range(8):
        fast, plain = (
            ap.Compose([ap.Decode(), MOSAIC, affine], fuse=fuse)(images=files, seed=seed)["images"]
            for fuse in (True, False)
        )
        # Only the pixels on a seam differ: they show one tile, and not a blend of two.
        assert (difference(fast, plain) > 2).mean() < 0.06


@pytest.mark.parametrize("scale", [(1.5, 1.5), (0.5, 0.5), (0.6, 1.5)])
@pytest.mark.parametrize("antialias", [False, True])
def test_no_fill_shows_on_a_seam(scale, antialias):
    affine = ap.Affine(scale=scale, size=15, antialias=antialias)
    aug = ap.Compose([ap.Mosaic(40, center=(0.4, 0.6), style="yolo"), affine, ap.HorizontalFlip()])
    for seed in range(10):
        assert (aug(np.full((4, 33, 35, 3), 200, np.uint8), seed=seed) == 200).all()


def test_each_tile_is_resampled_once(monkeypatch):
    seen, render = [], Raster.render

    def counted(raster, out=None):
        if isinstance(raster.pixels, np.ndarray):
            seen.append((raster.pixels.shape, len(raster.pending)))
        return render(raster, out)

    monkeypatch.setattr(Raster, "render", counted)
    ap.recipes.yolo(48, targets={"images": ap.Image()})(images=PHOTOS, seed=0)
    assert seen and set(seen) <= {(each.shape, 1) for each in PHOTOS}
