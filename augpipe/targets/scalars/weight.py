"""The weight of a sample."""

from dataclasses import replace

import numpy as np

from augpipe.core.spec import Field, Shape, Spec
from augpipe.targets.scalars.label import SampleTarget, SampleTrack
from augpipe.targets.target import Place


class Weight(SampleTarget, builtin=True):
    """A sample's weight, or any other numbers that mixing blends by the labels' weights.

    Only mixing changes it. Its shape stays, and integers become float32 in a pipeline that mixes.
    """

    track_class = SampleTrack

    def describe_field(
        self, field: Field, shape: Shape, spec: Spec, place: Place
    ) -> tuple[Field, Spec]:
        if field.dtype.kind not in "biuf":
            raise ValueError(f"a Weight is numbers, got {field.dtype}. Declare it ap.Keep().")
        return replace(field, tail=shape), spec

    def after_mixing(self, field: Field, counts: set[int | None]) -> Field:
        return field if field.dtype.kind == "f" else replace(field, dtype=np.dtype(np.float32))

    def stand_in(self, size: tuple[int, int]) -> float:
        return 1.0
