"""YAML, and what other parsers make of it, as plain data of a bounded size."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import yaml

from augpipe.core.limits import limits

EXPONENT = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$")


def read_yaml(text: str | bytes) -> object:
    """What a YAML text holds, within the limits for JSON. Anything wrong raises ValueError."""
    limits.check("json_bytes", len(text), "the document's length")
    try:
        return plain(yaml.load(text, _Loader))
    except yaml.YAMLError as error:
        raise ValueError(f"the text is not plain YAML: {error}") from None
    except RecursionError:
        raise ValueError("the nesting is past augpipe.limits.json_depth.") from None


class _Loader(yaml.SafeLoader):
    """Refuses a key that is given twice, where PyYAML would keep the last."""

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        super().flatten_mapping(node)
        # Merging with `<<` copies the keys, so each line of a short file can double them.
        limits.check("json_bytes", 256 * len(node.value), "a mapping's length")

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, seen = super().compose_mapping_node(anchor), set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if (key.tag, key.value) in seen:
                    line = key.start_mark.line + 1
                    raise ValueError(f"line {line}: the key {key.value!r} is given twice.")
                seen.add((key.tag, key.value))
        return node


# PyYAML takes 1e-3 for text, and wants 1.0e-3.
_Loader.add_implicit_resolver("tag:yaml.org,2002:float", EXPONENT, list("+-.0123456789"))


def plain(value: object) -> object:
    """A copy with lists and dicts for any sequences and mappings, within the limits for JSON.

    YAML's aliases let a short file stand for a huge or an endless document.
    """
    return _Copier().plain(value)


class _Copier:
    def __init__(self) -> None:
        self.length = 0

    def plain(self, value: object, depth: int = 0) -> object:
        limits.check("json_depth", depth, "the nesting")
        # About what `to_json` spends on a value, with its line and its indentation.
        self.length += 8 + depth + (len(value) if isinstance(value, str | bytes) else 0)
        limits.check("json_bytes", self.length, "the configuration's length as JSON")
        if isinstance(value, str | bytes):
            return value
        if isinstance(value, Mapping):
            return {key: self.plain(value[key], depth + 1) for key in value}
        if isinstance(value, Sequence):
            return [self.plain(each, depth + 1) for each in value]
        return value
