"""Every registered transform, on every kind of image that users have."""

import dataclasses
from functools import cache

import numpy as np
import pytest

import augpipe as ap
from augpipe.core.levels import IMAGE_DTYPES
from augpipe.core.params import options_of
from tests.cases import HEIGHT, PHOTO, WIDTH, case
from tests.catalogue import EXAMPLES
from tests.contract.outcomes import arrays, attempt, is_refusal
from tests.images import noise

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
every_transform = pytest.mark.parametrize("transform", EXAMPLES.values(), ids=EXAMPLES)

PLANES = np.dstack([PHOTO, noise(HEIGHT, WIDTH, 3)])
# Their output's dtype is their own.
CONVERTING = ("Normalize", "Standardize", "ToDtype", "ToFloat", "Window")


def with_each_choice(transform):
    """The transform, and one for each other word, flag or kind of fill that it takes."""
    yield transform
    for field in dataclasses.fields(transform):
        flags = field.metadata["rule"].options if field.metadata else ()
        fills = (1,) * (field.name == "fill")
        for option in dict.fromkeys((*flags, *options_of(field.type), *fills)):
            try:
                other = dataclasses.replace(transform, **{field.name: option})
            except (TypeError, ValueError):
                continue  # It does not go with the example's other arguments.
            if other != transform:
                yield other


