"""What the engine needs of a transform: a draw, and a rule for the output's spec."""

import dataclasses
import inspect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, TypeAlias, TypeVar, cast

from augpipe.core import params
from augpipe.core.buffers import Array
from augpipe.core.columns import Rows
from augpipe.core.errors import (
    AFTER_CHANNELS_FIRST,
    AFTER_NORMALIZE,
    MIRROR_AT_SCALE,
    Refusal,
    located,
)
from augpipe.core.frozen import Frozen
from augpipe.core.params import Rng
from augpipe.core.spec import Dim, Path, Spec
from augpipe.core.steps import Step
from augpipe.core.target import BORDER_EFFECTS, Effect, Event
from augpipe.core.view import View

Drawn: TypeAlias = "Step | BaseTransform | Iterable[Step | BaseTransform | Where | Among] | None"
Switches: TypeAlias = Mapping[str | int, Array]
"""The fields that `Switch` transforms read: for each key, one value for each sample."""
Kind = TypeVar("Kind", bound="BaseTransform")

REGISTRY: dict[str, type["BaseTransform"]] = {}
"""Every transform that JSON can name. Built-in ones by class name, users' with their module too."""

_FREE_TO_OVERRIDE = {
    *("acts_as", "saved_name", "_has_own_init", "_validate"),
    *("record", "seeded", "to_config", "to_json", "to_tf"),
}
"""The members of a built-in transform that affect neither its draw nor its planning."""


class Where(NamedTuple):
    """In a draw for a batch: run `transform` on the samples that the bool column `chosen` marks."""

    chosen: Array
    transform: "BaseTransform"


class Among(NamedTuple):
    """In a draw: run `transform` on the images at `paths` alone."""

    paths: tuple[Path, ...]
    transform: "BaseTransform"


