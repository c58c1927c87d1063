"""TensorFlow writes the files."""

import numpy as np
import pytest
import tensorflow as tf

import augpipe as ap
from tests.datasets.disk import SIZE, labels_of, rotated_photo, write
from tests.images import encode, noise

IMAGES = [encode(noise(*SIZE, 3, seed=seed)) for seed in range(3)]
LABEL_MAP = """# Pets {
item { name: "/m/1" id: 7 display_name: 'b\\303\\252te' keypoints { id: 0 label: "nose" } }
item {
  id: 2
  name: 'cat'
}"""


def feature(values):
    if values and isinstance(values[0], float):
        return tf.train.Feature(float_list={"value": values})
    if values and isinstance(values[0], bytes):
        return tf.train.Feature(bytes_list={"value": values})
    return tf.train.Feature(int64_list={"value": values})


def write_records(path, *records, compression=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tf.io.TFRecordWriter(str(path), compression) as writer:
        for record in records:
            features = {"feature": {key: feature(each) for key, each in record.items()}}
            writer.write(tf.train.Example(features=features).SerializeToString())
    return path


def detection(image, *objects):
    columns = list(zip(*objects, strict=True)) or [()] * 5
    keys = ["class/label", "bbox/xmin", "bbox/ymin", "bbox/xmax", "bbox/ymax"]
    found = {f"image/object/{key}": list(each) for key, each in zip(keys, columns, strict=True)}
    return found | {"image/encoded": [IMAGES[image]]}


def test_the_object_detection_api(tmp_path):
    first = detection(0, (7, 0.25, 0.0, 0.5, 0.75), (2, 0.0, 0.5, 1.0, 1.0))
    write_records(tmp_path / "train.record-00000-of-00002", first, detection(1))
    write_records(tmp_path / "train.record-00001-of-00002", detection(2, (2, 0.0, 0.0, 1.0, 1.0)))
    data = ap.datasets.tfrecords(tmp_path / "train.*", write(tmp_path / "map.pbtxt", LABEL_MAP))
    boxes = {"bbox": [[0.25, 0, 0.5, 0.75], [0, 0.5, 1, 1]], "label": [1, 0]}
    assert labels_of(data[:1]) == (["cat", "bête"], [{"objects": boxes}])
    decode = ap.Compose([ap.Decode()], data.targets)
    images = [each["image"] for each in data[[2, 0, 1]].dataset.map(decode).as_numpy_iterator()]
    assert np.array_equal(images, [noise(*SIZE, 3, seed=seed) for seed in (2, 0, 1)])
    for each in (data, data.cached(tmp_path / "cache")):
        (batch,) = each[[2, 0, 1]].batches(decode, 3)
        assert np.array_equal(batch["image"], images)
    assert data.paths[1].endswith("00000-of-00002#1")


def test_imagenet_has_the_labels_of_all_splits(tmp_path):
    def record(label, text):
        keys = {"image/class/label": [label], "image/class/text": [text]}
        return keys | {"image/encoded": [IMAGES[0]], "image/object/bbox/xmin": [0.5]}

    write_records(tmp_path / "train-00000-of-01024", record(1, b"crane"), record(300, b"crane"))
    write_records(tmp_path / "validation-00000-of-00128", record(300, b"crane"))
    data = ap.datasets.load(tmp_path, "val")
    assert labels_of(data) == (["crane", "crane (300)"], [{"label": 1}])


def test_tfds(tmp_path):
    file = write_records(tmp_path / "a/pets-train.tfrecord", {"image": IMAGES[:1], "label": [2]})
    assert labels_of(ap.datasets.tfrecords(file)) == (["0", "1", "2"], [{"label": 2}])
    write(tmp_path / "a/label.labels.txt", "x\ny\nz\n")
    assert ap.datasets.load(file.parent).counts() == {"x": 0, "y": 0, "z": 1}
    boxes = {"image": IMAGES[:1], "objects/label": [0], "objects/bbox": [0.0, 0.25, 0.5, 1.0]}
    data = ap.datasets.tfrecords(write_records(tmp_path / "b/voc.tfrecord", boxes))
    assert data[0]["objects"]["bbox"].tolist() == [[0.25, 0, 1, 0.5]]


@pytest.mark.parametrize("key", ["image/object/mask", "image/object/keypoint/x", "faces/bbox"])
def test_labels_that_are_not_read_are_named(tmp_path, key):
    good = detection(0, (1, 0.0, 0.0, 1.0, 1.0))
    with pytest.warns(ap.AugpipeWarning, match=key):
        ap.datasets.tfrecords(write_records(tmp_path / "a.record", good, good | {key: [0.5]}))


def test_boxes_are_for_the_stored_pixels_unless_the_size_is_upright(tmp_path):
    stored = detection(0, (1, 0.0, 0.0, 0.5, 1.0)) | {"image/encoded": [rotated_photo()]}
    upright = stored | {"image/height": [SIZE[1]], "image/width": [SIZE[0]]}
    for record, orient in (stored, False), (upright, True):
        data = ap.datasets.tfrecords(write_records(tmp_path / "a.record", record))
        with pytest.raises(ValueError, match=f"orient={orient}"):
            ap.Compose([ap.Decode(orient=not orient)], data.targets)(data[0])
    with pytest.raises(ValueError, match="record 1 are for the photo"):
        ap.datasets.tfrecords(write_records(tmp_path / "a.record", stored, upright))


def test_a_list_of_names_may_start_with_the_background(tmp_path):
    file = write_records(tmp_path / "a.record", {"image": IMAGES[:1], "image/class/label": [1]})
    for names in ["tench"], ["background", "tench"], write(tmp_path / "names", "dummy\ntench\n"):
        data = ap.datasets.tfrecords(file, names)
        assert data.classes[data[0]["label"]] == "tench"


def test_mistakes_name_the_record(tmp_path):
    good, file = detection(0, (1, 0.0, 0.0, 1.0, 1.0)), tmp_path / "a.record"
    whole = write_records(file, good, good).read_bytes()
    for content, words in [
        (whole[:-9], "record 1: the file is cut short"),
        (whole[:-9] + bytes([whole[-9] ^ 1]) + whole[-8:], "record 1: it is damaged"),
        (write_records(file, good, compression="GZIP").read_bytes(), "is compressed"),
        ([good, detection(0, (1, 2.0, 3.0, 9.0, 9.0))], "record 1: its box .* fractions"),
        ([good, detection(0, (5, 0.0, 0.0, 1.0, 1.0))], "record 1: the label map has no class 5"),
        ([good | {"image/object/class/text": [b"dog"]}], "record 0: the id 1 is 'dog' here"),
        ([{"pixels": [1]}], "record 0: it needs one image.*pixels"),
    ]:
        write(file, content) if isinstance(content, bytes) else write_records(file, *content)
        with pytest.raises(ValueError, match=f"a.record.*{words}"):
            ap.datasets.tfrecords(file, {1: "cat", 2: "dog"})
