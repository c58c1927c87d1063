"""The promises about randomness, within one process and its copies."""

import copy
import os
import pickle
import random
import threading
from unittest.mock import Mock

import cv2
import keras
import numpy as np
import pytest
import tensorflow as tf

import augpipe as ap
from tests.tfdata.draws import BLANK, SEEDINGS, Stamp, blanks, draw_of, draws_of

STAMP = Stamp()


@pytest.fixture
def op_determinism():
    from tensorflow.python.framework import config

    tf.config.experimental.enable_op_determinism()
    yield
    config.disable_op_determinism()


def distinct(*streams):
    draws = [draw for stream in streams for draw in stream]
    return len(set(draws)) == len(draws) > 1


def crossings(function):
    graph = tf.function(function).get_concrete_function(tf.TensorSpec(BLANK.shape, tf.uint8)).graph
    return [op.type for op in graph.get_operations() if "PyFunc" in op.type]


# aug(sample, seed=s)


@pytest.mark.parametrize("seed", [0, 7, -1, 2**64 - 1, (7, 0), (3, 2**40, -5)])
def test_a_given_seed_gives_the_same_bits_everywhere(seed, photo):
    aug = ap.Compose([ap.RandomResizedCrop(32), ap.GaussianNoise(0.1)], seed=9)
    expected = aug(photo, seed=seed)
    tf.random.set_seed(3)
    mapped = tf.data.Dataset.from_tensors(photo).repeat(2).map(lambda x: aug(x, seed=seed))
    traced = tf.function(lambda x: aug(x, seed=seed))
    for result in (aug(tf.constant(photo), seed=seed), traced(photo), *mapped, *mapped):
        np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize("dtype", [tf.int32, tf.int64, tf.uint8])
def test_a_tensor_seed_equals_its_ints(dtype):
    def augment(image, index):
        return STAMP(image, seed=(4, tf.cast(index, dtype))), index

    expected = [draw_of(STAMP(BLANK, seed=(4, index))) for index in range(6)]
    assert draws_of(blanks(6).map(augment, num_parallel_calls=3)) == expected
    assert draw_of(STAMP(BLANK, seed=tf.constant([4, 5], dtype))) == expected[5]


def test_seeds_that_look_alike_differ():
    seeds = [0, 1, (0, 0), (0, 1), (1, 0), 2**32, 2**32 + 1, -1]
    assert distinct([draw_of(STAMP(BLANK, seed=seed)) for seed in seeds])


@pytest.mark.parametrize("seed", [1.5, "7", (), 2**64, tf.constant(1.0)])
def test_a_seed_that_is_no_integer_is_refused(seed):
    with pytest.raises(TypeError, match="seed must be"):
        STAMP(BLANK, seed=seed)


# ds.map(aug)


@pytest.mark.parametrize("seeding", SEEDINGS)
def test_every_element_and_epoch_draws_anew(seeding):
    data = SEEDINGS[seeding](blanks(8))
    assert distinct(draws_of(data), draws_of(data), draws_of(data.repeat(2)))


@pytest.mark.parametrize("seeding", SEEDINGS)
def test_every_sample_of_a_batch_draws_anew(seeding):
    data = SEEDINGS[seeding](blanks(8).batch(4)).unbatch()
    assert distinct(draws_of(data), draws_of(data))


def test_nothing_repeats_without_a_seed():
    assert distinct(*(draws_of(blanks(4).map(Stamp())) for _ in range(2)))


@pytest.mark.parametrize("seeding", ["compose", "global", "seeded"])
def test_building_it_again_repeats_every_epoch(seeding):
    first, second = (SEEDINGS[seeding](blanks(8)) for _ in range(2))
    assert [draws_of(first), draws_of(first)] == [draws_of(second), draws_of(second)]


def test_other_seeds_give_other_streams():
    streams = [draws_of(blanks(4).map(ap.Compose([STAMP], seed=seed))) for seed in (0, 1)]
    for seed in (0, 1):
        tf.random.set_seed(seed)
        streams.append(draws_of(blanks(4).map(STAMP)))
    assert distinct(*streams)


@pytest.mark.parametrize("global_seed", [None, 1])
@pytest.mark.parametrize("seed", [None, 1])
def test_two_calls_on_one_tensor_and_a_constant_input_draw_anew(seed, global_seed):
    tf.random.set_seed(global_seed)
    aug = ap.Compose([STAMP], seed=seed)
    data = blanks(4).map(lambda image, _: (aug(image), aug(image), aug(tf.constant(BLANK))))
    assert distinct(*(map(draw_of, views) for _ in range(2) for views in data))
    twice = tf.function(lambda: (aug(tf.constant(BLANK)), aug(tf.constant(BLANK))))
    eager = [aug(tf.constant(BLANK)) for _ in range(2)]
    assert distinct(map(draw_of, [*twice(), *twice(), *eager]))


def test_a_tf1_graph_with_a_seed_draws_anew_and_repeats():
    def run():
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            tf.compat.v1.set_random_seed(1)
            data = blanks(3).map(lambda image, _: (STAMP(image), STAMP(image)))
            iterator = tf.compat.v1.data.make_initializable_iterator(data)
            views = iterator.get_next()
            session.run(iterator.initializer)
            return [draw_of(view) for _ in range(3) for view in session.run(views)]

    assert distinct(draws := run())
    assert run() == draws


