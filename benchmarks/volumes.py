"""A training patch from a CT scan, beside SciPy, MONAI and TorchIO: `python -m benchmarks.volumes`.

It needs the `bench-volumes` extra. A peer that is not installed is reported, and left out.
"""

import argparse
import importlib.metadata
import os
import statistics
import time
import tracemalloc
from collections.abc import Callable
from typing import Any

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ["ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"] = "1"

import cv2
import numpy as np

import augpipe as ap

SIDE, PATCH, DEGREES, SCALE, AIR = 256, 128, 30, (0.8, 1.2), -1000
WINDOW, BRIGHTNESS, GAMMA, NOISE = (-200, 300), (0.75, 1.25), (0.7, 1.5), 0.05

METHOD = f"""\
Milliseconds of CPU a patch on one thread, as the median of turns that the libraries take in order.
From a {SIDE}^3 CT scan in Hounsfield units and its uint8 mask, each rotates by up to {DEGREES}
degrees about every axis, scales by {SCALE[0]} to {SCALE[1]}, and cuts a {PATCH}^3 patch at a random
place: trilinear for the scan, nearest for the mask. It then windows the patch to 0..1, and changes
its brightness, its gamma and its noise. Every library resamples the patch alone, in one step, and
gets its input in the form that suits it, converted before the clock starts."""

Call = Callable[[], tuple[Any, Any]]


def phantom() -> tuple[np.ndarray, np.ndarray]:
    """A body of soft tissue in air, with a labeled organ."""
    z, y, x = np.ogrid[-1 : 1 : SIDE * 1j, -1 : 1 : SIDE * 1j, -1 : 1 : SIDE * 1j]
    organ = (z - 0.1) ** 2 + y**2 + (x + 0.2) ** 2 < 0.09
    scan = np.where(z**2 / 2 + y**2 + x**2 < 0.8, np.int16(40), np.int16(AIR)) + organ * np.int16(
        90
    )
    scan += np.random.default_rng(0).integers(-30, 31, scan.shape, np.int16)
    return scan, organ.astype(np.uint8)


def with_augpipe(scan: np.ndarray, mask: np.ndarray) -> Call:
    aug = ap.Compose(
        [
            ap.Affine3D(DEGREES, SCALE),
            ap.RandomCrop3D(PATCH),
            ap.Window(*WINDOW),
            ap.Brightness(BRIGHTNESS),
            ap.Gamma(GAMMA),
            ap.GaussianNoise(NOISE),
        ],
        (ap.Volume(fill=AIR), ap.Mask(fill=0)),
        seed=0,
    )
    return lambda: aug(scan, mask)


def with_scipy(scan: np.ndarray, mask: np.ndarray) -> Call:
    from scipy import ndimage
    from scipy.spatial.transform import Rotation

    rng = np.random.default_rng(0)

    def call() -> tuple[Any, Any]:
        rotation = Rotation.from_euler("xyz", rng.uniform(-DEGREES, DEGREES, 3), degrees=True)
        matrix = rotation.as_matrix() / rng.uniform(*SCALE)
        offset = matrix @ (rng.integers(0, SIDE - PATCH + 1, 3) - (SIDE - 1) / 2) + (SIDE - 1) / 2
        how = {"matrix": matrix, "offset": offset, "output_shape": (PATCH,) * 3, "prefilter": False}
        patch = ndimage.affine_transform(scan, output=np.float32, order=1, cval=AIR, **how)
        patch -= WINDOW[0]
        patch /= WINDOW[1] - WINDOW[0]
        patch.clip(0, 1, out=patch)
        patch *= rng.uniform(*BRIGHTNESS)
        patch **= rng.uniform(*GAMMA)
        patch += rng.standard_normal(patch.shape, np.float32) * np.float32(NOISE)
        return patch, ndimage.affine_transform(mask, order=0, **how)

    return call


