"""Color casts from film, lighting and a camera's processing."""

from collections.abc import Sequence

import numpy as np

from augpipe.core import params
from augpipe.core.base_transform import Drawn
from augpipe.core.buffers import Array
from augpipe.core.errors import Refusal
from augpipe.core.params import Param, Rng, Span
from augpipe.core.spec import Spec
from augpipe.core.steps import ColorMatrix, Curve
from augpipe.core.view import View
from augpipe.engine.transform import Photometric
from augpipe.transforms.kernels.channels import check_drawn_for

_SEPIA = np.array([[0.393, 0.769, 0.189], [0.349, 0.686, 0.168], [0.272, 0.534, 0.131]])
_XYZ_TO_RGB = np.array(
    [[3.2406, -1.5372, -0.4986], [-0.9689, 1.8758, 0.0415], [0.0557, -0.2040, 1.0570]]
)
_KEEP = np.eye(3)
_NEUTRAL_KELVIN = 6500
_DISPLAY_GAMMA = 2.2


class ToneCurve(Photometric):
    """Change the shadows and highlights with a random cubic Bezier curve from black to white.

    The two inner control values are normal around 0.25 and 0.75, so the mean curve is a gentle S.

    Args:
        std: Standard deviation of the control values, as a fraction of the value range.
        per_channel: Whether each channel draws its own curve.
        p: Probability of applying the transform.

    Example: `ToneCurve(0.2)`
    """

    std: float = params.number(default=0.1, low=0, high=1)
    per_channel: bool = params.flag(default=False, kw_only=True)

    def draw(self, rng: Rng, view: View) -> Drawn:
        moves = self.std * rng.standard_normal((2, view.channels if self.per_channel else 1))
        shadows, highlights = (moves + np.array([[0.25], [0.75]])).clip(0, 1).astype(np.float32)
        return Curve(_bezier, shadows=shadows, highlights=highlights)


def _bezier(values: Array, shadows: Array, highlights: Array) -> Array:
    if 1 not in (len(shadows), values.shape[-1]):
        check_drawn_for(len(shadows), values)
    rest = 1 - values
    return values * (3 * rest * (rest * shadows + values * highlights) + values * values)


_read_shift = params.span(around=0, low=-1, high=1).metadata["rule"].read


def _read_shifts(value: object) -> tuple[tuple[float, float], ...]:
    if params.is_sequence(value) and len(value) and all(map(params.is_sequence, value)):
        return tuple(map(_read_shift, value))
    if params.is_sequence(value) and len(value) != 2:
        raise ValueError(
            f"must be a number, a pair (low, high), or a pair for each channel, got {value!r}."
        )
    return (_read_shift(value),)


class ChannelShift(Photometric):
    """Add a random offset to each channel independently.

    Args:
        shift: The offset, as a fraction of the value range. A range to draw from, or a list with
            one range for each channel; a number x means (-x, x).
        p: Probability of applying the transform.

    Example: `ChannelShift(0.1)`
    """

    shift: Param[float | Sequence[float | Sequence[float]], tuple[tuple[float, float], ...]] = (
        params.custom(_read_shifts)
    )

    def draw(self, rng: Rng, view: View) -> Drawn:
        ranges = self.shift * view.channels if len(self.shift) == 1 else self.shift
        return ColorMatrix(np.eye(len(ranges)), [params.uniform(rng, ends) for ends in ranges])

    def output_spec(self, spec: Spec) -> Spec:
        for field in spec.images:
            if field.colors and len(self.shift) not in (1, field.colors):
                raise Refusal(
                    f"ChannelShift on {field.name}: shift is for {len(self.shift)} channels, but "
                    f"the image has {field.colors}. Give one range, or one for each channel."
                )
        return spec


class ColorTemperature(Photometric):
    """Change the white balance to that of a light with a random color temperature.

    Green is unchanged. Red and blue are scaled as a black body would scale them in linear light.

    Args:
        kelvin: Temperature: 6500 changes nothing, and less is warmer. A range to draw from, or a
            fixed number.
        p: Probability of applying the transform.

    Example: `ColorTemperature((3000, 12000))`
    """

    kelvin: Span = params.span(default=(3500, 10000), low=2000, high=15000)

    uses_rng = False
    needs_rgb = True

    def draw(self, rng: Rng, view: View) -> Drawn:
        gains = _black_body(params.uniform(rng, self.kelvin)) / _black_body(_NEUTRAL_KELVIN)
        return ColorMatrix(np.diag((gains / gains[1]) ** (1 / _DISPLAY_GAMMA)))


def _black_body(kelvin: float) -> Array:
    """Its linear sRGB color, by Krystek's (1985) fit of the Planckian locus in CIE 1960 (u, v)."""
    t = kelvin / 1000
    u = (0.860117757 + 0.154118254 * t + 0.128641212 * t * t) / (
        1 + 0.842420235 * t + 0.708145163 * t * t
    )
    v = (0.317398726 + 0.0422806245 * t + 0.0420481691 * t * t) / (
        1 - 0.0289741816 * t + 0.161456053 * t * t
    )
    return _XYZ_TO_RGB @ (3 * u, 2 * v, 4 - u - 10 * v)


class Sepia(Photometric):
    """Tone the image brown, like an old print.

    Args:
        strength: From 0 (unchanged) to 1 (no original color left). A range to draw from, or a fixed
            number.
        p: Probability of applying the transform.

    Example: `Sepia()`
    """

    strength: Span = params.span(default=1, low=0, high=1)

    uses_rng = False
    needs_rgb = True

    def draw(self, rng: Rng, view: View) -> Drawn:
        strength = params.uniform(rng, self.strength)
        return ColorMatrix(_KEEP + strength * (_SEPIA - _KEEP))
