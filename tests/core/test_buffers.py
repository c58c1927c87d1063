import tracemalloc

import numpy as np
import tensorflow as tf

import augpipe as ap
from augpipe.core.buffers import aligned, recycled

SHAPE = (3, 701, 703)


def test_arrays_are_aligned():
    assert all(aligned((size,), np.uint8).ctypes.data % 64 == 0 for size in range(1, 50))
    assert recycled(SHAPE, np.float32).ctypes.data % 64 == 0


def test_memory_is_used_again_only_after_its_last_view_is_gone():
    view = recycled(SHAPE, np.float32)[0, :2]
    address = view.ctypes.data
    other = recycled(SHAPE, np.float32)
    assert not np.shares_memory(other, view)
    del view
    assert recycled(SHAPE, np.float32).ctypes.data == address


def test_large_batches_are_kept_up_to_512_mib_in_all():
    tracemalloc.start()
    try:
        batches = [recycled((200, 2**20), np.uint8) for _ in range(4)]
        del batches
        assert tracemalloc.get_traced_memory()[0] // 2**20 == 400
    finally:
        tracemalloc.stop()


def test_large_batches_that_are_still_held_keep_their_values():
    batches = tf.data.Dataset.range(12).map(
        lambda i: tf.fill((2, 500, 500, 3), tf.cast(i, tf.uint8))
    )
    dataset = batches.map(ap.ToFloat(), num_parallel_calls=2)
    held = [batch for number, batch in enumerate(dataset) if number % 3 == 0]
    list(dataset)
    for number, batch in enumerate(held):
        np.testing.assert_allclose(batch, np.full(batch.shape, 3 * number / 255), atol=1e-7)
