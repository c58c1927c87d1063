import dataclasses
import json
import pickle
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest

import augpipe as ap
from tests.catalogue import EXAMPLES
from tests.images import ROOT, encode, noise

SMALL = noise(8, 8, 3)
FORMATS = ("JPEG", "PNG", "GIF", "BMP", "TIFF", "WEBP", "PPM")

# Runs pickled calls with 200 MB to spare, and prints what each one raised.
CAPPED = """
import json, numpy, pickle, resource, sys
import augpipe as ap

calls = pickle.load(sys.stdin.buffer)
ap.Invert()(numpy.zeros((1, 1), 'uint8'))  # Loads the fused kernel.
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 200 * 2**20,) * 2)
outcomes = {}
for name, (function, *args) in calls.items():
    try:
        function(*args)
        outcomes[name] = "returned"
    except Exception as error:
        kind = "refused" if isinstance(error, ValueError) else "crashed"
        outcomes[name] = f"{kind}: {error}"
assert "tensorflow" not in sys.modules
print(json.dumps(outcomes))
"""


def claiming(format, side, **options):
    """A small file whose header says that it is `side` pixels high and wide."""
    file = bytearray(encode(SMALL, format, **options))
    if format == "JPEG":
        frame = file.index(b"\xff\xc2" if options else b"\xff\xc0")
        struct.pack_into(">HH", file, frame + 5, side, side)
    elif format == "PNG":
        struct.pack_into(">II", file, 16, side, side)
        struct.pack_into(">I", file, 29, zlib.crc32(file[12:29]))
    elif format == "GIF":
        struct.pack_into("<HH", file, 6, side, side)
    elif format == "BMP":
        struct.pack_into("<ii", file, 18, side, side)
    elif format == "TIFF":
        for tag in (256, 257):
            struct.pack_into("<I", file, file.index(struct.pack("<HHI", tag, 4, 1)) + 8, side)
    else:
        file = file.replace(b"8 8", b"%d %d" % (side, side), 1)
    return bytes(file)


def nested(depth):
    opening, closing = '{"type": "Compose", "args": {"transforms": [' * depth, "]}}" * depth
    return f'{{"format": "augpipe", "version": 1, "pipeline": {opening}{closing}}}'


HUGE_FILES = {
    **{name: (ap.Decode(), claiming(name, 30000)) for name in FORMATS if name != "WEBP"},
    "progressive JPEG": (ap.Decode(), claiming("JPEG", 30000, progressive=True)),
    "shrunk JPEG": (ap.Compose([ap.Decode(), ap.Resize(8)]), claiming("JPEG", 30000)),
    "mask": (ap.Decode(), {"image": encode(SMALL), "mask": claiming("PNG", 30000)}),
}
HUGE_OUTPUTS = {
    "Resize": (ap.Resize(30000), SMALL),
    "Pad": (ap.Pad(15000), SMALL),
    "PadTo": (ap.PadTo(30000), SMALL),
    "LetterBox": (ap.LetterBox(30000), SMALL),
    "Rescale": (ap.Rescale(1e9), SMALL),
    "a thin image": (ap.ResizeShortSide(800), noise(1, 2000, 3)),
    "a small batch": (ap.RandomCrop(30000, pad_if_needed=True), noise(4, 8, 8, 3)),
    "a clip": (ap.Compose([ap.Resize(4000)], targets=ap.Video()), noise(32, 8, 8, 3)),
    "a clip on the way": (
        ap.Compose([ap.Resize(4000), ap.Invert(), ap.Resize(8)], ap.Video()),
        noise(32, 8, 8, 3),
    ),
    "a clip of floats on the way": (
        ap.Compose([ap.Resize(4000), ap.Resize(8, interpolation="area")], ap.Video()),
        np.zeros((32, 8, 8, 3), np.float32),
    ),
    "a volume on the way": (
        ap.Compose([ap.Pad(2000), ap.Flip3D(0, p_axis=1), ap.Invert(), ap.Resize(8)], ap.Volume()),
        noise(32, 8, 8),
    ),
    "instance masks": (
        ap.Compose([ap.Resize(4000)], (ap.Image(), ap.Boxes("xyxy"), ap.InstanceMasks())),
        (SMALL, np.float32([[1, 1, 7, 7]] * 500), np.ones((500, 8, 8), bool)),
    ),
    "many channels": (
        ap.Compose([ap.Resize(4000)], (ap.Image(), ap.Heatmap())),
        (SMALL, np.zeros((8, 8, 500), np.float32)),
    ),
    "a field with a scale": (
        ap.Compose([ap.Resize(4000), ap.Invert(), ap.Resize(8)], (ap.Image(), ap.Image(scale=8))),
        (noise(2, 8, 8, 3), noise(2, 64, 64, 3)),
    ),
    "a step on the way": (ap.Compose([ap.Resize(30000), ap.Invert(), ap.Resize(8)]), SMALL),
}
HUGE_DOCUMENTS = {
    "json_bytes": (ap.from_json, "[" + "[]," * 2**24 + "[]]"),
    "json_depth": (ap.from_json, nested(40)),
    "json_depth, past Python's own": (ap.from_json, nested(100_000)),
}


