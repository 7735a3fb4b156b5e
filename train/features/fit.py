"""Fitting the numbers that a problem's columns of text are worth deriving."""

import numpy as np

from growboost.train.core.folds import assign_folds
from growboost.train.core.problem import Problem
from growboost.train.core.run import Run
from growboost.train.features.derived import Fitted
from growboost.train.features.statistics import fit_statistics

N_FOLDS = 16


def fit_derived(problem: Problem, run: Run, with_statistics: bool) -> list[Fitted]:
    schema, sample = problem.schema, problem.sample
    if not (with_statistics and schema.categorical):
        return []
    # Not stratified: folds of equal totals would let a key's mean in the other folds give its own rows' targets away.
    folds = assign_folds(sample, N_FOLDS, False, np.random.default_rng([run.seed, 2]))
    return fit_statistics(schema, sample, folds)
