"""Every built-in transform, as the example in its docstring builds it."""

import re

import augpipe as ap
from augpipe.core.base_transform import REGISTRY


def example(kind):
    found = re.search(r"Example: `(.+?)`", kind.__doc__, re.DOTALL)
    assert found, f"{kind.__name__}'s docstring needs a line: Example: `{kind.__name__}(...)`"
    transform = eval(f"({found[1]})", dict(vars(ap)))
    assert type(transform) is kind
    return transform


EXAMPLES = {name: example(kind) for name, kind in sorted(REGISTRY.items()) if kind.acts_as is kind}
