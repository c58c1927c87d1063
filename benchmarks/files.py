"""From files on disk to batches, beside the peers: `python -m benchmarks.files [ROW ...]`.

Every ratio is measured within one run, in interleaved rounds, and its median is shown. The peers
decode in every epoch, except FFCV, which reads its own decoded file.
"""

import argparse
import dataclasses
import importlib.util
import math
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import psutil

import augpipe as ap
from benchmarks import files_costs, photos
from benchmarks import files_peers as peers
from benchmarks.files_peers import Pass
from benchmarks.with_augpipe import RECIPES

BATCH, LARGE_BATCH, LARGE_COUNT = 64, 8, 48
CHAINS = {name: RECIPES[name].transforms for name in ("classify", "detect", "segment")}
CHAINS["crop"] = (ap.RandomResizedCrop(224), ap.HorizontalFlip(), ap.Normalize())
OURS, BLUNT, UNCACHED = "augpipe, cached", "augpipe, cached, antialias=False", "augpipe, not cached"
Line = tuple[str, str, str]
"""What is measured, the result, and the target."""


class Times(NamedTuple):
    """Seconds for one sample, in each round."""

    wall: list[float]
    cpu: list[float]


def cpu_time() -> float:
    """Of this process and its workers."""
    workers = psutil.Process().children(recursive=True)
    return time.process_time() + sum(sum(each.cpu_times()[:2]) for each in workers)


def timed(run: Callable[[], int]) -> tuple[float, float]:
    cpu, wall = cpu_time(), time.perf_counter()
    count = run()
    return (time.perf_counter() - wall) / count, (cpu_time() - cpu) / count


def ratio(slower: Times, faster: Times, form: str = "{:.1f}x") -> str:
    wall, cpu = (
        form.format(statistics.median(a / b for a, b in zip(*pair, strict=True)))
        for pair in zip(slower, faster, strict=True)
    )
    return f"{wall} ({cpu} by CPU time)"


