"""Made-up rows near the real ones, on which a student can be shown what its teachers would say."""

import numpy as np
import polars as pl

from growboost.models import Column
from growboost.models.encoder import SECONDS_A_DAY
from growboost.train.core.problem import Problem

RANK_NOISE = 0.1  # A neighbour's numbers move in rank by about this share of the rows, times its share of swaps.
FEWEST_MOVED_VALUES = 20
BLANKED_ROWS = 0.05  # In this share of the neighbours one cell is a gap or an unseen category.
UNSEEN = "\N{INVERTED QUESTION MARK}unseen?"


def make_neighbours(problem: Problem, base: np.ndarray, reach: float, rng: np.random.Generator) -> pl.DataFrame:
    """Return conformed features: a neighbour of each of the sample's rows at the indices `base`.

    Each takes a random share of its cells, up to `reach`, from one other row.
    """
    features, n_rows = problem.sample.features, len(base)
    other, share = rng.integers(len(features), size=n_rows), rng.uniform(0, reach, n_rows)
    own = [column for column in problem.schema.columns if column.name not in problem.derived_from]
    blanked = np.where(rng.random(n_rows) < BLANKED_ROWS, rng.integers(len(own), size=n_rows), -1)
    columns: dict[str, pl.Series] = {}
    for index, column in enumerate(own):
        rows, is_blank = np.where(rng.random(n_rows) < share, other, base), blanked == index
        if column.is_string:
            blanks = rng.choice(["", UNSEEN], is_blank.sum())
            columns[column.name] = features[column.name].gather(rows).scatter(np.flatnonzero(is_blank), blanks)
        else:
            moved = _moved(features[column.name], column, rows, share, rng)
            columns[column.name] = pl.Series(np.where(is_blank, np.nan, moved))
        for name in (name for name, source in problem.derived_from.items() if source == column.name):
            moved = _moved(features[name], Column(name, "number"), rows, share, rng)
            columns[name] = pl.Series(np.where(is_blank, 0, moved).astype(np.float32))
    return pl.DataFrame({column.name: columns[column.name] for column in problem.schema.columns})


def _moved(
    series: pl.Series, column: Column, rows: np.ndarray, share: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return the values at `rows`, a little higher or lower in rank. Whole numbers and whole days stay whole."""
    values = series.to_numpy().astype(np.float64)
    finite = np.flatnonzero(np.isfinite(values))
    distinct, place, counts = np.unique(values[finite], return_inverse=True, return_counts=True)
    if len(distinct) <= FEWEST_MOVED_VALUES:
        return values[rows]
    places = np.full(len(values), -1)
    places[finite] = place
    place = places[rows]
    noise = rng.standard_normal(len(rows)) * share * RANK_NOISE * len(finite)
    rank = (counts.cumsum()[place] - counts[place] * rng.random(len(rows)) - 0.5 + noise).clip(0, len(finite) - 1)
    ordered, below = np.repeat(distinct, counts), rank.astype(np.int64)
    fraction = rank - below
    moved = ordered[below] * (1 - fraction) + ordered[np.minimum(below + 1, len(ordered) - 1)] * fraction
    unit = SECONDS_A_DAY if column.type == "date" else 1.0
    if not (distinct % unit).any():
        moved = np.round(moved / unit) * unit
    return np.where(place < 0, values[rows], moved)
