"""Finding the keypoints that swap in a flip, from their names."""

import re
from collections.abc import Iterator, Sequence
from typing import TypeAlias

from augpipe.targets.objects.keypoints import Keypoints

Pairs: TypeAlias = Sequence[Sequence[int]]

_OTHER = {"left": "right", "right": "left", "l": "r", "r": "l"}
_SIDE = re.compile(r"l|r|(left|right).*")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W_]")


def checked_pairs(pairs: Pairs | None, count: int | None) -> Pairs | None:
    """Check a reader's `flip_pairs=`. `count` is its number of keypoints, or None without any."""
    if pairs is None:
        return None
    if count is None:
        raise ValueError("flip_pairs is for keypoints. Pass keypoints=True as well.")
    pairs = Keypoints(pairs).flip_pairs or ()
    if (last := max(map(max, pairs), default=0)) >= count:
        raise ValueError(f"flip_pairs names row {last}, but the keypoints are 0 to {count - 1}.")
    return pairs


def pairs_by_name(names: Sequence[str]) -> Pairs | None:
    """Pairs such as `left_eye` and `right_eye`, `LShoulder` and `RShoulder`, `tl` and `tr`.

    None if the names do not tell: there is no pair, or one that names a side has no partner.
    """
    words = [tuple(word.lower() for word in _WORD.findall(name)) for name in names]
    rows = {each: row for row, each in enumerate(words)}
    pairs: list[tuple[int, int]] = []
    taken: set[int] = set()
    for row, each in enumerate(words):
        for mirrored in _mirrored(each):
            other = rows.get(mirrored, row)
            if other != row and not taken & {row, other}:
                pairs.append((row, other))
                taken |= {row, other}
    alone = (word for row, each in enumerate(words) if row not in taken for word in each)
    is_complete = pairs and not any(map(_SIDE.fullmatch, alone))
    return pairs if is_complete or len(names) == 1 else None


def _mirrored(words: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """What the name's mirror image may be called, the likeliest first."""
    spelt_out = tuple(re.sub("left|right", lambda side: _OTHER[side[0]], word) for word in words)
    yield tuple(_OTHER[word] if word in ("l", "r") else word for word in spelt_out)
    yield spelt_out
    for at, word in enumerate(words):
        if len(word) == 2 and word[1] in _OTHER:
            yield (*words[:at], word[0] + _OTHER[word[1]], *words[at + 1 :])
    if words and words[0][0] in _OTHER:
        yield (_OTHER[words[0][0]] + words[0][1:], *words[1:])
