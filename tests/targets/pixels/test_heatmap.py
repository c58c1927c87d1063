import pickle

import numpy as np
import pytest
from scipy.ndimage import minimum_filter

import augpipe as ap
from tests import chains
from tests.images import noise
from tests.targets.scenes import SIZE, scattered

PAIRS = [(1, 2)]


@pytest.mark.parametrize(
    ("dtype", "missing"),
    [("float32", 0), ("float32", np.nan), ("float16", -1), ("uint16", 0), ("uint8", 255)],
)
def test_missing_values_lie_where_their_mask_does_and_never_blend(dtype, missing):
    rng, valid = np.random.default_rng(0), scattered()
    depth = np.where(valid, rng.uniform(100, 110, SIZE), missing).astype(dtype)
    for seed in range(15):
        chain = chains.chain(rng, chains.lossless, chains.resampling, chains.distorting)
        aug = ap.Compose(chain, (ap.Heatmap(missing=missing), ap.Mask()))
        moved, mask = aug(depth, valid, seed=seed)
        assert moved.dtype == dtype
        assert ((moved[mask] > 99.9) & (moved[mask] < 110.1)).all(), chain
        np.testing.assert_array_equal(moved[~mask], missing, str(chain))


def test_away_from_missing_values_it_is_interpolated_as_without_them():
    depth = np.random.default_rng(0).uniform(1, 2, SIZE).astype(np.float32)
    depth[20:30, 20:30] = 0
    aug = ap.Compose([ap.Affine(rotate=20, scale=(1.5, 2))], (ap.Heatmap(missing=0), ap.Heatmap()))
    with_missing, plain = aug(depth, depth, seed=0)
    far = minimum_filter(with_missing, 7) > 0
    assert 0.5 < far.mean() < 1 and np.array_equal(with_missing[far], plain[far])


def test_a_blend_of_two_values_never_becomes_missing():
    heights = np.int16([[-1, 1] * 8] * 16)
    assert ap.Compose([ap.Resize(8)], ap.Heatmap(missing=0))(heights).all()


def test_padding_is_missing_unless_a_fill_is_given():
    for target, fill in [(ap.Heatmap(missing=np.nan), np.nan), (ap.Heatmap(0, missing=-1), 0)]:
        aug = ap.Compose([ap.Pad(1)], target)
        for same in [aug, ap.from_json(aug.to_json()), pickle.loads(pickle.dumps(aug))]:
            assert same == aug
            np.testing.assert_array_equal(same(np.ones((2, 2), np.float32))[0], fill)


def test_a_missing_value_in_either_sample_is_missing_in_their_blend():
    valid = np.stack([scattered(seed=seed) for seed in (0, 1)])
    depths = (valid * np.float32([[[4]], [[6]]]))[..., None]
    for blend in ap.Compose([ap.MixUp(alpha=9)], ap.Heatmap(missing=0))(depths, seed=0)[..., 0]:
        assert np.array_equal(blend > 0, valid.all(axis=0)) and blend[blend > 0].min() > 4


@pytest.mark.parametrize(
    "transform", [ap.Resize3D((11, 17, 9)), ap.Affine3D(30), ap.Elastic3D(2, 4)], ids=repr
)
def test_missing_values_do_not_blend_between_slices(transform):
    valid = scattered((6, 12, 12))
    aug = ap.Compose([transform], (ap.Volume(), ap.Heatmap(missing=0), ap.Mask()))
    _, dose, mask = aug(noise(6, 12, 12, 1), valid * np.float32(5), valid)
    assert np.allclose(dose, mask * 5)


def bumps(points):
    y, x = np.indices(SIZE)[..., None] + 0.5
    return np.exp(-((x - points[:, 0]) ** 2 + (y - points[:, 1]) ** 2) / 8).astype(np.float32)


def peaks(heatmap):
    flat = heatmap.reshape(-1, heatmap.shape[-1]).argmax(axis=0)
    return np.stack(np.unravel_index(flat, heatmap.shape[:2])[::-1], axis=1) + 0.5


def test_each_channel_peaks_on_its_keypoint_whether_or_not_the_image_is_mirrored():
    rng, joints = np.random.default_rng(0), np.float32([[38, 20, 1], [28, 34, 1], [48, 36, 1]])
    targets = ap.Heatmap(flip_pairs=PAIRS), ap.Keypoints(PAIRS)
    batch = np.stack([bumps(joints)] * 3), np.stack([joints] * 3)
    for seed in range(20):
        chain = chains.chain(rng, chains.lossless, chains.resampling, most=3)
        chain += [ap.HorizontalFlip(), ap.Resize(64)]
        for heatmap, points in zip(*ap.Compose(chain, targets)(batch, seed=seed), strict=True):
            seen = points[:, 2] > 0
            assert np.abs(peaks(heatmap) - points[:, :2])[seen].max(initial=0) < 2, chain


