"""Putting the class label in the form that a loss takes."""

from augpipe.core import params
from augpipe.core.spec import Spec
from augpipe.engine.transform import Writing
from augpipe.targets.scalars.label import smoothed


class OneHot(Writing):
    """Convert the class label to a float32 one-hot vector, with optional label smoothing.

    The label is a tuple's second field, the key `label` or `labels`, or a declared `Label`. It may
    be a vector already. Put this in the validation pipeline too, and one loss serves both
    validation and mixed batches.

    Args:
        num_classes: Length of the vector.
        smoothing: Fraction of the weight that is spread evenly over all classes, as in Keras and
            timm.
        p: Leave it at 1. Any value above 0 converts every label, and `smoothing` needs 1.

    Example: `OneHot(10, smoothing=0.1)`
    """

    num_classes: int = params.number(low=2, high=10**7, whole=True)
    smoothing: float = params.number(default=0, low=0, high=1)

    encodes_label = True

    def check_input(self, spec: Spec) -> Spec:
        return spec

    def output_spec(self, spec: Spec) -> Spec:
        return spec.changed(lambda field: smoothed(field, self.smoothing))
