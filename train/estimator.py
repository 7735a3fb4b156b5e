"""scikit-learn's interface over the pipeline that the command line runs. Each mixin joins a `Settings` dataclass."""

import logging
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np
import polars as pl
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from growboost.metrics import ndcg
from growboost.metrics.classification import decide
from growboost.models import InputError, Model, Schema, Task
from growboost.tables import Table, as_table, conform
from growboost.tables.names import check_width
from growboost.train.labels import Roles
from growboost.train.pipeline import fit_model
from growboost.train.prepare import prepare
from growboost.train.processes import Processes
from growboost.train.reading import Source
from growboost.train.run import Listener, Run
from growboost.train.scoring import score
from growboost.train.settings import Settings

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


class _Estimator(BaseEstimator):
    """Fitted state: `model_`, `n_features_in_`, and `feature_names_in_` if the columns had names."""

    model_: Model
    _task: Task

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        tags.target_tags.required = True
        return tags

    def _fit(self, train: dict[str, Any], valid: dict[str, Any], time: str, categorical: Sequence[str]) -> Self:
        """`train` and `valid` hold X, y, weight and group; all but X may be None."""
        settings = cast(Settings, self)
        settings.check()
        if (valid["X"] is None) != (valid["y"] is None):
            raise InputError("X_val and y_val go together; pass both or neither.")
        table = as_table(_checked(train["X"]))
        self._columns = tuple(table.columns)
        self.n_features_in_ = len(self._columns)
        self.__dict__.pop("feature_names_in_", None)
        if _has_names(train["X"]):
            self.feature_names_in_ = np.array(self._columns, dtype=object)

        targets = self._targets(train["y"])
        names = [_unused(name, self._columns) for name in (*targets.columns, "weight", "group")]
        roles = Roles(
            targets=tuple(names[:-2]),
            task=self._task,
            weight=None if train["weight"] is None and valid["weight"] is None else names[-2],
            group=None if train["group"] is None else names[-1],
            time=time,
            categorical=tuple(categorical),
        )

        def open_valid(schema: Schema) -> Source:
            return _source(self._table(valid["X"]), self._targets(valid["y"]), valid, roles)

        source = _source(table, targets, train, roles)
        run = Run(settings.seed(), _LogListener(bool(getattr(self, "verbose", False))))
        prepared = prepare(source, None if valid["X"] is None else open_valid, roles, settings, run, Processes())
        self.model_ = fit_model(prepared, settings, run)
        return self

    def _targets(self, y: Any) -> pl.DataFrame:
        return _series(_required(y), "target").to_frame()

    def _table(self, X: Any) -> Table:
        """Columns are matched by name where both sides have names, and else by position."""
        X = _checked(X)
        if _has_names(X) and hasattr(self, "feature_names_in_"):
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
        schema = self.model_.schema
        frames = (conform(chunk, schema.columns) for chunk in self._table(X).chunks())
        empty = np.empty((0, self.model_.probe.scores.shape[1]))
        return np.concatenate([empty, *(score(self.model_, schema, frame) for frame in frames if len(frame))])


class _Supervised(_Estimator):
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
        tags.target_tags.multi_output = cast(Settings, self).is_general
        return tags

    def predict(self, X: Any) -> np.ndarray:
        """Return (n_rows,), or (n_rows, n_outputs) for several targets or quantiles."""
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def _targets(self, y: Any) -> pl.DataFrame:
        values = np.asarray(_required(y))
        if values.ndim != 2 or (values.shape[1] == 1 and not cast(Settings, self).is_general):
            return super()._targets(y)
        names = getattr(y, "columns", [f"target_{index + 1}" for index in range(values.shape[1])])
        return pl.DataFrame([_series(column, str(name)) for name, column in zip(names, values.T, strict=True)])


class Classifier(ClassifierMixin, _Supervised):
    _task = "multiclass"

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


class Ranker(_Estimator):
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
        codes = _series(group, "group").rank("dense").to_numpy()
        weight = None if sample_weight is None else np.asarray(sample_weight, np.float64)
        return ndcg(np.asarray(y, np.float64), self.predict(X), codes, 10, weight)


def _source(table: Table, targets: pl.DataFrame, given: dict[str, Any], roles: Roles) -> Source:
    if targets.width != len(roles.targets):
        raise InputError(f"y has {len(roles.targets)} column(s) and y_val has {targets.width}; make them alike.")
    columns = dict(zip(roles.targets, targets.iter_columns(), strict=True))
    if roles.weight:
        columns[roles.weight] = _series(np.ones(len(targets)) if given["weight"] is None else given["weight"], "")
    if roles.group:
        columns[roles.group] = _series(given["group"], "")
    for name, values in columns.items():
        if len(values) != len(targets):
            raise InputError(
                f"The {name} has {len(values):,} values and y has {len(targets):,}; give one for each row."
            )
    return Source(table, pl.DataFrame(columns))


def _series(values: Any, name: str) -> pl.Series:
    """One column of any kind as a Series with null for a gap, under its own name if it has one."""
    if isinstance(own := getattr(values, "name", None), str) and own:
        name = own
    if not isinstance(values, pl.Series):
        if hasattr(values, "isna") and np.any(values.isna()):  # pandas has several kinds of gap.
            values = values.astype(object).where(values.notna(), None)
        array = column_or_1d(np.asarray(values), warn=True) if np.ndim(np.asarray(values)) != 1 else np.asarray(values)
        if np.iscomplexobj(array):
            raise InputError("Complex data not supported; use real numbers.")
        if array.dtype == object:
            array = [None if item != item else item for item in array.tolist()]
        values = pl.Series(array, strict=False)
    if values.dtype in (pl.Categorical, pl.Enum):
        values = values.cast(pl.String)
    return (values.fill_nan(None) if values.dtype.is_float() else values).alias(name)


def _checked(X: Any) -> Any:
    """Frames, dicts and records pass as they are; anything else must make a two-dimensional array."""
    if issparse(X):
        check_width(X.shape[-1], "X")
        X = X.toarray()
    if hasattr(X, "columns") or _has_names(X):
        return X
    mixed = isinstance(X, list | tuple)  # NumPy would turn the numbers of mixed rows into text.
    return check_array(np.array(X, object) if mixed else X, dtype=None, ensure_all_finite=False, ensure_min_samples=0)


def _has_names(X: Any) -> bool:
    if isinstance(X, dict | pl.LazyFrame) or (isinstance(X, list) and X and isinstance(X[0], dict)):
        return not issparse(X)  # One sparse format is a dict.
    return hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns)


def _required(y: Any) -> Any:
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    return y


def _unused(name: str, taken: tuple[str, ...]) -> str:
    return _unused(f"{name}_", taken) if name in taken else name
