"""What codecs, small sensors and lenses do to an image."""

import cv2
import numpy as np

from augpipe.core.buffers import Array, in_fours, with_channels
from augpipe.render.opencv.resample import check_affine_sides, resize
from augpipe.transforms.kernels.channels import on_rgb

_CODECS = {
    "jpeg": (cv2.IMWRITE_JPEG_QUALITY, 65500),
    "webp": (cv2.IMWRITE_WEBP_QUALITY, 16383),
}


def compress(pixels: Array, format: str, quality: int) -> Array:
    """Encode and decode. Channels that are not RGB go through the codec one by one, as gray."""
    channels = pixels.shape[2]
    if channels not in (1, 3):
        planes = np.split(pixels, channels, axis=2)
        return np.dstack([compress(plane, format, quality) for plane in planes])
    option, longest = _CODECS[format]
    if max(pixels.shape[:2]) > longest:
        raise ValueError(f"{format} holds sides up to {longest} pixels. Crop or resize first.")
    stored = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if channels == 3 else pixels
    _, data = cv2.imencode(f".{format}", stored, (option, quality))
    result = cv2.imdecode(data, cv2.IMREAD_COLOR_RGB if channels == 3 else cv2.IMREAD_GRAYSCALE)
    assert result is not None
    return with_channels(result)


def down_and_up(pixels: Array, size: tuple[int, int], down: str, up: str) -> Array:
    height, width = pixels.shape[:2]
    if down == "area":
        small = in_fours(
            pixels, lambda part, _, dst: cv2.resize(part, size[::-1], interpolation=cv2.INTER_AREA)
        )
    else:
        small = resize(pixels, size, down)
    if up != "nearest":
        return resize(small, (height, width), up)
    # Widening the few rows and then copying them whole is faster than picking every pixel.
    rows = np.arange(1, 2 * height, 2) * size[0] // (2 * height)
    return resize(small, (size[0], width), up).take(rows, axis=0)


@on_rgb
def magnify_channels(pixels: Array, factors: tuple[float, ...]) -> Array:
    """Scale each channel about the image's center by its own factor."""
    height, width = pixels.shape[:2]
    check_affine_sides(height, width)
    planes = list(cv2.split(pixels))
    for index, factor in enumerate(factors):
        if factor != 1:
            back = (1 - factor) / 2
            matrix = np.array([[factor, 0, back * (width - 1)], [0, factor, back * (height - 1)]])
            planes[index] = cv2.warpAffine(
                planes[index], matrix, (width, height), borderMode=cv2.BORDER_REPLICATE
            )
    return cv2.merge(planes)
