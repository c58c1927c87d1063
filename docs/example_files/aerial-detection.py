"""Drawn harbors seen from above, with their ships and boats as YOLO's rotated boxes."""

from pathlib import Path

import cv2
import numpy as np

SIDE, NAMES = 480, ("ship", "boat")
HULL = np.array([(-0.5, -0.5), (0.25, -0.5), (0.5, 0), (0.25, 0.5), (-0.5, 0.5)])
CORNERS = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])

rng = np.random.default_rng(3)
for folder in ("images", "labels"):
    Path(f"harbors/{folder}/train").mkdir(parents=True)
Path("harbors/data.yaml").write_text(f"train: images/train\nnames: {list(NAMES)}\n")

for number in range(4):
    waves = cv2.resize(rng.normal(0, 5, (40, 40)), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
    image = (waves[..., None] + np.array((105, 75, 30))).astype(np.uint8)
    image[:, :40] = (130, 140, 145)
    rows = []
    for cell in rng.permutation(9)[:5]:
        label, angle = int(rng.random() < 0.4), rng.uniform(0, 2 * np.pi)
        axes = np.array([(np.cos(angle), np.sin(angle)), (-np.sin(angle), np.cos(angle))])
        axes *= [((130,), (34,)), ((64,), (26,))][label]
        center = np.array(divmod(cell, 3)) * (140, 150) + (120, 90)
        for shape, color in ((HULL, (225, 230, 235)), (CORNERS / 2 - (0.1, 0), (60, 80, 180))):
            fine = np.rint((shape @ axes + center - 0.5) * 16).astype(np.int32)
            cv2.fillPoly(image, [fine], color, cv2.LINE_AA, 4)
        numbers = ((CORNERS @ axes + center) / SIDE).ravel()
        rows.append(f"{label} {' '.join(f'{each:.5f}' for each in numbers)}\n")
    cv2.imwrite(f"harbors/images/train/{number}.jpg", image)
    Path(f"harbors/labels/train/{number}.txt").write_text("".join(rows))
