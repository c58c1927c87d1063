"""Every expression in the augpipe column of the migration tables builds and runs."""

import re

import numpy as np
import pytest

import augpipe as ap
from augpipe.engine.transform import Mixing
from augpipe.targets.target import Target
from tests.cases import repeats
from tests.migrate.tables import PHOTO, ROWS, built, code_in

MASK = np.zeros(PHOTO.shape[:2], np.uint8)
MASK[80:180, 90:210] = 1
BOXES = np.array([[90, 80, 210, 180]], np.float32)
POINTS = np.array([[100, 90, 2]], np.float32)
EXPRESSIONS = sorted({text for row in ROWS for text in code_in(row.ours)})


def test_every_row_has_an_answer():
    assert len({page for page, *_ in ROWS}) == 6
    assert [row for row in ROWS if "`" not in row[2] and row[2] != "not applicable"] == []


def sample_for(text, transform):
    """A sample of the kind that `transform` is for, and its targets."""
    if any(isinstance(each, Mixing | ap.OneHot) for each in transform.walk_tree()):
        return (np.stack([PHOTO] * 4), np.arange(4)), None
    if re.search("3D|Cube|Temporal", text):
        stack = np.stack([PHOTO[:80, :80]] * 40)
        return stack, ap.Video() if "Temporal" in text else ap.Volume()
    if "ravel" in text:
        return PHOTO[:8, :8], None
    if any(map(repeats, transform.walk_tree())):
        return {"image": PHOTO, "mask": MASK}, {"image": ap.Image(), "mask": ap.Mask()}
    sample = {"image": PHOTO, "mask": MASK, "boxes": BOXES, "points": POINTS}
    kinds = ap.Image(), ap.Mask(fill=0), ap.Boxes("xyxy"), ap.Keypoints()
    return sample, dict(zip(sample, kinds, strict=True))


@pytest.mark.parametrize("text", EXPRESSIONS)
def test_entry_builds_and_runs(text):
    entry = built(text)
    transform = ap.Rotate(20) if isinstance(entry, Target) else entry
    sample, targets = sample_for(text, transform)
    if isinstance(entry, Target):
        targets |= {key: entry for key, each in targets.items() if type(each) is type(entry)}
        if entry not in targets.values():
            corners = np.float32([[90, 80, 210, 80, 210, 180, 90, 180]])
            rotated = (
                corners if entry.format == "corners" else np.float32([[150, 130, 120, 100, 10]])
            )
            sample, targets = (PHOTO, rotated), (ap.Image(), entry)
    aug = ap.Compose([transform], targets)
    for seed in range(3):
        out = aug(sample, seed=seed)
        image = out["image"] if isinstance(out, dict) else out[0]
        assert np.size(image) and np.isfinite(image).all()
