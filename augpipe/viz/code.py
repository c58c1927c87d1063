"""A pipeline as the code that a user would write for it."""

import re
import textwrap

from augpipe.engine.transform import Transform
from augpipe.targets.target import KINDS
from augpipe.viz.probe import members

_STRING_OR_CALL = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|\b(\w+)\(""")


def source_code(aug: Transform) -> str:
    """The `repr`, one transform a line, with `ap.` before the names that are augpipe's."""
    ours = {type(each).__name__ for each in aug.walk_tree() if each.acts_as is type(each)}
    ours |= KINDS.keys()
    return _STRING_OR_CALL.sub(lambda found: "ap." * (found[1] in ours) + found[0], _lines(aug))


def _lines(transform: Transform) -> str:
    if not (inside := members(transform)):
        return repr(transform)
    body = textwrap.indent("".join(f"{_lines(each)},\n" for each in inside), "    ")
    return repr(transform).replace(repr(list(inside)), f"[\n{body}]", 1)
