"""Giving the images of any `targets` the color that a recipe's source pads with."""

from collections.abc import Mapping

from augpipe.core import params
from augpipe.core.frozen import arguments
from augpipe.core.target import ImageKind
from augpipe.targets.pixels.image import Image


def with_fill(targets: object, fill: float | tuple[float, ...]) -> object:
    """`targets`, in which each `Image` without a fill or a value range has the uint8 `fill`."""
    if targets is None:
        return Image(fill=fill)
    return _filled(targets, fill)


def _filled(node: object, fill: float | tuple[float, ...]) -> object:
    if isinstance(node, ImageKind):
        declared = arguments(node)
        is_unset = declared["fill"] == 0 and declared["value_range"] is None
        return type(node)(**declared | {"fill": fill}) if is_unset else node
    if isinstance(node, Mapping):
        return {key: _filled(each, fill) for key, each in node.items()}
    return tuple(_filled(each, fill) for each in node) if params.is_sequence(node) else node
