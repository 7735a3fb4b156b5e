"""scikit-learn's interface over the pipeline that the command line runs. `declare.py` gives a class its parameters."""

import logging
import sys
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import d2_pinball_score
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from growboost.metrics import ndcg
from growboost.metrics.classification import decide
from growboost.models import InputError, Schema, Task
from growboost.tables import Table, as_table, conform
from growboost.train.core.run import Listener, Run
from growboost.train.core.settings import Range, Settings, option
from growboost.train.data.prepare import prepare
from growboost.train.data.reading import Source
from growboost.train.ensemble.scoring import score
from growboost.train.estimators.arguments import (
    as_series,
    checked_table,
    has_names,
    labelled_source,
    name_roles,
    own_name,
)
from growboost.train.estimators.pickling import packed, unpacked
from growboost.train.pipeline.fit import fit_model
from growboost.train.runtime.processes import Processes

_LOG = logging.getLogger("growboost")


@dataclass
class _LogListener(Listener):
    """Notes go to the `growboost` logger, or for a verbose estimator to stderr, with its progress."""

    verbose: bool

    def note(self, message: str) -> None:
        if self.verbose:
            print(message, file=sys.stderr)
        _LOG.info(message)

    def progress(self, label: str, done: float, status: str) -> None:
        if self.verbose and status:
            print(f"{label} {done:.0%} {status}", file=sys.stderr)

    def warn(self, message: str) -> None:
        _LOG.warning(message)


