"""Two sets of scores for the same rows: each metric's paired difference, and which set is better."""

import math
from typing import Any

import numpy as np

from growboost.metrics.bootstrap import Draws
from growboost.metrics.catalog import METRICS
from growboost.metrics.classification import Sweep
from growboost.metrics.outcomes import Outcomes
from growboost.metrics.summary import Figure, with_interval

ROUNDING = 1e-6  # A difference below this share of the figure is that of float32 scores and their copy in text.
FEWEST_UNITS = 6  # Fewer rows, queries or entities would all favour one model by chance more than 1 time in 20.
REVERSED = 3.0  # How many standard errors below a half an AUC must be for its scores to be those of the other class.


def compare(
    outcomes: Outcomes,
    scores: np.ndarray,
    threshold: float | None,
    other_scores: np.ndarray,
    other_threshold: float | None,
) -> dict[str, Any]:
    """Return JSON data. Both sets are (n_rows, n_scores); with two classes the other may be (n_rows, 1), of any kind.

    against:    name to {value, low, high}: ours minus theirs
    comparison: the `metric` that decides, the `verdict` on ours, and whether the other scores were `reversed`
    """
    ours, is_reversed = outcomes.measure(scores, threshold).metrics, False
    if other_scores.shape == scores.shape:
        theirs = outcomes.measure(other_scores, other_threshold).metrics
    else:
        is_reversed = _is_reversed(outcomes, other_scores[:, 0])
        score = 1 - other_scores[:, 0] if is_reversed else other_scores[:, 0]
        theirs = _measure_column(outcomes, score, other_threshold)
    against = {
        name: with_interval(outcomes.bootstrap, ours[name] - theirs[name], (-math.inf, math.inf)) for name in theirs
    }
    if outcomes.bootstrap.n_units < FEWEST_UNITS:
        against = {name: figure | {"low": None, "high": None} for name, figure in against.items()}
    decisive = [name for name in against if METRICS[name].higher_is_better is not None]
    metric = next((name for name in decisive if against[name]["value"] is not None), decisive[0])
    comparison = {"metric": metric, "verdict": verdict(metric, against[metric], ours[metric][0])}
    return {"against": against, "comparison": comparison | {"reversed": is_reversed}}


def verdict(name: str, difference: Figure, ours: float | None) -> str:
    """Whether our figure is "better", "worse" or "unclear": the last where the difference's interval holds 0."""
    low, high, higher_is_better = difference["low"], difference["high"], METRICS[name].higher_is_better
    if low is None or high is None or ours is None or higher_is_better is None:
        return "unclear"
    margin = ROUNDING * abs(ours)
    if low <= margin and high >= -margin:
        return "unclear"
    return "better" if (low > 0) == higher_is_better else "worse"


def _is_reversed(outcomes: Outcomes, score: np.ndarray) -> bool:
    """Whether the score clearly falls as positives become likelier, as a credit score does with defaults."""
    is_positive = outcomes.y[:, 0] == outcomes.positive
    n_positives = int(is_positive.sum())
    if not 0 < n_positives < len(score):
        return False
    standard_error = math.sqrt((1 / n_positives + 1 / (len(score) - n_positives)) / 12)
    return bool(Sweep.of(is_positive, score, None).tally.auc() < 0.5 - REVERSED * standard_error)


def _measure_column(outcomes: Outcomes, score: np.ndarray, threshold: float | None) -> Draws:
    """Scores from 0 to 1 are probabilities, unless they are only those two. Any others are judged by their order."""
    if score.min() < 0 or score.max() > 1 or np.all(score == score.round()):
        return outcomes.measure_order(score)
    probabilities = np.column_stack([1 - score, score] if outcomes.positive else [score, 1 - score])
    return outcomes.measure(probabilities, threshold).metrics