class BaseTransform(Frozen, init=False):
    """A transform as the engine sees it. `Transform` adds the ways to call and to save one."""

    p: float = params.probability(default=1.0, kw_only=True)

    geometric: ClassVar[bool] = True
    """Set to False if the transform never moves pixels. A step that does is then an error."""

    geometry_events: ClassVar[Sequence[Event]] = (Event.MOVE,)
    """What it may do to the sample, if it is geometric."""
    may_mirror: ClassVar[bool] = False
    """Whether it may give a mirror image."""
    needs_range: ClassVar[bool] = False
    needs_rgb: ClassVar[bool] = False
    places_pixels: ClassVar[bool] = False
    """Whether its kernels take positions in pixels, so that it needs images at scale 1."""
    uses_rng: ClassVar[bool] = True
    """False if it draws only from its parameters' ranges. Any other draw is then an error."""
    draws_columns: ClassVar[bool] = False
    """Whether `draw` also works on columns, and so runs once for a batch (see `columns`)."""
    is_chain: ClassVar[bool] = False
    """Whether it only runs its children in order."""
    is_fork: ClassVar[bool] = False
    """Whether it turns the sample into one view for each of its children."""
    is_mixer: ClassVar[bool] = False
    """Whether it combines the samples of a batch, by `mix_batch` in place of `draw`."""
    encodes_label: ClassVar[bool] = False
    """Whether it turns the class label into `num_classes` weights, without mixing."""
    is_choice: ClassVar[bool] = False
    """Whether its draw only picks among its children at random."""
    is_per_batch: ClassVar[bool] = False
    """Whether it and its child draw once for all the samples of a batch."""
    saved_name: ClassVar[str] = "Transform"
    """Its name in JSON."""
    acts_as: ClassVar["type[BaseTransform] | None"] = None
    """The built-in transform that it is, or whose `draw` and planning it inherits unchanged.

    The engine trusts the traits above only if this is set. Any other class draws for one sample at
    a time, counts as random, and has each step checked.
    """

    def __init_subclass__(cls, init: bool = True) -> None:
        _check_field_names(cls)
        cls.acts_as = _unchanged_parent(cls)
        super().__init_subclass__(init)
        is_never_drawn = not cls.acts_as and (cls.is_fork or cls.is_mixer)
        if is_never_drawn and cls.draw is not BaseTransform.draw:
            raise TypeError(
                f"{cls.__name__} defines draw, which is never called for a transform that makes "
                "views or mixes samples. Put your draw in an ap.Transform of its own."
            )
        cls.saved_name = f"{cls.__module__}.{cls.__qualname__}"
        REGISTRY[cls.saved_name] = cls

    def draw(self, rng: Rng, view: View) -> Drawn:
        """Draw the random values for one sample, and return what to do. A subclass defines it.

        Args:
            rng: A `numpy.random.Generator`. All randomness must come from it.
            view: The sample so far. If `draw` is a generator, it changes after each yield.

        Returns:
            A step such as `Warp`, a transform, several of them, or None to do nothing.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a draw(self, rng, view) method.")

    def output_size(self, height: Dim, width: Dim) -> tuple[Dim, Dim]:
        """Return the output's (height, width). A subclass that changes the size defines it.

        Args:
            height: The input's height in pixels. None, in or out, is a side that is not known yet.
            width: The input's width, likewise.
        """
        return height, width

    def may_overhang(self, spec: Spec) -> bool:
        """Whether its output may reach outside its input, where its `border` shows."""
        return False

    def side_effects(self, spec: Spec) -> Iterator[Effect]:
        """The side effects that it may have. A user's steps are checked when they are drawn."""
        if self.may_overhang(spec):
            yield from BORDER_EFFECTS[vars(self)["border"]]
        if self.may_mirror:
            yield Effect.MIRROR
        # A region that is erased from only some of the images is not erased from the masks.
        if self.acts_as and vars(self).get("erase_masks") and not spec.hides_images:
            yield Effect.ERASE

    def mix_batch(self, rng: Rng, batch: Any, rows: Array, pool: Any) -> Any:
        """`batch` after its `rows` are mixed with samples of `pool`, which may be `batch` too."""
        raise NotImplementedError

    @property
    def needs_white(self) -> bool:
        """Whether its result depends on the image's value range."""
        return self.needs_range

    @cached_property
    def has_mixer(self) -> bool:
        return any(each.is_mixer for each in self.walk_tree())

    @cached_property
    def changes_label(self) -> bool:
        return any(each.is_mixer or each.encodes_label for each in self.walk_tree())

    @cached_property
    def all_switch_keys(self) -> tuple[str | int, ...]:
        return tuple(dict.fromkeys(key for each in self.walk_tree() for key in each.switch_keys()))

    def needs_plan(self) -> bool:
        """Whether the planner must see it, so that a user's `draw` may not return it."""
        return self.is_fork or self.is_mixer or bool(self.switch_keys())

    def sub_transforms(self) -> Sequence["BaseTransform"]:
        return ()

    def switch_keys(self) -> Sequence[str | int]:
        """The keys of the scalar fields that its draw looks at."""
        return ()

    def choose_cases(self, switches: Switches, rows: Rows) -> Array:
        """The index of the child that each of `rows` gets, by the fields in `switch_keys`."""
        raise NotImplementedError

    def walk_tree(self) -> Iterator["BaseTransform"]:
        yield self
        for child in self.sub_transforms():
            yield from child.walk_tree()

    def may_fuse(self) -> bool:
        """False if any `Compose` in it says `fuse=False`."""
        return all(getattr(each, "fuse", True) for each in self.walk_tree() if each.is_chain)

    def is_stochastic(self) -> bool:
        if self.p == 0:
            return False
        spans = (
            getattr(self, field.name)
            for field in dataclasses.fields(self)
            if "rule" in field.metadata and field.metadata["rule"].kind.endswith("span")
        )
        return (
            self.uses_rng
            or not self.acts_as
            or self.p < 1
            or any(span and span[0] != span[1] for span in spans)
            or any(child.is_stochastic() for child in self.sub_transforms())
        )

    def may_vary_size(self) -> bool:
        """Whether samples of one size may leave it with different sizes."""
        return type(self).output_size is not BaseTransform.output_size and self.is_stochastic()

    def infer_spec(self, spec: Spec) -> Spec:
        """The spec after this transform, whether or not it is applied."""
        if self.p == 0:
            return spec
        name = type(self).__name__
        try:
            after = self.output_spec(self.check_input(spec))
            spec.allow(self.side_effects(spec), name)
        except ValueError as error:
            raise located(error, spec.subject, name) from None
        if spec.even and not self.sub_transforms() and self.may_vary_size():
            after = dataclasses.replace(after, even=False)
        return after if self.p == 1 else after.join(spec, name)

    def check_input(self, spec: Spec) -> Spec:
        """Refuse a sample that this transform cannot take, and record what it needs in the spec."""
        name = type(self).__name__
        for field in spec.fields if spec.only is None else spec.images:
            if field.encoded:
                raise Refusal(f"{name} on {field.name}: it is encoded. Put ap.Decode() first.")
        for field in spec.images:
            if self.needs_range and field.levels and field.levels.normalized:
                raise Refusal(f"{name} on {field.name}: {AFTER_NORMALIZE}")
            if self.needs_white and field.levels:
                try:
                    field.levels.require_known()
                except ValueError as error:
                    raise located(error, field.name, name) from None
            if field.planar:
                raise Refusal(f"{name} on {field.name}: {AFTER_CHANNELS_FIRST}")
            if self.places_pixels and field.target.size_ratio != 1:
                raise Refusal(
                    f"{name} on {field.name}: it draws at scale 1 only. Name the other images: "
                    f"ap.Only(..., [{name}(...)])."
                )
            if self.needs_rgb and field.colors not in (3, None):
                raise Refusal(
                    f"{name} on {field.name}: it needs RGB or RGBA, got {field.channels} "
                    "channel(s). Convert the image, or leave this transform out."
                )
        if self.geometric and getattr(self, "border", None) == "mirror":
            for field in spec.fields:
                if field.target.size_ratio != 1:
                    raise Refusal(f"{name} on {field.name}: {MIRROR_AT_SCALE}")
        for event in self.geometry_events if self.geometric else ():
            spec.admit(event, name)
        if self.needs_range and not spec.rewritten:
            ranged = spec.ranged.union(field.name for field in spec.images)
            spec = dataclasses.replace(spec, ranged_by=spec.ranged_by or name, ranged=ranged)
        return dataclasses.replace(
            spec, moved_by=spec.moved_by or (name if self.geometric else None)
        )

    def output_spec(self, spec: Spec) -> Spec:
        """The spec after this transform is applied."""
        height, width = self.output_size(*spec.size)
        return dataclasses.replace(spec, size=(height, width))


