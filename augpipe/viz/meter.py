"""Measuring one run of a pipeline.

The output is measured on the pipeline as it is. A second run, with a probe on each side of every
transform, finds which transform is the cause.
"""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial

import numpy as np

from augpipe.codecs.source import Box, Sides, Source
from augpipe.core import matrix as mx
from augpipe.core.base_transform import flattened
from augpipe.core.buffers import Array
from augpipe.core.levels import Levels
from augpipe.core.spec import Field
from augpipe.core.steps import Displace, Erase, Warp
from augpipe.core.target import PixelKind, ShapeKind
from augpipe.engine.batch import Entry
from augpipe.engine.transform import Forking, Mixing, Transform
from augpipe.render.raster import Raster
from augpipe.render.style import Style
from augpipe.transforms.clips.intensity import Window
from augpipe.transforms.containers import Compose
from augpipe.transforms.input import Decode
from augpipe.viz import counts, slides
from augpipe.viz.probe import Sample, changed, members, nearest, probe, unit_colors

TOO_SMALL, INPUT = "min_size", "input"
_IDS = Style("the fill", smooth=False)
_TOLERANCE = 1e-5


class Tally:
    """Sums over runs."""

    def __init__(self) -> None:
        self.sums: dict[tuple[str, str], float] = defaultdict(float)
        """By quantity and transform. The transform "" stands for the output."""
        self.shapes: dict[str, None] = {}
        self.rows: set[tuple[str, int]] = set()
        """Each field of boxes that is not padded, with each number of rows that it had."""
        self.low, self.high = math.inf, -math.inf

    def add(self, other: "Tally") -> None:
        for key, value in other.sums.items():
            self.sums[key] += value
        self.shapes |= other.shapes
        self.rows |= other.rows
        self.low, self.high = min(self.low, other.low), max(self.high, other.high)

    def total(self, quantity: str) -> float:
        return self.sums.get((quantity, ""), 0)

    def by_transform(self, quantity: str) -> dict[str, float]:
        return {name: each for (of, name), each in self.sums.items() if of == quantity and name}


class Meter:
    def __init__(self, aug: Transform) -> None:
        self.mixers = {type(each).__name__ for each in aug.walk_tree() if isinstance(each, Mixing)}
        # Mixing and forking multiply the objects, so the count starts again at each of them.
        self.legs = 1
        chain = [self._at(self._start, "Decode")]
        for transform in flattened(aug):
            if isinstance(transform, Forking) or transform.has_mixer:
                chain.append(self._at(partial(self._arrive, self.legs - 1)))
                self.legs += 1
            chain.append(self._wrapped(transform, self.legs - 1))
        chain.append(self._at(self._leave))
        self._written: dict[str, Field] = {}
        end = probe(
            lambda _: None, lambda spec: self._written.update((f.name, f) for f in spec.fields)
        )
        targets, fuse = aug.bound_pipeline.targets, aug.may_fuse()
        self._probed = Compose(chain, targets, fuse=fuse)
        self._whole = Compose(
            [probe(lambda _: None), aug, probe(self._end), end], targets, fuse=fuse
        )
        self._tally, self._clock = Tally(), 0.0

    def run(self, sample: object, seed: int) -> Tally:
        self._tally, self._clock = Tally(), time.perf_counter()
        self._probed(sample, seed=seed)
        self._whole(sample, seed=seed)
        return self._tally

    def _wrapped(self, transform: Transform, leg: int) -> Transform:
        if inside := members(transform):
            return changed(transform, transforms=[self._wrapped(t, leg) for t in inside])
        if isinstance(transform, Decode):
            return transform
        name, recolors = type(transform).__name__, transform.needs_range
        recolors = (recolors and not transform.geometric) or isinstance(transform, Window)

        def count(sample: Sample, sign: int) -> None:
            sums = self._tally.sums
            if name not in self.mixers:
                for noun, amount in counts.present(sample).items():
                    sums[f"{noun} {leg}", name] += sign * amount
            if recolors and sample.spec.images:
                sums["saturated", name] -= sign * _at_ends(sample).mean()

        before = self._at(lambda sample: count(sample, 1))
        return Compose([before, transform, self._at(lambda sample: count(sample, -1), name)])

    def _at(self, look: Callable[[Sample], None], ending: str | None = None) -> Transform:
        """A probe whose own time is not counted. The time since the last one goes to `ending`."""

        def timed(sample: Sample) -> None:
            sample.render()
            if ending:
                self._tally.sums["seconds", ending] += time.perf_counter() - self._clock
            look(sample)
            self._clock = time.perf_counter()

        return probe(timed)

    def _start(self, sample: Sample) -> None:
        sums = self._tally.sums
        sums["inputs", ""] += 1
        given = counts.given(sample)
        sums["boxes given", ""] += given["boxes"]
        sums["boxes outside", ""] += given["outside"]
        for noun, count in counts.present(sample).items():
            sums[f"{noun} 0", INPUT] += given[noun] - count
        sums["encoded", ""] += any(field.encoded for field in sample.spec.fields)
        if sample.spec.images:
            sums["saturated before", ""] += _at_ends(sample).mean()

    def _arrive(self, leg: int, sample: Sample) -> None:
        for noun, count in counts.present(sample).items():
            self._tally.sums[f"{noun} {leg}", ""] += count

    def _leave(self, sample: Sample) -> None:
        """A small mask may survive in only one of the two runs, since this one resamples it more.

        So what `_end` finds too small is counted from here, and the losses add up to the output's.
        """
        for noun, count in counts.present(sample).items():
            self._tally.sums[f"{noun} {self.legs - 1}", TOO_SMALL] += count

    def _end(self, sample: Sample) -> None:
        tally, sums, leg = self._tally, self._tally.sums, self.legs - 1
        large = sample.returned(self._written)
        fitting = dict(large)
        for index, rows in large.items():
            field = self._written[sample.spec.fields[index].name]
            if field.padded:
                fitting[index] = rows & (rows.cumsum() <= field.rows)
            elif field.owner is not None and not isinstance(field.target, PixelKind):
                tally.rows.add((field.name, int(rows.sum())))
        stages = [counts.present(sample, rows) for rows in (large, fitting)]
        for noun in stages[0]:
            kept, returned = (stage[noun] for stage in stages)
            sums[f"{noun} {leg}", TOO_SMALL] -= kept
            sums[f"{noun} {leg}", "PadBoxes"] += kept - returned
            sums[f"{noun} {leg}", ""] += returned
        sums["outputs", ""] += 1
        shapes = (f.target for f in sample.spec.fields if isinstance(f.target, ShapeKind))
        has_masks = any(isinstance(target, PixelKind) for target in shapes)
        for step, before, after in sample.log:
            if has_masks and isinstance(step, Warp):
                moved = mx.bounds(step.matrix, mx.frame(before[-2:]))
                sums["cuts", step.origin] += not mx.fits(moved, after[-2:])
                sums["shrinks masks", step.origin] += _shrinks(step)

        names, ids = _fill(sample, self.mixers)
        for name, count in zip(names, np.bincount(ids.ravel())[1:], strict=False):
            sums["fill", name] += count / ids.size
        if sample.spec.images and not ids.all():
            ends = _at_ends(sample)
            own = nearest(ids[..., None], ends.shape[-3:-1])[..., 0] == 0
            sums["saturated", ""] += ends[..., own, :].mean() if own.any() else 0

        raster = sample.rasters()[0]
        field = self._written[raster.style.name]
        pixels = raster.render().astype(field.written_dtype, copy=False)
        shape = np.moveaxis(pixels, -1, 0).shape if field.planar else pixels.shape
        shape = shape if field.planar or field.tail else shape[:-1]
        tally.shapes[f"{pixels.dtype}{list(shape)}"] = None
        values = pixels.astype(np.float64).ravel()
        finite = values[np.isfinite(values)]
        sums["not finite", ""] += finite.size < values.size
        sums["values", ""] += finite.size
        sums["sum", ""] += finite.sum()
        sums["squares", ""] += np.square(finite).sum()
        tally.low, tally.high = finite.min(initial=tally.low), finite.max(initial=tally.high)


