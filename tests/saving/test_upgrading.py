import copy
import pickle

import numpy as np
import pytest

import augpipe as ap
from tests.images import ROOT
from tests.releases.record_mixing import CODES, results


@pytest.mark.parametrize("code", CODES)
def test_stored_mixing_still_decides_for_the_whole_batch(code):
    stored = pickle.loads((ROOT / "tests/releases/0.2.0/mixing.pickle").read_bytes())
    aug, text, expected = stored[code]
    assert aug == ap.from_json(text) == ap.from_json(aug.to_json()) == copy.deepcopy(aug)
    for (pixels, weights), (old_pixels, old_weights) in zip(results(aug), expected, strict=True):
        np.testing.assert_allclose(list(pixels), list(old_pixels), atol=2)
        np.testing.assert_allclose(weights, old_weights, atol=1e-6)


@pytest.mark.parametrize("code", CODES)
def test_what_is_stored_now_stays_as_it_is(code):
    aug = eval(code, vars(ap))
    assert aug == ap.from_json(aug.to_json()) == pickle.loads(pickle.dumps(aug))
