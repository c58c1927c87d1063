import collections
import itertools

import numpy as np
import PIL.Image
import pytest
from PIL import ImageEnhance, ImageOps

import augpipe as ap
from augpipe.transforms.policies.tables import POLICIES
from tests.images import as_dtype, difference, noise

ENHANCERS = {
    "brightness": ImageEnhance.Brightness,
    "color": ImageEnhance.Color,
    "contrast": ImageEnhance.Contrast,
    "sharpness": ImageEnhance.Sharpness,
}
RECOLORING = [*ENHANCERS, "posterize", "solarize", "auto_contrast", "equalize", "invert"]
MOVING = ["shear_x", "shear_y", "translate_x", "translate_y", "rotate"]


def pillow(pixels, name, level, shear=0.3, shift=None, degrees=30, enhance=0.9, lost_bits=4):
    """An operation as the papers' code runs it, at a `level` from -1 to 1."""
    image = PIL.Image.fromarray(pixels)
    x, y = (int(level * (shift or side * 150 / 331)) for side in image.size)
    affine = {
        "shear_x": (1, level * shear, 0, 0, 1, 0),
        "shear_y": (1, 0, 0, level * shear, 1, 0),
        "translate_x": (1, 0, x, 0, 1, 0),
        "translate_y": (1, 0, 0, 0, 1, y),
    }
    linear = PIL.Image.Resampling.BILINEAR
    if name in affine:
        kind = PIL.Image.Transform.AFFINE
        return np.array(image.transform(image.size, kind, affine[name], linear))
    if name in ENHANCERS:
        return np.array(ENHANCERS[name](image).enhance(1 + level * enhance))
    run = {
        "identity": lambda: image,
        "rotate": lambda: image.rotate(level * degrees, linear),
        "posterize": lambda: ImageOps.posterize(image, 8 - round(abs(level) * lost_bits)),
        "solarize": lambda: ImageOps.solarize(image, 256 * (1 - abs(level))),
        "auto_contrast": lambda: ImageOps.autocontrast(image),
        "equalize": lambda: ImageOps.equalize(image),
        "invert": lambda: ImageOps.invert(image),
    }
    return np.array(run[name]())


def alike(result, expected, name):
    """Pillow does not blend a slanted edge into the fill, so those few pixels may differ."""
    return np.quantile(difference(result, expected), 0.9 if name in MOVING else 1) <= 1


@pytest.mark.parametrize("name", RECOLORING + MOVING)
@pytest.mark.parametrize("magnitude", [0, 9, 15, 30])
def test_each_operation_is_within_a_level_of_pillow(photo, name, magnitude):
    aug = ap.RandAugment(1, magnitude, operations=[name])
    dim = photo // 2 + 30
    for pixels in (photo, dim, dim[..., 1], *[noise(40, 50, 3)] * (name not in MOVING)):
        expected = [pillow(pixels, name, sign * magnitude / 30) for sign in (1, -1)]
        results = [aug(pixels, seed=seed) for seed in range(8)]
        matches = np.array([[alike(r, e, name) for e in expected] for r in results])
        assert matches.any(axis=1).all()
        assert matches.any(axis=0).all(), "both directions are drawn"


@pytest.mark.parametrize("factor", [0, 0.3, 1, 1.5, 2])
def test_sharpness_is_within_a_level_of_pillow(photo, factor):
    aug = ap.Sharpness((factor, factor))
    for pixels in (photo, noise(64, 64, 3), noise(9, 7), noise(2, 9, 3)):
        expected = np.array(ImageEnhance.Sharpness(PIL.Image.fromarray(pixels)).enhance(factor))
        assert difference(aug(pixels), expected).max() <= (factor != 1)
        assert difference(aug(as_dtype(pixels, "float32")) * 255, expected).max() < 1.51


def test_sharpness_keeps_every_flat_gray():
    flat = np.arange(256, dtype=np.uint8).reshape(-1, 1, 1, 1) * np.ones((4, 4, 3), np.uint8)
    np.testing.assert_array_equal(ap.Sharpness(1)(flat, seed=0), flat)


def test_randaugment_draws_n_of_fourteen_operations_evenly():
    _, trace = ap.RandAugment(1000, 0).record(noise(4, 4, 3), seed=0)
    kinds = collections.Counter(type(e.step).__name__ for e in trace.recording.logs[0][0])
    fractions = {"Warp": 5, "Measured": 3, "Curve": 2, "Gain": 1, "ColorMatrix": 1, "Kernel": 1}
    assert kinds == pytest.approx({kind: 1000 * n / 14 for kind, n in fractions.items()}, rel=0.3)


