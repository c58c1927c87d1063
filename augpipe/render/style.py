"""How a field of pixels is to be rendered."""

from typing import NamedTuple


class Style(NamedTuple):
    name: str
    """The field's name, for errors."""
    fused: bool = True
    smooth: bool = True
    """False for ids, which are never interpolated."""
    colors: bool = False
    """Whether it is an image."""
    alpha: bool = False
    """Whether the fourth of four channels is alpha."""
    flat: bool = False
    """Whether it came without a channel axis."""
    instances: bool = False
    """Whether its planes are the masks of objects, which are read only once."""
    voxels: bool = False
    """Whether its planes are the slices of a scan, each of which gets its own noise."""
    reformed: bool = False
    """Whether it is written out as planes or as 16-bit floats."""
