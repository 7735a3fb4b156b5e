"""The forest as scikit-learn estimators, with rgf_python's fitted attributes."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
from sklearn.utils.validation import check_is_fitted

from growboost.models import Forest
from growboost.train.estimators.base import Estimator
from growboost.train.estimators.declare import parameters_of
from growboost.train.estimators.importances import split_gains
from growboost.train.estimators.tasks import Classifier, Regressor
from growboost.train.forest.settings import RGFSettings

_BY_NODE = ("feature", "threshold", "gap_left", "left", "value", "gain")


class _RGF(Estimator):
    _attributes: ClassVar[dict[str, str]] = {
        "feature_importances_ : ndarray of shape (n_features_in_,)": "Each column's share of the gains of all splits.",
        "estimators_ : list of growboost.models.Forest": "One forest, or one for each of three or more classes.",
        "n_features_ : int": "The same as `n_features_in_`.",
        "fitted_ : bool": "True.",
        "sl2_ : float or 'auto'": "The penalty of the split search; 'auto' where the fit chose it as it went.",
        "min_samples_leaf_ : int": "The fewest rows that a leaf could hold.",
        "n_iter_ : int": "The passes in each refit.",
    }

    @property
    def fitted_(self) -> bool:
        check_is_fitted(self, "model_")
        return True

    @property
    def n_features_(self) -> int:
        check_is_fitted(self, "model_")
        return self.n_features_in_

    @property
    def estimators_(self) -> list[Forest]:
        check_is_fitted(self, "model_")
        forest = self.model_.members[0].body
        assert isinstance(forest, Forest)
        return [_forest_of(forest, output) for output in range(len(forest.constant))]

    @property
    def sl2_(self) -> float | str:
        settings = self._fitted_settings()
        if settings.sl2 is not None:
            return settings.sl2
        return "auto" if settings.is_anchored() else settings.l2

    @property
    def min_samples_leaf_(self) -> int:
        return self._fitted_settings().leaf_rows(self.model_.training.n_rows)

    @property
    def n_iter_(self) -> int:
        settings = self._fitted_settings()
        automatic = "Log" if self.model_.schema.classes else "LS"
        return settings.n_passes(automatic if settings.loss == "auto" else settings.loss)

    def _fitted_settings(self) -> RGFSettings:
        """The parameters as they were at the fit, whatever `set_params` has done since."""
        check_is_fitted(self, "model_")
        settings = RGFSettings()
        vars(settings).update(self.model_.training.settings)
        return settings

    def _importances(self) -> dict[str, float]:
        return split_gains(self.model_)


def _forest_of(forest: Forest, output: int) -> Forest:
    """The trees that feed one raw score."""
    sizes, is_own = np.diff(forest.starts), forest.output == output
    nodes = {name: getattr(forest, name)[np.repeat(is_own, sizes)] for name in _BY_NODE}
    starts, outputs = np.append(0, sizes[is_own].cumsum()).astype(np.int32), np.zeros(is_own.sum(), np.int32)
    return replace(forest, starts=starts, output=outputs, constant=forest.constant[[output]], **nodes)


@parameters_of(RGFSettings)
class RGFRegressor(Regressor, _RGF):
    """A Regularized Greedy Forest that predicts one number.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> RGFRegressor(preset="fast").fit(X[:400], y[:400]).predict(X[400:]).shape
    (42,)
    """


@parameters_of(RGFSettings)
class RGFClassifier(Classifier, _RGF):
    """A Regularized Greedy Forest for two labels, or one for each of three or more.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> RGFClassifier(l2=0.1, max_leaf=100).fit(X, y).predict(X[[0, 100, 170]])
    array([0, 1, 2])
    """

    _attributes: ClassVar[dict[str, str]] = {"n_classes_ : int": "The number of classes."}

    @property
    def n_classes_(self) -> int:
        return len(self.classes_)