@pytest.mark.parametrize("name", ["brightness", "posterize", "translate_x", "shear_y", "rotate"])
def test_trivialaugment_spans_the_wide_ranges(photo, name):
    wide = {"shear": 0.99, "shift": 32, "degrees": 135, "enhance": 0.99, "lost_bits": 6}
    photo = photo[:48, :64]
    expected = np.array([pillow(photo, name, k / 30, **wide) for k in range(-30, 31)], np.int16)
    levels = []
    for seed in range(40):
        result = ap.TrivialAugment(operations=[name])(photo, seed=seed)
        best = np.abs(expected - result).mean(axis=(1, 2, 3)).argmin()
        assert alike(result, expected[best], name)
        levels.append(abs(best - 30))
    assert min(levels) <= 5 and max(levels) >= 26


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.slow
def test_autoaugment_gives_what_pillow_gives_for_one_of_its_pairs(photo, policy):
    photo, outcomes = photo[16:64, 32:96], []
    for pair in POLICIES[policy]:
        options = [
            [(name, m / 9), (name, -m / 9)] * (p > 0) + [("identity", 0)] * (p < 1)
            for name, p, m in pair
        ]
        outcomes += [pillow(pillow(photo, *a), *b) for a, b in itertools.product(*options)]
    outcomes, found = np.unique(outcomes, axis=0).astype(np.int16), set()
    for seed in range(40):
        errors = np.abs(outcomes - ap.AutoAugment(policy)(photo, seed=seed))
        best = errors.mean(axis=(1, 2, 3)).argmin()
        assert np.median(errors[best]) <= 3
        found.add(best)
    assert len(found) > 15


@pytest.mark.parametrize("policy", POLICIES)
def test_autoaugment_applies_operations_with_their_probabilities(policy):
    _, trace = ap.AutoAugment(policy).record(noise(600, 2, 2, 3), seed=0)
    drawn = np.mean([len(log) for (log,) in trace.recording.logs])
    assert len(POLICIES[policy]) == 25
    assert drawn == pytest.approx(sum(a[1] + b[1] for a, b in POLICIES[policy]) / 25, abs=0.08)


@pytest.mark.parametrize(
    "policy", [ap.RandAugment(2, 15, operations=MOVING), ap.TrivialAugment(operations=MOVING)]
)
def test_masks_and_boxes_follow_the_image(policy):
    mask = np.zeros((128, 128), np.uint8)
    mask[54:74, 50:78] = 1
    aug = ap.Compose([policy], (ap.Image(), ap.Mask(fill=0), ap.Boxes("xyxy")))
    for seed in range(20):
        image, moved, boxes = aug(mask * 255, mask, np.float32([[50, 54, 78, 74]]), seed=seed)
        assert ((image > 127) != moved).sum() <= 8
        ys, xs = np.nonzero(moved)
        if len(xs) and moved[1:-1, 1:-1].sum() == len(xs):
            np.testing.assert_allclose(
                boxes[0], [xs.min(), ys.min(), xs.max() + 1, ys.max() + 1], atol=1.5
            )


def test_augmix_is_the_weighted_sum_of_its_chains(photo):
    aug, fractions = ap.AugMix(depth=1, operations=["equalize", "invert"]), []
    for seed in range(60):
        result, trace = aug.record(photo, seed=seed)
        drawn = trace.recording.logs[0][0][0].step.params
        fractions.append(sum(drawn["weights"]))
        expected = photo * (1 - fractions[-1])
        for weight, (step,) in zip(drawn["weights"], drawn["chains"], strict=True):
            name = "invert" if type(step).__name__ == "Gain" else "equalize"
            expected += weight * pillow(photo, name, 0)
        assert difference(result, expected).max() < 0.51
    assert min(fractions) < 0.1 and 0.9 < max(fractions) <= 1


def test_augmix_posterizes_as_the_paper_does():
    for severity, bits in ((2, {4}), (3, {4, 3}), (10, {4, 3, 2, 1})):
        aug = ap.AugMix(severity, width=20, depth=5, operations=["posterize"], style="paper")
        _, trace = aug.record(noise(2, 2, 3), seed=0)
        chains = trace.recording.logs[0][0][0].step.params["chains"]
        assert {step.params["bits"] for chain in chains for step in chain} == bits


def test_augmix_moves_nothing_when_the_sample_has_annotations():
    mask = noise(32, 32) // 128
    image = mask * np.uint8(100) + np.uint8(60)
    assert any(len(np.unique(ap.AugMix()(image, seed=seed))) > 2 for seed in range(10))
    for seed in range(10):
        result = ap.AugMix(style="paper")(image=image, mask=mask, seed=seed)
        np.testing.assert_array_equal(result["mask"], mask)
        assert [len(np.unique(result["image"][mask == value])) for value in (0, 1)] == [1, 1]
    with pytest.raises(ValueError, match="AugMix.*mask.*cannot follow"):
        ap.AugMix(operations=["rotate"])(image=image, mask=mask)


