"""Pipelines as the lists and mappings of a YAML, JSON or Hydra file."""

import dataclasses
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from augpipe.core.base_transform import REGISTRY, BaseTransform
from augpipe.core.errors import Refusal
from augpipe.core.frozen import Frozen, arguments, changed_arguments
from augpipe.saving import json_format
from augpipe.saving.json_format import Built
from augpipe.saving.yaml_format import EXPONENT, plain
from augpipe.targets.target import KINDS, Target

_ESCAPES = ({"bytes"}, {"dict"}, {"type", "args"})
"""The keys of the forms that `to_json` uses for what has no plainer one."""


def from_config(data: object, *, targets: object = None) -> Any:
    """Build a `Compose` from plain lists and dicts. Anything wrong with them raises ValueError.

    Args:
        data: A list in which each item is a transform's name, or a mapping from one name to its
            arguments. It may also be the arguments of `Compose`: a mapping with `transforms`, and
            perhaps `targets` and `seed`.
        targets: What each field holds. It replaces the `targets` in `data`.

    ```python
    ap.from_config(["HorizontalFlip", {"Rotate": {"degrees": 10, "p": 0.5}}])
    ```
    """
    try:
        pipeline = _pipeline(plain(data))
        if targets is None:
            return pipeline
        return type(pipeline)(**arguments(pipeline) | {"targets": targets})
    except RecursionError:
        raise ValueError("from_config: the nesting is past augpipe.limits.json_depth.") from None
    except (ValueError, TypeError, OverflowError) as error:
        raise ValueError(f"from_config: {json_format.shortened(str(error))}") from None


def to_config(transform: BaseTransform) -> list[Any]:
    json_format.encode(transform)  # Refuses what could not be loaded again.
    if _is_plain_list(transform):
        children = transform.sub_transforms()
        if [child.saved_name for child in children] != ["Compose"]:
            return [_written(child) for child in children]
    return [_written(transform)]


def _pipeline(data: object) -> Frozen:
    if isinstance(data, dict) and "transforms" in data:
        return _built(REGISTRY["Compose"], data, "")
    if isinstance(data, dict) and len(data) == 1:
        data = [data]
    if not isinstance(data, list):
        advice = " Parse the text first, as with yaml.safe_load." * isinstance(data, str | bytes)
        raise ValueError(
            f'expected a list of transforms, or a mapping with "transforms", got {data!r}.{advice}'
        )
    items = [_item(each, f"[{index}]") for index, each in enumerate(data)]
    if [item.saved_name for item in items] == ["Compose"]:
        return items[0]
    return json_format.build(REGISTRY["Compose"], {"transforms": items})


@contextmanager
def _at(place: str) -> Iterator[None]:
    """Prefix an error with its location in the config. The innermost location wins."""
    try:
        yield
    except Refusal:
        raise
    except (ValueError, TypeError, OverflowError) as error:
        raise Refusal(f"at {place.lstrip('.')}: {error}" if place else str(error)) from None


def _transforms(node: object, place: str) -> list[BaseTransform] | BaseTransform | None:
    if isinstance(node, list):
        return [_item(each, f"{place}[{index}]") for index, each in enumerate(node)]
    return None if node is None else _item(node, place)


def _item(node: object, place: str) -> BaseTransform:
    if isinstance(node, BaseTransform):
        return node
    with _at(place):
        if isinstance(node, list):
            return json_format.build(REGISTRY["Compose"], {"transforms": _transforms(node, place)})
        name, args = _named(node, "transform")
        if name not in REGISTRY:
            raise ValueError(json_format.unknown("transform", name, REGISTRY))
        return _built(REGISTRY[name], args, place)


def _named(node: object, what: str) -> tuple[str, object]:
    if isinstance(node, str):
        return node, None
    if isinstance(node, dict) and len(node) == 1 and isinstance(name := next(iter(node)), str):
        return name, node[name]
    advice = ""
    if isinstance(node, dict) and "_target_" in node:
        advice = " Write the name in place of _target_, as in {Rotate: {degrees: 10}}."
    elif isinstance(node, dict) and len(node) > 1:
        advice = " In YAML, indent the arguments further than the name, and start each item with -."
    raise ValueError(
        f"a {what} is a name, or a mapping from one name to its arguments. Got {node!r}.{advice}"
    )


def _built(kind: type[Built], args: object, place: str) -> Built:
    fields = {field.name: field for field in dataclasses.fields(kind) if field.init}
    if isinstance(args, list) and "transforms" in fields:
        args = {"transforms": args}
    if not isinstance(args, dict | None):
        first = min(fields.values(), key=lambda field: field.kw_only is True, default=None)
        example = f", as in {{{first.name}: {args!r}}}" if first else ""
        raise ValueError(f"the arguments of {kind.__name__} need their names{example}.")
    inside = f"{place}.{kind.__name__}" if place else ""
    values = {
        name: _argument(kind, fields[name], value, f"{inside}.{name}") if name in fields else value
        for name, value in (args or {}).items()
    }
    return json_format.build(kind, values)


