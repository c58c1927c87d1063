"""Error messages for bytes that are not an image file that `Decode` reads."""

import re

import PIL.Image

_PASS = "and pass the array"
_ADVICE = {
    rb".{128}DICM": (
        "the file is a DICOM file, which Decode does not read. Read it with "
        f"pydicom.dcmread(path).pixel_array, apply its rescale slope and intercept, {_PASS}."
    ),
    rb".{344}n[i+]1\0|.{4}n[i+]2\0": (
        "the file is a NIfTI scan, which Decode does not read. Read it with "
        f"nibabel.load(path).get_fdata(), {_PASS} as an ap.Volume."
    ),
    rb"\x1f\x8b\x08": (
        "the file is compressed with gzip. If it is a NIfTI scan (.nii.gz), read it with nibabel "
        f"{_PASS} as an ap.Volume. If it is a TFRecord file, read it with "
        'tf.data.TFRecordDataset(path, "GZIP").'
    ),
    rb"[^\0]...\0{4}.{4}\n|\0[^\0]..\0{4}.{4}\n": (
        "the file is a TFRecord file, not one image. Read it with tf.data.TFRecordDataset, parse "
        "its records with tf.io.parse_single_example, and pass the feature that holds the image."
    ),
    rb"\n[\x80-\xff]{0,4}[\0-\x7f]\n[\x80-\xff]{0,4}[\0-\x7f]\n": (
        "the bytes are a tf.train.Example, as from a TFRecord file. Parse them with "
        "tf.io.parse_single_example, and pass the feature that holds the image."
    ),
    rb"\x93NUMPY": f"the file is a NumPy .npy file. Read it with np.load, {_PASS}.",
    rb"version https://git-lfs": "the file is a Git LFS pointer. Fetch it with git lfs pull.",
}
_HEIC = rb".{4}ftyp(he[iv][cxms]|m[is]f1)"
_ADDRESS = re.compile(r"[a-z][a-z0-9]+://\S")


def why_unknown(data: bytes) -> str:
    if re.match(_HEIC, data, re.DOTALL) and not {"HEIF", "HEIC"} & PIL.Image.OPEN.keys():
        return (
            "the file is a HEIC (HEIF) photo, which Pillow reads only with a plugin. Install "
            "pillow-heif and call pillow_heif.register_heif_opener() first, or save it as JPEG."
        )
    for pattern, advice in _ADVICE.items():
        if re.match(pattern, data, re.DOTALL):
            return advice
    return why_remote(data[:200].decode(errors="replace")) or (
        f"the {len(data)} bytes starting {data[:24]!r} are not an image file, or its header is "
        "truncated. If this is a path, read it first with tf.io.read_file or ap.read_image."
    )


def why_remote(path: str) -> str | None:
    """The error message for an address such as `gs://bucket/cat.jpg`, and None for a local path."""
    if not _ADDRESS.match(path):
        return None
    fetch = "Download it" if path.startswith("http") else "Read it with tf.io.read_file"
    return (
        f"{path!r} is a {path.partition(':')[0]}:// address, which augpipe does not open. "
        f"{fetch}, and give the bytes to ap.Decode()."
    )
