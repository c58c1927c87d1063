import numpy as np
import pytest

import augpipe as ap
from tests import chains
from tests.targets.scenes import SIZE, frames, misses, scattered, smooth_flow

PAIR = (*[ap.Image(value_range=(0, 80))] * 2, ap.Flow(missing=0))
FLOW = smooth_flow()
SAMPLE = (*frames(FLOW), FLOW)
BORDERS = ["constant", "reflect", "mirror", "replicate", "wrap"]


def test_a_flip_negates_dx_a_rotation_rotates_and_a_resize_scales():
    flow = np.broadcast_to(np.float32([3, -2]), (*SIZE, 2))
    for transform, vector in [
        (ap.HorizontalFlip(p=1), (-3, -2)),
        (ap.VerticalFlip(p=1), (3, 2)),
        (ap.Transpose(), (-2, 3)),
        (ap.RandomRotate90(turns=1), (-2, -3)),
        (ap.Resize((120, 152)), (6, -4)),
        (ap.Resize((15, 38)), (1.5, -0.5)),
    ]:
        assert np.allclose(ap.Compose([transform], ap.Flow())(flow), vector), transform


@pytest.mark.parametrize("border", BORDERS)
def test_warping_the_second_frame_by_the_flow_gives_the_first(border, monkeypatch):
    for transform in [
        ap.Pad(20, border=border),
        ap.Affine(rotate=40, scale=(0.5, 0.7), translate=0.1, shear=10, border=border),
        ap.Perspective((0.5, 0.5), border=border),
        ap.Perspective((0.5, 0.5), zoom=True, border=border),
        ap.Elastic(5, 9, border=border),
        ap.OpticalDistortion((1, 1), border=border),
        ap.GridDistortion(distortion=0.5, border=border),
    ]:
        *_, flow = ap.Compose([transform], PAIR)(SAMPLE, seed=1)
        # The frames are the rulers, and a filter would blur their edges, which borders repeat.
        with monkeypatch.context() as patch:
            patch.setattr(ap.Warp, "antialias", property(lambda _: False, lambda *_: None), False)
            first, second, _ = ap.Compose([transform], PAIR)(SAMPLE, seed=1)
        errors = misses(first, second, flow)
        # A wrapping border has seams, along which the images blend their opposite edges.
        fraction = 0.93 if border == "wrap" else 0.995
        assert len(errors) > 600 and np.quantile(errors, fraction) < 0.5, transform


def test_a_vector_follows_its_end_into_another_tile():
    flow = np.broadcast_to(np.float32([7, -5]), (*SIZE, 2))
    for seed in range(4):
        errors = misses(*ap.Compose([ap.GridShuffle(3)], PAIR)(*frames(flow), flow, seed=seed))
        assert len(errors) > 2500 and errors.max() < 1e-3


@pytest.mark.parametrize("fuse", [True, False])
def test_it_holds_over_random_chains(fuse):
    rng = np.random.default_rng(0)
    compared = 0
    for seed in range(40):
        chain = chains.chain(rng, chains.lossless, chains.resampling, chains.distorting, most=4)
        errors = misses(*ap.Compose(chain, PAIR, fuse=fuse)(SAMPLE, seed=seed))
        compared += len(errors)
        assert np.quantile(errors, 0.99) < 0.5, chain
    assert compared > 50_000


@pytest.mark.parametrize("missing", [0, np.nan, 1e9])
def test_missing_values_stay_where_their_mask_is_and_never_blend(missing):
    valid = scattered()
    flow = np.where(valid[..., None], np.float32([4, 0]), np.float32(missing))
    for chain, length in [
        ([ap.Resize((120, 152)), ap.Rotate(40)], 8),
        ([ap.Resize((15, 19)), ap.HorizontalFlip(p=1), ap.Pad(3)], 1),
        ([ap.Rotate(40, border="reflect", interpolation="cubic")], 4),
    ]:
        aug = ap.Compose(chain, (ap.Flow(missing=missing), ap.Mask()))
        moved, mask = aug(flow, valid, seed=2)
        assert 0.2 < mask.mean() < 0.6
        assert np.allclose(np.hypot(*moved[mask].T), length, atol=1e-4)
        np.testing.assert_array_equal(moved[~mask], np.float32(missing))


def test_nan_is_missing_without_being_declared():
    valid = scattered()
    flow = np.where(valid[..., None], FLOW, np.nan)
    moved, mask = ap.Compose([ap.Rescale(1.7)], (ap.Flow(), ap.Mask()))(flow, valid)
    assert np.array_equal(np.isfinite(moved).all(axis=-1), mask)


