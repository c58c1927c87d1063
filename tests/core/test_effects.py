"""Padding, mirroring and repeating borders, which a field follows only if it says enough."""

import json
import math
import pickle

import numpy as np
import pytest
import tensorflow as tf

import augpipe as ap
from tests.cases import needs_a_clip
from tests.catalogue import EXAMPLES

IMAGE = np.zeros((24, 32, 3), np.uint8)
MASK = np.full((24, 32), 3, np.uint8)
POINTS = np.float32([[4, 6], [20, 8]])
BOXES = np.float32([[4, 6, 20, 18]])

NEVER_PAD = """
Compose([RandomResizedCrop(9), HorizontalFlip(), RandomRotate90(), Resize(20), Mosaic(p=0)])
Pad(0)
PadTo(24, multiple=8)
RandomCrop(24, pad_if_needed=True)
LetterBox((12, 16))
ScaleJitter((24, 32), scale=(1, 2))
ZoomOut((1, 1))
Rotate((180, 180))
Rotate((90, 90), expand=True)
Rotate(30, border="reflect")
Pad(4, border="replicate")
Affine(scale=(1.2, 2), translate=0.1)
Affine(rotate=10, scale=(1.25, 2))
Affine(shear=10, scale=(1.2, 2))
Affine(scale=(1.2, 2), translate=2, pixels=True)
Perspective(0.9, zoom=True)
GridDistortion(distortion=0.9)
GridShuffle()
MeshDistortion(keep_frame=True)
OpticalDistortion((-2, 0))
RandAugment(operations=["invert", "cutout"])
AugMix()
Erasing()
Rotate(30, p=0)
PadTo3D((6, 24, 32))
RandomCrop3D(6, pad_if_needed=True)
MaskCrop3D(6, pad_if_needed=True)
Affine3D(scale=(1.2, 2), translate=0.1)
Affine3D(rotate=180, size=3)
Affine3D(rotate=(180, 0, 0), size=(6, 16, 16))
CubeSymmetry()
TemporalCrop(9, pad_if_needed=True)
TemporalCrop(3, stride=2, pad_if_needed=True, border="constant")
""".strip().splitlines()

MAY_PAD = """
LetterBox(32)
Pad(1)
PadTo(25)
PadTo(multiple=16)
RandomCrop(8, padding=2)
RandomCrop(25, pad_if_needed=True)
ScaleJitter(16)
ZoomOut()
Rotate((90, 90))
Affine(scale=(0.9, 2))
Affine(scale=(1.2, 2), scale_y=(0.9, 1))
Affine(rotate=10, scale=(1.05, 1.1))
Affine(translate=0.1)
Perspective(0.3)
Elastic(alpha=4, sigma=6)
GridDistortion(distortion=0.5, keep_frame=False)
MeshDistortion()
OpticalDistortion(0.5)
RandAugment()
TrivialAugment()
AutoAugment()
Erasing(erase_masks=True)
ObjectDropout()
OneOf([Invert(), SomeOf([Rotate(20)], 1)])
Pad3D(1)
PadTo3D(7)
RandomCrop3D(7, pad_if_needed=True)
MaskCrop3D(6, margin=2)
Affine3D(rotate=20)
Affine3D(size=(8, 24, 32))
Elastic3D(alpha=4, sigma=6)
CoarseDropout3D(erase_masks=True)
TemporalCrop(4, stride=2, pad_if_needed=True, border="constant")
""".strip().splitlines()


def built(code):
    return eval(code, dict(vars(ap)))


def masks(transform, target, seeds=(0,)):
    """What `transform` makes of a mask that is all class 3."""
    clip = needs_a_clip(transform)
    sample = (np.stack([IMAGE] * 6), np.stack([MASK] * 6)) if clip else (IMAGE, MASK)
    aug = ap.Compose([transform], (ap.Volume() if clip else ap.Image(), target))
    return [aug(sample, seed=seed)[1] for seed in seeds]


