"""A source has a size, and gives a window at a scale. It reads nothing until it is asked."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

from augpipe.codecs.stored import Stored
from augpipe.core.buffers import Array
from augpipe.core.steps import Step

Box: TypeAlias = tuple[slice, ...]
"""A window: a slice with a start and a stop for each axis but the channels."""
Sides: TypeAlias = tuple[int, ...]


def whole(sides: Sides) -> Box:
    return tuple(slice(0, side) for side in sides)


class Source:
    """An image `[H,W,C]` or a scan `[D,H,W,C]` that is still in its file."""

    __slots__ = ()
    shape: tuple[int, ...]
    """The shape that the sample has, at whatever size the pixels are stored."""

    def sides_for(self, shrink: float) -> Sides:
        """The smallest stored size that still has enough detail to be shrunk by `shrink`."""
        return self.shape[:-1]

    def absorb(self, steps: list[Step]) -> tuple["Source", list[Step]]:
        """A source that has applied the first of `steps` that cost nothing, and the other steps."""
        return self, steps

    def read(self, box: Box, sides: Sides) -> Array:
        """The pixels in `box`, from the image at the size `sides`, which `sides_for` returned."""
        raise NotImplementedError


class StoredSource(Source):
    """The numbers as a file stores them, before `Decode`'s options are applied."""

    __slots__ = ()
    orientation = 1

    def stored(self, box: Box, sides: Sides) -> Stored:
        """Like `read`, with what the numbers mean."""
        raise NotImplementedError


@dataclass(slots=True)
class Mapped(StoredSource):
    """Numbers in a memory-mapped file, which may have been shrunk."""

    numbers: Stored
    shape: tuple[int, ...]
    orientation: int = 1

    def sides_for(self, shrink: float) -> Sides:
        return self.numbers.bands.shape[:-1]

    def stored(self, box: Box, sides: Sides) -> Stored:
        return replace(self.numbers, bands=self.numbers.bands[box])


@dataclass(slots=True)
class Shrunk(Source):
    """Pixels in memory that need no conversion, and are a smaller copy of the image."""

    pixels: Array
    shape: tuple[int, ...]

    def sides_for(self, shrink: float) -> Sides:
        return self.pixels.shape[:-1]

    def read(self, box: Box, sides: Sides) -> Array:
        return self.pixels[box]


@dataclass(slots=True)
class Converted(Source):
    """A file's numbers, converted to a field's channels and dtype a window at a time."""

    numbers: StoredSource
    convert: Callable[[Stored], Array]
    shape: tuple[int, ...]

    def sides_for(self, shrink: float) -> Sides:
        return self.numbers.sides_for(shrink)

    def read(self, box: Box, sides: Sides) -> Array:
        return self.convert(self.numbers.stored(box, sides))
