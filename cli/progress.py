"""Progress on stderr: a bar in a terminal, plain lines in a log. A job that ends at once shows neither."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from time import monotonic
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import rich.progress

QUIET_SECONDS = 0.5
LOG_SECONDS = 5.0
LEAST_GAIN = 0.02  # Less of a job than this says nothing of how long the rest will take.


class Progress:
    """Shows one job at a time."""

    def __init__(self, label: str) -> None:
        self._bar: rich.progress.Progress | None = None
        self._in_terminal = sys.stderr.isatty()
        self._label = label
        self._started = self._logged = monotonic()
        self._first_done = self._done = 0.0

    def update(self, done: float, status: str = "", label: str | None = None) -> None:
        """`done` runs from 0 to 1. A new `label`, or a step back, starts the estimate of the time left afresh."""
        now = monotonic()
        if (label or self._label) != self._label or done < self._done:
            self._label, self._started, self._first_done = label or self._label, now, done
        self._done = done
        details = ", ".join(filter(None, [status, self._time_left(now)]))
        if self._in_terminal:
            if self._bar or now - self._started >= QUIET_SECONDS:
                self._draw(details)
        elif now - self._logged >= LOG_SECONDS:
            self._logged = now
            print(f"{self._label} {done:.0%} {details}".rstrip(), file=sys.stderr, flush=True)

    def close(self) -> None:
        if self._bar:
            self._bar.stop()

    def _time_left(self, now: float) -> str:
        gained = self._done - self._first_done
        if gained < LEAST_GAIN or self._done >= 1:
            return ""
        return f"{timedelta(seconds=round((now - self._started) * (1 - self._done) / gained))} left"

    def _draw(self, details: str) -> None:
        if self._bar is None:
            from rich import console, progress

            self._bar = progress.Progress(
                progress.TextColumn("{task.description}", markup=False),
                progress.BarColumn(bar_width=20),
                progress.TaskProgressColumn(),
                progress.TextColumn("{task.fields[details]}", markup=False),
                console=console.Console(stderr=True),
                transient=True,
                redirect_stdout=False,
                refresh_per_second=4,
            )
            self._bar.add_task(self._label, total=1.0, details=details)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], completed=self._done, description=self._label, details=details)


@contextmanager
def progress(label: str) -> Iterator[Progress]:
    """`with progress("Scoring") as bar: bar.update(chunk.done)`."""
    shown = Progress(label)
    try:
        yield shown
    finally:
        shown.close()
