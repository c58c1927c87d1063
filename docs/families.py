"""The families that the reference and the gallery are arranged by.

A transform joins the family of its module, or else that of its package. Nothing has to be added
here for a new one.
"""

import inspect
import re

import augpipe as ap
from augpipe.saving.public_names import DEFINED_IN

_PLACES = {
    "Containers": ("containers", "selective", "batch", "user"),
    "Input and output": ("input", "output", "labels"),
    "Crop and pad": ("geometry.crop", "geometry.annotated", "geometry.objects"),
    "Resize": ("geometry.resize",),
    "Warps": ("geometry",),
    "Tone": ("color.tone", "color.histogram"),
    "Color": ("color",),
    "Blur and edges": ("effects.blur", "effects.edges"),
    "Noise and camera": ("effects.gaussian", "effects.noise", "effects.camera"),
    "Occlusion": ("effects.erasing", "effects.dropout", "effects.overlay"),
    "Light and weather": ("effects.lighting", "effects.weather"),
    "Other effects": ("effects",),
    "Domain and stain": ("color.adaptation", "color.stain"),
    "Policies": ("policies",),
    "Mixing": ("mixing",),
    "Video": ("clips.temporal",),
    "Volumes": ("clips",),
    "Scan intensities": ("clips.intensity", "clips.artifacts"),
    "Other transforms": ("",),
}
"""For each family, its modules and packages under `augpipe.transforms`."""
_ELSEWHERE = {
    "FancyPCA": "Color",
    "GaussianBlur": "Blur and edges",
    "PadBatch": "Crop and pad",
    "Rasterize": "Input and output",
    "Sharpness": "Blur and edges",
    "Standardize": "Input and output",
    "ToneCurve": "Tone",
}
"""Transforms that a reader would not look for beside the others of their module."""


def exported(base: type) -> list[type]:
    """The public subclasses of `base`, in alphabetical order."""
    values = (getattr(ap, name) for name in ap.__all__)
    return [v for v in values if inspect.isclass(v) and issubclass(v, base) and v is not base]


def module_of(kind: type) -> str:
    """The module that defines `kind`. The `__module__` of a public class is just "augpipe"."""
    return DEFINED_IN.get(kind, kind.__module__)


def families() -> dict[str, list[type]]:
    """Every exported transform under its family's title."""
    titles = {place: title for title, places in _PLACES.items() for place in places}
    found: dict[str, list[type]] = {title: [] for title in _PLACES}
    for kind in exported(ap.Transform):
        place = module_of(kind).removeprefix("augpipe.transforms.")
        while place not in titles:
            place = place.rpartition(".")[0]
        found[_ELSEWHERE.get(kind.__name__, titles[place])].append(kind)
    return {title: kinds for title, kinds in found.items() if kinds}


def example(kind: type) -> str:
    """The call on the docstring's "Example:" line."""
    found = re.search(r"Example: `(.+?)`", kind.__doc__ or "", re.DOTALL)
    return " ".join(found[1].split()) if found else f"{kind.__name__}()"


def slug(title: str) -> str:
    """The anchor that Markdown gives a heading."""
    return re.sub(r"\W+", "-", title.lower())
