"""Volumes for the tests."""

import numpy as np
from scipy import ndimage

import augpipe as ap

SCIPY_MODES = {
    "constant": "grid-constant",
    "reflect": "reflect",
    "mirror": "mirror",
    "replicate": "nearest",
    "wrap": "grid-wrap",
}


def tissue(shape=(14, 19, 23), sigma=1.5, seed=0):
    """Smooth float32 values that span 0..1."""
    values = ndimage.gaussian_filter(np.random.default_rng(seed).random(shape), sigma)
    return ((values - values.min()) / np.ptp(values)).astype(np.float32)


def distances(shape, center, spacing=(1, 1, 1)):
    """From each voxel's middle to the point `center` (z, y, x), in the units of `spacing`."""
    offsets = (np.indices(shape).T + 0.5 - center) * spacing
    return np.linalg.norm(offsets, axis=-1).T


def on_scan(transforms, scan, seed=0, fuse=True, **declared):
    transforms = transforms if isinstance(transforms, list) else [transforms]
    return ap.Compose(transforms, ap.Volume(**declared), fuse=fuse)(scan, seed=seed)
