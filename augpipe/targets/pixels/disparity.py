"""Stereo disparity: for each pixel of one view, how far along the row the other view shows it."""

import numpy as np

from augpipe.core.buffers import Array
from augpipe.core.matrix import EPSILON
from augpipe.core.spec import Field, Spec
from augpipe.core.target import Event
from augpipe.render.motion import Motion
from augpipe.targets.pixels.quantity import QuantityTrack, Shifts
from augpipe.targets.target import central_ellipse

_OUT_OF_LINE = (
    "Disparity needs both views to keep their rows level and the left view to stay the left one, "
    "and this may tilt, distort or mirror the rows. Crops, padding, resizes, VerticalFlip, and "
    "Affine without rotate or shear_y do not. For other geometry give (-disparity, 0) as ap.Flow()."
)


class Disparity(Shifts, builtin=True):
    """Stereo disparity in pixels, `[H,W]` or `[H,W,1]`. Its values scale with the width.

    Geometry that takes rows out of line, or flips left and right, raises an error. So does a
    pipeline that may pad, unless `missing` or `fill` is given.

    Args:
        missing: The value that marks a missing pixel, besides NaN and infinity. Missing values are
            never interpolated. Datasets differ in what 0 means, so with None, 0 is not interpolated
            either.
        fill: The value of padding, NaN or 0. None uses `missing`.
    """

    track_class = QuantityTrack

    def _check_channels(self, channels: int) -> None:
        if channels != 1:
            raise ValueError(
                f"Disparity must be [H,W] or [H,W,1], got {channels} channels. Give each map a "
                "field of its own."
            )

    def check_event(self, event: Event, field: Field, spec: Spec) -> None:
        if event is Event.BLEND:
            raise ValueError(
                "a blend of two scenes has two depths at each pixel, and Disparity holds one. Use "
                "CutMix or Mosaic."
            )
        if event not in (Event.REFRAME, Event.KEEP_ROWS, Event.RESLICE, Event.PASTE):
            raise ValueError(_OUT_OF_LINE)

    def where_missing(self, values: Array) -> Array:
        return (values == (self.missing or 0)) | ~np.isfinite(values)

    def _mapped(self, values: Array, motion: Motion) -> Array:
        a, _, _, d, _, _, g, h, i = map(float, motion.matrix)
        # A replayed or inverted trace was planned without this field.
        if a / i <= 0 or abs(d) + abs(g) + abs(h) > EPSILON or motion.offsets is not None:
            raise ValueError(_OUT_OF_LINE)
        # Where the border mirrors or repeats pixels sideways, the views are no longer a stereo
        # pair.
        unreal = np.logical_or(motion.reflected(0), motion.smeared(0))
        return np.where(unreal[..., None], np.nan, values * (a / i))

    def stand_in(self, size: tuple[int, int]) -> Array | int:
        return 1 + 3 * central_ellipse(size).astype(np.float32)
