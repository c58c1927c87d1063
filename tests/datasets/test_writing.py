import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import PIL.Image
import pytest
import tensorflow as tf
import yaml
from pycocotools.coco import COCO

import augpipe as ap
from augpipe.datasets import image_files, parallel
from tests.datasets.disk import (
    SIZE,
    coco_document,
    labels_of,
    rectangle,
    rotated_photo,
    voc_file,
    voc_object,
    write,
    write_coco,
    write_voc,
    write_yolo,
)
from tests.images import encode, noise

load = ap.datasets.load


def files_in(root):
    return {p.relative_to(root).as_posix(): p.read_bytes() for p in root.rglob("*") if p.is_file()}


def classified(root, classes=("dog", "unseen", "cat")):
    for name in ("cat/a.jpg", "cat/b.png", "dog/a.jpg"):
        write(root / name)
    return ap.datasets.folders(root, classes=classes)


def painted(root, count=20, **options):
    """Each image is black with one white rectangle, which is its object."""
    images, objects = [], []
    for at in range(count):
        left, top = 2 + at % 9, 2 + at % 5
        write(root / f"images/{at}.png", rectangle(left, top, left + 12, top + 9) * 255)
        images.append({"id": at, "file_name": f"{at}.png"})
        objects.append({"image_id": at, "category_id": 4, "bbox": [left, top, 12, 9]})
        ring = [left, top, left + 12, top, left + 12, top + 9, left, top + 9]
        objects[-1]["segmentation"] = [ring]
    document = {"images": images, "annotations": objects, "categories": [{"id": 4, "name": "a"}]}
    path = write(root / "all.json", json.dumps(document))
    return ap.datasets.coco(path, root / "images", **options)


def corners_of(data):
    aug = ap.Compose([ap.Decode(), ap.ConvertBoxes("xyxy")], data.targets)
    return np.concatenate([aug(sample)["objects"]["bbox"] for sample in data])


@pytest.mark.parametrize(
    "fields", [(), ("masks",), ("polygons",), ("masks", "polygons", "keypoints"), ("oriented",)]
)
def test_coco_comes_back_equal(tmp_path, fields):
    options = dict.fromkeys(fields, True)
    data = ap.datasets.coco(*write_coco(tmp_path / "in"), **options)
    for again in (data.write(tmp_path / "out", "coco"), load(tmp_path / "out", **options)):
        assert labels_of(again) == labels_of(data) and again.targets == data.targets
        assert (again.image_ids, again.category_ids) == ([7, 3, 90], [1, 18])
        assert again.keypoint_names == data.keypoint_names
        assert [each["image"] for each in again] == [each["image"] for each in data]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("shape", ["masks", "polygons"])
def test_pycocotools_reads_the_same_objects(tmp_path, shape):
    data = ap.datasets.coco(*write_coco(tmp_path / "in"), keypoints=True, **{shape: True})
    data.write(tmp_path / "out", "coco")
    ours, theirs = COCO(tmp_path / "out/annotations.json"), COCO(tmp_path / "in/train.json")
    assert sorted(ours.anns) == [1, 2, 3] and not ours.imgToAnns[3]
    for key in (7, 90):
        for own, given in zip(ours.imgToAnns[key], theirs.imgToAnns[key], strict=True):
            mask = theirs.annToMask(given)
            assert np.array_equal(ours.annToMask(own), mask) and own["area"] == mask.sum()
            assert own["keypoints"] == given.get("keypoints", [0] * 9)
            assert own["num_keypoints"] == 3 * ("keypoints" in given)
            for name in ("bbox", "category_id", "iscrowd"):
                assert own[name] == given.get(name, 0)


def test_coco_keeps_ids_and_labels_that_are_in_different_orders(tmp_path):
    data = ap.datasets.coco(*write_coco(tmp_path / "in"), classes=["dog", "new", "person"])
    data.write(tmp_path / "out", "coco")
    again = load(tmp_path / "out")
    assert labels_of(again) == labels_of(data) and again.category_ids == [18, 19, 1]


