import os
import unicodedata

import numpy as np
import pytest

import augpipe as ap
from tests.datasets.disk import SIZE, write

STRAY = ("._1.jpg", ".DS_Store", "Thumbs.db", "notes.txt", ".ipynb_checkpoints/1.png")


def touch(root, *names):
    """Files that hold their own names."""
    for name in names:
        write(root / name, name)


def test_folders_give_labels_in_a_stable_order(tmp_path):
    touch(tmp_path, "dog/2.JPEG", "dog/10.png", "cat/old/1.Jpg", "éléphant/1.tif", "__MACOSX/1.jpg")
    touch(tmp_path / "cat", *STRAY)
    touch(tmp_path, "$RECYCLE.BIN/1.jpg", "System Volume Information/1", "lost+found/1.jpg")
    (tmp_path / "cow").mkdir()
    os.symlink(tmp_path / "cat", tmp_path / "cat/again")
    data = ap.datasets.folders(tmp_path)
    assert data.classes == ["cat", "cow", "dog", "éléphant"]
    assert [(sample["image"].decode(), sample["label"]) for sample in data] == [
        ("cat/old/1.Jpg", 0),
        ("dog/10.png", 2),
        ("dog/2.JPEG", 2),
        ("éléphant/1.tif", 3),
    ]


def test_classes_fix_the_labels_of_a_split_that_lacks_some(tmp_path):
    touch(tmp_path, unicodedata.normalize("NFD", "bête/1.jpg"))
    assert ap.datasets.folders(tmp_path, classes=["cat", "bête"])[0]["label"] == 1
    with pytest.raises(ValueError, match="the class 'bête' is not in classes"):
        ap.datasets.folders(tmp_path, classes=["cat"])
    with pytest.raises(TypeError, match="a list of names"):
        ap.datasets.folders(tmp_path, classes="cat")


def test_a_wrong_root_is_noticed(tmp_path):
    touch(tmp_path, "train/cat/1.jpg", "val/cat/1.jpg", "train/loose.jpg")
    with pytest.raises(ValueError, match="look like splits"):
        ap.datasets.folders(tmp_path)
    (tmp_path / "val/cat/1.jpg").rename(tmp_path / "val/1.jpg")
    assert len(ap.datasets.folders(tmp_path, classes=["train", "val"])) == 3
    with pytest.raises(ValueError, match="loose.jpg lie in no class's folder"):
        ap.datasets.folders(tmp_path / "train")
    with pytest.raises(ValueError, match="a folder of images for each class"):
        ap.datasets.folders(tmp_path / "train/cat")
    with pytest.raises(ValueError, match="gone is not a folder"):
        ap.datasets.folders(tmp_path / "gone")


@pytest.mark.parametrize(
    ("images", "masks", "ending", "suffix"),
    [
        ("images", "masks", ".png", None),
        ("images", "masks", "_mask.GIF", None),
        ("images", "masks", "-Seg.tif", None),
        ("all", "all", "_mask.png", None),
        ("all", "all/masks", ".png", None),
        ("images", "masks", "_labelIds.png", "_labelIds"),
        ("all", "all", "_m.png", "_m.png"),
    ],
)
def test_each_image_gets_its_own_mask(tmp_path, images, masks, ending, suffix):
    stems = ["1", "1.5", "10", "sub/1", "é"]
    touch(tmp_path / images, *STRAY, *(f"{stem}.JPG" for stem in stems))
    touch(tmp_path / masks, *STRAY, *(unicodedata.normalize("NFD", s) + ending for s in stems))
    data = ap.datasets.pairs(tmp_path / images, tmp_path / masks, suffix=suffix)
    found = {s["image"].decode(): unicodedata.normalize("NFC", s["mask"].decode()) for s in data}
    assert found == {f"{stem}.JPG": stem + ending for stem in stems}


def test_a_class_may_be_a_train(tmp_path):
    touch(tmp_path, "train/1.jpg", "bullet_train/1.jpg", "test_tube/1.jpg")
    assert len(ap.datasets.folders(tmp_path).classes) == 3


@pytest.mark.parametrize(
    ("image", "mask", "suffix"),
    [
        ("images/image_{}.png", "masks/gt_{}.png", None),
        ("images/img{}.jpg", "masks/mask{}.png", None),
        ("images/{}_sat.jpg", "masks/{}_mask.png", None),
        ("images/image_{}.png", "images/mask_{}.png", None),
        ("images/ulm/{}_leftImg8bit.png", "masks/ulm/{}_gtFine_labelIds.png", None),
        ("images/{}_leftImg8bit.png", "masks/{}_gtFine_labelTrainIds.png", "_labelTrainIds"),
    ],
)
def test_names_may_differ_by_the_words_for_their_roles(tmp_path, image, mask, suffix):
    expected = [(image.format(key), mask.format(key)) for key in ("0001", "0002")]
    for pair in expected:
        touch(tmp_path, *pair)
        if "gtFine" in mask:
            kinds = ("color.png", "instanceIds.png", "labelIds.png", "polygons.json")
            touch(tmp_path, *(pair[1].rpartition("_")[0] + f"_{kind}" for kind in kinds))
    places = (tmp_path / each.partition("/")[0] for each in (image, mask))
    data = ap.datasets.pairs(*places, suffix=suffix)
    assert [(each["image"].decode(), each["mask"].decode()) for each in data] == expected


def test_padding_needs_a_fill(tmp_path):
    write(tmp_path / "1.jpg")
    write(tmp_path / "1_mask.png", np.full(SIZE, 3, np.uint8))

    def padded(**options):
        data = ap.datasets.pairs(tmp_path, tmp_path, **options)
        return data.dataset.map(ap.Compose([ap.Decode(), ap.LetterBox(30)], data.targets))

    with pytest.raises(ValueError, match="fill"):
        padded()
    assert np.unique(next(iter(padded(fill=255)))["mask"]).tolist() == [3, 255]


def test_a_pair_decodes_to_an_image_and_its_ids(tmp_path):
    ids = np.arange(600, dtype=np.uint8).reshape(SIZE)
    write(tmp_path / "images/1.jpg")
    write(tmp_path / "masks/1.png", ids)
    data = ap.datasets.pairs(tmp_path / "images", tmp_path / "masks", classes=["road"])
    out = ap.Compose([ap.Decode(), ap.HorizontalFlip(p=1)], data.targets)(data[0])
    assert np.array_equal(out["mask"], ids[:, ::-1]) and data.classes == ["road"]


@pytest.mark.parametrize(
    ("extra", "words"),
    [
        ("images/2.jpg", r"no mask for 1 image\(s\): .*2.jpg"),
        ("masks/2.png", r"no image for 1 mask\(s\): .*2.png"),
        ("masks/1_mask.png", "1_mask.png all have the name '1'"),
        ("images/1.png", "all have the name '1'"),
    ],
)
def test_a_file_without_one_partner_is_an_error(tmp_path, extra, words):
    touch(tmp_path, "images/0.jpg", "masks/0.png", "images/1.jpg", "masks/1.png", extra)
    with pytest.raises(ValueError, match=words):
        ap.datasets.pairs(tmp_path / "images", tmp_path / "masks")
    chosen = ap.datasets.pairs(tmp_path / "images", tmp_path / "masks", split=["0"])
    assert [sample["mask"] for sample in chosen] == [b"masks/0.png"]


def test_the_root_of_an_export_is_not_silently_taken_for_classes(tmp_path):
    for name in ("images/a.png", "masks/a.png"):
        write(tmp_path / name, "")
    with pytest.raises(ValueError, match="images and their labels"):
        ap.datasets.folders(tmp_path)
