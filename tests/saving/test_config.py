import json
import math
import types
from collections import UserList

import pytest
import yaml

import augpipe as ap
from augpipe import recipes
from augpipe.saving.yaml_format import read_yaml
from tests.catalogue import EXAMPLES

TYPED = """
- HorizontalFlip
- Transpose:
- Rotate: {degrees: [-5, 10], p: 5e-1}
- OneOf:
    transforms:
      - Invert
      - [Grayscale, {GaussianBlur: {sigma: 2}}]
    weights: [1, 3]
- RandomOrder: [Invert, Grayscale]
"""
BUILT = ap.Compose(
    [
        ap.HorizontalFlip(),
        ap.Transpose(),
        ap.Rotate((-5, 10), p=0.5),
        ap.OneOf([ap.Invert(), ap.Compose([ap.Grayscale(), ap.GaussianBlur(sigma=2)])], [1, 3]),
        ap.RandomOrder([ap.Invert(), ap.Grayscale()]),
    ]
)


class Tagged(ap.Transform):
    tag: str = ""
    options: object = None

    def draw(self, rng, view):
        return None


PIPELINES = {name: ap.Compose([each]) for name, each in EXAMPLES.items() if name != "Lambda"}
PIPELINES |= {name: getattr(recipes, name)() for name in recipes.__all__}
PIPELINES |= {
    "empty": ap.Compose([]),
    "own": ap.Compose([Tagged("1e3", {"dict": {"bytes": b"\0"}, 3: (math.inf, "(")})]),
    "settings": ap.Compose([ap.Invert()], seed=(1, 2), fuse=False, p=0.5),
    "targets": ap.Compose(
        [],
        {
            "pair": (ap.Image(fill=(1, 2, 3)), None, ap.Heatmap(math.nan)),
            "objects": {"bbox": ap.Boxes("xyxy"), "points": ap.Keypoints([(0, 1)])},
        },
    ),
    "fields named like targets": ap.Compose([], {"Image": {"dict": {"Mask": ap.Mask(fill=1)}}}),
    "cases": ap.Compose(
        [
            ap.Switch("label", {(1, 2): [ap.Invert()], 3: ap.Hue(0.1), 4: None}, [ap.Invert()]),
            ap.Switch(1, {"no": ap.Only([0, "a"], [ap.Each([ap.Invert()])]), "3": []}),
        ]
    ),
    "one field": ap.Compose([], {"image": ap.Image(fill=3)}),
}


def as_views(node):
    """Mappings and sequences that are no dicts and lists, as Hydra's are."""
    if isinstance(node, dict):
        return types.MappingProxyType({key: as_views(each) for key, each in node.items()})
    return UserList(map(as_views, node)) if isinstance(node, list) else node


@pytest.mark.parametrize("read", [read_yaml, yaml.safe_load, lambda t: as_views(read_yaml(t))])
def test_a_typed_pipeline_is_the_one_that_python_builds(read):
    assert ap.from_config(read(TYPED)) == BUILT


def test_defaults_are_left_out():
    aug = ap.Compose([ap.HorizontalFlip(), ap.Resize((64, 32), p=0.5)])
    assert aug.to_config() == ["HorizontalFlip", {"Resize": {"size": [64, 32], "p": 0.5}}]
    assert ap.from_config(json.loads(json.dumps(BUILT.to_config()))) == BUILT


def test_every_pipeline_comes_back_equal_through_yaml():
    for name, aug in PIPELINES.items():
        config = aug.to_config()
        assert ap.from_config(yaml.safe_load(yaml.safe_dump(config))) == aug, name


def test_the_cases_of_a_switch_are_typed_and_saved():
    text = "- Switch: {field: label, cases: {3: [Invert, Grayscale], 5: Invert, 6: }}"
    cases = {3: [ap.Invert(), ap.Grayscale()], 5: ap.Invert(), 6: None}
    assert ap.from_config(read_yaml(text)) == ap.Compose([ap.Switch("label", cases)])
    assert ap.from_json(PIPELINES["cases"].to_json()) == PIPELINES["cases"]
    with pytest.raises(ValueError, match=r"at \[0\].Switch.cases\[3\]\[1\]: .* mean Grayscale"):
        ap.from_config(read_yaml(text.replace("Gray", "Grey")))


