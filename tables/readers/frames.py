"""Data that is already in memory: polars, pandas, NumPy and plain Python. Neither pandas nor pyarrow is imported."""

import datetime
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from growboost.models import InputError
from growboost.tables.core.names import check_names, check_width, numbered_names
from growboost.tables.core.table import Chunk, Table
from growboost.tables.parsing.categories import LIKE_THOUSANDS, is_gap, spell
from growboost.tables.readers.extensions import without_extensions

NAME = "the data"
COLLECTIONS = (list, tuple, dict, set, np.ndarray)
_ZONE_NAME = re.compile(r"UTC|\w+(/[\w+-]+)+")
_DTYPES: dict[type, type[pl.DataType]] = {
    str: pl.String,
    float: pl.Float64,
    int: pl.Int64,
    bool: pl.Boolean,
    datetime.timedelta: pl.Duration,
}


class FrameTable(Table):
    def __init__(self, frame: pl.DataFrame, name: str = NAME, *arguments: Any) -> None:
        super().__init__(name, frame.columns, *arguments)
        self.frame = frame

    def chunks(self) -> Iterator[Chunk]:
        return self._cut(self.frame, 0, self.frame.height)

    def read(self) -> Chunk:
        return Chunk(self, self.frame)


def as_table(data: Any, *, names: Sequence[str] | None = None) -> Table:
    """Wrap a polars or pandas frame, an array, a dict of columns, a dict that is one row, or a list of rows.

    `names` name the columns of an array or a list of lists, in place of `column_1`, `column_2` and so on.
    """
    return data if isinstance(data, Table) else FrameTable(_to_frame(data, names))


def _to_frame(data: Any, names: Sequence[str] | None = None) -> pl.DataFrame:
    if isinstance(data, pl.DataFrame):
        return without_extensions(data)
    if isinstance(data, pl.LazyFrame):
        return without_extensions(data.collect())
    if is_pandas(data):
        return _from_columns([(str(name), values) for name, values in data.items()], len(data))
    if is_arrow(data):
        return without_extensions(pl.DataFrame(data))
    if isinstance(data, Mapping):
        return _from_columns(list(data.items())) if has_columns(data) else from_records([data])
    if is_records(data):
        return from_records(data)
    array = as_matrix(data)
    check_width(array.shape[1], NAME)
    names = numbered_names(array.shape[1]) if names is None else names
    if len(names) != array.shape[1]:
        raise InputError(f"The data has {array.shape[1]} columns where {len(names)} are expected; check its shape.")
    return _from_columns(list(zip(names, array.T, strict=True)), len(array))


def is_pandas(data: Any) -> bool:
    return isinstance(data, getattr(sys.modules.get("pandas"), "DataFrame", ()))


def is_arrow(data: Any) -> bool:
    """Whether this is another library's table of named columns, such as pyarrow's or DuckDB's."""
    return hasattr(data, "__arrow_c_stream__") and hasattr(data, "columns")


def is_records(data: Any) -> bool:
    return isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data)


def has_columns(data: Mapping[Any, Any]) -> bool:
    """Whether a dict holds a column under each name, and not one row."""
    return bool(data) and all(
        hasattr(values, "__len__") and not isinstance(values, str | bytes | Mapping) for values in data.values()
    )


def as_matrix(data: Any) -> np.ndarray:
    if hasattr(data, "toarray"):
        data = data.toarray()
    array = np.asarray(data, dtype=object if isinstance(data, list | tuple) else None)
    if array.ndim != 2:
        raise InputError(
            f"The data, a {type(data).__name__} of shape {array.shape}, is not a table; pass a frame, "
            "an array of rows and columns, a dict, or a list of dicts."
        )
    return array


def from_records(records: Sequence[Mapping[Any, Any]], keys: Sequence[Any] | None = None) -> pl.DataFrame:
    """A key that a record lacks is a gap."""
    keys = list({key: None for record in records for key in record}) if keys is None else keys
    check_width(len(keys), NAME)
    return _from_columns([(key, [record.get(key) for record in records]) for key in keys], len(records))


def _from_columns(columns: list[tuple[Any, Any]], height: int | None = None) -> pl.DataFrame:
    check_names([str(name) for name, _ in columns], NAME)
    height = len(columns[0][1]) if height is None else height
    for name, values in columns:
        if len(values) != height:
            raise InputError(f"Column {name!r} has {len(values)} values where the first has {height}; make them equal.")
    return pl.DataFrame({str(name): to_series(values) for name, values in columns}, height=height)


