"""Published policies that choose among a fixed set of operations."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias, TypeVar, cast

import numpy as np

from augpipe.core import params
from augpipe.core.base_transform import Drawn
from augpipe.core.buffers import Array
from augpipe.core.dtypes import quantize
from augpipe.core.levels import Levels
from augpipe.core.params import Border, Interpolation, Param, Rng, Span, WholeSpan
from augpipe.core.spec import Spec
from augpipe.core.steps import Kernel, Step, Warp
from augpipe.core.view import View
from augpipe.engine.dispatch import Selection
from augpipe.engine.transform import Photometric, Transform
from augpipe.render.opencv.pointwise import blend
from augpipe.render.raster import Raster
from augpipe.render.style import Style
from augpipe.transforms.policies.operations import (
    ENHANCING,
    MOVING,
    OPERATIONS,
    TONAL,
    Operation,
    Reach,
    cut_out,
    move,
    recolor,
    sharpen,
)
from augpipe.transforms.policies.tables import POLICIES

Operations: TypeAlias = Param[Sequence[Operation], tuple[str, ...]]

_USUAL = ("identity", *MOVING, *ENHANCING, *TONAL)
_TIMM = (*_USUAL[1:], "invert", "solarize_add")
_AUGMIX_REACH = {
    "torchvision": Reach(shift_fraction=1 / 3, bits=(4, 0), threshold=255),
    # It keeps 4 - floor(4 * strength) bits. Adding a half makes rounding give that.
    "paper": Reach(shift_fraction=1 / 3, bits=(4.5, 0.5)),
}


class _Style(NamedTuple):
    """One library's version of RandAugment."""

    full: int
    """The magnitude at which the operations have their `reach`."""
    operations: tuple[str, ...]
    reach: Reach
    probability: float = 1
    """The probability that a chosen operation is applied."""


_STYLES = {
    "torchvision": _Style(30, _USUAL, Reach()),
    "timm": _Style(10, _TIMM, Reach(shift_fraction=0.45, from_harshest=True), 0.5),
    # It keeps 4 - floor(4 * strength) bits.
    "timm_increasing": _Style(10, _TIMM, Reach(shift_fraction=0.45, bits=(4.4999, 0.4999)), 0.5),
    "tf_models": _Style(
        10, OPERATIONS, Reach(shift_fraction=0, shift_pixels=100, from_harshest=True)
    ),
}


_Option = TypeVar("_Option")


def _read_operations(value: object) -> tuple[str, ...]:
    if not params.is_sequence(value) or not len(value) or any(v not in OPERATIONS for v in value):
        raise ValueError(f"must be a list of names from {', '.join(OPERATIONS)}. Got {value!r}.")
    return tuple(map(str, value))


def _read_optional_operations(value: object) -> tuple[str, ...] | None:
    return None if value is None else _read_operations(value)


def _pick(rng: Rng, options: Sequence[_Option]) -> _Option:
    return options[int(rng.random() * len(options))]


class Sharpness(Photometric):
    """Change the sharpness by a random factor, as Pillow does. The outermost pixels are unchanged.

    Args:
        factor: 0 gives a slightly smoothed image, 1 the original and 2 a sharper one. A range to
            draw from; a number x means (1 - x, 1 + x).
        p: Probability of applying the transform.

    Example: `Sharpness(0.9)`
    """

    factor: Span = params.span(around=1, low=0)

    uses_rng = False

    def draw(self, rng: Rng, view: View) -> Drawn:
        return sharpen(params.uniform(rng, self.factor))


class _Policy(Transform, init=False):
    interpolation: Interpolation = params.choice(default="linear", kw_only=True)
    border: Border = params.choice(default="constant", kw_only=True)

    needs_range = True
    _reach = Reach()

    def _steps(self, rng: Rng, view: View, chosen: Iterable[tuple[str, float]]) -> list[Step]:
        """The step of each (operation, strength from 0 to 1), in a random direction."""
        steps: list[Step] = []
        for name, strength in chosen:
            signed = strength if rng.random() < 0.5 else -strength
            if name in MOVING:
                steps += [
                    move(name, signed, self._reach, view.size, self.interpolation, self.border)
                ]
            elif name == "cutout":
                y, x = (params.between(rng, 0, side - 1) for side in view.size)
                steps += [cut_out(strength, y, x)]
            elif name != "identity":
                steps += [recolor(name, signed, self._reach)]
        return steps

    def _names(self) -> Iterable[str]:
        """The operations that can be drawn."""
        return vars(self)["operations"]

    @cached_property
    def geometric(self) -> bool:  # type: ignore[override]
        return any(name in MOVING for name in self._names())

    def may_overhang(self, spec: Spec) -> bool:
        return self.geometric

    def output_spec(self, spec: Spec) -> Spec:
        for field in spec.images:
            if field.colors not in (1, 3, None) and "color" in self._names():
                raise ValueError(
                    f'its "color" operation needs RGB, RGBA or gray, but {field.name} has '
                    f"{field.channels} channels. Use a policy whose operations leave it out."
                )
        return spec