@pytest.mark.parametrize("code", NEVER_PAD)
def test_a_mask_needs_no_fill_where_none_can_show(code):
    assert all((mask == 3).all() for mask in masks(built(code), ap.Mask(), range(20)))


@pytest.mark.parametrize("code", MAY_PAD)
def test_a_mask_needs_a_fill_where_it_can_show(code):
    assert any((mask == 255).any() for mask in masks(built(code), ap.Mask(255), range(20)))
    with pytest.raises(ValueError, match=r"ap\.Mask\(fill=255\)"):
        masks(built(code), ap.Mask())


@pytest.mark.parametrize("name", [name for name, each in EXAMPLES.items() if each.geometric])
def test_no_transform_pads_or_mirrors_without_saying_so(name):
    transform = EXAMPLES[name]
    if transform.has_mixer or "Box" in name or "IoU" in name or name == "Rasterize":
        return
    clip = needs_a_clip(transform)
    shape = (8, 40, 52) if clip else (40, 52)
    corners = np.float32([[24, 18, 3], [28, 18, 3], [24, 22, 3], [24, 18, 4]])
    corners = corners if clip else corners[:3, :2]
    image = ap.Volume() if clip else ap.Image()

    def outputs(value, target):
        aug = ap.Compose([transform], (image, target))
        return [aug(np.zeros((*shape, 3), np.uint8), value, seed=seed)[1] for seed in range(6)]

    try:
        assert all((mask == 3).all() for mask in outputs(np.full(shape, 3), ap.Mask()))
    except ValueError as error:
        assert "fill=255" in str(error)
    if name not in ("GridShuffle", "MaskCrop", "MaskCrop3D", "TemporalReverse"):
        try:
            moved = outputs(corners, ap.Keypoints(format="xyz" if clip else "xy"))
            assert all(np.linalg.det(points[1:] - points[0]) > 0 for points in moved)
        except ValueError as error:
            assert "flip_pairs" in str(error) or "unevenly" in str(error)


def test_a_dataset_is_refused_before_it_runs_unless_its_shapes_rule_padding_out():
    aug, sample = ap.Compose([ap.PadTo(24)]), {"image": IMAGE, "mask": MASK}
    known = tf.data.Dataset.from_tensors(sample)
    np.testing.assert_array_equal(next(iter(known.map(aug)))["mask"], MASK)
    specs = {"image": tf.TensorSpec([None, None, 3], tf.uint8)}
    specs["mask"] = tf.TensorSpec([None, None], tf.uint8)
    with pytest.raises(ValueError, match=r"PadTo on .*mask.*: it may pad"):
        tf.data.Dataset.from_generator(list, output_signature=specs).map(aug)
    with pytest.raises(ValueError, match=r"LetterBox on .*mask.*: it may pad"):
        ap.LetterBox(32).to_tf()(sample)


def test_a_bool_mask_is_padded_with_false():
    assert ap.Pad(1)(image=IMAGE, mask=MASK > 0)["mask"].sum() == MASK.size


def test_erasing_one_of_two_images_leaves_the_mask_alone():
    only = ap.Only(0, [ap.Erasing(erase_masks=True)])
    aug = ap.Compose([only], (ap.Image(), ap.Image(), ap.Mask()))
    np.testing.assert_array_equal(aug(IMAGE, IMAGE, MASK)[2], MASK)


@pytest.mark.parametrize(
    "code", ["HorizontalFlip()", "VerticalFlip()", "OneOf([Invert(), Transpose()], p=0.01)"]
)
def test_a_mirror_needs_flip_pairs(code):
    def mapped(value, target):
        aug = ap.Compose([built(code)], (ap.Image(), target))
        return tf.data.Dataset.from_tensors((IMAGE, value)).map(aug)

    maps = np.zeros((24, 32, 2), np.float32)
    for value, kind in ((POINTS, ap.Keypoints), (maps, ap.Heatmap)):
        with pytest.raises(ValueError, match=r"may mirror.*flip_pairs=\(\)"):
            mapped(value, kind())
        next(iter(mapped(value, kind(flip_pairs=()))))
    next(iter(mapped(POINTS[:1], ap.Keypoints())))
    next(iter(mapped(maps[..., :1], ap.Heatmap())))


