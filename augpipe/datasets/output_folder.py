"""A folder that is written whole or not at all, and safe names for what goes in it."""

import os
import re
import secrets
import shutil
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from augpipe.datasets import finding

_UNSAFE = re.compile(r'[\x00-\x1f\x7f-\x9f/\\:*?"<>|\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]')
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
_LONGEST = 200
"""In bytes. File systems allow 255, and a number and an extension are still to come."""


def check_empty(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise FileExistsError(f"{folder} is a file. Name a new or empty folder.")
    if folder.exists() and (names := sorted(os.listdir(folder))):
        raise FileExistsError(
            f"{folder} is not empty: it holds {finding.some(names)}. Name a new or empty folder."
        )


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """A hidden folder whose content becomes that of `folder` if all goes well."""
    # A folder that exists may be a mount point or the working directory, so it is not replaced.
    exists = folder.exists()
    draft = (folder if exists else folder.parent) / f".unfinished-{secrets.token_hex(4)}"
    draft.mkdir(parents=True)
    try:
        yield draft
        if exists:
            _move_in(draft, folder)
        else:
            draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _move_in(draft: Path, folder: Path) -> None:
    """Half-moved classes would look like a whole dataset, so a marker makes readers refuse it."""
    names, moving = os.listdir(draft), draft.rename(folder / finding.MOVING)
    try:
        for name in names:
            (moving / name).rename(folder / name)
    except BaseException:
        for name in set(names) - set(os.listdir(moving)):
            (folder / name).rename(moving / name)
        moving.rename(draft)
        raise
    moving.rmdir()


def safe(name: str) -> str:
    """`name` as a file name that is valid on every system, and that readers do not skip."""
    name = _UNSAFE.sub("_", unicodedata.normalize("NFC", name))
    name = re.sub(r"^\s|[\s.]$", "_", name.encode()[:_LONGEST].decode(errors="ignore"))
    return (
        f"_{name}"
        if not name or finding.HIDDEN.fullmatch(name) or _DEVICE.fullmatch(name)
        else name
    )


class UniqueNames:
    """Names that differ within each folder, even on a file system that ignores case."""

    def __init__(self) -> None:
        self._last: dict[tuple[str, str], int] = {}

    def take(self, folder: str, name: str) -> str:
        key, own = (folder, finding.spelling(name)), name
        while (folder, finding.spelling(own)) in self._last:
            self._last[key] += 1
            own = f"{name}-{self._last[key]}"
        self._last[folder, finding.spelling(own)] = 1
        return own
