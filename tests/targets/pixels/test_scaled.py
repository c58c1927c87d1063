"""Fields at another resolution show the same thing as the image."""

import cv2
import numpy as np
import pytest
import tensorflow as tf

import augpipe as ap
from tests.images import noise

EXACT = [
    ap.RandomCrop((24, 32), padding=3),
    ap.HorizontalFlip(),
    ap.VerticalFlip(),
    ap.Pad(4),
    ap.Cutout(8, erase_masks=True),
]
SMOOTH = [
    ap.Rotate(30, border="reflect"),
    ap.RandomResizedCrop(40, scale=(0.5, 1)),
    ap.Perspective(0.1, border="replicate"),
    ap.Elastic(3, 8, border="replicate"),
    ap.Compose([ap.ResizeShortSide((37, 51)), ap.CenterCrop(32)]),
    ap.LetterBox(44, border="replicate"),
]


def enlarged(pixels, times, axis=0):
    return pixels.repeat(times, axis).repeat(times, axis + 1)


def places(height, width, scale):
    """Each pixel holds the x and the y of its center, at scale 1."""
    y, x = (np.indices((round(height * scale), round(width * scale))) + 0.5) / scale
    return np.float32(np.dstack([x, y]))


@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize("fuse", [False, True])
def test_crops_land_on_whole_pixels_of_every_field(batch, fuse):
    small = noise(20, 24, 3)
    sample = {"a": enlarged(small, 8), "b": enlarged(small, 2), "c": small[..., 0]}
    sample = {k: np.stack([v] * 4) if batch else v for k, v in sample.items()}
    targets = {"a": ap.Image(scale=4), "b": ap.Image(), "c": ap.Mask(fill=0, scale=0.5)}
    aug = ap.Compose(EXACT[:4], targets, fuse=fuse)
    for seed in range(6):
        out = aug(sample, seed=seed)
        assert out["b"].shape[batch:] == (32, 40, 3)
        np.testing.assert_array_equal(out["a"], enlarged(out["b"], 4, int(batch)))
        np.testing.assert_array_equal(out["b"][..., 0], enlarged(out["c"], 2, int(batch)))


@pytest.mark.parametrize("scale", [4, 1.5, 0.5])
@pytest.mark.parametrize("transform", SMOOTH, ids=lambda each: type(each).__name__)
def test_resizing_the_augmented_field_gives_the_augmented_image(transform, scale):
    sample = {"own": places(48, 60, scale), "base": places(48, 60, 1)}
    aug = ap.Compose(
        [transform],
        {"own": ap.Heatmap(scale=scale, flip_pairs=()), "base": ap.Heatmap(flip_pairs=())},
    )
    for seed in range(4):
        out = aug(sample, seed=seed)
        gap = cv2.resize(out["own"], out["base"].shape[1::-1]) - out["base"]
        # The center of a widened triangle's few weights is off by up to a 20th of a pixel.
        assert np.abs(np.median(gap, axis=(0, 1))).max() < max(0.03, 0.05 / scale)
        assert np.median(np.abs(gap)) < max(0.06, 0.05 / scale)


@pytest.mark.parametrize(
    "transform",
    [EXACT[4], ap.PixelDropout(0.2), ap.GridShuffle(2), ap.CutMix(), ap.MixUp()],
    ids=lambda each: type(each).__name__,
)
def test_erased_regions_tiles_and_mixing_follow_in_map(transform):
    low = np.stack([np.roll(noise(16, 24, 3), row, 1) for row in range(3)])
    aug = ap.Compose([transform], (ap.Image(), ap.Image(scale=3)))
    data = tf.data.Dataset.from_tensors((low, enlarged(low, 3, 1))).apply(aug.seeded(1))
    assert data.element_spec[1].shape == (3, 48, 72, 3)
    small, large = next(data.as_numpy_iterator())
    assert (small != low).any()
    np.testing.assert_array_equal(large, enlarged(small, 3, 1))


