"""Weighing the kinds of teacher by their error on rows that they did not train on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from growboost.metrics.outcomes import Outcomes
from growboost.models import Member, Schema
from growboost.train.core.problem import Rows
from growboost.train.ensemble.scoring import outcomes_of
from growboost.train.teaching.teachers import Teacher

N_PICKS = 20
FEWEST_SCREENING_ROWS = 1_000  # A smaller fold cannot rule a kind out.
LEAST_WEIGHT = 0.1
PRIOR_PICKS = 2  # Each of the first two kinds starts with this many, so that a small table cannot overfit the mix.


@dataclass(frozen=True, eq=False)
class Mix:
    """`weights` are the kinds'. `scores` are the mix's for each row, NaN where no teacher held it out.

    `error` is their log loss, or else their root mean square distance from the targets.
    """

    weights: np.ndarray
    scores: np.ndarray
    error: float


def choose_mix(teachers: Sequence[Teacher], n_kinds: int, rows: Rows, schema: Schema) -> Mix:
    """Greedy selection with replacement (Caruana et al. 2004), on the rows that every competing kind held out."""
    sums, counts = np.zeros((n_kinds, len(rows), teachers[0].scores.shape[1])), np.zeros((n_kinds, len(rows), 1))
    for teacher in teachers:
        held = np.searchsorted(rows.position, teacher.position)
        sums[teacher.kind, held] += teacher.scores
        counts[teacher.kind, held] += 1
    scores, is_held = sums / counts.clip(min=1), counts > 0
    # A further kind that the deadline left with fewer folds would shrink the rows that all are compared on.
    kinds = [
        kind for kind in range(n_kinds) if is_held[kind].any() and (kind < 2 or (is_held[kind] >= is_held[0]).all())
    ]
    common = np.flatnonzero(is_held[kinds].all(axis=0))
    own, outcomes = scores[:, common], outcomes_of(rows, schema)[common]

    def mixed(picks: np.ndarray) -> np.ndarray:
        return np.tensordot(picks / picks.sum(), own, 1)

    picks, one = np.zeros(n_kinds), np.eye(n_kinds)
    picks[kinds[:2]] = PRIOR_PICKS
    for _ in range(N_PICKS if len(kinds) > 1 else 0):
        picks += min(one[kinds], key=lambda pick: outcomes.error(mixed(picks + pick)))
    error = outcomes.error(mixed(picks)) if schema.classes else _distance(mixed(picks), outcomes)
    shares = picks[:, None, None] * is_held
    with np.errstate(invalid="ignore"):
        return Mix(picks / picks.sum(), (shares * scores).sum(axis=0) / shares.sum(axis=0), error)


def promising_kinds(teachers: Sequence[Teacher], n_kinds: int, rows: Rows, schema: Schema) -> list[int]:
    """Return the kinds that are worth more folds, given one fold: the first, and the best partner for it, if any."""
    first, *others = teachers
    mixes = {other.kind: choose_mix([first, other], n_kinds, rows, schema) for other in others}
    best = min(mixes, key=lambda kind: mixes[kind].error, default=None)
    if best is None or (len(first.position) >= FEWEST_SCREENING_ROWS and mixes[best].weights[best] < LEAST_WEIGHT):
        return [first.kind]
    return [first.kind, best]


def mixed_members(teachers: Sequence[Teacher], weights: np.ndarray) -> tuple[Member, ...]:
    """The teachers of one kind share its weight evenly."""
    counts = np.bincount([teacher.kind for teacher in teachers], minlength=len(weights))
    shares = np.where(counts, weights, 0) / np.where(counts, weights, 0).sum() / counts.clip(min=1)
    return tuple(
        replace(member, weight=member.weight * float(shares[teacher.kind]))
        for teacher in teachers
        for member in teacher.members
        if shares[teacher.kind]
    )


def _distance(scores: np.ndarray, outcomes: Outcomes) -> float:
    return float(np.sqrt(np.average(np.square(scores - outcomes.y).mean(axis=1), weights=outcomes.weight)))
