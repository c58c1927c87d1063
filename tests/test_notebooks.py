"""Each notebook runs from top to bottom from an empty namespace, away from the checkout."""

import nbformat
import pytest
from nbclient import NotebookClient

from tests.images import ROOT

NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
STRICT = "import warnings, augpipe; warnings.simplefilter('error', augpipe.AugpipeWarning)"


def code_cells(path):
    return [cell for cell in nbformat.read(path, as_version=4).cells if cell.cell_type == "code"]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_it_is_stored_without_outputs(path):
    assert not any(cell.outputs for cell in code_cells(path)), "clear the outputs before committing"


def test_they_all_start_by_silencing_tensorflow():
    """In the kernel that they share below, only the first one imports it."""
    assert len({code_cells(path)[0].source for path in NOTEBOOKS}) == 1


def test_they_run_and_display_with_nothing_on_standard_error(tmp_path, monkeypatch):
    # Under pytest, ipykernel does not capture what compiled code prints.
    for name in ("PYTEST_CURRENT_TEST", "TF_CPP_MIN_LOG_LEVEL", "TF_ENABLE_ONEDNN_OPTS"):
        monkeypatch.delenv(name, raising=False)
    # They share a kernel, because importing TensorFlow takes longer than most of them do.
    notebook = nbformat.v4.new_notebook(metadata=nbformat.read(NOTEBOOKS[0], 4).metadata)
    for path in NOTEBOOKS:
        notebook.cells += [nbformat.v4.new_code_cell(f"{STRICT}\n%reset -f"), *code_cells(path)]
    for number, cell in enumerate(notebook.cells):
        cell.id = str(number)
    NotebookClient(notebook, timeout=300, startup_timeout=300).execute(cwd=tmp_path)
    displays = {
        "ap.show": "image/png",
        "ap.check": "text/html",
        "ap.explore": "application/vnd.jupyter.widget-view+json",
    }
    for cell in notebook.cells:
        assert [each.text for each in cell.outputs if each.get("name") == "stderr"] == []
        kinds = {kind for output in cell.outputs for kind in output.get("data", ())}
        assert kinds >= {kind for call, kind in displays.items() if call in cell.source}
    assert not list(tmp_path.iterdir())
