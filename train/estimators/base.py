"""What every estimator does: fit by the pipeline that the command line runs, score, explain, and pickle."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from growboost.metrics.shapley.reasons import explain
from growboost.models import InputError, Schema, Task
from growboost.tables import Table, as_table, to_inputs
from growboost.train.core.run import Run
from growboost.train.core.settings import Range, Settings, option
from growboost.train.data.prepare import Prepared, prepare
from growboost.train.data.sources.reading import Source
from growboost.train.ensemble.scoring import score
from growboost.train.estimators.arguments import (
    Labelled,
    as_features,
    as_series,
    checked_features,
    checked_table,
    directions,
    has_names,
    is_positional,
    labelled_source,
    name_roles,
    required,
    without_unnamed,
)
from growboost.train.estimators.class_weights import class_factors, reweighted
from growboost.train.estimators.importances import importance_rows, score_shifts
from growboost.train.estimators.listener import LogListener
from growboost.train.estimators.pickling import packed, unpacked
from growboost.train.pipeline.fit import Trained, fit_model
from growboost.train.runtime.processes import Processes


@dataclass(kw_only=True, eq=False, repr=False)
class Estimator(BaseEstimator):
    """What all estimators share. Its fields are the parameters that belong to no kind of model."""

    _settings_class: ClassVar[type[Settings]]
    _task: ClassVar[Task]
    _attributes: ClassVar[dict[str, str]] = {
        "model_ : growboost.models.Model": "What `export_onnx` and `save_model` write.",
        "n_features_in_ : int": "The number of columns of X.",
        "feature_names_in_ : ndarray of shape (n_features_in_,)": "The names of those columns, if all were strings.",
        "feature_importances_ : ndarray of shape (n_features_in_,)": (
            "How far the scores move when each column is shuffled among some training rows, as shares of the sum."
        ),
    }

    verbose: int = option(0, "Above 0, notes and progress go to stderr.", Range(0, whole=True), bool)
    monotonic_cst: dict[str, int] | Sequence[int] | None = option(
        None,
        "By name or for every column: 1 if the prediction, or the positive class's probability, may only rise with it, "
        "-1 if it may only fall, 0 if it is free.",
        *(dict, list, tuple, np.ndarray),
    )

    def set_params(self, **parameters: Any) -> Self:
        """Set these parameters. A name such as `rgf__l2` is a parameter of this estimator, not of an inner one."""
        known = self.get_params()
        super().set_params(**{name: value for name, value in parameters.items() if name not in known})
        self.__dict__.update(parameters)
        return self

    def explain(self, X: Any, k: int = 3, *, adverse: bool = False) -> pl.DataFrame:
        """Return each row's `k` most influential columns, whose contributions lead from a baseline to its score.

        These are Shapley values, as `Predictor.explain` gives them. `adverse` lists only the columns that push a row
        towards the positive class.
        """
        check_is_fitted(self, "model_")
        schema = self.model_.schema

        def scores(numeric: np.ndarray, categorical: np.ndarray) -> np.ndarray:
            return self._score_features(as_features(schema, numeric, categorical))

        return explain(schema, scores, *to_inputs(self._table(X), schema), k, adverse=adverse)

    @cached_property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share, (n_features_in_,). It is measured on first use, so that `fit` does not pay for it."""
        check_is_fitted(self, "model_")
        by_name = self._importances()
        importances = np.array([by_name.get(name, 0.0) for name in self._columns])
        return importances / (importances.sum() or 1.0)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        if state.pop("_sample", None) is not None:  # No training row is pickled, only what the rows were kept for.
            state["feature_importances_"] = self.feature_importances_
        return packed(state)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(unpacked(state))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        tags.target_tags.required = True
        return tags

    def _settings(self) -> Settings:
        kind = self._settings_class
        return kind(**{field.name: getattr(self, field.name) for field in fields(kind)})

    def _fit(
        self, train: Labelled, valid: Labelled, time: str, categorical: Sequence[str], text: Sequence[str], **given: Any
    ) -> Self:
        """`given` holds any further fields of `Roles`."""
        settings, class_weight = self._settings(), getattr(self, "class_weight", None)
        settings.check()
        deadline = settings.deadline()
        if (valid.X is None) != (valid.y is None):
            raise InputError("X_val and y_val go together; pass both or neither.")
        table = self._start_afresh(train.X)
        if isinstance(train.entity, str):
            train = replace(train, entity=table.read().frame.get_column(table.find(train.entity)))

        targets = self._targets(train.y)
        weighted = any(given is not None for given in (train.weight, valid.weight, class_weight))
        declared, text = ((names,) if isinstance(names, str) else tuple(names) for names in (categorical, text))
        if not all(isinstance(name, str) for name in (time, *declared, *text)):
            raise InputError("time, categorical and text take columns by name; an array's are 'column_1' and so on.")
        positive = np.asarray(getattr(self, "pos_label", None)).tolist()  # NumPy's scalars become Python's.
        roles = name_roles(table, targets, train, weighted)
        roles = replace(roles, task=self._task, time=time, categorical=declared, text=text, positive=positive, **given)
        roles = replace(roles, monotone=directions(self.monotonic_cst, self._columns))
        source = labelled_source(table, targets, train, roles)
        factors = {} if class_weight is None else class_factors(class_weight, source, roles)

        def open_valid(schema: Schema) -> Source:
            other = labelled_source(self._table(valid.X), self._targets(valid.y), valid, replace(roles, entity=None))
            return reweighted(other, roles, factors)

        source, listener = reweighted(source, roles, factors), LogListener(bool(self.verbose))
        run = Run(settings.seed(), listener, deadline=deadline)
        prepared = prepare(source, None if valid.X is None else open_valid, roles, settings, run, Processes())
        for message in listener.dropped:
            warnings.warn(message, stacklevel=3)
        trained = fit_model(prepared, settings, run)
        model = trained.model
        self._keep(trained, prepared)
        self.model_ = replace(model, schema=without_unnamed(model.schema, train))
        self._sample = importance_rows(prepared.problem.sample.features)
        return self

    def _keep(self, trained: Trained, prepared: Prepared) -> None:
        """Keep whatever else this kind of estimator tells of its fit."""

    def _start_afresh(self, X: Any) -> Table:
        """Forget the last fit, whose model must not seem this one's if it fails, and learn the columns of `X`."""
        table = as_table(checked_table(X))
        for name in [name for name in vars(self) if name.endswith("_") or name == "_sample"]:
            delattr(self, name)
        self._columns = tuple(table.columns)
        self.n_features_in_ = len(self._columns)
        if has_names(X):
            self.feature_names_in_ = np.array(self._columns, dtype=object)
        return table

    def _targets(self, y: Any) -> pl.DataFrame:
        return as_series(required(y), "target").to_frame()

    def _table(self, X: Any) -> Table:
        """Columns are matched by name where both sides have names, of whatever type, and else by position."""
        X = checked_table(X)
        if not isinstance(X, np.ndarray):
            table = as_table(X)
            if not is_positional(self._columns, table.columns, has_names(X)):
                return table
            X = table.read().keep(table.columns)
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
        frames = (checked_features(chunk, self.model_.schema) for chunk in self._table(X).chunks())
        empty = np.empty((0, self.model_.probe.scores.shape[1]))
        return np.concatenate([empty, *(self._score_features(frame) for frame in frames if len(frame))])

    def _score_features(self, features: pl.DataFrame) -> np.ndarray:
        return score(self.model_, self.model_.schema, features, self._settings().forest_jobs())

    def _importances(self) -> dict[str, float]:
        """A pickle of the first release kept no importances and no rows, so the made-up probe rows serve there."""
        schema, probe = self.model_.schema, self.model_.probe
        rows = vars(self).get("_sample")
        if rows is None:
            rows = as_features(schema, probe.numeric, np.array(probe.categorical, object))
        return score_shifts(self.model_, self._score_features, rows)
