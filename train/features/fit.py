"""Fitting the numbers that a problem's columns of text are worth deriving."""

import numpy as np

from growboost.train.core.folds import assign_folds
from growboost.train.core.problem import Problem
from growboost.train.core.run import Run
from growboost.train.features.derived import Fitted
from growboost.train.features.statistics import fit_statistics
from growboost.train.features.text.bags import fit_bags

N_FOLDS = 16
N_TEXT_FOLDS = 8  # Each costs a fit.


def fit_derived(problem: Problem, run: Run, with_statistics: bool) -> list[Fitted]:
    schema, sample = problem.schema, problem.sample
    if not any(with_statistics or column.has_words for column in schema.categorical):
        return []
    # Not stratified: folds of equal totals would let a key's mean in the other folds give its own rows' targets away.
    folds = assign_folds(sample, N_FOLDS, False, np.random.default_rng([run.seed, 2]))
    statistics = fit_statistics(schema, sample, folds) if with_statistics else []
    return [*statistics, *fit_bags(schema, sample, folds % N_TEXT_FOLDS)]
