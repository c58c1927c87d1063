"""The sample photos as a COCO dataset, and a tiled TIFF."""

from pathlib import Path

import numpy as np
import tifffile
from example_files.detection import write_coco

write_coco()
Path("slides").mkdir()
tifffile.imwrite("slides/1.tif", np.zeros((2048, 2048, 3), np.uint8), tile=(256, 256))