@dataclass(kw_only=True, eq=False, repr=False)
class Estimator(BaseEstimator):
    """What all estimators share. Its fields are the parameters that belong to no kind of model."""

    _settings_class: ClassVar[type[Settings]]
    _task: ClassVar[Task]
    _attributes: ClassVar[dict[str, str]] = {
        "model_ : growboost.models.Model": "What `export_onnx` and `save_model` write.",
        "n_features_in_ : int": "The number of columns of X.",
        "feature_names_in_ : ndarray of shape (n_features_in_,)": "The names of those columns, if all were strings.",
    }

    verbose: int = option(0, "Above 0, notes and progress go to stderr.", Range(0, whole=True), bool)

    def set_params(self, **parameters: Any) -> Self:
        """Set these parameters. A name such as `rgf__l2` is a parameter of this estimator, not of an inner one."""
        known = self.get_params()
        super().set_params(**{name: value for name, value in parameters.items() if name not in known})
        vars(self).update(parameters)
        return self

    def __getstate__(self) -> dict[str, Any]:
        return packed(vars(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(unpacked(state))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        tags.target_tags.required = True
        return tags

    def _settings(self) -> Settings:
        kind = self._settings_class
        return kind(**{field.name: getattr(self, field.name) for field in fields(kind)})

    def _fit(self, train: dict[str, Any], valid: dict[str, Any], time: str, categorical: Sequence[str]) -> Self:
        """`train` and `valid` hold X, y, weight and group; all but X may be None."""
        settings = self._settings()
        settings.check()
        if (valid["X"] is None) != (valid["y"] is None):
            raise InputError("X_val and y_val go together; pass both or neither.")
        table = as_table(checked_table(train["X"]))
        for name in ("model_", "feature_names_in_"):  # If this fit fails, the last one's model must not seem its own.
            self.__dict__.pop(name, None)
        self._columns = tuple(table.columns)
        self.n_features_in_ = len(self._columns)
        if has_names(train["X"]):
            self.feature_names_in_ = np.array(self._columns, dtype=object)

        targets, weighted = self._targets(train["y"]), train["weight"] is not None or valid["weight"] is not None
        roles = name_roles(table, targets, train["group"], train["weight"], weighted)
        declared = (categorical,) if isinstance(categorical, str) else tuple(categorical)
        if not all(isinstance(name, str) for name in (time, *declared)):
            raise InputError("time and categorical take columns by name; an array's are 'column_1' and so on.")
        roles = replace(roles, task=self._task, time=time, categorical=declared)

        def open_valid(schema: Schema) -> Source:
            features, labels = self._table(valid["X"]), self._targets(valid["y"])
            return labelled_source(features, labels, valid["group"], valid["weight"], roles)

        source = labelled_source(table, targets, train["group"], train["weight"], roles)
        run = Run(settings.seed(), _LogListener(bool(self.verbose)))
        prepared = prepare(source, None if valid["X"] is None else open_valid, roles, settings, run, Processes())
        model = fit_model(prepared, settings, run)
        if roles.weight != own_name(train["weight"]):  # No column holds these weights, so `evaluate` must seek none.
            model = replace(model, schema=replace(model.schema, weight=None))
        self.model_ = model
        return self

    def _targets(self, y: Any) -> pl.DataFrame:
        return as_series(_required(y), "target").to_frame()

    def _table(self, X: Any) -> Table:
        """Columns are matched by name where both sides have names, and else by position."""
        X = checked_table(X)
        if has_names(X) and hasattr(self, "feature_names_in_"):
            return as_table(X)
        if not isinstance(X, np.ndarray):
            X = as_table(X).read().keep(as_table(X).columns)
        if X.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        if isinstance(X, np.ndarray):
            return as_table(X, names=self._columns)
        return as_table(X.rename(dict(zip(X.columns, self._columns, strict=True))))

    def _scores(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "model_")
        schema, n_jobs = self.model_.schema, self._settings().forest_jobs()
        frames = (conform(chunk, schema.columns) for chunk in self._table(X).chunks())
        empty = np.empty((0, self.model_.probe.scores.shape[1]))
        return np.concatenate([empty, *(score(self.model_, schema, frame, n_jobs) for frame in frames if len(frame))])


class _Supervised(Estimator):
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        time: str = "auto",
        categorical: Sequence[str] = (),
    ) -> Self:
        """Fit to a polars, pandas or NumPy table. `time` and `categorical` are `--time` and `--categorical`."""
        train = {"X": X, "y": y, "weight": sample_weight, "group": None}
        valid = {"X": X_val, "y": y_val, "weight": sample_weight_val, "group": None}
        return self._fit(train, valid, time, categorical)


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
        values = np.asarray(_required(y))
        if values.ndim != 2 or (values.shape[1] == 1 and not self._settings_class.is_general):
            return super()._targets(y)
        names = getattr(y, "columns", [f"target_{index + 1}" for index in range(values.shape[1])])
        return pl.DataFrame([as_series(column, str(name)) for name, column in zip(names, values.T, strict=True)])


class Classifier(ClassifierMixin, _Supervised):
    _task = "multiclass"
    _attributes: ClassVar[dict[str, str]] = {
        "classes_ : ndarray of shape (n_classes,)": "The labels, in the order of `predict_proba`.",
    }

    @property
    def classes_(self) -> np.ndarray:
        return np.array(self.model_.schema.classes)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return (n_rows, n_classes), in the order of `classes_`."""
        return self._scores(X)

    def predict(self, X: Any) -> np.ndarray:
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
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        group_val: Any = None,
        time: str = "auto",
        categorical: Sequence[str] = (),
    ) -> Self:
        """`y` holds grades and `group` each row's query id. A query's rows need not be adjacent."""
        if group is None or (X_val is not None and group_val is None):
            raise InputError("A ranker needs each row's query id; pass group=, and group_val= with X_val.")
        train = {"X": X, "y": y, "weight": sample_weight, "group": group}
        valid = {"X": X_val, "y": y_val, "weight": sample_weight_val, "group": group_val}
        return self._fit(train, valid, time, categorical)

    def predict(self, X: Any) -> np.ndarray:
        """Return (n_rows,) scores in input order. Within a query, a higher score ranks first."""
        return self._scores(X)[:, 0]

    def score(self, X: Any, y: Any, *, group: Any, sample_weight: Any = None) -> float:
        """Return the mean NDCG@10 of the queries."""
        codes = as_series(group, "group").rank("dense").to_numpy()
        weight = None if sample_weight is None else np.asarray(sample_weight, np.float64)
        return ndcg(np.asarray(y, np.float64), self.predict(X), codes, 10, weight)


def _required(y: Any) -> Any:
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    return y
