"""Sharing a stream of jobs among the workers of a Dask cluster."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from functools import lru_cache
from typing import Any

from threadpoolctl import threadpool_limits

from foldsearch.library.errors import FoldsearchError
from foldsearch.library.parallel import JOBS_A_THREAD, Job, Outcome, in_order, outcomes

_FEWEST_THREADS = 16
"""Jobs for so many are always waiting, which lets a cluster that adapts see a reason to grow."""
_SECONDS_BETWEEN_COUNTS = 5
_unpacking = threading.Lock()


def spread(
    work: Callable[[Job, int], Outcome],
    jobs: Iterable[Job],
    threads: int | None,
    scheduler: str | None,
) -> Iterator[Outcome]:
    """As `in_order`, but on a scheduler's workers if its address is given."""
    if scheduler is None:
        return in_order(work, jobs, threads)
    return _on_cluster(work, jobs, scheduler)


def _on_cluster(
    work: Callable[[Job, int], Outcome], jobs: Iterable[Job], scheduler: str
) -> Iterator[Outcome]:
    try:
        import cloudpickle
        from distributed import Client, KilledWorker
    except ModuleNotFoundError as error:
        raise FoldsearchError("a scheduler needs Dask: install the `cluster` extra") from error
    try:
        client = Client(scheduler, set_as_default=False)
    except (OSError, ValueError) as error:
        raise FoldsearchError(f"{scheduler}: no Dask scheduler answers there") from error

    @lru_cache(1)
    def threads(_period: float) -> int:
        return sum(client.nthreads().values())

    def ahead() -> int:
        counted = threads(time.monotonic() // _SECONDS_BETWEEN_COUNTS)
        return JOBS_A_THREAD * max(_FEWEST_THREADS, counted)

    with client:
        if not client.nthreads():
            logging.getLogger(__name__).warning("%s: waiting for workers", scheduler)
        # A task, unlike scattered data, is made again if its worker dies. It stays packed, so
        # that the scheduler needs neither the library nor the model.
        packed = client.submit(bytes, cloudpickle.dumps(work))
        try:
            yield from outcomes(
                lambda job: client.submit(_do, packed, job, pure=False), jobs, ahead
            )
        except KilledWorker as error:
            raise FoldsearchError(
                f"{scheduler}: one job ended several workers: give each more memory"
            ) from error
        except CancelledError as error:
            raise FoldsearchError(f"{scheduler}: the scheduler stopped") from error


def _do(packed: bytes, job: Any) -> Any:
    with _unpacking:
        work = _unpacked(packed)
    return work(job, 1)


@lru_cache(2)
def _unpacked(packed: bytes) -> Any:
    import cloudpickle

    threadpool_limits(1, "blas")  # As on one machine, so that the rounding is the same.
    return cloudpickle.loads(packed)
