"""Stick figures drawn on the sample photos, with COCO's 17 keypoints. Left limbs are blue."""

import json
from pathlib import Path

import cv2
import numpy as np

from augpipe import data_samples

# The left joints of a figure that faces us, in hundredths of its height.
JOINTS = {
    "eye": (3, 6), "ear": (7, 8), "shoulder": (12, 22), "elbow": (22, 36), "wrist": (27, 50),
    "hip": (7, 55), "knee": (11, 76), "ankle": (13, 97),
}  # fmt: skip
NAMES = ["nose", *(f"{side}_{joint}" for joint in JOINTS for side in ("left", "right"))]
STANDING = np.array([(0, 10), *((side * x, y) for x, y in JOINTS.values() for side in (1, -1))])
SIDES = {(230, 140, 40): (9, 7, 5, 11, 13, 15), (255, 255, 255): (10, 8, 6, 12, 14, 16)}

rng = np.random.default_rng(2)
Path("people/images").mkdir(parents=True)
images, annotations = [], []
for number, name in enumerate(("rocket.jpg", "coffee.png")):
    image = data_samples.load(name)["image"][..., ::-1] // 2
    for start, size in (((170, 50), 3.2), ((440, 110), 2.5)):
        points = STANDING + rng.normal(0, 3, (17, 2)) * (np.arange(17) > 6)[:, None]
        points[9] = (30, 18)
        points = np.rint(points * size + start).astype(np.int32)
        cv2.fillPoly(image, [points[[5, 6, 12, 11]]], (170, 170, 170), cv2.LINE_AA)
        cv2.circle(image, points[0].tolist(), round(9 * size), (200, 200, 200), -1, cv2.LINE_AA)
        for color, limbs in SIDES.items():
            cv2.polylines(image, [points[list(limbs)]], False, color, 12, cv2.LINE_AA)
        low, high = points.min(axis=0) - (8, 5 * size), points.max(axis=0) + 8
        annotations.append(
            {
                "id": len(annotations),
                "image_id": number,
                "category_id": 1,
                "bbox": [*low, *(high - low)],
                "keypoints": [value for x, y in points.tolist() for value in (x, y, 2)],
            }
        )
    cv2.imwrite(f"people/images/{number}.jpg", image)
    height, width = image.shape[:2]
    images.append({"id": number, "file_name": f"{number}.jpg", "height": height, "width": width})

categories = [{"id": 1, "name": "person", "keypoints": NAMES}]
document = {"images": images, "annotations": annotations, "categories": categories}
Path("people/train.json").write_text(json.dumps(document))
