"""Single Python values as a graph's inputs, without the cost of a frame.

Only a value with one possible reading is converted here. Any other raises `NeedsFullParse`, and is left to `conform`.
"""

import datetime
import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from growboost.models.encoder import SECONDS_A_DAY
from growboost.tables.core.missing import GAPS, TRUTHS
from growboost.tables.parsing.categories import LIKE_THOUSANDS
from growboost.tables.parsing.dates import ISO

PLAIN_NUMBERS = frozenset([float, int, bool, type(None), np.float64, np.float32, np.int64, np.int32, np.bool_])
_PLAIN_TEXT = re.compile(rf"(?!{LIKE_THOUSANDS.pattern}$)-?[0-9]+(?:\.[0-9]+)?")
_WORD = re.compile(r"(?i)(?!inf)[a-z][a-z ]*")
_KNOWN_WORDS = GAPS.union(TRUTHS)
_EPOCH = datetime.datetime(1970, 1, 1)
_MICROSECOND = datetime.timedelta(microseconds=1)


class NeedsFullParse(Exception):
    """A value that only `conform` may read."""


def is_stray_word(value: Any) -> bool:
    """Whether this is a word that no column but a category can hold."""
    return type(value) is str and bool(_WORD.fullmatch(value)) and value.strip().lower() not in _KNOWN_WORDS


def to_level(value: Any, levels: Callable[[Any], str]) -> str:
    if type(value) is str:
        value.encode()  # Half of a surrogate pair raises a ValueError.
        return levels(value)
    return levels(_plain(value))


def _plain(value: Any) -> Any:
    if type(value) in PLAIN_NUMBERS:
        return value
    if type(value) is str and value.lower() in GAPS:
        return None
    raise NeedsFullParse


def _number(value: Any) -> Any:
    return float(value) if type(value) is str and _PLAIN_TEXT.fullmatch(value) else _plain(value)


def _boolean(value: Any) -> Any:
    if type(value) is str and value.lower() in TRUTHS:
        return TRUTHS[value.lower()]
    value = _number(value)
    if value in (None, 0, 1) or math.isnan(value):
        return value
    raise NeedsFullParse


def _moment(value: Any) -> Any:
    if type(value) is str and ISO.fullmatch(value):
        value = datetime.datetime.fromisoformat(value)
    if type(value) is datetime.date:
        return (value - _EPOCH.date()).days * SECONDS_A_DAY
    if isinstance(value, datetime.datetime) and value == value:
        plain = datetime.datetime.combine(value.date(), value.time())  # pandas' own arithmetic is slow.
        return (plain - _EPOCH - (value.utcoffset() or datetime.timedelta())) // _MICROSECOND / 1e6
    return _seconds(value)


def _seconds(value: Any) -> Any:
    if isinstance(value, bool | np.bool_):
        raise NeedsFullParse
    return _plain(value)


CONVERTERS = {"number": _number, "boolean": _boolean, "date": _moment, "datetime": _moment, "time": _seconds}