def _at_ends(sample: Sample) -> Array:
    image = sample.rasters()[0]
    image = slides.patches(image) if slides.is_slide(image) else image
    values = unit_colors(image, sample)[..., : sample.view.channels]
    return (np.abs(values) < _TOLERANCE) | (np.abs(values - 1) < _TOLERANCE)


@dataclass
class _Blank(Source):
    shape: tuple[int, ...]

    def read(self, box: Box, sides: Sides) -> Array:
        return np.zeros((*(each.stop - each.start for each in box), 1), np.uint8)


def _shrinks(step: Warp) -> bool:
    """Whether it scales down in any direction, so that a small mask may fall between its pixels."""
    linear = np.reshape(step.matrix, (3, 3))[:2, :2]
    return bool(np.linalg.svd(linear, compute_uv=False).min() < 1 - _TOLERANCE)


def _may_pad(entry: Entry) -> bool:
    step, before, after = entry
    assert isinstance(step, Warp)
    shown = mx.bounds(mx.inverse(step.matrix), mx.frame((after[0], after[1])))
    return not mx.fits(shown, (before[0], before[1]))


def _fill(sample: Sample, mixers: Collection[str]) -> tuple[list[str], Array]:
    """Transform names, and a map of the output that is `i + 1` where name `i` padded or erased."""
    log = sample.log
    names = list(dict.fromkeys(entry.step.origin for entry in log))
    sides = log[0].before[-2:] if log else sample.size
    # On a very large image, fuse the warps up to the crop, so that only the crop is allocated.
    first = next((at for at, each in enumerate(log) if not slides.is_large(each.after)), None)
    if first is not None and slides.is_large(log[0].before):
        warps = [each for each in log[: first + 1] if isinstance(each.step, Warp)]
        cause = next(filter(_may_pad, warps), log[first]).step.origin
        levels = Levels(np.dtype(np.uint8), (names.index(cause) + 1,))
        raster = Raster(_IDS, _Blank((*sides, 1)), levels)
        raster.pending = [each.step for each in warps]
        ids, log = np.array(raster.render()), log[first + 1 :]
    else:
        ids = np.zeros((*sides, 1), np.uint8)
    for step, _, after in log:
        number, size = names.index(step.origin) + 1, (after[-2], after[-1])
        if isinstance(step, Warp) and step.origin in mixers:
            # Other samples cover the rest of a mosaic. Estimate them by repeating this one.
            step = Warp(step.matrix, step.size, border="wrap")
        if isinstance(step, Warp | Displace):
            raster = Raster(_IDS, ids, Levels(ids.dtype, (number,)))
            raster.pending.append(step)
            ids = np.array(raster.render())
        elif isinstance(step, Erase) and step.depths is None:
            ids[step.covered(size)] = number
        elif ids.shape[:2] != size:
            ids = np.zeros((*size, 1), np.uint8)
    return names, ids[..., 0]
