"""A folder of images without labels."""

from pathlib import Path

import PIL.Image
from augpipe.data_samples import load

Path("unlabeled").mkdir()
for name in ("chelsea.png", "coffee.png", "rocket.jpg"):
    PIL.Image.fromarray(load(name)["image"]).save(f"unlabeled/{Path(name).stem}.jpg", quality=90)
