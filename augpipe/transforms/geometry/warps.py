"""Flips, rotations and other warps of the whole image."""

import math
from collections.abc import Sequence
from typing import Literal

from augpipe.core import columns, params
from augpipe.core import matrix as mx
from augpipe.core.base_transform import Drawn
from augpipe.core.params import Border, Interpolation, Param, Rng, Size, Span, WholeSpan
from augpipe.core.spec import Dim, Spec
from augpipe.core.steps import Displace, Warp
from augpipe.core.target import Event
from augpipe.core.view import View
from augpipe.engine.transform import Transform
from augpipe.render.opencv.noise import blurred_field, smooth_field

_STRONGEST_TILT = 0.9


class HorizontalFlip(Transform):
    """Flip the image left to right at random, by default half of the time.

    Args:
        p: Probability of flipping.

    Example: `HorizontalFlip(p=1)`
    """

    p: float = params.probability(default=0.5, kw_only=True)

    uses_rng = False
    draws_columns = may_mirror = True

    def draw(self, rng: Rng, view: View) -> Drawn:
        return Warp((-1, 0, view.width, 0, 1, 0, 0, 0, 1), view.size)


class VerticalFlip(Transform):
    """Flip the image upside down at random, by default half of the time.

    Args:
        p: Probability of flipping.

    Example: `VerticalFlip(p=1)`
    """

    p: float = params.probability(default=0.5, kw_only=True)

    uses_rng = False
    draws_columns = may_mirror = True
    geometry_events = (Event.KEEP_ROWS,)

    def draw(self, rng: Rng, view: View) -> Drawn:
        return Warp((1, 0, 0, 0, -1, view.height, 0, 0, 1), view.size)


class Transpose(Transform):
    """Swap the rows and the columns of the image.

    Args:
        p: Probability of applying the transform.

    Example: `Transpose()`
    """

    uses_rng = False
    draws_columns = may_mirror = True

    def output_size(self, height: Dim, width: Dim) -> tuple[Dim, Dim]:
        return width, height

    def draw(self, rng: Rng, view: View) -> Drawn:
        return Warp((0, 1, 0, 1, 0, 0, 0, 0, 1), (view.width, view.height))


class RandomRotate90(Transform):
    """Rotate counter-clockwise by a random multiple of 90 degrees.

    Args:
        turns: Number of 90-degree rotations. A range to draw from, or a fixed number.
        p: Probability of applying the transform.

    Example: `RandomRotate90()`
    """

    turns: WholeSpan = params.span(default=(0, 3), whole=True, kw_only=True)

    uses_rng = False
    draws_columns = True

    def output_size(self, height: Dim, width: Dim) -> tuple[Dim, Dim]:
        if self.turns[0] != self.turns[1]:
            return (height, width) if height == width else (None, None)
        return (width, height) if self.turns[0] % 2 else (height, width)

    def draw(self, rng: Rng, view: View) -> Drawn:
        turns = params.between(rng, *self.turns)
        odd, (height, width) = turns % 2 == 1, view.size
        size = columns.where(odd, width, height), columns.where(odd, height, width)
        return Warp(mx.about_center(mx.rotation(90 * turns), view.size, size), size)


class _Warping(Transform, init=False):
    interpolation: Interpolation = params.choice(default="linear", kw_only=True)
    border: Border = params.choice(default="constant", kw_only=True)

    uses_rng = False
    draws_columns = True

    def _warp(self, matrix: mx.Matrix, size: tuple[int, int]) -> Warp:
        return Warp(matrix, size, interpolation=self.interpolation, border=self.border)


