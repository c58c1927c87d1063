"""Upgrading pipelines that an earlier release stored, so that they keep their meaning."""

from typing import cast

from augpipe.core.base_transform import REGISTRY, BaseTransform

FORMAT_VERSION = 2


def from_version_1(transform: BaseTransform) -> BaseTransform:
    """In version 1, `p` and choices around mixing were drawn once for the whole batch.

    The children of `transform` have been upgraded already.
    """
    chooses = transform.is_choice or not (transform.acts_as or transform.is_mixer)
    if not (transform.has_mixer and (chooses or 0 < transform.p < 1)):
        return transform
    beside = any(not each.has_mixer and each.is_stochastic() for each in transform.walk_tree())
    return cast(type, REGISTRY["PerBatch"])(transform, only_mixing=beside)
