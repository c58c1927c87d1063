"""Datasets and reports that 0.2.0 pickled."""

import pickle
import re
from pathlib import Path

import pytest

import augpipe as ap
from tests.cases import assert_same
from tests.releases.record_datasets import results, write_files


@pytest.fixture
def pickled(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_files()
    return pickle.loads((Path(__file__).with_name("0.2.0") / "datasets.pickle").read_bytes())


@pytest.mark.parametrize("name", ["folders", "pairs", "coco"])
def test_a_dataset_gives_the_samples_that_it_gave_also_from_a_cache(pickled, name):
    data, expected = pickled[0][name]
    assert_same(results(data), expected)
    aug = ap.Compose([ap.Decode(), ap.CenterCrop(6)], data.targets)
    (batch,) = data.cached("cache").batches(aug, len(data), select=("image",))
    assert_same(list(batch[0].numpy()), [sample["image"] for sample in expected])


def test_a_report_gives_the_figures_that_it_gave(pickled):
    _, report, text = pickled
    figures = re.compile(r"\d[\d.]*")
    assert figures.findall(repr(report)) == figures.findall(text)
