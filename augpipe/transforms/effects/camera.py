"""Codecs, small sensors and lenses. They change images only: labels keep their detail."""

from typing import Literal

import numpy as np

from augpipe.core import params
from augpipe.core.base_transform import Drawn
from augpipe.core.params import Interpolation, Rng, Span, WholeSpan
from augpipe.core.steps import OWN_RANGE, Kernel
from augpipe.core.view import View
from augpipe.engine.transform import Photometric, Transform
from augpipe.transforms.effects.kernels.camera import compress, down_and_up, magnify_channels


class Compression(Photometric):
    """Save as "jpeg" or "webp" at a `quality` of 1 to 100, and load again. Both hold 8 bits.

    Example: `Compression((10, 40))`
    """

    quality: WholeSpan = params.span(default=(50, 95), low=1, high=100, whole=True)
    format: Literal["jpeg", "webp"] = params.choice(default="jpeg")

    uses_rng = False

    def draw(self, rng: Rng, view: View) -> Drawn:
        quality = params.between(rng, *self.quality)
        return Kernel(compress, takes=(np.uint8,), format=self.format, quality=quality)


class Downscale(Transform):
    """Lose detail: shrink to `scale` times the size, and enlarge again. The default pixelates.

    `down` and `up` are the two interpolations. `down="area"` averages, as a smaller sensor would.

    Example: `Downscale((0.2, 0.5))`
    """

    scale: Span = params.span(default=(0.25, 0.5), low=0, high=1)
    down: Interpolation = params.choice(default="nearest", kw_only=True)
    up: Interpolation = params.choice(default="nearest", kw_only=True)

    geometric = False
    uses_rng = False

    def draw(self, rng: Rng, view: View) -> Drawn:
        scale = params.uniform(rng, self.scale)
        size = max(1, round(view.height * scale)), max(1, round(view.width * scale))
        return Kernel(down_and_up, takes=OWN_RANGE, size=size, down=self.down, up=self.up)


class ChromaticAberration(Transform):
    """Colour fringes that grow towards the edges: red and blue are magnified against green.

    `red` and `blue` are shares of the size, and a bare `x` is `(-x, x)`. Equal signs give green
    and purple fringes, opposite ones red and blue fringes.

    Example: `ChromaticAberration(0.03, 0.03)`
    """

    red: Span = params.span(default=0.01, around=0, low=-0.5, high=0.5)
    blue: Span = params.span(default=0.01, around=0, low=-0.5, high=0.5)

    geometric = False
    needs_rgb = True
    uses_rng = False

    def draw(self, rng: Rng, view: View) -> Drawn:
        factors = 1 + params.uniform(rng, self.red), 1, 1 + params.uniform(rng, self.blue)
        return Kernel(magnify_channels, takes=OWN_RANGE, factors=factors)
