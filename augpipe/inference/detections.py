"""Merging the bounding boxes that a detector finds in several windows or views of one image."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from augpipe.codecs.source import Sides
from augpipe.core.buffers import Array
from augpipe.core.target import ObjectKind
from augpipe.engine.trace import Trace
from augpipe.inference.preparing import shown_extent
from augpipe.targets.objects.box_formats import BOX_FORMATS, from_corners, to_corners
from augpipe.targets.objects.boxes import Boxes

_CORNERS = Boxes("xyxy")
_OUTWARDS = np.array([-1, -1, 1, 1])
_NEAR_EDGE = 0.01
"""A box counts as cut within this fraction of a window's side, plus a pixel, from its edge."""
_SAME = 0.5
"""Two whole boxes are one object above this IoU, within the region that both windows show."""
_PART = 0.7
"""A cut box belongs to a whole box if more than this fraction of it lies inside."""
_CONTINUED = 0.2
"""Two cut boxes are one object if they overlap by more than this fraction of the smaller."""


class Detections(NamedTuple):
    """The objects in one image, with the highest score first."""

    boxes: Array
    scores: Array
    labels: Array


class Found(NamedTuple):
    """The objects in one window or view, in `xyxy` pixels of the whole image."""

    corners: Array
    scores: Array
    labels: Array
    frame: Array
    """The region that the model saw, with a margin."""
    reach: Array
    """The `corners`, with each side that the window has cut moved out to the `frame`."""
    cut: Array


def box_format(target: object) -> str | None:
    """The format of a target of axis-aligned boxes."""
    format = target.coordinate_format if isinstance(target, ObjectKind) else None
    return format if format in BOX_FORMATS else None


def for_each_image(output: Any, count: int) -> list[Detections]:
    """A detector's output for a batch: a triple for each image, or a triple of batches."""
    try:
        if isinstance(output, Mapping) or not all(map(_is_of_one_image, output)):
            output = zip(*_triple(output), strict=True)
        rows = [Detections(*map(np.asarray, _triple(row))) for row in output]
        if len(rows) == count and all(map(_is_of_one_image, rows)):
            return rows
    except (TypeError, ValueError, KeyError):
        pass
    raise ValueError(
        f"the model must give (boxes [N,4], scores [N], labels [N]) for each of the {count} images "
        "in its batch, as a list of such triples or as three batches."
    )


def _triple(output: Any) -> Any:
    if isinstance(output, Mapping):
        return output["boxes"], output["scores"], output["labels"]
    return output


def _is_of_one_image(output: Any) -> bool:
    if not isinstance(output := _triple(output), tuple | list) or len(output) != 3:
        return False
    boxes, scores, labels = map(np.shape, output)
    return (
        len(scores) == 1 and labels == scores and boxes in ((*scores, 4), scores * (not scores[0]))
    )


def placed(given: Detections, format: str, trace: Trace, corner: Sides, extent: Sides) -> Found:
    """What was found in the window at `corner` of an image of `extent`, without rows of padding."""
    height, width = shown = shown_extent(trace)
    corners = to_corners(given.boxes.reshape(-1, 4), format, (height, width))
    real = (corners[:, 2:] > corners[:, :2]).all(axis=1) & np.isfinite(corners).all(axis=1)
    if given.labels.dtype.kind in "if":
        real &= given.labels >= 0
    corners = np.vstack([(0, 0, *shown[::-1]), corners[real].clip(0, shown[::-1] * 2)])
    whole = np.array(extent[::-1] * 2)
    corners = (trace.invert(corners, _CORNERS) + corner[::-1] * 2).clip(0, whole)
    frame, corners = corners[0], corners[1:]
    shows = _area(corners) > 0
    corners, scores, labels = corners[shows], given.scores[real][shows], given.labels[real][shows]
    margin = 1 + _NEAR_EDGE * np.tile(frame[2:] - frame[:2], 2)
    inner = np.abs(frame - whole * (_OUTWARDS > 0)) > 0.5
    cut = (np.abs(corners - frame) <= margin) & inner
    frame = frame + margin * _OUTWARDS
    return Found(corners, scores, labels, frame, np.where(cut, frame, corners), cut.any(axis=1))


