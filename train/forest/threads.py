"""Sharing the cores: among whole forests where there are several, and otherwise inside one forest's loops."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import TypeVar

import numba

from growboost.models.container import usable_cores

Item = TypeVar("Item")
Result = TypeVar("Result")

_NUMBA_POOL = threading.Lock()  # numba's fallback pool aborts the process if two threads use it at once.


def count_threads(n_jobs: int | None) -> int:
    """Read `n_jobs` as scikit-learn does: -1 is every core, -2 all but one. `NUMBA_NUM_THREADS` and a quota cap it."""
    cores: int = min(numba.config.NUMBA_NUM_THREADS, usable_cores())  # type: ignore[attr-defined]
    n_jobs = n_jobs or 1
    return min(n_jobs, cores) if n_jobs > 0 else max(1, cores + 1 + n_jobs)


@contextmanager
def loop_threads(n_threads: int) -> Iterator[bool]:
    """Yield whether this thread's compiled loops may use `n_threads` of numba's."""
    before = numba.get_num_threads()  # This also starts numba's pool, which cached code needs before it loads.
    if n_threads == 1 or not _NUMBA_POOL.acquire(blocking=False):
        yield False
        return
    try:
        numba.set_num_threads(n_threads)
        yield True
    finally:
        numba.set_num_threads(before)
        _NUMBA_POOL.release()


def map_threads(
    job: Callable[[Item], Result], items: Sequence[Item], n_threads: int, stop: threading.Event | None = None
) -> list[Result]:
    """Run `job` on each item. On an error or Ctrl-C, set `stop` so that running jobs can end early."""
    if min(n_threads, len(items)) <= 1:
        return [job(item) for item in items]
    with ThreadPoolExecutor(n_threads) as pool:
        futures = [pool.submit(job, item) for item in items]
        try:
            for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                future.result()
        except BaseException:
            if stop:
                stop.set()
            pool.shutdown(cancel_futures=True)
            raise
    return [future.result() for future in futures]
