import numpy as np
import PIL.Image
import pytest

import augpipe as ap
from augpipe import recipes
from augpipe.cli import main
from tests.datasets.disk import write, write_coco, write_voc, write_yolo
from tests.images import encode, read_photo


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "photos").mkdir()
    for name in ("coffee.png", "chelsea.png"):
        (tmp_path / "photos" / name).write_bytes(encode(read_photo(name, (40, 52))))
    return tmp_path


def written(name="preview.png"):
    return np.array(PIL.Image.open(name))


def test_a_saved_pipeline_gives_what_show_gives(folder):
    aug = ap.Compose([ap.Rotate(30), ap.Normalize()])
    (folder / "aug.json").write_text(aug.to_json())
    main(["preview", "aug.json", "photos", "-o", "sheet.png", "-n", "2", "--seed", "3"])
    assert np.array_equal(written("sheet.png"), ap.show(aug, "photos", 2, seed=3))
    main(["preview", "aug.json", "photos/coffee.png", "--steps"])
    assert np.array_equal(written(), ap.show_steps(aug, "photos/coffee.png"))


@pytest.mark.parametrize("name", sorted({*recipes.__all__} - {"nnunet"}))
def test_every_recipe_for_images_takes_bare_photos(name, folder, capsys):
    (folder / "photos/coffee.png").write_bytes(encode(read_photo("coffee.png", (192, 200))))
    main(["preview", name, "photos/coffee.png", "-n", "1", "--size", "52"])
    annotated = not isinstance(getattr(recipes, name)().targets, ap.Image | None)
    assert ("placeholders" in capsys.readouterr().out) == annotated
    plain = np.array(ap.show(ap.Invert(), "photos/coffee.png", 1, size=52))
    assert written().shape[1] >= plain.shape[1]


def test_stand_ins_serve_every_target(folder):
    targets = {
        "image": ap.Image(),
        "depth": ap.Heatmap(),
        "label": ap.Label(),
        "objects": {
            "boxes": ap.Boxes("rel_center_xywh"),
            "masks": ap.InstanceMasks(),
            "names": ap.PerBox(),
            "joints": ap.Keypoints(ap.COCO_FLIP_PAIRS, format="rel_yx"),
        },
    }
    aug = ap.Compose([ap.HorizontalFlip(p=1), ap.CutMix(3)], targets)
    (folder / "aug.json").write_text(aug.to_json())
    main(["preview", "aug.json", "photos/coffee.png", "-n", "1", "--size", "52"])
    assert not np.array_equal(written()[8:48, 8:60], read_photo("coffee.png", (40, 52)))


def test_a_pipeline_may_be_typed_as_yaml_or_json(folder):
    write(folder / "aug.YML", "\ufeff- Rotate:\r\n    degrees: 3e1\r\n")
    write(folder / "aug.json", '[{"Rotate": {"degrees": 30}}]')
    for name in ("aug.YML", "aug.json"):
        main(["preview", name, "photos", "-n", "1"])
        assert np.array_equal(written(), ap.show(ap.Rotate(30), "photos", 1))


def class_folders(root):
    for name in ("cat/1.jpg", "dog/1.jpg"):
        write(root / name)
    return [root]


def mask_pairs(root):
    write(root / "images/1.jpg")
    write(root / "masks/1.png", np.eye(20, 30, dtype=np.uint8))
    return root / "images", root / "masks"


@pytest.mark.parametrize(
    ("format", "writer", "options"),
    [
        ("coco", write_coco, ["masks", "keypoints"]),
        ("voc", write_voc, []),
        ("yolo", lambda root: [write_yolo(root)], []),
        ("folders", class_folders, []),
        ("pairs", mask_pairs, []),
    ],
)
def test_a_dataset_shows_its_own_labels(folder, format, writer, options, capsys):
    places = writer(folder / "set")
    write(folder / "aug.yaml", "- Rotate: {degrees: 30}")
    flags = [f"--{option}" for option in options]
    said = {"fill": 255} if format == "pairs" else {}
    flags += [f"--{name}={value}" for name, value in said.items()]
    main(["preview", "aug.yaml", *map(str, places), *flags, "-n", "1", "--size", "90"])
    printed = capsys.readouterr().out
    assert f"--format {format}" in printed and "placeholders" not in printed
    data = getattr(ap.datasets, format)(*places, **dict.fromkeys(options, True), **said)
    aug = ap.Compose([ap.Rotate(30)], data.targets)
    assert np.array_equal(written(), ap.show(aug, list(data), 1, size=90, class_names=data.classes))


def test_a_recipe_keeps_its_fill_and_takes_the_datasets_format(folder):
    file = write_yolo(folder / "set")
    main(["preview", "ssd", str(file), "-n", "2", "--size", "60"])
    data = ap.datasets.yolo(file)
    aug = recipes.ssd(targets=data.targets | {"image": recipes.ssd().targets["image"]})
    assert np.array_equal(written(), ap.show(aug, data, 2, size=60, class_names=data.classes))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["absent.json", "photos"], "neither a file nor a recipe. The recipes are "),
        (["photos/coffee.png", "photos"], "from_json"),
        (
            ["cifar", "photos", "--masks"],
            "--masks is for coco, labelme, and DATA is read as --format images",
        ),
        (["cifar", "photos", "photos", "--format", "yolo"], "give the dataset's folder"),
        (["nnunet", "photos"], "is for clips or volumes"),
        (["cifar", "absent.png"], "absent.png"),
        (["cifar", "photos", "-n", "0"], "n must be at least 1"),
        (["cifar", "photos", "-o", "photos/coffee.png"], "is one of the images"),
    ],
)
def test_mistakes_end_with_a_message(arguments, words, capsys):
    with pytest.raises(SystemExit) as stop:
        main(["preview", *arguments])
    assert stop.value.code == 1
    assert words in capsys.readouterr().err
