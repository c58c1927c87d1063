"""Render the README's image: `python docs/make_overview.py`."""

from pathlib import Path

from augpipe.data_samples import load

import augpipe as ap

aug = ap.Compose(
    [
        ap.Affine(rotate=15, scale=(0.8, 1.1), translate=0.05),
        ap.RandomResizedCrop(256, scale=(0.65, 1)),
        ap.HorizontalFlip(),
        ap.ColorJitter(0.3, 0.3, 0.4, 0.03),
    ],
    targets={
        "image": ap.Image(),
        "mask": ap.Mask(fill=0),
        "boxes": ap.Boxes("xyxy"),
        "labels": ap.PerBox(),
        "keypoints": ap.Keypoints(flip_pairs=[(0, 1)]),  # The cat's left and right eye.
    },
)

if __name__ == "__main__":
    square = ap.Compose([ap.ResizeShortSide(300), ap.CenterCrop(300)], aug.targets)
    cat, cup = load("chelsea.png"), load("coffee.png")
    cup["keypoints"] = cup["keypoints"][:0]  # The cat's pairs do not apply to them.
    photos = [square(cat), square(cup)]
    sheet = ap.show(aug, photos, 4, seed=1, size=160)
    sheet.save(
        Path(__file__).parent / "images" / "overview.jpg", quality=78, subsampling=0, optimize=True
    )
