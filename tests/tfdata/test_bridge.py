"""Pipelines in tf.data: structures, static shapes and batches."""

import collections
import gc
import subprocess
import sys

import keras
import numpy as np
import PIL.Image
import pytest
import tensorflow as tf

import augpipe as ap
from tests.images import ROOT, encode, noise

Dataset = tf.data.Dataset
IMAGE = noise(40, 60, 3)
CROP = ap.Crop(0, 0, 20, 30)


def through(aug, sample):
    dataset = Dataset.from_tensors(sample).map(aug)
    return next(iter(dataset)), dataset.element_spec


def crossings(function, *specs):
    graph = tf.function(function).get_concrete_function(*specs).graph
    return [op for op in graph.get_operations() if "PyFunc" in op.type]


def test_a_keras_model_trains_from_jpeg_bytes():
    def file(label, seed):
        pixels = noise(40 + seed, 50, 3, seed=seed) // 3
        pixels[..., label] += 150
        return encode(pixels, "JPEG")

    labels = [0, 1, 2] * 16
    files = [file(label, seed) for seed, label in enumerate(labels)]
    aug = ap.Compose(
        [
            ap.Decode(),
            ap.RandomResizedCrop(16),
            ap.HorizontalFlip(),
            ap.ColorJitter(0.2),
            ap.Normalize(),
        ]
    )
    dataset = Dataset.from_tensor_slices((files, labels)).map(aug, num_parallel_calls=-1).batch(12)
    keras.utils.set_random_seed(0)
    layers = keras.layers.Conv2D(4, 3), keras.layers.GlobalAveragePooling2D(), keras.layers.Dense(3)
    model = keras.Sequential(list(layers))
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(0.05), loss, metrics=["accuracy"])
    assert model.fit(dataset, epochs=4, verbose=0).history["accuracy"][-1] == 1


