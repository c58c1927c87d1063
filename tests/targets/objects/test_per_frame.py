"""Boxes and keypoints that differ from frame to frame follow the frames and their paint."""

from functools import partial

import numpy as np
import pytest
import tensorflow as tf
from scipy import ndimage

import augpipe as ap
from tests import chains
from tests.cases import assert_same

TARGETS = {
    "clip": ap.Video(),
    "boxes": ap.Boxes("xyxy", per_frame=True),
    "ids": ap.PerBox(),
    "times": ap.PerBox(per_frame=True),
    "joints": ap.Keypoints(per_frame=True),
}
TEMPORAL = [
    ap.TemporalReverse(),
    ap.TemporalCrop(3, (1, 2), pad_if_needed=True),
    ap.TemporalCrop(8, pad_if_needed=True, border="constant"),
    ap.TemporalCrop(7, pad_if_needed=True, border="wrap"),
    ap.TemporalSubsample(4),
    ap.TemporalSubsample(stride=2),
    ap.Flip3D(),
    ap.Pad3D(1),
]


def clip(rng, depth=6, ids=(0, 1, 2)):
    """Object `i` is a square in channel `i`, whose level is its frame's time. It may be absent."""
    frames, count = np.zeros((depth, 48, 56, 3), np.uint8), len(ids)
    boxes, joints = np.full((depth, count, 4), -1, "f"), np.full((depth, count, 1, 3), -1, "f")
    times, joints[..., 2] = np.full((depth, count), -1), 0
    for frame, row in np.ndindex(depth, count):
        if frame == row % depth or rng.random() < 0.7:
            x, y = rng.integers(0, 36, 2)
            frames[frame, y : y + 12, x : x + 12, ids[row]] = times[frame, row] = 100 + frame
            boxes[frame, row], joints[frame, row] = (x, y, x + 12, y + 12), (x + 3.5, y + 7.5, 2)
    return {"clip": frames, "boxes": boxes, "ids": np.int64(ids), "times": times, "joints": joints}


def assert_on_paint(out):
    """Gives how many boxes it has checked."""
    seen = (out["boxes"] >= 0).all(axis=-1)
    assert (seen.any(axis=0) == (out["ids"] >= 0)).all()
    for frame, image in enumerate(out["clip"]):
        shown = np.flatnonzero(image.any(axis=(0, 1)))
        assert sorted(out["ids"][seen[frame]]) == shown.tolist()
        for row in np.flatnonzero(seen[frame]):
            plane = image[..., out["ids"][row]]
            ((down, across),) = ndimage.find_objects((plane > 0).view(np.uint8))
            assert out["boxes"][frame, row].tolist() == [
                across.start,
                down.start,
                across.stop,
                down.stop,
            ]
            assert out["times"][frame, row] == plane.max()
            x, y, visible = out["joints"][frame, row, 0]
            assert not visible or plane[int(y), int(x)]
    assert not out["joints"][~seen][..., 2].any()
    return seen.sum()


def rows_of(batch):
    return [{k: np.asarray(v[i]) for k, v in batch.items()} for i in range(len(batch["clip"]))]


def temporal(rng):
    return TEMPORAL[rng.integers(len(TEMPORAL))]


def test_they_follow_random_chains_of_frames_and_geometry():
    checked = 0
    for seed in range(80):
        rng = np.random.default_rng(seed)
        aug = ap.Compose(chains.chain(rng, temporal, chains.lossless), TARGETS)
        checked += assert_on_paint(aug(clip(rng), seed=seed))
    assert checked > 400