@pytest.mark.parametrize("augment", [lambda data: data.map(STAMP), STAMP.seeded(5)])
def test_model_fit_sees_new_draws_in_each_epoch_and_the_same_in_each_run(augment):
    def fit():
        seen = []

        @ap.py_func(out=tf.TensorSpec(BLANK.shape, tf.float32))
        def note(image):
            seen.append(draw_of(image))
            return image

        keras.utils.set_random_seed(1)
        data = augment(blanks(4)).map(lambda image, index: (note(image), index)).batch(2)
        model = keras.Sequential([keras.layers.Flatten(), keras.layers.Dense(1)])
        model.compile("sgd", "mae")
        model.fit(data, epochs=3, shuffle=False, verbose=0)
        return seen

    draws = fit()
    assert len(draws) >= 12 and distinct(draws)
    assert fit() == draws


@pytest.mark.parametrize("seed", [None, 2])
def test_op_determinism_makes_a_parallel_map_repeat(seed, op_determinism):
    def run(calls):
        tf.random.set_seed(1)
        data = blanks(64).map(ap.Compose([STAMP], seed=seed), num_parallel_calls=calls)
        return draws_of(data) + draws_of(data)

    assert distinct(draws := run(4))
    assert run(4) == run(None) == draws


# ds.apply(aug.seeded(seed))


def test_seeded_gives_the_same_bits_at_any_parallelism_and_global_seed():
    def run(calls, global_seed):
        tf.random.set_seed(global_seed)
        data = blanks(64).apply(STAMP.seeded(5, num_parallel_calls=calls))
        return draws_of(data) + draws_of(data)

    assert run(None, None) == run(1, 1) == run(4, 2) == run(tf.data.AUTOTUNE, None)


def test_seeded_ignores_the_option_to_give_up_order():
    options = tf.data.Options()
    options.deterministic = False
    loose = blanks(200).apply(STAMP.seeded(5, num_parallel_calls=8)).with_options(options)
    assert draws_of(loose) == draws_of(blanks(200).apply(STAMP.seeded(5)))


def test_seeded_works_under_op_determinism(op_determinism):
    first, second = (blanks(16).apply(STAMP.seeded(5, num_parallel_calls=n)) for n in (1, 4))
    assert draws_of(first) == draws_of(second)


def test_other_seeds_give_other_seeded_streams():
    assert distinct(*(draws_of(blanks(8).apply(STAMP.seeded(seed))) for seed in (0, 1, (0, 0))))


def test_a_fixed_epoch_is_that_pass_every_time():
    data = blanks(8).apply(STAMP.seeded(5))
    for epoch in range(3):
        fixed = blanks(8).apply(STAMP.seeded(5, epoch=epoch))
        assert draws_of(fixed) == draws_of(fixed) == draws_of(data)


def test_seeded_keeps_cardinality_and_structure():
    data = blanks(8).map(lambda image, index: {"image": image, "id": index})
    for each in (data, data.repeat(), data.filter(lambda _: True)):
        result = each.apply(STAMP.seeded(5))
        assert result.cardinality() == each.cardinality()
        assert result.element_spec == each.element_spec


@pytest.mark.parametrize("epoch", [-1, 1.5, "1"])
def test_seeded_refuses_a_bad_epoch(epoch):
    with pytest.raises((TypeError, ValueError), match="seeded: epoch"):
        STAMP.seeded(5, epoch=epoch)


def test_seeded_is_refused_where_it_would_start_again_for_each_file():
    def read(_):
        return blanks(4).apply(STAMP.seeded(5))

    files = tf.data.Dataset.range(8)
    for build in (files.interleave, files.flat_map, files.map, lambda read: tf.function(read)(0)):
        with pytest.raises(ValueError, match=r"interleave\(read\).apply"):
            build(read)
    outside = files.interleave(lambda _: blanks(4)).apply(STAMP.seeded(5))
    inside = files.interleave(lambda _: blanks(4).map(ap.Compose([STAMP], seed=5)))
    for data in (outside, inside):
        assert len(set(draws_of(data.repeat(3)))) == 96
    assert len(draws_of(files.flat_map(lambda _: blanks(1).apply(ap.Invert(p=1).seeded(5))))) == 8


def test_one_seed_is_refused_for_two_pipelines_in_a_row():
    flipped = blanks(4).apply(ap.HorizontalFlip().seeded(5))
    for data in (flipped, flipped.map(lambda *sample: sample).prefetch(1)):
        with pytest.raises(ValueError, match="another seed"):
            data.apply(ap.VerticalFlip().seeded(5))
    assert distinct(draws_of(flipped.apply(STAMP.seeded(6))))


def test_seeded_is_refused_beside_a_worker_in_this_process():
    # TensorFlow 2.18 may crash when it frees a server that never started, so this one has none.
    worker = object.__new__(tf.data.experimental.service.WorkerServer)
    worker._server = Mock()
    try:
        with pytest.raises(ValueError, match="has a WorkerServer"):
            blanks(4).apply(STAMP.seeded(5))
    finally:
        del worker


