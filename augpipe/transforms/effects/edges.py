"""Filters that sharpen, outline, thicken or simplify what the picture shows."""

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
    """Add `amount` times each pixel's differences from its eight neighbours.

    A `lightness` other than 1 also scales flat areas, by `1 + amount * (lightness - 1)`.

    Example: `Sharpen((0.2, 0.5))`
    """

    amount: Span = params.span(default=(0.2, 0.5), low=0, high=100)
    lightness: Span = params.span(default=0, around=1, low=0, high=100, kw_only=True)

    uses_rng = False

    def draw(self, rng: Rng, view: View) -> Drawn:
        amount, lightness = params.uniform(rng, self.amount), params.uniform(rng, self.lightness)
        return Kernel(edges.sharpen, takes=_TAKES, amount=amount, lightness=lightness)


class UnsharpMask(Photometric):
    """Add `amount` times the detail that a Gaussian blur of `sigma` pixels would remove.

    Detail below `threshold`, a share of the value range, is left as it is, which spares noise.
    The blur's window reaches out to 3 sigma, unless its odd `size` is given.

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
    """Add `amount` times a relief, in which bright shapes stand out lit from the top left.

    The relief is the difference along the diagonal, widened to the next pixels by `strength`.

    Example: `Emboss((0.5, 1))`
    """

    amount: Span = params.span(default=(0.2, 0.5), low=0, high=100)
    strength: Span = params.span(default=(0.2, 0.7), low=0, high=100)

    uses_rng = False

    def draw(self, rng: Rng, view: View) -> Drawn:
        amount, strength = params.uniform(rng, self.amount), params.uniform(rng, self.strength)
        return Kernel(edges.emboss, takes=_TAKES, amount=amount, strength=strength)


class Ringing(Photometric):
    """Cut off fine detail sharply, which leaves ripples beside edges.

    `cutoff` is a share of the highest frequency, and the odd `size` is the filter's, in pixels.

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
    """Grow or shrink the bright parts of images by an ellipse of `size` pixels. Masks stay.

    `operation` is "dilate" (grow), "erode" (shrink), "open" (remove bright specks) or "close"
    (remove dark ones). An even side, which only the first two take, is off centre by half a pixel.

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
    """Divide the picture into about `count` patches of like colour, and paint some of them flat.

    `share` is the chance that a patch is painted.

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
