"""Two pairs of frames and their flow, laid out as FlyingChairs is: a cat moves over a photo."""

from pathlib import Path

import numpy as np
import PIL.Image

from augpipe import data_samples

folder = Path("flying")
folder.mkdir()
height, width = 240, 320
animal = data_samples.load("chelsea.png")["image"][::2, 90:390:2]
outline = np.hypot(*(np.indices(animal.shape[:2]) - 74.5)) < 65

for number, (name, pan, leap) in enumerate(
    [("coffee.png", (6, 0), (-18, 14)), ("rocket.jpg", (-4, -5), (22, 6))], 1
):
    ground = data_samples.load(name)["image"]
    flow = np.full((height, width, 2), pan, np.float32)
    for frame in (0, 1):
        top, left = 80 - frame * pan[1], 140 - frame * pan[0]
        image = ground[top : top + height, left : left + width].copy()
        top, left = 45 + frame * leap[1], 45 + frame * leap[0]
        place = np.s_[top : top + len(animal), left : left + animal.shape[1]]
        image[place][outline] = animal[outline]
        if not frame:
            flow[place][outline] = leap
        PIL.Image.fromarray(image).save(folder / f"{number:05}_img{frame + 1}.png")
    header = b"PIEH" + np.array([width, height], "<i4").tobytes()
    (folder / f"{number:05}_flow.flo").write_bytes(header + flow.astype("<f4").tobytes())
