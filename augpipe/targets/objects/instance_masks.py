"""A mask for each object."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Self, cast

import numpy as np
from numpy.typing import ArrayLike

from augpipe.core import columns, params
from augpipe.core.buffers import Array, read_only
from augpipe.core.errors import located
from augpipe.core.matrix import scaling
from augpipe.core.spec import Field, Shape, Spec
from augpipe.core.steps import Step, Warp
from augpipe.core.target import Effect, Output, ShapeKind
from augpipe.render.raster import Raster
from augpipe.render.style import Style
from augpipe.targets.objects.base import UNLABELED_REPEATS, following
from augpipe.targets.objects.object_track import Index, ShapeTrack
from augpipe.targets.objects.padding import padded
from augpipe.targets.pixels.base import Pixels, PixelTrack, check_equal, owned
from augpipe.targets.pixels.scaled import ratio, read_scale, scaled_extent
from augpipe.targets.target import Place, central_ellipse
from augpipe.targets.track import Extent, Inlet, Kept, Mix, Outlet, Sketch, Track, Values, starts_of


class InstanceTrack(PixelTrack, ShapeTrack):
    hides = True

    def __init__(self, inlet: Inlet, values: Values, extent: Extent) -> None:
        target = inlet.field.target_as(InstanceMasks)
        self.scale, self.output_scale = ratio(target.scale), target.output_ratio
        sizes = [columns.at(extent, row) for row in range(len(values))]
        wanted = [scaled_extent(size, self.scale) for size in sizes]
        # A sample without objects may give masks of any size.
        rows = [v if len(v) else v.reshape(0, *own) for v, own in zip(values, wanted, strict=True)]
        super().__init__(inlet, rows, extent)
        for row, size in enumerate(sizes if self.scale != 1 else ()):
            if rows[row].shape[1:] != wanted[row]:
                problem = ValueError(
                    f"its size is {rows[row].shape[1:]}, but scale={target.scale} of the image's "
                    f"{size} is {wanted[row]}. Correct the scale, or resize the masks."
                )
                raise located(problem, self.field.name, row=row)
            self.rasters.raster(row).pending.append(_resize(1 / self.scale, size))
            self.extents = sizes[0] if len(set(sizes)) == 1 else sizes
        self.sources = [[masks] for masks in rows]
        """Each sample's input masks: its own stack, and one for each sample mixed into it."""

    def link(self, tracks: Sequence[Track]) -> None:
        if self._meet_owner(tracks) and self.owner.fits_to(self.field.name):
            for start, (masks,) in zip(self.owner.starts, self.sources, strict=False):
                which = np.flatnonzero(_filled(masks))
                self.owner.fit(start + which, extents_of(masks)[which] / float(self.scale))

    def cover(self, region: Array, row: int, through_masks: bool) -> None:
        """Remove `region` from the masks, and shrink their boxes to what is left."""
        if not through_masks:
            return self._drop_hidden(region, row)
        masks = self.rasters.raster(row).writable()[..., 0]
        before = np.count_nonzero(masks, axis=(1, 2))
        masks[:, region] = 0
        after = np.count_nonzero(masks, axis=(1, 2))
        cut = np.flatnonzero(after < before)
        if self.owner.measured_by == self.field.name:
            self.owner.shrink(row, cut, extents_of(masks[cut]), after[cut] / before[cut])
            self.owner.note_cover(region, row, cut)
            if not before.all():
                self.owner.obscure(region, row, np.flatnonzero(before == 0))

    def _drop_hidden(self, region: Array, row: int) -> None:
        """Drop the objects whose mask is fully covered, even if part of their box is not."""
        masks, clear = self.rasters.raster(row).peek().render()[..., 0], ~region
        stays = np.ones(self.owner.starts[-1], bool)
        for index, mask in enumerate(masks, self.owner.starts[row]):
            stays[index] = np.logical_and(mask, clear).any() or not mask.any()
        self.owner.keep_only(stays)

    def filled(self, row: int) -> Array:
        return _filled(self.rasters.raster(row).render()[..., 0])

    def union(self, row: int, which: Index) -> Array:
        return np.logical_or.reduce(self.rasters.raster(row).render()[which, ..., 0], axis=0)

    def take(self, rows: Sequence[int], extent: Extent) -> Self:
        twin = super().take(rows, extent)
        twin.sources = [self.sources[row] for row in rows]
        return twin

    def merge(self, other: Self, mix: Mix, extent: Extent) -> None:
        for index, row in enumerate(mix.rows.tolist()):
            self.sources[row] = self.sources[row] + other.sources[index]
            mine, new = self.rasters.raster(row), other.rasters.raster(index).render()
            own, (top, left) = mine.render(), mix.corners[index] if mix.corners else (0, 0)
            mine.pixels = both = np.zeros((len(own) + len(new), *own.shape[1:]), own.dtype)
            both[: len(own)] = own
            both[len(own) :, top : top + new.shape[1], left : left + new.shape[2]] = new

    def settle(self) -> None:
        """Render the masks of the remaining objects, and drop those whose mask is empty."""
        owner, self.rendered = self.owner, []
        stays, fits = owner.present(), owner.fits_to(self.field.name)
        for row, start in enumerate(owner.starts[:-1]):
            raster, which = self.rasters.raster(row), stays[owner.span(row)].nonzero()[0]
            assert isinstance(raster.pixels, np.ndarray)
            if len(which) < len(raster.pixels):
                raster.pixels = raster.pixels[which]
            masks, filled, corners = self._finish(raster, fits)
            self.rendered.append((which + start, masks))
            if not filled.all():
                given = [mask for stack in self.sources[row] for mask in stack]
                for index in which[~filled].tolist():
                    stays[start + index] = not given[index].any()
            if fits:
                owner.fit(which[filled] + start, corners[filled])
        owner.keep_only(stays)

    def _finish(self, raster: Raster, fits: bool) -> tuple[Array, Array, Array]:
        """The output masks, which objects have a pixel left, and with `fits` their tight boxes.

        The last two are measured at the image's size, one mask at a time, whatever the output's
        scale is.
        """
        if self.output_scale == 1:
            masks = raster.render()[..., 0]
            return masks, _filled(masks), extents_of(masks) if fits else np.empty((0, 4))
        given, steps = cast(Array, raster.pixels), list(raster.pending)
        size = next((s.size for s in reversed(steps) if isinstance(s, Warp)), given.shape[1:3])
        raster.pending.append(_resize(self.output_scale, scaled_extent(size, self.output_scale)))
        masks = raster.render()[..., 0]
        filled, corners = _filled(masks), np.zeros((len(masks), 4))
        for index in np.flatnonzero(~filled | fits).tolist():
            one = Raster(raster.style, read_only(given[index, None]), raster.levels)
            one.pending = list(steps)
            mask = one.render()[..., 0]
            filled[index] = _filled(mask)[0]
            if fits:
                corners[index] = extents_of(mask)[0]
        return masks, filled, corners

    def close(self, outlet: Outlet, extent: Extent, kept: Kept | None) -> Output:
        assert kept is not None
        rows, starts = [], starts_of(kept.samples, self.rasters.count)
        for row, (objects, masks) in enumerate(self.rendered):
            chosen = kept.objects[starts[row] : starts[row + 1]]
            rows.append(masks if len(chosen) == len(masks) else masks[objects.searchsorted(chosen)])
        if kept.length is None or outlet.ragged:
            if kept.length is not None:
                rows = [_stacked([masks], kept.length, self.field)[0] for masks in rows]
            return list(map(owned, rows)) if outlet.batched else owned(rows[0])
        result = _stacked(rows, kept.length, self.field)
        return result if outlet.batched else result[0]

    def mask(self, row: int) -> Array:
        return np.logical_or.reduce(self.rasters.raster(row).render(), axis=0)

    def sketch(self, row: int, size: tuple[int, int]) -> Sketch:
        return Sketch(regions=self.rasters.raster(row).peek())


