"""The sample photos as a COCO dataset: `train.json` and `train/`."""

import json
from pathlib import Path

import PIL.Image
from augpipe.data_samples import FOLDER, NAMES


def write_coco():
    notes = json.loads((FOLDER / "annotations.json").read_bytes())
    names = sorted({each["label"] for photo in notes.values() for each in photo["objects"]})
    Path("train").mkdir()
    images, annotations = [], []
    for number, name in enumerate(NAMES, 1):
        photo, file = PIL.Image.open(FOLDER / name), Path(name).with_suffix(".jpg")
        photo.convert("RGB").save("train" / file, quality=90)
        images.append(
            {"id": number, "file_name": file.name, "height": photo.height, "width": photo.width}
        )
        for each in notes[name]["objects"]:
            left, top, right, bottom = each["box"]
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": number,
                    "category_id": names.index(each["label"]) + 1,
                    "bbox": [left, top, right - left, bottom - top],
                    "area": (right - left) * (bottom - top),
                    "iscrowd": 0,
                    "segmentation": [each["outline"]],
                }
            )
    categories = [{"id": key, "name": name} for key, name in enumerate(names, 1)]
    document = {"images": images, "annotations": annotations, "categories": categories, "info": {}}
    Path("train.json").write_text(json.dumps(document))


if __name__ == "__main__":
    write_coco()
