"""Histology stains."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np

from augpipe.core import params
from augpipe.core.base_transform import Drawn
from augpipe.core.params import Param, Rng, Span
from augpipe.core.steps import Kernel
from augpipe.core.view import View
from augpipe.engine.transform import Photometric
from augpipe.transforms.color.kernels.stain import HEMATOXYLIN_EOSIN, restain

_Stains: TypeAlias = str | tuple[tuple[float, ...], ...]


def _read_stains(value: object) -> _Stains:
    if isinstance(value, str) and value == "macenko":
        return value
    rows = value if params.is_sequence(value) else ()
    if len(rows) == 2 and all(params.is_sequence(row) and len(row) == 3 for row in rows):
        stains = tuple(tuple(map(params.read_number, row)) for row in rows)
        if np.linalg.matrix_rank(np.array(stains)) == 2:
            return stains
    raise ValueError(
        f'must be "macenko" or the RGB densities of two different stains, got {value!r}.'
    )


class StainJitter(Photometric):
    """Randomly change the amount of each of the two stains in a histology slide.

    Args:
        factor: Factor on a stain's amount. A range to draw from; a number x means (1 - x, 1 + x).
        shift: Added to a stain's amount, as an optical density (natural logarithm). A range to draw
            from; a number x means (-x, x).
        stains: The RGB optical densities of two stains, by default hematoxylin and eosin. "macenko"
            estimates them from each image.
        background: Whether to change bare glass (lighter than 0.85) too.
        p: Probability of applying the transform.

    Example: `StainJitter(0.3, 0.1)`
    """

    factor: Span = params.span(default=0.2, around=1, low=0, high=5)
    shift: Span = params.span(default=0.05, around=0, low=-5, high=5)
    stains: Param[Literal["macenko"] | Sequence[Sequence[float]], _Stains] = params.custom(
        _read_stains, default=HEMATOXYLIN_EOSIN, kw_only=True
    )
    background: bool = params.flag(default=False, kw_only=True)

    needs_rgb = True

    def draw(self, rng: Rng, view: View) -> Drawn:
        return Kernel(
            restain,
            takes=(np.uint8, np.float32),
            stains=None if self.stains == "macenko" else self.stains,
            factors=rng.uniform(*self.factor, 2),
            shifts=rng.uniform(*self.shift, 2),
            background=self.background,
        )
