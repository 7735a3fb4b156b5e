"""A fit's surroundings: its seed, who hears of its progress, and where it keeps what resuming needs."""

import math
import time
from dataclasses import dataclass, field, replace
from typing import Any


class Listener:
    """Hears how a fit is going. This one stays silent."""

    def note(self, message: str) -> None:
        """One sentence for the user, such as the device that was picked."""

    def warn(self, message: str) -> None:
        """One sentence that the user should see even where notes are not shown."""

    def once(self, message: str, warn: bool = False) -> None:
        """A note or a warning that is told only the first time, however many fits come to it."""
        told = vars(self).setdefault("_told", set())
        if message not in told:
            told.add(message)
            (self.warn if warn else self.note)(message)

    def left_out(self, message: str) -> None:
        """One sentence on the columns that were left out unasked, which the opening note lists too."""

    def progress(self, label: str, done: float, status: str) -> None:
        """`label` names the job, `done` is the share of its work that is behind it, `status` its latest result."""


class Checkpoints:
    """Keeps states by name: anything that `growboost.models.records.flatten` takes. This one keeps nothing."""

    def load(self, name: str) -> Any | None:
        return None

    def save(self, name: str, state: Any) -> None:
        """Replace the state of this name, atomically."""


@dataclass(frozen=True)
class Run:
    """`deadline` is when a fit should end, by `time.monotonic`."""

    seed: int = 0
    listener: Listener = field(default_factory=Listener)
    checkpoints: Checkpoints = field(default_factory=Checkpoints)
    name: str = "fit"
    deadline: float = math.inf

    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def is_late(self) -> bool:
        return self.seconds_left() <= 0

    def within(self, share: float) -> "Run":
        """This run, to end when that share of the time left has passed."""
        return replace(self, deadline=time.monotonic() + share * self.seconds_left())

    def part(self, name: str) -> "Run":
        """The run of one part of this fit, whose checkpoint is its own."""
        return replace(self, name=f"{self.name}-{name}")

    def load(self) -> Any | None:
        return self.checkpoints.load(self.name)

    def save(self, state: Any) -> None:
        self.checkpoints.save(self.name, state)
