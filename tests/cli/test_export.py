import pytest

import augpipe as ap
from augpipe.cli import main
from tests.datasets.disk import write, write_coco, write_voc, write_yolo

load = ap.datasets.load


@pytest.fixture
def export(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "aug.yaml", "[{RandomCrop: {size: 16}}, HorizontalFlip]")
    return lambda line: main(["export", *line.split()])


@pytest.mark.parametrize("format", ["coco", "voc", "yolo"])
def test_all_splits_are_written_and_only_training_is_augmented(export, tmp_path, format):
    write_yolo(tmp_path / "in", "train: images/train\nval: images/val\nnames: [dog, cat]\n")
    photo = write(tmp_path / "in/images/val/a.jpg")
    write(tmp_path / "in/labels/val/a.txt", "1 0.5 0.5 0.2 0.2\n")
    export(f"aug.yaml in out --format {format} --copies 3")
    train, val = load("out", "train"), load("out", "val")
    assert len(train) == 9 and ap.read_image(train.paths[0]).shape == (16, 16, 3)
    assert [each["image"] for each in val] == [photo.read_bytes()]
    assert train.classes == val.classes == ["dog", "cat"] and val.counts() == {"dog": 0, "cat": 1}
    export("aug.yaml out more --copies 2 --augment-val")
    assert (len(load("more", "train")), len(load("more", "val"))) == (18, 2)
    export("aug.yaml out held --split val")
    assert load("held", "val")[0]["image"] == photo.read_bytes()


def test_splits_of_class_folders_and_of_a_table(export, tmp_path):
    names = ["train/cat/a.jpg", "train/dog/a.jpg", "valid/dog/b.jpg"]
    for name in names:
        write(tmp_path / "in" / name)
    rows = [f"in/{name},{name.split('/')[1]},{name.split('/')[0]}" for name in names]
    export("none in out")
    write(tmp_path / "all.csv", "\n".join(["filename,class,split", *rows]))
    export("none all.csv listed --format folders")
    for out in ("out", "listed"):
        assert load(out, "train").counts() == {"cat": 1, "dog": 1}
        assert load(out, "val").counts() == {"cat": 0, "dog": 1}


def test_flags_that_a_format_lacks_are_left_out_only_when_asked(export, tmp_path, capsys):
    write_voc(tmp_path / "voc"), write_coco(tmp_path / "coco")
    with pytest.raises(SystemExit):
        export("none voc out --format yolo")
    assert "--without difficult" in capsys.readouterr().err and not (tmp_path / "out").exists()
    export("none voc all --format yolo --without difficult")
    export("none voc easy --format yolo --no-difficult")
    export("none coco shapes --format yolo --no-crowds --polygons")
    assert [sum(load(out).counts().values()) for out in ("all", "easy", "shapes")] == [2, 1, 2]


def test_images_without_labels(export, tmp_path):
    write(tmp_path / "test_run/a.jpg")
    export("aug.yaml test_run out --copies 2")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["a_0.jpg", "a_1.jpg"]
