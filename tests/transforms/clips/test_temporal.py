import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_array_equal

import augpipe as ap
from tests.images import noise

TARGETS = (ap.Video(), ap.Mask(fill=255))


def numbered(length):
    """A clip whose frames hold their number plus one, and a mask that holds the number."""
    mask = np.arange(length, dtype=np.uint8).reshape(-1, 1, 1) * np.ones((4, 5), np.uint8)
    return np.stack([mask + 1] * 3, axis=-1), mask


def frames(transform, length, seed=0):
    clip, mask = ap.Compose([transform], TARGETS)(*numbered(length), seed=seed)
    assert_array_equal(clip, np.stack([mask + 1] * 3, axis=-1))
    return tuple(mask[:, 0, 0].tolist())


@pytest.mark.parametrize(
    ("transform", "length", "expected"),
    [
        (ap.TemporalCrop(3, position="center"), 8, (2, 3, 4)),
        (ap.TemporalCrop(3, 2, position="start"), 8, (0, 2, 4)),
        (ap.TemporalCrop(3, 2), 5, (0, 2, 4)),
        (ap.TemporalCrop(5, pad_if_needed=True), 3, (0, 1, 2, 2, 2)),
        (ap.TemporalCrop(5, 2, pad_if_needed=True, border="wrap"), 3, (0, 2, 1, 0, 2)),
        (ap.TemporalCrop(6, pad_if_needed=True, border="mirror"), 3, (0, 1, 2, 1, 0, 1)),
        (ap.TemporalCrop(4, pad_if_needed=True, border="constant"), 2, (0, 1, 255, 255)),
        (ap.TemporalSubsample(4), 10, (0, 3, 6, 9)),
        (ap.TemporalSubsample(5), 3, (0, 0, 1, 1, 2)),
        (ap.TemporalSubsample(1), 3, (0,)),
        (ap.TemporalSubsample(stride=3), 7, (0, 3, 6)),
        (ap.TemporalReverse(), 4, (3, 2, 1, 0)),
    ],
)
def test_the_frames_are_those_worked_out_by_hand(transform, length, expected):
    assert frames(transform, length) == expected


def test_a_random_crop_reaches_every_start_and_stride():
    drawn = {frames(ap.TemporalCrop(3, (1, 2)), 6, seed) for seed in range(60)}
    assert drawn == {(0, 1, 2), (1, 2, 3), (2, 3, 4), (3, 4, 5), (0, 2, 4), (1, 3, 5)}


def test_clips_of_any_length_leave_map_with_a_static_one():
    signature = tf.TensorSpec([None, 4, 5, 3], tf.uint8), tf.TensorSpec([None, 4, 5], tf.uint8)
    clips = tf.data.Dataset.from_generator(
        lambda: map(numbered, (2, 9)), output_signature=signature
    )
    dataset = clips.map(ap.Compose([ap.TemporalCrop(4, pad_if_needed=True)], TARGETS))
    assert [spec.shape for spec in dataset.element_spec] == [(4, 4, 5, 3), (4, 4, 5)]
    short, long = (mask[:, 0, 0].numpy() for _, mask in dataset)
    assert_array_equal(short, [0, 1, 1, 1])
    assert_array_equal(np.diff(long), 1)
    with pytest.raises(tf.errors.InvalidArgumentError, match="clip has 2. Pass pad_if_needed"):
        list(clips.map(ap.Compose([ap.TemporalCrop(4)], TARGETS)))


def test_each_clip_of_a_batch_gets_its_own_draw():
    aug = ap.Compose([ap.TemporalCrop(3), ap.TemporalSubsample(stride=2)], TARGETS)
    batches = tf.data.Dataset.from_tensors(numbered(20)).repeat(8).batch(8).apply(aug.seeded(0))
    assert batches.element_spec[0].shape[1:] == (2, 4, 5, 3)
    ((clips, masks),) = batches.as_numpy_iterator()
    assert_array_equal(clips[..., 0], masks + 1)
    assert_array_equal(masks[:, 1], masks[:, 0] + 2)
    assert len(np.unique(masks[:, 0])) > 2


@pytest.mark.parametrize(
    "transform",
    [
        ap.Compose([ap.RandomResizedCrop(16), ap.HorizontalFlip(), ap.Normalize()]),
        ap.Affine(rotate=30, scale=(0.7, 1.3), shear=10),
        ap.Elastic(3, 4),
        ap.Compose([ap.Brightness(0.4), ap.Hue(0.2), ap.Gamma(0.3)]),
        ap.Compose([ap.GaussianBlur(), ap.Sharpness(0.9), ap.GaussianNoise(0.1)]),
        ap.Erasing(fill="noise", erase_masks=True),
        ap.AugMix(),
    ],
    ids=lambda transform: type(transform).__name__,
)
def test_a_flat_transform_treats_every_frame_as_it_would_a_still(transform):
    clip, masks = noise(3, 24, 30, 3), noise(3, 24, 30, seed=1)
    for seed in range(3):
        together = ap.Compose([transform], TARGETS)(clip, masks, seed=seed)
        still = ap.Compose([transform], (ap.Image(), ap.Mask(fill=255)))
        apart = [still(frame, mask, seed=seed) for frame, mask in zip(clip, masks, strict=True)]
        for result, expected in zip(together, zip(*apart, strict=True), strict=True):
            assert_array_equal(result, expected)


def test_statistics_are_taken_over_the_whole_clip():
    clip, _ = numbered(4)
    result = ap.Compose([ap.AutoContrast()], ap.Video())(clip)
    assert_array_equal(result[:, 0, 0, 0], [0, 85, 170, 255])


def test_mistakes_are_refused():
    clip, _ = numbered(4)
    with pytest.raises(ValueError, match=r"TemporalReverse.*targets=ap.Video\(\)"):
        ap.TemporalReverse()(clip)
    with pytest.raises(ValueError, match="span 5, but the clip has 4"):
        ap.Compose([ap.TemporalCrop(3, (1, 2))], ap.Video())(clip)
    with pytest.raises(ValueError, match="either length or stride"):
        ap.TemporalSubsample(4, stride=2)
    with pytest.raises(ValueError, match="a set for each frame cannot follow"):
        ap.Compose([ap.TemporalReverse()], (ap.Video(), ap.Keypoints()))(clip, np.ones((4, 5, 2)))
