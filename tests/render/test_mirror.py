"""An image and its mask repeat in step under every border, however much they shrink."""

import numpy as np
import pytest

import augpipe as ap


@pytest.mark.parametrize("fuse", [True, False])
@pytest.mark.parametrize("border", ["mirror", "reflect", "wrap"])
@pytest.mark.parametrize(
    ("size", "cell", "scale"), [((64, 64), 8, 0.2), ((48, 80), 16, 0.3), ((96, 64), 16, 0.11)]
)
def test_a_shrunken_checkerboard_agrees_with_its_mask(size, cell, scale, border, fuse):
    mask = (np.indices(size) // cell).sum(axis=0) % 2
    image = np.dstack([mask * 255] * 3).astype(np.uint8)
    aug = ap.Compose([ap.Affine(scale=(scale, scale), border=border)], fuse=fuse)
    out = aug(image=image, mask=mask)
    clear = np.abs(out["image"][..., 0] - 127.5) > 4
    assert clear.mean() > 0.9
    assert ((out["image"][..., 0] > 127) == out["mask"])[clear].all()
