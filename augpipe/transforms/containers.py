"""Transforms made of other transforms."""

import bisect
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, reduce
from typing import Any, TypeAlias, overload

import numpy as np

from augpipe.core import columns, params
from augpipe.core.base_transform import Drawn, Where
from augpipe.core.frozen import FrozenDict
from augpipe.core.params import Param, Rng, WholeSpan
from augpipe.core.spec import Spec
from augpipe.core.view import View
from augpipe.engine.call import setting
from augpipe.engine.seeds import seed_words
from augpipe.engine.transform import Chained, Container, Forking, Transform
from augpipe.targets.target import Target

Transforms: TypeAlias = Param[Sequence[Transform], tuple[Transform, ...]]

_MOST_ORDERS = 720


def read_transforms(value: object) -> tuple[Transform, ...]:
    if not params.is_sequence(value):
        raise TypeError(f"must be a list of transforms, got {value!r}.")
    for item in value:
        if isinstance(item, type) and issubclass(item, Transform):
            raise TypeError(f"holds the class {item.__name__}. Write {item.__name__}(...).")
        if not isinstance(item, Transform):
            raise TypeError(f"holds {item!r}, not a transform. Wrap a function in ap.Lambda.")
    return tuple(value)


def _read_choices(value: object) -> tuple[Transform, ...]:
    if not (transforms := read_transforms(value)):
        raise ValueError("must hold at least one transform.")
    return transforms


def _read_targets(value: object) -> object:
    if value is None or isinstance(value, Target):
        return value
    if isinstance(value, Mapping):
        return FrozenDict({key: _read_targets(each) for key, each in value.items()})
    if params.is_sequence(value):
        return tuple(map(_read_targets, value))
    raise TypeError(
        f"must be made of targets such as ap.Image() and ap.Mask(), in tuples and dicts that "
        f"mirror the sample. Got {value!r}."
    )


def _read_seed(value: object) -> int | tuple[int, ...] | None:
    if value is None:
        return None
    try:
        words = seed_words(tuple(value) if params.is_sequence(value) else value)
    except TypeError:
        raise TypeError(f"must be an int or a tuple of ints, got {value!r}.") from None
    return words[0] if len(words) == 1 else words


class Compose(Chained):
    """Apply transforms in order, as one pipeline: `dataset.map(Compose([...]))`.

    Like a list, it has a length, can be indexed and sliced, and `+` joins two. A slice or a sum
    keeps `targets`, `seed` and `fuse`.

    Args:
        transforms: A list of transforms.
        targets: What each field holds, in the structure of the sample, such as
            `{"image": Image(), "mask": Mask()}`. With None, the image is the sample itself, a
            tuple's first field, or the key `image`.
        seed: An int or a tuple of ints. Calls without a seed of their own then repeat from run to
            run.
        fuse: Whether to merge neighboring steps. False makes the same random draws, but runs the
            steps one at a time.
        p: Probability of applying the transform.

    Example: `Compose([RandomCrop(24), HorizontalFlip()])`
    """

    transforms: Transforms = params.custom(read_transforms)
    targets: Any = params.custom(_read_targets, default=None)
    seed: Param[int | Sequence[int] | Rng | None, int | tuple[int, ...] | None] = params.custom(
        _read_seed, default=None, kw_only=True
    )
    fuse: bool = params.flag(default=True, kw_only=True)

    def _validate(self) -> None:
        setting(self, "targets")

    def sub_transforms(self) -> Sequence[Transform]:
        return self.transforms

    def __len__(self) -> int:
        return len(self.transforms)

    def __bool__(self) -> bool:
        """An empty pipeline is still one, as in `if aug: ...`."""
        return True

    def __iter__(self) -> Iterator[Transform]:
        return iter(self.transforms)

    @overload
    def __getitem__(self, index: int) -> Transform: ...
    @overload
    def __getitem__(self, index: slice) -> "Compose": ...
    def __getitem__(self, index: int | slice) -> Transform:
        if not isinstance(index, slice):
            return self.transforms[index]
        return _set_like(self, self.transforms[index], self.p)

    def __add__(self, other: Transform | Sequence[Transform]) -> "Compose":
        return _joined(self, other)

    def __radd__(self, other: Transform | Sequence[Transform]) -> "Compose":
        return _joined(other, self)


class OneOf(Container):
    """Apply one randomly chosen transform. The chosen transform's own `p` still applies.

    Args:
        transforms: A list of transforms to choose from.
        weights: Relative probability of each. None makes them equal.
        p: Probability of applying the transform.

    Example: `OneOf([Invert(), GaussianBlur(sigma=3)], weights=[1, 3])`
    """

    transforms: Transforms = params.custom(_read_choices)
    weights: Param[Sequence[float] | None, tuple[float, ...] | None] = params.per_channel(
        default=None, low=0
    )

    draws_columns = is_choice = True

    def _validate(self) -> None:
        if self.weights and (len(self.weights) != len(self.transforms) or not sum(self.weights)):
            raise ValueError(
                f"weights must be {len(self.transforms)} numbers, not all 0. Got {self.weights}."
            )

    def draw(self, rng: Rng, view: View) -> Drawn:
        ends = list(itertools.accumulate(self.weights or [1.0] * len(self.transforms)))
        place = rng.random() * ends[-1]
        if not columns.is_column(place):
            return (self.transforms[bisect.bisect(ends, place)],)
        choices = np.searchsorted(ends, place, side="right")
        return [Where(choices == index, each) for index, each in enumerate(self.transforms)]

    def sub_transforms(self) -> Sequence[Transform]:
        return self.transforms

    def output_spec(self, spec: Spec) -> Spec:
        weights = self.weights or [1.0] * len(self.transforms)
        possible = itertools.compress(self.transforms, weights)
        return either(self, [transform.infer_spec(spec) for transform in possible])


