"""Recipes that make several views of an image, for learning without labels."""

from augpipe.transforms.color.jitter import ColorJitter, Grayscale
from augpipe.transforms.color.tone import Solarize
from augpipe.transforms.containers import Branches, Compose, Views
from augpipe.transforms.effects.gaussian import GaussianBlur
from augpipe.transforms.geometry.resize import RandomResizedCrop
from augpipe.transforms.geometry.warps import HorizontalFlip
from augpipe.transforms.input import Decode
from augpipe.transforms.output import Normalize, ToFloat


def simclr(size: int = 224, *, strength: float = 1.0, targets: object = None) -> Compose:
    """Build SimCLR's pipeline of two random views in 0..1 (Chen et al. 2020, arXiv:2002.05709).

    Each view gets its own random resized crop, flip, color jitter, grayscale and blur.

    Args:
        size: Side of a view in pixels.
        strength: Factor on the strength of the color jitter.
        targets: What each field holds, as in `Compose`.
    """
    jitter = 0.8 * strength
    view = [
        RandomResizedCrop(size, interpolation="cubic"),
        HorizontalFlip(),
        ColorJitter(jitter, jitter, jitter, 0.2 * strength, style="torchvision", p=0.8),
        Grayscale(p=0.2),
        GaussianBlur(sigma=(0.1, 2), p=0.5),
    ]
    return Compose([Decode(), Views(view, n=2), ToFloat()], targets)


def dino(
    size: int = 224, *, local_size: int = 96, local_crops: int = 8, targets: object = None
) -> Compose:
    """Build DINO's multi-crop pipeline (Caron et al. 2021, arXiv:2104.14294).

    Each image becomes a tuple of normalized random views. Two global views come first, and show 40%
    to 100% of its area. The local ones show 5% to 40%.

    Args:
        size: Side of a global view in pixels.
        local_size: Side of a local view in pixels.
        local_crops: Number of local views.
        targets: What each field holds, as in `Compose`.
    """

    def view(side: int, scale: tuple[float, float], blur: float) -> Compose:
        return Compose(
            [
                RandomResizedCrop(side, scale, interpolation="cubic"),
                HorizontalFlip(),
                ColorJitter(0.4, 0.4, 0.2, 0.1, style="torchvision", p=0.8),
                Grayscale(p=0.2),
                GaussianBlur(sigma=(0.1, 2), p=blur),
            ]
        )

    if local_crops < 0:
        raise ValueError(f"dino: local_crops must be at least 0, got {local_crops}.")
    first, second = view(size, (0.4, 1), 1), view(size, (0.4, 1), 0.1) + Solarize(0.5, p=0.2)
    local = [view(local_size, (0.05, 0.4), 0.5)] * local_crops
    return Compose([Decode(), Branches([first, second, *local]), Normalize()], targets)
