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


@pytest.mark.parametrize(("reduction", "scales"), [(1, (6, 2)), (2, (3, 1))])
def test_an_upright_resize_is_one_filter(reduction, scales):
    plan = plan_of(Warp(scaling(1 / 6, 1 / 2), (32, 16)), reduction=reduction)
    assert (plan.kernel, plan.filter.size) == (sampling.FILTER, (32, 16))
    assert (plan.filter.across, plan.filter.down) == pytest.approx(scales)


def test_ids_are_not_filtered():
    plan = plan_of(Warp(scaling(1 / 6, 1 / 2), (32, 16)), ids=True)
    assert (plan.kernel, plan.filter.size) == (sampling.RESIZE, (0, 0))


def test_a_mirrored_border_is_read_at_the_full_size():
    plan = plan_of(Warp(scaling(0.25, 0.25), (64, 96), border="mirror"))
    assert (plan.kernel, plan.filter.size, plan.restores) == (sampling.WARP, (32, 48), True)
    assert plan.back[0:5:4] == (4, 4)
