import json
import sys
import unicodedata

import cv2
import numpy as np
import pytest
from pycocotools import mask as codec

import augpipe as ap
from augpipe.datasets.flip_pairs import pairs_by_name
from tests.datasets.disk import (
    SIZE,
    coco_document,
    labels_of,
    plain,
    rectangle,
    rotated_photo,
    runs_of,
    write,
    write_coco,
)
from tests.images import noise


def opened(root, change=None, **options):
    document = coco_document()
    if change:
        change(document)
    return ap.datasets.coco(*write_coco(root, document), **options)


def setting(part, row, **values):
    return lambda document: document[part][row].update(values)


def compressed(mask):
    return {"size": SIZE, "counts": codec.encode(np.asfortranarray(mask))["counts"].decode()}


def test_boxes_labels_and_ids(tmp_path):
    data = opened(tmp_path)
    assert (data.classes, data.category_ids) == (["person", "dog"], [1, 18])
    assert data.image_ids == [7, 3, 90] and data[[2, 0]].image_ids == [90, 7]
    assert [plain(sample)["objects"] for sample in data] == [
        {"bbox": [[2, 4, 12, 10], [14, 2, 28, 18]], "label": [0, 1], "iscrowd": [False, False]},
        {"bbox": [], "label": [], "iscrowd": []},
        {"bbox": [[10, 5, 18, 15]], "label": [1], "iscrowd": [True]},
    ]
    assert data[2]["image"] == (tmp_path / "images/sub/café.jpg").read_bytes()
    assert data[1]["objects"]["bbox"].shape == (0, 4)
    assert len(opened(tmp_path, crowds=False)[2]["objects"]["label"]) == 0


def test_polygons_and_plain_runs_become_masks(tmp_path):
    first, empty, crowd = (each["objects"]["masks"] for each in opened(tmp_path, masks=True))
    two_parts = rectangle(14, 2, 18, 6) | rectangle(22, 10, 28, 18)
    assert np.array_equal(first, [rectangle(2, 4, 12, 10), two_parts])
    assert empty.shape == (0, *SIZE)
    assert np.array_equal(crowd, [rectangle(10, 5, 18, 15)])


@pytest.mark.parametrize("threshold", [0, 3, 128, 250, 256])
def test_both_kinds_of_rle_give_back_any_mask(tmp_path, threshold):
    mask = (noise(*SIZE) < threshold).astype(np.uint8)
    for runs in (compressed(mask), {"size": SIZE, "counts": runs_of(mask)}):
        data = opened(tmp_path, setting("annotations", 0, segmentation=runs), masks=True)
        assert np.array_equal(data[2]["objects"]["masks"], [mask])


def test_an_outline_encloses_what_the_mask_covers(tmp_path):
    ring = rectangle(3, 3, 15, 15) - rectangle(6, 6, 9, 10) + rectangle(20, 1, 24, 5)
    change = setting("annotations", 0, segmentation=compressed(ring))
    for sample in opened(tmp_path, change, masks=True, polygons=True):
        objects = sample["objects"]
        for mask, polygon in zip(objects["masks"], objects["polygons"], strict=True):
            corners = polygon[(polygon != -1).any(axis=1)]
            inside = [
                [cv2.pointPolygonTest(corners, (x + 0.51, y + 0.503), False) > 0 for x in range(30)]
                for y in range(20)
            ]
            assert np.array_equal(inside, mask)
            assert cv2.contourArea(corners) == mask.sum()


@pytest.mark.parametrize(
    ("segmentation", "words"),
    [
        ({"size": SIZE, "counts": "52"}, "do not add up"),
        ([[0, 0, 1e9, 0, 5, 5]], "far outside"),
        ([[0, 0, float("nan"), 0, 5, 5]], "far outside"),
    ],
)
def test_a_mask_that_would_harm_its_decoder_is_refused(tmp_path, segmentation, words):
    data = opened(tmp_path, setting("annotations", 0, segmentation=segmentation), masks=True)
    with pytest.raises(ValueError, match=f"café.jpg: .*{words}"):
        data[2]


def test_all_masks_of_an_image_count_towards_the_limit(tmp_path, monkeypatch):
    data = opened(tmp_path, masks=True)
    monkeypatch.setattr(ap.limits, "decoded_pixels", 1000)
    assert data[2]["objects"]["masks"].any()
    with pytest.raises(ValueError, match="2 masks of 20x30 pixels is past the limit"):
        data[0]


