import numpy as np

import augpipe as ap
from augpipe.viz.panels import Painter
from augpipe.viz.probe import probe


def panels(scan, *others, targets):
    found = []
    look = probe(lambda sample: found.extend(Painter(60).panels(sample)))
    ap.Compose([look], (ap.Volume(), *targets))(scan, *others)
    return [np.asarray(panel).astype(int) for panel in found]


def colored(panel):
    """The first and the last row and column that are not gray."""
    places = np.argwhere(np.ptp(panel, axis=-1) > 20)
    return places.min(axis=0).tolist(), places.max(axis=0).tolist()


def test_three_slices_go_through_a_lesion_that_is_far_from_the_center():
    scan, mask = np.full((40, 50, 60), -1000, np.int16), np.zeros((40, 50, 60), np.uint8)
    scan[:, :, 30:], mask[3:8, 40:46, 10:17] = 60, 1
    axial, coronal, sagittal = panels(scan, mask, targets=[ap.Mask()])
    assert [each.shape[:2] for each in (axial, coronal, sagittal)] == [(50, 60), (40, 60), (40, 50)]
    assert colored(axial) == ([40, 10], [45, 16])
    assert colored(coronal) == ([3, 10], [7, 16])
    assert colored(sagittal) == ([3, 40], [7, 45])
    assert (axial[0, 0, 0], axial[0, -1, 0], sagittal[-1, 0, 0]) == (0, 255, 0)


def test_a_landmark_is_drawn_in_all_three():
    scan, point = np.zeros((40, 50, 60, 4), np.float32), np.float32([[30, 20, 10]])
    drawn = panels(scan, point, targets=[ap.Keypoints(format="xyz")])
    centers = [np.mean(colored(panel), axis=0) for panel in drawn]
    np.testing.assert_allclose(centers, [(20, 30), (10, 30), (10, 20)], atol=1)
