"""Stains add up in optical density, which is minus the logarithm of the transmitted light."""

from collections.abc import Sequence

import cv2
import numpy as np

from augpipe.core.buffers import Array
from augpipe.transforms.kernels.channels import on_rgb
from augpipe.transforms.kernels.layers import white_of

HEMATOXYLIN_EOSIN = ((0.65, 0.70, 0.29), (0.07, 0.99, 0.11))
"""Ruifrok and Johnston's RGB densities."""

_DARKEST = 0.25 / 255
_DENSITIES = -np.log(np.maximum(np.arange(256, dtype=np.float32) / 255, _DARKEST))
_GLASS = 0.85
"""Pixels lighter than this hold no tissue."""


@on_rgb
def restain(
    pixels: Array,
    stains: Sequence[Sequence[float]] | None,
    factors: Array,
    shifts: Array,
    background: bool,
) -> Array:
    """Scale and shift the amounts of two `stains`, which are estimated if None."""
    is_bytes = pixels.dtype == np.uint8
    density = cv2.LUT(pixels, _DENSITIES) if is_bytes else -np.log(np.maximum(pixels, _DARKEST))
    vectors = _estimate(density) if stains is None else np.array(stains)
    vectors = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).T
    # What the two stains do not explain stays as it is.
    matrix = np.eye(3) + vectors * (factors - 1) @ np.linalg.pinv(vectors)
    light = cv2.transform(density, -np.column_stack([matrix, vectors @ shifts]))
    cv2.exp(light, light)
    result = cv2.convertScaleAbs(light, alpha=255) if is_bytes else light
    if not background:
        glass = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) > np.float32(_GLASS * white_of(pixels))
        cv2.copyTo(pixels, glass.view(np.uint8), result)
    return result


def _estimate(density: Array) -> Array:
    """Macenko's method: the extreme directions in the plane that holds most of the densities."""
    step = max(1, min(density.shape[:2]) // 100)
    sample = density[::step, ::step].reshape(-1, 3).astype(np.float64)
    tissue = sample[np.linalg.norm(sample, axis=1) > 0.3]
    if len(tissue) < 2:
        return np.array(HEMATOXYLIN_EOSIN)
    plane = np.linalg.eigh(tissue.T @ tissue)[1][:, :0:-1]
    plane[:, 0] = np.abs(plane[:, 0])
    along, across = (tissue @ plane).T
    angles = np.percentile(np.arctan2(across, along), (1, 99))
    if angles[1] - angles[0] < 0.02:
        return np.array(HEMATOXYLIN_EOSIN)  # One color cannot tell two stains apart.
    vectors = np.column_stack([np.cos(angles), np.sin(angles)]) @ plane.T
    return vectors[np.argsort(-vectors[:, 0])]