@pytest.fixture(scope="module")
def outcomes():
    if sys.platform != "linux":
        pytest.skip("the memory cap needs Linux")
    calls = {
        **HUGE_FILES,
        **HUGE_OUTPUTS,
        **HUGE_DOCUMENTS,
        "ordinary": (ap.Compose([ap.Decode(), ap.Pad(500)]), encode(SMALL)),
        "within the limits": (ap.PadTo(16000), SMALL),
    }
    done = subprocess.run(
        [sys.executable, "-c", CAPPED], input=pickle.dumps(calls), capture_output=True, cwd=ROOT
    )
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)


def test_the_cap_allows_ordinary_work_and_stops_large_allocations(outcomes):
    assert outcomes["ordinary"] == "returned"
    assert outcomes["within the limits"].startswith("crashed")


@pytest.mark.parametrize("name", HUGE_FILES)
def test_a_huge_file_is_refused_from_its_header(outcomes, name):
    assert outcomes[name].startswith("refused: Decode on sample")
    assert "900000000" in outcomes[name].replace(",", "")
    assert "If that is intended, raise" in outcomes[name]


@pytest.mark.parametrize("name", HUGE_OUTPUTS)
def test_a_huge_output_is_refused_before_it_is_allocated(outcomes, name):
    assert outcomes[name].startswith("refused")
    assert "augpipe.limits.output_pixels" in outcomes[name]


@pytest.mark.parametrize("name", HUGE_DOCUMENTS)
def test_a_huge_document_is_refused(outcomes, name):
    assert outcomes[name].startswith("refused: from_json")
    assert f"augpipe.limits.{name.split(',')[0]}" in outcomes[name]


def check_boundary(monkeypatch, name, amount, call):
    monkeypatch.setattr(ap.limits, name, amount - 1)
    with pytest.raises(ValueError, match=f"augpipe.limits.{name}"):
        call()
    monkeypatch.setattr(ap.limits, name, amount)
    call()


@pytest.mark.parametrize("format", FORMATS)
def test_decoded_pixels_can_be_adjusted(monkeypatch, format):
    file = encode(noise(6, 9, 3), format)
    check_boundary(monkeypatch, "decoded_pixels", 54, lambda: ap.Decode()(file))


@pytest.mark.parametrize("image", [SMALL, SMALL[None]], ids=["one", "batch"])
def test_output_pixels_can_be_adjusted_after_a_pipeline_is_built(monkeypatch, image):
    aug = ap.Pad((1, 2))
    aug(image)
    check_boundary(monkeypatch, "output_pixels", 10 * 12, lambda: aug(image))


@pytest.mark.parametrize(
    "transforms",
    [
        [ap.RandomResizedCrop(16, scale=(0.4, 1))],
        [ap.Rescale(1.2), ap.Rotate(10, expand=True), ap.RandomCrop(16)],
        [ap.Pad(4), ap.RandomCrop(16)],
        [ap.RandomResizedCrop3D((25, 16, 16), scale=(0.9, 1))],
        [ap.TemporalReverse(), ap.CenterCrop(100), ap.Invert(), ap.Resize(16)],
    ],
)
def test_a_long_clip_is_not_refused_for_memory_that_it_never_takes(monkeypatch, transforms):
    monkeypatch.setattr(ap.limits, "output_pixels", 100_000)
    aug, clip = ap.Compose(transforms, ap.Video()), noise(25, 108, 192, 3)
    for seed in range(5):
        assert aug(clip, seed=seed).shape == (25, 16, 16, 3)


def test_a_crop_of_an_image_that_is_past_the_limit_is_fine(monkeypatch):
    monkeypatch.setattr(ap.limits, "output_pixels", 1000)
    for images in (noise(100, 100, 3), noise(4, 100, 100, 3)):
        assert ap.RandomResizedCrop(16, scale=(0.4, 1))(images).shape[-3:] == (16, 16, 3)


def test_the_json_limits_can_be_adjusted(monkeypatch):
    text = nested(50)
    check_boundary(monkeypatch, "json_depth", 99, lambda: ap.from_json(text))
    check_boundary(monkeypatch, "json_bytes", len(text), lambda: ap.from_json(text))


def test_json_bytes_counts_bytes(monkeypatch):
    text = json.dumps(json.loads(ap.Compose([], {"é" * 50: None}).to_json()), ensure_ascii=False)
    check_boundary(monkeypatch, "json_bytes", len(text.encode()), lambda: ap.from_json(text))


def test_the_defaults_are_above_real_use():
    assert min(ap.limits.decoded_pixels, ap.limits.output_pixels) > 16320 * 12240  # 200 megapixels
    everything = ap.Compose([each for name, each in EXAMPLES.items() if name != "Lambda"])
    assert ap.from_json(ap.Compose([everything] * 10).to_json()).transforms[9] == everything


def test_a_mistaken_limit_is_refused_when_it_is_set():
    before = dataclasses.replace(ap.limits)
    with pytest.raises(AttributeError):
        ap.limits.decoded_pixel = 10
    for value in (None, "10", -1, np.nan):
        with pytest.raises(ValueError, match=r"limits\.decoded_pixels must be a positive number"):
            ap.limits.decoded_pixels = value
    assert ap.limits == before
