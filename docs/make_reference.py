"""Write reference.md from the signatures and docstrings: `python docs/make_reference.py`."""

import inspect
import re
import textwrap
from pathlib import Path

from public_api import Entry, arguments, sections

import augpipe as ap
from augpipe.render.opencv.resample import INTERPOLATIONS

PAGE = Path(__file__).parent / "reference.md"

_TOP = f"""\
<!-- Written by `python docs/make_reference.py`. Edit the docstrings, or that script. -->

# Reference

Every public name, as `ap.Rotate` or `ap.datasets.load`. `help()` gives the same text. The
[gallery](gallery.md) shows each transform on a photo.

## Conventions

| Subject | Rule |
|---|---|
| Sizes | `(height, width)` in pixels, or `(depth, height, width)` in 3D. An int is a square or a cube. |
| Coordinates | Pixel `i` covers `[i, i+1)`, so a horizontal flip sends `x` to `width - x`. |
| Angles | Degrees, counter-clockwise. A hue is a fraction of the color circle. |
| Ranges | Each sample gets a random value from a pair `(low, high)`, uniformly unless the entry says otherwise. A range of integers includes both ends. `(v, v)` fixes the value. |
| Bare numbers | In place of a range, `x` means `(-x, x)` for offsets and angles, `(1 - x, 1 + x)` for color factors, and `(x, x)` for the rest, such as a sigma or a threshold. So `Rotate(30)` rotates by up to 30 degrees either way, and `Brightness(0)` changes nothing. Each entry says which. |
| Strengths | Fractions of the value range, so one pipeline serves every dtype: a noise of `0.1` is 25.5 levels of uint8. A transform's own `fill` and `color` are 0..1 too. A target's `fill` is in the image's own units. |
| `p` | Every transform takes the keyword `p`, the probability that it is applied. It is 1 unless the signature shows another default. |
| `interpolation` | {", ".join(f'`"{name}"`' for name in INTERPOLATIONS)}. Masks always take the nearest pixel. |
| `antialias` | A shrink averages the pixels that it would skip, as Pillow does, unless `antialias=False`. A 3D resize may skip this for a shrink by less than a factor of 2. |

`border` says what lies outside the image. For a row `a b c d`:

| `border` | Continues as | NumPy's `pad` | OpenCV |
|---|---|---|---|
| `"constant"` | the target's `fill` | `"constant"` | `BORDER_CONSTANT` |
| `"replicate"` | `a b c d d d d` | `"edge"` | `BORDER_REPLICATE` |
| `"reflect"` | `a b c d d c b`: the edge pixel is repeated | `"symmetric"` | `BORDER_REFLECT` |
| `"mirror"` | `a b c d c b a`: the edge pixel is not repeated | `"reflect"` | `BORDER_REFLECT_101` |
| `"wrap"` | `a b c d a b c` | `"wrap"` | `BORDER_WRAP` |
"""  # noqa: E501


_CONVENTIONS = (
    "Probability of applying the transform.",
    "Padding mode:",
    '"nearest", "linear", "cubic"',
)
"""How the texts for `p`, `border` and `interpolation` begin where they only repeat the above."""


def _literal(value: object) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(_literal, value))}{',' * (len(value) == 1)})"
    if isinstance(value, float) and len(repr(value)) > 10:
        for below in range(2, 13):
            if round(value * below) / below == value:
                return f"{round(value * below)}/{below}"
    if inspect.isclass(value):
        return value.__name__
    return f'"{value}"' if isinstance(value, str) else repr(value)


def signature(name: str, parameters: list[inspect.Parameter]) -> str:
    parts: list[str] = []
    for each in parameters:
        if each.name == "p" and each.default == 1:
            continue
        if each.kind is each.KEYWORD_ONLY and not any(part[0] == "*" for part in parts):
            parts.append("*")
        stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "")
        default = f"={_literal(each.default)}" * (each.default is not each.empty)
        parts.append(stars + each.name + default)
    line = f"{name}({', '.join(parts)})"
    return textwrap.fill(line, 100, subsequent_indent="    ", break_on_hyphens=False)


def _markdown(doc: str) -> str:
    """`doc` with its "Args:" as a list, and its "Returns:" as a paragraph."""
    listed = "".join(
        f"- `{name}`: {text}\n"
        for name, text in arguments(doc).items()
        if not text.startswith(_CONVENTIONS)
    )
    doc = re.sub(r"^Args:\n(?:    .*\n?)+", lambda _: listed, doc, flags=re.M)
    doc = re.sub(r"^Attributes:\n(?:    .*\n?)+", "", doc, flags=re.M)  # `_section` lists them.
    doc = re.sub(
        r"^Returns:\n(?:    .*\n?)+", lambda m: " ".join(m[0].split()) + "\n", doc, flags=re.M
    )
    return re.sub(r"\n{3,}", "\n\n", doc).strip()


def _is_attribute(entry: Entry) -> bool:
    owner = entry.name.rpartition(".")[0]
    return bool(owner) and not callable(entry.value) and not inspect.ismodule(vars(ap).get(owner))


def _entry(entry: Entry) -> str:
    parts = [f"### {entry.name.replace('__', '').replace('.call', ' call')}"]
    if entry.parameters is not None:
        name = "aug" if entry.name.endswith("__call__") else entry.name
        parts.append(f"```text\n{signature(name, entry.parameters)}\n```")
    elif isinstance(entry.value, tuple):
        parts.append(f"```text\n{_literal(entry.value)}\n```")
    # Tests run the manual's `python` blocks, and these are only fragments.
    text = _markdown(entry.doc).replace("```python", "```py")
    if getattr(entry.value, "needs_rgb", False):
        text = text.replace("\n", " Needs RGB or RGBA.\n", 1)
    return "\n\n".join([*parts, text]) + "\n"


def _section(entries: list[Entry]) -> str:
    """Attributes are listed under their class, before its methods."""
    blocks = []
    for entry in entries:
        if _is_attribute(entry):
            continue
        blocks.append(_entry(entry))
        owner = entry.name.removeprefix("datasets.")
        own = [e for e in entries if _is_attribute(e) and e.name.rpartition(".")[0] == owner]
        if own:
            blocks.append("".join(f"- `{e.name}`: {' '.join(e.doc.split())}\n" for e in own))
    return "\n".join(blocks)


def page() -> str:
    index = ["## Index\n", "| Section | Names |", "|---|---|"]
    body = []
    for title, entries in sections().items():
        body += [f"## {heading(title)}\n", text := _section(entries)]
        names = re.findall(r"^### (.+)", text, re.M)
        anchors = (name.lower().replace(".", "").replace(" ", "-") for name in names)
        links = ", ".join(
            f"[{name}](#{anchor})" for name, anchor in zip(names, anchors, strict=True)
        )
        index.append(f"| {title} | {links} |")
    return "\n".join([_TOP, *index, "", *body])


def heading(title: str) -> str:
    """A family's heading, which must not take the anchor of an entry such as `Resize`."""
    return f"{title} transforms" if hasattr(ap, title) else title


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
