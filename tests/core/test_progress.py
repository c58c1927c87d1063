import sys

import pytest

from augpipe.core import progress


@pytest.mark.parametrize("terminal", [False, True])
def test_the_bar_shows_only_on_a_terminal(capsys, monkeypatch, terminal):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN", -1)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    with progress.Progress("Caching", 2000) as bar:
        bar.advance(2000)
    out, error = capsys.readouterr()
    assert not out
    assert "2,000/2,000" in error if terminal else not error
