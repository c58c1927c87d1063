"""One sample as pictures, with its masks, boxes and keypoints drawn on."""

import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias

import numpy as np
import PIL.Image
import PIL.ImageDraw
import PIL.ImageFont
from PIL.Image import Resampling

from augpipe.core import targets as tg
from augpipe.core.boxes import PADDING, Outlines
from augpipe.core.points import Points
from augpipe.core.raster import Raster
from augpipe.core.sample import Sample
from augpipe.kernels.buffers import Array
from augpipe.viz.probe import peek, stretched, unit_colours

ClassNames: TypeAlias = Sequence[str] | Mapping[int, str] | None

# fmt: off
_COLOURS = (
    (0, 200, 255), (255, 214, 10), (255, 92, 205), (80, 230, 100), (255, 140, 40), (175, 140, 255),
    (255, 95, 95), (60, 235, 205), (200, 240, 70), (110, 160, 255), (255, 180, 170),
)
# fmt: on
_PALETTE = np.array(_COLOURS, np.uint8)
_IGNORED = (128, 128, 128)
_LABEL_NAME = re.compile("label|class|name|categor", re.IGNORECASE)
_MOST_FRAMES = 3
_TAG = 13


@cache
def font(size: int = 12) -> Any:
    return PIL.ImageFont.load_default(size)


@dataclass(frozen=True)
class Painter:
    size: int
    """The longer side of a panel."""
    class_names: ClassNames = None

    def panels(self, sample: Sample, most_boxes: int | None = None) -> list[PIL.Image.Image]:
        """One for each image and heatmap; of a clip, for its first, middle and last frames."""
        rasters = [peek(raster) for raster in sample.rasters]
        scale = self.size / max(sample.size)
        size = (max(1, round(sample.width * scale)), max(1, round(sample.height * scale)))
        rows = {
            index: np.flatnonzero(part.kept())[:most_boxes]
            for index, part in enumerate(sample.parts)
            if isinstance(part, Outlines)
        }
        frames: Any = [...]
        if sample.depth:
            frames = np.unique(np.linspace(0, sample.depth - 1, _MOST_FRAMES).round().astype(int))
        panels = []
        for colours in list(_backgrounds(rasters, sample)):
            for frame in frames:
                # Small pictures keep their pixels visible.
                method = Resampling.NEAREST if scale >= 2 else Resampling.LANCZOS
                pixels = np.array(PIL.Image.fromarray(_rgb(colours[frame])).resize(size, method))
                for raster in rasters:
                    _tint(pixels, raster, frame, rows)
                panels.append(PIL.Image.fromarray(pixels))
                self._mark(panels[-1], sample, rows)
        return panels

    def name(self, label: Any) -> str:
        if isinstance(label, bytes):
            return label.decode(errors="replace")
        names = () if self.class_names is None else self.class_names
        known = names if isinstance(names, Mapping) else range(len(names))
        named = isinstance(label, int | np.integer) and int(label) in known
        return str(names[int(label)] if named else label)

    def _mark(self, panel: PIL.Image.Image, sample: Sample, rows: dict[int, Array]) -> None:
        pen = PIL.ImageDraw.Draw(panel)
        scale = np.divide(panel.size, sample.size[::-1])
        tags = []
        for index, kept in rows.items():
            labels = _labels(sample, index)
            corners = np.rint(sample.parts[index].corners() * np.tile(scale, 2))
            for row in kept:
                left, top, right, bottom = corners[row].tolist()
                colour = _colour(row if labels is None else labels[row])
                pen.rectangle(
                    (left, top, max(left, right - 1), max(top, bottom - 1)), None, colour, 2
                )
                if labels is not None:
                    tags.append((" ".join(self.name(labels[row]).split()), left, top, colour))
        _write_tags(pen, tags, panel.width)
        for field, part in zip(sample.spec.fields, sample.parts, strict=True):
            if isinstance(part, Points):
                xy, shown = keypoints(part)
                if field.owner is not None:
                    xy, shown = xy[rows[field.owner]], shown[rows[field.owner]]
                for number, (x, y) in zip(np.nonzero(shown)[-1], xy[shown] * scale, strict=True):
                    pen.ellipse((x - 4, y - 4, x + 3, y + 3), _colour(number + 3), "black")


def keypoints(points: Points) -> tuple[Array, Array]:
    """The places as `xy` pixels, and which of them are visible and in the picture."""
    values, format = points.result(), points.target.format
    xy = (values[..., 1::-1] if format.endswith("yx") else values[..., :2]).astype(np.float64)
    shown = (xy != PADDING).any(axis=-1) & (values[..., 2:] > 0).all(axis=-1)
    if format.startswith("rel_"):
        xy *= points.size[::-1]
    return xy, shown & ((xy > -1e-3) & (xy < np.add(points.size[::-1], 1e-3))).all(axis=-1)


