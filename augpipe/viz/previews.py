"""`show` and `show_steps`: grids of a pipeline's output images."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import PIL.Image

from augpipe.core import params
from augpipe.core.base_transform import flattened
from augpipe.core.params import Rng
from augpipe.datasets import Samples
from augpipe.engine.batch import Entry
from augpipe.engine.transform import Transform
from augpipe.transforms.containers import Compose
from augpipe.transforms.input import Decode
from augpipe.transforms.output import PadBoxes
from augpipe.viz.captions import described
from augpipe.viz.panels import PAIRS_LEGEND, ClassNames, Painter, flip_pairs
from augpipe.viz.probe import Sample, look_at, probe
from augpipe.viz.sheet import Tile, sheet
from augpipe.viz.sources import Feeder, NamedSample

SIZE = 256
"""The default longer side of an image. Three fit side by side in a notebook."""
_MIXED = 4
"""The size of the batch that a mixing pipeline is shown on."""


class _Shot(NamedTuple):
    """One view of a sample, at one place in the pipeline."""

    panels: list[PIL.Image.Image]
    extent: str
    weights: list[str]
    log: list[Entry]
    has_pairs: bool


def show(
    aug: Transform,
    sample: object,
    n: int = 8,
    *,
    seed: int | Rng = 0,
    rows: int = 4,
    size: int = SIZE,
    class_names: ClassNames = None,
) -> PIL.Image.Image:
    """Show a sample beside several random augmentations of it, as one Pillow image.

    Masks, bounding boxes and keypoints are drawn on, and `Normalize` is undone. The rows wrap to
    fit a notebook.

    Args:
        aug: The pipeline.
        sample: An array, a path, encoded bytes or a sample. It may also be a batch, a folder, a
            list or a dataset.
        n: Number of augmentations of each sample.
        seed: The first seed. Each augmentation is captioned with its own, counted up from this.
        rows: Of several samples, how many to show.
        size: The longer side of each image, in pixels.
        class_names: Names for integer labels. None uses a dataset's `classes`.
    """
    return sheet(comparisons(aug, sample, n, seed, rows, size, class_names), size)


def comparisons(
    aug: Transform,
    sample: object,
    n: int,
    seed: int | Rng,
    rows: int,
    size: int,
    class_names: ClassNames,
) -> list[list[Tile]]:
    """For each sample, its original and its augmentations. The arguments are those of `show`."""
    n, rows, seed = whole("n", n, 1), whole("rows", rows, 1), first_seed(seed)
    studio = _Studio(
        aug, sample, rows, Painter(whole("size", size, 16), names_for(sample, class_names))
    )
    groups, seeds = [], itertools.count(seed)
    for row in range(min(rows, len(studio.items))):
        tiles = [studio.original(row)]
        for each in itertools.islice(seeds, n):
            shots = studio.shoot(row, each, [studio.feeder.aug])[-1]
            tiles.append(_tile(shots, f"seed {each}"))
        groups.append(tiles)
    return groups


def show_steps(
    aug: Transform,
    sample: object,
    *,
    seed: int | Rng = 0,
    size: int = SIZE,
    class_names: ClassNames = None,
) -> PIL.Image.Image:
    """Show the image after each transform, with its random values, as one Pillow image.

    Args:
        aug: The pipeline.
        sample: As in `show`. Of several samples, the first is shown.
        seed: The steps are those of the call `aug(sample, seed=seed)`.
        size: The longer side of each image, in pixels.
        class_names: Names for integer labels. None uses a dataset's `classes`.
    """
    studio = _Studio(
        aug, sample, 1, Painter(whole("size", size, 16), names_for(sample, class_names))
    )
    transforms = [each for each in flattened(studio.feeder.aug) if not isinstance(each, Decode)]
    start, *stages = studio.shoot(0, seed, [studio.feeder.reader, *transforms])
    tiles = [studio.original(0)]
    for transform, before, shots in zip(transforms, [start, *stages], stages, strict=False):
        name, notes = type(transform).__name__, []
        for view, shot in enumerate(() if transform.has_mixer else shots):
            lines = described(shot.log[len(before[view % len(before)].log) :], name)
            lines = lines or ["skipped" if transform.p < 1 else "no change to the image"]
            notes += [f"view {view}: {'; '.join(lines)}"] if len(shots) > 1 else lines
        tiles.append(_tile(shots, name, notes))
    return sheet([tiles], size)


def whole(name: str, value: object, low: int) -> int:
    try:
        return int(params.read_number(value, low, whole=True))
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name} {error}") from None


def first_seed(seed: int | Rng) -> int:
    """The seed as an int. A generator gives one of at most six digits, to fit a caption."""
    return int(seed.integers(10**6)) if isinstance(seed, Rng) else whole("seed", seed, 0)


def names_for(source: object, class_names: ClassNames) -> ClassNames:
    return source.classes if class_names is None and isinstance(source, Samples) else class_names


def first_items(feeder: Feeder, source: object, count: int) -> list[NamedSample]:
    """`count` samples, and more if the pipeline needs others to mix in."""
    items = list(itertools.islice(feeder.items(source), max(count, _MIXED * feeder.mixes)))
    if not items:
        raise ValueError("there are no samples to show.")
    return items


def most_boxes(aug: Transform) -> int | None:
    """The smallest `max_boxes` of any `PadBoxes` in the pipeline, or None."""
    return min((t.max_boxes for t in aug.walk_tree() if isinstance(t, PadBoxes)), default=None)


class _Studio:
    def __init__(self, aug: Transform, source: object, count: int, painter: Painter) -> None:
        self.feeder = Feeder(aug)
        self.items = first_items(self.feeder, source, count)
        self.samples = [self.feeder.opened(item) for item in self.items]
        self.painter = painter
        self.fuse = aug.may_fuse()

    def original(self, row: int) -> Tile:
        name, sample = self.items[row].name, self.samples[row]
        shots: list[_Shot] = []
        try:
            look_at(self.feeder.reader, sample, lambda seen: shots.append(self._shot(seen, None)))
        except ValueError as error:
            if name.startswith("sample "):
                raise
            raise ValueError(f"{name}: {error}") from None
        label = self.feeder.label(sample)
        title = "original" if name.startswith("sample ") else Path(name).name
        notes = [] if label is None else [f"label {self.painter.name(label)}"]
        return _tile(shots, title, notes + [PAIRS_LEGEND] * shots[0].has_pairs)

    def shoot(self, row: int, seed: int | Rng, stages: Sequence[Transform]) -> list[list[_Shot]]:
        """For each of `stages`, the views of one sample after it."""
        shots: list[list[_Shot]] = [[] for _ in stages]
        chain = [probe(lambda _: None)]
        for done, (stage, taken) in enumerate(zip(stages, shots, strict=True), 1):
            room = most_boxes(Compose(stages[:done]))
            chain += [stage, self._camera(taken, room)]
        sample = self.samples[row]
        if self.feeder.mixes:
            others = itertools.islice(itertools.cycle(self.samples), row, row + _MIXED)
            sample = self.feeder.batch(list(others))
        Compose(chain, self.feeder.targets, fuse=self.fuse)(sample, seed=seed)
        return shots

    def _camera(self, taken: list[_Shot], room: int | None) -> Transform:
        return probe(lambda seen: None if seen.row else taken.append(self._shot(seen, room)))

    def _shot(self, sample: Sample, room: int | None) -> _Shot:
        weights = [
            f"{self.painter.name(index)}: {fractions[index]:.0%}"
            for sketch in sample.sketches(pixels=False)
            if (fractions := sketch.weights) is not None
            for index in np.argsort(-fractions)[:4]
            if fractions[index] >= 0.005
        ]
        extent = "x".join(map(str, sample.extent))
        paired = any(map(flip_pairs, sample.spec.fields))
        return _Shot(self.painter.panels(sample, room), extent, weights, list(sample.log), paired)


def _tile(shots: Sequence[_Shot], title: str, notes: Sequence[str] = ()) -> Tile:
    extents = " and ".join(dict.fromkeys(shot.extent for shot in shots))
    weights = [f"label {', '.join(shots[0].weights)}"] if shots[0].weights else []
    panels = [panel for shot in shots for panel in shot.panels]
    return Tile(panels, f"{title}, {extents}", [*notes, *weights])
