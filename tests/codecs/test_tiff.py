"""`Decode` on TIFF files of every layout, against the arrays that they were written from."""

import io
import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import PIL.Image
import pytest
import tensorflow as tf
import tifffile

import augpipe as ap
from tests.images import ROOT, difference, encode, noise


def tiff(array, photometric="minisblack", planar=False, orientation=1, **options):
    """`array` is `[H,W]` or `[H,W,C]`, and becomes one page."""
    if array.ndim == 3:
        options["planarconfig"] = "separate" if planar else "contig"
        array = np.moveaxis(array, 2, 0) if planar else array
    file, tags = io.BytesIO(), [(274, "H", 1, orientation, True)]
    tifffile.imwrite(file, array, photometric=photometric, extratags=tags, **options)
    return file.getvalue()


def paged(array, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, array, **options)
    return file.getvalue()


def numbers(dtype, *shape):
    rng, dtype = np.random.default_rng(0), np.dtype(dtype)
    if dtype.kind == "f":
        return rng.normal(0, 1000, shape).astype(dtype)
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def same(result, expected):
    np.testing.assert_array_equal(result, expected, strict=True)


def ids(data, target=ap.Mask()):  # noqa: B008
    return ap.Compose([ap.Decode()], target)(data)


LAYOUTS = {
    "strips": {"rowsperstrip": 4},
    "planes": {"planar": True},
    "tiles": {"tile": (16, 16), "compression": "zlib"},
    "tiled planes": {"tile": (16, 16), "planar": True, "compression": "lzw", "predictor": True},
    "big": {"bigtiff": True, "byteorder": ">", "compression": "zstd"},
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "float32"])
def test_every_band_comes_as_it_is_stored(layout, dtype):
    for count, photometric in [(2, None), (3, "rgb"), (3, None), (4, None), (7, None), (40, None)]:
        array = numbers(dtype, 19, 21, count)
        data = tiff(array, photometric or "minisblack", **LAYOUTS[layout])
        same(ap.Decode(count, dtype=dtype)(data), array)


@pytest.mark.parametrize("bits", [1, 2, 4, 8, 10, 12, 14, 16, 32])
def test_an_image_scales_by_its_bit_depth_and_a_mask_does_not(bits):
    white = 2**bits - 1
    array = np.array([[0, 1, white // 2, white]], np.min_scalar_type(white))
    data = tiff(array > 0) if bits == 1 else tiff(array, bitspersample=bits)
    np.testing.assert_allclose(ap.Decode(1, dtype="float32")(data)[..., 0], array / white, 1e-6)
    for dtype, top in (("uint8", 255), ("uint16", 65535)):
        expected = np.rint(array * (top / white)).astype(dtype)
        same(ap.Decode(dtype=dtype)(data), np.dstack([expected] * 3))
    same(ids(data, ap.Heatmap()), array.astype(np.float32))


def test_a_declared_range_describes_the_stored_numbers():
    twelve = np.uint16([[0, 100, 4095]])
    aug = ap.Compose([ap.Decode(1, dtype="uint16")], ap.Image(value_range=(0, 4095)))
    for data in (tiff(twelve, bitspersample=12), tiff(twelve)):
        same(aug(data)[..., 0], twelve)
    heights = np.float32([[-20.5, 0.5, 900]])
    aug = ap.Compose([ap.Decode(1, dtype="float32")], ap.Image(value_range=(-100, 1000)))
    same(aug(tiff(heights))[..., 0], heights)


@pytest.mark.parametrize("dtype", ["int8", "int16", "int32", "float16", "float64"])
def test_signed_and_float_numbers_are_not_scaled(dtype):
    array = np.array([[-100, 0, 100]], dtype)
    same(ap.Decode(dtype="float32")(tiff(array)), np.dstack([array] * 3).astype(np.float32))
    declared = ap.Compose([ap.Decode(1, dtype="float32")], ap.Image(value_range=(-50, 200)))
    same(declared(tiff(abs(array))).ravel(), np.float32([100, 0, 100]))
    same(
        ap.Decode(2, dtype="float32")(tiff(np.dstack([abs(array)] * 2)))[0, 0],
        np.float32([100] * 2),
    )
    with pytest.raises(ValueError, match=f'holds {dtype} values.*dtype="float32"'):
        ap.Decode()(tiff(array))


@pytest.mark.parametrize("value_range", [None, (0, 255), (-1, 1)])
@pytest.mark.parametrize("array", [np.int16([[0, 99]]), np.int32([[0, 9]]), np.float32([[0, 0.5]])])
def test_numbers_stay_whether_or_not_one_is_negative(array, value_range):
    aug = ap.Compose([ap.Decode(1, dtype="float32")], ap.Image(value_range=value_range))
    for each in (array, -array):
        same(aug(tiff(each))[..., 0], each.astype(np.float32))


def test_signed_numbers_are_read_as_unsigned_only_if_they_fit():
    same(ap.Decode(1)(tiff(np.int16([[0, 200]]))).ravel(), np.uint8([0, 200]))
    same(ap.Decode(1, dtype="uint16")(tiff(np.int8([[0, 99]]))).ravel(), np.uint16([0, 99]))
    with pytest.raises(ValueError, match="holds int16 values.*do not fit uint8"):
        ap.Decode()(tiff(np.int16([[0, 1000]])))


def test_white_behind_transparency_is_that_of_the_declared_range():
    data = tiff(np.uint16([[[7, 8, 9, 65535], [7, 8, 9, 0]]]), "rgb", extrasamples=[2])
    aug = ap.Compose([ap.Decode(dtype="uint16")], ap.Image(value_range=(0, 4095)))
    assert aug(data).tolist() == [[[7, 8, 9], [4095] * 3]]


@pytest.mark.parametrize("dtype", ["int8", "uint32", "int64", "uint64", "float32"])
def test_a_mask_of_any_type_gives_its_ids(dtype):
    same(ids(tiff(np.array([[0, 3, 127]], dtype))), np.int32([[0, 3, 127]]))


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.int64([[0, 2**31]]), "2147483648, which does not fit int32"),
        (np.uint32([[0, 2**32 - 1]]), "4294967295, which does not fit int32"),
        (np.float32([[0, 0.5]]), "fractions such as 0.5"),
        (np.float32([[0, np.nan]]), "nan, not ids"),
        (noise(4, 4, 2), "2 bands that differ"),
        (np.dstack([noise(4, 4)] * 4 + [noise(4, 4, seed=1)]), "5 bands that differ"),
        (np.complex64([[1j]]), "no real numbers"),
    ],
)
def test_ids_are_never_changed_to_fit(array, message):
    with pytest.raises(ValueError, match=message):
        ids(tiff(array))


