"""Domain adaptation: making an image look like one of several reference images."""

from collections.abc import Callable, Sequence
from typing import Literal, TypeAlias, TypeVar

import numpy as np

from augpipe.core import params
from augpipe.core.base_transform import Drawn
from augpipe.core.buffers import Array
from augpipe.core.frozen import freeze
from augpipe.core.params import Param, Rng, Span
from augpipe.core.steps import ColorMatrix, Curve, Kernel, Measured
from augpipe.core.view import View
from augpipe.engine.transform import Photometric
from augpipe.render.opencv.color import histograms
from augpipe.transforms.color.kernels import adaptation
from augpipe.transforms.effects.lighting import TAKES
from augpipe.transforms.effects.overlay import Image, Images, as_image, listed, read_images

_Reference = TypeVar("_Reference")
Summary: TypeAlias = tuple[tuple[float, ...], ...]
Summaries: TypeAlias = Param[Image | Sequence[Image | Summary], tuple[Summary, ...]]


def _summaries(summarize: Callable[[Array], Array], fits: Callable[[Array], bool]) -> Summaries:
    """A parameter that stores a summary of each image. It also accepts the saved summaries."""

    def read(value: object) -> Summary:
        if not isinstance(value, tuple):
            pixels = as_image(value)[..., :3]
            is_gray = (pixels == pixels[..., :1]).all()
            return freeze(summarize(np.ascontiguousarray(pixels[..., :1] if is_gray else pixels)))
        summary = np.array(value)
        numeric = summary.ndim == 2 and summary.dtype.kind in "if" and np.isfinite(summary).all()
        if not (numeric and fits(summary)):
            raise ValueError("must be images, or the summaries that this transform saved.")
        return value

    return params.custom(lambda value: tuple(map(read, listed(value))))


def _pick(rng: Rng, references: tuple[_Reference, ...]) -> _Reference:
    return references[params.between(rng, 0, len(references) - 1)]


def _check_channels(reference: int, image: int) -> None:
    if reference not in (1, image):
        raise ValueError(f"the reference is RGB, the image has {image} channel(s). Use a gray one.")


class HistogramMatching(Photometric):
    """Match each channel's histogram to that of a randomly chosen reference image.

    Args:
        references: Arrays, Pillow images or encoded bytes. Only their 8-bit histograms are kept.
        blend: Fraction of the way to the reference. A range to draw from, or a fixed number.
        p: Probability of applying the transform.

    Example: `HistogramMatching([read_image("data_samples/chelsea.png")])`
    """

    references: Summaries = _summaries(
        lambda pixels: histograms(pixels, 255).T,
        lambda counts: counts.shape[1] == 256 and counts.min() >= 0 and bool(counts.any(1).all()),
    )
    blend: Span = params.span(default=(0.5, 1), low=0, high=1)

    def draw(self, rng: Rng, view: View) -> Drawn:
        wanted, blend = _pick(rng, self.references), params.uniform(rng, self.blend)
        return Measured(_match_histograms, wanted=np.array(wanted), blend=blend)


def _match_histograms(pixels: Array, white: float, wanted: Array, blend: float) -> Curve:
    _check_channels(len(wanted), pixels.shape[2])
    tables = [
        adaptation.matching_levels(counts, wanted[channel % len(wanted)])
        for channel, counts in enumerate(histograms(pixels, white).T)
    ]
    return Curve(_through, tables=tables, blend=blend)


def _through(values: Array, tables: list[Array], blend: float) -> Array:
    levels = np.arange(256) / 255
    planes = [np.interp(values[..., c % values.shape[-1]], levels, t) for c, t in enumerate(tables)]
    return values + blend * (np.stack(planes, axis=-1) - values)


class ColorMatching(Photometric):
    """Match the color statistics of a randomly chosen reference image, with one color matrix.

    Args:
        references: Arrays, Pillow images or encoded bytes. Only their statistics are kept.
        blend: Fraction of the way to the reference. A range to draw from, or a fixed number.
        match: "covariance" matches the mean and the covariance, "std" each channel's mean and
            standard deviation, and "range" each channel's minimum and maximum.
        p: Probability of applying the transform.

    Example: `ColorMatching([read_image("data_samples/chelsea.png")])`
    """

    references: Summaries = _summaries(
        lambda pixels: adaptation.color_statistics(pixels, 255),
        lambda statistics: statistics.shape in ((4, 1), (6, 3)),
    )
    blend: Span = params.span(default=(0.5, 1), low=0, high=1)
    match: Literal["covariance", "std", "range"] = params.choice(default="covariance", kw_only=True)

    def draw(self, rng: Rng, view: View) -> Drawn:
        wanted, blend = _pick(rng, self.references), params.uniform(rng, self.blend)
        return Measured(_match_colors, wanted=np.array(wanted), blend=blend, match=self.match)


def _match_colors(
    pixels: Array, white: float, wanted: Array, blend: float, match: str
) -> ColorMatrix:
    channels = pixels.shape[2]
    _check_channels(wanted.shape[1], channels)
    if wanted.shape[1] != channels:
        wanted = wanted[[0, 1, 2, *[3] * channels]].repeat(channels, axis=1)
    own = adaptation.color_statistics(pixels, white)
    matrix, offset = adaptation.matching_map(own, wanted, match)
    return ColorMatrix(blend * matrix + (1 - blend) * np.eye(channels), blend * offset)


class FourierMatching(Photometric):
    """Take the low-frequency amplitudes of a random reference (Fourier domain adaptation, FDA).

    Args:
        references: Arrays, Pillow images or encoded bytes. They are saved with the pipeline, so
            keep them few or small.
        beta: Frequencies of up to `beta` times the shorter side, in cycles along each axis, are
            replaced. 0 replaces only the mean. A range to draw from, or a fixed number.
        p: Probability of applying the transform.

    Example: `FourierMatching([read_image("data_samples/chelsea.png")[::8, ::8]], 0.05)`
    """

    references: Images = params.custom(read_images)
    beta: Span = params.span(default=(0, 0.01), low=0, high=0.5)

    def draw(self, rng: Rng, view: View) -> Drawn:
        reference = _pick(rng, self.references)
        cycles = int(params.uniform(rng, self.beta) * min(view.size))
        return Kernel(adaptation.swap_amplitudes, takes=TAKES, reference=reference, cycles=cycles)
