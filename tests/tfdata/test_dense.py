"""Flow, disparity, cameras and the guard for undeclared fields, inside `map`."""

import numpy as np
import pytest
import tensorflow as tf

import augpipe as ap
from tests.targets.scenes import frames, misses, scattered, smooth_flow

CAMERA = np.float32([[70, 0, 36], [0, 72, 31], [0, 0, 1]])
POINT = np.float32([0.5, -0.3, 5])
TARGETS = {
    "first": ap.Image(),
    "second": ap.Image(),
    "flow": ap.Flow(),
    "disparity": ap.Disparity(),
    "depth": ap.Heatmap(missing=np.nan),
    "camera": ap.Intrinsics(),
    "point": ap.Keypoints(),
}


def projected(camera):
    x, y, depth = camera @ POINT
    return np.float32([[x / depth, y / depth]])


def sample(size):
    flow = smooth_flow(size) * np.float32([1, 0])
    depth = np.where(scattered(size), np.float32(7), np.float32("nan"))
    values = (*frames(flow), flow, flow[..., :1], depth, CAMERA, projected(CAMERA))
    return dict(zip(TARGETS, values, strict=True))


@pytest.mark.parametrize("batching", ["after", "dense", "ragged"])
def test_each_label_means_the_same_after_map(batching):
    sizes = [(60, 76), (50, 90) if batching != "dense" else (60, 76)]
    first = sample(sizes[0])
    signature = {
        key: tf.TensorSpec((None, None, *each.shape[2:]) if len(each) > 3 else each.shape)
        for key, each in first.items()
    }
    dataset = tf.data.Dataset.from_generator(lambda: map(sample, sizes), output_signature=signature)
    chain = [ap.VerticalFlip(), ap.Affine(scale=(1, 1.3)), ap.RandomResizedCrop((40, 56), (0.5, 1))]
    aug = ap.Compose(chain, TARGETS, seed=0)
    if batching == "after":
        dataset = dataset.map(aug).batch(2)
    else:
        dataset = (dataset.batch(2) if batching == "dense" else dataset.ragged_batch(2)).map(aug)
    shapes = {key: tuple(spec.shape[1:]) for key, spec in dataset.element_spec.items()}
    assert (shapes["flow"], shapes["disparity"]) == ((40, 56, 2), (40, 56, 1))
    assert (shapes["depth"], shapes["camera"]) == ((40, 56), (3, 3))
    for out in dataset.unbatch().as_numpy_iterator():
        assert misses(out["first"], out["second"], out["flow"]).max() < 0.2
        assert np.allclose(out["disparity"], out["flow"][..., :1], atol=0.01)
        assert np.allclose(projected(out["camera"]), out["point"], atol=1e-3)
        known = ~np.isnan(out["depth"])
        assert 0.4 < known.mean() < 0.6 and np.allclose(out["depth"][known], 7)


def test_a_refusal_comes_while_the_graph_is_built():
    dataset = tf.data.Dataset.from_tensors(sample((20, 20)))
    with pytest.raises(ValueError, match=r"Rotate on sample\['disparity'\]"):
        dataset.map(ap.Compose([ap.Rotate(5)], TARGETS))
