"""Where an estimator's notes, warnings and progress go."""

import logging
import sys
from dataclasses import dataclass, field

from growboost.train.core.run import Listener

_LOG = logging.getLogger("growboost")


@dataclass(eq=False)
class LogListener(Listener):
    """Notes go to the `growboost` logger, and if `verbose` to stderr too, with the progress.

    What it hears of `dropped` columns is kept, so that the estimator can warn from its caller's line.
    """

    verbose: bool
    dropped: list[str] = field(default_factory=list)

    def note(self, message: str) -> None:
        if self.verbose:
            print(message, file=sys.stderr)
        _LOG.info(message)

    def progress(self, label: str, done: float, status: str) -> None:
        if self.verbose and status:
            print(f"{label} {done:.0%} {status}", file=sys.stderr)

    def warn(self, message: str) -> None:
        _LOG.warning(message)

    def left_out(self, message: str) -> None:
        self.dropped.append(message)
