"""Finding a column that alone gives the target away."""

import numpy as np
import polars as pl

from growboost.models import Schema
from growboost.train.core.problem import Sample
from growboost.train.features.text.screening import Screen

FEWEST_ROWS = 50
MAX_ROWS = 3_000
EXPLAINED_SHARE = 0.98


def leaking_columns(schema: Schema, sample: Sample, time: str | None) -> list[str]:
    """Return the columns in whose order almost every row has the same target as the row before it.

    A smooth series follows its `time` as closely, and that is no leak.
    """
    if len(sample) < max(FEWEST_ROWS, 5 * len(schema.classes)):
        return []
    leaks = [name for name in _leaking(schema, sample.features, sample.y) if name != time]
    if texts := [column for column in schema.categorical if column.has_words and column.name not in leaks]:
        screen = Screen(schema, sample, texts)
        scores = {column.name: reading.scores for column in texts if (reading := screen.read(column))}
        # A text's order is that of what its words predict.
        guesses = {name: own.argmax(1) if len(schema.classes) > 2 else own[:, 0] for name, own in scores.items()}
        leaks += _leaking(schema, pl.DataFrame(guesses), screen.rows.y) if guesses else []
    return leaks


def _leaking(schema: Schema, features: pl.DataFrame, y: np.ndarray) -> list[str]:
    # Shuffled, or rows with equal values would keep the file's order, which may itself follow the target.
    chosen = np.random.default_rng(0).permutation(len(y))[:MAX_ROWS]
    features, y = features[chosen], y[chosen]
    if schema.classes:
        shares = np.unique(y, return_counts=True)[1] / len(y)
        by_chance, unavoidable = (len(y) - 1) * (1 - shares @ shares), len(shares) - 1
    else:
        by_chance, unavoidable = (len(y) - 1) * 2 * y.var(axis=0), 0
    # A few rare rows can line up by luck.
    enough = np.count_nonzero(y != np.median(y, axis=0), axis=0) >= 10

    def leaks(name: str) -> bool:
        values = features[name]
        order = values.to_numpy().argsort() if values.dtype.is_numeric() else values.arg_sort().to_numpy()
        steps = np.diff(y.take(order, axis=0), axis=0)
        jumps = (steps != 0 if schema.classes else steps**2).sum(axis=0)
        return bool((enough & (jumps - unavoidable < (1 - EXPLAINED_SHARE) * by_chance)).any())

    return list(filter(leaks, features.columns))