def test_rotations_of_a_volume_need_no_flip_pairs_and_its_flips_do():
    def run(transform):
        targets = (ap.Volume(), ap.Keypoints(format="xyz"))
        return ap.Compose([transform], targets)(MASK[None], np.float32([[1, 2, 0.5]] * 2))

    for fine in (ap.CubeSymmetry(mirror=False), ap.Flip3D((1, 2), p_axis=1)):
        run(fine)
    for mirroring in (ap.CubeSymmetry(), ap.Flip3D(0)):
        with pytest.raises(ValueError, match="flip_pairs"):
            run(mirroring)


@pytest.mark.parametrize("border", ["reflect", "mirror", "wrap"])
@pytest.mark.parametrize(
    ("value", "target"),
    [
        (BOXES, ap.Boxes("xyxy")),
        (POINTS, ap.Keypoints(())),
        (np.float32([[[2, 2], [9, 2], [9, 9]]]), ap.Polygons()),
    ],
)
def test_objects_are_not_repeated_without_labels(border, value, target):
    with pytest.raises(ValueError, match="repeated objects would have no labels"):
        ap.Compose([ap.Rotate(20, border=border)], (ap.Image(), target))(IMAGE, value)
    unseen = ap.Compose([ap.PadTo(24, border=border)], (ap.Image(), target))
    np.testing.assert_array_equal(unseen(IMAGE, value)[1], value)


class Gives(ap.Transform):
    what: str

    def draw(self, rng, view):
        return built(self.what)


@pytest.mark.parametrize(
    ("what", "refused"),
    [
        ("Warp([[2, 0, -5], [0, 2, -5]])", None),
        ("Warp([[1, 0, 3], [0, 1, 0]])", "mask"),
        ("Displace([[[0, 2]] * 32] * 24)", "mask"),
        ("Erase([(0, 0, 4, 4)], masks=True)", "mask"),
        ("Compose([Rotate((20, 20))])", "mask"),
        ("Warp([[-1, 0, 32], [0, 1, 0]])", "points"),
        ("HorizontalFlip(p=1)", "points"),
        ("Warp([[1, 0, 3], [0, 1, 0]], border='wrap')", "points"),
    ],
)
def test_the_steps_of_a_users_transform_are_judged_as_they_are_drawn(what, refused):
    aug = ap.Compose(
        [Gives(what)], {"image": ap.Image(), "mask": ap.Mask(), "points": ap.Keypoints()}
    )
    if refused is None:
        assert (aug(image=IMAGE, mask=MASK, points=POINTS)["mask"] == 3).all()
    else:
        with pytest.raises(ValueError, match=rf"on sample\['{refused}'\]: "):
            aug(image=IMAGE, mask=MASK, points=POINTS)


def test_a_users_flip_takes_one_keypoint():
    aug = ap.Compose([Gives("HorizontalFlip(p=1)")], (ap.Image(), ap.Keypoints()))
    assert aug(IMAGE, POINTS[:1])[1].tolist() == [[28, 6]]


def test_a_trace_is_held_to_the_same_rules():
    _, boxed = ap.LetterBox(32).record(IMAGE)
    with pytest.raises(ValueError, match=r"LetterBox on .*mask.*: it may pad"):
        boxed.replay(image=IMAGE, mask=MASK)
    np.testing.assert_array_equal(boxed.invert(np.full((32, 32), 3), ap.Mask()), MASK)
    _, cropped = ap.CenterCrop(8).record(IMAGE)
    with pytest.raises(ValueError, match=r"invert: .*fill=255"):
        cropped.invert(MASK[:8, :8], ap.Mask())
    _, flipped = ap.HorizontalFlip(p=1).record(IMAGE)
    with pytest.raises(ValueError, match="flip_pairs"):
        flipped.replay(IMAGE, POINTS, targets=(ap.Image(), ap.Keypoints()))
    with pytest.raises(ValueError, match=r"invert: .*flip_pairs"):
        flipped.invert(POINTS, ap.Keypoints())
    with pytest.raises(ValueError, match=r"invert: .*flip_pairs"):
        flipped.invert(np.zeros((24, 32, 2), np.float32), ap.Heatmap())


