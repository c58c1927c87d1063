"""Erasing rectangles."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

from augpipe.core import columns, params
from augpipe.core.base_transform import Drawn
from augpipe.core.buffers import Array
from augpipe.core.params import Param, Rng, Size, Span
from augpipe.core.steps import Erase
from augpipe.core.view import View
from augpipe.engine.transform import Transform

_ATTEMPTS = 10


Fill: TypeAlias = Param[
    Literal["mean", "noise"] | float | Sequence[float] | None, str | tuple[float, ...] | None
]


def read_fill(value: object) -> str | tuple[float, ...] | None:
    if value is None or (isinstance(value, str) and value in ("mean", "noise")):
        return value
    try:
        values = tuple(map(params.read_number, value if params.is_sequence(value) else (value,)))
    except TypeError:
        values = ()
    if not values or max(map(abs, values)) > 10:
        raise ValueError(
            f'must be None, "mean", "noise" or fractions of the value range (0..1), got {value!r}.'
        )
    return values


class Occluding(Transform, init=False):
    """The base of the transforms that erase regions."""

    fill: Fill = params.custom(read_fill, default=None, kw_only=True)
    occlude: bool = params.flag(default=True, kw_only=True)
    erase_masks: bool = params.flag(default=False, kw_only=True)

    geometric = False

    @property
    def needs_white(self) -> bool:
        return self.fill not in (None, "mean")

    def _erase(
        self,
        rng: Rng,
        regions: Array | Sequence[Sequence[int]],
        depths: Sequence[tuple[int, int]] | None = None,
    ) -> Erase:
        seed = params.new_seed(rng) if self.fill == "noise" else None
        return Erase(regions, self.fill, self.occlude, self.erase_masks, seed, depths)


class Erasing(Occluding):
    """Erase one rectangle of random size, shape and position (random erasing).

    Args:
        scale: Area of the rectangle, as a fraction of the image's. A range to draw from, or a fixed
            number.
        ratio: Height of the rectangle divided by its width. A range to draw from, or a fixed
            number.
        fill: A number or a color in 0..1, "mean", "noise", or None for the image's own `fill`.
        fit: With "redraw", the ratio is log-uniform, and up to ten rectangles are tried until one
            fits. With "cap", as in albumentations, width over height is uniform, and `scale` is
            capped so that every ratio fits. If no rectangle fits, nothing is erased.
        occlude: Whether erased regions lower the visibility of boxes and hide keypoints.
        erase_masks: Whether masks get their own `fill` in the erased regions.
        p: Probability of applying the transform.

    Example: `Erasing(scale=(0.1, 0.3), fill="noise")`
    """

    scale: Span = params.span(default=(0.02, 1 / 3), low=0, high=1)
    ratio: Span = params.span(default=(0.3, 3.3), low=1e-6)
    fit: Literal["redraw", "cap"] = params.choice(default="redraw", kw_only=True)

    draws_columns = True

    def draw(self, rng: Rng, view: View) -> Drawn:
        height, width = self._capped(rng, view) if self.fit == "cap" else self._redrawn(rng, view)
        top = params.between(rng, 0, view.height - height)
        left = params.between(rng, 0, view.width - width)
        return self._erase(rng, [(top, left, top + height, left + width)])

    def _capped(self, rng: Rng, view: View) -> tuple[int, int]:
        flattest, tallest = self.ratio
        least, most = (fraction * view.height * view.width for fraction in self.scale)
        most = columns.least(
            most, columns.least(view.height**2 / tallest, view.width**2 * flattest)
        )
        area = params.uniform(rng, (least, most)) * (least <= most)
        stretch = params.uniform(rng, (1 / tallest, 1 / flattest))
        return columns.rounded((area / stretch) ** 0.5), columns.rounded((area * stretch) ** 0.5)

    def _redrawn(self, rng: Rng, view: View) -> tuple[int, int]:
        height = width = 0
        for _ in range(_ATTEMPTS):
            area = view.height * view.width * params.uniform(rng, self.scale)
            ratio = params.log_uniform(rng, self.ratio)
            rows, across = (
                columns.rounded((area * ratio) ** 0.5),
                columns.rounded((area / ratio) ** 0.5),
            )
            # Sums in place of branches let this run on a whole batch of draws as well.
            takes = (height == 0) & (rows <= view.height) & (across <= view.width)
            height, width = height + takes * rows, width + takes * across
            if columns.every(height):
                break
        return height, width


class Cutout(Occluding):
    """Erase rectangles of a fixed size, centered on random pixels, so some are cut by the edge.

    Args:
        size: (height, width) in pixels, or one int for a square.
        fill: A number or a color in 0..1, "mean", "noise", or None for the image's own `fill`.
        count: Number of rectangles.
        occlude: Whether erased regions lower the visibility of boxes and hide keypoints.
        erase_masks: Whether masks get their own `fill` in the erased regions.
        p: Probability of applying the transform.

    Example: `Cutout(12)`
    """

    size: Size = params.size()
    count: int = params.number(default=1, low=0, high=10_000, whole=True, kw_only=True)

    draws_columns = True

    def draw(self, rng: Rng, view: View) -> Drawn:
        height, width = self.size
        regions = []
        for _ in range(self.count):
            top = params.between(rng, 0, view.height - 1) - height // 2
            left = params.between(rng, 0, view.width - 1) - width // 2
            regions.append((top, left, top + height, left + width))
        return self._erase(rng, regions)