class SomeOf(Container):
    """Apply several randomly chosen transforms.

    Args:
        transforms: A list of transforms to choose from.
        n: Number of transforms to apply. A range to draw from, or a fixed number.
        shuffle: Whether to apply them in a random order. False keeps the order of the list.
        replace: Whether a transform can be chosen more than once.
        p: Probability of applying the transform.

    Example: `SomeOf([Rotate(20), Solarize(0.5), GaussianBlur(sigma=2)], 2)`
    """

    transforms: Transforms = params.custom(_read_choices)
    n: WholeSpan = params.span(low=0, high=1000, whole=True)
    shuffle: bool = params.flag(default=False, kw_only=True)
    replace: bool = params.flag(default=False, kw_only=True)

    is_choice = True

    def _validate(self) -> None:
        if self.n[1] > len(self.transforms) and not self.replace:
            raise ValueError(f"n is {self.n[1]}, but there are {len(self.transforms)} transforms.")

    def draw(self, rng: Rng, view: View) -> Drawn:
        count, total = params.between(rng, *self.n), len(self.transforms)
        chosen = rng.integers(total, size=count) if self.replace else rng.permutation(total)[:count]
        return [self.transforms[index] for index in (chosen if self.shuffle else sorted(chosen))]

    def sub_transforms(self) -> Sequence[Transform]:
        return self.transforms

    def output_spec(self, spec: Spec) -> Spec:
        return _any_selection(self, spec, self.n, self.shuffle, self.replace)


class RandomOrder(Container):
    """Apply all the transforms, in a random order.

    Args:
        transforms: A list of transforms.
        p: Probability of applying the transform.

    Example: `RandomOrder([Brightness(0.4), Solarize(0.5), Rotate(20)])`
    """

    transforms: Transforms = params.custom(_read_choices)

    is_choice = True

    def draw(self, rng: Rng, view: View) -> Drawn:
        return [self.transforms[index] for index in rng.permutation(len(self.transforms))]

    def sub_transforms(self) -> Sequence[Transform]:
        return self.transforms

    def output_spec(self, spec: Spec) -> Spec:
        return _any_selection(self, spec, (len(self.transforms),) * 2, True, False)


class Views(Forking):
    """Make several independently augmented views of a sample, as contrastive learning needs.

    Every target becomes a tuple with one value for each view. Transforms that come after it use
    the same random values for all views.

    Args:
        transforms: A list of transforms, applied with new random values for each view.
        n: Number of views.
        p: Probability of applying the transform.

    Example: `Views([RandomResizedCrop(24), HorizontalFlip()], n=2)`
    """

    transforms: Transforms = params.custom(read_transforms)
    n: int = params.number(default=2, low=1, high=1000, whole=True)

    @cached_property
    def _view(self) -> Transform:
        return Compose(self.transforms)

    def sub_transforms(self) -> Sequence[Transform]:
        return (self._view,) * self.n


class Branches(Forking):
    """Make one view of a sample with each transform, as multi-crop training needs.

    As with `Views`, every target becomes a tuple with one value for each view.

    Args:
        transforms: A list with one transform for each view.
        p: Probability of applying the transform.

    Example: `Branches([RandomResizedCrop(24), RandomResizedCrop(12, scale=(0.05, 0.3))])`
    """

    transforms: Transforms = params.custom(_read_choices)

    def sub_transforms(self) -> Sequence[Transform]:
        return self.transforms


def _set_like(whole: Compose, transforms: Sequence[Transform], p: float = 1) -> Compose:
    """A `Compose` of `transforms` with the settings of `whole` or of a `Compose` nested in it."""
    fuse = whole.may_fuse()
    targets, seed = setting(whole, "targets"), setting(whole, "seed")
    return Compose(transforms, targets, seed=seed, fuse=fuse, p=p)


def _joined(*sides: Transform | Sequence[Transform]) -> Compose:
    if not all(isinstance(side, Transform | list | tuple) for side in sides):
        return NotImplemented
    parts = [side if isinstance(side, Transform) else Compose(side) for side in sides]
    opened = (
        part.transforms if type(part) is Compose and part.p == 1 else [part] for part in parts
    )
    return _set_like(Compose(parts), list(itertools.chain(*opened)))


def either(container: Transform, specs: Sequence[Spec]) -> Spec:
    return reduce(lambda first, second: first.join(second, type(container).__name__), specs)


def _any_selection(
    container: Transform, spec: Spec, counts: tuple[int, ...], shuffle: bool, replace: bool
) -> Spec:
    """The spec that is valid whichever transforms are chosen."""
    children = container.sub_transforms()
    orders = len(children) ** counts[1] if replace else math.perm(len(children), counts[1])
    if orders > _MOST_ORDERS:
        # There are too many orders to try, so widen the spec until no child changes it.
        while (wider := either(container, [spec, *(t.infer_spec(spec) for t in children)])) != spec:
            spec = wider
        return spec
    reached: dict[tuple[int, ...], Spec] = {(): spec}
    ends = [spec] * (counts[0] == 0)
    for count in range(1, counts[1] + 1):
        reached = {
            (*used, index): child.infer_spec(before)
            for used, before in reached.items()
            for index, child in enumerate(children)
            if (replace or index not in used) and (shuffle or index >= max(used, default=0))
        }
        ends += list(reached.values()) * (count >= counts[0])
    return either(container, ends)
