"""One sample as images, with its masks, outlines and keypoints drawn on."""

import re
import unicodedata
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from types import EllipsisType
from typing import NamedTuple, SupportsInt, TypeAlias

import numpy as np
import PIL.Image
import PIL.ImageDraw
import PIL.ImageFont
from PIL.Image import Resampling

from augpipe.core.buffers import Array
from augpipe.core.spec import Field
from augpipe.core.target import PointKind
from augpipe.geometry import rasterizing
from augpipe.render.raster import Raster
from augpipe.targets.track import Sketch
from augpipe.viz.probe import Sample, nearest, stretched, unit_colors
from augpipe.viz.slices import sections

ClassNames: TypeAlias = Sequence[str] | Mapping[int, str] | None
_Color: TypeAlias = tuple[int, int, int]
_Frame: TypeAlias = int | EllipsisType
_Fields: TypeAlias = Sequence[tuple[Field, Sketch]]

# fmt: off
_COLORS = (
    (0, 200, 255), (255, 214, 10), (255, 92, 205), (80, 230, 100), (255, 140, 40), (175, 140, 255),
    (255, 95, 95), (60, 235, 205), (200, 240, 70), (110, 160, 255), (255, 180, 170),
)
# fmt: on
_PALETTE = np.array(_COLORS, np.uint8)
_IGNORED = (128, 128, 128)
_LABEL_NAME = re.compile("label|class|name|categor", re.IGNORECASE)
_MOST_FRAMES = 3
_TAG = 13
_FAR = 10_000
_FIRST, _SECOND, _UNPAIRED = (0, 170, 255), (255, 120, 0), (255, 255, 255)
PAIRS_LEGEND = "flip_pairs: (blue dot, orange square)"


class _Outline(NamedTuple):
    polygon: Array
    color: _Color
    label: object


@cache
def font(size: int = 12) -> PIL.ImageFont.FreeTypeFont | PIL.ImageFont.ImageFont:
    return PIL.ImageFont.load_default(size)


def lettered(text: str) -> str:
    """Strip accents and escape other non-ASCII letters, because the font lacks them."""
    plain = "".join(c for c in unicodedata.normalize("NFD", text) if not unicodedata.combining(c))
    return plain.encode("ascii", "backslashreplace").decode().replace(r"\xb0", "°")


@dataclass(frozen=True)
class Painter:
    size: int
    """The longer side of a panel."""
    class_names: ClassNames = None

    def panels(self, sample: Sample, most_boxes: int | None = None) -> list[PIL.Image.Image]:
        """A panel for each image and heatmap.

        A video gives its first, middle and last frames, and a volume gives three slices.
        """
        fields = list(zip(sample.spec.fields, sample.sketches(), strict=True))
        rows = {
            index: np.flatnonzero(present)[:most_boxes]
            for index, present in sample.objects(final=True).items()
        }
        if cuts := sections(sample, fields):
            scale = self.size / max(sample.extent)
            drawn = (self._paint(sample, cut.fields, cut.size, scale, [...], rows) for cut in cuts)
            return [panel for three in zip(*drawn, strict=True) for panel in three]
        frames: Sequence[_Frame] = [...]
        if len(sample.extent) == 3:
            frames = np.unique(
                np.linspace(0, sample.extent[0] - 1, _MOST_FRAMES).round().astype(int)
            ).tolist()
        return self._paint(sample, fields, sample.size, self.size / max(sample.size), frames, rows)

    def _paint(
        self,
        sample: Sample,
        fields: _Fields,
        sides: tuple[int, int],
        scale: float,
        frames: Sequence[_Frame],
        rows: dict[int, Array],
    ) -> list[PIL.Image.Image]:
        height, width = sides
        size = (max(1, round(width * scale)), max(1, round(height * scale)))
        panels, scales = [], np.divide(size, (width, height))
        for colors in list(_backgrounds([sketch for _, sketch in fields], sample)):
            for frame in frames:
                shown = [
                    (f, s.frames[frame] if s.frames and frame is not ... else s) for f, s in fields
                ]
                # Small images keep their pixels visible.
                coarse = size[0] >= 2 * colors.shape[-2]
                method = Resampling.NEAREST if coarse else Resampling.LANCZOS
                pixels = np.array(PIL.Image.fromarray(_rgb(colors[frame])).resize(size, method))
                for index, (field, sketch) in enumerate(shown):
                    own = None if field.owner is None else rows[field.owner]
                    if sketch.regions is not None:
                        _tint_regions(pixels, sketch.regions, frame, own)
                    if sketch.solid:
                        _tint_shapes(pixels, _outlines(shown, index, rows, scales))
                panels.append(PIL.Image.fromarray(pixels))
                self._mark(panels[-1], shown, scales, rows)
        return panels

    def name(self, label: object) -> str:
        """A class's name, or its number if the font lacks the name's letters."""
        if isinstance(label, bytes):
            label = label.decode(errors="replace")
        names = () if self.class_names is None else self.class_names
        known = names if isinstance(names, Mapping) else range(len(names))
        if not isinstance(label, int | np.integer) or int(label) not in known:
            return lettered(str(label))
        name = lettered(str(names[int(label)]))
        return str(label) if "\\u" in name.lower() else name

    def _mark(
        self, panel: PIL.Image.Image, fields: _Fields, scale: Array, rows: dict[int, Array]
    ) -> None:
        pen, tags = PIL.ImageDraw.Draw(panel), []
        for index, (field, sketch) in enumerate(fields):
            for polygon, color, label in _outlines(fields, index, rows, scale):
                if not sketch.solid:
                    _draw_outline(pen, np.rint(polygon), color)
                if label is not None and field.owner in (None, index):
                    text = " ".join(self.name(label).split())
                    tags.append((text, *_anchor(polygon, panel.size), color))
        _write_tags(pen, tags, panel.width)
        for field, sketch in fields:
            if sketch.dots is not None:
                xy, shown = sketch.dots
                if field.owner is not None:
                    xy, shown = xy[rows[field.owner]], shown[rows[field.owner]]
                for number, (x, y) in zip(np.nonzero(shown)[-1], xy[shown] * scale, strict=True):
                    _draw_keypoint(
                        pen, (x - 4, y - 4, x + 3, y + 3), int(number), flip_pairs(field)
                    )


