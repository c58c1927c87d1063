"""The `Transform` base: parameters, a draw, and a rule for the output's spec."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

from augpipe.core import params
from augpipe.core.errors import Refusal, located
from augpipe.core.frozen import Frozen, arguments
from augpipe.core.params import Rng
from augpipe.core.spec import Dim, Spec
from augpipe.core.steps import Step
from augpipe.core.targets import Image
from augpipe.core.view import View

if TYPE_CHECKING:
    from augpipe.core.pipeline import Pipeline
    from augpipe.core.sample import Sample
    from augpipe.core.trace import Trace

Drawn: TypeAlias = "Step | Transform | Iterable[Step | Transform] | None"

REGISTRY: dict[str, type["Transform"]] = {}
"""Every transform that JSON can name: ours by their class name, users' with their module too."""


class Transform(Frozen):
    """Subclass this with annotated fields and a `draw` to make a transform of your own.

    ```python
    class Slide(ap.Transform):
        pixels: float = 10

        def draw(self, rng, view):
            return ap.Warp([[1, 0, rng.uniform(-self.pixels, self.pixels)], [0, 1, 0]])
    ```
    """

    p: float = params.probability(default=1.0, kw_only=True)

    geometric: ClassVar[bool] = True
    """Set to False if the transform never moves pixels."""

    _needs_range: ClassVar[bool] = False
    _needs_rgb: ClassVar[bool] = False
    _random: ClassVar[bool] = True
    """False if it draws nothing but values from its ranges."""
    _vectorized: ClassVar[bool] = False
    """Whether `draw` also works when `rng.random()` gives a value for each sample of a batch."""
    _name: ClassVar[str] = "Transform"
    _builtin: ClassVar[bool] = True

    # TensorFlow's AutoGraph leaves alone whatever has this attribute.
    autograph_info__: ClassVar[None] = None

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls._builtin = cls.__module__.startswith("augpipe.")
        cls._name = cls.__name__ if cls._builtin else f"{cls.__module__}.{cls.__qualname__}"
        if not cls._builtin or not (cls.__module__ == __name__ or cls._name.startswith("_")):
            REGISTRY[cls._name] = cls
        if not cls._builtin and "draw" in vars(cls):
            cls._random, cls._vectorized = True, False

    def draw(self, rng: Rng, view: View) -> Drawn:
        """Decide what to do: a step, a transform, several of them, or None.

        All randomness must come from `rng`. A generator sees `view` change after each yield.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a draw(self, rng, view) method.")

    def output_size(self, height: Dim, width: Dim) -> tuple[Dim, Dim]:
        """The size after this transform. None, in or out, is a side that is not known yet."""
        return height, width

    def __call__(self, *sample: Any, seed: Any = None, **fields: Any) -> Any:
        """Transform arrays or tensors, and return them in the structure that they came in."""
        return self._pipeline.call(sample, fields, seed)

    def record(self, *sample: Any, seed: Any = None, **fields: Any) -> tuple[Any, "Trace"]:
        """Like a call, but also give the `Trace` of what was drawn."""
        return self._pipeline.record(sample, fields, seed)

    def seeded(
        self, seed: int | Sequence[int], epoch: int | None = None, num_parallel_calls: Any = -1
    ) -> Callable[[Any], Any]:
        """For `dataset.apply`: a parallel map that gives the same bits in every run.

        Each pass draws anew, unless `epoch` fixes one. `num_parallel_calls` defaults to AUTOTUNE.
        """
        from augpipe.tfdata.seeding import seeded

        return seeded(self, seed, epoch, num_parallel_calls)

    def to_json(self) -> str:
        """The pipeline as text that `ap.from_json` loads."""
        from augpipe.core.serial import to_json

        return to_json(self)

    def to_tf(self) -> Callable[..., Any]:
        """A deterministic pipeline as a function of native TensorFlow ops, for a SavedModel."""
        from augpipe.tfdata.export import to_tf

        return to_tf(self)

    @cached_property
    def _pipeline(self) -> "Pipeline":
        from augpipe.core.pipeline import Pipeline

        # Threads can get here together, and must share one stream or they would repeat draws.
        return vars(self).setdefault("_pipeline", Pipeline(self))

    @cached_property
    def _mixes(self) -> bool:
        return any(isinstance(each, Mixing) for each in self._walk())

    def __getstate__(self) -> dict[str, Any]:
        state = arguments(self)
        if any(getattr(each, "seed", None) is not None for each in self._walk()):
            state["_stream_words"] = self._pipeline.stream.branch()
        return state

    def _children(self) -> Sequence["Transform"]:
        return ()

    def _walk(self) -> Iterator["Transform"]:
        yield self
        for child in self._children():
            yield from child._walk()

    def _is_random(self) -> bool:
        if self.p == 0:
            return False
        spans = (
            getattr(self, field.name)
            for field in dataclasses.fields(self)
            if "rule" in field.metadata and field.metadata["rule"].kind.endswith("span")
        )
        return (
            self._random
            or self.p < 1
            or any(span and span[0] != span[1] for span in spans)
            or any(child._is_random() for child in self._children())
        )

    def _infer(self, spec: Spec) -> Spec:
        """The spec after this transform, whether or not it is applied."""
        if self.p == 0:
            return spec
        name = type(self).__name__
        try:
            after = self._spec(self._admit(spec))
        except ValueError as error:
            raise located(error, spec.subject, name) from None
        return after if self.p == 1 else after.join(spec, name)

    def _admit(self, spec: Spec) -> Spec:
        """Refuse a sample that this kind of transform cannot take, and note what it needs."""
        name = type(self).__name__
        for field in spec.fields:
            if field.encoded:
                raise Refusal(f"{name} on {field.name}: it is encoded. Put ap.Decode() first.")
        for field in spec.of(Image):
            if self._needs_range and field.levels and field.levels.normalized:
                raise Refusal(f"{name} on {field.name}: {AFTER_NORMALIZE}")
            if self._needs_rgb and field.colours not in (3, None):
                raise Refusal(
                    f"{name} on {field.name}: it needs RGB or RGBA, got {field.channels} "
                    "channel(s). Convert the image, or leave this transform out."
                )
        return dataclasses.replace(
            spec,
            moved_by=spec.moved_by or (name if self.geometric else None),
            ranged_by=spec.ranged_by
            or (name if self._needs_range and not spec.rewritten else None),
        )

    def _spec(self, spec: Spec) -> Spec:
        """The spec after this transform is applied."""
        height, width = self.output_size(*spec.size)
        return dataclasses.replace(spec, size=(height, width))


AFTER_NORMALIZE = "it needs the value range, which Normalize has removed. Move it before Normalize."


class Photometric(Transform):
    """A transform that recolours, and so needs to know black and white."""

    geometric = False
    _needs_range = True


class Container(Transform):
    """A transform that is made of others, which say for themselves what they need."""

    geometric = False

    def _admit(self, spec: Spec) -> Spec:
        return spec


class Chained(Container):
    """Runs its children in order, and may say how the pipeline as a whole is run."""

    _random = False

    def draw(self, rng: Rng, view: View) -> Drawn:
        return self._children()

    def _spec(self, spec: Spec) -> Spec:
        for child in self._children():
            spec = child._infer(spec)
        return spec


class Forking(Container):
    """Turns the sample into one view for each of its children."""

    _random = False

    def _spec(self, spec: Spec) -> Spec:
        raise ValueError(
            "the output's structure cannot depend on the draw, and views cannot be nested. "
            "Use it once, directly in a Compose, with p=1."
        )


class Mixing(Transform):
    """A transform that combines the samples of a batch."""

    def _admit(self, spec: Spec) -> Spec:
        if not spec.batch:
            raise ValueError(
                "it mixes the samples of a batch, but got a single sample. "
                "Batch first: dataset.batch(32).map(aug)."
            )
        return super()._admit(spec)

    def _mix(self, rng: Rng, batch: Sequence["Sample"]) -> list["Sample"]:
        raise NotImplementedError
