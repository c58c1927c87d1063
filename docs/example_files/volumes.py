"""Two synthetic CT scans of an abdomen with their labels, as NIfTI files."""

from pathlib import Path

import nibabel
import numpy as np

SHAPE, SPACING = (128, 112, 64), (2.5, 2.5, 4.0)

x, y, z = (
    (axis - side / 2) * length
    for axis, side, length in zip(np.indices(SHAPE, sparse=True), SHAPE, SPACING, strict=True)
)


def ellipsoid(center, radii):
    return sum(((a - c) / r) ** 2 for a, c, r in zip((x, y, z), center, radii, strict=True)) < 1


Path("scans").mkdir()
Path("labels").mkdir()
for number, tumor in enumerate([(-55, -25, 20), (-70, 0, -15)]):
    liver, lesion = ellipsoid((-55, -15, 5), (62, 58, 80)), ellipsoid(tumor, (20, 20, 20))
    scan = np.random.default_rng(number).normal(0, 12, SHAPE) - 1000
    parts = [
        (ellipsoid((0, 0, 0), (150, 120, 900)), 900),
        (ellipsoid((0, 0, 0), (134, 104, 900)), 140),
        (ellipsoid((0, 72, 0), (22, 22, 900)) & (z % 36 < 28), 600),
        (ellipsoid((18, 30, 0), (12, 12, 900)), 180),
        (ellipsoid((68, 36, -20), (26, 30, 54)), 130),
        (ellipsoid((60, -44, 30), (34, 24, 40)), -1040),
        (liver, 80),
        (lesion, -70),
    ]
    for where, units in parts:
        scan += where * units
    for folder, voxels in (("scans", np.int16(scan)), ("labels", np.uint8(liver + lesion * 1))):
        nibabel.Nifti1Image(voxels, np.diag([*SPACING, 1])).to_filename(f"{folder}/{number}.nii.gz")
