"""`ap.py_func`."""

import numpy as np
import pytest
import tensorflow as tf

import augpipe as ap


@ap.py_func(out=tf.TensorSpec([None], tf.float32))
def sinh(x):
    return np.sinh(x.astype(np.float64))


@ap.py_func(out=tf.TensorSpec([None, 2], tf.float32))
def tile(a, b):
    return np.tile(a, (len(b), 1))


@ap.py_func(out=tf.TensorSpec([None], tf.int32))
def tile_if(a, b):
    return np.tile(b, 4) if a[0] == 1 else b


def vague(value):
    return tf.TensorSpec([None, *value.shape[1:]], value.dtype)


def eagerly(function, *args):
    return function(*map(tf.constant, args))


def in_function(function, *args):
    return tf.function(function, input_signature=[vague(arg) for arg in args])(*args)


def in_map(function, *args):
    dataset = tf.data.Dataset.from_generator(
        lambda: [args], output_signature=tuple(map(vague, args))
    )
    return next(iter(dataset.map(function)))


def in_session(function, *args):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        inputs = [tf.compat.v1.placeholder(arg.dtype, vague(arg).shape) for arg in args]
        return session.run(function(*inputs), dict(zip(inputs, args, strict=True)))


everywhere = pytest.mark.parametrize("run", [eagerly, in_function, in_map, in_session])


@everywhere
def test_sinh(run):
    x = np.float32([0, 1, -2])
    np.testing.assert_allclose(run(sinh, x), (np.exp(x) - np.exp(-x)) / 2, rtol=1e-6, strict=True)


@everywhere
def test_tiling_by_an_unknown_dimension(run):
    assert np.array(run(tile, np.float32([1, 2]), np.zeros((3, 5)))).tolist() == [[1, 2]] * 3


@everywhere
def test_tiling_by_a_value(run):
    assert list(run(tile_if, np.int32([1]), np.int32([7, 8]))) == [7, 8] * 4
    assert list(run(tile_if, np.int32([0]), np.int32([7, 8]))) == [7, 8]


@everywhere
def test_nested_results_keywords_and_plain_arguments(run):
    out = {"z": tf.TensorSpec([], tf.string), "a": (tf.int64, tf.TensorSpec([2], tf.uint16))}

    @ap.py_func(out=out)
    def describe(parts, *, name):
        return {"z": name.upper(), "a": (len(parts["x"]), np.array([1, 256], ">u2"))}

    result = run(lambda x: describe({"x": x}, name="cat"), np.zeros(3))
    flat = [np.array(each).tolist() for each in (result["z"], *result["a"])]
    assert flat == [b"CAT", 3, [1, 256]]


def test_static_shapes_are_set():
    dataset = tf.data.Dataset.from_tensors(([1.0, 2.0], [0, 0])).map(tile)
    assert dataset.element_spec == tf.TensorSpec([None, 2], tf.float32)


@everywhere
@pytest.mark.parametrize(
    ("result", "message"),
    [(np.zeros(3), r"has shape \(3,\), but out says \(2,\)"), (None, "is None")],
)
def test_a_wrong_result_is_refused(run, result, message):
    wrong = ap.py_func(out=tf.TensorSpec([2]))(lambda x: result)
    with pytest.raises((ValueError, tf.errors.InvalidArgumentError), match=message):
        run(wrong, np.zeros(1))


@pytest.mark.parametrize("value", [256, -1, 300.0, np.nan])
def test_a_value_that_would_wrap_around_is_refused(value):
    as_bytes = ap.py_func(out=tf.uint8)(lambda x: x)
    with pytest.raises(ValueError, match="uint8 cannot hold"):
        as_bytes(np.array([7, value]))
    assert list(as_bytes(np.array([0, 255.5]))) == [0, 255]


def test_writing_to_an_input_or_reusing_a_buffer_is_harmless():
    buffer = np.zeros(4096, np.int64)

    @ap.py_func(out=tf.int64)
    def careless(x):
        x += 1
        buffer[:] = x[0]
        return buffer

    source = tf.data.Dataset.range(3).batch(1).cache()
    assert [int(each[0]) for each in list(source.map(careless))] == [1, 2, 3]
    assert [int(each[0]) for each in source] == [0, 1, 2]


def test_two_calls_of_a_stateful_function_are_two_calls():
    calls = iter(range(9))
    count = ap.py_func(out=tf.TensorSpec([], tf.int32))(lambda x: next(calls))
    assert sorted(map(int, in_map(lambda x: (count(x), count(x)), np.zeros(1)))) == [0, 1]
