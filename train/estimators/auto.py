"""The default model as scikit-learn estimators."""

from typing import ClassVar

from growboost.train.data.prepare import Prepared
from growboost.train.estimators.base import Estimator
from growboost.train.estimators.declare import parameters_of
from growboost.train.estimators.tasks import Classifier, Regressor
from growboost.train.pipeline.fit import Trained
from growboost.train.pipeline.out_of_fold import held_out_scores
from growboost.train.teaching.settings import AutoSettings


class _Taught(Estimator):
    _attributes: ClassVar[dict[str, str]] = {
        "oof_prediction_ : ndarray of shape (n_rows,) or (n_rows, n_outputs)": (
            "Each training row's prediction, or its probabilities, from teachers that did not see it. It is NaN for a "
            "row that was never held out, as most are under a time split or in a table too large for folds."
        ),
    }

    def _keep(self, trained: Trained, prepared: Prepared) -> None:
        scores = held_out_scores(trained, prepared)
        self.oof_prediction_ = scores[:, 0] if scores.shape[1] == 1 else scores


@parameters_of(AutoSettings)
class GrowBoostRegressor(Regressor, _Taught):
    """One GrowNet, taught by cross-validated GrowNets and forests, that predicts numbers.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> GrowBoostRegressor(n_folds=2).fit(X, y).oof_prediction_.shape
    (442,)
    """


@parameters_of(AutoSettings)
class GrowBoostClassifier(Classifier, _Taught):
    """One GrowNet, taught by cross-validated GrowNets and forests, that predicts labels and their probabilities.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> GrowBoostClassifier(n_folds=2).fit(X, y).predict(X[[0, 100, 170]])
    array([0, 1, 2])
    """
