"""The kinds of model: each one's settings, and the function that fits it."""

from growboost.train.core.problem import Problem
from growboost.train.core.run import Run
from growboost.train.core.settings import Fit, Settings
from growboost.train.ensemble.blend import fit_blend
from growboost.train.ensemble.parts import fit_part
from growboost.train.ensemble.settings import BlendSettings
from growboost.train.forest.settings import RGFSettings
from growboost.train.grownet.config.settings import GrowNetSettings

SETTINGS: dict[str, type[Settings]] = {"grownet": GrowNetSettings, "rgf": RGFSettings, "blend": BlendSettings}


def fit_members(settings: Settings, problem: Problem, run: Run) -> Fit:
    if isinstance(settings, BlendSettings):
        return fit_blend(settings, problem, run)
    return fit_part(settings, problem, run)