def to_series(values: Any) -> pl.Series:
    """Convert one column of any library, or a list of any values."""
    if isinstance(values, pl.Series):
        return _from_objects(values.to_list()) if values.dtype == pl.Object else values
    if isinstance(values, np.ndarray) and values.ndim == 1:
        return _from_numpy(values)
    if hasattr(values, "factorize"):
        return _from_pandas(values)
    return _from_objects(list(values))


def _from_numpy(values: np.ndarray) -> pl.Series:
    kind = values.dtype.kind
    if kind in "Mm":
        return pl.Series(values.astype(f"{kind}8[us]"))
    if kind == "f" and values.dtype != np.float32:
        return pl.Series(values.astype(np.float64, copy=False))
    if kind in "fiub":
        return pl.Series(values.astype(values.dtype.newbyteorder("="), copy=False))
    if kind == "c":
        raise InputError("Complex data not supported; pass the real and imaginary parts as two columns.")
    return _from_objects(values.tolist())


def _from_pandas(column: Any) -> pl.Series:
    dtype = column.dtype
    if isinstance(dtype, np.dtype):
        return _from_numpy(column.to_numpy())
    if dtype.name == "category":
        texts = [spell(level) for level in dtype.categories.tolist()]
        return _take(pl.Series(texts, dtype=pl.Enum(list(dict.fromkeys(texts)))), column.array.codes)
    if getattr(dtype, "storage", None) == "pyarrow":
        return pl.Series(column.array.__arrow_array__())
    if zone := getattr(dtype, "tz", None):
        if not _ZONE_NAME.fullmatch(str(zone)):
            return _from_objects(column.astype(str).tolist())  # polars has no type for a bare offset such as +05:30.
        utc = _from_numpy(column.to_numpy("datetime64[us]")).dt.replace_time_zone("UTC")
        return utc.dt.convert_time_zone(str(zone))
    if dtype.kind == "f":
        return pl.Series(column.to_numpy(np.float64, na_value=np.nan))
    codes, distinct = column.array.factorize()
    return _take(_from_objects(distinct.tolist()), codes)


def _take(distinct: pl.Series, codes: np.ndarray) -> pl.Series:
    """Return the value for each code; pandas marks a gap with -1."""
    return distinct.extend_constant(None, 1).gather(codes.astype(np.int64))


def _from_objects(values: list[Any]) -> pl.Series:
    """Values of one kind keep their type. A mixture becomes text, which each column reads in its own way."""
    types = set(map(type, values)) - {type(None)}
    if types not in ({str}, {float}, {int}, {bool}):
        values = [None if is_gap(value) else _plain(value) for value in values]
        types = set(map(type, values)) - {type(None)}
    if any(issubclass(kind, COLLECTIONS) for kind in types):
        return _from_collections(values)
    try:
        if types == {int, float}:
            return pl.Series(values, dtype=pl.Float64)
        if len(types) == 1 and (dtype := _DTYPES.get(*types)):
            return pl.Series(values, dtype=dtype)
        if not types:
            return pl.Series(values, dtype=pl.Null)
    except (OverflowError, TypeError, UnicodeError):
        pass  # A whole number beyond 64 bits, or half of a surrogate pair.
    return pl.Series([None if value is None else _as_text(value) for value in values], dtype=pl.String)


def _from_collections(values: list[Any]) -> pl.Series:
    """Lists of strings stay so. In any other column, each collection becomes a record that no model reads."""
    lists = [None if value is None else _string_items(value) for value in values]
    if lists.count(None) == sum(value is None for value in values):
        return pl.Series(lists, dtype=pl.List(pl.String))
    return pl.Series([{"value": 0} if isinstance(value, COLLECTIONS) else None for value in values])


def _string_items(value: Any) -> list[str] | None:
    if not isinstance(value, COLLECTIONS) or isinstance(value, dict) or getattr(value, "ndim", 1) != 1:
        return None
    items = [item for item in value if not is_gap(item)]
    return list(map(_as_text, items)) if all(isinstance(item, str) for item in items) else None


def _as_text(value: Any) -> str:
    """The number 1.234 becomes 1.2340, whose point cannot be taken to mark thousands."""
    text = spell(value).encode(errors="replace").decode()
    return text + "0" if not isinstance(value, str) and LIKE_THOUSANDS.fullmatch(text) else text


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value
