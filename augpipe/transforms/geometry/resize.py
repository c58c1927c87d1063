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


class _Resizing(Reframing, init=False):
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
    """Resize the image to a fixed size, without keeping its aspect ratio.

    Args:
        size: (height, width) in pixels, or one int for a square.
        interpolation: "nearest", "linear", "cubic", "lanczos" or "area". Masks use "nearest".
        antialias: Whether to average the pixels when shrinking, as Pillow does.
        p: Probability of applying the transform.

    Example: `Resize((24, 36))`
    """

    size: Size = params.size()

    def output_size(self, height: Dim, width: Dim) -> tuple[int, int]:
        return self.size

    def draw(self, rng: Rng, view: View) -> Drawn:
        return self._resize(view.size, self.size)


class ResizeShortSide(_Proportional):
    """Resize the image so that its shorter side has a given length, keeping the aspect ratio.

    Args:
        length: The shorter side in pixels. A range to draw from, or a fixed number.
        max_length: Upper limit on the longer side, in pixels. It takes precedence over `length`.
        rounding: How the longer side is rounded: "nearest", or "down" as in torchvision.
        interpolation: "nearest", "linear", "cubic", "lanczos" or "area". Masks use "nearest".
        antialias: Whether to average the pixels when shrinking, as Pillow does.
        p: Probability of applying the transform.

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
    """Resize the image so that its longer side has a given length, keeping the aspect ratio.

    Args:
        length: The longer side in pixels. A range to draw from, or a fixed number.
        interpolation: "nearest", "linear", "cubic", "lanczos" or "area". Masks use "nearest".
        antialias: Whether to average the pixels when shrinking, as Pillow does.
        p: Probability of applying the transform.

    Example: `ResizeLongSide(24)`
    """

    length: WholeSpan = params.span(low=1, high=params.LONGEST, whole=True)

    def _amounts(self) -> tuple[float, float]:
        return self.length

    def _scaled(self, size: tuple[int, int], amount: float) -> tuple[int, int]:
        return scaled(size, long_side_factor(size, amount))


class Rescale(_Proportional):
    """Resize the image by a fixed or random factor, keeping the aspect ratio.

    Args:
        scale: Factor on the height and the width. A range to draw from, or a fixed number.
        interpolation: "nearest", "linear", "cubic", "lanczos" or "area". Masks use "nearest".
        antialias: Whether to average the pixels when shrinking, as Pillow does.
        p: Probability of applying the transform.

    Example: `Rescale((0.5, 2))`
    """

    scale: Span = params.span(low=1e-6, high=params.LONGEST)

    def _amounts(self) -> tuple[float, float]:
        return self.scale

    def _scaled(self, size: tuple[int, int], amount: float) -> tuple[int, int]:
        return scaled(size, amount)


class Stretch(_Resizing):
    """Resize by a random factor and randomly change the aspect ratio, as for optical flow.

    Both factors are log-uniform, so halving is as likely as doubling.

    Args:
        scale: Factor on both sides. A range (low, high) to draw from.
        stretch: A further factor, which each side draws independently. A range (low, high) to draw
            from.
        min_size: Smallest output, which leaves room for a crop: (height, width) in pixels, or one
            int for a square.
        interpolation: "nearest", "linear", "cubic", "lanczos" or "area". Masks use "nearest".
        antialias: Whether to average the pixels when shrinking, as Pillow does.
        p: Probability of applying the transform.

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
    """Whether an image that is fitted into `scale` times `size` may need padding to `size`."""
    height, width = spec.size
    if height is None or width is None:
        return True
    return may_lack(size, scaled((height, width), fitting_factor((height, width), size) * scale))


class LetterBox(_Resizing):
    """Resize the image to fit a size, keeping its aspect ratio, and pad the rest.

    Args:
        size: (height, width) in pixels, or one int for a square.
        position: Where the image lies: "center", a corner such as "top_left", or "random".
        interpolation: "nearest", "linear", "cubic", "lanczos" or "area". Masks use "nearest".
        antialias: Whether to average the pixels when shrinking, as Pillow does.
        border: Padding mode: "constant", "reflect", "mirror", "replicate" or "wrap".
        p: Probability of applying the transform.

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
    """Resize by a random factor, and crop at random or pad to a fixed size (large-scale jitter).

    Padding goes below and to the right.

    Args:
        size: Output (height, width) in pixels, or one int for a square.
        scale: The image is fitted into this multiple of `size`. A range to draw from, or a fixed
            number.
        interpolation: "nearest", "linear", "cubic", "lanczos" or "area". Masks use "nearest".
        antialias: Whether to average the pixels when shrinking, as Pillow does.
        border: Padding mode: "constant", "reflect", "mirror", "replicate" or "wrap".
        p: Probability of applying the transform.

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
    """Crop a window of random area, aspect ratio and position, and resize it to a fixed size.

    If ten random windows in a row do not fit, it takes the largest center crop within `ratio`.

    Args:
        size: Output (height, width) in pixels, or one int for a square.
        scale: Area of the window, as a fraction of the image's. A range to draw from, or a fixed
            number.
        ratio: Width of the window divided by its height, log-uniform. A range to draw from, or a
            fixed number.
        interpolation: "nearest", "linear", "cubic", "lanczos" or "area". Masks use "nearest".
        antialias: Whether to average the pixels when shrinking, as Pillow does.
        p: Probability of applying the transform.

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
