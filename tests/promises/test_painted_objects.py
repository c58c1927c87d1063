"""Labels say where the paint is, after random chains from the whole catalogue."""

import numpy as np
import pytest
from scipy import ndimage

import augpipe as ap
from tests import chains, shapes
from tests.promises import painted

SEEDS = range(25)
every_layout = pytest.mark.parametrize("layout", ["single", "dense", "ragged"])


def inside(box, shape, slack):
    y, x = np.indices(shape[:2]) + 0.5
    left, top, right, bottom = box + np.multiply((-1, -1, 1, 1), slack)
    return (x >= left) & (x <= right) & (y >= top) & (y <= bottom)


def faults(out, paint, transforms):
    """What is wrong with one sample's labels. Resampling blurs an edge by a pixel or two."""
    kinds, unclaimed = {type(each) for each in transforms}, paint > 190
    # A crop around a small box enlarges those pixels.
    slack = 8 if kinds & {ap.CropToBox, ap.BoxCrop} else 1.5
    for row, (box, color) in enumerate(zip(out["boxes"], out["colors"], strict=True)):
        around = inside(box, paint.shape, slack)
        unclaimed[..., color] &= ~around
        if not paint[around, color].any() and min(box[2:] - box[:2]) > 3:
            yield f"box {box} holds no paint"
        x, y, visible = out["points"][row, 0]
        if visible and not paint[inside([x, y, x, y], paint.shape, 1.5), color].any():
            yield f"the keypoint at {x, y} is off its paint"
        if "masks" in out and not (mask := out["masks"][row] > 0).any():
            yield f"box {box} has outlived its mask"
        elif "masks" in out and (mask & ~around).any():
            yield f"box {box} does not hold its mask"
    # IoUCrop's own rule drops the boxes whose center it cuts off.
    if ap.IoUCrop not in kinds and ndimage.binary_erosion(unclaimed, np.ones((2, 2, 1))).any():
        yield "there is paint without a box"


@every_layout
@pytest.mark.parametrize("recolors", [False, True], ids=["in the image", "in a heatmap"])
@pytest.mark.parametrize("with_masks", [False, True], ids=["boxes", "masks"])
def test_every_label_is_on_its_paint_and_all_paint_has_a_label(layout, recolors, with_masks):
    ran, found = 0, []
    for seed in SEEDS:
        rng = np.random.default_rng([seed, recolors, with_masks, len(layout)])
        # Only a mask that is erased with the image knows which part of an L is left.
        sample = painted.scenes(rng, layout, hollow=with_masks and recolors)
        if not with_masks:
            del sample["masks"]
        transforms = painted.chain(rng, layout, recolors, painted.MIXERS[: 3 + with_masks])
        if (output := painted.run(transforms, sample, seed)) is not None:
            ran += 1
            for out in painted.samples_of(output, layout):
                paint = out["paint" if recolors else "image"]
                found += [(seed, fault, transforms) for fault in faults(out, paint, transforms)]
    assert not found
    assert ran > 0.6 * len(SEEDS)


@pytest.mark.parametrize("layout", ["dense", "ragged"])
@pytest.mark.parametrize("target", [ap.OrientedBoxes("corners"), ap.Polygons()], ids=repr)
def test_outlines_stay_on_their_paint_through_mixing(layout, target):
    exact, rows = isinstance(target, ap.Polygons), 0
    for seed in range(12):
        rng = np.random.default_rng(seed)
        mixer = painted.MIXERS[seed % (3 + exact)]
        transforms = [
            ap.Rotate(60),
            ap.Resize(painted.SIDE),
            mixer,
            ap.Affine(rotate=30, shear=9),
        ]
        sample = painted.outlined(painted.scenes(rng, layout))
        output = ap.Compose(transforms, painted.targets(sample, target))(sample, seed=seed)
        for out in painted.samples_of(output, layout):
            paint, labeled = out["image"], np.zeros(out["image"].shape, bool)
            for outline, color in zip(out["boxes"], out["colors"], strict=True):
                labeled[..., color] |= shapes.painted(outline, paint.shape[:2])
                rows += 1
            near = np.ones((3, 3, 1))
            assert not (ndimage.binary_erosion(paint > 60, near) & ~labeled).any(), seed
            # A rotated box stays whole where it is cut or covered, and a polygon does not.
            assert not (exact and (ndimage.binary_erosion(labeled, near) & (paint == 0)).any())
    assert rows > 24


@every_layout
def test_by_the_mask_rule_a_box_is_its_masks_extent(layout):
    rows = 0
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        sample, transforms = painted.scenes(rng, layout, True), painted.chain(rng, layout, True)
        output = painted.run(transforms, sample, seed, ap.Boxes("xyxy", rule="mask"))
        for out in painted.samples_of(output, layout) if output else ():
            for box, mask in zip(out["boxes"], out["masks"], strict=True):
                ((down, across),) = ndimage.find_objects(mask)
                assert box.tolist() == [across.start, down.start, across.stop, down.stop]
                rows += 1
    assert rows > len(SEEDS)


@pytest.mark.parametrize("layout", ["single", "dense"])
def test_a_row_stays_exactly_if_enough_of_its_paint_does(layout):
    cuts = [ap.Cutout(20), ap.CoarseDropout(), ap.GridShuffle(3), ap.RandomCrop(56, padding=4)]
    cuts, outcomes = [painted.erasing(each, False) for each in cuts], []
    for seed in range(3 * len(SEEDS)):
        rng = np.random.default_rng(seed)
        sample, least = painted.scenes(rng, layout), rng.uniform(0.1, 0.9)
        del sample["masks"]
        if layout == "single":
            transforms = chains.chain(rng, chains.lossless, lambda r: painted.pick(r, cuts), most=6)
        else:
            transforms = [painted.pick(rng, cuts), ap.CutMix(), painted.pick(rng, cuts)]
        output = painted.run(transforms, sample, seed, ap.Boxes("xyxy", least))
        if output is None:
            continue
        pairs = (painted.samples_of(each, layout) for each in (sample, output))
        for given, out in zip(*pairs, strict=True):
            for color in given["colors"]:
                fraction = out["image"][..., color].sum() / given["image"][..., color].sum()
                assert (color in out["colors"]) == (fraction >= least), (seed, transforms)
                outcomes.append(fraction >= least)
    assert min(outcomes.count(True), outcomes.count(False)) > len(SEEDS) / 2
