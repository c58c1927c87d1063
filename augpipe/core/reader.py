"""What `Decode` tells the fields that come as files."""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np

Background: TypeAlias = tuple[float, ...] | Literal["auto"] | None
"""A color in 0..255 under an image's transparency. "auto" is white, unless alpha is kept."""


class Reader(NamedTuple):
    """How `Decode` opens an encoded field."""

    channels: int
    dtype: np.dtype
    orient: bool
    errors: str = "raise"
    """With "skip", a batch loses the rows whose files cannot be read."""
    background: Background = None
    recolored: bool = False
    """Whether color transforms follow, which will treat a fourth channel as alpha."""
