"""Clips: pictures with a leading axis of frames."""

from typing import Any

from augpipe.targets.pixels.image import Image, ImageTrack


class Video(Image):
    """Frames `[T,H,W,C]` that share one draw. Masks and heatmaps carry the same leading axis."""

    track_class = ImageTrack
    has_frames = True
    is_exportable = False

    def stand_in(self, size: tuple[int, int]) -> Any:
        raise ValueError("the pipeline is for clips or volumes. Preview it with ap.show.")
