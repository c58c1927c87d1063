"""Writing augmented JPEGs: `Samples.write` beside a loop over albumentations on all cores.

    python -m benchmarks.writing            about a minute
    python -m benchmarks.writing --growth   time and memory up to 100,000 tiny images

Both sides write JPEGs of quality 95 with 4:2:0 chroma. The loop runs in a process for each core,
which is started beforehand, and it decodes a photo once for all its copies.
"""

import argparse
import json
import multiprocessing
import os
import resource
import shutil
import statistics
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import cv2
import numpy as np

import augpipe as ap
from augpipe.datasets.parallel import thread_count
from benchmarks import photos

CASES = [("classify", 1), ("classify", 3), ("detect", 1), ("detect", 3)]


def ours(task, targets):
    if task == "classify":
        steps = [ap.RandomResizedCrop(224), ap.HorizontalFlip(), ap.ColorJitter(0.4, 0.4, 0.4, 0.1)]
    else:
        steps = [ap.HorizontalFlip(), ap.Affine(rotate=15, scale=(0.8, 1.2))]
        steps += [ap.ColorJitter(0.2, 0.2, 0.2, 0.05)]
    return ap.Compose([ap.Decode(), *steps], targets)


@cache
def theirs(task):
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
    import albumentations as A

    cv2.setNumThreads(0)
    if task == "classify":
        jitter = A.ColorJitter(0.4, 0.4, 0.4, 0.1, p=1)
        return A.Compose([A.RandomResizedCrop((224, 224)), A.HorizontalFlip(), jitter])
    warp = A.Affine(rotate=(-15, 15), scale=(0.8, 1.2), keep_ratio=True, p=1)
    steps = [A.HorizontalFlip(), warp, A.ColorJitter(0.2, 0.2, 0.2, 0.05, p=1)]
    return A.Compose(steps, A.BboxParams("pascal_voc", ["labels"], clip=True))


def loop(task, samples, copies, out):
    """One process's part. Gives its CPU time."""
    aug, start = theirs(task), time.process_time()
    for path, labels in samples:
        image = cv2.imread(path, cv2.IMREAD_COLOR_RGB)
        for copy in range(copies):
            result, stem = aug(image=image, **labels), out / f"{Path(path).stem}_{copy}"
            cv2.imwrite(f"{stem}.jpg", cv2.cvtColor(result["image"], cv2.COLOR_RGB2BGR))
            if labels:
                sides = np.array(result["image"].shape[1::-1] * 2)
                a, b, c, d = (np.reshape(result["bboxes"], (-1, 4)) / sides).T
                rows = zip(result["labels"], (a + c) / 2, (b + d) / 2, c - a, d - b, strict=True)
                lines = ("{:.0f} {:.6f} {:.6f} {:.6f} {:.6f}\n".format(*row) for row in rows)
                Path(f"{stem}.txt").write_text("".join(lines))
    return time.process_time() - start


def compare(root, count, rounds):
    datasets = {
        "classify": ap.datasets.folders(photos.write_classify(root / "classify", count)),
        "detect": ap.datasets.coco(*photos.write_detect(root / "detect", count)),
    }
    cores, out = thread_count(), root / "out"
    print(f"{count} photos on {cores} cores, the median of {rounds} rounds. Each pair is augpipe's")
    print("figure and the loop's.\n")
    print("| Task | Copies | Images/s | Ratio | CPU ms an image | Ratio |\n" + "|---" * 6 + "|")
    with multiprocessing.get_context("spawn").Pool(cores) as pool:
        for task, copies in CASES:
            data, format = datasets[task], "folders" if task == "classify" else "yolo"
            aug, times, samples = ours(task, data.targets), [], []
            for path, sample in zip(data.paths, data, strict=True):
                own = sample.get("objects")
                samples.append(
                    (path, {"bboxes": own["bbox"], "labels": own["label"]} if own else {})
                )
            # The first round, on a few photos, compiles and imports.
            for size in [32] + [count] * rounds:
                start, cpu = time.perf_counter(), time.process_time()
                data[:size].write(out, format, aug=aug, copies=copies)
                own = time.perf_counter() - start, time.process_time() - cpu
                shutil.rmtree(out)
                out.mkdir()
                parts = [(task, samples[at:size:cores], copies, out) for at in range(cores)]
                start = time.perf_counter()
                cpu = sum(pool.starmap(loop, parts, 1))
                times.append((*own, time.perf_counter() - start, cpu))
                shutil.rmtree(out)
            wall, cpu, their_wall, their_cpu = (
                statistics.median(each) / (count * copies) for each in zip(*times[1:], strict=True)
            )
            print(
                f"| {task} | {copies} | {1 / wall:.0f}, {1 / their_wall:.0f} "
                f"| {their_wall / wall:.2f} "
                f"| {cpu * 1e3:.2f}, {their_cpu * 1e3:.2f} | {their_cpu / cpu:.2f} |",
                flush=True,
            )


def peak_megabytes():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e3)


def growth(root, format):
    """100 files serve all samples, so that most names also collide."""
    for at in range(100):
        cv2.imwrite(f"{root}/{at}.jpg", np.full((16, 16, 3), at, np.uint8))
    images = [{"id": at, "file_name": f"{at}.jpg"} for at in range(100)]
    objects = [{"image_id": at % 100, "category_id": 1, "bbox": [2, 3, 9, 8]} for at in range(200)]
    document = {"images": images, "annotations": objects, "categories": [{"id": 1, "name": "a"}]}
    (root / "all.json").write_text(json.dumps(document))
    data = ap.datasets.coco(root / "all.json", root)
    aug = ap.Compose([ap.Decode(), ap.HorizontalFlip()], data.targets)
    data.write(root / "first", format, aug=aug)
    before = peak_megabytes()
    print("| Images | CPU us an image | Peak memory added, MB |\n|--:|--:|--:|")
    for count in (10_000, 100_000):
        start = time.process_time()
        data[np.arange(count) % 100].write(root / "out", format, aug=aug)
        each = (time.process_time() - start) / count * 1e6
        print(f"| {count:,} | {each:.0f} | {peak_megabytes() - before:.0f} |", flush=True)
        shutil.rmtree(root / "out")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--growth", nargs="?", const="coco", choices=["coco", "voc", "yolo"])
    parser.add_argument("--count", type=int, default=256)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if args.growth:
            growth(Path(folder), args.growth)
        else:
            compare(Path(folder), args.count, args.rounds)


if __name__ == "__main__":
    main()
