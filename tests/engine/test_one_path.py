"""What a sample gets depends on its seed alone: not on the kernel, its size or its company."""

import numpy as np
import pytest

import augpipe as ap
from tests import chains
from tests.images import noise

COLORS = [
    ap.ColorJitter(0.4, 0.4, 0.4, 0.1),
    ap.Saturation(0.5),
    ap.Grayscale(p=0.5),
    ap.Cutout(9),
    ap.GaussianBlur(sigma=1, p=0.5),
    ap.OneOf([ap.Invert(), ap.Gamma(0.3)]),
]


def batch_of(side, count=5):
    return np.stack([np.roll(noise(side, side, 3), 3 * row, 1) for row in range(count)])


@pytest.mark.parametrize("side", [32, 96, 97])
def test_a_batch_draws_the_same_with_and_without_boxes(side):
    images, chain = batch_of(side), [ap.RandomCrop(side - 6), ap.HorizontalFlip(), ap.Cutout(8)]
    boxes = np.tile(np.float32([[[8, 8, 24, 24]]]), (len(images), 1, 1))
    alone = ap.Compose(chain)(images, seed=4)
    together, _ = ap.Compose(chain, (ap.Image(), ap.Boxes("xyxy")))(images, boxes, seed=4)
    np.testing.assert_array_equal(alone, together)


def test_a_batch_draws_the_same_at_every_size_dtype_and_kernel():
    def drawn(images, **settings):
        aug = ap.Compose([ap.VerticalFlip(), ap.Brightness(0.4), ap.Gamma(0.3, p=0.5)], **settings)
        lines = repr(aug.record(images, seed=2)[1]).splitlines()
        return [line.partition("(matrix")[0] for line in lines if line.startswith(" ")]

    expected = drawn(batch_of(8))
    assert len(set(expected)) > 5
    assert drawn(batch_of(200)) == drawn(batch_of(8), fuse=False) == expected
    assert drawn(batch_of(8).astype(np.uint16)) == expected


@pytest.mark.parametrize("seed", range(40))
def test_a_row_of_a_batch_has_the_bits_of_its_steps_run_alone(seed):
    """The batch is one program of columns. Its trace replays each row as a lone sample's steps."""
    rng = np.random.default_rng(seed)
    makers = chains.lossless, chains.resampling, chains.tone, lambda rng: rng.choice(COLORS)
    aug = ap.Compose([*chains.chain(rng, *makers), ap.Resize(32), ap.Normalize()])
    images = batch_of(32)
    out, trace = aug.record(images, seed=seed)
    np.testing.assert_array_equal(trace.replay(images=list(images))["images"], out)


@pytest.mark.parametrize("seed", range(10))
def test_a_small_batch_shows_what_numpy_makes_of_its_draws(seed):
    images = batch_of(32)
    aug = ap.Compose([ap.RandomCrop(32, padding=4), ap.HorizontalFlip(), ap.Normalize(0.5, 0.25)])
    padded = np.pad(images, ((0, 0), (4, 4), (4, 4), (0, 0)))
    for source, out in zip(padded, aug(images, seed=seed), strict=True):
        windows = np.lib.stride_tricks.sliding_window_view(source, (32, 32, 3))[:, :, 0]
        candidates = (np.stack([windows, windows[..., ::-1, :]]) / 255 - 0.5) / 0.25
        assert (np.abs(candidates - out).max(axis=(-3, -2, -1)) < 1e-5).sum() == 1


def test_a_fixed_pipeline_gives_each_image_its_own_result():
    aug = ap.Compose([ap.ResizeShortSide(20), ap.CenterCrop(16), ap.Equalize(), ap.ToFloat()])
    images = [noise(30, 40, 3), noise(30, 40, 3) // 2, noise(44, 31, 3), noise(30, 40)]
    for image in images * 2:
        np.testing.assert_array_equal(aug(image), aug.record(image)[0], strict=True)


def test_a_transform_that_claims_to_be_fixed_cannot_draw(monkeypatch):
    monkeypatch.setattr(ap.RandomCrop, "uses_rng", False)
    with pytest.raises(RuntimeError, match="uses_rng = False has drawn"):
        ap.RandomCrop(4)(noise(9, 9, 3))
