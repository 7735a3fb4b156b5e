"""A made-up problem that takes no time to fit."""

import numpy as np
import polars as pl

from growboost.models import Column, Schema
from growboost.train.core.problem import Problem, Sample

N_ROWS = 128


def tiny_problem() -> Problem:
    """A regression on a number and a category, with no noise."""
    rng = np.random.default_rng(0)
    size, kind = rng.normal(size=N_ROWS), rng.choice(["a", "b"], N_ROWS)
    y = (size + (kind == "a"))[:, None]
    rows = Sample(pl.DataFrame({"size": size, "kind": kind}), y, None, None, np.arange(1, N_ROWS + 1))
    schema = Schema("regression", ("y",), (Column("size", "number"),), (Column("kind", "category", levels=("a", "b")),))
    return Problem(schema, rows, None, rows)
