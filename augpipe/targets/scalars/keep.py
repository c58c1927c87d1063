"""Fields that are declared only to be left alone."""

from augpipe.targets.target import Target
from augpipe.targets.track import Placeless


class Keep(Target, builtin=True):
    """A field that passes through untouched."""

    track_class = Placeless
    enters_python = has_place = False
    is_exportable = True
