"""Draw what `benchmarks.pipelines --json FILE` wrote: `python -m benchmarks.chart FILE OUT.png`."""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt

COLORS = {
    "augpipe": "#1f6fb2",
    "albumentations": "#e08a1e",
    "tf.image": "#5a9e57",
    "Keras": "#999",
}


def main() -> None:
    results = json.loads(Path(sys.argv[1]).read_text())
    figure, axes = plt.subplots(figsize=(9, 3.6), layout="constrained")
    for place, rows in enumerate(results.values()):
        rows = [row for row in rows if row["kind"] in ("augpipe", "peer")]
        peer = max(row["rate"] for row in rows if row["kind"] == "peer")
        for offset, (library, color) in enumerate(COLORS.items()):
            if rates := [row["rate"] for row in rows if row["name"].startswith(library)]:
                label = None if place else library
                bar = axes.bar(
                    place + 0.2 * offset - 0.3, max(rates) / peer, 0.19, color=color, label=label
                )
                if library == "augpipe":
                    axes.bar_label(bar, fmt="%.2fx")
    axes.axhline(1, color="black", linewidth=0.6)
    axes.set_xticks(range(len(results)), list(results))
    axes.set_ylabel("throughput over the fastest peer's")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(COLORS), frameon=False)
    figure.savefig(sys.argv[2], dpi=100)


if __name__ == "__main__":
    main()