def test_missing_boxes_and_sizes_are_measured(tmp_path):
    def strip(document):
        for entry in document["annotations"]:
            del entry["bbox"]
        for entry in document["images"]:
            del entry["height"], entry["width"]

    assert labels_of(opened(tmp_path, strip, masks=True)) == labels_of(opened(tmp_path, masks=True))


def test_keypoints_swap_sides_in_a_mirror(tmp_path):
    data = opened(tmp_path, keypoints=True)
    assert data[0]["objects"]["keypoints"][1].tolist() == [[0, 0, 0]] * 3
    out = ap.Compose([ap.Decode(), ap.HorizontalFlip(p=1)], data.targets)(data[0])
    assert out["objects"]["keypoints"][0].tolist() == [
        [22.5, 8.5, 2],
        [25.5, 6.5, 2],
        [20.5, 6.5, 1],
    ]


def test_categories_share_the_keypoints_of_one_name(tmp_path):
    def with_tails(document):
        document["categories"][0]["keypoints"] = ["tail", "nose"]
        document["annotations"][2]["keypoints"] = [1, 2, 2, 3, 4, 2]

    data = opened(tmp_path, with_tails, keypoints=True)
    assert data.keypoint_names == ["nose", "left_eye", "right_eye", "tail"]
    dog = data[0]["objects"]["keypoints"][1]
    assert dog.tolist() == [[3.5, 4.5, 2], [0, 0, 0], [0, 0, 0], [1.5, 2.5, 2]]


@pytest.mark.parametrize(
    "names",
    [
        "left_eye right_eye",
        "Left-Eye Right-Eye",
        "leftEye rightEye",
        "lefteye righteye",
        "L_Eye R_Eye",
        "LShoulder RShoulder",
        "eye.l eye.r",
        "lwrist rwrist",
        "tl tr",
        "rl_wheel rr_wheel",
        "left_eye_right_corner right_eye_left_corner",
    ],
)
def test_flip_pairs_come_from_names(names):
    left, right = names.split()
    assert pairs_by_name(["nose", right, "lip", "tail", "1", "左", left]) == [(1, 6)]


def test_ids_are_ordered_as_numbers_however_they_are_written(tmp_path):
    clean, text = labels_of(opened(tmp_path, masks=True)), json.dumps(coco_document())
    floats = json.loads(text, parse_int=float)
    assert labels_of(ap.datasets.coco(*write_coco(tmp_path, floats), masks=True)) == clean
    categories = [{"id": key, "name": f" {key}\u00a0th"} for key in ("10", "9")]
    data = opened(tmp_path, lambda each: each.update(categories=categories, annotations=[]))
    assert data.classes == ["9 th", "10 th"]


def test_a_file_from_another_system_reads_alike(tmp_path):
    clean = labels_of(opened(tmp_path))
    document = coco_document()
    names = (
        "C:\\work\\A.JPG",
        "images\\empty.png",
        unicodedata.normalize("NFD", "./sub\\café.jpg"),
    )
    for entry, name in zip(document["images"], names, strict=True):
        entry["file_name"] = name
    text = "\ufeff\n" + json.dumps(document, indent="\t", ensure_ascii=False)
    data = ap.datasets.coco(
        write(tmp_path / "w.json", text.replace("\n", "\r\n")), tmp_path / "images"
    )
    assert labels_of(data) == clean
    assert [s["image"] for s in data] == [s["image"] for s in opened(tmp_path)]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (setting("images", 1, file_name="gone.jpg"), r"lacks 1 image\(s\): gone.jpg \(id 3\)"),
        (setting("images", 1, file_name="val/a.jpg"), "lacks 1 image"),
        (setting("images", 1, file_name="/old/val/a.jpg"), "id 3: .* both lead to"),
        (setting("images", 1, id=7), "id 7: another image has the same id"),
        (setting("categories", 1, id=18), "another category has the same id"),
        (setting("annotations", 1, category_id=2), "id 2: no category has its category_id, 2"),
        (setting("annotations", 1, image_id="8"), "id 2: no image has its image_id, '8'"),
        (setting("annotations", 2, bbox=[1, 2, 3]), "id 3: its bbox must be four numbers"),
        (setting("annotations", 2, bbox=[1, 2, -3, 4]), "id 3: its bbox"),
        (setting("annotations", 2, bbox=[float("nan"), 2, 3, 4]), "id 3: its bbox"),
        (setting("annotations", 2, segmentation=[], bbox=[0] * 4), "id 3: its bbox is missing"),
        (lambda d: d.update(annotation=d.pop("annotations")), "but it has 'annotation'"),
        (lambda d: d["images"][0].update(boxes=d.pop("annotations")), "an image's 'boxes'"),
        (lambda d: [e.pop("segmentation") for e in d["annotations"]], "no object has a segm"),
        (lambda d: [e.update(bbox=[0.1, 0.2, 0.5, 0.5]) for e in d["annotations"]], "relative"),
        (lambda d: [e.update(bbox=[14, 2, 28, 18]) for e in d["annotations"]], "fit as corners"),
        (setting("annotations", 2, segmentation=[[1, 2, 3]]), "id 3: its segmentation must"),
        (setting("annotations", 0, segmentation={"size": [9, 9], "counts": [81]}), "id 1: its RLE"),
        (setting("annotations", 0, segmentation={"size": SIZE, "counts": [5]}), "do not add up"),
        (setting("annotations", 1, keypoints=[1, 2, 2]), "id 2: .* take 9 numbers, but it has 3"),
        (lambda document: document["annotations"][0].pop("image_id"), "it has no 'image_id'"),
        (lambda document: document["annotations"].append(5), "position 3 is not an object"),
        (lambda document: document.pop("images"), "a COCO file is a JSON object"),
    ],
)
def test_a_mistake_is_named_on_opening(tmp_path, change, words):
    with pytest.raises(ValueError, match=f"train.json: .*{words}"):
        opened(tmp_path, change, masks=True, keypoints=True)


