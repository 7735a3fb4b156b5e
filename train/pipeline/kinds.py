"""The kinds of model: each one's settings, and the function that fits it."""

from dataclasses import replace

import numpy as np

from growboost.train.core.problem import Problem
from growboost.train.core.run import Run
from growboost.train.core.settings import Fit, Settings
from growboost.train.ensemble.amounts import settle_amounts
from growboost.train.ensemble.blend import fit_blend
from growboost.train.ensemble.parts import fit_part
from growboost.train.ensemble.settings import BlendSettings
from growboost.train.features.derived import attach, widen_problem
from growboost.train.features.exposure import as_rates, exposures
from growboost.train.features.fit import fit_derived
from growboost.train.forest.settings import RGFSettings
from growboost.train.grownet.config.settings import GrowNetSettings
from growboost.train.teaching.fit import fit_auto
from growboost.train.teaching.settings import AutoSettings

SETTINGS: dict[str, type[Settings]] = {
    "auto": AutoSettings,
    "grownet": GrowNetSettings,
    "rgf": RGFSettings,
    "blend": BlendSettings,
}


def fit_members(settings: Settings, problem: Problem, run: Run) -> Fit:
    rates = as_rates(problem)
    derived = fit_derived(rates, run, settings.category_statistics)
    wide = widen_problem(rates, derived)
    if isinstance(settings, AutoSettings):
        fit = fit_auto(settings, wide, run)
    elif isinstance(settings, BlendSettings):
        fit = fit_blend(settings, wide, run)
    else:
        fit = fit_part(settings, wide, run)
    fit = replace(fit, members=settle_amounts(attach(fit.members, derived), rates, settings))
    if fit.out_of_fold is None or fit.expected is None:
        return fit
    exposure = exposures(problem.train, problem.schema)
    floor, factor = fit.members[0].link.floor, 1.0 if exposure is None else exposure[:, None]
    out_of_fold, expected = (np.maximum(scores, floor) * factor for scores in (fit.out_of_fold, fit.expected))
    return replace(fit, out_of_fold=out_of_fold, expected=expected)
