"""Uneven light, shadows and flares."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from augpipe.core import params
from augpipe.core.base_transform import Drawn
from augpipe.core.params import Numbers, Param, Rng, Span, WholeSpan
from augpipe.core.steps import Kernel
from augpipe.core.view import View
from augpipe.engine.transform import Photometric
from augpipe.transforms.effects.kernels import lighting
from augpipe.transforms.kernels.layers import plasma

TAKES = (np.uint8, np.float32)
Region: TypeAlias = Param[Sequence[float], tuple[float, ...]]


def read_region(value: object) -> tuple[float, ...]:
    if params.is_sequence(value) and len(value) == 4:
        left, top, right, bottom = (params.read_number(edge, 0, 1) for edge in value)
        if left <= right and top <= bottom:
            return left, top, right, bottom
    raise ValueError(f"must be (left, top, right, bottom) in fractions of 0..1, got {value!r}.")


def read_color(value: object) -> tuple[float, ...]:
    values = value if params.is_sequence(value) else (value,)
    if len(values) not in (1, 3):
        raise ValueError(f"must be a gray or (red, green, blue), from 0 to 1. Got {value!r}.")
    return tuple(params.read_number(each, 0, 1) for each in values)


def place_in(rng: Rng, region: Sequence[float]) -> tuple[float, float]:
    return params.uniform(rng, region[::2]), params.uniform(rng, region[1::2])


class Illumination(Photometric):
    """Light the image unevenly, in a random pattern.

    Both factors apply in full where the pattern is strongest, and fade to 1 where it is weakest.

    Args:
        brightness: Brightness factor. A range to draw from; a number x means (1 - x, 1 + x).
        pattern: "linear" rises toward `angle`. "corner" falls off from a random corner. "vignette"
            rises from the center to all corners. "spot" is a Gaussian. "plasma" looks like clouds.
        contrast: Contrast factor. A range to draw from; a number x means (1 - x, 1 + x).
        angle: For "linear": degrees, where 0 is right and 90 is up. A range to draw from; a number
            x means (-x, x).
        region: For "spot": where its center may lie, as (left, top, right, bottom) in fractions of
            the image.
        sigma: For "spot": its sigma, as a fraction of the longer side. A range to draw from, or a
            fixed number.
        roughness: For "plasma": the weight of each level of detail, relative to the one twice as
            coarse. A range to draw from, or a fixed number.
        p: Probability of applying the transform.

    Example: `Illumination(0.6, "spot")`
    """

    brightness: Span = params.span(default=0.4, around=1, low=0, high=100)
    pattern: Literal["linear", "corner", "vignette", "spot", "plasma"] = params.choice(
        default="linear"
    )
    contrast: Span = params.span(default=0, around=1, low=0, high=10, kw_only=True)
    angle: Span = params.span(default=180, around=0, kw_only=True)
    region: Region = params.custom(read_region, default=(0.1, 0.1, 0.9, 0.9), kw_only=True)
    sigma: Span = params.span(default=(0.15, 0.4), low=0.02, kw_only=True)
    roughness: Span = params.span(default=0.5, low=0, high=2, kw_only=True)

    def draw(self, rng: Rng, view: View) -> Drawn:
        gain, contrast = (
            params.uniform(rng, ends) - 1 for ends in (self.brightness, self.contrast)
        )
        layout = self._layout(rng)
        return Kernel(lighting.illuminate, takes=TAKES, gain=gain, contrast=contrast, **layout)

    def _layout(self, rng: Rng) -> dict[str, Any]:
        match self.pattern:
            case "linear":
                return {"pattern": lighting.ramp, "degrees": params.uniform(rng, self.angle)}
            case "corner":
                return {"pattern": lighting.corner, "place": divmod(params.between(rng, 0, 3), 2)}
            case "spot":
                place, sigma = place_in(rng, self.region), params.uniform(rng, self.sigma)
                return {"pattern": lighting.spot, "place": place, "sigma": sigma}
            case "plasma":
                roughness = params.uniform(rng, self.roughness)
                return {"pattern": plasma, "seed": params.new_seed(rng), "roughness": roughness}
        return {"pattern": lighting.vignette}


class Shadow(Photometric):
    """Darken random polygons, as cast shadows do.

    Args:
        darkness: Fraction of the light that is removed. A range to draw from, or a fixed number.
        count: Number of polygons. A range to draw from, or a fixed number.
        corners: Number of corners of each polygon.
        region: Where the corners may lie, as (left, top, right, bottom) in fractions of the image.
        softness: Width of the edge, as a fraction of the shorter side. A range to draw from, or a
            fixed number.
        p: Probability of applying the transform.

    Example: `Shadow(0.5)`
    """

    darkness: Span = params.span(default=(0.3, 0.6), low=0, high=1)
    count: WholeSpan = params.span(default=(1, 2), low=1, high=1000, whole=True, kw_only=True)
    corners: int = params.number(default=5, low=3, high=1000, whole=True, kw_only=True)
    region: Region = params.custom(read_region, default=(0, 0, 1, 1), kw_only=True)
    softness: Span = params.span(default=0.02, low=0, high=1, kw_only=True)

    def draw(self, rng: Rng, view: View) -> Drawn:
        shape = (params.between(rng, *self.count), self.corners, 2)
        points = rng.random(shape) * np.subtract(self.region[2:], self.region[:2]) + self.region[:2]
        # Taken in their order around the center, the corners make an outline that never crosses.
        spokes = points - points.mean(axis=1, keepdims=True)
        order = np.arctan2(spokes[..., 1], spokes[..., 0]).argsort(axis=1)
        return Kernel(
            lighting.cast_shadows,
            takes=TAKES,
            polygons=points[np.arange(len(points))[:, None], order],
            darkness=params.uniform(rng, self.darkness),
            softness=params.uniform(rng, self.softness),
        )


class SunFlare(Photometric):
    """Add a lens flare at a random position: a glow, and pale circles in line with the center.

    Args:
        radius: Radius of the glow, as a fraction of the shorter side. A range to draw from, or a
            fixed number.
        region: Where the sun may lie, as (left, top, right, bottom) in fractions of the image.
        color: Color of the glow: a gray or (red, green, blue), in 0..1.
        ghosts: Number of circles. A range to draw from, or a fixed number.
        p: Probability of applying the transform.

    Example: `SunFlare()`
    """

    radius: Span = params.span(default=(0.3, 0.7), low=0.01, high=100)
    region: Region = params.custom(read_region, default=(0, 0, 1, 0.5), kw_only=True)
    color: Numbers = params.custom(read_color, default=(1, 0.93, 0.8), kw_only=True)
    ghosts: WholeSpan = params.span(default=(4, 8), low=0, high=1000, whole=True, kw_only=True)

    needs_rgb = True

    def draw(self, rng: Rng, view: View) -> Drawn:
        shape = (params.between(rng, *self.ghosts), 5)
        return Kernel(
            lighting.flare,
            takes=TAKES,
            place=place_in(rng, self.region),
            radius=params.uniform(rng, self.radius),
            color=self.color * (3 // len(self.color)),
            ghosts=rng.uniform((0.4, 0.02, 0.08, 0.08, 0.08), (2.2, 0.12, 0.25, 0.25, 0.25), shape),
        )
