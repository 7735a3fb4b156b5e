"""`Problem`s made straight from frames, and a `Run` that remembers, for testing trainers without the pipeline."""

import numpy as np
import polars as pl

from growboost.models import Column, Schema
from growboost.models.records import flatten, restore
from growboost.train.core.problem import Problem, Sample
from growboost.train.core.run import Checkpoints


def make_rows(features, y, weight=None):
    return Sample(features, np.asarray(y, np.float64)[:, None], weight, None, np.arange(1, len(y) + 1))


def make_problem(x, y, *, weight=None, n_classes=0, n_valid=0):
    """`x` is an array or a frame of doubles and text. Its last `n_valid` rows are the validation rows."""
    features = pl.DataFrame(x, orient="row") if isinstance(x, np.ndarray) else x
    rows, n_train = make_rows(features, y, weight), len(y) - n_valid
    train = rows.take(np.arange(n_train))
    texts = features.select(pl.col(pl.String)).columns
    schema = Schema(
        task={0: "regression", 2: "binary"}.get(n_classes, "multiclass"),
        targets=("y",),
        numeric=tuple(Column(name, "number") for name in features.columns if name not in texts),
        categorical=tuple(Column(name, "category", levels=tuple(sorted(set(train.features[name])))) for name in texts),
        classes=tuple(range(n_classes)),
    )
    return Problem(schema, train, rows.take(np.arange(n_train, len(y))) if n_valid else None, train)


class MemoryCheckpoints(Checkpoints):
    """Keeps every state that was saved, in the form that a file would."""

    def __init__(self, saved=()):
        self.saved = list(saved)

    def load(self, name):
        return next((restore(data, arrays) for own, data, arrays in reversed(self.saved) if own == name), None)

    def save(self, name, state):
        arrays = {}
        data = flatten(state, arrays)
        self.saved.append((name, data, {key: array.copy() for key, array in arrays.items()}))
