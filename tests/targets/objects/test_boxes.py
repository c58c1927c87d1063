import numpy as np
import pytest
import tensorflow as tf

import augpipe as ap
from augpipe.core.steps import Erase
from augpipe.targets.objects.box_formats import BOX_FORMATS
from tests.images import noise

IMAGE = noise(64, 64, 3)
WHOLE_FORMATS = [format for format in BOX_FORMATS if not format.startswith("rel_")]


def moved(transforms, boxes, format="xyxy", image=IMAGE, **options):
    aug = ap.Compose(transforms, (ap.Image(), ap.Boxes(format, **options)))
    return aug(image, boxes, seed=0)[1]


def with_masks(transforms, **options):
    """An L along the left and the bottom of its box, a mask that is empty, and a square."""
    masks = np.zeros((3, 64, 64), np.uint8)
    masks[0, 8:56, 8:16] = masks[0, 48:56, 8:56] = masks[2, 20:30, 30:40] = 255
    boxes = np.float32([[8, 8, 56, 56], [24, 4, 50, 30], [28, 18, 42, 32]])
    targets = ap.Image(), ap.Boxes("xyxy", **options), ap.InstanceMasks(), ap.PerBox()
    return ap.Compose(transforms, targets), (IMAGE, boxes, masks, np.arange(3))


@pytest.mark.parametrize("rule", ["corners", "ellipse", "mask"])
def test_a_row_goes_with_its_mask_but_an_empty_mask_decides_nothing(rule):
    aug, sample = with_masks([ap.Crop(0, 20, 40, 40)], rule=rule)
    _, boxes, masks, ids = aug(*sample)
    assert ids.tolist() == [1, 2]
    assert boxes[0].tolist() == [4, 4, 30, 30]
    assert np.count_nonzero(masks, axis=(1, 2)).tolist() == [0, 100]
    batches = tf.data.Dataset.from_tensors(sample).repeat(2).batch(2).map(aug)
    assert batches.get_single_element()[3].numpy().tolist() == [[1, 2, -1]] * 2


def test_the_mask_rule_gives_the_tight_box_of_what_is_left():
    aug, sample = with_masks([ap.Crop(0, 20, 64, 40)], rule="mask")
    assert aug(*sample)[1].tolist() == [[0, 48, 36, 56], [4, 4, 30, 30], [10, 20, 20, 30]]
    assert ap.from_json(aug.to_json()) == aug
    with pytest.raises(ValueError, match=r"sample\[1\]: rule='mask' needs.*InstanceMasks"):
        moved([], [[1, 1, 9, 9]], rule="mask")


def test_the_mask_rule_leaves_padding_and_needs_no_true_box():
    aug, (image, boxes, masks, ids) = with_masks([], rule="mask")
    boxes[0], boxes[2] = 0, -1
    assert aug(image, boxes, masks, ids)[1].tolist() == [[8, 8, 56, 56], [24, 4, 50, 30]]


def test_an_object_that_is_erased_whole_goes_though_the_masks_are_not_erased():
    aug, sample = with_masks([ap.ObjectDropout(2, erase_masks=False)])
    assert aug(*sample)[3].tolist() == [1]


def test_a_box_without_a_mask_is_covered_as_a_box_and_is_not_pasted():
    class Patch(ap.Transform):
        def draw(self, rng, view):
            return Erase([(0, 20, 20, 64)], masks=True)

    aug, sample = with_masks([Patch()], min_visibility=0.5)
    assert aug(*sample)[3].tolist() == [0, 2]
    aug, sample = with_masks([ap.CopyPaste(1)])
    pair = [np.stack([value] * 2) for value in sample]
    pair[3][1] += 10
    assert aug(*pair)[3][0].tolist() == [1, 10, 12, -1, -1, -1]


@pytest.mark.parametrize("format", WHOLE_FORMATS)
def test_a_whole_box_that_rounds_to_too_little_is_dropped(format):
    frame = np.zeros((1080, 1920, 3), np.uint8)

    def kept(corners, **limits):
        boxes = moved([ap.ConvertBoxes(format)], np.float32([corners]), image=frame)
        return moved([ap.LetterBox(320)], boxes.astype(np.int32), format, frame, **limits)

    assert not len(kept([100, 100, 102, 130]))
    assert len(kept([96, 96, 122, 156], min_size=4, min_area=40))
    assert not len(kept([96, 96, 122, 156], min_size=4.2))
    assert not len(kept([96, 96, 122, 156], min_area=41))


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_a_sliver_that_its_dtype_cannot_hold_is_dropped(dtype):
    boxes = np.array([[0, 0, 1e-5, 9], [0, 0, 9, 9]], dtype)
    assert len(moved([ap.Pad((0, 0, 1500, 0)), ap.Pad(600)], boxes)) == 1