@pytest.mark.parametrize(
    "array", [np.array([[False, True]]), np.uint8([[0, 3]]), np.uint16([[0, 3]])]
)
def test_min_is_white_inverts_an_image_and_no_mask(array):
    data, white = tiff(array, "miniswhite"), 1 if array.dtype == bool else np.iinfo(array.dtype).max
    same(ids(data), array.astype(np.int32))
    np.testing.assert_allclose(ap.Decode(1, dtype="float32")(data)[..., 0], 1 - array / white, 1e-6)


def test_a_band_is_alpha_only_if_the_file_says_so():
    array = noise(6, 6, 4)
    infrared, clear = (tiff(array, "rgb", extrasamples=[kind]) for kind in (0, 2))
    same(ap.Decode(4, background=255)(infrared), array)
    same(ap.Decode(4)(clear), array)
    same(ap.Decode(background=None)(clear), array[..., :3])
    with pytest.raises(ValueError, match=r"has 4 bands, not 3.*channels=4.*To choose bands"):
        ap.Decode()(infrared)
    five = noise(6, 6, 5)
    data = tiff(five, "rgb", extrasamples=[0, 2])
    same(ap.Decode(5)(data), five)
    same(ap.Decode(4, background=None)(data), five[..., :4])


def test_premultiplied_colors_are_divided_by_alpha():
    data = tiff(np.uint16([[[1000, 0, 13107, 13107], [0, 0, 0, 0]]]), "rgb", extrasamples=[1])
    assert ap.Decode(4, dtype="uint16")(data).tolist() == [[[5000, 0, 65535, 13107], [0] * 4]]


@pytest.mark.parametrize(("count", "channels"), [(7, 3), (7, 1), (7, 8), (3, 2), (1, 5)])
def test_a_wrong_number_of_channels_names_the_right_one(count, channels):
    with pytest.raises(ValueError, match=rf"has {count} band.*Decode\(channels={count}\)"):
        ap.Decode(channels)(tiff(noise(4, 4, count).squeeze()))


@pytest.mark.parametrize("options", [{}, {"imagej": True}, {"ome": True}, {"volumetric": True}])
def test_pages_are_bands_if_their_number_is_asked_for(options):
    stack = numbers("uint16", 10, 6, 8)
    data = paged(stack, **options)
    same(ap.Decode(10, dtype="uint16")(data), np.moveaxis(stack, 0, 2))
    with pytest.raises(ValueError, match=r"10 pages.*channels=10.*key=0"):
        ap.Decode(dtype="uint16")(data)
    with pytest.raises(ValueError, match=r"10 pages\. To choose a page"):
        ids(data)


def test_bands_saved_by_tifffile_without_options():
    array = numbers("uint16", 6, 8, 7)
    same(ap.Decode(7, dtype="uint16")(paged(array)), array)


def test_overviews_are_no_pages():
    file, array = io.BytesIO(), noise(32, 32, 3)
    with tifffile.TiffWriter(file) as writer:
        writer.write(array)
        writer.write(array[::2, ::2], subfiletype=1)
    same(ap.Decode()(file.getvalue()), array)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orient_false_gives_the_stored_pixels(orientation):
    array = numbers("uint16", 5, 7, 3)
    same(
        ap.Decode(dtype="uint16", orient=False)(tiff(array, "rgb", orientation=orientation)), array
    )


