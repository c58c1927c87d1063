"""Blurs other than the Gaussian. All are centered by default, so the image stays on its labels."""

import math
from collections.abc import Sequence

from augpipe.core import params
from augpipe.core.base_transform import Drawn
from augpipe.core.params import Param, Rng, Span, WholeSpan
from augpipe.core.steps import OWN_RANGE, Kernel
from augpipe.core.view import View
from augpipe.engine.transform import Transform
from augpipe.render.opencv import blurs


def check_odd(*sizes: int) -> None:
    for size in sizes:
        if not size % 2:
            raise ValueError(f"size must be odd, or the image would shift. Got {size}.")


def draw_odd(rng: Rng, sizes: tuple[int, int]) -> int:
    return 2 * params.between(rng, sizes[0] // 2, sizes[1] // 2) + 1


class _Blur(Transform):
    geometric = False
    uses_rng = False


class _Windowed(_Blur):
    size: WholeSpan = params.span(default=(3, 7), low=1, high=255, whole=True)

    def _validate(self) -> None:
        check_odd(*self.size)

    def _size(self, rng: Rng) -> int:
        return draw_odd(rng, self.size)


class BoxBlur(_Windowed):
    """Blur by replacing each pixel with the mean of a square of random size.

    Args:
        size: Side of the square in pixels, odd. A range to draw from, or a fixed number.
        p: Probability of applying the transform.

    Example: `BoxBlur((3, 7))`
    """

    def draw(self, rng: Rng, view: View) -> Drawn:
        return Kernel(blurs.box, takes=OWN_RANGE, size=self._size(rng))


class MedianBlur(_Windowed):
    """Blur by replacing each pixel with the median of a square of random size.

    Edges stay sharp. A size above 5 is many times slower, most of all on images that are not uint8.

    Args:
        size: Side of the square in pixels, odd. A range to draw from, or a fixed number.
        p: Probability of applying the transform.

    Example: `MedianBlur((3, 7))`
    """

    def draw(self, rng: Rng, view: View) -> Drawn:
        return Kernel(blurs.median, takes=OWN_RANGE, size=self._size(rng))


class MotionBlur(_Windowed):
    """Blur along a line of random length and direction, as a moving camera does.

    `lean` and `off_center` both shift the image against its labels.

    Args:
        size: Length of the line in pixels, odd. A range to draw from, or a fixed number.
        degrees: Angle of the line from the horizontal, in degrees. A range to draw from; a number x
            means (-x, x).
        lean: How one-sided the line is: 0 is symmetric, and 1 or -1 leaves only one half. A range
            to draw from; a number x means (-x, x).
        off_center: Whether to move the line at random, by up to a quarter of its length.
        p: Probability of applying the transform.

    Example: `MotionBlur((5, 9))`
    """

    degrees: Span = params.span(default=90, around=0)
    lean: Span = params.span(default=0, around=0, low=-1, high=1, kw_only=True)
    off_center: bool = params.flag(default=False, kw_only=True)

    def draw(self, rng: Rng, view: View) -> Drawn:
        size, degrees = self._size(rng), params.uniform(rng, self.degrees)
        lean, reach = params.uniform(rng, self.lean), self.off_center * (size // 2) / 2
        shift = params.uniform(rng, (-reach, reach)), params.uniform(rng, (-reach, reach))
        return Kernel(
            blurs.motion, takes=OWN_RANGE, size=size, degrees=degrees, lean=lean, shift=shift
        )

    def is_stochastic(self) -> bool:
        return (self.off_center and self.p > 0) or super().is_stochastic()


class Defocus(_Blur):
    """Blur with a disk of random radius, as a lens out of focus does.

    Args:
        radius: Radius of the disk in pixels. A range to draw from, or a fixed number.
        softness: Sigma in pixels of a Gaussian blur on the disk's edge. A range to draw from, or a
            fixed number.
        p: Probability of applying the transform.

    Example: `Defocus((2, 4))`
    """

    radius: WholeSpan = params.span(default=(3, 10), low=0, high=255, whole=True)
    softness: Span = params.span(default=0, low=0, high=100, kw_only=True)

    def draw(self, rng: Rng, view: View) -> Drawn:
        radius, softness = params.between(rng, *self.radius), params.uniform(rng, self.softness)
        return Kernel(blurs.defocus, takes=OWN_RANGE, radius=radius, softness=softness)


class AnisotropicBlur(_Blur):
    """Blur more strongly along one random direction than across it.

    Args:
        sigma: Sigma along the direction, in pixels. A range to draw from, or a fixed number.
        sigma_across: Sigma across the direction, in pixels. A range to draw from, or a fixed
            number.
        degrees: Angle of the direction in degrees. A range to draw from; a number x means (-x, x).
        beta: Shape of the kernel: 1 is Gaussian, less is pointed and more is flat on top. A range
            to draw from, or a fixed number.
        size: Side of the kernel in pixels, odd. A range to draw from, or a fixed number. None
            chooses a size that holds nearly all of the kernel's weight.
        p: Probability of applying the transform.

    Example: `AnisotropicBlur((1, 3), (0.3, 1))`
    """

    sigma: Span = params.span(low=0.01, high=50)
    sigma_across: Span = params.span(low=0.01, high=50)
    degrees: Span = params.span(default=90, around=0)
    beta: Span = params.span(default=1, low=0.5, high=16, kw_only=True)
    size: Param[int | Sequence[int] | None, tuple[int, int] | None] = params.span(
        default=None, low=1, high=255, whole=True, kw_only=True
    )

    def _validate(self) -> None:
        check_odd(*self.size or ())

    def draw(self, rng: Rng, view: View) -> Drawn:
        sigmas = params.uniform(rng, self.sigma), params.uniform(rng, self.sigma_across)
        degrees, beta = params.uniform(rng, self.degrees), params.uniform(rng, self.beta)
        # At this distance the weight is what a Gaussian's is at 3 sigma.
        reach = math.ceil(max(sigmas) * 3 ** (1 / beta))
        size = draw_odd(rng, self.size) if self.size else 2 * reach + 1
        return Kernel(
            blurs.anisotropic, takes=OWN_RANGE, sigmas=sigmas, degrees=degrees, beta=beta, size=size
        )


class ZoomBlur(_Blur):
    """Blur radially, as if the lens zoomed by a random factor during the exposure.

    The streaks reach equally far toward the center and away from it.

    Args:
        factor: Zoom factor, where 1 changes nothing. A range to draw from, or a fixed number.
        p: Probability of applying the transform.

    Example: `ZoomBlur((1.1, 1.3))`
    """

    factor: Span = params.span(default=(1, 1.3), low=1, high=10)

    def draw(self, rng: Rng, view: View) -> Drawn:
        return Kernel(blurs.zoom, takes=OWN_RANGE, factor=params.uniform(rng, self.factor))


class GlassBlur(_Blur):
    """Imitate frosted glass: move pixels at random between two Gaussian blurs.

    Args:
        sigma: Sigma of both blurs, in pixels. A range to draw from, or a fixed number.
        reach: Largest distance that a pixel moves along each axis in one round, in pixels. A range
            to draw from, or a fixed number.
        rounds: Number of times that the pixels are moved.
        p: Probability of applying the transform.

    Example: `GlassBlur(0.7, reach=2)`
    """

    sigma: Span = params.span(default=0.7, low=0, high=100)
    reach: WholeSpan = params.span(default=4, low=0, high=255, whole=True)
    rounds: int = params.number(default=1, low=1, high=16, whole=True, kw_only=True)

    uses_rng = True

    def draw(self, rng: Rng, view: View) -> Drawn:
        return Kernel(
            blurs.glass,
            takes=OWN_RANGE,
            seed=params.new_seed(rng),
            sigma=params.uniform(rng, self.sigma),
            reach=params.between(rng, *self.reach),
            rounds=self.rounds,
        )
