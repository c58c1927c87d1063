import pytest

import augpipe as ap
from tests.datasets.disk import labels_of, write

BOXES = "filename,width,height,class,xmin,ymin,xmax,ymax\na.jpg,30,20,dog,1.5,2,10,12\n"
BOXES += "b.png,30,20,,,,,\na.jpg,30,20,bête,3,4,20.25,19\n"


@pytest.fixture
def read(tmp_path):
    for name in ("a.jpg", "b.png", "c.jpg"):
        write(tmp_path / "images" / name)

    def run(text, name="labels.csv", **options):
        return ap.datasets.csv(write(tmp_path / name, text), tmp_path / "images", **options)

    return run


@pytest.mark.parametrize(
    "text",
    [
        BOXES,
        "\ufeff" + BOXES.replace("\n", "\r\n"),
        BOXES.replace(",", ";").replace("1.5", "1,5").replace("20.25", "20,25"),
        BOXES.replace("1.5", '"1,5"').replace("20.25", '"20,25"'),
        "sep=;\n" + BOXES.replace(",", ";"),
        "My boxes, 2024,,,,,,\n,,,,,,,\n" + BOXES + ",,,,,,,\n",
        BOXES.replace(",", "\t").replace("xmin", "X Min"),
        "Class,x,y,w,h,image_id\ndog,1.5,2,8.5,10,a\n,,,,,b\nbête,3,4,17.25,15,a\n",
    ],
)
def test_boxes_read_alike_however_they_were_saved(read, text):
    assert labels_of(read(text)) == (
        ["bête", "dog"],
        [
            {"objects": {"bbox": [[1.5, 2, 10, 12], [3, 4, 20.25, 19]], "label": [1, 0]}},
            {"objects": {"bbox": [], "label": []}},
        ],
    )


@pytest.mark.parametrize(
    "header", ["", "file,label\n", "Datei,Klasse\n", "Title\n\nimage name,category\n"]
)
def test_a_class_for_each_file(read, header):
    data = read(header + "a.jpg,10\nb.png,9\nc.jpg,10.0\n")
    assert labels_of(data) == (["9", "10"], [{"label": 1}, {"label": 0}, {"label": 1}])


def test_columns_of_0_and_1(read):
    data = read(
        "filename, top, sea, car, Notes\na.jpg, 1.000e+00, 0, 1, dark\nb.png, FALSE, TRUE, 0\n"
    )
    assert labels_of(data) == (["top", "sea", "car"], [{"label": [1, 0, 1]}, {"label": [0, 1, 0]}])
    assert data.counts() == {"top": 1, "sea": 1, "car": 1}
    data = read("photo,breed,age\na.jpg,pug,3\n", columns={"label": "breed"})
    assert data.classes == ["pug"]


def test_splits_agree_on_labels(read):
    read("file,class\na.jpg,ant\nb.png,bee\n", "train.csv")
    assert labels_of(read("file,class\nc.jpg,bee\n", "val.csv")) == (["ant", "bee"], [{"label": 1}])
    data = read("file,class,split\na.jpg,ant,train\nb.png,bee,valid\n", split="val")
    assert labels_of(data) == (["ant", "bee"], [{"label": 1}])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (BOXES.replace("b.png", "gone.png"), "line 3: the image 'gone.png' is not in"),
        (BOXES.replace("20.25", "wide"), "line 4: expected a number"),
        (BOXES.replace("20.25", "2"), "line 4: the box .* ends before it starts"),
        (BOXES.replace("1.5", "1,5"), "line 2: the row does not fit"),
        (
            BOXES.replace(",", ";").replace("1.5", "1").replace("20.25", "1.025"),
            "line 4.*thousands",
        ),
        (BOXES.replace("dog", ""), "line 2: the row has no class"),
        (BOXES.replace("30,20", "60,40"), "labeled as 40x60"),
        (BOXES.encode("cp1252"), "Save it as UTF-8"),
        (BOXES.encode("utf-16"), "Save it as UTF-8"),
        ("file,class\na.jpg,cat\na.jpg,dog\n", "line 3: line 2 gives"),
        ("file,class\na.jpg,cat\nb.png,Cat\n", "line 3: the class 'Cat' is spelled 'cat'"),
        ("file,class,bbox\na.jpg,cat,1 2 3 4\n", "bbox make no box"),
        ("file,breed,age\na.jpg,pug,3\n", "line 2: 'breed' must be 0 or 1.*columns="),
        ("a,cat\nb,dog\n", "no header"),
    ],
)
def test_mistakes_are_named(read, text, words):
    with pytest.raises(ValueError, match=f"labels.csv.*{words}"):
        read(text)
