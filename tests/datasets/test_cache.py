"""`Samples.cached`, with the files themselves as the oracle."""

import json
import os
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import cv2
import numpy as np
import PIL.Image
import pytest
import tensorflow as tf

import augpipe as ap
from augpipe.datasets import cache
from tests.datasets.disk import coco_document, rotated_photo, write
from tests.images import noise


def smooth(height, width, seed=0):
    return cv2.resize(noise(6, 8, 3, seed=seed), (width, height), interpolation=cv2.INTER_CUBIC)


@pytest.fixture
def root(tmp_path):
    for number in range(6):
        write(tmp_path / f"data/{'ab'[number % 2]}/{number}.jpg", smooth(40 + number, 50, number))
    return tmp_path


@pytest.fixture
def decoded(monkeypatch):
    """The names of the files that builds have decoded."""
    names, encode = [], cache._File.encode

    def counted(file):
        names.append(os.path.basename(file.name))
        return encode(file)

    monkeypatch.setattr(cache._File, "encode", counted)
    return names


def opened(root, **options):
    return ap.datasets.folders(root / "data").cached(root / "cache", **options)


def assert_like_the_files(root):
    cached, files = opened(root), ap.datasets.folders(root / "data")
    for own, given in zip(cached, files, strict=True):
        tf.nest.map_structure(np.testing.assert_array_equal, ap.Decode()(own), ap.Decode()(given))


@pytest.mark.parametrize(
    "decode",
    [
        ap.Decode(),
        ap.Decode(1),
        ap.Decode(4),
        ap.Decode(dtype="float32"),
        ap.Decode(dtype="uint16", orient=False, background=0),
    ],
)
def test_one_cache_serves_every_option_of_decode(root, decode):
    write(root / "data/a/turned.jpg", rotated_photo())
    write(root / "data/a/clear.png", noise(20, 30, 4))
    write(root / "data/a/bands.tif", noise(20, 30, 3))
    PIL.Image.fromarray(noise(20, 30, 3)[..., 0]).save(root / "data/a/gray.jpg")
    PIL.Image.fromarray(noise(20, 30, 3)[..., 0].astype("u2") * 200).save(root / "data/a/deep.png")
    cached, files = opened(root), ap.datasets.folders(root / "data")
    assert cached.targets == files.targets
    aug = ap.Compose([decode, ap.RandomCrop(16), ap.Rotate(20), ap.Brightness(0.2)], files.targets)
    for seed, (own, given, tensors) in enumerate(zip(cached, files, cached.dataset, strict=True)):
        expected = aug(given, seed=seed)["image"]
        np.testing.assert_array_equal(aug(own, seed=seed)["image"], expected)
        np.testing.assert_array_equal(aug(tensors, seed=seed)["image"], expected)


def test_the_files_are_not_read_again(root):
    cached, expected = opened(root), ap.read_image(root / "data/a/0.jpg")
    shutil.rmtree(root / "data")
    first = next(iter(cached[:1].shuffled(0).batch(1).map(ap.Decode())))
    np.testing.assert_array_equal(first["image"][0], expected)
    assert not ap.check(ap.Compose([ap.Decode(), ap.Resize(8), ap.MixUp(2)]), cached).failures
    ap.show(ap.Compose([ap.Decode(), ap.RandomCrop(8)], cached.targets), cached)
    ap.show(ap.RandomCrop(8), cached.dataset.batch(2))


def test_bytes_are_never_taken_for_a_reference(root):
    cached = opened(root)
    text, aug = cached[0]["image"].text, ap.Compose([ap.Decode()], cached.targets)
    with pytest.raises(ValueError, match="not an image file"):
        aug(cached[0] | {"image": text})
    with pytest.raises(tf.errors.InvalidArgumentError, match="not an image file"):
        list(tf.data.Dataset.from_tensors(cached[0] | {"image": text}).map(aug))


@pytest.mark.parametrize("options", [{"max_side": 150}, {"max_side": 100, "quality": 95}])
@pytest.mark.parametrize(
    "steps",
    [
        [],
        [ap.RandomResizedCrop(48), ap.HorizontalFlip()],
        [ap.Resize(40, interpolation="area")],
        [ap.RandomCrop(200), ap.Rotate(30, border="reflect")],
    ],
)
def test_a_shrunk_sample_keeps_its_size_and_its_mask(tmp_path, options, steps):
    write(tmp_path / "images/1.jpg", smooth(300, 404))
    write(tmp_path / "masks/1.png", noise(300, 404, 3)[..., 0])
    files = ap.datasets.pairs(tmp_path / "images", tmp_path / "masks", fill=0)
    cached = files.cached(tmp_path / "cache", **options)
    aug = ap.Compose([ap.Decode(), *steps], files.targets)
    own, expected = aug(cached[0], seed=1), aug(files[0], seed=1)
    np.testing.assert_array_equal(own["mask"], expected["mask"])
    assert np.abs(own["image"].astype(int) - expected["image"]).mean() < 2.5
    (pack,) = (tmp_path / "cache").glob("*.pixels")
    assert pack.stat().st_size < 300 * 404 + 150 * 150 * 3


