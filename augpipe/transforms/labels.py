"""Putting the class label in the form that a loss takes."""

from augpipe.core import params
from augpipe.core.spec import Spec
from augpipe.engine.transform import Writing
from augpipe.targets.scalars.label import smoothed


class OneHot(Writing):
    """Give the label as `num_classes` float32 weights, whether it is a class or weights already.

    With `smoothing`, that fraction of the weight is spread evenly over all classes, as in Keras and
    timm. The label is a tuple's second field, the key `label` or `labels`, or a declared `Label`.
    Put it in the validation pipeline too, and one loss serves both that and mixed batches.

    Example: `OneHot(10, smoothing=0.1)`
    """

    num_classes: int = params.number(low=2, high=10**7, whole=True)
    smoothing: float = params.number(default=0, low=0, high=1)

    encodes_label = True

    def check_input(self, spec: Spec) -> Spec:
        return spec

    def output_spec(self, spec: Spec) -> Spec:
        return spec.changed(lambda field: smoothed(field, self.smoothing))