def test_the_copy_that_a_border_mirrors_has_its_channels_swapped():
    heatmap = noise(4, 4, 3)
    padded = ap.Compose([ap.Pad(4, border="reflect")], ap.Heatmap(flip_pairs=PAIRS))(heatmap)
    assert np.array_equal(padded[4:8, 4:8], heatmap)
    assert np.array_equal(padded[4:8, :4], heatmap[:, ::-1][..., [0, 2, 1]])
    assert np.array_equal(padded[:4, :4], heatmap[::-1, ::-1])


def test_tta_swaps_paired_channels_back():
    def model(batch):
        """Calls whichever dot is further left the left one."""
        dots = np.argwhere(batch[0, ..., 0].T) + 0.5
        return bumps(np.stack([dots.mean(axis=0), *dots]))[None]

    image = np.zeros((*SIZE, 1), np.uint8)
    image[20, 10] = image[40, 50] = 255
    views = [ap.Compose([]), ap.HorizontalFlip(p=1)]
    merged = ap.tta(model, image, views, ap.Heatmap(flip_pairs=PAIRS))
    assert np.allclose(merged, model(image[None])[0], atol=1e-6)


def test_tta_merges_heatmaps_at_their_own_scale():
    def model(batch):
        pooled = batch.reshape(1, 15, 4, 19, 4, 3).mean(axis=(2, 4), dtype=np.float32)
        return pooled[..., [0, 1, 1]]

    image, views = noise(*SIZE, 3), [ap.Compose([]), ap.HorizontalFlip(p=1)]
    merged = ap.tta(model, image, views, ap.Heatmap(scale=0.25, flip_pairs=PAIRS))
    assert np.allclose(merged, model(image[None])[0])


def test_tta_leaves_missing_values_out_of_the_mean():
    def model(batch):
        return np.broadcast_to(np.float32([0, 0, 0, 6]), (1, 4, 4))

    views = [ap.Compose([]), ap.HorizontalFlip(p=1)]
    merged = ap.tta(model, noise(4, 4, 3), views, ap.Heatmap(missing=0))
    assert merged.tolist() == [[6, 0, 0, 6]] * 4


@pytest.mark.parametrize(
    ("target", "shape", "reason"),
    [
        (ap.Heatmap(flip_pairs=[(1, 3)]), (8, 8, 3), "names channel 3, but there are 3"),
        (ap.Heatmap(flip_pairs=[(1, 20)]), (8, 8, 17), "names channel 20, but there are 17"),
        (ap.Heatmap(flip_pairs=PAIRS), (8, 8), "names channel 2, but there are 1"),
        (ap.Heatmap(missing=np.nan), (8, 8), "missing=nan does not fit uint8"),
    ],
)
def test_a_declaration_that_does_not_fit_is_refused(target, shape, reason):
    with pytest.raises(ValueError, match=reason):
        ap.Compose([ap.Resize(4)], target)(noise(*shape))


@pytest.mark.parametrize("transform", [ap.Flip3D(), ap.CubeSymmetry(), ap.Affine3D(20)], ids=repr)
def test_the_channels_of_a_volume_swap_as_its_keypoints_do(transform):
    joints = np.float32([[8.5, 5.5, 7.5], [4.5, 9.5, 5.5], [11.5, 9.5, 10.5]])
    z, y, x = np.indices((16, 16, 16))[..., None] + 0.5
    distance = (x - joints[:, 0]) ** 2 + (y - joints[:, 1]) ** 2 + (z - joints[:, 2]) ** 2
    sample = noise(16, 16, 16, 1), np.exp(-distance / 8).astype(np.float32), joints
    targets = ap.Volume(), ap.Heatmap(flip_pairs=PAIRS), ap.Keypoints(PAIRS, format="xyz")
    for seed in range(6):
        _, heatmap, points = ap.Compose([transform], targets)(sample, seed=seed)
        places = np.unravel_index(heatmap.reshape(-1, 3).argmax(axis=0), heatmap.shape[:3])
        assert np.abs(np.stack(places[::-1], axis=1) + 0.5 - points).max() < 1


def test_a_clip_that_is_played_backwards_is_no_mirror_image():
    clip, aug = (
        noise(3, 4, 4, 3),
        ap.Compose([ap.TemporalReverse()], (ap.Video(), ap.Heatmap(flip_pairs=PAIRS))),
    )
    assert np.array_equal(aug(clip, clip)[1], clip[::-1])


def test_padding_needs_a_fill_unless_the_heatmap_says_what_it_holds():
    depth = np.full((20, 30), 5, np.float32)

    def rotated(target):
        return ap.Compose([ap.Rotate((30, 30))], target)(depth)

    with pytest.raises(ValueError, match=r"may pad.*Heatmap\(missing=0\)"):
        rotated(ap.Heatmap())
    assert np.unique(rotated(ap.Heatmap(missing=0)).round(3)).tolist() == [0, 5]
    np.testing.assert_array_equal(rotated(ap.Heatmap(flip_pairs=())), rotated(ap.Heatmap(fill=0)))
    assert ap.Compose([ap.RandomResizedCrop(8)], ap.Heatmap())(depth).shape == (8, 8)
