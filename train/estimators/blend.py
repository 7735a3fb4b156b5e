"""The blend as scikit-learn estimators. Their parameters are the fields of `BlendSettings`."""

from dataclasses import dataclass
from typing import Any, Self

from sklearn.base import BaseEstimator

from growboost.train.ensemble.settings import BlendSettings
from growboost.train.estimators.base import Classifier, Regressor


class _FlatParameters(BaseEstimator):
    def set_params(self, **parameters: Any) -> Self:
        """scikit-learn would read `rgf__l2` as a parameter of an inner estimator, and here it is a plain field."""
        known = self.get_params()
        super().set_params(**{name: value for name, value in parameters.items() if name not in known})
        for name, value in parameters.items():
            setattr(self, name, value)
        return self


@dataclass(kw_only=True, eq=False, repr=False)
class BlendRegressor(Regressor, _FlatParameters, BlendSettings):
    """A GrowNet and a forest that predict one number together."""


@dataclass(kw_only=True, eq=False, repr=False)
class BlendClassifier(Classifier, _FlatParameters, BlendSettings):
    """A GrowNet and a forest whose probabilities are averaged."""
