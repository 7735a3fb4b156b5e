"""Finding, as training goes, how many threads take a step soonest.

A step's threads wait for each other several times a millisecond. More of them are slower when the step is small, when
the cores are far apart, and most of all when another process wants one of the cores.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter

import torch

from growboost.models.container import usable_cores

FEWEST_STEPS = 8  # A shorter block's time says too little.
LONGEST_WAIT = 16  # Each trial that fails doubles the blocks until the next, up to this many.


class Threads:
    """Times blocks of steps, and now and then tries the next of `counts` up or down. It starts with the last."""

    def __init__(self, counts: tuple[int, ...] = (1,), use: Callable[[int], None] = lambda count: None) -> None:
        self._counts, self._use = counts, use
        self._index, self._direction, self._wait, self._patience = len(counts) - 1, -1, 0, 1
        self._pace: float | None = None

    def forget_pace(self) -> None:
        """The steps that follow do other work than those before."""
        self._pace = None

    @contextmanager
    def block(self, n_steps: int) -> Iterator[None]:
        if len(self._counts) == 1 or n_steps < FEWEST_STEPS:
            yield
            return
        if not 0 <= self._index + self._direction < len(self._counts):
            self._direction *= -1
        to_beat = self._pace if self._wait <= 0 else None
        if to_beat is not None:
            self._use(self._counts[self._index + self._direction])
        start = perf_counter()
        yield
        pace = (perf_counter() - start) / n_steps
        if to_beat is None:
            self._pace, self._wait = pace, self._wait - 1
            return
        if pace < to_beat:
            self._index, self._patience = self._index + self._direction, 1
        else:
            self._direction, self._patience = -self._direction, min(2 * self._patience, LONGEST_WAIT)
        self._wait = self._patience
        self._use(self._counts[self._index])


def most_threads() -> int:
    """torch's number of threads, or fewer where a container's quota allows fewer."""
    return min(torch.get_num_threads(), usable_cores())


@contextmanager
def tuned_threads() -> Iterator[Threads]:
    """Give the cores to the CPU's kernels, whose results do not depend on how many they get, and one to torch."""
    import numba  # A GPU has no need of it.

    for_torch, for_numba = torch.get_num_threads(), numba.get_num_threads()
    most = min(most_threads(), for_numba)
    torch.set_num_threads(1)
    numba.set_num_threads(most)
    try:
        yield Threads((*(2**power for power in range((most - 1).bit_length())), most), numba.set_num_threads)
    finally:
        torch.set_num_threads(for_torch)
        numba.set_num_threads(for_numba)
