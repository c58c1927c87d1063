"""A track is one field during one call. It holds the field's state, and applies steps to it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeAlias, cast

import numpy as np

from augpipe.core.buffers import Array
from augpipe.core.columns import Rows
from augpipe.core.matrix import Rect
from augpipe.core.reader import Reader
from augpipe.core.spec import Field
from augpipe.core.steps import Displace, Erase, Step, Warp
from augpipe.core.target import Output
from augpipe.render.image_batch import ImageBatch
from augpipe.render.raster import Raster
from augpipe.render.style import Style

if TYPE_CHECKING:
    from augpipe.targets.target import Target

Extent: TypeAlias = tuple[Any, ...]
"""Frames (if any), height and width: numbers, or columns where the samples of a batch differ."""
Sides: TypeAlias = Sequence[int | Array]
"""A height and a width, for all objects or for each."""
Values: TypeAlias = Array | Sequence[Array]
"""One field of each sample of a batch."""


@dataclass(frozen=True)
class Inlet:
    """How a field enters the pipeline. The plan computes this once."""

    field: Field
    final: Field
    """The field at the output, which determines how it is decoded."""
    fused: bool = True
    ranged_by: str | None = None
    """A transform that needs images to lie in their value range."""
    reformed: bool = False
    """Whether some view writes it channels first, or as 16-bit floats."""

    @cached_property
    def target(self) -> "Target":
        return cast("Target", self.field.target)

    @cached_property
    def reader(self) -> Reader | None:
        recolored = bool(self.ranged_by) and self.field.target.has_alpha
        return self.final.reader and self.final.reader._replace(recolored=recolored)

    @cached_property
    def opener(self) -> type["Track"]:
        return self.target.track_opener()

    @cached_property
    def style(self) -> Style:
        return self.target.render_style(self.field, self.fused)._replace(reformed=self.reformed)


class Outlet(NamedTuple):
    """How a field leaves the pipeline. The plan computes this once."""

    field: Field
    batched: bool
    ragged: bool
    for_tensorflow: bool


class Kept(NamedTuple):
    """The objects that are left at the end. The fields that follow them keep the same rows."""

    objects: Array
    """Their positions among all the objects of the batch."""
    samples: Array
    """The sample of each."""
    length: int | None
    """The rows of a dense output, or None if it has just the rows that are left."""


class Mix(NamedTuple):
    """How another batch's samples are mixed in. Each attribute has an entry for each of them."""

    rows: Array
    """The rows that they are mixed into, in ascending order."""
    fractions: Array | None
    """The other sample's fraction of each result, or None if the labels stay as they are."""
    corners: Sequence[tuple[int, int]] | None = None
    """The top and left at which the whole of the other sample is pasted."""
    regions: Sequence[Array] | None = None
    """Bool masks of where it is pasted. With neither corners nor regions, the two are blended."""
    covers: bool = True
    """False if what is pasted hides nothing."""


class Sketch(NamedTuple):
    """What a preview draws of one field of one sample. Arrays have a row for each object."""

    image: Raster | None = None
    """Values to draw the rest on."""
    regions: Raster | None = None
    """Ids, or a plane for each object, to tint."""
    outlines: Array | None = None
    """`[N,P,2]` polygons, in pixels."""
    solid: bool = False
    """Whether the outlines are the objects' own shapes, and not boxes around them."""
    dots: tuple[Array, Array] | None = None
    """`[..., 2]` places in pixels, and which of them are visible."""
    depths: Array | None = None
    """The z of each of `dots`, if they lie in a volume."""
    tags: Array | None = None
    """A value for each object."""
    weights: Array | None = None
    """The fraction of each class."""
    frames: Sequence["Sketch"] | None = None
    """What differs from frame to frame. The outline of an object that is absent there is NaN."""


class Track:
    """A subclass overrides the steps that it can follow. Other geometry is refused.

    A track holds the field of every sample of the batch, and one sample is a batch of one. `rows`
    says which samples an event is for; if it is several, the step may hold columns.
    """

    hides = False
    """Whether `cover` changes it. If no track does, the covered region is not computed."""

    def __init__(self, inlet: Inlet, values: Values, extent: Extent) -> None:
        """Open and check one value for each sample. `extent` is empty for the first field."""
        self.field = inlet.field

    def as_given(self) -> Field:
        """The field, with the sizes that the plan did not know filled in from the values."""
        return self.field

    def link(self, tracks: Sequence["Track"]) -> None:
        """Find the tracks that this one depends on, such as the owner of its rows."""

    def move(self, step: Warp, rows: Rows) -> None:
        """Apply a projective map, and crop to the step's size."""
        raise self._refusal(step)

    def distort(self, step: Displace, row: int) -> None:
        raise self._refusal(step)

    def reslice(self, step: Step, row: int) -> None:
        """Follow a choice of frames or slices, or a move of a volume."""
        raise self._refusal(step)

    def erase(self, step: Erase, rows: Rows) -> None:
        """Fill the erased regions."""

    def cover(self, region: Array, row: int, through_masks: bool) -> None:
        """Hide what lies under the bool mask `region`. With `through_masks`, remove it too."""

    def keep_centers(self, rect: Rect, row: int) -> None:
        """Drop the objects whose center is outside `rect`."""

    def take(self, rows: Sequence[int], extent: Extent) -> Self:
        """An independent track of the samples `rows`, which may repeat."""
        raise NotImplementedError

    def merge(self, other: Self, mix: Mix, extent: Extent) -> None:
        """Mix in `other`, which is used up. Its coordinates are already those of this image."""
        raise NotImplementedError

    def settle(self) -> None:
        """Called after the last step, to tell the owner of the rows which objects to drop."""

    def kept(self, outlet: Outlet, extent: Extent) -> Kept:
        """The objects that are left, of a track that owns rows."""
        raise NotImplementedError

    def close(self, outlet: Outlet, extent: Extent, kept: Kept | None) -> Output:
        """The output, a new array. `kept` comes from the owner of the rows, if there is one."""
        raise NotImplementedError

    def boxes(self, row: int) -> Array | None:
        """For `view.boxes`."""
        return None

    def mask(self, row: int) -> Array | None:
        """For `view.mask`."""
        return None

    def at_image_size(self, pixels: Array, size: tuple[int, int]) -> Array:
        """For `view.image` and `view.mask`: some of this field's pixels, at `view.size`."""
        return pixels

    def sketch(self, row: int, size: tuple[int, int]) -> Sketch:
        return Sketch()

    def _refusal(self, step: Step) -> ValueError:
        kind = type(self.field.target).__name__
        return ValueError(
            f"{self.field.name} is {kind}, which cannot follow a {type(step).__name__}."
        )


class RasterTrack(Track):
    """The track of a field of pixels."""

    rasters: ImageBatch
    extents: tuple[int, ...] | list[tuple[int, ...]]
    """The extent of the samples as they came: one tuple, or a list of them if they differ."""
    rotated: Mapping[int, int] = MappingProxyType({})
    """The rows whose height and width `Decode` has swapped, with their EXIF orientation."""


class Placeless(Track):
    """A field that has no position in the image, so geometric transforms leave it unchanged."""

    def move(self, step: Warp, rows: Rows) -> None:
        pass

    def distort(self, step: Displace, row: int) -> None:
        pass

    def reslice(self, step: Step, row: int) -> None:
        pass


def starts_of(samples: Array, count: int) -> list[int]:
    """Where each sample's objects start, and where the last one's end."""
    return np.searchsorted(samples, np.arange(count + 1)).tolist()
