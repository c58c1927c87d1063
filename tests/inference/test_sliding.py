"""Dense predictions in windows equal those on the whole image."""

import io

import numpy as np
import PIL.Image
import pytest
import tifffile
from scipy import ndimage

import augpipe as ap
from tests.images import noise

MIX = np.random.default_rng(0).normal(size=(3, 5)).astype(np.float32)
IMAGE = noise(75, 110, 3)


def pointwise(batch):
    return batch.astype(np.float32) @ MIX


def smooth(height, width):
    y, x = np.indices((height, width), np.float32)
    return np.dstack([y / height, x / width, np.sin(x / 30 + y / 40) / 2 + 0.5]).astype("f")


@pytest.mark.parametrize("size", [32, (20, 47), (75, 110), 128, (100, 16)])
@pytest.mark.parametrize("overlap", [0, 0.25, (0.7, 0.5)])
def test_a_pointwise_model_gives_what_it_gives_on_the_whole(size, overlap):
    shapes = set()

    def model(batch):
        shapes.add(batch.shape)
        return pointwise(batch)

    scores = ap.sliding_window(model, IMAGE, size, overlap=overlap, batch_size=3)
    np.testing.assert_allclose(scores, pointwise(IMAGE), atol=1e-3)
    assert {shape[1:3] for shape in shapes} == {tuple(np.broadcast_to(size, 2))}
    assert max(shape[0] for shape in shapes) <= 3
    for model in pointwise, lambda batch: pointwise(batch).argmax(-1):
        mask = ap.sliding_window(model, IMAGE, size, overlap=overlap, target=ap.Mask())
        np.testing.assert_array_equal(mask, pointwise(IMAGE).argmax(-1))


def test_the_edges_of_a_convolution_do_not_show():
    def model(batch):
        return ndimage.uniform_filter(batch / 255, (1, 5, 5, 1), mode="constant")

    assert np.abs(ap.sliding_window(model, IMAGE, 48) - model(IMAGE[None])[0]).max() < 2e-3


def test_a_vote_goes_to_the_window_whose_center_is_nearest():
    def model(batch):
        return np.broadcast_to(np.array([7, 300])[:, None, None], batch.shape)

    mask = ap.sliding_window(model, np.zeros((8, 24)), (8, 16), overlap=0.5, target=ap.Mask())
    assert mask.tolist() == [[7] * 12 + [300] * 12] * 8


