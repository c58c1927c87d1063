"""Fast, exact and reproducible image augmentation for tf.data."""

from augpipe import recipes
from augpipe.core.serial import from_json
from augpipe.core.steps import ColorMatrix, Curve, Displace, Kernel, Warp
from augpipe.core.targets import (
    COCO_FLIP_PAIRS,
    Boxes,
    Heatmap,
    Image,
    InstanceMasks,
    Keep,
    Keypoints,
    Label,
    Mask,
    PerBox,
    Video,
    Volume,
)
from augpipe.core.trace import Trace
from augpipe.core.transform import Transform
from augpipe.core.tta import tta
from augpipe.core.version import VERSION as __version__
from augpipe.core.view import View
from augpipe.kernels.limits import limits
from augpipe.migrate import from_albumentations
from augpipe.tfdata import local_service, py_func
from augpipe.transforms import *
from augpipe.viz.checking import check
from augpipe.viz.explorer import explore
from augpipe.viz.previews import show, show_steps
