import pytest
import tensorflow as tf

import augpipe as ap
from tests.datasets.disk import write


@pytest.mark.parametrize("global_seed", [None, 5])
def test_an_epoch_has_the_order_of_that_pass(tmp_path, global_seed):
    def paths(dataset):
        return tuple(sample["path"] for sample in dataset.as_numpy_iterator())

    for number in range(12):
        write(tmp_path / f"cat/{number}.png", "")
    data = ap.datasets.folders(tmp_path)
    tf.random.set_seed(global_seed)
    try:
        once = data.shuffled(42)
        rebuilt = [data.shuffled(42, epoch=epoch) for epoch in range(3)]
    finally:
        tf.random.set_seed(None)
    passes = [paths(once) for _ in rebuilt]
    assert len(set(passes)) == 3
    assert list(map(paths, rebuilt)) == passes and paths(rebuilt[1]) == passes[1]
    assert rebuilt[1].cardinality() == 12
    with pytest.raises(ValueError, match="epoch needs a seed"):
        data.shuffled(epoch=1)


def test_a_shuffle_needs_the_epoch_that_seeded_has(tmp_path):
    write(tmp_path / "cat/0.png", "")
    data = ap.datasets.folders(tmp_path)
    seeded = ap.Compose([ap.Decode(), ap.RandomCrop(4)], data.targets).seeded(42, epoch=1)
    with pytest.raises(ValueError, match=r"Write data.shuffled\(7, epoch=epoch\)"):
        data.shuffled(7).batch(2).apply(seeded)
    for fine in (data.shuffled(7, epoch=1), data.shuffled(), data.dataset):
        assert fine.apply(seeded).cardinality() == 1
