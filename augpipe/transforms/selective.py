"""Containers that choose the images, or the samples, that a transform applies to."""

import json
import numbers
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeAlias, cast

import numpy as np

from augpipe.core import params
from augpipe.core.base_transform import Among, Drawn, Where
from augpipe.core.columns import Rows
from augpipe.core.frozen import FrozenDict
from augpipe.core.params import Param, Rng
from augpipe.core.spec import Path, Spec
from augpipe.core.target import PixelKind
from augpipe.core.view import View
from augpipe.engine.dispatch import Selection
from augpipe.engine.switching import find_key
from augpipe.engine.transform import Container, Transform
from augpipe.transforms.containers import Compose, Transforms, either, read_transforms

Key: TypeAlias = str | int

_MOST_CASES = 100_000


def _read_key(value: object) -> Key:
    if isinstance(value, str):
        return value
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        return int(value)
    raise TypeError(f"must be a key or an index of the sample, got {value!r}.")


def _read_keys(value: object) -> tuple[Key, ...]:
    keys = tuple(map(_read_key, value if params.is_sequence(value) else [value]))
    if not keys:
        raise ValueError("must name at least one image.")
    return keys


def _read_case(value: object) -> Transform:
    if params.is_sequence(value):
        return Compose(value)
    return Compose([]) if value is None else read_transforms([value])[0]


def _read_cases(value: object) -> FrozenDict:
    if not isinstance(value, Mapping) and not params.is_sequence(value):
        raise TypeError(f"must be a dict from the field's values to transforms, got {value!r}.")
    cases: dict[str | float, Transform] = {}
    for keys, case in value.items() if isinstance(value, Mapping) else enumerate(value):
        keys, case = (
            keys if isinstance(keys, tuple | range | frozenset) else [keys],
            _read_case(case),
        )
        if len(cases) + len(keys) > _MOST_CASES:
            raise ValueError(f"may list {_MOST_CASES:,} values at most. Use default for the rest.")
        for key in keys:
            key = key.item() if isinstance(key, np.generic) else key
            key = key.decode() if isinstance(key, bytes) else key
            if not isinstance(key, str | int | float):
                raise TypeError(f"has the key {key!r}, but a value is a number, a bool or a str.")
            if key in cases:
                raise ValueError(f"lists the value {key!r} twice.")
            cases[key] = case
    if len({isinstance(key, str) for key in cases}) != 1:
        raise ValueError(f"must have only numbers or only strings as keys, got {list(cases)}.")
    return FrozenDict(sorted(cases.items(), key=lambda case: case[0]))


class _PerImage(Container):
    """Holds transforms that move no pixel, and so can treat the images of a sample differently."""

    uses_rng = False
    draws_columns = True

    @cached_property
    def _chain(self) -> Transform:
        return Compose(cast(Any, self).transforms)

    def sub_transforms(self) -> Sequence[Transform]:
        return (self._chain,)

    def _validate(self) -> None:
        for each in self._chain.walk_tree():
            # A user's transform counts as geometric unless it says otherwise, so its steps decide.
            if (each.geometric and each.acts_as) or each.is_fork:
                raise ValueError(
                    f"{type(each).__name__} {'makes views' if each.is_fork else 'moves pixels'}, "
                    f"so it must apply to all fields alike. Put it outside {type(self).__name__}."
                )

    def _among(self, spec: Spec, paths: tuple[Path, ...]) -> Spec:
        after = self._chain.infer_spec(replace(spec, only=paths))
        if len(paths) < len(spec.image_places) and after.size != spec.size:
            raise ValueError("its transforms change the size, which all images must share.")
        fields = tuple(
            old if isinstance(old.target, PixelKind) and old.path not in paths else new
            for old, new in zip(spec.fields, after.fields, strict=True)
        )
        return replace(after, fields=fields, only=spec.only)


class Only(_PerImage):
    """Apply transforms to some of a sample's images only.

    A region that is erased in only some of the images does not hide bounding boxes or keypoints,
    and leaves masks unchanged.

    Args:
        fields: A key or an index of the sample, or a list of them.
        transforms: A list of transforms that do not move pixels.
        p: Probability of applying the transform.

    Example: `Only("image", [GaussianBlur(sigma=2), Brightness(0.3)])`
    """

    fields: Param[Key | Sequence[Key], tuple[Key, ...]] = params.custom(_read_keys)
    transforms: Transforms = params.custom(read_transforms)

    def draw(self, rng: Rng, view: View) -> Drawn:
        samples = cast(Selection, view)
        return (Among(self._paths(samples.spec, samples.only), self._chain),)

    def output_spec(self, spec: Spec) -> Spec:
        return self._among(spec, self._paths(spec, spec.only))

    def _paths(self, spec: Spec, within: tuple[Path, ...] | None) -> tuple[Path, ...]:
        images, named = [spec.fields[place] for place in spec.image_places], set()
        for key in self.fields:
            if not (found := find_key(key, [field.path for field in images])):
                raise ValueError(
                    f"{key!r} names no image. The images are {[field.name for field in images]}. "
                    "Declare the field as ap.Image() in targets, or correct the key."
                )
            named.update(found)
        return tuple(f.path for f in images if f.path in named and f.path in (within or named))


