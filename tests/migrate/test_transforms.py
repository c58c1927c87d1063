"""Mapped transforms against albumentations itself."""

import json

import albumentations as A
import numpy as np
import pytest
from scipy import stats

import augpipe as ap
from augpipe.migrate.saved import MAPPERS
from tests.images import difference, noise, read_photo

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

NAMES = MAPPERS.keys() - {"ToTensorV2"}  # albumentations has it only where PyTorch is installed.
PHOTO = read_photo("chelsea.png", (60, 80))
GRAY = np.full((60, 80, 3), 128, np.uint8)
MASK = np.zeros((60, 80), np.uint8)
MASK[20:40, 24:56] = 3
BOXES = np.array([[24, 20, 56, 40]], np.float32)
POINTS = np.array([[30, 25], [50, 35]], np.float32)


def built(text):
    transform = eval(f"A.{text}")
    transform.p = 1
    return transform


def pair(text, mask=None, **settings):
    theirs = A.Compose([built(text)], seed=0, **settings)
    saved = json.loads(json.dumps(A.to_dict(theirs)))
    points = {"keypoints": ap.Keypoints(flip_pairs=())} if "keypoint_params" in settings else None
    mask = True if settings else mask
    return theirs, ap.from_albumentations(saved, mask=mask, targets=points, seed=0)


# The largest difference, in levels.
FIXED_PIXELS = {
    "NoOp()": 0,
    "RandomCrop(70, 90, True, 'bottom_left', 4)": 0,
    "PadIfNeeded(71, 95, border_mode=2)": 0,
    "Pad(5, border_mode=3)": 0,
    "InvertImg()": 0,
    "ToSepia()": 1,
    "ToGray()": 1,
    "ToRGB()": 0,
    "RandomGamma((140, 140))": 1,
    "Solarize((0.4, 0.4))": 0,
    "Posterize(3)": 0,
    "Posterize([(1, 1), (3, 3), (5, 5)])": 0,
    "RandomToneCurve(0)": 1,
    "CLAHE((3, 3), (4, 2))": 0,
    "Equalize()": 1,
    "AutoContrast()": 1,
    "AutoContrast(method='pil')": 1,
    "RandomBrightnessContrast((0.1, 0.1), (-0.3, -0.3))": 1,
    "RGBShift((30, 30), (-20, -20), (5, 5))": 1,
    "HueSaturationValue((15, 15), (-30, -30), (20, 20))": 1,
    "HueSaturationValue((-15, -15), (40, 40), (-20, -20))": 1,
    "ColorJitter((1.3, 1.3), 0, 0, 0)": 1,
    "ColorJitter(0, (0.6, 0.6), 0, 0)": 1,
    "ColorJitter(0, 0, (1.5, 1.5), 0)": 1,
    "ColorJitter(0, 0, 0, (0.2, 0.2))": 1,
    "Normalize()": 1e-5,
    "Normalize(0.5, 0.25)": 1e-5,
    "Normalize(normalization='image')": 1e-3,
    "Normalize(normalization='image_per_channel')": 1e-3,
    "Normalize(normalization='min_max')": 1e-3,
    "Normalize(normalization='min_max_per_channel')": 1e-3,
    "ToFloat()": 1e-6,
    "Sequential([A.ToFloat(), A.FromFloat('uint16')])": 1,
    "Blur((5, 5))": 1,
    "MedianBlur((5, 5))": 0,
    "GaussianBlur(0, (2, 2))": 1,
    "GaussianBlur((5, 5), (3, 3))": 1,
    "MotionBlur((9, 9), False, (25, 25), (0, 0))": 1,
    "MotionBlur((9, 9), False, (200, 200), (0.7, 0.7))": 1,
    "MotionBlur((15, 15), False, (70, 70), (-1, -1))": 1,
    "Defocus((4, 4), (0.3, 0.3))": 1,
    "RingingOvershoot((9, 9), (1, 1))": 1,
    "Emboss((0.4, 0.4), (0.6, 0.6))": 1,
    "Sharpen((0.4, 0.4), (0.7, 0.7))": 1,
    "Sequential([A.ToFloat(), A.Sharpen((0.4, 0.4), method='gaussian', p=1)])": 1e-5,
    "UnsharpMask((5, 5), (2, 2), (0.4, 0.4))": 1,
    "UnsharpMask((5, 5), 0, (0.4, 0.4), 0)": 1,
    "MultiplicativeNoise((1.2, 1.2))": 1,
    "Downscale((0.5, 0.5), {'downscale': 3, 'upscale': 1})": 1,
    "GridDropout(0.5, False, holes_number_xy=(3, 8), shift_xy=(2, 4), fill=(9, 99, 200))": 0,
    "CoarseDropout((1, 1), (60, 60), (80, 80), fill=77)": 0,
    "Sequential([A.Normalize(), A.Pad(2)])": 1e-5,
    "Sequential([A.ToFloat(), A.Pad(2, fill=0.4)])": 1e-6,
    "Sequential([A.Normalize(), A.CoarseDropout((1, 1), (60, 60), (80, 80), 2, p=1)])": 1e-6,
}