def test_only_what_has_changed_is_decoded(root, decoded):
    opened(root)
    decoded.clear()
    before = (root / "data/a/0.jpg").stat()
    write(root / "data/a/0.jpg", smooth(40, 50, 9))
    os.utime(root / "data/a/0.jpg", ns=(before.st_atime_ns, before.st_mtime_ns))
    write(root / "data/b/new.jpg")
    (root / "data/a/2.jpg").unlink()
    assert_like_the_files(root)
    assert sorted(decoded) == ["0.jpg", "new.jpg"]
    opened(root, max_side=20)
    assert len(decoded) == 2 + 6


def test_every_unreadable_file_is_named_and_the_rest_is_kept(root, decoded):
    bad = [write(root / f"data/a/bad{number}.jpg", b"nothing") for number in range(12)]
    with pytest.raises(ValueError, match="12 file") as caught:
        opened(root)
    for path in bad:
        assert str(path) in str(caught.value)
        path.unlink()
    decoded.clear()
    assert_like_the_files(root)
    assert decoded == []


def test_an_interrupted_build_goes_on(root, decoded, monkeypatch):
    encode = cache._File.encode

    def interrupted(file):
        if file.name.endswith("5.jpg"):
            raise KeyboardInterrupt
        return encode(file)

    with monkeypatch.context() as patch:
        patch.setattr(cache._File, "encode", interrupted)
        with pytest.raises(KeyboardInterrupt):
            opened(root)
    assert_like_the_files(root)
    assert len(decoded) == 6


def test_builders_at_the_same_time_share_the_work(root, decoded):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(opened, [root] * 3))
    assert len(decoded) == 6


@pytest.mark.parametrize("kind", ["pixels", "index", "seal"])
@pytest.mark.parametrize(
    "damage", [lambda data: data[: len(data) // 2], lambda data: data[:40] + b"?!" + data[42:]]
)
def test_a_damaged_cache_is_rebuilt_and_other_files_stay(root, kind, damage):
    foreign = write(root / f"cache/augpipe-{'0' * 32}.pixels", "mine")
    opened(root)
    (path,) = set((root / "cache").glob(f"*.{kind}")) - {foreign}
    before = path.stat()
    path.write_bytes(damage(path.read_bytes()))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert_like_the_files(root)
    assert foreign.read_text() == "mine"


@pytest.mark.parametrize("damage", [lambda data: data[:9000], lambda data: bytes(len(data))])
def test_damage_after_opening_is_refused_and_a_copy_is_not(root, damage):
    sent = pickle.loads(pickle.dumps(opened(root)))
    (path,) = (root / "cache").glob("*.pixels")
    before, sound = path.stat(), path.read_bytes()
    shutil.copytree(root / "cache", root / "copy")
    path.write_bytes(damage(sound))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(tf.errors.OpError, match=r"Call cached\(\) again"):
        list(sent.batches(ap.Compose([ap.Decode(), ap.Resize(8)]), 6))
    shutil.rmtree(root / "cache")
    shutil.copytree(root / "copy", root / "cache", copy_function=shutil.copyfile)
    np.testing.assert_array_equal(ap.Decode()(sent[0])["image"], ap.read_image(sent.paths[0]))


@pytest.mark.parametrize("place", ["_cache", "_cache/train", "a", "."])
def test_a_cache_inside_the_dataset_is_no_class(root, place):
    counts = ap.datasets.load(root / "data").cached(root / "data" / place).counts()
    assert ap.datasets.load(root / "data").counts() == counts == {"a": 3, "b": 3}


def test_free_space_is_checked_first(root, decoded, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=30_000))
    with pytest.raises(OSError, match="max_side="):
        opened(root)
    assert decoded == []
    opened(root, max_side=20)


def test_instance_masks_and_remapped_masks(tmp_path):
    for image in (document := coco_document())["images"]:
        write(tmp_path / "images" / image["file_name"])
    write(tmp_path / "coco.json", json.dumps(document))
    files = ap.datasets.coco(tmp_path / "coco.json", tmp_path / "images", masks=True)
    for own, given in zip(files.cached(tmp_path / "cache"), files, strict=True):
        np.testing.assert_array_equal(own["objects"]["masks"], given["objects"]["masks"])

    write(tmp_path / "photos/1.png")
    write(tmp_path / "masks/1.png", np.ones((20, 30), np.uint8))
    pairs = ap.datasets.pairs(tmp_path / "photos", tmp_path / "masks")
    folder = tmp_path / "cache"
    for data in pairs.cached(folder).remap({1: 7}), pairs.remap({1: 7}).cached(folder):
        assert (ap.Decode()(data[0])["mask"] == 7).all()


def test_a_write_that_fails_in_the_background_fails_the_build(root, monkeypatch):
    faults = [OSError("the disk failed")]

    def fsync(file):
        if faults:
            raise faults.pop()

    monkeypatch.setattr(cache.cache_folder, "_SYNC_EVERY", 1)
    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(OSError, match="the disk failed"):
        opened(root)
    assert not list(root.glob("cache/*.seal"))
    assert_like_the_files(root)


def test_a_list_of_cached_images_is_a_batch(root):
    aug = ap.Compose([ap.Decode(), ap.RandomCrop(32)])
    cached, files = opened(root), ap.datasets.folders(root / "data")
    images = [[sample["image"] for sample in data] for data in (cached, files)]
    np.testing.assert_array_equal(*(aug(images=each, seed=1)["images"] for each in images))
    with pytest.raises(TypeError, match="some are not"):
        aug(images=[images[0][0], images[1][0]])
