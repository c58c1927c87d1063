"""Filters that sharpen, outline, thicken or simplify what the image shows."""

from typing import Literal

import numpy as np

from augpipe.core import params
from augpipe.core.base_transform import Drawn
from augpipe.core.params import Rng, Size, Span, WholeSpan
from augpipe.core.steps import OWN_RANGE, Kernel
from augpipe.core.view import View
from augpipe.engine.transform import Photometric, Transform
from augpipe.render.opencv import blurs
from augpipe.transforms.effects.blur import check_odd, draw_odd
from augpipe.transforms.effects.kernels import edges
from augpipe.transforms.effects.kernels.superpixels import superpixels

_TAKES = (np.uint8, np.float32)


class Sharpen(Photometric):
    """Sharpen by a random amount, by adding each pixel's differences from its eight neighbors.

    Args:
        amount: Factor on the differences, where 0 changes nothing. A range to draw from, or a fixed
            number.
        lightness: Also multiplies flat areas by `1 + amount * (lightness - 1)`. A range to draw
            from; a number x means (1 - x, 1 + x).
        p: Probability of applying the transform.

    Example: `Sharpen((0.2, 0.5))`
    """

    amount: Span = params.span(default=(0.2, 0.5), low=0, high=100)
    lightness: Span = params.span(default=0, around=1, low=0, high=100, kw_only=True)

    uses_rng = False

    def draw(self, rng: Rng, view: View) -> Drawn:
        amount, lightness = params.uniform(rng, self.amount), params.uniform(rng, self.lightness)
        return Kernel(edges.sharpen, takes=_TAKES, amount=amount, lightness=lightness)


class UnsharpMask(Photometric):
    """Sharpen by a random amount, by adding the detail that a Gaussian blur would remove.

    Args:
        amount: Factor on the detail, where 0 changes nothing. A range to draw from, or a fixed
            number.
        sigma: Sigma of the blur in pixels. A range to draw from, or a fixed number.
        threshold: Weaker detail, such as noise, is left as it is. A fraction of the value range.
        size: Side of the blur's kernel in pixels, odd. None reaches out to 3 sigma.
        p: Probability of applying the transform.

    Example: `UnsharpMask(amount=(0.5, 1.5), sigma=2)`
    """

    amount: Span = params.span(default=(0.2, 1), low=0, high=100, kw_only=True)
    sigma: Span = params.span(default=1, low=0.01, high=1000, kw_only=True)
    threshold: float = params.number(default=0, low=0, high=1, kw_only=True)
    size: int | None = params.number(default=None, low=1, high=9999, whole=True, kw_only=True)

    uses_rng = False

    def _validate(self) -> None:
        check_odd(self.size or 1)

    def draw(self, rng: Rng, view: View) -> Drawn:
        return Kernel(
            edges.unsharp_mask,
            takes=_TAKES,
            amount=params.uniform(rng, self.amount),
            sigma=params.uniform(rng, self.sigma),
            size=self.size,
            threshold=self.threshold,
        )


class Emboss(Photometric):
    """Add a relief of random strength, in which bright shapes look lit from the top left.

    Args:
        amount: Factor on the relief, which is the difference along the diagonal. A range to draw
            from, or a fixed number.
        strength: Weight of the pixels beside the diagonal. A range to draw from, or a fixed number.
        p: Probability of applying the transform.

    Example: `Emboss((0.5, 1))`
    """

    amount: Span = params.span(default=(0.2, 0.5), low=0, high=100)
    strength: Span = params.span(default=(0.2, 0.7), low=0, high=100)

    uses_rng = False

    def draw(self, rng: Rng, view: View) -> Drawn:
        amount, strength = params.uniform(rng, self.amount), params.uniform(rng, self.strength)
        return Kernel(edges.emboss, takes=_TAKES, amount=amount, strength=strength)


class Ringing(Photometric):
    """Add ripples beside edges, with a sharp low-pass filter of random cutoff.

    Args:
        cutoff: Cutoff as a fraction of the highest frequency. A range to draw from, or a fixed
            number.
        size: Side of the kernel in pixels, odd. A range to draw from, or a fixed number.
        p: Probability of applying the transform.

    Example: `Ringing((0.25, 0.5))`
    """

    cutoff: Span = params.span(default=(0.25, 0.5), low=0.01, high=1)
    size: WholeSpan = params.span(default=(7, 15), low=1, high=101, whole=True)

    uses_rng = False

    def _validate(self) -> None:
        check_odd(*self.size)

    def draw(self, rng: Rng, view: View) -> Drawn:
        cutoff, size = params.uniform(rng, self.cutoff), draw_odd(rng, self.size)
        return Kernel(blurs.ringing, takes=_TAKES, cutoff=cutoff, size=size)


class Morphology(Transform):
    """Dilate, erode, open or close the image with an ellipse. Masks are not changed.

    Args:
        operation: "dilate" grows bright areas and "erode" shrinks them. "open" removes small bright
            spots and "close" small dark ones.
        size: The ellipse's (height, width) in pixels, or one int. Only "dilate" and "erode" take an
            even side, which is off center by half a pixel.
        p: Probability of applying the transform.

    Example: `Morphology("dilate", 3)`
    """

    operation: Literal["dilate", "erode", "open", "close"] = params.choice()
    size: Size = params.size(default=3, high=255)

    geometric = False
    uses_rng = False

    def _validate(self) -> None:
        if self.operation in ("open", "close"):
            check_odd(*self.size)

    def draw(self, rng: Rng, view: View) -> Drawn:
        return Kernel(edges.morphology, takes=OWN_RANGE, operation=self.operation, size=self.size)


class Superpixels(Photometric):
    """Divide the image into superpixels, and fill randomly chosen ones with their mean color.

    Args:
        count: Approximate number of superpixels. A range to draw from, or a fixed number.
        share: Probability of filling each superpixel. A range to draw from, or a fixed number.
        p: Probability of applying the transform.

    Example: `Superpixels(60, share=0.7)`
    """

    count: WholeSpan = params.span(default=100, low=1, whole=True)
    share: Span = params.span(default=0.5, low=0, high=1)

    def draw(self, rng: Rng, view: View) -> Drawn:
        return Kernel(
            superpixels,
            takes=_TAKES,
            seed=params.new_seed(rng),
            count=params.between(rng, *self.count),
            share=params.uniform(rng, self.share),
        )
