"""The names of the class ids in TFRecord files."""

import codecs
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

from augpipe.datasets import finding
from augpipe.datasets.finding import Location

LabelMap: TypeAlias = Location | Mapping[int, str] | Mapping[str, int] | Sequence[str]
Named: TypeAlias = dict[int, list[str]]
"""The name of each id, and then other names that records may give it."""

_TOKEN = re.compile(
    r"""\#.*|[{}<>]|(\w+)\s*:\s*(?:"((?:\\.|[^"\\\n])*)"|'((?:\\.|[^'\\\n])*)'|(-?\w+))"""
)


def read(given: LabelMap, first: int) -> Named:
    """`first` is the id of the first name in a list."""
    if isinstance(given, Mapping):
        pairs = ((v, k) if isinstance(k, str) else (k, v) for k, v in given.items())
        found = {int(key): [finding.class_name(name)] for key, name in pairs}
        if len(found) < len(given):
            raise ValueError("label_map gives two classes the same id.")
        return found
    if not isinstance(given, str | os.PathLike):
        return _numbered(finding.class_names(given), first)
    with finding.reading(path := finding.absolute(given)):
        text = Path(path).read_text("utf-8-sig")
    if re.search(r"^\s*item\s*:?\s*[{<]", text, re.MULTILINE):
        return _items(text, path)
    names = [name for _, name in finding.lines(path)]
    # TF-Slim's labels.txt has lines such as "0:daisy".
    if all(re.match(r"\d+:", name) for name in names):
        return read({int(key): name for key, name in (n.split(":", 1) for n in names)}, first)
    return _numbered(list(map(finding.class_name, names)), first)


def _numbered(names: list[str], first: int) -> Named:
    """Where ids count from 1, many lists start with a name for 0, as ImageNet's of 1,001 do."""
    if names and names[0].strip("_").lower() in ("background", "dummy", "???"):
        first = 0
    return {key: [name] for key, name in enumerate(names, first)}


def _items(text: str, path: str) -> Named:
    """The Object Detection API's text format. The keypoints within an item have ids too."""
    found: Named = {}
    item: dict[str, str] = {}
    depth = 0
    for match in _TOKEN.finditer(text):
        depth += (match[0] in "{<") - (match[0] in "}>")
        if match[1] and depth == 1:
            value = match[4] or match[2] or match[3] or ""
            item[match[1]] = codecs.escape_decode(value.encode())[0].decode(errors="replace")
        elif match[0] in "}>" and not depth:
            names = [finding.class_name(item[k]) for k in ("display_name", "name") if item.get(k)]
            key = item.get("id", "")
            if not (names and key.isdecimal()) or int(key) in found:
                line = text.count("\n", 0, match.start()) + 1
                raise ValueError(
                    f"{path}, line {line}: an item needs a name, and an id of its own."
                )
            found[int(key)], item = names, {}
    if depth:
        raise ValueError(f"{path}: its braces do not match.")
    return found
