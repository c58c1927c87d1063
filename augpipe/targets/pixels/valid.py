"""The mask of real pixels, which the pipeline adds to the sample."""

import copy
from dataclasses import replace
from typing import Self

import numpy as np

from augpipe.core import columns
from augpipe.core.columns import Rows
from augpipe.core.spec import Field, Shape, Spec
from augpipe.core.steps import Displace, Erase, Warp
from augpipe.core.target import PlaneKind
from augpipe.render.style import Style
from augpipe.targets.pixels.base import Pixels, PixelTrack
from augpipe.targets.target import Place
from augpipe.targets.track import Extent, Inlet, Mix, Values

_BOOL = np.dtype(bool)


class ValidTrack(PixelTrack):
    """If the sample lacks this field, it is opened with the image's values, which are not read."""

    def __init__(self, inlet: Inlet, values: Values, extent: Extent) -> None:
        if getattr(values[0], "dtype", None) is not _BOOL:
            values = [np.ones(columns.at(extent, row), bool) for row in range(len(values))]
        super().__init__(inlet, values, extent)

    def move(self, step: Warp, rows: Rows) -> None:
        step = copy.copy(step)
        step.border = "constant"
        super().move(step, rows)

    def distort(self, step: Displace, row: int) -> None:
        step = copy.copy(step)
        step.border = "constant"
        super().distort(step, row)

    def erase(self, step: Erase, rows: Rows) -> None:
        """Do nothing: an erased region is still part of the image."""

    def merge(self, other: Self, mix: Mix, extent: Extent) -> None:
        if mix.corners is not None or mix.regions is not None:
            return super().merge(other, mix, extent)
        for index, row in enumerate(mix.rows.tolist()):
            self.rasters.raster(row).writable()[...] |= other.rasters.raster(index).render()


class Valid(Pixels, PlaneKind, builtin=True):
    """A bool mask `[H,W]` that is True on the image's own pixels, and False on all padding.

    The sample need not have this field: the pipeline adds it. One that it has is carried on.
    """

    track_class = ValidTrack
    is_added = True

    def describe_field(
        self, field: Field, shape: Shape, spec: Spec, place: Place
    ) -> tuple[Field, Spec]:
        if field.dtype == _BOOL:
            return super().describe_field(field, shape, spec, place)
        return replace(field, dtype=_BOOL, levels=self.levels_for(_BOOL)), spec

    def render_style(self, field: Field, fused: bool) -> Style:
        return Style(field.name, fused, smooth=False, flat=True)

    def stand_in(self, size: tuple[int, int]) -> np.ndarray:
        return np.ones(size, bool)