def test_numpy_calls_do_not_import_tensorflow():
    code = (
        "import sys, augpipe as ap;"
        "ap.Compose([ap.Decode(), ap.Rotate(9)])(open('data_samples/rocket.jpg', 'rb').read());"
        "sys.exit('tensorflow' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)


def test_one_crossing_and_only_targets_enter_it():
    aug = ap.Compose([ap.Decode(), ap.Rotate(9), ap.OneOf([ap.Invert(), ap.Gamma(0.2)]), CROP])
    (op,) = crossings(
        lambda *x: aug(*x), tf.TensorSpec([], tf.string), tf.TensorSpec([], tf.float16)
    )
    assert tf.float16 not in [tensor.dtype for tensor in op.inputs]


def test_structures_come_back_as_they_went_in():
    Pair = collections.namedtuple("Pair", "image label")
    assert type(CROP(Pair(IMAGE, 1))) is Pair
    assert type(through(CROP, Pair(IMAGE, 1))[0]) is Pair
    assert list(CROP(collections.OrderedDict(z=1, image=IMAGE))) == ["z", "image"]
    assert CROP(image=IMAGE, mask=IMAGE)["mask"].shape == (20, 30, 3)
    assert CROP(PIL.Image.fromarray(IMAGE).convert("P")).shape == (20, 30, 3)
    targets = {"pair": (ap.Image(), ap.Image()), "deep": {"er": (None, ap.Heatmap())}}
    sample = {"pair": (IMAGE, IMAGE), "deep": {"er": ("a", IMAGE[..., 0] / 2)}, "id": 3}
    out, spec = through(ap.Compose([ap.RandomCrop(9), ap.Gamma(0.5)], targets), sample)
    tf.nest.assert_same_structure(out, sample)
    np.testing.assert_array_equal(*out["pair"])
    assert spec["deep"]["er"][1] == tf.TensorSpec((9, 9), tf.float64)


@pytest.mark.parametrize(
    ("transform", "shape"),
    [
        (ap.RandomCrop(8, p=0.5), (None, None, 3)),
        (ap.RandomCrop((40, 8), p=0.5), (40, None, 3)),
        (ap.OneOf([ap.Resize((8, 9)), ap.CenterCrop((8, 10))]), (8, None, 3)),
        (ap.OneOf([ap.Resize(8), ap.CenterCrop(9)], [1, 0]), (8, 8, 3)),
        (ap.RandomOrder([ap.Resize(8), ap.Invert()]), (8, 8, 3)),
        (ap.RandomOrder([ap.Resize(8), ap.Pad(1)]), (None, None, 3)),
        (ap.SomeOf([ap.Pad(1), ap.Pad(1), ap.Pad(1)], 2), (44, 64, 3)),
        (ap.RandomRotate90(), (None, None, 3)),
        (ap.ResizeShortSide(20), (20, 30, 3)),
        (ap.Rotate((90, 90), expand=True), (60, 40, 3)),
        (ap.PadTo(multiple=32), (64, 64, 3)),
        (ap.Grayscale(keep_channels=False, p=0.5), (40, 60, None)),
        (ap.Lambda(lambda image, rng: image[:9, :, 0], shape=(9, None)), (9, None)),
    ],
)
def test_static_shapes_are_known_as_far_as_they_can_be(transform, shape):
    assert tuple(through(transform, IMAGE)[1].shape) == shape


def test_an_image_of_unknown_rank():
    aug = ap.Compose([ap.Resize(8), ap.Normalize()], ap.Image(channels=3))
    out, spec = through(lambda data: aug(tf.io.decode_image(data)), encode(IMAGE))
    assert spec.shape == out.shape == (8, 8, 3)


@pytest.mark.parametrize("batch", [False, True])
def test_cached_inputs_are_never_written_to(batch):
    def scribble(image, rng):
        image[:] = 0
        return image

    source = Dataset.from_tensor_slices(IMAGE[None].repeat(4, 0))
    source = (source.batch(2) if batch else source).cache()
    for aug in (ap.Cutout(20), ap.Lambda(scribble), ap.Compose([CROP, ap.Erasing()])):
        list(source.map(aug))
    assert all((element.numpy() == IMAGE).all() for element in source)


def test_in_tf_function_and_in_a_session():
    aug = ap.Compose([ap.Rotate(30), ap.ToFloat()])
    expected = aug(IMAGE, seed=(1, 2))
    traced = tf.function(lambda image, seed: aug(image, seed=seed))
    np.testing.assert_array_equal(traced(IMAGE, tf.constant([1, 2])), expected)
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        image = tf.compat.v1.placeholder(tf.uint8, [None, None, 3])
        np.testing.assert_array_equal(
            session.run(aug(image, seed=(1, 2)), {image: IMAGE}), expected
        )


def test_a_lambda_survives_in_a_nested_dataset():
    def build():
        inner = Dataset.from_tensors(IMAGE).map(ap.Lambda(lambda image, rng: 255 - image))
        return Dataset.range(2).flat_map(lambda _: inner)

    dataset = build()
    gc.collect()
    assert [(element.numpy() == 255 - IMAGE).all() for element in dataset] == [True, True]


def test_big_endian_arrays():
    image = np.array([[1000, 40000]], ">u2")
    assert ap.Brightness((0.5, 0.5))(image).tolist() == [[500, 20000]]


def test_image_dataset_from_directory(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "0.png").write_bytes(encode(IMAGE))
    dataset = keras.utils.image_dataset_from_directory(tmp_path, image_size=(40, 60), verbose=False)
    aug = ap.Compose([ap.Invert(), ap.ToFloat()], ap.Image(value_range=(0, 255)))
    images, _ = next(iter(dataset.map(aug)))
    np.testing.assert_allclose(images[0], 1 - IMAGE / 255, atol=1e-6)


def test_views_are_independent_and_what_follows_is_shared():
    aug = ap.Compose([ap.Views([ap.RandomCrop(9)], n=3), ap.ToFloat()], seed=1)
    (views, label), spec = through(aug, (IMAGE, 7))
    assert spec[0] == (tf.TensorSpec((9, 9, 3)),) * 3
    assert len({view.numpy().tobytes() for view in views}) == 3
    assert label == 7
    np.testing.assert_array_equal(*ap.Compose([ap.Views([]), ap.RandomCrop(9)])(IMAGE[None]))


def test_a_ragged_batch_of_images():
    images = [noise(30, 40, 3), noise(50, 20, 3)]
    signature = tf.TensorSpec([None, None, 3], tf.uint8)
    batches = Dataset.from_generator(lambda: images, output_signature=signature).ragged_batch(2)
    dense = batches.map(ap.Resize(8))
    assert tuple(dense.element_spec.shape) == (None, 8, 8, 3)
    np.testing.assert_array_equal(next(iter(dense)), [ap.Resize(8)(image) for image in images])
    rotated = next(iter(batches.map(ap.Transpose())))
    assert rotated.to_list() == [image.swapaxes(0, 1).tolist() for image in images]
