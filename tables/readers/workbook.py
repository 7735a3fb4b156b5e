"""One sheet of an Excel or OpenDocument workbook, which is read whole."""

from pathlib import Path
from typing import Any

import polars as pl

from growboost.models import InputError, Schema
from growboost.tables.core.options import ReadOptions
from growboost.tables.parsing.categories import spell
from growboost.tables.readers.frames import FrameTable, to_series
from growboost.tables.readers.header import check_last_row, find_habits, find_layout

WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_HEAD_ROWS = 200


class SheetTable(FrameTable):
    is_text = True

    def __init__(self, path: Path, options: ReadOptions, schema: Schema | None) -> None:
        rows = _read_sheet(path, options.sheet)
        head = [[spell(cell).strip() for cell in row] for row in rows[: _HEAD_ROWS + (options.skip or 0)]]
        margin = min((next(n for n, cell in enumerate(row) if cell) for row in head if any(row)), default=0)
        layout = find_layout([row[margin:] for row in head], options, schema, str(path))
        body = [row[margin:] for row in rows[layout.start :] if any(map(_is_filled, row))]
        if options.footer is None and len(body) > 1:
            check_last_row([spell(row[0]).strip() for row in body], str(path))
        del body[max(0, len(body) - (options.footer or 0)) :]
        columns = {
            name: _to_column([row[number] if _is_filled(row[number]) else None for row in body])
            for number, name in enumerate(layout.names)
        }
        super().__init__(pl.DataFrame(columns), str(path), [path], options)
        self.dialect = find_habits([[cell for cell in row if isinstance(cell, str)] for row in body[:_HEAD_ROWS]])


def _read_sheet(path: Path, name: str | None) -> list[list[Any]]:
    """Return the named sheet's rows, or else those of the one visible sheet that dwarfs any cover page or notes."""
    import python_calamine as calamine

    try:
        with path.open("rb") as file, calamine.CalamineWorkbook.from_filelike(file) as book:
            shown = [s.name for s in book.sheets_metadata if s.visible == calamine.SheetVisibleEnum.Visible]
            choices = ", ".join(map(repr, shown))
            if name is not None and name not in book.sheet_names:
                raise InputError(f"{path} has no sheet {name!r}; choose from {choices}.")
            sheets = [
                book.get_sheet_by_name(each, load_merged_cells=False) for each in (shown if name is None else [name])
            ]
            sheets.sort(key=lambda sheet: sheet.height * sheet.width, reverse=True)
            sizes = [sheet.height * sheet.width for sheet in sheets if min(sheet.height, sheet.width) > 1]
            if len(sizes) > 1 and sizes[0] < 10 * sizes[1]:
                raise InputError(f"{path} has several tables; pass --read sheet=NAME with one of {choices}.")
            return sheets[0].to_python(skip_empty_area=False) if sheets and sheets[0].height else []
    except calamine.CalamineError as error:
        raise InputError(
            f"Cannot read {path} as a workbook ({error}); save it with no password, or unzip it if it is an archive."
        ) from error


def _is_filled(cell: Any) -> bool:
    return not isinstance(cell, str) or bool(cell.strip())


def _to_column(cells: list[Any]) -> pl.Series:
    """A workbook stores 7 as 7.0. A column of such numbers gets back its whole ones."""
    values = to_series(cells)
    if values.dtype == pl.Float64 and (values == values.cast(pl.Int64, strict=False).fill_null(0)).all():
        return values.cast(pl.Int64)
    return values
