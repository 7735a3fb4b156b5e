"""A table of any origin, before its columns have types, and the chunks in which it is read."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from growboost.models import Column, InputError
from growboost.tables.core.names import check_names, match_names
from growboost.tables.core.options import ReadOptions

CHUNK_VALUES = 2_000_000


@dataclass
class Dialect:
    """What a table has shown of how it is written, which settles values such as 1,234 and 01/02/2024."""

    separator: str | None = None
    decimal: str | None = None
    dates: str | None = None


class Table(ABC):
    """Named columns that are read on demand.

    name:    what messages call it
    files:   the paths that it reads; none for data in memory
    is_text: whether its format has no types, so that a number or a boolean can only be text
    """

    is_text = False

    def __init__(
        self, name: str, columns: Sequence[str], files: Sequence[Path] = (), options: ReadOptions | None = None
    ) -> None:
        check_names(columns, name)
        self.name = name
        self.columns = list(columns)
        self.files = tuple(files)
        self.options = options or ReadOptions()
        self.dialect = Dialect()

    def find(self, name: str) -> str:
        """Return this table's spelling of a column's name."""
        return self.match([name])[0]

    def match(self, names: Iterable[str]) -> list[str]:
        return match_names(names, self.columns, self.name)

    def unnamed_index(self) -> set[str]:
        """Return the columns in which pandas stored an index with no name. Its user never saw them as columns."""
        return set()

    @abstractmethod
    def chunks(self) -> Iterator["Chunk"]:
        """Yield the rows in order, a bounded number at a time. A table with no rows yields one empty chunk."""

    def read(self) -> "Chunk":
        return Chunk(self, stack([chunk.frame for chunk in self.chunks()]))

    @property
    def chunk_scale(self) -> int:
        """Each column of each chunk has a fixed cost, so a wide table's chunks are this many times as large."""
        return min(1 + len(self.columns) // 400, 8)

    @property
    def rows_a_chunk(self) -> int:
        return self.chunk_scale * CHUNK_VALUES // max(len(self.columns), 8)

    def _cut(self, frame: pl.DataFrame, start: int, height: int) -> Iterator["Chunk"]:
        """Yield the chunks of a frame that holds the rows from `start` on, of `height` rows in all."""
        for offset in range(0, max(frame.height, 1), self.rows_a_chunk):
            part, before = frame.slice(offset, self.rows_a_chunk), start + offset
            yield Chunk(self, part, before + 1, (before + part.height) / height if height else 1.0)


@dataclass(frozen=True, eq=False)
class Chunk:
    """Consecutive rows of a table.

    frame:     the values as stored, except that a text file's plain numbers may be parsed already
    first_row: the number of its first row, where the table's first row of data is 1
    done:      the share of the table that has been read, this chunk included
    reread:    gives the text of columns that are parsed already
    conformed: what inference has converted, by column name, so that it is not converted twice
    """

    table: Table
    frame: pl.DataFrame
    first_row: int = 1
    done: float = 1.0
    reread: Callable[[list[str]], pl.DataFrame] | None = None
    conformed: dict[str, tuple[Column, pl.Series]] = field(default_factory=dict)

    def __len__(self) -> int:
        return self.frame.height

    def keep(self, names: Iterable[str]) -> pl.DataFrame:
        """Return these columns as the table holds them, under its own names for them."""
        frame = pl.DataFrame(self.verbatim(list(dict.fromkeys(map(self.table.find, names)))))
        return (
            frame.with_columns(pl.col(pl.String).str.strip_chars().replace("", None)) if self.table.is_text else frame
        )

    def verbatim(self, names: list[str]) -> dict[str, pl.Series]:
        """Return the columns of these exact names, with no number parsed that the file spells as text."""
        columns = {name: self.frame.get_column(name) for name in names}
        if self.reread and (parsed := [name for name, values in columns.items() if values.dtype != pl.String]):
            columns |= self.reread(parsed).to_dict()
        return columns

    def refusal(self, values: pl.Series, fault: "BadValue") -> InputError:
        """Return the message for a fault in `values`, one of this chunk's columns."""
        (value,) = values.slice(fault.index, 1).to_list()
        option = f", or pass {fault.option}" if fault.option and self.table.files else ""
        complaint = f"{fault.cause}; {fault.cure}{option}"
        return refusal(self.table.name, values.name, self.first_row + fault.index, value, complaint)


def refusal(table: str, column: str, row: int, value: object, complaint: str) -> InputError:
    words = {type(None): "nothing", list: "a collection", dict: "a collection"}
    shown = repr(value[:60]) if isinstance(value, str) else words.get(type(value), str(value)[:60])
    return InputError(f"Column {column!r} of {table} holds {shown} in row {row}, {complaint}.")


class BadValue(Exception):
    """The first value of a column for which `wrong` is true. `option` is a cure that only a file has."""

    def __init__(self, wrong: pl.Series, cause: str, cure: str = "correct it", option: str = "") -> None:
        self.index: int = wrong.arg_true()[0]
        self.cause, self.cure, self.option = cause, cure, option


def stack(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Join frames end to end. A column whose types differ takes one that holds them all, or else becomes text."""
    if all(frame.schema == frames[0].schema for frame in frames[1:]):
        return pl.concat(frames)
    mixed = []
    for name in frames[0].columns:
        types = {frame[name].dtype for frame in frames} - {pl.Null()}
        if len(types) > 1 and not all(dtype.is_numeric() for dtype in types):
            mixed.append(name)
    return pl.concat([frame.cast(dict.fromkeys(mixed, pl.String)) for frame in frames], how="vertical_relaxed")