def flip_pairs(field: Field) -> Sequence[Sequence[int]]:
    return field.target.mirror_pairs if isinstance(field.target, PointKind) else ()


def _draw_keypoint(
    pen: PIL.ImageDraw.ImageDraw, box: Sequence[float], row: int, pairs: Sequence[Sequence[int]]
) -> None:
    """Left and right differ in color and in shape. Without pairs, each row has a color."""
    if any(row == second for _, second in pairs):
        pen.rectangle(box, _SECOND, "black")
    elif any(row == first for first, _ in pairs):
        pen.ellipse(box, _FIRST, "black")
    else:
        pen.ellipse(box, _UNPAIRED if pairs else _color(row + 3), "black")


def _outlines(fields: _Fields, index: int, rows: dict[int, Array], scale: Array) -> list[_Outline]:
    """The outlines of one field's remaining objects, in the panel's pixels."""
    field, sketch = fields[index]
    if sketch.outlines is None:
        return []
    owner = index if field.owner is None else field.owner
    labels = _labels(fields, owner)
    return [
        _Outline(
            sketch.outlines[row] * scale,
            _color(row if labels is None else labels[row]),
            None if labels is None else labels[row],
        )
        for row in rows.get(owner, range(len(sketch.outlines)))
        if np.isfinite(sketch.outlines[row]).all()
    ]


def _draw_outline(pen: PIL.ImageDraw.ImageDraw, polygon: Array, color: _Color) -> None:
    # A strong perspective can move a corner so far that Pillow's integers overflow.
    polygon = polygon.clip(-_FAR, _FAR)
    (left, top), (right, bottom) = polygon.min(axis=0).tolist(), polygon.max(axis=0).tolist()
    if set(map(tuple, polygon.tolist())) == {(x, y) for x in (left, right) for y in (top, bottom)}:
        pen.rectangle((left, top, max(left, right - 1), max(top, bottom - 1)), None, color, 2)
    else:
        pen.line([*map(tuple, polygon.tolist()), tuple(polygon[0])], color, 2, "curve")


def _anchor(polygon: Array, size: tuple[int, int]) -> tuple[float, float]:
    """The position of a class name: the highest corner, or the leftmost of several."""
    corners = np.rint(polygon).clip(0, size).tolist()
    x, y = min(corners, key=lambda corner: corner[::-1])
    return x, y


