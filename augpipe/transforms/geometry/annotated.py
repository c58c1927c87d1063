"""Crops that look at the annotations."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from augpipe.core import params
from augpipe.core.base_transform import Drawn
from augpipe.core.params import Numbers, Rng, Size, Span
from augpipe.core.spec import Dim, Spec
from augpipe.core.steps import KeepCenters, Warp
from augpipe.core.view import View
from augpipe.engine.transform import Reframing
from augpipe.transforms.geometry.crop import check_fits, window
from augpipe.transforms.kernels.labeled import foreground, random_voxel, require_class_mask


class IoUCrop(Reframing):
    """Crop a random window that overlaps a bounding box by a minimum IoU, as SSD does.

    Boxes whose center is outside the window are dropped. At least one stays.

    Args:
        scale: Each side of the window, as a fraction of the image's. A range to draw from, or a
            fixed number.
        ratio: The lowest and the highest allowed width divided by height.
        thresholds: Minimum IoUs. One of them, or no crop at all, is chosen with equal probability.
        trials: Number of windows to try before another threshold is chosen.
        p: Probability of applying the transform.

    Example: `IoUCrop()`
    """

    scale: Span = params.span(default=(0.3, 1), low=0, high=1)
    ratio: Span = params.span(default=(0.5, 2), low=0)
    thresholds: Numbers = params.per_channel(default=(0, 0.1, 0.3, 0.5, 0.7, 0.9), low=0)
    trials: int = params.number(default=40, low=1, high=10_000, whole=True)

    def output_size(self, height: Dim, width: Dim) -> tuple[Dim, Dim]:
        return None, None

    def draw(self, rng: Rng, view: View) -> Drawn:
        boxes, full = view.boxes, np.array(view.size[::-1])
        centers, areas = (
            (boxes[:, :2] + boxes[:, 2:]) / 2,
            (boxes[:, 2:] - boxes[:, :2]).prod(axis=1),
        )
        while len(boxes):
            option = params.between(rng, 0, len(self.thresholds))
            if option == len(self.thresholds):
                break
            sides = np.maximum(rng.uniform(*self.scale, (self.trials, 1, 2)) * full, 1).astype(int)
            starts = (rng.random(sides.shape) * (full - sides + 1)).astype(int)
            starts -= starts % view.grid
            ends, ratios = starts + sides, sides[:, 0, 0] / sides[:, 0, 1]
            common = np.minimum(ends, boxes[:, 2:]) - np.maximum(starts, boxes[:, :2])
            overlap = common.clip(min=0).prod(axis=2)
            iou = overlap / (areas + sides.prod(axis=2) - overlap)
            inside = ((centers > starts) & (centers < ends)).all(axis=2)
            good = (inside & (iou >= self.thresholds[option])).any(axis=1)
            good &= (ratios >= self.ratio[0]) & (ratios <= self.ratio[1])
            if good.any():
                left, top, right, bottom = np.hstack([starts[:, 0], ends[:, 0]])[good][0].tolist()
                crop = window(top, left, (bottom - top, right - left))
                return KeepCenters((left, top, right, bottom)), crop
        return None

    def output_spec(self, spec: Spec) -> Spec:
        spec.require_boxes()
        return super().output_spec(spec)


class BoxCrop(Reframing):
    """Crop a random window that keeps bounding boxes whole.

    Args:
        size: (height, width) in pixels, or one int for a square. It needs `keep="one"`, and if that
            box is larger, the window lies inside it. With None, each edge of the window is at a
            random position between the boxes and the image's edge.
        keep: "all" boxes, or "one" box chosen at random.
        erosion: Fraction of each box's width and height that may still be cut off.
        margin: Without `size`: the largest distance of an edge from the boxes, as a multiple of
            their extent. None is no limit.
        p: Probability of applying the transform.

    Example: `BoxCrop(keep="one")`
    """

    size: Size = params.size(default=None)
    keep: Literal["all", "one"] = params.choice(default="all", kw_only=True)
    erosion: float = params.number(default=0, low=0, high=1, kw_only=True)
    margin: float | None = params.number(default=None, low=0, kw_only=True)

    def _validate(self) -> None:
        if self.size and (self.keep == "all" or self.margin is not None):
            raise ValueError(
                'a fixed size cannot hold all boxes or a margin. Pass keep="one", or leave size '
                "out and put Resize after this crop."
            )

    def output_size(self, height: Dim, width: Dim) -> tuple[Dim, Dim]:
        if not self.size:
            return None, None
        check_fits(self.size, height, width)
        return self.size

    def draw(self, rng: Rng, view: View) -> Drawn:
        self.output_size(*view.size)
        boxes = view.boxes
        if not len(boxes):
            return _around(rng, view, (0, 0, view.width, view.height), self.size or view.size)
        if self.keep == "one":
            boxes = boxes[params.between(rng, 0, len(boxes) - 1)][None]
        cut = np.tile((boxes[:, 2:] - boxes[:, :2]) * self.erosion / 2, 2) * (1, 1, -1, -1)
        cores = boxes + cut
        left, top = (math.floor(low + 1e-6) for low in cores[:, :2].min(axis=0))
        right, bottom = (math.ceil(high - 1e-6) for high in cores[:, 2:].max(axis=0))
        right, bottom = max(right, left + 1), max(bottom, top + 1)
        if self.size:
            return _around(rng, view, (left, top, right, bottom), self.size)
        top, bottom = self._widened(rng, top, bottom, view.height)
        left, right = self._widened(rng, left, right, view.width)
        top, left = top - top % view.grid, left - left % view.grid
        return window(top, left, (bottom - top, right - left))

    def _widened(self, rng: Rng, start: int, end: int, side: int) -> tuple[int, int]:
        reach = side if self.margin is None else int(self.margin * (end - start))
        first = params.between(rng, max(0, start - reach), start)
        return first, params.between(rng, end, min(side, end + reach))

    def output_spec(self, spec: Spec) -> Spec:
        spec.require_boxes()
        return super().output_spec(spec)


class MaskCrop(Reframing):
    """Crop a window around a random foreground pixel of the mask, or anywhere if there is none.

    Args:
        size: (height, width) in pixels, or one int for a square.
        ignore: Mask values that are background. The mask's `fill` always is.
        per_class: Whether to draw a class first and then one of its pixels, so that a small class
            is chosen as often as a large one.
        p: Probability of applying the transform.

    Example: `MaskCrop(24, ignore=(0, 255))`
    """

    size: Size = params.size()
    ignore: Numbers = params.per_channel(default=(0,), kw_only=True)
    per_class: bool = params.flag(default=False, kw_only=True)

    def output_size(self, height: Dim, width: Dim) -> tuple[int, int]:
        check_fits(self.size, height, width)
        return self.size

    def draw(self, rng: Rng, view: View) -> Drawn:
        self.output_size(*view.size)
        if (pixel := self._pixel(rng, view)) is None:
            return _around(rng, view, (0, 0, view.width, view.height), self.size)
        y, x = map(int, pixel[-2:])
        return _around(rng, view, (x, y, x + 1, y + 1), self.size)

    def _pixel(self, rng: Rng, view: View) -> Sequence[int | np.intp] | None:
        mask, ignore = view.mask, view.background_values(self.ignore)
        assert mask is not None
        if self.per_class:
            frames = mask if mask.ndim == 4 else mask[None]
            return random_voxel(frames, ignore, params.new_seed(rng), per_class=True)
        if not len(places := np.flatnonzero(foreground(mask, ignore))):
            return None
        return np.unravel_index(places[params.between(rng, 0, len(places) - 1)], mask.shape)[:-1]

    def output_spec(self, spec: Spec) -> Spec:
        spec.require_mask()
        if self.per_class:
            require_class_mask(spec)
        return super().output_spec(spec)


def _around(rng: Rng, view: View, rect: Sequence[int], size: tuple[int, int]) -> Warp:
    """A random window around `rect`. Along an axis where `rect` is larger, it lies inside it."""

    def start(low: int, high: int, length: int, side: int) -> int:
        first, last = sorted((high - length, low))
        first, last, grid = max(first, 0), min(last, side - length), view.grid
        return grid * params.between(rng, min(-(-first // grid), last // grid), last // grid)

    left, top, right, bottom = rect
    return window(
        start(top, bottom, size[0], view.height), start(left, right, size[1], view.width), size
    )
