"""Changing the resolution. The result is Pillow's, unless `antialias=False`."""

from typing import Literal

from augpipe.core import columns, params
from augpipe.core.base_transform import Drawn
from augpipe.core.matrix import scaling
from augpipe.core.params import Border, Interpolation, Rng, Size, Span, WholeSpan
from augpipe.core.spec import Dim, Spec
from augpipe.core.steps import Warp
from augpipe.core.view import View
from augpipe.engine.transform import Reframing
from augpipe.geometry.sizes import fitting_factor, long_side_factor, scaled, short_side_factor
from augpipe.transforms.geometry.crop import Position, may_lack, offset, window

_ATTEMPTS = 10


class _Resizing(Reframing):
    interpolation: Interpolation = params.choice(default="linear", kw_only=True)
    antialias: bool = params.flag(default=True, kw_only=True)

    uses_rng = False
    draws_columns = True

    def _resize(self, before: tuple[int, int], after: tuple[int, int]) -> Warp:
        matrix = scaling(after[1] / before[1], after[0] / before[0])
        return Warp(matrix, after, interpolation=self.interpolation, antialias=self.antialias)


class _Proportional(_Resizing):
    """A resize that keeps the aspect ratio, by a factor that depends on a drawn amount."""

    def _amounts(self) -> tuple[float, float]:
        raise NotImplementedError

    def _scaled(self, size: tuple[int, int], amount: float) -> tuple[int, int]:
        raise NotImplementedError

    def output_size(self, height: Dim, width: Dim) -> tuple[Dim, Dim]:
        if height is None or width is None:
            return None, None
        size = (height, width)
        least, most = (self._scaled(size, amount) for amount in self._amounts())
        return least[0] if least[0] == most[0] else None, least[1] if least[1] == most[1] else None

    def draw(self, rng: Rng, view: View) -> Drawn:
        low, high = amounts = self._amounts()
        whole = isinstance(low, int)
        amount = params.between(rng, int(low), int(high)) if whole else params.uniform(rng, amounts)
        return self._resize(view.size, self._scaled(view.size, amount))


class Resize(_Resizing):
    """Stretch to `size`.

    Example: `Resize((24, 36))`
    """

    size: Size = params.size()

    def output_size(self, height: Dim, width: Dim) -> tuple[int, int]:
        return self.size

    def draw(self, rng: Rng, view: View) -> Drawn:
        return self._resize(view.size, self.size)


class ResizeShortSide(_Proportional):
    """Make the shorter side `length` pixels, but the longer one no more than `max_length`.

    With `rounding="down"` the longer side loses its fraction of a pixel, as in torchvision.

    Example: `ResizeShortSide(24)`
    """

    length: WholeSpan = params.span(low=1, high=params.LONGEST, whole=True)
    max_length: int | None = params.number(default=None, low=1, whole=True, kw_only=True)
    rounding: Literal["nearest", "down"] = params.choice(default="nearest", kw_only=True)

    def _amounts(self) -> tuple[float, float]:
        return self.length

    def _scaled(self, size: tuple[int, int], amount: float) -> tuple[int, int]:
        return scaled(size, short_side_factor(size, amount, self.max_length), self.rounding)


class ResizeLongSide(_Proportional):
    """Make the longer side `length` pixels.

    Example: `ResizeLongSide(24)`
    """

    length: WholeSpan = params.span(low=1, high=params.LONGEST, whole=True)

    def _amounts(self) -> tuple[float, float]:
        return self.length

    def _scaled(self, size: tuple[int, int], amount: float) -> tuple[int, int]:
        return scaled(size, long_side_factor(size, amount))


class Rescale(_Proportional):
    """Multiply the height and the width by `scale`.

    Example: `Rescale((0.5, 2))`
    """

    scale: Span = params.span(low=1e-6, high=params.LONGEST)

    def _amounts(self) -> tuple[float, float]:
        return self.scale

    def _scaled(self, size: tuple[int, int], amount: float) -> tuple[int, int]:
        return scaled(size, amount)


class Stretch(_Resizing):
    """Multiply both sides by `scale`, and then each by its own draw of `stretch`.

    Both are log-uniform, so halving is as likely as doubling. No side ends below `min_size`, which
    makes room for a crop. This is the resize that optical flow is trained with.

    Example: `Stretch((0.7, 1.4), stretch=(0.8, 1.25))`
    """

    scale: Span = params.span(default=(1, 1), low=1e-6, high=1e6, pair_only=True)
    stretch: Span = params.span(default=(1, 1), low=1e-6, high=1e6, pair_only=True)
    min_size: Size = params.size(default=1, kw_only=True)

    def output_size(self, height: Dim, width: Dim) -> tuple[Dim, Dim]:
        factors = [scale * stretch for scale, stretch in zip(self.scale, self.stretch, strict=True)]

        def side(before: Dim, least: int) -> Dim:
            ends = {before and _stretched(before, factor, least) for factor in factors}
            return ends.pop() if len(ends) == 1 else None

        return side(height, self.min_size[0]), side(width, self.min_size[1])

    def draw(self, rng: Rng, view: View) -> Drawn:
        scale = params.log_uniform(rng, self.scale)
        height, width = (
            _stretched(side, scale * params.log_uniform(rng, self.stretch), least)
            for side, least in zip(view.size, self.min_size, strict=True)
        )
        return self._resize(view.size, (height, width))


