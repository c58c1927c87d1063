import numpy as np
import pytest

import augpipe as ap
from tests import chains
from tests.images import noise

TARGETS = (ap.Image(), ap.Keypoints(()), ap.Intrinsics())
IMAGE = noise(60, 76, 3)
CAMERA = np.array([[70, 0, 36], [0, 72, 31], [0, 0, 1.0]])
SPACE = np.random.default_rng(0).uniform((-1, -1, 4), (1, 1, 8), (9, 3))


def projected(camera, points=SPACE):
    x, y, depth = camera @ points.T
    return np.stack([x / depth, y / depth], axis=1)


SAMPLE = (IMAGE, projected(CAMERA), CAMERA)


def test_a_point_in_space_is_projected_onto_its_keypoint():
    rng = np.random.default_rng(0)
    # With a visibility, a point keeps its place when it leaves the image.
    sample = (IMAGE, np.pad(projected(CAMERA), ((0, 0), (0, 1)), constant_values=1), CAMERA)
    batch = tuple(np.stack([each] * 3) for each in sample)
    for seed in range(30):
        chain = [*chains.chain(rng, chains.lossless, chains.resampling), ap.Resize(32)]
        aug = ap.Compose(chain, TARGETS)
        _, points, cameras = aug(batch, seed=seed)
        for keypoints, camera in [aug(sample, seed=seed)[1:], *zip(points, cameras, strict=True)]:
            assert np.allclose(projected(camera), keypoints[:, :2]), chain


def test_a_crop_shifts_the_center_and_a_resize_scales_the_focal_lengths():
    aug = ap.Compose([ap.CenterCrop((40, 56)), ap.Resize((20, 112))], TARGETS[::2])
    camera = aug(IMAGE, CAMERA.tolist())[1]
    assert camera.dtype == np.float32
    assert camera.tolist() == [[140, 0, 52], [0, 36, 10.5], [0, 0, 1]]


def test_the_projections_of_a_stereo_rig_move_together():
    rig = np.stack([CAMERA @ np.c_[np.eye(3), [shift, 0, 0]] for shift in (0, -0.5)])
    points = np.c_[SPACE, np.ones(9)]
    keypoints = np.stack([projected(each, points) for each in rig])
    _, keypoints, rig = ap.Compose([ap.Affine(rotate=20, scale=(0.5, 2))], TARGETS)(
        IMAGE, keypoints, rig
    )
    assert np.allclose([projected(each, points) for each in rig], keypoints)


def test_ragged_batches_views_and_clips():
    aug = ap.Compose([ap.Views([ap.RandomResizedCrop(16)])], TARGETS)
    _, points, cameras = aug([IMAGE, noise(70, 90, 3)], [SAMPLE[1]] * 2, [CAMERA] * 2, seed=0)
    for view in range(2):
        assert np.allclose(list(map(projected, cameras[view])), points[view])
    aug = ap.Compose([ap.TemporalReverse(), ap.Rotate(30)], (ap.Video(), *TARGETS[1:]))
    _, points, camera = aug(np.stack([IMAGE] * 3), *SAMPLE[1:])
    assert np.allclose(projected(camera), points)


def test_invert_gives_the_camera_of_the_input():
    (_, _, camera), trace = ap.Compose([ap.Rotate(20), ap.LetterBox(40)], TARGETS).record(SAMPLE)
    assert np.allclose(trace.invert(camera, ap.Intrinsics()), CAMERA)


@pytest.mark.parametrize(
    ("transform", "camera", "reason"),
    [
        (ap.Elastic(2, 8, p=1e-9), CAMERA, "Elastic.*no pinhole camera"),
        (ap.Mosaic(), CAMERA, "Mosaic.*several cameras"),
        (ap.MixUp(), CAMERA, "MixUp.*several cameras"),
        (ap.Resize(8), CAMERA.T, "Transpose the matrix"),
        (ap.Resize(8), CAMERA.ravel(), r"must be \[3,3\]"),
        (ap.Resize(8), np.eye(4), r"must be \[3,3\]"),
        (ap.Resize(8), CAMERA.astype(int), "Cast it to float32"),
    ],
)
def test_what_has_no_meaning_is_refused(transform, camera, reason):
    with pytest.raises(ValueError, match=reason):
        ap.Compose([transform], TARGETS[::2])(np.stack([IMAGE] * 2), np.stack([camera] * 2))
