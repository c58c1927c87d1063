import os
import re
import runpy
import subprocess
import sys

import keras
import numpy as np
import PIL.Image
import pytest
import tensorflow as tf

import augpipe as ap
from tests.datasets.disk import rectangle, write_coco, write_voc, write_yolo
from tests.images import ROOT, encode, noise

CLASSIFY = "classify --size 16 --batch 3 --save-every 1"
SEGMENT = "segment --size 16 --batch 2 --steps 2"
DETECT = "detect --size 32 --steps 1"


@pytest.fixture
def run(folder, monkeypatch, capsys):
    """Runs a command in this process, where TensorFlow is already imported. Gives its output."""
    monkeypatch.chdir(folder)
    monkeypatch.syspath_prepend(ROOT / "examples")

    def run(command):
        monkeypatch.setattr(sys, "argv", command.split())
        runpy.run_module(sys.argv[0], run_name="__main__")
        return capsys.readouterr().out

    return run


def steps(output):
    return re.findall(r"^step .*", output, re.MULTILINE)


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


@pytest.fixture
def folder(tmp_path):
    """A user's class folders, masks, records, and datasets from labeling tools."""
    for number in range(10):
        name, suffix = "cat" if number < 5 else "dog", ("png", "jpeg")[number % 2]
        image = noise(20 + number, 30, 3, seed=number)
        write(tmp_path / f"pets/{name}/{number}.{suffix}", encode(image, suffix))
    write(tmp_path / "pets/cat/notes.txt", b"not an image")

    for number in range(5):
        mask = PIL.Image.fromarray(np.uint8([0, 1, 9])[noise(20, 30, seed=number) % 3])
        mask.putpalette(noise(768).tobytes())
        write(tmp_path / f"masks/{number}.png", encode(mask))
        write(tmp_path / f"images/{number}.jpg", encode(noise(20, 30, 3), "JPEG"))

    write_coco(tmp_path / "coco")
    write_voc(tmp_path / "voc")
    write_yolo(tmp_path / "yolo")

    example = tf.train.Example()
    features = example.features.feature
    features["image/encoded"].bytes_list.value.append(encode(noise(32, 32, 3)))
    features["image/object/class/label"].int64_list.value.append(7)
    for side, value in {"ymin": 0, "xmin": 0, "ymax": 1, "xmax": 1}.items():
        features[f"image/object/bbox/{side}"].float_list.value.append(value)
    with tf.io.TFRecordWriter(str(tmp_path / "own-0.tfrecord")) as writer:
        writer.write(example.SerializeToString())
    return tmp_path


def test_the_classifier_runs_on_generated_data(run):
    printed = run(f"{CLASSIFY} --steps 2")
    assert len(steps(printed)) == 2
    assert "on circle, square, triangle" in printed


def test_the_classifier_resumes_another_process_exactly_and_exports(run):
    start = subprocess.run(
        [sys.executable, "-m", *f"{CLASSIFY} --data pets --steps 2 --out parts".split()],
        capture_output=True,
        text=True,
        env={**os.environ, "PYTHONPATH": f"{ROOT}{os.pathsep}{ROOT / 'examples'}"},
    )
    assert start.returncode == 0, start.stderr
    # Eight steps are three epochs of the eight training images.
    rest = run(f"{CLASSIFY} --data pets --steps 8 --out parts --export")
    whole = run(f"{CLASSIFY} --data pets --steps 8 --out whole")
    assert "resumed after step 2" in rest and "on cat, dog" in rest
    assert len(steps(whole)) == 8
    assert steps(start.stdout) + steps(rest) == steps(whole)
    with pytest.raises(SystemExit, match="other settings"):
        run(f"{CLASSIFY} --data pets --out parts --seed 1")

    served = tf.saved_model.load("parts/saved_model")
    fractions = served.serve([encode(noise(40, 50, 3))]).numpy()
    assert fractions.shape == (1, 2) and np.isclose(fractions.sum(), 1)


def test_the_segmenter_trains_on_pairs_of_files(run):
    # A 9 that reached the loss would be refused as a class out of range.
    printed = run(f"{SEGMENT} --images images --masks masks --classes 2 --ignore 9")
    assert re.search(r"validation loss \d\.\d+, mean IoU [01]\.\d+", printed)
    with pytest.raises(SystemExit, match="pets has no image '0'"):
        run(f"{SEGMENT} --images pets --masks masks --classes 2")


@pytest.mark.parametrize(
    ("source", "classes"),
    [("", 4), ("--coco coco/train.json coco/images", 3), ("--yolo yolo/data.yaml", 3)],
)
def test_the_segmenters_other_sources_suit_its_model(run, monkeypatch, source, classes):
    seen = []

    def look(model, batches, **_):
        seen.append((model.output_shape, *next(batches.as_numpy_iterator())))
        return 0, 0

    # Tracing the model again for each source would take longer than all the rest.
    monkeypatch.setattr(keras.Sequential, "fit", look)
    monkeypatch.setattr(keras.Sequential, "evaluate", look)
    run(f"{SEGMENT} {source}")
    assert len(seen) == 2
    for scores, images, masks in seen:
        assert scores == (None, 16, 16, classes)
        assert images.shape[1:] == (16, 16, 3) and masks.shape == images.shape[:3]
        assert set(np.unique(masks)) <= {*range(classes), 255}


def test_the_segmenter_paints_objects_by_class_and_ignores_crowds(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    painted = runpy.run_path(str(ROOT / "examples/segment.py"))["painted"]
    data = ap.datasets.coco(*write_coco(tmp_path), masks=True)
    pad = ap.Compose([ap.Decode(), ap.Pad((0, 2, 0, 0))], data.targets | {"valid": ap.Valid()})
    # An image without objects is also a batch of its own.
    masks = np.concatenate([painted(batch, "masks", 255)[1] for batch in data.batches(pad, 1)])
    assert (masks[:, -2:] == 255).all()
    both, empty, crowd = masks[:, :-2]
    dog = rectangle(14, 2, 18, 6) + rectangle(22, 10, 28, 18)
    assert np.array_equal(both, rectangle(2, 4, 12, 10) + 2 * dog)
    assert np.array_equal(empty, rectangle(0, 0, 0, 0))
    assert np.array_equal(crowd, 255 * rectangle(10, 5, 18, 15))


def test_the_detectors_input_comes_from_generated_data_and_records(run):
    printed = run("detect --steps 3")
    assert "shape=(None, 100, 4)" in printed and len(steps(printed)) == 3
    printed = run("detect --data own-0.tfrecord --steps 1")
    assert "step 1: 1 images, 1 boxes, the first of class" in printed


@pytest.mark.parametrize(
    ("source", "classes"),
    [
        ("--data coco --batch 3", "person, dog"),
        ("--data voc --batch 2", "bête, person"),
        ("--data yolo --batch 3", "cat, dog"),
    ],
)
def test_the_detectors_input_comes_from_labeling_tools(run, source, classes):
    printed = run(f"{DETECT} {source}")
    assert f"images of {classes}" in printed
    assert re.search("step 1: . images, [12] boxes", printed)