@pytest.mark.parametrize("seeding", ["compose", "global", "seeded"])
def test_the_processes_of_a_launcher_draw_differently(seeding, monkeypatch):
    def run(rank):
        monkeypatch.setenv("HOROVOD_RANK", str(rank))
        return draws_of(SEEDINGS[seeding](blanks(4)))

    alone = draws_of(SEEDINGS[seeding](blanks(4)))
    assert distinct(run(0), run(1), run(2))
    assert (run(0), run(1)) == (alone, run(1))


def test_a_checkpoint_from_before_ranks_counted_goes_on_as_it_would(monkeypatch, tmp_path):
    next(iterator := iter(blanks(4).repeat().apply(STAMP.seeded(5))))
    path = tf.train.Checkpoint(iterator=iterator).write(tmp_path / "run")
    monkeypatch.setenv("RANK", "1")
    restored = iter(blanks(4).repeat().apply(STAMP.seeded(5)))
    tf.train.Checkpoint(iterator=restored).read(path)
    assert all(draw_of(next(iterator)[0]) == draw_of(next(restored)[0]) for _ in range(20))


# Copies


def three_draws(aug):
    return [draw_of(aug(BLANK)) for _ in range(3)]


def in_a_fork(aug):
    read, write = os.pipe()
    if not (child := os.fork()):
        try:
            os.write(write, pickle.dumps(three_draws(aug)))
        finally:
            os._exit(0)
    os.close(write)
    with os.fdopen(read, "rb") as pipe:
        draws = pickle.load(pipe)
    os.waitpid(child, 0)
    return draws


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("seed", [None, 1])
@pytest.mark.parametrize("used", [False, True])
def test_forked_workers_differ(seed, used):
    aug = ap.Compose([STAMP], seed=seed)
    before = three_draws(aug) if used else []
    assert distinct(before, in_a_fork(aug), in_a_fork(aug), three_draws(aug))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda aug: pickle.loads(pickle.dumps(aug))])
def test_copies_sent_to_workers_in_each_epoch_differ_and_repeat(duplicate):
    def run():
        aug = ap.Compose([STAMP], seed=1)
        copies = [duplicate(aug) for _ in range(3)]
        assert copies == [aug] * 3
        return [three_draws(each) for each in (*copies, aug)]

    assert distinct(*run())
    assert run() == run()


# Global state


def test_global_generators_are_neither_read_nor_changed(photo):
    aug = ap.Compose([ap.Elastic(3, 4), ap.RandAugment(), ap.GaussianNoise(0.1), ap.Erasing()])

    def after_seeding(seed, work):
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        cv2.setRNGSeed(seed)
        result = work()
        opencv = cv2.randu(np.zeros(4), 0, 1).tobytes()
        return result, (random.random(), np.random.random(), opencv)  # noqa: NPY002

    def work():
        data = tf.data.Dataset.from_tensors(photo)
        unseeded = aug(photo), aug(tf.constant(photo)), data.map(aug).get_single_element()
        seeded = aug(photo, seed=1), data.apply(aug.seeded(1)).get_single_element()
        return [[np.asarray(each).tobytes() for each in group] for group in (unseeded, seeded)]

    (unseeded, seeded), state = after_seeding(1, work)
    assert state == after_seeding(1, lambda: None)[1]
    assert distinct(unseeded, after_seeding(1, work)[0][0])
    assert seeded == after_seeding(2, work)[0][1]


def test_only_a_call_that_draws_by_itself_is_stateful():
    fixed = ap.Compose([ap.Resize(4), ap.HorizontalFlip(p=1), ap.Rotate((9, 9)), ap.ToFloat()])
    assert crossings(lambda image: fixed(image)) == ["PyFuncStateless"]
    assert crossings(lambda image: STAMP(image, seed=1)) == ["PyFuncStateless"]
    assert crossings(lambda image: ap.HorizontalFlip()(image)) == ["PyFunc"]


def test_an_unseeded_map_asks_the_system_for_a_seed_once_a_thread(monkeypatch):
    asking, default_rng = [], np.random.default_rng
    monkeypatch.setattr(
        np.random, "default_rng", lambda: asking.append(threading.get_ident()) or default_rng()
    )
    draws = draws_of(blanks(200).map(STAMP, num_parallel_calls=2).prefetch(1))
    assert len(set(draws)) == 200
    assert len(asking) == len(set(asking))


def test_a_generator_in_map_draws_for_each_call_and_in_order():
    gray, aug = np.full((2, 2, 3), 100, np.uint8), ap.Brightness(0.9)

    def drawn(seed):
        data = tf.data.Dataset.range(12).map(lambda _: aug(tf.constant(gray), seed=seed))
        return [image[0, 0, 0] for image in data.as_numpy_iterator()]

    first = drawn(np.random.default_rng(1))
    assert len(set(first)) > 6
    assert drawn(np.random.default_rng(1)) == first
    with pytest.raises(TypeError, match="not part of a tuple"):
        drawn((np.random.default_rng(1), 2))