@pytest.mark.parametrize("mode", ["P", "PA", "LA", "CMYK", "YCbCr", "LAB"])
def test_other_color_spaces_become_rgb(photo, mode):
    image = PIL.Image.fromarray(photo).convert(mode)
    result = ap.Decode()(encode(image, "TIFF", compression="tiff_lzw"))
    assert difference(result, np.array(image.convert("RGB"))).max() <= 2


def test_the_limit_counts_bands_and_pages(monkeypatch):
    for data in (tiff(noise(6, 8, 10)), paged(noise(10, 6, 8))):
        monkeypatch.setattr(ap.limits, "decoded_pixels", 480)
        assert ap.Decode(10)(data).shape == (6, 8, 10)
        monkeypatch.setattr(ap.limits, "decoded_pixels", 479)
        with pytest.raises(
            ValueError, match=r"6x8 pixels (in 10 bands|on 10 pages).*decoded_pixels"
        ):
            ap.Decode(10)(data)


@pytest.mark.parametrize(
    "tags",
    [
        {"ImageWidth": 16000, "ImageLength": 16000},
        {"SamplesPerPixel": 60000, "ImageWidth": 4000},
        {"TileWidth": 60000, "TileLength": 60000},
    ],
)
def test_a_claimed_size_is_refused_before_memory_is_spent(tmp_path, tags):
    path = tmp_path / "huge.tif"
    path.write_bytes(tiff(noise(16, 16, 7), tile=(16, 16), compression="zlib"))
    with tifffile.TiffFile(path, mode="r+b") as file:
        for name, value in tags.items():
            file.pages[0].tags[name].overwrite(value)
    tracemalloc.start()
    with pytest.raises(ValueError, match="limits.decoded_pixels"):
        ap.read_image(path, 7)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**7


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_truncated_file_is_refused(layout):
    data = tiff(noise(40, 40, 3), "rgb", **LAYOUTS[layout])
    for length in (6, 100, len(data) // 2, len(data) - 20):
        with pytest.raises(ValueError, match="truncated"):
            ap.Decode()(data[:length])


WITHOUT_IMAGECODECS = """
import pickle, sys
sys.modules["imagecodecs"] = None
results = []
for aug, data in pickle.load(sys.stdin.buffer):
    try:
        results.append(aug(data))
    except ValueError as error:
        results.append(str(error))
pickle.dump(results, sys.stdout.buffer)
"""


def test_without_imagecodecs_the_files_that_need_it_name_the_extra(photo):
    bilevel = PIL.Image.fromarray(photo).convert("1")
    readable = [tiff(photo, "rgb", compression=each) for each in (None, "zlib", "packbits")]
    refused = [tiff(photo, "rgb", compression=each) for each in ("lzw", "jpeg")]
    refused += [encode(bilevel, "TIFF", compression="group4"), tiff(photo // 16, bitspersample=4)]
    given = pickle.dumps([(ap.Decode(), data) for data in readable + refused])
    command = [sys.executable, "-c", WITHOUT_IMAGECODECS]
    done = subprocess.run(command, input=given, capture_output=True, cwd=ROOT, check=True)
    results = pickle.loads(done.stdout)
    for result in results[: len(readable)]:
        same(result, photo)
    assert ["augpipe[tiff]" in each for each in results[len(readable) :]] == [True] * 4


def test_a_fourth_band_is_a_color_unless_the_file_calls_it_alpha():
    data, steps = tiff(noise(6, 6, 4), "rgb", extrasamples=[0]), [ap.Decode(4), ap.Invert()]
    for each in (data, tiff(noise(6, 6, 4)), paged(np.moveaxis(noise(6, 6, 4), 2, 0), imagej=True)):
        batches = tf.data.Dataset.from_tensor_slices([each] * 2).batch(2).map(ap.Compose(steps))
        same(next(iter(batches)).numpy()[1], 255 - noise(6, 6, 4))
    normalized = ap.Compose([ap.Decode(4), ap.Normalize(0.5, 0.25)])(data)
    np.testing.assert_allclose(normalized, (noise(6, 6, 4) / 255 - 0.5) / 0.25, atol=1e-5)
    with pytest.raises(ValueError, match="for 3 channels.*fourth band is a color"):
        ap.Compose([ap.Decode(4), ap.Normalize()])(data)
    with pytest.raises(ValueError, match=r"fourth band.*alpha=False"):
        ap.Compose(steps)(image=[data, encode(noise(6, 6, 4))])
    same(ap.Compose(steps, ap.Image(alpha=False))(data), 255 - noise(6, 6, 4))
    for data in (tiff(noise(6, 6, 4), "rgb", extrasamples=[2]), encode(noise(6, 6, 3), "JPEG")):
        same(ap.Compose(steps)(data)[..., 3], ap.Decode(4)(data)[..., 3])


def test_a_chain_of_pages_that_loops_or_breaks_still_gives_the_first():
    array = noise(6, 8, 3)
    data = tiff(array, "rgb")
    link = 10 + 12 * int.from_bytes(data[8:10], "little")
    for target in (8, 10**6):
        broken = data[:link] + target.to_bytes(4, "little") + data[link + 4 :]
        same(ap.Decode()(broken), array)
