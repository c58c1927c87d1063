"""Generated images of shapes, which the examples use until you give them your own data."""

import numpy as np
import PIL.Image
import PIL.ImageDraw

NAMES = ("circle", "square", "triangle")
OUTLINE = 255


def scene(rng, kinds):
    """An image with one shape of each of `kinds`, its mask, and the shapes' `xyxy` boxes.

    The mask is 0 for the background, `kind + 1` inside a shape and `OUTLINE` on its edge.
    """
    height, width = rng.integers(96, 160, 2).tolist()
    image = PIL.Image.fromarray(rng.integers(0, 90, (height, width, 3), np.uint8))
    mask = PIL.Image.new("L", image.size)
    boxes = []
    for kind in kinds:
        side = int(rng.integers(32, 48) if len(kinds) > 1 else rng.integers(60, 90))
        left, top = int(rng.integers(width - side)), int(rng.integers(height - side))
        box = (left, top, left + side - 1, top + side - 1)
        _draw(image, NAMES[kind], box, fill=tuple(rng.integers(120, 256, 3).tolist()))
        _draw(mask, NAMES[kind], box, fill=int(kind) + 1, outline=OUTLINE)
        boxes.append((left, top, left + side, top + side))
    return image, mask, np.float32(boxes).reshape(-1, 4)


def _draw(image, name, box, **colors):
    pen = PIL.ImageDraw.Draw(image)
    left, top, right, bottom = box
    if name == "circle":
        pen.ellipse(box, **colors)
    elif name == "square":
        pen.rectangle(box, **colors)
    else:
        pen.polygon([(left, bottom), ((left + right) // 2, top), (right, bottom)], **colors)
