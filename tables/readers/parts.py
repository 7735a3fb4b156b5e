"""Several files read as one table."""

import functools
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from growboost.tables.core.options import ReadOptions
from growboost.tables.core.table import Chunk, Table, stack


class PartsTable(Table):
    """The parts have the same columns, in any order. A folder named `year=2024` adds a column to the parts in it."""

    def __init__(self, name: str, root: Path, parts: list[Table], options: ReadOptions) -> None:
        self._parts = [(part, _folder_values(part, root)) for part in parts]
        columns = list(dict.fromkeys([*parts[0].columns, *(key for _, values in self._parts for key in values)]))
        super().__init__(name, columns, [file for part in parts for file in part.files], options)
        self.is_text, self.dialect = parts[0].is_text, parts[0].dialect
        for part, values in self._parts:  # Each refuses a column that the other has and it lacks.
            part.match(column for column in columns if column not in values)
            self.match(part.columns)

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


def _reread(chunk: Chunk, names: dict[str, str], wanted: list[str]) -> pl.DataFrame:
    columns = chunk.verbatim([names[name] for name in wanted])
    return pl.DataFrame({name: columns[names[name]] for name in wanted})


def _folder_values(part: Table, root: Path) -> dict[str, str | None]:
    pairs = (folder.partition("=") for folder in part.files[0].parent.relative_to(root).parts)
    values = {unquote(key): unquote(value) for key, equals, value in pairs if equals}
    return {
        key: None if value == "__HIVE_DEFAULT_PARTITION__" else value
        for key, value in values.items()
        if key not in part.columns
    }
