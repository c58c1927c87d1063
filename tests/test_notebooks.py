"""Each notebook runs from top to bottom from an empty namespace, away from the checkout."""

import re
import subprocess
import sys

import nbformat
import numpy as np
import PIL.Image
import pytest
import tensorflow as tf
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook

from tests.images import ROOT

NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
STRICT = "import warnings, augpipe; warnings.simplefilter('error', augpipe.AugpipeWarning)"

RESET = f"{STRICT}\n%reset -f"
# What compiled code prints reaches the notebook through a thread, which needs a moment.
LAST = "import sys, time; time.sleep(0.2); sys.stderr.flush()"


def code_cells(path):
    return [cell for cell in nbformat.read(path, as_version=4).cells if cell.cell_type == "code"]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_it_is_stored_without_outputs(path):
    assert not any(cell.outputs for cell in code_cells(path)), "clear the outputs before committing"


def test_they_all_start_by_silencing_tensorflow():
    """In the kernel that they share below, only the first one imports it."""
    assert len({code_cells(path)[0].source for path in NOTEBOOKS}) == 1


def run(cells, folder):
    """They share a kernel, because importing TensorFlow takes longer than most notebooks do."""
    notebook = new_notebook(metadata=nbformat.read(NOTEBOOKS[0], 4).metadata)
    notebook.cells = [new_code_cell(source) for source in [*cells, LAST]]
    with pytest.MonkeyPatch.context() as patch:
        # Under pytest, ipykernel does not capture what compiled code prints.
        for name in ("PYTEST_CURRENT_TEST", "TF_CPP_MIN_LOG_LEVEL", "TF_ENABLE_ONEDNN_OPTS"):
            patch.delenv(name, raising=False)
        NotebookClient(notebook, timeout=300, startup_timeout=300).execute(cwd=folder)
    return notebook.cells


def log_lines(text):
    """Without the time and the thread, which differ from run to run."""
    return [re.sub(r"^\w\d{4} [\d:.]+ +\d+ |^[\d-]+ [\d:.]+: ", "", x) for x in text.splitlines()]


def standard_error(cells):
    outputs = (each for cell in cells for each in cell.outputs if each.get("name") == "stderr")
    return log_lines("".join(each.text for each in outputs))


def printed_by_importing_tensorflow():
    """Old versions log at import that CUDA's libraries are registered twice, whatever is set."""
    if tuple(map(int, tf.__version__.split(".")[:2])) >= (2, 20):
        return []
    program = f"{code_cells(NOTEBOOKS[0])[0].source}\nimport tensorflow"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    return log_lines(done.stderr.decode())


def on_class_folders(folder):
    """The second notebook as a user edits it. Only their color tells the classes apart."""
    for name, channel in (("red", 0), ("green", 1), ("blue", 2)):
        (folder / name).mkdir()
        for number in range(10):
            pixels = np.zeros((40, 40 + number, 3), np.uint8)
            pixels[..., channel] = 150 + 10 * number
            PIL.Image.fromarray(pixels).save(folder / name / f"{number}.png")
    export = f"EXPORT = {str(folder)!r}"
    return [
        *(cell.source.replace("EXPORT = None", export) for cell in code_cells(NOTEBOOKS[1])),
        "assert counts == {'blue': 10, 'green': 10, 'red': 10}",
        "assert history.history['val_accuracy'][-1] == 1",
    ]


def test_they_run_and_display_with_nothing_on_standard_error(tmp_path, tmp_path_factory):
    programs = [[cell.source for cell in code_cells(path)] for path in NOTEBOOKS]
    programs.append(on_class_folders(tmp_path_factory.mktemp("export")))
    cells = run([source for program in programs for source in (RESET, *program)], tmp_path)
    assert standard_error(cells) == printed_by_importing_tensorflow()
    displays = {
        "ap.show": "image/png",
        "ap.check": "text/html",
        "ap.explore": "application/vnd.jupyter.widget-view+json",
    }
    for cell in cells:
        kinds = {kind for output in cell.outputs for kind in output.get("data", ())}
        assert kinds >= {kind for call, kind in displays.items() if call in cell.source}
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform == "win32", reason="ipykernel captures no file descriptors there")
def test_a_warning_and_a_write_from_compiled_code_would_be_noticed(tmp_path):
    cells = ["import warnings; warnings.warn('from Python')", "import os; os.write(2, b'from C')"]
    printed = "\n".join(standard_error(run(cells, tmp_path)))
    assert "from Python" in printed and "from C" in printed
