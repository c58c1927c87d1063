from pathlib import Path

import numpy as np
import pytest

import augpipe as ap
from tests.datasets.disk import labels_of, write, write_yolo

NAMES = "names: [cat, dog]\n"
POSE = f"train: images/train\n{NAMES}kpt_shape: [2, 3]\nflip_idx: [1, 0]\n"
NOTHING = {"objects": {"bbox": [], "label": []}}
EXPECTED = (
    ["cat", "dog"],
    [
        {"objects": {"bbox": [[0.5, 0.25, 0.25, 0.5], [0.5, 0.5, 0.5, 0.5]], "label": [1, 0]}},
        NOTHING,
        NOTHING,
    ],
)


@pytest.mark.parametrize(
    "settings",
    [
        f"train: images/train\n{NAMES}",
        "train: images/train/\nnc: 2\nval:\nnames:\n  1: dog\n  0: cat\n",
        f"\ufeff# ünïcode\r\n\r\ntrain: .\\Images\\train\r\n{NAMES}",
        f"train: ../images/train\n{NAMES}",
        f"path: ../datasets/gone\ntrain: images/train\n{NAMES}",
        f"path: images\ntrain: train\n{NAMES}",
        f"train: C:\\Users\\me\\set\\images\\train\n{NAMES}",
        f"train: cups-1/images/train\n{NAMES}",
        f"Train: images/train\n{NAMES}",
        f"train: lists/train.txt\n{NAMES}",
        f"train: [images/train/a.jpg, rest.txt]\n{NAMES}",
    ],
)
def test_every_way_to_write_the_yaml_reads_alike(tmp_path, settings):
    listed = f"../images/train/a.jpg\ndata/images/train/b.png\n{tmp_path}/images/train/c.JPG"
    write(tmp_path / "lists/train.txt", listed)
    write(tmp_path / "rest.txt", "\ufeff.\\images\\train\\b.png \r\n\r\n./images/train/c.JPG\r\n")
    data = ap.datasets.yolo(write_yolo(tmp_path, settings))
    assert labels_of(data) == EXPECTED
    assert [Path(path).name for path in data.paths] == ["a.jpg", "b.png", "c.JPG"]


def test_roboflows_paths_stay_inside_their_own_export(tmp_path):
    for root, label in ((tmp_path, 0), (tmp_path / "export", 1)):
        write(root / "valid/images/a.rf.1f.jpg")
        write(root / "valid/labels/a.rf.1f.txt", f"{label} 0.5 0.5 1 1")
    file = write(tmp_path / "export/data.yaml", f"val: ../valid/images\n{NAMES}")
    with pytest.raises(ValueError, match="may be .* or, as Roboflow writes it"):
        ap.datasets.yolo(file, "val")
    write(file, file.read_text() + "roboflow: {version: 1}")
    assert ap.datasets.yolo(file, "valid")[0]["objects"]["label"].tolist() == [1]


def test_rows_as_people_save_them_read_alike(tmp_path):
    file = write_yolo(tmp_path)
    rows = "\ufeff1.0\t.5  2.5e-1 0.25 0.5 \r\n\r\n 0 0.25 0.25 0.75 0.25 0.5 0.75"
    (tmp_path / "labels/train/a.txt").unlink()
    write(tmp_path / "labels/train/a.TXT", rows)
    write(tmp_path / "labels/train/classes.txt", "cat\ndog\n")
    write(tmp_path / "images/train/._a.jpg", b"\0")
    assert labels_of(ap.datasets.yolo(file)) == EXPECTED


def test_labels_may_lie_beside_their_images(tmp_path):
    write(tmp_path / "obj/é.jpg")
    write(tmp_path / "obj/é.txt", "2 0.5 0.5 1 1")
    data = ap.datasets.yolo(write(tmp_path / "data.yaml", "train: obj\nnames: [no, 010, null]"))
    assert data.classes == ["no", "010", "null"]
    assert data[0]["objects"]["label"].tolist() == [2]


def test_polygons_when_asked(tmp_path):
    data = ap.datasets.yolo(write_yolo(tmp_path), polygons=True)
    out = ap.Compose([ap.Decode(), ap.VerticalFlip(p=1)], data.targets)(data[0])
    box, triangle = ({*map(tuple, each.tolist())} for each in out["objects"]["polygons"])
    assert box == {(0.375, 1), (0.625, 1), (0.625, 0.5), (0.375, 0.5)}
    assert triangle == {(0.25, 0.75), (0.75, 0.75), (0.5, 0.25), (-1, -1)}


def test_rotated_boxes_when_asked(tmp_path):
    file = write_yolo(tmp_path)
    with pytest.raises(ValueError, match="a.txt, line 2: .*8 numbers for four corners"):
        ap.datasets.yolo(file, oriented=True)
    write(tmp_path / "labels/train/a.txt", "0 0.4 0.2 0.6 0.5 0.4 0.8 0.2 0.5")
    data = ap.datasets.yolo(file, oriented=True)
    out = ap.Compose([ap.Decode(), ap.Pad(30)], data.targets)(data[0])
    corners = out["objects"]["bbox"] * (90, 80) - 30
    assert np.allclose(corners, [[(12, 4), (18, 10), (12, 16), (6, 10)]], atol=1e-4)


