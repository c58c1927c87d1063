"""The base of the targets that are made of pixels."""

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import groupby
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from augpipe.codecs import references
from augpipe.codecs.jpeg import Jpeg
from augpipe.codecs.source import Converted
from augpipe.codecs.stored import ORIENTATIONS
from augpipe.core import columns, params
from augpipe.core.buffers import Array, aligned, read_only, recycled
from augpipe.core.columns import Rows
from augpipe.core.effects import effects_of_all
from augpipe.core.errors import UNEQUAL_SIZES, Refusal, located
from augpipe.core.levels import Levels, fill_values
from augpipe.core.limits import limits
from augpipe.core.params import Param
from augpipe.core.reader import Reader
from augpipe.core.spec import Dim, Field, Shape, Spec, agree, merged
from augpipe.core.steps import Displace, Erase, Step, Warp
from augpipe.core.target import ImageKind, MaskKind, Output, PixelKind
from augpipe.render.collage import Collage, as_collage
from augpipe.render.image_batch import of_batch
from augpipe.render.overlay import Superimpose
from augpipe.render.ragged_batch import of_rasters
from augpipe.render.raster import Raster
from augpipe.targets.pixels import cached_rows, derived_files, files
from augpipe.targets.target import Place, Target
from augpipe.targets.track import Extent, Inlet, Kept, Mix, Outlet, RasterTrack, Values

FillValue: TypeAlias = float | tuple[float, ...]
Fill: TypeAlias = Param[float | Sequence[float], FillValue]


def read_fill(value: Any) -> Any:
    """Read a `fill`. Whole numbers stay exact, as ids must. NaN is allowed, for missing depth."""
    if params.is_sequence(value):
        if not len(value) or any(map(params.is_sequence, value)):
            raise ValueError(f"must be a number, or one number per channel, got {value!r}.")
        return tuple(map(read_fill, value))
    value = value.item() if hasattr(value, "item") else value
    if isinstance(value, float) and math.isnan(value):
        return math.nan
    if isinstance(value, int):
        return int(value)
    return params.read_number(value)


