"""The sample photos as a COCO dataset, and one of them in VOC's and YOLO's formats."""

import shutil
from pathlib import Path

from example_files.detection import write_coco

write_coco()
corners = "<xmin>174</xmin><ymin>19</ymin><xmax>408</xmax><ymax>308</ymax>"
cup = f"<object><name>cup</name><bndbox>{corners}</bndbox></object>"
TEXTS = {
    "Annotations/coffee.xml": f"<annotation>{cup}</annotation>",
    "ImageSets/Main/train.txt": "coffee\n",
    "data.yaml": "train: images/train\nnames: [cup]\n",
    "labels/train/coffee.txt": "0 0.4842 0.4075 0.3917 0.725\n",
}
for name, text in TEXTS.items():
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
for folder in ("JPEGImages", "images/train"):
    Path(folder).mkdir(parents=True)
    shutil.copy("train/coffee.jpg", folder)
