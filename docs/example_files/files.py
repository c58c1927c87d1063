"""The files that docs/files.md reads."""

import numpy as np
import PIL.Image
import tifffile
from augpipe.data_samples import load

sample = load("coffee.png")
photo, ids = sample["image"], sample["mask"]
PIL.Image.fromarray(photo).save("photo.jpg")
PIL.Image.fromarray(np.uint8([(0, 0, 0), (255, 0, 0), (0, 128, 0)])[ids]).save("colors.png")

bands = np.dstack([photo, photo, photo[..., :1]])[:128, :128].astype(np.uint16) * 39
tifffile.imwrite("tile.tif", bands, photometric="minisblack", planarconfig="contig")
