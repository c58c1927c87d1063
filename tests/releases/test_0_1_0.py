"""Release 0.1.0's draws, pictures and saved files, which `record.py` stored on commit 61b55b5."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import augpipe as ap
from tests.cases import assert_same, case, repeats
from tests.pictures import COARSE_WARPS, difference, noise
from tests.releases import record
from tests.releases.record import built

FOLDER = Path(__file__).with_name("0.1.0")
DRAWS = json.loads((FOLDER / "draws.json").read_text())
OUTPUTS = dict(np.load(FOLDER / "outputs.npz"))
CODES = [key.removesuffix(" image") for key in OUTPUTS if key.endswith(" image")]


@pytest.fixture(scope="module")
def pickled():
    return pickle.loads((FOLDER / "pipelines.pickle").read_bytes())


@pytest.mark.parametrize("code", DRAWS)
def test_one_sample_draws_what_it_drew(code):
    for seed, views in zip(record.SEEDS, DRAWS[code], strict=True):
        for old, new in zip(views, record.drawn(built(code), seed), strict=True):
            assert [step[:2] for step in new] == [step[:2] for step in old]
            for was, now in zip(old, new, strict=True):
                assert now[2:] == pytest.approx(was[2:], rel=1e-5, abs=1e-6), was[0]


@pytest.mark.parametrize("code", CODES)
def test_the_outputs_differ_by_rounding_at_most(code):
    for key, new in record.results(built(code), record.SEEDS[-1]).items():
        old = OUTPUTS[f"{code} {key}"]
        assert (new.shape, new.dtype) == (old.shape, old.dtype)
        gap = difference(new, old)
        if key == "image":
            level = 1 if old.dtype == np.uint8 else np.ptp(old) / 200
            # A pixel whose centre is on the edge of a cut may fall to either side.
            assert (gap > 2 * level).mean() < (0.01 if COARSE_WARPS else 0.005)
            assert gap.mean() < 0.5 * level
        elif key == "mask":
            # So may one whose centre is exactly between two others: it shows its old neighbour.
            around = (np.roll(old, shift, (-2, -1)) for shift in np.ndindex(2, 2))
            near = [*around, *(np.roll(old, np.negative(s), (-2, -1)) for s in np.ndindex(2, 2))]
            assert np.equal(near, new).any(axis=0).all()
            assert (gap > 0).mean() < 0.07
        else:
            # 0.1.0 gave the boxes of shuffled tiles half a pixel short.
            assert gap.max(initial=0) < (0.501 if code == "GridShuffle()" else 1e-3)


@pytest.mark.parametrize("code", CODES)
def test_its_pickles_load_and_run(pickled, code):
    aug, sample = case(built(code))
    if repeats(built(code)):
        assert pickled[code].transforms == aug.transforms
        with pytest.raises(ValueError, match="repeated objects would have no labels"):
            pickled[code](case(ap.Invert())[1])
        return
    assert pickled[code] == aug
    assert_same(pickled[code](sample, seed=1), aug(sample, seed=1))


def test_a_pickled_stream_goes_on(pickled):
    twin = pickle.loads(pickle.dumps(ap.Compose([ap.Rotate(30)], (ap.Video(), ap.Keep()), seed=7)))
    assert_same(pickled["seeded"](noise(2, 9, 9, 3), 1), twin(noise(2, 9, 9, 3), 1))


def test_its_iterator_checkpoint_resumes_bit_for_bit():
    iterator = iter(record.resumable())
    tf.train.Checkpoint(iterator=iterator).read(str(FOLDER / "iterator")).assert_consumed()
    expected = np.load(FOLDER / "resumed.npy")
    np.testing.assert_array_equal([next(iterator) for _ in expected], expected)
