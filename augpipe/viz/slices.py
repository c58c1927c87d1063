"""A volume as three slices at right angles, each of which is drawn as a still image."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from augpipe.core.buffers import Array
from augpipe.core.levels import Levels
from augpipe.core.spec import Field
from augpipe.render.raster import Raster
from augpipe.targets.track import Sketch
from augpipe.viz.probe import Sample, unit_colors

_FLOAT32 = np.dtype(np.float32)


class Section(NamedTuple):
    size: tuple[int, int]
    fields: list[tuple[Field, Sketch]]


def sections(sample: Sample, fields: Sequence[tuple[Field, Sketch]]) -> list[Section]:
    """The slices across axes 0, 1 and 2, through the labels. Empty if there is no volume."""
    if not any(sketch.image and sketch.image.style.voxels for _, sketch in fields):
        return []
    center = _center([sketch for _, sketch in fields], sample.extent)
    cuts = [_cut(sketch, center, sample) for _, sketch in fields]
    depth, height, width = sample.extent
    return [
        Section(size, [(field, cut[axis]) for (field, _), cut in zip(fields, cuts, strict=True)])
        for axis, size in enumerate([(height, width), (depth, width), (depth, height)])
    ]


def _center(sketches: Sequence[Sketch], extent: Sequence[int]) -> Array:
    """Where to slice, as fractions of the sides: in the mask, at a keypoint, or at the center."""
    for mask in (sketch.regions for sketch in sketches if sketch.regions is not None):
        ids = mask.render()
        labeled = (np.nan_to_num(ids) != 0).any(axis=-1) & (ids != mask.fill(ids.shape[-1])).any(-1)
        if labeled.any():
            place, sides = [], labeled.shape
            for _ in sides:
                counts = labeled.reshape(len(labeled), -1).sum(axis=1).cumsum()
                place.append(np.searchsorted(counts, counts[-1] / 2))
                labeled = labeled[place[-1]]
            return np.add(place, 0.5) / sides
    for sketch in sketches:
        if sketch.dots is not None and sketch.depths is not None and sketch.dots[1].any():
            (xy, shown), z = sketch.dots, sketch.depths
            return np.divide([z[shown][0], *xy[shown][0, ::-1]], extent)
    return np.full(3, 0.5)


def _cut(sketch: Sketch, center: Array, sample: Sample) -> list[Sketch]:
    """One field in each of the three slices."""
    if sketch.image is not None:
        return [Sketch(image=each) for each in _shown(_planes(sketch.image, center), sample)]
    if sketch.regions is not None:
        return [Sketch(regions=each) for each in _planes(sketch.regions, center)]
    if sketch.dots is not None and sketch.depths is not None:
        # A landmark hardly ever lies in a slice, so each is projected onto all three.
        (xy, shown), z = sketch.dots, sketch.depths
        views = xy, np.column_stack([xy[:, 0], z]), np.column_stack([xy[:, 1], z])
        return [Sketch(dots=(view, shown)) for view in views]
    if sketch.frames:
        sketch = sketch.frames[_index(center[0], len(sketch.frames))]
    return [sketch, Sketch(tags=sketch.tags), Sketch(tags=sketch.tags)]


def _index(fraction: float, side: int) -> int:
    return min(max(int(fraction * side), 0), side - 1)


def _planes(raster: Raster, center: Array) -> list[Raster]:
    pixels = raster.render()
    planes = (np.moveaxis(pixels, a, 0)[_index(center[a], pixels.shape[a])] for a in range(3))
    return [Raster(raster.style, plane, raster.levels) for plane in planes]


def _shown(planes: list[Raster], sample: Sample) -> list[Raster]:
    """Scale the slices to one common range. Of several modalities, only the first is shown."""
    style, levels, channels = planes[0].style, planes[0].levels, planes[0].pixels.shape[-1]
    if not style.colors:
        return planes
    row = np.concatenate([plane.render().reshape(1, -1, channels) for plane in planes], axis=1)
    values = unit_colors(Raster(style, row, levels), sample)
    values = values if channels == 3 or (channels == 4 and style.alpha) else values[..., :1]
    known = values[np.isfinite(values)]
    # A scanner's raw values use little of their dtype's range, or lie far outside 0..1.
    wide = levels.is_full and levels.dtype.kind != "f" and not levels.is_bytes
    if known.size and (wide or known.min() < -0.5 or known.max() > 1.5):
        low, high = np.percentile(known, [0.5, 99.5])
        low, high = (low, high) if low < high else (known.min(), known.max())
        values = ((values - low) / (high - low or 1)).clip(0, 1).astype(_FLOAT32)
    sizes = [plane.pixels.shape[:2] for plane in planes]
    parts = np.split(values[0], np.cumsum([height * width for height, width in sizes[:2]]))
    return [
        Raster(style, part.reshape(*size, -1), Levels.full(_FLOAT32))
        for part, size in zip(parts, sizes, strict=True)
    ]
