import numpy as np
import pytest

import augpipe as ap
from augpipe.datasets.table import Table, grouped
from tests.datasets.disk import labels_of, write, write_coco


def labeled(labels):
    """Its files are never read."""
    labels = np.asarray(labels)
    files = {"image": [f"/{row}.jpg" for row in range(len(labels))]}
    count = labels.shape[1] if labels.ndim > 1 else labels.max() + 1
    table = Table(files, {"label": labels})
    return ap.datasets.Samples(table, {"label": ap.Label()}, list(map(str, range(count))))


def write_masks(root, *masks, **options):
    for number, mask in enumerate(masks):
        write(root / f"images/{number}.png", np.zeros((*np.shape(mask)[:2], 3), np.uint8))
        write(root / f"masks/{number}.png", np.array(mask, np.uint8))
    return ap.datasets.pairs(root / "images", root / "masks", **options)


def masks_of(data, *steps):
    aug = ap.Compose([ap.Decode(), *steps], data.targets)
    return [each["mask"].tolist() for each in data.dataset.map(aug).as_numpy_iterator()]


def test_a_split_has_its_size_and_each_class_its_fraction():
    sizes = [53, 27, 12, 7, 1]
    data, parts = labeled(np.repeat(range(5), sizes)), set()
    for seed in range(20):
        rest, part = data.split(0.2, seed=seed)
        assert sorted(rest.paths + part.paths) == sorted(data.paths)
        assert list(part.counts().values()) in (
            [11, 6, 2, 1, 0],
            [11, 5, 3, 1, 0],
            [11, 5, 2, 2, 0],
        )
        assert part.paths == data.split(0.2, seed=seed)[1].paths
        parts.add(tuple(part.paths))
    assert len(parts) == 20


@pytest.mark.parametrize("kind", ["columns", "objects", "groups"])
def test_both_parts_have_every_class(kind):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        held = np.zeros((200, 12), np.float32)
        for label, count in enumerate([150, 80, 40, 20, 9, 5, 3, 3, 2, 2, 2, 2]):
            held[rng.choice(200, count, replace=False), label] = 1
        data, groups = labeled(held), np.arange(200) // (4 if kind == "groups" else 1)
        if kind == "objects":
            owners, labels = (each.repeat(2) for each in held.nonzero())
            table = Table({"image": data.paths}, objects=grouped(200, owners, {"label": labels}))
            data = ap.datasets.Samples(table, {}, data.classes)
        rest, part = data.split(0.25, seed=seed, groups=groups)
        possible = [str(c) for c in range(12) if len(set(groups[held[:, c] > 0])) > 1]
        assert all(rest.counts()[name] and part.counts()[name] for name in possible)
        assert abs(len(part) - 50) <= 6
        assert part.counts()["0"] / data.counts()["0"] == pytest.approx(0.25, abs=0.05)
        sides = [{groups[int(path[1:-4])] for path in each.paths} for each in (rest, part)]
        assert not sides[0] & sides[1]


def test_neither_part_is_empty():
    for fraction in (0.01, 0.5, 0.99):
        for groups in (None, [0, 0, 1, 1]):
            assert all(map(len, labeled([0, 1, 2, 3]).split(fraction, groups=groups)))


def test_a_repeated_image_stays_on_one_side():
    data = labeled([0, 1] * 10)
    rest, part = (data + data).split(0.3)
    assert len(part) == 12 and not set(rest.paths) & set(part.paths)


def test_masks_are_counted_and_split_by_their_ids(tmp_path):
    data = write_masks(tmp_path, *[[[0, 255]]] * 6, *[[[0, 1]]] * 2, classes=["a", "b"], fill=255)
    assert data.counts() == {"a": 8, "b": 2}
    assert all(data.split(0.25, seed=n)[1].counts() == {"a": 2, "b": 1} for n in range(8))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda data: data.split(20), "between 0 and 1"),
        (lambda data: data.split(0.5, groups=[1]), "1 values for 2 samples"),
        (lambda data: data.split(0.5, groups=len), "takes two samples or groups"),
        (lambda data: data.remap({"cat": "dog"}), "'cat' is none of the classes, 0, 1"),
    ],
)
def test_mistakes_are_named(call, words):
    with pytest.raises(ValueError, match=words):
        call(labeled([0, 1]))


def test_classes_are_renamed_merged_and_dropped(tmp_path):
    mapping = {"0": None, "1": "pet", "3": "pet"}
    data = labeled([3, 0, 2, 1]).remap(mapping)
    assert data.counts() == {"pet": 2, "2": 1} and data.paths == ["/0.jpg", "/2.jpg", "/3.jpg"]
    assert labeled([[1, 1, 0, 1], [1, 0, 1, 0]]).remap(mapping).counts() == {"pet": 1, "2": 1}

    data = ap.datasets.coco(*write_coco(tmp_path), masks=True, polygons=True)[::-1]
    dogs = data.remap({"person": None})
    assert (dogs.classes, dogs.category_ids, dogs.image_ids) == (["dog"], [18], [90, 3, 7])
    before, after = (labels_of(each)[1][2]["objects"] for each in (data, dogs))
    assert after == {name: rows[1:] for name, rows in before.items()} | {"label": [0]}


def test_ids_are_mapped_before_any_padding(tmp_path):
    data = write_masks(tmp_path, [[0, 1, 3]], fill=255, classes=["other", "wall", "sky", "bed"])
    shifted = data.remap({0: 255, 1: 0, 2: 1, 3: 2})
    assert shifted.classes == ["wall", "sky", "bed"]
    assert masks_of(shifted, ap.Pad(1))[0][1] == [255, 255, 0, 2, 255]
    assert masks_of(shifted.remap({"wall": None})) == [[[255, 255, 1]]]
    assert masks_of(data.remap({1: -1, 3: 70000})) == [[[0, -1, 70000]]]
    with pytest.raises(ValueError, match="fill=255"):
        write_masks(tmp_path).remap({1: None})


def test_colors_are_mapped_by_their_ids(tmp_path):
    data = write_masks(tmp_path, [[[9, 0, 0], [0, 0, 9]]])
    data.targets["mask"] = ap.Mask(palette=[(0, 0, 9), (9, 0, 0)])
    assert masks_of(data.remap({1: 5})) == [[[5, 0]]]


def test_the_masks_of_scans_are_counted_and_mapped(tmp_path):
    for folder in ("images", "masks"):
        (tmp_path / folder).mkdir()
        np.save(tmp_path / folder / "1.npy", np.array([[[0, 1], [4, 4]]] * 2, np.uint8))
    data = ap.datasets.pairs(tmp_path / "images", tmp_path / "masks").remap({4: 3})
    assert data.counts() == {0: 1, 1: 1, 3: 1}
    assert masks_of(data) == masks_of(data.cached(tmp_path / "cache")) == [[[[0, 1], [3, 3]]] * 2]


def test_mapped_masks_are_cached_and_batched(tmp_path):
    data = write_masks(tmp_path, [[0, 1, 3]], fill=255)
    held = data.cached(tmp_path / "cache")
    both = held.remap({0: 255}) + data.remap({1: 2}).cached(tmp_path / "cache") + data
    (batch,) = both.batches(ap.Compose([ap.Decode()], both.targets), 3)
    assert batch["mask"].numpy().tolist() == [[[255, 1, 3]], [[0, 2, 3]], [[0, 1, 3]]]
