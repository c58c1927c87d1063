"""Captions that state the random values of each transform."""

import itertools
import math
from collections.abc import Iterator, Sequence
from numbers import Real

import numpy as np

from augpipe.core.steps import ColorMatrix, Convert, Displace, Erase, Frames, Gain, Placement, Warp
from augpipe.core.volume_steps import Displace3D, Warp3D, Windowing
from augpipe.engine.batch import Entry


def described(entries: Sequence[Entry], transform: str) -> list[str]:
    """A line for each transform that ran. One that is nested in `transform` is named first."""
    return [
        f"{origin}: " * (origin != transform) + ", ".join(map(_step, run))
        for origin, run in itertools.groupby(entries, lambda entry: entry.step.origin)
    ]


def _step(entry: Entry) -> str:
    step = entry.step
    if isinstance(step, Warp):
        return ", ".join(_warp(step, entry.before[-2:], entry.after[-2:])) or "no change"
    if isinstance(step, Displace):
        return f"distort by up to {np.abs(step.offsets).max():.1f} px"
    if isinstance(step, Frames) and (place := step.placement):
        return _slices(place, entry.after[0])
    if isinstance(step, Warp3D):
        scale = abs(np.linalg.det(step.matrix)) ** (1 / 3)
        cosine = np.clip((np.trace(step.matrix[:3, :3]) / scale - 1) / 2, -1, 1)
        return f"rotate {math.degrees(math.acos(cosine)):.0f}°, scale {scale:.2f}"
    if isinstance(step, Displace3D):
        return "distort in three dimensions"
    if isinstance(step, Windowing):
        return ", ".join(f"{a:g} to {b:g}" for a, b in zip(step.low, step.high, strict=True))
    if isinstance(step, Erase):
        return f"cover {step.covered((entry.after[-2], entry.after[-1])).mean():.0%}"
    if isinstance(step, Gain):
        return f"times {step.factor:.3g}" + f", plus {step.bias:.2g}" * bool(step.bias)
    if isinstance(step, ColorMatrix):
        rows = (" ".join(f"{value:.2f}" for value in row) for row in step.matrix)
        return f"mix colors [{'; '.join(rows)}]"
    if isinstance(step, Convert):
        return f"to {step.dtype}" + ", undone for display" * bool(step.mean)
    drawn = getattr(step, "params", {})
    numbers = [f"{name} {value:.3g}" for name, value in drawn.items() if isinstance(value, Real)]
    return ", ".join(numbers) or repr(step)


def _slices(place: Placement, depth: int) -> str:
    if place.scale == 1:
        return f"{depth} slices from z={0 - place.shift:g}"
    return "mirror front and back" if place.scale < 0 else f"scale z {place.scale:.2f}"


def _warp(step: Warp, before: Sequence[int], after: Sequence[int]) -> Iterator[str]:
    matrix = np.reshape(step.matrix, (3, 3))
    if matrix[2, :2].any():
        corners = np.array([(x, y, 1) for x in (0, before[1]) for y in (0, before[0])])
        moved = corners @ matrix.T
        reach = np.hypot(*(moved[:, :2] / moved[:, 2:] - corners[:, :2]).T).max()
        yield f"perspective, corners move up to {reach:.0f} px"
        return
    linear, (x, y) = matrix[:2, :2] / matrix[2, 2], matrix[:2, 2] / matrix[2, 2]
    if np.allclose(linear, np.eye(2)):
        if x or y or before != after:
            inside = max(x, y) <= 0 and after[0] - y <= before[0] and after[1] - x <= before[1]
            yield (
                f"crop {after[0]}x{after[1]} at x={0 - x:.4g}, y={0 - y:.4g}"
                if inside
                else f"put at x={x:.4g}, y={y:.4g}"
            )
        return
    center = linear @ np.divide(before[::-1], 2) + (x, y) - np.divide(after[::-1], 2)
    if np.linalg.det(linear) < 0:
        upside_down = linear[1, 1] < 0 < linear[0, 0]
        yield "mirror top and bottom" if upside_down else "mirror"
        linear = linear * ((1, -1) if upside_down else (-1, 1))
    # With y pointing down, a counter-clockwise rotation sends the x axis up.
    degrees = math.degrees(math.atan2(-linear[1, 0], linear[0, 0]))
    wide = math.hypot(*linear[:, 0])
    tall = np.linalg.det(linear) / wide
    shear = math.degrees(math.atan(linear[:, 0] @ linear[:, 1] / (wide * tall)))
    if abs(degrees) >= 0.05:
        yield f"rotate {degrees:.1f}°"
    if abs(wide - tall) >= 0.005:
        yield f"scale x {wide:.2f}, y {tall:.2f}"
    elif abs(wide - 1) >= 0.005:
        yield f"scale {wide:.2f}"
    if abs(shear) >= 0.05:
        yield f"shear {shear:.1f}°"
    if np.abs(center).max() >= 0.5:
        yield f"shift x {round(center[0])}, y {round(center[1])}"