def test_targets_stand_in_the_file_or_beside_it():
    text = "transforms: [Invert]\nseed: 3\ntargets: {image: Image, mask: {Mask: {fill: 255}}}"
    targets = {"image": ap.Image(), "mask": ap.Mask(fill=255)}
    assert ap.from_config(read_yaml(text)) == ap.Compose([ap.Invert()], targets, seed=3)
    assert ap.from_config(["Invert"], targets=targets) == ap.Compose([ap.Invert()], targets)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[Invert, Rotat]", "at [1]: the transform 'Rotat' is unknown. Did you mean Rotate?"),
        ("[horizontal_flip]", "Did you mean HorizontalFlip?"),
        ("[{Rotate: {degree: 3}}]", "at [0]: Rotate has no parameter 'degree'. Did you mean degr"),
        ("[Invert, {OneOf: [Invert, Resize]}]", "at [1].OneOf.transforms[1]: Resize needs the"),
        ("[{Resize: {size: 0}}]", "at [0]: Resize: size must be at least 1"),
        ("[{Resize: 64}]", "need their names, as in {size: 64}"),
        ("- Rotate:\n  degrees: 3", "indent the arguments further than the name"),
        ("- Rotate:\n    degrees: (1, 2)", "at [0].Rotate.degrees: got the text '(1, 2)'. YAML"),
        ("[{_target_: augpipe.Rotate, degrees: 3}]", "in place of _target_"),
        ("[Tagged]", f"Did you mean {__name__}.Tagged?"),
        ("[os.system]", "'os.system' is unknown"),
        ("[{Lambda: {fn: print}}]", "must be a function"),
        ("{transforms: [], targets: {a: Imag}}", "at targets.a: the target 'Imag' is unknown. Did"),
        ("{transforms: [], targets: {a: {Boxs: {format: xyxy}}}}", "Did you mean Boxes?"),
        ("{transforms: [], sed: 1}", "Did you mean seed?"),
        ("Invert", "Parse the text first"),
        ("", "expected a list of transforms"),
    ],
)
def test_a_mistake_is_named_with_its_place(text, words):
    with pytest.raises(ValueError, match="^from_config: ") as caught:
        ap.from_config(yaml.safe_load(text))
    assert words in str(caught.value)


def doubling(link):
    return "a0: &a0 {x: 1}\n" + "".join(
        f"a{n}: &a{n} {link.replace('*', f'*a{n - 1}').replace('KEY', f'k{n}')}\n"
        for n in range(1, 40)
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (doubling("[*, *]"), "json_bytes"),
        (doubling("{<<: [*, *], KEY: 1, KEYb: 1, KEYc: 1}"), "a mapping's length"),
        ("#" * 20_001, "json_bytes"),
        ("&a [*a]", "json_depth"),
        ("[" * 70 + "]" * 70, "json_depth"),
        ("- Rotate:\n    p: 1\n    p: 0", "line 3: the key 'p' is given twice"),
        ("!!python/name:os.getcwd", "not plain YAML"),
    ],
    ids=lambda value: value[:20],
)
def test_yaml_is_read_within_the_limits(text, words, monkeypatch):
    monkeypatch.setattr(ap.limits, "json_bytes", 20_000)
    with pytest.raises(ValueError, match=words):
        read_yaml(text)


def test_a_list_that_holds_itself_is_refused():
    with pytest.raises(ValueError, match="json_depth"):
        ap.from_config(yaml.safe_load("&a [*a]"))


def test_code_has_no_configuration():
    with pytest.raises(ValueError, match="Lambda: fn is a function"):
        EXAMPLES["Lambda"].to_config()