class InstanceMasks(Pixels, ShapeKind, builtin=True):
    """One mask for each bounding box, `[N,H,W]`.

    Which objects stay, and their boxes, do not depend on the scale of the output.

    Args:
        scale: Their size as a multiple of the image's, rounded up to whole pixels.
        output_scale: The same for the output. None is `scale`. Many models train on masks at 1/4,
            which take a sixteenth of the memory.
    """

    scale: float = params.custom(read_scale, default=1, kw_only=True)
    output_scale: float | None = params.custom(
        lambda value: None if value is None else read_scale(value), default=None, kw_only=True
    )

    track_class = InstanceTrack
    takes_scale = True

    @property
    def output_ratio(self) -> Fraction | int:
        return ratio(self.output_scale or self.scale)

    @property
    def empty_tail(self) -> tuple[int, ...]:
        return (0, 0)

    def describe_field(
        self, field: Field, shape: Shape, spec: Spec, place: Place
    ) -> tuple[Field, Spec]:
        field = following(field, shape, place)
        if spec.frames or len(shape) != 3 or field.dtype.kind not in "biuf":
            raise ValueError(
                f"InstanceMasks are numeric [N,H,W] on a still image, got {field.dtype} "
                f"{place.shape}."
            )
        return super().describe_field(
            field, shape[1:] if self.scale == 1 else (None, None), spec, place
        )

    def as_output(self, field: Field, spec: Spec) -> Field:
        if self.output_ratio == 1:
            return field
        return replace(field, target=_Resized(scale=self.output_scale or self.scale))

    def objections(self, field: Field) -> dict[Effect, str]:
        return UNLABELED_REPEATS

    def render_style(self, field: Field, fused: bool) -> Style:
        return Style(field.name, fused, smooth=False, flat=True, instances=True)

    def stand_in(self, size: tuple[int, int]) -> Array | int:
        height, width = scaled_extent(size, ratio(self.scale))
        return central_ellipse((height, width))[None]

    def invert_value(
        self, value: ArrayLike, steps: Sequence[Step], extent: tuple[int, ...]
    ) -> Array:
        if self.output_ratio != 1 or self.scale != 1:
            size = next((s.size for s in reversed(steps) if isinstance(s, Warp)), extent)
            scale = ratio(self.scale)
            last = _resize(scale, scaled_extent(size, scale))
            steps = [_resize(1 / self.output_ratio, extent), *steps, last]
        return super().invert_value(value, steps, scaled_extent(extent, self.output_ratio))


