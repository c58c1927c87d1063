"""Parts of the sample photos, in a folder for each class under `photos/train` and `photos/val`."""

from pathlib import Path

import PIL.Image
from augpipe.data_samples import FOLDER

for name, file in {"cat": "chelsea.png", "cup": "coffee.png", "rocket": "rocket.jpg"}.items():
    photo = PIL.Image.open(FOLDER / file).convert("RGB")
    for number, split in enumerate(("train", "train", "train", "val")):
        (folder := Path("photos", split, name)).mkdir(parents=True, exist_ok=True)
        margin = 20 * number
        part = photo.crop((margin, margin, photo.width - margin, photo.height - margin))
        part.save(folder / f"{number}.jpg", quality=90)
