"""What `check` found: as numbers, as plain text and as HTML."""

import html
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

_MOST_FAILURES = 10


@dataclass(frozen=True, repr=False)
class Report:
    """What `check` found. Print it, or display it in a notebook.

    Fractions are in 0..1. A dict of them has an entry for each cause, usually a transform.
    """

    samples: int
    """The number of samples that were read."""
    draws: int
    """How many times a sample went through the pipeline without an error."""
    warnings: tuple[str, ...]
    """What is probably a mistake, as sentences."""
    failures: tuple[tuple[str, str], ...]
    """The file or the position of each sample that raised an error, and the message."""
    boxes_lost: dict[str, float] | None
    """The fraction of bounding boxes that are dropped. None if there are no boxes."""
    boxes_outside: float | None = field(default=None, kw_only=True)
    """The fraction of boxes that were given partly or wholly outside their image."""
    keypoints_lost: dict[str, float] | None
    """The fraction of visible keypoints that become hidden. None if there are no keypoints."""
    uncounted: tuple[str, ...]
    """The mixing transforms. Objects that they move between samples do not count as lost."""
    fill: dict[str, float]
    """The fraction of output pixels that are padding or erased."""
    saturated: float
    """The fraction of output values, excluding padding, that are at black or white."""
    saturated_before: float
    """The same fraction in the input."""
    output: tuple[str, ...]
    """The dtypes and shapes of the output images."""
    low: float
    """The lowest value in the output images."""
    high: float
    """The highest value."""
    mean: float
    """The mean value."""
    std: float
    """The standard deviation of the values."""
    seconds: float
    """The time that one sample takes."""
    seconds_alone: dict[str, float]
    """The time of each transform when it is not fused with its neighbors, for one sample."""

    def __repr__(self) -> str:
        lines = [self._heading(), *(f"Warning: {text}" for text in self.warnings)]
        for title, rows in self._tables():
            width = max(len(name) for name, _ in rows)
            lines += ["", title, *(f"  {name:{width}}  {value}" for name, value in rows)]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        left = 'style="text-align: left"'
        parts = [f"<p><b>{html.escape(self._heading())}</b></p>"]
        parts += [
            f'<p style="border-left: 4px solid #e69500; padding-left: 8px">{html.escape(text)}</p>'
            for text in self.warnings
        ]
        parts.append('<table style="margin-left: 0; table-layout: auto">')
        for title, rows in self._tables():
            parts.append(f'<tr><th colspan="2" {left}>{html.escape(title)}</th></tr>')
            parts += [
                f"<tr><td {left}>{html.escape(name)}</td><td {left}>{html.escape(value)}</td></tr>"
                for name, value in rows
            ]
        # These classes keep Jupyter from typesetting what stands between two dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</table></div>'

    def _heading(self) -> str:
        counts = counted(self.draws, "draw"), counted(self.samples, "sample")
        return f"{counts[0]} from {counts[1]}, {counted(len(self.warnings), 'warning')}"

    def _tables(self) -> Iterator[tuple[str, list[tuple[str, str]]]]:
        if self.draws:
            lost = {"boxes lost": self.boxes_lost, "keypoints lost": self.keypoints_lost}
            aside = f", not counting {' and '.join(self.uncounted)}" * bool(self.uncounted)
            rows = [(name, _blame(each) + aside) for name, each in lost.items() if each is not None]
            if self.boxes_outside:
                rows.insert(0, ("input boxes outside the image", f"{self.boxes_outside:.1%}"))
            rows.append(("padded or erased pixels", _blame(self.fill)))
            saturated = f"{self.saturated:.1%} ({self.saturated_before:.1%} in the input)"
            shapes = ", ".join(self.output[:3]) + ", ..." * (len(self.output) > 3)
            spread = f"{self.low:.4g} to {self.high:.4g}, mean {self.mean:.4g}, std {self.std:.4g}"
            rows += [("values at black or white", saturated), ("image", shapes), ("range", spread)]
            yield "Output", rows
            times = [(f"{name} alone", each) for name, each in self.seconds_alone.items()]
            times.append(("the whole pipeline", self.seconds))
            yield "Time for one sample", [(name, f"{each * 1e3:.2f} ms") for name, each in times]
        if self.failures:
            more = len(self.failures) - _MOST_FAILURES
            rest = [("...", f"{more} more in report.failures")] * (more > 0)
            yield "Failures", [*self.failures[:_MOST_FAILURES], *rest]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _blame(fractions: Mapping[str, float]) -> str:
    causes = ", ".join(f"{name} {fraction:.1%}" for name, fraction in fractions.items())
    return f"{sum(fractions.values()):.1%}" + f" ({causes})" * bool(causes)
