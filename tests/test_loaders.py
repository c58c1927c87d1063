"""What docs/loaders.md promises of real Grain."""

import pickle

import grain
import numpy as np

import augpipe as ap
from tests.images import encode, noise

AUG = ap.Compose([ap.Decode(), ap.RandomResizedCrop(8), ap.Brightness(0.4)])
FILE = encode(noise(32, 32, 3))


def dataset(seed, aug=AUG):
    copies = grain.MapDataset.source([{"image": FILE, "label": 1}] * 6).seed(seed).repeat(2)
    return copies.random_map(lambda sample, rng: aug(sample, seed=rng))


def images(samples):
    return [sample["image"].tobytes() for sample in samples]


def read(samples, threads):
    return samples.to_iter_dataset(grain.ReadOptions(num_threads=threads, prefetch_buffer_size=8))


def test_random_map_depends_on_the_seed_and_the_position_alone():
    first = images(read(dataset(0), 1))
    assert len(set(first)) == 12
    assert images(read(dataset(0, pickle.loads(pickle.dumps(AUG))), 4)) == first
    assert images(dataset(0)[index] for index in (7, 2, 7)) == [first[7], first[2], first[7]]
    assert not set(images(read(dataset(1), 1))) & set(first)


def test_a_restored_iterator_goes_on_with_the_same_images():
    running, restored = iter(read(dataset(0), 2)), iter(read(dataset(0), 2))
    for _ in range(5):
        next(running)
    restored.set_state(running.get_state())
    rest = images(running)
    assert len(rest) == 7 and images(restored) == rest


def test_mixing_after_batch():
    mix = ap.MixUp(3, alpha=5)
    mixed = dataset(0).batch(4).random_map(lambda batch, rng: mix(batch, seed=rng))
    assert mixed[0]["label"].shape == (4, 3)
    np.testing.assert_array_equal(mixed[1]["image"], mixed[1]["image"])
