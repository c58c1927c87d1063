"""Runs torchvision and timm beside augpipe, and writes their figures to the tests' data.

Run `python -m benchmarks.recipes_classify_compare`, with the extra `bench-recipes`. It prints the
largest difference for the same parameters, and the quantiles of both sides for random ones.
"""

import itertools
import json
import random
from pathlib import Path

import numpy as np
import PIL.Image
import torch
from timm.data.auto_augment import AugmentOp
from torchvision.transforms import v2

import augpipe as ap
from benchmarks import with_torch
from tests.recipes import figures
from tests.recipes.figures import PHOTO

COUNT = 3000
DATA = Path(figures.__file__).with_name("torchvision.json")
IMAGE = PIL.Image.fromarray(PHOTO)
_INCREASING = ("posterize", "solarize", "color", "contrast", "brightness", "sharpness")
_OTHERS = ("auto_contrast", "equalize", "invert", "solarize_add", "rotate", "shear_x", "shear_y")
TIMM_NAMES = {
    name: name.title().replace("_", "") + suffix
    for names, suffix in (
        (_INCREASING, "Increasing"),
        (_OTHERS, ""),
        (("translate_x", "translate_y"), "Rel"),
    )
    for name in names
}


def jitter_in_each_order() -> list[object]:
    results = []
    for order in itertools.permutations(figures.FACTORS):
        image = torch.from_numpy(figures.COLORS).permute(2, 0, 1) / 255
        for name in order:
            image = getattr(v2.functional, f"adjust_{name}")(image, figures.FACTORS[name])
        results.append((image.permute(1, 2, 0).double() * 255).numpy().round(2).tolist())
    return results


def compare_operations() -> None:
    print("| timm's operation at magnitude 9 | Mean difference | Largest |\n|---|--:|--:|")
    fill = (124, 116, 104)
    settings = {"img_mean": fill, "interpolation": PIL.Image.Resampling.BICUBIC}
    for name, timm_name in TIMM_NAMES.items():
        theirs = np.int16(AugmentOp(timm_name, 1, 9, settings)(IMAGE))
        policy = ap.RandAugment(
            1, 9, style="timm_increasing", operations=[name], interpolation="cubic"
        )
        draws = ap.Compose([policy], ap.Image(fill=fill))(np.stack([PHOTO] * 40), seed=0)
        gaps = min(abs(draws - theirs), key=np.mean)
        print(f"| `{name}` | {gaps.mean():.2f} | {gaps.max()} |")


def peer_figures() -> dict[str, dict[str, np.ndarray]]:
    def draws(transform: object, image: object = IMAGE) -> np.ndarray:
        return np.moveaxis(np.stack([transform(image) for _ in range(COUNT)]), 1, -1)

    def crops(crop: object) -> dict[str, np.ndarray]:
        windows = (crop.get_params(IMAGE, crop.scale, crop.ratio) for _ in range(COUNT))
        return figures.of_crops(*list(zip(*windows, strict=True))[2:])

    deit, mixing = with_torch.deit(figures.SIZE), with_torch.deit_mixing(8)
    first, second, local, *_ = with_torch.Dino(figures.SIZE, figures.LOCAL_SIZE).views
    tensor, pair = v2.functional.pil_to_tensor(IMAGE), torch.zeros(2, 3, figures.SIZE, figures.SIZE)
    mixed = [mixing(pair, torch.arange(2))[1][0] for _ in range(COUNT)]
    return {
        "ColorJitter": figures.of_changes(draws(v2.ColorJitter(0.4, 0.4, 0.4, 0.1), tensor)),
        "AugMix": figures.of_changes(draws(v2.AugMix(), tensor)),
        "deit before mixing": figures.of_normalized(draws(deit)),
        "deit's crop": crops(deit.transforms[0]),
        "deit's labels": figures.of_labels(np.stack(mixed), [0] * COUNT),
        "dino's first view": figures.of_normalized(draws(first)),
        "dino's second view": figures.of_normalized(draws(second)),
        "dino's local view": figures.of_normalized(draws(local)),
        "dino's global crop": crops(first.transforms[0]),
        "dino's local crop": crops(local.transforms[0]),
    }


def main() -> None:
    random.seed(0), np.random.seed(0), torch.manual_seed(0), torch.set_num_threads(1)  # noqa: NPY002
    compare_operations()
    own, kept = figures.own_figures(COUNT), {}
    print("\n| Pipeline | Figure | Their mean | Our mean | Distance |\n|---|---|--:|--:|--:|")
    for name, found in peer_figures().items():
        for figure, values in found.items():
            quantiles = np.quantile(np.float64(values), figures.LEVELS).round(4).tolist()
            kept[f"{name}: {figure}"] = quantiles
            mine = own[name][figure]
            gap = figures.distance(mine, quantiles)
            print(f"| {name} | {figure} | {values.mean():.3f} | {mine.mean():.3f} | {gap:.3f} |")
    kept["jitter in each order"] = jitter_in_each_order()
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in kept.items())
    DATA.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