def merged(
    found: Sequence[Found], neighbors: Iterable[tuple[int, int]], format: str, extent: Sides
) -> Detections:
    """One box for each object. `neighbors` are the pairs among `found` that may share objects."""
    firsts = np.cumsum([0, *(len(each.scores) for each in found)]).tolist()
    links = [
        (similarity, firsts[one] + row, firsts[other] + column)
        for one, other in neighbors
        for similarity, row, column in _matches(found[one], found[other])
    ]
    # An empty list would make floats of the labels.
    filled = [each for each in found if len(each.scores)]
    if not filled:
        return Detections(np.empty((0, 4), np.float32), np.empty(0, np.float32), np.empty(0, int))
    corners, scores, labels, cut = (
        np.concatenate([getattr(each, name) for each in filled])
        for name in ("corners", "scores", "labels", "cut")
    )
    windows = np.repeat(np.arange(len(found)), np.diff(firsts)).tolist()
    groups = _grouped(links, windows)
    objects = {id(group): list(group.values()) for group in groups}
    boxes = {key: _box_of(rows, corners, scores, cut) for key, rows in objects.items()}
    # A window's edge may cut an object into several pieces, of which only one has been joined.
    for _, *pair in links:
        for piece, other in (pair, pair[::-1]):
            key, whole = id(groups[piece]), id(groups[other])
            if cut[piece] and len(groups[piece]) == 1 < len(groups[other]) and key in objects:
                shared = _area(_common(corners[piece], boxes[whole][0]))
                if shared > _PART * _area(corners[piece]):
                    del objects[key]
    kept = sorted((boxes[key] for key in objects), key=lambda each: -scores[each[1]].item())
    best = [row for _, row in kept]
    size, dtype = (extent[0], extent[1]), np.dtype(np.float32)
    written = from_corners(np.array([box for box, _ in kept]), format, size, dtype)
    return Detections(written, scores[best].astype(np.float32), labels[best])


def _matches(one: Found, other: Found) -> Iterable[tuple[float, int, int]]:
    """The pairs that may be one object. They are compared in the region that both windows show."""
    region = _common(one.frame, other.frame)
    rows, columns = (np.flatnonzero(_area(_common(f.reach, region)) > 0) for f in (one, other))
    if not len(rows) or not len(columns):
        return ()
    mine, theirs = _common(one.reach[rows, None], region), _common(other.reach[columns], region)
    shared, my_area, their_area = _area(_common(mine, theirs)), _area(mine), _area(theirs)
    iou = shared / (my_area + their_area - shared)
    my_box, their_box = one.corners[rows, None], other.corners[columns]
    i_am_cut, they_are_cut = one.cut[rows, None], other.cut[columns]
    piece = np.where(i_am_cut, _area(my_box), _area(their_box))
    alike = (iou > _SAME) | np.where(
        i_am_cut & they_are_cut,
        shared > _CONTINUED * np.minimum(my_area, their_area),
        (i_am_cut | they_are_cut) & (_area(_common(my_box, their_box)) > _PART * piece),
    )
    down, across = np.nonzero(alike & (one.labels[rows, None] == other.labels[columns]))
    return zip(
        iou[down, across].tolist(), rows[down].tolist(), columns[across].tolist(), strict=True
    )


def _grouped(links: list[tuple[float, int, int]], windows: list[int]) -> list[dict[int, int]]:
    """For each box, its object as {window: box}. Two boxes of one window are never merged."""
    groups = [{window: row} for row, window in enumerate(windows)]
    for _, one, other in sorted(links, reverse=True):
        large, small = sorted((groups[one], groups[other]), key=len, reverse=True)
        if large.keys().isdisjoint(small):
            large |= small
            for row in small.values():
                groups[row] = large
    return groups


def _box_of(rows: list[int], corners: Array, scores: Array, cut: Array) -> tuple[Array, int]:
    """The mean of an object's whole boxes, or else the box around its pieces; and its best row."""
    if len(rows) == 1:
        return corners[rows[0]], rows[0]
    own = corners[rows]
    hull = np.concatenate([own[:, :2].min(axis=0), own[:, 2:].max(axis=0)])
    whole = np.array(rows)[~cut[rows] & (_area(own) > _PART * _area(own).max())]
    if not len(whole):
        return hull, rows[scores[rows].argmax()]
    mean = np.average(corners[whole], axis=0, weights=np.maximum(scores[whole], 1e-3))
    return mean, int(whole[scores[whole].argmax()])


def _common(one: Array, other: Array) -> Array:
    return np.where(_OUTWARDS < 0, np.maximum(one, other), np.minimum(one, other))


def _area(corners: Array) -> Array:
    return np.asarray(np.maximum(corners[..., 2:] - corners[..., :2], 0).prod(axis=-1))
