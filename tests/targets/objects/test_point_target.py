"""A user's own kind of label, against painted discs and against `Keypoints`."""

import pickle

import numpy as np
import pytest
import tensorflow as tf

import augpipe as ap
from augpipe.targets.target import KINDS
from augpipe.tfdata import jobs


class Circles(ap.PointTarget):
    rim: int = 4

    def to_points(self, value):
        angles = np.linspace(0, 2 * np.pi, self.rim, endpoint=False)
        ways = np.vstack([(0, 0), np.column_stack([np.cos(angles), np.sin(angles)])])
        return value[:, None, :2] + value[:, None, 2:] * ways

    def from_points(self, points, value):
        radii = np.linalg.norm(points[:, 1:] - points[:, :1], axis=-1).mean(axis=1)
        return np.column_stack([points[:, 0], radii])


class Segments(ap.PointTarget):
    def to_points(self, value):
        return value.reshape(-1, 2, 2)

    def from_points(self, points, value):
        value[...] = points.reshape(value.shape).round(4 * (value.dtype.kind == "f"))
        return value


class Shorter(Segments):
    def from_points(self, points, value):
        return points[:, 0]


Y, X = np.indices((96, 128)) + 0.5
DISC = np.uint8(np.hypot(X - 58, Y - 44) < 9)[..., None] * np.uint8(255)
CIRCLE = np.float32([[58, 44, 9]])
LINES = np.float32([[50, 40, 70, 52], [60, 55, 66, 35]])
FLIP = ap.HorizontalFlip(p=1)
MOVES = [
    FLIP,
    ap.Rotate(40),
    ap.RandomCrop(80),
    ap.Resize((192, 256)),
    ap.Perspective(0.05),
    ap.Elastic(4, 12),
    ap.GridDistortion(distortion=0.1),
]


def pipeline(*transforms, target=None, image=None):
    return ap.Compose(list(transforms), (image or ap.Image(), target or Circles()))


@pytest.mark.parametrize("move", MOVES, ids=repr)
def test_circles_stay_on_their_painted_discs(move):
    images, circles = pipeline(move)(np.stack([DISC] * 4), np.stack([CIRCLE] * 4), seed=1)
    assert (circles.dtype, circles.shape) == (np.float32, (4, 1, 3))
    for image, (circle,) in zip(images, circles, strict=True):
        rows, columns, _ = np.nonzero(image > 127)
        painted = columns.mean() + 0.5, rows.mean() + 0.5, np.sqrt(len(rows) / np.pi)
        assert circle == pytest.approx(painted, abs=1)


@pytest.mark.parametrize("move", [*MOVES, ap.GridShuffle(3)], ids=repr)
def test_points_move_as_keypoints_do(move):
    aug = ap.Compose([move], (ap.Image(), Segments(), ap.Keypoints(())))
    _, lines, points = aug(DISC, LINES, LINES.reshape(-1, 2), seed=2)
    assert lines.reshape(-1, 2) == pytest.approx(points, abs=1e-3)


def test_points_outside_keep_their_coordinates_and_padding_stays():
    given = np.float32([[10, 10, 4], [-1, -1, -1]])
    _, circles = pipeline(ap.CenterCrop(32))(DISC, given)
    assert circles.tolist() == [[-38, -22, 4], [-1, -1, -1]]


def test_a_folding_field_loses_no_point_near_or_past_the_edge():
    lines = np.float32(np.random.default_rng(0).uniform(-20, 140, (200, 4)))
    aug = pipeline(ap.Elastic(20, 4), target=Segments())
    assert all(np.isfinite(aug(DISC, lines, seed=seed)[1]).all() for seed in range(5))


def test_integers_are_rounded_and_must_fit():
    _, circles = pipeline(ap.Resize((32, 43)))(DISC, np.int32([[59, 44, 9]]))
    assert (circles.dtype, circles.tolist()) == (np.int32, [[20, 15, 3]])
    with pytest.raises(ValueError, match=r"Circles\.from_points .* -38 does not fit uint8"):
        pipeline(ap.CenterCrop(32))(DISC, np.uint8([[10, 10, 4]]))


def test_map_has_static_shapes_and_takes_ragged_batches():
    aug = pipeline(FLIP)
    dense = tf.data.Dataset.from_tensors((DISC, CIRCLE)).repeat(2).batch(2, True).map(aug)
    assert dense.element_spec[1] == tf.TensorSpec((2, 1, 3), tf.float32)
    assert dense.get_single_element()[1].numpy().tolist() == [[[70, 44, 9]]] * 2
    rows = tf.RaggedTensor.from_row_lengths(np.repeat(CIRCLE, 3, axis=0), [2, 0, 1])
    ragged = tf.data.Dataset.from_tensors((np.stack([DISC] * 3), rows)).map(aug)
    assert ragged.get_single_element()[1].to_list() == [[[70, 44, 9]] * n for n in (2, 0, 1)]


