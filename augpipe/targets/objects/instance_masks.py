"""A mask for each object."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from augpipe.core import columns
from augpipe.core.buffers import Array
from augpipe.core.spec import Field, Shape, Spec
from augpipe.core.target import Effect, Output, ShapeKind
from augpipe.render.style import Style
from augpipe.targets.objects.base import UNLABELLED_REPEATS, Index, ShapeTrack, following, padded
from augpipe.targets.pixels.base import Pixels, PixelTrack, check_equal, owned
from augpipe.targets.target import Place, central_ellipse
from augpipe.targets.track import Extent, Inlet, Kept, Mix, Outlet, Sketch, Track, Values, starts_of


class InstanceTrack(PixelTrack, ShapeTrack):
    hides = True

    def __init__(self, inlet: Inlet, values: Values, extent: Extent) -> None:
        # Without objects, the masks' own size says nothing.
        rows = [v if len(v) else v.reshape(0, *columns.at(extent, i)) for i, v in enumerate(values)]
        super().__init__(inlet, rows, extent)
        self.sources = [[masks] for masks in rows]
        """Each sample's masks as they came, in a stack for each sample that is mixed into it."""

    def link(self, tracks: Sequence[Track]) -> None:
        if self._meet_owner(tracks) and self.owner.fits_to(self.field.name):
            for start, (masks,) in zip(self.owner.starts, self.sources, strict=False):
                which = np.flatnonzero(_filled(masks))
                self.owner.fit(start + which, extents_of(masks)[which])

    def cover(self, region: Array, row: int, through_masks: bool) -> None:
        """The masks lose the region, and their boxes shrink to what is left."""
        if not through_masks:
            return self._drop_hidden(region, row)
        masks = self.pictures.raster(row).writable()[..., 0]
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
        """An object that is covered whole is gone, though the corners of its box are not."""
        masks, clear = self.pictures.raster(row).peek().render()[..., 0], ~region
        stays = np.ones(self.owner.starts[-1], bool)
        for index, mask in enumerate(masks, self.owner.starts[row]):
            stays[index] = np.logical_and(mask, clear).any() or not mask.any()
        self.owner.keep_only(stays)

    def filled(self, row: int) -> Array:
        return _filled(self.pictures.raster(row).render()[..., 0])

    def union(self, row: int, which: Index) -> Array:
        return np.logical_or.reduce(self.pictures.raster(row).render()[which, ..., 0], axis=0)

    def take(self, rows: Sequence[int], extent: Extent) -> Self:
        twin = super().take(rows, extent)
        twin.sources = [self.sources[row] for row in rows]
        return twin

    def merge(self, other: Self, mix: Mix, extent: Extent) -> None:
        for index, row in enumerate(mix.rows.tolist()):
            self.sources[row] = self.sources[row] + other.sources[index]
            mine, new = self.pictures.raster(row), other.pictures.raster(index).render()
            own, (top, left) = mine.render(), mix.corners[index] if mix.corners else (0, 0)
            mine.pixels = both = np.zeros((len(own) + len(new), *own.shape[1:]), own.dtype)
            both[: len(own)] = own
            both[len(own) :, top : top + new.shape[1], left : left + new.shape[2]] = new

    def settle(self) -> None:
        """Render the masks of the objects that are still there, and drop those that lost theirs."""
        owner, self.rendered = self.owner, []
        stays, fits = owner.present(), owner.fits_to(self.field.name)
        for row, start in enumerate(owner.starts[:-1]):
            raster, which = self.pictures.raster(row), stays[owner.span(row)].nonzero()[0]
            assert isinstance(raster.pixels, np.ndarray)
            if len(which) < len(raster.pixels):
                raster.pixels = raster.pixels[which]
            masks = raster.render()[..., 0]
            self.rendered.append((which + start, masks))
            if not (filled := _filled(masks)).all():
                given = [mask for stack in self.sources[row] for mask in stack]
                for index in which[~filled].tolist():
                    stays[start + index] = not given[index].any()
            if fits:
                owner.fit(which[filled] + start, extents_of(masks)[filled])
        owner.keep_only(stays)

    def close(self, outlet: Outlet, extent: Extent, kept: Kept | None) -> Output:
        assert kept is not None
        rows, starts = [], starts_of(kept.samples, self.pictures.count)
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
        return np.logical_or.reduce(self.pictures.raster(row).render(), axis=0)

    def sketch(self, row: int, size: tuple[int, int]) -> Sketch:
        return Sketch(regions=self.pictures.raster(row).peek())


class InstanceMasks(Pixels, ShapeKind, builtin=True):
    """One mask for each box, `[N,H,W]`."""

    track_class = InstanceTrack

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
        return super().describe_field(field, shape[1:], spec, place)

    def objections(self, field: Field) -> dict[Effect, str]:
        return UNLABELLED_REPEATS

    def render_style(self, field: Field, fused: bool) -> Style:
        return Style(field.name, fused, smooth=False, flat=True, instances=True)

    def stand_in(self, size: tuple[int, int]) -> Array | int:
        return central_ellipse(size)[None]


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