@pytest.mark.parametrize("points", ["0.5 0.25 2 0.1 0.5 1 0 0 0", "0.25 0.125 2 0.51 0.5 2 0 0 0"])
def test_keypoints_and_their_pairs_go_through_coco_and_back(tmp_path, points):
    """The first are whole numbers of pixels, which COCO's reader must not take for indices."""
    source = write_yolo(tmp_path / "in", "train: images/train\nnames: [a]\nkpt_shape: [3, 3]\n")
    write(tmp_path / "in/labels/train/a.txt", f"0 0.5 0.5 0.8 0.8 {points}\n")
    data = ap.datasets.yolo(source, keypoints=True, flip_pairs=[(0, 2)])
    given = data[0]["objects"]["keypoints"]
    data.write(tmp_path / "coco", "coco")
    middle = load(tmp_path / "coco", keypoints=True)
    assert np.allclose(middle[0]["objects"]["keypoints"], given * (30, 20, 1), atol=1e-3)
    back = middle.write(tmp_path / "yolo", "yolo")
    assert back.targets == data.targets and back.keypoint_names == middle.keypoint_names
    assert np.allclose(back[0]["objects"]["keypoints"], given, atol=1e-4)
    assert yaml.safe_load((tmp_path / "yolo/data.yaml").read_bytes())["flip_idx"] == [2, 1, 0]


def test_voc_and_yolo_come_back_equal(tmp_path):
    data = ap.datasets.voc(*write_voc(tmp_path / "a"), classes=["person", "unseen", "bête"])
    assert labels_of(data.write(tmp_path / "voc", "voc")) == labels_of(data)
    assert labels_of(load(tmp_path / "voc")) == labels_of(data)
    box = ElementTree.parse(tmp_path / "voc/Annotations/a.xml").find("object/bndbox")
    assert [each.text for each in box] == ["1", "1", "10", "8"]
    for polygons in (False, True):
        data = ap.datasets.yolo(write_yolo(tmp_path / "b"), polygons=polygons)
        assert labels_of(data.write(tmp_path / f"{polygons}", "yolo")) == labels_of(data)
    assert (tmp_path / "False/labels/train/a.txt").read_text().startswith("1 0.5 0.25 0.25 0.5\n")


def test_rotated_boxes_are_written_from_any_format(tmp_path):
    data = painted(tmp_path / "in", 2, oriented=True)
    plain = [ap.Rotate(40)]
    rotated = [*plain, ap.ConvertBoxes("rel_center_xywha", angle="ccw_degrees"), ap.PadBoxes(3)]
    coco = data.write(tmp_path / "coco", "coco", aug=ap.Compose(plain))
    yolo = data.write(tmp_path / "yolo", "yolo", aug=ap.Compose(rotated))
    for first, second in zip(coco, yolo, strict=True):
        assert np.allclose(
            first["objects"]["bbox"], second["objects"]["bbox"] * (30, 20), atol=1e-3
        )


def test_yolo_gets_no_coordinates_that_would_spoil_the_image(tmp_path):
    document = coco_document()
    boxes = [[20, 5, 60, 10], [40, 0, 5, 5], [1, 1, 4, 4]]
    document["annotations"] = [{"image_id": 7, "category_id": 1, "bbox": box} for box in boxes]
    for field in ("oriented", "crowds"):
        data = ap.datasets.coco(*write_coco(tmp_path / "in", document), **{field: True})
        found = corners_of(data.write(tmp_path / field, "yolo"))
        assert np.allclose(found, [[20, 5, 30, 15], [1, 1, 5, 5]], atol=1e-4)


@pytest.mark.parametrize("format", ["coco", "voc", "yolo"])
@pytest.mark.parametrize("mixes", [False, True])
def test_augmented_boxes_lie_on_their_objects(tmp_path, format, mixes):
    data = painted(tmp_path / "in").cached(tmp_path / "cache")
    steps = [ap.Mosaic((40, 60))] if mixes else [ap.RandomCrop((16, 24)), ap.HorizontalFlip()]
    written = data.write(tmp_path / "out", format, aug=ap.Compose(steps), copies=2)
    assert len(written) == 40 and len({each["image"] for each in written}) > 20
    for row in range(40):
        white = np.asarray(PIL.Image.open(written.paths[row]).convert("L")) > 127
        boxed = np.zeros_like(white)
        for left, top, right, bottom in np.rint(corners_of(written[[row]])).astype(int):
            boxed[top:bottom, left:right] = True
        assert (boxed != white).mean() <= 0.03 * mixes


