"""The compiled kernel stays within its memory, and is built wherever augpipe is installed."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import augpipe as ap
from tests.pictures import ROOT

AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+bmi2"}
CALL = (
    "import sys, numpy as np, augpipe as ap;"
    "out = ap.Compose([ap.Resize(4), ap.Invert()], fuse={})(np.zeros((8, 8, 3), np.uint8));"
    "print(out.min(), 'numba' in sys.modules, ap.__file__)"
)


def start(*arguments, folder=ROOT, **environment):
    return subprocess.Popen(
        [sys.executable, *arguments],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(folder)} | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def output(process):
    text, _ = process.communicate()
    assert process.returncode == 0, text
    return text.split()


@pytest.mark.parametrize("processor", [{}, AVX2], ids=["own", "avx2"])
def test_no_program_reaches_outside_its_pictures(processor):
    if processor and platform.machine() != "x86_64":
        pytest.skip("AVX2 is for x86")
    fuzz = start("-m", "tests.render.compiled.fuzz", "2500", NUMBA_BOUNDSCHECK="1", **processor)
    assert output(fuzz)[-2:] == ["2500", "programs"]


def test_fuse_false_needs_no_numba():
    assert output(start("-c", CALL.format(False)))[:2] == ["255", "False"]


def test_processes_that_start_together_share_one_cache(tmp_path):
    processes = [start("-c", CALL.format(True), NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2)]
    assert [output(process)[:2] for process in processes] == [["255", "True"]] * 2
    written = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.nb?")}
    assert output(start("-c", CALL.format(True), NUMBA_CACHE_DIR=str(tmp_path)))[0] == "255"
    assert written
    assert written == {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.nb?")}


def test_it_runs_where_nothing_can_be_written(tmp_path):
    package = tmp_path / "augpipe"
    shutil.copytree(Path(ap.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    # Permissions do not bind root, but nobody can make a folder where a file is.
    for blocker in (package / "render" / "__pycache__", tmp_path / "home"):
        blocker.touch()
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(tmp_path / "home"))
    process = start("-c", CALL.format(True), folder=tmp_path, **nowhere)
    assert output(process) == ["255", "True", str(package / "__init__.py")]
    assert not list(tmp_path.rglob("*.nb?"))
