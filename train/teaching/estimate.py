"""Scores for the training rows that are as good as the student's will be on new rows.

No row is new to the student, since its teachers saw them all. So the estimate starts from their out-of-fold scores,
which are those of one fold's teachers. All folds together are better than one, and the student is worse than all. Both
distances are measured on neighbours, and the scores are made worse by as much as the second exceeds the first.
"""

import numpy as np

from growboost.models import LINKS, Member
from growboost.train.ensemble.scoring import score
from growboost.train.teaching.lessons import CHECK_ROWS, Lessons

_TINY = 1e-12


def expected_scores(
    student: Member, one_fold: tuple[Member, ...], lessons: Lessons, out_of_fold: np.ndarray
) -> np.ndarray:
    """Return (n_rows, n_scores), NaN where `out_of_fold` is."""
    problem, schema, checked = lessons.real, lessons.real.schema, lessons.features[:CHECK_ROWS]
    is_positive = bool(schema.classes or schema.tweedie_power)

    def distance(members: tuple[Member, ...]) -> float:
        pair = np.array([score(members, schema, checked, exact=False), lessons.scores[:CHECK_ROWS]])
        return float(np.square(np.subtract(*(np.sqrt(pair) if is_positive else pair))).mean())

    lost, gained = distance((student,)), distance(one_fold)
    if lost <= gained:
        return out_of_fold
    # The student's departure near each row gets a random sign, or it would carry some of that row's target.
    sampled = lessons.order[: lessons.n_neighbours]
    theirs, own = (
        lessons.scores[: len(sampled)],
        score((student,), schema, lessons.features[: len(sampled)], exact=False),
    )
    rows = np.searchsorted(problem.train.position, problem.sample.position[sampled])
    factor = np.sqrt(1 - gained / lost) * np.random.default_rng(0).choice([-1, 1], (len(rows), 1))
    expected = np.full_like(out_of_fold, np.nan)
    if is_positive:
        raw = np.log(out_of_fold[rows] + _TINY) + factor * np.log((own + _TINY) / (theirs + _TINY))
        expected[rows] = LINKS["softmax" if schema.classes else "exp"](raw)
    else:
        expected[rows] = out_of_fold[rows] + factor * (own - theirs)
    return np.sort(expected, axis=1) if schema.quantiles else expected
