"""What a caller passes to an estimator, as the tables and label columns that the pipeline reads."""

from collections.abc import Collection
from itertools import count
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import issparse
from sklearn.utils import check_array
from sklearn.utils.validation import column_or_1d

from growboost.models import InputError
from growboost.tables import Table
from growboost.tables.core.names import check_width
from growboost.tables.readers.frames import to_series
from growboost.train.data.labels import Roles
from growboost.train.data.reading import Source


def name_roles(table: Table, targets: pl.DataFrame, group: Any, weight: Any, weighted: bool) -> Roles:
    """Give each label column a name of its own.

    A target or group that is also a column of `table` keeps that name, which takes it out of the features as on the
    command line. If only the name is shared, as by a shifted target, the column stays a feature.
    """
    names: list[str] = []
    for values in [*targets.iter_columns(), *([] if group is None else [as_series(group, "group")])]:
        names.append(_unused(values.name, names if _holds(table, values) else {*names, *table.columns}))
    return Roles(
        targets=tuple(names[: targets.width]),
        group=None if group is None else names[-1],
        weight=_unused(own_name(weight) or "weight", {*names, *table.columns}) if weighted else None,
    )


def labelled_source(table: Table, targets: pl.DataFrame, group: Any, weight: Any, roles: Roles) -> Source:
    if targets.width != len(roles.targets):
        raise InputError(f"y has {len(roles.targets)} column(s) and y_val has {targets.width}; make them alike.")
    columns = dict(zip(roles.targets, targets.iter_columns(), strict=True))
    for role, name, given in (("weights", roles.weight, weight), ("groups", roles.group, group)):
        if name is not None:
            values = columns[name] = as_series(np.ones(len(targets)) if given is None else given, name)
            if len(values) != len(targets):
                raise InputError(
                    f"There are {len(values):,} {role} and y has {len(targets):,} values; give one for each row."
                )
    return Source(table, pl.DataFrame(columns))


def as_series(values: Any, name: str) -> pl.Series:
    """One column of any kind as a Series with null for a gap, under its own name if it has one."""
    name = own_name(values) or name
    if not isinstance(values, pl.Series):
        if hasattr(values, "isna") and np.any(values.isna()):  # NumPy would turn whole numbers beside a gap to floats.
            values = values.astype(object)
        array = np.asarray(values)
        values = to_series(array if array.ndim == 1 else column_or_1d(array, warn=True))
    if values.dtype in (pl.Categorical, pl.Enum):
        values = values.cast(pl.String)
    return (values.fill_nan(None) if values.dtype.is_float() else values).alias(name)


def own_name(values: Any) -> str:
    name = getattr(values, "name", "")
    return name if isinstance(name, str) else ""


def checked_table(X: Any) -> Any:
    """Frames, dicts and records pass as they are; anything else must make a two-dimensional array."""
    if issparse(X):
        check_width(X.shape[-1], "X")
        X = X.toarray()
    if hasattr(X, "columns") or has_names(X):
        return X
    mixed = isinstance(X, list | tuple)  # NumPy would turn the numbers of mixed rows into text.
    return check_array(np.array(X, object) if mixed else X, dtype=None, ensure_all_finite=False, ensure_min_samples=0)


def has_names(X: Any) -> bool:
    if isinstance(X, dict | pl.LazyFrame) or (isinstance(X, list) and X and isinstance(X[0], dict)):
        return not issparse(X)  # One sparse format is a dict.
    return hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns)


def _holds(table: Table, values: pl.Series) -> bool:
    if values.name not in table.columns:
        return False
    column = as_series(table.read().frame.get_column(values.name), values.name)
    return column.dtype == values.dtype and column.equals(values)


def _unused(name: str, taken: Collection[str]) -> str:
    """The suffix is a number, since names match whatever their underscores, and this must not match a feature."""
    return name if name not in taken else next(f"{name}_{n}" for n in count(2) if f"{name}_{n}" not in taken)
