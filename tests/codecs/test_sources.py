"""Windows of large files, with the whole array as the oracle."""

import nibabel
import numpy as np
import pytest
import tifffile

import augpipe as ap
from augpipe.codecs.tiff_windows import LargeTiff
from tests.datasets.test_cache import smooth
from tests.images import noise

PIXELS = noise(1100, 1000, 3)
CHAINS = [
    [ap.RandomCrop(70)],
    [ap.HorizontalFlip(), ap.Rotate(40), ap.RandomCrop(64), ap.Brightness(0.2)],
    [ap.RandomCrop(260), ap.Resize(50)],
    [ap.RandomCrop(90), ap.Rotate(40, border="reflect")],
]


@pytest.mark.parametrize(
    "layout",
    [
        {},
        {"byteorder": ">", "planarconfig": "separate"},
        {"tile": (64, 96), "compression": "zlib", "compressionargs": {"level": 0}},
        {"tile": (128, 128), "planarconfig": "separate"},
        {"rowsperstrip": 7, "compression": "packbits"},
    ],
)
def test_a_patch_of_a_tiff_is_read_within_the_limit(tmp_path, monkeypatch, layout):
    planes = PIXELS.transpose(2, 0, 1) if "planarconfig" in layout else PIXELS
    tifffile.imwrite(tmp_path / "1.tif", planes, photometric="rgb", **layout)
    data = ap.datasets.images(tmp_path)
    monkeypatch.setattr(ap.limits, "decoded_pixels", 500_000)
    for seed, steps in enumerate(CHAINS * 3):
        aug = ap.Compose([ap.Decode(), *steps])
        np.testing.assert_array_equal(aug(data[0], seed=seed)["image"], aug(PIXELS, seed=seed))
    with pytest.raises(ValueError, match="crop first.*decoded_pixels"):
        ap.Decode()(data[0])


def test_a_slide_far_larger_than_memory(tmp_path):
    tile, count = noise(1024, 1024, 3), 200
    tiles = (
        tile if number in (0, count // 2 * (count + 1)) else None for number in range(count**2)
    )
    shape = (1024 * count, 1024 * count, 3)
    tifffile.imwrite(
        tmp_path / "1.tif", tiles, shape=shape, dtype="u1", tile=(1024, 1024), compression="zlib"
    )
    data = ap.datasets.images(tmp_path)
    expected = np.pad(tile[:200, :200], [(200, 0), (200, 0), (0, 0)])
    (batch,) = data.batches(ap.Compose([ap.Decode(), ap.CenterCrop(400)]), 1, select="image")
    np.testing.assert_array_equal(batch[0], expected)
    steps = [ap.Decode(), ap.Rotate((30, 30)), ap.CenterCrop(100)]
    difference = ap.Compose(steps)(data[0])["image"].astype(int) - ap.Compose(steps)(expected)
    assert np.abs(difference).mean() < 1


def test_the_pyramid_is_read_where_the_chain_shrinks(tmp_path, monkeypatch):
    pixels = smooth(1200, 1000)
    with tifffile.TiffWriter(tmp_path / "1.tif") as file:
        file.write(pixels, tile=(128, 128), subifds=2)
        for side in (600, 500), (300, 250):
            file.write(smooth(*side), tile=(128, 128), subfiletype=1)
    read, stored = [], LargeTiff.stored
    monkeypatch.setattr(LargeTiff, "stored", lambda *a: read.append(a[2]) or stored(*a))
    for size in 200, 100, 50:  # A level is read only if a shrink of 2 is then left.
        aug = ap.Compose([ap.Decode(), ap.RandomCrop(500), ap.Resize(size)])
        own = aug(ap.datasets.images(tmp_path)[0], seed=size)["image"]
        assert np.abs(own.astype(int) - aug(pixels, seed=size)).mean() < 1
    assert read == [(1200, 1000), (600, 500), (300, 250)]


@pytest.mark.parametrize("ending", [".npy", ".nii", ".nii.gz"])
def test_patches_of_scans(tmp_path, monkeypatch, ending):
    rng = np.random.default_rng(0)
    arrays = {
        "image": rng.integers(-1000, 1000, (50, 60, 70), np.int16),
        "mask": rng.integers(0, 3, (50, 60, 70), np.uint8),
    }
    for name, array in arrays.items():
        (tmp_path / name).mkdir()
        if ending == ".npy":
            np.save(tmp_path / name / "1.npy", array)
        else:
            image = nibabel.Nifti1Image(array, np.diag([1, 2, 3, 1]))
            nibabel.save(image, tmp_path / name / f"1{ending}")
    files = ap.datasets.pairs(tmp_path / "image", tmp_path / "mask", fill=0)
    assert files.spacings.tolist() == [[1, 1, 1] if ending == ".npy" else [1, 2, 3]]
    assert set(files.remap({2: 7}).counts()) == {1, 7}
    remapped = ap.Compose([ap.Decode()], files.targets)(files.remap({2: 7})[0])["mask"]
    np.testing.assert_array_equal(remapped, np.uint8([0, 1, 7])[arrays["mask"]])
    cached = files.cached(tmp_path / "cache")
    whole = {"image": arrays["image"][..., None].astype("f4"), "mask": arrays["mask"]}
    monkeypatch.setattr(ap.limits, "decoded_pixels", 150_000)
    for seed, steps in enumerate(
        [[ap.RandomCrop3D(8), ap.Flip3D()], [ap.Affine3D(rotate=30, size=10), ap.Window(0, 500)]]
        * 3
    ):
        aug = ap.Compose([ap.Decode(), *steps], files.targets)
        for data in [cached] if ending == ".nii.gz" else [files, cached]:
            own = aug(data[0], seed=seed)
            for name, expected in aug(whole, seed=seed).items():
                np.testing.assert_array_equal(own[name], expected)
    batches = cached.batches(aug, 2, epochs=1, repeats=2, select=("image", "mask"))
    assert [spec.shape for spec in batches.element_spec] == [(2, 10, 10, 10, 1), (2, 10, 10, 10)]
    assert len(list(batches)) == 1
