"""How much a fitted model depends on each of its columns."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
import polars as pl

from growboost.models import Forest, Model

MOST_ROWS, FEWEST_ROWS = 1024, 32
_VALUES = 4_000_000  # Scored in all, unless FEWEST_ROWS needs more.
_VALUES_A_CALL = 1_000_000


def importance_rows(features: pl.DataFrame) -> pl.DataFrame:
    """Return as many rows as `score_shifts` can afford, in random order. Each is scored once for every column."""
    n_rows = np.clip(_VALUES // features.width**2, FEWEST_ROWS, MOST_ROWS)
    return features[np.random.default_rng(0).permutation(len(features))[:n_rows]]


def score_shifts(model: Model, score: Callable[[pl.DataFrame], np.ndarray], rows: pl.DataFrame) -> dict[str, float]:
    """Return how far the scores move on average, in units of their spread, when a column takes another row's value.

    It needs no labels, and nothing of a model but its scores. `rows` are conformed features in random order.
    """
    names, n_rows = [column.name for column in model.schema.columns if column.name != model.schema.exposure], len(rows)
    intact, step = score(rows), max(1, _VALUES_A_CALL // (n_rows * rows.width))
    shifts: list[float] = []
    for start in range(0, len(names), step):
        block = names[start : start + step]
        turn, own = np.divmod(np.arange(len(block) * n_rows), n_rows)
        swapped = [rows[name].gather((own + (turn == place)) % n_rows) for place, name in enumerate(block)]
        scores = score(rows[own].with_columns(swapped)).reshape(len(block), *intact.shape)
        shifts += (np.abs(scores - intact) / model.training.spread).mean(axis=(1, 2)).tolist()
    return dict(zip(names, shifts, strict=True))


def split_gains(model: Model) -> dict[str, float]:
    """Return what the splits of one forest gained on each column. A pair's columns share its gains equally."""
    schema, (member,) = model.schema, model.members
    forest, encoder = member.body, member.encoder
    assert isinstance(forest, Forest)
    sources = [[column] for column in schema.numeric]
    for derived in encoder.derived:
        sources += [[schema.categorical[index] for index in derived.columns]] * derived.width
    by_channel = [sources[number.column] for number in encoder.numbers]
    for category in encoder.categories:
        by_channel += [[schema.categorical[category.column]]] * category.values.shape[1]

    is_split, gains = forest.feature >= 0, defaultdict[str, float](float)
    totals = np.bincount(forest.feature[is_split], forest.gain[is_split], len(by_channel))
    for columns, total in zip(by_channel, totals, strict=True):
        for column in columns:
            gains[column.name] += total / len(columns)
    return gains
