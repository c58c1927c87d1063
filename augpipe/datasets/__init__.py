"""Datasets as labeling tools save them."""

from augpipe.datasets.formats.coco import coco
from augpipe.datasets.formats.coco_panoptic import coco_panoptic
from augpipe.datasets.formats.csv import csv
from augpipe.datasets.formats.dota import dota
from augpipe.datasets.formats.folders import folders, images, pairs
from augpipe.datasets.formats.labelme import labelme
from augpipe.datasets.formats.tfrecords import tfrecords
from augpipe.datasets.formats.voc import voc
from augpipe.datasets.formats.yolo import yolo
from augpipe.datasets.loading import load
from augpipe.datasets.samples import Samples

__all__ = [
    "Samples",
    "coco",
    "coco_panoptic",
    "csv",
    "dota",
    "folders",
    "images",
    "labelme",
    "load",
    "pairs",
    "tfrecords",
    "voc",
    "yolo",
]


def __dir__() -> list[str]:
    return __all__