class PixelTrack(RasterTrack):
    """Only collects steps. They are merged and run when the pixels are needed."""

    def __init__(self, inlet: Inlet, values: Values, extent: Extent) -> None:
        self.field = field = inlet.field
        if type(values) is np.ndarray and not inlet.final.reader:
            assert field.levels is not None
            pixels = self._viewed(values)
            self.rasters = of_batch(inlet.style, pixels, field.levels)
            self.extents = pixels.shape[1 if field.owner is None else 2 : -1]
            return
        if field.referred and (cached := self._cached(inlet, values)):
            self.rasters, extents = cached
        else:
            read = self._files if inlet.final.reader else self._arrays
            rasters, extents = map(list, zip(*read(inlet, values), strict=True))
            self.rasters = of_rasters(rasters)
        self.extents = extents[0] if len(set(extents)) == 1 else extents

    def _cached(self, inlet: Inlet, values: Values) -> cached_rows.Opened | None:
        target = self.field.target_as(Pixels)
        # Only images and plain masks use a file's numbers unchanged. A palette converts them.
        plain = isinstance(target, ImageKind if target.reads_colors else MaskKind)
        if len(values) < 2 or not plain or inlet.final.sliced:
            return None
        assert inlet.reader is not None
        return cached_rows.open_batch(
            np.asarray(values, object).tolist(),
            inlet.style,
            target.levels_for(inlet.reader.dtype),
            inlet.reader.channels if target.reads_colors else 1,
            lambda rows: self._files(inlet, [values[row] for row in rows], rows),
        )

    def _viewed(self, value: Array) -> Array:
        if not value.size and (self.field.owner is None or 0 in value.shape[-2:]):
            raise ValueError(f"it is empty, with shape {value.shape}. Filter such samples out.")
        return read_only(value if self.field.tail else value[..., None])

    def _arrays(self, inlet: Inlet, values: Values) -> Iterator[tuple[Raster, Extent]]:
        assert self.field.levels is not None
        for pixels in map(self._viewed, values):
            extent = pixels.shape[self.field.owner is not None : -1]
            yield Raster(inlet.style, pixels, self.field.levels), extent

    def _files(
        self, inlet: Inlet, values: Values, rows: Sequence[int] = ()
    ) -> Iterator[tuple[Raster, Extent]]:
        """Open files. `values` are for `rows`, or for all. A repeated reference is decoded once."""
        target, reader, referred = self.field.target_as(Pixels), inlet.reader, self.field.referred
        assert reader is not None
        levels, colors = target.levels_for(reader.dtype), target.reads_colors
        channels, at = reader.channels if isinstance(target, ImageKind) else 0, 0
        rows = rows or range(len(values))
        for value, run in groupby(values) if referred else ((each, "1") for each in values):
            try:
                if not isinstance(value, bytes):
                    raise ValueError(f"an encoded file is bytes, got {type(value).__name__}.")
                file = (
                    references.opened(value, channels, colors, derived_files.read)
                    if referred
                    else value
                )
                if inlet.final.sliced:
                    pixels, orientation = files.read_scan(
                        file, reader.dtype, inlet.final.channels or 1
                    )
                else:
                    pixels, orientation = target.read_file(file, reader, levels)
            except ValueError as error:
                raise located(error, self.field.name, "Decode", rows[at]) from error
            if (count := len(list(run))) > 1 and isinstance(pixels, Jpeg):
                pixels.decoded = {}
            elif count > 1 and isinstance(pixels, np.ndarray):
                pixels = read_only(pixels)
            for _ in range(count):
                raster = Raster(inlet.style, pixels, levels)
                rotated = orientation != 1 and reader.orient
                extent = (
                    self._orient(raster, orientation, rows[at]) if rotated else pixels.shape[:-1]
                )
                yield raster, extent
                at += 1

    def _orient(self, raster: Raster, orientation: int, row: int) -> Extent:
        """Make the EXIF orientation the first step of `raster`, and return the size after it."""
        height, width = raster.pixels.shape[:2]
        transposed, vertical, horizontal = ORIENTATIONS[orientation]
        x, y = -1 if horizontal else 1, -1 if vertical else 1
        a, b, d, e = (0, x, y, 0) if transposed else (x, 0, 0, y)
        height, width = (height, width) if a else (width, height)
        self.rotated = self.rotated if a else {**self.rotated, row: orientation}
        matrix = (a, b, width * horizontal, d, e, height * vertical, 0, 0, 1)
        raster.pending.append(Warp(matrix, (height, width)))
        raster.pending[0].origin = "Decode"
        return height, width

    def move(self, step: Warp, rows: Rows) -> None:
        self.rasters.push(step, rows)

    def distort(self, step: Displace, row: int) -> None:
        self.rasters.push(step, row)

    def reslice(self, step: Step, row: int) -> None:
        self.rasters.push(step, row)

    def erase(self, step: Erase, rows: Rows) -> None:
        if step.masks or isinstance(self.field.target, ImageKind):
            self.rasters.push(step, rows)

    def take(self, rows: Sequence[int], extent: Extent) -> Self:
        if not columns.is_column(extent[-1]):
            self.rasters = self.rasters.settled(extent, rows)
        twin = copy.copy(self)
        twin.rasters = self.rasters.take(rows)
        return twin

    def merge(self, other: Self, mix: Mix, extent: Extent) -> None:
        for index, row in enumerate(mix.rows.tolist()):
            mine, piece = self.rasters.raster(row), other.rasters.raster(index)
            deferred = isinstance(mine.pixels, Collage) and isinstance(piece.pixels, Collage)
            if deferred and mix.corners is not None and not mix.covers:
                mine.pixels = as_collage(mine).beside(as_collage(piece), *mix.corners[index])
                continue
            step = Superimpose(piece.render)
            if mix.regions is not None:
                step.region = mix.regions[index]
            elif mix.corners is not None:
                step.corner = mix.corners[index]
            else:
                assert mix.fractions is not None
                step.fraction = mix.fractions.item(index)
            mine.overlay(step)

    def close(self, outlet: Outlet, extent: Extent, kept: Kept | None) -> Output:
        field, images = outlet.field, self.rasters
        channels = field.channels
        if field.reformed:
            return self._close_reformed(outlet, extent)
        if not outlet.batched:
            if outlet.for_tensorflow and channels:
                pixels = images.raster(0).render(aligned((*extent, channels), field.dtype))
            else:
                pixels = owned(images.raster(0).render())
        elif channels and not outlet.ragged:
            allocate = recycled if outlet.for_tensorflow else aligned
            pixels = allocate((images.count, *_one_extent(extent, field), channels), field.dtype)
            images.render(pixels)
        else:
            rows = [owned(images.raster(row).render()) for row in range(images.count)]
            if outlet.ragged:
                return rows if field.tail else [row[..., 0] for row in rows]
            check_equal(field, [row.shape for row in rows])
            pixels = np.stack(rows)
        return pixels if field.tail else pixels[..., 0]

    def _close_reformed(self, outlet: Outlet, extent: Extent) -> Any:
        """The output, if it has another dtype or order of axes than the pixels have until then."""
        field, images = outlet.field, self.rasters
        if field.channels and not outlet.ragged:
            lead = (images.count, *_one_extent(extent, field))
            rows: Any = _output(lead, field.channels, field, outlet.for_tensorflow)
            images.render(np.moveaxis(rows, 1, -1) if field.planar else rows)
        else:
            rows = [images.raster(row).render() for row in range(images.count)]
            rows = [np.moveaxis(row, -1, 0) if field.planar else row for row in rows]
            rows = [row.astype(field.written_dtype, "C") for row in rows]
            if not outlet.ragged:
                check_equal(field, [row.shape for row in rows])
                rows = np.stack(rows)
        if not (field.tail or field.planar):
            rows = [row[..., 0] for row in rows] if outlet.ragged else rows[..., 0]
        return rows if outlet.batched else rows[0]


