"""The public `Transform`: `BaseTransform` with the methods to call, record and save it."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, ClassVar, TypeVar, cast

from augpipe.core.base_transform import BaseTransform, Drawn
from augpipe.core.frozen import arguments
from augpipe.core.params import Rng
from augpipe.core.spec import Spec
from augpipe.core.target import Event
from augpipe.core.view import View
from augpipe.engine.call import Pipeline
from augpipe.engine.trace import Trace, recorded
from augpipe.saving import config, json_format, upgrading

Dataset = TypeVar("Dataset")


class Transform(BaseTransform):
    """The base class of all transforms. Subclass it with annotated fields and a `draw` method.

    Args:
        p: Probability of applying the transform.

    ```python
    class Slide(ap.Transform):
        pixels: float = 10

        def draw(self, rng, view):
            return ap.Warp([[1, 0, rng.uniform(-self.pixels, self.pixels)], [0, 1, 0]])
    ```
    """

    # TensorFlow's AutoGraph leaves alone whatever has this attribute.
    autograph_info__: ClassVar[None] = None

    def __call__(self, *sample: object, seed: object = None, **fields: object) -> Any:
        """Transform arrays or tensors, and return them in the structure that they came in.

        Args:
            *sample: One sample or a batch: an image, a tuple or a dict, or the fields of a tuple.
            seed: An int, a tuple of ints, an integer tensor or a `numpy.random.Generator`. The same
                seed gives the same result. With None, each call draws anew.
            **fields: The fields of a dict sample, by name.
        """
        return self.bound_pipeline.call(sample, fields, seed)

    def record(self, *sample: object, seed: object = None, **fields: object) -> tuple[Any, Trace]:
        """Transform a sample as a call does, and also record the random values that it got.

        It needs real values, not symbolic tensors, and a pipeline that does not mix samples.

        Args:
            *sample: As in a call.
            seed: As in a call.
            **fields: As in a call.

        Returns:
            The output, and a `Trace` to print, replay or invert.
        """
        return recorded(self.bound_pipeline, sample, fields, seed)

    def seeded(
        self,
        seed: int | Sequence[int],
        epoch: int | None = None,
        num_parallel_calls: int | None = -1,
    ) -> Callable[[Dataset], Dataset]:
        """Return a parallel map for `dataset.apply` that gives the same result in every run.

        Apply it to the whole dataset, after `repeat()`, and checkpoints resume exactly.

        Args:
            seed: An int or a tuple of ints.
            epoch: Each pass draws anew, but a dataset that is built again starts from the first
                pass. So if you build one for each epoch, give the epoch's number.
            num_parallel_calls: As in `dataset.map`. The default is AUTOTUNE.
        """
        from augpipe.tfdata.seeding import seeded

        return seeded(self, seed, epoch, num_parallel_calls)

    def to_json(self) -> str:
        """Return the pipeline as JSON text, which `ap.from_json` loads."""
        return json_format.to_json(self)

    def to_config(self) -> list[Any]:
        """Return the pipeline as a plain list for `ap.from_config`, without default values."""
        return config.to_config(self)

    def to_tf(self) -> Callable[..., Any]:
        """Return a deterministic pipeline as a function of native TensorFlow ops, for a SavedModel.

        The pipeline may declare labels. The function takes the image without them.
        """
        from augpipe.tfdata.export.function import to_tf

        return to_tf(self)

    def to_keras(self) -> Any:
        """Return `to_tf()` as a Keras layer. Its `.keras` file loads after `import augpipe`."""
        from augpipe.tfdata.export.layer import Preprocessing

        return Preprocessing(self.to_json())

    def sub_transforms(self) -> Sequence["Transform"]:
        return ()

    @cached_property
    def bound_pipeline(self) -> Pipeline:
        # Threads can get here together, and must share one stream or they would repeat draws.
        return vars(self).setdefault("bound_pipeline", Pipeline(self))

    def __getstate__(self) -> dict[str, object]:
        state = arguments(self)
        if any(getattr(each, "seed", None) is not None for each in self.walk_tree()):
            state["_stream_words"] = self.bound_pipeline.stream.branch()
        if self.has_mixer:
            state["_version"] = upgrading.FORMAT_VERSION
        return state

    def __setstate__(self, state: dict[str, object]) -> None:
        super().__setstate__(state)
        if "_version" in state or not self.has_mixer:
            return
        # Pickle already holds a reference to this object, so it must be upgraded in place.
        stored = object.__new__(type(self))
        vars(stored).update(vars(self))
        if (upgraded := upgrading.from_version_1(stored)) is not stored:
            vars(self).clear()
            object.__setattr__(self, "__class__", type(upgraded))
            vars(self).update(arguments(upgraded))
            if "_stream_words" in state:
                vars(self)["_stream_words"] = state["_stream_words"]


def from_json(text: str | bytes) -> Transform:
    """Load a pipeline that `to_json` saved. Anything wrong with the text raises ValueError.

    Args:
        text: The JSON, as a string or as bytes.
    """
    return cast(Transform, json_format.from_json(text))


class Photometric(Transform):
    """A transform that changes colors, and so needs to know the value range."""

    geometric = False
    needs_range = True


class Reframing(Transform):
    """A transform that only crops, pads or resizes."""

    geometry_events = (Event.REFRAME,)


class Writing(Transform):
    """A transform that draws nothing, and only changes the format of the output."""

    geometric = False
    uses_rng = False
    draws_columns = True

    def draw(self, rng: Rng, view: View) -> Drawn:
        return None

    def needs_plan(self) -> bool:
        return True


class Container(Transform):
    """A transform that is made of others, each of which declares its own needs."""

    geometric = False

    def check_input(self, spec: Spec) -> Spec:
        by_sample = self.is_choice and not (self.draws_columns or self.has_mixer)
        if by_sample and spec.batch and any(each.is_per_batch for each in self.walk_tree()):
            raise ValueError(
                "it draws for one sample at a time, so it cannot hold a PerBatch. Put PerBatch "
                "around it."
            )
        return spec


class Chained(Container):
    """Runs its children in order, and may hold the settings of the whole pipeline."""

    uses_rng = False
    draws_columns = is_chain = True

    def draw(self, rng: Rng, view: View) -> Drawn:
        return self.sub_transforms()

    def output_spec(self, spec: Spec) -> Spec:
        for child in self.sub_transforms():
            spec = child.infer_spec(spec)
        return spec


class Forking(Container):
    """Makes one view of the sample for each of its children."""

    uses_rng = False
    is_fork = True

    def output_spec(self, spec: Spec) -> Spec:
        raise ValueError(
            "the output's structure cannot depend on the draw, and views cannot be nested. "
            "Use it once, directly in a Compose, with p=1."
        )


class Mixing(Transform):
    """A transform that combines the samples of a batch."""

    is_mixer = True
    geometry_events = (Event.PASTE,)

    def check_input(self, spec: Spec) -> Spec:
        if not spec.batch:
            raise ValueError(
                "it mixes the samples of a batch, but got a single sample. "
                "Batch first: dataset.batch(32).map(aug)."
            )
        return super().check_input(spec)
