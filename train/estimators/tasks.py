"""What a regressor, a classifier and a ranker each add to an estimator, whatever the kind of model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import d2_pinball_score
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from growboost.metrics import ndcg
from growboost.metrics.classification import decide
from growboost.models import InputError, Label
from growboost.train.core.settings import option
from growboost.train.estimators.arguments import Labelled, as_series, required
from growboost.train.estimators.base import Estimator


class _Supervised(Estimator):
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        time: str = "auto",
        categorical: Sequence[str] = (),
        text: Sequence[str] = (),
        keep_outliers: bool = False,
        exposure: str | None = None,
    ) -> Self:
        """Fit to a table as it is, with its gaps, text and dates.

        Parameters
        ----------
        X : polars or pandas frame, array or sparse matrix of shape (n_rows, n_features)
            The columns of an array are called `column_1` and so on.

        y : array-like of shape (n_rows,) or (n_rows, n_targets)
            Rows with a gap here are left out.

        sample_weight : array-like of shape (n_rows,), default=None
            None may be negative.

        groups : array-like of shape (n_rows,) or str, default=None
            Whose row each is, such as a customer's id, or the column of X that says so, which is then no feature.
            The rows of one group stay on one side of every split.

        X_val, y_val, sample_weight_val : default=None
            Validation rows. Without them, some rows of X are held out.

        time : str, default="auto"
            The column whose latest rows are held out, or "none" for a random split.

        categorical : str or sequence of str, default=()
            Columns to read as categories, whatever they hold.

        text : str or sequence of str, default=()
            Columns to read word by word, even if their words do not seem to help.

        keep_outliers : bool, default=False
            Train a regressor even on a target so far from all the others that it looks mistyped.

        exposure : str, default=None
            The column of X that a regressor's prediction is proportional to, such as years insured. It is no feature.

        Returns
        -------
        self
        """
        train, valid = Labelled(X, y, sample_weight, entity=groups), Labelled(X_val, y_val, sample_weight_val)
        if not isinstance(exposure, str | None):
            raise InputError("exposure takes a column of X by name; an array's are 'column_1' and so on.")
        return self._fit(train, valid, time, categorical, text, keep_outliers=keep_outliers, exposure=exposure)


class Regressor(RegressorMixin, _Supervised):
    _task = "regression"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self._settings_class.is_general
        return tags

    def predict(self, X: Any) -> np.ndarray:
        """Return (n_rows,), or (n_rows, n_outputs) for several targets or quantiles."""
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R2, or for quantiles the mean share of the best constant's pinball loss that the model removes."""
        check_is_fitted(self, "model_")
        if not (levels := self.model_.schema.quantiles):
            return super().score(X, y, sample_weight)
        pairs = zip(levels, self._scores(X).T, strict=True)
        return float(np.mean([d2_pinball_score(y, own, sample_weight=sample_weight, alpha=a) for a, own in pairs]))

    def _targets(self, y: Any) -> pl.DataFrame:
        values = np.asarray(required(y))
        if values.ndim != 2 or (values.shape[1] == 1 and not self._settings_class.is_general):
            return super()._targets(y)
        names = getattr(y, "columns", [f"target_{index + 1}" for index in range(values.shape[1])])
        return pl.DataFrame([as_series(column, str(name)) for name, column in zip(names, values.T, strict=True)])


@dataclass(kw_only=True, eq=False, repr=False)
class Classifier(ClassifierMixin, _Supervised):
    _task = "multiclass"
    _attributes: ClassVar[dict[str, str]] = {
        "classes_ : ndarray of shape (n_classes,)": "The labels, in the order of `predict_proba`.",
    }

    class_weight: dict[Label, float] | str | None = option(
        None, "Each label's factor on its rows' weights; `balanced` gives all classes equal totals.", "balanced", dict
    )
    pos_label: Label | None = option(
        None,
        "Which of two classes the figures, thresholds and reasons are about. "
        "None is the rarer one, unless the labels are 0 and 1, false and true, or no and yes.",
        *(str, int, float, bool),
    )

    @property
    def classes_(self) -> np.ndarray:
        check_is_fitted(self, "model_")
        return np.array(self.model_.schema.classes)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return (n_rows, n_classes), in the order of `classes_`."""
        return self._scores(X)

    def predict(self, X: Any) -> np.ndarray:
        """Return (n_rows,), each row's most probable label."""
        decided = decide(self._scores(X), None)
        return self.classes_[decided]

    def _targets(self, y: Any) -> pl.DataFrame:
        targets = super()._targets(y)
        if targets.dtypes[0].is_float():
            check_classification_targets(targets.to_series().drop_nulls().to_numpy())
        return targets


class Ranker(Estimator):
    _task = "ranking"

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        group: Any = None,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        group_val: Any = None,
        time: str = "auto",
        categorical: Sequence[str] = (),
        text: Sequence[str] = (),
    ) -> Self:
        """Fit to the grades `y`. `group` holds each row's query id, and a query's rows need not be adjacent.

        `group_val` holds the query ids of `X_val`. The other arguments are those of `GrowNetRegressor.fit`.
        """
        if group is None or (X_val is not None and group_val is None):
            raise InputError("A ranker needs each row's query id; pass group=, and group_val= with X_val.")
        train, valid = (
            Labelled(X, y, sample_weight, group, groups),
            Labelled(X_val, y_val, sample_weight_val, group_val),
        )
        return self._fit(train, valid, time, categorical, text)

    def predict(self, X: Any) -> np.ndarray:
        """Return (n_rows,) scores in input order. Within a query, a higher score ranks first."""
        return self._scores(X)[:, 0]

    def score(self, X: Any, y: Any, *, group: Any, sample_weight: Any = None) -> float:
        """Return the mean NDCG@10 of the queries."""
        codes = as_series(group, "group").rank("dense").to_numpy()
        weight = None if sample_weight is None else np.asarray(sample_weight, np.float64)
        return ndcg(np.asarray(y, np.float64), self.predict(X), codes, 10, weight)
