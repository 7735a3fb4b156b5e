"""Effect curves (partial dependence): the mean score of some rows once one column is set to one value in them all."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from growboost.metrics.averages import average
from growboost.models import Column
from growboost.serve import Predictor
from growboost.serve.examples import Examples, affordable_rows

GRID_POINTS = 24
MAX_LEVELS = 8
MIN_LEVEL_ROWS = 5  # A rarer category could be one row's own, such as a person's name.
MIN_ROWS, MAX_ROWS = 50, 1000
SCORING_SECONDS = 0.4  # For one column.


@dataclass(frozen=True, eq=False)
class Effect:
    """values: what the column was set to; scores: (n_values, n_scores); at_gap: (n_scores,), if the column has gaps"""

    column: Column
    values: list[Any]
    scores: np.ndarray
    at_gap: np.ndarray | None


def column_effect(predictor: Predictor, sample: Examples, name: str) -> Effect | None:
    """None where the sample has too few values of the column to draw."""
    schema = predictor.schema
    index = [column.name for column in schema.columns].index(name)
    column = schema.columns[index]
    # Each query's rows are adjacent, so an even stride reaches more queries than the head would.
    n_rows = min(max(affordable_rows(predictor, SCORING_SECONDS) // GRID_POINTS, MIN_ROWS), MAX_ROWS)
    rows = sample[:: -(-len(sample) // n_rows)]
    numeric, categorical = rows.numeric.copy(), rows.categorical.copy()
    gap: Any
    if column.type == "category":
        index -= len(schema.numeric)
        changed, values, gap = categorical[:, index], _common_levels(column, sample.categorical[:, index]), ""
    else:
        changed, values, gap = numeric[:, index], _grid(column, sample.numeric[:, index]), np.nan
    if len(values) < 2 and not (values and column.gap_rate):
        return None

    def mean_score(value: Any) -> np.ndarray:
        changed[:] = value
        return average(predictor.scores(numeric, categorical), rows.weight)

    return Effect(column, values, np.array(list(map(mean_score, values))), mean_score(gap) if column.gap_rate else None)


def _common_levels(column: Column, texts: np.ndarray) -> list[str]:
    counts = Counter(texts.tolist())
    common = [level for level in column.levels if level and counts[level] >= MIN_LEVEL_ROWS]
    return sorted(common, key=lambda level: -counts[level])[:MAX_LEVELS]


def _grid(column: Column, numbers: np.ndarray) -> list[float]:
    """Quantiles that leave out the extremes, rounded so that none is a row's own value."""
    if column.type == "boolean":
        return [0.0, 1.0]
    finite = numbers[np.isfinite(numbers)]
    if len(finite) < MIN_LEVEL_ROWS:
        return []
    grid = np.quantile(finite, np.linspace(0.02, 0.98, GRID_POINTS), method="inverted_cdf")
    if grid[0] == grid[-1]:  # Nearly always one value, as a rare flag is: its few others are what matters.
        others = finite[finite != grid[0]]
        grid = np.append(grid, np.quantile(others, [0.25, 0.5, 0.75])) if len(others) >= MIN_LEVEL_ROWS else grid
    grid = np.unique(grid)
    if len(grid) > 1:
        grid = np.unique([round(value, 1 - int(np.log10(np.diff(grid).min()) // 1)) for value in grid.tolist()])
    return grid.tolist()
