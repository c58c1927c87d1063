"""A format that no reader takes is refused by name."""

from pathlib import Path

import pytest

import augpipe as ap
from tests.datasets.disk import write

READERS = {
    "coco": lambda place: ap.datasets.coco(place, "."),
    "voc": lambda place: ap.datasets.voc(place, "."),
    "yolo": ap.datasets.yolo,
    "folders": ap.datasets.folders,
    "pairs": lambda place: ap.datasets.pairs(place, place),
}
FILES = {
    "CVAT": ("annotations.xml", "<annotations><version>1.1</version><image/></annotations>"),
    "Label Studio": ("export.json", '[{"id": 1, "annotations": [{"result": []}], "data": {}}]'),
    "CreateML": ("all.json", '[{"image": "1.jpg", "annotations": [{"coordinates": {"x": 1}}]}]'),
    "LabelMe": ("1.json", '{"shapes": [], "imagePath": "1.jpg"}'),
    "TFRecord": ("train.tfrecord-00000-of-00001", b"\xff\x01\0\0"),
    "DOTA": ("labelTxt/1.txt", "1 2 9 2 9 8 1 8 plane 0"),
    "DICOM": ("lung/1.dcm", bytes(128) + b"DICM"),
    "NIfTI": ("lung/1.nii.gz", b"\x1f\x8b"),
}


@pytest.mark.parametrize("reader", READERS.values(), ids=READERS)
def test_each_reader_names_the_format_of_a_file_or_a_folder(tmp_path, reader):
    for number, (format, (name, content)) in enumerate(FILES.items()):
        file = write(tmp_path / str(number) / name, content)
        for place in (file, tmp_path / str(number)):
            with pytest.raises(ValueError, match=f"{file.name} is .*{format}.*(not read|Open)"):
                reader(place)


@pytest.mark.parametrize("reader", READERS.values(), ids=READERS)
@pytest.mark.parametrize("address", ["gs://bucket/train", Path("s3://bucket/train")])
def test_a_remote_address_is_named(reader, address):
    with pytest.raises(ValueError, match="://bucket/train is a remote address"):
        reader(address)


def test_a_scan_among_images_is_not_passed_over_unless_it_was_converted(tmp_path):
    for name in ("lung/1.png", "lung/1.dcm", "liver/1.png"):
        write(tmp_path / name, "")
    assert len(ap.datasets.folders(tmp_path)) == 2
    write(tmp_path / "liver/2.dcm", "")
    with pytest.raises(ValueError, match="2.dcm is a DICOM file"):
        ap.datasets.folders(tmp_path)
