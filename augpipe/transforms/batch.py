"""Transforms that treat a batch as a whole."""

from collections.abc import Sequence
from dataclasses import replace

from augpipe.core import params
from augpipe.core.base_transform import BaseTransform, Drawn
from augpipe.core.params import Param, Rng
from augpipe.core.spec import Spec
from augpipe.core.view import View
from augpipe.engine.transform import Container, Transform
from augpipe.transforms.containers import Compose, read_transforms


def _read_transform(value: object) -> Transform:
    return Compose(value) if params.is_sequence(value) else read_transforms([value])[0]


class PerBatch(Container):
    """Draw `transform`, or a list of them, once for the whole batch.

    All samples get the same choices and random numbers: one size in multi-scale training, or
    mixing in all rows or in none. Mixing still draws a partner and a weight for each row. With
    `only_mixing`, the transforms in it that do not mix still draw for each sample.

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


def _ends_even(transform: BaseTransform, spec: Spec, even: bool) -> bool:
    """Whether samples that share each draw have one size afterwards. `even` says so of before."""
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
