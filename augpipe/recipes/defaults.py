"""Giving a user's targets the fill and the filters that a recipe's source has."""

from collections.abc import Iterator, Mapping

from augpipe.core.frozen import reader_of
from augpipe.targets.target import Target


def each_target(targets: object) -> Iterator[Target]:
    if isinstance(targets, Target):
        yield targets
    elif isinstance(targets, Mapping | tuple | list):
        for each in targets.values() if isinstance(targets, Mapping) else targets:
            yield from each_target(each)


def with_defaults(targets: object, defaults: Mapping[type, Mapping[str, object]]) -> object:
    """`targets`, with `defaults` for the parameters that their own declarations leave unset."""
    if isinstance(targets, Mapping):
        return {key: with_defaults(each, defaults) for key, each in targets.items()}
    if isinstance(targets, tuple | list):
        return tuple(with_defaults(each, defaults) for each in targets)
    for kind, values in defaults.items():
        if isinstance(targets, kind) and isinstance(targets, Target):
            fields = targets.__dataclass_fields__
            unset = {
                name: value
                for name, value in values.items()
                if getattr(targets, name) == reader_of(fields[name])(fields[name].default)
            }
            return targets.with_arguments(**unset)
    return targets
