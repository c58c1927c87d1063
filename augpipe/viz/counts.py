"""Counting a sample's bounding boxes and keypoints before, inside and after a pipeline."""

from collections.abc import Mapping

import numpy as np

from augpipe.core.buffers import Array
from augpipe.core.target import KeypointKind
from augpipe.targets.objects.box_formats import BOX_FORMATS, to_corners
from augpipe.targets.objects.object_track import ObjectTrack
from augpipe.targets.objects.padding import PADDING
from augpipe.targets.objects.per_frame import FrameTrack
from augpipe.viz.probe import Sample

_SLACK = 2
"""Annotation tools round, or count from 1, so a box may cross the edge by this many pixels."""


def present(sample: Sample, rows: Mapping[int, Array] | None = None) -> dict[str, float]:
    """Count the remaining boxes, or those that `rows` selects, and their visible keypoints.

    Per-frame keypoints are averaged over the frames, so that dropping frames is not a loss.
    """
    rows = sample.objects(final=False) if rows is None else rows
    keypoints = 0.0
    for field, sketch in zip(sample.spec.fields, sample.sketches(pixels=False), strict=True):
        own = ... if field.owner is None else rows[field.owner]
        for each in (frames := sketch.frames or [sketch]):
            keypoints += 0 if each.dots is None else each.dots[1][own].sum() / len(frames)
    return {"boxes": sum(int(each.sum()) for each in rows.values()), "keypoints": keypoints}


def given(sample: Sample) -> dict[str, float]:
    """Count the boxes and keypoints of the input, including those outside the image.

    "outside" is the number of boxes that lie outside the image or reach beyond its edge.
    """
    tracks, left = sample.view.batch.tracks, sample.objects(final=False)
    real, outside, keypoints = {}, 0, 0.0
    for index, there in left.items():
        values = _rows(tracks[index], sample.row)
        format = sample.spec.fields[index].target.coordinate_format or ""
        values = values.reshape(*values.shape[:2], np.prod(values.shape[2:], dtype=int))
        values = np.nan_to_num(values[..., :4] if format in BOX_FORMATS else values)
        filled = (values != PADDING).any(axis=-1) & values.any(axis=-1)
        real[index] = filled.any(axis=0)
        if format in BOX_FORMATS:
            corners = to_corners(values.reshape(-1, 4), format, sample.size)
            beyond = (corners < -_SLACK) | (corners > np.tile(sample.size[::-1], 2) + _SLACK)
            outside += (beyond.any(axis=1).reshape(filled.shape) & filled).any(axis=0).sum()
        else:
            outside += (real[index] & ~there).sum()
    for track, field in zip(tracks, sample.spec.fields, strict=True):
        if isinstance(field.target, KeypointKind):
            points = _rows(track, sample.row)
            axes = 3 if field.target.coordinate_format == "xyz" else 2
            points = points if field.owner is None else points[:, real[field.owner]]
            known = (points[..., :axes] != PADDING).any(-1) & np.isfinite(points).all(-1)
            keypoints += (known & (points[..., axes:] > 0).all(-1)).sum() / len(points)
    boxes = sum(int(each.sum()) for each in real.values())
    keypoints = max(keypoints, present(sample)["keypoints"])
    return {"boxes": boxes, "keypoints": keypoints, "outside": outside}


def _rows(track: object, row: int) -> Array:
    """A sample's values as `[frames, objects, ...]`, with one frame if all frames are alike."""
    assert isinstance(track, ObjectTrack)
    values = track.given[track.objects(row)[0]]
    if isinstance(track, FrameTrack):
        return _rows(track.plain, row)[0][values.T[: track.depths[row]]]
    return values[None]
