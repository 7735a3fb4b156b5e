"""The blend as scikit-learn estimators."""

from growboost.train.ensemble.settings import BlendSettings
from growboost.train.estimators.declare import parameters_of
from growboost.train.estimators.tasks import Classifier, Regressor


@parameters_of(BlendSettings)
class BlendRegressor(Regressor):
    """A GrowNet and a forest that predict one number together.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> BlendRegressor(preset="fast", rgf__l2=0.1).fit(X[:400], y[:400]).predict(X[400:]).shape
    (42,)
    """


@parameters_of(BlendSettings)
class BlendClassifier(Classifier):
    """A GrowNet and a forest whose probabilities are averaged.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> BlendClassifier(preset="fast").fit(X, y).predict(X[[0, 100, 170]])
    array([0, 1, 2])
    """
