"""How a value is spelled as a category, so that 2, 2.0 and "2" are one, while 01234 and 1234 are two."""

import datetime
import functools
import re
import unicodedata
from collections.abc import Collection, Iterable
from decimal import Decimal
from operator import itemgetter
from typing import Any

import numpy as np
import polars as pl

from growboost.models import Column
from growboost.tables.core.cache import once_each
from growboost.tables.core.missing import GAPS, TRUTHS, are_truths, fill_gaps

LIKE_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_WHOLE = re.compile(r"(-?[0-9]+)\.0+")


def spell(value: Any) -> str:
    """Return any value as text, with the empty string for a gap."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, np.generic) and not isinstance(value, np.datetime64):
        value = value.item()
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if is_gap(value):
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float | Decimal) and -1e19 < value < 1e19 and value == int(value):
        return str(int(value))
    if isinstance(value, datetime.datetime):
        return value.isoformat().removesuffix("T00:00:00")
    return str(value)


def is_gap(value: Any) -> bool:
    if isinstance(value, float | Decimal | np.floating | np.datetime64):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def identity(text: str) -> str:
    """Return what all spellings of one category have in common."""
    text = unicodedata.normalize("NFC", _trim(text)).replace("\N{NO-BREAK SPACE}", " ")
    if text[-1:] == "0" and (whole := _WHOLE.fullmatch(text)):
        return whole[1]
    text = _shortened(text)
    return text.lower() if 1 < len(text) < 6 and text.lower() in TRUTHS else text


def _shortened(text: str) -> str:
    """Return 0.30000001192092896, which is how a double spells a float32, as 0.3."""
    if 14 < len(text) < 30 and "." in text and _NUMBER.fullmatch(text) and float(np.float32(text)) == float(text):
        return np.format_float_positional(np.float32(text), trim="-")
    return text


def can_be_loose(levels: Collection[str]) -> bool:
    """Whether no two levels differ only in letter case or leading zeros, so that neither seems to mean anything."""
    return len(set(map(_folded, levels))) == len(levels)


def _folded(text: str) -> str:
    return text.lstrip("0") or "0" if text.isdecimal() else text.casefold()


def _trim(text: str) -> str:
    return text.rstrip("\0").strip()  # Fixed-width exports pad with NUL.


def are_codes(texts: Iterable[str]) -> bool:
    """Whether these are all numbers or all truth values, gaps aside, so that NA among them is not Namibia."""
    filled = []
    for text in texts:
        if _NUMBER.fullmatch(text) or text.lower() in TRUTHS:
            filled.append(text)
        elif text.lower() not in GAPS:
            return False
    return bool(filled) and (all(map(_NUMBER.fullmatch, filled)) or are_truths(filled))


def count_levels(counts: Iterable[tuple[Any, int]], own_gaps: Iterable[str] = ()) -> dict[str, int]:
    """Merge counted values into categories, commonest first, each under its commonest spelling. Gaps are dropped."""
    spelled = _commonest_first((_shortened(_trim(spell(value))), count) for value, count in counts)
    gaps = {"", *(word.lower() for word in own_gaps)}
    if are_codes(text for text, _ in spelled if text.lower() not in gaps):
        gaps |= GAPS
    spellings: dict[str, str] = {}
    totals: dict[str, int] = {}
    for text, count in spelled:
        if text.lower() not in gaps and not (text[-1] == "0" and identity(text) in gaps):
            level = spellings.setdefault(identity(text), text)
            totals[level] = totals.get(level, 0) + count
    return dict(_commonest_first(totals.items()))


def _commonest_first(counts: Iterable[tuple[str, int]]) -> list[tuple[str, int]]:
    """Ties go by their text. Two stable sorts are quicker than one that compares pairs."""
    return sorted(sorted(counts, key=itemgetter(0)), key=itemgetter(1), reverse=True)


class Levels:
    """Known categories, and the other spellings that lead to them. `gaps` and `loose` are as in a `Column`."""

    def __init__(self, levels: Iterable[str], gaps: Iterable[str] = (), loose: bool = False) -> None:
        self.exact = dict.fromkeys([*levels, ""])
        self._gaps, self._loose = tuple(gaps), loose

    def __call__(self, value: Any, own_gaps: Iterable[str] = ()) -> str:
        """Return the level that `value` spells, the empty string for a gap, or else the value as text."""
        text = spell(value)
        if text in self.exact:
            return text
        text = _trim(text)
        common = identity(text)
        if not text or any(word.lower() in (text.lower(), common) for word in (*self._gaps, *own_gaps)):
            return ""
        if (level := self._by_identity.get(common, self._by_word.get(text.lower()))) is not None:
            return level
        return self._by_fold.get(common.casefold(), text)

    @functools.cached_property
    def _by_identity(self) -> dict[str, str]:
        # 2.50 stays apart from 2.5 where both are known, as version numbers must, and otherwise answers to it.
        shortened = {level.rstrip("0"): level for level in self.exact if "." in level and _NUMBER.fullmatch(level)}
        padded = {level + "0": level for level in self.exact if LIKE_THOUSANDS.fullmatch(level)}
        return shortened | padded | {identity(level): level for level in self.exact}

    @functools.cached_property
    def _by_fold(self) -> dict[str, str]:
        return {_folded(identity(level)): level for level in self.exact} if self._loose else {}

    @functools.cached_property
    def _by_word(self) -> dict[str, str]:
        words = dict.fromkeys(GAPS, "") if are_codes(self.exact) else {}
        if are_truths(self.exact):
            levels = {TRUTHS[level.lower()]: level for level in self.exact if level.lower() in TRUTHS}
            spellings = TRUTHS | {"1": 1.0, "0": 0.0}
            words |= {word: levels[truth] for word, truth in spellings.items() if truth in levels}
        return words

    @functools.cached_property
    def _known(self) -> pl.Enum:
        return pl.Enum(list(self.exact))

    @functools.cached_property
    def _texts(self) -> pl.Series:
        return pl.Series(list(self.exact)).implode()

    def encode(self, values: pl.Series, own_gaps: Iterable[str] = ()) -> tuple[list[str], pl.Series]:
        """Return texts, and each value's index among them. Each distinct value is spelled once."""
        if isinstance(values.dtype, pl.Enum):
            texts = [self(text, own_gaps) for text in values.dtype.categories]
            return [*texts, ""], values.to_physical().cast(pl.UInt32).fill_null(len(texts))
        texts, codes = [], pl.repeat(None, len(values), dtype=pl.UInt32, eager=True)
        if values.dtype in (pl.String, pl.Categorical) and len(values) >= len(self.exact):
            texts = list(self.exact)
            codes = values.cast(self._known, strict=False).to_physical().cast(pl.UInt32)
        if codes.null_count() > values.null_count():
            rest = (codes.is_null() & values.is_not_null()).arg_true()
            others = values.gather(rest)
            others = others.cast(pl.String) if others.dtype == pl.Categorical else others
            distinct = others.unique()
            numbers = pl.int_range(len(texts), len(texts) + len(distinct), dtype=pl.UInt32, eager=True)
            codes = codes.scatter(rest, others.replace_strict(distinct, numbers))
            texts += [self(value, own_gaps) for value in distinct.to_list()]
        return [*texts, ""], codes.fill_null(len(texts))

    def respell(self, values: pl.Series, own_gaps: Iterable[str] = ()) -> pl.Series:
        if values.dtype == pl.String and values.is_in(self._texts).all():
            return fill_gaps(values)
        texts, codes = self.encode(values, own_gaps)
        return pl.Series(values.name, texts, pl.String).gather(codes)


@once_each
def levels_of(column: Column) -> Levels:
    return Levels(column.levels, column.gaps, column.loose)
