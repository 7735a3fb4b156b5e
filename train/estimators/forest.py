"""The forest as scikit-learn estimators."""

import numpy as np

from growboost.models import Forest
from growboost.train.estimators.base import Classifier, Estimator, Regressor
from growboost.train.estimators.declare import parameters_of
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


@parameters_of(RGFSettings)
class RGFRegressor(Regressor, _Importances):
    """A Regularized Greedy Forest that predicts one number.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> RGFRegressor(preset="fast").fit(X[:400], y[:400]).predict(X[400:]).shape
    (42,)
    """


@parameters_of(RGFSettings)
class RGFClassifier(Classifier, _Importances):
    """A Regularized Greedy Forest for two labels, or one for each of three or more.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> RGFClassifier(l2=0.1, max_leaf=100).fit(X, y).predict(X[[0, 100, 170]])
    array([0, 1, 2])
    """
