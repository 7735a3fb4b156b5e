"""Figures and tables as plain text. Lines are never cut or wrapped: a number must survive a narrow terminal."""

import sys
import textwrap
from collections.abc import Sequence
from typing import Any

from rich.cells import cell_len

from growboost.metrics import display
from growboost.metrics.text_tables import TextTable, importance_table, tabulate
from growboost.models import Schema

NOTE_WIDTH = 100


def print_figures(figures: dict[str, Any], schema: Schema, *, heading: str, brief: bool = False) -> None:
    """Print what `metrics.figures` returns. A `brief` account is a message: on stderr, and with fewer tables."""
    figures = display.with_names(figures, schema)
    tables = list(tabulate(figures, brief=brief))
    if "importance" in figures:
        tables.append(importance_table(figures["importance"]))
    lines = [f"{heading}: {display.describe_rows(figures)}"]
    lines += [line for caveat in display.caveats(figures) for line in textwrap.wrap(caveat, NOTE_WIDTH)]
    lines += [line for table in tables for line in table_lines(table)]
    print("\n".join(lines), file=sys.stderr if brief else sys.stdout, flush=True)


def table_lines(table: TextTable) -> list[str]:
    aligned = enumerate(align([table.header, *table.rows], table.n_names), -1)
    lines = ["", *(("> " if index == table.marked else "  ") + line for index, line in aligned)]
    return lines + textwrap.wrap(table.note, NOTE_WIDTH, initial_indent="  ", subsequent_indent="  ")


def align(rows: Sequence[Sequence[object]], n_names: int) -> list[str]:
    """The first `n_names` columns go left and the rest right. Control codes are spelled out, and so not obeyed."""
    cells = [list(map(display.printable, row)) for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def padded(position: int, cell: str) -> str:
        padding = " " * (widths[position] - cell_len(cell))
        return cell + padding if position < n_names else padding + cell

    return ["   ".join(padded(*pair) for pair in enumerate(row)).rstrip() for row in cells]
