"""Running the transforms' draws, and handing each step to the fields that it applies to."""

import copy
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, TypeVar, cast

import numpy as np

from augpipe.core import columns
from augpipe.core.base_transform import Among, BaseTransform, Where
from augpipe.core.buffers import Array
from augpipe.core.columns import Columns, Rows
from augpipe.core.effects import effects_of
from augpipe.core.errors import located
from augpipe.core.limits import check_growth
from augpipe.core.params import Rng
from augpipe.core.spec import Path, Spec
from augpipe.core.steps import (
    ColorMatrix,
    Displace,
    Erase,
    Function,
    KeepCenters,
    Kernel,
    Measured,
    Pointwise,
    Step,
    Warp,
)
from augpipe.core.target import MaskKind, PointKind
from augpipe.core.view import View
from augpipe.engine import validation
from augpipe.engine.batch import Batch, Entry
from augpipe.targets.pixels.scaled import scaled_extent
from augpipe.targets.track import Extent, RasterTrack, Track

Drew = TypeVar("Drew", bound=Step)
_STILL = (Pointwise, Kernel, Function, Erase)
"""The steps that move no pixel."""


class Selection(View):
    """Some samples of a batch, as a transform sees them while it draws.

    A transform that can draw columns does so once for all of them. Any other gets a selection of
    one sample at a time. This depends on the transform alone, so the random values do too.
    """

    _still: BaseTransform | None = None
    """The user's transform with `geometric = False` that drew the transforms now running."""
    _unplanned = False
    """Whether the transforms now running were drawn by a user's, and so were not planned."""

    def __init__(self, batch: Batch, rows: Rows, only: tuple[Path, ...] | None = None) -> None:
        self.batch, self.rows = batch, rows
        self.row: int = rows  # type: ignore[assignment]
        """`rows` as an int, for code that runs only on a selection of one sample."""
        self.only = only
        """The paths of the images that steps are for, if they are not for the whole sample."""
        self.extent = extent = batch.extent_of(rows)
        self.size = extent[-2:]

    @property
    def depth(self) -> int | None:  # type: ignore[override]
        return self.extent[0] if len(self.extent) == 3 else None

    @property
    def grid(self) -> int:  # type: ignore[override]
        return self.batch.spec.grid

    @property
    def spec(self) -> Spec:
        return self.batch.spec

    @property
    def images(self) -> list[RasterTrack]:
        return _named(self.batch.images, self.only)

    @property
    def channels(self) -> int:
        return self.images[0].rasters.raster(self.row).colors if self.images else 1

    @property
    def boxes(self) -> Array:
        found = (track.boxes(self.row) for track in self.batch.tracks)
        return np.concatenate([np.empty((0, 4)), *(each for each in found if each is not None)])

    @property
    def keypoints(self) -> Array:
        tracks = (track for track in self.batch.tracks if isinstance(track.field.target, PointKind))
        dots = filter(None, (track.sketch(self.row, self.size).dots for track in tracks))
        return np.concatenate([np.empty((0, 2)), *(xy[seen][..., :2] for xy, seen in dots)])

    @property
    def image(self) -> Array | None:
        if not self.images:
            return None
        track = self.images[0]
        return track.at_image_size(track.rasters.raster(self.row).lend(), self.size)

    @property
    def mask(self) -> Array | None:
        track = self._mask_track()
        if track is None or (mask := track.mask(self.row)) is None:
            return None
        return track.at_image_size(mask, self.size)

    def background_values(self, ignore: Sequence[float]) -> tuple[float | tuple[float, ...], ...]:
        track = self._mask_track()
        fill = track.field.target_as(MaskKind).ignored_value if track else None
        return tuple(ignore) if fill is None or fill in ignore else (*ignore, fill)

    def _mask_track(self) -> Track | None:
        tracks = (track for track in self.batch.tracks if isinstance(track.field.target, MaskKind))
        return min(tracks, key=lambda track: track.field.owner is not None, default=None)

    def run(self, transform: BaseTransform, rng: Rng) -> None:
        """Apply `transform` to each sample with its probability."""
        if transform.is_per_batch:
            self.run_alike(transform, rng)
        elif transform.p == 1:
            self._draw(transform, rng)
        elif not transform.p:
            return
        elif type(self.rows) is not int:
            self._on(rng.random(len(self.rows)) < transform.p, Selection._draw, transform, rng)  # type: ignore[arg-type]
        elif rng.random() < transform.p:
            self._draw(transform, rng)

    def run_alike(self, transform: BaseTransform, rng: Rng) -> None:
        """Apply `transform` to all the samples or to none, with the same random numbers."""
        if transform.p < 1 and (not transform.p or rng.random() >= transform.p):
            return
        if transform.acts_as and (
            transform.is_chain or transform.is_choice or transform.is_per_batch
        ):
            run = self.run if getattr(transform, "only_mixing", False) else self.run_alike
            for child in cast(Iterable[BaseTransform], transform.draw(rng, self)):
                run(child, rng)
            return
        state = rng.bit_generator.state
        for row in np.atleast_1d(self.rows).tolist():
            rng.bit_generator.state = state
            Selection(self.batch, row, self.only)._draw(transform, rng)
        self._refresh_size()

    def _on(
        self,
        chosen: Array,
        action: Callable[["Selection", BaseTransform, Rng], None],
        transform: BaseTransform,
        rng: Rng,
    ) -> None:
        rows = self.rows[chosen]  # type: ignore[index]
        if len(rows):
            rows = rows if len(rows) > 1 else rows.item()
            action(Selection(self.batch, rows, self.only), transform, rng)
            self._refresh_size()

    def _refresh_size(self) -> None:
        self.extent = self.batch.extent_of(self.rows)
        self.size = self.extent[-2:]

    def _draw(self, transform: BaseTransform, rng: Rng) -> None:
        rows: Any = self.rows
        alone = type(rows) is int
        if not (alone or (transform.draws_columns and transform.acts_as)):
            for row in rows.tolist():
                Selection(self.batch, row, self.only)._draw(transform, rng)
            self._refresh_size()
            return
        before = self.size
        try:
            drawn = transform.draw(rng if alone else Columns(rng, len(rows)), self)  # type: ignore[arg-type]
            if isinstance(drawn, Step):
                self._take(drawn, transform)
            elif drawn is not None:
                self._take_all(
                    (drawn,) if isinstance(drawn, BaseTransform) else drawn, transform, rng
                )
            if not transform.acts_as and not transform.sub_transforms():
                validation.check_size(transform, before, self.size)
        except ValueError as error:
            subject = self.images[0].field.name if self.only else self.spec.subject
            row = rows if alone else self._misfit(transform)
            where = subject, type(transform).__name__, row
            raise located(error, *where) from error.__cause__ or error

    def _misfit(self, transform: BaseTransform) -> int | None:
        """The first of several samples whose size `transform` refuses."""
        for row in self.rows.tolist():  # type: ignore[union-attr]
            try:
                transform.output_size(*self.batch.extent_of(row)[-2:])
            except ValueError:
                return row
        return None

    def _take_all(self, drawn: Iterable[object], transform: BaseTransform, rng: Rng) -> None:
        for item in drawn:
            if isinstance(item, Step):
                self._take(item, transform)
            elif isinstance(item, BaseTransform):
                if transform.acts_as or item in transform.sub_transforms():
                    self.run(item, rng)
                else:
                    self._run_unplanned(item, transform, rng)
            elif isinstance(item, Where):
                self._on(item.chosen, Selection.run, item.transform, rng)
            elif isinstance(item, Among):
                only = item.paths if len(item.paths) < len(self.batch.images) else None
                among = Selection(self.batch, self.rows, only)
                among._unplanned = self._unplanned
                among.run(item.transform, rng)
                self._refresh_size()
            else:
                raise TypeError(
                    f"{type(transform).__name__}.draw must give steps, such as ap.Warp or "
                    f"ap.Curve, or transforms. It gave {type(item).__name__}."
                )

    def _run_unplanned(self, drawn: BaseTransform, transform: BaseTransform, rng: Rng) -> None:
        # A container is not geometric itself, but the transforms that it runs may be.
        may_move = transform.geometric or bool(transform.sub_transforms())
        validation.check_drawn(drawn, may_move)
        outer = self._still, self._unplanned
        self._still, self._unplanned = self._still if may_move else transform, True
        self.run(drawn, rng)
        self._still, self._unplanned = outer

    def _take(self, step: Step, transform: BaseTransform) -> None:
        still = self._still if transform.geometric else transform
        if still is not None and not isinstance(step, _STILL):
            error = validation.unpromised_move(step if still is transform else transform)
            raise located(error, self.spec.subject, type(still).__name__)
        if not transform.acts_as:
            if isinstance(step, ColorMatrix):
                validation.check_channels(step, transform, self.channels)
            elif isinstance(step, Erase) and type(self.rows) is int:
                step = step.checked(self.extent)
        if self.only is not None:
            if not isinstance(step, _STILL):
                raise ValueError("it moves pixels, so it must apply to all fields alike.")
            step = copy.copy(step)
            step.only = self.only
        name, before = type(transform).__name__, self.extent
        self.push(step, name, self.batch.spec.grid)
        if self._unplanned or not transform.acts_as:
            self.allow(step, before)

    def allow(self, step: Step, extent: tuple[int, ...]) -> None:
        """Refuse an unplanned step if a field does not allow its effects at this `extent`."""
        for track in self.batch.tracks:
            if (field := track.as_given()).objections:
                try:
                    field.allow(effects_of(step, extent, field.objections))
                except ValueError as error:
                    raise located(error, field.name, step.origin) from None

    def push(self, step: Step, origin: str, grid: int = 1) -> None:
        """Apply `step`, with a shift moved to a multiple of `grid`."""
        batch, before = self.batch, self.extent
        rows = self.rows
        step.origin = origin
        if isinstance(step, Warp):
            step = validation.checked_warp(step, self.size)
            if grid > 1:
                step = validation.on_grid(step, grid)
            for track in batch.tracks:
                track.move(step, rows)
            if step.size is not self.size:
                self._resize(before[:-2] + step.size)
        elif isinstance(step, (Pointwise, Kernel, Function)):
            images = batch.images if step.only is None else _named(batch.images, step.only)
            if len(images) > 1 and isinstance(step, Measured):
                self._measure_first(step, images)
            elif isinstance(step, Function):
                self._run_user_code(step, images)
            else:
                for track in images:
                    track.rasters.push(step, rows)
        elif isinstance(step, Erase):
            self._erase(step)
        elif isinstance(step, Displace):
            if step.tiles is None and step.offsets.shape != (*self.size, 2):
                raise ValueError(f"offsets must be {(*self.size, 2)}, got {step.offsets.shape}.")
            validation.check_sampling(step)
            for track in batch.tracks:
                track.distort(step, self.row)
        elif isinstance(step, KeepCenters):
            for track in batch.tracks:
                track.keep_centers(step.rect, self.row)
        else:
            extent = step.extent_after(before)
            check_growth((*extent, 1), (*before, 1))
            for track in batch.tracks:
                track.reslice(step, self.row)
            self._resize(extent)
        if batch.logs is not None:
            for index, (row, own) in enumerate(self._each(step)):
                extents = columns.at(before, index), columns.at(self.extent, index)
                batch.logs[row].append(Entry(own, *extents))

    def _each(self, step: Drew) -> Iterable[tuple[int, Drew]]:
        """Each sample's row, and its own step."""
        rows = self.rows
        if isinstance(rows, int):
            return [(rows, step)]
        return zip(rows.tolist(), step.split_rows(len(rows)), strict=True)

    def _resize(self, extent: Extent) -> None:
        self.batch.resize(self.rows, extent)
        self.extent, self.size = extent, extent[-2:]

    def _erase(self, step: Erase) -> None:
        tracks: Sequence[Track] = (
            self.batch.tracks if step.only is None else _named(self.batch.images, step.only)
        )
        if step.occlude and step.depths is None and any(track.hides for track in tracks):
            for row, own in self._each(step):
                region = own.covered(self.batch.extent_of(row)[-2:])
                for track in tracks:
                    track.cover(region, row, step.masks)
        for track in tracks:
            track.erase(step, self.rows)

    def _measure_first(self, step: Measured, images: list[RasterTrack]) -> None:
        """Measure the first image, and apply the result to all images with as many channels."""
        for row, own in self._each(step):
            found: dict[int, Step] = {}
            for track in images:
                raster = track.rasters.raster(row)
                if (colors := raster.colors) not in found:
                    found[colors] = raster.measured(own)
                track.rasters.push(found[colors], row)

    def _run_user_code(self, step: Function, chosen: list[RasterTrack]) -> None:
        """Run a user's function immediately, because the new size is known only from its result."""
        if labels := self.spec.annotations:
            step = copy.copy(step)
            step.fn = partial(validation.unmoved, step.fn, labels[0].name)
        for track in chosen:
            track.rasters.push(step, self.rows)
        images = self.batch.images
        sizes = [image.rasters.raster(self.row).render().shape[-3:-1] for image in images]
        scales = [image.field.target.size_ratio for image in images]
        if sizes != [scaled_extent(self.size, scale) for scale in scales]:
            if len(set(sizes)) > 1 or set(scales) != {1} or self.spec.annotations:
                raise ValueError(
                    "the function changes the image's size, and the other targets cannot follow. "
                    "Subclass ap.Transform and return an ap.Warp."
                )
            self._resize(self.extent[:-2] + sizes[0])


def _named(images: list[RasterTrack], paths: tuple[Path, ...] | None) -> list[RasterTrack]:
    return images if paths is None else [track for track in images if track.field.path in paths]
