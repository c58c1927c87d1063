"""Write reference.md from the signatures and docstrings: `python docs/make_reference.py`."""

import dataclasses
import inspect
import math
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from families import exported, families, slug

import augpipe as ap
from augpipe.render.opencv.resample import INTERPOLATIONS
from augpipe.targets.target import Target

PAGE = Path(__file__).parent / "reference.md"

_TOP = f"""\
<!-- Written by `python docs/make_reference.py`. Edit the docstrings, or that script. -->

# Reference

Every transform and target. All are in the top-level namespace: `ap.Rotate`, `ap.Mask`. The
[gallery](gallery.md) shows each transform on a photo.

## Conventions

| Subject | Rule |
|---|---|
| Sizes | `(height, width)` in pixels, or `(depth, height, width)` in 3D. An int is a square or a cube. |
| Coordinates | Pixel `i` covers `[i, i+1)`, so a horizontal flip sends `x` to `width - x`. |
| Angles | Degrees, counter-clockwise. Hues are in turns: 1 is the whole circle. |
| Ranges | A pair `(low, high)` is drawn from for each sample, uniformly unless the entry says otherwise. A range of whole numbers includes both ends. `(v, v)` fixes the value. |
| Bare numbers | In place of a range, `x` means `(-x, x)` for offsets and angles, `(1 - x, 1 + x)` for colour factors, and `(x, x)` for the rest, such as a sigma or a threshold. So `Rotate(30)` turns by up to 30 degrees either way, and `Brightness(0)` changes nothing. Each entry lists its ranges by kind. |
| Strengths | Shares of the value range, so one pipeline serves every dtype: a noise of `0.1` is 25.5 levels of uint8. A transform's own `fill` and `color` are 0..1 too. A target's `fill` is in the picture's own units. |
| `p` | Every transform takes the keyword `p`, the chance that it is applied. It is 1 unless the signature shows another default. |
| `interpolation` | {", ".join(f'`"{name}"`' for name in INTERPOLATIONS)}. Masks always take the nearest pixel. |
| `antialias` | A shrink by 2 or more averages the pixels that it would skip, unless `antialias=False`. |

`border` says what lies outside the picture. For a row `a b c d`:

| `border` | Continues as | NumPy's `pad` | OpenCV |
|---|---|---|---|
| `"constant"` | the target's `fill` | `"constant"` | `BORDER_CONSTANT` |
| `"replicate"` | `a b c d d d d` | `"edge"` | `BORDER_REPLICATE` |
| `"reflect"` | `a b c d d c b`: the edge pixel is repeated | `"symmetric"` | `BORDER_REFLECT` |
| `"mirror"` | `a b c d c b a`: the edge pixel is not repeated | `"reflect"` | `BORDER_REFLECT_101` |
| `"wrap"` | `a b c d a b c` | `"wrap"` | `BORDER_WRAP` |
"""  # noqa: E501


def _literal(value: Any) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(_literal, value))}{',' * (len(value) == 1)})"
    if isinstance(value, float) and len(repr(value)) > 10:
        for below in range(2, 13):
            if round(value * below) / below == value:
                return f"{round(value * below)}/{below}"
    return f'"{value}"' if isinstance(value, str) else repr(value)


def signature(kind: type) -> str:
    parts = []
    for each in inspect.signature(kind).parameters.values():
        if each.name == "p" and each.default == 1:
            continue
        if each.kind is each.KEYWORD_ONLY and "*" not in parts:
            parts.append("*")
        parts.append(each.name + f"={_literal(each.default)}" * (each.default is not each.empty))
    line = f"{kind.__name__}({', '.join(parts)})"
    return textwrap.fill(line, 100, subsequent_indent="    ", break_on_hyphens=False)


def _bare_meaning(rule: Any) -> str:
    """What a range makes of one number. Its reader is asked, since only that knows."""
    step = 1 if rule.kind == "whole span" else 0.125
    x = min(max(rule.low, 0) + step, rule.high)
    try:
        low, high = rule.read(x)
    except TypeError:
        return "Pairs only"
    if low == high:
        return "Ranges where `x` is `(x, x)`"
    centre = high - x
    if math.isclose(centre, 0, abs_tol=1e-9):
        return "Ranges where `x` is `(-x, x)`"
    return f"Ranges where `x` is `({centre:g} - x, {centre:g} + x)`"


def _facts(kind: type) -> Iterator[str]:
    """What the declarations say and a signature does not."""
    ranges: dict[str, list[str]] = {}
    for field in sorted(dataclasses.fields(kind), key=lambda field: field.kw_only):
        rule = field.metadata.get("rule")
        if rule and rule.kind.endswith("span"):
            ranges.setdefault(_bare_meaning(rule), []).append(f"`{field.name}`")
        elif rule and rule.kind == "choice" and isinstance(rule.options[0], str):
            options = list(map(_literal, rule.options))
            told = field.name in ("interpolation", "border")
            if not told and not all(option in kind.__doc__ for option in options):
                yield f"`{field.name}` is one of {', '.join(f'`{each}`' for each in options)}."
    for meaning, names in ranges.items():
        yield f"{meaning}: {', '.join(names)}."
    if getattr(kind, "needs_rgb", False):
        yield "Needs RGB or RGBA."


def _entry(kind: type) -> str:
    text, _, example = inspect.cleandoc(kind.__doc__).partition("Example: ")
    parts = [
        f"### {kind.__name__}",
        f"```text\n{signature(kind)}\n```",
        text.strip(),
        "\n".join(f"- {fact}" for fact in _facts(kind)),
        example and f"Example: {' '.join(example.split())}",
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def page() -> str:
    sections = {"Targets": exported(Target), **families()}
    index = ["## Index\n", "| Family | Names |", "|---|---|"]
    body = []
    for title, kinds in sections.items():
        links = ", ".join(f"[{kind.__name__}](#{slug(kind.__name__)})" for kind in kinds)
        index.append(f"| {title} | {links} |")
        body += [f"## {heading(title)}\n", *map(_entry, kinds)]
    return "\n".join([_TOP, *index, "", *body])


def heading(title: str) -> str:
    """A family's heading, which must not take the anchor of an entry such as `Resize`."""
    return f"{title} transforms" if hasattr(ap, title) else title


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
