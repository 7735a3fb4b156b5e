"""Effect curves (partial dependence): the mean score of some rows once one column is set to one value in them all.

A text is set to the texts that hold one of its telling words, or to that word alone where the table has few of them.
"""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from growboost.metrics.averages import average
from growboost.models import Column
from growboost.models.text import PATTERNS
from growboost.serve import Predictor
from growboost.serve.analysis.sample import LabelledRows, affordable_rows

GRID_POINTS = 24
MAX_LEVELS = 8
MAX_WORDS, MAX_TEXTS, MAX_TEXT_LENGTH = 12, 5000, 5000
MIN_LEVEL_ROWS = 5  # A rarer category could be one row's own, such as a person's name.
MIN_ROWS, MAX_ROWS = 50, 1000
SCORING_SECONDS = 0.3  # On one core, for one column.


@dataclass(frozen=True, eq=False)
class Effect:
    """values: what the column was set to; scores: (n_values, n_scores); at_gap: (n_scores,), if the column has gaps"""

    column: Column
    values: list[Any]
    scores: np.ndarray
    at_gap: np.ndarray | None


def column_effect(predictor: Predictor, sample: LabelledRows, name: str) -> Effect | None:
    """None where the sample has too few values of the column to draw."""
    schema = predictor.schema
    index = [column.name for column in schema.columns].index(name)
    column = schema.columns[index]
    n_rows = min(max(affordable_rows(predictor, SCORING_SECONDS) // GRID_POINTS, MIN_ROWS), MAX_ROWS)
    rows = sample.some(n_rows)
    numeric, categorical = rows.numeric, rows.categorical
    values: list[Any]
    gap: Any
    fillings: dict[str, np.ndarray] = {}
    if column.has_words:
        index -= len(schema.numeric)
        changed, values, gap = categorical[:, index], list(column.telling[:MAX_WORDS]), ""
        fillings = _texts_with(values, column, sample.categorical[:MAX_TEXTS, index], len(changed))
    elif column.type == "category":
        index -= len(schema.numeric)
        changed, values, gap = (
            categorical[:, index],
            _common_levels(column, sample.categorical[:, index], sample.entity),
            "",
        )
    else:
        changed, values, gap = numeric[:, index], _grid(column, sample.numeric[:, index]), np.nan
    if len(values) < 2 and not (values and column.gap_rate):
        return None

    def mean_score(value: Any) -> np.ndarray:
        changed[:] = fillings.get(value, value)
        return average(predictor.scores(numeric, categorical), rows.weight)

    return Effect(column, values, np.array(list(map(mean_score, values))), mean_score(gap) if column.gap_rate else None)


def _texts_with(terms: list[str], column: Column, texts: np.ndarray, n_rows: int) -> dict[str, np.ndarray]:
    """Return (n_rows,) texts that hold each term, for those terms that enough of `texts` hold."""

    def spaced(texts: Any) -> pl.Series:
        words = pl.Series(texts, dtype=pl.String).str.to_lowercase().str.extract_all(PATTERNS[column.type])
        return "\n" + words.list.join("\n") + "\n"

    texts = texts[[len(text) <= MAX_TEXT_LENGTH for text in texts]]  # Each is scored many times.
    all_words = spaced(texts.tolist())
    holders = (texts[all_words.str.contains(words, literal=True).to_numpy()] for words in spaced(terms))
    return {
        term: np.resize(own, n_rows) for term, own in zip(terms, holders, strict=True) if len(own) >= MIN_LEVEL_ROWS
    }


def _common_levels(column: Column, texts: np.ndarray, entity: np.ndarray | None) -> list[str]:
    """The rows of one entity count once towards `MIN_LEVEL_ROWS`."""
    counts = Counter(texts.tolist())
    owners = counts if entity is None else Counter(text for text, _ in set(zip(texts, entity, strict=True)))
    common = [level for level in column.levels if level and owners[level] >= MIN_LEVEL_ROWS]
    return sorted(common, key=lambda level: -counts[level])[:MAX_LEVELS]


def _grid(column: Column, numbers: np.ndarray) -> list[float]:
    """Quantiles that leave out the extremes, with no more digits than it takes to tell them apart."""
    if column.type == "boolean":
        return [0.0, 1.0]
    finite = numbers[np.isfinite(numbers)]
    if len(finite) < MIN_LEVEL_ROWS:
        return []
    # Where most rows share one value, as with zeros, it would otherwise take up the whole grid.
    median = np.quantile(finite, 0.5, method="lower")
    others = finite[finite != median]
    levels = np.linspace(0.02, 0.98, GRID_POINTS - 1)
    grid = np.union1d([median], np.quantile(others, levels, method="lower") if len(others) >= MIN_LEVEL_ROWS else [])
    if len(grid) < 2:
        return grid.tolist()
    steps = np.diff(grid)
    nearest = np.minimum(np.append(steps, np.inf), np.append(np.inf, steps))
    return [round(value, 1 - math.floor(math.log10(step))) for value, step in zip(grid.tolist(), nearest, strict=True)]
