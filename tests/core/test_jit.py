"""Numba's cache may be damaged or shared, and a fork may come at any moment."""

import multiprocessing
import os
import platform
import sys
import threading
from types import SimpleNamespace

import numpy as np
import pytest

import augpipe as ap
from augpipe.core.jit import compiled
from tests.tfdata.processes import ROOT, python

DAMAGE = {
    "empty": lambda data: b"",
    "cut": lambda data: data[: len(data) // 2],
    "zeroed": lambda data: data[:20] + bytes(len(data) // 2) + data[20 + len(data) // 2 :],
}


def double(number):
    return 2 * number


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    return tmp_path


@pytest.mark.parametrize("suffix", ["nbi", "nbc", "checksum"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_compiled_again_once(damage, suffix, cache):
    compiled(double, "int64(int64)")
    (file,) = cache.rglob(f"*.{suffix}")
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    for was_loaded in (False, True):
        kernel = compiled(double, "int64(int64)")
        assert (kernel(21), bool(kernel.stats.cache_hits)) == (42, was_loaded)


def test_each_signature_has_files_of_its_own(cache):
    assert compiled(double, "int64(int64)")(2) == compiled(double, "float64(float64)")(2) == 4
    assert len(list(cache.rglob("*.nbi"))) == 2


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it names a processor of x86")
def test_each_processor_has_files_of_its_own(cache):
    compiled(double, "int64(int64)")
    other = {"NUMBA_CACHE_DIR": str(cache), "NUMBA_CPU_NAME": "nehalem", "NUMBA_CPU_FEATURES": ""}
    program = f"from {__name__} import *; print(compiled(double, 'int64(int64)')(2))"
    with python("-c", program, env=other) as process:
        assert process.stdout.read() == "4\n"
    assert len(list(cache.rglob("*.nbi"))) == 2


@pytest.fixture
def script(tmp_path):
    """A program that compiles a small function: the fused kernel would take ten seconds."""
    path = tmp_path / "script.py"
    path.write_text(
        "from augpipe.core.jit import compiled\n"
        "print(compiled(lambda number: 2 * number, 'int64(int64)')(2))"
    )
    return path


def test_processes_that_start_together_share_one_cache(script, tmp_path):
    env = {"NUMBA_CACHE_DIR": str(tmp_path), "PYTHONPATH": str(ROOT)}
    with python(script, env=env) as first, python(script, env=env) as second:
        assert first.stdout.read() == second.stdout.read() == "4\n"
    written = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.nb?")}
    with python(script, env=env) as later:
        assert later.stdout.read() == "4\n"
    assert written
    assert written == {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.nb?")}


def test_it_runs_where_nothing_can_be_written(script, tmp_path):
    # Permissions do not bind root, but nobody can make a folder where a file is.
    for blocker in ("__pycache__", "home"):
        (tmp_path / blocker).touch()
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(tmp_path / "home"))
    with python(script, env=nowhere | {"PYTHONPATH": str(ROOT)}) as process:
        assert process.stdout.read() == "4\n"
    assert not list(tmp_path.rglob("*.nb?"))


def first_call():
    assert ap.Compose([ap.Resize(4), ap.Invert()])(np.zeros((8, 8, 3), np.uint8)).min() == 255


def fork_during_the_first_call(module):
    """Fork as soon as another thread starts to import `module`."""
    reached = threading.Event()
    watcher = SimpleNamespace(find_spec=lambda name, *_: reached.set() if name == module else None)
    sys.meta_path.insert(0, watcher)
    threading.Thread(target=first_call).start()
    assert reached.wait(120)
    child = multiprocessing.get_context("fork").Process(target=first_call, daemon=True)
    child.start()
    child.join(60)
    print(child.exitcode)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
@pytest.mark.parametrize("module", ["augpipe.render.compiled.fused", "numba.core.typing.arraydecl"])
def test_a_fork_during_another_threads_first_call_works(module):
    program = f"from {__name__} import *; fork_during_the_first_call({module!r})"
    with python("-c", program) as process:
        assert process.stdout.read() == "0\n"