def declare_built_in(kinds: Iterable[type[BaseTransform]]) -> None:
    """Register `kinds` as built-in: the engine trusts them, and JSON omits their module."""
    REGISTRY.clear()  # At this point it holds only `kinds` and their base classes.
    for kind in kinds:
        kind.acts_as, kind.saved_name = kind, kind.__name__
        REGISTRY[kind.saved_name] = kind


def _unchanged_parent(kind: type[BaseTransform]) -> type[BaseTransform] | None:
    """The nearest built-in base, unless `kind` overrides something that the base's draw may use."""
    bases = (base for base in kind.__mro__ if issubclass(base, BaseTransform))
    parent = next((base for base in bases if base.acts_as is base), None)
    if parent is None:
        return None
    free = _FREE_TO_OVERRIDE | {field.name for field in dataclasses.fields(parent)}
    unchanged = all(
        inspect.getattr_static(kind, name) is inspect.getattr_static(parent, name)
        for name in dir(parent)
        if name not in free and not name.startswith("__")
    )
    return parent if unchanged else None


def _check_field_names(kind: type[BaseTransform]) -> None:
    """Refuse a field that would hide one of the methods or traits that the engine reads."""
    for base in kind.__bases__:
        if not issubclass(base, BaseTransform):
            continue
        free = {"geometric", *(field.name for field in dataclasses.fields(base))}
        for name, annotation in inspect.get_annotations(kind).items():
            if name not in free and hasattr(base, name) and "ClassVar" not in str(annotation):
                raise TypeError(
                    f"{kind.__name__} cannot have a field named {name}, because {base.__name__} "
                    "uses that name itself. Give the field another name."
                )


def flattened(transform: Kind) -> Iterator[Kind]:
    """The transforms that run in order, with plain nested `Compose`s expanded."""
    if transform.is_chain and transform.acts_as and transform.p == 1:
        for child in transform.sub_transforms():
            yield from flattened(cast(Kind, child))
    elif transform.p:
        yield transform
