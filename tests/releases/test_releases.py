"""What each release drew, rendered and saved: 0.1.0 on commit 61b55b5, and 0.2.0 on b72f841."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import augpipe as ap
from tests.cases import assert_same, case, repeats
from tests.images import COARSE_WARPS, difference, noise
from tests.releases import record, stored
from tests.releases.record import built

RELEASES = {name: Path(__file__).with_name(name) for name in ("0.1.0", "0.2.0")}
DRAWS = {
    name: json.loads((path / "draws.json").read_text().replace("Centres", "Centers"))
    for name, path in RELEASES.items()
}
OUTPUTS = {name: dict(np.load(path / "outputs.npz")) for name, path in RELEASES.items()}
CODES = [
    (release, key.removesuffix(" image"))
    for release, outputs in OUTPUTS.items()
    for key in outputs
    if key.endswith(" image")
]
HALVED = (
    "Resize(11)",
    "ResizeLongSide(",
    "ScaleJitter(",
    "Mosaic(",
    "Perspective((0.9, 1))",
    "RandomResizedCrop(24, scale=(0.9, 1)",
)
"""Those that shrink by 2 or more. Their images are now Pillow's, and so only near the old ones."""


@pytest.fixture(scope="module")
def pickled():
    return {
        name: pickle.loads((path / "pipelines.pickle").read_bytes())
        for name, path in RELEASES.items()
    }


@pytest.mark.parametrize(("release", "code"), [(r, code) for r in DRAWS for code in DRAWS[r]])
def test_one_sample_draws_what_it_drew(release, code):
    for seed, views in zip(record.SEEDS, DRAWS[release][code], strict=True):
        for old, new in zip(views, record.drawn(built(code), seed), strict=True):
            assert [step[:2] for step in new] == [step[:2] for step in old]
            for was, now in zip(old, new, strict=True):
                assert now[2:] == pytest.approx(was[2:], rel=1e-5, abs=1e-6), was[0]


@pytest.mark.parametrize(("release", "code"), CODES)
def test_the_outputs_differ_by_rounding_at_most(release, code, monkeypatch):
    # These releases antialiased only a shrink by 2 or more, and did so by halving.
    monkeypatch.setattr(ap.Warp, "antialias", property(lambda _: False, lambda *_: None), False)
    halved = code.startswith(HALVED)
    if halved:
        monkeypatch.undo()
    for key, new in record.results(built(code), record.SEEDS[-1]).items():
        old = OUTPUTS[release][f"{code} {key}"]
        assert (new.shape, new.dtype) == (old.shape, old.dtype)
        gap = difference(new, old)
        if key == "image" and halved:
            assert gap.mean() < 6
        elif key == "image":
            level = 1 if old.dtype == np.uint8 else np.ptp(old) / 200
            # A pixel whose center is on the edge of a cut may fall to either side.
            assert (gap > 2 * level).mean() < (0.01 if COARSE_WARPS else 0.005)
            assert gap.mean() < 0.5 * level
        elif key == "mask":
            # So may one whose center is exactly between two others: it shows its old neighbor.
            around = (np.roll(old, shift, (-2, -1)) for shift in np.ndindex(2, 2))
            near = [*around, *(np.roll(old, np.negative(s), (-2, -1)) for s in np.ndindex(2, 2))]
            assert np.equal(near, new).any(axis=0).all()
            assert (gap > 0).mean() < 0.07
        else:
            # 0.1.0 gave the boxes of shuffled tiles half a pixel short.
            assert gap.max(initial=0) < (0.501 if code == "GridShuffle()" else 1e-3)


@pytest.mark.parametrize(("release", "code"), CODES)
def test_its_pickles_load_and_run(pickled, release, code):
    # A pickle holds its values, also those that were the defaults.
    aug, sample = case(built(code.replace("Decode()", "Decode(background=None)")))
    if repeats(built(code)):
        assert pickled[release][code].transforms == aug.transforms
        with pytest.raises(ValueError, match="repeated objects would have no labels"):
            pickled[release][code](case(ap.Invert())[1])
        return
    assert pickled[release][code] == aug
    assert_same(pickled[release][code](sample, seed=1), aug(sample, seed=1))


@pytest.mark.parametrize("release", RELEASES)
def test_a_pickled_stream_goes_on(pickled, release):
    twin = pickle.loads(pickle.dumps(ap.Compose([ap.Rotate(30)], (ap.Video(), ap.Keep()), seed=7)))
    assert_same(pickled[release]["seeded"](noise(2, 9, 9, 3), 1), twin(noise(2, 9, 9, 3), 1))


@pytest.mark.parametrize("folder", RELEASES.values(), ids=RELEASES)
def test_its_iterator_checkpoint_resumes_bit_for_bit(folder):
    iterator = iter(record.resumable())
    tf.train.Checkpoint(iterator=iterator).read(str(folder / "iterator")).assert_consumed()
    expected = np.load(folder / "resumed.npy")
    np.testing.assert_array_equal([next(iterator) for _ in expected], expected)


def test_a_checkpoint_of_a_dataset_of_files_resumes_bit_for_bit(tmp_path):
    stored.write_classes(tmp_path)
    iterator, folder = iter(stored.from_files(tmp_path)), RELEASES["0.2.0"]
    tf.train.Checkpoint(iterator=iterator).read(str(folder / "files")).assert_consumed()
    expected = np.load(folder / "files_resumed.npy")
    np.testing.assert_array_equal([next(iterator)["image"] for _ in expected], expected)


def test_stored_targets_keep_the_meaning_of_their_releases_defaults():
    folder = RELEASES["0.2.0"]
    texts = json.loads((folder / "targets.json").read_text())
    loaded = {name: ap.from_json(json.dumps(text)) for name, text in texts.items()}
    assert loaded == pickle.loads((folder / "targets.pickle").read_bytes())
    expected = tuple(np.load(folder / "labelled.npz").values())
    assert_same(loaded["labelled"](stored.labeled()[0]), expected)