class Each(_PerImage):
    """Apply transforms to each image of a sample with independent random values.

    Without it, all the images of a sample get the same color changes. Where there are several
    images, an erased region does not hide bounding boxes or keypoints, and leaves masks unchanged.

    Args:
        transforms: A list of transforms that do not move pixels.
        p: Probability of applying the transform.

    Example: `Each([ColorJitter(0.4, 0.4, 0.4, 0.1)])`
    """

    transforms: Transforms = params.custom(read_transforms)

    def draw(self, rng: Rng, view: View) -> Drawn:
        return [Among((track.field.path,), self._chain) for track in cast(Selection, view).images]

    def output_spec(self, spec: Spec) -> Spec:
        for field in spec.images:
            spec = self._among(spec, (field.path,))
        return spec


class Switch(Container):
    """Choose a transform by the value of a scalar field, such as a class, a source or a stage.

    Each sample of a batch uses its own value. If a case mixes samples, the pipeline mixes only
    samples that have the same case.

    Args:
        field: The key or the index of the field in the sample.
        cases: A dict from a value, or a tuple or a range of values, to a transform or a list of
            them.
        default: The transform, or a list, for any other value. None leaves the sample unchanged.
        p: Probability of applying the transform.

    Example: `Switch("label", {3: [Rotate(20), Brightness(0.3)]}, default=HorizontalFlip())`
    """

    field: Param[Key, Key] = params.custom(_read_key)
    cases: Param[
        Mapping[Any, Transform | Sequence[Transform] | None] | Sequence[Transform],
        Mapping[Hashable, Transform],
    ] = params.custom(_read_cases)
    default: Param[Transform | Sequence[Transform] | None, Transform | None] = params.custom(
        lambda value: None if value is None else _read_case(value), default=None
    )

    uses_rng = False
    draws_columns = True

    def draw(self, rng: Rng, view: View) -> Drawn:
        samples = cast(Selection, view)
        chosen = self.choose_cases(samples.batch.switches or {}, samples.rows)
        if (chosen == chosen[0]).all():
            return (self._choices[chosen[0]],)
        return [Where(chosen == index, self._choices[index]) for index in np.unique(chosen)]

    def choose_cases(self, switches: Mapping[Key, np.ndarray], rows: Rows) -> np.ndarray:
        values = switches[self.field][np.atleast_1d(rows)]
        places = self._by_text if values.dtype.kind in "OSU" else self._by_number
        if values.dtype.kind == "f":
            places = {values.dtype.type(key).item(): place for key, place in places.items()}
        return np.array([places.get(value, len(self._choices) - 1) for value in values.tolist()])

    @cached_property
    def _choices(self) -> tuple[Transform, ...]:
        """The different cases, and last the default."""
        return (*dict.fromkeys(self.cases.values()), self.default or Compose([]))

    @cached_property
    def _places(self) -> dict[Hashable, int]:
        places = {case: place for place, case in enumerate(self._choices[:-1])}
        return {key: places[case] for key, case in self.cases.items()}

    @cached_property
    def _by_text(self) -> dict[Hashable, int]:
        if not isinstance(first := next(iter(self.cases)), str):
            raise ValueError(
                f"{self.field!r} holds strings, but the cases are for numbers such as {first!r}."
            )
        return self._places | {str(key).encode(): place for key, place in self._places.items()}

    @cached_property
    def _by_number(self) -> dict[Hashable, int]:
        """The keys of a JSON file are strings, so "3" stands for 3."""
        try:
            return {
                json.loads(key) + 0 if isinstance(key, str) else key: place
                for key, place in self._places.items()
            }
        except (ValueError, TypeError):
            raise ValueError(
                f"{self.field!r} holds numbers, but the cases are for {list(self.cases)[:5]}."
            ) from None

    def switch_keys(self) -> Sequence[Key]:
        return (self.field,)

    def sub_transforms(self) -> Sequence[Transform]:
        return self._choices

    def output_spec(self, spec: Spec) -> Spec:
        return either(self, [each.infer_spec(spec) for each in self._choices])