def with_monai(scan: np.ndarray, mask: np.ndarray) -> Call:
    import torch
    from monai import transforms as mt
    from monai.data import set_track_meta

    torch.set_num_threads(1)
    set_track_meta(False)
    aug = mt.Compose(
        [
            mt.RandAffined(
                ["scan", "mask"],
                spatial_size=(PATCH,) * 3,
                prob=1,
                rotate_range=[np.radians(DEGREES)] * 3,
                scale_range=[(SCALE[0] - 1, SCALE[1] - 1)] * 3,
                translate_range=[(SIDE - PATCH) / 2] * 3,
                mode=("bilinear", "nearest"),
                padding_mode="border",
                cache_grid=True,
            ),
            mt.ScaleIntensityRanged("scan", *WINDOW, 0, 1, clip=True),
            mt.RandScaleIntensityd("scan", BRIGHTNESS[1] - 1, prob=1),
            mt.RandAdjustContrastd("scan", prob=1, gamma=GAMMA),
            mt.RandGaussianNoised("scan", prob=1, std=NOISE, sample_std=False),
        ]
    )
    sample = {
        "scan": torch.from_numpy(scan[None]).float(),
        "mask": torch.tensor(mask[None]).float(),
    }

    def call() -> tuple[Any, Any]:
        result = aug(sample)
        return result["scan"][0], result["mask"][0]

    return call


def with_torchio(scan: np.ndarray, mask: np.ndarray) -> Call:
    import torch
    import torchio as tio
    from scipy.spatial.transform import Rotation

    torch.set_num_threads(1)
    rng = np.random.default_rng(0)
    subject = tio.Subject(
        scan=tio.ScalarImage(tensor=torch.from_numpy(scan[None])),
        mask=tio.LabelMap(tensor=torch.from_numpy(mask[None])),
    )
    intensity = tio.Compose(
        [
            tio.RescaleIntensity((0, 1), in_min_max=WINDOW, copy=False),
            tio.Lambda(lambda x: x * rng.uniform(*BRIGHTNESS), [tio.INTENSITY], copy=False),
            tio.RandomGamma(tuple(np.log(GAMMA)), copy=False),
            tio.RandomNoise(std=(NOISE, NOISE), copy=False),
        ],
        copy=False,
    )

    def call() -> tuple[Any, Any]:
        # RandomAffine would resample the whole scan. Resampling onto a turned grid is far faster.
        rotation = Rotation.from_euler("xyz", rng.uniform(-DEGREES, DEGREES, 3), degrees=True)
        grid, middle = np.eye(4), (SIDE - 1) / 2
        grid[:3, :3] = rotation.as_matrix() / rng.uniform(*SCALE)
        grid[:3, 3] = grid[:3, :3] @ (rng.integers(0, SIDE - PATCH + 1, 3) - middle) + middle
        fresh = tio.Subject({key: type(image)(tensor=image.data) for key, image in subject.items()})
        result = intensity(tio.Resample(((PATCH,) * 3, grid), copy=False)(fresh))
        return result.scan.data[0], result.mask.data[0]

    return call


def _seconds(call: Call) -> float:
    start = time.process_time()
    patch, mask = map(np.asarray, call())
    spent = time.process_time() - start
    if patch.dtype != np.float32 or {patch.shape, mask.shape} != {(PATCH,) * 3}:
        raise RuntimeError(f"got {patch.dtype} {patch.shape} and {mask.shape}, which is no patch.")
    return spent


def _memory(call: Call, calls: int = 5) -> tuple[int, int]:
    """The most bytes that NumPy and OpenCV held at once during a call, and those of its output."""
    tracemalloc.start()
    output = [sum(each.nbytes for each in call()) for _ in range(calls)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak, output[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=20)
    turns = parser.parse_args().turns
    cv2.setNumThreads(1)
    scan, mask = phantom()
    ours = {
        "augpipe, int16": with_augpipe(scan, mask),
        "augpipe, float32": with_augpipe(scan.astype(np.float32), mask),
        "augpipe, int16 in Fortran order": with_augpipe(*map(np.asfortranarray, (scan, mask))),
    }
    peers = {}
    for name, make in {"SciPy": with_scipy, "MONAI": with_monai, "TorchIO": with_torchio}.items():
        try:
            peers[f"{name} {importlib.metadata.version(name)}"] = make(scan, mask)
        except ImportError as error:
            print(f"{name} is left out: {error}")
    if not peers:
        parser.error("none of the peers is installed.")

    calls = ours | peers
    times = np.array([[_seconds(call) for call in calls.values()] for _ in range(turns + 1)])[1:]
    medians = dict(zip(calls, map(statistics.median, times.T), strict=True))
    fastest = min(peers, key=medians.__getitem__)
    print(f"{METHOD}\n\n| | ms | Against {fastest} | Peak memory, in outputs |\n|---|--:|--:|--:|")
    for name, seconds in medians.items():
        memory = f"{np.divide(*_memory(ours[name])):.2f}" if name in ours else ""
        print(f"| {name} | {seconds * 1e3:.1f} | {medians[fastest] / seconds:.2f}x | {memory} |")


if __name__ == "__main__":
    main()
