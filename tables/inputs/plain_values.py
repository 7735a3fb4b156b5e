"""Single Python values as a graph's inputs, without the cost of a frame.

Only a value with one possible reading is converted here. Any other raises `NeedsFullParse`, and is left to `conform`.
"""

import datetime
import functools
import math
import re
import zoneinfo
from collections.abc import Callable
from typing import Any

import numpy as np

from growboost.models import Column
from growboost.models.encoder import SECONDS_A_DAY
from growboost.models.text import ITEM_SEPARATOR, MAX_CHARACTERS, PADDING
from growboost.tables.core.missing import GAPS, TRUTHS
from growboost.tables.parsing.categories import LIKE_THOUSANDS, is_gap, levels_of, spell
from growboost.tables.parsing.dates import EIGHT_DIGITS, ISO, are_seconds
from growboost.tables.parsing.texts import PRINTED_LIST
from growboost.tables.parsing.zones import is_known_clock

_NUMPY_NUMBERS = (np.dtype(code).type for code in "?fd" + np.typecodes["AllInteger"])
PLAIN_NUMBERS = frozenset([float, int, bool, type(None), *_NUMPY_NUMBERS])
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


def speller(column: Column) -> Callable[[Any], str]:
    """Return the function that reads one value of a category, a text or a list."""
    return functools.partial(_text, column) if column.has_words else functools.partial(_level, levels_of(column))


def _text(column: Column, value: Any) -> str:
    if type(value) is list and column.type == "list" and all(type(item) is str for item in value):
        value = ITEM_SEPARATOR.join(value)
    if type(value) is not str:
        return spell(_plain(value))
    if len(value) > MAX_CHARACTERS or (column.type == "list" and PRINTED_LIST.match(value)):
        raise NeedsFullParse
    value.encode()  # Half of a surrogate pair raises a ValueError.
    text = value.strip(PADDING)
    return "" if any(text.lower() == word.lower() for word in column.gaps) else text


def _level(levels: Callable[[Any], str], value: Any) -> str:
    if type(value) is str:
        value.encode()  # Half of a surrogate pair raises a ValueError.
        return levels(value)
    return levels(_plain(value))


def _plain(value: Any) -> Any:
    if type(value) in PLAIN_NUMBERS:
        return value
    if value.lower() in GAPS if type(value) is str else is_gap(value):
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


def _moment(column: Column, value: Any) -> Any:
    if type(value) is str and ISO.fullmatch(value) and value not in column.gaps:
        value = datetime.datetime.fromisoformat(value)
    if type(value) is datetime.date:
        return (value - _EPOCH.date()).days * SECONDS_A_DAY
    if not isinstance(value, datetime.datetime) or value != value:
        return _seconds(column, value)
    plain = datetime.datetime.combine(value.date(), value.time())  # pandas' own arithmetic is slow.
    offset = value.utcoffset()
    seconds = (plain - _EPOCH - (offset or datetime.timedelta())) // _MICROSECOND / 1e6
    if offset is None or not column.is_local:
        return seconds
    if column.zone:
        offset = value.astimezone(zoneinfo.ZoneInfo(column.zone)).utcoffset() or datetime.timedelta()
    elif not is_known_clock(offset.total_seconds(), column):
        raise NeedsFullParse
    return seconds + offset.total_seconds()


def _seconds(column: Column, value: Any) -> Any:
    value = _plain(value)
    if is_gap(value):
        return None
    is_doubtful = column.is_local or column.gaps or (column.type != "time" and abs(value) < EIGHT_DIGITS)
    if is_doubtful or isinstance(value, bool | np.bool_) or not are_seconds(value, column):
        raise NeedsFullParse
    return value


def converter(column: Column) -> Callable[[Any], Any]:
    """Return the function that reads one value of a numeric column. It leaves the numbers that stand for a gap."""
    if column.type in ("number", "boolean"):
        return _number if column.type == "number" else _boolean
    return functools.partial(_seconds if column.type == "time" else _moment, column)
