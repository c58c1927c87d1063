"""A widget for each parameter of a transform that can be tuned."""

import dataclasses
import math
from collections.abc import Iterator

import ipywidgets as widgets

from augpipe.core.params import Rule
from augpipe.engine.transform import Transform

_PLAIN = {bool: "choice", int: "whole", float: "number"}
_NOT_VISIBLE = ("fuse",)


def controls(transform: Transform) -> Iterator[tuple[str, int | None, widgets.ValueWidget]]:
    """For each widget: the parameter's name, the axis if it is a size, and the widget."""
    fields = (field for field in dataclasses.fields(transform) if field.init)
    for field in sorted(fields, key=lambda field: (field.name == "p", field.kw_only)):
        name, value = field.name, getattr(transform, field.name)
        rule = field.metadata.get("rule") or _guessed(field, value)
        if rule is None or rule.kind == "custom" or value is None or name in _NOT_VISIBLE:
            continue
        if rule.kind == "size":
            for side, axis in enumerate(("depth", "height", "width")[-len(value) :]):
                label = axis if name == "size" else f"{name} {axis}"
                yield name, side, _slider(label, value[side], rule, whole=True)
        elif rule.options == (False, True):
            yield name, None, widgets.Checkbox(value, description=name, **looks())
        elif rule.kind == "choice":
            options = [(str(option), option) for option in rule.options]
            yield (
                name,
                None,
                widgets.Dropdown(options=options, value=value, description=name, **looks()),
            )
        else:
            yield name, None, _slider(name, value, rule, whole=rule.kind.startswith("whole"))


def looks() -> dict[str, dict[str, str]]:
    return {"style": {"description_width": "initial"}, "layout": {"width": "auto"}}


def _guessed(field: dataclasses.Field[object], value: float) -> Rule | None:
    """A rule inferred from the value, for a field without one, as in a user's transform."""
    kind = _PLAIN.get(type(value))
    if kind is None:
        return None
    kind = "number" if field.type in (float, "float") else kind
    options = (False, True) * (kind == "choice")
    return Rule(kind, type(value), 0 if value >= 0 else -math.inf, options=options)


def _slider(
    name: str, value: float | tuple[float, ...], rule: Rule, whole: bool
) -> widgets.ValueWidget:
    """A slider between the parameter's bounds. A distant bound becomes three times the value."""
    ends = value if isinstance(value, tuple) else (value,)
    reach = 3 * max(map(abs, ends)) or (10 if whole or name in ("rotate", "shear") else 1)
    low = rule.low if rule.low >= -10 * reach else -reach
    high = rule.high if rule.high <= max(10 * reach, 1) else reach
    options = {"description": name, "continuous_update": False, **looks()}
    if whole:
        kind = widgets.IntRangeSlider if len(ends) == 2 else widgets.IntSlider
        return kind(value=value, min=math.ceil(low), max=int(high), **options)
    digits = max(0, 2 - math.floor(math.log10((high - low) or 1) + 0.3))
    step = 10.0**-digits
    # A slider's values are `min + k * step`, so they are round only if `min` is.
    low = min(math.ceil(low / step - 1e-9) * step, *ends)
    kind = widgets.FloatRangeSlider if len(ends) == 2 else widgets.FloatSlider
    return kind(value=value, min=low, max=high, step=step, readout_format=f".{digits}f", **options)
