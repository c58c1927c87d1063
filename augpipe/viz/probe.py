"""Inspecting samples inside a running pipeline, without changing its random values."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, cast

import numpy as np

from augpipe.core.base_transform import Drawn
from augpipe.core.buffers import Array
from augpipe.core.params import Rng
from augpipe.core.spec import Field, Spec
from augpipe.core.steps import Convert
from augpipe.core.target import ImageKind, ObjectKind, ShapeKind
from augpipe.core.view import View
from augpipe.engine.batch import Entry
from augpipe.engine.dispatch import Selection
from augpipe.engine.transform import Container, Transform
from augpipe.render.raster import Raster
from augpipe.targets.track import Outlet, RasterTrack, Sketch, Track
from augpipe.transforms.containers import Compose
from augpipe.viz import slides


class Sample:
    """One sample, as it is at some place in a pipeline."""

    def __init__(self, view: Selection) -> None:
        self.view, self.row = view, cast(int, view.rows)
        self.spec, self.extent, self.size = view.spec, view.extent, view.size
        self.log: list[Entry] = view.batch.logs[self.row] if view.batch.logs else []

    def sketches(self, pixels: bool = True) -> list[Sketch]:
        """What to draw for each field, with slides downscaled. `pixels=False` reads no image."""
        return [
            self._sketch(track, row) if pixels or not isinstance(track, RasterTrack) else Sketch()
            for track, row in self._settled
        ]

    def _sketch(self, track: Track, row: int) -> Sketch:
        raster = track.rasters.raster(row) if isinstance(track, RasterTrack) else None
        if raster is None or not slides.is_slide(raster):
            return track.sketch(row, self.size)
        small = slides.overview(raster)
        return Sketch(image=small) if small.style.smooth else Sketch(regions=small)

    def rasters(self) -> list[Raster]:
        """The fields of pixels, images first."""
        tracks = [track for track in self.view.batch.tracks if isinstance(track, RasterTrack)]
        tracks.sort(key=lambda track: not isinstance(track.field.target, ImageKind))
        return [track.rasters.raster(self.row) for track in tracks]

    def render(self) -> None:
        """Apply the pending steps, except to a whole-slide image that is not yet cropped."""
        for raster in self.rasters():
            if not slides.is_slide(raster):
                raster.render()

    def objects(self, final: bool) -> dict[int, Array]:
        """A boolean array of the remaining boxes, for each field of boxes by its index."""
        return {
            index: track.present(track.objects(row)[0], final=final)
            for index, (track, row) in enumerate(self._settled)
            if isinstance(track.field.target, ObjectKind) and track.field.owner in (None, index)
        }

    def returned(self, written: Mapping[str, Field]) -> dict[int, Array]:
        """Like `objects`, for the output before `PadBoxes`. `written` has the output's fields."""
        found = self.objects(final=True)
        for index, rows in found.items():
            track, row = self._settled[index]
            field = dataclasses.replace(written[self.spec.fields[index].name], padded=False)
            alone = track.take([row], self.view.batch.extent)
            kept = alone.kept(Outlet(field, False, False, False), self.extent)
            found[index] = np.isin(np.arange(len(rows)), kept.objects)
        return found

    @cached_property
    def _settled(self) -> list[tuple[Any, int]]:
        """Each track and the sample's row in it, with boxes updated from masks and polygons.

        A pipeline refits and drops such boxes only at its end, so here it is done on copies.
        """
        tracks = self.view.batch.tracks
        owners = {
            track.field.owner
            for index, track in enumerate(tracks)
            if isinstance(track.field.target, ShapeKind) and track.field.owner != index
        }
        twins = {
            index: track.take([self.row], self.view.batch.extent)
            for index, track in enumerate(tracks)
            if index in owners
            or (isinstance(track.field.target, ShapeKind) and track.field.owner in owners)
        }
        for twin in twins.values():
            twin.link([twins.get(index, track) for index, track in enumerate(tracks)])
        for twin in twins.values():
            twin.settle()
        return [(twins[i], 0) if i in owners else (t, self.row) for i, t in enumerate(tracks)]


class _Probe(Container):
    look: Callable[[Sample], object]
    plan: Callable[[Spec], object] | None = None

    uses_rng = False

    def draw(self, rng: Rng, view: View) -> Drawn:
        batch = cast(Selection, view).batch
        batch.logs = batch.logs or [[] for _ in range(batch.count)]
        self.look(Sample(cast(Selection, view)))
        return None

    def output_spec(self, spec: Spec) -> Spec:
        if self.plan:
            self.plan(spec)
        return spec


def probe(
    look: Callable[[Sample], object], plan: Callable[[Spec], object] | None = None
) -> Transform:
    """A transform that passes each sample to `look`, and keeps a log of its steps from then on.

    `plan` is called with the spec at this place, which has the fields' output dtypes and shapes.
    """
    return _Probe(look=look, plan=plan)


class _Seen(Exception):
    """Ends a call before its output is made."""


def look_at(reader: Transform, sample: object, look: Callable[[Sample], object]) -> None:
    """Call `look` on the sample that `reader` opens. Only the pixels that it uses are read."""

    def stop(seen: Sample) -> None:
        look(seen)
        raise _Seen

    with suppress(_Seen):
        Compose([reader, probe(stop)])(sample)


def members(transform: Transform) -> tuple[Transform, ...]:
    """The transforms that a user listed in a container. A policy has none."""
    return getattr(transform, "transforms", ()) if isinstance(transform, Container) else ()


def changed(transform: Any, **parameters: object) -> Transform:
    return dataclasses.replace(transform, **parameters)


def unit_colors(image: Raster, sample: Sample) -> Array:
    """The image as floats with black at 0 and white at 1, and with `Normalize` undone."""
    pixels = image.render()  # Rendering may change the levels.
    values = image.levels.to_unit(pixels)
    if not image.levels.normalized:
        return values
    alpha = values.shape[-1] == 4 and image.style.alpha
    path = next(field.path for field in sample.spec.fields if field.name == image.style.name)
    for step, _, _ in sample.log:
        if isinstance(step, Convert) and step.mean and step.std and path in (step.only or [path]):
            colors = values[..., :3] if alpha and len(step.mean) < 4 else values
            colors[...] = colors * step.std + step.mean
            return values
    # The image was normalized by its own statistics, which are gone.
    return stretched(values)


def stretched(values: Array) -> Array:
    """With the lowest value at 0 and the highest at 1."""
    finite = values[np.isfinite(values)]
    return (values - finite.min()) / (np.ptp(finite) or 1) if finite.size else values


def nearest(values: Array, size: Sequence[int]) -> Array:
    """`[..., H, W, C]` at another height and width."""
    ys, xs = (
        ((np.arange(new) + 0.5) * old / new).astype(int)
        for old, new in zip(values.shape[-3:-1], size, strict=True)
    )
    return values[..., ys[:, None], xs, :]
