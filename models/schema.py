"""What a model reads and what it predicts, in the user's own names."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

Task = Literal["regression", "binary", "multiclass", "ranking"]
ColumnType = Literal["number", "boolean", "date", "datetime", "time", "category"]
Label = str | int | float | bool


class LeftOut(StrEnum):
    """Why a column's own values rule it out. A schema holds the text, which equals its member here."""

    EMPTY = "empty"
    CONSTANT = "constant"
    INFINITE = "no finite values"
    NESTED = "not single values"
    ID_LIKE = "id-like"
    CONTACTS = "contact details"


@dataclass(frozen=True)
class Column:
    """One input column. A category travels as text; every other type travels as a double.

    format:   how the training file spelled its dates, for text that would otherwise be ambiguous
    gap_rate: the share of training rows with no value
    usual:    the range that holds nearly all training values; None for a category
    extremes: the least and the greatest finite training values; None for a category
    typical:  the median, or the commonest category, which is "" where gaps outnumber each
    levels:   the categories seen in training, commonest first; for a number, which of "-inf" and "inf" were seen
    """

    name: str
    type: ColumnType
    format: str | None = None
    gap_rate: float = 0.0
    usual: tuple[float, float] | None = None
    typical: float | str = 0.0
    levels: tuple[str, ...] = ()
    extremes: tuple[float, float] | None = None


@dataclass(frozen=True)
class Schema:
    """The columns of the `numeric` and `categorical` inputs, in order, and the meaning of each output.

    classes:   a classifier's labels in the order of its probabilities
    quantiles: ascending levels, when the outputs are quantiles of one target
    left_out:  column name to the reason why the model does not read it
    entity:    the column whose equal values, such as one person's rows, stayed on one side of every split
    positive:  with two classes, the index of the one that figures, thresholds and reasons are about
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

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.numeric + self.categorical

    @property
    def outputs(self) -> tuple[str, ...]:
        """The names that `predict` gives to the columns of the graph's `prediction`."""
        if len(self.quantiles) > 1:
            return tuple(f"prediction_q{level:g}" for level in self.quantiles)
        if len(self.targets) > 1:
            return tuple(f"prediction_{target}" for target in self.targets)
        return ("prediction",)