def test_the_bytes_depend_on_the_seed_and_not_on_the_threads(tmp_path, monkeypatch):
    data = painted(tmp_path / "in", masks=True, polygons=True)
    aug = ap.Compose([ap.Decode(), ap.Rotate(20), ap.CopyPaste(), ap.MixUp()], data.targets)
    found = []
    for at, (threads, seed) in enumerate([(1, 3), (5, 3), (5, 4)]):
        monkeypatch.setattr(parallel, "thread_count", lambda count=threads: count)
        data.write(tmp_path / f"{at}", "coco", aug=aug, copies=2, seed=seed)
        found.append(files_in(tmp_path / f"{at}"))
    assert found[0] == found[1] != found[2]


def test_each_copy_of_a_photo_has_its_number_as_the_epoch(tmp_path):
    photo = np.dstack([rectangle(0, 0, 16, 16) * level for level in (200, 90, 0)])
    write(tmp_path / "in/a/1.jpg", photo)
    aug = ap.Switch("epoch", {0: ap.HorizontalFlip(p=1), 1: ap.VerticalFlip(p=1)})
    written = ap.datasets.folders(tmp_path / "in").write(
        tmp_path / "o", "folders", aug=aug, copies=2
    )
    for path, wanted in zip(written.paths, (photo[:, ::-1], photo[::-1]), strict=True):
        assert np.abs(ap.read_image(path).astype(int) - wanted).mean() < 6


