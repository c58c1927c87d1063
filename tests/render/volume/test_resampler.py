"""The compiled resampler on stages that no transform would draw, with bounds checking on."""

import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from augpipe.core.splines import Lattice
from augpipe.render.opencv.resample import BORDERS
from augpipe.render.volume import resampler, voxels


def random_stage(rng, wild):
    matrix = rng.normal(0, (1, 1, 1, 5), (3, 4))
    shifts = rng.normal(0, 3, (*rng.integers(2, 5, 3), 3)).astype(np.float32)
    for values in (matrix, shifts) if wild else ():
        odd = rng.random(values.shape) < 0.2
        values[odd] = rng.choice([np.nan, np.inf, -np.inf, 1e30, -1e30, 2.0**31, 0], odd.sum())
    lattice = Lattice(shifts, rng.random(3), rng.normal(0, 2, 3)) if rng.random() < 0.3 else None
    sides, soft = rng.integers(1, 12, 3).tolist(), (rng.random(3) < 0.5).tolist()
    return voxels.Stage(matrix, sides, rng.choice(list(BORDERS)), soft, lattice)


def fuzz():
    rng = np.random.default_rng(0)
    for number in range(400):
        wild, nearest, dtype = number % 2, number % 3 == 0, ("i2", "f4")[number % 3 == 1]
        pixels = rng.integers(-99, 99, (*rng.integers(1, 9, 3), rng.integers(1, 4))).astype(dtype)
        pixels = pixels.copy("CF"[rng.integers(2)]).transpose(*rng.permutation(3), 3)
        pixels = pixels[tuple(slice(None, None, step) for step in rng.choice([1, 1, -1, 2], 4))]
        pixels.flags.writeable = False
        stages = [random_stage(rng, wild) for _ in range(rng.integers(1, 4))]
        fill = rng.integers(-99, 99, pixels.shape[3]).astype(dtype)
        out, expected = np.empty((2, *rng.integers(1, (11, 20, 20)), len(fill)), dtype)
        with np.errstate(all="ignore"):
            resampler.resample(pixels, stages, fill, nearest, out)
        if not wild:
            voxels.resample(pixels, stages, fill, nearest, expected)
            assert_allclose(out, expected, atol=0 if nearest else 1 if dtype == "i2" else 0.01)


@pytest.mark.slow
def test_no_stage_reaches_outside_the_memory_and_sane_ones_match_numpy():
    command = [sys.executable, "-c", f"import runpy; runpy.run_path({__file__!r})['fuzz']()"]
    subprocess.run(command, check=True, env=os.environ | {"NUMBA_BOUNDSCHECK": "1"})
