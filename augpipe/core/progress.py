"""A progress bar, for work that may take minutes."""

import sys
import time
from typing import Self

_SECONDS_BETWEEN = 0.25
_WIDTH = 24


class Progress:
    """Shown on a terminal and in a notebook, and only after a short delay."""

    def __init__(self, label: str, total: int | None) -> None:
        self._label, self._total, self._done, self._shown = label, total, 0, False
        self._start = self._last = time.monotonic()
        # Jupyter gives stderr a red background.
        notebook = type(sys.stdout).__module__.startswith(("ipykernel", "google.colab"))
        terminal = sys.stderr is not None and sys.stderr.isatty()
        self._stream = sys.stdout if notebook else sys.stderr if terminal else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._shown:
            self._draw("\n")

    def advance(self, count: int = 1) -> None:
        self._done += count
        if self._stream and time.monotonic() > self._last + _SECONDS_BETWEEN:
            self._draw("")

    def _draw(self, end: str) -> None:
        self._last, self._shown = time.monotonic(), True
        if self._total is None:
            print(f"\r{self._label} {self._done:,}", end=end, file=self._stream, flush=True)
            return
        fraction, seconds = self._done / max(self._total, 1), self._last - self._start
        seconds = seconds if end else seconds * (1 - fraction) / max(fraction, 1e-9)
        line = (
            f"\r{self._label} [{'#' * int(fraction * _WIDTH):{_WIDTH}}] {self._done:,}/"
            f"{self._total:,} {seconds // 60:.0f}:{int(seconds % 60):02} {'' if end else 'left':6}"
        )
        print(line, end=end, file=self._stream, flush=True)
