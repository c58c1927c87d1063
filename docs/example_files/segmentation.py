"""The sample photos with a mask each in `images/` and `masks/`, and as a COCO dataset."""

from pathlib import Path

import numpy as np
import PIL.Image
from example_files.detection import write_coco

from augpipe import data_samples

write_coco()
samples = {Path(name).stem: data_samples.load(name) for name in data_samples.NAMES}
names = sorted({label for sample in samples.values() for label in sample["labels"]})
for folder in ("images", "masks"):
    Path(folder).mkdir()
for stem, sample in samples.items():
    ids = np.uint8([0, *(names.index(label) + 1 for label in sample["labels"])])
    PIL.Image.fromarray(sample["image"]).save(f"images/{stem}.jpg", quality=90)
    PIL.Image.fromarray(ids[sample["mask"]]).save(f"masks/{stem}.png")
