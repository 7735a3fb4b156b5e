"""Fitting one part of an ensemble. Each trainer is imported on use, since torch and numba are slow to load."""

from growboost.train.core.problem import Problem
from growboost.train.core.run import Run
from growboost.train.core.settings import Fit, Settings
from growboost.train.forest.settings import RGFSettings
from growboost.train.grownet.config.settings import GrowNetSettings


def fit_part(settings: Settings, problem: Problem, run: Run) -> Fit:
    """Fit a GrowNet or a forest. `problem.valid` may be None even where the settings need validation."""
    if isinstance(settings, GrowNetSettings):
        from growboost.train.grownet.fit import fit_grownet

        return fit_grownet(settings, problem, run)
    from growboost.train.forest.fit import fit_forest

    assert isinstance(settings, RGFSettings)
    return fit_forest(settings, problem, run)
