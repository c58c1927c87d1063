"""Recipes that make several views of an image, for learning without labels."""

from augpipe.transforms.colour.jitter import ColorJitter, Grayscale
from augpipe.transforms.containers import Compose, Views
from augpipe.transforms.effects.gaussian import GaussianBlur
from augpipe.transforms.geometry.resize import (
    RandomResizedCrop,
)
from augpipe.transforms.geometry.warps import (
    HorizontalFlip,
)
from augpipe.transforms.input import Decode
from augpipe.transforms.output import ToFloat


def simclr(size: int = 224, *, strength: float = 1.0, targets: object = None) -> Compose:
    """SimCLR's two views, as 0..1 floats (Chen et al. 2020, arXiv:2002.05709).

    `strength` scales the colour jitter.
    """
    jitter = 0.8 * strength
    view = [
        RandomResizedCrop(size),
        HorizontalFlip(),
        ColorJitter(jitter, jitter, jitter, 0.2 * strength, p=0.8),
        Grayscale(p=0.2),
        GaussianBlur(sigma=(0.1, 2), p=0.5),
    ]
    return Compose([Decode(), Views(view, n=2), ToFloat()], targets)
