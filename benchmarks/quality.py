"""PSNR after a four-step geometric chain: `python -m benchmarks.quality`.

The scene is a formula, so the right output can be computed exactly at every pixel's center.
"""

import os
import statistics

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"

import albumentations as A
import numpy as np

import augpipe as ap

SIDE, OUTPUT, TRIALS = 400, 224, 30


def scene(rng: np.random.Generator, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Twelve waves, 5 to 40 pixels long, in all directions."""
    angles, phases = rng.uniform(0, 2 * np.pi, (2, 12, 1, 1))
    lengths = np.exp(rng.uniform(np.log(5), np.log(40), (12, 1, 1)))
    along = x * np.cos(angles) + y * np.sin(angles)
    return 127.5 + 10 * np.sin(2 * np.pi * along / lengths + phases).sum(axis=0)


def psnr(result: np.ndarray, exact: np.ndarray) -> float:
    return float(10 * np.log10(255**2 / np.mean((result - exact) ** 2)))


def trial(seed: int) -> dict[str, float]:
    """Rotate, zoom, shift, and crop with a resize; none of them brings fill into view."""
    draw = np.random.default_rng([seed, 1])
    degrees, zoom = draw.uniform(-20, 20), draw.uniform(1.05, 1.25)
    shift, crop = int(draw.integers(-12, 13)), 2 * int(draw.integers(100, 125))
    shear = draw.uniform(-8, 8)

    # From the output's pixel centers back to the scene, one step at a time, about the middle.
    y, x = (np.indices((OUTPUT, OUTPUT)) + 0.5 - OUTPUT / 2) * crop / OUTPUT
    x, y = (x - shift) / zoom, (y - shift) / zoom
    x = x + np.tan(np.radians(shear)) * y
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    x, y = cos * x - sin * y + SIDE / 2, sin * x + cos * y + SIDE / 2
    exact = scene(np.random.default_rng(seed), x, y)
    rows, columns = np.indices((SIDE, SIDE)) + 0.5
    image = np.rint(scene(np.random.default_rng(seed), columns, rows)).astype(np.uint8)

    ours = [
        ap.Rotate((degrees, degrees)),
        ap.Affine(shear=(shear, shear)),
        ap.Affine(scale=(zoom, zoom), translate=(shift / SIDE, shift / SIDE)),
        ap.CenterCrop(crop),
        ap.Resize(OUTPUT),
    ]
    theirs = [
        A.Rotate((degrees, degrees), p=1),
        A.Affine(shear={"x": (shear, shear), "y": (0, 0)}, p=1),
        A.Affine(scale=(zoom, zoom), translate_px=(shift, shift), p=1),
        A.CenterCrop(crop, crop),
        A.Resize(OUTPUT, OUTPUT),
    ]
    return {
        "augpipe": psnr(ap.Compose(ours)(image), exact),
        "augpipe, fuse=False": psnr(ap.Compose(ours, fuse=False)(image), exact),
        "albumentations": psnr(A.Compose(theirs)(image=image)["image"], exact),
    }


def main() -> None:
    trials = [trial(seed) for seed in range(TRIALS)]
    print("| Library | Median PSNR | Lowest to highest |\n|---|---:|---:|")
    for name in trials[0]:
        values = [each[name] for each in trials]
        spread = f"{min(values):.1f} to {max(values):.1f}"
        print(f"| {name} | {statistics.median(values):.1f} dB | {spread} |")


if __name__ == "__main__":
    main()
