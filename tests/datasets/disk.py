"""Small datasets, written as labeling tools write them."""

import json

import numpy as np
import PIL.Image

from tests.images import encode, noise

SIZE = (20, 30)
JOINTS = ["nose", "left_eye", "right_eye"]


def write(path, content=None):
    """Text, bytes or pixels. By default an image of `SIZE`, in the format that the name says."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if content is None:
        content = noise(*SIZE, 3, seed=len(path.name))
    if isinstance(content, np.ndarray):
        content = encode(content, PIL.Image.registered_extensions()[path.suffix.lower()])
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def rotated_photo(format="JPEG"):
    """Stored at `SIZE`, and shown a quarter turn from that."""
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    return encode(noise(*SIZE, 3), format, exif=exif)


def rectangle(left, top, right, bottom):
    mask = np.zeros(SIZE, np.uint8)
    mask[top:bottom, left:right] = 1
    return mask


def runs_of(mask):
    """Uncompressed RLE: the lengths of the runs down the columns, zeros first."""
    flat = np.concatenate([[0], mask.T.ravel(), [2]])
    return np.diff([0, *np.flatnonzero(np.diff(flat))]).tolist()


def coco_document():
    height, width = SIZE
    return {
        "images": [
            {"id": key, "file_name": name, "height": height, "width": width}
            for key, name in ((7, "a.jpg"), (3, "empty.png"), (90, "sub/café.jpg"))
        ],
        "categories": [{"id": 18, "name": "dog"}, {"id": 1, "name": "person", "keypoints": JOINTS}],
        "annotations": [
            {
                "id": 1,
                "image_id": 90,
                "category_id": 18,
                "bbox": [10, 5, 8, 10],
                "iscrowd": 1,
                "segmentation": {"size": SIZE, "counts": runs_of(rectangle(10, 5, 18, 15))},
            },
            {
                "id": 2,
                "image_id": 7,
                "category_id": 1,
                "bbox": [2, 4, 10, 6],
                "segmentation": [[2, 4, 12, 4, 12, 10, 2, 10]],
                "keypoints": [7, 8, 2, 9, 6, 1, 4, 6, 2],
            },
            {
                "id": 3,
                "image_id": 7,
                "category_id": 18,
                "bbox": [14, 2, 14, 16],
                "iscrowd": 0,
                "segmentation": [[14, 2, 18, 2, 18, 6, 14, 6], [22, 10, 22, 18, 28, 18, 28, 10]],
            },
        ],
    }


def write_coco(root, document=None):
    for image in coco_document()["images"]:
        write(root / "images" / image["file_name"])
    text = json.dumps(document or coco_document(), ensure_ascii=False, indent=1)
    return write(root / "train.json", text), root / "images"


def voc_object(name, box, extra=""):
    sides = zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
    corners = "".join(f"<{side}>{value}</{side}>" for side, value in sides)
    return f"<object>\n{extra}<name>{name}</name>\n<bndbox>{corners}</bndbox>\n</object>\n"


def voc_file(*objects, filename="", size=SIZE):
    sized = f"<size><width>{size[1]}</width><height>{size[0]}</height></size>" if size else ""
    return (
        '<?xml version="1.0" encoding="utf-8"?>\n'
        f"<annotation>\n<filename>{filename}</filename>{sized}\n{''.join(objects)}</annotation>\n"
    )


def write_voc(root):
    hand = voc_object("hand", (5, 5, 6, 6)).replace("object", "part")
    first = voc_object("person", (1, 1, 10, 8), hand)
    second = voc_object("bête", (3.5, 2.25, 20.5, 19), "<difficult>1</difficult>")
    write(root / "Annotations/a.xml", voc_file(first, second, filename="a.jpg"))
    write(root / "Annotations/b.xml", voc_file(size=None))
    for name in ("a.jpg", "b.PNG"):
        write(root / "JPEGImages" / name)
    return root / "Annotations", root / "JPEGImages"


def write_yolo(root, settings="train: images/train\nnames: [cat, dog]\n"):
    for name in ("a.jpg", "b.png", "c.JPG"):
        write(root / "images/train" / name)
    write(root / "labels/train/a.txt", "1 0.5 0.25 0.25 0.5\n0 0.25 0.25 0.75 0.25 0.5 0.75\n")
    write(root / "labels/train/b.txt", "")
    return write(root / "data.yaml", settings)


def plain(sample):
    """A sample's labels as lists, which compare."""
    if isinstance(sample, dict):
        return {key: plain(each) for key, each in sample.items() if key not in ("image", "path")}
    return sample if isinstance(sample, bytes) else sample.tolist()


def labels_of(data):
    return data.classes, list(map(plain, data))
