"""Clips: images with a leading axis of frames."""

from augpipe.core.buffers import Array
from augpipe.core.target import ClipKind
from augpipe.targets.pixels.image import Image


class Video(Image, ClipKind, builtin=True):
    """A clip `[T,H,W,C]`, whose frames all get the same random values.

    Masks and heatmaps have the same leading axis.

    Args:
        fill: The color of padding, in the clip's own units: one number, or one for each channel.
        value_range: The values of (black, white), as in `Image`.
        channels: Number of channels. It is needed only to confirm more than 16.
        scale: Its height and width as a multiple of the other fields'.
        alpha: Whether the fourth of four channels is alpha.
        orient: As in `Image`.
    """

    is_exportable = False

    def stand_in(self, size: tuple[int, int]) -> Array | int:
        raise ValueError("the pipeline is for clips or volumes. Preview it with ap.show.")
