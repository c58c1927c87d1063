"""Well-known pipelines, ready to map. Those for images take encoded files or pixels.

Print one to see its transforms, and copy that as the start of your own.
"""

from augpipe.recipes.classification import cifar, deit, imagenet_eval, imagenet_train
from augpipe.recipes.dense import optical_flow, segmentation, super_resolution
from augpipe.recipes.detection import aerial_detection, detr, large_scale_jitter, ssd
from augpipe.recipes.pose import top_down_pose
from augpipe.recipes.self_supervised import dino, simclr
from augpipe.recipes.volumes import nnunet
from augpipe.recipes.yolo_family import yolo

__all__ = [
    "aerial_detection",
    "cifar",
    "deit",
    "detr",
    "dino",
    "imagenet_eval",
    "imagenet_train",
    "large_scale_jitter",
    "nnunet",
    "optical_flow",
    "segmentation",
    "simclr",
    "ssd",
    "super_resolution",
    "top_down_pose",
    "yolo",
]


def __dir__() -> list[str]:
    return __all__
