"""Two short clips in which stick figures cross a sample photo. Left limbs are orange."""

from pathlib import Path

import cv2
import numpy as np

from augpipe import data_samples

NECK, HIP = (0, 30), (0, 75)
LIMBS = ((NECK, (40, 150, 255)), (NECK, (255, 255, 255)), (HIP, (40, 150, 255)), (HIP, (255,) * 3))

for clip, photo, length in (("launch", "rocket.jpg", 20), ("table", "coffee.png", 24)):
    folder = Path("clips", clip)
    folder.mkdir(parents=True)
    ground = cv2.resize(data_samples.load(photo)["image"][..., ::-1] // 2, (320, 240))
    rows = []
    for frame in range(length):
        image, swing = ground.copy(), round(10 * np.sin(frame))
        pose = np.array([(0, 14), (30, 10 + swing), (-28, 62), (16 + swing, 120), (-16, 120)])
        for person, place in enumerate([(50 + 7 * frame, 30), (350 - 6 * frame, 100)]):
            if person and frame < 10:
                continue
            points = pose + place
            cv2.line(image, np.add(NECK, place), np.add(HIP, place), (190,) * 3, 8, cv2.LINE_AA)
            cv2.circle(image, points[0], 13, (190,) * 3, -1, cv2.LINE_AA)
            for end, (start, color) in zip(points[1:], LIMBS, strict=True):
                cv2.line(image, np.add(start, place), end, color, 6, cv2.LINE_AA)
            low, high = np.add((-32, -3), place), np.add((34, 124), place)
            rows.append([frame + 1, person + 1, *low, *(high - low)])
        cv2.imwrite(str(folder / f"{frame + 1:03}.jpg"), image)
    np.savetxt(folder / "tracks.txt", rows, "%d", ",")
