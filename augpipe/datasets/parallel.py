"""Working through files on all cores. The codecs and the kernels release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")
_MOST_THREADS = 32


def thread_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_THREADS)


def in_order(
    run: Callable[[_Job], _Result], jobs: Iterable[_Job]
) -> Generator[_Result, None, None]:
    """The result of each job. Only a few wait at a time, so that Ctrl-C stops it at once."""
    waiting: deque[Future[_Result]] = deque()
    pool = ThreadPoolExecutor(threads := thread_count())
    try:
        for job in jobs:
            waiting.append(pool.submit(run, job))
            if len(waiting) > 4 * threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