@pytest.mark.parametrize("padded", [False, True])
@pytest.mark.parametrize("layout", ["dense", "ragged", "lists"])
def test_in_batches_with_static_shapes(layout, padded):
    rng = np.random.default_rng(0)
    kinds = [(6, (0, 1))] * 3 if layout == "dense" else [(6, (0, 2)), (9, ()), (5, (1,))]
    clips = [clip(rng, *kind) for kind in kinds]
    steps = [ap.TemporalCrop(4), ap.TemporalReverse(p=0.5), ap.RandomCrop(30), ap.HorizontalFlip()]
    aug = ap.Compose(steps + [ap.PadBoxes(5)] * padded, TARGETS)
    if layout == "lists":
        batches = [aug({key: [c[key] for c in clips] for key in TARGETS}, seed=s) for s in range(6)]
    else:
        depth, rows = (6, 2) if layout == "dense" else (None, None)
        shapes = {"clip": (depth, 48, 56, 3), "boxes": (depth, rows, 4), "ids": (rows,)}
        shapes |= {"times": (depth, rows), "joints": (depth, rows, 1, 3)}
        signature = {key: tf.TensorSpec(shapes[key], clips[0][key].dtype) for key in shapes}
        dataset = tf.data.Dataset.from_generator(lambda: clips, output_signature=signature)
        dataset = dataset.ragged_batch(3).repeat(6).apply(aug.seeded(0))
        if padded or layout == "dense":
            spec = dataset.element_spec
            assert spec["boxes"] == tf.TensorSpec([None, 4, 5 if padded else 2, 4])
            assert spec["joints"] == tf.TensorSpec([None, 4, 5 if padded else 2, 1, 3])
        batches = [{key: as_rows(value) for key, value in batch.items()} for batch in dataset]
    assert sum(assert_on_paint(row) for batch in batches for row in rows_of(batch)) > 20


def as_rows(value):
    if not isinstance(value, tf.RaggedTensor):
        return value.numpy()
    return [row.to_tensor() if isinstance(row, tf.RaggedTensor) else row for row in value]


def test_clips_of_different_lengths_stay_ragged_and_can_be_padded():
    rng = np.random.default_rng(1)
    clips = [clip(rng, 4, (0,)), clip(rng, 7, (1, 2))]
    aug = ap.Compose([ap.TemporalSubsample(stride=2), ap.PadBoxes(3)], TARGETS)
    out = aug({key: [each[key] for each in clips] for key in TARGETS})
    assert [boxes.shape for boxes in out["boxes"]] == [(2, 3, 4), (4, 3, 4)]
    assert all(map(assert_on_paint, rows_of(out)))


def test_mixing_keeps_each_objects_frames():
    rng = np.random.default_rng(2)
    clips = [clip(rng, 6, (0,)), clip(rng, 6, (1,))]
    batch = {key: np.stack([each[key] for each in clips]) for key in TARGETS}
    for mixer in (ap.MixUp(alpha=50), ap.CutMix(alpha=50), ap.Mosaic(interpolation="nearest")):
        aug = ap.Compose([ap.TemporalCrop(4), mixer, ap.TemporalReverse()], TARGETS)
        for out in rows_of(aug(batch, seed=0)):
            unclaimed = out["clip"] > 0
            for frame, row in np.argwhere(out["boxes"][..., 0] >= 0):
                left, top, right, bottom = (
                    np.rint(out["boxes"][frame, row] + (-1, -1, 1, 1)).astype(int).clip(0)
                )
                place = np.s_[frame, top:bottom, left:right, out["ids"][row]]
                assert out["clip"][place].any() or min(right - left, bottom - top) < 4
                unclaimed[place] = False
            assert out["clip"].any() and not unclaimed.any()


def test_one_box_and_one_pose_a_frame():
    targets = ap.Video(), ap.Boxes("xyxy", per_frame=True), ap.Keypoints([(0, 1)], per_frame=True)
    boxes = np.float32([[0, 0, 4, 4], [10, 0, 14, 4], [-1, -1, -1, -1]])
    joints = np.float32([[[t, 1, 2], [t + 4, 2, 1]] for t in range(3)])
    steps = [ap.TemporalReverse(), ap.Crop(0, 0, 16, 8), ap.HorizontalFlip(p=1)]
    _, moved, pose = ap.Compose(steps, targets)(np.zeros((3, 16, 16, 3), np.uint8), boxes, joints)
    assert moved.tolist() == [[-1] * 4, [0] * 4, [4, 0, 8, 4]]
    assert pose.tolist() == [[[4 - t, 2, 1], [8 - t, 1, 2]] for t in (2, 1, 0)]


def test_a_crop_around_boxes_sees_the_chosen_frames_only():
    sample = clip(np.random.default_rng(3), ids=(0,))
    aug = ap.Compose([ap.TemporalCrop(1, position="start"), ap.BoxCrop(margin=0)], TARGETS)
    assert aug(sample)["boxes"].tolist() == [[[0, 0, 12, 12]]]


