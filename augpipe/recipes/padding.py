"""Giving the images of any `targets` the colour that a recipe's source pads with."""

from collections.abc import Mapping
from dataclasses import replace

from augpipe.core import params
from augpipe.targets.pixels.image import Image


def with_fill(targets: object, fill: float | tuple[float, ...]) -> object:
    """`targets`, in which each `Image` without a fill or a value range has the uint8 `fill`."""
    if targets is None:
        return Image(fill=fill)
    return _filled(targets, fill)


def _filled(node: object, fill: float | tuple[float, ...]) -> object:
    if isinstance(node, Image) and node.fill == 0 and node.value_range is None:
        return replace(node, fill=fill)
    if isinstance(node, Mapping):
        return {key: _filled(each, fill) for key, each in node.items()}
    return tuple(_filled(each, fill) for each in node) if params.is_sequence(node) else node
