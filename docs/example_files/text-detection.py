"""Straight and curved words written on the sample photos, with their outlines in a COCO file."""

import json
from pathlib import Path

import cv2
import numpy as np

from augpipe import data_samples

# For each word: its middle, its direction in degrees, and how far it curves in radians.
WORDS = {
    "coffee.png": [("ESPRESSO", (300, 75), 0, 1.3), ("BAR", (130, 310), 20, 0)],
    "rocket.jpg": [("LAUNCH", (190, 110), -15, 0), ("TONIGHT", (430, 320), 0, -1.0)],
}
LETTER, HEIGHT = 42, 64


def place(along, down, middle, degrees, curvature):
    """From a word's own coordinates to the photo's."""
    points = along + 1j * down
    if curvature:
        points = 1j / curvature + (1j * down - 1j / curvature) * np.exp(1j * along * curvature)
    points = points * np.exp(1j * np.radians(degrees)) + complex(*middle)
    return np.stack([points.real, points.imag], axis=-1)


Path("signs/images").mkdir(parents=True)
images, annotations = [], []
for number, (name, words) in enumerate(WORDS.items()):
    image = data_samples.load(name)["image"][..., ::-1].copy()
    for word, middle, degrees, curve in words:
        width = LETTER * len(word)
        pose = middle, degrees, curve / width
        along = np.linspace(-width / 2, width / 2, 7 if curve else 2)
        ring = np.vstack([place(along, -HEIGHT / 2, *pose), place(along[::-1], HEIGHT / 2, *pose)])
        cv2.fillPoly(image, [np.rint(ring).astype(np.int32)], (40, 30, 30), cv2.LINE_AA)
        for index, letter in enumerate(word):
            glyph = np.zeros((HEIGHT, LETTER), np.uint8)
            cv2.putText(glyph, letter, (5, 50), cv2.FONT_HERSHEY_SIMPLEX, 1.6, 255, 4)
            y, x = np.nonzero(cv2.resize(glyph, None, fx=2, fy=2) > 127)
            ink = place(x / 2 + index * LETTER - width / 2, (y - HEIGHT) / 2, *pose).astype(int)
            image[ink[:, 1], ink[:, 0]] = 255
        annotations.append(
            {
                "id": len(annotations),
                "image_id": number,
                "category_id": 1,
                "bbox": [*ring.min(axis=0), *np.ptp(ring, axis=0)],
                "segmentation": [ring.ravel().tolist()],
            }
        )
    cv2.imwrite(f"signs/images/{number}.jpg", image)
    height, width = image.shape[:2]
    images.append({"id": number, "file_name": f"{number}.jpg", "height": height, "width": width})

categories = [{"id": 1, "name": "text"}]
document = {"images": images, "annotations": annotations, "categories": categories}
Path("signs/train.json").write_text(json.dumps(document))