def _argument(
    kind: type[Frozen], field: dataclasses.Field[object], value: object, place: str
) -> object:
    if _holds_targets(kind, field):
        return _targets(value, place)
    if not _holds_transforms(field):
        with _at(place):
            return _value(value if _takes_text(field) else _numbers(value))
    if isinstance(value, dict) and _holds_cases(field):
        return {key: _transforms(each, f"{place}[{key!r}]") for key, each in value.items()}
    return _transforms(value, place)


def _targets(node: object, place: str) -> object:
    if node is None or isinstance(node, Target):
        return node
    if isinstance(node, list):
        return [_targets(each, f"{place}[{index}]") for index, each in enumerate(node)]
    if isinstance(node, dict) and not _names_a_kind(node):
        fields = node["dict"] if _is_escaped(node) else node
        return {key: _targets(each, f"{place}.{key}") for key, each in fields.items()}
    with _at(place):
        name, args = _named(node, "target")
        if name not in KINDS:
            raise ValueError(json_format.unknown("target", name, KINDS))
        return _built(KINDS[name], args, place)


def _names_a_kind(node: dict[object, object]) -> bool:
    """Tells `{"Boxes": {"format": ...}}`, even misspelled, from a sample that has one field."""
    if len(node) != 1:
        return False
    ((name, args),) = node.items()
    if name in KINDS:
        return not (isinstance(args, str) and args in KINDS)
    if not (isinstance(name, str) and isinstance(args, dict)):
        return False
    near = json_format.nearest(name, KINDS)
    parameters = {field.name for field in dataclasses.fields(KINDS[near])} if near else set()
    return bool(args) and args.keys() <= parameters


def _is_escaped(node: dict[object, object]) -> bool:
    return node.keys() == {"dict"} and isinstance(node["dict"], dict)


def _value(node: object) -> object:
    if isinstance(node, list):
        return tuple(map(_value, node))
    if not isinstance(node, dict):
        return node
    if set(node) in _ESCAPES:
        return json_format.decode(node)
    return {key: _value(each) for key, each in node.items()}


def _numbers(node: object) -> object:
    """Convert "1e-3", which `yaml.safe_load` leaves a string, and raise for "(1, 2)" or "None"."""
    if isinstance(node, list):
        return list(map(_numbers, node))
    if isinstance(node, str) and (node.startswith("(") or node == "None"):
        raise ValueError(f"got the text {node!r}. YAML writes (1, 2) as [1, 2], and None as null.")
    return float(node) if isinstance(node, str) and EXPONENT.match(node) else node


def _takes_text(field: dataclasses.Field[object]) -> bool:
    return re.search(r"\b(str|Any|object)\b", str(field.type)) is not None


def _holds_targets(kind: type[Frozen], field: dataclasses.Field[object]) -> bool:
    return field.name == "targets" and issubclass(kind, BaseTransform) and kind.is_chain


def _holds_transforms(field: dataclasses.Field[object]) -> bool:
    return re.search(r"\bTransforms?\b", str(field.type)) is not None


def _holds_cases(field: dataclasses.Field[object]) -> bool:
    return re.search(r"\b(Mapping|dict)\b", str(field.type)) is not None


def _is_plain_list(value: object) -> bool:
    return type(value) is REGISTRY["Compose"] and changed_arguments(value).keys() == {"transforms"}


def _written(value: object) -> object:
    """Transforms or targets, in whatever lists and mappings hold them."""
    if isinstance(value, tuple | list):
        return list(map(_written, value))
    if isinstance(value, Mapping):
        cases = {
            k: each.sub_transforms() if _is_plain_list(each) else each for k, each in value.items()
        }
        return {key: _written(each) for key, each in cases.items()}
    if not isinstance(value, BaseTransform | Target):
        return value
    kind, args = type(value), {}
    fields = {field.name: field for field in dataclasses.fields(value)}
    for name, each in changed_arguments(value).items():
        if _holds_targets(kind, fields[name]):
            args[name] = _written_targets(each)
        else:
            args[name] = _written(each) if _holds_transforms(fields[name]) else _written_value(each)
    name = value.saved_name
    return {name: args} if args else name


def _written_targets(value: object) -> object:
    if isinstance(value, tuple):
        return list(map(_written_targets, value))
    if not isinstance(value, Mapping):
        return _written(value)
    fields = {key: _written_targets(each) for key, each in value.items()}
    return {"dict": fields} if _names_a_kind(fields) or _is_escaped(fields) else fields


def _written_value(value: object) -> object:
    if isinstance(value, tuple | list):
        return list(map(_written_value, value))
    if isinstance(value, Mapping) and set(value) not in _ESCAPES:
        return {key: _written_value(each) for key, each in value.items()}
    return value if isinstance(value, float) else json_format.encode(value)
