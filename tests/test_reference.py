import inspect
import re
from importlib import import_module
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

import augpipe as ap
from augpipe.core.base_transform import REGISTRY
from tests.catalogue import EXAMPLES

DOCS = Path(__file__).parent.parent / "docs"
STALE = "Run `python docs/make_gallery.py`, which writes the gallery and the reference."


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(DOCS)
    return import_module


def read(name):
    return (DOCS / name).read_text(encoding="utf-8")


def entry(name):
    return read("reference.md").split(f"### {name}\n")[1].split("\n##")[0]


@pytest.mark.parametrize("name", ["reference", "gallery"])
def test_the_page_is_current(script, name):
    current = read(f"{name}.md") == script(f"make_{name}").page()
    assert current, STALE


def test_the_reference_has_every_public_name_with_all_its_arguments():
    public = {name: getattr(ap, name) for name in ap.__all__}
    for prefix in "datasets", "recipes":
        module = public.pop(prefix)
        public |= {f"{prefix}.{name}": getattr(module, name) for name in module.__all__}
    public |= {"Transform.seeded": ap.Compose([]).seeded, "Samples.steps": None, "Trace": None}
    public |= dict.fromkeys(["Transform", "View", "datasets.Samples", "AugpipeWarning"])
    for name, value in public.items():
        assert entry(name).strip(), name
        if callable(value):
            shown = set(re.findall(r"\w+", entry(name).split("```")[1]))
            assert set(inspect.signature(value).parameters) - {"p"} <= shown, name


def test_the_reference_lists_the_arguments_and_says_what_a_bare_number_means():
    assert re.search(r"^- `degrees`: .* x means \(-x, x\)", entry("Rotate"), re.M)
    assert re.search(r"^- `factor`: .* x means \(1 - x, 1 \+ x\)", entry("Gamma"), re.M)
    assert "p=0.5" in entry("HorizontalFlip")


def test_no_two_headings_of_the_reference_share_an_anchor():
    headings = re.findall(r"^#+ (.+)", read("reference.md").lower(), re.M)
    assert len(set(headings)) == len(headings)


def test_the_gallery_covers_every_transform():
    listed = set(re.findall(r"^- \[`(\w+)\(", read("gallery.md"), re.M))
    assert set(EXAMPLES) <= listed, STALE


def test_the_gallery_renders_and_its_images_are_there_and_small(script):
    made = dict(script("make_gallery").images())
    assert sorted(made) == sorted(DOCS.glob("images/gallery-*")), STALE
    for path, image in made.items():
        with PIL.Image.open(path) as saved:
            assert saved.width == image.width, STALE
    assert sum(path.stat().st_size for path in made) < 2_500_000


def test_a_new_transform_needs_only_its_export(script, monkeypatch):
    class Redden(ap.Transform):
        """Keep only the red.

        Example: `Redden()`
        """

        __module__ = "augpipe.transforms.color.redden"
        geometric = False

        def draw(self, rng, view):
            return ap.ColorMatrix([[1, 0, 0], [0, 0, 0], [0, 0, 0]])

    del REGISTRY[Redden.saved_name]
    monkeypatch.setattr(ap, "Redden", Redden, raising=False)
    monkeypatch.setattr(ap, "__all__", [*ap.__all__, "Redden"])
    assert "### Redden\n" in script("make_reference").page()
    gallery = script("make_gallery")
    (shown,) = [each for each in gallery.exhibits()["Color"] if each.call == "Redden()"]
    sheet = np.array(gallery.contact_sheet([shown]))
    assert sheet[80, -120, 0] > 0 == sheet[80, -120, 1]
