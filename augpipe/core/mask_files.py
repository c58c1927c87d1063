"""Which mask file a dataset has paired with an image file, so that an error can name it.

A sample carries only its image's path. Another field would change what iterator checkpoints hold.
"""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_MASKS: dict[str, str] = {}


def remember(images: Iterable[str], masks: Iterable[str]) -> None:
    _MASKS.update(zip(images, masks, strict=True))


def find(image: str, data: bytes) -> str | None:
    """The mask file of `image`, if its bytes are `data`. Several datasets may share an image."""
    with suppress(KeyError, OSError):
        if Path(_MASKS[image]).read_bytes() == data:
            return _MASKS[image]
    return None
