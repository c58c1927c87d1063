"""Resample plans, against values worked out on paper."""

import pytest

from augpipe.core.matrix import scaling, translation
from augpipe.core.steps import Warp
from augpipe.render import sampling
from augpipe.render.fusion import chains


def plan_of(warp, size=(64, 96), ids=False, reduction=1):
    (chain,) = chains(size, [warp])
    window = tuple(end // reduction for end in sampling.pixels_of(chain.window))
    return sampling.plan_resample(chain, window, reduction, ids, [0.0] * 3 * sampling.MOST_LINES)


def test_padding_copies_the_image_and_fills_the_rest():
    plan = plan_of(Warp(translation(3, 5), (80, 100)))
    assert (plan.kernel, plan.shown, plan.window) == (sampling.COPY, (3, 5, 99, 69), (0, 0, 96, 64))


def test_a_window_beside_the_image_reads_nothing():
    assert plan_of(Warp(translation(200, 0), (8, 8))).kernel == sampling.NOTHING


@pytest.mark.parametrize(
    ("options", "halvings", "scales"),
    [
        ({}, (2, 1), (1.5, 1)),
        ({"reduction": 2}, (1, 0), (1.5, 1)),
        ({"ids": True}, (0, 0), (6, 2)),
    ],
)
def test_each_axis_is_halved_until_it_shrinks_by_less_than_two(options, halvings, scales):
    plan = plan_of(Warp(scaling(1 / 6, 1 / 2), (32, 16)), **options)
    assert (plan.kernel, plan.halvings, plan.restores) == (sampling.RESIZE, halvings, False)
    assert plan.back[0:5:4] == pytest.approx(scales)


def test_a_mirrored_border_is_read_at_the_full_size():
    plan = plan_of(Warp(scaling(0.25, 0.25), (64, 96), border="mirror"))
    assert (plan.kernel, plan.halvings, plan.restores) == (sampling.WARP, (2, 2), True)
    assert plan.back[0:5:4] == (4, 4)
