"""Where the seeds of calls on tensors come from.

Never from a random op inside the graph: with a global seed set, those repeat every epoch.
"""

import gc
import itertools
import sys
import weakref
import zlib
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache

import numpy as np
import tensorflow as tf

from augpipe.core import params
from augpipe.engine.call import Pipeline
from augpipe.engine.seeds import generator, launcher_rank, seed_words
from augpipe.engine.transform import Transform
from augpipe.engine.values import is_tensor
from augpipe.tfdata import jobs

_ops_with_seed: defaultdict[tuple[int, ...], "itertools.count[int]"] = defaultdict(itertools.count)
_seed_of: weakref.WeakKeyDictionary[tf.data.Dataset, tuple[int, ...]] = weakref.WeakKeyDictionary()
"""The datasets that `seeded` has made."""
counting_passes: weakref.WeakKeyDictionary[tf.data.Dataset, int] = weakref.WeakKeyDictionary()
"""The shuffles of `shuffled(seed)`, which start at pass 0 whenever they are built."""
_KEEP_POSITIONS = {"_MapDataset", "_ParallelMapDataset", "_PrefetchDataset", "_OptionsDataset"}


class _Numbered(tuple[int | tf.Tensor, ...]):
    """A seed that `seeded` made. Each service worker varies it, but never a user's own seed."""

    mode: int


def as_words(seed: object) -> tf.Tensor:
    """A seed of ints and integer tensors as one int64 vector."""
    parts = []
    for part in seed if isinstance(seed, tuple | list) else (seed,):
        if isinstance(part, np.random.Generator) and part is not seed:
            raise TypeError("a numpy.random.Generator is a seed by itself, not part of a tuple.")
        if not is_tensor(part):
            parts.append(tf.constant(seed_words(part), tf.int64))
        elif part.dtype.is_integer:
            parts.append(tf.reshape(tf.cast(part, tf.int64), [-1]))
        else:
            raise TypeError(f"seed must be an integer tensor, got {part.dtype.name}. Cast it.")
    return tf.concat(parts, 0)


def next_words(pipeline: Pipeline) -> tuple[int, ...] | None:
    """For a call that brings no seed: from `Compose(seed=)`, else from TensorFlow's global seed."""
    if words := pipeline.stream.next():
        return (*words, *_task())
    with tf.init_scope():
        global_seed, op_seed = tf.compat.v1.random.get_seed(None)
        in_tf1 = not tf.executing_eagerly()
    if global_seed is None:
        return None
    # In TF1 the op's seed counts the outer graph's ops, so calls in one function would share it.
    place = (tf.compat.v1.get_default_graph().version,) if in_tf1 else ()
    return (int(global_seed), int(op_seed), *place, *_task(), *launcher_rank())


def _task() -> tuple[int, ...]:
    """Which task of a multi-worker strategy this process is, or nothing outside a cluster.

    The strategy renames the local devices, whichever resolver it had and in its scope or not.
    """
    with tf.init_scope(), tf.device(None):
        device = tf.DeviceSpec.from_string(tf.constant(0).device)
    if device.job in (None, "localhost"):
        return ()
    return zlib.crc32(device.job.encode()), device.task or 0


def _has_parameter_servers() -> bool:
    """Whether this process coordinates a `ParameterServerStrategy`.

    Each of its workers then builds the dataset from one graph, and so with the same seeds.
    """
    with tf.init_scope():
        devices = tf.config.list_logical_devices() if tf.executing_eagerly() else []
    return any(tf.DeviceSpec.from_string(device.name).job == "ps" for device in devices)


def seed_input(pipeline: Pipeline, seed: object) -> tf.Tensor:
    """The op's seed: one of the modes in `jobs`, and its words."""
    if isinstance(seed, np.random.Generator):
        # It is asked only once, while the graph is traced, so its words alone would never change.
        words = (*seed_words(seed), *_task())
    elif seed is not None:
        mode = seed.mode if isinstance(seed, _Numbered) else jobs.GIVEN
        return as_words((mode, *(seed if isinstance(seed, tuple | list) else (seed,))))
    elif not (words := next_words(pipeline) or ()):
        return tf.constant([jobs.FRESH], tf.int64)
    if _has_parameter_servers():
        return tf.constant([jobs.FRESH], tf.int64)
    return tf.constant([jobs.COUNTED, *words, next(_ops_with_seed[words])], tf.int64)


