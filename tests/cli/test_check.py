import itertools
import sys
import time

import numpy as np
import pytest

from augpipe.cli import main
from tests.datasets.disk import SIZE, coco_document, write, write_coco, write_voc, write_yolo
from tests.images import encode, noise


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    """Gives the exit status, and what was printed to stdout and to stderr."""
    monkeypatch.chdir(tmp_path)
    # A few samples are otherwise repeated to make 100 draws.
    monkeypatch.setattr("augpipe.viz.checking._LEAST_DRAWS", 4)

    def run(pipeline, *arguments):
        write(tmp_path / "aug.yaml", pipeline)
        try:
            main(["check", "aug.yaml", *map(str, arguments)])
        except SystemExit as stop:
            return stop.code, *capsys.readouterr()
        return 0, *capsys.readouterr()

    return run


def test_sound_data_passes_and_strict_minds_warnings(check, tmp_path):
    data = write_coco(tmp_path)
    assert "dataset.batch will fail" in check("[HorizontalFlip]", *data)[1]
    padded = "[HorizontalFlip, {PadBoxes: {max_boxes: 9}}]"
    status, printed, _ = check(padded, *data, "--masks", "--strict")
    assert status == 0 and "from 3 samples, 0 warnings" in printed
    crop = "[{CenterCrop: {size: 2}}]"
    status, printed, _ = check(crop, *data)
    assert status == 0 and "of boxes are cropped away by CenterCrop" in printed
    assert check(crop, *data, "--strict")[0] == 1


def test_a_pipeline_that_would_misread_the_boxes_is_not_passed(check, tmp_path):
    pipeline = "{transforms: [], targets: {image: Image, bbox: {Boxes: {format: xywh}}}}"
    status, _, message = check(pipeline, *write_coco(tmp_path))
    assert status == 2 and "the dataset's format is 'xyxy'" in message


def test_a_resized_image_is_not_passed(check, tmp_path):
    data = write_coco(tmp_path)
    write(tmp_path / "images/a.jpg", noise(40, 60, 3))
    status, _, message = check("[{Resize: {size: 8}}]", *data)
    assert status == 2 and "labeled as 20x30" in message


def test_what_a_dataset_leaves_unsaid_is_an_option(check, tmp_path):
    write(tmp_path / "images/1.jpg")
    write(tmp_path / "masks/1.png", np.zeros(SIZE, np.uint8))
    padded = "[{LetterBox: {size: 16}}]", "images", "masks"
    assert check(*padded)[0] != 0
    assert check(*padded, "--fill", 0)[0] == 0

    pose = write_yolo(tmp_path / "pose", "train: images/train\nnames: [a]\nkpt_shape: [2, 2]")
    write(tmp_path / "pose/labels/train/a.txt", "0 0.5 0.5 0.5 0.5 0.4 0.4 0.6 0.6")
    mirrored = "[HorizontalFlip]", pose, "--keypoints"
    assert check(*mirrored)[0] != 0
    assert [check(*mirrored, "--flip-pairs", each)[0] for each in ("0-1", "none")] == [0, 0]


def test_other_formats_are_named(check, tmp_path):
    assert "TFRecord" in check("[]", write(tmp_path / "train.tfrecord", b"\0"))[2]
    assert "gs://bucket/train is a remote" in check("[]", "gs://bucket/train")[2]


@pytest.mark.parametrize(
    ("pipeline", "format"),
    [
        ("[{Crop: {left: 0, top: 0, width: 8, height: 8}}]", "images"),
        ("{transforms: [], targets: [Image, Mask]}", "images"),
        ("[{Resize: {size: 8}}, {MixUp: {num_classes: 2}}]", "folders"),
    ],
)
def test_every_unreadable_file_is_named(check, tmp_path, pipeline, format):
    good = write(tmp_path / "pets/cat/good.jpg", noise(200, 30, 3)).read_bytes()
    bad = [write(tmp_path / f"pets/dog/{number}.png", b"<html>") for number in range(12)]
    bad.append(write(tmp_path / "pets/dog/half.jpg", good[: len(good) * 3 // 4]))
    bad.append(write(tmp_path / "pets/dog/half.png", encode(noise(*SIZE))[:-200]))
    bad.append(tmp_path / "pets/dog/link.jpg")
    bad[-1].symlink_to("gone.jpg")
    write(tmp_path / "pets/cat/._good.jpg", b"\0")
    status, printed, _ = check(pipeline, tmp_path / "pets", "--format", format)
    failures = printed.partition("15 samples failed\n")[2].splitlines()
    assert status == 1
    assert sorted(line.split(": ")[0].strip() for line in failures) == sorted(map(str, bad))


def test_a_damaged_mask_is_named(check, tmp_path):
    for name in "12":
        write(tmp_path / f"images/{name}.jpg")
    write(tmp_path / "masks/1.png", np.zeros(SIZE, np.uint8))
    mask = write(tmp_path / "masks/2.png", b"")
    status, printed, _ = check("[]", "images", "masks")
    assert status == 1 and f"2.jpg with {mask}: " in printed

    document = coco_document()
    document["annotations"][0]["segmentation"]["counts"] = "52"
    status, printed, _ = check("[]", *write_coco(tmp_path / "coco", document), "--masks")
    assert status == 1 and "café.jpg: the counts of an RLE" in printed


def test_what_cannot_be_opened_has_a_status_of_its_own(check, tmp_path):
    data = write_coco(tmp_path)
    status, _, message = check("[Rotat]", *data)
    assert status == 2 and "aug.yaml: from_config: at [0]" in message
    (tmp_path / "images/a.jpg").unlink()
    status, _, message = check("[]", *data)
    assert status == 2 and "a.jpg (id 7)" in message


def test_the_bar_counts_up_to_the_samples_that_are_read(check, tmp_path, monkeypatch):
    for number in range(12):
        write(tmp_path / f"photos/{number}.png")
    monkeypatch.setattr(time, "monotonic", itertools.count().__next__)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    _, printed, bar = check("[]", "photos", "--limit", 6)
    assert "from 6 samples" in printed and "] 3/6" in bar and "] 6/6" in bar
    assert check("[]", "photos", "--no-progress")[2] == ""


def test_labels_in_a_folder_are_read(check, tmp_path):
    write_yolo(tmp_path / "yolo", "train: images/train\nnames: [cat, dog]")
    assert "as --format yolo" in check("[HorizontalFlip]", "yolo")[1]
    (tmp_path / "yolo/data.yaml").unlink()
    write(tmp_path / "yolo/classes.txt", "cat\ndog\n")
    assert "as --format yolo" in check("[HorizontalFlip]", "yolo")[1]
    assert "as --format coco" in check("[HorizontalFlip]", *write_coco(tmp_path)[::-1])[1]
    _, images = write_voc(tmp_path / "voc")
    assert "as --format voc" in check("[HorizontalFlip]", "voc")[1]
    write(images / "a.xml", "<camera/>")
    assert "from 2 samples" in check("[HorizontalFlip]", images)[1]
    for name in "ab":
        write(images / f"{name}.xml", "<annotation/>")
    assert "as --format voc" in check("[HorizontalFlip]", images)[1]