class Rotate(_Warping):
    """Rotate by a random angle, counter-clockwise about the center.

    `Rotate(30)` is a random angle between -30 and 30 degrees, and `Rotate((30, 30))` is always 30.

    Args:
        degrees: The angle in degrees. A range to draw from; a number x means (-x, x).
        expand: Whether the output grows to hold the whole rotated image.
        interpolation: "nearest", "linear", "cubic", "lanczos" or "area". Masks use "nearest".
        border: Padding mode: "constant", "reflect", "mirror", "replicate" or "wrap".
        p: Probability of applying the transform.

    Example: `Rotate(30)`
    """

    degrees: Span = params.span(around=0)
    expand: bool = params.flag(default=False)

    def output_size(self, height: Dim, width: Dim) -> tuple[Dim, Dim]:
        if not self.expand:
            return height, width
        if height is None or width is None or self.degrees[0] != self.degrees[1]:
            return None, None
        return _enclosing(mx.rotation(self.degrees[0]), (height, width))

    def may_overhang(self, spec: Spec) -> bool:
        return not _keeps_frame(self.degrees, spec, self.expand)

    def draw(self, rng: Rng, view: View) -> Drawn:
        rotation = mx.rotation(params.uniform(rng, self.degrees))
        size = _enclosing(rotation, view.size) if self.expand else view.size
        return self._warp(mx.about_center(rotation, view.size, size), size)


def _keeps_frame(degrees: tuple[float, float], spec: Spec, expand: bool = False) -> bool:
    """Whether every rotation by `degrees` lays the image exactly over the output."""
    (low, high), (height, width) = degrees, spec.size
    return low == high and not low % (90 if expand or (height and height == width) else 180)


def _enclosing(matrix: mx.Matrix, size: tuple[int, int]) -> tuple[int, int]:
    a, b, _, d, e, *_ = matrix
    sides = abs(d) * size[1] + abs(e) * size[0], abs(a) * size[1] + abs(b) * size[0]
    height, width = (columns.whole(columns.maths(s).ceil(s - mx.EPSILON)) for s in sides)
    return height, width


