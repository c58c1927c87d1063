"""The modules in which pickles of releases 0.1.0 and 0.2.0 look for their classes."""

import sys
from collections.abc import Mapping
from functools import partial
from types import ModuleType

from augpipe.core.frozen import Frozen

_MODULES = {
    "core": "targets transform",
    "targets": "boxes disparity flow heatmap image instance_masks intrinsics keep keypoints label "
    "mask oriented_boxes per_box polygons video volume weight",
    "transforms": "adaptation annotated blur camera casts channels colour crop distortion dropout "
    "edges erasing gaussian histogram lighting noise overlay policies resize stain temporal tone "
    "volume warps weather",
    "transforms.clips": "artefacts",
    "transforms.colour": "adaptation casts channels histogram jitter stain tone",
}


def serve_old_pickles(public: Mapping[str, object]) -> None:
    """Let `pickle` find each transform and target under its old module, which holds nothing."""
    classes = {k: v for k, v in public.items() if isinstance(v, type) and issubclass(v, Frozen)}
    for package, names in _MODULES.items():
        for name in (f"augpipe.{package}.{each}" for each in names.split()):
            module = sys.modules.setdefault(name, ModuleType(name, __doc__))
            vars(module)["__getattr__"] = partial(_find, classes)


def _find(classes: Mapping[str, type], name: str) -> type:
    if name not in classes:
        raise AttributeError(f"{name} is not here. Import public names from augpipe itself.")
    return classes[name]
