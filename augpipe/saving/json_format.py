"""Pipelines as JSON. Loading builds registered classes only: it imports and evaluates nothing."""

import base64
import dataclasses
import difflib
import json
import math
from collections.abc import Hashable, Iterable
from typing import Any, TypeVar, cast

from augpipe.core.base_transform import REGISTRY, BaseTransform
from augpipe.core.frozen import Frozen, arguments, freeze
from augpipe.core.limits import limits
from augpipe.saving.upgrading import FORMAT_VERSION, from_version_1
from augpipe.targets.target import KINDS, Target

Built = TypeVar("Built", bound=Frozen)
_LONGEST_MESSAGE = 600


def to_json(transform: BaseTransform) -> str:
    document = {"format": "augpipe", "version": FORMAT_VERSION, "pipeline": encode(transform)}
    return json.dumps(document, indent=1)


def from_json(text: str | bytes) -> BaseTransform:
    if not isinstance(text, str | bytes):
        raise TypeError(f"from_json takes the saved text, got {type(text).__name__}.")
    try:
        plain = isinstance(text, bytes) or text.isascii()
        length = len(text) if plain else len(str(text).encode(errors="replace"))
        limits.check("json_bytes", length, "the document's length")
        text = text.removeprefix("\ufeff") if isinstance(text, str) else text
        document = json.loads(text, object_pairs_hook=without_repeats)
        if not isinstance(document, dict) or document.get("format") != "augpipe":
            raise ValueError('this is not a saved pipeline: it lacks "format": "augpipe".')
        version = document.get("version")
        if type(version) is not int or not 1 <= version <= FORMAT_VERSION:
            raise ValueError(
                f"the format version is {version!r}, and this augpipe reads 1 to "
                f"{FORMAT_VERSION}. Upgrade augpipe if a newer one saved it."
            )
        if document.keys() != {"format", "version", "pipeline"}:
            raise ValueError(f"expected format, version and pipeline, got {list(document)}.")
        pipeline = decode(document["pipeline"], version=version)
        if not isinstance(pipeline, BaseTransform):
            raise ValueError(f"the pipeline must be a transform, got {type(pipeline).__name__}.")
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise ValueError(f"from_json: the text is not JSON ({error}).") from None
    except RecursionError:
        raise ValueError("from_json: the nesting is past augpipe.limits.json_depth.") from None
    except (ValueError, TypeError, OverflowError) as error:
        raise ValueError(f"from_json: {shortened(str(error))}") from None
    return pipeline


def encode(value: object, where: str = "") -> object:
    if isinstance(value, BaseTransform | Target):
        return _encode_object(value)
    if isinstance(value, tuple | list):
        return [encode(each, where) for each in value]
    if isinstance(value, dict):
        if all(isinstance(key, str) for key in value):
            return {"dict": {key: encode(each, where) for key, each in value.items()}}
        # JSON's own keys are strings.
        return {"items": encode(list(value.items()), where)}
    if isinstance(value, bytes):
        return {"bytes": base64.b64encode(value).decode()}
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": repr(value)}
    if value is None or type(value) in (bool, int, float, str):
        return value
    raise ValueError(
        f"{where} is a {type(value).__name__}, which JSON cannot hold. Parameters are numbers, "
        "strings, bytes, and tuples or dicts of them; for code, subclass ap.Transform."
    )


def _encode_object(value: BaseTransform | Target) -> dict[str, object]:
    kind = type(value)
    name = value.saved_name
    if (KINDS if isinstance(value, Target) else REGISTRY).get(name) is not kind:
        raise ValueError(
            f"{name} has been defined again since this pipeline was built, or is not registered. "
            "Build the pipeline again."
        )
    args = {key: encode(each, f"{name}: {key}") for key, each in arguments(value).items()}
    return {"type": name, "args": args}