def test_mistakes_are_refused():
    with pytest.raises(ValueError, match="RandAugment: operations must be a list of names"):
        ap.RandAugment(operations=["Rotate"])
    with pytest.raises(ValueError, match="magnitude must be within 0..30"):
        ap.RandAugment(2, 31)
    with pytest.raises(ValueError, match="RandAugment.*needs RGB"):
        ap.RandAugment()(noise(8, 8, 5))
    with pytest.raises(ValueError, match="Move it before Normalize"):
        ap.Compose([ap.Normalize(), ap.TrivialAugment()])(noise(8, 8, 3))


def as_the_library_does(pixels, style, name, level):
    """The results that timm or TensorFlow Models can give at `level` of 10, by Pillow."""
    image, fraction = PIL.Image.fromarray(pixels), level / 10
    rising = style == "timm_increasing"
    if name in ENHANCERS:
        factors = [1 + 0.9 * fraction, 1 - 0.9 * fraction] if rising else [0.1 + 1.8 * fraction]
        return [np.array(ENHANCERS[name](image).enhance(factor)) for factor in factors]
    if name == "posterize":
        bits = 4 - int(4 * fraction) if rising else int(4 * fraction)
        return [pixels >> (8 - bits) << (8 - bits)]
    if name == "solarize":
        threshold = 256 - int(256 * fraction) if rising else int(256 * fraction)
        return [np.array(ImageOps.solarize(image, threshold))]
    if name == "solarize_add":
        return [np.where(pixels < 128, np.minimum(pixels + np.int32(110 * fraction), 255), pixels)]
    shift = 100 if style == "tf_models" else 0.45 * pixels.shape[1]
    return [pillow(pixels, name, sign * fraction, shift=shift) for sign in (1, -1)]


@pytest.mark.parametrize("style", ["timm", "timm_increasing", "tf_models"])
@pytest.mark.parametrize("level", [0, 2.5, 7, 10])
@pytest.mark.slow
def test_each_style_has_its_librarys_strengths(photo, style, level):
    for name in (*ENHANCERS, "posterize", "solarize", "solarize_add", "translate_x", "rotate"):
        aug = ap.RandAugment(1, level, operations=[name], style=style)
        expected = as_the_library_does(photo, style, name, level) + [photo] * (style != "tf_models")
        results = aug(np.stack([photo] * 16), seed=0)
        matches = np.array([[alike(r, e, name) for e in expected] for r in results])
        assert matches.any(axis=1).all() and matches.any(axis=0).all(), name


@pytest.mark.parametrize(
    ("style", "probability", "fractions"),
    [
        ("timm", 0.5 / 15, {"Warp": 5, "Measured": 3, "Curve": 3, "Gain": 2}),
        ("tf_models", 1 / 17, {"Warp": 5, "Measured": 3, "Curve": 3, "Gain": 2, "Erase": 1}),
    ],
)
@pytest.mark.slow
def test_each_style_has_its_librarys_operations(style, probability, fractions):
    _, trace = ap.RandAugment(1000, 1, style=style).record(noise(4, 4, 3), seed=0)
    kinds = collections.Counter(type(e.step).__name__ for e in trace.recording.logs[0][0])
    fractions = {**fractions, "ColorMatrix": 1, "Kernel": 1}
    assert kinds == pytest.approx(
        {kind: 1000 * n * probability for kind, n in fractions.items()}, rel=0.35
    )


def test_cutout_is_a_gray_square_that_grows_with_the_magnitude():
    aug = ap.RandAugment(1, 5, operations=["cutout"], style="tf_models")
    areas = (aug(np.zeros((30, 100, 100, 1), np.uint8), seed=0) == 128).sum(axis=(1, 2, 3))
    assert areas.max() == 40 * 40 and 20 * 20 <= areas.min() < 40 * 40


def test_magnitude_std_is_normal_noise_that_ends_with_the_scale():
    aug = ap.RandAugment(1, 9, operations=["solarize_add"], style="tf_models", magnitude_std=1)
    levels = aug(np.zeros((400, 1, 1, 1), np.uint8), seed=0).ravel()
    assert levels.max() == 110
    assert np.quantile(levels, [0.16, 0.5]) == pytest.approx([87.5, 98.5], abs=2.5)
    with pytest.raises(ValueError, match="timm's magnitudes end at 10"):
        ap.RandAugment(2, 27, style="timm")
