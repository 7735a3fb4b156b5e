"""Permutation importance: how much worse the model does once one column's values are shuffled among the rows."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from growboost import metrics
from growboost.metrics.averages import average_defined, ratio
from growboost.metrics.summary import json_numbers
from growboost.serve.analysis.sample import LabelledRows, affordable_rows, storable_rows
from growboost.serve.scoring.predictor import Predictor

N_ROUNDS = 5
MIN_ROUND_ROWS, MAX_ROUND_ROWS = 100, 20_000
SCORING_SECONDS = 8.0  # On one core.


def rows_needed(predictor: Predictor) -> int:
    """The most rows that `permutation_importance` reads."""
    affordable = affordable_rows(predictor, SCORING_SECONDS) // (len(predictor.schema.columns) + 1)
    a_round = min(affordable, storable_rows(predictor)) // N_ROUNDS
    return N_ROUNDS * min(max(a_round, MIN_ROUND_ROWS), MAX_ROUND_ROWS)


def permutation_importance(
    predictor: Predictor, sample: LabelledRows, on_progress: Callable[[float], None] = lambda done: None
) -> dict[str, Any]:
    """Return JSON data whose `columns` hold each column's mean `loss` and its `spread` over the rounds, largest first.

    `sample` is in order of `group`. Each round shuffles afresh, and takes other rows if there are enough, so the
    spread, a standard deviation, covers both kinds of chance.
    """
    columns, random = predictor.schema.columns, np.random.default_rng(0)
    sample = sample.head(rows_needed(predictor))
    losses = np.empty((N_ROUNDS, len(columns)))
    for number, rows in enumerate(_rounds(sample, rows_needed(predictor) // N_ROUNDS)):
        inputs = rows.numeric.copy(), rows.categorical.copy()
        metric, error = _error_measure(predictor, rows)
        intact = error(predictor.scores(*inputs))
        order = random.permutation(len(rows))
        for index, values in enumerate([*inputs[0].T, *inputs[1].T]):
            original = values.copy()
            values[:] = original[order]
            losses[number, index] = error(predictor.scores(*inputs)) - intact
            values[:] = original
            on_progress((number * len(columns) + index + 1) / losses.size)
    means = average_defined(losses)
    spreads = np.sqrt(ratio(np.nansum((losses - means) ** 2, axis=0), np.sum(~np.isnan(losses), axis=0) - 1))
    ranked = [
        {"name": columns[index].name} | json_numbers(loss=means[index], spread=spreads[index])
        for index in np.argsort(-means, kind="stable")
        if columns[index].name != predictor.schema.exposure  # An input, but no feature.
    ]
    return {"metric": metric, "rows": len(sample), "rounds": N_ROUNDS, "columns": ranked}


def _rounds(sample: LabelledRows, n_rows: int) -> Iterator[LabelledRows]:
    """Stretches of about `n_rows`, of whole queries, spread evenly over the sample."""
    for start in np.linspace(0, max(len(sample) - n_rows, 0), N_ROUNDS).astype(int):
        yield sample[np.searchsorted(sample.group, sample.group[start]) :].head(n_rows)


def _error_measure(predictor: Predictor, rows: LabelledRows) -> tuple[str, Callable[[np.ndarray], float]]:
    """The task's main metric, by name and as a function of these rows' scores for which lower is better."""
    if len(predictor.schema.targets) == 1:
        outcomes = rows.outcomes(predictor.schema)
        return outcomes.main, outcomes.error
    spread = np.array(predictor.training.spread)  # Otherwise the target with the largest numbers would decide alone.
    return "scaled_rmse", lambda scores: metrics.rmse(rows.y / spread, scores / spread, rows.weight)
