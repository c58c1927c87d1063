import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import augpipe as ap
from augpipe.engine import call
from tests.catalogue import EXAMPLES
from tests.images import as_dtype, encode, noise, read_photo

THREADS = 8


@pytest.fixture(autouse=True)
def frequent_switches():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(before)


def in_threads(work, count):
    """`work(0)` to `work(count - 1)`, with the first calls of all threads starting together."""
    start = threading.Barrier(THREADS)
    with ThreadPoolExecutor(THREADS, initializer=start.wait) as pool:
        return list(pool.map(work, range(count)))


def bits(output):
    if isinstance(output, dict):
        output = tuple(output.values())
    if isinstance(output, tuple):
        return tuple(map(bits, output))
    return output.shape, output.dtype, output.tobytes()


def long_pipeline(**options):
    return ap.Compose(
        [
            ap.Decode(),
            ap.RandomResizedCrop(32),
            ap.HorizontalFlip(),
            ap.OneOf([ap.Rotate(30), ap.Elastic(3, 5), ap.Perspective(0.3)]),
            ap.ColorJitter(0.4, 0.4, 0.4, 0.1),
            ap.SomeOf([ap.GaussianBlur(sigma=1), ap.GaussianNoise(0.1), ap.Equalize()], 2),
            ap.Normalize(),
            ap.Erasing(fill="noise"),
        ],
        **options,
    )


@pytest.mark.slow
def test_a_shared_pipeline_gives_the_single_threaded_bits():
    targets = {"image": ap.Image(), "mask": ap.Mask(fill=0), "boxes": ap.Boxes("xyxy")}
    samples = []
    for size in [(40, 52), (97, 64), (150, 200)]:
        photo = read_photo(size=size)
        rest = {"mask": noise(*size) % 4, "boxes": np.float32([[2, 3, 30, 35], [20, 9, 38, 22]])}
        images = (photo, as_dtype(photo, "float32"), encode(photo, "JPEG"), encode(photo))
        samples += [{"image": image, **rest} for image in images]

    def calls(aug):
        return lambda seed: bits(aug(samples[seed % len(samples)], seed=seed))

    together = in_threads(calls(long_pipeline(targets=targets)), 400)
    assert together == list(map(calls(long_pipeline(targets=targets)), range(400)))
    assert len(set(together)) == 400


def test_shared_batches_give_the_single_threaded_bits():
    aug = ap.Compose([ap.RandomCrop(16, padding=2), ap.HorizontalFlip(), ap.MixUp(3)])
    images, labels = noise(6, 16, 16, 3), np.arange(6) % 3

    def work(seed):
        return bits(aug(images, labels, seed=seed))

    assert in_threads(work, 200) == list(map(work, range(200)))


def test_threads_take_each_draw_of_a_seeded_pipeline_once(photo, monkeypatch):
    # The delay lets every thread find the pipeline not yet set up.
    stream = call.Stream
    monkeypatch.setattr(call, "Stream", lambda words: time.sleep(0.02) or stream(words))
    shared, alone = long_pipeline(seed=5), long_pipeline(seed=5)
    together = in_threads(lambda _: bits(shared(photo)), 200)
    assert set(together) == {bits(alone(photo)) for _ in range(200)}
    assert len(set(together)) == 200


@pytest.mark.slow
def test_no_transform_keeps_state_between_calls():
    photo, tried = read_photo(size=(40, 52)), 0
    for name, transform in EXAMPLES.items():

        def work(seed, transform=transform):
            return bits(transform(photo, seed=seed))

        try:
            alone = [work(0)]
        except ValueError:
            continue  # It needs a batch, a clip or annotations.
        alone += map(work, range(1, 2 * THREADS))
        assert in_threads(work, 2 * THREADS) == alone, name
        tried += 1
    assert tried > len(EXAMPLES) / 2