class RandAugment(_Policy):
    """Apply randomly chosen operations at one magnitude (Cubuk et al. 2020, arXiv:1909.13719).

    Args:
        n: Number of operations to apply.
        magnitude: Strength of each operation, on the scale of `style`. A range to draw from, or a
            fixed number.
        operations: Names of the operations to choose from. The default is torchvision's 14, or
            with another `style`, that library's.
        style: The library whose operations and magnitudes to use: "torchvision" (out of 30), or
            "timm", "timm_increasing" (its `inc1`) or "tf_models" (out of 10). The two timm
            styles apply a chosen operation with probability 0.5.
        magnitude_std: Standard deviation of normal noise on the magnitude, clipped to the scale.
        interpolation: "nearest", "linear", "cubic", "lanczos" or "area". Masks use "nearest".
        border: Padding mode: "constant", "reflect", "mirror", "replicate" or "wrap".
        p: Probability of applying the transform.

    Example: `RandAugment(n=2, magnitude=9)`
    """

    n: int = params.number(default=2, low=0, high=1000, whole=True)
    magnitude: Span = params.span(default=9, low=0, high=30)
    operations: Operations = params.custom(_read_operations, default=_USUAL, kw_only=True)
    style: Literal["torchvision", "timm", "timm_increasing", "tf_models"] = params.choice(
        default="torchvision", kw_only=True
    )
    magnitude_std: float = params.number(default=0, low=0, high=30, kw_only=True)

    def _validate(self) -> None:
        if self.style.startswith("timm") and self.magnitude[1] > 10:
            raise ValueError(f"timm's magnitudes end at 10, got {self.magnitude[1]:g}.")

    @property
    def _reach(self) -> Reach:  # type: ignore[override]
        return _STYLES[self.style].reach

    def _names(self) -> Sequence[str]:
        return _STYLES[self.style].operations if self.operations == _USUAL else self.operations

    def draw(self, rng: Rng, view: View) -> Drawn:
        style, names, chosen = _STYLES[self.style], self._names(), []
        for _ in range(self.n):
            name, magnitude = _pick(rng, names), params.uniform(rng, self.magnitude)
            if self.magnitude_std:
                magnitude = min(max(rng.normal(magnitude, self.magnitude_std), 0), style.full)
            if style.probability == 1 or rng.random() < style.probability:
                chosen.append((name, magnitude / style.full))
        return self._steps(rng, view, chosen)


class TrivialAugment(_Policy):
    """Apply one random operation at a random strength (Müller and Hutter, arXiv:2103.10158).

    There are 31 strengths, over the paper's wide ranges, such as 135 degrees and shifts of 32
    pixels.

    Args:
        operations: Names of the operations to choose from, by default the paper's 14.
        interpolation: "nearest", "linear", "cubic", "lanczos" or "area". Masks use "nearest".
        border: Padding mode: "constant", "reflect", "mirror", "replicate" or "wrap".
        p: Probability of applying the transform.

    Example: `TrivialAugment()`
    """

    operations: Operations = params.custom(_read_operations, default=_USUAL, kw_only=True)

    _reach = Reach(0.99, 0, shift_pixels=32, degrees=135, enhancement=0.99, bits=(8, 2))

    def draw(self, rng: Rng, view: View) -> Drawn:
        chosen = _pick(rng, self.operations), params.between(rng, 0, 30) / 30
        return self._steps(rng, view, [chosen])


class AutoAugment(_Policy):
    """Apply a random one of 25 learned pairs of operations (Cubuk et al. 2019, arXiv:1805.09501).

    The policies' magnitudes 0 to 9 span the range of `RandAugment`.

    Args:
        policy: "imagenet", "cifar10" or "svhn".
        interpolation: "nearest", "linear", "cubic", "lanczos" or "area". Masks use "nearest".
        border: Padding mode: "constant", "reflect", "mirror", "replicate" or "wrap".
        p: Probability of applying the transform.

    Example: `AutoAugment("imagenet")`
    """

    policy: Literal["imagenet", "cifar10", "svhn"] = params.choice(default="imagenet")

    def draw(self, rng: Rng, view: View) -> Drawn:
        pair = _pick(rng, POLICIES[self.policy])
        chosen = [(name, magnitude / 9) for name, p, magnitude in pair if rng.random() < p]
        return self._steps(rng, view, chosen)

    def _names(self) -> Iterable[str]:
        return (name for pair in POLICIES[self.policy] for name, _, _ in pair)


