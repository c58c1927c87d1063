"""What pairs of scans need beyond pairs of images: their channels and their spacing."""

from collections.abc import Sequence

import numpy as np

from augpipe.codecs.scans import Scan
from augpipe.core.buffers import Array
from augpipe.datasets import finding


def measured(images: Sequence[str], masks: Sequence[str]) -> tuple[int, Array]:
    """The channels of all scans, and the spacing of each, from the files' headers."""
    channels, spacings = 0, []
    for image, mask in zip(images, masks, strict=True):
        with finding.reading(image):
            scan = Scan(image)
            if scan.shape[3] != (channels := channels or scan.shape[3]):
                raise ValueError(f"it has {scan.shape[3]} channels, and {images[0]} {channels}.")
        with finding.reading(mask):
            if (own := Scan(mask).shape) != (*scan.shape[:3], 1):
                raise ValueError(
                    f"a mask has one id for each voxel, but it has the shape {own} and {image} "
                    f"has {scan.shape}."
                )
        spacings.append(scan.spacing)
    return channels, np.array(spacings, np.float32)