def typed(pixels, dtype):
    """uint8 pixels on the full range of `dtype`."""
    if np.dtype(dtype).kind == "f":
        return (pixels / 255).astype(dtype)
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    return (pixels.astype(np.int32) * ((high - low) // 255) + low).astype(dtype)


def unit(pixels):
    if pixels.dtype.kind not in "iu":
        return pixels.astype(np.float64)
    low, high = np.iinfo(pixels.dtype).min, np.iinfo(pixels.dtype).max
    return (pixels.astype(np.float64) - low) / (high - low)


def images(result):
    views = result if isinstance(result, tuple) else (result,)
    return [image for view in views for image in arrays(view["image"])]


@cache
def needs_only_an_image(kind):
    aug, sample = case(EXAMPLES[kind.__name__])
    alone = ap.Compose(aug.transforms, {"image": aug.targets["image"]})
    return attempt(alone, {"image": sample["image"]}) is not None


def lean(transform, image):
    """Its case without the other fields, if it can do without. They make planning slow."""
    aug, sample = case(transform, image)
    if not needs_only_an_image(type(transform)):
        return aug, sample
    return ap.Compose(aug.transforms, {"image": aug.targets["image"]}), {"image": sample["image"]}


def declared(aug, **options):
    image = dataclasses.replace(aug.targets["image"], **options)
    return dataclasses.replace(aug, targets={**aug.targets, "image": image})


def test_a_librarys_error_does_not_pass_for_ours():
    with pytest.raises(ValueError, match="broadcast") as leaked:
        attempt(ap.Lambda(lambda image, rng: image + np.zeros(7)), PHOTO)
    assert not is_refusal(leaked.value)
    assert attempt(ap.CenterCrop(99), PHOTO) is None


@every_transform
def test_tiny_images_of_each_dtype_and_channel_count(transform):
    shapes = [((1, 1, count), dtype) for count in range(1, 7) for dtype in IMAGE_DTYPES]
    cases = [lean(transform, typed(noise(*shape), dtype)) for shape, dtype in shapes]
    cases += [case(transform, noise(*shape)) for shape in ((1, 1, 3), (1, 3, 4), (4, 1, 1))]
    for aug, sample in cases:
        result = attempt(aug, sample)
        assert result is None or all(np.isfinite(x).all() for x in images(result))


def test_erasing_a_lone_rgba_pixel_spares_its_alpha():
    assert ap.PixelDropout(1, fill=1)(np.uint8([[[1, 2, 3, 4]]])).tolist() == [[[255, 255, 255, 4]]]


@every_transform
def test_more_bands_and_longer_sides_than_opencv_takes(transform):
    aug, sample = lean(transform, noise(3, 4, 600))
    results = [attempt(declared(aug, channels=600), sample)]
    results.append(attempt(transform, noise(1, 33_000, 3)))
    assert all(each.size for result in results if result is not None for each in arrays(result)[:1])


@every_transform
def test_each_choice_on_odd_images(transform):
    for other in list(with_each_choice(transform))[1:]:
        for shape, dtype in zip(
            ((1, 1, 4), (9, 9, 2), (1, 1, 1), (2, 1, 6), (1, 1, 3), (9, 9, 5)),
            IMAGE_DTYPES,
            strict=True,
        ):
            result = attempt(*lean(other, typed(noise(*shape), dtype)))
            assert result is None or all(np.isfinite(x).all() for x in images(result))


@every_transform
@pytest.mark.parametrize("dtype", ["int16", "float16", "float64"])
def test_an_image_keeps_its_dtype_and_looks_as_it_does_in_float32(transform, dtype):
    for channels in (1, 3, 4, 5):
        given = typed(PLANES[..., :channels], dtype)
        expected = attempt(*lean(transform, unit(given).astype(np.float32)))
        aug, sample = lean(transform, given)
        if dtype == "int16":
            aug = declared(aug, fill=-32768, value_range=(-32768, 32767))
        result = attempt(aug, sample)
        assert (result is None) == (expected is None)
        assert result is not None or channels != 3
        for image, oracle in zip(images(result or ()), images(expected or ()), strict=True):
            if type(transform).__name__ not in CONVERTING:
                assert image.dtype == dtype
            if type(transform).__name__ != "Window":  # Its numbers are in the image's units.
                assert np.abs(unit(image) - unit(oracle)).mean() < 2e-3


@every_transform
@pytest.mark.parametrize("channels", [1, 2, 5])
def test_a_channel_count_that_only_the_draw_tells(transform, channels):
    recount = ap.Lambda(lambda x, rng: np.dstack([x, x])[..., :channels], shape=(None,) * 3)
    for other in with_each_choice(transform) if not transform.geometric else [transform]:
        for dtype in ("uint8", "float32") if other is transform else ("uint8",):
            aug, sample = lean(other, typed(PHOTO, dtype))
            aug = dataclasses.replace(aug, transforms=[recount, other])
            result = attempt(aug, sample)
            assert result is None or all(np.isfinite(x).all() for x in images(result))


@every_transform
def test_images_that_differ_in_channels_and_dtype(transform):
    for other in with_each_choice(transform) if not transform.geometric else [transform]:
        for first, second, dtype in (
            (3, 1, "float32"),
            (1, 4, "uint8"),
            (3, 5, "uint16"),
            (5, 2, "uint8"),
        ):
            aug, sample = lean(other, PLANES[..., :first])
            sample["other"] = typed(np.concatenate([sample["image"]] * 4, -1)[..., :second], dtype)
            aug = dataclasses.replace(aug, targets={**aug.targets, "other": aug.targets["image"]})
            result = attempt(aug, sample)
            assert result is None or all(np.isfinite(x).all() for x in arrays(result))


def layouts(value):
    yield np.asfortranarray(value)
    yield np.repeat(value, 2, axis=-1)[..., ::2]
    yield np.flip(np.flip(value).copy())
    yield np.pad(value, 1)[(slice(1, -1),) * value.ndim]


@every_transform
@pytest.mark.parametrize("dtype", ["uint8", "float32", "float64"])
def test_the_memory_layout_does_not_change_the_bits(transform, dtype):
    aug, sample = case(transform, typed(PHOTO, dtype))
    writable = {key: value.copy() for key, value in sample.items()}
    expected = arrays(aug(writable, seed=1))
    laid_out = {key: list(layouts(v)) if v.ndim else [v] * 4 for key, v in sample.items()}
    for other in (sample, *({k: each[i] for k, each in laid_out.items()} for i in range(4))):
        for value, oracle in zip(arrays(aug(other, seed=1)), expected, strict=True):
            np.testing.assert_array_equal(value, oracle, strict=True)


@every_transform
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_no_data_stays_no_data_and_spares_the_rest(transform, dtype):
    image = typed(PHOTO, dtype)
    image[18:22, 24:28] = np.nan
    aug, sample = lean(transform, image)
    if isinstance(transform, ap.ToDtype):
        with pytest.raises(ValueError, match="NaN, which uint8 cannot"):
            aug(sample, seed=1)
        return
    before = np.isnan(sample["image"])
    for result in images(aug(sample, seed=1)):
        assert np.isfinite(result).mean() > 0.8
        if transform.needs_range and not transform.geometric and not hasattr(transform, "occlude"):
            assert np.isnan(result).sum() == before.sum()
            assert result.shape != before.shape or (np.isnan(result) == before).all()
    all_missing = attempt(*lean(transform, np.full_like(image, np.nan)))
    assert all_missing is not None


@every_transform
@pytest.mark.parametrize("dtype", ["float32", "uint16"])
def test_what_one_pipeline_puts_out_another_accepts(transform, dtype):
    """Squares of two pixels make cubic and Lanczos weights overshoot most."""
    y, x = np.indices((HEIGHT, WIDTH)) // 2
    white = 1 if dtype == "float32" else 4095
    board = np.dstack([(x + y) % 2 * white] * 3).astype(dtype)
    for other in with_each_choice(transform):
        aug, sample = lean(other, board)
        result = attempt(declared(aug, value_range=(0, white)), sample)
        if type(other).__name__ in (*CONVERTING, "ChannelsFirst"):
            continue
        for image in images(result or ()):
            rows = image.reshape(-1, *image.shape[-2:])
            assert ap.Compose([ap.Invert()], ap.Image(value_range=(0, white)))(rows).size