def decode(node: Any, depth: int = 0, version: int = FORMAT_VERSION) -> Any:
    limits.check("json_depth", depth, "the nesting")
    match node:
        case list():
            return tuple(decode(each, depth + 1, version) for each in node)
        case {"type": str(name), "args": dict(args)} if len(node) == 2:
            kind = KINDS.get(name) or REGISTRY.get(name)
            if kind is None:
                known = {**KINDS, **REGISTRY}
                what = "target" if nearest(name, known) in KINDS else "transform"
                raise ValueError(
                    f"{unknown(what, name, known)} Upgrade augpipe if a newer one saved it."
                )
            given = {key: decode(each, depth + 1, version) for key, each in args.items()}
            built = build(kind, dict(kind.once_implied) | given)
            is_old = version == 1 and isinstance(built, BaseTransform)
            return from_version_1(cast(BaseTransform, built)) if is_old else built
        case {"dict": dict(items)} if len(node) == 1:
            return {key: decode(each, depth + 1, version) for key, each in items.items()}
        case {"items": list(pairs)} if len(node) == 1:
            if not all(isinstance(pair, list) and len(pair) == 2 for pair in pairs):
                raise ValueError(f"items must be [key, value] pairs, got {pairs}.")
            return without_repeats(freeze(decode(pairs, depth + 1, version)))
        case {"bytes": str(text)} if len(node) == 1:
            try:
                return base64.b64decode(text, validate=True)
            except ValueError:
                raise ValueError(f"bytes must be base64, got {text!r}.") from None
        case {"float": "nan" | "inf" | "-inf" as text} if len(node) == 1:
            return float(text)
        case dict():
            raise ValueError(
                f"expected type and args, or one of dict, items, bytes and float, got {node}."
            )
    return node


def build(kind: type[Built], args: dict[str, object]) -> Built:
    fields = {field.name: field for field in dataclasses.fields(kind) if field.init}
    for name in args:
        if name not in fields:
            raise ValueError(
                f"{kind.__name__} has no parameter {name!r}.{suggestion(name, fields)} It takes "
                f"{list(fields)}. Correct the name, or upgrade augpipe if it is from a newer one."
            )
    for name, field in fields.items():
        if name not in args and field.default is field.default_factory is dataclasses.MISSING:
            raise ValueError(f"{kind.__name__} needs the parameter {name!r}. Add it to its args.")
    try:
        return kind(**args)
    except (ValueError, TypeError, RecursionError):
        raise
    except Exception as error:
        # A user's own checks may fail in any way on values that they did not expect.
        raise ValueError(f"{kind.__name__} refused its parameters with {error!r}.") from error


def nearest(name: object, known: Iterable[str]) -> str | None:
    """The name that `name` may be a misspelling of. A user's class matches without its module."""
    names = list(known)
    spellings = {each.rpartition(".")[2].lower(): each for each in names}
    spellings |= {each.lower(): each for each in names}
    text = str(name)[:_LONGEST_MESSAGE].lower()
    close = difflib.get_close_matches(text, spellings, 1)
    return spellings[close[0]] if close else None


def suggestion(name: object, known: Iterable[str]) -> str:
    return f" Did you mean {near}?" if (near := nearest(name, known)) else ""


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    own = " If it is your own, import the module that defines it first." * (
        what == "transform" or "." in name
    )
    return f"the {what} {name!r} is unknown.{suggestion(name, known)}{own}"


def shortened(message: str) -> str:
    """Messages quote the document, which can be megabytes long."""
    half = _LONGEST_MESSAGE // 2
    return message if len(message) <= 2 * half else f"{message[:half]} ... {message[-half:]}"


def without_repeats(pairs: Iterable[tuple[Hashable, object]]) -> dict[Hashable, object]:
    items: dict[Hashable, object] = {}
    for key, value in pairs:
        if key in items:
            raise ValueError(f"the key {key!r} is given twice in one object.")
        items[key] = value
    return items
