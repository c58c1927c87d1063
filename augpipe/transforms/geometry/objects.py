"""Transforms about single objects: cutting one out, and painting their outlines."""

from augpipe.core import matrix as mx
from augpipe.core import params
from augpipe.core.base_transform import Drawn
from augpipe.core.params import Border, Interpolation, Rng, Size, Span
from augpipe.core.spec import Dim, Spec, lacking
from augpipe.core.steps import Warp
from augpipe.core.target import Event
from augpipe.core.view import View
from augpipe.engine.transform import Transform, Writing


class CropToBox(Transform):
    """Cut out the first box and resize it to `size`, in one resample: the crop of top-down pose.

    The box is enlarged by the factor `scale`, and widened or heightened to the aspect ratio of
    `size`. `shift` moves its centre by shares of its width and height, and `rotate` turns the
    picture about that centre, counter-clockwise in degrees. What lies outside the picture is fill.
    A sample without a box takes the whole picture for one.

    Example: `CropToBox((128, 96), scale=(1.1, 1.4), rotate=30)`
    """

    size: Size = params.size()
    scale: Span = params.span(default=(1.25, 1.25), low=1e-3, high=1e3, kw_only=True)
    rotate: Span = params.span(default=0, around=0, kw_only=True)
    shift: Span = params.span(default=0, around=0, low=-1e3, high=1e3, kw_only=True)
    interpolation: Interpolation = params.choice(default="linear", kw_only=True)
    border: Border = params.choice(default="constant", kw_only=True)

    uses_rng = False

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
        wide, tall = right - left, bottom - top
        zoom = min(width / wide, height / tall) / params.uniform(rng, self.scale)
        turn = mx.rotation(params.uniform(rng, self.rotate))
        x = left + wide * (0.5 + params.uniform(rng, self.shift))
        y = top + tall * (0.5 + params.uniform(rng, self.shift))
        centred = mx.product(mx.scaling(zoom, zoom), mx.translation(-x, -y))
        matrix = mx.product(mx.translation(width / 2, height / 2), mx.product(turn, centred))
        return Warp(matrix, self.size, interpolation=self.interpolation, border=self.border)

    def output_spec(self, spec: Spec) -> Spec:
        spec.require_boxes()
        return super().output_spec(spec)


class Rasterize(Writing):
    """Give `Polygons` as uint8 instance masks `[N,H,W]` of 0 and 1, at the size of the picture.

    A pixel is in a mask if its centre is in the polygon, and a row is gone if its polygon holds no
    pixel. Transforms that come later move the masks with the picture. They are painted once, at
    the end, so their edges stay sharp.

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