def seeded(
    transform: Transform, seed: object, epoch: int | None, num_parallel_calls: int | None
) -> Callable[[tf.data.Dataset], tf.data.Dataset]:
    words = seed_words(seed)
    if epoch is not None:
        try:
            epoch = params.read_number(epoch, 0, whole=True)
        except (TypeError, ValueError) as error:
            raise type(error)(f"seeded: epoch {error}") from None

    def apply(dataset: tf.data.Dataset) -> tf.data.Dataset:
        task, random = _task(), transform.is_stochastic()
        if random:
            _refuse_repeats(dataset, words)
        if epoch is not None:
            _refuse_one_order(dataset)

        @tf.autograph.experimental.do_not_convert
        def augment(number: tf.Tensor, sample: object) -> object:
            seed = _Numbered((*words, *task, number))
            seed.mode = jobs.ANY_EPOCH if epoch is None else jobs.ONE_EPOCH
            return transform(sample, seed=seed)

        # A tuple as the seed means that the user gives each process its own, so no rank is added.
        numbers = _numbers(words if task or words[1:] else (*words, *launcher_rank()), epoch)
        # With the data first, automatic sharding could shard it twice and so drop elements.
        pairs = tf.data.Dataset.zip(_shardable(numbers) if task else numbers, dataset)
        in_order = None if num_parallel_calls is None else True
        result = pairs.map(augment, num_parallel_calls=num_parallel_calls, deterministic=in_order)
        if random:
            _seed_of[result] = words
        return result

    return apply


def _refuse_repeats(dataset: tf.data.Dataset, words: tuple[int, ...]) -> None:
    """Refuse the places where `seeded` would make the same draws more than once."""
    if _has_parameter_servers():
        raise ValueError(
            "seeded: under ParameterServerStrategy every worker would make the same draws, and "
            "such a run cannot be repeated anyway. Write dataset.map(aug, tf.data.AUTOTUNE)."
        )
    if tf.inside_function():
        raise ValueError(
            "seeded: inside interleave, flat_map, map or a tf.function, it would start again at "
            "each call and repeat its draws. Apply it outside, to the whole dataset: "
            "files.interleave(read).apply(aug.seeded(seed))."
        )
    if _has_worker_server(sys.getrefcount(tf.data.experimental.service.WorkerServer)):
        raise ValueError(
            "seeded: this process has a WorkerServer, which would repeat the draws in every epoch. "
            "Start workers with ap.local_service or `augpipe worker`, or write dataset.map(aug)."
        )
    while dataset not in _seed_of and type(dataset).__name__ in _KEEP_POSITIONS:
        dataset = vars(dataset)["_input_dataset"]
    if _seed_of.get(dataset) == words:
        raise ValueError(
            "seeded: the dataset already comes from seeded with this seed, so both pipelines would "
            "draw the same numbers for each sample. Give this one another seed, or Compose the two."
        )


def _refuse_one_order(dataset: tf.data.Dataset | None) -> None:
    while dataset is not None:
        if (seed := counting_passes.get(dataset)) is not None:
            raise ValueError(
                f"seeded: it is given the epoch, but shuffled({seed}) is not, and would have one "
                f"order whenever it is built. Write data.shuffled({seed}, epoch=epoch)."
            )
        dataset = vars(dataset).get("_input_dataset")


@lru_cache(1)
def _has_worker_server(references: int) -> bool:
    """The search is slow, so it is made again only when the `references` to the class change."""
    server = tf.data.experimental.service.WorkerServer
    return any(type(each) is server for each in gc.get_referrers(server))


def _numbers(words: tuple[int, ...], epoch: int | None) -> tf.data.Dataset:
    """Endless random numbers: other ones in each pass, or always those of pass `epoch`."""
    first, second = generator(words).integers(1, 2**31, 2).tolist()
    if epoch is not None:
        # Pass k is seeded by numbers 2k and 2k + 1 of the stream that is never reseeded.
        pair = _random(first, second, False).batch(2).skip(epoch).take(1).get_single_element()
        first, second = pair[0], pair[1]
    return _random(first, second, epoch is None)


def _shardable(numbers: tf.data.Dataset) -> tf.data.Dataset:
    """The same numbers, in a form that lets automatic sharding split the data by file.

    It does so only if every branch of a zip reads files, so this one reads an empty list of them.
    Otherwise each worker would augment all the data, and keep a part that overlaps the others'
    after an unseeded shuffle.
    """

    @tf.autograph.experimental.do_not_convert
    def read(block: tf.Tensor) -> tf.data.Dataset:
        nothing = tf.data.TFRecordDataset(tf.constant([], tf.string))
        return tf.data.Dataset.from_tensor_slices(block).concatenate(nothing.map(as_number))

    as_number = tf.autograph.experimental.do_not_convert(lambda _: tf.constant(0, tf.int64))
    # `repeat` never repeats. It says that there is no end, which keeps the data's cardinality.
    return numbers.batch(256).flat_map(read).repeat()


def _random(
    first: int | tf.Tensor, second: int | tf.Tensor, fresh_each_pass: bool
) -> tf.data.Dataset:
    """`Dataset.random`, without the global seed that it mixes in."""
    settings: dict[str, object] = {
        "seed": first,
        "seed2": second,
        "output_types": [tf.int64],
        "output_shapes": [[]],
    }
    if fresh_each_pass:
        variant = tf.raw_ops.RandomDatasetV2(
            seed_generator=tf.raw_ops.DummySeedGenerator(),
            rerandomize_each_iteration=True,
            **settings,
        )
    else:
        # The older op has no resource, whose name would keep `snapshot` from knowing it again.
        variant = tf.raw_ops.RandomDataset(**settings)
    return tf.data.experimental.from_variant(variant, tf.TensorSpec([], tf.int64))
