"""Rain, snow, fog and dirt. They change images only, and a clip's frames get the same drops."""

from augpipe.core import params
from augpipe.core.base_transform import Drawn
from augpipe.core.params import Numbers, Rng, Span, WholeSpan
from augpipe.core.steps import Kernel
from augpipe.core.view import View
from augpipe.engine.transform import Photometric
from augpipe.transforms.effects.kernels import weather
from augpipe.transforms.effects.lighting import TAKES, Region, read_color, read_region


class Rain(Photometric):
    """Add rain streaks at random positions, and dim the image.

    Args:
        amount: Approximate fraction of the image that is covered. A range to draw from, or a fixed
            number.
        length: Length of a streak, as a fraction of the shorter side. A range to draw from, or a
            fixed number.
        slant: Angle from the vertical, in degrees. A range to draw from; a number x means (-x, x).
        brightness: Factor on the image behind the streaks. A range to draw from, or a fixed number.
        p: Probability of applying the transform.

    Example: `Rain(0.08)`
    """

    amount: Span = params.span(default=(0.02, 0.08), low=0, high=1)
    length: Span = params.span(default=(0.05, 0.1), low=0, high=1, kw_only=True)
    slant: Span = params.span(default=15, around=0, low=-90, high=90, kw_only=True)
    brightness: Span = params.span(default=0.8, low=0, high=1, kw_only=True)

    def draw(self, rng: Rng, view: View) -> Drawn:
        return Kernel(
            weather.rain,
            takes=TAKES,
            seed=params.new_seed(rng),
            amount=params.uniform(rng, self.amount),
            length=params.uniform(rng, self.length),
            degrees=params.uniform(rng, self.slant),
            brightness=params.uniform(rng, self.brightness),
        )


class Snow(Photometric):
    """Whiten the brightest areas, and add snowflakes at random positions.

    Args:
        settled: Fraction of the image that is whitened. A range to draw from, or a fixed number.
        flakes: Approximate fraction of the image that flakes cover. A range to draw from, or a
            fixed number.
        p: Probability of applying the transform.

    Example: `Snow(0.2)`
    """

    settled: Span = params.span(default=(0.05, 0.25), low=0, high=1)
    flakes: Span = params.span(default=(0.01, 0.04), low=0, high=1)

    def draw(self, rng: Rng, view: View) -> Drawn:
        return Kernel(
            weather.snow,
            takes=TAKES,
            seed=params.new_seed(rng),
            settled=params.uniform(rng, self.settled),
            flakes=params.uniform(rng, self.flakes),
        )


class Fog(Photometric):
    """Fade the image toward light gray, evenly or in random patches.

    Args:
        density: Approximate fraction of the way to gray. A range to draw from, or a fixed number.
        patchiness: From 0 (even) to 1 (in patches). A range to draw from, or a fixed number.
        p: Probability of applying the transform.

    Example: `Fog(0.5)`
    """

    density: Span = params.span(default=(0.2, 0.6), low=0, high=1)
    patchiness: Span = params.span(default=0.7, low=0, high=1, kw_only=True)

    def draw(self, rng: Rng, view: View) -> Drawn:
        return Kernel(
            weather.fog,
            takes=TAKES,
            seed=params.new_seed(rng),
            density=params.uniform(rng, self.density),
            patchiness=params.uniform(rng, self.patchiness),
        )


class Spatter(Photometric):
    """Add splashes of mud or water on the lens, at random positions.

    The defaults give mud. For water, pass `color=(0.7, 0.9, 0.95), opacity=0.4`.

    Args:
        amount: Approximate fraction of the image that is covered. A range to draw from, or a fixed
            number.
        size: Size of a splash, as a fraction of the shorter side. A range to draw from, or a fixed
            number.
        color: A gray or (red, green, blue), in 0..1.
        opacity: From 0 (invisible) to 1. A range to draw from, or a fixed number.
        p: Probability of applying the transform.

    Example: `Spatter(0.15, color=0.2)`
    """

    amount: Span = params.span(default=(0.03, 0.15), low=0, high=1)
    size: Span = params.span(default=(0.02, 0.05), low=0, high=1, kw_only=True)
    color: Numbers = params.custom(read_color, default=(0.25, 0.16, 0.08), kw_only=True)
    opacity: Span = params.span(default=0.9, low=0, high=1, kw_only=True)

    def draw(self, rng: Rng, view: View) -> Drawn:
        if not (amount := params.uniform(rng, self.amount)):
            return None
        return Kernel(
            weather.spatter,
            takes=TAKES,
            seed=params.new_seed(rng),
            amount=amount,
            size=params.uniform(rng, self.size),
            color=self.color,
            opacity=params.uniform(rng, self.opacity),
        )


class Gravel(Photometric):
    """Add gray stones at random positions.

    Args:
        count: Number of stones. A range to draw from, or a fixed number.
        size: Size of a stone, as a fraction of the shorter side. A range to draw from, or a fixed
            number.
        region: Where they may lie, as (left, top, right, bottom) in fractions of the image.
        p: Probability of applying the transform.

    Example: `Gravel(30, size=0.08)`
    """

    count: WholeSpan = params.span(default=(30, 90), low=0, high=100_000, whole=True)
    size: Span = params.span(default=0.03, low=0, high=1, kw_only=True)
    region: Region = params.custom(read_region, default=(0, 0.5, 1, 1), kw_only=True)

    needs_rgb = True

    def draw(self, rng: Rng, view: View) -> Drawn:
        return Kernel(
            weather.gravel,
            takes=TAKES,
            seed=params.new_seed(rng),
            count=params.between(rng, *self.count),
            size=params.uniform(rng, self.size),
            region=self.region,
        )
