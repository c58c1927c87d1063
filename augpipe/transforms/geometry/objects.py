"""Cropping to one object, and rasterizing polygons."""

from collections.abc import Sequence
from typing import Literal, cast

import numpy as np

from augpipe.core import matrix as mx
from augpipe.core import params
from augpipe.core.base_transform import Drawn
from augpipe.core.params import Border, Interpolation, Param, Rng, Size, Span
from augpipe.core.spec import Dim, Spec, lacking
from augpipe.core.steps import Warp
from augpipe.core.target import Event, PointKind
from augpipe.core.view import View
from augpipe.engine.dispatch import Selection
from augpipe.engine.transform import Transform, Writing
from augpipe.targets.objects.object_track import OwnerTrack

_FEWEST_JOINTS = 9
_HALF_MARGIN = 1.5 / 1.25
"""MMPose gives half a body a margin of 1.5, and a whole one 1.25."""


class CropToBox(Transform):
    """Crop around the first bounding box and resize, as top-down pose estimation does.

    The box is extended to the aspect ratio of `size`, and the image is resampled once. `scale`,
    `rotate` and `shift` make it random. A sample without a box uses the whole image as its box.

    Args:
        size: Output (height, width) in pixels, or one int for a square.
        scale: Factor by which the box is enlarged. A range to draw from, or a fixed number.
        rotate: Degrees counter-clockwise about the box's center. A range to draw from; a number x
            means (-x, x).
        shift: Shift of the center, as a fraction of the box's width and of its height. A range to
            draw from; a number x means (-x, x).
        distribution: The distribution within each range: "uniform", or a truncated "normal" that
            has the ends of the range at one standard deviation.
        half_body: Probability of cropping a person with at least 9 visible keypoints to
            `upper_body` (70% of the time) or to the other keypoints, as in MMPose.
        upper_body: Indices of the upper body's keypoints. For COCO that is `range(11)`.
        interpolation: "nearest", "linear", "cubic", "lanczos" or "area". Masks use "nearest".
        border: Padding mode: "constant", "reflect", "mirror", "replicate" or "wrap".
        antialias: Whether to average the pixels when shrinking, as Pillow does.
        p: Probability of applying the transform.

    Example: `CropToBox((128, 96), scale=(1.1, 1.4), rotate=30)`
    """

    size: Size = params.size()
    scale: Span = params.span(default=(1.25, 1.25), low=1e-3, high=1e3, kw_only=True)
    rotate: Span = params.span(default=0, around=0, kw_only=True)
    shift: Span = params.span(default=0, around=0, low=-1e3, high=1e3, kw_only=True)
    interpolation: Interpolation = params.choice(default="linear", kw_only=True)
    border: Border = params.choice(default="constant", kw_only=True)
    antialias: bool = params.flag(default=True, kw_only=True)
    distribution: Literal["uniform", "normal"] = params.choice(default="uniform", kw_only=True)
    half_body: float = params.probability(default=0)
    upper_body: Param[Sequence[float] | None, tuple[float, ...] | None] = params.per_channel(
        default=None, low=0, kw_only=True
    )

    def _validate(self) -> None:
        if self.half_body and not self.upper_body:
            raise ValueError("half_body needs upper_body, which for COCO's keypoints is range(11).")

    @property
    def uses_rng(self) -> bool:  # type: ignore[override]
        return self.half_body > 0

    @property
    def geometry_events(self) -> tuple[Event]:  # type: ignore[override]
        return (Event.MOVE if any(self.rotate) else Event.REFRAME,)

    def output_size(self, height: Dim, width: Dim) -> tuple[int, int]:
        return self.size

    def may_overhang(self, spec: Spec) -> bool:
        return True

    def draw(self, rng: Rng, view: View) -> Drawn:
        boxes, (height, width) = view.boxes, self.size
        left, top, right, bottom = boxes[0].tolist() if len(boxes) else mx.frame(view.size)
        if self.half_body and len(boxes) and rng.random() < self.half_body:
            left, top, right, bottom = self._half(rng, view) or (left, top, right, bottom)
        wide, tall = right - left, bottom - top
        zoom = min(width / wide, height / tall) / self._value(rng, self.scale)
        rotation = mx.rotation(self._value(rng, self.rotate))
        x = left + wide * (0.5 + self._value(rng, self.shift))
        y = top + tall * (0.5 + self._value(rng, self.shift))
        centered = mx.product(mx.scaling(zoom, zoom), mx.translation(-x, -y))
        matrix = mx.product(mx.translation(width / 2, height / 2), mx.product(rotation, centered))
        step = Warp(matrix, self.size, interpolation=self.interpolation, border=self.border)
        step.antialias = self.antialias
        return step

    def _value(self, rng: Rng, ends: tuple[float, float]) -> float:
        low, high = ends
        if self.distribution == "uniform" or low == high:
            return params.uniform(rng, ends)
        while abs(deviation := rng.normal()) > 1:
            pass
        return (low + high + deviation * (high - low)) / 2

    def _half(self, rng: Rng, view: View) -> mx.Rect | None:
        """A box around the first person's upper or lower keypoints, if enough are visible."""
        samples = cast(Selection, view)
        tracks = samples.batch.tracks
        track = next(each for each in tracks if isinstance(each.field.target, PointKind))
        dots, first = track.sketch(samples.row, view.size).dots, 0
        assert dots is not None
        if track.field.owner is not None:
            owner = cast(OwnerTrack, tracks[track.field.owner])
            first = int(owner.present(owner.span(samples.row)).argmax())
        xy, seen = dots[0][first].reshape(-1, 2), dots[1][first].ravel()
        if seen.sum() < _FEWEST_JOINTS:
            return None
        is_upper = np.isin(np.arange(len(seen)), self.upper_body or ())
        upper, lower = xy[seen & is_upper], xy[seen & ~is_upper]
        joints = upper if len(lower) < 3 or (len(upper) >= 2 and rng.random() < 0.7) else lower
        center, reach = joints.mean(axis=0), np.ptp(joints, axis=0).clip(min=1) * _HALF_MARGIN / 2
        left, top, right, bottom = np.concatenate([center - reach, center + reach]).tolist()
        return left, top, right, bottom

    def output_spec(self, spec: Spec) -> Spec:
        spec.require_boxes()
        if self.half_body and not any(isinstance(each.target, PointKind) for each in spec.fields):
            raise lacking("Keypoints")
        return super().output_spec(spec)


class Rasterize(Writing):
    """Convert `Polygons` to uint8 instance masks `[N,H,W]` of 0 and 1, at the image's size.

    A pixel is in a mask if its center is in the polygon, and an object without any pixel is
    dropped. Later transforms move the masks with the image. They are drawn once, at the end, so
    their edges stay sharp.

    Args:
        p: Probability of applying the transform.

    Example: `Rasterize()`
    """

    def output_spec(self, spec: Spec) -> Spec:
        painted = spec.changed(lambda field: field.target.after_rasterizing(field))
        if painted.fields == spec.fields:
            raise lacking("Polygons")
        if spec.frames:
            raise ValueError(
                "instance masks belong to a still image. Keep the polygons, which hold for every "
                "frame, or give the objects as an ap.Mask()."
            )
        return painted
