"""Optical flow: for each pixel of one frame, the vector to its position in the next."""

import cv2
import numpy as np

from augpipe.core.buffers import Array
from augpipe.core.levels import Levels
from augpipe.core.reader import Reader
from augpipe.core.spec import Field, Spec
from augpipe.core.target import Event
from augpipe.render.motion import Motion
from augpipe.render.raster import Raster
from augpipe.targets.pixels.quantity import QuantityTrack, Shifts
from augpipe.targets.target import central_ellipse
from augpipe.targets.track import Sketch

_BOTH = np.uint16(0x0101)
_LARGEST = np.float32(1e9)
"""A `.flo` file marks an unknown vector with a value above this."""


class FlowTrack(QuantityTrack):
    def sketch(self, row: int, size: tuple[int, int]) -> Sketch:
        """Hue is the direction and saturation the length. Missing values are black."""
        raster = self.rasters.raster(row).peek()
        missing = self.field.target_as(Flow).missing_pixels(raster.render())
        x, y = np.moveaxis(np.where(missing, 0, raster.render()).astype(np.float32), -1, 0)
        length, degrees = np.hypot(x, y), np.degrees(np.arctan2(y, x)) % 360
        hsv = np.stack([degrees, length / (length.max() or 1), ~missing[..., 0]], axis=-1)
        colors = cv2.cvtColor(hsv.reshape(-1, size[1], 3), cv2.COLOR_HSV2RGB).reshape(hsv.shape)
        style = raster.style._replace(colors=True)
        return Sketch(image=Raster(style, colors, Levels.full(colors.dtype)))


class Flow(Shifts, builtin=True):
    """Optical flow `[H,W,2]`: the (dx, dy) in pixels from the first image to the second.

    It is resampled, and each vector is mapped so that it still joins the same two points: a flip
    negates dx, and a resize to twice the size doubles both. A pipeline that may pad raises an error
    unless `missing` or `fill` is given.

    Args:
        missing: A vector is missing if both components equal this, or one is NaN, infinite or above
            1e9. With None, zero is a valid vector. Missing vectors are never interpolated.
        fill: The value of padding, NaN or 0. None uses `missing`.
    """

    track_class = FlowTrack

    def _check_channels(self, channels: int) -> None:
        if channels != 2:
            raise ValueError(
                f"Flow must end in an axis of 2, for dx and dy, got {channels}. Move that axis "
                "last, and give a channel of validity as an ap.Mask() of its own. Beside a Video, "
                "flow is [T,H,W,2]; for one pair of frames, declare two Image fields."
            )

    def after_decoding(self, field: Field, reader: Reader) -> Field:
        raise ValueError(
            "each dataset stores flow in a way of its own, so Decode cannot read it. Give a "
            "float32 array [H,W,2]."
        )

    def check_event(self, event: Event, field: Field, spec: Spec) -> None:
        if event is Event.BLEND:
            raise ValueError(
                "a blend of two scenes has two motions at each pixel, and Flow holds one. Use "
                "CutMix or Mosaic."
            )
        if event in (Event.RESLICE, Event.SHIFT_DEPTH, Event.ROTATE_DEPTH):
            raise ValueError(
                "Flow leads from each frame to the next, so it does not hold for other frames or "
                "another order. Choose the frames before the pipeline."
            )

    def where_missing(self, values: Array) -> Array:
        # Both flags of a vector are read as one number, many times faster than along an axis.
        missing = np.less_equal(np.abs(values), _LARGEST, order="C").view(np.uint16) != _BOTH
        if self.missing is not None:
            missing |= np.equal(values, self.missing, order="C").view(np.uint16) == _BOTH
        return (missing * _BOTH).view(bool)

    def _mapped(self, values: Array, motion: Motion) -> Array:
        return motion.vectors(values)

    def stand_in(self, size: tuple[int, int]) -> Array | int:
        return central_ellipse(size)[..., None] * np.array([4, 0], np.float32)
