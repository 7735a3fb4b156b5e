"""Arrow's extension types as plain columns. pandas stores a period as a count from 1970, which alone says nothing."""

import json

import polars as pl

_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_MILLISECONDS = {"D": 86_400_000, "h": 3_600_000, "H": 3_600_000, "min": 60_000, "T": 60_000, "s": 1000, "S": 1000}


def without_extensions(frame: pl.DataFrame) -> pl.DataFrame:
    extended = [frame.to_series(index) for index, dtype in enumerate(frame.dtypes) if dtype.is_extension()]
    return frame.with_columns(_plain(values).alias(values.name) for values in extended) if extended else frame


def _plain(values: pl.Series) -> pl.Series | pl.Expr:
    """Return periods as a pandas frame's are read, and any other type as it is stored."""
    dtype, count = values.dtype, values.ext.storage()
    assert isinstance(dtype, pl.datatypes.BaseExtension)
    if dtype.ext_name() != "pandas.period":
        return count
    unit, _, anchor = json.loads(dtype.ext_metadata() or "")["freq"].lstrip("0123456789").partition("-")
    if unit in _MILLISECONDS:
        return (count * _MILLISECONDS[unit]).cast(pl.Datetime("ms"))
    if unit == "W":
        end = 7 * count - 4 + _WEEKDAYS.index(anchor)
        return pl.format("{}/{}", (end - 6).cast(pl.Date), end.cast(pl.Date))
    if unit == "M":
        return pl.date(pl.lit(1970 + count // 12), pl.lit(count % 12 + 1), 1)
    if unit == "Q":
        return pl.format("{}Q{}", 1970 + count // 4, count % 4 + 1)
    return 1970 + count if unit in ("Y", "A") else values
