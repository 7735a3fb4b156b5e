"""One GrowNet that learns its teachers' scores, and grows until it has caught up with them."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from growboost.models import Link, Member, Network, Schema
from growboost.train.core.problem import Problem
from growboost.train.core.run import Run
from growboost.train.ensemble.parts import fit_part
from growboost.train.teaching.lessons import Lessons
from growboost.train.teaching.parts import Parts
from growboost.train.teaching.settings import ChosenSettings

SIGNAL_SHARE = 5  # Where the teachers explain little, a gap counts against this many times what they do explain.
CAUGHT_UP = 0.25  # A student stops growing at this share of the gap that would call for a larger one.
LESSONS_SHARE = 0.35  # Of the time that is left.
REACH = 0.3  # The largest share of a neighbour's cells that come from another row.
FAR_BEHIND, NEAR = 0.1, 0.1  # With a gap this wide, a student cannot learn all that space, and keeps to this reach.
MAX_D_EMBEDDING = 6
_TINY = 1e-12


@dataclass(frozen=True)
class Size:
    """A student's shape and its lessons: `n_values` cells of neighbours, but `rows` bound their number.

    Its numbers share `n_channels`, though each gets from 2 to `MAX_D_EMBEDDING` of them.
    """

    n_learners: int
    d_hidden: int
    n_channels: int
    n_bins: int
    n_stages: int
    batch_size: int
    learning_rate: float
    n_values: int
    rows: tuple[int, int]

    def n_neighbours(self, real: Problem) -> int:
        """At least one for each real row."""
        n_columns = len(real.schema.columns) + len(real.schema.classes)
        return max(len(real.sample), int(np.clip(self.n_values // n_columns, *self.rows)))

    def work(self, n_rows: int) -> float:
        return n_rows * self.n_stages * self.n_learners * self.d_hidden


# On a noisy table the small one matches its teachers, and scores several times as fast.
SMALL = Size(4, 32, 0, 64, n_stages=8, batch_size=256, learning_rate=0.008, n_values=1_000_000, rows=(16_000, 32_000))
LARGE = Size(
    8, 64, 128, 160, n_stages=20, batch_size=384, learning_rate=0.005, n_values=4_000_000, rows=(48_000, 120_000)
)


@dataclass(frozen=True, eq=False)
class Student:
    """`gap` is how much worse than its teachers it is, as a share of their error."""

    member: Member
    gap: float


def teach(settings: ChosenSettings, lessons: Lessons, parts: Parts) -> Student:
    """Fit a small student, and if that does not catch up, a large one on more rows."""
    students: list[Student] = []
    pace = 0.0  # Seconds for a unit of work.
    for index, size in enumerate((SMALL, LARGE)):
        with parts.part(f"lessons-{index}", [index]) as run:
            if students and (students[0].gap <= settings.student_gap or run.is_late()):
                break
            reach = NEAR if students and students[0].gap > FAR_BEHIND else REACH
            lessons.extend(size.n_neighbours(lessons.real), reach, run.within(LESSONS_SHARE))
        with parts.part(f"student-{index}", [index]) as run:
            work, start = size.work(len(lessons.scores)), time.monotonic()
            epochs = float(np.clip(run.seconds_left() / (pace * work), 0.05, 1)) if pace else 1.0
            students.append(_fit(settings, lessons, size, epochs, run))
            pace = (time.monotonic() - start) / work
    return min(students, key=lambda student: student.gap)


def _fit(settings: ChosenSettings, lessons: Lessons, size: Size, epochs: float, run: Run) -> Student:
    """The scores have no noise, so there is no dropout and little decay."""
    schema = lessons.real.schema
    loss, error, power = _loss(settings.error, lessons.scores, schema)
    student = replace(
        settings.grownet(),
        preset="default",
        loss=loss,
        quantiles=None,
        goal=(CAUGHT_UP * settings.student_gap * error) ** (1 / power),
        max_learners=size.n_learners,
        d_hidden=size.d_hidden,
        d_embedding=int(np.clip(size.n_channels // max(1, len(schema.numeric)), 2, MAX_D_EMBEDDING)),
        n_bins=size.n_bins,
        n_stages=size.n_stages,
        batch_size=size.batch_size,
        grow_epochs=0.05 * epochs,
        correct_epochs=epochs,
        average_epochs=0.5 * epochs,
        learning_rate=size.learning_rate,
        weight_decay=0.01,
        dropout=0.0,
        gap_dropout=0.0,
        patience=None,
    )
    (member,) = fit_part(student, lessons.problem(), run).members
    history = member.history
    gap = max(history.valid[history.steps.index(history.chosen)], 0.0) ** power / max(error, np.finfo(np.float64).tiny)
    member = replace(member, history=replace(history, metric=f"{history.metric} from the teachers"))
    return Student(_with_sorted_outputs(member) if schema.quantiles else member, gap)


def _with_sorted_outputs(member: Member) -> Member:
    """A link sorts before it scales, so the outputs must first be brought to one scale and one shift."""
    network, scale, shift = member.body, np.array(member.link.scale), np.array(member.link.shift)
    assert isinstance(network, Network)
    factor, offset = scale / scale.mean(), (shift - shift.mean()) / scale.mean()
    heads, constant = network.heads * factor, network.constant * factor + offset
    network = replace(network, heads=heads.astype(np.float32), constant=constant.astype(np.float32))
    return replace(member, body=network, link=Link("sort", (float(scale.mean()),), (float(shift.mean()),)))


def _loss(error: float, scores: np.ndarray, schema: Schema) -> tuple[str | Callable, float, int]:
    """Return the student's loss, the amount that would double the teachers' `error`, and the loss's power in that."""
    if schema.classes:
        from growboost.train.losses.imitation import BinaryDivergence, SoftmaxDivergence  # These import torch.

        signal = float((scores * np.log((scores + _TINY) / (scores.mean(0) + _TINY))).sum(1).mean())
        loss = BinaryDivergence() if schema.task == "binary" else SoftmaxDivergence()
        return loss, min(error, SIGNAL_SHARE * max(signal, 0.0)), 1
    squared = 2 * min(error**2, SIGNAL_SHARE * float(scores.var(0).mean()))
    if schema.tweedie_power:  # Near its least, this deviance is the squared distance over the mean to that power.
        return "auto", squared / float(scores.mean()) ** schema.tweedie_power, 1
    return "squared_error", squared, 2