def test_invert_and_json():
    sample = clip(np.random.default_rng(4))
    aug = ap.Compose([ap.TemporalReverse(), ap.Rescale(2), ap.HorizontalFlip(p=1)], TARGETS)
    out, trace = ap.from_json(aug.to_json()).record(sample)
    for key in ("boxes", "joints"):
        assert_same(trace.invert(out[key], TARGETS[key]), sample[key])
    with pytest.raises(ValueError, match="a row for each frame"):
        trace.invert(out["boxes"][:2], TARGETS["boxes"])


@pytest.mark.parametrize(
    ("target", "value"),
    [
        (lambda **kw: ap.Boxes("xyxy", **kw), [[0, 0, 4, 4], [5, 5, 9, 9]]),
        (partial(ap.Keypoints, ()), [[1, 1], [2, 2]]),
    ],
    ids=["boxes", "keypoints"],
)
@pytest.mark.parametrize(
    "step", [ap.TemporalReverse(), ap.TemporalCrop(1), ap.Flip3D(p_axis=1)], ids=repr
)
def test_as_many_rows_as_frames_is_refused_unless_it_is_declared(target, value, step):
    frames = np.zeros((2, 16, 16, 3), np.uint8)
    with pytest.raises(ValueError, match=r"sample\[1\]: it has as many rows.*per_frame=True"):
        ap.Compose([step], (ap.Video(), target()))(frames, value)
    ap.Compose([step], (ap.Video(), target(per_frame=False)))(frames, value)
    ap.Compose([step], (ap.Video(), target()))(frames, value + value[:1])


def test_dropping_one_of_as_many_boxes_as_frames_is_refused():
    aug = ap.Compose([ap.Crop(0, 0, 5, 5)], (ap.Video(), ap.Boxes("xyxy")))
    with pytest.raises(ValueError, match="per_frame=True"):
        aug(np.zeros((2, 16, 16, 3), np.uint8), [[0, 0, 4, 4], [5, 5, 9, 9]])


def test_values_for_each_frame_that_are_declared_for_each_box_are_refused():
    aug = ap.Compose([ap.TemporalReverse()], TARGETS | {"times": ap.PerBox()})
    with pytest.raises(ValueError, match=r"times.*\[T,N\] with per_frame=True"):
        aug(clip(np.random.default_rng(0), 3))


@pytest.mark.parametrize(
    ("targets", "change", "message"),
    [
        ({}, {"boxes": np.zeros((5, 3, 4), "f")}, "it has 5 and the clip has 6"),
        ({}, {"joints": np.zeros((6, 2, 1, 3), "f")}, "it has 2 rows"),
        ({"clip": ap.Image()}, {"clip": np.zeros((8, 8, 3), "B")}, "needs a clip"),
        ({"boxes": ap.Boxes("xyxy")}, {}, "pass per_frame=True"),
        ({"joints": ap.Keypoints()}, {}, "pass per_frame=True"),
        ({}, {"boxes": np.where(np.arange(72).reshape(6, 3, 4) == 28, 9, 1.0)}, "frame 2: row 1"),
    ],
)
def test_refusals(targets, change, message):
    with pytest.raises(ValueError, match=message):
        ap.Compose([ap.TemporalReverse()], TARGETS | targets)(
            clip(np.random.default_rng(0)) | change
        )


@pytest.mark.parametrize("kind", [ap.Polygons, partial(ap.OrientedBoxes, "corners")])
def test_as_many_outlines_as_frames_is_refused_unless_it_is_declared(kind):
    def reverse(target):
        quads = np.float32([[[1, 1], [5, 1], [5, 5], [1, 5]]] * 2)
        aug = ap.Compose([ap.TemporalReverse()], (ap.Video(), target))
        return aug(np.zeros((2, 8, 8, 3), np.uint8), quads)

    with pytest.raises(ValueError, match="as many rows as the clip has frames"):
        reverse(kind())
    reverse(kind(per_frame=False))
    with pytest.raises(ValueError, match="holds for every frame"):
        kind(per_frame=True)


@pytest.mark.parametrize("target", [ap.Label(), ap.Weight()], ids=repr)
def test_a_value_for_each_frame_does_not_pass_for_the_clips(target):
    aug, clip = (
        ap.Compose([ap.TemporalReverse()], (ap.Video(), target)),
        np.zeros((3, 8, 8, 1), "u1"),
    )
    for value in [np.int64(2), np.eye(3)[1], np.arange(4)]:
        aug(clip, value)
    with pytest.raises(ValueError, match="a row for each frame"):
        aug(clip, np.array([0, 5, 7]))
