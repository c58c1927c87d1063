"""Formats that a reader cannot open. The error names the format, and says what to do."""

import itertools
import os
import re
from collections.abc import Iterator

_EXPORT = "Export or convert the labels to COCO, Pascal VOC or YOLO."
DOTA = "DOTA's labelTxt format. Open it with ap.datasets.dota."
_IMAGES = {
    (".dcm", ".dicom"): "a DICOM file, which is not read. Convert it to 16-bit PNG or TIFF, or "
    "read it with pydicom and pass the array to the pipeline.",
    (".nii", ".nii.gz"): "a NIfTI file. Open scans and their masks with pairs(images, masks).",
    (".nrrd", ".mha", ".mhd"): "a scan, which is not read. Read it with SimpleITK, and pass the "
    "array to a pipeline that declares ap.Volume().",
    (".dng", ".cr2", ".cr3", ".nef", ".arw"): "a camera's raw file, which is not read. Convert it "
    "to JPEG, PNG or TIFF.",
    (".exr", ".jxl", ".tga", ".psd"): "in an image format that is not read. Convert it to PNG or "
    "TIFF.",
}
"""What a file is, by the endings of its name."""
IMAGES = tuple(ending for endings in _IMAGES for ending in endings)
RECORDS = r"\.(tfrecords?|tfrec|record)(-\d+-of-\d+)?(\.gz)?$|-\d{5}-of-\d{5}$"
"""How the names of TFRecord files end."""
_BY_NAME = {
    RECORDS: "a TFRecord file. Open it with ap.datasets.tfrecords.",
    r"labeltxt[^/]*/[^/]*\.txt$": f"in {DOTA}",
    r"\.np[yz]$": "a NumPy file. Open .npy scans and their masks with pairs(images, masks), or "
    "load it with numpy.load and pass the array to the pipeline.",
}
_BY_CONTENT = {
    rb"(?s)<annotations>.*<(version|meta|image|track)\b": "CVAT's own XML",
    rb'(?s)\A\W*\[.*"(from_name|rectanglelabels|polygonlabels|result)"\s*:': "Label Studio's JSON",
    rb'(?s)\A\W*\[.*"coordinates"\s*:\s*\{': "CreateML's JSON",
    rb'"shape_attributes"\s*:': "the VGG Image Annotator's JSON",
}
_MOST_FILES, _MOST_PER_FOLDER, _START = 200, 10, 65536


def refuse(place: str) -> None:
    """Raise if `place` is or holds such a file. For use once a reader has found nothing to read."""
    if place.lower().endswith((".zip", ".tar", ".tgz", ".tar.gz")) and os.path.isfile(place):
        raise ValueError(f"{place} is an archive. Unpack it first.") from None
    for path in itertools.islice(_some_files(place), _MOST_FILES):
        if what := _described(path):
            raise ValueError(f"{path} is {what}") from None


def refuse_image(path: str) -> None:
    """Raise if `path` is an image that `Decode` cannot open."""
    if path.lower().endswith(IMAGES):
        refuse(path)


def _some_files(place: str) -> Iterator[str]:
    if os.path.isfile(place):
        yield place
    for folder, inner, names in os.walk(place):
        inner[:] = sorted(name for name in inner if not name.startswith("."))
        yield from (os.path.join(folder, name) for name in sorted(names)[:_MOST_PER_FOLDER])


def _described(path: str) -> str | None:
    name = path.lower().replace(os.sep, "/")
    found = [what for endings, what in _IMAGES.items() if name.endswith(endings)]
    found += [what for pattern, what in _BY_NAME.items() if re.search(pattern, name)]
    if not found and name.endswith((".json", ".xml")) and os.path.isfile(path):
        with open(path, "rb") as file:
            start = file.read(_START)
        tools = (tool for pattern, tool in _BY_CONTENT.items() if re.search(pattern, start))
        found += [f"{tool}, which is not read. {_EXPORT}" for tool in tools]
        if re.search(rb'"shapes"\s*:\s*\[', start):
            found.append("LabelMe's JSON. Open its folder with ap.datasets.labelme.")
    return found[0] if found else None
