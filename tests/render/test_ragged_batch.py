"""Images of different sizes share one call of the fused kernel, and keep their bits."""

import numpy as np
import PIL.Image
import pytest
import tensorflow as tf

import augpipe as ap
from augpipe.render import ragged_batch
from augpipe.render.image_batch import ImageBatch
from augpipe.render.program import Program
from augpipe.render.row_sources import RowSources
from augpipe.targets.pixels import base, cached_rows

COUNT = 8
CHAINS = {
    "classify": [ap.RandomResizedCrop(24), ap.HorizontalFlip(), ap.Contrast(0.4), ap.Normalize()],
    "segment": [ap.Rescale((0.5, 2)), ap.Rotate(10), ap.RandomCrop(32, pad_if_needed=True)],
    "flip first": [ap.HorizontalFlip(), ap.Resize(20), ap.Cutout(4)],
    "crop only": [ap.RandomCrop(16)],
    "filter first": [ap.GaussianBlur(sigma=1, p=0.5), ap.Resize(20)],
    "some rows alone": [ap.Resize(24), ap.Elastic(4, 3, p=0.5), ap.Gamma(0.3)],
    "views": [ap.Views([ap.RandomResizedCrop(16), ap.Brightness(0.3)])],
    "mixed": [ap.RandomResizedCrop(24), ap.CutMix(), ap.Rotate(10)],
    "mosaic": [ap.Mosaic(32)],
}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Among the images, one is gray and one is turned by its EXIF orientation."""
    root, rng = tmp_path_factory.mktemp("pairs"), np.random.default_rng(0)
    for folder in ("images", "masks"):
        (root / folder).mkdir()
    for index in range(COUNT):
        size, exif = rng.integers(30, 90, 2), PIL.Image.Exif()
        image = PIL.Image.fromarray(rng.integers(0, 256, (*size, 3), np.uint8))
        exif[0x0112] = 3 if index == 5 else 1
        image.convert("L" if index == 2 else "RGB").save(root / f"images/{index}.png", exif=exif)
        PIL.Image.fromarray(rng.integers(0, 200, size, np.uint8)).save(root / f"masks/{index}.png")
    return ap.datasets.pairs(root / "images", root / "masks", fill=255)


@pytest.fixture
def calls(monkeypatch):
    made, call = [], Program.call
    monkeypatch.setattr(Program, "call", lambda *given: made.append(1) or call(*given))
    return made


def first_batch(data, chain, fill=255):
    aug = ap.Compose([ap.Decode(), *chain], data.targets | {"mask": ap.Mask(fill=fill)})
    batches = data.batches(aug, COUNT, epochs=1, seed=1, select=("image", "mask"))
    return tf.nest.flatten(next(batches.as_numpy_iterator()))


@pytest.mark.parametrize("max_side", [None, 50])
@pytest.mark.parametrize("name", CHAINS)
def test_cached_rows_give_the_bits_that_each_gives_alone(
    data, name, max_side, tmp_path, monkeypatch
):
    cached, fill = data.cached(tmp_path, max_side=max_side), -1 if max_side else 255
    together = first_batch(cached, CHAINS[name], fill)
    monkeypatch.setattr(cached_rows, "open_batch", lambda *_: None)
    for module in (base, ragged_batch):
        monkeypatch.setattr(module, "of_rasters", ImageBatch)
    for one, other in zip(together, first_batch(cached, CHAINS[name], fill), strict=True):
        np.testing.assert_array_equal(one, other, strict=True)


@pytest.mark.parametrize("max_side", [None, 50])
def test_a_cached_batch_is_one_call_for_each_field(data, max_side, tmp_path, calls):
    first_batch(data.cached(tmp_path, max_side=max_side), CHAINS["segment"])
    assert len(calls) == (3 if max_side else 2)  # A shrunk gray image is converted by windows.


def test_a_ragged_batch_is_one_call(calls):
    rng, aug = np.random.default_rng(0), ap.Resize(20)
    images = [rng.integers(0, 256, (30 + n, 50 - n, 3), np.uint8) for n in range(4)]
    ragged = tf.ragged.stack([tf.RaggedTensor.from_tensor(each) for each in images])
    (batch,) = tf.data.Dataset.from_tensors(ragged).map(aug)
    assert len(calls) == 1
    np.testing.assert_array_equal(batch, [aug(each) for each in images])


@pytest.mark.parametrize(("offset", "side"), [(-1, 2), (89, 2), (0, 0), (0, 6), (2**63 - 1, 2)])
def test_an_image_outside_its_pack_is_refused(offset, side):
    place = np.array([offset]), np.array([[side, side]])
    with pytest.raises(ValueError, match="outside its cache file"):
        RowSources(1, 3).put_packed(np.array([0]), np.zeros(100, np.uint8), *place)
