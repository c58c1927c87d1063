"""Write gallery.md, its images and reference.md: `python docs/make_gallery.py`.

Run it from the repository root, where the calls find the sample photos.
"""

import contextlib
import io
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import make_reference
import numpy as np
import PIL.Image
from families import example, families, module_of, slug
from gallery_calls import CALLS, LABELS
from gallery_scenes import HEIGHT, WIDTH, Scene, scenes

import augpipe as ap
from augpipe.viz.panels import Painter
from augpipe.viz.probe import probe
from augpipe.viz.sheet import Tile, sheet

DOCS = Path(__file__).parent
LABELS_TITLE = "Kinds of label"
_MOST_SLICES = 7

_TOP = f"""\
<!-- Written by `python docs/make_gallery.py`. Edit the docstrings, or docs/gallery_calls.py. -->

# Gallery

Every transform, on sample photos of {HEIGHT}x{WIDTH} pixels. Each image is one draw, and most calls are
stronger than training would use. Arguments in pixels need to be larger on a larger photo. The
masks, boxes and keypoints are model-labeled, and the photos' credits are in
[data_samples](../data_samples/README.md). To see your own pipeline, call `ap.show(aug, sample)`.
"""  # noqa: E501
_REMARKS = {
    "Containers": 'These run other transforms. For `Switch`, the sample\'s `"source"` is 1.',
    "Input and output": "These change a sample's form. Normalized values are stretched to show.",
    "Domain and stain": "The reference is the rocket. `StainJitter` gets a cat in H&E colors.",
    "Mixing": "Each row is one batch of four.",
    "Video": "Each row is one clip, whose frames are numbered.",
    "Volumes": "A cat is slices from front to back, and a head is three slices at right angles.",
    "Scan intensities": "These imitate a scanner. The head is a drawing, made of ellipsoids.",
    LABELS_TITLE: "Each row shows one kind of label before and after a transform that moves it.",
}


class Exhibit(NamedTuple):
    scene: str | None
    """None if the call suits none of the scenes."""
    call: str
    seed: int = 0


def exhibits() -> dict[str, list[Exhibit]]:
    """Each family's images: those of `CALLS`, and the docstring's example for the rest."""
    listed = [
        Exhibit(scene, each) if isinstance(each, str) else Exhibit(scene, *each)
        for scene, calls in CALLS.items()
        for each in calls
    ]
    found = {}
    for title, kinds in families().items():
        names = [kind.__name__ for kind in kinds]
        shown = [each for each in listed if _name(each.call) in names]
        unlisted = [kind for kind in kinds if kind.__name__ not in {_name(e.call) for e in shown}]
        shown += [_by_example(kind) for kind in unlisted]
        order = [each.scene for each in shown]
        found[title] = sorted(shown, key=lambda each: order.index(each.scene))
    return found


def _by_example(kind: type) -> Exhibit:
    """The docstring's example, on the first scene that it accepts."""
    call = example(kind)
    transform = _built(call)
    likely = ["cat, annotated" if transform.geometric else "cat"]
    if ".clips." in module_of(kind):
        likely = ["scan, with a mask" if transform.geometric else "scan"]
    for name in [*likely, *scenes()]:
        with contextlib.suppress(ValueError, ap.AugpipeWarning), warnings.catch_warnings():
            warnings.simplefilter("error", ap.AugpipeWarning)
            scenes()[name].run([transform])
            return Exhibit(name, call)
    return Exhibit(None, call)


def _name(call: str) -> str:
    return call.partition("(")[0]


def _built(call: str) -> ap.Transform:
    return eval(call, dict(vars(ap)))


def _form(array: np.ndarray) -> str:
    return f"{array.dtype}[{', '.join(map(str, array.shape))}]"


