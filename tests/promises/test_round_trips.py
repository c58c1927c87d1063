"""Unchanged pixels leave labels unchanged, and what one pipeline puts out another accepts."""

import numpy as np
import pytest

import augpipe as ap
from augpipe.core.errors import Refusal
from augpipe.targets.objects.box_formats import BOX_FORMATS
from tests.cases import assert_same
from tests.images import noise
from tests.promises import painted

FLOATS, WHOLES = ("float16", "float32", "float64"), ("int16", "int64")
KINDS = [(f, d) for f in BOX_FORMATS for d in FLOATS + WHOLES * (not f.startswith("rel_"))]
every_kind = pytest.mark.parametrize(("format", "dtype"), KINDS)

IDLE = [
    [],
    [ap.Invert(), ap.Invert()],
    [ap.HorizontalFlip(p=1)] * 2,
    [ap.Transpose(), ap.VerticalFlip(p=1), ap.VerticalFlip(p=1), ap.Transpose()],
    [ap.RandomRotate90(turns=(1, 1))] * 4,
    [ap.Pad(7), ap.CenterCrop((47, 61))],
    [ap.Resize((47, 61)), ap.Rotate(0), ap.GridShuffle(1)],
    [ap.Rescale(3, interpolation="nearest"), ap.Resize((47, 61), interpolation="nearest")],
    [ap.Elastic(0, 5)],
]
LONE_MIXERS = [[ap.MixUp()], [ap.CutMix()], [ap.CopyPaste(1)]]


def written(corners, format, dtype, size):
    x0, y0, x1, y1 = (corners / (size[::-1] * 2 if format.startswith("rel_") else 1)).T
    layouts = {
        "xyxy": (x0, y0, x1, y1),
        "yxyx": (y0, x0, y1, x1),
        "xywh": (x0, y0, x1 - x0, y1 - y0),
        "center_xywh": ((x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0),
    }
    boxes = np.stack(layouts[format.removeprefix("rel_")], axis=1)
    return (np.rint(boxes) if dtype in WHOLES else boxes).astype(dtype)


def labeled(rng, format, dtype, size=(47, 61)):
    """Boxes of odd and even sides, some of them at the edges, with a mask and points each."""
    far = np.array(size[::-1])
    starts = rng.uniform(-6, far - 8, (6, 2)).clip(0)
    corners = np.hstack([starts, np.minimum(starts + rng.uniform(3, 30, (6, 2)), far)])
    corners = np.vstack([corners, [0, 0, *far], [0, 0, 5, 5], [*(far - 5), *far]])
    corners = np.rint(corners) if dtype in WHOLES else corners
    point_format = "rel_" * format.startswith("rel_") + ("yx" if "yx" in format[-2:] else "xy")
    places = corners.reshape(-1, 2, 2) / (far if format.startswith("rel_") else 1)
    places = places[..., ::-1] if point_format.endswith("yx") else places
    masks = np.zeros((len(corners), *size), bool)
    for mask, (left, top, right, bottom) in zip(masks, np.rint(corners).astype(int), strict=True):
        mask[top:bottom, left:right] = True
    fields = {
        "image": (noise(*size, 3), ap.Image()),
        "boxes": (written(corners, format, dtype, size), ap.Boxes(format)),
        "masks": (masks, ap.InstanceMasks()),
        "joints": (
            np.dstack([places, np.ones(places.shape[:2])]).astype(dtype),
            ap.Keypoints([(0, 1)], format=point_format),
        ),
        "places": (places.astype(dtype), ap.Keypoints((), format=point_format)),
    }
    return ({key: pair[index] for key, pair in fields.items()} for index in (0, 1))


@every_kind
def test_unchanged_pixels_leave_every_label_unchanged(format, dtype):
    for seed, transforms in enumerate(IDLE + LONE_MIXERS):
        sample, targets = labeled(np.random.default_rng(seed), format, dtype)
        if transforms in LONE_MIXERS:
            sample = {key: [value] for key, value in sample.items()}
        out = ap.Compose(transforms, targets)(sample, seed=seed)
        if transforms in LONE_MIXERS:
            sample, out = ({key: value[0] for key, value in each.items()} for each in (sample, out))
        assert_same(out, sample)


@every_kind
def test_what_one_pipeline_puts_out_another_takes_and_keeps(format, dtype):
    ran = 0
    for seed in range(3):
        rng = np.random.default_rng([seed, KINDS.index((format, dtype))])
        sample, targets = labeled(rng, format, dtype)
        layout = painted.pick(rng, ["single", "dense", "ragged"])
        if layout != "single":
            pack = np.stack if layout == "dense" else list
            sample = {key: pack([value] * 2) for key, value in sample.items()}
        transforms = painted.chain(rng, layout, True)
        try:
            first = ap.Compose(transforms, targets)(sample, seed=seed)
        except Refusal:
            continue
        assert_same(ap.Compose([], targets)(first), first)
        ran += 1
    assert ran
