import dataclasses
import json
import math
import pickle
import random
import subprocess
import sys

import numpy as np
import pytest

import augpipe as ap
from tests.catalogue import EXAMPLES
from tests.images import ROOT

SAVED = {name: each.to_json() for name, each in EXAMPLES.items() if name != "Lambda"}
SAVED["targets"] = ap.Compose(
    [ap.OneOf([ap.Rotate(10), ap.Transpose()], weights=(1, 2))],
    targets={
        "image": (ap.Image(fill=(1, 2, 3), value_range=(0, 255)), None, ap.Heatmap(math.nan)),
        "objects": {"bbox": ap.Boxes("xyxy"), "points": ap.Keypoints([(0, 1)])},
    },
    seed=(1, 2),
).to_json()

JUNK = [
    *(None, True, 0, -1, 0.5, 2**62, 10**400, 1e308, math.nan, "", "x", "\ud800", "x" * 5000),
    *([], [[]], [1], [2, 1], [1, 2, 3], [None, None], ["a", "b"], [[1, 2], [3, 4]], [0] * 5000),
    *({}, {"dict": {"a": 1}}, {"dict": 1}, {"bytes": "AAAA"}, {"bytes": "!"}, {"float": "inf"}),
    *({"type": name, "args": {}} for name in ("Image", "Transpose", "Resize", "Transform")),
    *({"items": pairs} for pairs in ([[1, 2]], [[{"dict": {}}, 1]], [1])),
    [{"bytes": "AAAA"}],
    [{"type": "Mask", "args": {}}],
]


class Slide(ap.Transform):
    pixels: float = 10
    options: object = None

    def draw(self, rng, view):
        return ap.Warp([[1, 0, rng.uniform(-self.pixels, self.pixels)], [0, 1, 0]])


class Rotate(ap.Transform):
    """Shares its name with a built-in transform, and checks its parameter carelessly."""

    unit: str

    def __post_init__(self):
        super().__post_init__()
        assert self.unit.islower()


def document(pipeline):
    return json.dumps({"format": "augpipe", "version": 1, "pipeline": pipeline})


def places(node):
    """Every (container, key) in a document."""
    if isinstance(node, dict | list):
        for key in list(node) if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from places(node[key])


def damaged(text, rng):
    if rng.random() < 0.2:
        data, at = text.encode(), rng.randrange(len(text))
        return data[:at] + rng.choice([b"", data[at + 1 :], rng.randbytes(1) + data[at + 1 :]])
    root = json.loads(text)
    node, key = rng.choice(list(places(root if rng.random() < 0.1 else root["pipeline"])))
    harm = rng.random()
    if harm < 0.8:
        node[key] = rng.choice(JUNK)
    elif harm < 0.9 or isinstance(node, list):
        del node[key]
    else:
        node[rng.choice(["self", "type", "__class__", "p", ""])] = node.pop(key)
    return json.dumps(root)


@pytest.mark.parametrize("name", SAVED)
def test_a_damaged_document_loads_whole_or_gives_a_clear_value_error(name):
    rng, refusals = random.Random(name), 0
    for _ in range(1500 if name == "targets" else 120):
        text = damaged(SAVED[name], rng)
        try:
            loaded = ap.from_json(text)
        except ValueError as error:
            message, refusals = str(error), refusals + 1
            assert type(error) is ValueError
            assert message.startswith("from_json: ") and message.endswith((".", "?")), message
            assert len(message) < 700
            assert "__init__" not in message and "refused its parameters" not in message, message
        else:
            assert ap.from_json(loaded.to_json()) == loaded, text
    assert refusals > 40


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not JSON"),
        (b"\xff\xfe\xfd", "not JSON"),
        ("[]", "not a saved pipeline"),
        ('{"format": "augpipe", "version": 3}', "version is 3.*Upgrade"),
        ('{"format": "augpipe", "version": true}', "version is True"),
        ('{"format": "augpipe", "format": "augpipe"}', "'format' is given twice"),
        (document({"type": "Mask", "args": {}}), "must be a transform, got Mask"),
        (document({"type": "Rotat", "args": {}}), r"'Rotat' is unknown. Did you mean Rotate\? "),
        (document({"type": "Rotate", "args": {"degree": 5}}), r"'degree'. Did you mean degrees\?"),
        (document({"items": [[1, 2], [1, 3]]}), "the key 1 is given twice"),
        (document({"items": ["ab"]}), "must be .key, value. pairs"),
        (document({"type": "Resize", "args": {}}), "Resize needs the parameter 'size'"),
        (document({"type": "Resize", "args": {"side": 8}}), "no parameter 'side'.*'size'"),
        (document({"type": "Resize", "args": {"size": 0}}), "Resize: size must be at least 1"),
        (document({"type": "Lambda", "args": {"fn": "print"}}), "must be a function"),
        (document({"type": f"{__name__}.Rotate", "args": {"unit": 3}}), "Rotate.*AttributeError"),
    ],
)
def test_each_fault_is_named(text, message):
    with pytest.raises(ValueError, match=message):
        ap.from_json(text)