def test_a_pose_row_is_never_taken_for_a_polygon(tmp_path):
    file = write_yolo(tmp_path, POSE)
    write(tmp_path / "labels/train/a.txt", "0 0.5 0.5 0.5 0.5 0.25 0.5 2 0.5 0.75 1")
    assert ap.datasets.yolo(file)[0]["objects"]["bbox"].tolist() == [[0.5] * 4]
    data = ap.datasets.yolo(file, keypoints=True)
    out = ap.Compose([ap.Decode(), ap.HorizontalFlip(p=1)], data.targets)(data[0])
    assert out["objects"]["keypoints"].tolist() == [[[0.5, 0.75, 1], [0.75, 0.5, 2]]]


def test_keypoints_without_flip_idx_leave_their_pairs_unsaid(tmp_path):
    def pairs(line="", **options):
        file = write_yolo(tmp_path, POSE.partition("flip_idx")[0] + line)
        write(tmp_path / "labels/train/a.txt", "")
        data = ap.datasets.yolo(file, keypoints=True, **options)
        return data.targets["objects"]["keypoints"].flip_pairs

    assert pairs() is None and pairs(flip_pairs=()) == ()
    assert pairs(flip_pairs=[(0, 1)]) == pairs("kpt_names: {0: [l_eye, r_eye]}") == ((0, 1),)


def test_a_track_id_after_a_box_is_passed_over(tmp_path):
    file = write_yolo(tmp_path)
    write(tmp_path / "labels/train/a.txt", "1 0.5 0.25 0.25 0.5 7\n0 0.5 0.5 0.5 0.5 1")
    assert labels_of(ap.datasets.yolo(file)) == EXPECTED


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("0 0.5 0.5 0.4 0.4 0.4 0.4 1 0.6 0.6 1", r"kpt_shape: \[2, 3\]"),
        ("0 0.5 0.5 0.2 0.4 0.45 0.4 0.55 0.6", r"kpt_shape: \[2, 2\].*polygons=True"),
        ("0 0.5 0.5 0.4 0.4 0.4 0.6 0.6 0.4", r"kpt_shape: \[2, 2\]"),
        ("0 0.5 0.5 0.2 0.4 0.9 1", "a confidence and a track id"),
    ],
)
def test_boxes_with_more_numbers_are_not_taken_for_polygons(tmp_path, row, words):
    file = write_yolo(tmp_path)
    write(tmp_path / "labels/train/a.txt", row)
    with pytest.raises(ValueError, match=f"a.txt, line 1: .*{words}"):
        ap.datasets.yolo(file)
    write(tmp_path / "labels/train/a.txt", "0 0.4 0.4 0.6 0.4 0.6 0.6 0.4 0.6")
    assert ap.datasets.yolo(file)[0]["objects"]["bbox"][0] == pytest.approx([0.5, 0.5, 0.2, 0.2])


def test_classes_give_the_order_of_the_labels(tmp_path):
    data = ap.datasets.yolo(write_yolo(tmp_path), classes=["dog", "cow", "cat"])
    assert data.classes == ["dog", "cow", "cat"] and data[0]["objects"]["label"].tolist() == [0, 2]
    with pytest.raises(ValueError, match="a.txt, line 1: the class 'dog' is not in classes"):
        ap.datasets.yolo(tmp_path, classes=["cat"])


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("0 0.5 0.5 0.5", "4 numbers for a box.* has 3"),
        ("0 0.5 0.5 0.5 0.5 0.9", "has 5"),
        ("2 0.5 0.5 0.5 0.5", "the class 2 is unknown"),
        ("-1 0.5 0.5 0.5 0.5", "the class -1 is unknown"),
        ("0.5 0.5 0.5 0.5 0.5", "the class 0.5 is unknown"),
        ("0 0,5 0,5 0,5 0,5", "numbers with spaces between them"),
        ("0 15 10 4 4", "fractions of the image"),
        ("0 0.5 nan 0.5 0.5", "fractions of the image"),
        ("0 1.5 0.5 0.2 0.2", "center lies outside"),
        ("0 0.5 0.5 0.2 0.4 0.9 2", "a confidence and a track id"),
        ("0 0.5 0.5 0.4 0.4 0.4 0.4 2 0.6 0.6 2", r"kpt_shape: \[2, 3\]"),
        ("0 0.5 0.5 0.4 0.4 0.4 0.4 1", r"kpt_shape: \[1, 3\]"),
        ("1 2 9 2 9 8 1 8 plane 0", "DOTA"),
        ("0 0.5 0.5 -0.5 0.5", "cannot be negative"),
    ],
)
def test_a_wrong_row_is_named_by_file_and_line(tmp_path, row, words):
    file = write_yolo(tmp_path)
    write(tmp_path / "labels/train/b.txt", f"0 0.5 0.5 1 1\n\n{row}\n")
    with pytest.raises(ValueError, match=f"b.txt, line 3: .*{words}"):
        ap.datasets.yolo(file)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (f"val: images/train\n{NAMES}", r"data.yaml: it has no split 'train'. It has \['val'\]"),
        (f"train: images/gone\n{NAMES}", "data.yaml: train is 'images/gone', which is not in"),
        (f"train: valid/images\n{NAMES}", "which is not in"),
        (f"train: gs://bucket/set\n{NAMES}", "gs://bucket/set is a remote address"),
        (f"train: list.txt\n{NAMES}", "list.txt, line 2: there is no image 'gone.jpg'"),
        (f"train: wide.txt\n{NAMES}", "wide.txt: it is not UTF-8 text"),
        (f"train: labels\n{NAMES}", "there are no images in"),
        (f"train: images/train\nnc: 3\n{NAMES}", "nc is 3, but names holds 2"),
        ("train: images/train\nnames: {0: cat, 2: dog}", "lacks 1"),
        ("train: images/train\nnames: [cat", "(?s)data.yaml: .*line 2"),
        ("train: !!python/name:os.getcwd\nnames: [a]", "could not determine a constructor"),
    ],
)
def test_a_mistake_is_named_on_opening(tmp_path, settings, words):
    write(tmp_path / "list.txt", "images/train/a.jpg\ngone.jpg")
    write(tmp_path / "wide.txt", "images/train/a.jpg".encode("utf-16"))
    with pytest.raises(ValueError, match=words):
        ap.datasets.yolo(write_yolo(tmp_path, settings))


