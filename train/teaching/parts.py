"""The many fits of one run as one job: one bar of progress, few notes, few checkpoints, and one way to stop."""

import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from growboost.train.core.run import Checkpoints, Listener, Run

SECONDS_A_SAVE = 5.0  # A fit that ends sooner is saved only when it is done.


class Parts(Listener):
    """Hands out the runs of about `n_parts` fits, which together take the span from `start` to `end` of the bar."""

    def __init__(self, run: Run, label: str, n_parts: int, start: float, end: float) -> None:
        self._run, self._label, self._n_parts, self._start, self._end = run, label, n_parts, start, end
        self._began = time.monotonic()
        self._done: dict[str, float] = {}
        self._warned: set[str] = set()
        self._thread, self._lock, self._stop = threading.local(), threading.Lock(), threading.Event()

    @contextmanager
    def part(self, name: str, seed: Sequence[int], quiet: bool = True) -> Iterator[Run]:
        """Yield the run of one fit on this thread. The notes of a `quiet` one are not passed on."""
        self._thread.name, self._thread.quiet = name, quiet
        self.progress("", 0.0, "")
        own_seed = int(np.random.default_rng([self._run.seed, *seed]).integers(2**31))
        yield replace(self._run.part(name), seed=own_seed, listener=self, checkpoints=_Seldom(self._run.checkpoints))
        self.progress("", 1.0, "")

    @contextmanager
    def stopping_together(self) -> Iterator[None]:
        """If the block fails or is interrupted, the fits on other threads end at their next report."""
        try:
            yield
        except BaseException:
            self._stop.set()
            raise

    def note(self, message: str) -> None:
        if not self._thread.quiet:
            self._run.listener.note(message)

    def warn(self, message: str) -> None:
        with self._lock:
            if message not in self._warned:
                self._warned.add(message)
                self._run.listener.warn(message)

    def once(self, message: str, warn: bool = False) -> None:
        if warn or not self._thread.quiet:
            with self._lock:
                self._run.listener.once(message, warn)

    def progress(self, label: str, done: float, status: str) -> None:
        if self._stop.is_set():
            raise CancelledError
        with self._lock:
            self._done[self._thread.name] = max(done, self._done.get(self._thread.name, 0.0))
            by_clock = (time.monotonic() - self._began) / max(self._run.deadline - self._began, 1e-9)
            share = min(1.0, max(sum(self._done.values()) / self._n_parts, by_clock))
            status = " ".join(filter(None, [self._thread.name.partition("-")[0], status]))
            self._run.listener.progress(self._label, self._start + share * (self._end - self._start), status)


@dataclass
class _Seldom(Checkpoints):
    store: Checkpoints
    last_save: float = field(default_factory=time.monotonic)

    def load(self, name: str) -> Any | None:
        return self.store.load(name)

    def save(self, name: str, state: Any) -> None:
        if name.endswith("-done") or time.monotonic() - self.last_save >= SECONDS_A_SAVE:
            self.store.save(name, state)
            self.last_save = time.monotonic()
