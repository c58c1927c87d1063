"""Moving over from other libraries."""

from augpipe.migrate.pipelines import from_albumentations

__all__ = ["from_albumentations"]