@pytest.mark.parametrize("text", FIXED_PIXELS)
def test_fixed_pixels(text):
    theirs, ours = pair(text)
    expected, got = theirs(image=PHOTO)["image"], ours(image=PHOTO)["image"]
    assert got.dtype == (np.float32 if expected.dtype == np.float64 else expected.dtype)
    assert difference(got, expected).max() <= FIXED_PIXELS[text]


@pytest.mark.parametrize(
    "text",
    ["HueSaturationValue((9, 9), (9, 9), (20, 20))", "ColorJitter(0, (2, 2), 1, 0.2)", "ToRGB()"],
)
def test_gray_images(text):
    theirs, ours = pair(text)
    gray = PHOTO[..., 1].copy()
    assert difference(ours(image=gray)["image"], theirs(image=gray)["image"]).max() <= 1


# The mean difference, in levels.
FIXED_GEOMETRY = {
    "HorizontalFlip()": 0,
    "TimeReverse()": 0,
    "VerticalFlip()": 0,
    "Transpose()": 0,
    "Crop(10, 5, 70, 50)": 0,
    "CenterCrop(41, 51)": 0,
    "CenterCrop(71, 51, True, fill=(1, 2, 3), fill_mask=9)": 0,
    "RandomCrop(70, 90, True, 'bottom_left', 1)": 0,
    "Pad((1, 2, 3, 4), fill=50, fill_mask=255)": 0,
    "Pad((3, 6), border_mode=1)": 0,
    "PadIfNeeded(71, 95, border_mode=1)": 0,
    "PadIfNeeded(None, None, 32, 25, 'top_right')": 0,
    "Resize(45, 100)": 0.2,
    "Resize(15, 20)": 0.2,
    "Resize(90, 100, interpolation=2)": 0.2,
    "Resize(90, 100, interpolation=4)": 0.2,
    "Resize(30, 40, interpolation=3)": 0.3,
    "Resize(20, 25, interpolation=3)": 0.01,
    "Resize(90, 100, interpolation=3)": 0.01,
    "Resize(45, 60, 3, area_for_downscale='image')": 0.01,
    "LongestMaxSize(120)": 0.2,
    "LongestMaxSize(max_size_hw=(40, 40))": 0.2,
    "SmallestMaxSize(45)": 0.2,
    "RandomScale((0.5, 0.5))": 0.2,
    "RandomResizedCrop((45, 60), (1, 1), (4 / 3, 4 / 3))": 0.2,
    "RandomSizedCrop((60, 60), (45, 60), 4 / 3)": 0.2,
    "Rotate((25, 25), fill=90, fill_mask=7)": 0.2,
    "Rotate((-40, -40), border_mode=1)": 0.2,
    "Rotate((25, 25), rotate_method='ellipse')": 0.2,
    "ShiftScaleRotate((0.1, 0.1), (-0.2, -0.2), (15, 15))": 0.2,
    "Affine({'x': (0.8, 0.8), 'y': (1.2, 1.2)}, {'x': (0.1, 0.1), 'y': (-0.05, -0.05)})": 0.2,
    "Affine(translate_px={'x': (7, 7), 'y': (-3, -3)}, rotate=(10, 10))": 0.2,
    "Affine((0.9, 0.9), rotate=(30, 30), shear={'x': (20, 20), 'y': (-10, -10)})": 0.2,
}


@pytest.mark.parametrize("text", FIXED_GEOMETRY)
def test_fixed_geometry(text):
    theirs, ours = pair(
        text,
        bbox_params=A.BboxParams("pascal_voc", ["labels"]),
        keypoint_params=A.KeypointParams("xy", remove_invisible=False),
    )
    sample = {"image": PHOTO, "mask": MASK, "bboxes": BOXES, "labels": np.array([4])}
    expected = theirs(**sample, keypoints=POINTS)
    # Their points count pixels, and ours are places: the middle of pixel i is i + 0.5.
    got = ours(**sample, keypoints=POINTS + 0.5)
    assert difference(got["image"], expected["image"]).mean() <= FIXED_GEOMETRY[text]
    assert (got["mask"] != expected["mask"]).mean() <= (0.045 if FIXED_GEOMETRY[text] else 0)
    assert difference(got["bboxes"], expected["bboxes"]).max() <= 0.05
    # Their resizes scale a point's index, which misses the pixel by (factor - 1) / 2.
    reach = 0.51 if "size" in text.lower() or "RandomScale" in text else 0.05
    assert difference(got["keypoints"] - 0.5, expected["keypoints"]).max() <= reach
    assert got["labels"].tolist() == [4]


