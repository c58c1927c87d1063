"""Where an image is moved in a way that labels cannot follow, they are not left behind."""

import numpy as np
import pytest

import augpipe as ap
from tests.images import noise

IMAGE, MASK = noise(32, 32, 3), noise(32, 32) % 5
ROTATING = ap.AugMix(operations=["rotate", "posterize"], width=8)
LABELS = {
    "mask": (MASK, ap.Mask(fill=255)),
    "boxes": (np.float32([[2, 2, 20, 20]]), ap.Boxes("xyxy")),
    "larger image": (noise(64, 64, 3), ap.Image(scale=2)),
}


@pytest.mark.parametrize("kind", LABELS)
def test_a_blend_of_moved_images_is_not_replayed_beside_a_label(kind):
    label, target = LABELS[kind]
    out, trace = ROTATING.record(IMAGE, seed=0)
    np.testing.assert_array_equal(trace.replay(IMAGE), out)
    with pytest.raises(
        ValueError, match=r"AugMix drew a blend of moved images.*Record on a sample"
    ):
        trace.replay(IMAGE, label, targets=(ap.Image(), target))


def test_a_blend_that_moves_nothing_is_replayed_and_undone():
    aug = ap.Compose([ROTATING], (ap.Image(), ap.Mask(fill=255)))
    (out, _), trace = aug.record(IMAGE, MASK, seed=0)
    again, mask = trace.replay(IMAGE, MASK)
    np.testing.assert_array_equal(again, out)
    np.testing.assert_array_equal(mask, MASK)
    np.testing.assert_array_equal(trace.invert(MASK, ap.Mask(fill=255)), MASK)


def test_a_blend_of_moved_images_cannot_be_undone():
    with pytest.raises(ValueError, match="AugMix drew cannot be undone"):
        ROTATING.record(IMAGE, seed=0)[1].invert(MASK, ap.Mask(fill=255))


def test_augmix_keeps_images_of_two_scales_aligned():
    aug = ap.Compose([ROTATING], (ap.Image(), ap.Image(scale=2)))
    low, high = aug(IMAGE, IMAGE.repeat(2, 0).repeat(2, 1), seed=0)
    np.testing.assert_array_equal(high[::2, ::2], low)


def test_a_step_for_one_image_is_not_dropped_when_its_key_is_missing():
    aug = ap.Compose([ap.Each([ap.Invert()])], {"left": ap.Image(), "right": ap.Image()})
    _, trace = aug.record(left=IMAGE, right=IMAGE)
    with pytest.raises(ValueError, match="recorded keys"):
        trace.replay(IMAGE, targets=ap.Image())


@pytest.mark.parametrize("move", [np.fliplr, np.flipud, np.rot90, lambda a: a.swapaxes(0, 1)])
def test_a_function_that_flips_the_image_is_refused_beside_a_mask(move):
    aug = ap.Lambda(lambda image, rng: move(image))
    out, trace = aug.record(IMAGE)
    np.testing.assert_array_equal(out, move(IMAGE))
    for call in (aug, trace.replay):
        with pytest.raises(ValueError, match=r"flips or rotates the image, and .*mask"):
            call(image=IMAGE, mask=MASK)


def test_a_function_that_only_looks_like_a_flip_is_fine():
    ramp = np.arange(256, dtype=np.uint8).reshape(16, 16)
    for fn in (np.invert, np.copy):
        out = ap.Lambda(lambda image, rng, fn=fn: fn(image))(image=ramp, mask=ramp)
        np.testing.assert_array_equal(out["image"], fn(ramp))
