from collections import Counter

import numpy as np
import pytest
import tensorflow as tf

import augpipe as ap


def digit(value):
    """Appends a digit to the number that the image holds."""
    return ap.Lambda(lambda image, rng: image * 10 + value)


def outcomes(transform):
    counts = Counter(transform(np.zeros((1, 1), np.uint16), seed=s).item() for s in range(1200))
    return {number: pytest.approx(count / 1200, abs=0.045) for number, count in counts.items()}


DIGITS = [digit(1), digit(2), digit(3)]


@pytest.mark.parametrize(
    ("transform", "expected"),
    [
        (ap.Compose(DIGITS, p=0.25), {0: 0.75, 123: 0.25}),
        (ap.OneOf(DIGITS, [1, 0, 3]), {1: 0.25, 3: 0.75}),
        (ap.SomeOf(DIGITS, 2), dict.fromkeys((12, 13, 23), 1 / 3)),
        (
            ap.SomeOf(DIGITS[:2], (0, 2), shuffle=True),
            {0: 1 / 3} | dict.fromkeys((1, 2, 12, 21), 1 / 6),
        ),
        (ap.SomeOf(DIGITS[:2], 2, replace=True), {11: 0.25, 12: 0.5, 22: 0.25}),
        (ap.RandomOrder(DIGITS), dict.fromkeys((123, 132, 213, 231, 312, 321), 1 / 6)),
    ],
)
def test_how_often_each_outcome_comes(transform, expected):
    assert outcomes(transform) == expected


@pytest.mark.parametrize("p", [0.1, 0.8])
@pytest.mark.parametrize("nested", [False, True])
def test_p_is_the_fraction_of_a_batch_that_changes(p, nested):
    aug = ap.Compose([ap.Compose([ap.Invert()], p=p) if nested else ap.Invert(p=p)])
    changed = aug(np.zeros((2000, 1, 1, 3), np.uint8), seed=0).any(axis=(1, 2, 3))
    assert changed.mean() == pytest.approx(p, abs=0.03)


def test_branches_give_one_view_each():
    aug = ap.Compose([digit(4), ap.Branches(DIGITS), digit(5)])
    assert [view.item() for view in aug(np.zeros((1, 1), np.uint16))] == [415, 425, 435]


def test_a_nested_compose_brings_its_targets():
    inner = ap.Compose([ap.Pad(1)], (ap.Image(), ap.Mask(fill=9)))
    blank = np.zeros((2, 2), np.uint8)
    assert ap.Compose([inner, ap.Invert()])(blank, blank)[1][0, 0] == 9


def test_repr_puts_positional_arguments_first():
    assert (
        repr(ap.Rotate(15, border="wrap", p=0.5)) == "Rotate((-15.0, 15.0), border='wrap', p=0.5)"
    )


def test_a_compose_is_like_a_list_and_keeps_its_settings():
    steps = [ap.Invert(), ap.Rotate(5), ap.Resize(8)]
    aug = ap.Compose(steps, ap.Heatmap(), seed=3, fuse=False)
    assert (len(aug), list(aug), aug[-1]) == (3, steps, steps[2])
    assert aug[1:] == ap.Compose(steps[1:], ap.Heatmap(), seed=3, fuse=False)
    assert aug[:1] + aug[1:] == aug == aug[:2] + steps[2] == steps[:1] + aug[1:]
    assert ap.Compose([])
    sometimes = ap.Compose(steps, p=0.5)
    assert list(sometimes + ap.Compose(steps)) == [sometimes, *steps]
    with pytest.raises(ValueError, match="a pipeline has one targets"):
        aug + ap.Compose([], ap.Mask())


def test_a_generator_as_seed_repeats_and_moves_on():
    aug, image = ap.Rotate(90), np.arange(64, dtype=np.uint8).reshape(8, 8)
    runs = [[aug(image, seed=rng) for _ in range(2)] for rng in map(np.random.default_rng, (1, 1))]
    np.testing.assert_array_equal(runs[0], runs[1])
    assert (runs[0][0] != runs[0][1]).any()
    rng = np.random.default_rng(1)
    first, second = tf.data.Dataset.from_tensors(image).repeat(2).map(lambda x: aug(x, seed=rng))
    assert (first.numpy() != second.numpy()).any()
