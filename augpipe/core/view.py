"""What a transform may know about the sample while it draws."""

from collections.abc import Sequence

import numpy as np

from augpipe.core.buffers import Array


class View:
    """What `Transform.draw` can read: the sample as the earlier transforms have left it."""

    size: tuple[int, int]
    """(height, width)."""
    depth: int | None = None
    """The number of frames or slices, or None for a still image."""
    grid: int = 1
    """A crop starts on a multiple of this: the engine moves any other up and to the left."""

    @property
    def height(self) -> int:
        """The height in pixels."""
        return self.size[0]

    @property
    def width(self) -> int:
        """The width in pixels."""
        return self.size[1]

    @property
    def channels(self) -> int:
        """The first image's channels, not counting alpha."""
        raise NotImplementedError

    @property
    def boxes(self) -> Array:
        """All remaining bounding boxes, as `[N,4]` in `xyxy` pixels."""
        return np.empty((0, 4))

    @property
    def keypoints(self) -> Array:
        """All keypoints that are still visible, as `[K,2]` `xy` pixels."""
        return np.empty((0, 2))

    @property
    def image(self) -> Array | None:
        """The first image, `[H,W,C]` and read-only. Reading it runs the steps drawn so far."""
        raise NotImplementedError

    @property
    def mask(self) -> Array | None:
        """The first mask, or else the union of the instance masks. Reading it runs the steps."""
        raise NotImplementedError

    def background_values(self, ignore: Sequence[float]) -> tuple[float | tuple[float, ...], ...]:
        """Return the values of `mask` that are not objects: `ignore`, and its `fill` if it has one.

        Args:
            ignore: Values that your transform treats as background.
        """
        return tuple(ignore)
