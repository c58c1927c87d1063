"""The compiled kernel stays within its memory, and is built only once."""

import os
import platform
import subprocess
import sys

import pytest

import augpipe as ap
from tests.images import ROOT, noise

AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+bmi2"}
CALL = (
    "import sys, numpy as np, augpipe as ap;"
    "out = ap.Compose([ap.Resize(4), ap.Invert()], fuse={})(np.zeros((8, 8, 3), np.uint8));"
    "print(out.min(), 'numba' in sys.modules)"
)


def start(*arguments, **environment):
    return subprocess.Popen(
        [sys.executable, *arguments],
        cwd=ROOT,
        env=os.environ | {"PYTHONPATH": str(ROOT)} | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def output(process):
    text, _ = process.communicate()
    assert process.returncode == 0, text
    return text.split()


@pytest.mark.parametrize("processor", [{}, AVX2], ids=["own", "avx2"])
@pytest.mark.slow
def test_no_program_reaches_outside_its_images(processor):
    if processor and platform.machine() != "x86_64":
        pytest.skip("AVX2 is for x86")
    fuzz = start("-m", "tests.render.compiled.fuzz", "2500", NUMBA_BOUNDSCHECK="1", **processor)
    assert output(fuzz)[-2:] == ["2500", "programs"]


@pytest.mark.slow
def test_fuse_false_needs_no_numba():
    assert output(start("-c", CALL.format(False))) == ["255", "False"]


@pytest.mark.slow
def test_bytes_need_no_kernel_for_floats():
    code = (
        "import sys, numpy as np, augpipe as ap;"
        "steps = [ap.Resize(4), ap.Normalize(), ap.Erasing(fill='noise'), ap.Cutout(2)];"
        "ap.Compose(steps)(np.zeros((2, 8, 8, 3), np.uint8));"
        "print('augpipe.render.compiled.fused_floats' in sys.modules)"
    )
    assert output(start("-c", code)) == ["False"]


@pytest.mark.slow
def test_a_later_process_loads_the_kernel_from_the_cache():
    ap.Compose([ap.Resize(4), ap.Invert()])(noise(8, 8, 3))
    misses = ";from augpipe.render.compiled.fused import run; print(len(run.stats.cache_misses))"
    printed = output(start("-c", CALL.format(True) + misses))
    assert printed == ["255", "True", "0"]
