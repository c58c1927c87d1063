"""The samples that the gallery's calls are made on."""

from functools import cache
from typing import Any, NamedTuple

import cv2
import numpy as np
from augpipe.data_samples import NAMES, load

import augpipe as ap

HEIGHT, WIDTH = 160, 240
_SIDE = 64
_TARGETS = {
    "image": ap.Image(),
    "second": ap.Image(),
    "mask": ap.Mask(fill=0),
    "boxes": ap.Boxes("xyxy"),
    "labels": ap.PerBox(),
    "keypoints": ap.Keypoints(flip_pairs=[(0, 1)]),
    "instances": ap.InstanceMasks(),
    "polygons": ap.Polygons(),
    "label": ap.Label(),
    "source": ap.Keep(),
    "clip": ap.Video(),
    "volume": ap.Volume(),
    "scan": ap.Volume(),
}


class Scene(NamedTuple):
    sample: dict[str, Any]
    targets: dict[str, Any]

    def run(self, transforms: list[ap.Transform], seed: int = 0) -> Any:
        return ap.Compose(transforms, self.targets)(self.sample, seed=seed)


def _scene(sample: dict[str, Any], **targets: Any) -> Scene:
    return Scene(sample, {key: targets.get(key) or _TARGETS[key] for key in sample})


@cache
def scenes() -> dict[str, Scene]:
    fit = ap.Resize((HEIGHT, WIDTH))
    cat, coffee, rocket = (_scene(load(name)).run([fit]) for name in NAMES[:3])
    camera = _scene(load(NAMES[3])).run([ap.Crop(40, 0, 341, 512), fit])
    photos = [cat, coffee, rocket, camera]
    # Two objects of each photo, so that the boxes stack.
    batch = {key: np.stack([each[key][:2] for each in photos]) for key in ("boxes", "labels")}
    batch["image"] = np.stack([each["image"] for each in photos])
    instances = np.array([[each["mask"] == number for number in (1, 2)] for each in photos])
    dark = 1 - cat["image"].mean(axis=2, keepdims=True) / 255
    slide = 255 * np.exp(-np.dstack([3 * dark**3, 1.2 * dark]) @ ap.StainJitter().stains)
    scan, lesion = _phantom()
    square = ap.Compose([ap.CenterCrop(HEIGHT), ap.Resize(116)])
    samples = {
        "cat in the colors of a slide": {"image": slide.astype(np.uint8)},
        "cat": {"image": cat["image"], "source": 1},
        "cat, annotated": cat,
        "cat, with boxes": {key: cat[key] for key in ("image", "boxes", "labels")},
        "cat and coffee": {"image": square(cat["image"]), "second": square(coffee["image"])},
        "coffee": {"image": coffee["image"]},
        "coffee, with polygons": {"image": coffee["image"], "polygons": _outlines(coffee["mask"])},
        "rocket": {"image": rocket["image"]},
        "gray photo": {"image": camera["image"][..., :1]},
        "batch": {**batch, "label": np.arange(4)},
        "batch with instance masks": {**batch, "instances": instances},
        "clip": {"clip": _pan(coffee["image"])},
        "volume": {"volume": _pyramid(cat["image"])},
        "scan": {"scan": scan},
        "scan, with a mask": {"scan": scan, "mask": lesion},
    }
    return {name: _scene(sample) for name, sample in samples.items()} | _label_scenes(cat, coffee)


