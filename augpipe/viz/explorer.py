"""`explore`: tuning a pipeline with sliders."""

import html
import io
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import partial

import PIL.Image

from augpipe.core.params import Rng
from augpipe.engine.transform import Chained, Transform
from augpipe.viz.code import names_in, source_code
from augpipe.viz.panels import ClassNames
from augpipe.viz.previews import comparisons, first_items, first_seed, names_for, whole
from augpipe.viz.probe import changed, members
from augpipe.viz.sheet import PAGE, sheet
from augpipe.viz.sources import Feeder

_Place = tuple[int, ...]
"""The path to a nested transform: its index in each container, from the outermost."""
_CONTROLS = 375
"""The width of the sliders' column in pixels. The images get the rest of the page."""
_STYLE = """<style>
.augpipe-explore .widget-inline-hbox .widget-label { min-width: 90px; }
.augpipe-explore .widget-inline-hbox .widget-readout { flex: none; width: auto; max-width: none; }
.augpipe-explore .widget-hslider .slider-container { flex: 1 1 40px; }
</style>"""
"""By default, ipywidgets cuts off a long name, and a range such as -15.0 to 15.0."""


def explore(
    aug: Transform,
    sample: object,
    n: int = 3,
    *,
    seed: int | Rng = 0,
    rows: int = 2,
    size: int = 224,
    class_names: ClassNames = None,
) -> "Explorer":
    """Tune a pipeline with sliders, beside a preview and its code. Needs Jupyter and ipywidgets.

    Args:
        aug: The pipeline.
        sample: One or several samples, as in `show`.
        n: Number of random augmentations of each sample.
        seed: The first seed, which has a slider too.
        rows: Of several samples, how many to show.
        size: The longer side of each image, in pixels.
        class_names: Names for integer labels. None uses a dataset's `classes`.
    """
    samples = [item.sample for item in first_items(Feeder(aug), sample, whole("rows", rows, 1))]
    names = names_for(sample, class_names)

    def draw(aug: Transform, seed: int) -> PIL.Image.Image:
        return sheet(comparisons(aug, samples, n, seed, rows, size, names), size, PAGE - _CONTROLS)

    caller = sys._getframe(1)
    return Explorer(aug, draw, first_seed(seed), caller.f_globals | caller.f_locals)


class Explorer:
    """What `explore` returns. It displays itself in Jupyter, and `pipeline` is the result."""

    def __init__(
        self,
        aug: Transform,
        draw: Callable[[Transform, int], PIL.Image.Image],
        seed: int,
        variables: Mapping[str, object],
    ) -> None:
        try:
            import ipywidgets as widgets
        except ImportError as error:
            raise ImportError("explore needs ipywidgets: pip install ipywidgets") from error
        from augpipe.viz.controls import controls, looks

        self.pipeline = self._given = aug
        self._show, self._names = draw, names_in(variables, aug)
        self._changes: dict[_Place, dict[str, object]] = {}
        self._image = widgets.Image(format="jpeg", layout={"min_width": "0", "margin": "0"})
        self._message, self._code = widgets.HTML(), widgets.HTML()
        self._seed = widgets.IntSlider(
            seed, max=seed + 100, description="seed", continuous_update=False, **looks()
        )
        self._draw(aug)
        self._seed.observe(lambda _: self._refresh(), "value")

        titles, pages = [], []
        for place, transform in _places(aug, ()):
            found = (
                [] if isinstance(transform, Chained) and not place else list(controls(transform))
            )
            for name, side, control in found:
                control.observe(partial(self._change, place, transform, name, side), "value")
            if found:
                titles.append("· " * (len(place) - 1) + type(transform).__name__)
                pages.append(widgets.VBox([control for _, _, control in found]))
        panel = widgets.Accordion(pages, titles=titles)
        panel.selected_index = next((i for i, t in enumerate(titles) if t != "Decode"), None)
        left = widgets.VBox(
            [self._seed, panel, self._message], layout={"flex": f"0 0 {_CONTROLS}px"}
        )
        both = widgets.HBox(
            [left, self._image], layout={"flex_flow": "row wrap", "align_items": "flex-start"}
        )
        self.widget = widgets.VBox([both, self._code, widgets.HTML(_STYLE)])
        self.widget.add_class("augpipe-explore")

    @property
    def code(self) -> str:
        """Python code that builds the tuned pipeline."""
        return source_code(self.pipeline, self._names)

    def __repr__(self) -> str:
        return self.code

    def _repr_mimebundle_(self, **options: object) -> dict[str, object]:
        return {**self.widget._repr_mimebundle_(**options), "text/plain": self.code}

    def _change(
        self,
        place: _Place,
        transform: Transform,
        name: str,
        side: int | None,
        change: Mapping[str, object],
    ) -> None:
        changes, value = self._changes.setdefault(place, {}), _rounded(change["new"])
        if side is not None:
            sides = changes.get(name, getattr(transform, name))
            assert isinstance(sides, tuple)
            value = (*sides[:side], value, *sides[side + 1 :])
        changes[name] = value
        self._refresh()

    def _refresh(self) -> None:
        """Redraw the preview. If the setting raises an error, keep the last one that worked."""
        try:
            self._draw(self._tuned(self._given, ()))
        except Exception as error:  # Jupyter would put it in a log that nobody has open.
            self._message.value = _as_text(str(error), "color: #d32f2f")

    def _tuned(self, transform: Transform, place: _Place) -> Transform:
        changes = dict(self._changes.get(place, {}))
        if inside := members(transform):
            changes["transforms"] = [self._tuned(t, (*place, i)) for i, t in enumerate(inside)]
        return changed(transform, **changes)

    def _draw(self, aug: Transform) -> None:
        encoded = io.BytesIO()
        image = self._show(aug, self._seed.value)
        image.save(encoded, "JPEG", quality=95, subsampling=0)
        self.pipeline = aug
        self._image.value = encoded.getvalue()
        # In a narrow notebook the images shrink by up to a third, and then move below the sliders.
        self._image.layout.flex = f"1 1 {image.width * 2 // 3}px"
        self._image.layout.max_width = f"{image.width}px"
        self._message.value, self._code.value = "", _as_text(self.code)


def _places(transform: Transform, place: _Place) -> Iterator[tuple[_Place, Transform]]:
    yield place, transform
    for index, member in enumerate(members(transform)):
        yield from _places(member, (*place, index))


def _rounded(value: object) -> object:
    """Remove a slider's floating-point noise, as in 0.30000000000000004."""
    if isinstance(value, tuple):
        return tuple(map(_rounded, value))
    return round(value, 10) if isinstance(value, float) else value


def _as_text(text: str, style: str = "") -> str:
    style = f"white-space: pre-wrap; word-break: normal; line-height: 1.4; {style}"
    return f'<pre style="{style}">{html.escape(text)}</pre>'