def test_masks_keep_their_ids_their_names_and_their_fill(tmp_path):
    ids = rectangle(2, 2, 9, 9) * 2
    write(tmp_path / "in/images/a.png"), write(tmp_path / "in/masks/a.png", ids)
    data = load(tmp_path / "in", classes=["sky", "unseen", "car"], fill=300).remap({2: 1, 1: 2})
    aug = ap.Compose([ap.HorizontalFlip(p=1), ap.Pad(1)])
    data.write(tmp_path / "plain", "pairs"), data.write(tmp_path / "padded", "pairs", aug=aug)
    padded = np.pad(ids[:, ::-1].astype(int) // 2, 1, constant_values=300)
    for name, wanted in (("plain", ids // 2), ("padded", padded)):
        again = load(tmp_path / name)
        assert (again.classes, again.targets) == (data.classes, data.targets)
        assert np.array_equal(PIL.Image.open(again.mask_paths[0]), wanted)


def test_prepared_datasets_and_records_are_written(tmp_path):
    with tf.io.TFRecordWriter(str(tmp_path / "a.tfrecord")) as file:
        for label, format in enumerate(["JPEG", "PNG"]):
            example = tf.train.Example()
            own = example.features.feature
            own["image"].bytes_list.value.append(encode(noise(*SIZE, 3), format))
            own["label"].int64_list.value.append(label)
            file.write(example.SerializeToString())
    records = ap.datasets.tfrecords(tmp_path / "a.tfrecord", {0: "emu", 1: "cat"})
    data = (classified(tmp_path / "in") + records).remap({"dog": "wolf"})[::-1]
    written = data.cached(tmp_path / "cache").write(tmp_path / "out", "folders")
    assert labels_of(written) == labels_of(data) and load(tmp_path / "out").classes == data.classes
    assert [each["image"] for each in written] == [each["image"] for each in data]
    small = data.write(tmp_path / "small", "folders", aug=ap.Resize((8, 9)))
    formats = [PIL.Image.open(path).format for path in small.paths]
    assert formats == ["PNG", "JPEG", "JPEG", "PNG", "JPEG"]
    assert next(iter(small.batches(ap.Compose([ap.Decode()]), 5)))["image"].shape == (5, 8, 9, 3)


@pytest.mark.parametrize("format", ["coco", "voc", "yolo"])
@pytest.mark.parametrize(("orient", "ending"), [(True, "JPEG"), (False, "JPEG"), (False, "PNG")])
def test_labels_stay_with_the_pixels_of_a_rotated_photo(tmp_path, format, orient, ending):
    photo = write(tmp_path / f"images/a.{ending}", rotated_photo(ending))
    size = SIZE[::-1] if orient else SIZE
    write(tmp_path / "xml/a.xml", voc_file(voc_object("a", (2, 3, 9, 8)), size=size))
    data = ap.datasets.voc(tmp_path / "xml", tmp_path / "images", orient=orient)
    data.write(tmp_path / "out", format)
    again = load(tmp_path / "out")
    assert np.array_equal(ap.read_image(again.paths[0]), ap.read_image(photo, orient=orient))
    assert np.allclose(corners_of(again), [[1, 2, 9, 8]], atol=1e-4)
    assert (again[0]["image"] == photo.read_bytes()) == orient


@pytest.mark.parametrize("format", ["folders", "coco", "voc", "yolo"])
def test_names_stay_text_and_lose_nothing(tmp_path, format):
    classes = ["../../up", "..", "/abs", "Cat", "cat", "<a>&b", "no", "a: [b", "NUL", "é" * 200]
    files = ["x/A.jpg", "y/a.jpg", "y/a.png", "a-2.jpg", "a.jpg.png", "<&>.jpg", "con.jpg"]
    files += ["a b.jpg", ".hidden.jpg", "n" * 240 + ".jpg"]
    for at, name in enumerate(files):
        write(tmp_path / "in" / name, noise(*SIZE, 3, seed=at))
    head, box = ("", "") if format == "folders" else (",xmin,ymin,xmax,ymax", ",3,5,15,10")
    rows = [
        f"filename,class{head}",
        *(f"{f},{c}{box}" for f, c in zip(files, classes, strict=True)),
    ]
    table = write(tmp_path / "in/all.csv", "\n".join(rows))
    data = ap.datasets.csv(table, tmp_path / "in", classes=classes)
    written = data.write(out := tmp_path / "deep/out", format)
    assert [each["image"] for each in written] == [each["image"] for each in data]
    assert load(out).counts() == dict.fromkeys(classes, 1) and load(out).classes == classes
    assert len({name.casefold() for name in files_in(out)}) == len(files_in(out))
    assert files_in(out) == {k[9:]: v for k, v in files_in(tmp_path).items() if k[:3] != "in/"}


def test_what_cannot_be_held_is_refused_before_anything_is_written(tmp_path):
    paths = write_coco(tmp_path / "coco")
    coco, labeled = ap.datasets.coco, classified(tmp_path / "classes")
    crop = ap.Resize((8, 8))
    for data, format, options, message in [
        (coco(*paths), "yolo", {}, "cannot hold objects/iscrowd.*crowds=False"),
        (coco(*paths, crowds=False, masks=True), "yolo", {}, "masks.*polygons=True"),
        (coco(*paths, crowds=False, keypoints=True), "voc", {}, "cannot hold objects/keypoints"),
        (coco(*paths, crowds=False, oriented=True), "voc", {}, "cannot hold rotated boxes"),
        (coco(*paths, crowds=False, keypoints=True, polygons=True), "yolo", {}, "more than one"),
        (ap.datasets.voc(*write_voc(tmp_path / "voc")), "coco", {}, "objects/difficult"),
        (coco(*paths), "folders", {}, "cannot hold objects/bbox"),
        (labeled, "coco", {}, "needs objects/bbox"),
        (labeled, "tar", {}, "format must be one of"),
        (labeled, "folders", {"copies": 2}, "would be identical"),
        (labeled, "folders", {"aug": ap.Compose([crop, ap.MixUp(3)])}, "would be weights"),
        (labeled, "folders", {"aug": ap.Compose([crop, ap.Normalize()])}, "Leave Normalize"),
    ]:
        with pytest.raises(ValueError, match=message):
            data.write(tmp_path / "new/out", format, **options)
    assert not (tmp_path / "new").exists()
    with pytest.raises(FileExistsError, match="not empty: it holds cat, dog"):
        labeled.write(tmp_path / "classes", "folders")


@pytest.mark.parametrize("exists", [False, True])
def test_an_interrupted_run_leaves_nothing(tmp_path, monkeypatch, exists):
    data, out, copy = painted(tmp_path / "in"), tmp_path / "new/out", image_files.copy
    (out if exists else out.parent).mkdir(parents=True)

    def interrupted(table, name, row, stem):
        if row == 15:
            # This is also what a killed process would leave.
            with pytest.raises((ValueError, FileNotFoundError)):
                load(out)
            raise KeyboardInterrupt
        return copy(table, name, row, stem)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(image_files, "copy", interrupted)
        data.write(out, "yolo")
    assert list(out.parent.rglob("*")) == [out] * exists
    assert len(data.write(out, "yolo")) == 20


def test_some_of_the_classes_never_pass_for_a_dataset(tmp_path, monkeypatch):
    data, out, rename = classified(tmp_path / "in"), tmp_path / "out", Path.rename
    out.mkdir()

    def interrupted(path, to):
        if to.parent == out and len(list(out.glob("[!.]*"))) == 2:
            with pytest.raises(ValueError, match="was interrupted"):
                load(out)
            raise KeyboardInterrupt
        return rename(path, to)

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        data.write(out, "folders")
    assert list(out.iterdir()) == []
