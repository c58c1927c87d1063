"""The recipes that 0.3.0 saved, and a run of `batches` that it began."""

import json
import pickle
from pathlib import Path

import numpy as np
import tensorflow as tf

import augpipe as ap
from tests.releases.record_runs import START, images, run
from tests.saving.test_saved_pipelines import holds

FOLDER = Path(__file__).with_name("0.3.0")


def test_recipes_load_whole_from_json_and_from_pickles():
    pickled = pickle.loads((FOLDER / "recipes.pickle").read_bytes())
    texts = json.loads((FOLDER / "recipes.json").read_text())
    assert {name: ap.from_json(json.dumps(text)) for name, text in texts.items()} == pickled
    for name, text in texts.items():
        assert holds(json.loads(pickled[name].to_json())["pipeline"], text["pipeline"]), name


def test_a_run_resumes_bit_for_bit_from_its_checkpoint(tmp_path):
    iterator = iter(run(tmp_path))
    tf.train.Checkpoint(iterator=iterator).read(str(FOLDER / "batches")).assert_consumed()
    np.testing.assert_array_equal(images(iterator), np.load(FOLDER / "batches_resumed.npy"))


def test_a_run_resumes_bit_for_bit_from_a_batchs_number(tmp_path):
    resumed = images(run(tmp_path, start=START))
    np.testing.assert_array_equal(resumed, np.load(FOLDER / "batches_resumed.npy"))
