"""Clips: images with a leading axis of frames."""

from augpipe.core.buffers import Array
from augpipe.core.target import ClipKind
from augpipe.targets.pixels.image import Image


class Video(Image, ClipKind, builtin=True):
    """Frames `[T,H,W,C]` that share one draw. Masks and heatmaps carry the same leading axis."""

    is_exportable = False

    def stand_in(self, size: tuple[int, int]) -> Array | int:
        raise ValueError("the pipeline is for clips or volumes. Preview it with ap.show.")