def test_labels_that_reach_no_image_are_not_dropped_in_silence(tmp_path):
    file = write_yolo(tmp_path)
    write(tmp_path / "labels/train/gone.txt", "0 0.5 0.5 1 1")
    with pytest.raises(ValueError, match="no image for the label file.*gone.txt"):
        ap.datasets.yolo(file)
    (tmp_path / "labels").rename(tmp_path / "annotations")
    with pytest.raises(ValueError, match="no image in .*train has a label file"):
        ap.datasets.yolo(file)


def test_each_folder_of_a_split_has_its_labels(tmp_path):
    file = write_yolo(tmp_path / "set", f"train: [images/train, images/more]\n{NAMES}")
    target = write(tmp_path / "disk/images/more/d.jpg").parent
    (tmp_path / "set/images/more").symlink_to(target)
    with pytest.raises(ValueError, match="no image in .*images/more has a label file"):
        ap.datasets.yolo(file)
    label = write(tmp_path / "disk/labels/more/d.txt", "1 0.5 0.5 1 1")
    assert ap.datasets.yolo(file)[3]["objects"]["label"].tolist() == [1]
    label.rename(label.with_suffix(".jpg.txt"))
    write(tmp_path / "set/images/train/backgrounds/e.jpg")
    assert ap.datasets.yolo(file)[4]["objects"]["label"].tolist() == [1]


@pytest.mark.parametrize(
    ("names", "image", "label", "listed"),
    [
        ("classes.txt", "images/a.jpg", "labels/a.txt", None),
        ("labels/classes.txt", "images/a.jpg", "labels/a.txt", None),
        ("classes.txt", "a.jpg", "a.txt", None),
        ("obj.names", "obj_train_data/a.jpg", "obj_train_data/a.txt", "data/obj_train_data/a.jpg"),
        ("train/_darknet.labels", "train/a.jpg", "train/a.txt", None),
    ],
)
def test_a_list_of_names_stands_for_the_yaml(tmp_path, names, image, label, listed):
    write(tmp_path / names, "\ufeffcat\r\ndog\r\n")
    write(tmp_path / image)
    write(tmp_path / label, "1 0.5 0.5 1 1")
    if listed:
        write(tmp_path / "train.txt", listed)
    expected = ["cat", "dog"], [{"objects": {"bbox": [[0.5, 0.5, 1, 1]], "label": [1]}}]
    assert labels_of(ap.datasets.yolo(tmp_path)) == expected
    (tmp_path / names).unlink()
    assert labels_of(ap.datasets.yolo(tmp_path, classes=["cat", "dog"])) == expected


def test_the_folder_stands_for_its_yaml(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"add a data\.yaml"):
        ap.datasets.yolo(tmp_path)
    write_yolo(tmp_path, f"train: images/train\n{NAMES}")
    assert labels_of(ap.datasets.yolo(tmp_path)) == EXPECTED


@pytest.mark.parametrize(
    ("line", "message"),
    [("kpt_shape: [9000000000, 3]", "The most is"), ("nc: [&a [x, x], *a]", "nc must be")],
)
def test_a_short_file_cannot_ask_for_much_memory(tmp_path, line, message):
    with pytest.raises(ValueError, match=message):
        ap.datasets.yolo(write_yolo(tmp_path, f"train: images\n{NAMES}{line}"), keypoints=True)