def change(image):
    def measure(aug):
        moved = aug(image=image)["image"].astype(float) - image
        return [np.abs(moved).mean(), moved.mean(), (moved != 0).mean() * 100]

    return measure


def footprint(aug):
    """The size of the output, and where a patch of the mask has gone."""
    mask = aug(image=PHOTO, mask=MASK)["mask"]
    rows, columns = mask.nonzero()
    return [*mask.shape, len(rows) ** 0.5, rows.mean(), columns.mean()]


DRAWN = {
    "RandomRotate90()": footprint,
    "D4()": change(PHOTO[:, :60]),
    "SquareSymmetry()": change(PHOTO[:, :60]),
    "RandomCrop(45, 50)": footprint,
    "RandomResizedCrop((48, 48), (0.5, 1))": footprint,
    "RandomSizedCrop((40, 55), (48, 48))": footprint,
    "RandomCropFromBorders(0.3, 0.1, 0.2, 0)": footprint,
    "CropNonEmptyMaskIfExists(20, 20)": footprint,
    "LongestMaxSize([40, 40, 120])": footprint,
    "PadIfNeeded(90, 90, position='random')": footprint,
    "ShiftScaleRotate(0.1, 0.4)": footprint,
    "Affine((0.8, 1.8), balanced_scale=True)": footprint,
    "Affine((0.5, 1.5), keep_ratio=True)": footprint,
    "GridDistortion()": footprint,
    "RandomGridShuffle((2, 2))": change(PHOTO),
    "ChannelShuffle()": change(PHOTO),
    "ChannelDropout((1, 2), 200)": change(PHOTO),
    "ColorJitter()": change(PHOTO),
    "RandomBrightnessContrast()": lambda aug: change(PHOTO)(aug)[:2],
    "RandomToneCurve(0.2)": lambda aug: change(PHOTO)(aug)[:2],
    "GaussianBlur((3, 7))": lambda aug: change(PHOTO)(aug)[:1],
    "MotionBlur((3, 11))": lambda aug: change(PHOTO)(aug)[:1],
    "GaussNoise()": change(GRAY),
    "GaussNoise((0.05, 0.1), (0.1, 0.2), False)": lambda aug: change(GRAY)(aug)[:2],
    "GaussNoise((0.1, 0.1), noise_scale_factor=0.5)": lambda aug: change(GRAY)(aug)[:1],
    "ISONoise()": lambda aug: change(PHOTO)(aug)[:1],
    "ShotNoise()": lambda aug: change(GRAY)(aug)[:1],
    "SaltAndPepper()": change(GRAY),
    "MultiplicativeNoise((0.7, 1.1), True, True)": lambda aug: change(GRAY)(aug)[:2],
    "ImageCompression('jpeg', (20, 60))": lambda aug: change(PHOTO[..., 1].copy())(aug)[:1],
    "CoarseDropout()": change(GRAY),
    "CoarseDropout((2, 5), (4, 9), (6, 20), 'random')": change(GRAY),
    "Erasing((0.05, 0.2))": change(GRAY),
    "GridDropout(unit_size_range=(10, 11))": change(GRAY),
    "XYMasking((1, 2), (0, 1), (3, 9), (10, 20), 255)": change(GRAY),
    "TimeMasking()": change(GRAY),
    "FrequencyMasking()": change(GRAY),
    "PixelDropout(0.1, drop_value=200)": change(GRAY),
}


def assert_same_law(first, second):
    first, second = np.array(first, float), np.array(second, float)
    error = np.sqrt((first.var(axis=0) + second.var(axis=0)) / len(first))
    assert (abs(first.mean(0) - second.mean(0)) <= 4 * error + 0.07 * abs(first).mean(0)).all()
    assert (abs(first.std(0) - second.std(0)) <= 0.3 * first.std(0) + 0.5).all()


@pytest.mark.parametrize("text", DRAWN)
def test_random_draws_have_the_same_law(text):
    augs = pair(text, mask=DRAWN[text] is footprint or None)
    assert_same_law(*([DRAWN[text](aug) for _ in range(200)] for aug in augs))


BOX_CROPS = ["BBoxSafeRandomCrop()", "RandomSizedBBoxSafeCrop(48, 64)"]


@pytest.mark.parametrize("text", BOX_CROPS)
def test_box_safe_crops_have_the_same_law(text):
    augs = pair(text, bbox_params=A.BboxParams("pascal_voc"))
    sample = {"image": PHOTO, "mask": MASK, "bboxes": BOXES}
    assert_same_law(*([aug(**sample)["bboxes"][0] for _ in range(200)] for aug in augs))


def assert_same_columns(measure, text, count=400):
    theirs, ours = (np.array([measure(aug) for _ in range(count)]) for aug in pair(text))
    assert stats.ks_2samp(theirs, ours, method="asymp").pvalue.min() > 1e-4


