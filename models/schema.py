"""What a model reads and what it predicts, in the user's own names."""

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

import numpy as np

Task = Literal["regression", "binary", "multiclass", "ranking"]
ColumnType = Literal["number", "boolean", "date", "datetime", "time", "category", "text", "list"]
Label = str | int | float | bool


class LeftOut(StrEnum):
    """Why a column's own values rule it out. A schema holds the text, which equals its member here."""

    EMPTY = "empty"
    CONSTANT = "constant"
    INFINITE = "no finite values"
    NESTED = "not single values"
    ID_LIKE = "id-like"
    CONTACTS = "contact details"
    UNHELPFUL = "unhelpful text"


@dataclass(frozen=True)
class Column:
    """One input column. A category, a text or a list travels as a string; every other type travels as a double.

    format:    how the training file spelled its numbers or dates, for text that would otherwise be ambiguous
    gap_rate:  the share of training rows with no value
    usual:     the range that holds nearly all training values; None for a category
    extremes:  the least and the greatest finite training values; None for a category
    typical:   the median, or the commonest category, which is "" where gaps outnumber each
    levels:    the categories seen in training, commonest first; for a number, which of "-inf" and "inf" were seen
    spellings: other texts that several training rows held, each with the level that it spells, or "" for a gap
    loose:     whether a text is a level that it matches but for letter case or lost leading zeros
    bounded:   whether a text such as <1 or 20+ is read as its number
    gaps:      the words and numbers that `--read gaps` named
    decimal:   the mark that `--read decimal` named
    zone:      the time zone on whose clock the graph takes this column
    offsets:   training's hours ahead of UTC, if the graph takes each time on its own clock; with neither, it takes UTC
    rare_rate: the share of training rows whose category is too rare to be stored, and so is not among `levels`;
               for a text or a list, the share that has a value but none of `common`
    unused_cycles: which of "day", "week" and "year" the training dates could not tell from a trend
    common:    the commonest words of a text, or items of a list, in lower case
    telling:   the words, pairs of words or items that told most about the target
    """

    name: str
    type: ColumnType
    format: str | None = None
    gap_rate: float = 0.0
    usual: tuple[float, float] | None = None
    typical: float | str = 0.0
    levels: tuple[str, ...] = ()
    extremes: tuple[float, float] | None = None
    spellings: tuple[tuple[str, str], ...] = ()
    loose: bool = False
    bounded: bool = False
    gaps: tuple[str, ...] = ()
    decimal: str | None = None
    zone: str | None = None
    offsets: tuple[float, ...] = ()
    rare_rate: float = 0.0
    unused_cycles: tuple[str, ...] = ()
    common: tuple[str, ...] = ()
    telling: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.spellings:  # A level that is taken out for giving a row away must not live on as a spelling.
            levels = {"", *self.levels}
            object.__setattr__(self, "spellings", tuple(pair for pair in self.spellings if pair[1] in levels))

    @property
    def has_words(self) -> bool:
        return self.type in ("text", "list")

    @property
    def is_string(self) -> bool:
        return self.type == "category" or self.has_words

    @property
    def is_local(self) -> bool:
        return bool(self.zone or self.offsets)

    @property
    def gap_numbers(self) -> tuple[float, ...]:
        """The values that the graph takes for NaN. Seconds are none of them, since a file does not hold those."""
        return numbers_among(self.gaps) if self.type in ("number", "boolean") else ()


def numbers_among(words: Iterable[str]) -> tuple[float, ...]:
    """Return the numbers that some of these words spell, and each fraction also as a float32 column holds it."""
    numbers: list[float] = []
    for word in words:
        with contextlib.suppress(ValueError):
            number = float(word)
            numbers += [number, float(np.float32(number))] if number % 1 > 0 else [number]
    return tuple(number for number in dict.fromkeys(numbers) if number == number)


@dataclass(frozen=True)
class Schema:
    """The columns of the `numeric` and `categorical` inputs, in order, and the meaning of each output.

    classes:   a classifier's labels in the order of its probabilities
    quantiles: ascending levels, when the outputs are quantiles of one target
    left_out:  column name to the reason why the model does not read it
    entity:    the column whose equal values, such as one person's rows, stayed on one side of every split
    positive:  with two classes, the index of the one that figures, thresholds and reasons are about
    exposure:  the numeric column that the prediction is proportional to; it is an input, and no feature
    monotone:  column name to 1 if the prediction, or the positive class's probability, never falls as it rises, or -1
    tweedie_power: that of the loss, under a log link: 1 for Poisson, 2 for gamma, and between them Tweedie
    """

    task: Task
    targets: tuple[str, ...]
    numeric: tuple[Column, ...] = ()
    categorical: tuple[Column, ...] = ()
    classes: tuple[Label, ...] = ()
    quantiles: tuple[float, ...] = ()
    group: str | None = None
    weight: str | None = None
    left_out: dict[str, str] = field(default_factory=dict)
    entity: str | None = None
    positive: int = 1
    exposure: str | None = None
    tweedie_power: float | None = None
    monotone: dict[str, int] = field(default_factory=dict)

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.numeric + self.categorical

    @property
    def exposure_index(self) -> int | None:
        """The exposure's place in `numeric`."""
        return None if self.exposure is None else [column.name for column in self.numeric].index(self.exposure)

    def constrained(self, direction: int) -> list[str]:
        return [name for name, own in self.monotone.items() if own == direction]

    def raw_direction(self, column: Column) -> int:
        """1 if a raw score must rise with the column, -1 if it must fall, else 0. It rises with the second class."""
        return self.monotone.get(column.name, 0) * (1 if self.positive else -1)

    @property
    def gaps(self) -> tuple[str, ...]:
        """What `--read gaps` named. It holds for every column, the targets too."""
        return self.columns[0].gaps if self.columns else ()

    @property
    def decimal(self) -> str | None:
        """What `--read decimal` named."""
        return self.columns[0].decimal if self.columns else None

    @property
    def outputs(self) -> tuple[str, ...]:
        """The names that `predict` gives to the columns of the graph's `prediction`."""
        if len(self.quantiles) > 1:
            return tuple(f"prediction_q{level:g}" for level in self.quantiles)
        if len(self.targets) > 1:
            return tuple(f"prediction_{target}" for target in self.targets)
        return ("prediction",)