def test_a_prediction_at_another_scale_is_mapped_back():
    mask = noise(12, 16)
    aug = ap.Compose([ap.Pad(4), ap.HorizontalFlip(p=1)], (ap.Image(), ap.Mask(fill=0, scale=0.5)))
    (_, moved), trace = aug.record(noise(24, 32, 3), mask)
    np.testing.assert_array_equal(trace.invert(moved, ap.Mask(scale=0.5)), mask)
    assert ap.from_json(aug.to_json()) == aug


def test_a_mask_at_twice_the_size_guides_a_crop():
    mask = np.zeros((128, 128), np.uint8)
    mask[96:104, 16:24] = 1
    aug = ap.Compose([ap.MaskCrop(16)], (ap.Image(), ap.Mask(scale=2)))
    assert all(aug(noise(64, 64, 3), mask, seed=seed)[1].any() for seed in range(10))


@pytest.mark.parametrize(
    ("transform", "target", "size", "message"),
    [
        (ap.Invert(), ap.Mask(), (12, 16), "Declare scale=1/2"),
        (ap.Invert(), ap.Mask(scale=2), (12, 16), "12x16 at scale=2, but the image's is 24x32"),
        (ap.Invert(), ap.Mask(scale=5), (12, 16), "not scale=5 times a whole number"),
        (ap.CenterCrop(15), ap.Mask(scale=0.5), (12, 16), "End at a multiple of 2"),
        (ap.ResizeLongSide(31), ap.Mask(scale=0.5), (12, 16), "End at a multiple of 2"),
        (ap.Text("hi"), ap.Image(scale=0.5), (12, 16), "it draws at scale 1 only"),
    ],
)
def test_what_does_not_fit_is_refused(transform, target, size, message):
    with pytest.raises(ValueError, match=message):
        ap.Compose([transform], (ap.Image(), target))(noise(24, 32, 3), noise(*size))


@pytest.mark.parametrize("batch", [(), (3,)])
@pytest.mark.parametrize(("width", "shown"), [(61, 15), (62, 15), (63, 16)])
def test_a_last_pixel_whose_center_is_in_the_padding_is_padding(batch, width, shown):
    steps = [ap.RandomCrop((52, width)), ap.Views([ap.PadTo(64, position="top_left")], 2)]
    aug = ap.Compose(steps, (ap.Image(), ap.Mask(fill=0, scale=0.25)))
    sample = np.ones((*batch, 80, 80, 3), np.uint8), np.ones((*batch, 20, 20), np.uint8)
    wanted = np.pad(np.ones((13, shown)), [(0, 3), (0, 16 - shown)])
    for mask in aug(sample, seed=0)[1]:
        assert (mask == wanted).all()


@pytest.mark.parametrize("crop", [ap.MaskCrop(8), ap.BoxCrop(8, keep="one"), ap.BoxCrop(margin=0)])
def test_a_guided_crop_keeps_its_object_on_the_grid(crop):
    mask, box = np.zeros((64, 64), np.uint8), np.float32([[22, 30, 23, 31]])
    mask[30, 22] = 1
    targets = ap.Image(), ap.Mask(fill=0), ap.Boxes("xyxy"), ap.Heatmap(0, scale=0.25)
    aug = ap.Compose([crop, ap.PadTo(multiple=4)], targets)
    for seed in range(20):
        _, kept, boxes, _ = aug(noise(64, 64, 3), mask, box, noise(16, 16), seed=seed)
        assert kept.sum() == len(boxes) == 1


def test_a_replay_is_not_moved_to_the_grid_of_another_sample():
    image = noise(24, 32, 3)
    cut, trace = ap.Crop(3, 5, 8, 8).record(image)
    again, _ = trace.replay(image, noise(12, 16), targets=(ap.Image(), ap.Mask(fill=0, scale=0.5)))
    np.testing.assert_array_equal(again, cut)


def test_a_field_that_lacks_a_frame_is_not_told_to_resize():
    aug = ap.Compose([ap.HorizontalFlip()], (ap.Video(), ap.Flow()))
    with pytest.raises(ValueError, match="it has 2 frames or slices, but the image has 3"):
        aug(noise(3, 8, 8, 3), np.zeros((2, 8, 8, 2), np.float32))