AUDITED = """
import json, sys
import augpipe as ap

sys.path.insert(0, sys.argv[1])
good, bad = json.load(sys.stdin)
for text in good:  # Pillow imports its readers when a transform first holds an image.
    ap.from_json(text)
events = []
watched = ("import", "exec", "compile", "open", "pickle", "marshal", "os", "subprocess", "socket")
sys.addaudithook(lambda event, args: event.split(".")[0] in watched and events.append(event))
for text in good:
    ap.from_json(text)
for text in bad:
    try:
        ap.from_json(text)
        events.append(f"loaded {text}")
    except ValueError:
        pass
print(events)
"""


def test_loading_imports_evaluates_and_opens_nothing(tmp_path):
    (tmp_path / "mine.py").write_text("import augpipe\nclass Mine(augpipe.Transform): pass\n")
    bad = [
        document({"type": "mine.Mine", "args": {}}),
        document({"type": "builtins.print", "args": {}}),
        document({"type": "Resize", "args": {"size": "2 + 2"}}),
        document({"type": "Lambda", "args": {"fn": "lambda image, rng: image"}}),
        document({"type": "Lambda", "args": {"fn": {"type": "mine.Mine", "args": {}}}}),
    ]
    done = subprocess.run(
        [sys.executable, "-c", AUDITED, tmp_path],
        input=json.dumps([list(SAVED.values()), bad]),
        capture_output=True,
        text=True,
        cwd=ROOT,
    )
    assert done.stdout.strip() == "[]", done.stderr


def test_a_written_document_may_leave_out_defaults():
    text = document({"type": "Rotate", "args": {"degrees": 30}})
    for form in (text, text.encode(), "\ufeff" + text):
        assert ap.from_json(form) == ap.Rotate(30)


@pytest.mark.parametrize(
    "options",
    [None, "é", b"\0\xff", -math.inf, 2**70, np.eye(2), {"type": "Resize", "args": {"dict": [1]}}],
    ids=repr,
)
def test_a_users_transform_comes_back_equal_and_draws_the_same(options, photo):
    aug = ap.Compose([Slide(4.5, options, p=0.9), ap.OneOf([Slide(options=ap.Invert())])])
    for loaded in (ap.from_json(aug.to_json()), pickle.loads(pickle.dumps(aug))):
        assert loaded == aug
        np.testing.assert_array_equal(loaded(photo, seed=3), aug(photo, seed=3))


def test_a_users_transform_does_not_replace_a_built_in_one_of_its_name():
    aug = ap.Compose([Rotate("turns"), ap.Rotate(5)])
    assert [type(each) for each in ap.from_json(aug.to_json()).transforms] == [Rotate, ap.Rotate]


def test_a_field_with_a_default_factory_may_be_left_out():
    class Listed(ap.Transform):
        sizes: tuple = dataclasses.field(default_factory=tuple)

    assert ap.from_json(document({"type": Listed.saved_name, "args": {}})) == Listed()


def test_a_class_that_was_defined_again_is_not_saved_as_its_successor():
    def define():
        class Twice(ap.Transform):
            pass

        return Twice()

    old, new = define(), define()
    assert ap.from_json(new.to_json()) == new
    with pytest.raises(ValueError, match="defined again"):
        old.to_json()


@pytest.mark.parametrize(
    ("aug", "message"),
    [
        (EXAMPLES["Lambda"], "Lambda: fn is a function"),
        (Slide(options={1, 2}), "Slide: options is a set"),
    ],
)
def test_what_json_cannot_hold_is_named(aug, message):
    with pytest.raises(ValueError, match=message):
        aug.to_json()


def test_keys_that_are_no_strings_come_back_as_they_were():
    options = {3: "a", "3": "b", 0.5: {(1, 2): None}}
    assert ap.from_json(Slide(options=options).to_json()).options == options


def test_a_pipeline_that_holds_nan_equals_its_copies():
    def build(value):
        return ap.Compose([Slide(options={"gap": [value]})], targets=ap.Heatmap(value))

    aug = build(float("nan"))
    copies = build(np.float32("nan")), ap.from_json(aug.to_json()), pickle.loads(pickle.dumps(aug))
    for each in copies:
        assert each == aug and hash(each) == hash(aug)
    assert aug != build(0.0)
