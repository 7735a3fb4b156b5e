"""The forest as scikit-learn estimators. Their parameters are the fields of `RGFSettings`."""

from dataclasses import dataclass

import numpy as np

from growboost.models import Forest
from growboost.train.estimators.base import Classifier, Estimator, Regressor
from growboost.train.forest.settings import RGFSettings


class _Importances(Estimator):
    @property
    def feature_importances_(self) -> np.ndarray:
        """Each input column's share of the gains of all splits, (n_features_in_,). All 0 if nothing was split."""
        schema, (member,) = self.model_.schema, self.model_.members
        assert isinstance(member.body, Forest)
        names = [schema.numeric[number.column].name for number in member.encoder.numbers]
        for category in member.encoder.categories:
            names += [schema.categorical[category.column].name] * category.values.shape[1]
        places = {name: place for place, name in enumerate(self._columns)}
        column_of_channel = np.array([places[name] for name in names])
        is_split = member.body.feature >= 0
        gains = np.bincount(column_of_channel[member.body.feature[is_split]], member.body.gain[is_split], len(places))
        return gains / (gains.sum() or 1.0)


@dataclass(kw_only=True, eq=False, repr=False)
class RGFRegressor(Regressor, _Importances, RGFSettings):
    """A Regularized Greedy Forest that predicts one number."""


@dataclass(kw_only=True, eq=False, repr=False)
class RGFClassifier(Classifier, _Importances, RGFSettings):
    """A Regularized Greedy Forest for two labels, or one for each of three or more."""