class _Resized(InstanceMasks, builtin=True, hidden=True):
    """Masks whose output has another size than the image. Until then they have the image's size."""

    @property
    def size_ratio(self) -> Fraction | int:
        return self.output_ratio


def _resize(factor: Fraction | float, size: Extent) -> Warp:
    return Warp(scaling(float(factor), float(factor)), (size[0], size[1]))


def extents_of(masks: Array) -> Array:
    """The tight `xyxy` box of each of `[N,H,W]` masks."""
    across, down = (np.logical_or.reduce(masks, axis=axis) for axis in (1, 2))
    starts = [axis.argmax(axis=1) for axis in (across, down)]
    ends = [axis.shape[1] - axis[:, ::-1].argmax(axis=1) for axis in (across, down)]
    return np.stack(starts + ends, axis=1).astype(np.float64)


def _filled(masks: Array) -> Array:
    # On bools, NumPy stops at a mask's first pixel that is set.
    return np.asarray((masks.view(bool) if masks.itemsize == 1 else masks).any(axis=(1, 2)))


def _stacked(samples: Sequence[Array], length: int, field: Field) -> Array:
    check_equal(field, [masks.shape[1:] for masks in samples])
    result = padded((len(samples), length, *samples[0].shape[1:]), samples[0].dtype, field, 0)
    for into, masks in zip(result, samples, strict=True):
        into[: len(masks)] = masks
    return result