@pytest.mark.parametrize("mixer", [ap.Mosaic(96), ap.CutMix(alpha=9)], ids=repr)
def test_pasted_pieces_keep_their_own_motion(mixer):
    flows = [FLOW * 0.4, -FLOW * 0.4, FLOW[::-1, :, ::-1] * 0.4]
    batch = tuple(map(np.stack, zip(*((*frames(flow), flow) for flow in flows), strict=True)))
    aug = ap.Compose([ap.HorizontalFlip(), mixer, ap.VerticalFlip()], PAIR)
    for sample in zip(*aug(batch, seed=0), strict=True):
        # Along the cuts, what a vector ended on is covered by another piece.
        assert np.quantile(misses(*sample), 0.85) < 0.2


def test_each_sample_of_a_ragged_batch_is_mapped_by_itself():
    flows = [smooth_flow(size) for size in [(40, 50), (64, 30)]]
    batch = tuple(map(list, zip(*((*frames(flow), flow) for flow in flows), strict=True)))
    for chain in [[ap.Rotate(90)], [ap.Rotate(90), ap.Resize(48)]]:
        for sample in zip(*ap.Compose(chain, PAIR)(batch, seed=0), strict=True):
            assert misses(*sample).max() < 0.3


def test_each_frame_of_a_clip_is_mapped():
    aug = ap.Compose([ap.Rotate(30), ap.Elastic(3, 9)], (ap.Video(), ap.Flow(missing=0)))
    clip, flows = aug(np.stack(SAMPLE[:2]), np.stack([FLOW, FLOW * 0]), seed=0)
    assert np.quantile(misses(*clip, flows[0]), 0.99) < 0.3 and not flows[1].any()


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_it_keeps_its_dtype_and_leaves_the_input_alone(dtype):
    flow = FLOW.astype(dtype)
    there_and_back = ap.Compose([ap.Transpose(), ap.Invert(), ap.Transpose()], PAIR)
    image = np.zeros((*SIZE, 3), np.uint8)
    assert np.array_equal(there_and_back(image, image, flow)[2], flow)
    moved = ap.Compose([ap.Perspective(0.3), ap.Elastic(2, 8)], PAIR)(*SAMPLE[:2], flow, seed=0)
    assert moved[2].dtype == dtype and np.median(misses(*moved)) < 0.1
    assert np.array_equal(flow, FLOW.astype(dtype))


def test_invert_maps_a_prediction_back():
    aug = ap.Compose(
        [ap.Rotate((30, 30), expand=True), ap.HorizontalFlip(p=1), ap.Rescale(2)], PAIR
    )
    (_, _, flow), trace = aug.record(SAMPLE)
    assert np.abs(trace.invert(flow, PAIR[2]) - FLOW)[1:-1, 1:-1].max() < 0.05


def test_tta_averages_vectors_in_the_frame_of_the_input():
    def model(pair):
        first, second = (np.argwhere(each[0, ..., 0]).mean(axis=0)[::-1] for each in pair)
        return np.broadcast_to(second - first, (*pair[0].shape[:3], 2))

    first, second = np.zeros((2, *SIZE, 1), np.uint8)
    first[10:20, 10:20] = second[13:23, 15:25] = 255
    moves = [[], [ap.HorizontalFlip(p=1)], [ap.Transpose()], [ap.Rescale(2)]]
    views = [ap.Compose(each, PAIR[:2]) for each in moves]
    assert np.allclose(ap.tta(model, (first, second), views, ap.Flow()), (5, 3))


@pytest.mark.parametrize(
    ("transform", "targets", "sample", "reason"),
    [
        (ap.MixUp(), PAIR, tuple(np.stack([each] * 2) for each in SAMPLE), "two motions"),
        (
            ap.TemporalReverse(),
            (ap.Video(), ap.Flow()),
            (np.stack(SAMPLE[:2]), np.stack([FLOW] * 2)),
            "TemporalReverse.*each frame to the next",
        ),
        (ap.Resize(8), ap.Flow(), SAMPLE[0], "axis of 2.*validity"),
        (ap.Resize(8), ap.Flow(), FLOW.transpose(2, 0, 1), "Move that axis last"),
        (ap.Resize(8), ap.Flow(), FLOW.astype(np.int16), "Cast it to float32"),
        (ap.Decode(), ap.Flow(), b"PIEH", "Decode cannot read it"),
    ],
)
def test_what_has_no_meaning_is_refused(transform, targets, sample, reason):
    with pytest.raises(ValueError, match=reason):
        ap.Compose([transform], targets)(sample)