def test_the_extra_is_named_when_it_is_missing(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pycocotools", None)
    assert len(opened(tmp_path)) == 3
    with pytest.raises(ImportError, match=r"augpipe\[coco\]"):
        opened(tmp_path, masks=True)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_labels_for_the_stored_pixels_of_a_rotated_photo_are_noticed(tmp_path, format):
    arguments = write_coco(tmp_path)
    write(tmp_path / "images/a.jpg", rotated_photo(format))
    with pytest.raises(ValueError, match="a.jpg .*EXIF orientation. Pass orient=False"):
        ap.datasets.coco(*arguments)
    data = ap.datasets.coco(*arguments, masks=True, orient=False)
    assert ap.Compose([ap.Decode(orient=False)], data.targets)(data[0])["image"].shape[:2] == SIZE
    with pytest.raises(ValueError, match=r"Write Decode\(orient=False\)"):
        data.dataset.map(ap.Compose([ap.Decode()], data.targets))

    document = coco_document()
    document["images"][0].update(height=SIZE[1], width=SIZE[0])
    write(arguments[0], json.dumps(document))
    data = ap.datasets.coco(*arguments)
    with pytest.raises(ValueError, match=r"Write Decode\(orient=True\)"):
        ap.Compose([ap.Decode(orient=False)], data.targets)(data[0])
    with pytest.raises(ValueError, match="Leave out orient=False"):
        ap.datasets.coco(*arguments, orient=False)


def test_a_resized_image_is_refused_and_a_damaged_one_is_left_to_decode(tmp_path):
    arguments = write_coco(tmp_path)
    write(tmp_path / "images/empty.png", b"")
    assert ap.datasets.coco(*arguments)[1]["image"] == b""
    write(tmp_path / "images/a.jpg", noise(10, 15, 3))
    with pytest.raises(ValueError, match=r"a.jpg \(10x15, labeled as 20x30\)"):
        ap.datasets.coco(*arguments)


def rasterized(data, *transforms):
    return ap.Compose([ap.Decode(), *transforms, ap.Rasterize()], data.targets)(data[0])["objects"]


def alone(**values):
    """A change that leaves one object, in the first image."""
    entry = {"id": 1, "image_id": 7, "category_id": 1} | values
    return lambda document: document.update(annotations=[entry])


@pytest.mark.parametrize("second", [[8, 2, 18, 2, 18, 12, 8, 12], [8, 2, 8, 12, 18, 12, 18, 2]])
def test_overlapping_parts_are_painted_as_pycocotools_paints_them(tmp_path, second):
    parts = [[2, 2, 12, 2, 12, 12, 2, 12], second]
    expected = codec.decode(codec.merge(codec.frPyObjects(parts, *SIZE)))
    data = opened(tmp_path, alone(segmentation=parts), polygons=True)
    assert expected.sum() == 160
    assert np.array_equal(rasterized(data)["polygons"], [expected])


@pytest.mark.parametrize("option", ["masks", "polygons"])
def test_a_box_is_that_of_what_a_crop_leaves(tmp_path, option):
    letter = [[2, 2, 6, 2, 6, 14, 20, 14, 20, 18, 2, 18]]
    data = opened(tmp_path, alone(bbox=[2, 2, 18, 16], segmentation=letter), **{option: True})
    aug = ap.Compose([ap.Decode(), ap.Crop(left=10, top=0, width=20, height=20)], data.targets)
    assert next(iter(data.dataset.map(aug)))["objects"]["bbox"].numpy().tolist() == [
        [0, 14, 10, 18]
    ]


@pytest.mark.parametrize(
    "values",
    [
        {"segmentation": [[2, 4], [12, 4], [12, 10], [2, 10]]},
        {"segmentation": [[[2, 4], [12, 4], [12, 10], [2, 10]]]},
        {"segmentation": [2, 4, 12, 4, 12, 10, 2, 10]},
        {"segmentation": []},
        {"segmentation": [[]]},
        {"segmentation": None},
        {"bbox": [0, 0, 0, 0]},
        {"bbox": [2, 4, 12, 10], "bbox_mode": 0},
    ],
)
def test_each_way_to_write_an_object_gives_it(tmp_path, values):
    data = opened(tmp_path, setting("annotations", 1, **values), masks=True, polygons=True)
    assert labels_of(data) == labels_of(opened(tmp_path, masks=True, polygons=True))


def test_numbers_may_be_text(tmp_path):
    options = {"masks": True, "polygons": True, "keypoints": True}
    clean = labels_of(opened(tmp_path, **options))
    texts = json.loads(json.dumps(coco_document()), parse_int=str)
    for document in (texts, coco_document() | {"annotations": texts["annotations"]}):
        assert labels_of(ap.datasets.coco(*write_coco(tmp_path, document), **options)) == clean


def test_a_list_of_test_images_has_no_objects(tmp_path):
    assert len(opened(tmp_path, lambda document: document.pop("annotations"))) == 3


def test_a_whole_keypoint_stays_on_its_pixel_and_a_fraction_is_kept(tmp_path):
    data = opened(tmp_path, alone(bbox=[0, 0, 9, 9], keypoints=[7, 8, 2] + [0] * 6), keypoints=True)
    before = ap.Compose([ap.Decode()], data.targets)(data[0])["image"]
    out = ap.Compose([ap.Decode(), ap.HorizontalFlip(p=1)], data.targets)(data[0])
    x, y, _ = out["objects"]["keypoints"][0, 0].astype(int)
    assert np.array_equal(out["image"][y, x], before[8, 7])
    change = alone(bbox=[0, 0, 9, 9], keypoints=[7, 8.25, 2] + [0] * 6)
    points = opened(tmp_path, change, keypoints=True)[0]["objects"]["keypoints"]
    assert points.tolist() == [[[7, 8.25, 2], [0, 0, 0], [0, 0, 0]]]


@pytest.mark.parametrize("names", [None, ["a", "b", "c"], ["left_ear", "left_eye", "right_eye"]])
def test_keypoints_whose_names_do_not_give_the_pairs_cannot_be_mirrored(tmp_path, names):
    def mirrored(**options):
        change = setting("categories", 1, keypoints=names)
        data = opened(tmp_path, change, keypoints=True, **options)
        aug = ap.Compose([ap.Decode(), ap.HorizontalFlip(p=1)], data.targets)
        return aug(data[0])["objects"]["keypoints"][0, :, 0].tolist()

    with pytest.raises(ValueError, match="flip_pairs"):
        mirrored()
    assert mirrored(flip_pairs=()) == [22.5, 20.5, 25.5]
    assert mirrored(flip_pairs=[(1, 2)]) == [22.5, 25.5, 20.5]
    with pytest.raises(ValueError, match="names row 3, but the keypoints are 0 to 2"):
        mirrored(flip_pairs=[(1, 3)])


def test_a_rectangle_that_cvat_rotated_gives_the_box_around_it(tmp_path):
    rotated = setting("annotations", 0, bbox=[4, 6, 10, 4], attributes={"rotation": 90.0})

    def boxes(**more):
        def change(document):
            rotated(document)
            document["annotations"] = [document["annotations"][0] | more]

        return np.concatenate([sample["objects"]["bbox"] for sample in opened(tmp_path, change)])

    np.testing.assert_allclose(boxes(segmentation=[]), [[7, 3, 11, 13]], atol=1e-5)
    assert boxes(segmentation=[[4, 6, 14, 6, 14, 10]]).tolist() == [[4, 6, 14, 10]]