def _stretched(side: int, factor: float, least: int) -> int:
    return columns.most(columns.whole(side * factor + 0.5), least)


def _leaves_room(spec: Spec, size: tuple[int, int], scale: float) -> bool:
    """Whether an image that is fitted into `scale` times `size` may fail to cover `size`."""
    height, width = spec.size
    if height is None or width is None:
        return True
    return may_lack(size, scaled((height, width), fitting_factor((height, width), size) * scale))


class LetterBox(_Resizing):
    """Fit the picture into `size` without stretching it, and pad the rest.

    `position` is where it sits: "center", a corner such as "top_left", or "random".

    Example: `LetterBox(32)`
    """

    size: Size = params.size()
    position: Position = params.choice(default="center", kw_only=True)
    border: Border = params.choice(default="constant", kw_only=True)

    def output_size(self, height: Dim, width: Dim) -> tuple[int, int]:
        return self.size

    def may_overhang(self, spec: Spec) -> bool:
        return _leaves_room(spec, self.size, 1)

    def draw(self, rng: Rng, view: View) -> Drawn:
        height, width = self.size
        inner = scaled(view.size, fitting_factor(view.size, self.size))
        top, left = offset(self.position, height - inner[0], width - inner[1], rng)
        return self._resize(view.size, inner), window(-top, -left, self.size, self.border)

    def is_stochastic(self) -> bool:
        return self.position == "random" or super().is_stochastic()


class ScaleJitter(_Resizing):
    """Large-scale jitter: fit into `scale` times `size`, then crop at random or pad to `size`.

    Padding goes below and to the right.

    Example: `ScaleJitter(32, scale=(0.5, 2))`
    """

    size: Size = params.size()
    scale: Span = params.span(default=(0.1, 2), low=1e-6, high=params.LONGEST, kw_only=True)
    border: Border = params.choice(default="constant", kw_only=True)

    uses_rng = True

    def output_size(self, height: Dim, width: Dim) -> tuple[int, int]:
        return self.size

    def may_overhang(self, spec: Spec) -> bool:
        return _leaves_room(spec, self.size, self.scale[0])

    def draw(self, rng: Rng, view: View) -> Drawn:
        height, width = self.size
        fit = fitting_factor(view.size, self.size)
        inner = scaled(view.size, fit * params.uniform(rng, self.scale))
        spare = columns.most(inner[0] - height, 0), columns.most(inner[1] - width, 0)
        top, left = offset("random", *spare, rng)
        return self._resize(view.size, inner), window(top, left, self.size, self.border)


class RandomResizedCrop(_Resizing):
    """Cut out a `scale` share of the area with a width-to-height `ratio`, and stretch it to `size`.

    After ten draws that do not fit, it takes the largest central crop within `ratio`.

    Example: `RandomResizedCrop(24, scale=(0.2, 1))`
    """

    size: Size = params.size()
    scale: Span = params.span(default=(0.08, 1), low=0, high=1)
    ratio: Span = params.span(default=(3 / 4, 4 / 3), low=1e-6)

    uses_rng = True

    def output_size(self, height: Dim, width: Dim) -> tuple[int, int]:
        return self.size

    def draw(self, rng: Rng, view: View) -> Drawn:
        full_height, full_width = view.size
        height, width, found = self._attempt(rng, view)
        for _ in range(_ATTEMPTS - 1):
            if columns.every(found):
                break
            rows, across, fits = self._attempt(rng, view)
            height, width = columns.where(found, height, rows), columns.where(found, width, across)
            found = found | fits
        if columns.every(found):
            top, left = offset("random", full_height - height, full_width - width, rng)
        else:
            tallest = columns.least(full_height, columns.rounded(full_width / self.ratio[0]))
            widest = columns.least(full_width, columns.rounded(full_height * self.ratio[1]))
            height = columns.where(found, height, columns.most(tallest, 1))
            width = columns.where(found, width, columns.most(widest, 1))
            spare = full_height - height, full_width - width
            top, left = offset("center", *spare, rng)
            if columns.is_column(found):
                y, x = offset("random", *spare, rng)
                top, left = columns.where(found, y, top), columns.where(found, x, left)
        return window(top, left, (height, width)), self._resize((height, width), self.size)

    def _attempt(self, rng: Rng, view: View) -> tuple[int, int, bool]:
        """A height and a width, and whether they fit."""
        full_height, full_width = view.size
        area = full_height * full_width * params.uniform(rng, self.scale)
        ratio = params.log_uniform(rng, self.ratio)
        root = columns.maths(ratio).sqrt
        height, width = columns.rounded(root(area / ratio)), columns.rounded(root(area * ratio))
        return height, width, (height * width > 0) & (height <= full_height) & (width <= full_width)
