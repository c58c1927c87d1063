"""A bad file is named in the first line of its error, or skipped with a warning."""

import io
import warnings

import cv2
import numpy as np
import PIL.Image
import pytest
import tensorflow as tf

import augpipe as ap
from tests.images import noise

FILES = [cv2.imencode(".jpg", noise(40 + row, 48, 3))[1].tobytes() for row in range(6)]
PATHS = [f"photos/{row}.jpg" for row in range(6)]
DAMAGE = {"header": lambda data: b"not an image", "cut": lambda data: data[: len(data) // 2]}


def dataset(bad, damage=DAMAGE["cut"]):
    files = [damage(data) if row in bad else data for row, data in enumerate(FILES)]
    boxes = tf.ragged.constant([[[1.0, 2, 9, 9]] * row for row in range(6)], ragged_rank=1)
    extra = {"tags": tf.ragged.range(tf.range(6)), "id": np.arange(6)}
    sample = {"image": files, "label": np.arange(6), "path": PATHS, "boxes": boxes, "more": extra}
    return tf.data.Dataset.from_tensor_slices(sample)


def pipeline(errors, *more):
    targets = {"image": ap.Image(), "boxes": ap.Boxes("xyxy"), "more": ap.Keep()}
    return ap.Compose([ap.Decode(errors=errors), ap.Resize(16), ap.Brightness(0.3), *more], targets)


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("more", [[], [ap.MixUp(6)]])
def test_the_first_line_names_the_cause_the_row_and_the_file(damage, more):
    with pytest.raises(tf.errors.InvalidArgumentError) as caught:
        list(dataset([4], DAMAGE[damage]).batch(3).map(pipeline("raise", *more)))
    lines = caught.value.message.splitlines()
    assert "Decode on sample['image']: " in lines[0]
    assert lines[0].endswith("This is row 1 of the batch, the file 'photos/4.jpg'.")
    assert len(lines) < 25


def test_a_single_sample_and_a_call_on_arrays_name_the_file_too():
    with pytest.raises(tf.errors.InvalidArgumentError, match="This is the file 'photos/2.jpg'"):
        list(dataset([2]).map(pipeline("raise")))
    crop = ap.Compose([ap.Decode(), ap.RandomCrop(41)])
    with pytest.raises(ValueError, match="row 5 of the batch, the file 'photos/0.jpg'"):
        crop(image=FILES[::-1], file_name=PATHS[::-1])


@pytest.mark.parametrize("batched", [False, True])
def test_a_bad_mask_is_named_and_not_its_image(batched):
    masks = [cv2.imencode(".png", noise(40, 48))[1].tobytes(), b"not a mask"]
    sample = {"image": FILES[:1] * 2, "mask": masks, "path": PATHS[:2]}
    aug = ap.Compose([ap.Decode()], {"image": ap.Image(), "mask": ap.Mask()})
    named = {**sample, "mask_path": ["masks/0.png", "masks/1.png"]}
    bad_image = {**named, "image": [FILES[0], b""], "mask": masks[:1] * 2}
    for each, message in [
        (named, r"sample\['mask'\].*the file 'masks/1.png'"),
        (sample, "the sample whose image is 'photos/1.jpg'"),
        (bad_image, "the file 'photos/1.jpg'"),
    ]:
        data = tf.data.Dataset.from_tensor_slices(each)
        with pytest.raises(tf.errors.InvalidArgumentError, match=message):
            list((data.batch(2) if batched else data).map(aug))
        with pytest.raises(ValueError, match=message):
            aug(each if batched else {key: value[1] for key, value in each.items()})


def test_a_bad_mask_of_a_dataset_is_named(tmp_path):
    for name, data in {"images/cat.jpg": FILES[0], "masks/cat.png": FILES[0]}.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_bytes(data)
    data = ap.datasets.pairs(tmp_path / "images", tmp_path / "masks")
    aug, message = ap.Compose([ap.Decode()], data.targets), r"as JPEG.*the file '.*masks/cat.png'"
    for dataset in (data.dataset, data.dataset.batch(1)):
        with pytest.raises(tf.errors.InvalidArgumentError, match=message):
            list(dataset.map(aug))
    with pytest.raises(ValueError, match=message):
        aug(data[0])


def test_an_error_in_a_users_code_keeps_its_traceback():
    def faulty(image, rng):
        raise ValueError("mine")

    with pytest.raises(tf.errors.InvalidArgumentError, match="in faulty"):
        list(tf.data.Dataset.from_tensors(noise(4, 4, 3)).map(ap.Lambda(faulty)))


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_batch_loses_its_bad_rows_in_every_field(damage):
    aug, good = pipeline("skip"), [0, 2, 3, 5]
    data = dataset([1, 4], DAMAGE[damage]).batch(6, True).map(lambda batch: aug(batch, seed=7))
    assert data.element_spec["image"].shape == (None, 16, 16, 3)
    with pytest.warns(ap.AugpipeWarning) as warned:
        out = next(iter(data))
    assert ["photos/1.jpg" in str(each.message) for each in warned] == [True, False]
    assert "row 4 of the batch, the file 'photos/4.jpg'" in str(warned[1].message)
    for field in (out["label"], out["more"]["id"], out["boxes"].row_lengths()):
        assert field.numpy().tolist() == good
    assert out["more"]["tags"].row_lengths().numpy().tolist() == good
    clean = dataset([]).filter(lambda sample: tf.reduce_any(sample["label"] == good))
    np.testing.assert_array_equal(out["image"], aug(next(iter(clean.batch(4))), seed=7)["image"])


def test_a_batch_of_bad_rows_alone_is_never_given_out():
    batches = dataset([2, 3]).batch(2).map(pipeline("skip"))
    with pytest.warns(ap.AugpipeWarning):
        with pytest.raises(tf.errors.InvalidArgumentError, match="ignore_errors"):
            list(batches)
        assert [batch["image"].shape[0] for batch in batches.ignore_errors()] == [2, 2]


@pytest.mark.parametrize("bad", [[], [1]])
def test_a_field_without_a_row_for_each_sample_stays_whole(bad):
    batches = dataset(bad).batch(4).map(lambda batch: {**batch, "more": tf.range(10)})
    with warnings.catch_warnings(action="ignore"):
        out = next(iter(batches.map(pipeline("skip"))))
    assert (out["more"].numpy().tolist(), len(out["label"])) == (list(range(10)), 4 - len(bad))


def test_lists_and_arrays_lose_their_rows_too():
    aug = ap.Compose([ap.Decode(errors="skip"), ap.Resize(8)])
    with pytest.warns(ap.AugpipeWarning, match="row 0 of the batch, the file 'photos/0.jpg'"):
        out = aug(image=[b"", *FILES[1:]], label=np.arange(6), path=PATHS, split="train")
    assert (out["label"].tolist(), out["path"]) == ([1, 2, 3, 4, 5], PATHS[1:])
    assert (len(out["image"]), out["split"]) == (5, "train")


def test_skipping_before_batching_is_refused_when_the_dataset_is_built():
    with pytest.raises(ValueError, match="Batch first"):
        dataset([]).map(pipeline("skip"))


def test_a_mask_of_a_rotated_photos_stored_size_names_the_orientation():
    file, exif = io.BytesIO(), PIL.Image.Exif()
    exif[0x0112] = 6
    PIL.Image.fromarray(noise(20, 30, 3)).save(file, "JPEG", exif=exif)
    with pytest.raises(ValueError, match=r"orientation 6, .* Decode\(orient=False\)\.$"):
        ap.Decode()(image=file.getvalue(), mask=noise(20, 30))