def _backgrounds(rasters: Sequence[Raster], sample: Sample) -> Iterator[Array]:
    """0..1 values to draw on, with 1, 3 or 4 channels."""
    for raster in rasters:
        if raster.is_image:
            values = unit_colours(raster, sample)
            if values.shape[-1] != 4 or not getattr(raster.field.target, "alpha", False):
                values = values[..., : 3 if values.shape[-1] > 2 else 1]
            # Floats of an undeclared range, and 12 bits held in 16, would show as one flat tone.
            dim = raster.levels.dtype == np.uint16 and values.max() < 1 / 15
            yield stretched(values) if dim or values.min() < -0.5 or values.max() > 1.5 else values
        elif isinstance(raster.field.target, tg.Heatmap):
            yield stretched(raster.render().astype(np.float32).max(axis=-1, keepdims=True))
    if all(isinstance(raster.field.target, tg.Mask | tg.InstanceMasks) for raster in rasters):
        yield np.zeros((*sample.extent, 1), np.float32)


def _rgb(values: Array) -> Array:
    values = np.nan_to_num(values).clip(0, 1)
    if values.shape[-1] == 4:
        rows, columns = np.indices(values.shape[:2]) // max(1, max(values.shape[:2]) // 24)
        checks = np.where((rows + columns) % 2, 0.8, 1.0)[..., None]
        values = checks + (values[..., :3] - checks) * values[..., 3:]
    return np.broadcast_to(values * 255 + 0.5, (*values.shape[:2], 3)).astype(np.uint8, order="C")


def _tint(pixels: Array, raster: Raster, frame: Any, rows: dict[int, Array]) -> None:
    """Colour what a mask covers, strongly along its edges."""
    target = raster.field.target
    if not isinstance(target, tg.Mask | tg.InstanceMasks):
        return
    values = raster.render()
    ys, xs = (
        ((np.arange(new) + 0.5) * old / new).astype(int)
        for old, new in zip(values.shape[-3:-1], pixels.shape[:2], strict=True)
    )
    values = values[..., ys[:, None], xs, :]
    if raster.field.owner is not None:
        ids = np.zeros(pixels.shape[:2], np.int64)
        for row in rows[raster.field.owner]:
            ids[values[row, ..., 0] != 0] = row + 1
        ignored = np.zeros(ids.shape, bool)
    else:
        planes = np.nan_to_num(values[frame])
        ids = np.ceil(planes).astype(np.int64) @ np.arange(1, planes.shape[-1] + 1)
        fill = raster.fill(planes.shape[-1])
        ignored = (planes == fill).all(axis=-1) & fill.any()
    colours = np.where(ignored[..., None], _IGNORED, _PALETTE[(ids - 1) % len(_PALETTE)])
    around = np.pad(ids, 1, mode="edge")
    neighbours = around[:-2, 1:-1], around[2:, 1:-1], around[1:-1, :-2], around[1:-1, 2:]
    edge = np.not_equal(neighbours, ids).any(axis=0)
    strength = (np.where(edge, 0.9, 0.3) * (ids != 0))[..., None]
    pixels[...] = np.rint(pixels + (colours - pixels) * strength)


def _labels(sample: Sample, owner: int) -> Array | None:
    """The per-box field that is named like a label, or else the only one that could be."""
    found = {
        field.name.rpartition("[")[2]: part
        for field, part in zip(sample.spec.fields, sample.parts, strict=True)
        if field.owner == owner and isinstance(field.target, tg.PerBox) and part.ndim == 1
    }
    named = [part for name, part in found.items() if _LABEL_NAME.search(name)]
    possible = [part for part in found.values() if part.dtype.kind in "iuOSU"]
    return named[0] if named else possible[0] if len(possible) == 1 else None


def _colour(key: Any) -> tuple[int, int, int]:
    if isinstance(key, str | bytes):
        key = zlib.crc32(key.encode() if isinstance(key, str) else key)
    return _COLOURS[int(key) % len(_COLOURS)]


def _write_tags(pen: Any, tags: Sequence[tuple[str, float, float, Any]], room: int) -> None:
    """Each above its box, or else just inside it, wherever it hides no other."""
    taken: list[tuple[float, float, float]] = []
    for text, left, top, colour in tags:
        width = pen.textlength(text, font(11)) + 5
        x = max(0, min(left, room - width))
        near = [y for start, end, y in taken if start < x + width and x < end]
        places = [y for y in (top - _TAG, top, top + _TAG) if y >= 0]
        y = next((y for y in places if all(abs(y - other) >= _TAG for other in near)), places[0])
        taken.append((x, x + width, y))
        pen.rectangle((x, y, x + width, y + _TAG), colour)
        pen.text((x + 3, y), text, "black", font(11))
