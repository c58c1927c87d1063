"""Giving each public class the name under which JSON and pickles store it."""

from collections.abc import Mapping

from augpipe.core.base_transform import BaseTransform, declare_built_in
from augpipe.saving.old_modules import serve_old_pickles

DEFINED_IN: dict[type, str] = {}
"""The module that holds the source of each public class."""


def publish(public: Mapping[str, object]) -> None:
    """Pickles then name `augpipe.Rotate`, and so do not depend on where its file is."""
    classes = [each for each in public.values() if isinstance(each, type)]
    for kind in classes:
        DEFINED_IN.setdefault(kind, kind.__module__)
        kind.__module__ = "augpipe"
    transforms = (kind for kind in classes if issubclass(kind, BaseTransform))
    declare_built_in(kind for kind in transforms if kind.__name__ != "Transform")
    serve_old_pickles(public)