def size_of(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6


def ours(data: ap.datasets.Samples, chain: Iterable, batch: int, antialias: bool = True) -> Pass:
    chain = [
        dataclasses.replace(each, antialias=antialias) if hasattr(each, "antialias") else each
        for each in chain
    ]
    aug = ap.Compose([ap.Decode(), *chain], data.targets)
    select = [name for name in data.targets if name != "objects"]
    select += ["objects/bbox", "objects/label"] * ("objects" in data.targets)
    return lambda epochs: peers.through(
        data.batches(aug, batch, epochs=epochs, seed=0, select=select), epochs * len(data)
    )


@dataclasses.dataclass
class Bench:
    root: Path
    count: int
    rounds: int
    seconds: float

    @cached_property
    def folder(self) -> Path:
        return photos.write_classify(self.root / "classify", self.count)

    def race(self, title: str, passes: dict[str, Pass]) -> dict[str, Times]:
        """Time whole passes, so that nobody works ahead of the clock, and print them."""
        runs = {}
        for name, make in passes.items():
            (once := make(1))()
            epochs = math.ceil(self.seconds / self._seconds(once))
            runs[name] = once if epochs == 1 else make(epochs)
        found = {name: Times([], []) for name in runs}
        for _ in range(self.rounds):
            for name, run in runs.items():
                for column, value in zip(found[name], timed(run), strict=True):
                    column.append(value)
        print(f"\n| {title} | Samples a second | Lowest to highest | CPU, us |\n|---|--:|--:|--:|")
        for name, (wall, cpu) in found.items():
            rate, spread = (
                1 / statistics.median(wall),
                f"{1 / max(wall):,.0f} to {1 / min(wall):,.0f}",
            )
            print(f"| {name} | {rate:,.0f} | {spread} | {statistics.median(cpu) * 1e6:,.0f} |")
        return found

    @staticmethod
    def _seconds(run: Callable[[], int]) -> float:
        start = time.perf_counter()
        run()
        return time.perf_counter() - start

    def against(
        self,
        title: str,
        data: ap.datasets.Samples,
        chain: str,
        rivals: dict[str, Pass],
        target: str,
        asides: dict[str, Pass] | None = None,
        max_side: int | None = None,
    ) -> Iterator[Line]:
        batch = LARGE_BATCH if max_side else BATCH
        with tempfile.TemporaryDirectory(dir=self.root) as cache:
            start = time.perf_counter()
            cached = data.cached(cache, max_side=max_side)
            cost = f"{size_of(Path(cache)):,.0f} MB, built in {time.perf_counter() - start:.1f} s"
            own = {
                OURS: ours(cached, CHAINS[chain], batch),
                BLUNT: ours(cached, CHAINS[chain], batch, antialias=False),
                UNCACHED: ours(data, CHAINS[chain], batch),
            }
            found = self.race(title, own | rivals | (asides or {}))
        best = min(rivals, key=lambda name: statistics.median(found[name].wall))
        yield f"{title}, cached, against {best}", ratio(found[best], found[OURS]), target
        yield "the same with `antialias=False`", ratio(found[best], found[BLUNT]), ""
        yield "the same, not cached", ratio(found[best], found[UNCACHED]), ""
        for name in asides or ():
            yield f"cached, against {name}", ratio(found[name], found[OURS]), ""
        files = sum(Path(path).stat().st_size for path in data.paths + (data.mask_paths or []))
        yield f"the cache of {len(data):,} samples ({files / 1e6:,.0f} MB of files)", cost, ""

    def classify(self) -> Iterator[Line]:
        data = ap.datasets.folders(self.folder)
        return self.against("classify", data, "classify", peers.classify(data.paths, BATCH), "7x")

    def crop(self) -> Iterator[Line]:
        if not importlib.util.find_spec("ffcv"):
            yield "crop, flip and normalize", "needs the `bench-ffcv` extra", "2.5x"
            return
        data = ap.datasets.folders(self.folder)
        rivals = {"FFCV's raw mode": peers.ffcv(data.paths, self.root / "raw.beton", BATCH)}
        yield from self.against("crop, flip and normalize", data, "crop", rivals, "2.5x")
        (self.root / "raw.beton").unlink()

    def detect(self) -> Iterator[Line]:
        data = ap.datasets.coco(*photos.write_detect(self.root / "detect", self.count))
        return self.against("detect", data, "detect", peers.detect(data, BATCH), "6x")

    def segment(self) -> Iterator[Line]:
        data = ap.datasets.pairs(*photos.write_segment(self.root / "pairs", self.count), fill=255)
        return self.against("segment", data, "segment", peers.segment(data, BATCH), "6x")

    def large(self) -> Iterator[Line]:
        data = ap.datasets.folders(photos.write_large(self.root / "large", LARGE_COUNT))
        rivals = peers.classify(data.paths, LARGE_BATCH)
        asides = {"tf.image, ratio=4 written in": peers.at_a_quarter(data.paths, LARGE_BATCH)}
        title = "12 megapixels, `max_side=1024`"
        return self.against(title, data, "classify", rivals, "40x", asides, max_side=1024)

    def decoding(self) -> Iterator[Line]:
        data = ap.datasets.folders(self.folder)
        with tempfile.TemporaryDirectory(dir=self.root) as caches:

            def build() -> int:
                return len(data.cached(tempfile.mkdtemp(dir=caches)))

            passes = {
                "decoding alone": peers.decoding(data.paths),
                "building the cache": lambda _: build,
                UNCACHED: ours(data, CHAINS["classify"], BATCH),
                "the same, antialias=False": ours(data, CHAINS["classify"], BATCH, False),
            }
            alone, built, plain, blunt = self.race("decoding", passes).values()
        times = ratio(built, alone, "{:.2f} times as long")
        yield "building the cache, against decoding each file once", times, "at most 1.5"
        yield "classify, not cached, against decoding alone", ratio(alone, plain, "{:.0%}"), "85%"
        yield "the same with `antialias=False`", ratio(alone, blunt, "{:.0%}"), ""

    def gil(self) -> Iterator[Line]:
        with tempfile.TemporaryDirectory(dir=self.root) as folder:
            for name, seconds in files_costs.gil(Path(folder), BATCH):
                yield f"GIL held, cached {name}", f"{seconds * 1e6:.1f} us a sample", "at most 15"

    def first(self) -> Iterator[Line]:
        with tempfile.TemporaryDirectory(dir=self.root) as folder:
            for title, target in (("after a fresh install", "8 s"), ("in a later process", "")):
                whole, tensorflow = files_costs.first_batch(self.folder, Path(folder))
                result = f"{whole:.1f} s, or {whole - tensorflow:.1f} s without TensorFlow's import"
                yield f"first batch {title}", result, target

    def growth(self) -> Iterator[Line]:
        with tempfile.TemporaryDirectory(dir=self.root) as folder:
            for count, seconds, memory in files_costs.growth(Path(folder), self.count // 4):
                result = f"{seconds:.1f} s, {memory / 1e6:,.0f} MB of private memory"
                yield f"opening, caching and one epoch of {count:,} samples", result, "linear"

    def million(self) -> Iterator[Line]:
        with tempfile.TemporaryDirectory(dir=self.root) as folder:
            for title, seconds in files_costs.million(self.folder, Path(folder)):
                yield f"a million files, not cached: {title}", f"{seconds:.1f} s", "seconds"


ROWS = ["classify", "crop", "detect", "segment", "large", "decoding"]
ROWS += ["gil", "first", "growth", "million"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=", ".join(ROWS))
    parser.add_argument("--count", type=int, default=512, help="the photos of a dataset")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=2.0, help="the least length of a pass")
    args = parser.parse_args()
    if unknown := set(args.rows) - set(ROWS):
        parser.error(f"unknown rows: {sorted(unknown)}")
    with tempfile.TemporaryDirectory() as root:
        bench = Bench(Path(root), args.count, args.rounds, args.seconds)
        lines = [line for row in args.rows or ROWS for line in getattr(bench, row)()]
    print("\n| From disk | Measured | Target |\n|---|---|---|")
    print(*(f"| {' | '.join(line)} |" for line in lines), sep="\n")


if __name__ == "__main__":
    main()
