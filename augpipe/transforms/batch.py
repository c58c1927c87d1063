"""Transforms that treat a batch as a whole."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from augpipe.core import params
from augpipe.core.base_transform import BaseTransform, Drawn
from augpipe.core.params import Param, Rng, Size
from augpipe.core.spec import Dim, Spec
from augpipe.core.target import Effect
from augpipe.core.view import View
from augpipe.engine.transform import Container, Reframing, Transform
from augpipe.geometry.sizes import padded_side
from augpipe.transforms.containers import Compose, read_transforms
from augpipe.transforms.geometry.crop import may_grow, window


def _read_transform(value: object) -> Transform:
    return Compose(value) if params.is_sequence(value) else read_transforms([value])[0]


class PerBatch(Container):
    """Apply a transform with the same random values for the whole batch.

    Use it for one size per batch in multi-scale training, or to mix all samples or none. Mixing
    still draws a partner and a weight for each sample.

    Args:
        transform: A transform, or a list of them.
        only_mixing: Whether only the choice to mix is shared by the batch. The other transforms in
            it then keep their own random values for each sample.
        p: Probability of applying the transform.

    Example: `PerBatch(OneOf([Resize(24), Resize(32)]))`
    """

    transform: Param[Transform | Sequence[Transform], Transform] = params.custom(_read_transform)
    only_mixing: bool = params.flag(default=False, kw_only=True)

    uses_rng = False
    draws_columns = is_per_batch = True

    def draw(self, rng: Rng, view: View) -> Drawn:
        return (self.transform,)

    def sub_transforms(self) -> Sequence[Transform]:
        return (self.transform,)

    def output_spec(self, spec: Spec) -> Spec:
        even = not self.only_mixing and _ends_even(self, spec, spec.even or None not in spec.size)
        return replace(self.transform.infer_spec(spec), even=even)


class PadBatch(Reframing):
    """Pad a batch's images at the bottom and right to the size of the largest.

    The output is dense. A field declared `ap.Valid()` tells the real pixels from the padding.

    Args:
        multiple: Each side is then padded up to a multiple of this: one int, or (height, width).
        p: Probability of applying the transform.

    Example: `PadBatch(32)`
    """

    multiple: Size = params.size(default=1)

    uses_rng = False
    draws_columns = True

    def output_size(self, height: Dim, width: Dim) -> tuple[Dim, Dim]:
        down, across = self.multiple
        return height and padded_side(height, 1, down), width and padded_side(width, 1, across)

    def side_effects(self, spec: Spec) -> Iterator[Effect]:
        uneven = spec.batch and None in spec.size and not spec.even
        if uneven or may_grow((1, 1), self.multiple, spec.size):
            yield Effect.PAD

    def draw(self, rng: Rng, view: View) -> Drawn:
        sides = zip(view.size, self.multiple, strict=True)
        height, width = (padded_side(int(np.max(side)), 1, step) for side, step in sides)
        return window(0, 0, (height, width))

    def output_spec(self, spec: Spec) -> Spec:
        return replace(super().output_spec(spec), even=True)


def _ends_even(transform: BaseTransform, spec: Spec, even: bool) -> bool:
    """Whether samples with the same random values end at one size. `even`: they start at one."""
    children, after = transform.sub_transforms(), even
    if transform.is_chain or transform.is_per_batch:
        for child in children:
            after, spec = _ends_even(child, spec, after), child.infer_spec(spec)
    elif transform.is_choice:
        after = all(_ends_even(child, spec, even) for child in children)
    elif transform.switch_keys():
        after = even and transform.infer_spec(spec).size == spec.size
    else:
        after = even or None not in transform.infer_spec(spec).size
    return after and (even or transform.p == 1)
