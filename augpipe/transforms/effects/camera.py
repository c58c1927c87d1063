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
    """Add JPEG or WebP artifacts by encoding at a random quality and decoding again.

    Args:
        quality: Quality from 1 (worst) to 100. A range to draw from, or a fixed number.
        format: "jpeg" or "webp". Both hold 8 bits per channel.
        p: Probability of applying the transform.

    Example: `Compression((10, 40))`
    """

    quality: WholeSpan = params.span(default=(50, 95), low=1, high=100, whole=True)
    format: Literal["jpeg", "webp"] = params.choice(default="jpeg")

    uses_rng = False

    def draw(self, rng: Rng, view: View) -> Drawn:
        quality = params.between(rng, *self.quality)
        return Kernel(compress, takes=(np.uint8,), format=self.format, quality=quality)


class Downscale(Transform):
    """Lose detail by shrinking the image by a random factor and enlarging it again.

    The default interpolations pixelate. Masks keep their detail.

    Args:
        scale: Size of the small image, as a fraction of each side. A range to draw from, or a fixed
            number.
        down: Interpolation for shrinking. "area" averages, as a smaller sensor would.
        up: Interpolation for enlarging.
        p: Probability of applying the transform.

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
    """Add color fringes by magnifying red and blue against green, by random amounts.

    The fringes grow toward the edges. They are green and purple if the two amounts have the same
    sign, and otherwise red and blue.

    Args:
        red: Magnification of red, as a fraction of the size. A range to draw from; a number x means
            (-x, x).
        blue: Magnification of blue, as a fraction of the size. A range to draw from; a number x
            means (-x, x).
        p: Probability of applying the transform.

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