class Affine(_Warping):
    """Randomly scale, shear and rotate about the center, and then translate.

    Each sample gets a random value from each range. A number x means (-x, x), except for the
    scales, which need pairs.

    Args:
        rotate: Range of degrees, counter-clockwise.
        scale: Range (low, high) of the zoom factor.
        translate: Range of the shift along each axis, as a fraction of the output's size.
        shear: Range of degrees. Positive values slide the top to the right.
        scale_y: A separate range for the vertical zoom. None keeps the aspect ratio.
        translate_y: A separate range for the vertical shift. None uses `translate`.
        shear_y: Range of degrees. Positive values slide the right side up.
        pixels: Whether the shifts are in pixels instead.
        shear_last: Whether both shears apply at once, after the rotation.
        size: Output (height, width) or one int, centered on the image. None keeps the size.
        perspective: Range of a and b in a perspective tilt that is applied first: a point at (x, y)
            pixels from the center is divided by `1 + a * x + b * y`.
        interpolation: "nearest", "linear", "cubic", "lanczos" or "area". Masks use "nearest".
        border: Padding mode: "constant", "reflect", "mirror", "replicate" or "wrap".
        antialias: Whether to average the pixels when shrinking, as Pillow does.
        p: Probability of applying the transform.

    Example: `Affine(rotate=20, scale=(0.8, 1.2), translate=0.1, shear=10)`
    """

    rotate: Span = params.span(default=0, around=0, kw_only=True)
    scale: Span = params.span(default=(1, 1), low=1e-6, pair_only=True, kw_only=True)
    translate: Span = params.span(default=0, around=0, kw_only=True)
    shear: Span = params.span(default=0, around=0, low=-89, high=89, kw_only=True)
    scale_y: Param[Sequence[float] | None, tuple[float, float] | None] = params.span(
        default=None, low=1e-6, pair_only=True, kw_only=True
    )
    translate_y: Param[float | Sequence[float] | None, tuple[float, float] | None] = params.span(
        default=None, around=0, kw_only=True
    )
    shear_y: Span = params.span(default=0, around=0, low=-89, high=89, kw_only=True)
    pixels: bool = params.flag(default=False, kw_only=True)
    shear_last: bool = params.flag(default=False, kw_only=True)
    size: Size = params.size(default=None, kw_only=True)
    perspective: Span = params.span(default=0, around=0, low=-0.01, high=0.01, kw_only=True)
    antialias: bool = params.flag(default=True, kw_only=True)

    @property
    def geometry_events(self) -> tuple[Event]:  # type: ignore[override]
        tilts = any((*self.rotate, *self.shear_y, *self.perspective))
        return (Event.MOVE if tilts else Event.KEEP_ROWS,)

    def output_size(self, height: Dim, width: Dim) -> tuple[Dim, Dim]:
        return self.size or (height, width)

    def may_overhang(self, spec: Spec) -> bool:
        """No padding shows if the zoom covers the rotation, the shear and the shift."""
        if self.size or any(self.perspective):
            return True
        height, width = spec.size
        angle = 0 if _keeps_frame(self.rotate, spec) else _largest(self.rotate)
        sine = math.sin(math.radians(min(angle, 90)))
        slide, lift = (-_slope(_largest(each)) for each in (self.shear, self.shear_y))
        x, y = _largest(self.translate), _largest(self.translate_y or self.translate)
        if height is None or width is None:
            if sine or slide or lift or (self.pixels and (x or y)):
                return True
            height = width = 1
        if (slide and lift) or (sine and (slide or lift)):
            return True
        x, y = (x, y) if self.pixels else (x * width, y * height)
        wide, tall = width + 2 * x, height + 2 * y
        if self.rotate[0] % 180 and not angle:
            wide = tall = max(wide, tall)
        return (
            wide + tall * (sine + slide) > self.scale[0] * width
            or tall + wide * (sine + lift) > (self.scale_y or self.scale)[0] * height
        )

    def draw(self, rng: Rng, view: View) -> Drawn:
        across = params.uniform(rng, self.scale)
        down = params.uniform(rng, self.scale_y) if self.scale_y else across
        slide = _slope(params.uniform(rng, self.shear))
        lift = _slope(params.uniform(rng, self.shear_y))
        rotation = mx.rotation(params.uniform(rng, self.rotate))
        if self.shear_last:
            rotation = mx.linear_product((1, slide, 0, lift, 1, 0, 0, 0, 1), rotation)
            slide = lift = 0
        sheared = (across, slide * down, 0, lift * across, (1 + slide * lift) * down, 0, 0, 0, 1)
        rotated = mx.linear_product(rotation, sheared)
        size = self.size or view.size
        height, width = (1, 1) if self.pixels else size
        x = params.uniform(rng, self.translate) * width
        y = params.uniform(rng, self.translate_y or self.translate) * height
        a, b, c, d, e, f, *_ = mx.about_center(rotated, view.size, size)
        matrix: mx.Matrix = (a, b, c + x, d, e, f + y, 0, 0, 1)
        if any(self.perspective):
            matrix = mx.product(matrix, self._tilt(rng, view))
        step = self._warp(matrix, size)
        step.antialias = self.antialias
        return step

    def _tilt(self, rng: Rng, view: View) -> mx.Matrix:
        a, b = (params.uniform(rng, self.perspective) for _ in "xy")
        x, y = view.width / 2, view.height / 2
        # The horizon must not cross the image, so the strongest tilts are weakened.
        excess = columns.most((abs(a) * x + abs(b) * y) / _STRONGEST_TILT, 1.0)
        tilt = mx.product((1, 0, 0, 0, 1, 0, a / excess, b / excess, 1), mx.translation(-x, -y))
        return mx.product(mx.translation(x, y), tilt)


def _largest(span: tuple[float, float]) -> float:
    return max(map(abs, span))


def _slope(degrees: float) -> float:
    maths = columns.maths(degrees)
    return -maths.tan(maths.radians(degrees))


