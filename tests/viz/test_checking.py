import sys
from html.parser import HTMLParser

import numpy as np
import pytest
import tensorflow as tf

import augpipe as ap
from augpipe.core import progress
from augpipe.viz import checking
from tests.images import encode, noise

GRAY = np.full((20, 20, 3), 100, np.uint8)
# One in each quarter.
BOXES = np.float32([[1, 1, 5, 5], [12, 1, 19, 9], [1, 12, 9, 19], [12, 12, 19, 19]])
TARGETS = (ap.Image(), ap.Boxes("xyxy"))
TOP, LEFT = ap.Crop(0, 0, 10, 20), ap.Crop(0, 0, 10, 10)


@pytest.fixture(autouse=True)
def few_draws(monkeypatch):
    monkeypatch.setattr(checking, "_LEAST_DRAWS", 8)


def test_lost_boxes_are_those_that_real_calls_lose():
    aug = ap.Compose([ap.HorizontalFlip(), ap.RandomCrop(8)], TARGETS)
    report = ap.check(aug, [(GRAY, BOXES)] * 30, seed=4)
    lost = 1 - sum(len(aug(GRAY, BOXES, seed=4 + i)[1]) for i in range(30)) / 120
    assert report.boxes_lost == pytest.approx({"RandomCrop": lost})
    assert report.warnings[0] == f"{lost:.0%} of boxes are cropped away by RandomCrop."
    assert report.keypoints_lost is None


def test_losses_are_charged_to_their_cause_inside_containers():
    aug = ap.Compose([TOP, ap.Views([ap.OneOf([ap.CenterCrop((10, 6))])], n=3)], TARGETS)
    assert ap.check(aug, (GRAY, BOXES)).boxes_lost == {"Crop": 0.5, "CenterCrop": 0.25}


def test_small_and_surplus_boxes_are_losses_too():
    aug = ap.Compose([ap.PadBoxes(1, truncate=True)], (ap.Image(), ap.Boxes("xyxy", min_size=5)))
    report = ap.check(aug, (GRAY, np.concatenate([BOXES, -np.ones((3, 4), np.float32)])))
    assert report.boxes_lost == {"PadBoxes": 0.5, "min_size": 0.25}


@pytest.mark.parametrize(
    ("step", "fate"),
    [
        (ap.Resize(2), "shrunk to empty masks by Resize"),
        (ap.LetterBox((2, 4)), "shrunk to empty masks by LetterBox"),
        (
            ap.RandomResizedCrop(2, scale=(0.5, 0.9)),
            "cropped away or shrunk to empty masks by RandomResizedCrop",
        ),
        (LEFT, "cropped away by Crop"),
    ],
)
def test_a_mask_that_shrinks_to_nothing_is_not_said_to_leave_the_image(step, fate):
    masks = np.zeros((1, 20, 20), np.uint8)
    masks[0, 18, 18] = 1
    aug = ap.Compose([step], (*TARGETS, ap.InstanceMasks()))
    report = ap.check(aug, (GRAY, np.float32([[18, 18, 19, 19]]), masks))
    assert report.warnings[0] == f"100% of boxes are {fate}."


def test_a_box_that_is_too_narrow_is_not_called_small():
    aug = ap.Compose([ap.Resize((20, 80))], (ap.Image(), ap.Boxes("xyxy", max_aspect=2)))
    assert "max_aspect" in ap.check(aug, (GRAY, BOXES)).warnings[0]


def test_mixing_does_not_dilute_the_losses_before_it():
    report = ap.check(ap.Compose([TOP, ap.MixUp()], TARGETS), (GRAY, BOXES))
    assert report.boxes_lost == {"Crop": 0.5}
    assert "not counting MixUp" in repr(report)


@pytest.mark.parametrize("points", [[[2, 2], [15, 15]], [[2, 2, 1], [15, 15, 2], [15, 15, 0]]])
def test_only_visible_keypoints_can_be_lost(points):
    report = ap.check(ap.Compose([LEFT], (ap.Image(), ap.Keypoints())), (GRAY, points))
    assert report.keypoints_lost == {"Crop": 0.5}


