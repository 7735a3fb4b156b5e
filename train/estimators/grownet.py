"""GrowNet as scikit-learn estimators."""

from growboost.train.estimators.declare import parameters_of
from growboost.train.estimators.tasks import Classifier, Ranker, Regressor
from growboost.train.grownet.config.settings import GrowNetSettings


@parameters_of(GrowNetSettings)
class GrowNetRegressor(Regressor):
    """Boosted shallow networks that predict one target, several targets, or several quantiles of one.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> GrowNetRegressor(preset="fast", quantiles=[0.1, 0.9]).fit(X[:400], y[:400]).predict(X[400:]).shape
    (42, 2)
    """


@parameters_of(GrowNetSettings)
class GrowNetClassifier(Classifier):
    """Boosted shallow networks that predict one of two or more labels, with a probability for each.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> GrowNetClassifier(preset="fast").fit(X, y).predict(X[[0, 100, 170]])
    array([0, 1, 2])
    """


@parameters_of(GrowNetSettings)
class GrowNetRanker(Ranker):
    """Boosted shallow networks that score rows so that, within a query, higher grades come first.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).random((300, 2))
    >>> grade, query = (3 * X[:, 0]).astype(int), np.arange(300) // 10
    >>> ranker = GrowNetRanker(preset="fast").fit(X, grade, group=query)
    >>> ranker.predict([[0.1, 0.5], [0.9, 0.5], [0.5, 0.5]]).argsort()
    array([0, 2, 1])
    """
