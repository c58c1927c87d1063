"""`ultralytics.json` is what `benchmarks/recipes_yolo_compare.py` measured of Ultralytics 8.4."""

import json
from dataclasses import fields, replace
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import pytest

import augpipe as ap
from tests.images import difference
from tests.recipes import scenes

THEIRS = json.loads(Path(__file__).with_name("ultralytics.json").read_text())


@pytest.mark.parametrize("name", scenes.SETTINGS)
def test_objects_and_colors_are_distributed_as_ultralytics(name):
    aug = ap.recipes.yolo(scenes.SIZE, **scenes.SETTINGS[name])[:-1]
    for key, ours in scenes.figures(*scenes.run(aug, 30)).items():
        assert ours == pytest.approx(
            THEIRS[name][key], rel=0.12 if key == "saturation" else 0.07
        ), key


@pytest.mark.parametrize("name", scenes.FIXED)
def test_the_same_numbers_give_ultralytics_output(name):
    def fixed(transform):
        ranges = {
            field.name: getattr(transform, field.name)
            for field in fields(transform)
            if field.metadata["rule"].kind == "span" and getattr(transform, field.name)
        }
        # Ultralytics' shears are positive the other way.
        at = {key: 0.3 if key.startswith("shear") else 0.7 for key in ranges}
        return replace(transform, **{k: (a + at[k] * (b - a),) * 2 for k, (a, b) in ranges.items()})

    recipe = ap.recipes.yolo(scenes.SIZE, fliplr=0, **scenes.FIXED[name])[:-1]
    images, boxes = scenes.scenes()
    aug = ap.Compose(list(map(fixed, recipe)), recipe.targets)
    out = aug(image=images[:1], objects={"bbox": boxes[8:9]})
    assert (
        difference(scenes.thumbnail(out["image"][0]), np.array(THEIRS[name]["thumbnail"])).mean()
        < 1.5
    )
    ours, theirs = out["objects"]["bbox"][0], np.array(THEIRS[name]["boxes"])
    if name == "upright":
        np.testing.assert_allclose(ours, theirs, atol=1e-4)
    # Where an edge cuts a rotated box, ours is tight around what is left.
    whole = theirs[(abs(theirs[:, :2] - 0.5) + theirs[:, 2:] / 2 < 0.499).all(axis=1)]
    assert len(whole) > 3 and abs(whole[:, None] - ours).max(axis=2).min(axis=1).max() < 1e-4


CORNERS = np.array([[0.25, 0.25], [0.75, 0.25], [0.75, 0.75], [0.25, 0.75]])
ROWS = {
    "boxes": ("0 0.5 0.5 0.5 0.5", {}),
    "poses": ("0 0.5 0.5 0.5 0.5 0.35 0.5 2 0.65 0.5 2", {}),
    "polygons": ("0 " + " ".join(map(str, CORNERS.ravel())), {"polygons": True}),
    "rotated": ("0 " + " ".join(map(str, CORNERS.ravel())), {"oriented": True}),
}


@pytest.mark.parametrize("task", ROWS)
def test_a_run_keeps_labels_on_their_objects_and_stops_its_mosaic(task, tmp_path):
    (row, options), poses = ROWS[task], "kpt_shape: [2, 3]\nflip_idx: [1, 0]" * (task == "poses")
    (tmp_path / "data.yaml").write_text(f"train: images\nnames: [square]\n{poses}")
    for part in ("images", "labels"):
        (tmp_path / part).mkdir()
    for number in range(8):
        image = np.zeros((32 + 8 * number, 64, 3), np.uint8)
        image[len(image) // 4 : -len(image) // 4, 16:48] = 255
        PIL.Image.fromarray(image).save(tmp_path / "images" / f"{number}.png")
        (tmp_path / "labels" / f"{number}.txt").write_text(row)
    options = options | {"keypoints": True} if poses else options
    data = ap.datasets.yolo(tmp_path, "train", **options).cached(tmp_path / "cache", max_side=64)
    aug = ap.recipes.yolo(64, mosaic_epochs=2, hsv_v=0, targets=data.targets)
    assert ap.show(aug, data, 1, rows=1).width, "a preview is of the first epoch"
    counts = []
    for batch in data.batches(aug, 8, epochs=4, seed=0):
        assert batch["image"].shape == (8, 64, 64, 3)
        objects = batch["objects"]
        counts.append(objects["label"].row_lengths().numpy())
        for index, image in enumerate(batch["image"].numpy()):
            white, painted = image[..., 0] > 0.7, np.zeros((64, 64), np.uint8)
            for shape in objects["polygons" if task == "polygons" else "bbox"][index].numpy():
                points = shape[:2] + (2 * CORNERS - 1) * shape[2:] if shape.shape == (4,) else shape
                points = np.stack(points).reshape(-1, 2)
                cv2.fillPoly(painted, [np.int32(points[points[:, 0] != -1] * 64)], (1,))
            assert (painted != white).mean() < 0.1
            for x, y, seen in objects["keypoints"][index].numpy().reshape(-1, 3) if poses else ():
                assert not seen or white[min(int(y * 64), 63), min(int(x * 64), 63)]
    assert np.max(counts[:2], axis=1).min() > 1 and (np.array(counts[2:]) == 1).all()


def test_declared_filters_stay_and_the_others_are_ultralytics():
    targets = ap.recipes.yolo(targets=(ap.Image(7), ap.Boxes("xyxy", min_size=5))).targets
    assert targets == (ap.Image(7), ap.Boxes("xyxy", 0.1, 5, max_aspect=100))
    boxes = np.float32([[0, 0, 300, 3], [0, 0, 299, 3]])
    keep = ap.Compose([], (ap.Image(), ap.Boxes("xyxy", max_aspect=100)))
    assert keep(np.zeros((9, 300, 3), np.uint8), boxes)[1].tolist() == boxes[1:].tolist()