def test_fill_is_what_reaches_the_output_whatever_its_color():
    padded = ap.Compose([ap.PadTo((20, 40)), ap.Invert()])
    assert ap.check(padded, GRAY).fill == {"PadTo": 0.5}
    assert ap.check(padded, GRAY).saturated == 0
    assert ap.check(ap.Compose([padded, ap.CenterCrop(20)]), GRAY).fill == {}
    assert ap.check(ap.Rotate(40, border="reflect"), GRAY * 0).fill == {}
    aug = ap.Compose([ap.Rotate(40), ap.Cutout(6)])
    black = np.mean([aug(GRAY, seed=seed) < 50 for seed in range(8)])
    assert sum(ap.check(aug, GRAY).fill.values()) == pytest.approx(black, abs=0.01)


def test_saturation_and_range():
    image = GRAY.copy()
    image[:5] = 200
    aug = ap.Compose([ap.Gamma((1, 1)), ap.Brightness((2, 2)), ap.Normalize(0.5, 0.25)])
    report, out = ap.check(aug, image), aug(image)
    assert (report.saturated, report.saturated_before) == (0.25, 0)
    assert report.warnings[0].endswith("Brightness clips the most.")
    found = (report.low, report.high, report.mean, report.std)
    assert found == pytest.approx((out.min(), out.max(), out.mean(), out.std()), abs=1e-4)
    assert report.output == ("float32[20, 20, 3]",)
    assert list(report.seconds_alone) == ["Gamma", "Brightness", "Normalize"]


def test_nan_and_unequal_shapes_are_warned_of():
    report = ap.check(ap.Transpose(), [np.full((4, 4), np.nan, "f"), np.zeros((4, 5), "f")])
    assert "NaN or infinite values are in 4 outputs" in report.warnings[0]
    assert "2 shapes" in report.warnings[1]


@pytest.mark.parametrize("ending", [[], [ap.CutMix(5)]])
def test_files_that_fail_are_listed_and_the_rest_are_measured(tmp_path, ending):
    (tmp_path / "good.png").write_bytes(encode(GRAY))
    (tmp_path / "cut.jpg").write_bytes(encode(noise(40, 40, 3), "JPEG")[:700])
    report = ap.check(ap.Compose([ap.Resize(8), *ending]), [tmp_path, tmp_path / "absent.png"])
    names = [str(tmp_path / name) for name in ("cut.jpg", "absent.png")]
    assert [name for name, _ in report.failures] == names
    assert report.warnings[0].startswith("2 of 3 samples failed")
    assert (report.draws, report.mean) == (3, 100)
    assert "Decode" in report.seconds_alone


def test_an_endless_batched_dataset_stops_at_the_limit_and_says_so():
    data = tf.data.Dataset.from_tensors((GRAY, BOXES)).repeat().batch(3)
    report = ap.check(ap.Compose([TOP], TARGETS), data, limit=10)
    assert (report.samples, report.boxes_lost) == (10, {"Crop": 0.5})
    assert "limit=None" in report.warnings[-1]


def test_text_stays_text_in_html():
    nasty = '<img src=x onerror="alert(1)">&amp;'

    def fail(image, rng):
        raise KeyError(nasty)

    class Reader(HTMLParser):
        def handle_starttag(self, tag, attrs):
            tags.add(tag)

        def handle_data(self, data):
            texts.append(data)

    tags, texts = set(), []
    Reader().feed(ap.check(ap.Lambda(fail), [f"{nasty}.png", GRAY])._repr_html_())
    assert "img" not in tags
    assert f"{nasty}.png" in texts
    assert f"KeyError: {nasty!r}" in texts


def test_a_long_run_shows_progress(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN", -1)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    ap.check(ap.Invert(), iter([GRAY] * 101))
    assert capsys.readouterr().err.endswith("Checking 101\n")
    ap.check(ap.Invert(), [GRAY] * 10)
    shown = capsys.readouterr().err
    assert f"[{'#' * 12:24}] 5/10" in shown
    assert shown.endswith("\n")
    ap.check(ap.Invert(), [GRAY] * 10, progress=False)
    assert not capsys.readouterr().err
