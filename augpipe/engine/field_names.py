"""Guessing what a field holds from its key."""

import re
from collections.abc import Hashable
from functools import lru_cache

_COORDINATES = re.compile(
    r"[rb]*box(es)?|obbs?|rois?|rects?|quads?|(key)?points?|pts|kps?|kpts?|landmarks?|joints?"
    r"|poly(gon)?s?|contours?|corners?|coords?|coordinates|cent(er|re|roid)s?|intrinsics?|focal"
    r"|segmentations?|xy|[xy](min|max)|[cf][xy]|x"
)
_IDENTIFIERS = re.compile(r"labels?|class(es)?|ids?|index|indices|tokens?|sizes?|shapes?")
_FILES = re.compile(r"paths?|files?|\w*names?|urls?")


@lru_cache(1024)
def _words(key: Hashable) -> tuple[str, ...]:
    """`("gt", "boxes")` for `"gt_boxes"` and for `"gtBoxes"`, and nothing for a position."""
    if not isinstance(key, str):
        return ()
    return tuple(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key).lower()))


def names_coordinates(key: Hashable) -> bool:
    """Whether it is named like `bbox`, `nose_x` or `xmin`. `num_boxes` and `box_ids` are not."""
    words = _words(key)
    if not words or words[0] in ("num", "number", "n", "has", "is"):
        return False
    if words[-1] == "y" and len(words) > 1:
        return True
    if _FILES.fullmatch(words[-1]) or _IDENTIFIERS.fullmatch(words[-1]):
        return False
    return bool(_COORDINATES.fullmatch(words[-1]) or _COORDINATES.fullmatch(words[0]))


def names_identifiers(key: Hashable) -> bool:
    """Whether it is named like a list of classes, tokens or the sides of an image."""
    return any(map(_IDENTIFIERS.fullmatch, _words(key)))


def names_a_label(key: Hashable) -> bool:
    """Whether it is named like something that a loss reads, or has no name but a tuple's index."""
    words = _words(key)
    return not words or any(re.fullmatch(r"(label|target|weight)s?|class(es)?|y", w) for w in words)
