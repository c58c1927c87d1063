"""Runs every transform with each of its numbers at extremes, under caps on memory and CPU time.

`python -m tests.contract.huge [NAME ...]` prints each call that ends in neither a result nor one
of our refusals, and last the number of calls.
"""

import contextlib
import dataclasses
import itertools
import math
import os
import resource
import signal
import sys
import warnings
from pathlib import Path

import cv2
import numpy as np

import augpipe as ap
from tests.cases import case
from tests.catalogue import EXAMPLES
from tests.contract.outcomes import arrays, attempt
from tests.images import noise

# With the limit lowered, whatever stays in proportion to it fits the spare memory.
PIXELS, SPARE_BYTES, CPU_SECONDS = 2**17, 200 * 2**20, 10
EXTREMES = (10**5, 10**9, 2**62, -(10**5), -(2**62), 1e-300)
WITH_CHOICES = (10**5, 2**62)
IMAGE = noise(40, 52, 3)
WAYS = ((IMAGE, False), (IMAGE / np.float32(255), False), (IMAGE, True))


def changed(transform, /, **change):
    with contextlib.suppress(TypeError, ValueError):
        yield dataclasses.replace(transform, **change)


def calls_of(transform):
    """Each number at each extreme: alone, and for some with each other choice."""
    rules = {f.name: f.metadata["rule"] for f in dataclasses.fields(transform) if f.metadata}
    extreme, bounded = [], []
    for name, rule in rules.items():
        if rule.kind == "choice" or name in ("p", "seed"):
            continue
        for value in EXTREMES:
            forms = value, (value,) * 2, (value,) * 3, (1, value), (value, 1, 1), (1, 1, value)
            found = [each for form in forms for each in changed(transform, **{name: form})]
            extreme += found
            for other, its in rules.items() if found and value in WITH_CHOICES else ():
                extreme += (each for o in its.options for each in changed(found[0], **{other: o}))
        for value in filter(math.isfinite, (rule.low, rule.high)):
            bounded += changed(transform, **{name: value})
            bounded += changed(transform, **{name: (value, value)})
    # Bytes, floats and dense batches take different paths, so they take turns.
    turns = zip(dict.fromkeys(extreme), itertools.cycle(WAYS))
    return [*turns, *((each, WAYS[0]) for each in dict.fromkeys(bounded))]


def fault_of(transform, image, batch):
    def too_slow(*_):
        raise TimeoutError(f"it takes more than {CPU_SECONDS} s")

    signal.signal(signal.SIGPROF, too_slow)
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
    # Python's handler has to wait for native code to return, and this limit does not.
    spent = math.ceil(sum(os.times()[:2]))
    resource.setrlimit(resource.RLIMIT_CPU, (spent + 2 * CPU_SECONDS, resource.RLIM_INFINITY))
    try:
        result = attempt(*case(transform, image, batch))
        if result is not None and not all(np.isfinite(each).all() for each in arrays(result)):
            return "the result is not finite"
    except Exception as error:
        return f"{type(error).__name__}: {' '.join(str(error).split())[:160]}"
    return None


def sweep(calls, note):
    for transform, way in calls:
        os.pwrite(note, repr(transform).encode()[:300].ljust(300), 0)
        if fault := fault_of(transform, *way):
            print(f"{transform!r:.300}: {fault}", flush=True)


def main(names):
    warnings.simplefilter("error", RuntimeWarning)
    warnings.simplefilter("ignore", ap.AugpipeWarning)
    cv2.setNumThreads(0)
    for name in names:
        attempt(*case(EXAMPLES[name], IMAGE))  # Compiles and loads, before the caps.
    ap.limits.output_pixels = PIXELS
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + SPARE_BYTES,) * 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    note, count = os.memfd_create("the call that is running"), 0
    for name in names:
        calls = calls_of(EXAMPLES[name])
        count += len(calls)
        if not (child := os.fork()):
            try:
                sweep(calls, note)
                os._exit(0)
            finally:
                os._exit(1)
        if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
            running = os.pread(note, 300, 0).decode().strip()
            print(f"{running}: the process ended with {status}", flush=True)
    print(count)


if __name__ == "__main__":
    main(sys.argv[1:] or list(EXAMPLES))
