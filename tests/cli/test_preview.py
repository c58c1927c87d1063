import numpy as np
import PIL.Image
import pytest

import augpipe as ap
from augpipe import recipes
from augpipe.cli import main
from tests.pictures import encode, read_photo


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


@pytest.mark.parametrize("name", recipes.__all__)
def test_every_recipe_takes_bare_photos(name, capsys):
    main(["preview", name, "photos/coffee.png", "-n", "1", "--size", "52"])
    annotated = getattr(recipes, name)().targets is not None
    assert ("stand-ins" in capsys.readouterr().out) == annotated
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


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["absent.json", "photos"], "neither a file nor a recipe. The recipes are cifar"),
        (["photos/coffee.png", "photos"], "from_json"),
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