class Pixels(Target, PixelKind):
    """A field with a value, or a few, at each pixel."""

    _file_dtype: ClassVar[type[np.generic]] = np.float32
    """The dtype that `Decode` gives a file."""
    takes_scale: ClassVar[bool] = False
    """Whether it has a `scale` parameter, which the error about a wrong size then suggests."""

    @property
    def track_class(self) -> type[PixelTrack]:
        return PixelTrack

    def describe_field(
        self, field: Field, shape: Shape, spec: Spec, place: Place
    ) -> tuple[Field, Spec]:
        lead, kind, full = len(spec.frames), type(self).__name__, place.shape
        if field.dtype.kind == "O":
            if shape or (lead and not field.referred):
                raise ValueError(f"an encoded {kind} is one string for each image, got {full}.")
            return replace(field, encoded=True, sliced=bool(lead)), spec
        if len(shape) - lead not in (2, 3) or 0 in shape:
            axes = "B," * len(spec.batch) + "T," * lead + "H,W"
            raise ValueError(
                f"{kind} must be [{axes}] or [{axes},C], and not empty. Got shape {full}."
            )
        field = replace(field, tail=shape[lead + 2 :])
        self._check(field, full)
        levels = self.levels_for(field.dtype)
        if field.channels:
            fill_values(levels.fill, field.dtype, field.channels)
        own, known = shape[: lead + 2], (*spec.frames, *spec.size)
        if not agree(own, known):
            raise ValueError(different_size(own, known, field))
        *frames, height, width = merged(own, known)
        return replace(field, levels=levels), replace(
            spec, size=(height, width), frames=tuple(frames)
        )

    def _check(self, field: Field, shape: Shape) -> None:
        """Refuse a dtype or a number of channels."""
        if field.dtype.kind not in "biuf":
            raise ValueError(
                f"{type(self).__name__} cannot be {field.dtype}. Cast it to float32, or use a "
                "Mask for ids."
            )

    def after_decoding(self, field: Field, reader: Reader) -> Field:
        return self._as_read(field, reader._replace(dtype=np.dtype(self._file_dtype)), ())

    def _as_read(self, field: Field, reader: Reader, tail: tuple[int, ...]) -> Field:
        levels = self.levels_for(reader.dtype)
        fill_values(levels.fill, levels.dtype, max(tail, default=1))
        return replace(
            field, dtype=reader.dtype, tail=tail, levels=levels, encoded=False, reader=reader
        )

    @property
    def reads_colors(self) -> bool:
        """Whether its files are read as images, and not as the numbers that they store."""
        return False

    def read_file(self, data: files.File, reader: Reader, levels: Levels) -> files.Opened:
        """The pixels of a file as they are stored, and its EXIF orientation."""
        return files.read_numbers(data, reader)

    def decoding_error(self, inlet: Inlet, value: Array, row: int) -> Refusal | None:
        """The error that decoding the whole of one file raises, or None."""
        try:
            raster = self.track_class(inlet, [value], ()).rasters.raster(0)
            windowed = isinstance(raster.pixels, Converted)
            if not windowed or math.prod(raster.pixels.shape[:-1]) <= limits.decoded_pixels:
                raster.render()
        except ValueError as error:
            fault = located(error, inlet.field.name, "Decode")
            fault.row = row
            return fault
        return None

    def invert_value(
        self, value: ArrayLike, steps: Sequence[Step], extent: tuple[int, ...]
    ) -> Array:
        value = np.asarray(value)
        style = self.render_style(Field("the prediction", self, value.dtype, ()), True)
        lead = style.instances
        if value.shape[lead : lead + len(extent)] != extent or value.ndim > len(extent) + 1:
            raise ValueError(
                f"the prediction has shape {value.shape}, but the pipeline's output is {extent}. "
                "Resize it to that first, and drop a batch axis that the input did not have."
            )
        if style.smooth and value.dtype.char not in "BHhefd":
            raise ValueError(
                f"{value.dtype} cannot be interpolated. Use a Mask, or cast to float32."
            )
        field = Field("the prediction", self, value.dtype, value.shape[lead + len(extent) :])
        field.allow(effects_of_all(steps, extent))
        flat = not field.tail
        pixels = read_only(value[..., None] if flat else value)
        raster = Raster(style, pixels, Pixels.levels_for(self, value.dtype))
        raster.pending = list(steps)
        result = np.array(raster.render())
        return result[..., 0] if flat else result