@pytest.mark.parametrize(
    "aug",
    [None, ap.Resize(96), ap.LetterBox((64, 96)), ap.Compose([ap.Resize(64), ap.Transpose()])],
)
@pytest.mark.parametrize("stride", [1, 4])
def test_resized_windows_and_coarse_outputs_come_back_in_place(aug, stride):
    def model(batch):
        count, height = batch.shape[:2]
        return batch.reshape(count, height // stride, stride, -1, stride, 3).mean(axis=(2, 4))

    image = smooth(101, 150)
    error = np.abs(ap.sliding_window(model, image, 48, aug=aug) - image)
    assert error[4:-4, 4:-4].max() < 0.004 and error.mean() < 0.004


def test_a_result_at_the_models_own_scale():
    image = smooth(101, 150)
    target = ap.Heatmap(scale=0.25)
    result = ap.sliding_window(lambda batch: batch[:, ::4, ::4], image, 40, target=target)
    np.testing.assert_allclose(result, image[::4, ::4], atol=1e-6)


def test_a_validation_pipeline_prepares_the_windows():
    targets = {"image": ap.Image(), "objects": {"bbox": ap.Boxes("xyxy")}, "mask": ap.Mask()}
    aug = ap.Compose([ap.Decode(), ap.Normalize(), ap.PadBoxes(9), ap.ChannelsFirst()], targets)
    PIL.Image.fromarray(IMAGE).save(file := io.BytesIO(), "png")
    result = ap.sliding_window(lambda batch: batch, file.getvalue(), 32, aug=aug)
    np.testing.assert_allclose(result, ap.Normalize()(IMAGE), atol=1e-5)


def test_missing_values_are_left_out_of_the_mean():
    def model(batch):
        depth = np.full(batch.shape[:3], 5.0)
        depth[:, :, :4] = 0
        return depth

    depth = ap.sliding_window(model, IMAGE, 32, target=ap.Heatmap(missing=0))
    assert not depth[:, :4].any() and np.allclose(depth[:, 4:], 5)


@pytest.mark.parametrize("orientation", [1, 6])
def test_a_tiff_past_the_limit_is_read_in_windows(tmp_path, monkeypatch, orientation):
    image, tags = noise(300, 420, 3), [(274, "H", 1, orientation)]
    tifffile.imwrite(tmp_path / "a.tif", image, tile=(32, 32), compression="zlib", extratags=tags)
    monkeypatch.setattr(ap.limits, "decoded_pixels", 50_000)
    (sample,) = ap.datasets.images(tmp_path)
    upright = image if orientation == 1 else np.rot90(image, -1)
    for given in sample["image"], tmp_path / "a.tif":
        mask = ap.sliding_window(pointwise, given, 64, target=ap.Mask())
        np.testing.assert_array_equal(mask, pointwise(upright).argmax(-1))


@pytest.mark.parametrize("size", [(8, 16, 16), (1, 32, 20), (32, 12, 12)])
def test_a_scan(tmp_path, size):
    scan = np.random.default_rng(0).integers(-1000, 1000, (21, 30, 25), np.int16)
    np.testing.assert_allclose(ap.sliding_window(lambda b: b * 2, scan, size), scan * 2, atol=0.01)
    np.save(tmp_path / "a.npy", scan)
    aug = ap.Compose([ap.Decode(), ap.Flip3D(p_axis=1)], {"image": ap.Volume(), "mask": ap.Mask()})

    def model(batch):
        return np.concatenate([-batch, batch - 1], axis=-1)

    mask = ap.sliding_window(model, tmp_path / "a.npy", size, target=ap.Mask(), aug=aug)
    np.testing.assert_array_equal(mask, scan > 0)


def test_a_scan_with_a_resize_and_a_coarse_output():
    scan = np.indices((20, 40, 36), np.float32).sum(axis=0)[..., None] / 100
    aug = ap.Resize3D((24, 32, 32))

    def model(batch):
        return batch.reshape(-1, 12, 2, 16, 2, 16, 2).mean(axis=(2, 4, 6))

    result = ap.sliding_window(model, scan, (12, 16, 16), aug=aug)
    assert np.abs(result - scan[..., 0])[1:-1, 1:-1, 1:-1].max() < 1e-3


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"overlap": 1}, "overlap must be a fraction"),
        ({"overlap": 16}, "overlap must be a fraction"),
        ({"size": 0}, "size"),
        ({"batch_size": 0}, "batch_size"),
        ({"target": ap.Keypoints()}, "target must be"),
        ({"image": np.zeros((40, 40, 40))}, "may be a scan"),
        ({"image": np.zeros((2, 40, 40, 3)), "size": (8, 8)}, "windows have 2 axes"),
        ({"model": lambda batch: batch[:1]}, "a row for each of the 8"),
        ({"model": lambda batch: batch[:, 2:-2, 2:-2]}, "must give that size"),
        ({"model": lambda batch: batch.transpose(0, 3, 1, 2)}, "channels last"),
        ({"model": lambda batch: batch.mean(axis=(1, 2))}, "must give that size"),
        ({"model": lambda batch: batch[..., :1] / 256, "target": ap.Mask()}, "not a class id"),
        ({"target": ap.Boxes("xyxy")}, "boxes"),
        ({"target": ap.Mask(), "aug": ap.CenterCrop(16)}, "no view shows"),
    ],
)
def test_mistakes_are_named(changes, message):
    with pytest.raises((TypeError, ValueError), match=f"sliding_window: .*{message}"):
        ap.sliding_window(**{"model": pointwise, "image": IMAGE, "size": 32} | changes)
