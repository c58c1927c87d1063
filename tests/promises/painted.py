"""Scenes whose objects are painted into one color channel each, and chains to run them through."""

import dataclasses

import numpy as np

import augpipe as ap
from augpipe.core.errors import Refusal
from augpipe.engine.transform import Mixing
from tests import chains
from tests.cases import ADJUSTMENTS, needs_a_clip
from tests.catalogue import EXAMPLES

SIDE = 64
OBJECT_KEYS = ("boxes", "colors", "masks", "points")

# These need other fields than a scene has, or change the sample's structure or layout.
STILLS = [
    transform
    for name, transform in EXAMPLES.items()
    if not (needs_a_clip(transform) or transform.is_fork or isinstance(transform, Mixing))
    and name not in (*ADJUSTMENTS, "ChannelsFirst", "ConvertBoxes", "PadBoxes")
]
ERASERS = [each for each in STILLS if hasattr(each, "erase_masks")]
MOVERS = [each for each in STILLS if each.geometric and not each.sub_transforms()]
PLAIN_MOVERS = [each for each in MOVERS if not {"operations", "policy"} & vars(each).keys()]
MIXERS = [ap.MixUp(alpha=8), ap.CutMix(), ap.Mosaic(), ap.CopyPaste(0.7)]


def pick(rng, options):
    return options[rng.integers(len(options))]


def scene(rng, colors, size=(SIDE, SIDE), hollow=False):
    """Rectangles, or with `hollow` L-shapes, apart from each other and each with a keypoint."""
    quarters = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])[rng.permutation(4)[: len(colors)]]
    half = np.floor_divide(size[::-1], 2)
    sides = rng.integers(14, half, quarters.shape)
    starts = quarters * half + rng.integers(0, half - sides + 1)
    boxes = np.hstack([starts, starts + sides])
    masks, image = np.zeros((len(colors), *size), np.uint8), np.zeros((*size, 3), np.uint8)
    for mask, color, (left, top, right, bottom) in zip(masks, colors, boxes, strict=True):
        mask[top:bottom, left:right] = 1
        if hollow:
            mask[top + 9 : bottom, left + 9 : right] = 0
        image[..., color] |= 255 * mask
    points = np.hstack([starts + rng.uniform(4, 5, starts.shape), np.full((len(colors), 1), 2)])
    return {
        "image": image,
        "paint": image.copy(),
        "boxes": boxes.astype(np.float32),
        "colors": np.array(colors, np.int64),
        "masks": masks,
        "points": points[:, None].astype(np.float32),
    }


def outlined(sample):
    """A sample or a batch of whole rectangles, with their four corners as the boxes."""

    def corners(boxes):
        return boxes[..., [0, 1, 2, 1, 2, 3, 0, 3]].reshape(*boxes.shape[:-1], 4, 2)

    boxes = sample["boxes"]
    quads = list(map(corners, boxes)) if isinstance(boxes, list) else corners(boxes)
    return {"image": sample["image"], "colors": sample["colors"], "boxes": quads}


def targets(sample, boxes=None):
    known = {
        "image": ap.Image(),
        "paint": ap.Heatmap(flip_pairs=()),
        "boxes": boxes or ap.Boxes("xyxy"),
        "colors": ap.PerBox(),
        "masks": ap.InstanceMasks(),
        "points": ap.Keypoints(()),
    }
    return {key: known[key] for key in sample}


def scenes(rng, layout, hollow=False):
    """One scene, or a dense or ragged batch. A color is one object's, or none's."""
    if layout == "single":
        return scene(rng, [0, 1, 2], hollow=hollow)
    groups = pick(rng, [[[0], [1], [2]], [[0, 1], [], [2]], [[0, 1, 2]]])
    if layout == "ragged":
        sizes = rng.integers(48, 80, (len(groups), 2)).tolist()
        rows = [scene(rng, *pair, hollow) for pair in zip(groups, sizes, strict=True)]
        return {key: [row[key] for row in rows] for key in rows[0]}
    rows, most = [scene(rng, group, hollow=hollow) for group in groups], max(map(len, groups))
    for row in rows:
        for key in OBJECT_KEYS:
            widths = [(0, most - len(row[key]))] + [(0, 0)] * (row[key].ndim - 1)
            row[key] = np.pad(row[key], widths, constant_values=0 if key == "masks" else -1)
    return {key: np.stack([row[key] for row in rows]) for key in rows[0]}


def samples_of(output, layout):
    """Each sample of an output, without its rows of padding."""
    if layout == "single":
        return [output]
    rows = [{key: value[i] for key, value in output.items()} for i in range(len(output["image"]))]
    return [
        {k: v[row["colors"] >= 0] if k in OBJECT_KEYS else v for k, v in row.items()}
        for row in rows
    ]


def erasing(transform, through_masks):
    """`transform`, so that what it covers has no paint left and the labels are told."""
    if not hasattr(transform, "erase_masks"):
        return transform
    black = {"fill": 0} if hasattr(transform, "fill") else {}
    return dataclasses.replace(transform, occlude=True, erase_masks=through_masks, **black)


def chain(rng, layout, recolors, mixers=MIXERS):
    """Transforms from the whole catalogue, or without `recolors` those that move or erase."""
    erasers = [each for each in ERASERS if recolors or hasattr(each, "fill")]
    pools = [PLAIN_MOVERS, erasers, [chains.lossless(rng)], [chains.resampling(rng)]]
    pools += [STILLS, MOVERS] * recolors

    def some(most):
        count = rng.integers(1, most + 1)
        return [erasing(pick(rng, pick(rng, pools)), recolors) for _ in range(count)]

    if layout == "single":
        return some(4)
    mixing = [pick(rng, mixers) for _ in range(rng.integers(3))]
    return [*some(2), ap.Resize(SIDE), *mixing, *some(2), ap.PadTo(SIDE), ap.CenterCrop(SIDE)]


def run(transforms, sample, seed, boxes=None):
    """The output, or None if this chain is refused, as a crop larger than its image is."""
    try:
        return ap.Compose(transforms, targets(sample, boxes))(sample, seed=seed)
    except Refusal:
        return None
