"""What is measured of a pipeline's results, here and in benchmarks/recipes_classify_compare.py."""

import numpy as np
import PIL.Image
from augpipe.data_samples import FOLDER

import augpipe as ap

PHOTO = np.array(PIL.Image.open(FOLDER / "coffee.png").convert("RGB").resize((128, 96)))
SIZE, LOCAL_SIZE = 64, 32
LEVELS = (0.1, 0.3, 0.5, 0.7, 0.9)
"""The quantiles that are kept of each distribution."""

COLORS = np.uint8([[(250, 10, 30), (20, 200, 90), (60, 70, 240), (230, 220, 40), (90, 90, 90)]])
FACTORS = {"brightness": 1.35, "contrast": 0.65, "saturation": 1.3, "hue": -0.08}


def of_images(images):
    """For `[N,H,W,3]` levels: how bright, contrasted, colorful and sharp each image is."""
    images = np.asarray(images, np.float32)
    red, green, blue = np.moveaxis(images, -1, 0)
    highest, lowest = np.maximum.reduce([red, green, blue]), np.minimum.reduce([red, green, blue])
    return {
        "mean": images.mean(axis=(1, 2, 3)),
        "deviation": green.std(axis=(1, 2)),
        "chroma": (highest - lowest).mean(axis=(1, 2)),
        "green less blue": (green - blue).mean(axis=(1, 2)),
        "gradient": abs(np.diff(green, axis=2)).mean(axis=(1, 2)),
    }


def of_normalized(images):
    std, mean = np.float32([ap.IMAGENET_STD, ap.IMAGENET_MEAN]) * 255
    return of_images(np.asarray(images) * std + mean)


def of_changes(images):
    return of_images(images) | {"change": abs(np.float32(images) - PHOTO).mean(axis=(1, 2, 3))}


def of_crops(heights, widths):
    heights, widths = np.asarray(heights), np.asarray(widths)
    return {"area": heights * widths / PHOTO[..., 0].size, "ratio": widths / heights}


def of_labels(weights, classes):
    return {"own weight": np.asarray(weights)[np.arange(len(classes)), classes]}


def own_figures(count):
    """augpipe's side: for each pipeline, each figure of `count` draws."""
    batch = np.broadcast_to(PHOTO, (count, *PHOTO.shape))
    deit = ap.recipes.deit(SIZE, num_classes=8)
    dino = ap.recipes.dino(SIZE, local_size=LOCAL_SIZE, local_crops=1)
    first, second, local = dino(batch, seed=0)
    jitter = ap.ColorJitter(0.4, 0.4, 0.4, 0.1, style="torchvision")
    mixed = [deit(batch[:2], np.arange(2), seed=seed)[1] for seed in range(count // 2)]
    return {
        "ColorJitter": of_changes(jitter(batch, seed=0)),
        "AugMix": of_changes(ap.AugMix()(batch, seed=0)),
        "deit before mixing": of_normalized(deit[:-2](batch, seed=0)),
        "deit's crop": _own_crops(deit[1], batch),
        "deit's labels": of_labels(np.concatenate(mixed), np.arange(2 * len(mixed)) % 2),
        "dino's first view": of_normalized(first),
        "dino's second view": of_normalized(second),
        "dino's local view": of_normalized(local),
        "dino's global crop": _own_crops(dino[1].transforms[0][0], batch),
        "dino's local crop": _own_crops(dino[1].transforms[2][0], batch),
    }


def _own_crops(crop, batch):
    logs = crop.record(batch, seed=0)[1].recording.logs
    return of_crops(*zip(*(views[0][0].step.size for views in logs), strict=True))


def distance(values, quantiles):
    """How far the fraction of `values` below each quantile is from its level, at most.

    torchvision and Pillow round levels down where augpipe rounds to the nearest, so 2% is a tie.
    """
    gaps = [0]
    for level, quantile in zip(LEVELS, quantiles, strict=True):
        tie = 0.02 * abs(quantile) + 1e-3
        gaps.append(np.mean(values < quantile - tie) - level)
        gaps.append(level - np.mean(values <= quantile + tie))
    return max(gaps)
