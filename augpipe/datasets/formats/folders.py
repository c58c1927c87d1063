"""Datasets that are nothing but folders of images: one for each class, or one of masks."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from augpipe.codecs.scans import ENDINGS as SCANS
from augpipe.datasets import finding, notes, splits
from augpipe.datasets.finding import Location, some
from augpipe.datasets.formats import foreign, scans
from augpipe.datasets.samples import Samples
from augpipe.datasets.table import Table
from augpipe.targets.pixels.image import Image
from augpipe.targets.pixels.mask import Mask
from augpipe.targets.pixels.volume import Volume
from augpipe.targets.scalars.label import Label

_PARTS = {
    *("images", "image", "imgs", "img", "jpegimages", "labels", "label", "labeltxt"),
    *("annotations", "gt", "gtfine", "leftimg8bit", "segmentationclass", "masks"),
}
"""What exports call their folders of images and of labels."""
_MASK_WORDS = "(mask|seg|segmentation|label|labelid|gt|annotation|ground_?truth)s?"
_MASK_ENDING = re.compile(rf"[-_. ]{_MASK_WORDS}$", re.IGNORECASE)
_MASK_START = re.compile(rf"(?<![^/]){_MASK_WORDS}([-_. ]|(?=\d)|$)(?!.*/)", re.IGNORECASE)
_ROLE = re.compile(
    rf"(?<![a-z])({_MASK_WORDS}|images?|img|im|rgb|sat|leftimg8bit|gtfine|gtcoarse)(?![a-z])",
    re.IGNORECASE,
)
_CITYSCAPES_EXTRA = re.compile(r"(_gt(?:Fine|Coarse))_(color|instanceIds|\w+TrainIds)$")


def folders(root: Location, *, classes: Iterable[str] | None = None) -> Samples:
    """Read a classification dataset with one folder for each class, giving a `"label"`.

    Args:
        root: The folder that holds the classes' folders, as in `root/cat/1.jpg`.
        classes: Class names, in the order of their labels. None sorts the names of the folders,
            here and in the export's other splits.
    """
    root = finding.folder(root)
    entries = finding.visible(root)
    found = [entry for entry in entries if entry.is_dir()]
    noted = notes.read(root)
    written = {name: label for label, name in enumerate(noted.get("folders", []))}
    if written:
        own = dict(zip(written, noted["classes"], strict=True))
        names = [own.get(entry.name, finding.class_name(entry.name)) for entry in found]
    else:
        names = finding.class_names(entry.name for entry in found)
    if classes is None and written:
        known = noted["classes"] + sorted(set(names).difference(noted["classes"]))
    elif classes is None:
        _check_root(root, names)
        known = splits.all_classes(names, {p: _classes_in(p) for p in splits.others(root)})
    else:
        known = finding.class_names(classes)
    numbers, paths, labels = {name: label for label, name in enumerate(known)}, [], []
    for name, entry in zip(names, found, strict=True):
        images = [os.path.join(entry.path, each) for each in finding.images(entry.path)]
        if images and name not in numbers:
            raise ValueError(f"{entry.path}: the class {name!r} is not in classes, {some(known)}.")
        paths += images
        label = written.get(entry.name) if classes is None else None
        labels += [numbers.get(name) if label is None else label] * len(images)
    if not paths:
        foreign.refuse(root)
        raise ValueError(f"{root} must hold a folder of images for each class, and has none.")
    loose = [e.name for e in entries if e.name.lower().endswith(finding.IMAGES) and e.is_file()]
    if loose:
        raise ValueError(
            f"{root}: {some(loose)} lie in no class's folder. Move them into one, or out of the "
            "dataset."
        )
    table = Table({"image": paths}, {"label": np.array(labels, np.int32)})
    return Samples(table, {"image": Image(), "label": Label()}, known)


def images(folder: Location) -> Samples:
    """Read a folder of images without labels.

    Args:
        folder: The folder. Its subfolders are read too.
    """
    root = finding.folder(folder)
    if not (paths := [os.path.join(root, name) for name in finding.images(root)]):
        foreign.refuse(root)
        raise ValueError(f"{root} holds no images.")
    return Samples(Table({"image": paths}), {"image": Image()}, [])


def _classes_in(root: str) -> list[str]:
    entries = finding.visible(root) if os.access(root, os.R_OK) else []
    return [finding.class_name(entry.name) for entry in entries if entry.is_dir()]


def _check_root(root: str, names: list[str]) -> None:
    otherwise = f"If they are the classes, pass classes={names}."
    if names and splits.are_splits(names):
        raise ValueError(
            f"{root}: the folders {some(names)} look like splits. Give one of them as the root, "
            f"or name one with split= in ap.datasets.load. {otherwise}"
        )
    parts = {name.lower() for name in names} & _PARTS
    if len(parts) > 1 or (parts and len(names) == 1):
        foreign.refuse(root)
        raise ValueError(
            f"{root}: the folders {some(names)} look like images and their labels. Use coco, voc, "
            f"yolo or pairs. {otherwise}"
        )


def pairs(
    images: Location,
    masks: Location,
    *,
    suffix: str | None = None,
    split: Location | Iterable[str] | None = None,
    classes: Iterable[str] | None = None,
    fill: int | None = None,
) -> Samples:
    """Read a segmentation dataset: each image with the `"mask"` file of the same name.

    The extensions may differ, and so may words such as `image`, `mask` or `gt` in the names.
    Folders of NIfTI or `.npy` files give a `Volume` with its mask, and `spacings`.

    Args:
        images: The folder of images.
        masks: The folder of masks.
        suffix: What a mask's name adds to its image's, such as "_lesion", if it is not recognized.
        split: The images to read: a list of names, or a text file with one on each line. None reads
            all.
        classes: Class names, in the order of the masks' ids.
        fill: The id of padding, such as the one that your loss ignores.
    """
    images, masks = finding.folder(images), finding.folder(masks)
    are_scans = not any(finding.listed(images)) and any(finding.listed(images, SCANS))
    endings = SCANS if are_scans else finding.IMAGES
    image_files, candidates = finding.by_stem(images, endings), finding.by_stem(masks, endings)
    if shared := os.path.samefile(images, masks):
        image_files = {
            name: each for name, each in image_files.items() if _base(name, suffix) is None
        }
        candidates = {name: each for name, each in candidates.items() if name not in image_files}
    elif masks.startswith(images + os.sep):
        image_files = _outside(image_files, masks)
    elif images.startswith(masks + os.sep):
        candidates = _outside(candidates, images)

    by_core: dict[str, list[str]] = {}
    for name in image_files:
        by_core.setdefault(_core(name), []).append(name)

    def owner(name: str, base: str | None) -> str:
        """The image that the mask `name` is for."""
        plain = name if base is None or (name in image_files and not suffix) else base
        alike = [] if plain in image_files else by_core.get(_core(plain), [])
        return alike[0] if len(alike) == 1 else plain

    partners: dict[str, list[str]] = {}
    for name, files in candidates.items():
        # Other files may be other kinds of mask, as in "1_color" beside "1_labelIds".
        ids = _CITYSCAPES_EXTRA.sub(r"\1_labelIds", name)
        base = _base(name, suffix)
        if base is not None if suffix else ids == name or ids not in candidates:
            partners.setdefault(owner(name, base), []).extend(files)

    if split is not None:
        names = []
        for place, name in finding.split_names(split):
            names.append(name if name in image_files else owner(name, _base(name, suffix)))
            if names[-1] not in image_files:
                raise ValueError(f"{place}: {images} has no image {name!r}.")
    elif alone := [files[0] for name, files in partners.items() if name not in image_files]:
        raise ValueError(
            f"{images} has no image for {len(alone):,} mask(s): {some(alone)}. If a mask's name "
            "is its image's with an ending, pass that as suffix=."
        )
    elif not (names := list(image_files)):
        foreign.refuse(images)
        raise ValueError(f"{images} holds no images.")
    if bare := [image_files[name][0] for name in names if name not in partners]:
        if not partners:
            foreign.refuse(masks)
        raise ValueError(
            f"{masks} has no mask for {len(bare):,} image(s): {some(bare)}. To read only some "
            "images, pass their names as split=."
            + " If masks' names have an ending, pass it as suffix=."
            * shared
        )
    for name in names:
        if len(files := image_files[name] + partners[name]) > 2:
            raise ValueError(
                f"{some(files)} all have the name {name!r}, so it is unclear which two are a "
                "pair. Remove the others, or say with suffix= how the masks' names end."
            )
    table = Table(
        {"image": [image_files[n][0] for n in names], "mask": [partners[n][0] for n in names]}
    )
    noted = notes.read(os.path.dirname(masks))
    known = noted.get("classes", []) if classes is None else finding.class_names(classes)
    fill = noted.get("fill") if fill is None else fill
    image = Image()
    if are_scans:
        channels, spacings = scans.measured(table.files["image"], table.files["mask"])
        image, table = Volume(channels=channels), replace(table, spacings=spacings)
    return Samples(table, {"image": image, "mask": Mask(fill)}, known)


def _base(name: str, suffix: str | None) -> str | None:
    """A mask's name without what marks it as a mask, if it has such a mark."""
    if suffix:
        base = name.removesuffix(finding.stem(suffix))
    elif (base := _MASK_ENDING.sub("", name)) == name:
        base = _MASK_START.sub("", name)
    return None if base == name else base


def _core(name: str) -> str:
    """What is left of "image_0001" and of "gt_0001" without the words for their roles."""
    folder, _, own = name.rpartition("/")
    return f"{folder}/{re.sub('[-_. ]+', '_', _ROLE.sub('_', own)).strip('_')}"


def _outside(found: dict[str, list[str]], inner: str) -> dict[str, list[str]]:
    return {name: each for name, each in found.items() if not each[0].startswith(inner + os.sep)}
