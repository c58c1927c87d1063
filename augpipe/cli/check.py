"""Run a pipeline on every sample, report what it does to them, and name those that fail.

The exit status is 0 if all samples pass, 1 if any fails, and 2 if the pipeline or the data cannot
be opened.
"""

import argparse
import dataclasses
import warnings

import augpipe as ap
from augpipe.cli import data
from augpipe.viz.previews import whole
from augpipe.viz.report import counted


def configure(parser: argparse.ArgumentParser) -> None:
    data.configure(parser)
    add = parser.add_argument
    add("--limit", type=int, metavar="N", help="read only N samples, evenly spaced (default: all)")
    add("--seed", type=int, default=0, help="seed for the random values (default: 0)")
    add("--strict", action="store_true", help="exit with status 1 for a warning as well")
    add("--no-progress", action="store_true", help="show no progress bar")
    parser.set_defaults(error_status=2)


def run(args: argparse.Namespace) -> None:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ap.AugpipeWarning)
        aug, samples, paths, labeled, _ = data.load(args)
        if args.limit is not None and whole("--limit", args.limit, 1) < len(samples):
            print(f"Reading {args.limit:,} of {len(samples):,} samples.")
            samples = [samples[row * len(samples) // args.limit] for row in range(args.limit)]
        report = ap.check(aug, samples, limit=None, seed=args.seed, progress=not args.no_progress)

    ours = (str(each.message) for each in caught if each.category is ap.AugpipeWarning)
    notes = (*report.warnings, *dict.fromkeys(ours))
    # The report would name only the first few failures.
    print(dataclasses.replace(report, warnings=notes, failures=()))
    if report.failures:
        masks = dict(zip(paths, (labeled and labeled.mask_paths) or (), strict=False))
        print(f"\n{counted(len(report.failures), 'sample')} failed")
        for name, message in report.failures:
            beside = f" with {masks[name]}" if name in masks else ""
            cause = message.removeprefix(f"{name}: ").replace(f" This is the file {name!r}.", "")
            print(f"  {name}{beside}: {' '.join(cause.split())}")
    if report.failures or (args.strict and notes):
        raise SystemExit(1)