def test_whole_centered_boxes_keep_their_odd_sides():
    boxes = np.int32([[10, 10, 5, 5], [11, 11, 5, 7], [2, 62, 5, 5]])
    assert moved([ap.Invert()], boxes, "center_xywh").tolist() == boxes.tolist()
    sides = moved([ap.ConvertBoxes("xywh")], boxes[:2], "center_xywh")[:, 2:]
    assert sides.tolist() == [[5, 5], [5, 7]]


def test_coordinates_that_outgrow_their_dtype_are_refused():
    with pytest.raises(ValueError, match=r"sample\[1\]: a coordinate of 240 does not fit int8"):
        moved([ap.Rescale(4)], np.int8([[1, 1, 60, 60]]))


@pytest.mark.parametrize("format", WHOLE_FORMATS)
@pytest.mark.parametrize(
    ("step", "box"),
    [(ap.Crop(10, 10, 40, 40), [2, 2, 10.6, 10.8]), (ap.Resize(16), [0.8, 1.2, 2.4, 3.2])],
    ids=["cropped", "shrunk"],
)
def test_a_tiny_box_of_ours_is_not_taken_for_a_relative_box(step, box, format):
    tiny = moved([step, ap.ConvertBoxes(format)], np.float32([box]))
    again = moved([ap.ConvertBoxes("xyxy")], tiny, format)
    np.testing.assert_allclose(again, [[0, 0, 0.6, 0.8]], atol=1e-6)
    with pytest.raises(ValueError, match="looks relative"):
        moved([], [[0.3, 0.3, 0.4, 0.5]], format)


def test_extra_columns_stay_with_their_row():
    boxes = np.float32([[40, 40, 60, 60, 7, 0.5], [2, 4, 10, 12, 300, -1]])
    steps = [ap.Crop(0, 0, 32, 32), ap.ConvertBoxes("rel_xywh"), ap.PadBoxes(2)]
    aug = ap.Compose(steps, (ap.Image(), ap.Boxes("xyxy", extra_columns=True)))
    dataset = tf.data.Dataset.from_tensors((IMAGE, boxes)).map(aug)
    assert dataset.element_spec[1].shape == (2, 6)
    expected = [[1 / 16, 1 / 8, 1 / 4, 1 / 4, 300, -1], [-1] * 6]
    assert dataset.get_single_element()[1].numpy().tolist() == expected
    _, trace = ap.Rescale(2).record(IMAGE)
    back = trace.invert(boxes, ap.Boxes("xyxy", extra_columns=True))
    assert back.tolist() == [[20, 20, 30, 30, 7, 0.5], [1, 2, 5, 6, 300, -1]]
    with pytest.raises(ValueError, match="PerBox"):
        moved([], boxes)


@pytest.mark.parametrize("half", [(0, 0, 20, 10), (0, 10, 20, 20), (0, 0, 10, 20), (10, 0, 20, 20)])
def test_an_erased_region_over_half_of_a_rotated_box_leaves_half(half):
    class EraseRegion(ap.Transform):
        def draw(self, rng, view):
            return ap.Erase([half])

    for least, kept in [(0.49, 1), (0.51, 0)]:
        targets = ap.Image(), ap.Boxes("xyxy", min_visibility=least)
        aug = ap.Compose([ap.Rotate((45, 45)), EraseRegion()], targets)
        assert len(aug(noise(20, 20, 3), [[5, 5, 15, 15]])[1]) == kept
    # This box slips between the centers of the pixels.
    for least, kept in [(0.35, 1), (0.65, 0)]:
        targets = ap.Image(), ap.Boxes("xyxy", min_visibility=least)
        aug = ap.Compose([ap.Rotate((45, 45)), EraseRegion()], targets)
        assert len(aug(noise(20, 20, 3), [[1, 10.2, 19, 10.4]])[1]) == kept
