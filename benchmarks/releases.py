"""`map` and `seeded` against another checkout: `python -m benchmarks.releases DIR [RECIPE ...]`."""

import argparse
import multiprocessing
import statistics
import sys
import time
from multiprocessing.connection import Connection
from pathlib import Path

FORMS = ("map", "map, by batch", "seeded")
BATCHES = {"jpeg": 8, "classify": 32, "small": 96, "detect": 16, "segment": 12}


def serve(checkout: str, parent: Connection) -> None:
    """Time one pass of each recipe and form that is asked for."""
    sys.path.insert(0, checkout)
    import augpipe
    from benchmarks import photos
    from benchmarks.forms import AUTOTUNE, BATCH, mapped, source
    from benchmarks.with_augpipe import RECIPES

    assert Path(augpipe.__file__).is_relative_to(checkout), f"{checkout} holds no augpipe."
    files, made, ended = photos.jpegs(), {}, []
    for recipe, form in iter(parent.recv, None):
        if (recipe, form) not in made:
            aug, samples = RECIPES[recipe], source(recipe, files)
            forms = mapped(aug), mapped(None, aug), lambda d, a=aug: a.seeded(0)(d).batch(BATCH)
            dataset = forms[FORMS.index(form)](samples.take(BATCHES[recipe] * BATCH))
            made[recipe, form] = dataset.prefetch(AUTOTUNE).skip(BATCHES[recipe] - 1)
        ended.append(iterator := iter(made[recipe, form]))
        wall, cpu = time.perf_counter(), time.process_time()
        next(iterator)
        parent.send((time.perf_counter() - wall, time.process_time() - cpu))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("recipes", nargs="*", help=", ".join(BATCHES))
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    context, pipes = multiprocessing.get_context("spawn"), []
    for checkout in (args.checkout, Path(__file__).parents[1]):
        ours, theirs = context.Pipe()
        context.Process(target=serve, args=(str(checkout.resolve()), theirs), daemon=True).start()
        pipes.append(ours)

    def times(pipe: Connection, recipe: str, form: str) -> tuple[float, float]:
        pipe.send((recipe, form))
        return pipe.recv()

    print("| Recipe | Form | Times as fast as the other | By CPU time |\n|---|---|--:|--:|")
    for recipe in args.recipes or BATCHES:
        for form in FORMS:
            rounds = [[times(pipe, recipe, form) for pipe in pipes] for _ in range(1 + args.rounds)]
            wall, cpu = (statistics.median(a[k] / b[k] for a, b in rounds[1:]) for k in (0, 1))
            print(f"| {recipe} | {form} | {wall:.2f} | {cpu:.2f} |", flush=True)
    for pipe in pipes:
        pipe.send(None)


if __name__ == "__main__":
    main()
