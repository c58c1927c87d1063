"""Saturation, hue and the other transforms that mix the channels."""

from dataclasses import replace
from typing import Literal

import numpy as np

from augpipe.core import params
from augpipe.core.base_transform import Drawn
from augpipe.core.dtypes import LUMA
from augpipe.core.errors import Refusal
from augpipe.core.params import Rng, Span
from augpipe.core.spec import Spec
from augpipe.core.steps import ColorMatrix, Gain, Kernel, Measured, Step
from augpipe.core.view import View
from augpipe.engine.transform import Photometric
from augpipe.render.measures import contrast, jitter
from augpipe.render.opencv import color
from augpipe.render.opencv.hue import rotate_hue


class _Chromatic(Photometric):
    """Works on RGB, and leaves a gray image gray."""

    uses_rng = False

    def check_input(self, spec: Spec) -> Spec:
        for field in spec.images:
            if field.colors not in (1, 3, None):
                raise Refusal(
                    f"{type(self).__name__} on {field.name}: it needs RGB, RGBA or gray, got "
                    f"{field.channels} channels. Brightness, Contrast and Gamma take any number."
                )
        return super().check_input(spec)


class Saturation(_Chromatic):
    """Change the saturation by a random factor.

    Args:
        factor: Factor on each color's distance from its gray: 0 gives gray, and 1 changes nothing.
            A range to draw from; a number x means (1 - x, 1 + x).
        p: Probability of applying the transform.

    Example: `Saturation(0.8)`
    """

    factor: Span = params.span(around=1, low=0)

    def draw(self, rng: Rng, view: View) -> Drawn:
        return ColorMatrix(color.saturation_and_hue(params.uniform(rng, self.factor), 0))


class Hue(_Chromatic):
    """Shift the hue by a random amount, by rotating colors about the gray axis.

    Args:
        turns: Fraction of the color circle: 1/3 takes red to green. A range to draw from; a number
            x means (-x, x).
        p: Probability of applying the transform.

    Example: `Hue(0.3)`
    """

    turns: Span = params.span(around=0, low=-1, high=1)

    def draw(self, rng: Rng, view: View) -> Drawn:
        return ColorMatrix(color.saturation_and_hue(1, params.uniform(rng, self.turns)))


class ColorJitter(_Chromatic):
    """Randomly change the brightness, contrast, saturation and hue.

    Args:
        brightness: Brightness factor. A range to draw from; a number x means (1 - x, 1 + x).
        contrast: Contrast factor. A range to draw from; a number x means (1 - x, 1 + x).
        saturation: Saturation factor. A range to draw from; a number x means (1 - x, 1 + x).
        hue: Hue shift, as a fraction of the color circle. A range to draw from; a number x means
            (-x, x).
        style: "matrix" applies all four as one color matrix, and clips once. "torchvision" applies
            them in a random order, clips after each, and shifts the hue in HSV. That is what
            published recipes mean, and it takes a little longer.
        p: Probability of applying the transform.

    Example: `ColorJitter(0.4, 0.4, 0.4, 0.1)`
    """

    brightness: Span = params.span(default=0, around=1, low=0)
    contrast: Span = params.span(default=0, around=1, low=0)
    saturation: Span = params.span(default=0, around=1, low=0)
    hue: Span = params.span(default=0, around=0, low=-1, high=1)
    style: Literal["matrix", "torchvision"] = params.choice(default="matrix", kw_only=True)

    @property
    def draws_columns(self) -> bool:  # type: ignore[override]
        return self.style == "matrix"

    @property
    def uses_rng(self) -> bool:  # type: ignore[override]
        factors = self.brightness, self.contrast, self.saturation
        return self.style != "matrix" and 3 - factors.count((1, 1)) + any(self.hue) > 1

    def draw(self, rng: Rng, view: View) -> Drawn:
        if self.style == "torchvision":
            steps = self._steps(rng)
            if len(steps) > 1:
                rng.shuffle(steps)
            return steps
        return Measured(
            jitter,
            brightness=params.uniform(rng, self.brightness),
            contrast=params.uniform(rng, self.contrast),
            saturation=params.uniform(rng, self.saturation),
            hue=params.uniform(rng, self.hue),
        )

    def _steps(self, rng: Rng) -> list[Step]:
        steps: list[Step] = []
        if (factor := params.uniform(rng, self.brightness)) != 1:
            steps.append(Gain(factor))
        if (factor := params.uniform(rng, self.contrast)) != 1:
            steps.append(Measured(contrast, factor=factor))
        if (factor := params.uniform(rng, self.saturation)) != 1:
            steps.append(ColorMatrix(color.saturation_and_hue(factor, 0)))
        if turns := params.uniform(rng, self.hue):
            steps.append(Kernel(rotate_hue, turns=turns))
        return steps


class HueSaturationValue(_Chromatic):
    """Randomly change the hue, saturation and value in HSV space.

    The factors apply before the shifts. Gray gains no saturation. For uint8, hues come in steps of
    two degrees.

    Args:
        hue: Hue shift, as a fraction of the color circle. A range to draw from; a number x means
            (-x, x).
        saturation: Saturation factor. A range to draw from; a number x means (1 - x, 1 + x).
        value: Value factor. A range to draw from; a number x means (1 - x, 1 + x).
        saturation_shift: Added to the saturation in 0..1. A range to draw from; a number x means
            (-x, x).
        value_shift: Added to the value in 0..1. A range to draw from; a number x means (-x, x).
        p: Probability of applying the transform.

    Example: `HueSaturationValue(hue=0.1, saturation=0.5, value=0.3)`
    """

    hue: Span = params.span(default=0, around=0, low=-1, high=1, kw_only=True)
    saturation: Span = params.span(default=0, around=1, low=0, kw_only=True)
    value: Span = params.span(default=0, around=1, low=0, kw_only=True)
    saturation_shift: Span = params.span(default=0, around=0, low=-1, high=1, kw_only=True)
    value_shift: Span = params.span(default=0, around=0, low=-1, high=1, kw_only=True)

    def draw(self, rng: Rng, view: View) -> Drawn:
        return Kernel(
            color.adjust_hsv,
            takes=(np.uint8, np.float32),
            turns=params.uniform(rng, self.hue),
            saturation=params.uniform(rng, self.saturation),
            value=params.uniform(rng, self.value),
            saturation_shift=params.uniform(rng, self.saturation_shift),
            value_shift=params.uniform(rng, self.value_shift),
        )


class Grayscale(_Chromatic):
    """Convert the image to grayscale, with the luma weights of BT.601.

    Args:
        keep_channels: Whether to return three equal channels, and not one.
        p: Probability of applying the transform.

    Example: `Grayscale()`
    """

    keep_channels: bool = params.flag(default=True, kw_only=True)

    needs_white = False
    draws_columns = True

    def draw(self, rng: Rng, view: View) -> Drawn:
        return ColorMatrix([LUMA] * (3 if self.keep_channels else 1))

    def output_spec(self, spec: Spec) -> Spec:
        if self.keep_channels:
            return spec
        return spec.with_images(lambda field: replace(field, tail=field.tail and (1,)))
