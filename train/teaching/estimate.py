"""Scores for the training rows that are as good as the student's will be on new rows.

No row is new to the student, since its teachers saw them all. So the estimate starts from their out-of-fold scores,
which are those of one fold's teachers. All folds together are better than one, and the student is worse than all. Both
distances are measured on neighbours, and the scores are made worse by as much as the second exceeds the first.
"""

import numpy as np

from growboost.models import LINKS, Member
from growboost.train.ensemble.scoring import outcomes_of, score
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
    sampled = lessons.order[: lessons.n_neighbours]
    rows = np.searchsorted(problem.train.position, problem.sample.position[sampled])
    own = score((student,), schema, lessons.features[: len(rows)], exact=False)
    theirs, start = lessons.scores[: len(rows)], out_of_fold[rows]
    # The student's departure near each row gets a random sign, or it would carry some of that row's target.
    factors = np.sqrt(1 - gained / lost) * np.random.default_rng(0).choice([-1, 1], (len(rows), 1))

    def moved(factors: np.ndarray) -> np.ndarray:
        if is_positive:
            raw = np.log(start + _TINY) + factors * np.log((own + _TINY) / (theirs + _TINY))
            return LINKS["softmax" if schema.classes else "exp"](raw)
        scores = start + factors * (own - theirs)
        return np.sort(scores, axis=1) if schema.quantiles else scores

    # On a few rows, one draw of signs may improve the scores by luck. Its opposite then cannot.
    is_held = ~np.isnan(start[:, 0])
    error = outcomes_of(problem.train, schema)[rows[is_held]].error
    expected = np.full_like(out_of_fold, np.nan)
    expected[rows] = max(moved(factors), moved(-factors), key=lambda scores: error(scores[is_held]))
    return expected