class AugMix(_Policy):
    """Blend the image with several randomly augmented copies of it (Hendrycks et al. 2020).

    A label cannot match a blend of images that were moved differently. So a sample with a mask,
    heatmap, bounding box, keypoint or an image with a `scale` gets no geometric operation. A
    constant border is black.

    Args:
        severity: Largest magnitude of an operation, out of 10.
        width: Number of copies.
        depth: Number of operations on each copy. A range to draw from, or a fixed number.
        alpha: Parameter of the Dirichlet and beta distributions of the blending weights.
        operations: Names of the operations to choose from. None takes those of `style`.
        style: "torchvision" has 13 operations, and draws from the first `severity` of ten levels
            from no change to full strength. "paper" has nine, without the four that ImageNet-C
            tests, and draws any magnitude from 0.1 to `severity`, which is stronger.
        interpolation: "nearest", "linear", "cubic", "lanczos" or "area". Masks use "nearest".
        border: Padding mode: "constant", "reflect", "mirror", "replicate" or "wrap".
        p: Probability of applying the transform.

    Example: `AugMix(severity=3)`
    """

    severity: float = params.number(default=3, low=0.1, high=10)
    width: int = params.number(default=3, low=1, high=100, whole=True)
    depth: WholeSpan = params.span(default=(1, 3), low=1, high=100, whole=True)
    alpha: float = params.number(default=1, low=1e-3, kw_only=True)
    operations: Param[Sequence[Operation] | None, tuple[str, ...] | None] = params.custom(
        _read_optional_operations, default=None, kw_only=True
    )
    style: Literal["torchvision", "paper"] = params.choice(default="torchvision", kw_only=True)

    once_implied = (("style", "paper"),)

    @property
    def _reach(self) -> Reach:  # type: ignore[override]
        return _AUGMIX_REACH[self.style]

    def _names(self) -> Sequence[str]:
        return self.operations or MOVING + TONAL + (() if self.style == "paper" else ENHANCING)

    def _strength(self, rng: Rng) -> float:
        if self.style == "paper":
            return params.uniform(rng, (0.1, self.severity)) / 10
        return int(rng.random() * self.severity) / 9

    def draw(self, rng: Rng, view: View) -> Drawn:
        names = self._allowed(cast(Selection, view).spec)
        fraction = rng.beta(self.alpha, self.alpha)
        weights = (fraction * rng.dirichlet([self.alpha] * self.width)).tolist()
        chains = []
        for _ in weights:
            chosen = [
                (_pick(rng, names), self._strength(rng))
                for _ in range(params.between(rng, *self.depth))
            ]
            chains.append(self._steps(rng, view, chosen))
        takes = (np.uint8, np.uint16, np.float32)
        step = Kernel(_blend_chains, takes=takes, weights=weights, chains=chains)
        step.misplaces = any(isinstance(each, Warp) for chain in chains for each in chain)
        return step

    @property
    def places_pixels(self) -> bool:  # type: ignore[override]
        return "cutout" in self._names()

    def may_overhang(self, spec: Spec) -> bool:
        """It moves pixels only in a sample without labels that padding would affect."""
        return False

    def _allowed(self, spec: Spec) -> Sequence[str]:
        barred = MOVING if spec.aligned else ()
        if not self.operations and any(field.colors not in (1, 3, None) for field in spec.images):
            barred += ("color",)
        return [name for name in self._names() if name not in barred]

    def output_spec(self, spec: Spec) -> Spec:
        if not self._allowed(spec):
            raise ValueError(
                f"all its operations move the image, and {spec.aligned[0].name} cannot "
                "follow a blend of them. Add operations that recolor, or use RandAugment."
            )
        return super().output_spec(spec) if self.operations else spec


def _blend_chains(pixels: Array, weights: Sequence[float], chains: Sequence[list[Step]]) -> Array:
    style = Style("a chain", colors=True)
    mixed, total = pixels.astype(np.float32), max(1 - sum(weights), 1e-9)
    for weight, chain in zip(weights, chains, strict=True):
        raster = Raster(style, pixels, Levels.full(pixels.dtype))
        raster.pending = list(chain)
        total += weight
        mixed = blend(raster.render().astype(np.float32), mixed, weight / total)
    return quantize(mixed, pixels.dtype)