class Perspective(_Warping):
    """Apply a random perspective transformation, by moving each corner inward.

    `zoom`, `distribution="normal"` and `overscan` together give albumentations' version.

    Args:
        distortion: Largest movement, as a fraction of half the width and half the height. A range
            to draw from, or a fixed number.
        zoom: Whether the four moved points become the corners instead, so that no padding shows.
        distribution: "uniform", or "normal" for half-normal movements. `distortion` then gives
            their standard deviation, and they wrap around at 32% of the side.
        overscan: With `zoom`, whether to zoom again about the top left corner, by each side divided
            by the longer of its two moved edges.
        interpolation: "nearest", "linear", "cubic", "lanczos" or "area". Masks use "nearest".
        border: Padding mode: "constant", "reflect", "mirror", "replicate" or "wrap".
        p: Probability of applying the transform.

    Example: `Perspective(0.4)`
    """

    distortion: Span = params.span(default=0.1, low=0, high=1)
    zoom: bool = params.flag(default=False, kw_only=True)
    distribution: Literal["uniform", "normal"] = params.choice(default="uniform", kw_only=True)
    overscan: bool = params.flag(default=False, kw_only=True)

    uses_rng = True

    def _validate(self) -> None:
        if self.overscan and not self.zoom:
            raise ValueError("overscan adds to the zoom. Pass zoom=True as well.")

    def may_overhang(self, spec: Spec) -> bool:
        return self.distortion[1] > 0 and (self.overscan or not self.zoom)

    def draw(self, rng: Rng, view: View) -> Drawn:
        distortion = params.uniform(rng, self.distortion)
        matrix, fine = self._attempt(rng, view, distortion)
        while not columns.every(fine):
            again, better = self._attempt(rng, view, distortion)
            matrix = tuple(map(columns.where, [fine] * 9, matrix, again))
            fine = fine | better
        return self._warp(mx.projective_inverse(matrix) if self.zoom else matrix, view.size)

    def _attempt(self, rng: Rng, view: View, distortion: float) -> tuple[mx.Matrix, bool]:
        """A matrix, and whether it is valid: a corner can end up inside the other three."""
        height, width = view.size
        if self.distribution == "uniform":
            moves, x, y = rng.random(8), distortion * width / 2, distortion * height / 2
        else:
            moves, x, y = abs(rng.normal(0, distortion / 2, 8)) % 0.32, width, height
        a, b, c, d, e, f, g, h = moves if moves.ndim > 1 else moves.tolist()
        corners = (
            (a * x, b * y),
            (width - c * x, d * y),
            (width - e * x, height - f * y),
            (g * x, height - h * y),
        )
        matrix = mx.onto_quad(view.size, corners)
        across, down = matrix[6] * width, matrix[7] * height
        fine = (across > -1) & (down > -1) & (across + down > -1)
        if self.overscan:
            edges = zip(corners, (*corners[1:], corners[0]), strict=True)
            hypot = columns.maths(a).hypot
            top, right, bottom, left = (hypot(q[0] - p[0], q[1] - p[1]) for p, q in edges)
            across = columns.whole(columns.most(columns.most(top, bottom), 1))
            down = columns.whole(columns.most(columns.most(left, right), 1))
            matrix = mx.product(matrix, mx.scaling(across / width, down / height))
        return matrix, fine


class Elastic(_Warping):
    """Apply a random elastic distortion.

    Args:
        alpha: Largest displacement in pixels. A range to draw from, or a fixed number.
        sigma: Smoothness of the displacement, in pixels: larger is smoother. A range to draw from,
            or a fixed number.
        noise: "normal" or "uniform" gives albumentations' displacements: white noise in -1..1,
            blurred by `sigma` and multiplied by `alpha`. They are far smaller than `alpha`, largest
            at the edges, and slower to make.
        interpolation: "nearest", "linear", "cubic", "lanczos" or "area". Masks use "nearest".
        border: Padding mode: "constant", "reflect", "mirror", "replicate" or "wrap".
        p: Probability of applying the transform.

    Example: `Elastic(alpha=4, sigma=6)`
    """

    alpha: Span = params.span(low=0, high=10**6)
    sigma: Span = params.span(low=0.1)
    noise: Literal[None, "normal", "uniform"] = params.choice(default=None, kw_only=True)

    uses_rng = True
    draws_columns = False
    geometry_events = (Event.DISTORT,)

    def _validate(self) -> None:
        if self.noise and self.sigma[1] > 1000:
            raise ValueError(f"with noise, sigma must be at most 1000, got {self.sigma}.")

    def may_overhang(self, spec: Spec) -> bool:
        return self.alpha[1] > 0

    def draw(self, rng: Rng, view: View) -> Drawn:
        alpha, sigma = params.uniform(rng, self.alpha), params.uniform(rng, self.sigma)
        if self.noise:
            offsets = blurred_field(params.new_seed(rng), view.size, sigma, self.noise) * alpha
        else:
            offsets = smooth_field(params.new_seed(rng), view.size, sigma, alpha)
        return Displace(offsets, interpolation=self.interpolation, border=self.border)
