from pathlib import Path

import pytest

import augpipe as ap
from tests.datasets.disk import (
    labels_of,
    plain,
    rotated_photo,
    voc_file,
    voc_object,
    write,
    write_voc,
)

CAT = voc_object("cat", (1, 1, 4, 4))


@pytest.fixture
def folders(tmp_path):
    return write_voc(tmp_path)


def test_corners_count_from_one_and_parts_are_no_objects(folders):
    data = ap.datasets.voc(*folders)
    assert data.classes == ["bête", "person"]
    assert [plain(sample)["objects"] for sample in data] == [
        {"bbox": [[0, 0, 10, 8], [2.5, 1.25, 20.5, 19]], "label": [1, 0], "difficult": [0, 1]},
        {"bbox": [], "label": [], "difficult": []},
    ]
    easy = ap.datasets.voc(*folders, difficult=False, origin=0)
    assert easy[0]["objects"]["bbox"].tolist() == [[1, 1, 10, 8]]
    assert easy.classes == data.classes


def test_a_corner_at_zero_is_the_edge(folders):
    write(folders[0] / "b.xml", voc_file(voc_object("cat", (0, 0, 4, 4)), size=(0, 0)))
    assert ap.datasets.voc(*folders)[1]["objects"]["bbox"].tolist() == [[0, 0, 4, 4]]


def test_splits_number_the_classes_alike(folders, tmp_path):
    write(folders[0] / "b.xml", voc_file(CAT))
    data = ap.datasets.voc(*folders, split=write(tmp_path / "val.txt", "\ufeff\r\nb \r\n"))
    assert data.classes == ["bête", "cat", "person"]
    assert [plain(sample)["objects"]["label"] for sample in data] == [[1]]
    assert ap.datasets.voc(*folders, split=["b.PNG"], classes=["cat"])[0]["objects"]["label"] == 0
    with pytest.raises(ValueError, match="val.txt, line 2: .* has no file 'c.xml'"):
        ap.datasets.voc(*folders, split=write(tmp_path / "val.txt", "a\nc\n"))
    with pytest.raises(ValueError, match="a.xml: object 1: the class 'person' is not in classes"):
        ap.datasets.voc(*folders, classes=["cat"])


def test_a_file_from_another_system_reads_alike(folders):
    clean, file = labels_of(ap.datasets.voc(*folders)), folders[0] / "a.xml"
    text = file.read_text("utf-8").replace("a.jpg", "D:\\photos\\a.jpg").replace("\n", "\r\n")
    text = text.replace("<name>", "<name>\r\n\t").replace("</xmin>", " </xmin>")
    write(folders[0] / "._a.xml", b"\0\5")
    for encoding, start in (("utf-8", "\ufeff"), ("utf-8", "\n"), ("utf-16", ""), ("cp1252", "")):
        write(file, (start + text.replace("utf-8", encoding)).encode(encoding))
        assert labels_of(ap.datasets.voc(*folders)) == clean


def test_an_image_is_found_by_either_name(folders):
    write(folders[0] / "b.xml", voc_file(filename="before it was renamed.jpg"))
    write(folders[0] / "c.xml", voc_file(filename="other.jpg"))
    write(folders[1] / "other.jpg")
    names = [Path(path).name for path in ap.datasets.voc(*folders).paths]
    assert names == ["a.jpg", "b.PNG", "other.jpg"]


def test_images_without_a_file_are_not_dropped_in_silence(folders):
    write(folders[1] / "unlabeled.jpg")
    with pytest.raises(ValueError, match="no file for 1 image.*unlabeled.jpg.*split="):
        ap.datasets.voc(*folders)
    assert len(ap.datasets.voc(*folders, split=["a", "b"])) == 2


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("c", voc_file(filename="c.jpg"), "no image of the same name, nor one named 'c.jpg'"),
        ("b", voc_file(filename="a.jpg"), "named after .*b.PNG, but its <filename> is .*a.jpg"),
        ("b", voc_file(CAT, CAT.replace("<ymax>4</ymax>", "")), "object 2: <ymax> must be"),
        ("b", voc_file(voc_object("cat", ("1,5", 1, 4, 4))), "got '1,5'"),
        ("b", voc_file(voc_object("cat", (9, 1, 4, 4))), "ends before it starts"),
        ("b", voc_file(voc_object("", (1, 1, 4, 4))), "has no <name>"),
        ("b", voc_file(f"<objects>{CAT}</objects>"), "must be directly in"),
        ("b", voc_file("<object>"), "line 4"),
        ("b", voc_file(voc_object("cat", (0.1, 0.2, 0.5, 0.9))), "looks relative"),
        ("b", voc_file(CAT.replace("object", "item")), "its <item> holds a box"),
        ("b", voc_file(voc_object("cat", (1, 1, 4, 4), "<name>dog</name>")), "more than one"),
        ("b", "<annotations/>", "holds <annotations>"),
    ],
)
def test_a_mistake_is_named_on_opening(folders, name, text, words):
    write(folders[0] / f"{name}.xml", text)
    with pytest.raises(ValueError, match=f"{name}.xml: .*{words}"):
        ap.datasets.voc(*folders)


def test_labels_for_the_stored_pixels_of_a_rotated_photo_are_noticed(folders):
    write(folders[1] / "a.jpg", rotated_photo())
    with pytest.raises(ValueError, match="a.jpg .*orient=False"):
        ap.datasets.voc(*folders)
    assert len(ap.datasets.voc(*folders, orient=False)) == 2


SECOND = "<bndbox><xmin>6</xmin><ymin>6</ymin><xmax>9</xmax><ymax>9</ymax></bndbox>"
ROTATED = "<robndbox><cx>9</cx><cy>8</cy><w>10</w><h>4</h><angle>1.5707963</angle></robndbox>"


@pytest.mark.parametrize(
    ("text", "boxes"),
    [
        (voc_file(voc_object("cat", (1, 1, 4, 4), SECOND)), [[5, 5, 9, 9], [0, 0, 4, 4]]),
        (f"<Annotation>{CAT.title()}</Annotation>", [[0, 0, 4, 4]]),
        (f'<annotation xmlns="urn:voc">{CAT}</annotation>', [[0, 0, 4, 4]]),
        (voc_file(f"<object><name>cat</name>{ROTATED}</object>"), [[7, 3, 11, 13]]),
    ],
)
def test_every_box_is_an_object(folders, text, boxes):
    write(folders[0] / "b.xml", text)
    assert ap.datasets.voc(*folders)[1]["objects"]["bbox"].round(4).tolist() == boxes


def test_another_size_than_the_image_has_is_refused(folders):
    write(folders[0] / "b.xml", voc_file(CAT, size=(40, 60)))
    with pytest.raises(ValueError, match=r"b.PNG \(20x30, labeled as 40x60\)"):
        ap.datasets.voc(*folders)


def test_a_rectangle_that_cvat_rotated_gives_the_box_around_it(folders):
    rotation = (
        "<attributes><attribute><name>rotation</name><value>270.0</value></attribute></attributes>"
    )
    write(folders[0] / "b.xml", voc_file(voc_object("cat", (4, 6, 14, 10), rotation)))
    (box,) = ap.datasets.voc(*folders, origin=0)[1]["objects"]["bbox"].tolist()
    assert box == pytest.approx([7, 3, 11, 13])