def _label_scenes(cat: dict[str, Any], coffee: dict[str, Any]) -> dict[str, Scene]:
    image, outlines = coffee["image"], _outlines(coffee["mask"])
    corners = np.stack([cv2.boxPoints(cv2.minAreaRect(row[row[:, 0] >= 0])) for row in outlines])
    flow = np.float32([(0, 0), (12, 0), (0, 12)])[coffee["mask"]]
    disparity = (
        np.float32([0, 14, 9])[coffee["mask"]] + np.linspace(2, 10, HEIGHT, dtype="f")[:, None]
    )
    camera = np.float32([[300, 0, WIDTH / 2], [0, 300, HEIGHT / 2], [0, 0, 1]])
    clip = _scene({key: cat[key] for key in ("image", "boxes")})
    frames = [clip.run([ap.Crop(30, 24 * n + 30, 116, 116), ap.PadBoxes(3)]) for n in range(3)]
    tracked = {"clip": np.stack([each["image"] for each in frames])}
    tracked["boxes"] = np.stack([each["boxes"] for each in frames])
    scan, lesion = _phantom()
    center = np.float32([np.argwhere(lesion).mean(axis=0)[::-1] + 0.5])
    return {
        "rotated boxes": _scene({"image": image, "o": corners}, o=ap.OrientedBoxes("corners")),
        "flow": _scene({"image": image, "flow": flow}, flow=ap.Flow(missing=0)),
        "disparity": _scene(
            {"image": image, "disparity": disparity}, disparity=ap.Disparity(missing=0)
        ),
        "intrinsics": _scene({"image": image, "camera": camera}, camera=ap.Intrinsics()),
        "two resolutions": _scene(
            {"image": ap.Resize((HEIGHT // 4, WIDTH // 4))(cat["image"]), "large": cat["image"]},
            large=ap.Image(scale=4),
        ),
        "tracked boxes": _scene(tracked, boxes=ap.Boxes("xyxy", per_frame=True)),
        "scan, with a landmark": _scene(
            {"scan": scan, "mask": lesion, "keypoints": center},
            keypoints=ap.Keypoints(format="xyz"),
        ),
    }


def _outlines(mask: np.ndarray) -> np.ndarray:
    rows = []
    for number in range(1, mask.max() + 1):
        found, _ = cv2.findContours(
            np.uint8(mask == number), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE
        )
        rows.append(cv2.approxPolyDP(max(found, key=len), 1, True)[:, 0] + 0.5)
    most = max(map(len, rows))
    return np.float32([np.pad(r, ((0, most - len(r)), (0, 0)), constant_values=-1) for r in rows])


def _pan(photo: np.ndarray) -> np.ndarray:
    """Eight numbered frames."""
    steps = [
        [ap.Crop(20, 16 * n, 116, 116), ap.Text(str(n), 0.3, region=(0, 0, 0.3, 0.4))]
        for n in range(8)
    ]
    return np.stack([ap.Compose(each)(photo, seed=0) for each in steps])


def _pyramid(photo: np.ndarray) -> np.ndarray:
    """The photo, ever smaller from front to back."""
    face = ap.Compose([ap.CenterCrop(HEIGHT), ap.Resize(_SIDE)])(photo)
    shrinks = [ap.Affine(scale=(scale, scale)) for scale in np.linspace(1, 0.3, _SIDE)]
    return np.stack([ap.Compose([each], ap.Image(fill=(60, 110, 170)))(face) for each in shrinks])


def _phantom() -> tuple[np.ndarray, np.ndarray]:
    """A head made of ellipsoids, and the mask of a bright lesion in it."""
    places = np.moveaxis(np.indices((_SIDE,) * 3) + 0.5, 0, -1) / _SIDE - 0.5
    scan = np.zeros((_SIDE,) * 3, np.uint8)
    for value, center, radii in [
        (220, (0, 0, 0), (0.44, 0.46, 0.38)),
        (110, (0, 0, 0), (0.41, 0.42, 0.34)),
        (40, (0, 0.02, -0.09), (0.2, 0.2, 0.05)),
        (40, (0, 0.02, 0.09), (0.2, 0.2, 0.05)),
        (150, (0.1, 0.28, 0), (0.2, 0.08, 0.16)),
        (190, (0, -0.22, 0.12), (0.13, 0.1, 0.1)),
    ]:
        inside = np.square((places - center) / radii).sum(axis=-1) < 1
        scan[inside] = value
    return scan, inside.astype(np.uint8)
