import subprocess
import sys

import numpy as np
import PIL.Image
import pytest
import tensorflow as tf

import augpipe as ap
from augpipe.viz import previews
from tests.catalogue import EXAMPLES
from tests.contract.test_contract import case
from tests.images import SAMPLES, as_dtype, difference, encode, noise, read_photo

SIDE = 48
PHOTO = read_photo("coffee.png", (SIDE, SIDE))
BLACK = np.zeros_like(PHOTO)
BOXES = {"image": ap.Image(), "boxes": ap.Boxes("xyxy"), "labels": ap.PerBox()}


@pytest.fixture
def tiles(monkeypatch):
    """Calls `show` or `show_steps`, and gives the rows of tiles that it put on its sheet."""
    laid, lay = [], previews.sheet
    monkeypatch.setattr(previews, "sheet", lambda *args: laid.append(args[0]) or lay(*args))

    def call(function, *args, **options):
        assert isinstance(function(*args, size=SIDE, **options), PIL.Image.Image)
        return laid[-1]

    return call


def pixels(tile, panel=0):
    return np.array(tile.panels[panel])


def painted(tile):
    """The left, top, right and bottom of what is not black."""
    return tile.panels[0].getbbox()


def test_importing_augpipe_imports_no_notebook_library():
    code = (
        "import sys, augpipe.cli; print({'tensorflow', 'IPython', 'ipywidgets'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_sheet_holds_the_original_and_the_draws():
    sheet = np.array(ap.show(ap.Invert(), PHOTO, 1, size=SIDE))
    assert np.array_equal(sheet[8:56, 8:56], PHOTO)
    assert np.array_equal(sheet[8:56, 64:112], 255 - PHOTO)


def test_each_draw_is_the_call_with_its_seed_and_normalize_is_undone(tiles):
    steps = [ap.RandomResizedCrop(SIDE), ap.Rotate(30), ap.ColorJitter(0.4, 0.4)]
    (row,) = tiles(ap.show, ap.Compose([*steps, ap.Normalize()]), PHOTO, 3, seed=5)
    assert [tile.title for tile in row[1:]] == [f"seed {seed}, 48x48" for seed in (5, 6, 7)]
    for seed, tile in enumerate(row[1:], 5):
        assert difference(pixels(tile), ap.Compose(steps)(PHOTO, seed=seed)).max() <= 1


def test_every_kind_of_source_gives_the_same_images(tiles, tmp_path):
    images = np.stack([PHOTO, PHOTO[::-1]])
    paths = [tmp_path / "a.png", tmp_path / "b.png"]
    for path, image in zip(paths, images, strict=True):
        path.write_bytes(encode(image))
    pairs = tf.data.Dataset.from_tensor_slices((images, [3, 4]))
    files = tf.data.Dataset.from_tensor_slices({"image": list(map(encode, images))})
    sources = [
        images, tf.constant(images), list(images), iter(images), paths, str(tmp_path),
        [(str(path), 1) for path in paths], list(map(encode, images)),
        list(map(PIL.Image.fromarray, images)), pairs, pairs.batch(2), pairs.repeat(), files,
        files.batch(2),
    ]  # fmt: skip
    for source in sources:
        rows = tiles(ap.show, ap.Invert(), source, 1, rows=2)
        assert np.array_equal([pixels(row[1]) for row in rows], 255 - images)
    rows = tiles(ap.show, ap.Invert(), pairs.batch(2), 1, class_names={3: "cat"})
    assert [row[0].notes for row in rows] == [["label cat"], ["label 4"]]
    rows = tiles(ap.show, ap.Invert(), pairs.batch(2), 1, class_names={3: "猫", 4: "bébé"})
    assert [row[0].notes for row in rows] == [["label 3"], ["label bebe"]]


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
def test_dtypes_and_gray_images_look_alike(tiles, dtype):
    for image in (PHOTO, PHOTO[..., :1], PHOTO[..., 0]):
        (row,) = tiles(ap.show, ap.Normalize(0.4, 0.2), as_dtype(image, dtype), 1)
        for tile in row:
            assert np.abs(pixels(tile) - np.atleast_3d(image).astype(int)).max() <= 1


def test_ranges_that_would_look_flat_are_stretched(tiles):
    image = noise(SIDE, SIDE, 3)
    for odd in (image.astype(np.float32), image.astype(np.uint16) * 16, image / np.float32(64) - 2):
        (row,) = tiles(ap.show, ap.Transpose(), odd, 1)
        assert difference(pixels(row[0]), image).max() <= 1


@pytest.mark.parametrize("ending", [[], [ap.ConvertBoxes("rel_center_xywh"), ap.PadBoxes(4)]])
def test_boxes_are_drawn_where_they_are_and_padding_is_not(tiles, ending):
    aug = ap.Compose([ap.HorizontalFlip(p=1), *ending], (ap.Image(), ap.Boxes("yxyx")))
    (row,) = tiles(ap.show, aug, (BLACK, np.float32([[10, 4, 30, 20], [-1] * 4])), 1)
    assert [painted(tile) for tile in row] == [(4, 10, 20, 30), (28, 10, 44, 30)]


def test_boxes_that_the_output_has_no_room_for_are_not_drawn(tiles):
    aug = ap.Compose([ap.PadBoxes(1, truncate=True)], (ap.Image(), ap.Boxes("xyxy")))
    (row,) = tiles(ap.show, aug, (BLACK, [[2, 2, 9, 9], [20, 20, 40, 40]]), 1)
    assert [painted(tile) for tile in row] == [(2, 2, 40, 40), (2, 2, 9, 9)]


def test_labels_are_written_over_their_boxes(tiles):
    aug = ap.Compose([], BOXES)
    drawn = []
    for labels in (["cat"], np.array([b"cat"], object), ["dog"]):
        sample = {"image": BLACK, "boxes": [[4, 20, 40, 40]], "labels": labels}
        drawn.append(tiles(ap.show, aug, sample, 1)[0][1])
    assert painted(drawn[0])[1] < 10
    assert np.array_equal(pixels(drawn[0]), pixels(drawn[1]))
    assert not np.array_equal(pixels(drawn[0]), pixels(drawn[2]))


def test_a_ragged_batch_is_taken_apart(tiles):
    boxes = tf.ragged.constant([[[4.0, 4, 9, 9], [20, 20, 30, 30]], []], ragged_rank=1)
    aug = ap.Compose([], (ap.Image(), ap.Boxes("xyxy")))
    rows = tiles(ap.show, aug, (tf.constant(np.stack([BLACK, BLACK])), boxes), 1)
    assert [painted(row[1]) for row in rows] == [(4, 4, 30, 30), None]


def test_masks_and_visible_keypoints_are_drawn_where_they_are(tiles):
    mask = np.zeros((SIDE, SIDE), np.int64)
    mask[5:15, 20:40] = 7
    (row,) = tiles(ap.show, ap.Transpose(), {"image": BLACK, "mask": mask}, 1)
    assert [painted(tile) for tile in row] == [(20, 5, 40, 15), (5, 20, 15, 40)]
    aug = ap.Compose([ap.Transpose()], (ap.Image(), ap.Keypoints((), format="rel_yx")))
    (row,) = tiles(ap.show, aug, (BLACK, [[0.25, 0.75, 1], [0.5, 0.5, 0]]), 1)
    assert [painted(tile) for tile in row] == [(33, 9, 39, 15), (9, 33, 15, 39)]


def test_views_and_frames_are_panels(tiles):
    views = ap.Views([ap.Rotate(90)], n=3)
    (row,) = tiles(ap.show, views, PHOTO, 1)
    assert np.array_equal([np.array(panel) for panel in row[1].panels], views(PHOTO, seed=0))
    clip = noise(5, SIDE, SIDE, 3)
    (row,) = tiles(ap.show, ap.Compose([ap.Invert()], ap.Video()), clip, 1)
    assert np.array_equal([np.array(panel) for panel in row[1].panels], 255 - clip[::2])


def test_mixing_gets_a_batch_and_its_label_is_written(tiles):
    images = [np.full((20 + i, 30), 255 * (i > 0), np.uint8) for i in range(4)]
    aug = ap.Compose([ap.Resize(SIDE), ap.CutMix(2, alpha=20)])
    samples = [(image, int(image[0, 0] > 0)) for image in images]
    (row,) = tiles(ap.show, aug, samples, 2, rows=1, class_names=["black", "white"])
    for tile in row[1:]:
        assert f"white: {pixels(tile).mean() / 255:.0%}" in tile.notes[0]
    assert len(tiles(ap.show, aug, PHOTO, 1)) == 1


def test_steps_are_one_draw(tiles):
    steps = [ap.RandomResizedCrop(SIDE), ap.Rotate(40), ap.OneOf([ap.Gamma(0.5), ap.Invert()])]
    steps.append(ap.GaussianNoise(0.1))
    (row,) = tiles(ap.show_steps, ap.Compose(steps), PHOTO, seed=3)
    for count, tile in enumerate(row):
        assert np.array_equal(pixels(tile), ap.Compose(steps[:count])(PHOTO, seed=3))


def test_steps_of_a_mixing_pipeline_are_one_draw(tiles):
    aug = ap.Compose([ap.RandomResizedCrop(SIDE), ap.Rotate(40), ap.Mosaic(), ap.Invert()])
    (row,) = tiles(ap.show_steps, aug, [PHOTO, noise(30, 60, 3)], seed=2)
    assert np.array_equal(pixels(row[4]), 255 - pixels(row[3]))
    (shown,) = tiles(ap.show, aug, [PHOTO, noise(30, 60, 3)], 1, seed=2, rows=1)
    assert np.array_equal(pixels(row[4]), pixels(shown[1]))


@pytest.mark.parametrize(
    ("transform", "words"),
    [
        (ap.Rotate((20, 20)), "rotate 20.0°"),
        (ap.Crop(3, 5, 20, 30), "crop 20x30 at x=5, y=3"),
        (ap.Pad(4), "put at x=4, y=4"),
        (ap.Resize((24, 96)), "scale x 2.00, y 0.50"),
        (ap.HorizontalFlip(p=1), "mirror"),
        (ap.VerticalFlip(p=1), "mirror top and bottom"),
        (ap.Brightness((1.5, 1.5)), "times 1.5"),
        (ap.OneOf([ap.Solarize(0.25)]), "Solarize: threshold 0.25"),
        (ap.Invert(p=1e-9), "skipped"),
    ],
)
def test_steps_say_what_was_drawn(tiles, transform, words):
    assert tiles(ap.show_steps, transform, PHOTO)[0][1].notes == [words]


@pytest.mark.parametrize("transform", EXAMPLES.values(), ids=EXAMPLES)
def test_every_transform_can_be_shown_with_every_target(tiles, transform):
    aug, sample = case(transform)
    steps, shown = tiles(ap.show_steps, aug, sample)[0], tiles(ap.show, aug, sample, 1, rows=1)[0]
    assert np.array_equal(pixels(steps[-1]), pixels(shown[1]))


def test_mistakes_are_named(tmp_path):
    (tmp_path / "broken.jpg").write_bytes(b"no image")
    with pytest.raises(ValueError, match="broken.jpg"):
        ap.show(ap.Invert(), tmp_path)
    with pytest.raises(FileNotFoundError, match="absent.png"):
        ap.show(ap.Invert(), SAMPLES / "absent.png")
    with pytest.raises(TypeError, match="first argument is a transform"):
        ap.show(PHOTO, ap.Invert())
    with pytest.raises(ValueError, match="no samples"):
        ap.show(ap.Invert(), [])
    with pytest.raises(ValueError, match="n must be at least 1"):
        ap.show(ap.Invert(), PHOTO, 0)
    with pytest.raises(ValueError, match="'boxes'.* is not declared"):
        ap.show(ap.Rotate(5), {"image": PHOTO, "boxes": np.ones((1, 4))})
