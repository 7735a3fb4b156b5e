"""What a caller passes to an estimator, as the tables and label columns that the pipeline reads."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import issparse
from sklearn.utils import check_array
from sklearn.utils.validation import column_or_1d

from growboost.models import InputError, Schema
from growboost.tables import Chunk, Table, check_exposure, conform
from growboost.tables.core.names import check_width, numbered_names
from growboost.tables.readers.frames import to_series
from growboost.train.data.sources.reading import Source
from growboost.train.data.targets.labels import Roles


@dataclass(frozen=True, eq=False)
class Labelled:
    """Training or validation rows, as the caller gave them. `group` holds queries, and `entity` is `groups`."""

    X: Any
    y: Any
    weight: Any = None
    group: Any = None
    entity: Any = None


def name_roles(table: Table, targets: pl.DataFrame, given: Labelled, weighted: bool) -> Roles:
    """Give each label column a name of its own.

    A target, group or entity that is also a column of `table` keeps that name, which takes it out of the features as
    on the command line. If only the name is shared, as by a shifted target, the column stays a feature.
    """
    names: list[str] = []

    def name(values: pl.Series) -> str:
        names.append(_unused(values.name, names if _holds(table, values) else {*names, *table.columns}))
        return names[-1]

    return Roles(
        targets=tuple(map(name, targets.iter_columns())),
        group=None if given.group is None else name(as_series(given.group, "group")),
        entity=None if given.entity is None else name(as_series(given.entity, "groups")),
        weight=_unused(own_name(given.weight) or "weight", {*names, *table.columns}) if weighted else None,
    )


def labelled_source(table: Table, targets: pl.DataFrame, given: Labelled, roles: Roles) -> Source:
    if targets.width != len(roles.targets):
        raise InputError(f"y has {len(roles.targets)} column(s) and y_val has {targets.width}; make them alike.")
    columns = dict(zip(roles.targets, targets.iter_columns(), strict=True))
    for noun, name, own in (
        ("weights", roles.weight, np.ones(len(targets)) if given.weight is None else given.weight),
        ("query ids", roles.group, given.group),
        ("groups", roles.entity, given.entity),
    ):
        if name is not None:
            values = columns[name] = as_series(own, name)
            if len(values) != len(targets):
                raise InputError(
                    f"There are {len(values):,} {noun} and y has {len(targets):,} values; give one for each row."
                )
    return Source(table, pl.DataFrame(columns))


def without_unnamed(schema: Schema, given: Labelled) -> Schema:
    """Forget weights and entities that no column of that name holds, so that `evaluate` seeks none."""
    unnamed: dict[str, Any] = {
        role: None for role in ("weight", "entity") if getattr(schema, role) != own_name(getattr(given, role))
    }
    return replace(schema, **unnamed)


def required(y: Any) -> Any:
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    return y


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


def is_positional(fitted: Sequence[str], given: Sequence[str], is_named: bool) -> bool:
    """Whether the columns of a frame are to be matched by position, because it or the training table had no names."""
    if set(fitted) <= set(given):
        return False
    return _is_counted(given) or (_is_counted(fitted) and is_named) or list(fitted) == numbered_names(len(fitted))


def directions(monotonic_cst: Any, columns: Sequence[str]) -> tuple[tuple[str, int], ...]:
    """Return the constrained columns with their directions, from a dict by name or a list with one for each column."""
    if monotonic_cst is None:
        return ()
    if not isinstance(monotonic_cst, dict):
        if np.shape(monotonic_cst) != (len(columns),):
            raise InputError(
                f"monotonic_cst has shape {np.shape(monotonic_cst)}, and X has {len(columns)} columns; "
                "give a value for each column, or a dict by name."
            )
        monotonic_cst = dict(zip(columns, np.asarray(monotonic_cst).tolist(), strict=True))
    for name, direction in monotonic_cst.items():
        if direction not in (-1, 0, 1):
            raise InputError(f"monotonic_cst must be -1, 0 or 1 for column {name!r}, not {direction!r}.")
    return tuple((str(name), int(direction)) for name, direction in monotonic_cst.items() if direction)


def checked_features(chunk: Chunk, schema: Schema) -> pl.DataFrame:
    """Return a chunk's conformed features, provided that each row has the exposure that the model may need."""
    features = conform(chunk, schema.columns)
    if schema.exposure is not None:
        check_exposure(features[schema.exposure].to_numpy(), schema.exposure, chunk.table.name, chunk.first_row)
    return features


def as_features(schema: Schema, numeric: np.ndarray, categorical: np.ndarray) -> pl.DataFrame:
    """The graph's two inputs, (n_rows, n_numeric) and (n_rows, n_categorical), as conformed features."""
    values = [*numeric.T, *categorical.T.tolist()]
    return pl.DataFrame({column.name: own for column, own in zip(schema.columns, values, strict=True)})


def _is_counted(names: Sequence[str]) -> bool:
    """Whether these are the labels that pandas gives to columns with no names."""
    return all(name == str(place) for place, name in enumerate(names))


def _holds(table: Table, values: pl.Series) -> bool:
    if values.name not in table.columns:
        return False
    column = as_series(table.read().frame.get_column(values.name), values.name)
    return column.dtype == values.dtype and column.equals(values)


def _unused(name: str, taken: Collection[str]) -> str:
    """The suffix is a number, since names match whatever their underscores, and this must not match a feature."""
    return name if name not in taken else next(f"{name}_{n}" for n in count(2) if f"{name}_{n}" not in taken)
