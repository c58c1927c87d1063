"""Pairs of frames whose pixels say which place of the scene they show, so that a match is exact."""

import numpy as np
from scipy.ndimage import map_coordinates, minimum_filter

SIZE = (60, 76)


def smooth_flow(size=SIZE):
    y, x = np.indices(size)
    return np.dstack([3 + np.sin(y / 13) + x / 40, -2 + np.cos(x / 11)]).astype(np.float32)


def frames(flow):
    """Two images of (x, y, 1). The 1 is 0 in fill, and where the second lacks the match."""
    height, width = flow.shape[:2]
    y, x = np.indices((height, width)) + 0.5
    ends = np.dstack([x, y]) + flow
    inside = ((ends > 1) & (ends < (width - 1, height - 1))).all(axis=-1)
    return np.dstack([ends, inside]).astype("f4"), np.dstack([x, y, x > 0]).astype("f4")


def misses(first, second, flow):
    """How far from its match each vector ends, in the scene's pixels, where both are shown."""
    y, x = np.indices(flow.shape[:2])
    places = np.nan_to_num([y + flow[..., 1], x + flow[..., 0]], nan=-9)
    warped = np.dstack([map_coordinates(second[..., c], places, order=1) for c in range(3)])
    shown = minimum_filter(np.minimum(first[..., 2], warped[..., 2]), 3) > 0.999
    return np.hypot(*(warped - first)[shown][:, :2].T)


def scattered(size=SIZE, fraction=0.5, seed=0):
    return np.random.default_rng(seed).random(size) < fraction