def different_size(own: Sequence[Dim], image: Sequence[Dim], field: Field) -> str:
    """The message for a field of the wrong size. `own` is its size divided by its scale."""
    if len(own) == 3 and agree(tuple(own[1:]), tuple(image[1:])):
        return (
            f"it has {own[0]} frames or slices, but the image has {image[0]}. Give one for each, "
            "such as a last frame of zeros for flow."
        )
    target, remedy = field.target_as(Pixels), "Resize it to the image first."
    scale = target.size_ratio
    sides = (*own[:-2], *(side and int(side * scale) for side in own[-2:]))
    (height, width), (rows, across) = sides[-2:], image[-2:]
    if (
        target.takes_scale
        and height
        and width
        and rows
        and across
        and height * across == width * rows
    ):
        remedy = f"Declare scale={Fraction(height, rows)} for it, or resize it to the image first."
    return (
        f"its size is {'x'.join(map(str, sides))}{f' at scale={scale}' * (scale != 1)}, but the "
        f"image's is {'x'.join(map(str, image))}. {remedy} "
        "(A stack [N,H,W] is declared as ap.InstanceMasks().)"
    )


def _output(lead: Extent, channels: int, field: Field, for_tensorflow: bool) -> Array:
    shape = (lead[0], channels, *lead[1:]) if field.planar else (*lead, channels)
    return (recycled if for_tensorflow else aligned)(shape, field.written_dtype)


def owned(pixels: Array) -> Array:
    flags = pixels.flags
    return pixels if flags.writeable and flags.c_contiguous else pixels.copy()


def check_equal(field: Field, shapes: Sequence[Sequence[int]]) -> None:
    for shape in shapes:
        if shape != shapes[0]:
            raise Refusal(f"{field.name}: got {shapes[0]} and {shape}, but {UNEQUAL_SIZES}")


def _one_extent(extent: Extent, field: Field) -> Extent:
    if not columns.is_column(extent[-1]):
        return extent
    extents = list(zip(*(side.tolist() for side in extent), strict=True))
    check_equal(field, extents)
    return extents[0]
