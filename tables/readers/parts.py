"""Several files read as one table."""

import functools
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from growboost.models import Schema
from growboost.tables.core.names import loose
from growboost.tables.core.options import ReadOptions
from growboost.tables.core.table import Chunk, Table, stack


class PartsTable(Table):
    """The parts have the same columns, in any order. A folder named `year=2024` adds a column to the parts in it.

    For a model's `schema`, they may differ in columns that it does not read.
    """

    def __init__(self, name: str, root: Path, parts: list[Table], options: ReadOptions, schema: Schema | None) -> None:
        self._parts = [(part, _folder_values(part, above_partitions(root))) for part in parts]
        columns = _columns([[*part.columns, *values] for part, values in self._parts], schema)
        super().__init__(name, columns, [file for part in parts for file in part.files], options)
        self.is_text, self.dialect = parts[0].is_text, parts[0].dialect
        for part, values in self._parts:  # Each refuses a column that it lacks.
            part.match(column for column in columns if column not in values)

    def unnamed_index(self) -> set[str]:
        return {name for part, _ in self._parts for name in part.unnamed_index()}

    def chunks(self) -> Iterator[Chunk]:
        first_row = 1
        for number, (part, values) in enumerate(self._parts):
            own = [column for column in self.columns if column not in values]
            names = dict(zip(own, part.match(own), strict=True))
            for chunk in part.chunks():
                done = (number + chunk.done) / len(self._parts)
                if len(chunk) or (done == 1 and first_row == 1):
                    columns = {name: chunk.frame.get_column(theirs) for name, theirs in names.items()}
                    for key, value in values.items():
                        columns[key] = pl.repeat(value, len(chunk), dtype=pl.String, eager=True)
                    frame = pl.DataFrame({name: columns[name] for name in self.columns})
                    yield Chunk(self, frame, first_row, done, functools.partial(_reread, chunk, names))
                first_row += len(chunk)

    def read(self) -> Chunk:
        return Chunk(self, stack([pl.DataFrame(chunk.verbatim(self.columns)) for chunk in self.chunks()]))


def above_partitions(folder: Path) -> Path:
    """Return the table's own folder, for one such as `sales/year=2024`."""
    folder = folder.absolute()
    while "=" in folder.name:
        folder = folder.parent
    return folder


def _columns(held: list[list[str]], schema: Schema | None) -> list[str]:
    """Return the columns that every part must have, given those that each has, as the first to have one spells it."""
    columns = list(held[0])
    known = set(map(loose, columns))
    in_all = set(known)
    for names in filter(held[0].__ne__, held):
        columns += [name for name in names if loose(name) not in known]
        known.update(map(loose, names))
        in_all.intersection_update(map(loose, names))
    needed = known if schema is None else in_all.union(loose(column.name) for column in schema.columns)
    return [name for name in columns if loose(name) in needed]


def _reread(chunk: Chunk, names: dict[str, str], wanted: list[str]) -> pl.DataFrame:
    columns = chunk.verbatim([names[name] for name in wanted])
    return pl.DataFrame({name: columns[names[name]] for name in wanted})


def _folder_values(part: Table, root: Path) -> dict[str, str | None]:
    pairs = (folder.partition("=") for folder in part.files[0].absolute().parent.relative_to(root).parts)
    values = {unquote(key): unquote(value) for key, equals, value in pairs if equals}
    return {
        key: None if value == "__HIVE_DEFAULT_PARTITION__" else value
        for key, value in values.items()
        if key not in part.columns
    }
