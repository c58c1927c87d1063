import numpy as np
import pytest

import augpipe as ap
from tests.images import encode
from tests.targets.scenes import SIZE, frames, misses, scattered

STEREO = (ap.Image(), ap.Image(), ap.Disparity(missing=0))
DISPARITY = (3 + np.indices(SIZE).sum(axis=0) / 40).astype(np.float32)


def as_flow(disparity):
    return np.dstack([np.where(disparity > 0, -disparity, np.nan), 0 * disparity])


SAMPLE = (*frames(as_flow(DISPARITY)), DISPARITY)


def keeping_rows(rng):
    border = str(rng.choice(["constant", "reflect", "mirror", "replicate"]))
    options = [
        ap.Resize(rng.integers(40, 120, 2)),
        ap.RandomResizedCrop((50, 70), scale=(0.5, 1)),
        ap.LetterBox(90, border=border),
        ap.Pad(rng.integers(0, 20, 4), border=border),
        ap.VerticalFlip(),
        ap.Affine(
            rotate=0, scale=(0.7, 1.3), translate=0.1, shear=15, scale_y=(0.7, 1.3), border=border
        ),
    ]
    return options[rng.integers(len(options))]


def test_warping_the_right_view_by_the_disparity_gives_the_left():
    rng = np.random.default_rng(0)
    for seed in range(40):
        chain = [keeping_rows(rng) for _ in range(2)]
        left, right, disparity = ap.Compose(chain, STEREO)(SAMPLE, seed=seed)
        errors = misses(left, right, as_flow(disparity))
        # At an edge that a crop has made, a border stands in for what the vector ended on.
        assert len(errors) > 500 and np.quantile(errors, 0.9) < 0.2, chain


def test_values_scale_with_the_width_alone():
    aug = ap.Compose([ap.Resize((20, 152))], ap.Disparity())
    for shape in [SIZE, (*SIZE, 1)]:
        moved = aug(np.full(shape, 5, np.float32))
        assert moved.shape == (20, 152, *shape[2:]) and np.allclose(moved, 10)


@pytest.mark.parametrize(("hole", "missing"), [(0, 0), (np.inf, 0), (np.nan, 0), (-1, -1)])
def test_missing_values_stay_missing(hole, missing):
    valid = scattered()
    aug = ap.Compose([ap.Resize((45, 114))], (ap.Disparity(missing=missing), ap.Mask()))
    moved, mask = aug(np.where(valid, np.float32(8), hole), valid)
    assert np.allclose(moved[mask], 12)
    np.testing.assert_array_equal(moved[~mask], hole)


def test_columns_that_a_border_mirrors_are_missing_and_rows_are_not():
    moved = ap.Compose([ap.Pad(4, border="reflect")], ap.Disparity(missing=0))(DISPARITY)
    assert np.array_equal(
        moved, np.pad(np.pad(DISPARITY, [(4, 4), (0, 0)], "symmetric"), [(0, 0), (4, 4)])
    )


def test_a_sixteen_bit_file_is_read_and_scaled():
    stored = np.where(scattered(), 256 * 10, 0).astype(np.uint16)
    moved = ap.Compose([ap.Decode(), ap.Resize((30, 38))], ap.Disparity())(encode(stored))
    assert moved.dtype == np.float32 and set(np.unique(moved)) == {0, 256 * 5}


def test_mosaic_scales_each_tile():
    batch = tuple(np.stack([each] * 2) for each in SAMPLE)
    mixed = ap.Compose([ap.Mosaic(128)], STEREO)(batch, seed=0)
    for left, right, disparity in zip(*mixed, strict=True):
        assert np.quantile(misses(left, right, as_flow(disparity)), 0.85) < 0.2


def test_invert_gives_the_disparity_of_the_input():
    (_, _, small), trace = ap.Compose([ap.LetterBox(50)], STEREO).record(SAMPLE)
    assert np.abs(trace.invert(small, ap.Disparity()) - DISPARITY).max() < 0.05


@pytest.mark.parametrize(
    "transform",
    [
        ap.HorizontalFlip(p=1e-9),
        ap.Transpose(),
        ap.RandomRotate90(),
        ap.Rotate(1),
        ap.Affine(rotate=1),
        ap.Affine(shear_y=1),
        ap.Perspective(),
        ap.Elastic(1, 5),
        ap.GridShuffle(),
        ap.RandAugment(),
    ],
    ids=repr,
)
def test_geometry_that_breaks_the_pair_is_refused_whatever_the_draw(transform):
    with pytest.raises(ValueError, match=r"on sample\[2\]: Disparity needs both views"):
        ap.Compose([transform], STEREO)(SAMPLE, seed=0)


def test_a_trace_that_was_drawn_without_it_is_checked_too():
    _, trace = ap.HorizontalFlip(p=1).record(SAMPLE[0])
    with pytest.raises(ValueError, match="mirror"):
        trace.invert(DISPARITY, ap.Disparity())
    with pytest.raises(ValueError, match="mirror"):
        trace.replay(DISPARITY, targets=ap.Disparity())
