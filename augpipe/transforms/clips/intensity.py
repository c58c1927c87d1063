"""Converting a scanner's raw values to 0..1."""

from dataclasses import replace

import numpy as np

from augpipe.core import params
from augpipe.core.base_transform import Drawn
from augpipe.core.errors import located
from augpipe.core.params import Numbers, Rng
from augpipe.core.spec import Field, Spec
from augpipe.core.view import View
from augpipe.core.volume_steps import Windowing
from augpipe.engine.transform import Transform
from augpipe.render.opencv.windowing import levels_after


class Window(Transform):
    """Clip raw values, such as Hounsfield units, to a window, and scale it to float32 in 0..1.

    It takes an image or a volume, and needs no `value_range`. Put it after the crop, so that only
    the patch is converted.

    Args:
        low: Raw value that becomes 0. One number, or one for each channel.
        high: Raw value that becomes 1. One number, or one for each channel.
        p: Probability of applying the transform.

    Example: `Window(40, 200)`
    """

    low: Numbers = params.per_channel()
    high: Numbers = params.per_channel()

    geometric = False
    uses_rng = False
    draws_columns = True

    def _validate(self) -> None:
        if len(self.low) != len(self.high) and 1 not in (len(self.low), len(self.high)):
            raise ValueError(f"low has {len(self.low)} values, but high has {len(self.high)}.")
        if not np.less(self.low, self.high).all():
            raise ValueError(
                f"low must be below high, got {self.low} and {self.high}. For a level and a "
                "width, write Window(level - width / 2, level + width / 2)."
            )

    def fixed_step(self) -> Windowing:
        count = max(len(self.low), len(self.high))
        return Windowing((self.low * count)[:count], (self.high * count)[:count])

    def draw(self, rng: Rng, view: View) -> Drawn:
        return self.fixed_step()

    def output_spec(self, spec: Spec) -> Spec:
        step = self.fixed_step()

        def convert(field: Field) -> Field:
            assert field.levels is not None
            channels = field.channels or max(len(step.low), len(field.levels.fill))
            try:
                levels = levels_after(step, field.levels, channels, field.colors != field.channels)
            except ValueError as error:
                raise located(error, field.name, type(self).__name__) from None
            return replace(field, dtype=levels.dtype, levels=levels)

        return replace(spec.with_images(convert), rewritten=True)