def _backgrounds(sketches: Sequence[Sketch], sample: Sample) -> Iterator[Array]:
    """0..1 values to draw on, with 1, 3 or 4 channels."""
    rasters = [sketch.image for sketch in sketches if sketch.image is not None]
    for raster in rasters:
        if raster.style.colors:
            values = unit_colors(raster, sample)
            if values.shape[-1] != 4 or not raster.style.alpha:
                values = values[..., : 3 if values.shape[-1] > 2 else 1]
            # Floats of an undeclared range, and 12 bits held in 16, would show as one flat tone.
            dim = raster.levels.dtype == np.uint16 and values.max() < 1 / 15
            yield stretched(values) if dim or values.min() < -0.5 or values.max() > 1.5 else values
        else:
            yield stretched(raster.render().astype(np.float32).max(axis=-1, keepdims=True))
    if not rasters:
        yield np.zeros((*sample.extent, 1), np.float32)


def _rgb(values: Array) -> Array:
    values = np.nan_to_num(values).clip(0, 1)
    if values.shape[-1] == 4:
        rows, columns = np.indices(values.shape[:2]) // max(1, max(values.shape[:2]) // 24)
        checks = np.where((rows + columns) % 2, 0.8, 1.0)[..., None]
        values = checks + (values[..., :3] - checks) * values[..., 3:]
    return np.broadcast_to(values * 255 + 0.5, (*values.shape[:2], 3)).astype(np.uint8, order="C")


def _tint_shapes(pixels: Array, outlines: Sequence[_Outline]) -> None:
    ids = np.zeros(pixels.shape[:2], np.int64)
    for number, outline in enumerate(outlines, 1):
        ids[rasterizing.union(outline.polygon[None], pixels.shape[:2])] = number
    _tint(pixels, ids, np.array([_IGNORED, *(outline.color for outline in outlines)])[ids])


def _tint_regions(pixels: Array, raster: Raster, frame: _Frame, rows: Array | None) -> None:
    """Tint the regions of a mask. For instance masks, `rows` lists the objects to draw."""
    values = nearest(raster.render(), pixels.shape[:2])
    if rows is not None:
        ids = np.zeros(pixels.shape[:2], np.int64)
        for row in rows:
            ids[values[row, ..., 0] != 0] = row + 1
        ignored = np.zeros(ids.shape, bool)
    else:
        planes = np.nan_to_num(values[frame])
        ids = np.ceil(planes).astype(np.int64) @ np.arange(1, planes.shape[-1] + 1)
        fill = raster.fill(planes.shape[-1])
        ignored = (planes == fill).all(axis=-1) & fill.any()
    _tint(pixels, ids, np.where(ignored[..., None], _IGNORED, _PALETTE[(ids - 1) % len(_PALETTE)]))


def _tint(pixels: Array, ids: Array, colors: Array) -> None:
    """Blend `colors` in where `ids` is not 0, and more strongly along the edges of regions."""
    around = np.pad(ids, 1, mode="edge")
    neighbors = around[:-2, 1:-1], around[2:, 1:-1], around[1:-1, :-2], around[1:-1, 2:]
    edge = np.not_equal(neighbors, ids).any(axis=0)
    strength = (np.where(edge, 0.9, 0.3) * (ids != 0))[..., None]
    pixels[...] = np.rint(pixels + (colors - pixels) * strength)


def _labels(fields: _Fields, owner: int) -> Array | None:
    """The per-box field that is named like a label, or else the only one that could be."""
    found = {
        field.name.rpartition("[")[2]: sketch.tags
        for field, sketch in fields
        if field.owner == owner and sketch.tags is not None
    }
    named = [part for name, part in found.items() if _LABEL_NAME.search(name)]
    possible = [part for part in found.values() if part.dtype.kind in "iuOSU"]
    return named[0] if named else possible[0] if len(possible) == 1 else None


def _color(key: SupportsInt | str | bytes) -> _Color:
    if isinstance(key, str | bytes):
        key = zlib.crc32(key.encode() if isinstance(key, str) else key)
    return _COLORS[int(key) % len(_COLORS)]


def _write_tags(
    pen: PIL.ImageDraw.ImageDraw, tags: Sequence[tuple[str, float, float, _Color]], room: int
) -> None:
    """Write each class name above its box, or inside the box if it would hide another name."""
    taken: list[tuple[float, float, float]] = []
    for text, left, top, color in tags:
        width = pen.textlength(text, font(11)) + 5
        x = max(0, min(left, room - width))
        near = [y for start, end, y in taken if start < x + width and x < end]
        places = [y for y in (top - _TAG, top, top + _TAG) if y >= 0]
        y = next((y for y in places if all(abs(y - other) >= _TAG for other in near)), places[0])
        taken.append((x, x + width, y))
        pen.rectangle((x, y, x + width, y + _TAG), color)
        pen.text((x + 3, y), text, "black", font(11))
