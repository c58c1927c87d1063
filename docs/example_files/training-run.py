"""The sample photos as a COCO dataset, a tiled TIFF, and a scan with its mask."""

from pathlib import Path

import numpy as np
import tifffile
from example_files.detection import write_coco

write_coco()
for folder in ("slides", "scans", "labels"):
    Path(folder).mkdir(exist_ok=True)
tifffile.imwrite("slides/1.tif", np.zeros((2048, 2048, 3), np.uint8), tile=(256, 256))
np.save("scans/1.npy", np.zeros((40, 50, 60), np.int16))
np.save("labels/1.npy", np.zeros((40, 50, 60), np.uint8))
