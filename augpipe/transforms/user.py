"""Users' own functions as transforms."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from augpipe.core import params
from augpipe.core.base_transform import Drawn
from augpipe.core.buffers import Array
from augpipe.core.levels import ImageDtype
from augpipe.core.params import Dtype, Param, Rng
from augpipe.core.spec import Field, Spec
from augpipe.core.steps import Function
from augpipe.core.view import View
from augpipe.engine.seeds import generator
from augpipe.engine.transform import Transform


def _read_function(value: object) -> object:
    if not callable(value):
        raise TypeError(f"must be a function fn(image, rng), got {value!r}.")
    return value


def _read_shape(value: object) -> tuple[int | None, ...] | None:
    if value is None:
        return None
    if not isinstance(value, Iterable) or len(value := list(value)) not in (2, 3):
        raise ValueError(f"must be (height, width) or (height, width, channels), got {value!r}.")
    return tuple(
        None if side is None else params.read_number(side, 1, whole=True) for side in value
    )


class Lambda(Transform):
    """Apply your own function to each image.

    Other targets do not follow, so the function must not move pixels: subclass `Transform` for
    that. If the sample has such targets, a flip, a 90-degree rotation or a new size raises an
    error. A `Lambda` cannot be saved as JSON or sent to another machine.

    Args:
        fn: `fn(image, rng)` returns the new image. It gets a copy that it may write to, and a NumPy
            generator for its random numbers.
        shape: The result's (height, width) or (height, width, channels), if `fn` changes it. None
            is a side that varies.
        dtype: The result's dtype, if `fn` changes it.
        p: Probability of applying the transform.

    Example: `Lambda(lambda image, rng: image[..., ::-1] if image.ndim == 3 else image)`
    """

    fn: Param[Callable[[Array, Rng], object], Callable[[Array, Rng], object]] = params.custom(
        _read_function
    )
    shape: Param[Sequence[int | None] | None, tuple[int | None, ...] | None] = params.custom(
        _read_shape, default=None
    )
    dtype: Dtype[ImageDtype | None] = params.dtype(default=None)

    geometric = False

    def draw(self, rng: Rng, view: View) -> Drawn:
        seed = params.new_seed(rng)

        def call(image: Array) -> Array:
            result = np.array(self.fn(image.copy(), generator([seed])))
            shape, dtype = self.shape or image.shape, np.dtype(self.dtype or image.dtype)
            if (
                result.ndim != len(shape)
                or not result.size
                or any(
                    side not in (None, real) for side, real in zip(shape, result.shape, strict=True)
                )
            ):
                raise ValueError(
                    f"the function returned shape {result.shape}, not {shape}. "
                    "If that is intended, say so: Lambda(fn, shape=...)."
                )
            if result.dtype != dtype and not result.dtype.kind == dtype.kind == "f":
                raise ValueError(
                    f"the function returned {result.dtype}, not {dtype}. Cast its result, or "
                    "declare the new type: Lambda(fn, dtype=...)."
                )
            return result.astype(dtype, copy=False)

        return Function(call)

    def output_spec(self, spec: Spec) -> Spec:
        if self.shape:
            size = (self.shape[0], self.shape[1])
            if spec.annotations and any(
                a and b and a != b for a, b in zip(size, spec.size, strict=True)
            ):
                raise ValueError(
                    f"shape changes the size from {spec.size} to {size}, and the other targets "
                    "cannot follow. Subclass ap.Transform and return an ap.Warp."
                )
            moves = None not in size and size != spec.size
            spec = replace(spec, size=size, moved_by=spec.moved_by or ("Lambda" if moves else None))
        return replace(spec.with_images(self._result), rewritten=True)

    def _result(self, field: Field) -> Field:
        assert field.levels is not None
        dtype = np.dtype(self.dtype or field.dtype)
        levels = field.levels if dtype == field.dtype else field.levels.retyped(dtype)
        tail = self.shape[2:] if self.shape else field.tail
        narrowed = None if self.dtype else field.narrowed
        return replace(field, dtype=dtype, levels=levels, tail=tail, narrowed=narrowed)
