"""Sharing a stream of jobs among threads."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")
JOBS_A_THREAD = 4


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_order(
    work: Callable[[Job, int], Outcome], jobs: Iterable[Job], threads: int | None = None
) -> Iterator[Outcome]:
    """`work(job, threads)` for each job, reading only a few ahead.

    Each job gets one thread, which is the most efficient, but a lone job gets them all.
    """
    if threads is not None and threads < 1:
        raise ValueError("threads must be at least 1")
    threads, jobs = threads or usable_cores(), iter(jobs)
    first = list(islice(jobs, 2))
    # How BLAS splits a product among threads changes its rounding, and so could change a hit.
    with threadpool_limits(1, "blas"):
        if len(first) < 2 or threads == 1:
            yield from (work(job, threads) for job in chain(first, jobs))
            return
        pool = ThreadPoolExecutor(threads)
        try:
            yield from outcomes(
                lambda job: pool.submit(work, job, 1),
                chain(first, jobs),
                lambda: JOBS_A_THREAD * threads,
            )
        finally:
            pool.shutdown(cancel_futures=True)


def outcomes(
    submit: Callable[[Job], Any], jobs: Iterable[Job], ahead: Callable[[], int]
) -> Iterator[Any]:
    """In the order of the jobs, of which at most `ahead()` wait. `submit` gives a future."""
    running: deque[Any] = deque()
    for job in jobs:
        running.append(submit(job))
        while running and (running[0].done() or len(running) > ahead()):
            yield running.popleft().result()
    while running:
        yield running.popleft().result()
