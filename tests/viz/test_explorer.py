import io
import sys

import PIL.Image
import pytest

import augpipe as ap
from augpipe.viz.code import source_code
from augpipe.viz.controls import controls
from tests.catalogue import EXAMPLES
from tests.images import noise

IMAGE = noise(24, 24, 3)


class Nudge(ap.Transform):
    pixels: float = 2

    def draw(self, rng, view):
        return ap.Warp([[1, 0, self.pixels], [0, 1, 0]])


def everything(widget):
    yield widget
    for child in getattr(widget, "children", ()):
        yield from everything(child)


def find(explorer, wanted):
    """The first widget with this description, or of this type."""
    named = ((w, getattr(w, "description", "")) for w in everything(explorer.widget))
    return next(w for w, name in named if wanted in (name, type(w).__name__))


def test_by_default_large_images_fit_beside_the_sliders_in_850_pixels():
    explorer = ap.explore(ap.Rotate(10), IMAGE)
    width, height = PIL.Image.open(io.BytesIO(find(explorer, "Image").value)).size
    assert 2 * 224 < width <= 850 - 360 and 2 * 224 < height < 3 * 224


def test_sliders_change_the_image_the_pipeline_and_its_code():
    def build(degrees, size, border):
        steps = [ap.OneOf([ap.Rotate(degrees, border=border)]), ap.CenterCrop(size)]
        return ap.Compose(steps, {"Mask(": ap.Image(fill=3)})

    explorer = ap.explore(build(10, 16, "constant"), {"Mask(": IMAGE}, 1, size=24)
    images = [bytes(find(explorer, "Image").value)]
    for name, value in {
        "degrees": (20, 25.000000000000004),
        "width": 24,
        "border": "wrap",
        "seed": 9,
    }.items():
        find(explorer, name).value = value
        images.append(bytes(find(explorer, "Image").value))
    assert len(set(images)) == 5
    assert explorer.pipeline == eval(explorer.code) == build((20, 25), (16, 24), "wrap")
    assert "application/vnd.jupyter.widget-view+json" in explorer._repr_mimebundle_()


def test_a_refused_setting_is_shown_and_leaves_the_pipeline():
    explorer = ap.explore(ap.RandomCrop(16), IMAGE, 1, size=24)
    find(explorer, "height").value = 40
    assert "RandomCrop on sample" in find(explorer, "HTML").value
    assert explorer.pipeline == ap.RandomCrop(16)
    find(explorer, "height").value = 20
    assert not find(explorer, "HTML").value
    assert explorer.pipeline == ap.RandomCrop((20, 16))


def test_plain_fields_of_a_users_transform_get_sliders():
    explorer = ap.explore(Nudge(), IMAGE, 1, size=24)
    find(explorer, "pixels").value = 4.5
    assert explorer.code == "Nudge(pixels=4.5)"


@pytest.mark.parametrize("transform", EXAMPLES.values(), ids=EXAMPLES)
def test_controls_start_at_the_given_values_and_code_rebuilds(transform):
    for name, side, control in controls(transform):
        value = getattr(transform, name)
        assert control.value == (value if side is None else value[side])
    if not isinstance(transform, ap.Lambda):
        assert eval(source_code(transform), {"ap": ap, "pipeline": transform}) == transform


def test_code_with_functions_and_reference_images_can_be_pasted():
    def darken(image, rng):
        return image // 2

    step = 3
    aug = ap.Compose(
        [
            ap.Lambda(lambda image, rng: 255 - image),
            ap.OneOf([ap.Lambda(darken), ap.Lambda(lambda image, rng: image // step)]),
            ap.FourierMatching([IMAGE]),
            ap.HistogramMatching([IMAGE]),
        ]
    )
    code = ap.explore(aug, IMAGE, 1, size=24).code
    assert len(code) < 400
    assert "ap.Lambda(lambda image, rng: 255 - image)" in code
    assert "ap.Lambda(darken)" in code
    pasted = eval(code, {"ap": ap, "aug": aug, "darken": darken})
    for seed in range(4):
        assert (pasted(IMAGE, seed=seed) == aug(IMAGE, seed=seed)).all()


@pytest.mark.parametrize("fill", ["nan", "inf", "-inf"])
def test_code_with_a_number_that_is_not_finite_can_be_pasted(fill):
    aug = ap.Compose([ap.Rotate(10)], {"inf": ap.Image(), "nan": ap.Heatmap(fill=float(fill))})
    assert repr(eval(source_code(aug), {"ap": ap})) == repr(aug)


def test_without_ipywidgets_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "ipywidgets", None)
    with pytest.raises(ImportError, match="pip install ipywidgets"):
        ap.explore(ap.Invert(), IMAGE)
