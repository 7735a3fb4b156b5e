"""GrowNet as scikit-learn estimators. Their parameters are the fields of `GrowNetSettings`."""

from dataclasses import dataclass

from growboost.train.estimators.base import Classifier, Ranker, Regressor
from growboost.train.grownet.config.settings import GrowNetSettings


@dataclass(kw_only=True, eq=False, repr=False)
class GrowNetRegressor(Regressor, GrowNetSettings):
    """Predicts one target, several targets, or several quantiles of one."""


@dataclass(kw_only=True, eq=False, repr=False)
class GrowNetClassifier(Classifier, GrowNetSettings):
    """Predicts one of two or more labels, with a probability for each."""


@dataclass(kw_only=True, eq=False, repr=False)
class GrowNetRanker(Ranker, GrowNetSettings):
    """Scores rows so that, within a query, higher grades come first."""