def test_tta_needs_a_fill_only_for_pixels_that_no_view_shows():
    def model(batch):
        return np.full(batch.shape[:3], 3)

    assert (ap.tta(model, IMAGE, [ap.CenterCrop(8), ap.Compose([])], ap.Mask()) == 3).all()
    with pytest.raises(ValueError, match=r"no view shows.*fill=255"):
        ap.tta(model, IMAGE, [ap.CenterCrop(8)], ap.Mask())


@pytest.mark.parametrize(("kind", "channels"), [(ap.Flow, 2), (ap.Disparity, 1)])
def test_zero_is_a_distance_and_padding_must_be_given(kind, channels):
    values = iter([0, 4])

    def model(batch):
        return np.full((*batch.shape[:3], channels), next(values), np.float32)

    assert (ap.tta(model, IMAGE, [ap.Compose([])] * 2, kind()) == 2).all()

    def shrunk(target):
        aug = ap.Compose([ap.Affine(scale=(0.7, 0.7))], (ap.Image(), target))
        return aug(IMAGE, np.full((24, 32, channels), 10, np.float32))[1]

    with pytest.raises(ValueError, match=rf"may pad.*{kind.__name__}\(fill="):
        shrunk(kind())
    np.testing.assert_allclose(np.unique(shrunk(kind(fill=0)).round(3)), [0, 7])
    assert np.array_equal(np.isnan(shrunk(kind(fill=math.nan))), shrunk(kind(missing=0)) == 0)


def test_a_disparity_that_lost_its_meaning_is_missing_and_not_the_fill():
    aug = ap.Compose([ap.Pad((0, 2), border="replicate")], ap.Disparity(fill=0))
    np.testing.assert_array_equal(
        aug(np.ones((4, 2), "f"))[0], [np.nan] * 2 + [1, 1] + [np.nan] * 2
    )


@pytest.mark.parametrize("unknown", [1.6666668e9, -1e10, math.inf, math.nan])
def test_unknown_flow_does_not_blend(unknown):
    flow = np.ones((24, 32, 2), np.float32)
    flow[10, 10, 0] = unknown
    doubled = ap.Compose([ap.Rescale(2)], (ap.Image(), ap.Flow()))(IMAGE, flow)[1]
    known = np.ones((48, 64), bool)
    known[20:22, 20:22] = False
    np.testing.assert_allclose(doubled[known], 2, rtol=1e-6)
    assert not (abs(doubled[~known][:, 0]) <= 1e9).any()


def test_the_fill_is_no_foreground():
    mask = np.zeros((24, 32), np.uint8)
    mask[12, 16] = 1
    flat = ap.Compose([ap.PadTo(128), ap.MaskCrop(8)], (ap.Image(), ap.Mask(255)))
    deep = ap.Compose([ap.PadTo3D(40), ap.MaskCrop3D(4)], (ap.Volume(), ap.Mask(255)))
    dropped = ap.Compose([ap.Pad(4), ap.ObjectDropout()], (ap.Image(), ap.Mask(255)))
    for seed in range(10):
        assert 1 in flat(IMAGE, mask, seed=seed)[1]
        assert 1 in deep(IMAGE[None], mask[None], seed=seed)[1]
        assert 1 not in dropped(IMAGE, mask, seed=seed)[1]


def test_a_heatmap_stored_without_flip_pairs_has_none():
    document = json.loads(ap.Compose([], (ap.Image(), ap.Heatmap())).to_json())
    assert ap.from_json(json.dumps(document)).targets[1].flip_pairs is None
    assert pickle.loads(pickle.dumps(ap.Heatmap())).flip_pairs is None
    del document["pipeline"]["args"]["targets"][1]["args"]["flip_pairs"]
    assert ap.from_json(json.dumps(document)).targets[1].flip_pairs == ()
