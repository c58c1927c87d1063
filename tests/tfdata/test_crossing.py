"""The door into Python: exits, Ctrl-C, and a TensorFlow without the private dict."""

import signal
import subprocess
import sys
import threading
import time
import traceback
from itertools import islice

import pytest
import tensorflow as tf

import augpipe as ap
from augpipe.tfdata import crossing
from tests.tfdata.draws import BLANK, SEEDINGS, Stamp, blanks, draws_of
from tests.tfdata.processes import python


def slowly(image, rng):
    time.sleep(0.002)
    return image


def busy_iterators(cache):
    """Far from having filled their buffers, and hard to stop."""
    aug = ap.Compose([Stamp(), ap.Lambda(slowly)])
    datasets = [
        blanks(8).repeat().map(aug, num_parallel_calls=4),
        blanks(8).repeat().apply(aug.seeded(1)),
        blanks(8).map(aug, num_parallel_calls=2).ignore_errors().repeat(),
    ]
    iterators = [iter(data.prefetch(100_000)) for data in datasets]
    for iterator in iterators:
        next(iterator)
    # Were its calls refused, this one would skip to its end and leave a cache that looks whole.
    iterators.append(iter(blanks(1000).map(aug).ignore_errors().cache(cache).prefetch(1000)))
    next(iterators[-1])
    return iterators


def consume():
    """Nearly always waiting inside `next`, whose frames the traceback will keep alive."""
    data = blanks(8).repeat().map(ap.Lambda(slowly), num_parallel_calls=2).ignore_errors()
    iterator = iter(data.batch(500).prefetch(100_000))
    next(iterator)
    print("running", flush=True)
    for _ in islice(iterator, 30):
        pass


def read_for_ever(dataset, started):
    """As a program's own prefetching thread would."""
    try:
        while True:
            for _ in dataset:
                started.set()
    except Exception:
        traceback.print_exc()


@pytest.mark.parametrize("ending", ["exit", "interrupt"])
def test_a_process_with_busy_iterators_ends_cleanly(ending, tmp_path):
    cache = str(tmp_path / "cache")
    with python("-m", "tests.tfdata.test_crossing", ending, cache, stderr=subprocess.PIPE) as child:
        if ending == "interrupt":
            child.stdout.readline()
            time.sleep(0.1)
            child.send_signal(signal.SIGINT)
        errors = child.communicate()[1]
    assert child.returncode == (-signal.SIGINT if ending == "interrupt" else 3), errors
    assert "Python is exiting" not in errors and "Exception ignored" not in errors
    assert "AttributeError" not in errors
    if (tmp_path / "cache.index").exists():
        assert len(list(blanks(0).cache(cache))) == 1000


def test_a_closed_gate_refuses_with_an_error_that_is_no_end_of_data(monkeypatch):
    data = blanks(2).map(Stamp())
    monkeypatch.setattr(crossing._gate, "closed", True)
    with pytest.raises(tf.errors.UnknownError, match="Python is exiting"):
        list(data)


def test_the_private_dict_is_there():
    assert crossing.PORTABLE


@pytest.mark.parametrize("seeding", ["compose", "seeded"])
def test_without_the_private_dict_everything_local_still_works(seeding, monkeypatch):
    from tensorflow.python.ops import script_ops

    with monkeypatch.context() as patch:
        patch.setattr(script_ops, "_py_funcs", object())
        portable = crossing._register(crossing._gate)
    expected = draws_of(SEEDINGS[seeding](blanks(4)))

    monkeypatch.setattr(crossing, "PORTABLE", portable)
    monkeypatch.delitem(script_ops._py_funcs._funcs, crossing._TOKEN)
    data = SEEDINGS[seeding](blanks(4))
    assert data.element_spec[0].shape == BLANK.shape
    assert draws_of(data) == expected
    with pytest.raises(RuntimeError, match="another process"), ap.local_service(1):
        pass


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)
    live = busy_iterators(sys.argv[2])
    if sys.argv[1] == "interrupt":
        consume()
    for data in (blanks(8).repeat().map(Stamp()), blanks(3).map(Stamp()), blanks(8).repeat()):
        threading.Thread(
            target=read_for_ever, args=(data, started := threading.Event()), daemon=True
        ).start()
        started.wait()
    sys.exit(3)