def shifts(rows, columns):
    """Measures how far away these pixels are read from."""
    places = np.dstack(np.indices((120, 160), np.float32))

    def measure(aug):
        return (aug(image=places / 160)["image"] * 160 - places)[rows, columns].ravel()

    return measure


@pytest.mark.parametrize("scale", [(0.05, 0.1), (0.01, 0.3)])
def test_perspective_has_the_same_distribution(scale):
    measure = shifts([20, 20, 60, 110, 110], [20, 150, 80, 20, 150])
    assert_same_columns(measure, f"Perspective({scale})")


@pytest.mark.parametrize("text", ["120, 6", "200, 20", "60, 4, noise_distribution='uniform'"])
def test_elastic_has_the_same_distribution(text):
    measure = shifts([4, 60, 60, 60, 115], [80, 4, 80, 155, 80])
    assert_same_columns(measure, f"ElasticTransform({text}, border_mode=1)", 200)


@pytest.mark.parametrize("text", ["Erasing()", "Erasing((0.05, 0.6), (0.5, 6))"])
def test_erasing_has_the_same_distribution(text):
    def region(aug):
        rows, columns = np.nonzero(aug(image=GRAY)["image"][..., 0] == 0)
        return rows.min(), columns.min(), np.ptp(rows), np.ptp(columns), len(rows)

    assert_same_columns(region, text, 800)


def test_erasing_covers_nothing_where_not_every_ratio_fits():
    # albumentations draws no hole here, and then fails to apply that.
    _, ours = pair("Erasing((0.5, 0.6))")
    np.testing.assert_array_equal(ours(image=GRAY)["image"], GRAY)


def test_erasing_draws_a_batch_like_single_images():
    _, ours = pair("Erasing()")
    batch = (ours(image=np.stack([GRAY] * 400))["image"] == 0).mean(axis=(1, 2, 3))
    singles = [(ours(image=GRAY)["image"] == 0).mean() for _ in range(400)]
    assert stats.ks_2samp(batch, singles, method="asymp").pvalue > 1e-4


@pytest.mark.parametrize("mode", ["camera", "fisheye"])
def test_optical_distortion_reads_the_same_places(mode):
    theirs, ours = pair(f"OpticalDistortion((-0.5, -0.5), mode={mode!r})")
    places = np.dstack(np.indices((200, 200), np.float32)) / 200
    assert difference(ours(image=places)["image"], theirs(image=places)["image"]).max() < 0.8 / 200


def test_compression_is_theirs_with_red_and_blue_in_their_places():
    theirs, ours = pair("ImageCompression('jpeg', (30, 30))")
    expected = theirs(image=PHOTO[..., ::-1].copy())["image"][..., ::-1]
    assert difference(ours(image=PHOTO)["image"], expected).max() <= 1


def test_dropout_fills_masks_in_the_same_regions():
    _, ours = pair("CoarseDropout((3, 3), fill=0, fill_mask=9)")
    out = ours(image=noise(60, 80, 3) | 1, mask=MASK)
    assert (out["mask"] == 9).any()
    np.testing.assert_array_equal(out["mask"] == 9, out["image"][..., 0] == 0)


def test_every_mapping_is_compared():
    texts = [*FIXED_PIXELS, *FIXED_GEOMETRY, *DRAWN, *BOX_CROPS]
    compared = {text.partition("(")[0] for text in texts}
    by_tests_of_their_own = {"FromFloat", "Perspective", "ElasticTransform", "OpticalDistortion"}
    assert NAMES - compared == by_tests_of_their_own


NEEDS = {
    "CenterCrop RandomCrop Resize CropNonEmptyMaskIfExists RandomSizedBBoxSafeCrop": "40, 40",
    "LongestMaxSize SmallestMaxSize": "40",
    "RandomResizedCrop": "(40, 40)",
    "RandomSizedCrop": "(30, 50), (40, 40)",
    "Crop": "0, 0, 40, 40",
    "XYMasking": "2, 2, 5, 5",
}


@pytest.mark.parametrize("name", sorted(NAMES))
def test_defaults_run_save_and_leave_no_argument_unread(name):
    arguments = next((text for names, text in NEEDS.items() if name in names.split()), "")
    theirs, ours = pair(f"{name}({arguments})", bbox_params=A.BboxParams("pascal_voc"))
    assert ours(image=PHOTO, mask=MASK, bboxes=BOXES)["image"].ndim == 3
    assert ap.from_json(ours.to_json()) == eval(repr(ours), dict(vars(ap))) == ours
    saved = A.to_dict(theirs)
    saved["transform"]["transforms"][0]["novelty"] = 1
    with pytest.raises(ValueError, match=rf"{name}\(novelty=1\)"):
        ap.from_albumentations(saved)
