"""The kinds of model: each one's settings, and the function that fits it."""

from dataclasses import replace

from growboost.train.core.problem import Problem
from growboost.train.core.run import Run
from growboost.train.core.settings import Fit, Settings
from growboost.train.ensemble.amounts import settle_amounts
from growboost.train.ensemble.blend import fit_blend
from growboost.train.ensemble.parts import fit_part
from growboost.train.ensemble.settings import BlendSettings
from growboost.train.features.derived import attach, widen_problem
from growboost.train.features.exposure import as_rates
from growboost.train.features.fit import fit_derived
from growboost.train.forest.settings import RGFSettings
from growboost.train.grownet.config.settings import GrowNetSettings

SETTINGS: dict[str, type[Settings]] = {"grownet": GrowNetSettings, "rgf": RGFSettings, "blend": BlendSettings}


def fit_members(settings: Settings, problem: Problem, run: Run) -> Fit:
    rates = as_rates(problem)
    derived = fit_derived(rates, run, with_statistics=False)
    problem = widen_problem(rates, derived)
    fit = fit_blend(settings, problem, run) if isinstance(settings, BlendSettings) else fit_part(settings, problem, run)
    return replace(fit, members=settle_amounts(attach(fit.members, derived), rates, settings))