def tile(title: str, transforms: list[ap.Transform], scene: Scene, seed: int = 0) -> Tile:
    """What `transforms` make of the scene, with notes on what an image cannot show."""
    if scene.sample.keys() & {"clip", "volume"} and len(scene.sample) == 1:
        (stack,) = scene.run(transforms, seed).values()
        count = len(stack) if "clip" in scene.sample else _MOST_SLICES
        shown = stack[np.linspace(0, len(stack) - 1, count).round().astype(int)]
        return Tile([PIL.Image.fromarray(each) for each in shown], title, [_form(stack)])

    panels: list[PIL.Image.Image] = []

    def look(seen: Any) -> None:
        most = 4 if "large" in scene.sample else 1
        scale = min(most, HEIGHT / seen.size[0], WIDTH / seen.size[1])
        side = HEIGHT * 0.95 if "scan" in scene.sample else max(seen.size) * scale
        panels.extend(Painter(round(side)).panels(seen))

    last = [each for each in transforms if isinstance(each, ap.ChannelsFirst)]
    scene.run([*(each for each in transforms if each not in last), probe(look)], seed)
    return Tile(panels, title, list(_notes(title, scene.sample, scene.run(transforms, seed))))


def _notes(title: str, sample: dict[str, Any], output: dict[str, Any]) -> Iterator[str]:
    key = next(key for key in ("image", "scan", "clip") if key in sample)
    if not isinstance(output[key], tuple) and _form(output[key]) != _form(sample[key]):
        yield _form(output[key])
    if _name(title) in ("ConvertBoxes", "PadBoxes"):
        last = ", ".join(f"{value:.2g}" for value in output["boxes"][-1])
        yield f"{len(output['boxes'])} boxes, the last ({last})"
    if "label" in output and output["label"].ndim == 2:
        yield f"first label ({', '.join(f'{value:.2f}' for value in output['label'][0])})"
    if _name(title) == "Rasterize":
        yield f"the polygons are now {_form(output['polygons'])}"
    if "large" in output:
        yield f"the large one is {_form(output['large'])}"
    if "camera" in output:
        (focal, _, x), (_, _, y), _ = output["camera"]
        yield f"focal length {focal:g}, principal point ({x:g}, {y:g})"
    if "flow" in output:
        yield f"the cup moves by dx = {output['flow'][HEIGHT // 3, WIDTH // 2, 0]:g}"
    if "disparity" in output:
        yield f"largest disparity {output['disparity'].max():.0f}"


def contact_sheet(shown: list[Exhibit]) -> PIL.Image.Image:
    tiles, last = [], None
    for name, call, seed in shown:
        if name is None:
            continue
        transform, scene = _built(call), scenes()[name]
        if name != last:
            tiles.append(tile("original", [], scene))
        if isinstance(transform, ap.Decode):
            file = io.BytesIO()
            PIL.Image.fromarray(scene.sample["image"]).save(file, "PNG")
            encoded = {**scene.sample, "image": np.array(file.getvalue(), object)}
            scene = scene._replace(sample=encoded)
        tiles.append(tile(call, [transform], scene, seed))
        last = name
    return sheet([tiles], WIDTH)


def label_sheet() -> PIL.Image.Image:
    groups = [
        [tile(kind, [], scenes()[name]), tile(f"after {call}", [_built(call)], scenes()[name])]
        for kind, (name, call) in LABELS.items()
    ]
    return sheet(groups, WIDTH)


def images() -> Iterator[tuple[Path, PIL.Image.Image]]:
    yield DOCS / "images" / _image_name(LABELS_TITLE), label_sheet()
    for title, shown in exhibits().items():
        if any(each.scene for each in shown):
            yield DOCS / "images" / _image_name(title), contact_sheet(shown)


def page() -> str:
    parts = [_TOP]
    for title, shown in exhibits().items():
        calls = list(dict.fromkeys(each.call for each in shown))
        parts.append(_section(title, calls, any(each.scene for each in shown)))
    return "\n".join([*parts, _section(LABELS_TITLE, list(LABELS), True)])


def _section(title: str, calls: list[str], illustrated: bool) -> str:
    parts = [
        f"## {title}",
        _REMARKS.get(title),
        illustrated and f"![{title}: those listed below](images/{_image_name(title)})",
        "\n".join(f"- [`{call}`](reference.md#{slug(_name(call))})" for call in calls),
    ]
    return "\n\n".join(part for part in parts if part) + "\n"


def _image_name(title: str) -> str:
    return f"gallery-{slug(title)}.jpg"


if __name__ == "__main__":
    make_reference.PAGE.write_text(make_reference.page(), encoding="utf-8")
    (DOCS / "gallery.md").write_text(page(), encoding="utf-8")
    made = dict(images())
    for path in DOCS.glob("images/gallery-*"):
        path.unlink()
    for path, image in made.items():
        image.save(path, quality=68, optimize=True)