def test_a_trace_replays_and_inverts():
    (_, circles), trace = pipeline(ap.Rotate(40), ap.RandomCrop(64)).record(DISC, CIRCLE, seed=3)
    assert np.array_equal(trace.replay(DISC, CIRCLE)[1], circles)
    assert trace.invert(circles, Circles()) == pytest.approx(CIRCLE, abs=1e-3)


def test_show_draws_the_points():
    drawn, bare = (ap.show(pipeline(FLIP), (DISC, c), seed=0) for c in (CIRCLE, CIRCLE[:0]))
    assert not np.array_equal(np.asarray(drawn), np.asarray(bare))


def test_a_value_holds_for_every_frame_unless_it_looks_like_one_for_each():
    clip, video = np.stack([DISC] * 2), ap.Video()
    aug = pipeline(FLIP, ap.TemporalReverse(p=1), image=video)
    assert aug(clip, CIRCLE)[1].tolist() == [[70, 44, 9]]
    two = np.repeat(CIRCLE, 2, axis=0)
    with pytest.raises(ValueError, match="per_frame=False"):
        aug(clip, two)
    confirmed = pipeline(ap.TemporalReverse(p=1), target=Circles(per_frame=False), image=video)
    assert np.array_equal(confirmed(clip, two)[1], two)


def test_rows_of_boxes_are_dropped_with_them_or_refused():
    boxes, circles = np.float32([[0, 0, 9, 9], [49, 35, 67, 53]]), np.float32([[4, 4, 4], *CIRCLE])

    def cropped(**options):
        targets = (ap.Image(), ap.Boxes("xyxy"), Circles(**options))
        return ap.Compose([ap.CenterCrop(32)], targets)(DISC, boxes, circles)[2].tolist()

    assert cropped(per_box=True) == [[10, 12, 9]]
    assert cropped(per_box=False) == [[-44, -28, 4], [10, 12, 9]]
    with pytest.raises(ValueError, match=r"Circles\(per_box=True\)"):
        cropped()


@pytest.mark.parametrize(
    ("aug", "image", "value", "message"),
    [
        (pipeline(ap.MixUp()), DISC[None], CIRCLE[None], "Leave the mixing out"),
        (pipeline(ap.Rotate(9, border="wrap")), DISC, CIRCLE, "repeated objects"),
        (pipeline(ap.RandomCrop3D(1), image=ap.Volume()), DISC[None], CIRCLE, "the depth"),
        (pipeline(FLIP, target=Shorter()), DISC, LINES, r"Shorter\.from_points .* \(2, 4\)"),
        (pipeline(FLIP), DISC, CIRCLE > 0, "array of numbers"),
    ],
)
def test_what_it_cannot_follow_is_refused(aug, image, value, message):
    with pytest.raises(ValueError, match=message):
        aug(image, value)


def test_a_class_needs_both_methods():
    with pytest.raises(TypeError, match="to_points"):
        ap.PointTarget()


def test_it_is_saved_with_its_parameters():
    aug = pipeline(FLIP, target=Circles(6))
    assert f"{__name__}.Circles" in aug.to_json()
    copies = ap.from_json(aug.to_json()), ap.from_config(aug.to_config())
    assert [*copies, pickle.loads(pickle.dumps(aug))] == [aug] * 3


def test_a_worker_runs_it_and_names_a_class_that_is_unknown_or_edited(monkeypatch):
    before = set(jobs._local)
    tf.data.Dataset.from_tensors((DISC, CIRCLE)).map(pipeline(FLIP, target=Circles(7)))
    (text,) = set(jobs._local) - before
    as_a_worker = jobs._parse.__wrapped__
    assert jobs.holds_users_code(text)
    assert as_a_worker(text)(DISC, CIRCLE)[1] == pytest.approx(np.float32([[70, 44, 9]]))
    monkeypatch.setattr(Circles, "from_points", lambda self, points, value: value)
    with pytest.raises(ValueError, match=r"the code of \S+Circles differs"):
        as_a_worker(text)
    monkeypatch.delitem(KINDS, Circles.saved_name)
    with pytest.raises(ValueError, match=r"the target \S+Circles is unknown .* --import"):
        as_a_worker(text)
