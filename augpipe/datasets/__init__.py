"""Data sets as labelling tools save them."""

from augpipe.datasets.formats.coco import coco
from augpipe.datasets.formats.folders import folders, pairs
from augpipe.datasets.formats.voc import voc
from augpipe.datasets.formats.yolo import yolo
from augpipe.datasets.samples import Samples

__all__ = ["Samples", "coco", "folders", "pairs", "voc", "yolo"]


def __dir__() -> list[str]:
    return __all__
