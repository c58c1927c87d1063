"""Painting outlines without augpipe, to compare with what it makes of the painted pixels."""

import cv2
import numpy as np

SIZE = (72, 96)
_FINE = 8


def vertices(row):
    row = np.asarray(row).reshape(-1, 2)
    return row[(row != -1).any(axis=1)]


def painted(polygon, size=SIZE):
    """The pixels of which the polygon covers at least half, by OpenCV at eight times the size."""
    fine = np.zeros((size[0] * _FINE, size[1] * _FINE), np.uint8)
    if len(points := vertices(polygon)):
        cv2.fillPoly(fine, [np.rint((points * _FINE - 0.5) * 16).astype(np.int32)], 255, shift=4)
    return cv2.resize(fine, size[::-1], interpolation=cv2.INTER_AREA) > 127


def disagreement(first, second, reach=1):
    """The pixels of either mask that are further than `reach` from the other."""
    near = np.ones((2 * reach + 1,) * 2, np.uint8)
    first, second = np.asarray(first) > 0, np.asarray(second) > 0
    grown = [cv2.dilate(mask.view(np.uint8), near) > 0 for mask in (first, second)]
    return np.count_nonzero(first & ~grown[1]) + np.count_nonzero(second & ~grown[0])


def star(rng, count, size=SIZE):
    """A concave polygon of `count` vertices within the image."""
    angles = (np.arange(count) + rng.uniform(0, 0.6, count)) * 2 * np.pi / count
    reach = rng.uniform(12, 24, (count, 1)) * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    return (rng.uniform(24, np.subtract(size[::-1], 24)) + reach).astype(np.float32)


def rectangles(rng, count, size=SIZE):
    """Center, sides and OpenCV's angle of rectangles within the image."""
    centers = rng.uniform(20, np.subtract(size[::-1], 20), (count, 2))
    sides, angles = rng.uniform((18, 9), (34, 16), (count, 2)), rng.uniform(-90, 90, (count, 1))
    return np.hstack([centers, sides, angles]).astype(np.float32)


def box_points(row):
    """Clockwise from the top left. OpenCV starts at the bottom left."""
    x, y, width, height, degrees = map(float, row)
    return np.roll(cv2.boxPoints(((x, y), (width, height), degrees)), -1, axis=0)


def padded(rings):
    result = np.full((len(rings), max(map(len, rings)), 2), -1, np.float32)
    for into, ring in zip(result, rings, strict=True):
        into[: len(ring)] = ring
    return result


def stacked_layers(masks):
    """Masks as the channels of one image, which bends and blends as any other does."""
    return np.stack(masks, axis=-1).astype(np.float32)
